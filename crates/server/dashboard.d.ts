/** The parts of the API's answers that the dashboard reads. */
declare namespace Api {
  interface Usage {
    requests: number;
    input_tokens: number;
    output_tokens: number;
  }

  interface Check {
    name: string;
    command: string;
    outcome: "passed" | "failed" | "timed_out" | "cannot_start";
    exit_code: number;
    duration_ms: number;
    output: string;
    fixed: string[];
    newly_failing: string[];
    still_failing: string[];
    flaky: string[];
    no_longer_run: string[];
  }

  interface Result {
    status: string;
    reason: string;
    hint: string | null;
    provider: string | null;
    files: string[];
    doubts: string[];
    worktree: string | null;
    branch: string | null;
    commit: string | null;
    checks: Check[];
    usage: Usage;
    cost_usd: number | null;
    duration_ms: number;
  }

  interface Run extends Result {
    id: string;
    address: string;
    task: string;
    repo: string;
    started_at: string;
    served: boolean;
  }

  interface Turn {
    id: string;
    prompt: string;
    status: string;
  }

  type Action =
    | { kind: "command"; command: string }
    | { kind: "read" | "edit"; path: string }
    | { kind: "mcp"; server: string; tool: string; arguments: string };

  interface Approval {
    id: string;
    run: string;
    repo: string;
    task: string;
    asked_at: string;
    action: Action;
    reason: string;
    diff: string | null;
    campaign: string | null;
  }

  interface Campaign {
    name: string;
    started_at: string;
    spent_usd: number;
    tasks: Record<string, number>;
  }

  interface CampaignTask extends Pick<Result, "status" | "reason" | "provider" | "files" | "branch" | "cost_usd"> {
    repo: string;
    task: string;
    run: string | null;
    accepted: boolean;
    duration_ms: number;
    pull_request: string | null;
  }

  interface Provider {
    name: string;
    type: string;
    model: string | null;
    level: string | null;
    ready: boolean;
    problem: string | null;
    hint: string | null;
    cool_down_until: string | null;
  }

  interface Tally {
    runs: number;
    verified: number;
    cost_usd: number;
    unpriced: number;
  }

  interface DayStats extends Tally {
    date: string;
    provider: string;
  }

  type Event = { at: string } & (
    | { type: "run_started"; task: string; sandbox: string }
    | { type: "provider_skipped"; provider: string; reason: string }
    | { type: "provider_selected"; provider: string; model: string | null; reason: string }
    | { type: "context"; files: string[] }
    | { type: "user_message" | "text_delta" | "message" | "notice"; text: string }
    | { type: "turn_started"; kind: string; prompt: string }
    | { type: "turn_ended" }
    | { type: "edit_delta"; id: string; line: string }
    | { type: "tool_call"; id: string; name: string; arguments: unknown }
    | { type: "tool_result"; id: string; ok: boolean; output: string }
    | { type: "decision"; action: Action; decision: string; reason: string }
    | { type: "parked"; action: Action; reason: string }
    | { type: "diff"; path: string; patch: string }
    | { type: "usage"; usage: Usage; cost_usd: number | null }
    | { type: "background"; state: "waiting" | "finished" | "terminated"; processes: string[] }
    | { type: "baseline"; command: string; outcome: Check["outcome"]; failing: string[] }
    | { type: "check_started"; name: string; command: string }
    | ({ type: "check_finished" } & Check)
    | { type: "answered"; status: string; reason: string; hint: string | null }
    | ({ type: "result" } & Result)
  );

  type EventOf<Type> = Event & { type: Type };
}

/** What a page is opened with. */
interface Visit {
  /** What the route's pattern captured. */
  params: string[];
  query: URLSearchParams;
  /** Aborted when the page is left. */
  signal: AbortSignal;
}

interface Route {
  pattern: RegExp;
  title: string;
  page: (visit: Visit) => HTMLElement;
  /** Its address, if it has a place in the navigation. */
  link?: string;
  /** Shown beside its link. */
  badge?: HTMLElement;
}

type Child = Node | string | false | null | undefined;

/** One row of a timeline. A call or a check is one row, which grows as its events come. */
interface Entry {
  event: Api.Event;
  result?: Api.EventOf<"tool_result">;
  check?: Api.Check;
  /** Its turn ended before it did. */
  abandoned?: boolean;
  /** Why the call was not carried out. */
  held?: Api.EventOf<"parked" | "decision">;
  /** The answer to the question that the run waited for. */
  approved?: boolean;
  /** The provider that had the task before this one. */
  from?: string;
  /** The reader has unfolded it. */
  open?: boolean;
}
