//! shiftboss as an agent for editors, over the Agent Client Protocol on stdin and stdout.
//!
//! A session is a run, and each prompt is a message of a chat. The run is closed between prompts, so that sessions which
//! an editor keeps open hold neither the workspace nor a vendor's program.

mod permissions;
mod updates;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CancelNotification, ContentBlock, EmbeddedResourceResource, Implementation, InitializeRequest,
    InitializeResponse, LoadSessionRequest, LoadSessionResponse, NewSessionRequest, NewSessionResponse,
    PromptCapabilities, PromptRequest, PromptResponse, SessionId, StopReason,
};
use agent_client_protocol::{Agent, Client, Error, Stdio, on_receive_notification, on_receive_request};
use shiftboss_core::{CancellationToken, Event, Hinted};
use shiftboss_engine::{Audience, Record, Task};
use shiftboss_tools::lock;
use tokio_util::task::TaskTracker;

use self::permissions::Editor;
use self::updates::Updates;
use shiftboss_engine::Engines;

struct Server {
    engines: Engines,
    /// The terms of every run.
    task: Task,
    sessions: Mutex<HashMap<SessionId, Session>>,
    ending: CancellationToken,
    prompts: TaskTracker,
}

struct Session {
    folder: PathBuf,
    has_run: bool,
    /// Stops the prompt that is being served.
    busy: Option<CancellationToken>,
}

