//! Runs `use` nodes, and the flows that a caller bound to the used flow's roles.

use super::scope::{Chain, ContextEntry, Scope};
use super::state::State;
use super::{NodeResult, Stop, node, step};
use crate::check::tree::{Node, Role, Use};
use crate::data::{Data, Schema};

pub(super) async fn run(used: &Use, scope: Scope<'_>) -> NodeResult {
    let with = used.with.as_ref().map_or_else(|| Ok(Data::null()), |with| scope.fill(with))?;
    let context = Chain { head: &[ContextEntry::from(with.clone())][..], tail: None };
    let inside =
        Scope { input: &with, caller: Some(&scope), previous: &with, context: Some(&context), item: None, ..scope };
    step::value_of(&used.body, inside, scope.path.field("flow")).await
}

/// Runs `inner` with the input validated and its defaults filled in, also where it is `previous` or in the context.
pub(super) async fn complete_input(inner: &Node, schema: &Schema, scope: Scope<'_>) -> NodeResult {
    let given = scope.input;
    let complete =
        schema.complete(given).map_err(|cause| format!("the input does not match `input_schema`: {cause}"))?;
    let others = scope.entries().into_iter().filter(|entry| !entry.value.is(given)).cloned();
    let entries: Vec<_> = [ContextEntry::from(complete.clone())].into_iter().chain(others).collect();
    let previous = if scope.previous.is(given) { &complete } else { scope.previous };
    node(inner, Scope { input: &complete, previous, context: Some(&Chain { head: &entries, tail: None }), ..scope })
        .await
}

/// Runs the flow that is bound to a role. It sees `input`, `item` and `error` as they are where it was written, and the
/// used flow's `item` if there is none there.
pub(super) async fn role(role: &Role, scope: Scope<'_>) -> NodeResult {
    let written = std::iter::successors(Some(&scope), |scope| scope.caller).nth(role.use_levels_up).unwrap_or(&scope);
    let copy = written.state.filter(|_| role.is_state_hidden).map(State::fork);
    let (input, caller, item, error) = (written.input, written.caller, written.item.or(scope.item), written.error);
    let (inside, path) =
        (Scope { input, caller, item, error, state: copy.as_ref().or(scope.state), ..scope }, scope.path.field("flow"));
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
