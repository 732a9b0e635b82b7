//! OpenCode, without its own tools. Settings and events were checked against 1.19.5.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use shiftboss_core::{
    Api, Billing, Event, HostPattern, Launch, Probe, ProviderError, ProviderSettings, SessionSpec, ToolOutput, Usage,
    Vault,
};
use shiftboss_kit::{
    Credential, Link, Login, Proof, RpcError, SERVER_NAME, SignIn, Variables, Vendor, instructions, processor,
    read_json,
};

use crate::client::{AUTH_REQUIRED, Preset};

const NAME: &str = "OpenCode";
const KEY_VARIABLE: &str = "SHIFTBOSS_MODEL_KEY";
/// Over ACP it tells neither of retries, nor an error's status, nor the usage of any request but a turn's last.
const PLUGIN: &str = r#"export const Report = async () => ({ event: async ({ event }) => {
  if (["session.status", "session.error"].includes(event.type) || event.properties?.part?.type.startsWith("step-"))
    process.stdout.write(JSON.stringify({ jsonrpc: "2.0", method: "_shiftboss/event", params: event.properties }) + "\n");
} });"#;
/// Without it, it asks npm for the plugins' library before it loads one.
const NOTHING_TO_INSTALL: &str = r#"{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}"#;
const SWITCHES: [&str; 5] = ["MODELS_FETCH", "PROJECT_CONFIG", "AUTOUPDATE", "EXTERNAL_SKILLS", "FFF"];
/// Its providers' names, and their hosts. Any other needs `hosts`.
const HOSTS: [(&str, &[&str]); 6] = [
    ("anthropic", &["api.anthropic.com"]),
    ("openai", &["api.openai.com", "chatgpt.com", "auth.openai.com"]),
    ("github-copilot", &["api.github.com", "*.githubcopilot.com"]),
    ("google", &["generativelanguage.googleapis.com"]),
    ("openrouter", &["openrouter.ai"]),
    ("opencode", &["opencode.ai"]),
];

struct OpenCode {
    credential: Credential,
    model: Option<String>,
    /// The last error of the model's server.
    error: Value,
}

pub fn vendor() -> Vendor {
    let (processor, is_musl) = processor();
    let ending = if is_musl { "-musl" } else { "" };
    // The first needs no AVX2.
    let builds = ["-baseline", ""].map(|kind| format!("opencode-linux-{processor}{kind}{ending}/bin/opencode")).into();
    Vendor { title: NAME, command: "opencode", package: "opencode-ai", builds }
}

fn sign_in(settings: &ProviderSettings) -> SignIn<'static> {
    let file = Variables(settings).folder("XDG_DATA_HOME", ".local/share").join("opencode/auth.json");
    let billing = |saved: &Value| {
        let mut accounts = saved.as_object().filter(|accounts| !accounts.is_empty())?.values();
        Some(if accounts.all(|account| account["type"] == "oauth") { Billing::Subscription } else { Billing::Metered })
    };
    SignIn {
        tokens: &[],
        login: Some(Login { file, place: ".local/share/opencode/auth.json", billing, is_expected: false }),
        keys: &[],
        server: ("https://opencode.ai", None),
        hosts: &[],
        command: "opencode auth login",
    }
}

pub async fn probe(settings: &ProviderSettings, vault: &dyn Vault) -> Result<Probe, ProviderError> {
    Ok(sign_in(settings).find(settings, vault).await?.probe())
}

pub async fn prepare(
    settings: &ProviderSettings,
    spec: &SessionSpec,
    vault: &dyn Vault,
) -> Result<(Launch, Box<dyn Preset>), ProviderError> {
    let mut launch = vendor().launch(settings, &spec.workspace)?;
    let credential = sign_in(settings).equip(&mut launch, KEY_VARIABLE, settings, vault).await?;
    let mut own = match &settings.base_url {
        Some(url) => own_server(
            settings,
            url.as_str(),
            spec.model.as_deref().ok_or_else(|| ProviderError::model_missing(&settings.name, url))?,
        ),
        None => its_providers(settings, spec, &credential, &mut launch, vault).await?,
    };
    let model = own["model"].as_str().and_then(|name| Some(name.split_once('/')?.1.to_owned()));
    own["permission"] = json!({"*": "deny", format!("{SERVER_NAME}_*"): "allow"});
    own["tool_output"] = json!({"max_lines": ToolOutput::LIMIT});
    own["experimental"] = json!({"mcp_timeout": 2_000_000_000});
    (own["agent"], own["snapshot"], own["share"]) =
        (json!({"title": {"disable": true}}), false.into(), "disabled".into());
    let files = [
        ("opencode.json", own.to_string()),
        ("AGENTS.md", instructions(spec)),
        ("plugin/report.js", PLUGIN.into()),
        ("package-lock.json", NOTHING_TO_INSTALL.into()),
        ("node_modules/.keep", String::new()),
    ];
    launch.home_files.extend(files.map(|(name, text)| (format!(".config/opencode/{name}").into(), text)));
    launch.env.retain(|(name, _)| !name.starts_with("XDG_"));
    launch.env.extend(SWITCHES.map(|name| (format!("OPENCODE_DISABLE_{name}"), "1".into())));
    launch.args.insert(0, "acp".into());
    Ok((launch, Box::new(OpenCode { credential, model, error: Value::Null })))
}

