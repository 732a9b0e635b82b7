//! The queue of turns that servers have accepted.
//!
//! Whether a turn is parked is not stored: it is parked while it has begun and its run has a question that waits. So
//! an answer from any process frees it, and no crash can leave the two out of step.

use jiff::Timestamp;
use rusqlite::{Params, params};
use shiftboss_core::{Phase, RunResult, Status};

use crate::runs::{json_in, new_id};
use crate::{Lock, Run, Store, StoreError};

pub const MOST_TURNS_OF_A_RUN: usize = 100;
pub const MOST_TURNS: usize = 10_000;

/// For a row of `turns t`.
pub(crate) const IS_PARKED: &str =
    "(t.first_event IS NOT NULL AND EXISTS (SELECT 1 FROM approvals a WHERE a.run = t.run AND approved IS NULL))";

#[derive(Debug, Clone)]
pub struct Turn {
    pub id: String,
    pub run: String,
    pub prompt: String,
    pub accepted_at: Timestamp,
    pub phase: Phase,
    /// The number of its first event, once it has begun.
    pub first_event: Option<i64>,
    pub aborted: bool,
    pub result: Option<RunResult>,
}

/// A server's claim on the turns that it accepts, or a fleet's on its jobs. It lapses when the process dies.
pub struct Shift {
    pub id: String,
    _alive: Lock,
}

impl Store {
    pub fn start_shift(&self) -> Result<Shift, StoreError> {
        let (folder, id) = (self.state.join("servers"), new_id());
        let _alone = Lock::take(&self.state.join("servers.lock"))?;
        for ended in folder.read_dir().into_iter().flatten().flatten().filter(|entry| !Lock::is_held(&entry.path())) {
            std::fs::remove_file(ended.path())?;
        }
        Ok(Shift { _alive: Lock::take(&folder.join(&id))?, id })
    }

    /// Takes over the turns of servers that have died, in the runs that `may_take` lets through.
    pub fn adopt_turns(&self, shift: &Shift, may_take: impl Fn(&Run) -> bool) -> Result<usize, StoreError> {
        let mut others = self.connection.prepare_cached("SELECT DISTINCT server FROM turns WHERE result IS NULL")?;
        let (others, mut adopted) = (others.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?, 0);
        for dead in others.iter().filter(|server| !self.is_on_shift(server)) {
            let runs =
                self.select("WHERE number IN (SELECT run FROM turns WHERE result IS NULL AND server = ?)", [dead])?;
            for run in runs.iter().filter(|run| may_take(run)) {
                let adopt = "UPDATE turns SET server = ?, running = 0 WHERE result IS NULL AND run = ? AND server = ?";
                adopted += self.connection.execute(adopt, params![shift.id, run.number, dead])?;
            }
        }
        Ok(adopted)
    }

    /// Call it inside [`Store::atomically`], so that the limits hold.
    pub fn queue_turn(&self, shift: &Shift, run: &Run, id: &str, prompt: &str) -> Result<(), StoreError> {
        let count = "SELECT count(*), count(*) FILTER (WHERE run = ?) FROM turns WHERE result IS NULL";
        let (all, own): (u32, u32) =
            self.connection.prepare_cached(count)?.query_row([run.number], |row| row.try_into())?;
        for (queued, most, whose) in [(own, MOST_TURNS_OF_A_RUN, "this run"), (all, MOST_TURNS, "the server")] {
            if queued as usize >= most {
                return Err(StoreError::QueueFull { most, whose });
            }
        }
        let insert = "INSERT INTO turns (id, run, prompt, accepted_at, server) VALUES (?, ?, ?, ?, ?)";
        let row = params![id, run.number, prompt, Timestamp::now().as_millisecond(), shift.id];
        Ok(self.connection.prepare_cached(insert)?.execute(row).map(drop)?)
    }

    /// Marks the oldest turns that can go on as running: `most` of them, and all that only wait to be called off.
    pub fn claim_turns(&self, shift: &Shift, most: usize) -> Result<Vec<Turn>, StoreError> {
        let is_next = "t.result IS NULL AND server = ?1 AND NOT running
            AND t.number = (SELECT min(number) FROM turns WHERE run = t.run AND result IS NULL)";
        let mut due = self.turns_where(&format!("{is_next} AND aborted"), [&shift.id])?;
        due.extend(self.turns_where(
            &format!("{is_next} AND NOT aborted AND NOT {IS_PARKED} ORDER BY t.number LIMIT ?2"),
            params![shift.id, most as i64],
        )?);
        let mut claim =
            self.connection.prepare_cached("UPDATE turns SET running = 1 WHERE id = ? AND result IS NULL")?;
        let mut claimed = Vec::new();
        for turn in due {
            claimed.extend((claim.execute([&turn.id])? > 0).then_some(turn));
        }
        Ok(claimed)
    }

