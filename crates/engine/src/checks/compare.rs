//! Sets two results of one check side by side, test by test.

use std::collections::{HashMap, HashSet};

use shiftboss_core::text::count;
use shiftboss_core::{CheckOutcome, TestChanges};
use shiftboss_testlog::{Outcome, Report, Runner};

use super::Checked;

/// A result names no more in each list.
const MOST_NAMES: usize = 1000;

impl Checked {
    /// The failed tests, or the linter's findings: what identifies each, and its name.
    pub fn failures(&self) -> Vec<(&str, &str)> {
        match &self.log {
            Some(log) => log.failures.iter().map(|failure| (&*failure.name, &*failure.name)).collect(),
            None => self.findings.iter().map(|(key, line)| (&**key, &**line)).collect(),
        }
    }

    pub fn failed_names(&self) -> Vec<String> {
        self.failures().into_iter().take(MOST_NAMES).map(|(_, name)| name.to_owned()).collect()
    }

    pub fn passed(&self) -> bool {
        self.report.outcome == CheckOutcome::Passed
    }

    /// Whether it ran to its end, and all that fails is known by name to have failed before.
    pub fn fails_as_before(&self) -> bool {
        let TestChanges { newly_failing, still_failing, .. } = &self.report.tests;
        self.report.outcome == CheckOutcome::Failed
            && newly_failing.is_empty()
            && !still_failing.is_empty()
            && self.log.as_ref().is_none_or(|log| !log.cut_off && ran_a_test(log))
    }

    pub fn compare_with(&mut self, before: &Self) {
        let mut earlier: HashMap<&str, Vec<&str>> = HashMap::new();
        before.failures().into_iter().for_each(|(key, name)| earlier.entry(key).or_default().push(name));
        let mut changes = TestChanges { flaky: std::mem::take(&mut self.report.tests.flaky), ..TestChanges::default() };
        for (key, name) in self.failures() {
            let is_known = earlier.get_mut(key).and_then(Vec::pop).is_some();
            if is_known { &mut changes.still_failing } else { &mut changes.newly_failing }.push(name.to_owned());
        }
        let gone = earlier.into_values().flatten();
        changes.fixed = match &self.log {
            Some(log) => {
                let outcomes: HashMap<&str, Outcome> =
                    log.tests.iter().map(|(name, outcome)| (&**name, *outcome)).collect();
                let is_whole = !log.cut_off
                    && ran_a_test(log)
                    && !log.failures.iter().any(|failure| log.is_container(&failure.name));
                let is_unnamed = !names_all(log)
                    && before.log.as_ref().is_none_or(|before| ran(log) >= ran(before) || hides_passes(log));
                let passes = |name: &&str| {
                    outcomes.get(name).map_or(is_whole && (is_unnamed || log.is_container(name)), |outcome| {
                        *outcome == Outcome::Passed
                    })
                };
                gone.filter(passes).map(String::from).collect()
            }
            None if before.log.is_none() && (self.passed() || !self.findings.is_empty()) => {
                gone.map(String::from).collect()
            }
            None => Vec::new(),
        };
        changes.fixed.sort();
        self.report.tests = changes;
        // A run that broke off has left out many, and fails for that.
        if self.passed() || self.fails_as_before() {
            let gone = self.no_longer_run(before);
            self.report.tests.fixed.retain(|name| !gone.contains(name));
            self.report.tests.no_longer_run = gone;
        }
        let TestChanges { fixed, newly_failing, still_failing, .. } = &mut self.report.tests;
        [fixed, newly_failing, still_failing].into_iter().for_each(|names| names.truncate(MOST_NAMES));
    }

