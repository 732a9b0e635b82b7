//! The real Temporal server, and workers that share nothing with the foreman or with each other.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::json;
use shiftboss_stubs::{Step, StubModel};

use super::{assert_ended, column, commits, estate, obedient, run};
use crate::support::server::{Server, TOKEN};
use crate::support::{Agent, Outcome, Rig, assert_contains, installed, wait_until};

const ENGINE: [&str; 4] = ["--engine", "temporal", "--worker-timeout", "8s"];

struct Process(Child);

struct Cluster {
    port: u16,
    temporal: Option<Process>,
    hub: Server,
    machine: Rig,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Cluster {
    /// The foreman's machine has no key, so it can call no model itself.
    fn start(foreman: &mut Rig) -> Self {
        let (machine, port) = (Rig::native([]), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port());
        let mut cluster = Self { port, temporal: None, hub: Server::start(&machine), machine };
        cluster.restart_temporal();
        cluster.join(foreman);
        foreman.env.remove("MODEL_KEY");
        cluster
    }

    fn restart_temporal(&mut self) {
        self.temporal = None;
        let mut serving = self.machine.program(installed("temporal/bin/temporal"));
        serving.args([
            "server",
            "start-dev",
            "--headless",
            "--ip",
            "127.0.0.1",
            "--db-filename",
            "temporal.db",
            "--port",
        ]);
        self.temporal = Some(Process(
            serving.arg(self.port.to_string()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        ));
        wait_until("Temporal listens", || TcpStream::connect(("127.0.0.1", self.port)).is_ok());
        wait_until("it has its namespace", || self.ask("operator namespace describe --namespace default").code == 0);
    }

    fn ask(&self, question: &str) -> Outcome {
        let mut asking = self.machine.program(installed("temporal/bin/temporal"));
        Outcome::of(
            asking.args(question.split(' ')).args(["--address", &format!("127.0.0.1:{}", self.port)]).spawn().unwrap(),
        )
    }

    fn join(&self, rig: &mut Rig) {
        rig.export("TEMPORAL_ADDRESS", format!("127.0.0.1:{}", self.port));
        rig.export("SHIFTBOSS_SERVER", &self.hub.url);
        rig.export("SHIFTBOSS_TOKEN", TOKEN);
    }

    /// It has this one provider, on a model of its own.
    fn worker(&self, provider: &str, model: StubModel) -> (Process, Rig) {
        let mut rig = Rig::with_model(Agent::NativeChat, model);
        rig.set("providers", &format!("{{{provider}: {}}}", rig.provider_entry(Agent::NativeChat)));
        self.join(&mut rig);
        let mut working = rig.program_itself();
        working.args(["fleet", "worker", "-j", "2", "--provider", provider]).stderr(Stdio::inherit());
        (Process(working.spawn().unwrap()), rig)
    }
}

fn start(rig: &Rig, flags: &[&str]) -> Child {
    rig.start(&[&["fleet", "run", "../night.yaml"], &ENGINE[..], flags].concat())
}

#[test]
fn with_a_worker_killed_and_the_server_restarted_every_task_ends_with_exactly_one_commit() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    let mut rig =
        estate(&names, "repos: repos/*\ntask: Fix it, with a word that Temporal must not see.\nverify: sh check.sh");
    let mut cluster = Cluster::start(&mut rig);
    let (doomed, its_machine) = cluster.worker("agent", StubModel::start(vec![Step::Stall], 0).unwrap());
    let mut first = Process(start(&rig, &[]));
    wait_until("the first worker is at work", || its_machine.requests().len() == 2);
    let unhurried = || StubModel::answering(|request| obedient(request).slow(Duration::from_millis(60))).unwrap();
    let others = [(); 2].map(|()| cluster.worker("agent", unhurried()));

    wait_until("a task has ended", || column(&rig, "status").contains(&"verified".into()));
    drop(doomed);
    cluster.restart_temporal();
    first.0.kill().unwrap();
    assert_ended(&rig, Outcome::of(start(&rig, &[])), 0, &["verified"; 12]);
    assert_eq!((commits(&rig).concat(), rig.requests().len()), ("1".repeat(12), 0));
    assert!(others.iter().all(|(_, machine)| !machine.requests().is_empty()));
    assert_eq!(
        rig.sh("git -C ../repos/l show shiftboss/night:answer.txt; git -C ../repos/l fsck --no-dangling"),
        "the answer is 42\n"
    );

    let history =
        cluster.ask(&format!("workflow show --output json --workflow-id shiftboss/{}/1", column(&rig, "run")[0]));
    assert!(history.code == 0 && history.stdout.len() < 20_000);
    assert_eq!(cluster.machine.sh("cat temporal.db* | grep -ac 'must not see' || true"), "0\n");
}

#[test]
fn tasks_go_where_their_provider_is_and_approvals_review_and_cancellation_get_through() {
    let campaign = "repos: repos/a\ntasks:\n- {id: ask, task: 'DO[sh fix.sh]', provider: [absent, one]}\n\
                    - {id: after, needs: ask, script: ./copy.sh}\n- {id: cheat, task: 'DO[echo true > check.sh]', provider: two}";
    let mut rig = estate(&["a"], campaign);
    rig.write("../copy.sh", "cp answer.txt copy\n");
    let entry = rig.provider_entry(Agent::NativeChat);
    rig.set("providers", &format!("{{absent: {entry}, one: {entry}, two: {entry}}}"));
    rig.set("policy", "{unattended: park}");
    let cluster = Cluster::start(&mut rig);
    let [(_one, first), (_two, second)] =
        ["one", "two"].map(|name| cluster.worker(name, StubModel::answering(obedient).unwrap()));
    assert_ended(&rig, run(&rig, &ENGINE), 1, &["waiting", "pending", "needs_review"]);
    assert_contains(&run(&rig, &[]).refused(), "--engine temporal");

    let (question, cheat) = (rig.shiftboss(&["inbox", "--json"]).objects().remove(0), column(&rig, "run").remove(2));
    assert_eq!(question["action"], json!({"kind": "command", "command": "sh fix.sh"}));
    assert_contains(&rig.shiftboss(&["diff", &cheat]).stdout, "+true");
    assert_eq!(
        [["approve", question["id"].as_str().unwrap()], ["accept", &cheat]].map(|words| rig.shiftboss(&words).code),
        [0, 0]
    );
    assert_ended(&rig, run(&rig, &ENGINE), 0, &["verified", "verified", "needs_review"]);
    assert_eq!((column(&rig, "provider").join(" "), commits(&rig).concat()), ("one - two".into(), "121".into()));
    assert_contains(&first.told(1), "The user approved");

    rig.write("../night.yaml", "repos: repos/a\ntask: DO[stall]\nprovider: two");
    let (asked, child) = (second.requests().len(), start(&rig, &[]));
    wait_until("the worker is at work", || second.requests().len() > asked);
    rig.sh(&format!("kill -INT {}", child.id()));
    assert_ended(&rig, Outcome::of(child), 130, &["interrupted"]);
    assert_eq!(second.shiftboss(&["list", "--json"]).objects()[0]["status"], "interrupted");
}

#[test]
fn attempts_are_capped() {
    let mut rig = estate(&["a"], "repos: repos/a\ntask: Fix it.");
    let cluster = Cluster::start(&mut rig);
    let (_worker, machine) = cluster.worker("agent", StubModel::answering(obedient).unwrap());
    wait_until("it has started", || machine.home.join(".local/state/shiftboss/worker").exists());
    machine.write(machine.home.join(".config/shiftboss/config.yaml"), "broken: true");
    assert_ended(&rig, run(&rig, &ENGINE), 1, &["failed"]);
    assert_contains(&column(&rig, "reason")[0], "3 attempts on Temporal failed; the last: on the worker");
}
