//! The two Temporal workflows: `Running` interprets a flow from its journal so far, and `Waiting` holds the run's state
//! while it waits for a person.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Poll, Wake, Waker};

use futures::future::{Either, select};
use parking_lot::Mutex;
use send_wrapper::SendWrapper;
use temporalio_sdk::workflows::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, ContinueAsNewOptions, WorkflowContext, WorkflowContextView, WorkflowResult, WorkflowTermination,
};

use super::flow_cache::FlowCache;
use super::history_limiter::HistoryLimiter;
use super::remote::{Remote, Scheduler};
use super::report::Report;
use super::wire::Wire;
use super::{Part, Stopped, WorkflowState};
use crate::data::text::excerpt;
use crate::host::Journalled;
use crate::interpret::{Failure, FailureKind, Stop};
use crate::journal::{Journal, Setup, Status};
use crate::run::{Keep, Options, Session, Start};

pub(super) const RUNNING: &str = "nestflow";
pub(super) const WAITING: &str = "nestflow-waiting";

pub(super) type Context = WorkflowContext<Running>;

/// The workflow that interprets a flow until the run stops or must continue as new.
#[workflow]
pub(crate) struct Running {
    pub(super) flow_cache: Arc<FlowCache>,
    pub(super) journal: Option<Arc<Journal>>,
}

#[workflow_methods(factory_only)]
impl Running {
    #[run(name = "nestflow")]
    pub(crate) async fn run(
        context: &mut WorkflowContext<Self>,
        state: Wire<WorkflowState>,
    ) -> WorkflowResult<Wire<WorkflowState>> {
        let (context, Wire(state)) = (context.clone(), state);
        let state = with_own_waker(run_execution(&context, &state))
            .await
            .unwrap_or_else(|mistakes| WorkflowState { stopped: Some(Stopped::Refused(mistakes)), ..state });
        conclude(&context, state)
    }

    /// The journal so far, for a client whose execution has no final state because it still runs or was terminated.
    #[query]
    pub(crate) fn journal(&self, _context: &WorkflowContextView) -> Vec<u8> {
        self.journal.as_ref().map(|journal| journal.bytes().to_vec()).unwrap_or_default()
    }
}

/// The workflow of a run that waits for a person. It stays open, so that the retention period cannot delete the run,
/// and it never loads the flow, so that workers can be upgraded meanwhile.
#[workflow]
#[derive(Default)]
pub(crate) struct Waiting;

#[workflow_methods]
impl Waiting {
    #[run(name = "nestflow-waiting")]
    pub(crate) async fn run(context: &mut WorkflowContext<Self>, _state: Wire<WorkflowState>) -> WorkflowResult<()> {
        context.cancelled().await;
        Err(WorkflowTermination::cancelled())
    }
}

/// Runs one execution and returns the state to pass on. An error is the diagnostics for which the run was refused.
async fn run_execution(context: &Context, state: &WorkflowState) -> Result<WorkflowState, String> {
    let id = context.workflow_id();
    let (flow, cached) = context
        .state(|running| running.flow_cache.serve(&state.submission))
        .map_err(|problems| problems.to_string())?;
    let (journal, mut journal_state) =
        Journal::in_memory(id, if state.journal.is_empty() { beginning(id, state) } else { state.journal.clone() })?;
    let journal = Arc::new(journal);
    journal_state.spent.entry(String::new()).or_default().usd += state.spent_elsewhere;
    let mut options = Options {
        start: Start::Reopened(journal.clone(), journal_state.into()),
        budget: state.budget,
        raised: state.raised.clone(),
        answers: state.answers.clone(),
        keep: if state.part == Part::Whole { cached.keep } else { Keep::None },
        is_batch: state.part != Part::Whole,
        ..Options::default()
    };
    options.question_handler.approve_all = state.approves_all;
    let mut session = Session::open(cached.flow(), options).await.map_err(|error| error.to_string())?;
    let warnings = cached.flow().warnings().to_string();
    let (input, row) = match state.part {
        Part::Whole => (session.input.clone(), None),
        Part::Row { number, .. } => (state.input.clone(), Some(number)),
        Part::Check => {
            let input_schema = cached.flow().input_schema.as_ref().map(|schema| schema.json.clone());
            return Ok(WorkflowState { stopped: Some(Stopped::Checked { input_schema, warnings }), ..state.clone() });
        }
    };
    context.state_mut(|running| running.journal = Some(journal.clone()));

    let scheduler = Arc::new(Scheduler { context: SendWrapper::new(context.clone()), flow });
    session.live.remote_caller = Some(scheduler.clone());
    let result = {
        let (carry_over, history) = (&Mutex::new(state.carry_over.clone()), &session.history(row));
        let remote =
            Remote { live: &session.live, scheduler, cached: &cached, carry_over, has_lost_a_call: false.into() };
        let journalled = Journalled { inner: &remote, journal: &journal, history, has_side_effects: true };
        let history_limiter = HistoryLimiter::new(&journalled, &remote.scheduler.context, carry_over);
        let next =
            || WorkflowState { journal: journal.bytes(), carry_over: carry_over.lock().clone(), ..state.resumed() };
        let (cancelled, drained) = (pin!(context.cancelled()), pin!(history_limiter.drained()));
        match select(pin!(session.interpret_on(&history_limiter, input, row)), select(cancelled, drained)).await {
            Either::Left((Err(Stop::Parked(_)), _)) if remote.has_lost_a_call.load(Relaxed) => return Ok(next()),
            Either::Left((result, _)) => result,
            Either::Right((Either::Left(_), _)) => Err(Stop::Fatal(Failure::cancelled())),
            Either::Right((Either::Right(_), _)) => return Ok(next()),
        }
    };
    let is_spent = matches!(&result, Err(Stop::OverBudget(cap, _)) if cap.is_empty());
    let report = Report::new(session.close(result).await, is_spent, warnings);
    Ok(WorkflowState { journal: journal.bytes(), stopped: Some(Stopped::Ran(report.into())), ..state.resumed() })
}

