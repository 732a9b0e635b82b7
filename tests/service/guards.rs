use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::json;
use shiftboss_stubs::Step;

use super::project;
use crate::support::server::{Server, TOKEN, answer};
use crate::support::{assert_contains, done, fix};

#[test]
fn every_request_needs_the_token_and_a_host_and_origin_of_ours() {
    let mut rig = project([done()]);
    rig.set("serve", "{hosts: 'https://Agents.Example.com/'}");
    let server = Server::start(&rig);
    let document = server.get("/openapi.json");
    for path in document["paths"].as_object().unwrap().keys().map(String::as_str).chain(["/openapi.json", "/v1/none"]) {
        for method in [Method::GET, Method::POST] {
            assert_eq!(answer(server.bare(method.clone(), path)).0, 401, "{path}");
            assert_eq!(answer(server.bare(method, path).bearer_auth(&TOKEN[1..])).0, 401, "{path}");
        }
    }
    let with = |name, value: &str| answer(server.request(Method::GET, "/v1/runs").header(name, value)).0;
    let hosts =
        ["localhost:9", "[::1]", "agents.example.com", "rebound.example.com", "localhost.example.com", "192.0.2.1"];
    assert_eq!(hosts.map(|host| with("Host", host)), [200, 200, 200, 403, 403, 403]);
    let origins = [&server.url, "http://example.com", "http://127.0.0.1:1", "null"];
    assert_eq!(origins.map(|origin| with("Origin", origin)), [200, 403, 403, 403]);

    let page = server.bare(Method::GET, "/").send().unwrap();
    assert_contains(page.headers()["content-security-policy"].to_str().unwrap(), "default-src 'self'");
    assert_eq!(answer(server.bare(Method::GET, "/").header("Host", "rebound.example.com")).0, 403);
}

#[test]
fn a_generated_token_is_private_and_outlasts_the_server() {
    let mut rig = project([done()]);
    rig.export("SHIFTBOSS_TOKEN", "");
    drop(Server::start(&rig));
    let file = rig.home.join(".local/state/shiftboss/token");
    let (token, server) = (rig.read(&file), Server::start(&rig));
    let status = |token: &str| answer(server.bare(Method::GET, "/v1/runs").bearer_auth(token)).0;
    assert_eq!(
        (status(token.trim()), status(""), file.metadata().unwrap().permissions().mode() & 0o777),
        (200, 401, 0o600)
    );
}

#[test]
fn only_repositories_under_the_roots_are_worked_on_or_shown() {
    let (mut rig, elsewhere) = (project([fix(), done()]), project([done()]));
    let outside = elsewhere.workspace.to_str().unwrap();
    rig.sh(&format!("ln -s {outside:?} ../link; mkdir ../plain; git init -q ../home"));
    let run = rig.run(&["-C", outside]).ended("verified")["run"].as_str().unwrap().to_owned();
    let server = Server::start(&rig);
    let climbing = format!("my project/../../..{outside}");
    for (repo, status) in [
        (outside, 403),
        ("link", 403),
        (&climbing, 403),
        ("/no/such/place", 403),
        ("plain", 404),
        ("~", 404),
        ("my project/missing", 404),
        ("bundle:../../..", 404),
    ] {
        assert_eq!(server.post("/v1/runs", json!({"repo": repo})).0, status, "{repo}");
    }
    assert_eq!((server.get("/v1/runs"), server.get("/v1/repos")), (json!([]), json!([rig.workspace])));
    assert_eq!(answer(server.request(Method::GET, &format!("/v1/runs/{run}/diff"))).0, 404);

    rig.set("serve", &format!("{{roots: {outside:?}}}"));
    let server = Server::start(&rig);
    assert_eq!(
        (server.ended(&run, "verified")["served"].clone(), server.post("/v1/runs", json!({"repo": "link"})).0),
        (json!(false), 201)
    );
}

