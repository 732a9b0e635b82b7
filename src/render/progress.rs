//! A run's events, as a person follows them.

use shiftboss_core::text::{count, headline, listed};
use shiftboss_core::{BackgroundState, CheckOutcome, CheckReport, Decision, Event, Status, TurnKind};

use super::style::{self, ACCENT, BAD, FAINT, GOOD, NOTE, PLAIN, STRONG, indented, paint};
use super::summary;

const DIFF_LINES: usize = 80;
const OUTPUT_LINES: usize = 4;
const FAILURE_LINES: usize = 12;

#[derive(Default)]
pub struct Progress {
    /// The model's text has been shown as it came, so the whole message need not be.
    streamed: bool,
    mid_line: bool,
    /// The tool call under way was refused, and that has been said.
    refused: bool,
}

impl Progress {
    pub fn render(&mut self, event: &Event) -> String {
        let text = match event {
            Event::TextDelta { text } => {
                (self.streamed, self.mid_line) = (true, !text.ends_with('\n'));
                return style::plain(text).into_owned();
            }
            Event::Usage { .. } | Event::EditDelta { .. } => return String::new(),
            Event::Message { .. } if std::mem::take(&mut self.streamed) => String::new(),
            Event::Message { text } => indented(PLAIN, text, ""),
            Event::Decision { decision: Decision::Deny, reason, .. } => {
                self.refused = true;
                format!("  {} {}\n", paint(BAD, "refused:"), style::plain(reason))
            }
            Event::ToolResult { ok: false, .. } if std::mem::take(&mut self.refused) => String::new(),
            other => stateless(other),
        };
        if std::mem::take(&mut self.mid_line) { format!("\n{text}") } else { text }
    }
}

fn stateless(event: &Event) -> String {
    let labelled = |style, label: &str, text: &str| format!("{} {}\n", paint(style, label), style::plain(text));
    match event {
        Event::RunStarted { run, workspace, sandbox, .. } => {
            indented(FAINT, &format!("run {run} in {} (sandbox: {sandbox})", workspace.display()), "")
        }
        Event::ProviderSkipped { provider, reason } => labelled(NOTE, &format!("skipping {provider}:"), reason),
        Event::ProviderSelected { provider, model, reason, .. } => {
            let model = model.as_ref().map(|model| format!(" with {model}")).unwrap_or_default();
            format!("{}{} {}\n", paint(STRONG, provider), style::plain(&model), paint(FAINT, format!("({reason})")))
        }
        Event::Context { files } if !files.is_empty() => indented(FAINT, &format!("context: {}", files.join(", ")), ""),
        Event::TurnStarted { kind: TurnKind::Repair, turn, .. } => {
            labelled(NOTE, &format!("turn {turn}:"), "the failures go back for repair")
        }
        Event::TurnStarted { kind: TurnKind::Review, turn, .. } => {
            labelled(NOTE, &format!("turn {turn}:"), "the agent is asked to undo what the task does not require")
        }
        Event::TurnStarted { kind: TurnKind::Plan, .. } => indented(FAINT, "planning; nothing can be changed yet", ""),
        Event::UserMessage { text } => format!("\n{}", indented(STRONG, text, "› ")),
        Event::ToolCall { name, arguments, .. } => {
            let room = style::width().map_or(160, |width| width.saturating_sub(name.len() + 3).max(10));
            labelled(
                ACCENT,
                &format!("> {name}"),
                &style::fitted(&headline(shiftboss_core::subject_of(arguments), 160), room),
            )
        }
        // An edit's first lines say what it did, which the diff has shown.
        Event::ToolResult { ok: true, output, .. } if let Some(at) = output.find("\nNew findings of ") => {
            indented(FAINT, &output[at + 1..].lines().take(FAILURE_LINES).collect::<Vec<_>>().join("\n"), "  ")
        }
        Event::ToolResult { ok: false, output, .. } if output.starts_with("Error: ") => indented(
            FAINT,
            &output.lines().take(2).map(|line| headline(line, 300)).collect::<Vec<_>>().join("\n"),
            "  ",
        ),
        Event::ToolResult { name, ok, output, .. } if !ok || name.starts_with("run_") => tail(output, OUTPUT_LINES),
        Event::Diff { patch, .. } => style::diff(patch, "  ", DIFF_LINES),
        Event::Background { state, processes } => {
            let what = count(processes.len(), "background process");
            let line = match state {
                BackgroundState::Waiting => format!("waiting for {what}:"),
                BackgroundState::Finished => "the background work finished".into(),
                BackgroundState::Terminated => format!("terminated {what}:"),
            };
            indented(NOTE, &line, "") + &indented(PLAIN, &processes.join("\n"), "  ")
        }
        Event::Baseline { command, outcome, failing, .. } => {
            indented(FAINT, &format!("before the run, `{command}` {}", earlier_outcome(*outcome, failing)), "")
        }
        Event::CheckStarted { name, command } => {
            let label = match name.as_str() {
                "setup" => "set-up:",
                "if" => "if:",
                "script" => "script:",
                "rerun" => "again:",
                "original" => "with the original tests:",
                "control" => "with the changed ones:",
                _ => "check:",
            };
            labelled(STRONG, label, command)
        }
        Event::CheckFinished(report) if report.outcome == CheckOutcome::Passed => {
            format!("  {}\n{}", outcome(report), test_changes(report, "  "))
        }
        Event::CheckFinished(report) => {
            format!("{}  {}\n{}", tail(&report.output, FAILURE_LINES), outcome(report), test_changes(report, "  "))
        }
        Event::Race { entrants } => format!("\n{}", super::tables::race(entrants)),
        Event::Notice { text } => labelled(NOTE, "note:", text),
        Event::Answered { status: Status::Unchanged, hint: None, .. } => String::new(),
        Event::Answered { status, reason, hint, .. } => summary::verdict(*status, reason, hint.as_deref()),
        Event::Result(result) => {
            format!(
                "\n{}{}",
                summary::verdict(result.status, &result.reason, result.hint.as_deref()),
                summary::footer(result)
            )
        }
        _ => String::new(),
    }
}

fn tail(output: &str, most: usize) -> String {
    let width = style::width().map_or(300, |width| width.saturating_sub(2).max(20));
    let mut lines: Vec<String> =
        output.trim_end().lines().rev().take(most).map(|line| style::fitted(line, width)).collect();
    lines.reverse();
    indented(FAINT, &lines.join("\n"), "  ")
}

pub fn outcome(report: &CheckReport) -> String {
    let word = match report.outcome {
        CheckOutcome::Passed => paint(GOOD, "passed"),
        CheckOutcome::Failed => paint(BAD, format!("failed with exit code {}", report.exit_code)),
        CheckOutcome::TimedOut => paint(BAD, "timed out"),
        CheckOutcome::CannotStart => paint(BAD, "could not start"),
    };
    format!("{word} {}", paint(FAINT, format!("({})", style::duration(report.duration_ms))))
}

pub fn test_changes(report: &CheckReport, indent: &str) -> String {
    report
        .tests
        .lists()
        .map(|(what, names)| indented(PLAIN, &format!("{what}: {}", listed(names, summary::MOST_LISTED)), indent))
        .collect()
}

pub fn earlier_outcome(outcome: CheckOutcome, failing: &[String]) -> String {
    match outcome {
        CheckOutcome::Passed => "passed".into(),
        CheckOutcome::Failed if failing.is_empty() => "failed".into(),
        CheckOutcome::Failed => format!("failed: {}", listed(failing, 3)),
        CheckOutcome::TimedOut => "timed out".into(),
        CheckOutcome::CannotStart => "could not start".into(),
    }
}
