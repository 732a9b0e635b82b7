//! A run in a few lines.

use shiftboss_core::text::{count, headline, listed};
use shiftboss_core::{Phase, RunResult, Status, Usage};
use shiftboss_store::Run;

use super::style::{self, FAINT, NOTE, indented, paint};

pub const MOST_LISTED: usize = 10;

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
    lines.extend((!result.files.is_empty()).then(|| format!("changed: {}", listed(&result.files, MOST_LISTED))));
    lines.extend(
        (!result.tests_changed.is_empty())
            .then(|| format!("existing tests changed: {}", listed(&result.tests_changed, MOST_LISTED))),
    );
    lines.extend(result.commit.as_ref().map(|commit| format!("committed: {commit:.12}{}", on_branch(result))));
    lines.extend(next(result, result.applied).map(|commands| format!("next: {commands}")));
    indented(FAINT, &lines.join("\n"), "")
}

pub fn on_branch(result: &RunResult) -> String {
    result.branch.as_ref().map(|branch| format!(" on the branch {branch}")).unwrap_or_default()
}

/// What a person most likely wants to type.
pub fn next(result: &RunResult, is_applied: bool) -> Option<String> {
    let (has_changes, is_elsewhere) = (!result.files.is_empty(), result.worktree.is_some() && !is_applied);
    let then = match result.status {
        Status::Interrupted | Status::Limit | Status::Waiting => Some("continue"),
        Status::Failed | Status::Unavailable if has_changes => Some("continue"),
        Status::NeedsReview if has_changes && !result.accepted => Some("accept"),
        _ => (has_changes && is_elsewhere).then_some("apply"),
    };
    let commands: Vec<String> = has_changes
        .then_some("diff")
        .into_iter()
        .chain(then)
        .map(|command| format!("shiftboss {command} {}", result.run))
        .collect();
    (!commands.is_empty()).then(|| commands.join(", then "))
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

pub fn spending(result: &RunResult) -> String {
    format!("{}, {}", cost(result.usage, result.cost_usd), style::duration(result.duration_ms))
}

pub fn row(run: &Run) -> String {
    let status = paint(
        if let Phase::Ended(status) = run.phase { style::of_status(status) } else { NOTE },
        format!("{:12}", run.phase),
    );
    let provider = run.result.as_ref().map_or(&run.provider, |result| &result.provider).as_deref().unwrap_or("-");
    let project = run.origin.file_name().unwrap_or_default().to_string_lossy();
    let rest = format!("{provider:10} {:16} {}", headline(&project, 15), headline(&run.title, 50));
    format!("{}  {}  {status} {}\n", run.id, paint(FAINT, style::local_time(run.started_at)), style::plain(&rest))
}
