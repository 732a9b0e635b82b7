//! A run in a few lines.

use shiftboss_core::text::{count, headline};
use shiftboss_core::{Decision, Event, RunResult, Status, Usage};
use shiftboss_store::Run;

use super::progress::outcome;
use super::style::{self, FAINT, NOTE, PLAIN, STRONG, indented, paint};

const MOST_LISTED: usize = 10;

pub fn verdict(status: Status, reason: &str, hint: Option<&str>) -> String {
    let status = paint(style::of_status(status), format!("{status}:"));
    let hint = hint.map(|hint| format!("{} {}\n", paint(NOTE, "hint:"), style::plain(hint)));
    format!("{status} {}\n{}", style::plain(reason), hint.unwrap_or_default())
}

pub fn footer(result: &RunResult) -> String {
    let mut lines = Vec::new();
    if result.usage.requests > 0 {
        lines.push(spending(result));
    }
    if !result.files.is_empty() {
        lines.push(format!("changed: {}", listed(&result.files)));
        lines.push(format!("next: shiftboss diff {}", result.run));
    }
    indented(FAINT, &lines.join("\n"), "")
}

pub fn cost(usage: Usage, cost_usd: Option<f64>) -> String {
    let cost = cost_usd.map_or("cost unknown".into(), |cost| format!("${cost:.4}"));
    let cached =
        if usage.cache_read_tokens > 0 { format!(" ({} cached)", usage.cache_read_tokens) } else { String::new() };
    format!(
        "{}, {} tokens in{cached}, {} out, {cost}",
        count(usage.requests as usize, "request"),
        usage.input_tokens,
        usage.output_tokens
    )
}

fn spending(result: &RunResult) -> String {
    format!("{}, {}", cost(result.usage, result.cost_usd), style::duration(result.duration_ms))
}

fn listed(items: &[String]) -> String {
    match items.split_at_checked(MOST_LISTED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}

/// A run that has no result is running, or was killed.
pub fn status_name(run: &Run) -> String {
    run.result
        .as_ref()
        .map_or_else(|| if run.running { "running" } else { "interrupted" }.into(), |result| result.status.to_string())
}

fn started(run: &Run) -> String {
    run.started_at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %R").to_string()
}

pub fn row(run: &Run) -> String {
    let status = paint(
        run.result.as_ref().map_or(NOTE, |result| style::of_status(result.status)),
        format!("{:12}", status_name(run)),
    );
    let provider = run.result.as_ref().and_then(|result| result.provider.as_deref()).unwrap_or("-");
    let project = run.workspace.file_name().unwrap_or_default().to_string_lossy();
    let rest = format!("{provider:10} {:16} {}", headline(&project, 15), headline(&run.title, 50));
    format!("{}  {}  {status} {}\n", run.id, paint(FAINT, started(run)), style::plain(&rest))
}

pub fn explanation(run: &Run, events: &[Event]) -> String {
    let mut text = String::new();
    let mut field = |name: &str, value: String| text += &format!("{} {value}\n", paint(STRONG, format!("{name:10}")));
    let safe = |value: String| style::plain(&value).into_owned();
    field("run", safe(format!("{}, started {} in {}", run.id, started(run), run.workspace.display())));
    field("task", safe(run.title.clone()));
    let (mut turns, mut calls, mut refusals) = (0, 0, 0);
    for event in events {
        match event {
            Event::ProviderSkipped { provider, reason } => {
                field("skipped", safe(format!("{provider}: {}", headline(reason, 200))))
            }
            Event::ProviderSelected { provider, model, level, reason } => {
                field(
                    "provider",
                    safe(format!(
                        "{provider}, {}, level {level} ({reason})",
                        model.as_deref().unwrap_or("its own model")
                    )),
                );
            }
            Event::TurnStarted { .. } => turns += 1,
            Event::ToolCall { .. } => calls += 1,
            Event::Decision { decision: Decision::Deny, action, reason } => {
                refusals += 1;
                if refusals <= MOST_LISTED {
                    field("refused", safe(format!("{}: {}", headline(&action.to_string(), 60), headline(reason, 200))));
                }
            }
            _ => {}
        }
    }
    field("work", format!("{}, {}, {refusals} refused", count(turns, "turn"), count(calls, "tool call")));
    let Some(result) = &run.result else {
        field("status", paint(NOTE, status_name(run)));
        return text;
    };
    for report in &result.checks {
        field("check", format!("{}: {}", style::plain(&report.command), outcome(report)));
    }
    if !result.files.is_empty() {
        field("changed", safe(listed(&result.files)));
    }
    field("spent", spending(result));
    if !result.answer.is_empty() {
        text += &format!("\n{}", indented(PLAIN, &result.answer, "  "));
    }
    let next = if result.files.is_empty() {
        String::new()
    } else {
        indented(FAINT, &format!("next: shiftboss diff {}", run.id), "")
    };
    format!("{text}\n{}{next}", verdict(result.status, &result.reason, result.hint.as_deref()))
}
