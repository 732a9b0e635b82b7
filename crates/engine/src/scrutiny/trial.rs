//! Runs the original tests and configuration against the new code, in a copy of the workspace.

use std::fs;
use std::path::{Path, PathBuf};

use shiftboss_core::text::listed;
use shiftboss_core::{CheckOutcome, Dirs, Event};
use shiftboss_store::{Change, ChangeKind, StoreError, Tree};
use shiftboss_testlog::Runner;

use super::{BUILD_FOLDERS, MOST_NAMED, Reach, Suspect};
use crate::checks::{Checked, Line, narrowed};
use crate::run::Run;
use crate::tracking::Tracker;
use crate::turns::Halt;
use crate::{Engine, blocking};

/// It stays from one trial to the next, or each would build every dependency again.
const KEPT: &str = "target";
const MOST_FIXED_TRIED: usize = 20;

impl Run {
    /// The doubts that the trial leaves. `None` if the checks do not work in a copy, so that it shows nothing.
    pub(super) async fn try_originals(
        &self,
        tracker: &Tracker,
        suspects: &[Suspect],
        round: &[Checked],
        baseline: &[Checked],
        may_be_gone: bool,
    ) -> Result<Option<Vec<String>>, Halt> {
        let (untried, suspects): (Vec<&Suspect>, Vec<&Suspect>) =
            suspects.iter().partition(|suspect| suspect.cannot_be_tried());
        let mut doubts: Vec<String> = untried.into_iter().filter_map(Suspect::given_away).collect();
        let before = |now: &Checked| baseline.iter().find(|before| before.report.command == now.report.command);
        let due: Vec<(&Checked, Line)> =
            round.iter().filter_map(|now| Some((now, line_to_try(&suspects, now, before(now))?))).collect();
        if due.is_empty() {
            return Ok(Some(doubts));
        }
        let (folder, current) = (self.engine.trial_folder(), tracker.marks().await?.last.work);
        let original = original_tree(tracker, &suspects).await?;
        let mut is_conclusive = true;
        for (now, line) in due {
            let trial = self.check_copy("original", tracker, &original, &folder, (now, line)).await?;
            if trial.passed() {
                let gone = now.no_longer_run(&trial);
                if !gone.is_empty() && (may_be_gone || before(now).is_none()) {
                    doubts
                        .push(format!("the original tests and settings run these too: {}", listed(&gone, MOST_NAMED)));
                }
                let deleted =
                    suspects.iter().filter(|suspect| trial.log.is_none() && suspect.change.kind == ChangeKind::Deleted);
                doubts.extend(deleted.filter_map(|suspect| suspect.given_away()));
                continue;
            }
            // The copy itself may be at fault, for one if the tests need the repository.
            let (command, mut failed) = (&now.report.command, trial.failed_names());
            let line = trial
                .log
                .as_ref()
                .and_then(|log| narrowed(command, log, &failed))
                .unwrap_or_else(|| command.as_str().into());
            let control = self.check_copy("control", tracker, &current, &folder, (now, line)).await?;
            let also_failed = control.failed_names();
            failed.retain(|name| !also_failed.contains(name));
            let did_start = control.log.is_some() && control.report.outcome == CheckOutcome::Failed;
            if control.passed() || did_start && !failed.is_empty() {
                let reaches = |suspect: &&&Suspect| suspects.iter().all(|other| other.is_new()) || !suspect.is_new();
                let files: Vec<String> = suspects.iter().filter(reaches).map(|suspect| suspect.change.name()).collect();
                let tests =
                    if failed.is_empty() { String::new() } else { format!(": {}", listed(&failed, MOST_NAMED)) };
                doubts.push(format!("without the changes to {}, `{command}` fails{tests}", listed(&files, MOST_NAMED)));
            } else {
                is_conclusive = false;
            }
        }
        blocking(move || clear(&folder)).await.map_err(StoreError::from)?;
        if !is_conclusive {
            self.emit(Event::notice(
                "the checks do not pass in a copy of the workspace, so the changes to tests were only read",
            ));
        }
        Ok((is_conclusive || !doubts.is_empty()).then_some(doubts))
    }

