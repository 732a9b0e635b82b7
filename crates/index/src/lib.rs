//! The code index that every provider shares: ranked search, symbols, a map of the repository, and grep.
//!
//! Building an index parses nothing. A line scan notes which names a file defines and what it imports, and tree-sitter
//! reads only the few files that a question points to. The index holds no text either: results are read from the
//! workspace as it is now.
//!
//! This code runs outside the sandbox on files that an agent wrote inside it, so every read goes through `workspace`,
//! which follows no link and waits on no pipe. All calls block.

mod error;
mod grep;
mod index;
mod language;
mod map;
mod meaning;
mod results;
mod role;
mod search;
mod store;
mod symbols;
mod syntax;
mod terms;
#[cfg(test)]
mod testing;
mod workspace;

pub use error::IndexError;
pub use grep::{Grep, glob_filter, list_files};
pub use index::Index;
pub use language::{LANGUAGES, is_source, language_named, languages};
pub use meaning::Embedded;
pub use results::{Hit, Match, Outline, Page, Refreshed, Symbol};
pub use search::{SIGNALS, Signals, WEIGHTS};
pub use syntax::{SyntaxError, new_syntax_error, outline};
pub use workspace::Filter;
