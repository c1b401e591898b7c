//! The host inside a Temporal workflow: it performs model and function calls as activities, and waits as timers.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use send_wrapper::SendWrapper;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, CancellableFuture, TimerOptions, WorkflowCancellationToken,
};

use super::activities::{Effects, FunctionCall, ModelCall};
use super::flow_cache::CachedFlow;
use super::wire::Wire;
use super::workflow::Context;
use super::workflow_state::CarryOver;
use crate::data::{Data, Digest};
use crate::flow::Path;
use crate::host::Live;
use crate::host::remote_call::{Attempted, RemoteCaller, RetryState};
use crate::interpret::{Activity, Answered, Chat, FailureKind, Host, Invocation, Question, QuestionKind, Stop};
use crate::model::{Reply, Request};

/// An activity with no heartbeat for this long has lost its worker.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(15);
/// Stands for "no limit", since Temporal requires a bound on every activity and timer.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// On how many workers an idempotent function is tried.
const ATTEMPTS: u32 = 5;
const LONGEST_ID: usize = 200;

/// Schedules the activities of one flow.
pub(super) struct Scheduler {
    pub context: SendWrapper<Context>,
    pub flow: Digest,
}

pub(super) struct Remote<'a> {
    /// Keeps the budgets and answers questions. It sends its model calls through `scheduler`.
    pub live: &'a Live<'a>,
    pub scheduler: Arc<Scheduler>,
    pub cached: &'a CachedFlow,
    pub carry_over: &'a Mutex<CarryOver>,
    /// Whether a worker was lost during a function that is not idempotent. The next execution finds that call
    /// unfinished in the journal, and asks a person what to do.
    pub has_lost_a_call: AtomicBool,
}

impl RemoteCaller for Scheduler {
    fn send<'a>(
        &'a self,
        path: &'a Path,
        request: &'a Request,
        retries: RetryState,
    ) -> BoxFuture<'a, Result<Attempted, String>> {
        Box::pin(SendWrapper::new(async move {
            let call = ModelCall { flow: self.flow, path: path.to_string(), request: request.clone(), retries };
            // Temporal makes one attempt. The workflow does the retrying, since each attempt must reserve budget.
            let options = options(&call.path, &request.model, 1);
            Ok(until_dropped(self.context.execute_activity(Effects::model, Wire(call), options)).await.map_err(lost)?.0)
        }))
    }
}

impl Remote<'_> {
    async fn invoke(
        &self,
        Invocation { path, callee, argument, is_approved, .. }: Invocation<'_>,
    ) -> Result<Data, Stop> {
        let unknown = || FailureKind::Function.stop("a worker may not call it, since the flow's files do not name it");
        let call = FunctionCall {
            flow: self.scheduler.flow,
            path: path.to_string(),
            name: callee.name.clone(),
            target: self.cached.target(&callee.body).ok_or_else(unknown)?,
            output_schema: callee.output.as_ref().map(|schema| schema.json.clone()),
            argument: argument.clone(),
            is_approved,
        };
        let options = options(&call.path, &callee.name, if callee.is_idempotent { ATTEMPTS } else { 1 });
        match until_dropped(self.scheduler.context.execute_activity(Effects::function, Wire(call), options)).await {
            Ok(Wire(result)) => result,
            Err(error) if callee.is_idempotent => Err(FailureKind::Function.stop(lost(error))),
            Err(_) => {
                self.has_lost_a_call.store(true, Ordering::Relaxed);
                Err(Stop::Parked(vec![Question::new(
                    QuestionKind::Interrupted,
                    &callee.name,
                    path,
                    Data::null(),
                    None,
                )]))
            }
        }
    }

    /// Waits on a Temporal timer whose deadline survives continuing as new. A timeout is never paused here, since a
    /// question parks its branch at once.
    async fn sleep(&self, path: &Path, time: Duration) {
        let context = &self.scheduler.context;
        let (now, deadline) =
            (context.workflow_time().unwrap_or(UNIX_EPOCH), Deadline(path.to_string(), self.carry_over));
        let end = *self.carry_over.lock().deadlines.entry(deadline.0.clone()).or_insert(now + time.min(LONGEST));
        if let Some(left) = end.duration_since(now).ok().filter(|left| !left.is_zero()) {
            let options = TimerOptions::builder(left).cancellation_token(WorkflowCancellationToken::new()).build();
            until_dropped(context.timer(options)).await;
        }
    }
}

/// A guard that removes a path's deadline from the carry-over when its wait ends or is dropped.
struct Deadline<'a>(String, &'a Mutex<CarryOver>);

impl Drop for Deadline<'_> {
    fn drop(&mut self) {
        self.1.lock().deadlines.remove(&self.0);
    }
}

impl Host for Remote<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        self.live.chat(chat)
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>> {
        Box::pin(SendWrapper::new(self.invoke(invocation)))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        self.live.ask(question)
    }

    fn wait<'a>(&'a self, path: &'a Path, time: Duration, _: Option<UnboundedReceiver<Activity>>) -> BoxFuture<'a, ()> {
        Box::pin(SendWrapper::new(self.sleep(path, time)))
    }
}

/// An activity's options. Its id is the effect's path, so that a replay in another order fails instead of swapping
/// results.
fn options(path: &str, summary: &str, attempts: u32) -> ActivityOptions {
    let id = if path.len() <= LONGEST_ID { path.into() } else { Digest::of(&path).to_string() };
    ActivityOptions::with_start_to_close_timeout(LONGEST)
        .activity_id(id)
        .summary(crate::data::text::excerpt(summary, 80))
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
        .retry_policy(RetryPolicy::builder().maximum_attempts(attempts).build())
        // The activity gets a token of its own, not the workflow's: it is cancelled when the run drops its effect.
        .cancellation_token(WorkflowCancellationToken::new())
        .build()
}

fn lost(error: ActivityExecutionError) -> String {
    format!("its worker was lost ({error})")
}

/// Makes dropping `work` cancel it, as the interpreter expects of an effect.
async fn until_dropped<F: CancellableFuture>(work: F) -> F::Output {
    struct CancelOnDrop<F: CancellableFuture>(Option<Pin<Box<F>>>);
    impl<F: CancellableFuture> Drop for CancelOnDrop<F> {
        fn drop(&mut self) {
            self.0.iter().for_each(|work| work.cancel());
        }
    }
    let mut guard = CancelOnDrop(None);
    let output = guard.0.insert(Box::pin(work)).await;
    guard.0 = None;
    output
}
