use std::path::Path;

use super::dot;

fn embed<const N: usize>(texts: [&str; N]) -> [Vec<f32>; N] {
    let cache = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/test-tools/models-cache");
    crate::local("sentence-transformers/all-MiniLM-L6-v2", &cache).embed(&texts).unwrap().try_into().unwrap()
}

/// The values are ONNX Runtime's, for the same model as exported in Xenova/all-MiniLM-L6-v2.
#[test]
fn vectors_match_the_reference() {
    let vectors = embed(["This is an example sentence", "fn größe(café: &str) -> usize { 中文.len() }"]);
    let references = [[0.067_657, 0.063_496, 0.048_713, 0.079_305], [0.017_809, 0.093_736, -0.037_457, 0.009_943]];
    for (vector, reference) in vectors.iter().zip(references) {
        assert_eq!(vector.len(), 384);
        assert!(vector.iter().zip(reference).all(|(value, known)| (value - known).abs() < 1e-5), "{:?}", &vector[..4]);
    }
}

#[test]
fn like_meanings_are_closer() {
    let [question, like, unlike] = embed([
        "where do we check the user's credentials",
        "fn verify_password(login: &str, hash: &str) -> bool",
        "fn draw_circle(canvas: &mut Canvas, radius: f32)",
    ]);
    assert!(dot(&question, &like) > dot(&question, &unlike) + 0.1);
}