#[test]
fn bad_bodies_and_full_queues_are_refused_with_the_cause() {
    let rig = project([Step::Stall]);
    let server = Server::start(&rig);
    let turns = format!("/v1/runs/{}/turns", server.create());
    for (path, body, status, cause) in [
        ("/v1/runs", r#"{"repo": "my project", "policy": {"allow": ["*"]}}"#.into(), 422, "unknown field `policy`"),
        ("/v1/runs", r#"{"repo": "my project", "verify": "true"}"#.into(), 422, "unknown field `verify`"),
        ("/v1/runs", r#"{"repo": "my project", "provider": "agnet"}"#.into(), 404, "did you mean `agent`"),
        ("/v1/runs", r#"{"repo": 7}"#.into(), 422, "repo: invalid type"),
        ("/v1/runs", r#"["my project"]"#.into(), 422, "not a JSON object"),
        ("/v1/runs", "[".repeat(100_000), 400, "not JSON"),
        (&turns, r#"{"prompt": " \r\n"}"#.into(), 422, "empty"),
        (&turns, json!({"prompt": "x".repeat(1 << 20)}).to_string(), 413, "1 MB"),
        ("/v1/runs/none/turns", r#"{"prompt": "x"}"#.into(), 404, "no such run"),
    ] {
        let (found, problem) = answer(server.request(Method::POST, path).body(body));
        assert_eq!(found, status, "{problem}");
        assert_contains(problem["error"].as_str().unwrap(), cause);
    }
    let statuses: Vec<u16> = (0..101).map(|_| server.post(&turns, json!({"prompt": "More."})).0).collect();
    assert_eq!(statuses, [vec![202; 100], vec![429]].concat());
}

#[test]
fn a_bundle_that_is_cut_or_would_write_into_its_repository_is_refused() {
    let rig = project([done()]);
    rig.sh("blob=$(git hash-object -w count.sh); inner=$(printf '100644 blob %s\\tconfig' $blob | git mktree)
            git branch -f planted $(git commit-tree -m x $(printf '040000 tree %s\\t.git' $inner | git mktree))
            git bundle create -q ../planted planted");
    let (server, bundle) = (Server::start(&rig), std::fs::read(rig.root.join("planted")).unwrap());
    for (body, cause) in [(&bundle[..], ".git/config"), (b"junk", "does not look like")] {
        let id = blake3::hash(body);
        let put = |body: &[u8]| answer(server.request(Method::PUT, &format!("/v1/blobs/{id}")).body(body.to_vec())).0;
        assert_eq!((put(&body[1..]), put(body)), (409, 201));
        let (status, problem) = server.post("/v1/runs", json!({"repo": format!("bundle:{id}")}));
        assert_eq!(status, 422);
        assert_contains(problem["error"].as_str().unwrap(), cause);
    }
}

#[test]
fn another_address_needs_tls_or_the_setting_and_https_works() {
    let mut rig = project([done()]);
    assert_contains(&rig.shiftboss(&["serve", "--listen", "0.0.0.0:0"]).refused(), "serve.tls_cert");
    rig.write(".shiftboss/config.yaml", "serve: {allow_http: true}");
    assert_contains(&rig.shiftboss(&["serve", "--listen", "0.0.0.0:0"]).refused(), "serve.allow_http");

    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    rig.write("../home/cert.pem", &issued.cert.pem());
    rig.write("../home/key.pem", &issued.signing_key.serialize_pem());
    rig.set("serve", "{tls_cert: ~/cert.pem, tls_key: ~/cert.pem}");
    assert_contains(&rig.shiftboss(&["serve", "--listen", "0"]).refused(), "cert.pem cannot be used");
    rig.set("serve", "{tls_cert: ~/cert.pem, tls_key: ~/key.pem}");
    let (server, root) = (Server::start(&rig), reqwest::Certificate::from_der(issued.cert.der()).unwrap());
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([root]).build().unwrap();
    assert_eq!(
        answer(client.get(format!("https://{}/v1/runs", server.address())).bearer_auth(TOKEN)),
        (200, json!([]))
    );
}
