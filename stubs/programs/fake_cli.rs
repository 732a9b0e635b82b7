//! A stand-in for a vendor's CLI, for what the real one cannot be made to do. It speaks the Copilot server protocol.
//!
//! `--misbehave MODE` picks what goes wrong. Otherwise it answers each prompt with a JSON report of what it was given
//! and what it can see. A prompt may end in `look at PATH` or `dial ADDRESS`, to add that to the report.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read, Write};
use std::net::TcpStream;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let mode = env::args().skip_while(|argument| argument != "--misbehave").nth(1).unwrap_or_default();
    let mut session = Value::Null;
    while let Some(mut request) = receive()? {
        let answer = |result: Value| send(&json!({"jsonrpc": "2.0", "id": request["id"], "result": result}));
        match (request["method"].as_str().unwrap_or_default(), mode.as_str()) {
            ("connect", "crash-at-start") | ("session.send", "crash") => {
                // A child that holds the pipes open must not hide the crash.
                Command::new("sleep").arg("600").spawn().map(drop)?;
                eprintln!("fake-cli: out of cheese");
                exit(70);
            }
            ("session.send", "junk") => println!("A new version is available!"),
            ("connect", "hang-at-start") | ("session.send", "hang") => loop {
                thread::sleep(Duration::from_secs(60));
            },
            ("connect", "future-protocol") => answer(json!({"ok": true, "protocolVersion": 99}))?,
            ("connect", _) => answer(json!({"ok": true, "protocolVersion": 3}))?,
            ("session.create", _) => {
                answer(json!({"sessionId": "fake"}))?;
                session = request["params"].take();
            }
            ("session.send", _) => {
                answer(json!({"messageId": "1"}))?;
                let report = report(&session, request["params"]["prompt"].as_str().unwrap_or_default());
                event("something.new", json!({}))?;
                event("assistant.message", json!({"content": report.to_string()}))?;
                event("session.idle", json!({}))?;
            }
            _ => answer(json!({}))?,
        }
    }
    Ok(())
}

fn report(session: &Value, prompt: &str) -> Value {
    // Spelt backwards, or the scrubber would hide which token arrived.
    let reversed: BTreeMap<String, String> =
        env::vars().map(|(name, value)| (name, value.chars().rev().collect())).collect();
    let last_line = prompt.lines().last().unwrap_or_default();
    json!({
        "arguments": env::args().skip(1).collect::<Vec<_>>(),
        "reversed_env": reversed,
        "session": session,
        "saved_settings": fs::read_to_string(env::home_dir().unwrap_or_default().join(".copilot/settings.json")).ok(),
        "prompt_bytes": prompt.len(),
        "can_read": last_line.strip_prefix("look at ").map(|path| fs::read(path).is_ok()),
        "can_dial": last_line.strip_prefix("dial ").map(|address| TcpStream::connect(address).is_ok()),
    })
}

fn event(kind: &str, data: Value) -> io::Result<()> {
    send(
        &json!({"jsonrpc": "2.0", "method": "session.event", "params": {"sessionId": "fake", "event": {"type": kind, "data": data}}}),
    )
}

fn send(message: &Value) -> io::Result<()> {
    let body = message.to_string();
    write!(io::stdout(), "Content-Length: {}\r\n\r\n{body}", body.len())?;
    io::stdout().flush()
}

fn receive() -> io::Result<Option<Value>> {
    let mut input = io::stdin().lock();
    let mut head = String::new();
    input.read_line(&mut head)?;
    input.read_line(&mut head)?;
    let Some(length) = head.trim().strip_prefix("Content-Length: ").and_then(|length| length.parse().ok()) else {
        return Ok(None);
    };
    Ok(Some(serde_json::from_reader(input.take(length))?))
}
