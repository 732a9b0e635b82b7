// Turns a run's events into a timeline's rows and running totals. It draws nothing, so it can take any number.

const DRAFT_LINES = 24;

/** @typedef {{path: string, lines: string[], count: number}} Draft An edit that the model is still writing. */

export class Story {
  /** @type {Entry[]} */
  entries = [];
  /** @type {Set<Entry>} Rows that have changed since they were last drawn. */
  changed = new Set();
  /** What the model is saying now. */
  speech = "";
  /** @type {Map<string, Draft>} */
  drafts = new Map();
  /** Counts the events after which the run's status is worth asking for. */
  milestones = 0;

  /** @type {string[]} Those that have had the task, in order. */
  providers = [];
  /** @type {string | null} */
  model = null;
  /** @type {string | null} */
  branch = null;
  /** @type {Set<string>} */
  files = new Set();
  /** @type {Map<string, Api.Check>} The latest of each command, since the last edit. */
  checks = new Map();
  tokens = 0;
  /** @type {number | null} */
  cost = 0;

  /** @type {Map<string, Entry>} Calls and checks that have not ended. */
  #open = new Map();
  /** @type {Api.EventOf<"tool_call"> | undefined} The latest. Diffs and decisions do not name their call. */
  #call;
  #started = false;
  #hadTurn = false;
  /** A row already tells what the run waits for. */
  #parked = false;

  /** @param {Api.Event} event */
  add(event) {
    switch (event.type) {
      case "text_delta":
        this.speech += event.text;
        return;
      case "edit_delta":
        return this.#draft(event.id, event.line);
      case "usage":
        this.tokens += event.usage.input_tokens + event.usage.output_tokens;
        this.cost = this.cost === null || event.cost_usd === null ? null : this.cost + event.cost_usd;
        return;
      case "run_started":
        this.#abandonOpen();
        this.milestones++;
        if (!this.#started && event.task) this.entries.push({ event });
        this.#started = true;
        return;
      case "provider_selected":
        return this.#select(event);
      case "message":
        this.speech = "";
        if (event.text.trim()) this.entries.push({ event });
        return;
      case "tool_call":
        this.#call = event;
        return this.#begin(`call ${event.id}`, event);
      case "tool_result":
        this.drafts.delete(event.id);
        return this.#end(`call ${event.id}`, { result: event });
      case "check_started":
        return this.#begin(`check ${event.command}`, event);
      case "check_finished":
        if (event.name === "test" || event.name === "lint") this.checks.set(event.command, event);
        if (!this.#open.has(`check ${event.command}`))
          this.#begin(`check ${event.command}`, { ...event, type: "check_started" });
        return this.#end(`check ${event.command}`, { check: event });
      case "diff":
        this.drafts.delete(this.#call?.id ?? "");
        this.files.add(event.path);
        this.checks.clear();
        break;
      case "turn_ended":
        return this.dropDrafts();
      case "turn_started":
        return this.#startTurn(event);
      case "decision":
        if (event.decision !== "deny" || this.#hold(event)) return;
        break;
      case "parked":
        this.#parked = true;
        if (this.#hold(event)) return;
        break;
      case "context":
        if (event.files.length === 0 || this.#hadTurn) return;
        break;
      case "answered":
        if (event.status === "waiting" && this.#parked) return;
        break;
      case "result":
        this.#abandonOpen();
        this.milestones++;
        this.branch = event.branch;
        if (event.status === "waiting" && this.#parked) return;
        if (this.entries.at(-1)?.event.type === "answered") return this.#restate(event);
        break;
      case "notice":
      case "provider_skipped":
        this.dropDrafts();
        break;
      case "user_message":
      case "background":
      case "baseline":
        break;
      default:
        return;
    }
    this.entries.push({ event });
  }

  /** Forgets what was only streamed. Whatever came of it is in the journal. */
  dropDrafts() {
    this.speech = "";
    this.drafts.clear();
  }

  /**
   * @param {string} id
   * @param {string} line
   */
  #draft(id, line) {
    const draft = this.drafts.get(id) ?? { path: "", lines: [], count: 0 };
    this.drafts.set(id, draft);
    if (!draft.path && line.startsWith("+++ ")) {
      draft.path = line.slice(4);
    } else {
      draft.count++;
      if (draft.lines.push(line) > DRAFT_LINES) draft.lines.shift();
    }
  }

  /** @param {Api.EventOf<"turn_started">} event */
  #startTurn(event) {
    // The journal has a question's answer only in what the agent is told next.
    const answer = this.#parked ? /^The user (approved|refused) /m.exec(event.prompt)?.[1] : undefined;
    if (answer) this.entries.push({ event, approved: answer === "approved" });
    else if (event.kind !== "task") this.entries.push({ event });
    [this.#hadTurn, this.#parked] = [true, false];
    this.dropDrafts();
  }

  /** @param {Api.EventOf<"provider_selected">} event */
  #select(event) {
    const from = this.providers.at(-1);
    if (from === event.provider && this.model === event.model) return;
    if (from !== event.provider) this.providers.push(event.provider);
    this.model = event.model;
    this.entries.push({ event, from: from === event.provider ? undefined : from });
  }

  /**
   * Notes on the call under way that it was stopped, if there is no doubt which call that is.
   * @param {NonNullable<Entry["held"]>} held
   */
  #hold(held) {
    const calls = [...this.#open.values()].filter(({ event }) => event.type === "tool_call");
    if (calls.length === 1) this.changed.add(Object.assign(calls[0], { held }));
    return calls.length === 1;
  }

  /**
   * A result says again what the last answer said, with more to it.
   * @param {Api.Event} event
   */
  #restate(event) {
    this.changed.add(Object.assign(this.entries[this.entries.length - 1], { event }));
  }

  /**
   * @param {string} key
   * @param {Api.Event} event
   */
  #begin(key, event) {
    const entry = { event };
    this.#end(key, { abandoned: true });
    this.#open.set(key, entry);
    this.entries.push(entry);
  }

  /**
   * @param {string} key
   * @param {Partial<Entry>} ending
   */
  #end(key, ending) {
    const entry = this.#open.get(key);
    if (entry) this.changed.add(Object.assign(entry, ending));
    this.#open.delete(key);
  }

  #abandonOpen() {
    for (const key of this.#open.keys()) this.#end(key, { abandoned: true });
    this.dropDrafts();
  }
}
