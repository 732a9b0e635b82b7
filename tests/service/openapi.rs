use super::{count, project};
use crate::support::server::{Server, TOKEN};
use crate::support::{Outcome, done, fix, installed};

#[test]
fn the_committed_document_is_the_generated_one() {
    let (generated, committed) =
        (project([done()]).shiftboss(&["serve", "--openapi"]), include_str!("../../docs/openapi.json"));
    assert!(generated.stdout == committed, "run: shiftboss serve --openapi > docs/openapi.json");
}

#[test]
fn schemathesis_finds_no_fault() {
    let rig = project([fix(), done(), count()]);
    let server = Server::start(&rig);
    // So that there are real objects to check, and not only refusals.
    for status in ["verified", "waiting"] {
        let run = server.create();
        server.send(&run, "Fix it.");
        server.ended(&run, status);
    }
    // It would wait for each open stream to time out.
    rig.write("../home/schemathesis.toml", "[parameters]\nfollow = \"false\"\n");
    let mut schemathesis = rig.program(installed("schemathesis/bin/schemathesis"));
    schemathesis.args([
        "run",
        &format!("{}/openapi.json", server.url),
        "--header",
        &format!("Authorization: Bearer {TOKEN}"),
    ]);
    schemathesis.args(["--checks", "all", "--seed", "1", "--max-examples", "15", "--no-color"]).current_dir(&rig.home);
    let outcome = Outcome::of(schemathesis.spawn().unwrap());
    assert_eq!(outcome.code, 0, "{}{}", outcome.stdout, outcome.stderr);
}
