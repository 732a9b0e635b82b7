//! A run's events, as an editor shows them.

use std::path::PathBuf;

use agent_client_protocol::Client;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    ContentChunk, Diff, SessionId, SessionNotification, SessionUpdate, ToolCall, ToolCallContent, ToolCallLocation,
    ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use shiftboss_core::text::fenced;
use shiftboss_core::text::{headline, listed};
use shiftboss_core::{CheckOutcome, Event, Status, subject_of};
use shiftboss_engine::Task;

const MOST_TESTS: usize = 10;

pub struct Updates {
    editor: ConnectionTo<Client>,
    session: SessionId,
    workspace: PathBuf,
    has_streamed: bool,
    /// The last message ended well.
    has_said_well: bool,
    /// The calls under way: the model's id, and ours. A model's may come again in another turn.
    open: Vec<(String, String)>,
    /// Those of the latest call.
    diffs: Vec<ToolCallContent>,
}

impl Updates {
    pub fn new(editor: ConnectionTo<Client>, session: SessionId, workspace: PathBuf) -> Self {
        Self {
            editor,
            session,
            workspace,
            has_streamed: false,
            has_said_well: false,
            open: Vec::new(),
            diffs: Vec::new(),
        }
    }

    pub fn replay(&mut self, task: &str, events: &[Event]) {
        self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(task.into())));
        for event in events {
            match event {
                Event::UserMessage { text } => {
                    self.send(SessionUpdate::UserMessageChunk(ContentChunk::new(text.as_str().into())))
                }
                event => self.show(event),
            }
        }
    }

    /// The call that a question is about, which is a new one if none is under way.
    pub fn current_call(&self) -> String {
        self.open.last().map_or_else(Task::new_id, |(_, ours)| ours.clone())
    }

    pub fn show(&mut self, event: &Event) {
        match event {
            Event::TextDelta { text } => {
                self.has_streamed = true;
                self.say(text.clone());
            }
            Event::Message { text } => {
                let rest = if std::mem::take(&mut self.has_streamed) { "" } else { text };
                self.say(format!("{rest}\n\n"));
            }
            Event::ToolCall { id, name, arguments } => {
                let place = arguments["path"].as_str().map(|path| ToolCallLocation::new(self.workspace.join(path)));
                let call = self.open(id, format!("{name} {}", headline(subject_of(arguments), 200)), kind_of(name));
                self.send(SessionUpdate::ToolCall(
                    call.locations(place.into_iter().collect()).raw_input(arguments.clone()),
                ));
            }
            Event::ToolResult { id, ok, output, .. } => self.close(id, *ok, output),
            Event::Diff { path, patch } if self.open.is_empty() => {
                let call = ToolCall::new(Task::new_id(), format!("changed {path}"))
                    .kind(ToolKind::Edit)
                    .status(ToolCallStatus::Completed);
                self.send(SessionUpdate::ToolCall(call.content(self.hunks(path, patch))));
            }
            Event::Diff { path, patch } => self.diffs.extend(self.hunks(path, patch)),
            Event::CheckStarted { command, .. } => {
                let call = self.open(command, format!("check: {command}"), ToolKind::Execute);
                self.send(SessionUpdate::ToolCall(call));
            }
            Event::CheckFinished(report) => {
                let lists: String = report
                    .tests
                    .lists()
                    .map(|(what, names)| format!("{what}: {}\n", listed(names, MOST_TESTS)))
                    .collect();
                self.close(&report.command, report.outcome == CheckOutcome::Passed, &(lists + &report.output));
            }
            Event::ProviderSelected { provider, reason, .. } => self.note(format!("{provider} ({reason})")),
            Event::ProviderSkipped { provider, reason } => self.note(format!("skipping {provider}: {reason}")),
            Event::RunStarted { workspace, .. } => self.workspace.clone_from(workspace),
            // The repository and a commit are minded only now.
            Event::Result(result)
                if result.status == Status::NeedsReview && std::mem::take(&mut self.has_said_well) =>
            {
                self.verdict(result.status, &result.reason, result.hint.as_deref());
            }
            Event::Notice { text } => self.note(text.clone()),
            Event::Answered { status, reason, hint, .. } => {
                while let Some((id, _)) = self.open.last().cloned() {
                    self.close(&id, false, "it was stopped");
                }
                self.has_said_well = status.exit_code() == 0;
                if *status != Status::Unchanged {
                    self.verdict(*status, reason, hint.as_deref());
                }
            }
            _ => {}
        }
    }

    /// An editor takes a text before and after, and a journal has only what is around each change.
    pub fn hunks(&self, path: &str, patch: &str) -> Vec<ToolCallContent> {
        let hunk = |lines: &str| {
            let side = |mark| {
                lines
                    .lines()
                    .skip(1)
                    .filter_map(|line| line.strip_prefix([' ', mark]))
                    .map(|line| format!("{line}\n"))
                    .collect::<String>()
            };
            let before = (!patch.starts_with("--- /dev/null")).then(|| side('-'));
            Diff::new(self.workspace.join(path), side('+')).old_text(before).into()
        };
        let (head, hunks) = patch.split_once("\n@@ ").unwrap_or((patch, ""));
        // Some changes have no lines: to a binary file, or to a mode.
        let rest = head.lines().skip(2).map(|line| fenced(line).into());
        rest.chain(hunks.split("\n@@ ").filter(|lines| !lines.is_empty()).map(hunk)).collect()
    }

    fn open(&mut self, id: &str, title: String, kind: ToolKind) -> ToolCall {
        self.open.push((id.to_owned(), Task::new_id()));
        ToolCall::new(self.current_call(), title).kind(kind).status(ToolCallStatus::InProgress)
    }

    fn close(&mut self, id: &str, ok: bool, output: &str) {
        let Some(at) = self.open.iter().position(|(theirs, _)| theirs == id) else { return };
        let content = [std::mem::take(&mut self.diffs), vec![fenced(output).into()]].concat();
        let fields = ToolCallUpdateFields::new()
            .status(if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed })
            .content(content);
        let update = ToolCallUpdate::new(self.open.remove(at).1, fields);
        self.send(SessionUpdate::ToolCallUpdate(update));
    }

    fn verdict(&self, status: Status, reason: &str, hint: Option<&str>) {
        self.say(format!("**{status}**\n{}", fenced(&format!("{reason}\n{}", hint.unwrap_or_default()))));
    }

    fn say(&self, text: String) {
        self.send(SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into())));
    }

    fn note(&self, text: String) {
        self.send(SessionUpdate::AgentThoughtChunk(ContentChunk::new(fenced(&text).into())));
    }

    fn send(&self, update: SessionUpdate) {
        // If the editor is gone, the run is being stopped.
        let _ = self.editor.send_notification(SessionNotification::new(self.session.clone(), update));
    }
}

fn kind_of(tool: &str) -> ToolKind {
    match tool {
        "read_file" | "outline" => ToolKind::Read,
        "run_command" | "run_tests" => ToolKind::Execute,
        _ if shiftboss_tools::EDITORS.contains(&tool) => ToolKind::Edit,
        _ if shiftboss_tools::only_looks(tool) => ToolKind::Search,
        _ => ToolKind::Other,
    }
}