fn own_server(settings: &ProviderSettings, url: &str, model: &str) -> Value {
    let (library, path) = match settings.api.unwrap_or(Api::OpenaiChat) {
        Api::OpenaiChat => ("openai-compatible", ""),
        Api::OpenaiResponses => ("openai", ""),
        Api::Anthropic => ("anthropic", "/v1"),
        Api::Gemini => ("google", "/v1beta"),
    };
    let options =
        json!({"baseURL": format!("{}{path}", url.trim_end_matches('/')), "apiKey": format!("{{env:{KEY_VARIABLE}}}")});
    let provider = json!({"npm": format!("@ai-sdk/{library}"), "options": options, "models": {model: {}}});
    json!({"model": format!("own/{model}"), "provider": {"own": provider}, "enabled_providers": ["own"]})
}

/// Only the model's provider is enabled, or those with a sign-in. By itself it would fall back on a free one.
async fn its_providers(
    settings: &ProviderSettings,
    spec: &SessionSpec,
    credential: &Credential,
    launch: &mut Launch,
    vault: &dyn Vault,
) -> Result<Value, ProviderError> {
    let folder = Variables(settings).folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let saved = read_json(&folder.join("opencode.jsonc"), vault)
        .await
        .or(read_json(&folder.join("opencode.json"), vault).await)
        .unwrap_or_default();
    let model = spec.model.as_deref().or(saved["model"].as_str());
    let names: Vec<String> = match (model.and_then(|model| model.split_once('/')), &credential.proof) {
        (Some((provider, _)), _) => vec![provider.into()],
        (None, Proof::Login { file, .. }) if model.is_none() => read_json(file, vault)
            .await
            .iter()
            .filter_map(Value::as_object)
            .flat_map(|accounts| accounts.keys().cloned())
            .collect(),
        _ => {
            let fix = format!("set `providers.{}.model` to one such as anthropic/claude-sonnet-5-5", settings.name);
            return Err(ProviderError::NotInstalled {
                cause: format!("{NAME} needs a model in the form PROVIDER/MODEL"),
                fix,
            });
        }
    };
    let mut own = json!({"enabled_providers": names, "provider": {}});
    model.into_iter().for_each(|model| own["model"] = model.into());
    for name in &names {
        let mut provider =
            saved["provider"].get(name).filter(|saved| saved.is_object()).cloned().unwrap_or_else(|| json!({}));
        if let Proof::Key(_) = credential.proof {
            provider["options"]["apiKey"] = format!("{{env:{KEY_VARIABLE}}}").into();
        }
        let hosts = HOSTS.iter().filter(|(known, _)| name.starts_with(known)).flat_map(|(_, hosts)| *hosts);
        let own_host = provider["options"]["baseURL"].as_str().and_then(|url| HostPattern::of(&url.parse().ok()?));
        launch.hosts.extend(hosts.filter_map(|host| host.parse().ok()).chain(own_host));
        own["provider"][name] = provider;
    }
    Ok(own)
}

impl Preset for OpenCode {
    fn name(&self) -> &'static str {
        NAME
    }

    fn failure(&mut self, RpcError { code, message }: &RpcError) -> ProviderError {
        let error = std::mem::take(&mut self.error);
        let status = match error["data"]["statusCode"].as_u64() {
            _ if *code == AUTH_REQUIRED => Some(401),
            None if error["data"]["isRetryable"] == true => None,
            status => status.or(Some(400)),
        };
        self.credential.failure(NAME, status, message.trim_start_matches("Internal error: "), None)
    }

    fn notified(&mut self, link: &mut Link, event: &Value) -> Result<(), ProviderError> {
        const MOST_RETRIES: u64 = 3;
        let (status, part) = (&event["status"], &event["part"]);
        if status["type"] == "retry" {
            let cause = status["message"].as_str().unwrap_or_default();
            let wait = status["next"].as_i64().unwrap_or_default().saturating_sub(Timestamp::now().as_millisecond());
            link.retrying(cause, Duration::from_millis(wait.try_into().unwrap_or_default()))?;
            if status["attempt"].as_u64() > Some(MOST_RETRIES) {
                return Err(self.credential.failure(NAME, None, cause, None));
            }
        } else if part["type"] == "step-start" {
            // Its usage comes only after its calls.
            link.host.foresee(None, Usage { requests: 1, ..Usage::default() });
        } else if part["type"] == "step-finish" {
            let tokens = |kind: &str| part["tokens"].pointer(kind).and_then(Value::as_u64).unwrap_or_default();
            let usage = Usage {
                requests: 1,
                input_tokens: tokens("/input") + tokens("/cache/read") + tokens("/cache/write"),
                output_tokens: tokens("/output") + tokens("/reasoning"),
                cache_read_tokens: tokens("/cache/read"),
                cache_write_tokens: tokens("/cache/write"),
            };
            link.host.emit(Event::Usage {
                model: self.model.clone(),
                usage,
                cost_usd: part["cost"].as_f64().filter(|cost| *cost > 0.0),
            });
        } else if event["error"].is_object() {
            self.error = event["error"].clone();
        }
        Ok(())
    }

    fn counts_usage(&self) -> bool {
        true
    }
}
