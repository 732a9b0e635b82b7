//! A run as it happens. At a terminal, the model's Markdown is rendered and an edit shows while it is being written.

use std::collections::VecDeque;
use std::io::{self, Write};

use shiftboss_core::Event;

use super::markdown::Markdown;
use super::progress::Progress;
use super::style;

const PREVIEW_LINES: usize = 12;

pub struct Screen {
    progress: Progress,
    /// `None` unless stderr is a terminal that can move its cursor.
    markdown: Option<Markdown>,
    /// The last lines on the screen. The edit's real diff replaces them.
    preview: VecDeque<String>,
    streamed: bool,
}

impl Screen {
    pub fn new() -> Self {
        let is_able = style::movable_screen().is_some();
        let has_colour = anstream::stderr().current_choice() != anstream::ColorChoice::Never;
        Self {
            progress: Progress::default(),
            markdown: is_able.then(|| Markdown::new(has_colour)),
            preview: VecDeque::new(),
            streamed: false,
        }
    }

    pub fn show(&mut self, event: &Event) {
        // Whoever typed it has it before them.
        if matches!(event, Event::UserMessage { .. } | Event::Usage { .. }) {
            return;
        }
        let Some(markdown) = &mut self.markdown else { return style::say(self.progress.render(event)) };
        let (width, height) = style::movable_screen().unwrap_or((80, 24));
        if !self.preview.is_empty() {
            // Past anstream, which strips every sequence when there is to be no colour.
            let _ = write!(io::stderr(), "\r\x1b[{}A\x1b[J", self.preview.len());
        }
        if !matches!(event, Event::EditDelta { .. }) {
            self.preview.clear();
        }
        style::say(match event {
            Event::TextDelta { text } => {
                self.streamed = true;
                markdown.push(text, width)
            }
            Event::Message { text } if !std::mem::take(&mut self.streamed) => {
                markdown.push(text, width) + &markdown.finish()
            }
            Event::Message { .. } => markdown.finish(),
            Event::EditDelta { line, .. } => {
                // Each takes exactly one row, or they could not be erased.
                self.preview.push_back(style::diff(&(style::fitted(line, width.saturating_sub(3)) + "\n"), "  ", 1));
                self.preview.drain(..self.preview.len().saturating_sub(PREVIEW_LINES.min(height / 2usize).max(1)));
                markdown.finish() + &String::from_iter(self.preview.iter().map(String::as_str))
            }
            other => markdown.finish() + &self.progress.render(other),
        });
    }
}
