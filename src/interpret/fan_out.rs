//! Runs `parallel`, and provides the concurrent fan-out that `forEach`, `bestOf`, `dag` and tool calls build on.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;

use super::recovery::FailureScope;
use super::scope::Scope;
use super::state::{State, Writes};
use super::{NodeResult, Question, Stop, step};
use crate::check::tree::{Branch, Parallel};
use crate::data::Data;
use crate::flow::Path;

/// The questions of each branch that parked, by its index.
type Parked = Vec<(usize, Vec<Question>)>;

/// Runs `start(0)` to `start(count - 1)`, at most `width` at a time. If a branch parks to wait for a person, the others
/// continue. Any other stop cancels them.
pub(super) async fn settle<T, F>(
    count: usize,
    width: usize,
    start: impl Fn(usize) -> F,
) -> Result<(Vec<T>, Parked), Stop>
where
    F: Future<Output = Result<T, Stop>>,
{
    let (mut results, mut parked): (Vec<_>, _) = ((0..count).map(|_| None).collect(), Vec::new());
    let numbered = |index| futures::FutureExt::map(start(index), move |result| (index, result));
    let mut waiting = (0..count).map(numbered);
    let mut running: FuturesUnordered<_> = waiting.by_ref().take(width).collect();
    while let Some((index, result)) = running.next().await {
        match result {
            Ok(value) => results[index] = Some(value),
            Err(Stop::Parked(questions)) => parked.push((index, questions)),
            Err(stop) => return Err(stop),
        }
        running.extend(waiting.next());
    }
    Ok((results.into_iter().flatten().collect(), parked))
}

/// Parks on the branches' questions, in written order, if there are any.
pub(super) fn unless_parked(mut parked: Parked) -> Result<(), Stop> {
    parked.sort_by_key(|(index, _)| *index);
    if parked.is_empty() {
        Ok(())
    } else {
        Err(Stop::Parked(parked.into_iter().flat_map(|(_, questions)| questions).collect()))
    }
}

/// Like [`settle`], but parks if any branch parked.
pub(super) async fn all<T, F>(count: usize, width: usize, start: impl Fn(usize) -> F) -> Result<Vec<T>, Stop>
where
    F: Future<Output = Result<T, Stop>>,
{
    let (results, parked) = settle(count, width, start).await?;
    unless_parked(parked).map(|()| results)
}

/// The scope for `count` branches that run `width` at a time. Its larger `width` makes them share budgets.
pub(super) fn widened(scope: Scope<'_>, count: usize, width: usize) -> Scope<'_> {
    Scope { width: scope.width.saturating_mul(count.min(width).max(1)), ..scope }
}

/// Runs a branch. With `on_error: collect`, a failure becomes the value `{"error": ...}`.
pub(super) async fn branch(branch: &Branch, scope: Scope<'_>, path: Path) -> Result<Option<Data>, Stop> {
    let Some(digest) = branch.collected else { return step::step(&branch.step, scope, path).await };
    Box::pin(async move {
        let guard = FailureScope::new(scope, path.clone(), digest);
        guard.catch(step::step(&branch.step, guard.scope(), path)).await?.or_else(|caught| {
            let error = Data::from(json!({ "error": caught.handle(scope)?.message }));
            step::keep(&branch.step, &error, scope);
            Ok(Some(error))
        })
    })
    .await
}

/// The branches' values as an array, once their writes of the state are merged.
pub(super) fn join(results: Vec<(Option<Data>, Writes)>, scope: Scope<'_>) -> NodeResult {
    let values = results.into_iter().map(|(value, writes)| {
        writes.merge_into(scope.state);
        value.unwrap_or_else(Data::null)
    });
    Ok(Data::array(values)?)
}

pub(super) async fn parallel(parallel: &Parallel, scope: Scope<'_>) -> NodeResult {
    let count = parallel.branches.len();
    let width = parallel.concurrency.as_ref().map_or(Ok(count), |max| scope.count(max))?;
    let inside = widened(scope, count, width);
    let results = all(count, width, |index| async move {
        let fork = scope.state.map(State::fork);
        let value =
            branch(&parallel.branches[index], Scope { state: fork.as_ref(), ..inside }, scope.path.child(index))
                .await?;
        Ok((value, Writes::of(&fork)))
    });
    join(results.await?, scope)
}
