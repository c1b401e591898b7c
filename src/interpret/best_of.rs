//! Runs `bestOf`: runs the candidates concurrently, and picks the winner by criteria, a score or a judge.

use super::recovery::{Caught, FailureScope};
use super::scope::{Chain, Frame, Scope};
use super::state::{State, Writes};
use super::{FailureKind, NodeResult, Stop, fan_out, judge, step};
use crate::check::tree::{BestOf, Judge};
use crate::data::{Data, described};
use crate::flow::Segment;

pub(super) async fn run(best_of: &BestOf, scope: Scope<'_>) -> NodeResult {
    let count = best_of.samples.as_ref().map_or(Ok(best_of.candidates.len()), |samples| scope.count(samples))?;
    let inside = fan_out::widened(scope, count, count);
    let (results, parked) = fan_out::settle(count, count, |sample| candidate(best_of, sample, inside)).await?;
    let (mut survivors, mut failures) = (Vec::new(), Vec::new());
    for (result, writes) in results {
        match result {
            Ok(value) => survivors.extend(value.map(|value| (value, writes))),
            Err(caught) => failures.push(caught),
        }
    }
    if survivors.is_empty() && parked.is_empty() {
        // No candidate succeeded, so mark the failures as unhandled. A resumed run then tries them all again.
        failures.iter().try_for_each(|caught| caught.forget(scope))?;
        let Some(mut first) = failures.into_iter().next().map(Caught::unhandled) else {
            return Err(FailureKind::Exhausted.stop("every candidate was skipped"));
        };
        first.message = format!("every candidate failed; the first: {}", first.message);
        return Err(Stop::Failed(first));
    }
    fan_out::unless_parked(parked)?;
    let values: Vec<_> = survivors.iter().map(|(value, _)| value.clone()).collect();
    let (winner, writes) =
        survivors.swap_remove(if values.len() == 1 { 0 } else { pick(&best_of.judge, values, scope).await? });
    writes.merge_into(scope.state);
    Ok(winner)
}

async fn candidate(
    best_of: &BestOf,
    sample: usize,
    scope: Scope<'_>,
) -> Result<(Result<Option<Data>, Caught>, Writes), Stop> {
    let index = sample % best_of.candidates.len();
    let (candidate, path) = (&best_of.candidates[index], scope.path.join(Segment::Each("sample", sample)).child(index));
    let (fork, frames) = (scope.state.map(State::fork), Chain { head: Frame::default(), tail: Some(scope.frames) });
    let guard =
        FailureScope::new(Scope { state: fork.as_ref(), frames: &frames, ..scope }, path.clone(), candidate.digest);
    let result = guard.catch(step::step(&candidate.inner, guard.scope(), path)).await?;
    drop(guard);
    // Journal the failure now. Otherwise a crash while the other candidates run would make a resume retry this one.
    result.as_ref().err().map_or(Ok(()), |caught| caught.remember(scope))?;
    Ok((result, Writes::of(&fork)))
}

/// The index of the winner. Of equal scores, the first wins.
async fn pick(judge: &Judge, values: Vec<Data>, scope: Scope<'_>) -> Result<usize, Stop> {
    let count = values.len();
    match judge {
        Judge::Criteria { criteria, model } => judge::best(criteria, &values, model, scope).await,
        Judge::Flow(flow) => {
            let verdict =
                judge::by_flow(flow, &Data::array(values)?, scope, |reply| judge::read_index(reply, 0, count)).await?;
            Ok(verdict.decision.unwrap_or(0))
        }
        Judge::Expression(score) => {
            let mut best = (0, f64::NEG_INFINITY);
            for (index, output) in values.iter().enumerate() {
                let points = Scope { output: Some(output), ..scope }.evaluate(score)?;
                let wrong = || format!("`score` must be a number, but it is {}", described(&points));
                let points = points.as_f64().or(points.as_bool().map(f64::from)).ok_or_else(wrong)?;
                best = if points > best.1 { (index, points) } else { best };
            }
            Ok(best.0)
        }
    }
}
