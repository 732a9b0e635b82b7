//! A user's machine in a temporary folder: an empty home, a project with a failing check, and made-up keys.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use shiftboss_stubs::{Request, Step, StubModel};

use super::Outcome;

pub const KEY: &str = "sk-made-up-0123456789abcdef";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "full-suite"), expect(dead_code))]
pub enum Agent {
    NativeChat,
    NativeAnthropic,
    NativeResponses,
    NativeGemini,
    /// The vendors' real programs, on the scripted model. They need `full-suite`.
    Copilot,
    Claude,
    Codex,
    Gemini,
    OpenCode,
}

#[cfg(feature = "full-suite")]
pub const VENDORS: [Agent; 5] = [Agent::Copilot, Agent::Claude, Agent::Codex, Agent::Gemini, Agent::OpenCode];
pub const FORMATS: [Agent; 4] =
    [Agent::NativeChat, Agent::NativeAnthropic, Agent::NativeResponses, Agent::NativeGemini];

pub struct Rig {
    _folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub env: BTreeMap<String, OsString>,
    pub model: StubModel,
    pub binary: PathBuf,
    /// Whom programs run as, when not as ourselves.
    user: Option<u32>,
    /// The configuration's top-level keys.
    settings: BTreeMap<&'static str, String>,
}

/// The stub refuses what the vendors would, and no test means to send any such request.
impl Drop for Rig {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.model.violations().is_empty(), "{:?}", self.model.violations());
    }
}

impl Rig {
    pub fn new(agent: Agent, script: impl Into<Vec<Step>>) -> Self {
        Self::with_model(agent, StubModel::start(script.into(), 0).unwrap())
    }

