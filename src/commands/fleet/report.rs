//! Plans, statuses and pull requests in print.

use std::collections::BTreeMap;
use std::fmt::Write;

use quick_xml::escape::escape;
use serde_json::json;
use shiftboss_core::Status;
use shiftboss_core::text::{code_span, count, headline, listed};
use shiftboss_fleet::{Outcome as Publication, Planned, Published, Roster, Row, Standing, Step};

use super::cli::Format;
use crate::commands::Outcome;
use crate::render::style::{self, FAINT, GOOD, NOTE, PLAIN, paint};
use crate::render::tables::table;
use crate::surroundings::Surroundings;

const LONGEST_REASON: usize = 100;
const MOST_NAMED: usize = 5;

pub fn short(repo: &str) -> &str {
    shiftboss_config::repository_name(repo)
}

pub fn has_several_tasks(rows: &[Row]) -> bool {
    rows.iter().any(|row| row.task != rows[0].task)
}

pub fn label(row: &Row, has_several_tasks: bool) -> String {
    if has_several_tasks { format!("{} ({})", short(&row.repo), row.task) } else { short(&row.repo).to_owned() }
}

pub fn painted(standing: Standing, width: usize) -> String {
    paint(
        if let Standing::Ended(status) = standing { style::of_status(status) } else { FAINT },
        format!("{standing:width$}"),
    )
}

pub fn totals(standings: impl Iterator<Item = Standing>, spent: f64) -> String {
    let tally = Standing::tally(standings);
    let (all, parts) = (
        tally.iter().map(|(_, number)| number).sum(),
        tally.iter().map(|(standing, number)| format!("{number} {standing}")),
    );
    let cost = if spent > 0.0 { format!("; {} known to be spent", dollars(spent)) } else { String::new() };
    format!("{}: {}{cost}", count(all, "task"), Vec::from_iter(parts).join(", "))
}

