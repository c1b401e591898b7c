//! Runs `optimize`: repeats a node with feedback until an attempt passes its judge.

use serde_json::Value;

use super::judge::{self, Verdict};
use super::scope::{Attempt, Chain, Scope};
use super::{FailureKind, NodeResult, Stop, step};
use crate::check::tree::{Judge, Optimize};
use crate::data::Data;
use crate::data::text::{count, excerpt};
use crate::flow::Segment;

pub(super) async fn run(optimize: &Optimize, scope: Scope<'_>) -> NodeResult {
    let max = scope.count(&optimize.max_attempts)?;
    let mut last = Attempt::new(0, &Value::Null, None, false);
    for number in 1.. {
        let path = scope.path.join(Segment::Turn("attempt", number));
        let attempts = Chain { head: last, tail: scope.attempts };
        let inside = Scope { attempts: Some(&attempts), ..scope.at(&path) };
        let value = step::value_of(&optimize.body, inside, path.field("input")).await?;
        let attempts = Chain { head: Attempt { is_feedback: false, ..attempts.head }, tail: scope.attempts };
        let inside = Scope { attempts: Some(&attempts), ..scope.at(&path) };
        let Verdict { decision: passed, reason } = assess(&optimize.judge, &value, inside).await?;
        if passed || number == max && optimize.yields_last {
            return Ok(value);
        }
        if number == max {
            let (attempts, shown) = (count(max as u64, "attempt"), value.to_string());
            let message = format!("none of {attempts} passed: {reason}\nThe last was: {}", excerpt(&shown, 2000));
            return Err(FailureKind::Exhausted.stop(message));
        }
        last = Attempt::new(number, &value, Some(&reason), false);
    }
    unreachable!("the last attempt returns")
}

async fn assess(judge: &Judge, value: &Data, scope: Scope<'_>) -> Result<Verdict<bool>, Stop> {
    match judge {
        Judge::Criteria { criteria, model } => judge::pass(criteria, value, model, scope).await,
        Judge::Expression(until) => {
            let decision = Scope { output: Some(value), ..scope }.holds(until)?;
            Ok(Verdict { decision, reason: format!("it does not satisfy `{}`", until.expression.source) })
        }
        Judge::Flow(flow) => judge::by_flow(flow, value, scope, judge::read_pass).await,
    }
}
