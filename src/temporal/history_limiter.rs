//! The host that keeps one workflow execution within Temporal's limits. It bounds the number and size of the calls in
//! progress, and starts no more once the history is long, so that the run can continue as new with no call cut off.

use std::future::{pending, poll_fn};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::payload_store::INLINE_BYTES;
use super::wire::json;
use super::workflow::Context;
use super::workflow_state::CarryOver;
use crate::data::{Data, Digest};
use crate::flow::Path;
use crate::interpret::{Activity, Answered, Chat, Handled, Host, Invocation, Question, Stop};
use crate::model::Reply;

/// The most request bytes in progress at once. All that one workflow task schedules must fit in a message of 4 MiB.
const ROOM_BYTES: usize = 3_000_000;
/// The most calls in progress at once. Temporal allows 2,000, but their results must fit in what is left of a history
/// of 50 MB.
const MAX_EFFECTS: usize = 500;

pub(super) struct HistoryLimiter<'a> {
    inner: &'a dyn Host,
    context: &'a send_wrapper::SendWrapper<Context>,
    carry_over: &'a Mutex<CarryOver>,
    room: Semaphore,
    begun: AtomicUsize,
    has_held_back: AtomicBool,
}

/// Counts one effect as in progress until it is dropped.
struct Begun<'a>(&'a AtomicUsize);

impl Drop for Begun<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl<'a> HistoryLimiter<'a> {
    pub fn new(
        inner: &'a dyn Host,
        context: &'a send_wrapper::SendWrapper<Context>,
        carry_over: &'a Mutex<CarryOver>,
    ) -> Self {
        Self {
            inner,
            context,
            carry_over,
            room: Semaphore::new(ROOM_BYTES),
            begun: 0.into(),
            has_held_back: false.into(),
        }
    }

    /// Completes when a call has been held back and none is in progress, so the run must continue as new. It registers
    /// no waker: poll it after the interpreter, which alone changes those two facts.
    pub async fn drained(&self) {
        let is_drained = || self.has_held_back.load(Relaxed) && self.begun.load(Relaxed) == 0;
        poll_fn(|_| if is_drained() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    fn begin(&self) -> Begun<'_> {
        self.begun.fetch_add(1, Relaxed);
        Begun(&self.begun)
    }

    async fn pass<T>(
        &self,
        path: &Path,
        payload: &impl Serialize,
        effect: BoxFuture<'_, Result<T, Stop>>,
    ) -> Result<T, Stop> {
        let path = path.to_string();
        if let Some(failure) = self.carry_over.lock().failures.get(&path) {
            return Err(Stop::Failed(failure.clone()));
        }
        let bytes = Some(json(payload).len()).filter(|bytes| *bytes <= INLINE_BYTES).unwrap_or(0);
        let _room = self.room.acquire_many(bytes.max(ROOM_BYTES / MAX_EFFECTS) as u32).await;
        if self.context.continue_as_new_suggested() || self.context.cancellation_token().is_cancelled() {
            self.has_held_back.store(true, Relaxed);
            return pending().await;
        }
        let _begun = self.begin();
        let result = effect.await;
        if let Err(Stop::Failed(failure)) = &result {
            self.carry_over.lock().failures.insert(path, failure.clone());
        }
        result
    }
}

impl Host for HistoryLimiter<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        Box::pin(self.pass(chat.path, chat.request, self.inner.chat(chat)))
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>> {
        Box::pin(self.pass(invocation.path, invocation.argument, self.inner.call(invocation)))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        self.inner.ask(question)
    }

    fn wait<'a>(
        &'a self,
        path: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // A timeout (which has `pauses`) carries over to the next execution. The backoff of a `retry` would be
            // skipped there, so it counts as in progress and ends first.
            let _begun = pauses.is_none().then(|| self.begin());
            self.inner.wait(path, time, pauses).await;
        })
    }

    fn recall(&self, path: &Path, digest: &dyn Fn() -> Digest) -> Option<Handled> {
        self.inner.recall(path, digest)
    }

    fn remember(&self, path: &Path, digest: Digest, handled: &Handled) -> Result<(), Stop> {
        self.inner.remember(path, digest, handled)
    }

    fn forget(&self, path: &Path) -> Result<(), Stop> {
        self.inner.forget(path)
    }
}
