//! A campaign as it goes: a line for each task that ends and, at a terminal, a table of those under way.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use shiftboss_core::text::headline;
use shiftboss_core::{Event, subject_of};
use shiftboss_fleet::{News, Row, Standing};
use shiftboss_tools::lock;

use super::report;
use crate::render::style::{self, FAINT, paint};

const FRAME: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Live(Mutex<State>);

#[derive(Default)]
struct State {
    standings: Vec<Standing>,
    has_several_tasks: bool,
    under_way: BTreeMap<usize, Activity>,
    spent: f64,
    /// How many of the screen's last lines are the table.
    drawn: usize,
}

struct Activity {
    name: String,
    since: Instant,
    provider: String,
    doing: String,
}

impl Live {
    pub fn begin(&self, rows: &[Row]) {
        let state = &mut *lock(&self.0);
        (state.standings, state.has_several_tasks) =
            (rows.iter().map(|row| row.status).collect(), report::has_several_tasks(rows));
    }

    pub fn take(&self, news: News<'_>) {
        let state = &mut *lock(&self.0);
        match news {
            News::Spent(dollars) => state.spent = dollars,
            News::Notice(text) => {
                state.erase();
                style::note(text);
            }
            News::Event(at, event) => {
                state.under_way.get_mut(&at).into_iter().for_each(|activity| activity.follow(event))
            }
            News::Row(at, row) => {
                let name = report::label(row, state.has_several_tasks);
                state.standings[at] = row.status;
                state.under_way.remove(&at);
                if row.status == Standing::Running {
                    let (provider, doing) = Default::default();
                    state.under_way.insert(at, Activity { name, since: Instant::now(), provider, doing });
                } else if row.status != Standing::Pending {
                    state.erase();
                    style::say(format!(
                        "{} {}\n",
                        report::painted(row.status, 12),
                        style::plain(&format!("{name}: {}", headline(&row.reason, 200)))
                    ));
                }
            }
        }
    }

    pub async fn draw_often(&self) -> Infallible {
        loop {
            if let Some((width, height)) = style::movable_screen() {
                lock(&self.0).draw(width, height);
            }
            tokio::time::sleep(FRAME).await;
        }
    }

    pub fn end(&self) {
        lock(&self.0).erase();
    }
}

impl State {
    fn draw(&mut self, width: usize, height: usize) {
        let shown =
            self.under_way.values().take(height.saturating_sub(4)).map(|Activity { name, since, provider, doing }| {
                let (name, time) = (headline(name, 28), since.elapsed().as_secs());
                format!("  {name:29} {provider:10} {:3}:{:02}  {doing}", time / 60, time % 60)
            });
        let totals = report::totals(self.standings.iter().copied(), self.spent);
        // Each takes exactly one row, or they could not be erased.
        let mut lines: Vec<String> =
            shown.map(|line| paint(FAINT, style::fitted(&line, width.saturating_sub(1))) + "\n").collect();
        lines.push(style::fitted(&totals, width.saturating_sub(1)) + "\n");
        self.erase();
        self.drawn = lines.len();
        style::say(lines.concat());
    }

    fn erase(&mut self) {
        if let lines @ 1.. = std::mem::take(&mut self.drawn) {
            // Past anstream, which strips every sequence when there is to be no colour.
            let _ = write!(io::stderr(), "\r\x1b[{lines}A\x1b[J");
        }
    }
}

impl Activity {
    fn follow(&mut self, event: &Event) {
        let doing = match event {
            Event::ProviderSelected { provider, .. } => return self.provider.clone_from(provider),
            Event::TurnStarted { .. } | Event::ToolResult { .. } => "thinking".into(),
            Event::ToolCall { name, arguments, .. } => format!("{name} {}", subject_of(arguments)),
            Event::CheckStarted { name, command } => format!("{name}: {command}"),
            Event::Notice { text } => text.clone(),
            _ => return,
        };
        self.doing = headline(&doing, 200);
    }
}
