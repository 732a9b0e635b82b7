//! The vendors' real programs on made-up sign-ins, against stand-ins for their hosts.

use serde_json::{Value, json};
use shiftboss_stubs::Step;

use crate::support::proxy::{Proxy, Reply};
use crate::support::{Agent, Rig, assert_contains, done, fix};

const HOSTS: [&str; 9] = [
    "api.anthropic.com",
    "platform.claude.com",
    "chatgpt.com",
    "auth.openai.com",
    "api.openai.com",
    "oauth2.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "www.googleapis.com",
    "openrouter.ai",
];
const STRAY: &str = "sk-stray-key-0123456789";
const CLAUDE_LOGIN: &str = ".claude/.credentials.json";
/// With an empty payload, and one that expired in 1970.
const JWTS: [&str; 2] = ["eyJhbGciOiJub25lIn0.e30.c2lnbmF0dXJl", "eyJhbGciOiJub25lIn0.eyJleHAiOjF9.c2lnbmF0dXJl"];

fn reply(path: &str, _token: Option<&str>) -> Reply {
    match path {
        "/v1/oauth/token" | "/oauth/token" | "/token" => {
            let tokens = json!({"access_token": "fresh-access-0123456789", "refresh_token": "fresh-refresh-0123456789", "expires_in": 9999, "scope": "user:inference"});
            Reply::Json(200, tokens)
        }
        "/v1/messages" => Reply::Model,
        "/backend-api/wham/accounts/check" => Reply::Json(
            200,
            json!({"accounts": [{"id": "a", "workspace_backend_origin": "NO_CONSTRAINT", "account_routing_override": "NO_CONSTRAINT"}]}),
        ),
        "/backend-api/codex/responses" => Reply::Json(
            429,
            json!({"error": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": 4_000_000_000_u64}}),
        ),
        "/tokeninfo" | "/oauth2/v2/userinfo" => {
            Reply::Json(200, json!({"expires_in": 9999, "email": "tester@example.com"}))
        }
        "/v1internal:loadCodeAssist" | "/api/v1/chat/completions" => {
            Reply::Json(401, json!({"error": {"code": 401, "message": "no plan"}}))
        }
        _ => Reply::Json(404, json!({})),
    }
}

fn signed_in(agent: Agent, file: &str, login: &Value, script: &[Step]) -> (Rig, Proxy) {
    let mut rig = Rig::native(script);
    rig.set("providers", &format!("{{{agent:?}: {{{}}}}}", rig.vendor(agent)));
    rig.write(rig.home.join(file), &login.to_string());
    ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"].iter().for_each(|name| rig.export(name, STRAY));
    let proxy = Proxy::serve(&mut rig, &HOSTS, reply);
    (rig, proxy)
}

fn claude_login() -> Value {
    let tokens = json!({"accessToken": "stale-access-0123456789", "refreshToken": "stale-refresh-0123456789", "expiresAt": 1, "scopes": ["user:inference"]});
    json!({"claudeAiOauth": tokens})
}

#[track_caller]
fn was_refreshed(rig: &Rig, proxy: &Proxy, file: &str) {
    assert_contains(&rig.read(rig.home.join(file)), "fresh-access");
    assert!(
        proxy.tokens().iter().any(|token| token.starts_with("fresh-access")) && !proxy.tokens().contains(&STRAY.into()),
        "{:?}",
        proxy.tokens()
    );
    assert!(!rig.has_stored("refresh-0123456789"));
}

#[test]
fn claude_uses_the_subscription_and_its_refreshed_token_goes_back() {
    let (rig, proxy) = signed_in(Agent::Claude, CLAUDE_LOGIN, &claude_login(), &[fix(), done()]);
    rig.write(rig.home.join(".claude/settings.json"), r#"{"model": "claude-opus-5-5"}"#);
    assert_eq!(
        (&rig.run(&[]).ended("verified")["cost_usd"], rig.requests()[0].model()),
        (&json!(null), "claude-opus-5-5")
    );
    was_refreshed(&rig, &proxy, CLAUDE_LOGIN);

    rig.write(rig.home.join(CLAUDE_LOGIN), "{broken");
    assert_contains(&rig.run(&[]).explained("unavailable"), "claude auth login");
    rig.sh("rm -r ~/.claude");
    assert!(
        rig.run(&["--model", "claude-sonnet-5-5"]).ended("unchanged")["cost_usd"].is_number()
            && proxy.tokens().contains(&STRAY.into())
    );
}

#[test]
fn codex_does_too_and_its_usage_limit_is_a_quota() {
    let tokens = json!({"id_token": JWTS[0], "access_token": JWTS[1], "refresh_token": "stale-refresh-0123456789", "account_id": "a"});
    let login = json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"});
    let (rig, proxy) = signed_in(Agent::Codex, ".codex/auth.json", &login, &[]);
    assert_contains(&rig.run(&[]).explained("unavailable"), "try again after");
    was_refreshed(&rig, &proxy, ".codex/auth.json");
}

#[test]
fn gemini_does_too_and_a_refusal_names_the_sign_in() {
    let login = json!({"access_token": "stale-access-0123456789", "refresh_token": "stale-refresh-0123456789", "expiry_date": 1});
    let (rig, proxy) = signed_in(Agent::Gemini, ".gemini/oauth_creds.json", &login, &[]);
    assert_contains(&rig.run(&[]).explained("unavailable"), "run `gemini` again");
    was_refreshed(&rig, &proxy, ".gemini/oauth_creds.json");
}

#[test]
fn opencode_uses_only_the_providers_that_it_is_signed_in_to() {
    let login = json!({"openrouter": {"type": "api", "key": "saved-key-0123456789"}});
    let (rig, proxy) = signed_in(Agent::OpenCode, ".local/share/opencode/auth.json", &login, &[]);
    assert_contains(&rig.run(&[]).explained("unavailable"), "run `opencode auth login` again");
    assert_eq!(proxy.tokens(), ["saved-key-0123456789"]);
}

#[test]
fn with_no_file_a_subscription_comes_before_a_key_and_init_writes_that_down() {
    let (mut rig, proxy) =
        signed_in(Agent::Claude, CLAUDE_LOGIN, &claude_login(), &[Step::Fail { status: 429, retry_after: Some(9999) }]);
    rig.export("PATH", format!("{}:/usr/bin:/bin", rig.launcher("claude").parent().unwrap().display()));
    rig.sh("rm ~/.config/shiftboss/config.yaml");
    let found = rig.shiftboss(&["doctor", "--json", "--provider", "claude,codex"]).events("provider");
    assert_eq!(
        json!([found[0]["billing"], found[0]["version"], found[1]["billing"]]),
        json!(["subscription", "2.1.358", "metered"])
    );
    for _ in ["out of quota", "cooling down"] {
        assert_eq!(rig.run(&[]).ended("unavailable")["provider"], "claude");
    }
    assert!(!proxy.tokens().contains(&STRAY.into()));

    assert_eq!(rig.shiftboss(&["init", "--json"]).objects()[0]["providers"], json!(["claude"]));
    assert_contains(&rig.read(rig.home.join(".config/shiftboss/config.yaml")), "# - anthropic");
    assert_eq!(rig.shiftboss(&["config", "check"]).code, 0);
    assert_contains(&rig.shiftboss(&["init"]).refused(), "exists already");
}
