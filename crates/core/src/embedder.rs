/// Turns text into vectors whose dot products say how alike the meanings are. Calls block.
pub trait Embedder: Send + Sync {
    /// Differs whenever the vectors would, since stored ones are filed under it.
    fn identity(&self) -> &str;

    /// One vector of length 1 for each text, all of the same size. A text that is too long is cut.
    /// The error names the cause and the fix.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>, String>;
}
