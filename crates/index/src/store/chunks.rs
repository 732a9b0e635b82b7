//! Cuts a file into pieces about the size of a function.

use std::ops::Range;

const FEWEST_LINES: usize = 20;
const MOST_LINES: usize = 80;

/// Ranges that cover `lines` in order. `definitions` holds the sorted numbers, from 0, of the lines that start one.
pub(super) fn split(lines: &[&str], definitions: &[usize]) -> Vec<Range<usize>> {
    let mut chunks = Vec::new();
    let mut start = 0;
    while start < lines.len() {
        let (earliest, latest) = (start + FEWEST_LINES, lines.len().min(start + MOST_LINES));
        let upcoming = &definitions[definitions.partition_point(|&line| line < earliest)..];
        let end = match upcoming.first() {
            Some(&definition) if definition < latest => {
                let preamble = lines[start + FEWEST_LINES / 2..definition].iter().rev();
                definition - preamble.take_while(|line| leads_into_definition(line)).count()
            }
            _ if latest == lines.len() => latest,
            _ => (start + MOST_LINES / 2..latest).find(|&at| lines[at - 1].trim().is_empty()).unwrap_or(latest),
        };
        chunks.push(start..end);
        start = end;
    }
    chunks
}

/// A comment, an attribute or a decorator.
fn leads_into_definition(line: &str) -> bool {
    line.trim_start().starts_with(['#', '/', '*', '@', '['])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn a_definition_takes_its_comment_into_the_next_chunk() {
        let lines = [vec!["x"; 30], vec!["/// Why.", "#[inline]", "fn f() {}"]].concat();
        assert_eq!(split(&lines, &[3, 32]), [0..30, 30..33]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn chunks_cover_each_line_once(
            lines in prop::collection::vec(prop::sample::select(&["", "x", "x", "# y"][..]), 0..300),
            spacing in 1..200usize,
        ) {
            let chunks = split(&lines, &(0..lines.len()).step_by(spacing).collect::<Vec<_>>());
            prop_assert!(chunks.iter().all(|chunk| (1..=MOST_LINES).contains(&chunk.len())));
            prop_assert!(chunks.into_iter().flatten().eq(0..lines.len()));
        }
    }
}
