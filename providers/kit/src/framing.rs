//! JSON messages behind a `Content-Length` header, as in the Language Server Protocol.

use serde_json::Value;
use shiftboss_core::text::headline;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};

const LONGEST_HEADER: u64 = 4096;
const LARGEST_MESSAGE: u64 = 64 * 1024 * 1024;

pub fn encode(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// `None` at the end of the stream, also in the middle of a message. The error says what came instead of one.
pub async fn decode(stream: &mut (impl AsyncBufRead + Unpin)) -> Result<Option<Value>, String> {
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

    fn decode_all(bytes: &[u8], buffer: usize) -> Result<Vec<Value>, String> {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut stream = BufReader::with_capacity(buffer, bytes);
            let mut messages = Vec::new();
            while let Some(message) = decode(&mut stream).await? {
                messages.push(message);
            }
            Ok(messages)
        })
    }

    #[test]
    fn junk_and_oversized_messages_are_described() {
        assert_eq!(decode_all(b"Welcome: friend\n", 8), Err("`Welcome: friend`".into()));
        assert!(decode_all(b"Content-Length: 99999999999\r\n\r\n", 8).unwrap_err().contains("over the limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn messages_survive_any_buffering(texts in prop::collection::vec("(?s).{0,40}", 0..5), buffer in 1usize..64) {
            let messages: Vec<Value> = texts.iter().map(|text| json!({"text": text})).collect();
            let bytes: Vec<u8> = messages.iter().flat_map(encode).collect();
            prop_assert_eq!(decode_all(&bytes, buffer), Ok(messages));
        }

        #[test]
        fn a_cut_stream_never_yields_a_partial_message(cut in 0usize..33) {
            let bytes = encode(&json!(1_234_567_890_123_u64));
            prop_assert!(decode_all(&bytes[..cut], 16).unwrap_or_default().is_empty());
        }
    }
}
