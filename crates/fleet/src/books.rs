//! The store, for a process that takes jobs.

use std::sync::{Arc, Mutex};

use shiftboss_core::Dirs;
use shiftboss_store::{Shift, Store, StoreError};
use shiftboss_tools::{blocking, lock};

use crate::job::Job;

#[derive(Clone)]
pub struct Books(Arc<(Mutex<Store>, Shift)>);

impl Books {
    pub fn open(dirs: &Dirs) -> Result<Self, StoreError> {
        let store = Store::open(dirs)?;
        let shift = store.start_shift()?;
        Ok(Self(Arc::new((store.into(), shift))))
    }

    /// Blocks.
    pub fn now<T>(&self, work: impl FnOnce(&Store) -> T) -> T {
        work(&lock(&self.0.0))
    }

    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> T + Send + 'static) -> T {
        let books = self.clone();
        blocking(move || books.now(work)).await
    }

    /// Changes the job as it is now, in one step. `change` says whether this process has it afterwards, or with `None`
    /// that it is to stay as it is.
    pub async fn amend(
        &self,
        number: i64,
        change: impl FnOnce(&mut Job) -> Option<bool> + Send + 'static,
    ) -> Result<(Job, bool), StoreError> {
        let books = self.clone();
        let amending = move |store: &Store| {
            store.atomically(|| {
                let mut job = store.job(number)?;
                let Some(is_ours) = change(&mut job) else { return Ok((job, false)) };
                store.update_job(&job, is_ours.then_some(&books.0.1))?;
                Ok((Job { is_taken: is_ours, ..job }, true))
            })
        };
        self.with(amending).await
    }

    /// For a job that this process has, and keeps.
    pub async fn note(&self, number: i64, change: impl FnOnce(&mut Job) + Send + 'static) -> Result<Job, StoreError> {
        Ok(self.amend(number, |job| (change(job), Some(true)).1).await?.0)
    }
}
