//! Everything that is printed. Data goes to stdout and the rest to stderr.

pub mod explanation;
mod markdown;
pub mod meter;
pub mod progress;
pub mod screen;
pub mod style;
pub mod summary;
pub mod tables;
