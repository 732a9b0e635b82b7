//! The sandbox must not be in the way.

use serde_json::json;
use shiftboss_stubs::Step;

use super::{Case, cases};
use crate::support::{Agent, assert_contains, done, fix};

fn files_behave_as_they_do_outside(case: Case) {
    let script = r#"
        umask 027; mkdir -p a/b; echo one > a/b/f; echo two >> a/b/f; mv a/b a/c; ln -s c/f a/link; ln a/c/f a/hard
        echo three >> a/link; chmod +x a/hard; cp -a a copy; touch -d '2020-02-02 UTC' copy/c/f; touch -hd '2021-01-01 UTC' copy/link
        truncate -s 4 a/hard; sed -i s/one/1/ a/c/f; tar -cf a.tar a; rm -r a; tar -xf a.tar; rm a.tar
        (echo err > /dev/stderr) 2> log; mkfifo pipe; (echo piped > pipe &); cat pipe; timeout 0.2 sh -c 'trap exit TERM; : > pipe' 2>/dev/null || rm pipe
        t=$(mktemp -d); echo moved > $t/m; mv $t/m .; printf '#!/bin/sh\necho ran\n' > $t/s; chmod +x $t/s; $t/s; mv $t/s .; ./s
        echo home > ~/note; cat ~/note; python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1]))'
        for wrong in 'mkdir a' 'rmdir a' 'unlink log/.' 'rm nothing' 'cp log missing/' 'ln -s x log'; do $wrong 2>&1 || true; done
        cat a/link log m; stat -c %Y copy/c/f copy/link; find a copy log m s -printf '%p %y %m %n\n' | sort; rm -r a copy log m s
    "#;
    let rig = case.rig();
    rig.write("../script", script);
    assert_eq!(rig.allows(script), rig.sh("bash -e ../script"));
}

fn git_commits_as_the_user_and_no_stand_in_file_is_in_the_way(case: Case) {
    let lines = [
        "echo 42 > answer.txt; touch new .env; git add . && git commit -m fix",
        "git switch -c topic && git tag v1 && git status --porcelain",
    ];
    let mut rig = case.running(&lines);
    rig.set("policy", "{allow: [git tag *, 'edit:.env']}");
    rig.write(rig.home.join(".config/git/ignore"), ".env\n");
    rig.run(&[]).ended("verified");
    assert_eq!(
        rig.sh("git fsck --strict; git status --porcelain -b; git log -1 --format='%an %s' --name-only v1"),
        "## topic\nTester fix\n\nanswer.txt\nnew\n"
    );
}

fn a_linked_worktree_can_commit_but_not_touch_its_main_checkout(case: Case) {
    let mut rig = case.rig();
    rig.sh("git worktree add -q ../linked");
    let main = rig.workspace.clone();
    rig.workspace = rig.root.join("linked");
    rig.allows(
        "echo 42 > answer.txt; git commit -qam fix; touch a; git add a; git commit -qm more; git revert HEAD HEAD~1",
    );
    assert_eq!(rig.sh("git log -1 --format=%s linked"), "Revert \"fix\"\n");
    rig.stops(&[
        &format!("touch {main:?}/.git/index.lock"),
        &format!("truncate -c -s 1 {main:?}/answer.txt && test -s {main:?}/answer.txt"),
        "echo 'gitdir: x' > .git",
    ]);
}

fn make_builds_and_runs_a_c_program(case: Case) {
    let rig = case.rig();
    rig.write("main.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n");
    rig.write("Makefile", "test: main\n\t@./main\n");
    assert_eq!(rig.allows("make -s -j2 test"), "built\n");
}

fn a_server_from_one_command_serves_the_next_and_is_not_waited_for(case: Case) {
    let serve = "python3 -c 'import http.server as h; s = h.ThreadingHTTPServer((\"127.0.0.1\", 0), h.SimpleHTTPRequestHandler); \
                 print(s.server_port, file=open(\".coverage\", \"w\"), flush=True); s.serve_forever()'";
    let mut rig = case.scripted(
        Agent::NativeChat,
        [
            Step::call("run_command", json!({"command": serve, "background": true})),
            Step::command("sh fetch.sh"),
            fix(),
            done(),
        ],
    );
    rig.write(
        "fetch.sh",
        "until test -s .coverage; do sleep 0.05; done; curl -sS 127.0.0.1:$(cat .coverage)/answer.txt\n",
    );
    rig.set("background", "{grace: 30s}");
    let outcome = rig.run(&[]);
    assert_eq!(outcome.ended("verified")["terminated"].as_array().unwrap().len(), 1);
    assert_contains(&rig.told(2), "the answer is 41");
    assert_eq!(outcome.events("background").len(), 1);
}

