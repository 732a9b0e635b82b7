//! The user's rules: their syntax, and how command rules match.

use shiftboss_core::Decision;

use crate::judgement::{Concern, Finding, quote};
use crate::shell::{Arg, is_single_command};
use crate::{Setup, wildcard};

/// Joins words, so that a quoted space cannot pass for a gap between two. Lines that hold it are refused.
const GAP: &str = "\x1f";
/// How far into a command its subcommand is looked for.
const MOST_GLOBAL_OPTIONS: usize = 64;

pub(crate) enum Rule<'a> {
    Command(Vec<String>),
    Path {
        writes: bool,
        path: &'a str,
    },
    /// A pattern for `SERVER/TOOL`.
    Mcp(&'a str),
}

/// Says why a rule is malformed, and how to fix it.
pub fn check_rule(rule: &str) -> Result<(), String> {
    parse(rule).map(drop)
}

fn parse(rule: &str) -> Result<Rule<'_>, String> {
    let rule = rule.trim();
    let fault = |why: &str| Err(format!("the rule {} {why}", quote(rule)));
    match rule.split_once(':').map(|(kind, path)| (kind, path.trim())) {
        Some(("edit" | "read", "")) => return fault("names no path; add one, as in `edit:docs/*`"),
        Some((kind @ ("edit" | "read"), path)) => return Ok(Rule::Path { writes: kind == "edit", path }),
        Some(("mcp", tools)) if tools == "*" || tools.contains('/') && !tools.contains(' ') => {
            return Ok(Rule::Mcp(tools));
        }
        Some(("mcp", _)) => return fault("must name a server and a tool, as in `mcp:github/*`"),
        Some(("write" | "Write" | "Edit" | "Read" | "MCP" | "Mcp", _)) => {
            return fault("has an unknown kind; use `edit:`, `read:` or `mcp:`");
        }
        _ => {}
    }
    match shlex::split(rule) {
        None => fault("has an unclosed quote; close it"),
        Some(words) if words.is_empty() => Err("the rule is empty; write a command, `edit:PATH` or `read:PATH`".into()),
        Some(_) if !is_single_command(rule) => {
            fault("is more than one plain command; write a rule for each, without redirections or substitutions")
        }
        Some(words) => Ok(Rule::Command(words)),
    }
}

/// The well-formed rules of a setup, each with its decision and its text.
pub(crate) fn of(setup: &Setup) -> impl Iterator<Item = (Decision, &str, Rule<'_>)> {
    [(Decision::Allow, &setup.allow), (Decision::Ask, &setup.ask), (Decision::Deny, &setup.deny)].into_iter().flat_map(
        |(decision, rules)| rules.iter().filter_map(move |text| Some((decision, text.as_str(), parse(text).ok()?))),
    )
}

/// The objection of an ask or deny rule that matched `subject`.
pub(crate) fn finding(decision: Decision, rule: &str, subject: &str) -> Option<Finding> {
    let concern = match decision {
        Decision::Allow => return None,
        Decision::Ask => Concern::AskRule,
        Decision::Deny => Concern::Forbidden,
    };
    Some(Finding::new(concern, format!("{} matches the rule {} in `policy.{decision}`", quote(subject), quote(rule))))
}

