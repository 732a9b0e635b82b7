//! What a model is shown of a command's output: a test log as counts and its first failures, anything else as its ends.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use shiftboss_core::text::clip_middle;
use shiftboss_sandbox::Captured;
use shiftboss_testlog::Report;

use crate::logs::Log;
use crate::{Files, Toolbox, blocking};

/// A shorter log says everything in no more room than its digest would take.
const SHORT_LOG: usize = 5000;
const LONGEST_OUTPUT: usize = 24_000;
const LONGEST_CHECK_OUTPUT: usize = 12_000;
/// Where runners put JUnit files without being told, in the project or in one of its modules.
const REPORT_PLACES: [&str; 7] = [
    "junit.xml",
    "test-results.xml",
    "test-results",
    "target/surefire-reports",
    "target/failsafe-reports",
    "target/nextest/default",
    "build/test-results/test",
];
const LAST_LINES: usize = 15;
const MOST_MODULES: usize = 200;
/// A longer output of a mere command is a flood, and not worth reading for tests.
const MOST_LINES: usize = 500_000;

pub struct Digest {
    /// Without secrets.
    pub text: String,
    pub report: Option<Report>,
}

impl Toolbox {
    /// `line` is the command, which may name a JUnit file, and `folder` is where it ran.
    pub async fn digest(&self, line: &str, captured: &Captured, folder: &Path, is_check: bool) -> Digest {
        let output = self.scrubber.scrub(&captured.output);
        let (log, scrubber) = (Log::of(captured), self.scrubber.clone());
        let (mut report, mut lines) = (None, 0);
        if is_check || captured.code != 0 || output.len() > SHORT_LOG {
            let log = log.clone();
            (report, lines) = blocking(move || {
                let mut count = 0;
                let lines =
                    log.lines(scrubber).take(if is_check { usize::MAX } else { MOST_LINES }).inspect(|_| count += 1);
                (shiftboss_testlog::parse(BufReader::new(Joined { lines, line: io::Cursor::default() })), count)
            })
            .await;
        }
        // A list of tests, for one.
        report = report.filter(|report| report.counts != Default::default() || !report.cut_off);
        let is_in_output = report.is_some();
        if !is_in_output && (is_check || captured.code != 0) {
            report = self.junit_report(line, folder, captured.duration);
        }
        let limit = if is_check { LONGEST_CHECK_OUTPUT } else { LONGEST_OUTPUT };
        let shown = match &report {
            Some(_) if is_in_output && output.len() <= SHORT_LOG => {
                return Digest { text: output.into_owned(), report };
            }
            None if output.len() <= limit => return Digest { text: output.into_owned(), report },
            // Something else failed, or the log broke off, and its end tells how.
            Some(report)
                if captured.code != 0 && report.failures.is_empty()
                    || !is_in_output
                    || captured.code == Captured::TIMED_OUT =>
            {
                format!("{}\n\n{}", report.digest().trim_end(), clip_middle(&output, SHORT_LOG))
            }
            Some(report) if is_check => report.digest(),
            // The tests may have been only a part of the command.
            Some(report) => {
                let end =
                    output.trim_end().rmatch_indices('\n').nth(LAST_LINES).map_or(&*output, |(at, _)| &output[at..]);
                format!("{}\n\nThe output ends:{}", report.digest().trim_end(), clip_middle(end, SHORT_LOG / 2))
            }
            None => clip_middle(&output, limit).into_owned(),
        };
        let number = self.memory.logs.keep(log);
        let extent = if lines == MOST_LINES { "the rest".to_owned() } else { format!("all {lines} lines") };
        Digest { text: format!("{}\n[read_log has {extent}, as log {number}]", shown.trim_end()), report }
    }

    /// From the JUnit files that were written within the last `age`.
    fn junit_report(&self, line: &str, root: &Path, age: Duration) -> Option<Report> {
        let (files, since) = (Files::open(root).ok()?, SystemTime::now() - age - Duration::from_millis(100));
        let entries = |folder: &Path| {
            root.join(folder).read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect::<Vec<_>>()
        };
        let modules =
            entries(root).into_iter().filter(|path| path.is_dir()).take(MOST_MODULES).chain([root.to_owned()]);
        let usual = modules.flat_map(|module| REPORT_PLACES.map(|place| module.join(place)));
        let named = line.split([' ', '=', '\'', '"']).filter(|word| word.ends_with(".xml")).map(|word| root.join(word));
        let mut paths: Vec<PathBuf> =
            usual.chain(named).flat_map(|place| if place.is_dir() { entries(&place) } else { vec![place] }).collect();
        paths.retain(|path| {
            path.extension().is_some_and(|ending| ending == "xml") && files.changed_at(path) >= Some(since)
        });
        paths.sort();
        paths.dedup();
        let reports = paths.iter().filter_map(|path| {
            shiftboss_testlog::parse_junit(self.scrubber.scrub(&files.project_text(path)?).as_bytes())
        });
        reports.reduce(|mut all, report| {
            all.merge(report);
            all
        })
    }
}

/// Lines as a stream again.
struct Joined<I> {
    lines: I,
    line: io::Cursor<String>,
}

impl<I: Iterator<Item = String>> Read for Joined<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.line.position() == self.line.get_ref().len() as u64 {
            self.line = io::Cursor::new(self.lines.next().map(|line| line + "\n").unwrap_or_default());
        }
        self.line.read(buffer)
    }
}
