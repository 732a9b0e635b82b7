//! How JSON messages are told apart on a pipe.

use serde_json::Value;
use shiftboss_core::text::headline;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const LONGEST_HEADER: u64 = 4096;
const LARGEST_MESSAGE: u64 = 64 * 1024 * 1024;

#[derive(Debug, Clone, Copy)]
pub enum Framing {
    /// Each behind a `Content-Length`, as in the Language Server Protocol.
    Headers,
    Lines,
}

impl Framing {
    pub fn encode(self, message: &Value) -> Vec<u8> {
        let body = message.to_string();
        match self {
            Self::Headers => format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes(),
            Self::Lines => (body + "\n").into_bytes(),
        }
    }

    /// `None` at the end of the stream, also in the middle of a message. The error says what came instead of one.
    pub async fn decode(self, stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>, String> {
        match self {
            Self::Headers => after_headers(stream).await,
            Self::Lines => on_a_line(stream).await,
        }
    }
}

async fn on_a_line(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>, String> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        let length =
            stream.take(LARGEST_MESSAGE).read_until(b'\n', &mut line).await.map_err(|error| error.to_string())?;
        if !line.ends_with(b"\n") {
            return if length as u64 == LARGEST_MESSAGE {
                Err("a line over the limit of 64 MB".into())
            } else {
                Ok(None)
            };
        }
    }
    serde_json::from_slice(&line).map(Some).map_err(|_| format!("`{}`", headline(&String::from_utf8_lossy(&line), 400)))
}

async fn after_headers(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>, String> {
    let mut length = None;
    let length = loop {
        let mut line = Vec::new();
        if stream.take(LONGEST_HEADER).read_until(b'\n', &mut line).await.map_err(|error| error.to_string())? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line);
        let header = line.split_once(':').map(|(name, value)| (name.to_ascii_lowercase(), value.trim().parse::<u64>()));
        match (header, length) {
            (Some((name, Ok(given))), _) if name == "content-length" => length = Some(given),
            (Some((name, _)), _) if name == "content-type" => {}
            (None, Some(length)) if line.trim().is_empty() => break length,
            (None, None) if line.trim().is_empty() => {}
            _ => return Err(format!("`{}`", headline(&line, 400))),
        }
    };
    if length > LARGEST_MESSAGE {
        return Err(format!("a message of {length} bytes, over the limit of 64 MB"));
    }
    let mut body = Vec::new();
    if (stream.take(length).read_to_end(&mut body).await.map_err(|error| error.to_string())? as u64) < length {
        return Ok(None);
    }
    serde_json::from_slice(&body).map(Some).map_err(|error| format!("a message that is not JSON ({error})"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;
    use tokio::io::BufReader;

    use super::*;

    fn decode_all(framing: Framing, bytes: &[u8], buffer: usize) -> Result<Vec<Value>, String> {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut stream = BufReader::with_capacity(buffer, bytes);
            let mut messages = Vec::new();
            while let Some(message) = framing.decode(&mut stream).await? {
                messages.push(message);
            }
            Ok(messages)
        })
    }

    #[test]
    fn junk_and_oversized_messages_are_described() {
        for framing in [Framing::Headers, Framing::Lines] {
            assert_eq!(decode_all(framing, b"\nWelcome: friend\n", 8), Err("`Welcome: friend`".into()));
        }
        assert!(
            decode_all(Framing::Headers, b"Content-Length: 99999999999\r\n\r\n", 8)
                .unwrap_err()
                .contains("over the limit")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn messages_survive_any_buffering(texts in prop::collection::vec("(?s).{0,40}", 0..5), buffer in 1usize..64) {
            let messages: Vec<Value> = texts.iter().map(|text| json!({"text": text})).collect();
            for framing in [Framing::Headers, Framing::Lines] {
                let bytes: Vec<u8> = messages.iter().flat_map(|message| framing.encode(message)).collect();
                prop_assert_eq!(decode_all(framing, &bytes, buffer), Ok(messages.clone()));
            }
        }

        #[test]
        fn a_cut_stream_never_yields_a_partial_message(cut in 0usize..33) {
            for framing in [Framing::Headers, Framing::Lines] {
                let bytes = framing.encode(&json!(1_234_567_890_123_u64));
                prop_assert!(decode_all(framing, &bytes[..cut % bytes.len()], 16).unwrap_or_default().is_empty());
            }
        }
    }
}
