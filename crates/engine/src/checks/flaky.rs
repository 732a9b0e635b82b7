//! Gives failures a second chance, before the agent is sent after one that it did not cause.

use shiftboss_core::CheckOutcome;
use shiftboss_store::Change;

use super::compare::ran_a_test;
use super::{Checked, Line, narrowed};
use crate::run::Run;
use crate::tracking::{Checking, Tracker};
use crate::turns::Halt;

/// A check whose tests cannot be run alone is run again as a whole only if it took less.
const QUICK_MS: u64 = 30_000;

impl Run {
    /// Returns the files that this rewrote.
    pub(crate) async fn rerun_all_failures(
        &self,
        tracker: &Tracker,
        round: &mut [Checked],
        baseline: &[Checked],
    ) -> Result<Vec<Change>, Halt> {
        let reruns = async {
            for checked in round.iter_mut() {
                let before = baseline.iter().find(|before| before.report.command == checked.report.command);
                self.rerun_failures(checked, before).await?;
            }
            Ok::<_, Halt>(())
        };
        let (done, rewritten) = tracker.checking(Checking::Work, reruns).await?;
        done.map(|()| rewritten)
    }

    /// Tests that pass alone are flaky. Only a whole run that passes turns the result, since a change can also make
    /// one test spoil another.
    async fn rerun_failures(&self, checked: &mut Checked, before: Option<&Checked>) -> Result<(), Halt> {
        let (command, failed) = (checked.report.command.clone(), checked.failed_names());
        let is_broken = checked
            .log
            .as_ref()
            .is_some_and(|log| !ran_a_test(log) || failed.iter().any(|name| log.is_container(name)));
        let is_new = before.is_some_and(Checked::passed) || !checked.report.tests.newly_failing.is_empty();
        if checked.report.outcome != CheckOutcome::Failed || checked.report.name != "test" || is_broken {
            return Ok(());
        }
        let mut flaky = Vec::new();
        let whole = match checked.log.as_ref().and_then(|log| narrowed(&command, log, &failed)) {
            Some(line) => {
                let alone = self.check_again("rerun", &command, &line, None).await?;
                let again = alone.failed_names();
                if alone.log.as_ref().is_some_and(|log| ran_a_test(log) && !log.cut_off)
                    && (alone.passed() || !again.is_empty())
                {
                    flaky.extend(failed.iter().filter(|name| !again.contains(name)).cloned());
                }
                let is_earlier = |name: &String| checked.report.tests.still_failing.contains(name);
                !flaky.is_empty() && failed.iter().all(|name| flaky.contains(name) || is_earlier(name))
            }
            None => is_new && checked.report.duration_ms < QUICK_MS,
        };
        if whole {
            let mut again = self.check_again("rerun", &command, &Line::from(command.as_str()), None).await?;
            before.inspect(|before| again.compare_with(before));
            if again.passed() || again.fails_as_before() {
                let still = again.failed_names();
                flaky.extend(
                    failed
                        .iter()
                        .filter(|name| !still.contains(name) && !flaky.contains(name))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
                flaky.extend(failed.is_empty().then_some(command));
                again.report.tests.fixed.retain(|name| !flaky.contains(name));
                *checked = again;
            }
        }
        checked.report.tests.flaky = flaky;
        Ok(())
    }
}
