//! Runs custom agents written in Rust, and performs the nested flows and model calls that they request.

use std::pin::pin;

use futures::channel::mpsc;
use futures::future::{Either, select};
use futures::stream::FuturesUnordered;
use futures::{StreamExt, select_biased};

use super::recovery::{Caught, FailureScope};
use super::scope::{Chain, Frame, Scope};
use super::{Failure, NodeResult, Stop, agent, step};
use crate::check::tree::Custom;
use crate::data::{Data, Digest, Schema};
use crate::flow::{self, Segment};
use crate::model::{Message, Role};
use crate::registry::{CustomCommand, CustomNode, CustomRequest};

pub(super) async fn run(custom: &Custom, scope: Scope<'_>) -> NodeResult {
    let (sender, mut requests) = mpsc::unbounded();
    let mut body = futures::FutureExt::fuse((custom.body)(CustomNode {
        node: custom.node.clone(),
        argument: scope.argument(custom.argument.as_ref())?,
        previous: scope.previous.clone(),
        context: scope.entries().iter().map(|entry| entry.value.clone()).collect(),
        requests: sender,
    }));
    // One counter for each nested flow and a last one for model calls, so that paths do not depend on timing.
    let mut counts = vec![0; custom.nested.len() + 1];
    let (mut commands, mut parked, mut held) = (FuturesUnordered::new(), Vec::new(), Vec::new());
    // The agent may propagate a failure rather than handle it, so a failure is journalled only once the agent goes on.
    let mut failures: Vec<Caught> = Vec::new();
    loop {
        select_biased! {
            result = body => return match result {
                Ok(value) => failures.drain(..).try_for_each(|caught| caught.handle(scope).map(drop)).map(|()| value.into()),
                Err(error) => {
                    let own = Failure::of_function(error);
                    let passed_on = failures.into_iter().map(Caught::unhandled).find(|failure| failure.message == own.message);
                    Err(Stop::Failed(passed_on.unwrap_or(own)))
                }
            },
            request = requests.select_next_some() => {
                failures.drain(..).try_for_each(|caught| caught.handle(scope).map(drop))?;
                let CustomRequest { command, mut result } = request;
                let count = &mut counts[if let CustomCommand::Run { index, .. } = command { index } else { custom.nested.len() }];
                *count += 1;
                let number = *count;
                commands.push(async move {
                    let outcome = match select(pin!(perform(custom, &command, number, scope)), result.cancellation()).await {
                        Either::Left((outcome, _)) => Some(outcome),
                        Either::Right(_) => None,
                    };
                    (outcome, result)
                });
            },
            (outcome, result) = commands.select_next_some() => match outcome {
                Some(Ok(Ok(value))) => _ = result.send(Ok(value)),
                Some(Ok(Err(caught))) => {
                    let _ = result.send(Err(caught.message().into()));
                    failures.push(caught);
                }
                Some(Err(Stop::Parked(questions))) => {
                    parked.extend(questions);
                    // Keep the sender alive. Dropping it would give the agent an error, when it must keep waiting.
                    held.push(result);
                }
                Some(Err(stop)) => return Err(stop),
                None => {}
            },
        }
        if commands.is_empty() && !parked.is_empty() {
            failures.drain(..).try_for_each(|caught| caught.handle(scope).map(drop))?;
            return Err(Stop::Parked(parked));
        }
    }
}

async fn perform(
    custom: &Custom,
    command: &CustomCommand,
    number: usize,
    scope: Scope<'_>,
) -> Result<Result<Data, Caught>, Stop> {
    match command {
        CustomCommand::Run { index, previous } => {
            let (nested, path) = (&custom.nested[*index], scope.path.join(Segment::Turn("run", number)).child(*index));
            let frames = Chain { head: Frame::default(), tail: Some(scope.frames) };
            let guard = FailureScope::new(
                Scope { frames: &frames, ..scope },
                path.clone(),
                Digest::of(&(nested.digest, previous)),
            );
            let work = async {
                let value = match previous {
                    Some(previous) => step::after(previous, &nested.inner, guard.scope(), path).await?,
                    None => step::step(&nested.inner, guard.scope(), path).await?,
                };
                Ok(value.unwrap_or_else(Data::null))
            };
            guard.catch(work).await
        }
        CustomCommand::Chat { prompt, settings } => {
            let path = scope.path.join(Segment::Turn("chat", number));
            let guard = FailureScope::new(scope, path.clone(), Digest::of(&(prompt, settings)));
            guard.catch(chat(custom, settings, prompt, guard.scope().at(&path))).await
        }
    }
}

async fn chat(custom: &Custom, settings: &flow::Agent, prompt: &str, scope: Scope<'_>) -> NodeResult {
    if settings.tools.is_some() || settings.attach.is_some() {
        return Err("`tools` and `attach` are checked before the run, so they belong on the node".to_owned().into());
    }
    let output =
        settings.output_schema.as_ref().map(Schema::compile).transpose()?.or_else(|| custom.agent.output.clone());
    let system = custom.agent.system.as_ref().map(|template| scope.render(template)).transpose()?;
    let mut conversation =
        agent::conversation(&custom.agent, settings.system.clone().or(system), output.as_ref(), scope)?;
    conversation.request.apply(settings);
    conversation.allows_truncated |= settings.allow_truncated == Some(true);
    conversation.request.messages.push(Message::new(Role::User, prompt));
    conversation.conclude(scope, |text| agent::read(text, output.as_ref())).await
}
