//! `show`: a run on one screen.

use shiftboss_core::text::{count, headline, listed};
use shiftboss_core::{Decision, Event, RunResult, TurnKind};
use shiftboss_store::Run;

use super::progress::{earlier_outcome, outcome, test_changes};
use super::style::{self, FAINT, NOTE, PLAIN, STRONG, indented, paint};
use super::summary::{self, MOST_LISTED};

const MOST_REFUSALS: usize = 5;
const ANSWER_LINES: usize = 8;

/// What has become of a run's work since it ended.
pub struct Standing {
    pub undone: bool,
    pub applied: bool,
    pub changed_since: Vec<String>,
}

#[derive(Default)]
struct Fields(String);

impl Fields {
    fn painted(&mut self, name: &str, value: &str) {
        self.0 += &format!("{} {value}\n", paint(STRONG, format!("{name:10}")));
    }

    fn add(&mut self, name: &str, value: &str) {
        self.painted(name, &style::plain(value));
    }

    fn add_list(&mut self, name: &str, items: &[String]) {
        if !items.is_empty() {
            self.add(name, &listed(items, MOST_LISTED));
        }
    }
}

pub fn explanation(run: &Run, events: &[Event], standing: &Standing) -> String {
    let mut fields = Fields::default();
    fields
        .add("run", &format!("{}, started {} in {}", run.id, style::local_time(run.started_at), run.origin.display()));
    fields.add("task", &run.title);
    course(&mut fields, events);
    let Some(result) = &run.result else {
        fields.painted("status", &paint(NOTE, run.phase.to_string()));
        let next = if run.running || run.has_queue {
            format!("show {} --events", run.id)
        } else {
            format!("continue {}", run.id)
        };
        return fields.0 + &indented(FAINT, &format!("next: shiftboss {next}"), "");
    };
    outcome_of(&mut fields, result, standing);

    let mut text = fields.0;
    let answer: Vec<String> = result.answer.lines().map(|line| headline(line, 300)).collect();
    if !answer.is_empty() {
        let more = if answer.len() > ANSWER_LINES { "\n…" } else { "" };
        text += &format!("\n{}", indented(PLAIN, &(answer[..answer.len().min(ANSWER_LINES)].join("\n") + more), "  "));
    }
    text += &format!("\n{}", summary::verdict(result.status, &result.reason, result.hint.as_deref()));
    let (mut next, id) = (summary::next(result, standing.applied), &run.id);
    if standing.undone {
        text += &format!("{} its changes have been taken back\n", paint(NOTE, "undone:"));
        next = Some(format!("shiftboss undo {id}, to get them back"));
    } else if !standing.changed_since.is_empty() {
        text += &format!(
            "{} these have changed since that verdict: {}\n",
            paint(NOTE, "void:"),
            style::plain(&listed(&standing.changed_since, MOST_LISTED))
        );
        next = Some(format!("shiftboss continue {id}, to check the files as they are now"));
    }
    text + &indented(FAINT, &next.map(|commands| format!("next: {commands}")).unwrap_or_default(), "")
}

fn course(fields: &mut Fields, events: &[Event]) {
    let (mut turns, mut calls, mut refusals, mut route) = (Vec::new(), 0, 0, None);
    for event in events {
        match event {
            Event::ProviderSkipped { provider, reason } => {
                fields.add("skipped", &format!("{provider}: {}", headline(reason, 200)))
            }
            Event::ProviderSelected { provider, model, level, reason } if route.replace(event) != Some(event) => {
                fields.add(
                    "provider",
                    &format!("{provider}, {}, level {level} ({reason})", model.as_deref().unwrap_or("its own model")),
                );
            }
            Event::Baseline { command, outcome, failing, .. } => {
                fields.add("before", &format!("{command}: {}", earlier_outcome(*outcome, failing)))
            }
            Event::TurnStarted { kind, .. } => turns.push(*kind),
            Event::ToolCall { .. } => calls += 1,
            Event::Decision { decision: Decision::Deny, action, reason } => {
                refusals += 1;
                if refusals <= MOST_REFUSALS {
                    fields.add("refused", &format!("{}: {}", headline(&action.to_string(), 60), headline(reason, 200)));
                }
            }
            _ => {}
        }
    }
    let kinds = [(TurnKind::Plan, "plan"), (TurnKind::Repair, "repair"), (TurnKind::Review, "review")];
    let numbers = kinds.map(|(kind, noun)| (turns.iter().filter(|turn| **turn == kind).count(), noun));
    let special: Vec<String> =
        numbers.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)).collect();
    let special = if special.is_empty() { String::new() } else { format!(" ({})", special.join(", ")) };
    fields.add(
        "work",
        &format!("{}{special}, {}, {refusals} refused", count(turns.len(), "turn"), count(calls, "tool call")),
    );
}

fn outcome_of(fields: &mut Fields, result: &RunResult, standing: &Standing) {
    for report in &result.checks {
        fields.painted("check", &format!("{}: {}", style::plain(&report.command), outcome(report)));
        fields.0 += &test_changes(report, &" ".repeat(13));
    }
    fields.add_list("changed", &result.files);
    fields.add_list("tests", &result.tests_changed);
    if let Some(worktree) = &result.worktree {
        fields.add(
            "worktree",
            &format!("{worktree}{}{}", summary::on_branch(result), if standing.applied { ", applied" } else { "" }),
        );
    }
    fields.add_list("commit", result.commit.as_slice());
    if result.accepted {
        fields.add("accepted", "yes");
    }
    fields.add("spent", &summary::spending(result));
}
