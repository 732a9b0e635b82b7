mod endpoint;
mod hub;
mod local;
#[cfg(feature = "full-suite")]
mod real_model;
mod server;
mod tiny_model;

fn dot(left: &[f32], right: &[f32]) -> f32 {
    assert_eq!(left.len(), right.len());
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, String>, expected: &str) {
    let error = result.unwrap_err();
    assert!(error.contains(expected), "`{expected}` is not in: {error}");
}