fn beginning(id: &str, state: &WorkflowState) -> Arc<[u8]> {
    let (journal, setup) = (Journal::empty(id), Setup { input: state.input.clone(), budget: state.budget, job: None });
    journal.begin(state.submission.flow.name.clone(), &setup).expect("nothing is written to a file");
    journal.bytes()
}

/// Ends the execution in the way that Temporal should show, with `state` in its last event.
fn conclude(context: &Context, state: WorkflowState) -> WorkflowResult<Wire<WorkflowState>> {
    let has_questions =
        || state.journal_state("").ok().flatten().is_some_and(|journal_state| !journal_state.waiting.is_empty());
    let go_on_as = |kind: &str, state: WorkflowState| {
        let options =
            ContinueAsNewOptions::builder().workflow_type(kind.to_owned()).task_timeout(state.task_timeout()).build();
        context.continue_as_new(Wire(state), options).map(|never| match never {})
    };
    let cause = match &state.stopped {
        None => return go_on_as(RUNNING, state),
        Some(Stopped::Refused(_)) if has_questions() => return go_on_as(WAITING, state),
        Some(Stopped::Refused(mistakes)) => mistakes,
        Some(Stopped::Checked { .. }) => return Ok(Wire(state)),
        Some(Stopped::Ran(report)) => match &report.failure {
            None if report.status == Status::Waiting => return go_on_as(WAITING, state),
            None => return Ok(Wire(state)),
            Some(failure) if failure.kind == FailureKind::Cancelled => {
                return Err(WorkflowTermination::cancelled_with_details(Wire(state)));
            }
            Some(failure) => &failure.message,
        },
    };
    let cause = excerpt(cause, 2000).into_owned();
    Err(ApplicationFailure::builder(cause).non_retryable(true).details(Wire(state)).build().into())
}

/// Polls `work` with a waker of its own, because the SDK reports any wake that it did not cause as nondeterminism.
///
/// The interpreter's own wakes are deterministic and all come during a poll, so they only make this poll again. Any
/// other wake is passed on to the SDK.
async fn with_own_waker<T>(work: impl Future<Output = T>) -> T {
    #[derive(Default)]
    struct Private {
        /// The SDK's waker. `None` during a poll, so that wakes then do not reach it.
        outer: Mutex<Option<Waker>>,
        is_woken: AtomicBool,
    }
    impl Wake for Private {
        fn wake(self: Arc<Self>) {
            self.is_woken.store(true, Relaxed);
            self.outer.lock().iter().for_each(Waker::wake_by_ref);
        }
    }
    let (private, mut work) = (Arc::new(Private::default()), pin!(work));
    let waker = Waker::from(private.clone());
    poll_fn(|outer| {
        *private.outer.lock() = None;
        loop {
            private.is_woken.store(false, Relaxed);
            let polled = work.as_mut().poll(&mut std::task::Context::from_waker(&waker));
            if polled.is_ready() {
                return polled;
            }
            if !private.is_woken.load(Relaxed) {
                *private.outer.lock() = Some(outer.waker().clone());
                return Poll::Pending;
            }
        }
    })
    .await
}