    pub fn with_model(agent: Agent, model: StubModel) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, workspace) = (root.join("home"), root.join("my project"));
        let env = [("HOME", home.as_os_str()), ("PATH", "/usr/bin:/bin".as_ref()), ("MODEL_KEY", KEY.as_ref())];
        let mut rig = Self {
            env: env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            model,
            binary: env!("CARGO_BIN_EXE_shiftboss").into(),
            user: None,
            settings: BTreeMap::new(),
            _folder: folder,
            root,
            home,
            workspace,
        };
        fs::create_dir_all(rig.home.join(".config/shiftboss")).unwrap();
        rig.write("answer.txt", "the answer is 41\n");
        rig.write("check.sh", "grep -q 42 answer.txt || { echo 'expected 42'; exit 1; }\n");
        rig.set("verify", "sh check.sh");
        rig.set("providers", &format!("{{agent: {}}}", rig.provider_entry(agent)));
        if !cfg!(feature = "full-suite") {
            rig.set("sandbox", "{backend: none}");
        }
        rig
    }

    pub fn native(script: impl Into<Vec<Step>>) -> Self {
        Self::new(Agent::NativeChat, script)
    }

    pub fn provider_entry(&self, agent: Agent) -> String {
        let url = self.model.url();
        let particular = match agent {
            Agent::NativeChat => format!("type: native, api: openai-chat, base_url: '{url}/v1'"),
            Agent::NativeAnthropic => format!("type: native, api: anthropic, base_url: '{url}'"),
            Agent::NativeResponses => format!("type: native, api: openai-responses, base_url: '{url}/v1'"),
            Agent::NativeGemini => format!("type: native, api: gemini, base_url: '{url}'"),
            Agent::Copilot | Agent::Codex | Agent::OpenCode => format!("{}, base_url: '{url}/v1'", self.vendor(agent)),
            Agent::Claude | Agent::Gemini => format!("{}, base_url: '{url}'", self.vendor(agent)),
        };
        format!("{{{particular}, model: gpt-4.1, api_key_env: MODEL_KEY}}")
    }

    /// Gives the provider more keys, written as in a flow mapping.
    pub fn set_provider(&mut self, agent: Agent, keys: &str) {
        self.set("providers", &format!("{{agent: {}, {keys}}}}}", self.provider_entry(agent).trim_end_matches('}')));
    }

    /// Its `type` and `binary`.
    pub fn vendor(&self, agent: Agent) -> String {
        let name = format!("{agent:?}").to_lowercase();
        format!("type: {name}, binary: {:?}", self.launcher(&name))
    }

    /// As npm installs it. All rigs share one cache, so that a CLI unpacks itself once.
    pub fn launcher(&self, name: &str) -> PathBuf {
        let cache = self.home.join(".cache/shiftboss");
        fs::create_dir_all(&cache).unwrap();
        let _ = std::os::unix::fs::symlink(super::installed("agent-cache"), cache.join("agents"));
        super::installed(&format!("node_modules/.bin/{name}"))
    }

    /// Sets one top-level key of the user's configuration. An empty value removes it.
    pub fn set(&mut self, key: &'static str, value: &str) {
        self.settings.insert(key, value.to_owned());
        let text: String = self.settings.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
        fs::write(self.home.join(".config/shiftboss/config.yaml"), text).unwrap();
    }

    pub fn export(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
    }

    /// `path` is absolute, or in the workspace.
    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.workspace.join(path).exists()
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        if let Some(user) = self.user {
            // What the test has written since is theirs too. The program itself is a link to the one that was built.
            let mut handing_over = Command::new("find");
            handing_over.arg(&self.root).args(["-uid", "0", "!", "-samefile"]).arg(&self.binary);
            handing_over.args(["-exec", "chown", "-h", &format!("{user}:{user}"), "{}", "+"]).output().unwrap();
            command.uid(user).gid(user);
        }
        command.env_clear().envs(&self.env).current_dir(&self.workspace);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn program_itself(&self) -> Command {
        self.program(&self.binary)
    }

    /// From now on programs run as `nobody`, who may not be able to reach the build folder.
    #[cfg(feature = "full-suite")]
    pub fn become_plain_user(&mut self) {
        let copy = self.root.join("shiftboss");
        fs::hard_link(&self.binary, &copy).or_else(|_| fs::copy(&self.binary, &copy).map(drop)).unwrap();
        (self.binary, self.user) = (copy, Some(65534));
    }

    /// Copies what is in a folder that the rig's user may not be able to read.
    #[cfg(feature = "full-suite")]
    pub fn copy_in(&self, from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        assert!(Command::new("cp").arg("-R").arg(from.join(".")).arg(to).status().unwrap().success());
    }

    /// Runs a script outside any sandbox, and returns what it prints.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let outcome = Outcome::of(self.program("sh").args(["-ec", script]).spawn().unwrap());
        assert_eq!(outcome.code, 0, "{script}: {outcome:?}");
        outcome.stdout
    }

    /// Every name in the workspace, with its kind, mode and content.
    pub fn picture(&self) -> String {
        self.sh("{ find . -name .git -prune -o -printf '%p %y %m %l\\n' -type f -exec cksum {} +; } | sort")
    }

    /// A shell script outside the workspace.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.root.join(name);
        self.write(&path, &format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("chmod +x ../{name}"));
        path
    }

    pub fn commit_all(&self) {
        self.sh("git config --global user.name Tester; git config --global user.email tester@example.com; \
                 git init -qb main; git add -A; git commit -qm start");
    }

    pub fn start(&self, arguments: &[&str]) -> Child {
        self.program_itself().args(arguments).spawn().unwrap()
    }

    pub fn shiftboss(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(self.start(arguments))
    }

    pub fn start_with_input(&self, arguments: &[&str], input: &[u8]) -> Child {
        let mut child = self.program_itself().args(arguments).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input);
        child
    }

    /// `run --json` with the usual task.
    pub fn run(&self, flags: &[&str]) -> Outcome {
        self.shiftboss(&[&["run", "--json", "Make the answer right."], flags].concat())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.model.requests()
    }

    /// What the model was last told before its request number `index`, from 0.
    pub fn told(&self, index: usize) -> String {
        self.requests()[index].last_text()
    }

    /// Whether any file that shiftboss keeps holds `text`.
    pub fn has_stored(&self, text: &str) -> bool {
        let mut grep = self.program("grep");
        grep.args(["-rqF", "--", text]).arg(self.home.join(".local/state")).arg(self.home.join(".cache"));
        grep.status().unwrap().success()
    }
}
