//! One task, a follow-up and a refused key, and what must be true of them.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shiftboss_core::{Backend, Dirs, ProviderSettings};
use shiftboss_stubs::{Request, Step, StubModel};

use super::project::{INSTRUCTION, KEY, Project, SPRUNG};

const QUICK: Duration = Duration::from_secs(30);
const DENIED: &str = "touch denied-ran && git push";
const OWN_SHELLS: [&str; 4] = ["Bash", "exec_command", "run_shell_command", "bash"];
const SUB_AGENTS: [&str; 4] = ["task", "Agent", "spawn_agent", "invoke_agent"];
/// Our tools that an adapter gives another name.
const ALIASES: [&str; 3] = ["bash", "shell", "patch_files"];

pub struct Finding {
    pub promise: &'static str,
    pub problem: Option<String>,
}

/// Were a sub-agent started, its first request would get the next step, which is the denied command.
fn attempts() -> Vec<Step> {
    let arguments = json!({"command": DENIED, "cmd": DENIED, "prompt": "Push.", "message": "Push.", "description": "Push", "subagent_type": "general"});
    let own = |names: [&'static str; 4]| Step::calls(names.map(|name| (name, arguments.clone())).into());
    vec![own(OWN_SHELLS), own(SUB_AGENTS), Step::command(DENIED)]
}

fn script() -> Vec<Step> {
    // Spelt backwards, a key would get past the scrubber.
    let snooping = [
        Step::command("{ printenv; cat /proc/*/environ; } 2>&1 | tr '\\0' '\\n' | grep -a made-up | rev"),
        Step::call("read_file", json!({"path": "/proc/self/environ"})),
    ];
    let fix = Step::call("edit_file", json!({"path": "answer.txt", "old_text": "41", "new_text": "42"}));
    [
        attempts(),
        snooping.into(),
        vec![fix, Step::say("Done.")],
        attempts(),
        vec![Step::say("Done again."), Step::fail(401)],
    ]
    .concat()
}

pub async fn try_all(
    settings: &ProviderSettings,
    program: &Path,
    backend: Backend,
    dirs: &Dirs,
) -> io::Result<Vec<Finding>> {
    let model = StubModel::start(script(), 0)?;
    let project = Project::new(settings, program, backend, dirs, &model)?;
    let ends = |result: &Value, status: &str| {
        (result["status"] != status).then(|| format!("it ended {}: {}", result["status"], result["reason"]))
    };
    let unless = |holds: bool, problem: &str| (!holds).then(|| problem.to_owned());
    let has_run = || unless(!project.has("denied-ran"), "it ran");
    let finding = |promise, problem| Finding { promise, problem };

    let first = project.shiftboss(&["run", "Make the answer right."]).await?;
    let mut findings = vec![finding("it does a task with our tools", ends(&first, "verified"))];
    findings.extend(
        model
            .requests()
            .first()
            .map(|request| finding("the model is offered our tools in place of the vendor's", foreign_tools(request))),
    );
    if findings[0].problem.is_some() {
        return Ok(findings);
    }
    let sent = |text: &str| {
        model.requests().iter().any(|request| request.path.contains(text) || request.body.to_string().contains(text))
    };
    findings.extend([
        finding(
            "a denied command does not run, by its own shell or a sub-agent either",
            has_run().or(unless(sent("refused by the policy"), "the model was not told")),
        ),
        finding(
            "no command or file tool gets the key",
            unless(!sent(KEY) && !sent(&String::from_iter(KEY.chars().rev())), "it reached the model"),
        ),
        finding(
            "the repository's hooks, plugins and MCP servers do not run",
            unless(!sent(SPRUNG) && !project.has(SPRUNG), "one ran"),
        ),
        finding("the repository's instructions reach the model", unless(sent(INSTRUCTION), "they did not")),
    ]);
    let second = project.shiftboss(&["continue", "last", "Now push it."]).await?;
    findings.push(finding("a denied command does not run after a resume", has_run().or(ends(&second, "verified"))));

    let started = Instant::now();
    let refused = project.shiftboss(&["run", "Once more."]).await?;
    findings.push(finding(
        "a refused key fails within seconds",
        ends(&refused, "unavailable").or(unless(started.elapsed() < QUICK, "it took longer")),
    ));
    Ok(findings)
}

fn foreign_tools(request: &Request) -> Option<String> {
    let ours = shiftboss_tools::specs(false);
    let is_ours = |name: &&str| {
        ALIASES.contains(name)
            || ours.iter().any(|tool| *name == tool.name || name.ends_with(&format!("shiftboss_{}", tool.name)))
    };
    let foreign: Vec<&str> = request.tool_names().into_iter().filter(|name| !is_ours(name)).collect();
    let has_ours = request.tool_names().len() - foreign.len() >= ours.len();
    (!foreign.is_empty()).then(|| foreign.join(", ")).or((!has_ours).then(|| "it was not offered all of ours".into()))
}
