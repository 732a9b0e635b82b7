//! What the first prompt says about the project.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::support::{Rig, assert_contains, done};

fn add_modules(rig: &Rig) {
    for module in 0..40 {
        let functions =
            (0..30).map(|number| format!("def right_answer_{module}_{number}(question):\n    return question\n\n"));
        rig.write(format!("app/module_{module}.py"), &functions.collect::<String>());
    }
}

#[test]
fn the_map_and_the_excerpts_are_sized_to_the_window() {
    let first_prompt = |window: &str| {
        let mut rig = Rig::native([done()]);
        let entry = rig.provider_entry(crate::support::Agent::NativeChat).replacen('{', &format!("{{{window}"), 1);
        rig.set("providers", &format!("{{agent: {entry}}}"));
        add_modules(&rig);
        rig.run(&[]);
        rig.told(0)
    };
    let (small, large) = (first_prompt("context_window: 16000, "), first_prompt("context_window: 200000, "));
    for prompt in [&small, &large] {
        assert_contains(prompt, "<map>\n");
        assert_contains(prompt, "<excerpt file=\"app/module_");
    }
    assert!(small.len() < 5000 && large.len() > 3 * small.len(), "{} and {}", small.len(), large.len());
}

#[test]
fn the_last_runs_failure_is_told_only_while_the_files_are_the_same() {
    let mut rig = Rig::native([done(), done(), done()]);
    rig.set("verify", "{run: sh check.sh, repairs: 0}");
    let is_told = || {
        let earlier = rig.requests().len();
        rig.run(&[]).ended("failed");
        rig.told(earlier).contains("These checks fail on the files as they are now.\n\n$ sh check.sh\nexpected 42")
    };
    assert_eq!([is_told(), is_told()], [false, true]);
    rig.write("answer.txt", "the answer is 40\n");
    assert!(!is_told());
}

/// An embeddings server to which fruit and food are alike. It passes on what it is sent.
fn serve_embeddings() -> (String, mpsc::Receiver<String>) {
    let (listener, (sender, received)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<String> =
                reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
            let request: Value = serde_json::from_reader(reader.take(length)).unwrap();
            sender.send(request.to_string()).unwrap();
            let texts = request["input"].as_array().unwrap().iter().map(Value::to_string).enumerate();
            let data = texts.map(|(index, text)| json!({"index": index, "embedding": if text.contains("apple") || text.contains("food") { [1, 0] } else { [0, 1] }}));
            let body = json!({"data": data.collect::<Vec<_>>()}).to_string();
            write!(&stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    (url, received)
}

#[test]
fn code_goes_to_an_embedding_server_only_when_the_user_says_so() {
    let (mut rig, (url, received)) = (Rig::native([]), serve_embeddings());
    let setting = format!("{{model: small, base_url: '{url}'}}");
    rig.write("basket.py", "apple\n");
    rig.write("private/plan.py", "takeover\n");
    rig.write(".shiftboss/config.yaml", &format!("index: {setting}\n"));
    rig.shiftboss(&["index"]);
    assert!(received.try_recv().is_err());
    assert!(rig.shiftboss(&["search", "--json", "some food"]).objects().is_empty());

    rig.set("index", &setting);
    rig.set("policy", "{deny: ['read:private']}");
    assert_contains(&rig.shiftboss(&["index"]).stderr, "chunks embedded");
    assert_eq!(rig.shiftboss(&["search", "--json", "some food"]).objects()[0]["path"], "basket.py");
    let sent: String = received.try_iter().collect();
    assert!(sent.contains("apple") && !sent.contains("takeover"), "{sent}");
}
