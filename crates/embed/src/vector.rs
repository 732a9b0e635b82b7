/// Scales `vector` to length 1. `None` if it has no direction: it is empty, all zeros or not finite.
pub fn normalised(mut vector: Vec<f32>) -> Option<Vec<f32>> {
    let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) / length) as f32);
    length.is_normal().then_some(vector)
}
