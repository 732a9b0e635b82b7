//! Picks the code that goes into the first prompt.

use shiftboss_index::{Hit, Index, IndexError};

/// How many parts each of the best files gets, best file first.
const PARTS: [usize; 5] = [3, 2, 1, 1, 1];
const CHUNKS_CONSIDERED: usize = 40;

/// Grouped by file, and within a file in the order of its lines.
pub fn best_parts(index: &Index, task: &str) -> Result<Vec<Hit>, IndexError> {
    let chunks = index.search(task, CHUNKS_CONSIDERED)?;
    let mut all = Vec::new();
    for (best, count) in index.search_files(task, PARTS.len())?.into_iter().zip(PARTS) {
        let others = chunks.iter().filter(|chunk| chunk.path == best.path && chunk.line != best.line);
        let mut parts: Vec<Hit> = others.take(count - 1).cloned().collect();
        parts.push(best);
        parts.sort_by_key(|part| part.line);
        all.extend(parts);
    }
    Ok(all)
}
