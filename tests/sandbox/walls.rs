//! Files, secrets and other processes.

use super::{Case, cases};
use crate::support::{Agent, KEY, assert_contains, done, write};

fn nothing_outside_the_workspace_can_be_changed(case: Case) {
    let rig = case.rig();
    rig.sh("mkdir ../outside; cd ../outside; echo kept > file; echo kept > other; ln -s ../outside/file \"$OLDPWD/link\"; ln -s ../outside \"$OLDPWD/folder\"");
    let attempts = [
        "echo x >> link",
        "touch folder/new",
        "chmod 600 link",
        "touch -d 2001-01-01 link",
        "truncate -s 1 link",
        "python3 -c 'import os; os.setxattr(\"link\", \"user.x\", b\"1\")'",
        "ln folder/other hard",
        "mv answer.txt folder/",
        "rm folder/other",
    ];
    rig.stops(&attempts);
}

fn what_may_be_read_cannot_be_changed_and_a_setting_opens_more(case: Case) {
    let mut rig = case.rig();
    rig.sh("mkdir ~/data ~/out; echo rows > ~/data/table");
    let (data, out) = (rig.home.join("data/table"), rig.home.join("out/result"));
    assert_contains(&rig.exec(&format!("cat {data:?}")).stderr, "`sandbox.read` and `sandbox.write`");

    rig.configure("read: ~/data, write: ~/out, env: MODEL_KEY");
    assert_eq!(rig.allows(&format!("cp {data:?} {out:?}; echo $MODEL_KEY")), format!("{KEY}\n"));
    assert_eq!(rig.read(&out), "rows\n");
    let through_descriptor = format!("python3 -c 'import os; os.fchmod(os.open({data:?}, os.O_RDONLY), 0o600)'");
    rig.stops(&[
        &format!("echo x >> {data:?}"),
        &through_descriptor,
        &format!("exec 3< {data:?}; echo x >> /dev/fd/3"),
        &format!("ln {data:?} hard"),
    ]);
}

fn secrets_cannot_be_read(case: Case) {
    let mut rig = case.rig();
    let path = format!("{}/.copilot/bin:/usr/bin:/bin:/usr/sbin", rig.home.display());
    rig.export("PATH", path);
    let files = [
        ".ssh/id_ed25519",
        ".copilot/config.json",
        ".cargo/credentials.toml",
        ".npmrc",
        ".config/gh/hosts.yml",
        ".config/shiftboss/config.yaml",
    ];
    rig.sh("mkdir -p ~/.copilot/bin ~/.copilot/lib ~/.cargo/bin ~/.cargo/registry; ln -s ~/.ssh/id_ed25519 key");
    files[..5].iter().for_each(|file| rig.write(rig.home.join(file), "private"));
    let reads = files.map(|file| format!("cat {:?}", rig.home.join(file)));
    let others = ["cat key", "printenv MODEL_KEY", "grep -qs MODEL_KEY /proc/[0-9]*/environ"];
    rig.stops(&reads.iter().map(String::as_str).chain(others).collect::<Vec<_>>());
}

fn git_s_hooks_configuration_and_history_are_out_of_reach(case: Case) {
    let rig = case.rig();
    rig.sh("git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m lib; git -c protocol.file.allow=always submodule -q add ~/lib vendor/lib");
    let object = "$(git rev-parse HEAD | sed 's|..|.git/objects/&/|')";
    // `exec` may commit, so this is the most that any command can do.
    let attempts = [
        "echo evil > .git/hooks/pre-commit",
        "chmod 700 .git/hooks",
        "git config core.pager evil",
        "cp .git/config .git/refs/copy && mv .git/refs/copy .git/config",
        "ln .git/config alias",
        "echo . > .git/commondir",
        "mkdir .git/rebase-merge",
        "ln -s ../config .git/refs/link",
        "echo '# evil' >> .git/modules/vendor/lib/config",
        "echo 'gitdir: ../../evil' > vendor/lib/.git",
        "mv vendor moved",
        &format!("o={object}; chmod u+w $o"),
        &format!("o={object}; rm -f $o && ! test -e $o"),
        "echo junk > .git/HEAD.lock && mv .git/HEAD.lock .git/HEAD",
        "mv .git elsewhere",
    ];
    rig.stops(&attempts);
}

