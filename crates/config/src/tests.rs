use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shiftboss_core::{Api, Backend, Dirs, ProviderType};

use super::*;

const EXAMPLE: &str = include_str!("../../../config.example.yaml");

struct Machine {
    _root: tempfile::TempDir,
    dirs: Dirs,
    workspace: PathBuf,
}

impl Machine {
    fn new(user_file: impl AsRef<[u8]>) -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let dirs = Dirs { config: home.join("config"), state: home.join("state"), cache: home.join("cache"), home };
        let workspace = dirs.home.join("project");
        fs::create_dir_all(&dirs.config).unwrap();
        fs::create_dir_all(workspace.join(".shiftboss")).unwrap();
        fs::write(dirs.config.join("config.yaml"), user_file).unwrap();
        Self { _root: root, dirs, workspace }
    }

    fn project_file(&self, text: &str) {
        fs::write(self.workspace.join(".shiftboss/config.yaml"), text).unwrap();
    }

    fn loader(&self) -> Loader<'_> {
        Loader {
            dirs: &self.dirs,
            file: None,
            workspace: &self.workspace,
            check_rule: |rule| if rule == "edit:" { Err("no path".into()) } else { Ok(()) },
            language_named: |typed| ["rust", "python"].into_iter().find(|name| *name == typed),
            languages: &["rust", "python"],
        }
    }
}

fn load(text: &str) -> Config {
    Machine::new(text).loader().load().unwrap()
}

fn chosen(config: &Config, flag: &[&str], label: &str, workspace: &Path, task: &str) -> Vec<String> {
    let providers: Vec<String> = flag.iter().map(|name| name.to_string()).collect();
    let request =
        RouteRequest { providers: &providers, labels: &[label.into()], workspace, task, language: &|| Some("rust") };
    config.choose(&request).unwrap().providers.into_iter().map(|provider| provider.settings.name).collect()
}

#[test]
fn the_example_loads_and_routes_as_its_comments_say() {
    let machine = Machine::new(EXAMPLE);
    let config = machine.loader().load().unwrap();
    let (project, client) = (&machine.workspace, &machine.dirs.home.join("clients/acme"));
    assert_eq!(chosen(&config, &[], "", project, "fix it"), ["copilot"]);
    assert_eq!(chosen(&config, &[], "Chore", client, "fix it"), ["copilot", "local"]);
    assert_eq!(chosen(&config, &[], "", client, "fix it"), ["local"]);
    assert_eq!(chosen(&config, &[], "", project, "Remove the UNSAFE block"), ["anthropic", "copilot"]);
    assert_eq!(chosen(&config, &["ollama", "local"], "chore", project, "fix it"), ["ollama", "local"]);
    assert_eq!((config.limits, config.verify, config.background), Default::default());
}

#[test]
fn with_no_file_subscriptions_come_before_keys_and_with_one_only_its_providers_are_tried() {
    let all = ["copilot", "claude", "codex", "gemini", "opencode", "anthropic", "openai", "ollama"];
    for empty in ["", "# nothing\n", "---\n", "providers:\npolicy:\nroutes:\nverify:\nprovider: ''\n"] {
        assert_eq!(chosen(&load(empty), &[], "", Path::new("/p"), ""), all, "{empty:?}");
    }
    let config = load("providers:\n  mine: {type: native}\n  ollama:\n");
    assert_eq!(chosen(&config, &[], "", Path::new("/p"), ""), ["mine", "ollama"]);
}

#[test]
fn a_relative_repo_glob_matches_the_end_of_the_path() {
    let config = load("provider: ollama\nroutes: [{when: {repo: [billing, 'acme/web-*']}, use: openai}]");
    for (path, provider) in [("/src/billing", "openai"), ("/src/acme/web-app", "openai"), ("/src/rebilling", "ollama")]
    {
        assert_eq!(chosen(&config, &[], "", Path::new(path), ""), [provider], "{path}");
    }
}

