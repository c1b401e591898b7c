//! Runs a model agent: builds its prompt from the instruction, context and attachments, and reads its reply.

use super::conversation::{Conversation, Ending};
use super::graph::AgentTurn;
use super::scope::Scope;
use super::{NodeResult, Stop, function, prompt, tools};
use crate::check::tree::Agent;
use crate::data::{Data, Schema, from_json_or_text};
use crate::flow::{Protocol, Segment};
use crate::limits::REPAIRS;
use crate::model::{Attachment, Message, Request, Role};

pub(super) async fn run(agent: &Agent, scope: Scope<'_>) -> NodeResult {
    let instruction = agent.instruction.as_ref();
    let mut entries = prompt::unread(instruction, scope);
    entries.retain(|entry| !scope.turn.is_some_and(|turn| turn.history.has_seen(&entry.value)));
    let parts = instruction
        .map(|template| scope.render(template))
        .transpose()?
        .into_iter()
        .chain(prompt::feedback(instruction, scope));
    let mut message = Message::new(Role::User, prompt::message(&entries, parts));
    if !agent.attachments.is_empty() {
        message.attachments = Box::pin(attachments(agent, scope)).await?;
    }
    let system = agent.system.as_ref().map(|template| scope.render(template)).transpose()?;
    let mut conversation = conversation(agent, system, agent.output.as_ref(), scope)?;
    let Some(turn) = scope.turn else {
        if message.content.is_empty() && message.attachments.is_empty() {
            return Err("there is nothing to send: the instruction is empty, and there is no context"
                .to_owned()
                .into());
        }
        conversation.request.messages.push(message);
        return conversation.conclude(scope, |text| read(text, agent.output.as_ref())).await;
    };

    conversation.request.messages.extend(turn.history.messages_for(turn.speaker, &message));
    conversation.handoffs = turn.handoffs.iter().map(|(spec, _)| spec).collect();
    // Tool calls of an earlier try are left out of this turn, because a resumed run would not know of them.
    let earlier_tools = scope.meters.head.lock().tools.len();
    let (value, opaque, action, says_nothing) =
        match conversation.hold(scope, |text| read(text, agent.output.as_ref())).await? {
            Ending::Answer(value, opaque) => (value, opaque, None, false),
            Ending::Handoff(call, text) => {
                let action =
                    turn.handoffs.iter().find(|(spec, _)| spec.name == call.name).map(|(_, action)| action.clone());
                let message = from_json_or_text(&call.arguments)["message"].as_str().map(String::from);
                let text = [Some(text), message]
                    .into_iter()
                    .flatten()
                    .filter(|text| !text.trim().is_empty())
                    .collect::<Vec<_>>()
                    .join("\n\n");
                let says_nothing = text.is_empty();
                (action.clone().filter(|_| says_nothing).unwrap_or(text).into(), None, action, says_nothing)
            }
        };
    let seen = entries.iter().map(|entry| entry.value.clone()).collect();
    let tools = scope.meters.head.lock().tools[earlier_tools..].to_vec();
    // Only Chat Completions' reasoning can go into a later turn. Other protocols sign it for this exact conversation.
    let opaque = opaque.filter(|opaque| opaque.protocol == Protocol::Chat);
    *turn.agent_turn.lock() =
        Some(AgentTurn { message, tools, said: (!says_nothing).then(|| value.clone()), opaque, action, seen });
    Ok(value)
}

/// A conversation with `agent`'s settings, and only the system message so far.
pub(super) fn conversation(
    agent: &Agent,
    system: Option<String>,
    output: Option<&Schema>,
    scope: Scope<'_>,
) -> Result<Conversation<'static>, Stop> {
    let schema = output.map(Schema::for_model);
    let system = system
        .into_iter()
        .chain(schema.as_deref().map(prompt::shape))
        .reduce(|system, shape| format!("{system}\n\n{shape}"));
    Ok(Conversation {
        request: Request {
            messages: system.map(|text| Message::new(Role::System, text)).into_iter().collect(),
            schema,
            ..agent.request.clone()
        },
        tools: tools::resolve(&agent.tools, scope.run)?,
        handoffs: Vec::new(),
        max_tool_rounds: agent.max_tool_rounds,
        max_repairs: if output.is_some() { REPAIRS } else { 0 },
        allows_truncated: agent.allows_truncated,
    })
}

/// Turns a reply's text into the node's value, parsing and validating it if there is an `output` schema.
pub(super) fn read(text: &str, output: Option<&Schema>) -> Result<Data, String> {
    match output {
        Some(schema) => schema.read_reply(text).map(Data::from),
        None if text.trim().is_empty() => Err("the model's reply is empty".into()),
        None => Ok(text.to_owned().into()),
    }
}

/// Loads the agent's attachments. Each template of `attach` yields a path, a list of paths, or null.
async fn attachments(agent: &Agent, scope: Scope<'_>) -> Result<Vec<Attachment>, Stop> {
    let mut attachments = Vec::new();
    for attach in &agent.attachments {
        let given = scope.argument(attach.argument.as_deref())?;
        let sources: Vec<_> =
            if given.is_array() { (0..).map_while(|index| given.part(index)).collect() } else { vec![given] };
        for source in sources.iter().filter(|source| !source.is_null()) {
            let path = scope.path.join(Segment::Index("attach", attachments.len()));
            attachments.push(
                function::invoke(&attach.callee, source, scope.at(&path))
                    .await?
                    .parse()
                    .map_err(|error| error.to_string())?,
            );
        }
    }
    Ok(attachments)
}
