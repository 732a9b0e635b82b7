//! A campaign over 200 repositories, beside a bare shell loop and `xargs -P` over bare Claude Code.
//!
//! `scripts/install-test-tools && cargo bench --bench fleet -- TASKS...`. Each task gets a worktree, a baseline, an edit,
//! a check and a commit, and the model answers at once.

#[expect(dead_code, reason = "the other benchmark uses the rest")]
#[path = "overhead/machine.rs"]
mod machine;
mod memory;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;
use shiftboss_stubs::{Request, Step, StubModel};

use self::machine::Machine;

const REPOSITORIES: usize = 200;
const AT_ONCE: usize = 16;
/// Claude Code takes too long for all of them.
const TASKS_FOR_CLAUDE: usize = 48;
const EDIT: &str = "sed -i s/41/42/ answer.txt";

/// Takes a repository and a name, and does the rest as a person's script would.
const CHORE: &str = r#"cd "repos/$1" && git worktree add -q -b "$2" "../../trees/$1-$2" && cd "../../trees/$1-$2" || exit
sh check.sh
EDIT </dev/null
sh check.sh && git commit -qam 'Mend the answer'"#;

fn main() {
    let sizes: Vec<usize> = std::env::args().filter_map(|word| word.parse().ok()).collect();
    for tasks in if sizes.is_empty() { vec![1000] } else { sizes } {
        let (machine, model) = (Machine::new(), StubModel::answering(script).unwrap());
        let shell = |script: &str| finish(machine.command("bash").args(["-ec", script]));
        shell(&format!(
            "git config --global user.name bench; git config --global user.email bench@localhost; rm -rf .git; code=$(cat main.py)
             for r in $(seq {REPOSITORIES}); do (git init -q repos/$r; cd repos/$r
                 for n in $(seq 20); do echo \"$code # $r $n\" > part$n.py; done
                 echo 'the answer is 41' > answer.txt; echo 'grep -q 42 answer.txt' > check.sh; git add .; git commit -qm start)
             done; cp -r repos ours; sync"
        ));
        let each = tasks.div_ceil(REPOSITORIES);
        let (tasks, list) = (each * REPOSITORIES, String::from_iter((0..each).map(|_| "- Mend the answer\n")));
        shell(&format!("printf '%s' 'repos: ours/*\nverify: sh check.sh\ntasks:\n{list}' > night.yaml"));
        let settings =
            machine.settings(&format!("type: native, model: gpt-4.1, base_url: '{}/v1'", model.url()), "auto");
        let mut ours = machine.command(env!("CARGO_BIN_EXE_shiftboss"));
        ours.args(["fleet", "run", "night.yaml", "-j", &AT_ONCE.to_string(), "--config"]).arg(settings);
        let (our_time, [own, with_sandboxes]) = watch(&mut ours);
        shell(&format!("test $(git -C ours/{REPOSITORIES} branch --list 'shiftboss/*' | wc -l) = {each}; sync"));

        let chore = CHORE.replace("EDIT", EDIT);
        let pairs = |name: &str| {
            format!("for r in $(seq {REPOSITORIES}); do for t in $(seq {each}); do echo $r {name}$t; done; done")
        };
        let looped =
            shell(&format!("{} | while read r t; do set -- $r $t; (set +e; {chore}); done; sync", pairs("loop")));
        let claude = machine.claude(&model.url());
        let words = std::iter::once(claude.get_program()).chain(claude.get_args()).map(|word| word.to_str().unwrap());
        let mut parallel = machine.command("bash");
        parallel.envs(claude.get_envs().filter_map(|(name, value)| Some((name, value?))));
        parallel.env("CHORE", CHORE.replace("EDIT", &shlex::try_join(words).unwrap()));
        let xargs = format!(
            "{} | head -{TASKS_FOR_CLAUDE} | xargs -P {AT_ONCE} -L 1 bash -c \"$CHORE\" chore",
            pairs("claude")
        );
        let with_claude = finish(parallel.args(["-c", &xargs])) / TASKS_FOR_CLAUDE as u32;

        let [ours, looped] = [our_time, looped].map(|time| time / tasks as u32);
        println!("{tasks} tasks: {ours:.1?} each; {own} MB, or {with_sandboxes} MB with all that it starts");
        println!("  a shell loop takes {looped:.1?}: {:.2}x its time", ours.div_duration_f64(looped));
        println!(
            "  xargs over Claude Code takes {with_claude:.1?}: {:.1}x its throughput",
            with_claude.div_duration_f64(ours)
        );
    }
}

fn script(request: &Request) -> Step {
    let history = request.body["messages"].to_string();
    match (history.contains("tool_call_id") || history.contains("tool_result"), request.path.contains("/chat/")) {
        (true, _) => Step::say("Done."),
        (false, true) => Step::call("edit_file", json!({"path": "answer.txt", "old_text": "41", "new_text": "42"})),
        (false, false) => Step::command(EDIT),
    }
}

fn finish(command: &mut Command) -> Duration {
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    started.elapsed()
}

/// With its peaks of memory in MB: its own, and with all below it.
fn watch(command: &mut Command) -> (Duration, [usize; 2]) {
    let (started, mut child, mut peaks) = (Instant::now(), command.spawn().unwrap(), [0; 2]);
    for look in 0.. {
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success(), "{command:?}");
            break;
        } else if look % 50 == 25 {
            peaks = [peaks[0].max(memory::peak(child.id())), peaks[1].max(memory::of_tree(child.id()))];
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    (started.elapsed(), peaks.map(|kilobytes| kilobytes / 1000))
}
