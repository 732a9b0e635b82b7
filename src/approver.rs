//! Puts the policy's questions to the person at the terminal.

use std::io::{self, IsTerminal};

use async_trait::async_trait;
use nix::sys::termios::{FlushArg, tcflush};
use shiftboss_core::Scrubber;
use shiftboss_tools::{Answer, Approver, Question};

use crate::render::style::{self, paint};

pub struct Terminal(Scrubber);

impl Terminal {
    pub fn if_present(scrubber: &Scrubber) -> Option<Self> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then(|| Self(scrubber.clone()))
    }
}

#[async_trait]
impl Approver for Terminal {
    async fn ask(&self, question: Question<'_>) -> Answer {
        let Self(scrubber) = self;
        let subject = match question.diff {
            Some(diff) => style::diff(&scrubber.scrub(diff), "    ", usize::MAX),
            None => style::indented(style::STRONG, &scrubber.scrub(&question.action.to_string()), "    "),
        };
        style::say(format!(
            "{} {}\n{subject}",
            paint(style::NOTE, "?"),
            style::plain(&scrubber.scrub(question.reason))
        ));
        let always = match question.rules {
            [] => String::new(),
            rules => format!("  [a] always here: {}", style::plain(&scrubber.scrub(&rules.join(", ")))),
        };
        loop {
            // Keys that were pressed before the question was shown are no answer to it.
            let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
            style::say(format!("  [y] once  [r] for this run{always}  [n] no, or `n` and a message: "));
            let typed = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
            let Ok(Some(Ok(line))) = typed else { return Answer::No(String::new()) };
            let (word, message) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
            match word.trim_end_matches([',', ':']).to_lowercase().as_str() {
                "y" | "yes" if message.is_empty() => return Answer::Once,
                "r" if message.is_empty() => return Answer::ForRun,
                "a" | "always" if message.is_empty() && !always.is_empty() => return Answer::Always,
                "n" | "no" => return Answer::No(message.trim().to_owned()),
                _ => {}
            }
        }
    }
}
