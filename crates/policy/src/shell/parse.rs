//! Runs brush-parser within limits. Its grammar backtracks, so time doubles with each level of nesting.

use std::panic::catch_unwind;

use brush_parser::{ParserOptions, Token, ast, parse_tokens, uncached_tokenize_str};

use super::{Arg, LONGEST_LINE};
use crate::judgement::{Concern, Finding};

const EXPANSIONS: [&str; 3] = ["$(", "${", "$["];
const MOST_TOKENS: usize = 4_000;
const MOST_EXPANSIONS: usize = 1_000;
const DEEPEST_BLOCK: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refusal {
    Unparsable,
    ControlCharacter,
    TooComplex,
}

impl Refusal {
    pub fn finding(self) -> Finding {
        // Past a limit nothing was examined, so the line must not run unattended as merely unknown.
        match self {
            Self::Unparsable => Finding::new(Concern::Unknown, "the line could not be parsed; check its quoting"),
            Self::ControlCharacter => Finding::new(Concern::Risky, "the line holds control characters; remove them"),
            Self::TooComplex => Finding::new(Concern::Risky, "the line is too long or too deep to judge; split it up"),
        }
    }
}

/// The characters that expansion and rule matching use as marks.
pub(super) fn is_reserved(c: char) -> bool {
    matches!(c, '\0'..='\x04' | '\x1f')
}

pub(super) fn parse(text: &str) -> Result<ast::Program, Refusal> {
    if text.len() > LONGEST_LINE
        || EXPANSIONS.iter().map(|it| text.matches(it).count()).sum::<usize>() > MOST_EXPANSIONS
    {
        return Err(Refusal::TooComplex);
    }
    if text.contains(is_reserved) {
        return Err(Refusal::ControlCharacter);
    }
    catch_unwind(|| {
        let options = ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() };
        // The tokenizer can loop for ever when input ends on the line that opens a here-document.
        let text = format!("{text}\n\n");
        let tokens = uncached_tokenize_str(&text, &options.tokenizer_options()).map_err(|_| Refusal::Unparsable)?;
        if tokens.len() > MOST_TOKENS || nests_too_deep(&tokens) {
            return Err(Refusal::TooComplex);
        }
        if loses_text(&text, &tokens) || is_misread(&text, &tokens) {
            return Err(Refusal::Unparsable);
        }
        parse_tokens(&separate_subshells(tokens), &options).map_err(|_| Refusal::Unparsable)
    })
    .unwrap_or(Err(Refusal::Unparsable))
}

/// Whether anything but blanks and comments is in no token. Some here-documents make the tokenizer drop whole words.
fn loses_text(text: &str, tokens: &[Token]) -> bool {
    let mut left: Vec<char> = text.chars().collect();
    for span in tokens.iter().map(Token::location) {
        let covered = left.get_mut(span.start.index..span.end.index).unwrap_or_default();
        covered.iter_mut().filter(|c| **c != '\n').for_each(|c| *c = ' ');
    }
    let mut first_of_each_line =
        left.split(|c| *c == '\n').filter_map(|line| line.iter().find(|c| !" \t\\".contains(**c)));
    first_of_each_line.any(|c| *c != '#')
}

/// Looks for the places where brush-parser 0.4 parts ways with bash.
fn is_misread(text: &str, tokens: &[Token]) -> bool {
    let source: Vec<char> = text.chars().collect();
    tokens.iter().enumerate().any(|(index, token)| {
        let (word, span) = (token.to_str(), token.location());
        // Between `<<EOF` and its document, the tokenizer moves an expansion's contents out of it.
        if matches!(word, "<<" | "<<-") {
            let line: String = source.iter().skip(span.end.index).take_while(|c| **c != '\n').collect();
            return EXPANSIONS.iter().any(|opener| line.contains(opener))
                || line.ends_with('\\')
                || shlex::split(&line).is_none();
        }
        let redirects = tokens.get(index + 1).is_some_and(|next| next.to_str().starts_with(['<', '>']));
        // The parser panics on a descriptor that overflows.
        if redirects && word.bytes().all(|byte| byte.is_ascii_digit()) {
            return word.parse::<i32>().is_err();
        }
        // Inside any expansion the tokenizer drops what looks like a comment, but bash runs `$((#$(x)))`.
        let is_document = index >= 2 && matches!(tokens[index - 2].to_str(), "<<" | "<<-");
        let written = source.get(span.start.index..span.end.index).unwrap_or_default();
        let hashes = written.iter().skip_while(|c| **c != '$').filter(|c| **c == '#').count();
        !is_document && word.contains('$') && hashes > word.matches('#').count()
    })
}

fn nests_too_deep(tokens: &[Token]) -> bool {
    let mut awaited = Vec::new();
    let mut starts_command = true;
    for token in tokens {
        let text = token.to_str();
        let closes = awaited.last() == Some(&text) && (starts_command || text == ")");
        match text {
            _ if closes => drop(awaited.pop()),
            "(" => awaited.push(")"),
            "{" => awaited.push("}"),
            "if" => awaited.push("fi"),
            "case" => awaited.push("esac"),
            "for" | "while" | "until" | "coproc" => awaited.push("done"),
            _ => {}
        }
        if awaited.len() > DEEPEST_BLOCK {
            return true;
        }
        starts_command = closes || matches!(text, ";" | ";;" | "&" | "\n" | ")");
    }
    false
}

/// The parser takes `( (x) )` for arithmetic, which would hide the command `x`. A newline between tells them apart.
fn separate_subshells(tokens: Vec<Token>) -> Vec<Token> {
    let mut separated: Vec<Token> = Vec::with_capacity(tokens.len());
    for token in tokens {
        if let (Some(Token::Operator(before, left)), Token::Operator(after, right)) = (separated.last(), &token)
            && matches!((before.as_str(), after.as_str()), ("(", "(") | (")", ")"))
            && left.end.index != right.start.index
        {
            separated.push(Token::Operator("\n".into(), right.clone()));
        }
        separated.push(token);
    }
    separated
}

/// Whether text is free of unquoted operators and substitutions.
pub(crate) fn is_single_command(text: &str) -> bool {
    let mut quote = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '\'' | '"') => quote = Some(c),
            (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '`' | '\n') => return false,
            _ => {}
        }
    }
    quote.is_none()
}

/// A guess at the commands of an unparsable line. It is only used to find reasons to be stricter.
pub(super) fn rough_commands(line: &str) -> impl Iterator<Item = Vec<Arg>> {
    const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "{", "!"];
    line.split(['\n', ';', '&', '|', '(', ')', '`']).map(|part| {
        let words = part.split_whitespace().skip_while(|word| KEYWORDS.contains(word) || word.contains('='));
        words.map(|word| Arg::literal(word.replace(['"', '\'', '\\'], ""))).collect()
    })
}
