//! The Gemini CLI, without its own tools. Settings and errors were checked against 0.72.0.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftboss_core::{Billing, Callback, Host, Launch, Probe, ProviderError, ProviderSettings, SessionSpec, Vault};
use shiftboss_kit::{
    Credential, Login, Proof, RpcError, SERVER_NAME, SignIn, Variables, Vendor, instructions, read_json,
};

use crate::client::{AUTH_REQUIRED, Preset};

const NAME: &str = "the Gemini CLI";
const WITH_SIGN_IN: &str = "oauth-personal";
const WITH_KEY: &str = "gemini-api-key";

struct Gemini(Credential);

pub fn vendor() -> Vendor {
    Vendor { title: NAME, command: "gemini", package: "@google/gemini-cli", builds: Vec::new() }
}

/// With the user's own settings, which say whether they have chosen a key over their sign-in.
async fn sign_in(settings: &ProviderSettings, vault: &dyn Vault) -> (SignIn<'static>, Value) {
    let folder = Variables(settings).folder("GEMINI_CLI_HOME", "").join(".gemini");
    let saved = read_json(&folder.join("settings.json"), vault).await.unwrap_or_default();
    let billing = |saved: &Value| saved["refresh_token"].is_string().then_some(Billing::Subscription);
    let chosen = &saved["security"]["auth"]["selectedType"];
    let login = Login {
        file: folder.join("oauth_creds.json"),
        place: ".gemini/oauth_creds.json",
        billing,
        is_expected: chosen == WITH_SIGN_IN,
    };
    let sign_in = SignIn {
        tokens: &[],
        login: (chosen != WITH_KEY).then_some(login),
        keys: &["GEMINI_API_KEY"],
        server: ("https://generativelanguage.googleapis.com", Some("GOOGLE_GEMINI_BASE_URL")),
        hosts: &["oauth2.googleapis.com", "cloudcode-pa.googleapis.com", "www.googleapis.com"],
        command: "gemini",
    };
    (sign_in, saved)
}

pub async fn probe(settings: &ProviderSettings, vault: &dyn Vault) -> Result<Probe, ProviderError> {
    Ok(sign_in(settings, vault).await.0.find(settings, vault).await?.probe())
}

pub async fn prepare(
    settings: &ProviderSettings,
    spec: &SessionSpec,
    host: &dyn Host,
) -> Result<(Launch, Box<dyn Preset>), ProviderError> {
    let (mut launch, variables, (sign_in, saved)) =
        (vendor().launch(settings, &spec.workspace)?, Variables(settings), sign_in(settings, host).await);
    let credential = sign_in.equip(&mut launch, "GEMINI_API_KEY", settings, host).await?;
    launch.env.retain(|(name, _)| name != "GEMINI_CLI_HOME");
    let told = [
        // It would start a second copy of itself, only to give that more memory.
        ("GEMINI_CLI_NO_RELAUNCH", Some("1".into())),
        ("NO_BROWSER", Some("true".into())),
        ("GOOGLE_GEMINI_BASE_URL", credential.base_url().map(str::to_owned)),
        ("GOOGLE_CLOUD_PROJECT", variables.get("GOOGLE_CLOUD_PROJECT")),
    ];
    launch.env.extend(told.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));

    let method = match credential.proof {
        Proof::Login { .. } => WITH_SIGN_IN,
        Proof::Configured => "vertex-ai",
        _ => WITH_KEY,
    };
    let ours = host.tools().iter().map(|tool| format!("mcp_{SERVER_NAME}_{}", tool.name));
    let mut own = json!({
        "security": {"auth": {"selectedType": method}},
        "privacy": {"usageStatisticsEnabled": false},
        // It does not say when it retries, and would go on for minutes.
        "general": {"maxAttempts": 3},
        "context": {"includeDirectoryTree": false},
        // It registers no other, and allows these.
        "tools": {"core": ours.collect::<Vec<_>>(), "useRipgrep": false},
        // One that it is given over ACP would have ten minutes for a call. It fills in the variable itself.
        "mcpServers": {SERVER_NAME: {"command": "sh", "args": ["-c", format!("exec ${}", Callback::VARIABLE)], "timeout": 2_000_000_000}},
        "skills": {"enabled": false},
        "experimental": {"enableAgents": false},
        // shiftboss has its own watch for an agent that is stuck.
        "model": {"disableLoopDetection": true},
    });
    let model = spec
        .model
        .clone()
        .or_else(|| variables.get("GEMINI_MODEL"))
        .or_else(|| Some(saved["model"]["name"].as_str()?.into()));
    model.into_iter().for_each(|model| own["model"]["name"] = model.into());
    let files = [("settings.json", own.to_string()), ("GEMINI.md", instructions(spec))];
    launch.home_files.extend(files.map(|(name, text)| (format!(".gemini/{name}").into(), text)));
    launch.args.splice(..0, ["--acp", "--skip-trust"].map(String::from));
    Ok((launch, Box::new(Gemini(credential))))
}

impl Preset for Gemini {
    fn name(&self) -> &'static str {
        NAME
    }

    fn knows_our_server(&self) -> bool {
        true
    }

    /// When its sign-in is of no use, it starts on a new one, right on the protocol's stream.
    fn did_not_start(&self, error: ProviderError) -> ProviderError {
        if error.to_string().contains("to authorize the application") {
            self.0.refused("it wants a new one")
        } else {
            error
        }
    }

    /// Its code is the server's status, and its message may be the server's whole answer.
    fn failure(&mut self, RpcError { code, message }: &RpcError) -> ProviderError {
        let answer: Value = serde_json::from_str(message).unwrap_or_default();
        let detail = answer["error"]["message"].as_str().unwrap_or(message);
        if *code == AUTH_REQUIRED || answer["error"]["details"][0]["reason"] == "API_KEY_INVALID" {
            return self.0.refused(detail);
        }
        let wait =
            detail.split_once("Suggested retry after ").and_then(|(_, rest)| rest.split_once('s')?.0.parse().ok());
        let resets_at =
            wait.and_then(|seconds| Timestamp::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?).ok());
        self.0.failure(
            NAME,
            Some(u64::try_from(*code).unwrap_or(400)),
            detail.lines().next().unwrap_or_default(),
            resets_at,
        )
    }
}
