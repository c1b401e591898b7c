//! Runs `graph`: a state machine whose nodes share a state and a conversation, and choose the next node.

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::scope::{Chain, Meter, Scope};
use super::state::State;
use super::{FailureKind, NodeResult, Stop, ToolUse, step, tools};
use crate::check::tree::{Choice, Graph, Route};
use crate::data::text::{excerpt, list};
use crate::data::{Data, from_json_or_text};
use crate::flow::Segment;
use crate::model::{Message, Opaque, Role, ToolSpec};

/// A model agent's turn in a graph: its history and hand-off tools, and a slot for its result.
pub(super) struct Turn<'a> {
    pub history: &'a GraphHistory,
    pub speaker: &'a str,
    pub handoffs: &'a [(ToolSpec, String)],
    pub agent_turn: Mutex<Option<AgentTurn>>,
}

pub(super) struct AgentTurn {
    /// The user message that the agent was sent.
    pub message: Message,
    pub tools: Vec<ToolUse>,
    /// The agent's reply, if it had any text. The history holds it as it was after approval and postprocessors.
    pub said: Option<Data>,
    /// The reasoning behind the reply, which DeepSeek requires in later requests.
    pub opaque: Option<Opaque>,
    /// The hand-off that the agent chose, if any.
    pub action: Option<String>,
    /// The context values in `message`, so that later turns do not repeat them.
    pub seen: Vec<Data>,
}

impl AgentTurn {
    /// Updates the turn with the node's `value` after its wrappers. The value of a hand-off without text is its action,
    /// so an edit of that value changes the action.
    fn wrapped(self, value: Option<&Data>, handoffs: &[(ToolSpec, String)]) -> Self {
        let edited =
            handoffs.iter().find(|(_, action)| self.said.is_none() && value.is_some_and(|value| **value == *action));
        Self {
            action: edited.map(|(_, action)| action.clone()).or(self.action),
            said: self.said.and(value.cloned()),
            ..self
        }
    }
}

/// The turns of the model agents so far, each with its speaker.
#[derive(Default)]
pub(super) struct GraphHistory(Vec<(String, AgentTurn)>);

impl GraphHistory {
    pub fn has_seen(&self, value: &Data) -> bool {
        self.0
            .iter()
            .flat_map(|(_, agent_turn)| agent_turn.seen.iter().chain(&agent_turn.said))
            .any(|seen| seen.is(value))
    }

    /// The history as messages for the agent `listener`, ending with `next`. Only its own replies get the assistant
    /// role. Tool calls become plain text, because it may not have the same tools.
    pub fn messages_for(&self, listener: &str, next: &Message) -> Vec<Message> {
        let mut messages = Vec::new();
        for (speaker, agent_turn) in &self.0 {
            let notes = agent_turn
                .tools
                .iter()
                .map(|tool| format!("[{speaker} called {}({}): {}]", tool.name, tool.arguments, tools::told(tool)));
            messages.extend(
                [agent_turn.message.clone()].into_iter().chain(notes.map(|note| Message::new(Role::User, note))),
            );
            messages.extend(agent_turn.said.as_ref().map(|said| match speaker == listener {
                true => {
                    Message { opaque: agent_turn.opaque.clone(), ..Message::new(Role::Assistant, said.to_string()) }
                }
                false => Message::new(Role::User, format!("[{speaker} said]\n{said}")),
            }));
            messages.extend(
                agent_turn
                    .action
                    .as_ref()
                    .map(|action| Message::new(Role::User, format!("[{speaker} handed over: {action}]"))),
            );
        }
        messages.push(next.clone());
        messages.retain(|message| !message.content.is_empty() || !message.attachments.is_empty());
        if messages.last().is_none_or(|last| last.role != Role::User) {
            messages.push(Message::new(Role::User, "Go on."));
        }
        messages
    }
}

