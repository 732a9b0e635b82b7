//! Scrubbing, and what happens to a question when nobody can answer it.

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{KEY, Rig, assert_contains, done, write};

#[test]
fn the_workspace_s_own_secrets_reach_neither_output_nor_journal_nor_model() {
    let secrets = ["pw-from-dotenv-123", "token-in-remote-456"];
    let rig =
        Rig::native([Step::call("read_file", json!({"path": "api/.env.local"})), Step::command("sh leak.sh"), done()]);
    rig.write(".gitignore", ".env*\n");
    rig.write("api/.env.local", &format!("DB_PASSWORD={}\r\nMODE=development\r\n", secrets[0]));
    rig.write("leak.sh", "cat api/.env.local; git remote -v\n");
    rig.commit_all();
    rig.sh(&format!("git remote add origin https://me:{}@example.com/a.git", secrets[1]));
    let outcome = rig.run(&["-vv", "--verify", "sh leak.sh"]);
    assert_contains(&rig.told(1), "refused by the policy");
    assert_contains(&rig.told(2), "DB_PASSWORD=[redacted]\r\nMODE=development");
    for secret in secrets {
        assert!(!format!("{outcome:?}{:?}", rig.requests()).contains(secret) && !rig.has_stored(secret), "{secret}");
    }
}

#[test]
fn a_scrubbed_secret_is_not_written_back_over_the_real_one() {
    let rig = Rig::native([write("settings.py", "key = '[redacted]'\ndebug = True\n"), done()]);
    rig.write("settings.py", &format!("key = '{KEY}'\n"));
    rig.run(&[]);
    assert_contains(&rig.told(1), "would overwrite a secret");
    assert_contains(&rig.read("settings.py"), KEY);
}

#[test]
fn unattended_runs_confine_what_is_merely_unknown_or_deny_it_too() {
    for (mode, decisions) in [("confine", ["allow", "deny"]), ("deny", ["deny", "deny"])] {
        let mut rig = Rig::native([Step::command("sh unknown.sh"), Step::command("npm install left-pad"), done()]);
        rig.set("policy", &format!("{{unattended: {mode}}}"));
        let made: Vec<_> = rig.run(&[]).events("decision").iter().map(|event| event["decision"].clone()).collect();
        assert_eq!(made, decisions, "{mode}");
        assert_contains(&rig.told(2), "policy.allow: [\"npm install *\"]");
    }
}

#[test]
fn a_stranger_s_check_does_not_unlock_a_denied_command() {
    let rig = Rig::native([]);
    rig.write(".shiftboss/config.yaml", "verify: git reset --hard");
    assert_eq!(rig.shiftboss(&["policy", "check", "--json", "git reset --hard"]).objects()[0]["decision"], "deny");
}
