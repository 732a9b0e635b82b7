//! Markdown for a terminal, as it streams in. A parser would need each block whole, so this reads letter by letter,
//! and holds back only what may be a mark.

use std::fmt::Write;

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::{self, ACCENT, FAINT, PLAIN, STRONG};

/// A star that is not closed within so many bytes was only a star.
const LONGEST_EMPHASIS: usize = 80;
const LONGEST_START: usize = 80;
/// The room left for the rest of a word that has only begun to arrive.
const USUAL_WORD: usize = 6;

#[derive(Default)]
pub struct Markdown {
    has_colour: bool,
    width: usize,
    /// The mark that opened the code block.
    fence: Option<String>,
    line: Line,
    out: String,
    painted: Style,
}

#[derive(Default)]
struct Line {
    /// Its start, until that shows what kind of line it is.
    start: String,
    has_begun: bool,
    is_verbatim: bool,
    style: Style,
    /// How many backticks opened the code that it is in, and how many have just been read.
    code: usize,
    backticks: usize,
    escaped: bool,
    /// From a star that may open an emphasis.
    held: String,
    previous: char,
    /// Written only once a word follows them on the same row.
    spaces: usize,
    column: usize,
    hanging: usize,
}

impl Markdown {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    pub fn push(&mut self, text: &str, width: usize) -> String {
        self.width = width;
        self.take_all(&style::plain(&text.replace('\r', "")), USUAL_WORD);
        self.flush()
    }

    /// Ends the line and any code block.
    pub fn finish(&mut self) -> String {
        if self.line.has_begun || !self.line.start.is_empty() {
            self.take('\n', 0);
        }
        self.fence = None;
        self.flush()
    }

    fn take_all(&mut self, text: &str, more: usize) {
        for word in text.split_inclusive([' ', '\n']) {
            let length = word.trim_end().width() + if word.ends_with([' ', '\n']) { 0 } else { more };
            word.chars().for_each(|letter| self.take(letter, length));
        }
    }

    /// `word` is the width of the word that the letter is in, as far as that is known.
    fn take(&mut self, letter: char, word: usize) {
        if letter != '`' {
            self.resolve_backticks(word);
        }
        if std::mem::take(&mut self.line.escaped) {
            if "*`".contains(letter) {
                return self.write(letter, word);
            }
            self.write('\\', word);
        }
        let line = &mut self.line;
        if letter == '\n' {
            self.end_line();
        } else if !line.has_begun {
            line.start.push(letter);
            let marks = if self.fence.is_some() { " `~" } else { " #-*+>`~_.)0123456789" };
            let is_fence = self.fence.is_none() && fence_in(&line.start).is_some();
            if !marks.contains(letter) && !is_fence || line.start.len() > LONGEST_START {
                self.begin_line();
            }
        } else if line.is_verbatim {
            self.write(letter, word);
        } else if !line.held.is_empty() || letter == '*' && line.code == 0 && !line.previous.is_alphanumeric() {
            line.held.push(letter);
            self.resolve_emphasis();
        } else if letter == '`' {
            line.backticks += 1;
        } else if letter == '\\' && line.code == 0 {
            line.escaped = true;
        } else {
            self.write(letter, word);
        }
    }

    fn begin_line(&mut self) {
        let start = std::mem::take(&mut self.line.start);
        let body = start.trim_start_matches(' ');
        let (mark, rest) = body.split_once(' ').unwrap_or(("", body));
        let is_number = mark.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
        let (shown, style, rest) = match mark {
            _ if self.fence.is_some() => ("  ".into(), ACCENT, body),
            "-" | "*" | "+" => ("• ".into(), PLAIN, rest),
            ">" => ("│ ".into(), FAINT, rest),
            _ if is_number => (format!("{mark} "), PLAIN, rest),
            _ if !mark.is_empty() && mark.trim_matches('#').is_empty() => (String::new(), STRONG.underline(), rest),
            _ => (String::new(), PLAIN, body),
        };
        let shown = " ".repeat(start.len() - body.len()) + &shown;
        let (column, is_verbatim) = (shown.width(), self.fence.is_some());
        self.line = Line {
            has_begun: true,
            is_verbatim,
            style,
            column,
            hanging: column.min(self.width / 2),
            ..Line::default()
        };
        self.out += &shown;
        self.take_all(rest, USUAL_WORD);
    }

    fn end_line(&mut self) {
        let start = self.line.start.trim().to_owned();
        let is_rule = start.len() >= 3 && ['-', '*', '_'].iter().any(|mark| start.trim_matches(*mark).is_empty());
        match (fence_in(&start), &self.fence) {
            (Some(mark), None) => self.fence = Some(mark.into()),
            (Some(mark), Some(open)) if mark.starts_with(open) && mark == start => self.fence = None,
            _ => {
                if is_rule && self.fence.is_none() {
                    self.out += &style::paint(FAINT, "─".repeat(self.width.min(40)));
                } else if !start.is_empty() {
                    self.begin_line();
                }
                while !self.line.held.is_empty() {
                    self.give_up_emphasis();
                }
                self.paint(PLAIN);
                self.out.push('\n');
            }
        }
        self.line = Line::default();
    }

