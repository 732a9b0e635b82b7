//! Calls to the tools of MCP servers. What a server says of its own tools has no part in the answer.

use shiftboss_core::Decision;

use crate::judgement::{Concern, Finding, quote};
use crate::rules::{self, Rule};
use crate::{Setup, wildcard};

#[derive(Debug)]
pub(crate) struct McpRules {
    patterns: Vec<(Decision, String)>,
    confined_servers: Vec<String>,
}

impl McpRules {
    pub fn new(setup: &Setup) -> Self {
        let patterns = rules::of(setup).filter_map(|(decision, _, rule)| match rule {
            Rule::Mcp(pattern) => Some((decision, pattern.to_owned())),
            _ => None,
        });
        Self { patterns: patterns.collect(), confined_servers: setup.confined_servers.clone() }
    }

    pub fn judge(&self, server: &str, tool: &str) -> Finding {
        let name = format!("{server}/{tool}");
        let strictest = self.patterns.iter().filter(|(_, pattern)| wildcard::matches(pattern, &name)).max();
        if let Some((decision, pattern)) = strictest {
            let allowed = || Finding::new(Concern::None, format!("{} is in `policy.allow`", quote(&name)));
            return rules::finding(*decision, &format!("mcp:{pattern}"), &name).unwrap_or_else(allowed);
        }
        let (concern, whose) = match self.confined_servers.iter().any(|confined| confined == server) {
            true => (Concern::Unknown, "an MCP server"),
            false => (Concern::Risky, "an MCP server that has a network or credentials"),
        };
        let rule = Some(format!("mcp:{name}")).filter(|rule| !rule.contains('*') && rules::check_rule(rule).is_ok());
        Finding::new(concern, format!("{} is a tool of {whose}", quote(&name))).lifted_by(rule)
    }
}
