//! For a model that cannot call tools: it writes its edits and requests as text, and they become calls here.

use serde_json::json;
use shiftboss_core::ToolCall;

use crate::draft::new_id;

pub const EDITOR: &str = "apply_patch";
const MOST_REQUESTS: usize = 10;
/// A word that starts a line, the tool that it stands for, and the argument that the rest of the line is.
const REQUESTS: [(&str, &str, &str); 3] =
    [("READ ", "read_file", "path"), ("FIND ", "search", "query"), ("RUN ", "run_command", "command")];

pub fn instructions(may_edit: bool) -> String {
    let editing = "\nTo change files, answer with blocks like this one. The SEARCH lines must match one place in the file \
        exactly; leave them out to create a file.\npath/to/file\n<<<<<<< SEARCH\nold lines\n=======\nnew lines\n>>>>>>> REPLACE\n\
        Where you are told to pass `force`, add a line that says FORCE.";
    format!(
        "\n\nYou have no tools here. To look first, answer with nothing but lines like these, and wait for the results:\n\
         READ path/to/file\nFIND words to search for\nRUN shell command{}",
        if may_edit { editing } else { "" }
    )
}

/// The SEARCH/REPLACE blocks of an answer, as one call.
pub fn edit_in(answer: &str) -> Option<ToolCall> {
    let has_block =
        answer.lines().any(|line| line.starts_with("<<<<<") && line.trim_start_matches('<').trim() == "SEARCH");
    let is_force = |line: &&str| line.trim_end() == "FORCE";
    // Inside a block, the word is part of a file.
    let (mut outside, mut force) = (true, false);
    let lines = answer.lines().filter(|line| {
        outside = (outside || line.starts_with(">>>>>")) && !line.starts_with("<<<<<");
        force |= outside && is_force(line);
        // Markdown's rules would be taken for the start of another kind of patch.
        !(outside && (is_force(line) || line.starts_with("--- ") || line.starts_with("*** ")))
    });
    let patch: String = lines.flat_map(|line| [line, "\n"]).collect();
    has_block.then(|| ToolCall {
        id: new_id(),
        name: EDITOR.into(),
        arguments: json!({"patch": patch, "force": force}),
    })
}

/// Not those inside a code block, where `RUN` is more likely a Dockerfile's, unless the block is the whole answer.
pub fn requests_in(answer: &str) -> Vec<ToolCall> {
    let request = |line: &str| {
        let (name, argument, rest) =
            REQUESTS.iter().find_map(|(word, name, argument)| Some((name, *argument, line.strip_prefix(word)?)))?;
        Some(ToolCall {
            id: new_id(),
            name: name.to_string(),
            arguments: json!({argument: rest.trim().trim_matches('`')}),
        })
    };
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let only_requests = answer.lines().all(|line| line.trim().is_empty() || is_fence(line) || request(line).is_some());
    let mut fenced = false;
    let lines = answer.lines().filter(|line| {
        fenced ^= is_fence(line);
        only_requests || !fenced
    });
    lines.filter_map(request).take(MOST_REQUESTS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_whole_lines_outside_quoted_code() {
        let asked = |answer| {
            requests_in(answer).iter().map(|call| format!("{} {}", call.name, call.arguments)).collect::<Vec<_>>()
        };
        assert_eq!(asked("I will look.\r\nREAD `a.py`\r\nThen RUN it."), [r#"read_file {"path":"a.py"}"#]);
        assert_eq!(asked("```\nRUN ls\n```"), [r#"run_command {"command":"ls"}"#]);
        assert!(asked("Use this:\n```dockerfile\nFROM debian\nRUN make\n```").is_empty());
    }

    #[test]
    fn force_counts_only_outside_a_block() {
        let block = "a.txt\n<<<<<<< SEARCH\nold\n=======\nFORCE\n>>>>>>> REPLACE\n";
        assert_eq!(edit_in(block).unwrap().arguments, json!({"patch": block, "force": false}));
        assert_eq!(edit_in(&format!("FORCE\n{block}")).unwrap().arguments, json!({"patch": block, "force": true}));
        assert_eq!(edit_in("Use a SEARCH block."), None);
    }
}