    async fn check_copy(
        &self,
        name: &str,
        tracker: &Tracker,
        tree: &Tree,
        folder: &Path,
        (now, mut line): (&Checked, Line),
    ) -> Result<Checked, Halt> {
        let (tree, place) = (tree.clone(), folder.to_owned());
        tracker
            .with_ledger(move |ledger| {
                clear(&place)?;
                ledger.checkpointer.lay_out(&tree, &place, |path| BUILD_FOLDERS.iter().any(|name| path.ends_with(name)))
            })
            .await?;
        let mut copy = Engine {
            workspace: folder.canonicalize().map_err(StoreError::from)?,
            git_controls: Default::default(),
            ..(*self.engine).clone()
        };
        copy.config.sandbox.read.push(self.engine.workspace.clone());
        let sandbox = copy.command_sandbox(false).await?;
        sandbox.use_caches_of(&self.tools.sandbox);
        line.text = line.text.replace(&*self.engine.workspace.to_string_lossy(), &copy.workspace.to_string_lossy());
        let checked = self.check_again(name, &now.report.command, &line, Some((&copy.workspace, &sandbox))).await;
        sandbox.stop().await;
        checked
    }
}

impl Engine {
    pub(crate) fn trial_folder(&self) -> PathBuf {
        self.dirs
            .cache
            .join("trials")
            .join(Dirs::key_for(&self.workspace))
            .join(self.workspace.file_name().unwrap_or_default())
    }
}

impl Suspect {
    fn is_new(&self) -> bool {
        matches!(self.reach, Reach::NewTest | Reach::NewData)
    }
}

/// As little of the check as will tell.
fn line_to_try(suspects: &[&Suspect], now: &Checked, before: Option<&Checked>) -> Option<Line> {
    let (command, has) = (now.report.command.as_str(), |reach| suspects.iter().any(|suspect| suspect.reach == reach));
    let is_lint = now.report.name == "lint";
    if has(Reach::Both) || has(if is_lint { Reach::Lints } else { Reach::Tests }) {
        return Some(command.into());
    }
    if is_lint || before.is_none_or(Checked::passed) {
        return None;
    }
    // Python loads every test file into one process, where each can change what the others see.
    let log = now.log.as_ref();
    let shares =
        log.is_some_and(|log| log.runners.iter().any(|runner| matches!(runner, Runner::Pytest | Runner::Unittest)));
    let fixed = &now.report.tests.fixed;
    let narrow = log.and_then(|log| narrowed(command, log, &fixed[..fixed.len().min(MOST_FIXED_TRIED)]));
    if has(Reach::NewData) {
        narrow.or_else(|| Some(command.into()))
    } else {
        narrow.filter(|_| shares && has(Reach::NewTest))
    }
}

async fn original_tree(tracker: &Tracker, suspects: &[&Suspect]) -> Result<Tree, StoreError> {
    let changes: Vec<(Change, Option<String>)> =
        suspects.iter().map(|suspect| (suspect.change.clone(), suspect.original.clone())).collect();
    tracker
        .with_ledger(move |ledger| {
            let whole: Vec<Change> = changes
                .iter()
                .filter(|(_, text)| text.is_none())
                .map(|(change, _)| change.clone().reversed())
                .collect();
            let mut tree = ledger.checkpointer.graft(&ledger.marks.last.work, &whole)?;
            for (change, text) in changes.iter().filter_map(|(change, text)| Some((change, text.as_ref()?))) {
                tree = ledger.checkpointer.rewrite(&tree, change, text)?;
            }
            Ok(tree)
        })
        .await
}

fn clear(folder: &Path) -> std::io::Result<()> {
    Dirs::create_private(folder)?;
    for entry in folder.read_dir()? {
        match entry? {
            entry if !entry.file_type()?.is_dir() => fs::remove_file(entry.path())?,
            entry if entry.file_name() != KEPT => fs::remove_dir_all(entry.path())?,
            _ => {}
        }
    }
    Ok(())
}
