//! A pull request's title, and the evidence in its body. What an agent or a test wrote stays code there, so it mentions
//! nobody and closes nothing.

use std::fmt::Write;

use shiftboss_core::text::{clip_middle, code_span, count, fenced, headline, listed};
use shiftboss_core::{CheckOutcome, RunResult};

use crate::job::Job;

const LONGEST_TITLE: usize = 200;
/// GitHub takes 65,536 characters in all.
const LONGEST_PART: usize = 10_000;
const MOST_NAMED: usize = 30;

pub fn write(campaign: &str, job: &Job, subject: &str) -> (String, String) {
    let (work, result) = (job.progress.work.as_ref().unwrap_or(&job.spec.work), job.result.clone().unwrap_or_default());
    let RunResult { run, status, reason, accepted, doubts, checks, files, answer, provider, tests_changed, .. } =
        &result;
    let spans = |names: &[String]| {
        listed(&Vec::from_iter(names.iter().map(|name| code_span(&headline(name, 200)))), MOST_NAMED)
    };
    let mut evidence =
        format!("**{status}{}**: {}\n\n", if *accepted { ", and accepted" } else { "" }, code_span(reason));
    for check in checks {
        let outcome = if check.outcome == CheckOutcome::Passed { "passes" } else { "fails" };
        let _ = writeln!(evidence, "- {} {outcome} on exactly these files.", code_span(&check.command));
        check.tests.lists().for_each(|(what, tests)| evidence += &format!("  - {what}: {}\n", spans(tests)));
    }
    doubts.iter().for_each(|doubt| evidence += &format!("- To look at: {}\n", code_span(doubt)));
    evidence.extend(
        (!tests_changed.is_empty()).then(|| format!("- Existing tests that were changed: {}\n", spans(tests_changed))),
    );
    let _ = writeln!(evidence, "- {} changed: {}", count(files.len(), "file"), spans(files));

    let mut body =
        work.text.as_ref().map(|task| format!("{}\n\n", clip_middle(task, LONGEST_PART))).unwrap_or_default();
    let _ = write!(body, "### Evidence\n\n{}\n", clip_middle(&evidence, 3 * LONGEST_PART));
    if !answer.trim().is_empty() {
        let _ = writeln!(body, "### The agent's account\n\n{}", fenced(&clip_middle(answer.trim(), LONGEST_PART)));
    }
    let doer = provider.as_deref().map_or("a script".into(), code_span);
    let _ = write!(body, "Made by {doer} in the shiftboss campaign {}, run `{run}`.", code_span(campaign));
    (headline(job.spec.title.as_deref().unwrap_or(subject), LONGEST_TITLE), body)
}