/// The rule for exactly these words, or for their first `prefix` followed by anything.
pub(crate) fn suggest(args: &[Arg], prefix: Option<usize>) -> Option<String> {
    let words = &args[..prefix.map_or(args.len(), |prefix| prefix.min(args.len()))];
    if words.iter().any(|arg| !arg.is_literal() || arg.text.contains(|c: char| c == '*' || c.is_control())) {
        return None;
    }
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:@+,%".contains(c));
    let spell =
        |word: &str| if is_plain(word) { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    let words: Vec<_> = words.iter().map(|arg| spell(&arg.text)).chain(prefix.map(|_| "*".to_owned())).collect();
    Some(words.join(" ")).filter(|rule| rule.len() <= 300 && matches!(parse(rule), Ok(Rule::Command(_))))
}

#[derive(Debug)]
struct CommandRule {
    decision: Decision,
    text: String,
    words: Vec<String>,
}

impl CommandRule {
    fn matches(&self, words: &[&str], gap: &str) -> bool {
        let (pattern, command) = (self.words.join(gap), words.join(gap));
        let bare = pattern.strip_suffix('*').and_then(|rest| rest.strip_suffix(gap));
        wildcard::matches(&pattern, &command) || bare.is_some_and(|bare| wildcard::matches(bare, &command))
    }

    /// Also matches with the program's folder left out, and with options before the subcommand left out.
    fn matches_loosely(&self, words: &[&str]) -> bool {
        let program = words[0].rsplit('/').next().unwrap_or_default();
        let is_option = |index: usize| index > 0 && words[index].starts_with(['-', '+']);
        let skippable = (1..words.len()).take_while(|&index| is_option(index) || is_option(index - 1));
        let mut starts = 1..=1 + skippable.take(MOST_GLOBAL_OPTIONS).count();
        self.matches(words, " ") || starts.any(|start| self.matches(&[&[program], &words[start..]].concat(), " "))
    }

    /// Whether the command could match once its computed words are known.
    fn may_match(&self, args: &[Arg]) -> bool {
        let Some(known) = args.iter().position(|arg| !arg.is_literal()).filter(|known| *known > 0) else {
            return false;
        };
        let words = args[..known].iter().enumerate();
        let words = words.map(|(index, arg)| if index == 0 { arg.file_name() } else { &arg.text });
        known < self.words.len() && self.words.iter().zip(words).all(|(pattern, word)| wildcard::matches(pattern, word))
    }
}

/// How far a rule replaces the default for a command.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grant {
    /// The words that the rule spells out. A wrapped command that starts among them is covered too.
    pub spelled: usize,
    /// The rule has no `*`, so it vouches for the command's paths as well.
    pub exact: bool,
}

#[derive(Debug)]
pub(crate) struct CommandRules(Vec<CommandRule>);

impl CommandRules {
    pub fn new(setup: &Setup) -> Self {
        let rules = of(setup).filter_map(|(decision, text, rule)| match rule {
            Rule::Command(words) => Some(CommandRule { decision, text: text.to_owned(), words }),
            Rule::Path { .. } | Rule::Mcp(_) => None,
        });
        Self(rules.collect())
    }

    /// The strictest ask or deny rule's objection to a command, however it is spelled.
    pub fn objection(&self, args: &[Arg]) -> Option<Finding> {
        let words: Vec<_> = args.iter().map(|arg| arg.text.as_str()).collect();
        let strict = || self.0.iter().filter(|rule| rule.decision != Decision::Allow);
        if let Some(rule) = strict().filter(|rule| rule.matches_loosely(&words)).max_by_key(|rule| rule.decision) {
            return finding(rule.decision, &rule.text, &words.join(" "));
        }
        let rule = strict().find(|rule| rule.may_match(args))?;
        let reason = format!("{} is computed and may match the rule {}", quote(&words.join(" ")), quote(&rule.text));
        Some(Finding::new(Concern::AskRule, reason))
    }

    /// The rule that replaces the default for a command. It must match the command as it is written.
    pub fn grant(&self, args: &[Arg]) -> Option<Grant> {
        let words: Vec<_> = args.iter().map(|arg| arg.text.as_str()).collect();
        let grants = self.0.iter().filter(|rule| rule.matches(&words, GAP)).filter_map(|rule| {
            let spelled = rule.words.iter().take_while(|word| !word.contains('*')).count();
            // `./scripts/*` must not reach `./scripts/../elsewhere`.
            let climbs = rule.words.get(spelled).is_some_and(|word| word.contains('/'))
                && words[spelled.min(words.len())..].iter().any(|word| word.split('/').any(|part| part == ".."));
            (!climbs).then_some(Grant { spelled, exact: spelled == rule.words.len() })
        });
        grants.max_by_key(|grant| (grant.exact, grant.spelled))
    }
}
