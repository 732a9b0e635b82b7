//! Pages of runs and of events, and totals, for stores too large to read whole.

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::Value;
use rusqlite::{params, params_from_iter};
use shiftboss_core::Phase;

use crate::runs::bytes;
use crate::{Run, Store, StoreError};

/// What is left empty selects all.
#[derive(Default)]
pub struct Selection<'a> {
    pub before: Option<&'a Run>,
    pub phases: &'a [Phase],
    /// Part of the title, the checkout's path or the id.
    pub search: &'a str,
}

/// Where a reader of a journal stands: after the event with this number, and so many bytes into the next.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    pub number: i64,
    pub offset: usize,
}

/// An event's JSON as it is stored, or part of it.
pub struct Piece {
    pub number: i64,
    pub at: Timestamp,
    pub bytes: Vec<u8>,
    pub is_first: bool,
    pub is_last: bool,
}

/// One provider's runs that were started on one day and have ended.
pub struct Tally {
    pub date: String,
    pub provider: String,
    pub runs: u32,
    pub verified: u32,
    pub cost_usd: f64,
    pub unpriced: u32,
}

impl Store {
    /// Newest first, from checkouts in or below `roots`.
    pub fn page(&self, roots: &[PathBuf], selection: &Selection<'_>, limit: usize) -> Result<Vec<Run>, StoreError> {
        let (mut condition, mut values) = within(roots);
        if let Some(run) = selection.before {
            condition += " AND number < ?";
            values.push(run.number.into());
        }
        if !selection.search.is_empty() {
            condition += " AND instr(lower(title || ' ' || CAST(origin AS TEXT) || ' ' || id), lower(?))";
            values.push(selection.search.to_owned().into());
        }
        if !selection.phases.is_empty() {
            condition += " AND (result IS NULL OR status IN (SELECT value FROM json_each(?))
                OR number IN (SELECT run FROM turns WHERE result IS NULL))";
            values.push(serde_json::to_string(selection.phases)?.into());
        }
        let is_wanted = |run: &Run| selection.phases.is_empty() || selection.phases.contains(&run.phase);
        self.select_some(&format!("WHERE {condition} ORDER BY number DESC"), params_from_iter(values), is_wanted, limit)
    }

    /// Moves the cursor on by up to `most` bytes, however large an event is.
    pub fn read_on(&self, run: &Run, cursor: &mut Cursor, mut most: usize) -> Result<Vec<Piece>, StoreError> {
        let mut query = self
            .connection
            .prepare_cached("SELECT seq, at, rowid FROM events WHERE run = ? AND seq > ? ORDER BY seq")?;
        let (mut rows, mut pieces) = (query.query(params![run.number, cursor.number])?, Vec::new());
        while most > 0
            && let Some(row) = rows.next()?
        {
            let (number, at) = (row.get(0)?, Timestamp::from_millisecond(row.get(1)?).unwrap_or_default());
            let body = self.connection.blob_open("main", "events", "body", row.get(2)?, true)?;
            let mut bytes = vec![0; most.min(body.len() - cursor.offset)];
            body.read_at_exact(&mut bytes, cursor.offset)?;
            let (is_first, end) = (cursor.offset == 0, cursor.offset + bytes.len());
            *cursor = if end == body.len() { Cursor { number, offset: 0 } } else { Cursor { offset: end, ..*cursor } };
            most -= bytes.len();
            pieces.push(Piece { number, at, bytes, is_first, is_last: end == body.len() });
        }
        Ok(pieces)
    }

    pub fn last_event(&self, run: &Run) -> Result<i64, StoreError> {
        let select = "SELECT coalesce(max(seq), 0) FROM events WHERE run = ?";
        Ok(self.connection.prepare_cached(select)?.query_row([run.number], |row| row.get(0))?)
    }

    /// Runs that no model answered, or that were stopped or parked, do not count, but what they cost does.
    pub fn tallies(&self, roots: &[PathBuf], since: Timestamp) -> Result<Vec<Tally>, StoreError> {
        let (condition, mut values) = within(roots);
        values.push(since.as_millisecond().into());
        let mut query = self.connection.prepare(&format!(
            "SELECT date(started_at / 1000, 'unixepoch') AS day, provider, sum(status NOT IN ('interrupted', 'waiting')),
                sum(status = 'verified'), total(result ->> 'cost_usd'), sum(result ->> 'cost_usd' IS NULL)
             FROM runs WHERE {condition} AND started_at >= ? AND provider IS NOT NULL AND result ->> '$.usage.requests' > 0
             GROUP BY day, provider ORDER BY day, provider"
        ))?;
        let rows = query.query_map(params_from_iter(values), |row| {
            let (date, provider, runs, verified, cost_usd, unpriced) = row.try_into()?;
            Ok(Tally { date, provider, runs, verified, cost_usd, unpriced })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Changes whenever another connection has written.
    pub fn version(&self) -> Result<i64, StoreError> {
        Ok(self.connection.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }
}

/// With `+`, the runs are read in their own order and no further than needed.
fn within(roots: &[PathBuf]) -> (String, Vec<Value>) {
    let values = roots.iter().flat_map(|root| {
        let folder = bytes(root).strip_suffix(b"/").unwrap_or(bytes(root));
        // `0` comes right after `/`.
        [&b""[..], b"/", b"0"].map(|ending| Value::Blob([folder, ending].concat()))
    });
    (format!("(0{})", " OR +origin = ? OR +origin >= ? AND +origin < ?".repeat(roots.len())), values.collect())
}
