//! Splits a word into text and expansions, in linear time.
//!
//! brush-parser's own word grammar takes exponential time on unclosed `$(`, and misreads the here-document in
//! `"$(cat <<'EOF' …)"`, which is how agents write commit messages.

use super::parse::{Refusal, is_reserved};

const DEEPEST: usize = 32;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Piece {
    Char(char),
    /// An opening quote, which makes a word even of nothing.
    Quote,
    /// What follows `$`, without braces.
    Parameter(String),
    Command(String),
    Arithmetic(String),
}

/// The pieces of a word, each with whether it is quoted.
pub(super) fn word(text: &str) -> Result<Vec<(Piece, bool)>, Refusal> {
    let mut scanner = Scanner { rest: text, pieces: Vec::new(), depth: 0 };
    while let Some(c) = scanner.take() {
        scanner.unquoted(c)?;
    }
    Ok(scanner.pieces)
}

/// The pieces of text in which quotes mean nothing, such as a here-document.
pub(super) fn document(text: &str) -> Result<Vec<(Piece, bool)>, Refusal> {
    let mut scanner = Scanner { rest: text, pieces: Vec::new(), depth: 0 };
    while let Some(c) = scanner.take() {
        scanner.quoted(c)?;
    }
    Ok(scanner.pieces)
}

struct Scanner<'a> {
    rest: &'a str,
    pieces: Vec<(Piece, bool)>,
    depth: usize,
}

