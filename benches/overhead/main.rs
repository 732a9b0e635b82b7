//! What shiftboss adds to an agent's work, beside the vendors' bare CLIs and a fresh bubblewrap, in one run.
//!
//! The model is the scripted one, which answers at once. Run `scripts/install-test-tools`, then
//! `cargo bench --bench overhead`, perhaps with `--` and some of `calls`, `command`, `token` and `turns`.

mod machine;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;
use shiftboss_stubs::{Step, StubModel};

use crate::machine::Machine;

const ROUNDS: usize = 9;
const MANY_CALLS: usize = 200;
const ISOLATED: &str = "ONLY_LOOPBACK";

type Agent<'a> = &'a dyn Fn(&str) -> Command;

struct Trial {
    total: Duration,
    /// For each request: the time since the start, its bytes, and the agent's peak memory by then, in kB.
    requests: Vec<(Duration, usize, usize)>,
}

fn main() {
    if std::env::var_os(ISOLATED).is_none() {
        let mut again = Command::new("bwrap");
        again.args(["--dev-bind", "/", "/", "--unshare-net"]).args(std::env::args_os()).env(ISOLATED, "1");
        panic!("cannot start bubblewrap, which keeps the vendors' programs off the network: {}", again.exec());
    }
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let parts = [("calls", calls as fn(&Machine)), ("command", command), ("token", token), ("turns", turns)];
    for (_, part) in parts.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        part(&Machine::new());
        println!();
    }
}

fn calls(machine: &Machine) {
    let agents: [(&str, Agent); 11] = [
        ("Claude Code, bare", &|url| machine.claude(url)),
        ("  under shiftboss", &|url| machine.under_shiftboss("claude", url)),
        ("Codex, bare", &|url| machine.codex(url)),
        ("  under shiftboss", &|url| machine.under_shiftboss("codex", url)),
        ("Copilot CLI, bare", &|url| machine.copilot(url)),
        ("  under shiftboss", &|url| machine.under_shiftboss("copilot", url)),
        ("Gemini CLI, bare", &|url| machine.gemini(url)),
        ("  under shiftboss", &|url| machine.under_shiftboss("gemini", url)),
        ("OpenCode, bare", &|url| machine.opencode(url)),
        ("  under shiftboss", &|url| machine.under_shiftboss("opencode", url)),
        ("native loop", &|url| machine.native(url, "auto")),
    ];
    let call =
        |number| Step::call("run_command", json!({"command": format!("echo {number} > file"), "description": "write"}));
    let medians = interleaved(agents.len(), |which| {
        let Trial { total, requests } = trial(agents[which].1, 20, call);
        [
            total.as_secs_f64() * 1e3,
            requests[0].0.as_secs_f64() * 1e3,
            requests[20].2 as f64 / 1024.0,
            requests[0].1 as f64 / 1e3,
        ]
    });
    println!(
        "20 shell calls, median of {ROUNDS} interleaved rounds. Ratios are to the same program bare, and for the native loop"
    );
    println!(
        "to the better of Claude Code and Codex. Under shiftboss, the process that is weighed is shiftboss's own."
    );
    println!(
        "{:30}{:>18}{:>18}{:>18}{:>18}",
        "", "in all, ms", "first request, ms", "its process, MB", "first request, kB"
    );
    for (which, ((name, _), figures)) in agents.iter().zip(&medians).enumerate() {
        let peer = |at: usize| {
            if which + 1 == agents.len() { medians[0][at].min(medians[2][at]) } else { medians[which / 2 * 2][at] }
        };
        let cell = |at: usize| format!("{:>10.1} ({:.2}x)", figures[at], figures[at] / peer(at));
        println!("{name:30}{}", (0..4).map(cell).collect::<String>());
    }
}

fn command(machine: &Machine) {
    let each = |line: &str| {
        let (started, words) = (Instant::now(), line.split(' ').collect::<Vec<_>>());
        (0..MANY_CALLS).for_each(|_| assert!(machine.command(words[0]).args(&words[1..]).status().unwrap().success()));
        started.elapsed()
    };
    // The policy refuses `sudo` at once, so the second run has the same requests and no commands.
    let tool_calls = |backend| {
        let [with, without] = ["true", "sudo"].map(|word| {
            trial(&|url| machine.native(url, backend), MANY_CALLS, move |number| {
                Step::command(&format!("{word} {number}"))
            })
            .total
        });
        with.saturating_sub(without)
    };
    let ways: [(&str, &dyn Fn() -> Duration); 4] = [
        ("no sandbox", &|| each("bash -c true")),
        ("a fresh bubblewrap", &|| each("bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all bash -c true")),
        ("shiftboss, bubblewrap", &|| tool_calls("bubblewrap")),
        ("shiftboss, Landlock", &|| tool_calls("landlock")),
    ];
    println!("one `bash -c true`, mean of {MANY_CALLS}, median of {ROUNDS} interleaved rounds");
    let medians = interleaved(ways.len(), |which| [ways[which].1().as_secs_f64() * 1e3 / MANY_CALLS as f64]);
    ways.iter().zip(medians).for_each(|((name, _), [time])| println!("{name:30}{time:>10.2} ms"));
}

