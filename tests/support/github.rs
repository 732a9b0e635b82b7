//! GitHub's account and model hosts.

use serde_json::json;

use super::Rig;
use super::proxy::{Proxy, Reply};

/// The models on offer. The CLI's own default is the first.
pub const MODELS: [&str; 3] = ["claude-sonnet-4.6", "gpt-5.5", "gpt-5-mini"];

/// It refuses tokens with `refused` in them.
pub fn serve(rig: &mut Rig) -> Proxy {
    Proxy::serve(rig, &["api.github.com", "api.githubcopilot.com", "*.individual.githubcopilot.com"], reply)
}

fn reply(path: &str, token: Option<&str>) -> Reply {
    let describe = |id: &str| {
        let limits = json!({"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000});
        let capabilities = json!({"type": "chat", "family": id, "limits": limits, "supports": {"tool_calls": true, "streaming": true}});
        json!({"id": id, "name": id, "model_picker_enabled": true, "policy": {"state": "enabled"}, "capabilities": capabilities})
    };
    match path {
        _ if token.is_none_or(|token| token.contains("refused")) => {
            Reply::Json(401, json!({"message": "Bad credentials"}))
        }
        "/user" | "/copilot_internal/user" => {
            let endpoints = json!({"api": "https://api.individual.githubcopilot.com"});
            Reply::Json(
                200,
                json!({"login": "tester", "chat_enabled": true, "copilot_plan": "individual", "endpoints": endpoints}),
            )
        }
        "/models" => Reply::Json(200, json!({"data": MODELS.map(describe)})),
        "/chat/completions" => Reply::Model,
        _ => Reply::Json(404, json!({})),
    }
}
