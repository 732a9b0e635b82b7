//! What the agent is told.

use std::fmt::Write;

use shiftboss_core::text::clip_middle;
use shiftboss_core::{CheckOutcome, CheckReport, Prompt};
use shiftboss_index::Hit;
use shiftboss_tools::Files;

use crate::Engine;
use crate::checks::Checks;
use crate::context::Context;

pub const LONGEST_EXCERPT: usize = 4000;
const INSTRUCTION_FILES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"];

pub const PLAN_FIRST: &str = "\n\nFirst make a plan, and change nothing yet: the workspace is read-only until the user approves it. \
    Look at the code, then answer with the plan alone: the files to change, how, and how to check the result.";
pub const PLAN_APPROVED: &str = "The user approved the plan, and the workspace can be written now. Carry it out.";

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

/// The project's map and the code most likely to matter; then its instruction files, what is known to fail, and the task.
pub fn first(task: &str, files: &Files, context: &Context) -> Prompt {
    let Context { map, hits, failures, longest_text } = context;
    let (mut excerpts, mut text) = (String::new(), String::new());
    if !map.is_empty() {
        let _ =
            writeln!(excerpts, "The project's central files, with their definitions by line:\n<map>\n{map}</map>\n");
    }
    if !hits.is_empty() {
        excerpts +=
            "A search for the task found these parts of the project. They may or may not be the right ones.\n\n";
    }
    for Hit { path, line, end_line, text, .. } in hits {
        let _ = writeln!(
            excerpts,
            "<excerpt file={path:?} lines=\"{line}-{end_line}\">\n{}\n</excerpt>\n",
            clip_middle(text.trim_end(), LONGEST_EXCERPT)
        );
    }
    let mut given = Vec::new();
    for name in INSTRUCTION_FILES {
        // They are often links to one another.
        if let Some(rules) = files.project_text(name).filter(|rules| !rules.trim().is_empty() && !given.contains(rules))
        {
            let _ = writeln!(
                text,
                "<instructions file={name:?}>\n{}\n</instructions>\n",
                clip_middle(rules.trim(), *longest_text)
            );
            given.push(rules);
        }
    }
    if !failures.is_empty() {
        let _ = writeln!(
            text,
            "These checks fail on the files as they are now.\n{}",
            clip_middle(&failed(failures), *longest_text)
        );
    }
    Prompt { excerpts, text: text + "Task:\n" + task, is_wish: true, is_for_show: false }
}

/// For a provider that takes over from another, in the middle of a task or of a chat.
pub fn taking_over(earlier: &[(String, String)], changed: &[String]) -> String {
    let said = |(asked, answer): &(String, String)| {
        format!("\nUser: {}\nAgent: {}", clip_middle(asked, LONGEST_EXCERPT), clip_middle(answer, LONGEST_EXCERPT))
    };
    let mut note = String::new();
    if !earlier.is_empty() {
        let talk: String = earlier.iter().map(said).collect();
        let _ = write!(
            note,
            "\n\nThat follows this conversation with another agent:{}",
            clip_middle(&talk, 6 * LONGEST_EXCERPT)
        );
    }
    if !changed.is_empty() {
        let files = changed.join(", ");
        let _ = write!(
            note,
            "\n\nAnother agent has worked on this. Look at what it did, and go on from there. It changed: {}",
            clip_middle(&files, LONGEST_EXCERPT)
        );
    }
    note
}

pub fn undone(files: &[String]) -> String {
    format!("(The user has undone your last changes to {}.)\n\n", clip_middle(&files.join(", "), LONGEST_EXCERPT))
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
