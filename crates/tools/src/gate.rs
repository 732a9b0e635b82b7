//! Turns the policy's judgement into a yes or a no, asking a person where there is one.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use async_trait::async_trait;
use shiftboss_core::{Action, Decision, Event};
use shiftboss_policy::{Judgement, Policy, Setup, is_guarded};

use crate::{Emit, lock};

/// A person who can answer the policy's questions.
#[async_trait]
pub trait Approver: Send + Sync {
    async fn ask(&self, question: Question<'_>) -> Answer;

    /// A question that takes a yes, or a no with a message for the agent, which may be empty.
    async fn confirm(&self, question: &str) -> Result<(), String>;
}

pub struct Question<'a> {
    pub action: &'a Action,
    pub reason: &'a str,
    /// For an edit, the change as a unified diff.
    pub diff: Option<&'a str>,
    /// What answering "always" would allow. Empty when no rule is narrow enough.
    pub rules: &'a [String],
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Once,
    /// This very action, until the run ends.
    ForRun,
    /// The question's rules, from now on.
    Always,
    /// With a message for the agent, which may be empty.
    No(String),
}

/// Where questions are kept until a person has answered them.
pub trait Inbox: Send + Sync {
    fn put(&self, question: Question<'_>) -> Parked;
}

pub enum Parked {
    /// This very question was put before, and has been answered.
    Approved,
    Denied(String),
    Waiting,
}

/// What becomes of a question.
pub enum Unanswered {
    Ask(Arc<dyn Approver>),
    /// Run a command that was merely unknown, since the sandbox and the checkpoint bound it, and refuse the rest.
    Confine,
    Park(Box<dyn Inbox>),
    Deny,
}

pub struct Gate {
    policy: RwLock<Policy>,
    /// What the policy was built from, to build it again with more rules.
    setup: Mutex<Setup>,
    questions: Unanswered,
    emit: Emit,
    approvals: Mutex<Approvals>,
    /// Calls run side by side, but a person answers one question at a time.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Approvals {
    lasting: HashSet<Action>,
    given: HashSet<Action>,
    git_writes: bool,
}

impl Gate {
    pub fn new(setup: Setup, questions: Unanswered, emit: Emit) -> Self {
        Self {
            policy: Policy::new(setup.clone()).into(),
            setup: setup.into(),
            questions,
            emit,
            approvals: Mutex::default(),
            asking: Default::default(),
        }
    }

    /// Decides, and reports the decision. The error tells the agent why not.
    pub async fn pass(&self, action: Action, diff: Option<&str>) -> Result<Judgement, String> {
        self.settle(self.judge(&action), action, diff).await
    }

    /// For another machine's question. No rule here answers it with a yes, since that machine's rules chose to ask.
    pub async fn relay(&self, action: Action, reason: &str, diff: Option<&str>) -> Result<(), String> {
        let mut judgement = self.judge(&action);
        if judgement.decision != Decision::Deny {
            judgement.only_unknown &= judgement.reason == reason;
            (judgement.decision, judgement.reason) = (Decision::Ask, reason.to_owned());
            (judgement.rules, judgement.setting, judgement.writes_git) = Default::default();
        }
        self.settle(judgement, action, diff).await.map(drop)
    }

    async fn settle(&self, mut judgement: Judgement, action: Action, diff: Option<&str>) -> Result<Judgement, String> {
        let reason = &judgement.reason;
        let with_setting = |reason: String| match &judgement.setting {
            Some(setting) => format!("{reason}. The user can allow it with {setting}"),
            None => reason,
        };
        let question = Question { action: &action, reason, diff, rules: &judgement.rules };
        let outcome = match (judgement.decision, &self.questions) {
            (Decision::Allow, _) => Ok(reason.clone()),
            (Decision::Deny, _) => Err(with_setting(reason.clone())),
            (Decision::Ask, Unanswered::Ask(approver)) => self.ask(&**approver, question).await,
            (Decision::Ask, Unanswered::Park(inbox)) => match inbox.put(question) {
                Parked::Approved => Ok(self.approved(&action, reason)),
                Parked::Denied(message) => Err(denied(reason, &message)),
                Parked::Waiting => {
                    return Err(format!("this was not carried out: {reason}, and the user has been asked"));
                }
            },
            (Decision::Ask, Unanswered::Confine) if judgement.only_unknown => {
                judgement.hosts.clear();
                judgement.registries.clear();
                judgement.writes_git = false;
                Ok(format!("{reason}; it runs confined"))
            }
            (Decision::Ask, _) => Err(with_setting(format!("{reason}, and nobody is here to approve it"))),
        };
        let (decision, Ok(reason) | Err(reason)) =
            (if outcome.is_ok() { Decision::Allow } else { Decision::Deny }, &outcome);
        (self.emit)(Event::Decision { action, decision, reason: reason.clone() });
        if outcome.is_ok() && judgement.writes_git {
            lock(&self.approvals).git_writes = true;
        }
        outcome.map(|_| judgement).map_err(|reason| format!("refused by the policy (denied): {reason}"))
    }

    pub fn approver(&self) -> Option<&dyn Approver> {
        if let Unanswered::Ask(approver) = &self.questions { Some(&**approver) } else { None }
    }

    /// Takes note of what was let pass before the run was continued.
    pub fn remember(&self, action: Action) {
        lock(&self.approvals).given.insert(action);
    }

    /// Whether any command has been let write to the repository.
    pub fn let_git_write(&self) -> bool {
        lock(&self.approvals).git_writes
    }

    /// Whether a changed file is one that a file tool would have had to ask about, and nobody was asked.
    pub fn was_changed_unasked(&self, path: &Path) -> bool {
        // A link is judged by where it leads, which says nothing about making one.
        let is_link = lock(&self.setup).workspace.join(path).is_symlink();
        if is_link { is_guarded(path) } else { !self.was_permitted(&Action::Edit { path: path.to_owned() }) }
    }

    /// Whether the policy allows `action` outright, or a person has approved it.
    pub(crate) fn was_permitted(&self, action: &Action) -> bool {
        self.judge(action).decision == Decision::Allow || lock(&self.approvals).given.contains(action)
    }

    async fn ask(&self, approver: &dyn Approver, question: Question<'_>) -> Result<String, String> {
        let Question { action, reason, rules, .. } = question;
        let _turn = self.asking.lock().await;
        if !lock(&self.approvals).lasting.contains(action) {
            match approver.ask(question).await {
                Answer::Once => {}
                Answer::ForRun => drop(lock(&self.approvals).lasting.insert(action.clone())),
                Answer::Always => {
                    let mut setup = lock(&self.setup);
                    setup.allow.extend_from_slice(rules);
                    *self.policy.write().unwrap_or_else(PoisonError::into_inner) = Policy::new(setup.clone());
                }
                Answer::No(message) => return Err(denied(reason, &message)),
            }
        }
        Ok(self.approved(action, reason))
    }

    fn approved(&self, action: &Action, reason: &str) -> String {
        lock(&self.approvals).given.insert(action.clone());
        format!("{reason}; the user approved it")
    }

    pub fn judge(&self, action: &Action) -> Judgement {
        self.policy.read().unwrap_or_else(PoisonError::into_inner).judge(action)
    }
}

fn denied(reason: &str, message: &str) -> String {
    format!("{reason}, and the user said no{}{message}", if message.is_empty() { "" } else { ": " })
}
