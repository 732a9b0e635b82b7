use std::net::TcpListener;
use std::time::Duration;

use serde_json::json;
use shiftboss_core::{Embedder, Secret};

use super::assert_fails;
use super::server::{Request, Server, reply};
use crate::endpoint;
use crate::endpoint::Endpoint;

const KEY: &str = "sk-made-up-for-tests";

/// Answers in reverse order, with `[the text's length, 1]`.
fn lengths(request: &Request, _: usize) -> Vec<u8> {
    let texts = request.body["input"].as_array().unwrap().iter().enumerate().rev();
    let data = texts.map(|(index, text)| json!({ "index": index, "embedding": [text.as_str().unwrap().len(), 1] }));
    reply(200, "", json!({ "object": "list", "data": data.collect::<Vec<_>>() }).to_string())
}

fn embed(server: &Server, texts: &[&str]) -> Result<Vec<Vec<f32>>, String> {
    endpoint(&server.url, "small", Some(Secret::new(KEY))).embed(texts)
}

#[test]
fn the_request_is_openais() {
    let server = Server::start(lengths);
    embed(&server, &["one", "", &"€".repeat(5000)]).unwrap();
    let Request { head, body } = &server.requests()[0];
    assert!(head.starts_with("POST /v1/embeddings ") && head.contains(&format!("authorization: Bearer {KEY}\r\n")));
    assert_eq!(*body, json!({ "model": "small", "input": ["one", " ", "€".repeat(2666)], "encoding_format": "float" }));
}

#[test]
fn batches_come_back_in_order_and_normalised() {
    let server = Server::start(lengths);
    let texts: Vec<_> = (1..=70).map(|length| "x".repeat(length)).collect();
    let vectors = embed(&server, &texts.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    assert_eq!((vectors.len(), server.requests().len()), (70, 3));
    for (text, vector) in texts.iter().zip(vectors) {
        assert_eq!((vector[0] / vector[1]).round() as usize, text.len());
        assert!((super::dot(&vector, &vector) - 1.0).abs() < 1e-5);
    }
}

#[test]
fn a_busy_server_is_tried_a_few_times() {
    let busy = |status| reply(status, "retry-after: 0\r\n", "");
    let recovers = Server::start(move |request, n| if n < 2 { busy([429, 503][n]) } else { lengths(request, n) });
    assert_eq!(embed(&recovers, &["a"]).unwrap().len(), 1);
    let broken = Server::start(move |_, _| busy(500));
    assert_fails(embed(&broken, &["a"]), "500 Internal Server Error; try again later");
    assert_eq!(broken.requests().len(), 4);
}

#[test]
fn a_refusal_is_final_and_hides_the_key() {
    let server =
        Server::start(|_, _| reply(401, "", json!({ "error": { "message": format!("bad {KEY}") } }).to_string()));
    assert_fails(embed(&server, &["a"]), "(bad [redacted]); check the key");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn redirects_are_not_followed() {
    let server = Server::start(|_, _| reply(307, "location: /elsewhere\r\n", ""));
    assert_fails(embed(&server, &["a"]), "redirects are not followed");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn malformed_replies_are_errors() {
    for (body, expected) in [
        ("<html>", "not a list of embeddings"),
        (r#"{"data":[{"index":0,"embedding":[1]}]}"#, "one vector for each"),
        (r#"{"data":[{"index":0,"embedding":[1]},{"index":0,"embedding":[1]}]}"#, "one vector for each"),
        (r#"{"data":[{"index":0,"embedding":[1]},{"index":1,"embedding":[0]}]}"#, "empty, zero or not finite"),
        (r#"{"data":[{"index":0,"embedding":[1]},{"index":1,"embedding":[1,2]}]}"#, "differ in size"),
    ] {
        assert_fails(embed(&Server::start(move |_, _| reply(200, "", body)), &["a", "b"]), expected);
    }
}

#[test]
fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let mut embedder = Endpoint::new(&url, "small", None);
    embedder.patience = Duration::from_millis(50);
    assert_fails(embedder.embed(&["a"]), "timed out");
}

#[test]
fn the_identity_has_the_model_and_no_credentials() {
    let url = "https://me:secret@example.invalid/v1/?key=secret".parse().unwrap();
    assert_eq!(endpoint(&url, "small", None).identity(), "endpoint:https://example.invalid/v1/embeddings:small");
}

#[tokio::test]
async fn a_tokio_runtime_does_no_harm() {
    assert_eq!(embed(&Server::start(lengths), &["a"]).unwrap().len(), 1);
}
