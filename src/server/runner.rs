//! Runs flows for the server, up to its limit on active runs. Each run has a task of its own, so that it outlives the
//! request that started it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, TryAcquireError, oneshot};

use super::active_run::ActiveRun;
use super::catalog::Ready;
use super::{ApiError, Server};
use crate::interpret::{Failure, Stop};
use crate::journal::JournalState;
use crate::run::{Keep, Options, Session, Start};

pub(super) struct Runner {
    max: usize,
    places: Arc<Semaphore>,
    active_runs: Mutex<HashMap<String, Arc<ActiveRun>>>,
    /// Striped locks for run ids: each lock serves all the ids that hash to it.
    turns: [Arc<tokio::sync::Mutex<()>>; 256],
    hasher: RandomState,
}

/// A permit for one active run, out of `--max-runs`.
pub(super) type Place = OwnedSemaphorePermit;

/// The lock on one run. While it is held, nothing else starts, answers or ends the run `id`.
pub(super) struct RunLock {
    id: String,
    _held: OwnedMutexGuard<()>,
}

impl Runner {
    pub fn new(max: usize) -> Self {
        let (places, turns) = (Semaphore::new(max).into(), std::array::from_fn(|_| Arc::default()));
        Self { max, places, active_runs: Mutex::default(), turns, hasher: RandomState::new() }
    }

    pub fn active_run(&self, id: &str) -> Option<Arc<ActiveRun>> {
        self.active_runs.lock().get(id).cloned()
    }

    pub async fn turn(&self, id: &str) -> RunLock {
        let lock = &self.turns[self.hasher.hash_one(id) as usize % self.turns.len()];
        RunLock { id: id.into(), _held: lock.clone().lock_owned().await }
    }

    pub fn place(&self) -> Result<Place, ApiError> {
        self.places.clone().try_acquire_owned().map_err(|error| match error {
            TryAcquireError::Closed => ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"),
            TryAcquireError::NoPermits => ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("the server is at its limit of {} runs in flight (--max-runs); try again soon", self.max),
            ),
        })
    }

    fn any(&self) -> Option<Arc<ActiveRun>> {
        self.active_runs.lock().values().next().cloned()
    }
}

impl Server {
    pub fn runs_in_flight(&self) -> usize {
        self.runner.active_runs.lock().len()
    }

    /// Refuses new runs, and completes when the active ones have stopped.
    pub async fn drain(&self) {
        self.runner.places.close();
        while let Some(active_run) = self.runner.any() {
            active_run.stopped().await;
        }
    }

    /// Spawns the run's task, and returns once the run, with any answers, is journalled.
    pub(super) async fn launch(
        self: &Arc<Self>,
        turn: RunLock,
        place: Option<Place>,
        ready: Arc<Ready>,
        options: Options,
    ) -> Result<(), ApiError> {
        let (opened, has_opened) = oneshot::channel();
        let (id, streams) = (turn.id.clone(), options.streams);
        let task = RunTask { server: self.clone(), id, active_run: Arc::default(), streams, place };
        tokio::spawn(async move {
            let session = match Box::pin(task.open(&ready, options)).await {
                Ok(session) => session,
                Err(error) => {
                    drop((task, turn));
                    return drop(opened.send(Err(error)));
                }
            };
            drop(turn);
            let _ = opened.send(Ok(()));
            task.run_to_end(&ready, session).await;
        });
        has_opened.await.map_err(ApiError::internal)?
    }
}

/// The task that drives one run. Dropping it, in a panic too, removes the run from the active runs.
struct RunTask {
    server: Arc<Server>,
    id: String,
    active_run: Arc<ActiveRun>,
    streams: bool,
    place: Option<Place>,
}

impl RunTask {
    async fn open<'a>(&self, ready: &'a Ready, mut options: Options) -> Result<Box<Session<'a>>, ApiError> {
        self.active_run.attach(&mut options);
        let session = Session::open(&ready.checked, Options { keep: Keep::None, ..options }).await?;
        self.active_run.change(|state| {
            state.journal = session.journal.clone();
            // A resumed run's stored questions can be answered at once, before the interpreter reaches them again.
            state.questions.extend(
                session
                    .journal_state
                    .lock()
                    .iter()
                    .flat_map(|journal_state| &journal_state.waiting)
                    .map(|question| (question.id.clone(), question.clone())),
            );
        });
        self.server.runner.active_runs.lock().insert(self.id.clone(), self.active_run.clone());
        Ok(session.into())
    }

    async fn run_to_end<'a>(self, ready: &'a Ready, mut session: Box<Session<'a>>) {
        let turn = loop {
            let mut result = session.until_cancelled(session.interpret(session.input.clone(), None)).await;
            let turn = self.server.runner.turn(&self.id).await;
            let (was_answered, is_cancelled) =
                self.active_run.change(|state| (!std::mem::take(&mut state.answered).is_empty(), state.is_cancelled));
            if is_cancelled && matches!(result, Err(Stop::Parked(_))) {
                result = Err(Stop::Fatal(Failure::cancelled()));
            }
            if !(was_answered && matches!(result, Err(Stop::Parked(_)))) {
                Box::pin(session.close(result)).await;
                break turn;
            }
            // Answers came while other branches ran, so interpret the run again with them. No ending is journalled
            // first, so that after a crash here the next server recovers the run.
            drop(session);
            session = match Box::pin(self.reopen(ready)).await {
                Ok(session) => session,
                Err(error) => {
                    (self.server.warn)(&format!("cannot go on with the run {}: {error}", self.id));
                    break turn;
                }
            };
        };
        drop((self, turn));
    }

    async fn reopen<'a>(&self, ready: &'a Ready) -> Result<Box<Session<'a>>, ApiError> {
        let journal = self.active_run.journal().expect("a run is in flight once it has a journal");
        journal.flush();
        let mut reader = journal.reader().map_err(ApiError::internal)?;
        let journal_state =
            self.server.blocking(move |_| JournalState::read(&mut reader, |_| {}).map_err(ApiError::internal)).await?;
        let start = Start::Reopened(journal, journal_state.into());
        self.open(ready, Options { start, streams: self.streams, ..ready.options(&self.server.store)? }).await
    }
}

impl Drop for RunTask {
    fn drop(&mut self) {
        // Release the journal's lock and the permit first, so that whoever sees the run stop can resume it at once.
        (*self.active_run.state.lock(), self.place) = Default::default();
        self.server.runner.active_runs.lock().remove(&self.id);
        self.active_run.has_stopped.send_replace(true);
    }
}
