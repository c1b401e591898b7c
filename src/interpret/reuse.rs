//! `use`, and the flows that are bound to its roles.

use super::scope::{Chain, Entry, Scope};
use super::{Stop, Yield, node, step};
use crate::check::tree::{Node, Role, Use};
use crate::data::{Data, Schema};

pub(super) async fn run(used: &Use, scope: Scope<'_>) -> Yield {
    let with = used.with.as_ref().map_or_else(|| Ok(Data::null()), |with| scope.fill(with))?;
    let input = Chain { head: with.clone(), tail: Some(scope.input) };
    let context = Chain { head: &[Entry::from(with.clone())][..], tail: None };
    step::value_of(
        &used.body,
        Scope { input: &input, previous: &with, context: Some(&context), ..scope },
        scope.path.field("flow"),
    )
    .await
}

/// Runs `inner` with the input checked and its defaults filled in, wherever the input stood.
pub(super) async fn complete_input(inner: &Node, schema: &Schema, scope: Scope<'_>) -> Yield {
    let given = &scope.input.head;
    let complete =
        schema.complete(given).map_err(|cause| format!("the input does not match `input_schema`: {cause}"))?;
    let others = scope.entries().into_iter().filter(|entry| !entry.value.is(given)).cloned();
    let entries: Vec<_> = [Entry::from(complete.clone())].into_iter().chain(others).collect();
    let input = Chain { head: complete.clone(), tail: scope.input.tail };
    let previous = if scope.previous.is(given) { &complete } else { scope.previous };
    node(inner, Scope { input: &input, previous, context: Some(&Chain { head: &entries, tail: None }), ..scope }).await
}

pub(super) async fn role(role: &Role, scope: Scope<'_>) -> Yield {
    let input = std::iter::successors(Some(scope.input), |input| input.tail).nth(role.uses_out).unwrap_or(scope.input);
    let (inside, path) = (Scope { input, ..scope }, scope.path.field("flow"));
    let value = match &role.argument {
        Some(argument) => step::after(&scope.fill(argument)?, &role.body, inside, path).await?,
        None => step::step(&role.body, inside, path).await?,
    };
    let value = value.ok_or(Stop::Skipped)?;
    let conformed = match (&role.output, value.as_str()) {
        (None, _) => Ok(value),
        (Some(schema), Some(text)) => schema.read_reply(text).map(Data::from),
        (Some(schema), None) => schema.validate(&value).map(|()| value),
    };
    Ok(conformed.map_err(|cause| format!("the value does not match the role's `output_schema`: {cause}"))?)
}
