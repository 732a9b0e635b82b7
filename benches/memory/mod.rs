//! How much memory a process takes, in kB.

use std::fs;

pub fn peak(process: u32) -> usize {
    field(&format!("/proc/{process}/status"), "VmHWM:")
}

/// Now, with all below it, and with shared pages counted once.
pub fn of_tree(process: u32) -> usize {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let children: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let below: usize = children.split_whitespace().map(|child| of_tree(child.parse().unwrap())).sum();
    field(&format!("/proc/{process}/smaps_rollup"), "Pss:") + below
}

fn field(file: &str, name: &str) -> usize {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix(name)?.trim().trim_end_matches(" kB").parse().ok())
        .unwrap_or_default()
}
