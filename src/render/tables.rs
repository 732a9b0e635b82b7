//! Runs side by side.

use shiftboss_core::RunResult;
use shiftboss_engine::Stats;
use unicode_width::UnicodeWidthStr;

use super::style::{self, STRONG, paint};

pub fn race(entrants: &[RunResult]) -> String {
    let row = |result: &RunResult| {
        [
            result.provider.clone().unwrap_or_default(),
            result.status.to_string(),
            style::duration(result.duration_ms),
            result.usage.requests.to_string(),
            dollars(result.cost_usd),
            result.files.len().to_string(),
            result.run.clone(),
        ]
    };
    table(["provider", "status", "time", "requests", "cost", "files", "run"], entrants.iter().map(row).collect())
}

pub fn stats(all: &[Stats]) -> String {
    let row = |stats: &Stats| {
        [
            stats.provider.clone(),
            stats.label.clone().unwrap_or_else(|| "(all)".into()),
            stats.runs.to_string(),
            stats.verified_rate.map_or("-".into(), |rate| format!("{:.0}%", rate * 100.0)),
            stats.seconds_per_verified.map_or("-".into(), |seconds| style::duration((seconds * 1e3) as u64)),
            if stats.verified == 0 { "-".into() } else { dollars(stats.usd_per_verified) },
        ]
    };
    table(
        ["provider", "label", "runs", "verified", "time per verified", "cost per verified"],
        all.iter().map(row).collect(),
    )
}

fn dollars(cost: Option<f64>) -> String {
    cost.map_or("unknown".into(), |cost| format!("${cost:.4}"))
}

pub fn table<const N: usize>(heads: [&str; N], rows: Vec<[String; N]>) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).fold(heads[at].len(), usize::max));
    let line = |cells: &[String; N]| {
        let padded: String = cells
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())))
            .collect();
        style::plain(padded.trim_end()).into_owned()
    };
    format!(
        "{}\n{}",
        paint(STRONG, line(&heads.map(String::from))),
        rows.iter().map(|row| line(row) + "\n").collect::<String>()
    )
}
