//! Where a native provider's requests go, and with which key.

use shiftboss_core::{Api, HostPattern, Lookup, ProviderError, ProviderSettings, Secret, Vault};
use tokio::net::TcpStream;
use url::Url;

pub struct Endpoint {
    pub api: Api,
    /// As the vendor's SDK takes it.
    pub url: Url,
    /// With the name of its variable.
    pub key: Option<(String, Secret)>,
}

/// What a vendor's own SDK assumes.
struct Vendor {
    url: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
    model: &'static str,
}

fn vendor(settings: &ProviderSettings) -> (Api, Vendor) {
    // OpenAI's own models keep their reasoning between tool calls only in Responses, which few other servers have.
    let is_elsewhere = settings.base_url.is_some() || address_in("OPENAI_BASE_URL").is_some();
    let api = settings.api.unwrap_or(if is_elsewhere { Api::OpenaiChat } else { Api::OpenaiResponses });
    let (url, url_variable, key_variable, model) = match api {
        Api::Anthropic => ("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
        Api::OpenaiChat | Api::OpenaiResponses => {
            ("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY", "gpt-5.5")
        }
        Api::Gemini => (
            "https://generativelanguage.googleapis.com",
            "GOOGLE_GEMINI_BASE_URL",
            "GEMINI_API_KEY",
            "gemini-3.8-flash",
        ),
    };
    (api, Vendor { url, url_variable, key_variable, model })
}

fn address_in(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|text| !text.trim().is_empty())
}

/// Another server is unlikely to have the vendor's models, unless the vendor's key is meant for it too.
pub fn default_model(settings: &ProviderSettings) -> Option<&'static str> {
    let (_, vendor) = vendor(settings);
    (settings.base_url.is_none() || settings.api_key_env.as_deref() == Some(vendor.key_variable))
        .then_some(vendor.model)
}

impl Endpoint {
    pub async fn find(settings: &ProviderSettings, vault: &dyn Vault) -> Result<Self, ProviderError> {
        let (api, vendor) = vendor(settings);
        let url = match &settings.base_url {
            Some(url) => url.clone(),
            None => {
                let given = address_in(vendor.url_variable);
                let url = Url::parse(given.as_deref().unwrap_or(vendor.url)).ok().filter(Url::has_host);
                url.ok_or_else(|| {
                    ProviderError::Protocol(format!("{} is not an address such as {}", vendor.url_variable, vendor.url))
                })?
            }
        };
        // The vendor's key goes to another server only when the configuration says so.
        let variable = settings.api_key_env.as_deref().or(settings.base_url.is_none().then_some(vendor.key_variable));
        let mut key = None;
        if let Some(variable) = variable {
            let secret =
                vault.credential(Lookup::Env(variable)).await.ok_or_else(|| ProviderError::key_missing(variable))?;
            if !secret.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
                let cause = format!("{variable} holds spaces or other characters that no key has");
                return Err(ProviderError::Auth { cause, fix: format!("set {variable} to the key alone") });
            }
            key = Some((variable.to_owned(), secret));
        }
        Ok(Self { api, url, key })
    }

    /// The host and port, when the server is on this machine.
    pub fn local_address(&self) -> Option<String> {
        HostPattern::of(&self.url)?.loopback().map(|(host, port)| format!("{host}:{port}"))
    }

    pub async fn check_local_server(&self) -> Result<(), ProviderError> {
        let Some(address) = self.local_address() else { return Ok(()) };
        TcpStream::connect(&address).await.map(drop).map_err(|_| ProviderError::NotInstalled {
            cause: format!("no model server is listening on {address}"),
            fix: "start it (for Ollama: `ollama serve`), or correct the provider's `base_url`".into(),
        })
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// A query in `base_url`, such as Azure's API version, is kept.
    pub fn url_of(&self, operation: &str) -> Url {
        let version = match self.api {
            Api::Anthropic => "/v1",
            Api::Gemini => "/v1beta",
            Api::OpenaiChat | Api::OpenaiResponses => "",
        };
        let mut url = self.url.clone();
        let path = self.url.path().trim_end_matches('/');
        let (operation, query) = operation.split_once('?').unwrap_or((operation, ""));
        url.set_path(&format!("{}{version}/{operation}", path.strip_suffix(version).unwrap_or(path)));
        if let Some((name, value)) = query.split_once('=') {
            url.query_pairs_mut().append_pair(name, value);
        }
        url
    }
}
