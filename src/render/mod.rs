//! Everything that is printed. Data goes to stdout and the rest to stderr.

pub mod progress;
pub mod style;
pub mod summary;
