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
}

impl Store {
    /// The approval that stands for `fingerprint` in this run, which is a new one if none does. One that was granted is
    /// used up by this, unless it is for an edit: a patch may need several at once, and its diff fits only once.
    pub fn claim_approval(
        &self,
        run: &Run,
        fingerprint: &str,
        action: &Action,
        reason: &str,
        diff: Option<&str>,
    ) -> Result<Approval, StoreError> {
        let standing = || {
            self.approvals("a.run = ? AND fingerprint = ? AND NOT used", params![run.number, fingerprint])
                .map(|mut found| found.pop())
        };
        if standing()?.is_none() {
            let row = params![
                new_id(),
                run.number,
                fingerprint,
                Timestamp::now().as_millisecond(),
                serde_json::to_string(action)?,
                reason,
                diff
            ];
            self.connection.execute("INSERT INTO approvals (id, run, fingerprint, asked_at, action, reason, diff) VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        let approval = standing()?.ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        if approval.approved == Some(true) && diff.is_none() {
            self.connection.execute("UPDATE approvals SET used = 1 WHERE id = ?", [&approval.id])?;
        }
        Ok(approval)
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

    /// For a run whose agent has finished, so that a later message cannot spend them.
    pub fn expire_approvals(&self, run: &Run) -> Result<(), StoreError> {
        Ok(self
            .connection
            .execute("UPDATE approvals SET used = 1 WHERE run = ? AND approved", [run.number])
            .map(drop)?)
    }

    fn approvals(&self, condition: &str, params: impl Params) -> Result<Vec<Approval>, StoreError> {
        let columns = "a.id, runs.id, asked_at, action, reason, diff, approved, message";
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
            })
        })?;
        rows.collect()
    }
}
