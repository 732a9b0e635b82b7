//! What shiftboss adds to an agent's work, beside the bare Copilot CLI and a fresh bubblewrap, in one run.
//!
//! The model is the scripted one, which answers at once. Run `scripts/install-test-tools`, then `cargo bench`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use shiftboss_stubs::{Step, StubModel};

const ROUNDS: usize = 7;
const CALLS: usize = 20;
const MANY_CALLS: usize = 200;

struct Machine {
    root: tempfile::TempDir,
    copilot: PathBuf,
}

/// From the start of the process.
#[derive(Clone, Copy)]
struct Timing {
    first_request: Duration,
    total: Duration,
}

fn main() {
    let machine = Machine::new();
    println!("{CALLS} shell calls, median of {ROUNDS} interleaved rounds");
    let contenders: [(&str, &dyn Fn() -> Timing); 3] = [
        ("Copilot CLI, bare", &|| machine.bare_copilot()),
        ("Copilot CLI under shiftboss", &|| machine.shiftboss("copilot", "auto", "echo hello > file", CALLS)),
        ("native loop", &|| machine.shiftboss("native", "auto", "echo hello > file", CALLS)),
    ];
    let rounds = interleaved(&contenders.map(|(_, run)| run));
    let bare = median(rounds[0].iter().map(|timing| timing.total));
    for ((name, _), timings) in contenders.iter().zip(&rounds) {
        let total = median(timings.iter().map(|timing| timing.total));
        let first = median(timings.iter().map(|timing| timing.first_request));
        let (ratio, total, first) = (total.div_duration_f64(bare), total.as_millis(), first.as_millis());
        println!("  {name:30} {total:>6} ms ({ratio:.2}x)   first request after {first} ms");
    }

    println!("\none `bash -c true`, mean of {MANY_CALLS}, median of {ROUNDS} interleaved rounds");
    let bwrap = "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all bash -c true";
    let contenders: [(&str, &dyn Fn() -> Duration); 4] = [
        ("no sandbox", &|| machine.each("bash -c true")),
        ("a fresh bubblewrap", &|| machine.each(bwrap)),
        ("shiftboss, bubblewrap", &|| machine.each_tool_call("bubblewrap")),
        ("shiftboss, Landlock", &|| machine.each_tool_call("landlock")),
    ];
    let rounds = interleaved(&contenders.map(|(_, run)| run));
    for ((name, _), timings) in contenders.iter().zip(rounds) {
        println!("  {name:30} {:>9.2?}", median(timings.into_iter()));
    }
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["home", "project"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/node_modules/@github");
        let mut programs = fs::read_dir(packages)
            .expect("run scripts/install-test-tools")
            .flatten()
            .map(|package| package.path().join("copilot"));
        Self { root, copilot: programs.find(|program| program.is_file()).unwrap() }
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", self.root.path().join("home")).env("PATH", "/usr/bin:/bin");
        command.current_dir(self.root.path().join("project")).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    fn bare_copilot(&self) -> Timing {
        let call = Step::call("bash", serde_json::json!({"command": "echo hello > file", "description": "write"}));
        let model = scripted(&call, CALLS);
        let mut command = self.command(&self.copilot);
        command.args(["-p", "go", "--allow-all-tools", "--no-auto-update", "--output-format", "json"]);
        command.env("COPILOT_OFFLINE", "true").env("COPILOT_MODEL", "gpt-4.1");
        time(command.env("COPILOT_PROVIDER_BASE_URL", format!("{}/v1", model.url())), &model, CALLS)
    }

    fn shiftboss(&self, kind: &str, backend: &str, line: &str, calls: usize) -> Timing {
        let model = scripted(&Step::command(line), calls);
        let provider =
            format!("{{type: {kind}, binary: {:?}, model: gpt-4.1, base_url: '{}/v1'}}", self.copilot, model.url());
        let config = self.root.path().join("config.yaml");
        let text =
            format!("providers: {{agent: {provider}}}\nsandbox: {{backend: {backend}}}\nlimits: {{turns: 1000}}\n");
        fs::write(&config, text).unwrap();
        time(
            self.command(env!("CARGO_BIN_EXE_shiftboss")).args(["run", "--json", "go", "--config"]).arg(config),
            &model,
            calls,
        )
    }

    /// What a tool call that runs a command takes beyond one that runs none: the policy, the sandbox and the shell.
    fn each_tool_call(&self, backend: &str) -> Duration {
        // The policy refuses an empty `sudo` at once, so the second run has the same requests and no commands.
        let [with, without] = ["true", "sudo"].map(|line| self.shiftboss("native", backend, line, MANY_CALLS).total);
        with.saturating_sub(without) / MANY_CALLS as u32
    }

    fn each(&self, line: &str) -> Duration {
        let words: Vec<&str> = line.split(' ').collect();
        let started = Instant::now();
        for _ in 0..MANY_CALLS {
            assert!(self.command(Path::new("/usr/bin").join(words[0])).args(&words[1..]).status().unwrap().success());
        }
        started.elapsed() / MANY_CALLS as u32
    }
}

fn scripted(call: &Step, times: usize) -> StubModel {
    StubModel::start(std::iter::repeat_n(call.clone(), times).chain([Step::say("Done.")]).collect(), 0).unwrap()
}

fn time(command: &mut Command, model: &StubModel, calls: usize) -> Timing {
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    let (total, requests) = (started.elapsed(), model.requests());
    assert_eq!(requests.len(), calls + 1);
    Timing { first_request: requests[0].at - started, total }
}

/// Runs each in turn, so that the machine's moods fall on all alike. A first round warms the caches and is dropped.
fn interleaved<T>(contenders: &[&dyn Fn() -> T]) -> Vec<Vec<T>> {
    let mut results: Vec<Vec<T>> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 0..=ROUNDS {
        for (run, kept) in contenders.iter().zip(&mut results) {
            kept.extend(Some(run()).filter(|_| round > 0));
        }
    }
    results
}

fn median(durations: impl Iterator<Item = Duration>) -> Duration {
    let mut sorted: Vec<Duration> = durations.collect();
    sorted.sort();
    sorted[sorted.len() / 2]
}
