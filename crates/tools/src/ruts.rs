//! Notices an agent that gets nowhere: the same call again and again, or repairs that leave the same error.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{LazyLock, Mutex};

use regex::Regex;
use shiftboss_core::text::headline;
use shiftboss_core::{ToolCall, ToolOutput};

use crate::lint::Touched;
use crate::lock;
use crate::specs::EDITORS;

/// After the first time.
pub const MOST_REPEATS: u32 = 3;
const LONGEST_CYCLE: usize = 3;

#[derive(Default)]
pub struct Ruts(Mutex<State>);

#[derive(Default)]
struct State {
    /// Several calls of one answer were all made before the model saw a result, so they count once.
    answer: u64,
    /// Fingerprints of the latest calls with their results, and the answers that they were in.
    calls: VecDeque<(u64, u64)>,
    /// By error: how often it has come back, and in which answer it last did.
    errors: HashMap<Error, (u32, u64)>,
    /// Since the tests last ran, and before that.
    edited: Vec<Touched>,
    edited_before: Vec<Touched>,
    /// The call under way ran tests, whose timings say nothing.
    has_tested: bool,
    worst: Option<Rut>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Error {
    Edit(String),
    Lint(String),
    Tests(u64),
}

pub struct Rut {
    repeats: u32,
    pub description: String,
}

impl Rut {
    /// Otherwise it is one short of that.
    pub fn is_final(&self) -> bool {
        self.repeats >= MOST_REPEATS
    }
}

impl Ruts {
    pub fn model_answered(&self) {
        lock(&self.0).answer += 1;
    }

    pub fn forget(&self) {
        *lock(&self.0) = State::default();
    }

    /// Takes in a finished call, and returns the rut that it deepened, if that is deep enough to speak of.
    pub fn after(&self, call: &ToolCall, output: &ToolOutput) -> Option<Rut> {
        let mut state = lock(&self.0);
        if EDITORS.contains(&call.name.as_str()) && !output.ok {
            let error = headline(output.text.trim_start_matches("Error: "), 200);
            let kind = error.split(" (lines ").next().unwrap_or_default().to_owned();
            state.met(Error::Edit(kind), error.split(". ").next().unwrap_or_default());
        }
        // Waiting for a job is meant to be repeated.
        if call.name != "poll_command" {
            state.called(call, output);
        }
        state.worst.take().filter(|rut| rut.repeats + 1 >= MOST_REPEATS)
    }

    pub(crate) fn edited(&self, touched: Vec<Touched>) {
        let mut state = lock(&self.0);
        state.edited.extend(touched);
        state.errors.retain(|error, _| !matches!(error, Error::Edit(_)));
    }

    /// A finding that an edit of its line brought or left.
    pub(crate) fn linted(&self, key: &str, finding: &str, is_new: bool) {
        let (mut state, error) = (lock(&self.0), Error::Lint(key.to_owned()));
        if is_new {
            state.errors.remove(&error);
        }
        state.met(error, &headline(finding, 200));
    }

    /// Failures that stay while the agent works on other lines may be no part of its task, and do not count.
    pub fn tested(&self, failures: Option<&str>) {
        let state = &mut *lock(&self.0);
        let (error, edited) = (failures.map(|text| Error::Tests(fingerprint(text))), std::mem::take(&mut state.edited));
        state.has_tested = true;
        let is_known = error.as_ref().is_some_and(|error| state.errors.contains_key(error));
        if is_known && edited.is_empty() {
            return;
        }
        let moved_on = !state.edited_before.is_empty()
            && !edited.iter().all(|new| state.edited_before.iter().any(|old| old.meets(new)));
        state.errors.retain(|known, _| !matches!(known, Error::Tests(_)) || is_known && !moved_on);
        state.edited_before = if is_known { edited } else { Vec::new() };
        if let Some(error) = error {
            state.met(error, "the tests fail in the same way");
        }
    }
}

impl State {
    fn met(&mut self, error: Error, what: &str) {
        let (repeats, answer) = self.errors.entry(error).or_insert((0, self.answer));
        if std::mem::replace(answer, self.answer) != self.answer {
            *repeats += 1;
            let repeats = *repeats;
            self.note(Rut { repeats, description: format!("{repeats} repairs left the same error: {what}") });
        }
    }

