//! What the agent tells of its tool calls, and its requests for permission.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::{
    ContentBlock, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate, ToolKind,
};
use serde_json::json;
use shiftboss_core::text::clip_middle;
use shiftboss_core::{Action, Event, ProviderError, ToolOutput};
use shiftboss_kit::Link;

pub struct Calls {
    /// The agent has kept its tools.
    pub are_its_own: bool,
    pub finished_own: u32,
    open: HashMap<ToolCallId, ToolCall>,
}

impl Calls {
    pub fn new(are_its_own: bool) -> Self {
        Self { are_its_own, finished_own: 0, open: HashMap::new() }
    }

    pub fn updated(&mut self, link: &mut Link, update: ToolCallUpdate) -> Result<(), ProviderError> {
        let id = update.tool_call_id;
        let mut call = self.open.remove(&id).unwrap_or_else(|| {
            link.end_message();
            ToolCall::new(id.clone(), "")
        });
        call.update(update.fields);
        let ok = match call.status {
            ToolCallStatus::Completed => true,
            ToolCallStatus::Failed => false,
            _ => {
                self.open.insert(id, call);
                return Ok(());
            }
        };
        // Ours never fail as far as the agent knows, and the host has reported them.
        let whose = if ok { link.tool_was_used(&call.title) } else { Ok(()) };
        if !self.are_its_own || ok && whose.is_ok() {
            return whose;
        }
        self.finished_own += 1;
        let texts = call.content.iter().filter_map(|content| match content {
            ToolCallContent::Content(content) if let ContentBlock::Text(text) = &content.content => {
                Some(text.text.as_str())
            }
            _ => None,
        });
        let output = clip_middle(&texts.collect::<String>(), ToolOutput::LIMIT).into_owned();
        let (id, name) = (id.to_string(), format!("agent_{}", json!(call.kind).as_str().unwrap_or_default()));
        let arguments = call.raw_input.filter(|input| input.is_object()).unwrap_or_else(|| json!({"name": call.title}));
        link.host.emit(Event::ToolCall { id: id.clone(), name: name.clone(), arguments });
        link.host.emit(Event::ToolResult { id, name, ok, output });
        Ok(())
    }

    /// An agent that has only our tools has no reason to ask.
    pub async fn permit(&mut self, link: &mut Link, request: RequestPermissionRequest) -> RequestPermissionResponse {
        let id = request.tool_call.tool_call_id;
        let mut call = self.open.get(&id).cloned().unwrap_or_else(|| ToolCall::new(id, ""));
        call.update(request.tool_call.fields);
        let mut is_allowed = self.are_its_own;
        for action in actions(&call) {
            is_allowed = is_allowed && link.host.authorize(action).await.is_ok();
        }
        let wanted = if is_allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
        let chosen = request.options.into_iter().find(|option| option.kind == wanted);
        let outcome =
            chosen.map(|option| RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id)));
        RequestPermissionResponse::new(outcome.unwrap_or(RequestPermissionOutcome::Cancelled))
    }
}

/// Whatever has no action is left to the sandbox.
fn actions(call: &ToolCall) -> Vec<Action> {
    let edited = call
        .content
        .iter()
        .filter_map(|content| if let ToolCallContent::Diff(diff) = content { Some(diff.path.clone()) } else { None });
    let mut paths: Vec<_> = call.locations.iter().map(|place| place.path.clone()).chain(edited).collect();
    paths.dedup();
    match call.kind {
        ToolKind::Execute => {
            let command = call.raw_input.as_ref().and_then(|input| input["command"].as_str()).unwrap_or(&call.title);
            vec![Action::Command { command: command.to_owned() }]
        }
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
            paths.into_iter().map(|path| Action::Edit { path }).collect()
        }
        ToolKind::Read => paths.into_iter().map(|path| Action::Read { path }).collect(),
        _ => Vec::new(),
    }
}
