//! The runs in flight: each has a task of its own, so that it outlives the request that began it.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, TryAcquireError, oneshot};

use super::catalog::Ready;
use super::flight::Flight;
use super::{Fault, Server};
use crate::interpret::{Failure, Stop};
use crate::journal::Past;
use crate::run::{Keep, Options, Session, Start};

pub(super) struct Runner {
    most: usize,
    places: Arc<Semaphore>,
    flights: Mutex<HashMap<String, Arc<Flight>>>,
    /// Each lock serves all the ids that hash to it.
    turns: [Arc<tokio::sync::Mutex<()>>; 256],
    hasher: RandomState,
}

/// One of the places for a run in flight.
pub(super) type Place = OwnedSemaphorePermit;

/// While this is held, nothing else starts, answers or ends the run `id`.
pub(super) struct Turn {
    id: String,
    _held: OwnedMutexGuard<()>,
}

impl Runner {
    pub fn new(most: usize) -> Self {
        let (places, turns) = (Semaphore::new(most).into(), std::array::from_fn(|_| Arc::default()));
        Self { most, places, flights: Mutex::default(), turns, hasher: RandomState::new() }
    }

    pub fn flight(&self, id: &str) -> Option<Arc<Flight>> {
        self.flights.lock().get(id).cloned()
    }

    pub async fn turn(&self, id: &str) -> Turn {
        let lock = &self.turns[self.hasher.hash_one(id) as usize % self.turns.len()];
        Turn { id: id.into(), _held: lock.clone().lock_owned().await }
    }

    pub fn place(&self) -> Result<Place, Fault> {
        self.places.clone().try_acquire_owned().map_err(|error| match error {
            TryAcquireError::Closed => Fault::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"),
            TryAcquireError::NoPermits => Fault::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("the server is at its limit of {} runs in flight (--max-runs); try again soon", self.most),
            ),
        })
    }

    fn any(&self) -> Option<Arc<Flight>> {
        self.flights.lock().values().next().cloned()
    }
}

impl Server {
    pub fn runs_in_flight(&self) -> usize {
        self.runner.flights.lock().len()
    }

    /// Starts no more runs, and completes when those in flight have stopped.
    pub async fn drain(&self) {
        self.runner.places.close();
        while let Some(flight) = self.runner.any() {
            flight.landed().await;
        }
    }

    /// Returns once the run, with any answers, is journalled.
    pub(super) async fn launch(
        self: &Arc<Self>,
        turn: Turn,
        place: Option<Place>,
        ready: Arc<Ready>,
        options: Options,
    ) -> Result<(), Fault> {
        let (opened, has_opened) = oneshot::channel();
        let (id, streams) = (turn.id.clone(), options.streams);
        let pilot = Pilot { server: self.clone(), id, flight: Arc::default(), streams, place };
        tokio::spawn(async move {
            let session = match Box::pin(pilot.open(&ready, options)).await {
                Ok(session) => session,
                Err(fault) => {
                    drop((pilot, turn));
                    return drop(opened.send(Err(fault)));
                }
            };
            drop(turn);
            let _ = opened.send(Ok(()));
            pilot.fly(&ready, session).await;
        });
        has_opened.await.map_err(Fault::internal)?
    }
}

/// Takes one run through. Dropping it, in a panic too, takes the run off the list.
struct Pilot {
    server: Arc<Server>,
    id: String,
    flight: Arc<Flight>,
    streams: bool,
    place: Option<Place>,
}

impl Pilot {
    async fn open<'a>(&self, ready: &'a Ready, mut options: Options) -> Result<Box<Session<'a>>, Fault> {
        self.flight.attach(&mut options);
        let session = Session::open(&ready.checked, Options { keep: Keep::None, ..options }).await?;
        self.flight.change(|state| {
            state.journal = session.journal.clone();
            // These can be answered at once, before the run has come back to them.
            state.questions.extend(
                session
                    .past
                    .lock()
                    .iter()
                    .flat_map(|past| &past.waiting)
                    .map(|question| (question.id.clone(), question.clone())),
            );
        });
        self.server.runner.flights.lock().insert(self.id.clone(), self.flight.clone());
        Ok(session.into())
    }

    async fn fly<'a>(self, ready: &'a Ready, mut session: Box<Session<'a>>) {
        let turn = loop {
            let mut result = session.until_cancelled(session.interpret(session.input.clone(), None)).await;
            let turn = self.server.runner.turn(&self.id).await;
            let (was_answered, is_cancelled) =
                self.flight.change(|state| (!std::mem::take(&mut state.answered).is_empty(), state.is_cancelled));
            if is_cancelled && matches!(result, Err(Stop::Parked(_))) {
                result = Err(Stop::Fatal(Failure::cancelled()));
            }
            if !(was_answered && matches!(result, Err(Stop::Parked(_)))) {
                Box::pin(session.close(result)).await;
                break turn;
            }
            // Answers came while other branches ran. The run is not ended first, so a crash here leaves it unfinished.
            drop(session);
            session = match Box::pin(self.reopen(ready)).await {
                Ok(session) => session,
                Err(fault) => {
                    (self.server.warn)(&format!("cannot go on with the run {}: {fault}", self.id));
                    break turn;
                }
            };
        };
        drop((self, turn));
    }

    async fn reopen<'a>(&self, ready: &'a Ready) -> Result<Box<Session<'a>>, Fault> {
        let journal = self.flight.journal().expect("a run is in flight once it has a journal");
        journal.flush();
        let mut reader = journal.reader().map_err(Fault::internal)?;
        let past = self.server.blocking(move |_| Past::read(&mut reader, |_| {}).map_err(Fault::internal)).await?;
        let start = Start::Reopened(journal, past.into());
        self.open(ready, Options { start, streams: self.streams, ..ready.options(&self.server.store)? }).await
    }
}

impl Drop for Pilot {
    fn drop(&mut self) {
        // Whoever hears that it has landed finds its journal unlocked and its place free.
        (*self.flight.state.lock(), self.place) = Default::default();
        self.server.runner.flights.lock().remove(&self.id);
        self.flight.has_landed.send_replace(true);
    }
}