    fn resolve_backticks(&mut self, word: usize) {
        let run = std::mem::take(&mut self.line.backticks);
        let is_mark = run > 0 && [0, run].contains(&self.line.code);
        if is_mark {
            self.line.code = run - self.line.code;
        }
        (0..if is_mark && self.has_colour { 0 } else { run }).for_each(|_| self.write('`', word));
    }

    fn resolve_emphasis(&mut self) {
        let held = &self.line.held;
        let (stars, text) = held.split_at(held.len() - held.trim_start_matches('*').len());
        let can_open = text.is_empty()
            || text.starts_with(|first: char| {
                first.is_alphanumeric() || "`\"'(".contains(first) || stars == "**" && "-.".contains(first)
            });
        if let Some(inner) = text.strip_suffix(stars).filter(|inner| {
            !inner.is_empty()
                && !inner.ends_with(|last: char| " *".contains(last) || stars == "*" && last.is_ascii_digit())
        }) {
            let (inner, outer) = (inner.to_owned(), self.line.style);
            self.line.style = if stars == "*" { outer.italic() } else { outer.bold() };
            self.line.held.clear();
            self.take_all(&inner, 0);
            self.resolve_backticks(0);
            self.line.style = outer;
        } else if !can_open || text.ends_with(" *") || held.len() > LONGEST_EMPHASIS {
            self.give_up_emphasis();
        }
    }

    fn give_up_emphasis(&mut self) {
        let held = std::mem::take(&mut self.line.held);
        let text = held.trim_start_matches('*');
        (text.len()..held.len()).for_each(|_| self.write('*', USUAL_WORD));
        self.take_all(text, USUAL_WORD);
    }

    fn write(&mut self, letter: char, word: usize) {
        let line = &mut self.line;
        line.previous = letter;
        if letter == ' ' && !line.is_verbatim {
            line.spaces += 1;
            return;
        }
        let mut spaces = std::mem::take(&mut line.spaces);
        if spaces > 0 && line.column + spaces + word > self.width && line.column > line.hanging {
            (line.column, spaces) = (0, line.hanging);
            self.paint(PLAIN);
            self.out.push('\n');
        }
        let _ = write!(self.out, "{:spaces$}", "");
        self.paint(if self.line.code > 0 { ACCENT } else { self.line.style });
        self.out.push(letter);
        self.line.column += spaces + letter.width().unwrap_or_default();
    }

    fn paint(&mut self, style: Style) {
        if style != self.painted {
            let _ = write!(self.out, "{:#}{style}", std::mem::replace(&mut self.painted, style));
        }
    }

    fn flush(&mut self) -> String {
        self.paint(PLAIN);
        std::mem::take(&mut self.out)
    }
}

fn fence_in(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let rest =
        ['`', '~'].iter().map(|mark| line.trim_start_matches(*mark)).find(|rest| rest.len() + 3 <= line.len())?;
    (!rest.contains('`')).then(|| &line[..line.len() - rest.len()])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rendered(text: &str, width: usize, size: usize) -> String {
        let (mut markdown, letters) = (Markdown::new(true), text.chars().collect::<Vec<_>>());
        let pieces: String =
            letters.chunks(size).map(|piece| markdown.push(&String::from_iter(piece), width)).collect();
        pieces + &markdown.finish()
    }

    fn shown(text: &str, width: usize, size: usize) -> String {
        anstream::adapter::strip_str(&rendered(text, width, size)).to_string()
    }

    #[test]
    fn marks_become_styles_and_code_stays_as_it_is() {
        let text = "## Plan\r\n- Use **bold `x`** and *this*\n  2. then\n```py\n# not a **heading**\n```\n---\n> said";
        let expected =
            "Plan\n• Use bold x and this\n  2. then\n  # not a **heading**\n──────────────────────────────\n│ said\n";
        assert_eq!(shown(text, 30, 3), expected);
        assert_eq!(rendered("a **b**", 80, 99), "a \x1b[1mb\x1b[0m\n");
    }

    #[test]
    fn stars_that_emphasise_nothing_are_kept() {
        let text = "f(*args, **kwargs) on *.py, 2*3*4 and a * b\n";
        assert_eq!(shown(text, 80, 1), text);
        assert_eq!(shown(r"a ``b`c`` \*d\* **--force** C:\e", 80, 1), "a b`c *d* --force C:\\e\n");
    }

    #[test]
    fn rows_break_between_words_and_hang_under_their_bullet() {
        assert_eq!(shown("- one two three four five six.\n", 16, 99), "• one two three\n  four five six.\n");
    }

    #[test]
    fn a_word_is_shown_as_soon_as_it_comes() {
        assert_eq!(Markdown::new(true).push("Hel", 80), "Hel");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_letter_is_lost_and_none_steers_however_the_text_is_cut(text in "(é|x| |\n|\\*|#|-|`|>|1\\.|\u{1b}\\[2J){0,40}", size in 1usize..6) {
            prop_assert_eq!(shown(&text, 500, size), shown(&text, 500, 999));
            prop_assert!(!rendered(&text, 9, size).contains("\x1b[2J"));
            if !text.contains("```") {
                prop_assert_eq!(shown(&text, 9, size).matches('é').count(), text.matches('é').count());
            }
        }
    }
}
