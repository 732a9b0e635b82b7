//! Which accounts are out of quota, for all of the user's processes.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use crate::{Store, StoreError};

#[derive(Debug, Clone)]
pub struct CoolDown {
    pub until: Timestamp,
    pub cause: String,
}

impl Store {
    pub fn cool_down(&self, account: &str) -> Result<Option<CoolDown>, StoreError> {
        let select = "SELECT until, cause FROM cool_downs WHERE account = ? AND until > ?";
        let found = self.connection.query_row(select, params![account, Timestamp::now().as_millisecond()], |row| {
            Ok(CoolDown { until: Timestamp::from_millisecond(row.get(0)?).unwrap_or_default(), cause: row.get(1)? })
        });
        Ok(found.optional()?)
    }

    /// A longer one that is known already stays.
    pub fn start_cool_down(&self, account: &str, CoolDown { until, cause }: &CoolDown) -> Result<(), StoreError> {
        let keep = "INSERT INTO cool_downs VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET until = ?2, cause = ?3 WHERE until < ?2";
        Ok(self.connection.execute(keep, params![account, until.as_millisecond(), cause]).map(drop)?)
    }

    pub fn end_cool_downs(&self) -> Result<(), StoreError> {
        Ok(self.connection.execute("DELETE FROM cool_downs", []).map(drop)?)
    }
}
