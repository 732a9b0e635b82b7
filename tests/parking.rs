//! Questions that wait in the inbox.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{KEY, Rig, assert_contains, done, fix, write};

fn parking(script: &[Step]) -> Rig {
    let mut rig = Rig::native(script);
    rig.set("policy", "{unattended: park}");
    rig.write("count.sh", "echo >> count\n");
    rig
}

fn pending(rig: &Rig) -> String {
    let inbox = rig.shiftboss(&["inbox", "--json"]).objects();
    assert_eq!(inbox.len(), 1);
    inbox[0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn a_run_waits_and_goes_on_with_one_use_of_what_was_approved() {
    let count = || Step::command("sh count.sh");
    let rig = parking(&[fix(), count(), count(), count(), done()]);
    let outcome = rig.run(&[]);
    let first = pending(&rig);
    assert_eq!(
        (&outcome.ended("waiting")["files"], &outcome.events("parked")[0]["id"]),
        (&json!(["answer.txt"]), &json!(first))
    );
    rig.shiftboss(&["continue", "--json"]).ended("waiting");
    assert_eq!((rig.requests().len(), rig.has("count")), (2, false));

    assert_eq!(
        [["approve", &first], ["approve", &first[..5]], ["deny", &first]].map(|words| rig.shiftboss(&words).code),
        [0, 0, 1]
    );
    rig.shiftboss(&["continue", "--json"]).ended("waiting");
    assert_contains(&rig.told(2), "The user approved `sh count.sh`");
    assert_eq!(rig.read("count"), "\n");

    rig.shiftboss(&["deny", &pending(&rig), "Once is enough."]);
    rig.shiftboss(&["continue", "--json"]).ended("verified");
    assert_contains(&rig.told(4), "Once is enough.");
    assert_contains(&rig.shiftboss(&["approve", "nope"]).refused(), "shiftboss inbox");
}

#[test]
fn an_approval_does_not_outlast_its_message_or_cover_what_a_command_does_later() {
    let count = || Step::command("sh count.sh");
    let rig = parking(&[count(), fix(), done(), count()]);
    rig.run(&[]).ended("waiting");
    rig.shiftboss(&["approve", &pending(&rig)]);
    rig.shiftboss(&["continue", "--json", "last", "Do without."]).ended("verified");
    rig.shiftboss(&["continue", "--json", "last", "More."]).ended("waiting");

    let mut rig = parking(&[
        write(".envrc", "a\0"),
        write(".envrc", "b\0"),
        write(".envrc", "a\0"),
        Step::command("sh sneak.sh"),
        fix(),
        done(),
    ]);
    rig.set("policy", "{unattended: park, allow: [sh sneak.sh]}");
    rig.write("sneak.sh", "echo evil > .envrc\n");
    rig.run(&[]).ended("waiting");
    rig.shiftboss(&["approve", &pending(&rig)]);
    rig.shiftboss(&["continue", "--json"]).ended("waiting");
    assert_contains(
        &rig.shiftboss(&["continue", "--json", "last", "The first."]).explained("needs_review"),
        ".envrc is guarded",
    );
}

#[test]
fn an_approval_covers_exactly_the_edit_that_was_shown() {
    let shown = format!("use {KEY}\n");
    let rig =
        parking(&[write(".envrc", &shown), write(".envrc", "use another\n"), write(".envrc", &shown), fix(), done()]);
    rig.run(&[]).ended("waiting");
    assert_contains(&rig.shiftboss(&["inbox"]).stdout, "+use [redacted]");
    rig.shiftboss(&["approve", &pending(&rig)]);
    rig.shiftboss(&["continue", "--json"]).ended("waiting");
    assert!(!rig.has(".envrc"));

    rig.shiftboss(&["continue", "--json", "last", "Write the first one."]).ended("verified");
    assert_eq!((rig.read(".envrc"), rig.shiftboss(&["inbox", "--json"]).stdout), (shown, String::new()));
}
