//! Questions of the policy that wait for a person.

use jiff::Timestamp;
use rusqlite::{Params, params};
use serde::Serialize;
use shiftboss_core::Action;

use crate::runs::new_id;
use crate::{Run, Store, StoreError};

#[derive(Debug, Clone, Serialize)]
pub struct Approval {
    pub id: String,
    pub run: String,
    pub asked_at: Timestamp,
    pub action: Action,
    pub reason: String,
    /// For an edit.
    pub diff: Option<String>,
    /// `None` while it waits.
    pub approved: Option<bool>,
    /// For the agent, with a denial.
    pub message: String,
    /// The one that its run belongs to.
    pub campaign: Option<String>,
    /// The same for the same action and diff.
    #[serde(skip)]
    pub fingerprint: String,
}

impl Store {
    /// The approval that stands for `fingerprint` in this run, which is a new one if none does. A new one has the
    /// answer that was given for the run's whole campaign, if there is one.
    pub fn ask(
        &self,
        run: &Run,
        fingerprint: &str,
        (action, reason, diff): (&Action, &str, Option<&str>),
    ) -> Result<Approval, StoreError> {
        let standing = || {
            self.approvals("a.run = ? AND fingerprint = ? AND NOT used", params![run.number, fingerprint])
                .map(|mut found| found.pop())
        };
        if standing()?.is_none() {
            let insert =
                "INSERT INTO approvals (id, run, fingerprint, asked_at, action, reason, diff, approved, message)
                SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, max(approved), coalesce(max(message), '')
                FROM jobs JOIN standing_answers USING (campaign) WHERE run = ?8 AND fingerprint = ?3";
            let (now, action) = (Timestamp::now().as_millisecond(), serde_json::to_string(action)?);
            self.connection
                .execute(insert, params![new_id(), run.number, fingerprint, now, action, reason, diff, run.id])?;
        }
        Ok(standing()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    /// One that was granted is used up, unless it is for an edit: a patch may need several at once, and its diff fits
    /// only once.
    pub fn use_approval(&self, approval: &Approval) -> Result<(), StoreError> {
        if approval.approved == Some(true) && approval.diff.is_none() {
            self.connection.execute("UPDATE approvals SET used = 1 WHERE id = ?", [&approval.id])?;
        }
        Ok(())
    }

    /// Those that have been answered and not used.
    pub fn answers_for(&self, run: &Run) -> Result<Vec<Approval>, StoreError> {
        self.approvals("a.run = ? AND approved IS NOT NULL AND NOT used", [run.number])
    }

    /// The same decision holds wherever that very question is asked in the campaign, now or later. Returns how many
    /// others were waiting on it.
    pub fn decide_for_campaign(
        &self,
        typed: &str,
        approves: bool,
        message: &str,
    ) -> Result<(Approval, usize), StoreError> {
        self.atomically(|| {
            let approval = self.decide(typed, approves, message)?;
            let campaign = approval.campaign.as_ref().ok_or_else(|| StoreError::NotInCampaign(approval.run.clone()))?;
            let row = params![campaign, approval.fingerprint, approves, message];
            let keep = "INSERT OR REPLACE INTO standing_answers SELECT number, ?2, ?3, ?4 FROM campaigns WHERE name = ?1";
            self.connection.execute(keep, row)?;
            let spread = "UPDATE approvals SET approved = ?3, message = ?4 WHERE approved IS NULL AND fingerprint = ?2
                AND run IN (SELECT r.number FROM campaigns c JOIN jobs j ON j.campaign = c.number JOIN runs r ON r.id = j.run WHERE name = ?1)";
            let others = self.connection.execute(spread, row)?;
            Ok((approval, others))
        })
    }

    /// Oldest first.
    pub fn pending_approvals(&self) -> Result<Vec<Approval>, StoreError> {
        self.approvals("approved IS NULL", [])
    }

    pub fn approval(&self, id: &str) -> Result<Option<Approval>, StoreError> {
        Ok(self.approvals("a.id = ?", [id])?.pop())
    }

    pub fn pending_approvals_of(&self, run: &Run) -> Result<Vec<Approval>, StoreError> {
        self.approvals("a.run = ? AND approved IS NULL", [run.number])
    }

    /// The one that the run was last parked on, unless it has been used.
    pub fn latest_approval(&self, run: &Run) -> Result<Option<Approval>, StoreError> {
        Ok(self.approvals("a.run = ? AND NOT used", [run.number])?.pop())
    }

    /// By id or a prefix of one. The same decision can be made again, but not the other.
    pub fn decide(&self, typed: &str, approves: bool, message: &str) -> Result<Approval, StoreError> {
        let prefix = typed.trim().to_lowercase();
        let find = || self.approvals("?1 != '' AND a.id >= ?1 AND a.id < ?1 || '~'", [&prefix]);
        let [Approval { id, .. }] = &find()?[..] else { return Err(StoreError::NoSuchApproval(typed.to_owned())) };
        let decide = "UPDATE approvals SET approved = ?, message = ? WHERE id = ? AND approved IS NULL";
        self.connection.execute(decide, params![approves, message, id])?;
        let decided = find()?.pop().filter(|approval| approval.approved == Some(approves));
        decided.ok_or_else(|| StoreError::AlreadyDecided {
            id: id.clone(),
            decision: if approves { "denied" } else { "approved" },
        })
    }

    /// For a run that has gone on without an answer.
    pub fn withdraw_approvals(&self, run: &Run) -> Result<(), StoreError> {
        Ok(self
            .connection
            .execute("DELETE FROM approvals WHERE run = ? AND approved IS NULL", [run.number])
            .map(drop)?)
    }

    /// For a run on a worker, which has reported the questions that it has now.
    pub fn retire_approvals(&self, run: &Run) -> Result<(), StoreError> {
        self.withdraw_approvals(run)?;
        Ok(self.connection.execute("UPDATE approvals SET used = 1 WHERE run = ?", [run.number]).map(drop)?)
    }

    /// For a run whose agent has finished, so that a later message cannot spend them.
    pub fn expire_approvals(&self, run: &Run) -> Result<(), StoreError> {
        Ok(self
            .connection
            .execute("UPDATE approvals SET used = 1 WHERE run = ? AND approved", [run.number])
            .map(drop)?)
    }

    fn approvals(&self, condition: &str, params: impl Params) -> Result<Vec<Approval>, StoreError> {
        let columns = "a.id, runs.id, asked_at, action, reason, diff, approved, message, fingerprint,
            (SELECT name FROM jobs j JOIN campaigns c ON j.campaign = c.number WHERE j.run = runs.id)";
        let select = format!(
            "SELECT {columns} FROM approvals a JOIN runs ON a.run = runs.number WHERE {condition} ORDER BY a.rowid"
        );
        let mut query = self.connection.prepare(&select)?;
        let rows = query.query_and_then(params, |row| {
            Ok(Approval {
                id: row.get(0)?,
                run: row.get(1)?,
                asked_at: Timestamp::from_millisecond(row.get(2)?).unwrap_or_default(),
                action: serde_json::from_str(&row.get::<_, String>(3)?)?,
                reason: row.get(4)?,
                diff: row.get(5)?,
                approved: row.get(6)?,
                message: row.get(7)?,
                fingerprint: row.get(8)?,
                campaign: row.get(9)?,
            })
        })?;
        rows.collect()
    }
}
