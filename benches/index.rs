//! The index's speed on one tree, beside ctags, cindex and ripgrep, in one run.
//!
//! `cargo bench --bench index -- TREE`. It needs Debian's universal-ctags, codesearch and ripgrep. The queries are drawn
//! from evenly spaced files of the tree. One file is saved in the tree, and removed again.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use serde_json::{Value, json};

const QUERIES: usize = 60;
const ONE_SHOTS: usize = 15;
const ISSUE_BYTES: usize = 2000;

struct Machine {
    tree: PathBuf,
    home: tempfile::TempDir,
}

fn main() {
    let Some(tree) = std::env::args().skip(1).find(|argument| argument != "--bench") else {
        return println!("usage: index TREE");
    };
    let machine = Machine { tree: Path::new(&tree).canonicalize().unwrap(), home: tempfile::tempdir().unwrap() };
    let shiftboss = env!("CARGO_BIN_EXE_shiftboss");
    machine.time("rg", &["-w", "to_fill_the_page_cache"]);

    let build = machine.time(shiftboss, &["index"]);
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
    print!("cold build {build:.2?}, peak memory {peak} MB; {}", machine.output(shiftboss, &["index"]));
    let tags = machine.home.path().join("tags");
    for (peer, arguments) in [("ctags", &["-R", "-f", tags.to_str().unwrap()][..]), ("cindex", &["."])] {
        let theirs = machine.time(peer, arguments);
        println!("  {:.2}x {peer} ({theirs:.2?})", build.div_duration_f64(theirs));
    }

    let queries = machine.queries();
    let mut times: [Vec<Duration>; 4] = Default::default();
    for (name, issue) in queries.iter().step_by(QUERIES / ONE_SHOTS) {
        times[0].push(machine.time("rg", &["-w", name, "."]));
        times[1].push(machine.time(shiftboss, &["search", name]));
        times[2].push(machine.time(shiftboss, &["search", "--", issue]));
        times[3].push(machine.time(shiftboss, &["def", name]));
    }
    let (ripgrep, _) = median_and_p95(times[0].clone());
    let report = |what: &str, times: Vec<Duration>| {
        let (median, p95) = median_and_p95(times);
        println!("{what:28} median {median:>9.1?} ({:.3}x)   p95 {p95:.1?}", median.div_duration_f64(ripgrep));
    };
    for (what, times) in
        ["rg -w", "one-shot search, a name", "one-shot search, an issue", "one-shot def"].into_iter().zip(times)
    {
        report(what, times);
    }

    let mut server = Server::start(machine.command(shiftboss, &["mcp"]));
    report(
        "MCP search, an issue",
        queries.iter().map(|(_, issue)| server.call("search", json!({"query": issue})).0).collect(),
    );
    report(
        "MCP definition",
        queries.iter().map(|(name, _)| server.call("find_definition", json!({"name": name})).0).collect(),
    );
    report(
        "MCP references",
        queries.iter().map(|(name, _)| server.call("find_references", json!({"name": name})).0).collect(),
    );
    report(
        "MCP map",
        queries.iter().take(ONE_SHOTS).map(|(_, issue)| server.call("repo_map", json!({"focus": issue})).0).collect(),
    );
    let saved = tempfile::Builder::new().prefix("saved").suffix(".c").tempfile_in(&machine.tree).unwrap();
    let save_and_find = |round| {
        fs::write(&saved, format!("int just_saved_{round}(void) {{ return 0; }}\n")).unwrap();
        let (time, answer) = server.call("search", json!({"query": format!("just_saved_{round}"), "limit": 1}));
        assert!(answer.contains(&format!("int just_saved_{round}(")), "{answer}");
        time
    };
    report("from a save to its result", (0..20).map(save_and_find).collect());
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    status
        .lines()
        .filter(|line| line.starts_with("VmHWM") || line.starts_with("RssAnon"))
        .for_each(|line| println!("MCP {line}"));
    server.child.wait().unwrap();
}

impl Machine {
    fn command(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.tree).stdin(Stdio::null()).stderr(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.home.path());
        command
    }

    fn output(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program, arguments).output().unwrap_or_else(|error| panic!("{program}: {error}"));
        assert!(output.status.success() || program == "rg", "{program} {arguments:?} failed");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn time(&self, program: &str, arguments: &[&str]) -> Duration {
        let start = Instant::now();
        self.output(program, arguments);
        start.elapsed()
    }

    /// A name, and a passage to stand for an issue.
    fn queries(&self) -> Vec<(String, String)> {
        let files = self.output("rg", &["--files", "--sort", "path"]);
        let files: Vec<&str> = files.lines().collect();
        let query = |path: &&str| {
            let text = fs::read_to_string(self.tree.join(path))
                .ok()
                .filter(|text| text.len() > 2 * ISSUE_BYTES && !text.contains('\0'))?;
            let issue = text.get(text.len() / 2..)?.get(..ISSUE_BYTES)?;
            let called = issue
                .split('(')
                .filter_map(|before| before.rsplit(|c: char| c != '_' && !c.is_ascii_alphanumeric()).next());
            Some((called.max_by_key(|name| name.len()).filter(|name| name.len() > 5)?.to_owned(), issue.to_owned()))
        };
        (0..QUERIES).filter_map(|place| files[place * files.len() / QUERIES..].iter().find_map(query)).collect()
    }
}

struct Server {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Server {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut server = Self { answers: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "bench", "version": "1"});
        server.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}));
        server.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        server
    }

    fn send(&mut self, message: Value) {
        self.child.stdin.as_ref().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> String {
        self.send(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        answer
    }

    fn call(&mut self, tool: &str, arguments: Value) -> (Duration, String) {
        let start = Instant::now();
        let answer = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        assert!(answer.contains(r#""isError":false"#), "{answer}");
        (start.elapsed(), answer)
    }
}

fn median_and_p95(mut times: Vec<Duration>) -> (Duration, Duration) {
    times.sort();
    (times[times.len() / 2], times[(times.len() * 95).div_ceil(100) - 1])
}
