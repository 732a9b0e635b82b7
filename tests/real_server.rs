//! llama.cpp's server with SmolLM2-135M. That model cannot code, so this tests the protocols and nothing more.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::support::{Rig, assert_contains, installed, wait_until};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn three_formats_stream_from_a_real_server_that_has_no_tools_and_a_small_window() {
    let mut rig = Rig::native([]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut program = rig.program(installed("llama/bin/llama-server"));
    program.arg("-m").arg(installed("smollm2.gguf")).args(["--port", &address.port().to_string()]);
    program
        .args("--ctx-size 2048 --parallel 1 --threads 1 --temp 0 --offline".split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _server = Server(program.spawn().unwrap());
    wait_until("the model is loaded", || {
        TcpStream::connect(address).is_ok() && rig.sh(&format!("curl -s http://{address}/health")).contains("ok")
    });

    for (api, version) in [("openai-chat", "/v1"), ("anthropic", ""), ("openai-responses", "/v1")] {
        let provider = format!(
            "type: native, api: {api}, base_url: 'http://{address}{version}', model: smol, max_output_tokens: 24"
        );
        rig.set("providers", &format!("{{local: {{{provider}}}}}"));
        rig.set("limits", "{turns: 1}");
        let outcome = rig.shiftboss(&["run", "--json", "--read-only", "Say hello."]);
        assert_contains(outcome.events("notice")[0]["text"].as_str().unwrap(), "cannot call tools");
        let pieces: Vec<_> =
            outcome.events("text_delta").iter().map(|event| event["text"].as_str().unwrap().to_owned()).collect();
        let (message, usage) = (&outcome.events("message")[0], &outcome.events("usage")[0]["usage"]);
        assert!(
            pieces.len() > 1 && pieces.concat().starts_with(message["text"].as_str().unwrap()),
            "{api}: {outcome:?}"
        );
        assert!(
            usage["input_tokens"].as_u64() > Some(100) && usage["output_tokens"].as_u64() > Some(1),
            "{api}: {usage}"
        );

        let reason = rig.shiftboss(&["run", "--json", "--read-only", &"word ".repeat(3000)]).explained("failed");
        assert!(
            reason.contains("context size (2048 tokens)") && reason.contains("give a shorter task"),
            "{api}: {reason}"
        );
    }
}
