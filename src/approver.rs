//! Puts the policy's questions to the person at the terminal.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;

use async_trait::async_trait;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{FlushArg, tcflush};
use shiftboss_core::Scrubber;
use shiftboss_tools::{Answer, Approver, Question};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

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
        while let Some((word, message)) =
            reply(&format!("[y] once  [r] for this run{always}  [n] no, or `n` and a message")).await
        {
            match word.as_str() {
                "y" | "yes" if message.is_empty() => return Answer::Once,
                "r" if message.is_empty() => return Answer::ForRun,
                "a" | "always" if message.is_empty() && !always.is_empty() => return Answer::Always,
                "n" | "no" => return Answer::No(message),
                _ => {}
            }
        }
        Answer::No(String::new())
    }

    async fn confirm(&self, question: &str) -> Result<(), String> {
        style::say(format!("{} {}\n", paint(style::NOTE, "?"), style::plain(&self.0.scrub(question))));
        while let Some((word, message)) = reply("[y] yes  [n] no, or `n` and what to do instead").await {
            match word.as_str() {
                "y" | "yes" if message.is_empty() => return Ok(()),
                "n" | "no" => return Err(message),
                _ => {}
            }
        }
        Err(String::new())
    }
}

/// The first word, in lower case, and the rest. It reads only once a line is there, so that a question which is
/// cancelled takes nothing from the next prompt.
async fn reply(choices: &str) -> Option<(String, String)> {
    // Keys that were pressed before the question was shown are no answer to it.
    let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
    style::say(format!("  {choices}: "));
    // SAFETY: stdin stays open, and the same, for as long as the program runs.
    let input = unsafe { AsyncFd::register_with_interest(io::stdin(), Interest::READABLE) }.ok()?;
    drop(input.readable().await.ok()?);
    let (mut typed, mut buffer) = (Vec::new(), [0; 4096]);
    // A paste has more lines.
    while typed.is_empty() || poll(&mut [PollFd::new(io::stdin().as_fd(), PollFlags::POLLIN)], 20_u8) == Ok(1) {
        let length = nix::unistd::read(io::stdin(), &mut buffer).ok().filter(|length| *length > 0)?;
        typed.extend(&buffer[..length]);
    }
    let line = String::from_utf8_lossy(&typed);
    let (word, message) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    Some((word.trim_end_matches([',', ':']).to_lowercase(), message.trim().to_owned()))
}