fn dollars(amount: f64) -> String {
    if amount < 0.1 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

pub fn campaigns(here: &Surroundings) -> Outcome {
    let mut lines = Vec::new();
    for roster in Roster::all(&here.dirs)? {
        let roster = roster?;
        let (campaign, standings) = (&roster.campaign, roster.rows().into_iter().map(|row| row.status));
        if here.json {
            let tasks: BTreeMap<String, usize> = Standing::tally(standings)
                .into_iter()
                .map(|(standing, number)| (standing.to_string(), number))
                .collect();
            style::print_json(
                &json!({"name": campaign.name, "started_at": campaign.started_at, "spent_usd": campaign.spent, "tasks": tasks}),
            );
        } else {
            lines.push([
                campaign.name.clone(),
                style::local_time(campaign.started_at),
                totals(standings, campaign.spent),
            ]);
        }
    }
    match lines.is_empty() {
        true if !here.json => style::say("No campaigns yet. Start one with `shiftboss fleet run FILE`.\n"),
        true => {}
        false => style::print(table(["campaign", "started", "tasks"], lines)),
    }
    Ok(0)
}

pub fn status(roster: &Roster, rows: &[Row], format: Format) {
    let (name, summary) = (&roster.campaign.name, totals(rows.iter().map(|row| row.status), roster.campaign.spent));
    match format {
        Format::Json => rows.iter().for_each(style::print_json),
        Format::Junit => style::print(junit(name, rows)),
        Format::Markdown => style::print(markdown(name, rows, &summary)),
        Format::Table => {
            style::print(table(HEADS, cells(rows)));
            style::say(format!("\n{summary}\n"));
            next_steps(name, rows)
                .for_each(|step| style::say(style::indented(FAINT, &format!("next: shiftboss {step}"), "")));
        }
    }
}

const HEADS: [&str; 7] = ["repository", "status", "provider", "time", "cost", "run", "result"];

fn cells(rows: &[Row]) -> Vec<[String; 7]> {
    let has_several = has_several_tasks(rows);
    let mut places: BTreeMap<&str, Option<&str>> = BTreeMap::new();
    for row in rows {
        places.entry(short(&row.repo)).or_insert(Some(&row.repo)).take_if(|other| *other != row.repo);
    }
    let cells = |row: &Row| {
        let (name, has_ended) = (short(&row.repo), matches!(row.status, Standing::Ended(_)) && row.run.is_some());
        let label = label(row, has_several);
        [
            if places[name].is_some() { label } else { label.replacen(name, &row.repo, 1) },
            format!("{}{}", row.status, if row.accepted { ", accepted" } else { "" }),
            row.provider.clone().unwrap_or_else(|| if row.files.is_empty() { "" } else { "script" }.into()),
            if has_ended { style::duration(row.duration_ms) } else { String::new() },
            row.cost_usd.map(dollars).unwrap_or_default(),
            row.run.clone().unwrap_or_default(),
            row.pull_request
                .clone()
                .or(row.branch.clone().filter(|_| row.is_good()))
                .unwrap_or_else(|| headline(&row.reason, LONGEST_REASON)),
        ]
    };
    rows.iter().map(cells).collect()
}

fn next_steps(name: &str, rows: &[Row]) -> impl Iterator<Item = String> {
    let name = shlex::try_quote(name).unwrap_or_default();
    let has = |statuses: &[Status]| {
        rows.iter().any(|row| !row.accepted && statuses.iter().any(|status| row.status == Standing::Ended(*status)))
    };
    let is_ready =
        |row: &Row| row.pull_request.is_none() && (row.accepted || row.status == Standing::Ended(Status::Verified));
    let is_open = has(&[Status::Interrupted, Status::Unavailable, Status::Waiting])
        || rows.iter().any(|row| row.status == Standing::Pending);
    let steps = [
        (has(&[Status::Waiting]), "inbox".into()),
        (has(&[Status::NeedsReview]), "show RUN, then accept RUN".into()),
        (has(&[Status::Failed, Status::Limit]), format!("fleet retry {name}")),
        (is_open, "fleet run FILE, which goes on where it stopped".into()),
        (rows.iter().any(is_ready), format!("fleet publish {name}")),
    ];
    steps.into_iter().filter_map(|(applies, step)| applies.then_some(step))
}

fn markdown(name: &str, rows: &[Row], summary: &str) -> String {
    let cell = |text: &String| match text {
        _ if text.is_empty() => String::new(),
        _ if text.starts_with("https://") && !text.contains([' ', '<', '>', '|']) => format!("<{text}>"),
        _ => code_span(&style::plain(text)).replace('|', r"\|"),
    };
    let line = |cells: [String; 7]| format!("| {} |\n", cells.each_ref().map(cell).join(" | "));
    let head =
        format!("## {}\n\n{summary}\n\n| {} |\n|{}\n", code_span(name), HEADS.join(" | "), "---|".repeat(HEADS.len()));
    head + &String::from_iter(cells(rows).into_iter().map(line))
}

/// A task fails here exactly when it would keep the exit code from being 0.
fn junit(name: &str, rows: &[Row]) -> String {
    let text = |text: &str| escape(style::plain(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
    let (mut cases, mut counts) = (String::new(), BTreeMap::from([("errors", 0), ("failures", 0), ("skipped", 0)]));
    for row in rows {
        let kind = match row.exit_code() {
            0 if row.is_good() => None,
            0 => Some(("skipped", "skipped")),
            1 => Some(("failure", "failures")),
            _ => Some(("error", "errors")),
        };
        let (repo, task, seconds) = (text(&row.repo), text(&row.task), row.duration_ms as f64 / 1e3);
        let _ = write!(cases, "    <testcase classname=\"{repo}\" name=\"{task}\" time=\"{seconds}\">");
        if let Some((element, counter)) = kind {
            *counts.entry(counter).or_default() += 1;
            let _ = write!(cases, "<{element} message=\"{}: {}\"/>", row.status, text(&row.reason));
        }
        cases += "</testcase>\n";
    }
    let counts: String = counts.iter().map(|(counter, number)| format!(" {counter}=\"{number}\"")).collect();
    let suite =
        format!("  <testsuite name=\"{}\" tests=\"{}\"{counts}>\n{cases}  </testsuite>\n", text(name), rows.len());
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suite}</testsuites>\n")
}

pub fn plan(name: &str, planned: &[Planned]) {
    let row = |task: &Planned| {
        let doers = task.script.then(|| "script".to_owned()).into_iter().chain(task.providers.iter().cloned());
        [
            task.repo.clone(),
            task.needs.as_ref().map_or(task.task.clone(), |need| format!("{}, after {need}", task.task)),
            if task.why.is_empty() { task.step.to_string() } else { format!("{}: {}", task.step, task.why) },
            Vec::from_iter(doers).join(", "),
            task.route.clone(),
            task.checks.as_ref().map_or("found after cloning".into(), |checks| headline(&checks.join("; "), 60)),
        ]
    };
    style::print(table(
        ["repository", "task", "step", "done by", "route", "checks"],
        planned.iter().map(row).collect(),
    ));
    let mut troubles: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for task in planned {
        for key in task
            .problems
            .iter()
            .map(|text| ("problem:", &**text))
            .chain(task.warnings.iter().map(|text| ("warning:", &**text)))
        {
            troubles.entry(key).or_default().push(short(&task.repo).into());
        }
    }
    style::say("\n");
    for ((kind, text), mut repos) in troubles {
        repos.dedup();
        let kind = paint(if kind == "problem:" { style::BAD } else { NOTE }, kind);
        style::say(format!("{kind} {}\n", style::plain(&format!("{}: {text}", listed(&repos, MOST_NAMED)))));
    }
    let number = |step| planned.iter().filter(|task| task.step == step).count();
    let steps = [(Step::Run, "to run"), (Step::Continue, "to continue"), (Step::Redo, "to redo"), (Step::Done, "done")];
    let parts = steps
        .into_iter()
        .filter(|(step, _)| number(*step) > 0)
        .map(|(step, words)| format!("{} {words}", number(step)));
    style::say(style::plain(&format!(
        "{name}: {}: {}\n",
        count(planned.len(), "task"),
        Vec::from_iter(parts).join(", ")
    )));
}

pub fn published(Published { repo, branch, outcome, url, reason, .. }: &Published, is_dry: bool) -> String {
    let (colour, word) = match outcome {
        Publication::Opened => (GOOD, if is_dry { "would open".into() } else { outcome.to_string() }),
        Publication::Updated => (GOOD, if is_dry { "would update".into() } else { outcome.to_string() }),
        Publication::Failed => (style::BAD, outcome.to_string()),
        _ => (PLAIN, outcome.to_string()),
    };
    let rest: Vec<&str> =
        [short(repo), url.as_ref().unwrap_or(branch), reason].into_iter().filter(|part| !part.is_empty()).collect();
    format!("{} {}\n", paint(colour, format!("{word:12}")), style::plain(&rest.join("  ")))
}