    /// By name where the runner gives names, and otherwise by number. A test that moved to another file still runs.
    pub fn no_longer_run(&self, before: &Self) -> Vec<String> {
        let (Some(before), nothing) = (&before.log, Report::default()) else { return Vec::new() };
        let now = self.log.as_ref().unwrap_or(&nothing);
        let has_run = |(_, outcome): &&(String, Outcome)| *outcome != Outcome::Skipped;
        let names = |log: &'_ Report| -> HashSet<String> {
            log.tests.iter().filter(has_run).map(|(name, _)| name.clone()).collect()
        };
        let (ran_before, ran_now) = (names(before), names(now));
        let mut newcomers: HashMap<&str, usize> = HashMap::new();
        ran_now.difference(&ran_before).for_each(|name| *newcomers.entry(own_name(now, name)).or_default() += 1);
        let is_comparable = |name: &str| {
            if hides_passes(now) { before.is_container(name) } else { names_all(now) && !before.is_container(name) }
        };
        let mut missing: Vec<String> = before
            .tests
            .iter()
            .filter(has_run)
            .map(|(name, _)| name.clone())
            .filter(|name| !ran_now.contains(name) && is_comparable(name))
            .collect();
        missing.retain(|name| match newcomers.get_mut(own_name(before, name)) {
            Some(left @ 1..) => {
                *left -= 1;
                false
            }
            _ => true,
        });
        let is_by_name = names_all(before) && names_all(now) && ran_a_test(now) || hides_passes(now);
        if let unnamed @ 1.. = ran(before).saturating_sub(ran(now) + missing.len())
            && !is_by_name
        {
            missing.push(format!("{} that the runner does not name", count(unnamed, "test")));
        }
        missing.extend(
            before.failures.iter().map(|failure| failure.name.clone()).filter(|name| self.ran_nothing_of(name)),
        );
        missing.dedup();
        missing.truncate(MOST_NAMES);
        missing
    }

    /// Whether `name` is a file or a package that does not fail, and yet had none of its tests run.
    fn ran_nothing_of(&self, name: &str) -> bool {
        let Some(log) = self.log.as_ref().filter(|log| log.is_container(name)) else { return false };
        let outcome = log.tests.iter().find(|(known, _)| known == name).map(|(_, outcome)| *outcome);
        let start = match log.runners[..] {
            [Runner::Pytest] if names_all(log) && outcome != Some(Outcome::Failed) => format!("{name}::"),
            [Runner::Go] if self.report.command.contains(" -v") && outcome == Some(Outcome::Passed) => {
                format!("{name} ")
            }
            _ => return false,
        };
        !log.tests.iter().any(|(test, outcome)| test.starts_with(&start) && *outcome != Outcome::Skipped)
    }
}

pub fn ran_a_test(log: &Report) -> bool {
    log.counts.passed > 0 || hides_passes(log) || log.failures.iter().any(|failure| !log.is_container(&failure.name))
}

fn ran(log: &Report) -> usize {
    log.counts.passed as usize + log.failures.len()
}

/// Without `-v`, Go says only which packages pass.
fn hides_passes(log: &Report) -> bool {
    log.runners == [Runner::Go]
        && log.counts.passed == 0
        && log.tests.iter().any(|(_, outcome)| *outcome == Outcome::Passed)
}

/// Two tests may have one name, so not quite all is enough.
fn names_all(log: &Report) -> bool {
    let named = log.tests.iter().filter(|(name, outcome)| {
        *outcome == Outcome::Passed && (log.runners == [Runner::Node] || !log.is_container(name))
    });
    !hides_passes(log) && named.count() * 10 >= log.counts.passed as usize * 9
}

/// A test's name without its file, class and parameters, which may be random.
pub fn own_name<'a>(log: &Report, name: &'a str) -> &'a str {
    let before = |text: &'a str, mark: char| text.split(mark).next().unwrap_or(text);
    let after = |text: &'a str, mark: &str| text.rsplit(mark).next().unwrap_or(text);
    match log.runners.first() {
        Some(Runner::Pytest) => after(before(name, '['), "::"),
        Some(Runner::Cargo | Runner::Nextest) => after(after(name, " "), "::"),
        Some(Runner::Go) => before(name.split_once(' ').map_or(name, |(_, test)| test), '/'),
        Some(Runner::Unittest | Runner::Junit) => after(before(name, '['), "."),
        _ => after(name, " > "),
    }
}

