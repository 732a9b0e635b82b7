//! Own-model mode: the CLI's loop on the user's own server, with no GitHub account.
//!
//! In server mode the CLI does not act on its `COPILOT_PROVIDER_*` variables, so they are read here and sent with the
//! session. That also keeps the key out of its environment.

use serde_json::{Value, json};
use shiftboss_core::{Api, HostPattern, Launch, Lookup, ProviderError, ProviderSettings, Vault};
use shiftboss_kit::{Variables, first_credential};
use url::Url;

const BASE_URL: &str = "COPILOT_PROVIDER_BASE_URL";
const API_KEY: &str = "COPILOT_PROVIDER_API_KEY";
const BEARER_TOKEN: &str = "COPILOT_PROVIDER_BEARER_TOKEN";

/// Variables, and the fields of the SDK's `ProviderConfig` that they fill.
const TEXT_FIELDS: [(&str, &str); 5] = [
    ("COPILOT_PROVIDER_TYPE", "type"),
    ("COPILOT_PROVIDER_WIRE_API", "wireApi"),
    ("COPILOT_PROVIDER_TRANSPORT", "transport"),
    ("COPILOT_PROVIDER_MODEL_ID", "modelId"),
    ("COPILOT_PROVIDER_WIRE_MODEL", "wireModel"),
];
const NUMBER_FIELDS: [(&str, &str); 2] = [
    ("COPILOT_PROVIDER_MAX_PROMPT_TOKENS", "maxPromptTokens"),
    ("COPILOT_PROVIDER_MAX_OUTPUT_TOKENS", "maxOutputTokens"),
];

pub struct OwnModel {
    url: Url,
    /// The variable that the key came from.
    pub key_source: Option<String>,
    /// The session's `provider`, key included.
    pub description: Value,
}

impl OwnModel {
    pub async fn find(settings: &ProviderSettings, vault: &dyn Vault) -> Result<Option<Self>, ProviderError> {
        let variables = Variables(settings);
        let url = match (&settings.base_url, variables.get(BASE_URL)) {
            (Some(url), _) => url.clone(),
            (None, Some(text)) => Url::parse(&text).ok().filter(|url| url.has_host()).ok_or_else(|| {
                ProviderError::Protocol(format!("{BASE_URL} is not an address such as http://localhost:11434/v1"))
            })?,
            (None, None) => return Ok(None),
        };

        let mut description = json!({"type": "openai", "baseUrl": url.as_str().trim_end_matches('/')});
        describe_from_variables(&mut description, variables, vault).await;
        match settings.api {
            None => {}
            Some(Api::Anthropic) => description["type"] = "anthropic".into(),
            Some(Api::OpenaiChat) => description["wireApi"] = "completions".into(),
            Some(Api::OpenaiResponses) => description["wireApi"] = "responses".into(),
            Some(Api::Gemini) => {
                return Err(ProviderError::Protocol("the Copilot CLI does not speak `api: gemini`".into()));
            }
        }

        let names = settings.api_key_env.as_deref().map_or(vec![BEARER_TOKEN, API_KEY], |name| vec![name]);
        let key = first_credential(vault, &names).await;
        match (&key, &settings.api_key_env) {
            (Some((name, key)), _) => {
                description[if *name == BEARER_TOKEN { "bearerToken" } else { "apiKey" }] = key.expose().into()
            }
            (None, Some(name)) => return Err(ProviderError::key_missing(name)),
            (None, None) => {}
        }
        Ok(Some(Self { url, key_source: key.map(|(name, _)| name.to_owned()), description }))
    }

    pub fn equip(&self, launch: &mut Launch, model: &str) {
        // Offline, it makes no call to GitHub. It accepts that only with the other two set.
        let variables = [("COPILOT_OFFLINE", "true"), (BASE_URL, self.url.as_str()), ("COPILOT_MODEL", model)];
        launch.env.extend(variables.map(|(name, value)| (name.to_owned(), value.into())));
        launch.hosts.extend(HostPattern::of(&self.url));
    }

    /// The CLI guesses a window of 128,000 tokens and refuses a larger prompt unsent. Only the server knows.
    pub fn make_room_for(&mut self, task_bytes: usize) {
        const ASSUMED_WINDOW: usize = 128_000;
        if task_bytes > ASSUMED_WINDOW && self.description["maxPromptTokens"].is_null() {
            // No token is shorter than a byte.
            self.description["maxPromptTokens"] = (task_bytes + ASSUMED_WINDOW).into();
            self.description["maxContextWindowTokens"] = (task_bytes + 2 * ASSUMED_WINDOW).into();
        }
    }

    pub fn needs_model(&self, settings: &ProviderSettings) -> ProviderError {
        ProviderError::model_missing(&settings.name, &self.url)
    }

    pub fn refused(&self, detail: &str) -> ProviderError {
        ProviderError::key_refused(&self.url, self.key_source.as_deref(), detail)
    }
}

async fn describe_from_variables(description: &mut Value, variables: Variables<'_>, vault: &dyn Vault) {
    for (name, field) in TEXT_FIELDS {
        if let Some(text) = variables.get(name) {
            description[field] = text.into();
        }
    }
    for (name, field) in NUMBER_FIELDS {
        if let Some(number) = variables.get(name).and_then(|text| text.parse::<u64>().ok()) {
            description[field] = number.into();
        }
    }
    if let Some(version) = variables.get("COPILOT_PROVIDER_AZURE_API_VERSION") {
        description["azure"] = json!({"apiVersion": version});
    }
    let headers = variables.get("COPILOT_PROVIDER_HEADERS").unwrap_or_default().replace("\\n", "\n");
    for (name, value) in headers.lines().filter_map(|line| line.split_once(':')) {
        // A gateway's key is the usual reason for a header.
        if let Some(value) = vault.credential(Lookup::Found(value)).await {
            description["headers"][name.trim()] = value.expose().into();
        }
    }
}
