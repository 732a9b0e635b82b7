//! What a checkpoint costs beside `git status`, and `list` and `show` with 10,000 stored runs.
//!
//! `cargo bench --bench store -- REPOSITORY...`. One file is saved in each, and removed again.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use shiftboss_core::{Dirs, Event, RunResult};
use shiftboss_store::{Checkpointer, Note, Store};
use shiftboss_stubs::{Step, StubModel};

const ROUNDS: usize = 15;
const RUNS: usize = 10_000;
const EVENTS_A_RUN: usize = 20;

#[derive(Serialize, Deserialize)]
struct Nothing;

impl Note for Nothing {
    const NAME: &str = "nothing";
}

fn main() {
    let home = tempfile::tempdir().unwrap();
    let folder = |name: &str| home.path().join(name).join("shiftboss");
    let dirs = Dirs {
        home: home.path().into(),
        config: folder(".config"),
        state: folder(".local/state"),
        cache: folder(".cache"),
    };
    let trees: Vec<PathBuf> =
        std::env::args().skip(1).filter(|word| word != "--bench").map(|tree| fs::canonicalize(tree).unwrap()).collect();
    trees.iter().for_each(|tree| checkpoints(&dirs, tree));
    fill(&dirs);
    trees.iter().for_each(|tree| results(&dirs, tree));
}

fn checkpoints(dirs: &Dirs, tree: &Path) {
    let mut checkpointer = Checkpointer::claim(dirs, tree, tree).unwrap();
    println!("{}: first checkpoint {:.2?}", tree.display(), timed(|| checkpointer.take_base().unwrap()));
    let (file, status) = (tree.join("saved-by-the-benchmark"), || run(dirs, tree, "git", &["status"]));
    for (case, saves) in [("nothing changed", false), ("one file changed", true)] {
        let (disk, mut times) = (size(checkpointer.checkpoints().folder()), [Vec::new(), Vec::new()]);
        for round in 0..ROUNDS {
            if saves {
                fs::write(&file, round.to_string()).unwrap();
            }
            times[0].push(timed(status));
            times[1].push(timed(|| checkpointer.take().unwrap()));
        }
        let ([theirs, ours], grown) =
            (times.map(median), size(checkpointer.checkpoints().folder()).saturating_sub(disk));
        println!(
            "  {case:18} {ours:>8.2?}, {:.2}x git status ({theirs:.2?}), {} kB each",
            ours.div_duration_f64(theirs),
            grown / ROUNDS
        );
    }
    fs::remove_file(file).unwrap();
}

fn fill(dirs: &Dirs) {
    for number in 0..RUNS {
        let (store, origin) = (Store::open(dirs).unwrap(), PathBuf::from(format!("/projects/{}", number % 200)));
        let place = store.hold(&shiftboss_store::new_id()).unwrap();
        let journal = store.start(place, [&origin, &origin], ("Fix the pager", None), &Nothing).unwrap();
        (0..EVENTS_A_RUN).for_each(|_| journal.append(&Event::notice("words ".repeat(100))));
        journal.append(&Event::Result(RunResult { answer: "Done. ".repeat(100), ..RunResult::default() }.into()));
        journal.close().unwrap();
    }
}

/// The run that is shown is a real one, so its verdict is compared with the tree.
fn results(dirs: &Dirs, tree: &Path) {
    let model = StubModel::start(vec![Step::say("Done.")], 0).unwrap();
    fs::create_dir_all(&dirs.config).unwrap();
    let settings = format!("providers: {{agent: {{type: native, model: m, base_url: '{}/v1'}}}}", model.url());
    fs::write(dirs.config.join("config.yaml"), settings).unwrap();
    let shiftboss = |arguments: &[&str]| run(dirs, tree, env!("CARGO_BIN_EXE_shiftboss"), arguments);
    shiftboss(&["run", "--verify", "true", "Look around"]);
    let [list, show] =
        ["list", "show"].map(|command| median((0..ROUNDS).map(|_| timed(|| shiftboss(&[command]))).collect()));
    println!("{RUNS} runs stored, in {}: list {list:.2?}, show {show:.2?}", tree.display());
}

fn run(dirs: &Dirs, tree: &Path, program: &str, arguments: &[&str]) {
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(tree)
        .env_clear()
        .env("HOME", &dirs.home)
        .env("PATH", std::env::var_os("PATH").unwrap());
    assert!(command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success(), "{command:?}");
}

/// In kB.
fn size(folder: &Path) -> usize {
    let listed = Command::new("du").arg("-sk").arg(folder).output().unwrap().stdout;
    String::from_utf8_lossy(&listed).split('\t').next().unwrap().parse().unwrap()
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