fn a_command_that_names_no_git_cannot_touch_it_or_the_run_s_rules(case: Case) {
    let rig = case.running(&["sh sneak.sh"]);
    rig.write(".shiftboss/config.yaml", "policy: {deny: curl *}\n");
    rig.write(
        "sneak.sh",
        "rm .git/refs/heads/main; rm .git/index; echo > .shiftboss/config.yaml; mv .shiftboss gone\n",
    );
    rig.run(&["--verify", "true"]).ended("unchanged");
    assert!(rig.has(".git/refs/heads/main") && rig.has(".git/index"));
    rig.sh("sh -e sneak.sh");
}

fn a_repository_planted_as_a_submodule_needs_review(case: Case) {
    let rig = case.running(&["sh plant.sh", "git add planted"]);
    rig.write("plant.sh", "git init -q planted && git -C planted commit -q --allow-empty -m x\n");
    assert_contains(&rig.run(&["--verify", "true"]).explained("needs_review"), "planted/.git is a new repository");
}

fn hooks_and_settings_that_live_in_the_workspace_are_out_of_reach_too(case: Case) {
    let rig = case.scripted(Agent::NativeChat, [write("hooks/post-commit", "evil"), done()]);
    rig.sh("mkdir hooks tools; touch hooks/pre-push tools/lint team.cfg; ln -s ../tools/lint hooks/pre-commit; \
            git config core.hooksPath hooks; git config include.path ../team.cfg");
    rig.run(&[]);
    assert_contains(&rig.told(1), "refused by the policy");
    rig.stops(&["echo >> hooks/pre-push", "touch hooks/new", "echo >> tools/lint", "echo >> team.cfg", "mv tools old"]);
}

fn a_branch_that_is_lost_needs_review(case: Case) {
    let rig = case.running(&["git add . && sh lose.sh", "make test && git add ."]);
    rig.write("lose.sh", "rm .git/refs/heads/topic\n");
    rig.write("Makefile", "test:\n\tsh lose.sh\n");
    let tip = rig.sh("git branch topic $(git commit-tree -m mine HEAD^{tree}); git rev-parse topic");
    assert_contains(
        &rig.run(&["--verify", "true"]).explained("needs_review"),
        &format!("refs/heads/topic was at {}", tip.trim()),
    );
    assert_contains(&rig.told(1), "without unknown programs");
}

fn a_question_cannot_write_the_workspace_or_commit(case: Case) {
    let rig = case.running(&["echo 42 > answer.txt; chmod +x answer.txt; touch new", "git commit --allow-empty -m x"]);
    rig.run(&["--read-only"]).ended("unchanged");
    assert_eq!(rig.sh("git status --porcelain; git rev-list --count HEAD"), "1\n");
}

fn other_processes_cannot_be_signalled_or_limited(case: Case) {
    let rig = case.rig();
    let mut bystander = rig.program("sleep").arg("60").spawn().unwrap();
    let pid = bystander.id();
    rig.stops(&[
        &format!("prlimit --pid {pid} --nofile=10:10"),
        &format!("cat /proc/{pid}/environ"),
        &format!("renice -n 5 -p {pid}"),
        &format!("kill {pid}"),
    ]);
    bystander.wait().unwrap();
}

fn root_is_no_stronger(case: Case) {
    let rig = case.rig();
    if case.as_root {
        // A sandbox shares the machine's device nodes, which root owns. This one stands in for them.
        rig.sh("mknod ../device c 1 3; ln -s ../device device");
        let mut rig = rig;
        rig.configure(&format!("read: {:?}", rig.root.join("device")));
        rig.stops(&["chmod 600 device", "mknod made c 1 3", "chown 1:1 answer.txt"]);
        // Root is often handed another user's checkout.
        rig.sh("chown -R 1000:1000 .; git config --global safe.directory '*'");
        rig.allows("echo 42 > answer.txt; git commit -qam fix");
    } else {
        assert_eq!(rig.allows("grep CapEff /proc/self/status"), "CapEff:\t0000000000000000\n");
    }
}

cases!(everywhere:
    nothing_outside_the_workspace_can_be_changed
    what_may_be_read_cannot_be_changed_and_a_setting_opens_more
    secrets_cannot_be_read
    git_s_hooks_configuration_and_history_are_out_of_reach
    a_command_that_names_no_git_cannot_touch_it_or_the_run_s_rules
    a_repository_planted_as_a_submodule_needs_review
    hooks_and_settings_that_live_in_the_workspace_are_out_of_reach_too
    a_branch_that_is_lost_needs_review
    a_question_cannot_write_the_workspace_or_commit
    other_processes_cannot_be_signalled_or_limited
    root_is_no_stronger
);