    fn called(&mut self, call: &ToolCall, output: &ToolOutput) {
        let result = if std::mem::take(&mut self.has_tested) { fingerprint(&output.text) } else { hash(&output.text) };
        let this = (result ^ hash(&(&call.name, call.arguments.to_string())), self.answer);
        if self.calls.front() == Some(&this) {
            return;
        }
        self.calls.push_front(this);
        self.calls.truncate(LONGEST_CYCLE * (MOST_REPEATS as usize + 1));
        for period in 1..=LONGEST_CYCLE {
            let pairs = self.calls.iter().zip(self.calls.iter().skip(period));
            let repeats = (pairs.take_while(|(new, old)| new.0 == old.0 && new.1 != old.1).count() / period) as u32;
            let description =
                format!("`{}` was called {} times with the same arguments and the same result", call.name, repeats + 1);
            self.note(Rut { repeats, description });
        }
    }

    fn note(&mut self, rut: Rut) {
        if self.worst.as_ref().is_none_or(|worst| worst.repeats < rut.repeats) {
            self.worst = Some(rut);
        }
    }
}

/// The same for two outputs that differ only in durations, addresses, line numbers and the numbers of their logs.
pub fn fingerprint(output: &str) -> u64 {
    static UNSTEADY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)[0-9.]+ ?m?s\b|0x[0-9a-f]+|(:|line |[lL]og |duration_ms:? )[0-9.]+").expect("it is valid")
    });
    hash(&UNSTEADY.replace_all(output, ""))
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// One character for each step: `.` for nothing, `!` for a warning and `X` for a stop.
    fn marks(steps: &[&str], per_answer: usize) -> String {
        let ruts = Ruts::default();
        let mark = |(place, step): (usize, &&str)| {
            if place % per_answer == 0 {
                ruts.model_answered();
            }
            let (name, text) = step.split_once(' ').unwrap();
            match name {
                "write_file" => ruts.edited(vec![Touched::by("a".as_ref(), &format!("\n\n@@ -1 +{text} @@\n+x"))]),
                "run_tests" => ruts.tested(Some(text)),
                _ => {}
            }
            let arguments = json!(EDITORS.contains(&name).then_some(place));
            let output = ToolOutput { ok: name != "edit_file", text: text.into() };
            ruts.after(&ToolCall { id: String::new(), name: name.into(), arguments }, &output)
                .map_or('.', |rut| if rut.is_final() { 'X' } else { '!' })
        };
        steps.iter().enumerate().map(mark).collect()
    }

    #[test]
    fn a_repeated_call_or_cycle_is_warned_of_and_then_stopped() {
        assert_eq!(marks(&["run_tests 1.2s", "run_tests 0.9s", "run_tests 1s", "run_tests 31 ms"], 1), "..!X");
        assert_eq!(marks(&["grep a", "search b"].repeat(4), 1), ".....!!X");
        assert_eq!(marks(&["grep 4 ms", "grep 3 ms", "grep 2 ms", "grep 1 ms"], 1), "....");
        assert_eq!(marks(&["poll_command running"; 5], 1), ".....");
        assert_eq!(marks(&["edit_file miss"; 5], 5), ".....");
    }

    #[test]
    fn three_failed_repairs_of_one_error_stop_it_and_progress_does_not() {
        assert_eq!(
            marks(&["edit_file miss", "read_file a", "edit_file miss", "edit_file miss", "edit_file miss"], 1),
            "...!X"
        );
        assert_eq!(marks(&["edit_file miss", "edit_file miss", "write_file 7"].repeat(2), 1), "......");
        assert_eq!(marks(&["run_tests failed", "write_file 7"].repeat(4), 1), "....!.X.");
        let elsewhere = [10, 20, 30, 40].map(|line| ["run_tests failed".to_owned(), format!("write_file {line}")]);
        assert_eq!(marks(&elsewhere.iter().flatten().map(String::as_str).collect::<Vec<_>>(), 1), "........");
    }
}