#[cfg(test)]
mod tests {
    use shiftboss_core::CheckReport;

    use super::*;

    fn checked(output: &str) -> Checked {
        let log = shiftboss_testlog::parse(output.as_bytes());
        let outcome = if log.as_ref().is_some_and(|log| !log.failures.is_empty()) {
            CheckOutcome::Failed
        } else {
            CheckOutcome::Passed
        };
        let (name, command, output, tests) = Default::default();
        Checked {
            report: CheckReport { name, command, outcome, exit_code: 0, duration_ms: 0, output, tests },
            log,
            findings: Vec::new(),
            obstacle: None,
        }
    }

    fn cargo(tests: &[(&str, &str)]) -> Checked {
        let with = |word| tests.iter().filter(|(_, outcome)| *outcome == word).count();
        let lines: String = tests.iter().map(|(name, outcome)| format!("test {name} ... {outcome}\n")).collect();
        checked(&format!(
            "running {} tests\n{lines}\ntest result: ok. {} passed; {} failed; {} ignored; 0 measured; 0 filtered out; finished in 0.00s\n",
            tests.len(),
            with("ok"),
            with("FAILED"),
            with("ignored")
        ))
    }

    fn changes(before: &Checked, mut now: Checked) -> Vec<String> {
        now.compare_with(before);
        now.report.tests.lists().map(|(what, names)| format!("{what}: {}", names.join(" "))).collect()
    }

    #[test]
    fn tests_are_followed_by_name() {
        let before = cargo(&[("a", "FAILED"), ("b", "FAILED"), ("c", "ok"), ("x::d", "ok")]);
        assert_eq!(
            changes(&before, cargo(&[("a", "ok"), ("b", "FAILED"), ("c", "FAILED")])),
            ["fixed: a", "newly failing: c", "still failing: b"]
        );
        assert_eq!(
            changes(&before, cargo(&[("a", "ok"), ("b", "ignored"), ("new", "ok"), ("y::d", "ok")])),
            ["fixed: a", "no longer run: b c"]
        );
        assert_eq!(changes(&before, checked("all is well")), ["no longer run: a b c x::d"]);
    }

    #[test]
    fn without_names_they_are_counted() {
        let unittest = |number| {
            checked(&format!("{}\n{}\nRan {number} tests in 0.001s\n\nOK\n", ".".repeat(number), "-".repeat(70)))
        };
        assert_eq!(changes(&unittest(5), unittest(3)), ["no longer run: 2 tests that the runner does not name"]);
        assert_eq!(changes(&unittest(5), unittest(6)), [""; 0]);

        let failing = checked("--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tshop/a\t0.01s\nok  \tshop/b\t0.01s\n");
        assert_eq!(changes(&failing, checked("ok  \tshop/a\t0.01s\nok  \tshop/b\t0.01s\n")), ["fixed: shop/a TestA"]);
        assert!(
            changes(&failing, checked("ok  \tshop/a\t0.01s\n?   \tshop/b\t[no test files]\n"))
                .contains(&"no longer run: shop/b".into())
        );
    }

    #[test]
    fn code_that_still_does_not_build_is_no_earlier_failure() {
        let broken = || {
            checked(
                "   Compiling shop v0.1.0\nerror[E0308]: mismatched types\n\nerror: could not compile `shop` (lib test) due to 1 previous error\n",
            )
        };
        let mut again = broken();
        again.compare_with(&broken());
        assert!(!again.fails_as_before() && !again.report.tests.still_failing.is_empty());
        assert_eq!(changes(&broken(), cargo(&[("a", "ok")])), ["fixed: shop (lib test)"]);
    }
}