impl<'a> Scanner<'a> {
    fn take(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn expect(&mut self) -> Result<char, Refusal> {
        self.take().ok_or(Refusal::Unparsable)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.chars().take(most).take_while(|c| wanted(*c)).map(char::len_utf8).sum();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn literal(&mut self, c: char) {
        self.pieces.push((Piece::Char(c), true));
    }

    fn unquoted(&mut self, c: char) -> Result<(), Refusal> {
        match c {
            '\\' => self.take().filter(|c| *c != '\n').into_iter().for_each(|c| self.literal(c)),
            '\'' => {
                self.pieces.push((Piece::Quote, true));
                self.take_while(usize::MAX, |c| c != '\'').chars().for_each(|c| self.literal(c));
                self.expect()?;
            }
            '"' => {
                self.pieces.push((Piece::Quote, true));
                while !self.skip("\"") {
                    let c = self.expect()?;
                    self.quoted(c)?;
                }
            }
            '$' if self.skip("'") => self.ansi_c()?,
            '$' if self.rest.starts_with('"') => {}
            '$' | '`' => self.expansion(c, false)?,
            _ => self.pieces.push((Piece::Char(c), false)),
        }
        Ok(())
    }

    fn quoted(&mut self, c: char) -> Result<(), Refusal> {
        match c {
            '\\' if self.skip("\n") => {}
            '\\' if self.rest.starts_with(['$', '`', '"', '\\']) => self.expect().map(|c| self.literal(c))?,
            '$' | '`' => self.expansion(c, true)?,
            _ => self.literal(c),
        }
        Ok(())
    }

    fn ansi_c(&mut self) -> Result<(), Refusal> {
        self.pieces.push((Piece::Quote, true));
        while !self.skip("'") {
            let c = if self.skip("\\") { self.ansi_c_escape()? } else { self.expect()? };
            self.literal(c);
        }
        Ok(())
    }

    fn ansi_c_escape(&mut self) -> Result<char, Refusal> {
        let (radix, digits) = match self.rest.chars().next() {
            Some('0'..='7') => (8, 3),
            _ => match self.expect()? {
                'x' => (16, 2),
                'u' => (16, 4),
                'U' => (16, 8),
                'n' => return Ok('\n'),
                't' => return Ok('\t'),
                'r' => return Ok('\r'),
                'a' | 'b' | 'e' | 'E' | 'f' | 'v' => return Ok('\x1b'),
                'c' => return Err(Refusal::Unparsable),
                other => return Ok(other),
            },
        };
        let code = u32::from_str_radix(self.take_while(digits, |c| c.is_digit(radix)), radix).ok();
        let code = code.map(|code| if radix == 8 { code % 256 } else { code });
        code.and_then(char::from_u32).filter(|c| !is_reserved(*c)).ok_or(Refusal::Unparsable)
    }

    fn expansion(&mut self, opener: char, quoted: bool) -> Result<(), Refusal> {
        while self.skip("\\\n") {}
        let piece = if opener == '`' {
            Piece::Command(self.backquoted()?)
        } else if self.skip("(") {
            let inner = self.enclosed('(', ')')?;
            match inner.strip_prefix('(').and_then(|inner| inner.strip_suffix(')')) {
                Some(sum) if is_balanced(sum) => Piece::Arithmetic(sum.to_owned()),
                _ => Piece::Command(inner.to_owned()),
            }
        } else if self.skip("[") {
            Piece::Arithmetic(self.enclosed('[', ']')?.to_owned())
        } else if self.skip("{") {
            Piece::Parameter(self.enclosed('\0', '}')?.to_owned())
        } else if self.rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            Piece::Parameter(self.take_while(usize::MAX, |c| c.is_ascii_alphanumeric() || c == '_').to_owned())
        } else {
            match self.take_while(1, |c| c.is_ascii_digit() || "@*#?-$!".contains(c)) {
                "" => Piece::Char('$'),
                // The tokenizer takes the second `$` for the start of another expansion.
                "$" if self.rest.starts_with(['{', '[', '(', '\'']) => return Err(Refusal::Unparsable),
                special => Piece::Parameter(special.to_owned()),
            }
        };
        self.pieces.push((piece, quoted));
        Ok(())
    }

    fn backquoted(&mut self) -> Result<String, Refusal> {
        let mut command = String::new();
        loop {
            match self.expect()? {
                '`' => return Ok(command),
                '\\' if self.rest.starts_with(['`', '\\', '$']) => command.push(self.expect()?),
                c => command.push(c),
            }
        }
    }

    /// Takes the text up to the matching `close`, past quotes, comments and here-documents.
    fn enclosed(&mut self, open: char, close: char) -> Result<&'a str, Refusal> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err(Refusal::TooComplex);
        }
        let (start, kept) = (self.rest, self.pieces.len());
        let is_script = open == '(' && !start.starts_with('(');
        let (mut unclosed, mut previous, mut end_tags) = (1, ' ', Vec::new());
        while unclosed > 0 {
            let c = self.expect()?;
            match c {
                _ if c == close => unclosed -= 1,
                _ if c == open => unclosed += 1,
                '#' if is_script && " \t\n;&|(".contains(previous) => drop(self.take_while(usize::MAX, |c| c != '\n')),
                '<' if is_script && !self.skip("<<") && self.skip("<") => end_tags.push(self.end_tag()),
                '\n' => end_tags.drain(..).try_for_each(|(tag, indented)| self.skip_document(&tag, indented))?,
                _ => self.unquoted(c)?,
            }
            previous = c;
        }
        self.depth -= 1;
        self.pieces.truncate(kept);
        let inner = &start[..start.len() - self.rest.len() - 1];
        // The tokenizer empties some expansions, and sees here-documents where bash sees text.
        let is_emptied = inner.chars().all(|c| c.is_whitespace() || "()".contains(c));
        let has_false_document = !is_script && inner.contains("<<") && inner.contains('\n');
        if is_emptied || has_false_document { Err(Refusal::Unparsable) } else { Ok(inner) }
    }

    fn end_tag(&mut self) -> (String, bool) {
        let indented = self.skip("-");
        self.take_while(usize::MAX, |c| c == ' ' || c == '\t');
        (self.take_while(usize::MAX, |c| !" \t\n;&|<>()".contains(c)).replace(['\'', '"', '\\'], ""), indented)
    }

    fn skip_document(&mut self, tag: &str, indented: bool) -> Result<(), Refusal> {
        loop {
            let line = self.take_while(usize::MAX, |c| c != '\n');
            self.expect()?;
            if tag == if indented { line.trim_start_matches('\t') } else { line } {
                return Ok(());
            }
        }
    }
}

/// Tells `$((1 + (2)))` from `$((a); (b))`, which runs commands.
fn is_balanced(text: &str) -> bool {
    let depth = text.chars().try_fold(0usize, |depth, c| match c {
        '(' => Some(depth + 1),
        ')' => depth.checked_sub(1),
        _ => Some(depth),
    });
    depth == Some(0)
}
