//! What the agent is told.

use std::fmt::Write;

use shiftboss_core::text::{clip_middle, listed};
use shiftboss_core::{CheckOutcome, CheckReport, Level, Prompt, TestChanges, ToolCall, TurnKind};
use shiftboss_index::Hit;
use shiftboss_store::Approval;
use shiftboss_tools::Files;

use crate::Engine;
use crate::checks::Checks;
use crate::context::Context;
use crate::turns::Turn;
use crate::verdict::Remedy;

pub const LONGEST_EXCERPT: usize = 4000;
const INSTRUCTION_FILES: [&str; 4] = ["AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"];

pub const PLAN_FIRST: &str = "\n\nFirst make a plan, and change nothing yet: the workspace is read-only until the user approves it. \
    Look at the code, then answer with the plan alone: the files to change, how, and how to check the result.";
pub const PLAN_REFUSED: &str = "\n(The user did not approve your last plan. Do not carry it out.)";
pub const STOPPED: &str = "\n(The user stopped your last turn. Go on with it only if this message asks for that.)";
pub const FAILED_BEFORE: &str =
    "These failed before you started. Leave them as they are if they are no part of the task";
pub const UNKNOWN_OUTCOME: &str = "the run was interrupted during this call, so its outcome is unknown. It may have been carried out \
    wholly, in part or not at all: look before you repeat it";
const INTERRUPTED: &str =
    "The run was interrupted, and goes on now. What was done stays done: do not repeat it. Background jobs have ended.";
const MOST_TESTS: usize = 30;

pub fn instructions(engine: &Engine, checks: &Checks, read_only: bool, level: Level) -> String {
    let job = job(engine, checks, read_only);
    let advice = if level == Level::SandboxOnly {
        ""
    } else {
        "Find code with search, grep and find_definition, and read a file before you edit it. "
    };
    format!(
        "You are a coding agent working on the project in {}, on Linux. {job}\n\
         {advice}Commands run in a sandbox \
         under the user's policy; temporary files go in ${{TMPDIR:-/tmp}}. If something is refused, do not try to get around it: go on without it, and say so. \
         Finish with a short, true account of what you did.",
        engine.workspace.display()
    )
}

pub fn job(engine: &Engine, checks: &Checks, read_only: bool) -> String {
    let inside = engine.directory.strip_prefix(&engine.workspace).ok().filter(|folder| *folder != "");
    let place = inside.map(|folder| format!("The user is in its folder {}. ", folder.display())).unwrap_or_default();
    place
        + &match checks.commands().join("` and `") {
            _ if read_only => "The workspace is read-only: look things up, and answer the question.".to_owned(),
            none if none.is_empty() => "Make the smallest change that does the task well.".to_owned(),
            commands => format!(
                "Make the smallest change that does the task well. When you stop, `{commands}` will be run, and decides \
             whether the work is done. Never weaken, skip or delete a test to make it pass."
            ),
        }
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

pub fn with_turn(prompt: Prompt, turn: &Turn) -> Prompt {
    let text = [prompt.text.as_str(), turn.text.trim()]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    Prompt { text, is_wish: prompt.is_wish || turn.kind == TurnKind::Task, ..prompt }
}

/// `told` is what the turn began with.
pub fn resume(told: &str, unknown: &[ToolCall]) -> String {
    let mut text = format!("{}\n\n{INTERRUPTED}", told.split(INTERRUPTED).next().unwrap_or_default().trim());
    for ToolCall { name, arguments, .. } in unknown {
        let _ = write!(text, "\n{name} {}: {UNKNOWN_OUTCOME}.", clip_middle(&arguments.to_string(), 500));
    }
    text
}

pub fn plan_approved(plan: &str) -> String {
    format!(
        "The user approved this plan, and the workspace can be written now. Carry it out.\n\n{}",
        clip_middle(plan, 4 * LONGEST_EXCERPT)
    )
}

pub fn plan_again(wish: &str) -> String {
    format!("The user wants the plan changed: {wish}{PLAN_FIRST}")
}

/// For an agent whose run was parked.
pub fn after_script(script: &CheckReport, files: &[String], checks: &[CheckReport]) -> String {
    let changed = if files.is_empty() { "nothing".into() } else { listed(files, MOST_TESTS) };
    let ending = match script.outcome {
        CheckOutcome::Passed => String::new(),
        _ => format!(" It ended with {}:\n{}\n", script.exit_code, script.output),
    };
    format!("The user's script was tried first and is not enough. It changed {changed}.{ending}{}", failed(checks))
}

pub fn answered(Approval { action, approved, message, .. }: &Approval) -> String {
    let action = action.to_string();
    let action = clip_middle(&action, LONGEST_EXCERPT);
    match approved {
        Some(true) => {
            format!("\nThe user approved `{action}`. Make exactly that call again, unless they now say otherwise.")
        }
        Some(false) => format!("\nThe user refused `{action}`. Go on without it. {message}"),
        None => format!("\n`{action}` has been neither approved nor carried out."),
    }
}

pub fn undone(files: &[String]) -> String {
    format!("\n(The user has undone your last changes to {}.)", clip_middle(&files.join(", "), LONGEST_EXCERPT))
}

pub fn repair(reports: &[CheckReport], remedy: Remedy) -> String {
    let all = |pick: fn(&TestChanges) -> &Vec<String>| {
        listed(&reports.iter().flat_map(|report| pick(&report.tests)).cloned().collect::<Vec<_>>(), MOST_TESTS)
    };
    let mut prompt = String::from(match remedy {
        Remedy::RepairIfWanted => "You broke nothing, but the project's checks still fail.\n",
        _ => "The project's checks fail, so the task is not done. Fix the cause, without weakening the checks.\n",
    });
    let notes = [
        ("These are newly failing", all(|tests| &tests.newly_failing)),
        (FAILED_BEFORE, all(|tests| &tests.still_failing)),
        ("These pass when run alone, so they are flaky or another test spoils them", all(|tests| &tests.flaky)),
    ];
    for (what, names) in notes.into_iter().filter(|(_, names)| !names.is_empty()) {
        let _ = writeln!(prompt, "{what}: {names}");
    }
    prompt + &failed(reports)
}

pub fn review(doubts: &[String]) -> String {
    format!(
        "The checks pass, but that is not enough:\n- {}\nUndo those changes unless the task requires them, and make the code itself right. \
         If the task does require them, keep them and say why.",
        doubts.join("\n- ")
    )
}

/// A check as a terminal would show it.
pub fn transcript(report: &CheckReport) -> String {
    let ending = match report.outcome {
        CheckOutcome::TimedOut => "timed out".to_owned(),
        _ => format!("exit code {}", report.exit_code),
    };
    format!("$ {}\n{}\n[{ending}]\n", report.command, report.output.trim_end())
}

pub fn failed(reports: &[CheckReport]) -> String {
    reports
        .iter()
        .filter(|report| report.outcome != CheckOutcome::Passed)
        .map(|report| format!("\n{}", transcript(report)))
        .collect()
}
