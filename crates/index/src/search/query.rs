//! Takes a query apart. Everything drawn from it is capped, so that a pasted log costs no more than a long issue.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::role::Role;
use crate::terms::{Stems, Term, identifiers, is_identifier_char, parts};

const MOST_IDENTIFIERS: usize = 1_000;
const MOST_MENTIONS: usize = 300;
/// Of a longer query this much of each end is read: the task is at the start, and the error at the end.
const END_BYTES: usize = 16 << 10;
/// Grammar, and the words of any bug report.
const STOP_WORDS: &str = "a an and are as at be but by can do does for from has have how i if in is it its of on or should so \
    that the there this to was we what when where which why will with would you not no me my our your they them am been \
    being were did doesn don isn t s ve ll m d could might must than then also just only very some any such these those into \
    about here think seems like want need please thanks thank hi hello bug issue problem description describe expected actual \
    behavior behaviour reproduce steps works work working use using used following currently however instead e g etc";

/// The ways of reading a query, each of which gets a score of its own.
pub(super) const WHOLE: usize = 0;
pub(super) const TITLE: usize = 1;
/// Without code blocks and tracebacks.
pub(super) const PROSE: usize = 2;
/// Only what is written like code.
pub(super) const NAMES: usize = 3;
pub(super) type Readings = [f32; 4];

/// The maps are ordered so that scores are summed in the same order on every run.
#[derive(Default)]
pub(super) struct Query {
    /// What is read of it.
    pub text: String,
    pub terms: BTreeMap<Term, Readings>,
    pub names: BTreeMap<String, Name>,
    /// `A.b` and `A::b`.
    pub members: BTreeSet<(String, String)>,
    pub mentions: Vec<Mention>,
    /// Not counting stop words.
    pub word_count: usize,
    title_words: Vec<String>,
}

/// An identifier as written.
#[derive(Default, Clone, Copy)]
pub(super) struct Name {
    /// How sure we are that it names code.
    pub certainty: f32,
    pub in_title: bool,
    pub in_prose: bool,
    pub count: f32,
}

/// Something that may be a path or a dotted module name.
pub(super) struct Mention {
    pub text: String,
    /// The line of a traceback frame or compiler message.
    pub line: Option<u32>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let text = without_comments(&ends_of(text.trim()));
        let title = text.lines().next().unwrap_or_default();
        let (words, code) = (identifiers(&text).collect::<Vec<_>>(), code_lines(&text));
        let stop_words: BTreeSet<&str> = STOP_WORDS.split_whitespace().collect();
        let is_stop_word = |word: &str| stop_words.contains(word.to_ascii_lowercase().as_str());
        let only_stop_words = words.iter().all(|(_, word)| is_stop_word(word));

