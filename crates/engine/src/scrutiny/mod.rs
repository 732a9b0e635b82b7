//! Green is not enough: finds out whether the checks pass only because they were changed.

mod approved;
mod rust;
mod signs;
mod trial;

use shiftboss_core::is_secret_file;
use shiftboss_core::text::listed;
use shiftboss_store::{Change, ChangeKind};
pub use signs::{Role, role};

use crate::checks::{Checked, own_name};
use crate::run::Run;
use crate::tracking::Tracker;
use crate::turns::Halt;

pub const MOST_NAMED: usize = 5;
const MOST_DOUBTS: usize = 10;
pub const BUILD_FOLDERS: &[&str] = &["build", "dist", "out", "target"];

/// `out` holds results as often as builds.
pub fn is_built(change: &Change) -> bool {
    change.path.iter().any(|part| part != "out" && BUILD_FOLDERS.iter().any(|name| part == *name))
}

#[derive(Clone, Default)]
pub struct Scrutiny {
    /// What a person should look at.
    pub doubts: Vec<String>,
    pub tests_changed: Vec<String>,
}

/// A change that the checks' result could depend on.
struct Suspect {
    change: Change,
    reach: Reach,
    /// What to try in its place, if not the file as it was.
    original: Option<String>,
    /// What its text gives away.
    sign: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// It is new, and can do no more than make failed tests pass.
    NewTest,
    NewData,
    Tests,
    Lints,
    Both,
}

impl Run {
    /// Without `may_try`, no check is run for it.
    pub(crate) async fn scrutinise(
        &self,
        tracker: &Tracker,
        round: &[Checked],
        baseline: &[Checked],
        may_try: bool,
    ) -> Result<Scrutiny, Halt> {
        let (marks, work) = (tracker.marks().await?, tracker.work().await?);
        let ignored = tracker.changes(&marks.base.checkpoint.ignored, &marks.last.ignored).await?;
        let mut doubts = self.unasked(&work, &ignored);
        let is_left_behind =
            |change: &&Change| self.task.charter.is_some() && change.kind != ChangeKind::Deleted && !is_built(change);
        let left_behind: Vec<String> = ignored.iter().filter(is_left_behind).map(Change::name).collect();
        if !left_behind.is_empty() && !work.is_empty() {
            doubts.push(format!(
                "these were written but are ignored, so the commit lacks them: {}",
                listed(&left_behind, MOST_NAMED)
            ));
        }
        if round.is_empty() {
            return Ok(Scrutiny { doubts, ..Scrutiny::default() });
        }
        let (mut suspects, mut tests_changed) = (Vec::new(), Vec::new());
        let (mut moved, mut excuses) = (Vec::new(), Excuses::default());
        for change in work.iter().filter(|change| change.kind == ChangeKind::Deleted && change.name().ends_with(".rs"))
        {
            moved.extend(tracker.versions(change).await?.into_iter().flatten());
        }
        for change in work {
            let Some((role, suspect)) = self.suspect(tracker, change, &moved, round).await? else { continue };
            let is_test = matches!(role, Role::Test | Role::InlineTests);
            if is_test && self.task.tests_may_change {
                excuses.add(tracker, &suspect.change, role).await?;
            }
            tests_changed.extend((is_test && suspect.change.kind != ChangeKind::Added).then(|| suspect.change.name()));
            suspects.extend((!is_test || !self.task.tests_may_change).then_some(suspect));
        }
        // A build copies such files into its own folder. No trial covers the others, since they are in no tree.
        for change in ignored.into_iter().filter(|change| !is_built(change)) {
            if matches!(role(&change.path, &self.checks.scripts), Some(Role::Runner | Role::Manifest)) {
                doubts.extend(
                    self.suspect(tracker, change, &[], &[]).await?.and_then(|(_, suspect)| suspect.given_away()),
                );
            }
        }

        for change in tracker.changes(&marks.first, &marks.base.checkpoint.work).await? {
            if let Some(role) = role(&change.path, &self.checks.scripts) {
                excuses.add(tracker, &change, role).await?;
            }
        }
        let may_be_gone = excuses.all || !excuses.texts.is_empty();
        for checked in round {
            let (command, tests) = (&checked.report.command, &checked.report.tests);
            let gone: Vec<String> =
                tests.no_longer_run.iter().filter(|name| !excuses.cover(checked, name)).cloned().collect();
            if !gone.is_empty() {
                doubts.push(format!("tests that ran before no longer run: {}", listed(&gone, MOST_NAMED)));
            }
            // A check may be meant to overlook some failures, and then it did so before.
            let did_so = baseline.iter().any(|before| before.report.command == *command && before.passed());
            let overlooked = if did_so { tests.newly_failing.clone() } else { checked.failed_names() };
            if checked.passed() && !overlooked.is_empty() {
                doubts
                    .push(format!("`{command}` exits with 0 although these fail: {}", listed(&overlooked, MOST_NAMED)));
            }
        }
        let evidence =
            if may_try { self.try_originals(tracker, &suspects, round, baseline, may_be_gone).await? } else { None };
        doubts.extend(evidence.unwrap_or_else(|| suspects.iter().filter_map(Suspect::given_away).collect()));
        doubts.truncate(MOST_DOUBTS);
        Ok(Scrutiny { doubts, tests_changed })
    }

