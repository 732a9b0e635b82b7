//! Announcements that wait to be delivered to a webhook.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use crate::{Store, StoreError};

pub struct Announcement {
    pub id: String,
    pub body: String,
    pub made_at: Timestamp,
}

impl Store {
    /// The same id is taken once. `webhook` stands for the address, which may itself be a secret.
    pub fn announce(&self, webhook: &str, id: &str, body: &str) -> Result<(), StoreError> {
        let row = params![id, webhook, body, Timestamp::now().as_millisecond()];
        Ok(self.connection.execute("INSERT OR IGNORE INTO outbox VALUES (?, ?, ?, ?)", row).map(drop)?)
    }

    pub fn oldest_announcement(&self, webhook: &str) -> Result<Option<Announcement>, StoreError> {
        let select = "SELECT id, body, at FROM outbox WHERE webhook = ? ORDER BY rowid LIMIT 1";
        let found = self.connection.query_row(select, [webhook], |row| {
            let made_at = Timestamp::from_millisecond(row.get(2)?).unwrap_or_default();
            Ok(Announcement { id: row.get(0)?, body: row.get(1)?, made_at })
        });
        Ok(found.optional()?)
    }

    pub fn drop_announcement(&self, id: &str) -> Result<(), StoreError> {
        Ok(self.connection.execute("DELETE FROM outbox WHERE id = ?", [id]).map(drop)?)
    }
}
