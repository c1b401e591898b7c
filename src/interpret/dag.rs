//! Runs `dag`: each task starts as soon as its own dependencies have finished or been skipped.

use std::collections::VecDeque;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::Value;

use super::scope::{Chain, ContextEntry, Scope};
use super::state::{State, Writes};
use super::{NodeResult, Stop, fan_out, step};
use crate::check::tree::Dag;
use crate::data::Data;

/// A task's value, unless it was skipped, and what it and its dependencies wrote to the state.
type Settled = (Option<Data>, Writes);

pub(super) async fn run(dag: &Dag, scope: Scope<'_>) -> NodeResult {
    let tasks = &dag.tasks;
    let width = dag.concurrency.as_ref().map_or(Ok(tasks.len()), |max| scope.count(max))?;
    let inside = fan_out::widened(scope, tasks.len(), width);
    let mut waiting: Vec<_> = tasks.iter().map(|task| task.dependencies.len()).collect();
    let mut ready: VecDeque<_> = (0..tasks.len()).filter(|index| waiting[*index] == 0).collect();
    let mut settled: Vec<Settled> = tasks.iter().map(|_| Settled::default()).collect();
    let (mut running, mut parked) = (FuturesUnordered::new(), Vec::new());
    loop {
        while let Some(index) = ready.pop_front_if(|_| running.len() < width) {
            let dependencies = tasks[index].dependencies.iter().map(|other| &settled[*other]);
            let fork = scope.state.map(State::fork);
            dependencies.clone().for_each(|(_, writes)| writes.merge_into(fork.as_ref()));
            let values = dependencies.map(|(value, _)| value.clone()).collect();
            running.push(async move {
                (index, task(dag, index, values, Scope { state: fork.as_ref(), ..inside }).await, Writes::of(&fork))
            });
        }
        match running.next().await {
            Some((index, Ok(value), writes)) => {
                settled[index] = (value, writes);
                for &dependent in &tasks[index].dependents {
                    waiting[dependent] -= 1;
                    ready.extend((waiting[dependent] == 0).then_some(dependent));
                }
            }
            Some((index, Err(Stop::Parked(questions)), _)) => parked.push((index, questions)),
            Some((_, Err(stop), _)) => return Err(stop),
            None => break,
        }
    }
    fan_out::unless_parked(parked)?;
    settled.iter().for_each(|(_, writes)| writes.merge_into(scope.state));
    let finals = tasks.iter().zip(settled).filter(|(task, _)| task.dependents.is_empty());
    Ok(finals.rev().find_map(|(_, (value, _))| value).unwrap_or_else(Data::null))
}

/// Runs a task on the `values` of its dependencies.
async fn task(dag: &Dag, index: usize, values: Vec<Option<Data>>, scope: Scope<'_>) -> Result<Option<Data>, Stop> {
    let (task, path) = (&dag.tasks[index], scope.path.child(index));
    let names =
        task.dependencies.iter().map(|other| dag.tasks[*other].branch.step.site.name.clone().unwrap_or_default());
    let previous = match &values[..] {
        [] => return fan_out::branch(&task.branch, scope, path).await,
        _ if values.iter().all(Option::is_none) => {
            step::skip(&task.branch.step, scope, path);
            return Ok(None);
        }
        [Some(only)] => only.clone(),
        _ => Data::built(Value::from_iter(names.clone().zip(values.iter().map(|value| value.as_deref().cloned()))))?,
    };
    let entries: Vec<_> = names
        .zip(values)
        .filter_map(|(name, value)| {
            Some(ContextEntry { value: value?, name: Some(name), whole: Some(previous.clone()) })
        })
        .collect();
    let context = Chain { head: &entries[..], tail: scope.context };
    fan_out::branch(&task.branch, Scope { previous: &previous, context: Some(&context), ..scope }, path).await
}