cases!(everywhere:
    files_behave_as_they_do_outside
    git_commits_as_the_user_and_no_stand_in_file_is_in_the_way
    a_linked_worktree_can_commit_but_not_touch_its_main_checkout
    make_builds_and_runs_a_c_program
    a_server_from_one_command_serves_the_next_and_is_not_waited_for
);

/// With toolchains of the user's own, which a container does not get.
mod toolchains {
    use super::{Case, assert_contains, cases};
    use crate::support::installed;

    fn pytest_runs_in_a_virtualenv_whose_python_is_in_the_home(case: Case) {
        let rig = case.rig();
        // As pyenv and uv lay one out.
        rig.copy_in(&installed("cachetools"), &rig.workspace);
        rig.sh("v=$(python3 -c 'import sys; print(\"python%d.%d\" % sys.version_info[:2])'); p=~/pythons/mine; mkdir -p $p/bin $p/lib; \
                cp /usr/bin/$v $p/bin; ln -s /usr/lib/$v $p/lib; $p/bin/$v -m venv --without-pip .venv; echo .venv/lib/$v/site-packages > ../site");
        let packages =
            std::fs::read_dir(installed("python/lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
        rig.copy_in(&packages, &rig.workspace.join(rig.read("../site").trim()));
        assert_contains(&rig.allows("PYTHONPATH=src .venv/bin/python -m pytest -q tests/test_lru.py"), " passed");
    }

    fn npm_test_runs_on_a_node_from_nvm(case: Case) {
        let mut rig = case.rig();
        let version = rig.home.join(".nvm/versions/node/v1");
        rig.copy_in(&installed("node"), &version);
        rig.export("PATH", format!("{}/bin:/usr/bin:/bin", version.display()));
        rig.write("package.json", r#"{"scripts": {"test": "node --test"}}"#);
        rig.write("own.test.js", "require('node:test')('serves', (_, done) => { const s = require('http').createServer((_, r) => r.end()).listen(0, \
                                  () => fetch(`http://localhost:${s.address().port}`).then(() => s.close(() => done()))) })");
        assert_contains(&rig.allows("npm test"), "pass 1");
    }

    fn go_test_runs(case: Case) {
        let rig = case.rig();
        rig.write("go.mod", "module sample\n");
        rig.write("a_test.go", "package sample\nimport (\"os\"; \"testing\")\nfunc TestTemp(t *testing.T) { if os.WriteFile(t.TempDir()+\"/a\", nil, 0600) != nil { t.Fail() } }\n");
        assert_contains(&rig.allows("go test -vet=off ./..."), "ok");
    }

    cases!(built_in: pytest_runs_in_a_virtualenv_whose_python_is_in_the_home npm_test_runs_on_a_node_from_nvm go_test_runs);
}

mod rust {
    use super::{Case, assert_contains, cases};

    /// On the toolchain and the registry that built this test.
    fn cargo_test_runs_with_a_dependency_from_the_user_s_registry(case: Case) {
        let mut rig = case.rig();
        rig.export("CARGO_HOME", env!("CARGO_HOME"));
        rig.export(
            "PATH",
            format!("{}:/usr/bin:/bin", std::path::Path::new(env!("CARGO")).parent().unwrap().display()),
        );
        rig.write("Cargo.toml", "[package]\nname = 'sample'\nedition = '2021'\n[dependencies]\nitoa = '1'\n");
        rig.write("src/lib.rs", "#[test] fn prints() { assert_eq!(itoa::Buffer::new().format(1), \"1\") }");
        let lock =
            include_str!("../../Cargo.lock").split("\n\n").find(|entry| entry.contains("name = \"itoa\"")).unwrap();
        rig.write(
            "Cargo.lock",
            &format!("version = 4\n{lock}\n[[package]]\nname = 'sample'\nversion = '0.0.0'\ndependencies = ['itoa']\n"),
        );
        assert_contains(&rig.allows("cargo test"), "1 passed");
    }

    cases!(bubblewrap, Bubblewrap, true: cargo_test_runs_with_a_dependency_from_the_user_s_registry);
    cases!(landlock, Landlock, true: cargo_test_runs_with_a_dependency_from_the_user_s_registry);
}