pub(super) async fn run(graph: &Graph, scope: Scope<'_>) -> NodeResult {
    let own = match (&graph.state, scope.state) {
        (Some(initial), _) => Some(State::new(scope.fill(initial)?)?),
        (None, None) => Some(State::new(json!({}).into())?),
        (None, Some(_)) => None,
    };
    let scope = Scope { state: own.as_ref().or(scope.state), ..scope };
    // A graph that runs again starts with none of its nodes' values.
    graph.nodes.iter().filter_map(|(step, _)| step.slot).for_each(|slot| _ = scope.frames.head.lock().remove(&slot));
    let max = scope.count(&graph.max_steps)?;
    let (mut history, mut previous) = (GraphHistory::default(), None::<Data>);
    let (mut current, mut before, mut steps_since_answer) = (graph.start, None, 0);
    for number in 1.. {
        let (node, route) = &graph.nodes[current];
        let speaker = node.site.name.as_deref().unwrap_or_default();
        if steps_since_answer == max {
            return Err(
                FailureKind::Exhausted.stop(format!("it reached `max_steps` ({max}), with `{speaker}` still to run"))
            );
        }
        let handoffs = if let Route::Choice(choice) = route { &choice.handoffs[..] } else { &[] };
        let turn = Turn { history: &history, speaker, handoffs, agent_turn: Mutex::default() };
        let meters = Chain { head: Meter::default(), tail: Some(scope.meters) };
        let (inside, path) = (
            Scope { turn: Some(&turn), meters: &meters, ..scope },
            scope.path.join(Segment::Turn("step", number)).child(current),
        );
        let value = match &previous {
            Some(previous) => step::after(previous, node, inside, path).await?,
            None => step::step(node, inside, path).await?,
        };
        steps_since_answer = if meters.head.into_inner().was_answered { 0 } else { steps_since_answer + 1 };
        let agent_turn = turn.agent_turn.into_inner().map(|agent_turn| agent_turn.wrapped(value.as_ref(), handoffs));
        let (next, output) = match (route, value, &agent_turn) {
            (Route::To(next), value, _) => (*next, value),
            (Route::Back(first), value, _) => (before.or(*first), value),
            (Route::Choice(_), None, _) => (None, None),
            (Route::Choice(choice), _, Some(AgentTurn { action: Some(action), said, .. })) => {
                (choice.actions[action], said.clone())
            }
            (Route::Choice(choice), Some(reply), Some(_)) if !names_action(choice, &reply) => (None, Some(reply)),
            (Route::Choice(choice), Some(value), _) => follow(choice, &value, speaker, scope)?,
        };
        history.0.extend(agent_turn.map(|agent_turn| (speaker.into(), agent_turn)));
        previous = output.or(previous);
        let Some(next) = next else { break };
        before = Some(std::mem::replace(&mut current, next));
    }
    Ok(previous.unwrap_or_else(|| scope.previous.clone()))
}

/// Whether a model's structured reply chooses an action, rather than being a final answer with an `action` field.
fn names_action(choice: &Choice, reply: &Data) -> bool {
    let holds_no_more = |fields: &Map<_, _>| fields.keys().all(|key| ["action", "state", "output"].contains(&&**key));
    let is_meant = |action| choice.actions.contains_key(action) || reply.as_object().is_some_and(holds_no_more);
    reply["action"].as_str().is_some_and(is_meant)
}

/// Applies the decision in `value`: writes its `state`, and returns the next node and its `output`.
fn follow(choice: &Choice, value: &Data, name: &str, scope: Scope<'_>) -> Result<(Option<usize>, Option<Data>), Stop> {
    let decision = value
        .as_str()
        .filter(|text| text.trim_start().starts_with('{'))
        .map_or(value.clone(), |text| from_json_or_text(text).into());
    let action = decision.get("action").unwrap_or(&decision);
    let action = crate::data::as_text(action);
    let next =
        choice.actions.get(action.trim()).copied().or((action.trim() == "end").then_some(None)).ok_or_else(|| {
            let known = list(&choice.actions.keys().collect::<Vec<_>>());
            format!(
                "`{name}` chose the action `{}`, which leads nowhere; its actions are {known}",
                excerpt(&action, 80)
            )
        })?;
    match (&decision["state"], scope.state) {
        (Value::Object(values), Some(state)) => state.write(values.clone()),
        (Value::Null, _) => {}
        _ => return Err(format!("the `state` that `{name}` yielded must be an object").into()),
    }
    Ok((next, decision.part("output")))
}