/// From the model's writing a word to its being read from the terminal's other side.
fn token(machine: &Machine) {
    let words: Vec<String> = (100..300).map(|number| format!("w{number}w")).collect();
    let model = StubModel::start(vec![Step::say(words.join(" ")).slow(Duration::from_millis(15))], 0).unwrap();
    let size = nix::pty::Winsize { ws_row: 40, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
    let terminal = nix::pty::openpty(&size, None).unwrap();
    let mut child = machine.native(&model.url(), "auto").env("TERM", "xterm").stderr(terminal.slave).spawn().unwrap();
    let (mut screen, mut buffer, mut reads) = (File::from(terminal.master), [0; 4096], Vec::new());
    while let Ok(length @ 1..) = screen.read(&mut buffer) {
        reads.push((Instant::now(), String::from_utf8_lossy(&buffer[..length]).into_owned()));
    }
    child.wait().unwrap();
    let sent = model.sent();
    let when = |word: &str, all: &[(Instant, String)]| all.iter().find(|(_, text)| text.contains(word)).unwrap().0;
    let mut delays: Vec<Duration> = words.iter().map(|word| when(word, &reads) - when(word, &sent)).collect();
    delays.sort();
    println!(
        "a token's way to the terminal, of {}: median {:.2?}, longest {:.2?}",
        delays.len(),
        delays[delays.len() / 2],
        delays[delays.len() - 1]
    );
}

fn turns(machine: &Machine) {
    let read = |number: usize| {
        Step::call("read_file", json!({"path": "main.py", "offset": 1 + number % 50})).saying(&"Hm. ".repeat(50))
    };
    let Trial { requests, .. } = trial(&|url| machine.native(url, "auto"), 2000, read);
    println!("2,000 turns that each read 4 kB, in a window of 200,000 tokens");
    for (number, part) in requests.chunks_exact(250).enumerate() {
        let (time, largest) =
            ((part[249].0 - part[0].0) / 249, part.iter().map(|request| request.1).max().unwrap() / 1000);
        println!(
            "  to turn {:4}: {time:>7.2?} a turn, largest request {largest} kB, peak memory {} MB",
            250 * (number + 1),
            part[249].2 / 1024
        );
    }
}

/// A request without tools asks for a summary, and is no turn.
fn trial(agent: Agent, calls: usize, call: impl Fn(usize) -> Step + Send + Sync + 'static) -> Trial {
    let shared = Arc::new((AtomicU32::new(0), AtomicUsize::new(0), Mutex::new(Vec::new())));
    let state = shared.clone();
    let model = StubModel::answering(move |request| {
        let (process, turns, seen) = &*state;
        if request.tool_names().is_empty() {
            return Step::say("Notes.");
        }
        let status = fs::read_to_string(format!("/proc/{}/status", process.load(SeqCst))).unwrap();
        let peak = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse().ok());
        seen.lock().unwrap().push((request.at, request.bytes, peak.unwrap()));
        Some(turns.fetch_add(1, SeqCst)).filter(|turn| *turn < calls).map_or(Step::say("Done."), &call)
    });
    let model = model.unwrap();
    let (mut command, started) = (agent(&model.url()), Instant::now());
    let mut child = command.spawn().unwrap();
    shared.0.store(child.id(), SeqCst);
    assert!(child.wait().unwrap().success(), "{command:?}");
    let (total, seen) = (started.elapsed(), shared.2.lock().unwrap());
    assert_eq!(seen.len(), calls + 1, "{command:?}");
    Trial { total, requests: seen.iter().map(|&(at, bytes, peak)| (at - started, bytes, peak)).collect() }
}

/// Each contender's medians. They take turns, so that the machine's moods fall on all alike, after a round to warm up.
fn interleaved<const N: usize>(contenders: usize, measure: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
    let rounds: Vec<Vec<[f64; N]>> = (0..=ROUNDS).map(|_| (0..contenders).map(&measure).collect()).collect();
    let median = |which: usize, figure: usize| {
        let mut all: Vec<f64> = rounds[1..].iter().map(|round| round[which][figure]).collect();
        all.sort_by(f64::total_cmp);
        all[all.len() / 2]
    };
    (0..contenders).map(|which| std::array::from_fn(|figure| median(which, figure))).collect()
}
