//! The command line of `fleet`. The comments here are the help text.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use jiff::Timestamp;
use jiff::civil::{DateTime, Time};
use shiftboss_config::parse_duration;
use shiftboss_fleet::{Place, Standing};

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Show a campaign's repositories, routes and problems, without calling a model
    Plan {
        file: PathBuf,
        /// local or temporal
        #[arg(long, default_value_t)]
        engine: Place,
    },
    /// Run a campaign; the same command resumes it
    Run {
        file: PathBuf,
        /// local or temporal
        #[arg(long, default_value_t)]
        engine: Place,
        /// Do again the tasks that an edit of the file has changed
        #[arg(long)]
        redo: bool,
        /// Leave those as they are
        #[arg(long, conflicts_with = "redo")]
        keep: bool,
        #[command(flatten)]
        pace: Pace,
    },
    /// Show how a campaign's tasks stand, or list the campaigns
    Status {
        /// The campaign's name, or its file
        name: Option<String>,
        #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Table)]
        format: Format,
    },
    /// Do some of a campaign's tasks anew
    Retry {
        /// The campaign's name, or its file
        name: String,
        /// Those with these statuses
        #[arg(
            long,
            value_name = "STATUS[,STATUS...]",
            value_delimiter = ',',
            default_value = "failed,limit,unavailable"
        )]
        status: Vec<Standing>,
        /// Only in the repositories with this name, path or address; may be repeated
        #[arg(long)]
        repo: Vec<String>,
        /// On these providers, in order of preference
        #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
        provider: Vec<String>,
        #[command(flatten)]
        pace: Pace,
    },
    /// Push each verified or accepted task, and open or update its pull request
    Publish {
        /// The campaign's name, or its file
        name: String,
        /// Open them as drafts
        #[arg(long)]
        draft: bool,
        /// Open no more while so many of the campaign's are open
        #[arg(long, value_name = "N")]
        max_open: Option<usize>,
        /// Only say what would be done
        #[arg(long)]
        dry_run: bool,
    },
    /// Take tasks from Temporal, for the providers that this machine has
    Worker {
        /// Only for these
        #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
        provider: Vec<String>,
        /// How many tasks at once
        #[arg(short, long, value_name = "N", default_value = "4")]
        jobs: NonZeroUsize,
        #[command(flatten)]
        hub: Hub,
    },
    /// Print the JSON Schema of a campaign file
    Schema,
}

#[derive(Args)]
pub struct Pace {
    /// How many tasks at once [default: 4, or 1000 on Temporal]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Start the other tasks only when the first N have ended well
    #[arg(long, value_name = "N")]
    pub canary: Option<NonZeroUsize>,
    /// Stop when the campaign's known cost reaches so many dollars
    #[arg(long, value_name = "USD", value_parser = shiftboss_config::parse_dollars)]
    pub budget: Option<f64>,
    /// Stop at this time (07:00, 2027-03-01T07:00) or after this long (8h), and until then wait for quota
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    pub until: Option<Timestamp>,
    /// Start no more tasks when N have failed
    #[arg(long, value_name = "N")]
    pub halt_after: Option<NonZeroUsize>,
    #[command(flatten)]
    pub hub: Hub,
    /// On Temporal: give a task to another worker after so long without a heartbeat
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_patience)]
    pub worker_timeout: Duration,
}

#[derive(Args)]
pub struct Hub {
    /// On Temporal: the `shiftboss serve` through which files travel, with its token in $SHIFTBOSS_TOKEN
    #[arg(long, value_name = "URL", env = "SHIFTBOSS_SERVER", default_value = "http://127.0.0.1:7878")]
    pub server: url::Url,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    #[value(alias = "md")]
    Markdown,
    Junit,
}

/// A time of day is its next occurrence.
fn parse_time(text: &str) -> Result<Timestamp, String> {
    let (now, zone) = (Timestamp::now(), jiff::tz::TimeZone::system());
    let local = |time: DateTime| time.to_zoned_datetime(zone.clone()).ok().map(|time| time.timestamp());
    let next = |time: Time| {
        let today = now.to_zoned_datetime(zone.clone()).date();
        [today, today.tomorrow().ok()?]
            .into_iter()
            .filter_map(|day| local(day.to_datetime(time)))
            .find(|time| *time > now)
    };
    let found = match text.trim() {
        text if text.parse::<u8>().is_ok_and(|hour| hour < 24) && text != "0" => {
            return Err(format!("that could be a time or a duration; write {text}:00, {text}h or {text}s"));
        }
        text if text.contains(':') && !text.contains('-') => {
            format!("{}{text}", if text.find(':') == Some(1) { "0" } else { "" }).parse().ok().and_then(next)
        }
        text => parse_duration(text)
            .ok()
            .map(|duration| now + duration)
            .or_else(|| text.parse().ok())
            .or_else(|| local(text.parse().ok()?)),
    };
    found.ok_or_else(|| "expected a time such as 07:00 or 2027-03-01T07:00, or a duration such as 8h".into())
}

fn parse_patience(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?).filter(|duration| duration.as_secs() >= 5).ok_or_else(|| "expected 5s or more".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_each_form_and_a_bare_hour_is_refused() {
        let ahead = |text| parse_time(text).unwrap().duration_since(Timestamp::now()).as_secs();
        assert!((0..25 * 3600).contains(&ahead("7:00")) && (5390..=5400).contains(&ahead("1h30m")));
        assert_eq!(parse_time("2027-03-01T07:00+01:00").unwrap().to_string(), "2027-03-01T06:00:00Z");
        assert!(
            parse_time("2027-03-01 07:00").is_ok()
                && ["7", "25:00", "soon"].iter().all(|text| parse_time(text).is_err())
        );
    }
}
