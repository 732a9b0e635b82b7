//! An empty home and a small repository, and each agent as a user would start it there against the scripted model.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

pub struct Machine {
    root: tempfile::TempDir,
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self { root: tempfile::tempdir().unwrap() };
        for folder in ["home/.codex", "home/.gemini", "project"] {
            fs::create_dir_all(machine.path(folder)).unwrap();
        }
        fs::write(machine.path("project/main.py"), "def greet():\n    print('hello')\n".repeat(100)).unwrap();
        assert!(machine.command("git").args(["init", "-q"]).status().unwrap().success());
        machine
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("HOME", self.path("home")).env("PATH", "/usr/bin:/bin");
        command.current_dir(self.path("project")).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    pub fn claude(&self, url: &str) -> Command {
        let mut command = self.command(installed("@anthropic-ai", "claude"));
        command.args("-p go --allowedTools Bash --model claude-opus-5-5 --permission-mode dontAsk".split(' '));
        command.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", "made-up");
        command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        command
    }

    pub fn codex(&self, url: &str) -> Command {
        let provider =
            format!("{{name = 'stub', base_url = '{url}/v1', env_key = 'STUB_KEY', wire_api = 'responses'}}");
        let settings = format!(
            "model = 'gpt-5.5'\nmodel_provider = 'stub'\nanalytics.enabled = false\nmodel_providers.stub = {provider}\n"
        );
        fs::write(self.path("home/.codex/config.toml"), settings).unwrap();
        let program = format!("vendor/{}-unknown-linux-musl/bin/codex", std::env::consts::ARCH);
        let mut command = self.command(installed("@openai", &program));
        command
            .args("exec --sandbox danger-full-access --disable plugins --disable apps go".split(' '))
            .env("STUB_KEY", "made-up");
        command
    }

    pub fn copilot(&self, url: &str) -> Command {
        let mut command = self.command(installed("@github", "copilot"));
        command.args("-p go --allow-all-tools --no-auto-update --output-format json".split(' '));
        command
            .env("COPILOT_OFFLINE", "true")
            .env("COPILOT_MODEL", "gpt-4.1")
            .env("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1"));
        command
    }

    pub fn native(&self, url: &str, backend: &str) -> Command {
        self.shiftboss(&format!("type: native, api: anthropic, model: claude-opus-5-5, base_url: '{url}'"), backend)
    }

    pub fn gemini(&self, url: &str) -> Command {
        let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}});
        fs::write(self.path("home/.gemini/settings.json"), settings.to_string()).unwrap();
        let mut command = self.command(launcher("node"));
        command.arg(launcher("gemini")).args("-p go --yolo --skip-trust --model gemini-2.5-pro".split(' '));
        command.env("GOOGLE_GEMINI_BASE_URL", url).env("GEMINI_API_KEY", "made-up");
        command
    }

    pub fn opencode(&self, url: &str) -> Command {
        let server = json!({"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": format!("{url}/v1")}, "models": {"gpt-4.1": {}}});
        let settings =
            json!({"model": "stub/gpt-4.1", "provider": {"stub": server}, "agent": {"title": {"disable": true}}});
        let mut command = self.command(installed("", "bin/opencode"));
        command
            .args(["run", "go"])
            .env("OPENCODE_CONFIG_CONTENT", settings.to_string())
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1");
        command
    }

    /// With the model that it is given when bare.
    pub fn under_shiftboss(&self, vendor: &str, url: &str) -> Command {
        let (model, path) = match vendor {
            "claude" => ("claude-opus-5-5", ""),
            "gemini" => ("gemini-2.5-pro", ""),
            "codex" => ("gpt-5.5", "/v1"),
            _ => ("gpt-4.1", "/v1"),
        };
        self.shiftboss(
            &format!("type: {vendor}, binary: {:?}, model: {model}, base_url: '{url}{path}'", launcher(vendor)),
            "auto",
        )
    }

    /// Writes a configuration, and returns its path.
    pub fn settings(&self, provider: &str, backend: &str) -> PathBuf {
        let settings = format!(
            "providers: {{agent: {{{provider}}}}}\nsandbox: {{backend: {backend}}}\nlimits: {{turns: 9999, usd: 9999}}\n"
        );
        fs::write(self.path("config.yaml"), settings).unwrap();
        self.path("config.yaml")
    }

    fn shiftboss(&self, provider: &str, backend: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_shiftboss"));
        command.args(["run", "go", "--config"]).arg(self.settings(provider, backend));
        command
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }
}

fn launcher(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/node_modules/.bin").join(name)
}

/// The native program in one of a vendor's npm packages.
fn installed(scope: &str, program: &str) -> PathBuf {
    let packages = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/test-tools/node_modules").join(scope);
    let mut programs = fs::read_dir(packages)
        .expect("run scripts/install-test-tools")
        .flatten()
        .map(|package| package.path().join(program));
    programs.find(|program| program.is_file()).unwrap()
}
