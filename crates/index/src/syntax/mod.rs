//! Reads code in two ways: line scans that are fast enough for every file, and tree-sitter for the few in question.

mod declarations;
mod errors;
mod imports;
mod parsed;
mod remembered;
mod scan;
#[cfg(test)]
mod tests;

use std::path::Path;

use crate::Outline;
use crate::language::Language;
use crate::workspace::decode;
pub use errors::{SyntaxError, new_syntax_error};
pub(crate) use imports::scan_imports;
pub(crate) use parsed::Parsed;
pub(crate) use remembered::symbols_of;
pub(crate) use scan::scan_definitions;

/// What `source` imports and defines, or `None` if its language has no parser. `path` is not opened.
pub fn outline(path: &Path, source: &[u8]) -> Option<Outline> {
    let (path, text) = (path.to_string_lossy(), decode(source.to_vec()));
    let language = Language::of_file(&path, &text)?;
    let symbols = Parsed::new(language, &path, &text).map(|parsed| parsed.symbols()).unwrap_or_default();
    Some(Outline { imports: scan_imports(language, &text), symbols })
}