    /// Notes where the turn's events start, unless that is known. Its prompt is stored anew, for secrets learnt since.
    pub fn begin_turn(&self, id: &str, prompt: &str) -> Result<i64, StoreError> {
        let begin = "UPDATE turns SET prompt = ?2, first_event = coalesce(first_event,
                (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE run = turns.run))
            WHERE id = ?1 RETURNING first_event";
        Ok(self.connection.query_row(begin, [id, prompt], |row| row.get(0))?)
    }

    /// For a turn that is parked, or has to be tried again.
    pub fn release_turn(&self, id: &str) -> Result<(), StoreError> {
        Ok(self.connection.execute("UPDATE turns SET running = 0 WHERE id = ?", [id]).map(drop)?)
    }

    pub fn end_turn(&self, id: &str, result: &RunResult) -> Result<(), StoreError> {
        let end = "UPDATE turns SET running = 0, result = ? WHERE id = ? AND result IS NULL";
        Ok(self.connection.execute(end, [&serde_json::to_string(result)?, id]).map(drop)?)
    }

    /// Asks for a turn to be stopped, and says whether it has not begun, so that it only remains to end it.
    pub fn abort_turn(&self, id: &str) -> Result<bool, StoreError> {
        let mut abort = self.connection.prepare(
            "UPDATE turns SET aborted = 1 WHERE id = ? AND result IS NULL RETURNING first_event IS NULL AND NOT running",
        )?;
        Ok(abort.query_map([id], |row| row.get(0))?.next().transpose()?.unwrap_or_default())
    }

    /// Those that this server is working on and has been asked to stop.
    pub fn aborted_turns(&self, shift: &Shift) -> Result<Vec<Turn>, StoreError> {
        self.turns_where("t.result IS NULL AND server = ? AND running AND aborted", [&shift.id])
    }

    /// Oldest first.
    pub fn turns(&self, run: &Run) -> Result<Vec<Turn>, StoreError> {
        self.turns_where("t.run = ? ORDER BY t.number", [run.number])
    }

    pub fn turn(&self, run: &Run, id: &str) -> Result<Option<Turn>, StoreError> {
        Ok(self.turns_where("t.run = ? AND t.id = ?", params![run.number, id])?.pop())
    }

    /// That of a turn which has not ended. `worker` is the server that has marked it as running.
    pub(crate) fn phase_of_turn(&self, worker: Option<String>, is_parked: bool) -> Phase {
        match worker {
            _ if is_parked && worker.is_none() => Phase::Ended(Status::Waiting),
            Some(server) if self.is_on_shift(&server) => Phase::Running,
            _ => Phase::Queued,
        }
    }

    pub(crate) fn is_on_shift(&self, server: &str) -> bool {
        Lock::is_held(&self.state.join("servers").join(server))
    }

    fn turns_where(&self, condition: &str, params: impl Params) -> Result<Vec<Turn>, StoreError> {
        let mut query = self.connection.prepare_cached(&format!(
            "SELECT t.id, runs.id, prompt, accepted_at, first_event, aborted, t.result, iif(running, server, NULL),
                {IS_PARKED} AND NOT aborted
             FROM turns t JOIN runs ON t.run = runs.number WHERE {condition}"
        ))?;
        let rows = query.query_and_then(params, |row| {
            let result: Option<RunResult> = json_in(row, 6)?;
            Ok(Turn {
                id: row.get(0)?,
                run: row.get(1)?,
                prompt: row.get(2)?,
                accepted_at: Timestamp::from_millisecond(row.get(3)?).unwrap_or_default(),
                first_event: row.get(4)?,
                aborted: row.get(5)?,
                phase: match &result {
                    Some(result) => Phase::Ended(result.status),
                    None => self.phase_of_turn(row.get(7)?, row.get(8)?),
                },
                result,
            })
        });
        rows?.collect()
    }
}
