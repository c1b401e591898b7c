//! Runs the human-in-the-loop steps: `ask`, and `approve` of a node's value or of a function's argument.

use serde_json::Value;

use super::scope::{Attempt, Chain, Scope};
use super::timers::Timers;
use super::{Answer, Answered, FailureKind, NodeResult, Question, QuestionKind, Stop, function, node};
use crate::check::tree::{Function, Node};
use crate::data::{Data, Digest, Schema};
use crate::expression::Template;
use crate::flow::Segment;
use crate::registry::Callee;

pub(super) async fn ask(question: Option<&Template>, schema: Option<&Schema>, scope: Scope<'_>) -> NodeResult {
    let text =
        question.map_or_else(|| Ok(scope.previous.clone()), |template| scope.render(template).map(Data::from))?;
    let answer = put(Question::new(QuestionKind::Ask, subject(scope), scope.path, text, schema), scope).await?;
    answer.map_err(|feedback| rejection("the person declined to answer", &feedback))
}

/// Runs `inner` until a person approves or edits its value.
pub(super) async fn value(inner: &Node, schema: Option<&Schema>, scope: Scope<'_>) -> NodeResult {
    let mut last = Attempt::new(0, &Value::Null, None, true);
    for number in 1.. {
        let path = scope.path.join(Segment::Turn("draft", number));
        let attempts = Chain { head: last, tail: scope.attempts };
        let value = node(inner, Scope { attempts: Some(&attempts), ..scope.at(&path) }).await?;
        match put(
            Question::new(QuestionKind::Approval, subject(scope), &path.field("approve"), value.clone(), schema),
            scope,
        )
        .await?
        {
            Ok(approved) => return Ok(approved),
            Err(feedback) => last = Attempt::new(number, &value, Some(&feedback), true),
        }
    }
    unreachable!("only an approval ends it")
}

/// Runs `inner`, which calls `function`, once a person has approved the argument.
pub(super) async fn call(inner: &Node, function: &Function, scope: Scope<'_>) -> NodeResult {
    let argument = confirm(&function.callee, function::argument(function, scope)?, scope).await?;
    node(inner, Scope { confirmed: Some(&argument), ..scope }).await
}

/// Asks a person to approve a call, and returns the argument as approved or edited.
pub(super) async fn confirm(callee: &Callee, argument: Data, scope: Scope<'_>) -> NodeResult {
    let answer =
        put(Question::new(QuestionKind::Call, &callee.name, &scope.path.field("confirm"), argument, None), scope)
            .await?;
    answer.map_err(|feedback| rejection(&format!("a person rejected the call of `{}`", callee.name), &feedback))
}

pub(super) fn was_approved(value: &Value, scope: Scope<'_>) -> bool {
    scope.run.approved.lock().contains(&Digest::of(value))
}

/// Asks the question. Returns the value that was approved or given, or the feedback of a rejection.
async fn put(mut question: Question, scope: Scope<'_>) -> Result<Result<Data, String>, Stop> {
    // A batch row may be edited between resumes. Its digest is in the id, so that an old answer no longer applies.
    if scope.path.is_of_row() {
        question.id = Question::id_of(&(&question.id, scope.run.input_digest()));
    }
    let Answered { answer, is_automatic } = {
        let _pause = Timers(scope.timers).pause();
        scope.run.host.ask(&question).await?
    };
    scope.tally(|tally| tally.was_answered |= !is_automatic);
    let value = match answer {
        Answer::Approve => question.value,
        Answer::Value(value) => value.into(),
        Answer::Reject(feedback) => return Ok(Err(feedback)),
    };
    if !is_automatic && question.kind != QuestionKind::Ask {
        scope.run.approved.lock().insert(Digest::of(&value));
    }
    Ok(Ok(value))
}

fn subject<'a>(scope: Scope<'a>) -> &'a str {
    scope.step.name().unwrap_or(scope.step.agent())
}

fn rejection(what: &str, feedback: &str) -> Stop {
    FailureKind::Rejected.stop(if feedback.is_empty() { what.into() } else { format!("{what}: {feedback}") })
}
