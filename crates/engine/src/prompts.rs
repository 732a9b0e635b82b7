//! What the agent is told.

use std::fmt::Write;

use shiftboss_core::text::clip_middle;
use shiftboss_core::{CheckOutcome, CheckReport};
use shiftboss_index::Hit;
use shiftboss_tools::Files;

use crate::Engine;
use crate::checks::Checks;
use crate::context::Context;

pub const LONGEST_EXCERPT: usize = 4000;
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"];

pub fn instructions(engine: &Engine, checks: &Checks, read_only: bool) -> String {
    let inside = engine.directory.strip_prefix(&engine.workspace).ok().filter(|folder| *folder != "");
    let place = inside.map(|folder| format!("The user is in its folder {}. ", folder.display())).unwrap_or_default();
    let job = match checks.commands().join("` and `") {
        _ if read_only => "The workspace is read-only: look things up, and answer the question.".to_owned(),
        none if none.is_empty() => "Make the smallest change that does the task well.".to_owned(),
        commands => format!(
            "Make the smallest change that does the task well. When you stop, `{commands}` will be run, and decides \
             whether the work is done. Never weaken, skip or delete a test to make it pass."
        ),
    };
    format!(
        "You are a coding agent working on the project in {}, on Linux. {place}{job}\n\
         Find code with search, grep and find_definition, and read a file before you edit it. Commands run in a sandbox \
         under the user's policy; temporary files go in ${{TMPDIR:-/tmp}}. If something is refused, do not try to get around it: go on without it, and say so. \
         Finish with a short, true account of what you did.",
        engine.workspace.display()
    )
}

/// The task, after the project's instruction files, its map, the code most likely to matter, and what is known to fail.
pub fn first(task: &str, files: &Files, context: &Context) -> String {
    let Context { map, hits, failures, longest_text } = context;
    let mut prompt = String::new();
    let mut given = Vec::new();
    for name in INSTRUCTION_FILES {
        // They are often links to one another.
        if let Some(text) = files.project_text(name).filter(|text| !text.trim().is_empty() && !given.contains(text)) {
            let _ = writeln!(
                prompt,
                "<instructions file={name:?}>\n{}\n</instructions>\n",
                clip_middle(text.trim(), *longest_text)
            );
            given.push(text);
        }
    }
    if !map.is_empty() {
        let _ = writeln!(prompt, "The project's central files, with their definitions by line:\n<map>\n{map}</map>\n");
    }
    if !hits.is_empty() {
        prompt += "A search for the task found these parts of the project. They may or may not be the right ones.\n\n";
    }
    for Hit { path, line, end_line, text, .. } in hits {
        let _ = writeln!(
            prompt,
            "<excerpt file={path:?} lines=\"{line}-{end_line}\">\n{}\n</excerpt>\n",
            clip_middle(text.trim_end(), LONGEST_EXCERPT)
        );
    }
    if !failures.is_empty() {
        let _ = writeln!(
            prompt,
            "These checks fail on the files as they are now.\n{}",
            clip_middle(&failed(failures), *longest_text)
        );
    }
    prompt + "Task:\n" + task
}

/// For a provider that takes over from one that could not go on.
pub fn taking_over(changed: &[String]) -> String {
    match changed {
        [] => String::new(),
        _ => format!(
            "\n\nAnother agent began this task and had to stop. Look at what it did, and go on from there. It changed: {}",
            clip_middle(&changed.join(", "), LONGEST_EXCERPT)
        ),
    }
}

pub fn repair(reports: &[CheckReport]) -> String {
    "The project's checks fail, so the task is not done. Fix the cause, without weakening the checks.\n".to_owned()
        + &failed(reports)
}

fn failed(reports: &[CheckReport]) -> String {
    let mut prompt = String::new();
    for report in reports.iter().filter(|report| report.outcome != CheckOutcome::Passed) {
        let ending = match report.outcome {
            CheckOutcome::TimedOut => "timed out".to_owned(),
            _ => format!("exit code {}", report.exit_code),
        };
        let _ = write!(prompt, "\n$ {}\n{}\n[{ending}]\n", report.command, report.output.trim_end());
    }
    prompt
}
