//! `shiftboss mcp`, through the protocol's own Python client.

use serde_json::{Value, json};

use crate::support::{Outcome, Rig, assert_contains, installed};

/// Prints the tools, then the result of each call. A `save` writes a file instead.
const CLIENT: &str = r#"
import asyncio, json, os, pathlib, sys
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

async def main():
    server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print((await session.list_tools()).model_dump_json(by_alias=True))
        for name, arguments in json.loads(sys.argv[2]):
            if name == "save":
                pathlib.Path(arguments["path"]).write_text(arguments["text"])
            else:
                print((await session.call_tool(name, arguments)).model_dump_json(by_alias=True))

asyncio.run(main())
"#;

fn converse(rig: &Rig, calls: Value) -> (Vec<Value>, Vec<(bool, String)>) {
    let mut client = rig.program(installed("python/bin/python"));
    let outcome = Outcome::of(client.args(["-c", CLIENT]).arg(&rig.binary).arg(calls.to_string()).spawn().unwrap());
    assert_eq!(outcome.code, 0, "{outcome:?}");
    let printed = outcome.objects();
    let answer =
        |result: &Value| (result["isError"] == false, result["content"][0]["text"].as_str().unwrap().to_owned());
    (printed[0]["tools"].as_array().unwrap().clone(), printed[1..].iter().map(answer).collect())
}

#[test]
fn every_tool_answers_and_a_saved_file_is_seen_at_once() {
    let rig = Rig::native([]);
    rig.write("shop/cart.py", "def total(prices):\n    return sum(prices)\n");
    rig.write("shop/till.py", "from shop.cart import total\n\nprint(total([1]))\n");
    let (tools, answers) = converse(
        &rig,
        json!([
            ["search", {"query": "summing prices"}],
            ["find_definition", {"name": "total"}],
            ["find_references", {"name": "total"}],
            ["outline", {"path": "shop/cart.py"}],
            ["repo_map", {}],
            ["grep", {"pattern": "print\\("}],
            ["list_files", {"glob": "*.py"}],
            ["save", {"path": "shop/tax.py", "text": "def add_tax(price): ...\n"}],
            ["find_definition", {"name": "add_tax"}],
        ]),
    );
    assert_eq!(tools.len(), 7);
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true), "{tools:?}");
    let expected = [
        "shop/cart.py:1-2",
        "shop/cart.py:1",
        "shop/till.py:3",
        "def total(prices)",
        "def total(prices)",
        "shop/till.py:3",
        "shop/till.py",
        "shop/tax.py:1",
    ];
    assert_eq!(answers.len(), expected.len());
    for ((ok, text), part) in answers.iter().zip(expected) {
        assert!(ok, "{text}");
        assert_contains(text, part);
    }
}

#[test]
fn nothing_is_written_and_nothing_private_is_shown() {
    let mut rig = Rig::native([]);
    rig.set("policy", "{deny: ['read:private']}");
    rig.write("private/plan.py", "def hidden_plan(): ...\n");
    rig.write(rig.home.join("outside.py"), "def hidden_outside(): ...\n");
    rig.write(".env", "API_TOKEN=hidden-0123456789abcdef\n");
    rig.write("copy.txt", "token hidden-0123456789abcdef\n");
    rig.sh("ln -s ~/outside.py link.py");
    let (_, answers) = converse(
        &rig,
        json!([
            ["write_file", {"path": "made.txt", "content": ""}],
            ["outline", {"path": "link.py"}],
            ["outline", {"path": "private/plan.py"}],
            ["outline", {"path": "./copy.txt/../private/plan.py"}],
            ["grep", {"pattern": "hidden", "path": ".."}],
            ["search", {}],
            ["grep", {"pattern": "hidden"}],
            ["search", {"query": "hidden plan token"}],
            ["find_definition", {"name": "hidden_plan"}],
            ["repo_map", {}],
        ]),
    );
    assert!(!rig.has("made.txt"));
    assert_eq!(answers.iter().position(|(ok, _)| *ok), Some(6), "{answers:?}");
    assert!(answers.iter().all(|(_, text)| !text.contains("hidden")), "{answers:?}");
    assert_contains(&answers[6].1, "copy.txt:1");
}
