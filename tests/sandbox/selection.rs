//! Which back end is used where user namespaces are forbidden, inside a container, and with nothing at all.

use std::os::unix::fs::PermissionsExt;

use super::{Backend, Boxed, Case};
use crate::support::{Outcome, assert_contains};

const TRY: &str = "echo 42 > answer.txt && git commit -qam fix && ! git config a.b c 2>/dev/null";

fn chosen(doctor: &Outcome) -> Vec<String> {
    let sandboxes = doctor.events("sandbox").into_iter().filter(|sandbox| sandbox["chosen"] == true);
    sandboxes.map(|sandbox| sandbox["name"].as_str().unwrap().to_owned()).collect()
}

fn automatic(backend: Backend, as_root: bool) -> Boxed {
    let mut rig = Case { backend, as_root }.rig();
    rig.set("sandbox", "");
    rig
}

fn behind(rig: &Boxed, wrapper: &[&str], arguments: &[&str]) -> Outcome {
    Outcome::of(rig.program(wrapper[0]).args(&wrapper[1..]).arg(&rig.binary).args(arguments).spawn().unwrap())
}

#[test]
fn where_namespaces_are_forbidden_as_on_ubuntu_the_built_in_back_end_takes_over() {
    for as_root in [true, false] {
        let rig = automatic(Backend::Landlock, as_root);
        assert_eq!(chosen(&rig.shiftboss(&["doctor", "--json"])), ["bubblewrap"]);
        let restricted = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"];
        let doctor = behind(&rig, &restricted, &["doctor", "--json"]);
        assert_eq!(chosen(&doctor), ["landlock"]);
        assert_contains(&doctor.stdout, "a private loopback");
        assert_contains(&doctor.stdout, "bwrap-userns-restrict");
        assert_eq!(behind(&rig, &restricted, &["exec", "sh", "-c", TRY]).code, 0);
    }
}

#[test]
fn inside_a_container_it_takes_over_too() {
    let rig = automatic(Backend::Container, true);
    let volumes =
        [format!("--volume={0}:{0}", rig.root.display()), format!("--volume={0}:{0}:ro", rig.binary.display())];
    let (home, folder) =
        (format!("--env=HOME={}", rig.home.display()), format!("--workdir={}", rig.workspace.display()));
    // Docker's default profile refuses these, and podman's does not.
    let refused = r#"{"names": ["unshare", "mount", "pivot_root", "pidfd_getfd"], "action": "SCMP_ACT_ERRNO"}"#;
    rig.write("../profile.json", &format!(r#"{{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{refused}]}}"#));
    let profile = format!("--security-opt=seccomp={}/profile.json", rig.root.display());
    let podman = [
        "podman",
        "run",
        "--rm",
        "--network=none",
        &profile,
        "--volume=/usr:/usr:ro",
        &volumes[0],
        &volumes[1],
        &home,
        &folder,
        "localhost/links",
    ];
    assert_eq!(chosen(&behind(&rig, &podman, &["doctor", "--json"])), ["landlock"]);
    assert_eq!(behind(&rig, &podman, &["exec", "sh", "-c", TRY]).code, 0);
    behind(&rig, &podman, &["demo", "--json"]).ended("verified");
}

#[test]
fn with_no_back_end_nothing_runs_unless_the_user_chose_none() {
    let mut rig = automatic(Backend::Landlock, true);
    let broken = rig.root.join("bin/bwrap");
    rig.write(&broken, "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n");
    std::fs::set_permissions(&broken, std::fs::Permissions::from_mode(0o755)).unwrap();
    rig.export("PATH", format!("{}:/usr/bin:/bin", broken.parent().unwrap().display()));
    // As on a kernel without it.
    let old_kernel = [
        "strace",
        "-fqq",
        "-o/dev/null",
        "--trace=landlock_create_ruleset",
        "--inject=landlock_create_ruleset:error=ENOSYS",
    ];
    for arguments in [&["run", "x"][..], &["exec", "touch", "ran"]] {
        let message = behind(&rig, &old_kernel, arguments).refused();
        for part in ["setting up uid map", "no Landlock", "`sandbox.backend: none`"] {
            assert_contains(&message, part);
        }
    }
    assert!(!rig.has("ran") && rig.requests().is_empty() && behind(&rig, &old_kernel, &["doctor"]).code == 1);
    rig.set("sandbox", "{backend: none}");
    assert_eq!((behind(&rig, &old_kernel, &["exec", "touch", "ran"]).code, rig.has("ran")), (0, true));
}

#[test]
fn a_container_needs_neither_bash_nor_our_c_library_in_its_image() {
    for as_root in [true, false] {
        let mut rig = Case { backend: Backend::Container, as_root }.running(&["echo 42 > answer.txt; ls /usr /lib"]);
        rig.import("busybox");
        rig.set("sandbox", "{backend: container, image: localhost/busybox}");
        rig.run(&[]).ended("verified");
        assert_contains(&rig.told(1), "/lib: No such file");
        rig.set("sandbox", "{backend: container, image: localhost/missing}");
        assert_contains(&rig.run(&[]).refused(), "pulling the image");
    }
}

#[test]
fn a_workspace_that_holds_the_home_is_refused() {
    let rig = automatic(Backend::Bubblewrap, true);
    assert_contains(
        &rig.shiftboss(&["exec", "-C", rig.home.to_str().unwrap(), "true"]).refused(),
        "holds your whole home directory",
    );
}
