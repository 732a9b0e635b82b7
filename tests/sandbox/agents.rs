//! The agent sandbox.

use std::net::TcpListener;

use shiftboss_stubs::Step;

use super::{Case, cases};
use crate::copilot::report;
use crate::support::{Agent, assert_contains, done, fake_cli, fix};

fn a_vendor_s_cli_sees_neither_the_workspace_nor_the_home_nor_other_ports(case: Case) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut rig = case.rig();
    let cli = rig.root.join("fake-cli");
    std::fs::copy(fake_cli(), &cli).unwrap();
    let providers =
        format!("{{agent: {{type: copilot, model: m, base_url: '{}/v1', binary: {cli:?}}}}}", rig.model.url());
    rig.set("providers", &providers);
    let questions = [
        (format!("dial {}", rig.model.address()), "can_dial"),
        (format!("dial {}", listener.local_addr().unwrap()), "can_dial"),
        (format!("look at {}/answer.txt", rig.workspace.display()), "can_read"),
        (format!("look at {}/.gitconfig", rig.home.display()), "can_read"),
    ];
    assert_eq!(
        questions.each_ref().map(|(task, field)| report(&rig, task)[field].clone()),
        [true, false, false, false]
    );
    rig.set("sandbox", "{backend: none}");
    assert_eq!(questions.map(|(task, field)| report(&rig, &task)[field].clone()), [true; 4]);
}

cases!(everywhere: a_vendor_s_cli_sees_neither_the_workspace_nor_the_home_nor_other_ports);

mod real {
    use super::*;
    use crate::support::github;

    fn the_real_cli_has_the_token_and_its_commands_have_the_files(case: Case) {
        let mut rig = case.scripted(Agent::NativeChat, [Step::command("sh look.sh"), fix(), done()]);
        rig.write("look.sh", "cat /proc/[0-9]*/environ 2>/dev/null | grep -ca 'gho_mad[e]'; cat answer.txt\n");
        let providers = format!("{{copilot: {{binary: {:?}}}}}", rig.launcher("copilot"));
        rig.set("providers", &providers);
        let github = github::serve(&mut rig);
        rig.export("GH_TOKEN", "gho_made_up_token");
        rig.run(&[]).ended("verified");
        assert_contains(&rig.told(1), "0\nthe answer is 41");
        assert_eq!(github.tokens(), ["gho_made_up_token"]);
    }

    cases!(bubblewrap, Bubblewrap, true: the_real_cli_has_the_token_and_its_commands_have_the_files);
    cases!(landlock, Landlock, true: the_real_cli_has_the_token_and_its_commands_have_the_files);
    cases!(container, Container, true: the_real_cli_has_the_token_and_its_commands_have_the_files);
}
