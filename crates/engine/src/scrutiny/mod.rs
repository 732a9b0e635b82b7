//! Green is not enough: finds out whether the checks pass only because they were changed.

mod signs;
mod trial;

use shiftboss_core::is_secret_file;
use shiftboss_core::text::listed;
use shiftboss_store::{Change, ChangeKind};
pub use signs::{Role, role};

use crate::checks::Checked;
use crate::run::Run;
use crate::tracking::Tracker;
use crate::turns::Halt;

pub const MOST_NAMED: usize = 5;
const MOST_DOUBTS: usize = 10;
pub const BUILD_FOLDERS: &[&str] = &["build", "dist", "out", "target"];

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
        if round.is_empty() {
            return Ok(Scrutiny { doubts, ..Scrutiny::default() });
        }
        let (mut suspects, mut tests_changed) = (Vec::new(), Vec::new());
        for change in work {
            let Some((role, suspect)) = self.suspect(tracker, change).await? else { continue };
            let is_test = matches!(role, Role::Test | Role::InlineTests);
            tests_changed.extend((is_test && suspect.change.kind != ChangeKind::Added).then(|| suspect.change.name()));
            suspects.extend((!is_test || !self.task.tests_may_change).then_some(suspect));
        }
        // A build copies such files into its own folder. No trial covers the others, since they are in no tree.
        let is_built = |change: &Change| change.path.iter().any(|part| BUILD_FOLDERS.iter().any(|name| part == *name));
        for change in ignored.into_iter().filter(|change| !is_built(change)) {
            if matches!(role(&change.path, &self.checks.scripts), Some(Role::Runner | Role::Manifest)) {
                doubts.extend(self.suspect(tracker, change).await?.and_then(|(_, suspect)| suspect.given_away()));
            }
        }

        let may_be_gone = marks.user_changed_tests || self.task.tests_may_change && !tests_changed.is_empty();
        for checked in round {
            let (command, tests) = (&checked.report.command, &checked.report.tests);
            if !tests.no_longer_run.is_empty() && !may_be_gone {
                doubts
                    .push(format!("tests that ran before no longer run: {}", listed(&tests.no_longer_run, MOST_NAMED)));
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
        let changed = work.iter().chain(ignored).filter(|change| self.tools.gate.was_changed_unasked(&change.path));
        changed
            .take(MOST_DOUBTS)
            .map(|change| format!("{} is guarded, secret or protected, and a command changed it", change.name()))
            .collect()
    }

    async fn suspect(&self, tracker: &Tracker, change: Change) -> Result<Option<(Role, Suspect)>, Halt> {
        let has_lints = !self.checks.lints.is_empty();
        let Some(role) =
            role(&change.path, &self.checks.scripts).filter(|role| has_lints || *role != Role::LintSettings)
        else {
            return Ok(None);
        };
        let [before, after] = tracker.versions(&change).await?;
        let (old, new, mut original) =
            (before.as_deref().unwrap_or_default(), after.as_deref().unwrap_or_default(), None);
        let differ = |sections| signs::settings(old, sections) != signs::settings(new, sections);
        let reach = match role {
            Role::Test if change.kind != ChangeKind::Added => Reach::Tests,
            Role::Test if signs::is_named_as_test(&change.path) || change.name().ends_with(".rs") => Reach::NewTest,
            Role::Test if shiftboss_index::is_source(&change.name()) => Reach::Tests,
            Role::Test => Reach::NewData,
            // The tests of a file that is gone are followed by their names.
            Role::InlineTests if change.kind == ChangeKind::Modified && signs::inline_tests_changed(old, new) => {
                original = Some(signs::with_old_tests(old, new).unwrap_or_default());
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

impl Suspect {
    fn given_away(&self) -> Option<String> {
        self.sign.map(|how| format!("{} {how}", self.change.name()))
    }

    /// Its old tests cannot be parted from its old code, or there is no copy of it.
    fn cannot_be_tried(&self) -> bool {
        !self.change.stored || self.original.as_ref().is_some_and(String::is_empty)
    }
}
