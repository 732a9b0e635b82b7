//! Orphans, hangs and floods.

use std::process::Stdio;

use serde_json::json;
use shiftboss_stubs::Step;

use super::{Case, cases};
use crate::support::{Agent, Marker, assert_contains, done, wait_until};

fn a_launcher_s_grandchildren_end_with_the_command_even_after_sigkill(case: Case) {
    let (rig, marker) = (case.rig(), Marker::new());
    let launch = format!("(setsid nohup {} >/dev/null 2>&1 & echo $! > pid)", marker.command());
    rig.allows(&format!("{launch}; sleep 0.2"));
    assert_eq!(marker.running(), 0);

    let mut supervisor =
        rig.start(&["exec", "--", "bash", "-c", &format!("{launch}; trap '' TERM; {}", marker.command())]);
    wait_until("both sleeps run", || marker.running() == 2);
    supervisor.kill().unwrap();
    supervisor.wait().unwrap();
    wait_until("they are gone", || marker.running() == 0);

    rig.sh(&launch);
    wait_until("unconfined, it outlives its command", || marker.running() == 1);
    rig.sh("kill $(cat pid)");
}

fn a_command_cannot_shake_off_its_supervision(case: Case) {
    let marker = Marker::new();
    let mut rig = case.running(&["sh flee.sh"]);
    rig.write(
        "flee.sh",
        &format!(
            "(setsid {} &); warden=$(cut -d' ' -f4 /proc/$$/stat); kill -STOP $warden; kill -KILL $warden\n",
            marker.command()
        ),
    );
    rig.set("background", "{grace: 0, wait: 0}");
    rig.run(&[]);
    assert_eq!((rig.requests().len(), marker.running()), (2, 0));
}

fn a_held_pipe_does_not_hold_the_command_and_a_timeout_ends_the_whole_tree(case: Case) {
    let (holder, tree) = (Marker::new(), Marker::new());
    let hang = format!("(setsid {0} &); trap '' TERM; {0} | cat", tree.command());
    let script = [
        Step::command(&format!("setsid {} & echo started", holder.command())),
        Step::call("run_command", json!({"command": hang, "timeout": 1})),
        Step::Stall,
    ];
    let mut rig = case.scripted(Agent::NativeChat, script);
    rig.set("background", "{kill_after: 200ms}");
    let mut run = rig.start(&["run", "x"]);
    wait_until("both commands have returned", || rig.requests().len() == 3);
    assert_eq!((holder.running(), tree.running()), (1, 0));
    assert_contains(&rig.told(1), "started\n[exit code 0; it left processes running");
    assert_contains(&rig.told(2), "exit code 124");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_eq!(rig.shiftboss(&["exec", "--timeout", "300ms", "--", "bash", "-c", &hang]).code, 124);

    // Unconfined, the usual timeout ends only the shell.
    let leaky = format!("setsid {} & echo $! > pid; wait", tree.command());
    rig.program("timeout").args(["1", "bash", "-c", &leaky]).stdout(Stdio::null()).status().unwrap();
    assert_eq!(tree.running(), 1);
    rig.sh("kill $(cat pid)");
}

fn jobs_can_be_started_polled_and_stopped(case: Case) {
    let marker = Marker::new();
    let start = |line: &str| Step::call("run_command", json!({"command": line, "background": true}));
    let script = [
        start(&format!("echo first; touch up; {}", marker.command())),
        start("until test -f up; do sleep 0.05; done; echo second; exit 3"),
        Step::call("poll_command", json!({"job": 2, "wait": 60})),
        Step::call("poll_command", json!({"job": 1})),
        Step::call("stop_command", json!({"job": 1})),
        Step::call("poll_command", json!({"job": 1})),
        done(),
    ];
    let rig = case.scripted(Agent::NativeChat, script);
    assert_eq!(rig.run(&["--verify", "true"]).ended("verified")["terminated"], json!([]));
    let told = [3, 4, 5].map(|request| rig.told(request));
    assert_eq!(told, ["second\n[exit code 3]", "first\n[still running]", "[exit code 143]"]);
    assert_contains(&rig.told(6), "there is no such job");
}

fn a_flood_costs_little_memory_and_no_disk(case: Case) {
    let floods = [
        "echo first; yes | head -c 300M; echo last",
        "echo first; head -c 200M /dev/zero | tr '\\0' x; echo; echo last",
        "yes | head -c 200M &",
    ];
    let rig = case.scripted(
        Agent::NativeChat,
        [Step::command("true")]
            .into_iter()
            .chain(floods.map(Step::command))
            .chain([Step::command("sleep 1"), Step::Stall])
            .collect::<Vec<_>>(),
    );
    let mut run = rig.program_itself().args(["run", "x"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the floods are over", || rig.requests().len() == 6);
    let status = std::fs::read_to_string(format!("/proc/{}/status", run.id())).unwrap();
    let kilobytes = |field: &str| {
        status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<u64>().ok())
            .unwrap()
    };
    // The peak, less the program's own code.
    assert!(kilobytes("VmHWM:") - kilobytes("RssFile:") < 50_000, "{status}");
    assert!(rig.sh("du -sk ~/.local/state | cut -f1").trim().parse::<u64>().unwrap() < 5000);
    for told in [rig.told(2), rig.told(3)] {
        assert!(
            told.starts_with("first\n") && told.contains("last\n[read_log has ") && told.len() < 31_000,
            "{:?}",
            &told[told.len() - 200..]
        );
    }
    run.kill().unwrap();
    run.wait().unwrap();
}

cases!(everywhere:
    a_launcher_s_grandchildren_end_with_the_command_even_after_sigkill
    a_command_cannot_shake_off_its_supervision
    a_held_pipe_does_not_hold_the_command_and_a_timeout_ends_the_whole_tree
    jobs_can_be_started_polled_and_stopped
    a_flood_costs_little_memory_and_no_disk
);
