//! What was found in an action, and how that becomes one answer.

use shiftboss_core::Decision;

/// The policy's answer to one action.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    /// The strictest decision of any part of the action.
    pub decision: Decision,
    /// One short sentence for the agent and the user: what, and why.
    pub reason: String,
    /// The setting that would allow it, such as `policy.allow: ["git push *"]`. `None` when no rule can.
    pub setting: Option<String>,
    /// The rules of `setting`, narrow enough to save when the user answers "always".
    pub rules: Vec<String>,
    /// It asks only because programs are unknown: workspace scripts, inline code, computed or unparsable text.
    pub only_unknown: bool,
    /// The hosts that the line names, and needs if it goes ahead. Empty for anything allowed by default.
    pub hosts: Vec<String>,
    /// The registries of the packages that the line installs. These names are ours, not the agent's.
    pub registries: Vec<String>,
    /// The line runs git in a way that writes to `.git`.
    pub writes_git: bool,
    /// The line is made of programs that are known to change no file.
    pub only_reads: bool,
}

/// How much a finding matters, in rising order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Concern {
    None,
    /// The policy cannot tell what will run.
    Unknown,
    /// It can tell, and the user should be asked.
    Risky,
    /// One of the user's ask rules matched.
    AskRule,
    /// Denied by default.
    Destructive,
    /// Denied whatever the allow rules say.
    Forbidden,
}

impl Concern {
    fn decision(self) -> Decision {
        match self {
            Self::None => Decision::Allow,
            Self::Unknown | Self::Risky | Self::AskRule => Decision::Ask,
            Self::Destructive | Self::Forbidden => Decision::Deny,
        }
    }

    /// Whether an allow rule can lift it.
    pub fn is_default(self) -> bool {
        !matches!(self, Self::AskRule | Self::Forbidden)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Finding {
    pub concern: Concern,
    pub reason: String,
    /// The allow rule that lifts it.
    pub rule: Option<String>,
}

impl Finding {
    pub fn new(concern: Concern, reason: impl Into<String>) -> Self {
        Self { concern, reason: reason.into(), rule: None }
    }

    pub fn lifted_by(self, rule: Option<String>) -> Self {
        Self { rule, ..self }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub findings: Vec<Finding>,
    pub hosts: Vec<String>,
    pub registries: Vec<String>,
    pub writes_git: bool,
    pub may_write: bool,
}

impl Report {
    pub fn forbidden(reason: impl Into<String>) -> Self {
        Self { findings: vec![Finding::new(Concern::Forbidden, reason)], ..Self::default() }
    }

    pub fn add(&mut self, concern: Concern, reason: impl Into<String>) {
        self.findings.push(Finding::new(concern, reason));
    }

    pub fn conclude(self) -> Judgement {
        // Reversed, so that the first of equally strict findings gives the reason.
        let worst = self.findings.iter().rev().max_by_key(|finding| finding.concern);
        let concern = worst.map_or(Concern::None, |finding| finding.concern);
        let objections = self.findings.iter().filter(|finding| finding.concern != Concern::None);
        let rules = distinct(objections.map(|finding| finding.rule.clone()).collect::<Option<_>>().unwrap_or_default());
        Judgement {
            decision: concern.decision(),
            reason: worst.map_or("the line only reads, checks or makes ordinary changes", |it| &it.reason).to_owned(),
            setting: (!rules.is_empty()).then(|| format!("policy.allow: {rules:?}")),
            rules,
            only_unknown: concern == Concern::Unknown,
            hosts: distinct(self.hosts),
            registries: distinct(self.registries),
            writes_git: self.writes_git,
            only_reads: concern == Concern::None && !self.may_write,
        }
    }
}

fn distinct(mut items: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

/// An agent's text made fit for a reason: short, on one line, and unable to steer a terminal.
pub(crate) fn quote(text: &str) -> String {
    const LONGEST: usize = 80;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}
