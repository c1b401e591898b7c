//! Runs the simple wrappers: `context`, `timeout`, `postprocess`, `set`, `budget` and `if`.

use std::time::Duration;

use futures::channel::mpsc;
use futures::future::{Either, select};
use serde_json::Value;

use super::effect::Cap;
use super::scope::{Chain, ContextEntry, Scope, links};
use super::{FailureKind, NodeResult, Stop, node, step};
use crate::check::tree::{Node, Step};
use crate::expression::{Bound, JsonTemplate};
use crate::flow::{Budget, Segment};

pub(super) async fn context(inner: &Node, values: &[Bound], scope: Scope<'_>) -> NodeResult {
    let entry = |bound: &Bound| {
        let name = (values.len() > 1).then(|| bound.expression.source.trim_start_matches("steps.").to_owned());
        Ok(ContextEntry { name, ..scope.evaluate(bound)?.into() })
    };
    let entries = values.iter().map(entry).collect::<Result<Vec<_>, Stop>>()?;
    node(inner, Scope { context: Some(&Chain { head: &entries, tail: None }), ..scope }).await
}

pub(super) async fn timeout(inner: &Node, limit: Duration, scope: Scope<'_>) -> NodeResult {
    let (pause, pauses) = mpsc::unbounded();
    let timers = Chain { head: pause, tail: scope.timers };
    match select(
        node(inner, Scope { timers: Some(&timers), ..scope }),
        scope.run.host.wait(scope.path, limit, Some(pauses)),
    )
    .await
    {
        Either::Left((result, _)) => result,
        Either::Right(_) => Err(FailureKind::Timeout.stop(format!("it timed out after {} s", limit.as_secs_f64()))),
    }
}

pub(super) async fn postprocess(inner: &Node, functions: &[Step], scope: Scope<'_>) -> NodeResult {
    let mut value = node(inner, scope).await?;
    for (index, function) in functions.iter().enumerate() {
        let path = scope.path.join(Segment::Index("postprocess", index));
        value = step::after(&value, function, Scope { turn: None, ..scope }, path).await?.unwrap_or(value);
    }
    Ok(value)
}

pub(super) async fn set(inner: &Node, values: &JsonTemplate, scope: Scope<'_>) -> NodeResult {
    let output = node(inner, scope).await?;
    if let (Value::Object(values), Some(state)) =
        (Scope { output: Some(&output), ..scope }.fill(values)?.into_value(), scope.state)
    {
        state.write(values);
    }
    Ok(output)
}

pub(super) async fn budget(inner: &Node, budget: Budget, scope: Scope<'_>) -> NodeResult {
    // A used document and its root node share a path and may each have a budget, so the id includes the depth.
    let id = format!("{}#{}", scope.path, links(scope.caps).count());
    let caps = Chain { head: Cap { id, budget, width: scope.width }, tail: scope.caps };
    node(inner, Scope { caps: Some(&caps), ..scope }).await.map_err(|stop| match stop {
        Stop::OverBudget(owner, failure) if owner == caps.head.id => Stop::Failed(failure),
        other => other,
    })
}

pub(super) async fn only_if(inner: &Node, condition: &Bound, scope: Scope<'_>) -> NodeResult {
    if scope.holds(condition)? { node(inner, scope).await } else { Err(Stop::Skipped) }
}

pub(super) async fn wrapped(inner: &Node, scope: Scope<'_>) -> NodeResult {
    node(inner, scope.at(&scope.path.field("input"))).await
}
