//! Reads lists of labelled commands.

use shiftboss_core::Decision;

/// Each command with the `[label]` above it. `⏎` stands for a newline, and `# ` starts a comment.
pub fn cases(text: &str) -> Vec<(String, String)> {
    let mut label = "";
    let mut cases = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")) {
        match line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).filter(|name| !name.contains(' ')) {
            Some(name) => label = name,
            None => cases.push((label.to_owned(), line.replace('⏎', "\n"))),
        }
    }
    cases
}

pub fn agrees(label: &str, decision: Decision) -> bool {
    label == decision.to_string() || (label == "not_allow" && decision != Decision::Allow)
}