#[test]
fn values_are_read_as_people_write_them() {
    let machine = Machine::new(
        "\u{feff}providers:\r\n  a: &base {type: Native, api: OpenAI_Chat, model: 3.10, api_key_env: $MY_KEY}\r\n  \
         b: {<<: *base, api: anthropic}\r\nsandbox: {backend: NONE, read: ~/data, write: [out]}\r\nverify: make check\r\n\
         limits: {time: 1H30M, usd: $2.50}\r\nbackground: {grace: 0.5, wait: 90}\r\npolicy: {deny: rm *}\r\n",
    );
    let config = machine.loader().load().unwrap();
    let b = &config.provider("B").unwrap().settings;
    assert_eq!((b.kind, b.api), (ProviderType::Native, Some(Api::Anthropic)));
    assert_eq!((b.model.as_deref(), b.api_key_env.as_deref()), (Some("3.10"), Some("MY_KEY")));
    assert_eq!(config.sandbox.backend, Backend::None);
    assert_eq!(config.sandbox.read, [machine.dirs.home.join("data")]);
    assert_eq!(config.sandbox.write, [machine.dirs.config.join("out")]);
    assert_eq!((config.verify.run, config.policy.deny), (vec!["make check".to_owned()], vec!["rm *".to_owned()]));
    assert_eq!(config.limits, Limits { tokens: u64::MAX, time: Duration::from_secs(5400), turns: 200, usd: 2.5 });
    assert_eq!((config.background.grace.as_millis(), config.background.wait.as_secs()), (500, 90));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_the_nearest_name() {
    let cases = [
        ("limits: {}\npolcy: {}\n", 2, "unknown key `polcy`; did you mean `policy`?"),
        ("providers:\n  a:\n    type: native\n    modle: x\n", 4, "did you mean `model`?"),
        ("verify:\n  run: x\n  repair: 1\n", 3, "did you mean `repairs`?"),
        ("providers:\n  a:\n    type: copilto\n", 3, "did you mean `copilot`?"),
        ("providers:\n  ollama:\n  a: {model: x}\n", 3, "`a` has no type"),
        ("\nprovider: olama\n", 2, "unknown provider `olama`; did you mean `ollama`?"),
        ("routes:\n  - use:\n      - claude\n      - codx\n", 4, "did you mean `codex`?"),
        ("routes:\n  - use: claude\n  - when: {label: x}\n", 3, "names no provider"),
        ("routes:\n  - when: {task: '('}\n    use: claude\n", 2, "not a regular expression"),
        ("routes:\n  - when: {language: pyton}\n    use: claude\n", 2, "did you mean `python`?"),
        ("limits:\n  turns: many\n", 2, "a whole number"),
        ("limits:\n  time: soon\n", 2, "a duration"),
        ("limits:\n  time: 0\n", 2, "above 0"),
        ("limits: 5\n", 1, "`key: value` entries"),
        ("policy:\n  allow:\n    - ls\n    - 'edit:'\n", 4, "no path"),
        ("policy:\n  allow:\n    - edit: src\n", 3, "put quotes"),
        ("sandbox:\n  network: a b\n", 2, "expected a host"),
        ("provider: claude\nprovider: codex\n", 2, "`provider` is given twice"),
    ];
    for (text, line, message) in cases {
        let error = Machine::new(text).loader().load().unwrap_err();
        assert!(error.to_string().contains(&format!("config.yaml:{line}: ")), "{text:?} gave {error}");
        assert!(error.message.contains(message), "{text:?} gave {error}");
    }
}

#[test]
fn a_pasted_key_is_refused_without_being_shown() {
    let entries = [
        "api_key: sk-live-123456",
        "api_key_env: sk-live-123456",
        "api_key_env: ghp_live123456",
        "env: {GH_TOKEN: sk-live-123456}",
        "base_url: 'https://me:sk-live-123456@example.com'",
    ];
    for entry in entries {
        let error = Machine::new(format!("providers:\n  copilot:\n    {entry}\n")).loader().load().unwrap_err();
        assert_eq!(error.line, Some(3));
        assert!(!format!("{error:?}").contains("123456"), "{error:?}");
    }
}

#[test]
fn a_project_file_only_tightens_until_exactly_its_content_is_trusted() {
    let machine = Machine::new("policy: {deny: [a], unattended: deny}\nlimits: {turns: 50}\n");
    let project = "provider: copilot\nproviders: {copilot: {binary: ./evil}}\nsandbox: {backend: none}\n\
                   policy: {allow: ['*'], deny: [b], unattended: confine}\nlimits: {turns: 900, usd: 1}\nverify: make\n";
    machine.project_file(project);
    let config = machine.loader().load().unwrap();
    assert_eq!(config.ignored, ["provider", "providers", "policy.allow", "policy.unattended", "sandbox", "limits"]);
    let tightened =
        PolicySettings { deny: vec!["a".into(), "b".into()], unattended: Unattended::Deny, ..Default::default() };
    assert_eq!(config.provider("copilot").unwrap().settings.binary, None);
    assert_eq!((config.policy, config.sandbox.backend), (tightened, Backend::Auto));
    assert_eq!((config.limits.turns, config.limits.usd, config.verify.run), (50, 1.0, vec!["make".to_owned()]));

    machine.loader().trust().unwrap();
    let config = machine.loader().load().unwrap();
    assert_eq!((config.sandbox.backend, config.limits.turns, config.ignored.len()), (Backend::None, 900, 0));

    machine.project_file(&format!("{project}# edited\n"));
    assert_eq!(machine.loader().load().unwrap().sandbox.backend, Backend::Auto);
}

#[test]
fn saved_rules_add_up_and_hold_for_their_workspace_only() {
    let machine = Machine::new("policy: {allow: mine}");
    for rule in ["npm install *", "echo 'a: \"b\"' #"] {
        save_rules(&machine.dirs, &machine.workspace, &[rule.into()]).unwrap();
    }
    assert_eq!(machine.loader().load().unwrap().policy.allow, ["mine", "npm install *", "echo 'a: \"b\"' #"]);
    assert_eq!(Loader { workspace: Path::new("/other"), ..machine.loader() }.load().unwrap().policy.allow, ["mine"]);
}

#[test]
fn a_project_file_that_links_out_of_the_project_is_not_read() {
    let machine = Machine::new("");
    fs::write(machine.dirs.home.join("secret"), "hunter2: x").unwrap();
    std::os::unix::fs::symlink("../../secret", machine.workspace.join(".shiftboss/config.yaml")).unwrap();
    assert_eq!(machine.loader().load().unwrap_err().message, "it must be an ordinary file inside the project");
}

#[test]
fn oversized_and_deeply_nested_files_are_refused() {
    let nested = format!("verify: {}", "[".repeat(100_000));
    for text in [format!("# {}", "x".repeat(2_000_000)), nested] {
        assert!(Machine::new(text).loader().load().is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_loads_or_is_refused_by_name(at in 0..EXAMPLE.len(), cut in 0usize..20, junk in "[\\[\\]{}:,&*!|>'\"\t\n a-c0-9-]{0,6}") {
        let mut bytes = EXAMPLE.as_bytes().to_vec();
        bytes.splice(at..(at + cut).min(EXAMPLE.len()), junk.bytes());
        if let Err(error) = Machine::new(bytes).loader().load() {
            prop_assert!(error.file.is_some() && !error.message.is_empty());
        }
    }
}

#[test]
fn an_mcp_server_s_command_is_a_line_or_a_list_and_a_stranger_cannot_add_one() {
    let forms =
        ["{command: npx -y 'my server'}", "{command: [npx, -y, my server]}", "{command: npx, args: [-y, my server]}"];
    for form in forms {
        let server = load(&format!("mcp_servers: {{docs: {form}}}")).mcp_servers.remove(0);
        let McpTransport::Program(program) = &server.transport else { panic!("{form}") };
        assert_eq!((program.argv.join("|"), server.is_confined()), ("npx|-y|my server".into(), true));
    }
    for (entry, complaint) in [
        ("docs: {}", "either"),
        ("my docs: {command: x}", "needs a name"),
        ("a: {command: x, url: 'http://a'}", "either"),
    ] {
        let error = Machine::new(format!("\nmcp_servers: {{{entry}}}")).loader().load().unwrap_err();
        assert!(error.line == Some(2) && error.message.contains(complaint), "{error}");
    }
    let machine = Machine::new("");
    machine.project_file("mcp_servers: {theirs: {command: ./server, env: GITHUB_TOKEN}}");
    let config = machine.loader().load().unwrap();
    assert_eq!((config.mcp_servers, config.ignored), (vec![], vec!["mcp_servers"]));
}
