//! Runs `oneOf`: picks a branch by an `if` expression, else by a model's choice among `when` texts, else the default.

use super::scope::Scope;
use super::{FailureKind, NodeResult, Stop, judge, step};
use crate::check::tree::{Condition, OneOf};

pub(super) async fn run(one_of: &OneOf, scope: Scope<'_>) -> NodeResult {
    let index = choose(one_of, scope).await?;
    step::value_of(&one_of.branches[index].1, scope, scope.path.child(index)).await
}

async fn choose(one_of: &OneOf, scope: Scope<'_>) -> Result<usize, Stop> {
    let (mut indices, mut texts, mut default) = (Vec::new(), Vec::new(), None);
    for (index, (condition, _)) in one_of.branches.iter().enumerate() {
        match condition {
            Condition::If(bound) if scope.holds(bound)? => return Ok(index),
            Condition::If(_) => {}
            Condition::When(text) => {
                indices.push(index);
                texts.push(text);
            }
            Condition::Otherwise => default = Some(index),
        }
    }
    let mut reason = String::new();
    if !texts.is_empty() {
        let verdict = judge::condition(&texts, &one_of.model, scope).await?;
        if let Some(chosen) = verdict.decision {
            return Ok(indices[chosen]);
        }
        reason = format!(" ({})", verdict.reason);
    }
    default.ok_or_else(|| {
        FailureKind::Exhausted
            .stop(format!("no branch matches{reason}, and none is the default: one with neither `when` nor `if`"))
    })
}
