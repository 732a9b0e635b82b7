//! Looks into sed, awk and jq scripts for the commands that reach beyond their input and output.

use std::iter::Peekable;
use std::str::Chars;

use crate::shell::{Arg, Origin};

type Cursor<'a> = Peekable<Chars<'a>>;

pub(super) fn are_harmless<'a>(program: &str, mut scripts: impl Iterator<Item = &'a Arg>) -> bool {
    let is_harmless: fn(&str) -> bool = match program {
        "sed" => |script| sed_only_edits(&mut script.chars().peekable()).is_some(),
        "awk" => awk_only_prints,
        "jq" | "yq" => |script| {
            !["$ENV", "load(", "load_str(", "strenv("].iter().any(|it| script.contains(it))
                && !script.starts_with("env")
        },
        _ => return true,
    };
    // A computed part is most often a line number.
    let with_numbers = |script: &Arg| if script.is_literal() { script.text.clone() } else { numbered(&script.text) };
    scripts.all(|script| script.origin != Origin::Opaque && is_harmless(&with_numbers(script)))
}

fn numbered(script: &str) -> String {
    script.replace("$((…))", "1").replace("$(…)", "1").replace("$input", "1")
}

fn skip_while(cursor: &mut Cursor, unwanted: impl Fn(char) -> bool) {
    while cursor.next_if(|c| unwanted(*c)).is_some() {}
}

/// Skips past the next unescaped `end`. In a regular expression, one inside `[…]` does not count.
fn skip_delimited(cursor: &mut Cursor, end: char, is_regex: bool) -> Option<()> {
    loop {
        match cursor.next()? {
            c if c == end => return Some(()),
            '\\' => drop(cursor.next()),
            '[' if is_regex => {
                cursor.next_if_eq(&'^');
                cursor.next_if_eq(&']');
                while let Some(c) = Some(cursor.next()?).filter(|c| *c != ']') {
                    if c == '[' && cursor.next_if(|c| ":.=".contains(*c)).is_some() {
                        cursor.find(|c| *c == ']')?;
                    }
                }
            }
            _ => {}
        }
    }
}

/// `None` for `e`, `r` and `w`, and for anything that is not understood.
fn sed_only_edits(cursor: &mut Cursor) -> Option<()> {
    while let Some(command) = cursor.next() {
        match command {
            c if c.is_whitespace() || c.is_ascii_digit() || ";,$!~+{}IM=dDgGhHlnNpPqQxzF".contains(c) => {}
            '/' => skip_delimited(cursor, '/', true)?,
            '\\' => cursor.next().and_then(|end| skip_delimited(cursor, end, true))?,
            's' | 'y' => {
                let end = cursor.next()?;
                skip_delimited(cursor, end, command == 's')?;
                skip_delimited(cursor, end, false)?;
                skip_while(cursor, |c| c.is_ascii_digit() || "gpiImM".contains(c));
            }
            'a' | 'i' | 'c' => drop(skip_delimited(cursor, '\n', false)),
            '#' => skip_while(cursor, |c| c != '\n'),
            ':' | 'b' | 't' | 'T' => {
                skip_while(cursor, |c| c == ' ');
                skip_while(cursor, |c| c.is_alphanumeric() || c == '_');
            }
            _ => return None,
        }
    }
    Some(())
}

fn awk_only_prints(script: &str) -> bool {
    // Looked for in the whole text, so that a misread string cannot hide them.
    let squeezed: String = script.chars().filter(|c| !c.is_whitespace() && *c != '\\').collect();
    if ["system(", "|getline", "ENVIRON", "ARGV", "@load", "@include"].iter().any(|call| squeezed.contains(call)) {
        return false;
    }
    let Some(code) = awk_without_literals(script) else { return false };
    let redirects = |statement: &str| {
        let mut depth = 0;
        let output = statement.split_once("print").map_or("", |(_, output)| output);
        let input = statement.split_once("getline").map_or("", |(_, input)| input);
        input.contains('<')
            || output.chars().any(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                c == '>' && depth <= 0
            })
    };
    let code = code.replace("\\\n", "").replace(",\n", ",").replace("||", "");
    !code.contains(['|', '@']) && !code.split([';', '}', '\n']).any(redirects)
}

fn awk_without_literals(script: &str) -> Option<String> {
    let (mut cursor, mut code) = (script.chars().peekable(), String::new());
    let mut expects_value = true;
    while let Some(c) = cursor.next() {
        match c {
            '"' => skip_delimited(&mut cursor, '"', false)?,
            '/' if expects_value => skip_delimited(&mut cursor, '/', true)?,
            '#' => skip_while(&mut cursor, |c| c != '\n'),
            _ => code.push(c),
        }
        if c != ' ' && c != '\t' {
            expects_value = "(,~!{};&|=\n".contains(c);
        }
    }
    Some(code)
}