/// Ends when the editor closes stdin, or `ending` fires, and the runs have been stopped in order.
pub async fn serve(engines: Engines, task: Task, ending: CancellationToken) -> Result<(), String> {
    let server = Arc::new(Server { engines, task, sessions: Mutex::default(), ending, prompts: TaskTracker::new() });
    let [starting, loading, prompting, cancelling] = [(); 4].map(|()| server.clone());
    let serving = Agent
        .v1()
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(greeting()),
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: NewSessionRequest, responder, _| {
                responder.respond_with_result(starting.start(request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: LoadSessionRequest, responder, editor| {
                responder.respond_with_result(loading.load(request, editor))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async move |request: PromptRequest, responder, editor| match prompting.clone().begin(request, editor) {
                // A handler that waited would keep out the answers to our own questions.
                Ok(work) => {
                    prompting.prompts.spawn(async { responder.respond_with_result(work.await) });
                    Ok(())
                }
                Err(error) => responder.respond_with_error(error),
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async move |cancel: CancelNotification, _| {
                lock(&cancelling.sessions)
                    .get(&cancel.session_id)
                    .and_then(|session| session.busy.as_ref())
                    .inspect(|busy| busy.cancel());
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_to(Stdio::new());
    let served = server.ending.run_until_cancelled(serving).await;
    server.ending.cancel();
    server.prompts.close();
    server.prompts.wait().await;
    served.unwrap_or(Ok(())).map_err(|error| error.to_string())
}

fn greeting() -> InitializeResponse {
    let abilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().embedded_context(true));
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(abilities)
        .agent_info(Implementation::new("shiftboss", env!("CARGO_PKG_VERSION")))
}

/// Editors show the message, and few of them the data.
fn refusal(message: impl Into<String>) -> Error {
    Error::new(i32::from(Error::invalid_params().code), message)
}

fn failure(error: impl Hinted) -> Error {
    refusal(error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}")))
}

impl Server {
    fn start(&self, request: NewSessionRequest) -> Result<NewSessionResponse, Error> {
        (self.engines)(&request.cwd).map_err(refusal)?;
        let id = SessionId::new(Task::new_id());
        lock(&self.sessions).insert(id.clone(), Session { folder: request.cwd, has_run: false, busy: None });
        Ok(NewSessionResponse::new(id))
    }

    fn load(&self, request: LoadSessionRequest, editor: ConnectionTo<Client>) -> Result<LoadSessionResponse, Error> {
        let (engine, id) = ((self.engines)(&request.cwd).map_err(refusal)?, request.session_id);
        let record = Record::open(&engine.dirs, &id.0, &engine.origin).map_err(failure)?;
        if record.run.origin != engine.origin {
            return Err(refusal(format!("the run {id} belongs to {}", record.run.origin.display())));
        }
        let mut updates = Updates::new(editor, id.clone(), record.run.workspace.clone());
        updates.replay(&record.task().text, &record.events().map_err(failure)?);
        lock(&self.sessions).entry(id).or_insert(Session { folder: request.cwd, has_run: true, busy: None });
        Ok(LoadSessionResponse::new())
    }

    /// The session is busy at once, so that a cancellation right behind the prompt finds it.
    fn begin(
        self: Arc<Self>,
        request: PromptRequest,
        editor: ConnectionTo<Client>,
    ) -> Result<impl Future<Output = Result<PromptResponse, Error>>, Error> {
        let (id, cancel) = (request.session_id, self.ending.child_token());
        let (folder, has_run) = match lock(&self.sessions).get_mut(&id) {
            None => return Err(refusal(format!("there is no session {id}"))),
            Some(Session { busy: Some(_), .. }) => {
                return Err(refusal("the session is still at work on its last prompt"));
            }
            Some(session) => {
                session.busy = Some(cancel.clone());
                (session.folder.clone(), session.has_run)
            }
        };
        Ok(async move {
            let served = self.answer(&id, (&folder, has_run), &request.prompt, editor, &cancel).await;
            if let Some(session) = lock(&self.sessions).get_mut(&id) {
                (session.busy, session.has_run) = (None, has_run || served.is_ok());
            }
            served.map(|()| {
                PromptResponse::new(if cancel.is_cancelled() { StopReason::Cancelled } else { StopReason::EndTurn })
            })
        })
    }

    /// An error means that no run was started or continued.
    async fn answer(
        &self,
        id: &SessionId,
        (folder, has_run): (&Path, bool),
        prompt: &[ContentBlock],
        editor: ConnectionTo<Client>,
        cancel: &CancellationToken,
    ) -> Result<(), Error> {
        let engine = Arc::new((self.engines)(folder).map_err(refusal)?);
        let text = prompt.iter().map(|block| words(block, &engine.workspace)).collect::<Result<String, _>>()?;
        if text.trim().is_empty() {
            return Err(refusal("the prompt is empty"));
        }
        let updates = Arc::new(Mutex::new(Updates::new(editor.clone(), id.clone(), engine.workspace.clone())));
        let approver = Arc::new(Editor {
            connection: editor,
            session: id.clone(),
            updates: updates.clone(),
            scrubber: engine.scrubber.clone(),
        });
        let audience =
            Audience { observer: Box::new(move |event: &Event| lock(&updates).show(event)), approver: Some(approver) };
        let opened = match has_run {
            true => {
                engine
                    .reopen(Record::open(&engine.dirs, &id.0, &engine.origin).map_err(failure)?, audience, cancel)
                    .await
            }
            false => {
                engine
                    .open(&Task { text: text.clone(), id: Some(id.to_string()), ..self.task.clone() }, audience, cancel)
                    .await
            }
        };
        let mut conversation = opened.map_err(failure)?;
        conversation.send(&text, self.task.plan, cancel).await;
        conversation.finish().await;
        Ok(())
    }
}

/// A file is only named, as in a chat, so that it is read under the policy.
fn words(block: &ContentBlock, workspace: &Path) -> Result<String, Error> {
    let path = |uri: &str| url::Url::parse(uri).ok()?.to_file_path().ok();
    let name = |uri: &str| {
        path(uri).map_or(uri.to_owned(), |path| path.strip_prefix(workspace).unwrap_or(&path).display().to_string())
    };
    match block {
        ContentBlock::Text(content) => Ok(content.text.clone()),
        ContentBlock::ResourceLink(link) => Ok(format!(" @\"{}\" ", name(&link.uri))),
        ContentBlock::Resource(embedded)
            if let EmbeddedResourceResource::TextResourceContents(resource) = &embedded.resource =>
        {
            Ok(format!("\n<attached name={:?}>\n{}\n</attached>\n", name(&resource.uri), resource.text))
        }
        _ => Err(refusal("shiftboss takes only text and files")),
    }
}
