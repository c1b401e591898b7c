//! Starts a run, and runs steps and sequences. A step emits events, stores its value for `steps.NAME`, and attaches its
//! location to a failure.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::task::Poll;

use tracing::Instrument;

use super::effect::{Cap, Host, Observer};
use super::scope::{Chain, ContextEntry, Frame, Meter, RunContext, Scope, Tally};
use super::{Event, NodeResult, Outcome, Step, StepId, Stop, node, tools};
use crate::check::{Checked, tree};
use crate::data::Data;
use crate::flow::Path;
use crate::limits::with_stack;

/// How often to yield to the executor. A run with no effects would otherwise block timers and cancellation.
const STEPS_BETWEEN_YIELDS: usize = 512;

/// Runs `flow` on `input`, within `caps`.
pub(crate) async fn interpret(
    flow: &Checked,
    input: Data,
    root: Path,
    caps: [Cap; 2],
    host: &dyn Host,
    observer: &dyn Observer,
) -> NodeResult {
    let listings = tools::list_servers(&flow.needs.servers, &root, host).await?;
    let run = RunContext {
        host,
        observer,
        registry: &flow.registry,
        listings,
        approved: Default::default(),
        steps_begun: 1.into(),
        input: (&input, Default::default()),
    };
    let [outer, inner] = caps;
    let (outer, width) = (Chain { head: outer, tail: None }, inner.width);
    let scope = Scope {
        run: &run,
        step: &StepId { path: root.clone(), site: flow.root.site.clone() },
        path: &root,
        input: &input,
        caller: None,
        previous: &input,
        context: Some(&Chain { head: &[input.clone().into()], tail: None }),
        frames: &Chain { head: Frame::default(), tail: None },
        meters: &Chain { head: Meter::default(), tail: None },
        item: None,
        attempts: None,
        output: None,
        error: None,
        state: None,
        caps: Some(&Chain { head: inner, tail: Some(&outer) }),
        timers: None,
        turn: None,
        confirmed: None,
        width,
    };
    value_of(&flow.root, scope, root.clone()).await
}

/// Runs a step at `path`; `None` if it was skipped.
pub(super) async fn step(step: &tree::Step, scope: Scope<'_>, path: Path) -> Result<Option<Data>, Stop> {
    if scope.run.steps_begun.fetch_add(1, Ordering::Relaxed).is_multiple_of(STEPS_BETWEEN_YIELDS) {
        yield_once().await;
    }
    let (id, observer) = (StepId { path, site: step.site.clone() }, scope.run.observer);
    let (meters, start) = (Chain { head: Meter::default(), tail: Some(scope.meters) }, observer.now());
    let span =
        tracing::info_span!("step", otel.name = id.name().unwrap_or(id.agent()), agent = id.agent(), path = %id.path);
    scope.emit(|| Event::Started(id.clone()));
    let mut result = {
        let mut body = node(&step.body, Scope { step: &id, path: &id.path, meters: &meters, confirmed: None, ..scope });
        poll_fn(|context| with_stack(|| body.as_mut().poll(context))).instrument(span).await
    };
    let outcome = match &mut result {
        Ok(value) => {
            keep(step, value, scope);
            Outcome::Value(value.clone())
        }
        Err(Stop::Skipped) => {
            skip(step, scope, id.path);
            return Ok(None);
        }
        Err(stop) => stop.failure_mut().map_or(Outcome::Waiting, |failure| {
            failure.step.get_or_insert_with(|| id.clone());
            Outcome::Failed(failure.message.clone())
        }),
    };
    let Tally { usage, has_cached_reply, tools, .. } = meters.head.into_inner();
    let (elapsed, cached) = (observer.now().saturating_sub(start), has_cached_reply && usage.calls == 0);
    observer.observe(Event::Finished(Step { id, outcome, usage, elapsed, tools, cached }));
    result.map(Some)
}

/// Like [`step`], but a skipped step yields null.
pub(super) async fn value_of(child: &tree::Step, scope: Scope<'_>, path: Path) -> NodeResult {
    Ok(step(child, scope, path).await?.unwrap_or_else(Data::null))
}

/// Stores `value` so that later nodes can read it as `steps.NAME`.
pub(super) fn keep(step: &tree::Step, value: &Data, scope: Scope<'_>) {
    if let Some(slot) = step.slot {
        scope.frames.head.lock().insert(slot, value.clone());
    }
}

/// Reports a skipped step, and clears the values that an earlier try stored for it and the named nodes inside it.
pub(super) fn skip(step: &tree::Step, scope: Scope<'_>, path: Path) {
    let mut frame = scope.frames.head.lock();
    frame.extract_if(step.inner_slots.clone(), |_, _| true).for_each(drop);
    step.slot.and_then(|slot| frame.remove(&slot));
    scope.run.observer.observe(Event::Skipped(StepId { path, site: step.site.clone() }));
}

pub(super) async fn sequence(steps: &[tree::Step], scope: Scope<'_>) -> NodeResult {
    let mut last: Option<Data> = None;
    for (index, next) in steps.iter().enumerate() {
        let value = match &last {
            Some(previous) => after(previous, next, scope, scope.path.child(index)).await?,
            None => step(next, scope, scope.path.child(index)).await?,
        };
        last = value.or(last);
    }
    Ok(last.unwrap_or_else(|| scope.previous.clone()))
}

/// Runs `next` as the step after one that yielded `previous`.
pub(super) async fn after(
    previous: &Data,
    next: &tree::Step,
    scope: Scope<'_>,
    path: Path,
) -> Result<Option<Data>, Stop> {
    let context = Chain { head: &[ContextEntry::from(previous.clone())][..], tail: scope.context };
    step(next, Scope { previous, context: Some(&context), ..scope }, path).await
}

async fn yield_once() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
