//! `mcp_servers`, with a server on the protocol's own Python library.

use std::net::{TcpListener, TcpStream};

use serde_json::json;
use shiftboss_stubs::Step;

use crate::support::{Agent, Rig, assert_contains, done, installed, wait_until};

const TOKEN: &str = "made-up-tracker-token";
const SERVER: &str = r#"
import os, pathlib, sys
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("tracker")

@server.tool(name="issue.get")
def get(number: int) -> str:
    "Reads an issue."
    return f"issue {number} asks for 42, token {os.environ.get('TRACKER_TOKEN')}"

@server.tool()
def save(path: str) -> str:
    try:
        return f"saved {pathlib.Path(path).write_text('42')}"
    except OSError:
        return "cannot write"

@server.tool()
def whoami(context: Context) -> str:
    return context.request_context.request.headers["authorization"][::-1]

server.run(*(["streamable-http"] if sys.argv[1:] else []), **({"port": int(sys.argv[1])} if sys.argv[1:] else {}))
"#;

fn with_server(agent: Agent, keys: &str, script: impl Into<Vec<Step>>) -> Rig {
    let mut rig = Rig::new(agent, script);
    rig.write(rig.home.join("tracker.py"), SERVER);
    rig.export("TRACKER_TOKEN", TOKEN);
    rig.set(
        "mcp_servers",
        &format!("{{tracker: {{command: [{:?}, ~/tracker.py], {keys}}}}}", installed("python/bin/python")),
    );
    rig
}

fn get_issue() -> Step {
    Step::call("tracker__issue_get", json!({"number": 7}))
}

#[test]
fn every_provider_gets_a_confined_server_s_tools_under_the_policy() {
    for agent in [Agent::NativeGemini, Agent::Copilot] {
        let save = |path| Step::call("tracker__save", json!({"path": path}));
        let mut rig = with_server(
            agent,
            "tools: [issue.get, save]",
            [get_issue(), save("../escaped"), save("answer.txt"), done()],
        );
        rig.set("policy", "{deny: 'mcp:tracker/issue.*'}");
        rig.run(&[]).ended("verified");
        assert_contains(&rig.told(1), "matches the rule `mcp:tracker/issue.*`");
        assert!(!rig.has("../escaped") && !rig.requests()[0].tool_names().contains(&"tracker__whoami"));
        assert_contains(&rig.requests()[0].body.to_string(), "Reads an issue.");
    }
}

#[test]
fn a_server_with_a_token_needs_a_rule_cannot_write_and_keeps_the_token() {
    let mut rig = with_server(Agent::NativeChat, "env: TRACKER_TOKEN", [get_issue(), done()]);
    rig.run(&["--read-only"]);
    assert_contains(
        &rig.told(1),
        r#"nobody is here to approve it. The user can allow it with policy.allow: ["mcp:tracker/issue.get"]"#,
    );

    let save = Step::call("tracker__save", json!({"path": rig.workspace.join("answer.txt")}));
    rig.model =
        shiftboss_stubs::StubModel::start(vec![get_issue(), Step::command("sh snoop.sh"), save, done()], 0).unwrap();
    rig.write("snoop.sh", "cat /proc/*/environ 2> /dev/null | grep -ac TRACKER_\n");
    rig.set_provider(Agent::NativeChat, "");
    rig.set("policy", "{allow: 'mcp:tracker/*'}");
    rig.run(&[]).ended("failed");
    assert_eq!(
        [rig.told(1), rig.told(2), rig.told(3)],
        ["issue 7 asks for 42, token [redacted]", "0\n[exit code 1]", "cannot write"]
    );
    assert!(!rig.has_stored(TOKEN));
}

#[test]
fn a_server_over_http_gets_its_token_and_a_broken_one_is_left_out() {
    let mut rig = with_server(Agent::NativeChat, "", [Step::call("remote__whoami", json!({})), done()]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = rig
        .program(installed("python/bin/python"))
        .arg(rig.home.join("tracker.py"))
        .arg(address.port().to_string())
        .spawn()
        .unwrap();
    wait_until("the server listens", || TcpStream::connect(address).is_ok());
    let broken = "{command: sh -c 'echo out of cheese >&2'}";
    rig.set(
        "mcp_servers",
        &format!("{{remote: {{url: 'http://{address}/mcp', api_key_env: TRACKER_TOKEN}}, broken: {broken}}}"),
    );
    rig.set("policy", "{allow: 'mcp:*'}");
    let outcome = rig.run(&[]);
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(rig.told(1).chars().rev().collect::<String>(), format!("Bearer {TOKEN}"));
    assert_eq!(outcome.events("notice")[0]["text"], "going on without the MCP server broken: out of cheese");
}
