//! Runs function nodes: evaluates the argument, and has the host make the call.

use serde_json::json;

use super::conversation::Conversation;
use super::effect::Invocation;
use super::scope::Scope;
use super::timers::Timers;
use super::{Event, NodeResult, approve};
use crate::check::EMBEDDING_MODEL;
use crate::check::tree::Function;
use crate::data::Data;
use crate::expression::Variable;
use crate::flow::OneOrMany;
use crate::model::Request;
use crate::registry::builtin::{Effect, Embed};
use crate::registry::{Callee, Update};

pub(super) async fn run(function: &Function, scope: Scope<'_>) -> NodeResult {
    let argument = scope.confirmed.map_or_else(|| argument(function, scope), |confirmed| Ok(confirmed.clone()))?;
    let result = invoke(&function.callee, &argument, scope).await?;
    if !function.callee.is_on_state {
        return Ok(result);
    }
    let Update { action, state, output } = result.parse().map_err(|error| error.to_string())?;
    scope.state.zip(state).into_iter().for_each(|(state, values)| state.write(values));
    Ok(match action {
        Some(action) => json!(Update { action: Some(action), state: None, output }).into(),
        None => output.map_or_else(|| scope.previous.clone(), Data::from),
    })
}

pub(super) fn argument(function: &Function, scope: Scope<'_>) -> NodeResult {
    match &function.argument {
        None if function.callee.is_on_state => Ok(scope.lookup(&Variable::State)),
        template => scope.argument(template.as_deref()),
    }
}

pub(super) async fn invoke(callee: &Callee, argument: &Data, scope: Scope<'_>) -> NodeResult {
    let builtin = callee.builtin();
    if let Some(builtin) = builtin.filter(|builtin| builtin.is_embedding()) {
        return Box::pin(embed(builtin.arguments(argument)?, scope)).await;
    }
    let is_approved = builtin.is_some_and(|builtin| {
        matches!(builtin.effect, Effect::RunsCode)
            && [argument, &argument[builtin.main_field]].iter().any(|code| approve::was_approved(code, scope))
    });
    scope.emit(|| Event::Called {
        path: scope.step.path.clone(),
        function: callee.name.clone(),
        argument: argument.clone(),
    });
    let timers = Timers(scope.timers);
    let _working = timers.work();
    scope.run.host.call(Invocation { path: scope.path, callee, argument, is_approved, timers }).await
}

/// Runs the `embed` built-in, which yields one vector for each text. It is a model call, so that budgets and the cache
/// cover it.
async fn embed(Embed { input, model }: Embed, scope: Scope<'_>) -> NodeResult {
    if input.is_empty() {
        return Ok(json!([]).into());
    }
    let request = Request::embedding(model.as_deref().unwrap_or(EMBEDDING_MODEL), &input);
    let read = |text: &str| match (serde_json::from_str::<Vec<Vec<f64>>>(text).as_deref(), &input) {
        (Ok([vector]), OneOrMany::One(_)) => Ok(json!(vector).into()),
        (Ok(vectors), OneOrMany::Many(texts)) if vectors.len() == texts.len() => Ok(json!(vectors).into()),
        _ => Err("the reply is not one vector for each text".into()),
    };
    Conversation { request, ..Conversation::default() }.conclude(scope, read).await
}
