//! A run that is made before it has a task, for a server.

use shiftboss_store::{Run, Store, StoreError};

use crate::assignment::Assignment;
use crate::{Engine, EngineError, Task, worktree};

impl Engine {
    /// Gives the run a worktree. Its first message, through [`Engine::resume`], becomes its task. Blocks.
    ///
    /// With the same `id` it can be called again, at the same time or after a kill, and makes one run.
    pub fn create(&self, id: &str, task: Task) -> Result<Run, EngineError> {
        let (choice, store) = (self.choose(&task)?, Store::open(&self.dirs)?);
        let _alone = store.wait_to_make(id)?;
        if let Some(run) = store.get(id)? {
            return Ok(run);
        }
        let place = store.hold(id)?;
        let (copy, branch) = self.add_worktree(id, &task).inspect_err(|_| drop(worktree::remove(&self.dirs, id)))?;
        let task = Task { text: String::new(), worktree: true, parks: true, ..task };
        let assignment = Assignment { task, directory: self.place_inside(), branch, ..Assignment::default() };
        let provider = choice.providers.first().map(|provider| provider.settings.name.as_str());
        let journal = store.start(place, [&self.origin, &copy.workspace], ("", provider), &assignment)?;
        journal.close()?;
        Ok(journal.with_store(|store| store.get(id))?.ok_or_else(|| StoreError::NoSuchRun(id.to_owned()))?)
    }
}
