//! Campaigns and their jobs. What a job is to do and how far it has come are the fleet's to read.
//!
//! A trigger copies each run's result to its job. So no kill can come between the two, `accept` and `continue` count
//! without knowing of campaigns, and the result outlasts `gc`.

use jiff::Timestamp;
use rusqlite::{Params, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shiftboss_core::RunResult;

use crate::runs::json_in;
use crate::{Shift, Store, StoreError};

#[derive(Debug, Clone)]
pub struct StoredCampaign<Settings> {
    pub number: i64,
    pub name: String,
    pub started_at: Timestamp,
    /// The dollars that are known to have been spent, on all attempts.
    pub spent: f64,
    pub settings: Settings,
}

/// One task in one repository.
#[derive(Debug, Clone)]
pub struct StoredJob<Spec, Progress> {
    pub number: i64,
    /// The campaign file still has it.
    pub is_listed: bool,
    pub spec: Spec,
    pub progress: Progress,
    pub run: Option<String>,
    pub result: Option<RunResult>,
    /// A living process has taken it, or its run.
    pub is_taken: bool,
    /// Its run has a question that waits.
    pub is_parked: bool,
}

impl Store {
    /// Newest first.
    pub fn campaigns<S: DeserializeOwned>(&self) -> Result<Vec<StoredCampaign<S>>, StoreError> {
        self.campaigns_where("1 ORDER BY number DESC", [])
    }

    pub fn campaign<S: DeserializeOwned>(&self, name: &str) -> Result<Option<StoredCampaign<S>>, StoreError> {
        Ok(self.campaigns_where("name = ?", [name])?.pop())
    }

    /// Adds it or changes its settings, and takes all of its jobs off the list. Returns its number.
    pub fn keep_campaign(&self, name: &str, settings: &impl Serialize) -> Result<i64, StoreError> {
        let keep = "INSERT INTO campaigns (name, started_at, settings) VALUES (?1, ?2, ?3)
            ON CONFLICT DO UPDATE SET settings = ?3 RETURNING number";
        let row = params![name, Timestamp::now().as_millisecond(), serde_json::to_string(settings)?];
        let number = self.connection.query_row(keep, row, |row| row.get(0))?;
        self.connection.execute("UPDATE jobs SET position = NULL WHERE campaign = ?", [number])?;
        Ok(number)
    }

    /// Puts a job on the list. One that is known keeps its progress.
    pub fn list_job(
        &self,
        campaign: i64,
        key: [&str; 2],
        position: usize,
        spec: &impl Serialize,
    ) -> Result<(), StoreError> {
        let keep = "INSERT INTO jobs (campaign, repo, task, position, spec) VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT DO UPDATE SET position = ?4, spec = ?5";
        let row = params![campaign, key[0], key[1], position as i64, serde_json::to_string(spec)?];
        Ok(self.connection.prepare_cached(keep)?.execute(row).map(drop)?)
    }

    /// In the order of the list, and after them those that are no longer on it.
    pub fn jobs<S: DeserializeOwned, P: DeserializeOwned>(
        &self,
        campaign: i64,
    ) -> Result<Vec<StoredJob<S, P>>, StoreError> {
        self.jobs_where("campaign = ? ORDER BY position NULLS LAST", [campaign])
    }

    pub fn job<S: DeserializeOwned, P: DeserializeOwned>(&self, number: i64) -> Result<StoredJob<S, P>, StoreError> {
        Ok(self.jobs_where("number = ?", [number])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// With `shift`, that process has it from now on. Call it inside [`Store::atomically`], after a look at the job.
    pub fn update_job<S, P: Serialize>(&self, job: &StoredJob<S, P>, shift: Option<&Shift>) -> Result<(), StoreError> {
        let update = "UPDATE jobs SET progress = ?, run = ?, result = ?, owner = ? WHERE number = ?";
        let result = job.result.as_ref().map(serde_json::to_string).transpose()?;
        let row =
            params![serde_json::to_string(&job.progress)?, job.run, result, shift.map(|shift| &shift.id), job.number];
        Ok(self.connection.prepare_cached(update)?.execute(row).map(drop)?)
    }

    /// Returns the new total.
    pub fn spend(&self, campaign: i64, dollars: f64) -> Result<f64, StoreError> {
        let add = "UPDATE campaigns SET spent = spent + ? WHERE number = ? RETURNING spent";
        Ok(self.connection.prepare_cached(add)?.query_row(params![dollars, campaign], |row| row.get(0))?)
    }

    fn campaigns_where<S: DeserializeOwned>(
        &self,
        condition: &str,
        params: impl Params,
    ) -> Result<Vec<StoredCampaign<S>>, StoreError> {
        let mut query = self
            .connection
            .prepare(&format!("SELECT number, name, started_at, spent, settings FROM campaigns WHERE {condition}"))?;
        let rows = query.query_and_then(params, |row| {
            let (number, name, started_at, spent, settings): (_, _, _, _, String) = row.try_into()?;
            let started_at = Timestamp::from_millisecond(started_at).unwrap_or_default();
            Ok(StoredCampaign { number, name, started_at, spent, settings: serde_json::from_str(&settings)? })
        });
        rows?.collect()
    }

    fn jobs_where<S: DeserializeOwned, P: DeserializeOwned>(
        &self,
        condition: &str,
        params: impl Params,
    ) -> Result<Vec<StoredJob<S, P>>, StoreError> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT number, position IS NOT NULL, spec, progress, run, result, owner,
                EXISTS (SELECT 1 FROM runs r JOIN approvals a ON a.run = r.number WHERE r.id = jobs.run AND approved IS NULL)
             FROM jobs WHERE {condition}"
        ))?;
        let rows = query.query_and_then(params, |row| {
            let (run, result, owner): (Option<String>, Option<RunResult>, Option<String>) =
                (row.get(4)?, json_in(row, 5)?, row.get(6)?);
            Ok(StoredJob {
                number: row.get(0)?,
                is_listed: row.get(1)?,
                spec: serde_json::from_str(&row.get::<_, String>(2)?)?,
                progress: serde_json::from_str(&row.get::<_, String>(3)?)?,
                is_taken: owner.is_some_and(|owner| self.is_on_shift(&owner))
                    || result.is_none() && run.as_ref().is_some_and(|run| self.is_held(run)),
                is_parked: row.get(7)?,
                run,
                result,
            })
        });
        rows?.collect()
    }
}
