//! The sandboxes, on each back end, as root and as a plain user.
//!
//! What must fail is also shown to succeed without a sandbox, so that no test passes for the wrong reason.

mod agents;
mod judgement;
mod network;
mod selection;
mod supervision;
mod walls;
mod work;

use std::ops::{Deref, DerefMut};

use shiftboss_stubs::Step;

use crate::support::{Agent, Outcome, Rig, done, installed};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Backend {
    Bubblewrap,
    Landlock,
    Container,
}

#[derive(Debug, Clone, Copy)]
pub struct Case {
    backend: Backend,
    as_root: bool,
}

/// A rig whose project is a repository, set up for one case.
pub struct Boxed {
    rig: Rig,
    case: Case,
}

impl Case {
    fn rig(self) -> Boxed {
        self.scripted(Agent::NativeChat, [])
    }

    /// The model runs these lines, one after another.
    fn running(self, lines: &[&str]) -> Boxed {
        self.scripted(
            Agent::NativeChat,
            lines.iter().map(|line| Step::command(line)).chain([done()]).collect::<Vec<_>>(),
        )
    }

    fn scripted(self, agent: Agent, script: impl Into<Vec<Step>>) -> Boxed {
        assert!(nix::unistd::geteuid().is_root(), "these tests switch users, so they need root: run scripts/test");
        let mut boxed = Boxed { rig: Rig::new(agent, script), case: self };
        if !self.as_root {
            boxed.rig.become_plain_user();
        }
        boxed.commit_all();
        if self.backend == Backend::Container {
            boxed.prepare_podman();
        }
        boxed.configure("");
        boxed
    }
}

impl Boxed {
    /// Sets more keys of `sandbox`.
    fn configure(&mut self, keys: &str) {
        let backend = match self.case.backend {
            // An image of links, filled with the machine's programs, stands in for one with a project's tools.
            Backend::Container => {
                "container, image: localhost/links, engine_args: [--volume=/usr:/usr:ro, --volume=/etc/alternatives:/etc/alternatives:ro]"
            }
            Backend::Bubblewrap => "bubblewrap",
            Backend::Landlock => "landlock",
        };
        self.rig.set("sandbox", &format!("{{backend: {backend}, {keys}}}"));
    }

    fn prepare_podman(&mut self) {
        let (settings, storage, run) =
            (self.home.join("containers.conf"), self.home.join("storage.conf"), self.home.join("run"));
        // crun refuses hybrid cgroups, and podman's own limits can be above what this machine allows.
        self.write(&settings, "[engine]\nruntime='runc'\ncgroup_manager='cgroupfs'\nevents_logger='none'\nlock_type='file'\n\
                               [containers]\ndefault_ulimits=['nofile=4096:4096','nproc=4096:4096']\ncgroups='enabled'\n");
        self.write(
            &storage,
            &format!("[storage]\ndriver='vfs'\nrunroot={run:?}\ngraphroot={:?}\n", self.home.join("images")),
        );
        self.write(run.join("made"), "");
        self.export("CONTAINERS_CONF", settings);
        self.export("CONTAINERS_STORAGE_CONF", storage);
        self.export("XDG_RUNTIME_DIR", run);
        self.export("PATH", "/usr/bin:/bin:/usr/sbin");
        self.import("links");
    }

    fn import(&self, image: &str) {
        std::fs::copy(installed(&format!("{image}.tar")), self.home.join("image.tar")).unwrap();
        self.sh(&format!("podman import -q --change 'ENV PATH=/usr/bin:/bin' ~/image.tar localhost/{image}"));
    }

    fn exec(&self, script: &str) -> Outcome {
        self.shiftboss(&["exec", "--", "bash", "-c", script])
    }

    /// Returns what the script prints.
    #[track_caller]
    fn allows(&self, script: &str) -> String {
        let outcome = self.exec(&format!("set -e; {script}"));
        assert_eq!(outcome.code, 0, "{script}: {outcome:?}");
        outcome.stdout
    }

    /// Each attempt fails in the sandbox, and then succeeds outside it.
    #[track_caller]
    fn stops(&self, attempts: &[&str]) {
        let each: String = attempts
            .iter()
            .enumerate()
            .map(|(number, attempt)| format!("({attempt}\n) >/dev/null && echo {number};"))
            .collect();
        let confined = self.exec(&format!("{each} echo ran"));
        assert_eq!(confined.stdout, "ran\n", "these numbers succeeded among {attempts:#?}\n{}", confined.stderr);
        for attempt in attempts {
            let unconfined = Outcome::of(self.program("bash").args(["-c", attempt]).spawn().unwrap());
            assert_eq!(unconfined.code, 0, "it fails even unconfined: {attempt}: {unconfined:?}");
        }
    }
}

impl Drop for Boxed {
    fn drop(&mut self) {
        // Rootless podman keeps its namespace alive in a process.
        let pause = std::fs::read_to_string(self.home.join("run/libpod/tmp/pause.pid"))
            .ok()
            .and_then(|text| text.trim().parse().ok());
        pause.inspect(|pid| _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(*pid), nix::sys::signal::SIGKILL));
    }
}

impl Deref for Boxed {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl DerefMut for Boxed {
    fn deref_mut(&mut self) -> &mut Rig {
        &mut self.rig
    }
}

/// Makes a test of each function for each of the back ends named, and each user.
macro_rules! cases {
    (everywhere: $($test:ident)+) => {
        crate::sandbox::cases!(built_in: $($test)+);
        crate::sandbox::cases!(container_root, Container, true: $($test)+);
        crate::sandbox::cases!(container_user, Container, false: $($test)+);
    };
    (built_in: $($test:ident)+) => {
        crate::sandbox::cases!(bubblewrap_root, Bubblewrap, true: $($test)+);
        crate::sandbox::cases!(bubblewrap_user, Bubblewrap, false: $($test)+);
        crate::sandbox::cases!(landlock_root, Landlock, true: $($test)+);
        crate::sandbox::cases!(landlock_user, Landlock, false: $($test)+);
    };
    ($name:ident, $backend:ident, $as_root:literal: $($test:ident)+) => {
        mod $name {
            use crate::sandbox::{Backend, Case};
            $(#[test] fn $test() { super::$test(Case { backend: Backend::$backend, as_root: $as_root }) })+
        }
    };
}
use cases;
