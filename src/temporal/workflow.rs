//! The workflow, which runs one leg of a run; and the one that a run is while it waits for a person.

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

use super::gate::Gate;
use super::library::Library;
use super::remote::{Remote, Scheduler};
use super::report::Report;
use super::wire::Wire;
use super::{Leg, Part, Stopped};
use crate::data::text::excerpt;
use crate::host::Journalled;
use crate::interpret::{Failure, FailureKind, Stop};
use crate::journal::{Journal, Setup, Status};
use crate::run::{Keep, Options, Session, Start};

pub(super) const RUNNING: &str = "nestflow";
pub(super) const WAITING: &str = "nestflow-waiting";

pub(super) type Context = WorkflowContext<Running>;

#[workflow]
pub(crate) struct Running {
    pub(super) library: Arc<Library>,
    pub(super) journal: Option<Arc<Journal>>,
}

#[workflow_methods(factory_only)]
impl Running {
    #[run(name = "nestflow")]
    pub(crate) async fn run(context: &mut WorkflowContext<Self>, leg: Wire<Leg>) -> WorkflowResult<Wire<Leg>> {
        let (context, Wire(leg)) = (context.clone(), leg);
        let leg = privately(walk(&context, &leg))
            .await
            .unwrap_or_else(|mistakes| Leg { stopped: Some(Stopped::Refused(mistakes)), ..leg });
        conclude(&context, leg)
    }

    /// For a leg that has not passed its journal on: one that still runs, or was terminated.
    #[query]
    pub(crate) fn journal(&self, _context: &WorkflowContextView) -> Vec<u8> {
        self.journal.as_ref().map(|journal| journal.bytes().to_vec()).unwrap_or_default()
    }
}

/// It stays open, so that no retention period ends it, and knows nothing of the flow, so that workers can change.
#[workflow]
#[derive(Default)]
pub(crate) struct Waiting;

#[workflow_methods]
impl Waiting {
    #[run(name = "nestflow-waiting")]
    pub(crate) async fn run(context: &mut WorkflowContext<Self>, _leg: Wire<Leg>) -> WorkflowResult<()> {
        context.cancelled().await;
        Err(WorkflowTermination::cancelled())
    }
}

/// Runs the leg, and gives what it passes on; or else the mistakes for which it did not start.
async fn walk(context: &Context, leg: &Leg) -> Result<Leg, String> {
    let id = context.workflow_id();
    let (flow, served) =
        context.state(|state| state.library.serve(&leg.submission)).map_err(|problems| problems.to_string())?;
    let (journal, mut past) =
        Journal::in_memory(id, if leg.journal.is_empty() { beginning(id, leg) } else { leg.journal.clone() })?;
    let journal = Arc::new(journal);
    past.spent.entry(String::new()).or_default().usd += leg.spent_elsewhere;
    let mut options = Options {
        start: Start::Reopened(journal.clone(), past.into()),
        budget: leg.budget,
        raised: leg.raised.clone(),
        answers: leg.answers.clone(),
        keep: if leg.part == Part::Whole { served.keep } else { Keep::None },
        is_batch: leg.part != Part::Whole,
        ..Options::default()
    };
    options.people.approve_all = leg.approves_all;
    let mut session = Session::open(served.flow(), options).await.map_err(|error| error.to_string())?;
    let warnings = served.flow().warnings().to_string();
    let (input, row) = match leg.part {
        Part::Whole => (session.input.clone(), None),
        Part::Row { number, .. } => (leg.input.clone(), Some(number)),
        Part::Check => {
            let input_schema = served.flow().input_schema.as_ref().map(|schema| schema.json.clone());
            return Ok(Leg { stopped: Some(Stopped::Checked { input_schema, warnings }), ..leg.clone() });
        }
    };
    context.state_mut(|state| state.journal = Some(journal.clone()));

    let scheduler = Arc::new(Scheduler { context: SendWrapper::new(context.clone()), flow });
    session.live.courier = Some(scheduler.clone());
    let result = {
        let (under_way, history) = (&Mutex::new(leg.under_way.clone()), &session.history(row));
        let remote =
            Remote { live: &session.live, scheduler, served: &served, under_way, has_lost_a_call: false.into() };
        let journalled = Journalled { inner: &remote, journal: &journal, history, has_side_effects: true };
        let gate = Gate::new(&journalled, &remote.scheduler.context, under_way);
        let next = || Leg { journal: journal.bytes(), under_way: under_way.lock().clone(), ..leg.resumed() };
        let (cancelled, drained) = (pin!(context.cancelled()), pin!(gate.drained()));
        match select(pin!(session.interpret_on(&gate, input, row)), select(cancelled, drained)).await {
            Either::Left((Err(Stop::Parked(_)), _)) if remote.has_lost_a_call.load(Relaxed) => return Ok(next()),
            Either::Left((result, _)) => result,
            Either::Right((Either::Left(_), _)) => Err(Stop::Fatal(Failure::cancelled())),
            Either::Right((Either::Right(_), _)) => return Ok(next()),
        }
    };
    let is_spent = matches!(&result, Err(Stop::OverBudget(cap, _)) if cap.is_empty());
    let report = Report::new(session.close(result).await, is_spent, warnings);
    Ok(Leg { journal: journal.bytes(), stopped: Some(Stopped::Ran(report.into())), ..leg.resumed() })
}

fn beginning(id: &str, leg: &Leg) -> Arc<[u8]> {
    let (journal, setup) = (Journal::empty(id), Setup { input: leg.input.clone(), budget: leg.budget, job: None });
    journal.begin(leg.submission.flow.name.clone(), &setup).expect("nothing is written to a file");
    journal.bytes()
}

/// Ends the execution in the way that Temporal should show, with `leg` in its last event.
fn conclude(context: &Context, leg: Leg) -> WorkflowResult<Wire<Leg>> {
    let has_questions = || leg.past("").ok().flatten().is_some_and(|past| !past.waiting.is_empty());
    let go_on_as = |kind: &str, leg: Leg| {
        let options =
            ContinueAsNewOptions::builder().workflow_type(kind.to_owned()).task_timeout(leg.patience()).build();
        context.continue_as_new(Wire(leg), options).map(|never| match never {})
    };
    let cause = match &leg.stopped {
        None => return go_on_as(RUNNING, leg),
        Some(Stopped::Refused(_)) if has_questions() => return go_on_as(WAITING, leg),
        Some(Stopped::Refused(mistakes)) => mistakes,
        Some(Stopped::Checked { .. }) => return Ok(Wire(leg)),
        Some(Stopped::Ran(report)) => match &report.failure {
            None if report.status == Status::Waiting => return go_on_as(WAITING, leg),
            None => return Ok(Wire(leg)),
            Some(failure) if failure.kind == FailureKind::Cancelled => {
                return Err(WorkflowTermination::cancelled_with_details(Wire(leg)));
            }
            Some(failure) => &failure.message,
        },
    };
    let cause = excerpt(cause, 2000).into_owned();
    Err(ApplicationFailure::builder(cause).non_retryable(true).details(Wire(leg)).build().into())
}

/// The SDK takes any wake that it did not cause for nondeterminism. The interpreter's own are deterministic, and all
/// come during a poll: for those, this polls again. Any other is passed on.
async fn privately<T>(work: impl Future<Output = T>) -> T {
    #[derive(Default)]
    struct Private {
        /// None during a poll.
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