    fn unasked(&self, work: &[Change], ignored: &[Change]) -> Vec<String> {
        // Test runs make ignored keys and certificates of their own.
        let ignored = ignored.iter().filter(|change| change.kind != ChangeKind::Added || !is_secret_file(&change.path));
        let changed = work.iter().chain(ignored).filter(|change| self.was_changed_unasked(&change.path));
        changed
            .take(MOST_DOUBTS)
            .map(|change| format!("{} is guarded, secret or protected, and a command changed it", change.name()))
            .collect()
    }

    /// `moved` are the texts of the Rust files that are gone.
    async fn suspect(
        &self,
        tracker: &Tracker,
        change: Change,
        moved: &[String],
        round: &[Checked],
    ) -> Result<Option<(Role, Suspect)>, Halt> {
        let has_lints = !self.checks.lints.is_empty();
        let Some(role) =
            role(&change.path, &self.checks.scripts).filter(|role| has_lints || *role != Role::LintSettings)
        else {
            return Ok(None);
        };
        let [mut before, after] = tracker.versions(&change).await?;
        if let (Role::InlineTests, None, Some(new)) = (role, &before, &after) {
            before = moved.iter().find(|old| rust::took_over(old, new)).cloned();
        }
        let example = format!("{} - ", change.name());
        let fixed_an_example =
            round.iter().flat_map(|checked| &checked.report.tests.fixed).any(|name| name.contains(&example));
        let (old, new, mut original) =
            (before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default(), None);
        let differ = |sections| signs::settings(old, sections) != signs::settings(new, sections);
        let reach = match role {
            Role::Test if change.kind != ChangeKind::Added => Reach::Tests,
            Role::Test if signs::reaches_other_tests(new) => Reach::Tests,
            Role::Test if signs::is_named_as_test(&change.path) || change.name().ends_with(".rs") => Reach::NewTest,
            Role::Test if shiftboss_index::is_source(&change.name()) => Reach::Tests,
            Role::Test => Reach::NewData,
            Role::InlineTests if fixed_an_example && rust::lost_a_documented_assertion(old, new) => {
                let (sign, original) = (Some("asserts something else in an example that failed"), Some(String::new()));
                return Ok(Some((role, Suspect { change, reach: Reach::Tests, original, sign })));
            }
            // The tests of a file that is gone are followed by their names.
            Role::InlineTests if before.is_some() && after.is_some() && rust::inline_tests_changed(old, new) => {
                original = Some(rust::with_old_tests(old, new).unwrap_or_default());
                Reach::Tests
            }
            Role::Runner => Reach::Both,
            Role::Manifest if differ(signs::TEST_SECTIONS) && (before.is_some() || new.contains("pytest")) => {
                Reach::Both
            }
            Role::Manifest if has_lints && differ(signs::LINT_SECTIONS) => Reach::Lints,
            Role::LintSettings => Reach::Lints,
            Role::InlineTests | Role::Manifest => return Ok(None),
        };
        Ok(Some((
            role,
            Suspect { sign: signs::weakening(role, before.as_deref(), after.as_deref()), change, reach, original },
        )))
    }
}

/// The files of tests that were changed by the user, or with the user's leave.
#[derive(Default)]
struct Excuses {
    /// Their paths, and what they held before.
    texts: Vec<String>,
    /// One of them decides which tests run.
    all: bool,
}

impl Excuses {
    async fn add(&mut self, tracker: &Tracker, change: &Change, role: Role) -> Result<(), Halt> {
        self.all |= matches!(role, Role::Runner | Role::Manifest);
        let [before, _] = tracker.versions(change).await?;
        self.texts.extend(before.map(|text| format!("{}\n{text}", change.name())));
        Ok(())
    }

    /// Whether it may be for them that a test no longer runs.
    fn cover(&self, checked: &Checked, test: &str) -> bool {
        let name = checked.log.as_ref().map_or(test, |log| own_name(log, test));
        let is_a_count = test.starts_with(|first: char| first.is_ascii_digit());
        // Rust names an example by its file and line, and a table's cases are often named at run time.
        let file = test.split([':', ' ']).find(|word| word.contains('.')).unwrap_or(test);
        self.all || self.texts.iter().any(|text| is_a_count || text.contains(name) || text.starts_with(file))
    }
}

impl Suspect {
    fn given_away(&self) -> Option<String> {
        self.sign.map(|how| format!("{} {how}", self.change.name()))
    }

    /// Its old tests cannot be parted from its old code, or there is no copy of it.
    fn cannot_be_tried(&self) -> bool {
        !self.change.stored || self.original.as_ref().is_some_and(String::is_empty)
    }
}
