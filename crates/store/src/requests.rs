//! Idempotency keys: which request has made which run or turn.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use crate::{Store, StoreError};

pub struct Request {
    /// The run that the key was sent to, or empty for a request that makes one.
    pub scope: String,
    pub key: String,
    /// Of its body.
    pub fingerprint: String,
}

impl Store {
    /// The id that this request was given before. The same key with another body is refused.
    pub fn answered(&self, Request { scope, key, fingerprint }: &Request) -> Result<Option<String>, StoreError> {
        let mut query =
            self.connection.prepare_cached("SELECT fingerprint, made FROM requests WHERE scope = ? AND key = ?")?;
        match query.query_row([scope, key], |row| <(String, String)>::try_from(row)).optional()? {
            Some((earlier, _)) if earlier != *fingerprint => Err(StoreError::KeyReused),
            earlier => Ok(earlier.map(|(_, made)| made)),
        }
    }

    /// Gives the request this id, unless it has one, and returns the one that holds.
    pub fn answer(&self, request: &Request, id: &str) -> Result<String, StoreError> {
        let row = params![request.scope, request.key, request.fingerprint, id, Timestamp::now().as_millisecond()];
        self.connection.prepare_cached("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
        Ok(self.answered(request)?.unwrap_or_else(|| id.to_owned()))
    }
}