        let mut query = Self { mentions: mentions(&text), ..Self::default() };
        query.title_words = identifiers(title).map(|(_, word)| word.to_lowercase()).collect();
        let (mut seen, mut stems) = (HashMap::new(), Stems::default());
        // From both ends inward, so that it is the middle that the cap cuts off.
        for (at, word) in (0..words.len()).map(|n| words[if n % 2 == 0 { n / 2 } else { words.len() - 1 - n / 2 }]) {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let is_code = words.len() == 1
                || parts(word).len() > 1
                || before.ends_with(['`', '.'])
                || before.ends_with(", in ")
                || after.starts_with(['(', '`']);
            if !is_code && !only_stop_words && is_stop_word(word)
                || seen.len() >= MOST_IDENTIFIERS && !seen.contains_key(word)
            {
                continue;
            }
            let in_title = at < title.len();
            let in_prose = in_title || !code[code.partition_point(|(start, _)| *start <= at) - 1].1;
            for (place, term) in seen.entry(word).or_insert_with(|| stems.terms_of(word)).iter().enumerate() {
                let counts = query.terms.entry(*term).or_default();
                for (count, applies) in counts.iter_mut().zip([true, in_title, in_prose, is_code && place == 0]) {
                    *count += f32::from(applies);
                }
            }
            let is_capitalised =
                word.starts_with(char::is_uppercase) && before.trim_end_matches(' ').ends_with(is_identifier_char);
            let name = query.names.entry(word.into()).or_default();
            name.certainty = name.certainty.max(if is_code {
                1.0
            } else if is_capitalised {
                0.8
            } else {
                0.3
            });
            *name = Name {
                in_title: name.in_title || in_title,
                in_prose: name.in_prose || in_prose,
                count: name.count + 1.0,
                ..*name
            };
            let member = [".", "::", "#", "()."]
                .iter()
                .find_map(|dot| identifiers(after.strip_prefix(dot)?).next().filter(|(at, _)| *at == 0));
            query.members.extend(
                member
                    .map(|(_, member)| (word.to_owned(), member.to_owned()))
                    .filter(|_| query.members.len() < MOST_MENTIONS),
            );
            query.word_count += 1;
        }
        for weight in query.terms.values_mut().flatten().filter(|count| **count > 0.0) {
            *weight = 1.0 + weight.ln();
        }
        Self { text: text.clone(), ..query }
    }

    /// 1 for a few words, falling to 0 for a paragraph.
    pub fn shortness(&self) -> f32 {
        ((25.0 - self.word_count as f32) / 15.0).clamp(0.0, 1.0)
    }

    /// Only the first line counts: the body of almost any issue speaks of tests and examples.
    pub fn asks_for(&self, role: Role) -> bool {
        self.title_words.iter().any(|word| role.asked_for_by().contains(&word.as_str()))
    }
}

/// Issue templates leave their instructions in HTML comments.
fn without_comments(text: &str) -> String {
    let mut pieces = text.split("<!--");
    let first = pieces.next().unwrap_or_default();
    let kept: String = [first]
        .into_iter()
        .chain(pieces.map(|piece| piece.split_once("-->").map_or(piece, |(_, after)| after)))
        .collect();
    if kept.trim().is_empty() { text.into() } else { kept.trim_start().into() }
}

/// Where each line starts, and whether it is code or a program's output.
fn code_lines(text: &str) -> Vec<(usize, bool)> {
    let (mut start, mut fenced) = (0, false);
    let describe = |line: &str| {
        fenced ^= line.trim_start().starts_with("```");
        let marked = ["\t", "  ", ">>>", "...", "$ ", "In [", "Out[", "from ", "import ", "class ", "def "]
            .iter()
            .any(|mark| line.starts_with(mark));
        start += line.len();
        (start - line.len(), fenced || marked)
    };
    text.split_inclusive('\n').map(describe).collect()
}

fn ends_of(text: &str) -> String {
    if text.len() <= 2 * END_BYTES {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(END_BYTES), text.ceil_char_boundary(text.len() - END_BYTES));
    format!("{}\n{}", &text[..head], &text[tail..])
}

/// In order of appearance, except that the innermost frame of a stack comes last.
fn mentions(text: &str) -> Vec<Mention> {
    let in_path = |c: char| is_identifier_char(c) || matches!(c, '/' | '\\' | '.' | '-');
    let mut found = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(in_path) {
        let end = rest[start..].find(|c| !in_path(c)).map_or(rest.len(), |len| start + len);
        let word = rest[start..end].trim_matches(['.', '-']);
        rest = &rest[end..];
        if word.contains(['.', '/', '\\']) {
            let position = ["\", line ", ":", "(", "#L"].iter().find_map(|lead| rest.strip_prefix(lead));
            let line = position.and_then(|digits| digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
            // IPython writes a frame without its line.
            let line = line.or(rest.starts_with(" in ").then_some(0).filter(|_| word.contains(['/', '\\'])));
            found.push(Mention { text: word.replace('\\', "/"), line });
        }
    }
    if found.len() > MOST_MENTIONS {
        found.drain(MOST_MENTIONS / 2..found.len() - MOST_MENTIONS / 2);
    }
    // Python prints the innermost frame last, and the other languages first.
    if !text.contains("\", line ") && !text.contains("most recent call last") {
        found.reverse();
    }
    found
}
