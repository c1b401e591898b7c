//! Streams a run's progress as server-sent events.
//!
//! Past events are read from the journal, and each one's id is its record's offset. So a client that reconnects misses
//! nothing and gets nothing twice, even after a restart, and a slow client does not slow the run. Live state, such as
//! running steps and streamed text, is sent in events with no id, as changes from what this client was last sent.

use std::collections::HashMap;
use std::time::Duration;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{TryStreamExt, stream};
use serde_json::{Value, json};

use super::auth::header;
use super::{Served, joined};
use crate::interpret::Question;
use crate::journal::{Record, Status};
use crate::run::TraceEntry;
use crate::server::active_run::State;
use crate::server::run_index::{POLL, heading};
use crate::server::{ApiError, Server};

/// Changes within this time go out together.
const PACE: Duration = Duration::from_millis(30);
/// How much of a journal is read before it is sent.
const BATCH_BYTES: u64 = 256 << 10;

/// One client's position in a run's journal, and the live state that it has been sent.
#[derive(Default)]
struct EventStream {
    id: String,
    offset: u64,
    /// For each running step that the client knows of: the number of its current reply, and the bytes of it sent.
    running: HashMap<String, (usize, usize)>,
    questions: Vec<String>,
    events: Vec<Event>,
    has_ended: bool,
}

pub(super) async fn follow(
    server: Served,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let (run, last) = (id.clone(), header(&headers, "last-event-id").map(String::from));
    let offset = server.blocking(move |server| offset_after(server, &run, last)).await?;
    let batches = stream::try_unfold(
        (server.0, EventStream { id, offset, ..EventStream::default() }),
        |(server, mut follower)| async {
            while !follower.has_ended {
                let mut changes =
                    server.runner.active_run(&follower.id).map(|active_run| active_run.has_stopped.subscribe());
                let is_over = changes.as_ref().is_some_and(|has_stopped| *has_stopped.borrow());
                tokio::time::sleep(PACE).await;
                follower = server.blocking(move |server| follower.catch_up(server)).await?;
                match &mut changes {
                    _ if !follower.events.is_empty() => {
                        let events =
                            stream::iter(std::mem::take(&mut follower.events).into_iter().map(Ok::<_, ApiError>));
                        return Ok::<_, ApiError>(Some((events, (server, follower))));
                    }
                    Some(changes) if !is_over => _ = changes.changed().await,
                    _ => tokio::time::sleep(POLL).await,
                }
            }
            Ok(None)
        },
    );
    Ok(([("x-accel-buffering", "no")], Sse::new(batches.try_flatten()).keep_alive(KeepAlive::default())))
}

/// The journal offset that follows the event whose id is `last`. An event's id is where its record starts.
fn offset_after(server: &Server, id: &str, last: Option<String>) -> Result<u64, ApiError> {
    let mut reader = server.store.reader(server.known(id)?).map_err(ApiError::internal)?;
    let Some(last) = last.filter(|last| !last.is_empty()) else { return Ok(0) };
    let found = last.parse().ok().and_then(|offset| reader.seek(offset).and_then(|()| reader.read()).ok()?);
    let mistake = || ApiError::new(StatusCode::BAD_REQUEST, "Last-Event-ID is not the id of an event of this run");
    found.map(|_| reader.offset).ok_or_else(mistake)
}

impl EventStream {
    fn catch_up(mut self, server: &Server) -> Result<Self, ApiError> {
        let active_run = server.runner.active_run(&self.id);
        // This is tested before reading: if no process is running the run now, the read below sees all its records.
        let has_stopped = active_run.is_none() && server.store.unended(&self.id) != Status::Running;
        active_run.as_ref().and_then(|active_run| active_run.journal()).inspect(|journal| journal.flush());
        if !self.read(server)? {
            return Ok(self);
        }
        if let Some(active_run) = active_run {
            let state = active_run.state.lock();
            // A run that has just stopped has had its state cleared, which must not be sent as "no questions".
            if state.journal.is_some() {
                self.tell_running(&state);
                self.tell_questions(state.questions.values().collect());
            }
        } else if has_stopped {
            let trace = server.trace(&self.id)?;
            if trace.status != Status::Running && self.read(server)? {
                self.tell_questions(trace.journal_state.waiting.iter().collect());
                self.tell("end", trace.report());
                self.has_ended = true;
            }
        }
        Ok(self)
    }

    /// Turns the next batch of journal records into events. Returns whether it reached the journal's end.
    fn read(&mut self, server: &Server) -> Result<bool, ApiError> {
        let mut reader = server.store.reader(&self.id).map_err(ApiError::internal)?;
        reader.seek(self.offset).map_err(ApiError::internal)?;
        let enough = self.offset + BATCH_BYTES;
        while let Some(record) = reader.read().map_err(ApiError::internal)? {
            let start = std::mem::replace(&mut self.offset, reader.offset);
            let told = match (TraceEntry::of(&record), record) {
                (Some(entry), _) => {
                    let data = json!(entry);
                    Some((data["kind"].as_str().unwrap_or_default().to_owned(), data))
                }
                (_, Record::Setup(setup)) => {
                    let opening = server.opening(&self.id)?;
                    let data =
                        joined(heading(&self.id, &opening.title, opening.started), json!({ "input": setup.input }));
                    Some(("run".into(), data))
                }
                (_, Record::Resumed { .. }) => Some(("resumed".into(), json!({}))),
                (_, Record::Returned { path, outcome, .. }) => {
                    Some(("returned".into(), json!({ "path": path, "outcome": outcome })))
                }
                _ => None,
            };
            self.events.extend(told.map(|(name, data)| event(&name, &data).id(start.to_string())));
            if self.offset > enough {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn tell_running(&mut self, state: &State) {
        let gone: Vec<_> = self.running.extract_if(|path, _| !state.running.contains_key(path)).collect();
        gone.into_iter().for_each(|(path, _)| self.tell("left", json!({ "path": path })));
        for (path, running) in &state.running {
            let told = self.running.insert(path.clone(), (running.replies, running.text.len()));
            if told.is_none() {
                let (agent, name) = (running.step.agent(), running.step.name());
                self.tell("entered", json!({ "path": path, "agent": agent, "name": name, "started": running.started }));
            }
            let rest =
                told.filter(|(replies, _)| *replies == running.replies).and_then(|(_, at)| running.text.get(at..));
            let text = rest.unwrap_or(&running.text);
            if !text.is_empty() {
                self.tell("text", json!({ "path": path, "text": text, "continues": text.len() < running.text.len() }));
            }
        }
    }

    fn tell_questions(&mut self, questions: Vec<&Question>) {
        if !questions.iter().map(|question| &question.id).eq(&self.questions) {
            self.questions = questions.iter().map(|question| question.id.clone()).collect();
            self.tell("questions", json!({ "questions": questions }));
        }
    }

    fn tell(&mut self, name: &str, data: Value) {
        self.events.push(event(name, &data));
    }
}

fn event(name: &str, data: &Value) -> Event {
    Event::default().event(name).data(data.to_string())
}
