//! Runs the loop around a model call: executes the tools that it calls, and sends an invalid reply back for repair.

use serde_json::Value;

use super::effect::{Chat, ReplyDisposition};
use super::scope::{Scope, links};
use super::timers::Timers;
use super::{Event, FailureKind, ReplyError, Stop, prompt, tools};
use crate::check::tree::Tool;
use crate::flow::{Path, Segment};
use crate::limits::REPAIRS;
use crate::model::{Finish, Message, Opaque, Reply, Request, Role, ToolCall, ToolSpec, Usage};

#[derive(Default)]
pub(super) struct Conversation<'a> {
    pub request: Request,
    pub tools: Vec<Tool>,
    /// Tools whose call ends the conversation.
    pub handoffs: Vec<&'a ToolSpec>,
    pub max_tool_rounds: usize,
    pub max_repairs: usize,
    pub allows_truncated: bool,
}

pub(super) enum Ending<T> {
    /// The accepted answer, with the provider-specific content of its reply.
    Answer(T, Option<Opaque>),
    /// The model called a hand-off tool. This holds the call and the reply's text.
    Handoff(ToolCall, String),
}

/// What to do about a reply.
enum NextAction<T> {
    Answer(T),
    CallTools,
    SendBack(String),
    Fail(ReplyError),
}

/// How many tool rounds and repairs a conversation has used.
#[derive(Clone, Copy, Default)]
struct Used {
    tool_rounds: usize,
    repairs: usize,
}

impl Conversation<'_> {
    /// A conversation of one prompt, whose reply must match `schema`.
    pub fn structured(model: &str, task: &str, prompt: String, schema: Value) -> Self {
        let messages = vec![
            Message::new(Role::System, format!("{task}\n\n{}", prompt::shape(&schema))),
            Message::new(Role::User, prompt),
        ];
        let request = Request { model: model.into(), messages, schema: Some(schema.into()), ..Request::default() };
        Self { request, max_repairs: REPAIRS, ..Self::default() }
    }

    /// Like [`Self::hold`], for a conversation that has no hand-off tools.
    pub async fn conclude<T>(
        mut self,
        scope: Scope<'_>,
        read: impl Fn(&str) -> Result<T, String> + Sync,
    ) -> Result<T, Stop> {
        match self.hold(scope, read).await? {
            Ending::Answer(answer, _) => Ok(answer),
            Ending::Handoff(..) => unreachable!("none was offered"),
        }
    }

    /// Calls the model until `read` accepts a reply's text, or the model hands off.
    pub async fn hold<T>(
        &mut self,
        scope: Scope<'_>,
        read: impl Fn(&str) -> Result<T, String> + Sync,
    ) -> Result<Ending<T>, Stop> {
        self.request.tools =
            self.tools.iter().map(|tool| &tool.spec).chain(self.handoffs.iter().copied()).cloned().collect();
        let (mut used, mut repaired) = (Used::default(), None::<(Request, Path)>);
        loop {
            let number = 1 + used.tool_rounds + used.repairs;
            let path = if number == 1 { scope.path.clone() } else { scope.path.join(Segment::Turn("call", number)) };
            let disposition = |reply: &Reply| match self.assess(reply, used, &read) {
                NextAction::Answer(_) | NextAction::CallTools => ReplyDisposition::Accepted,
                NextAction::SendBack(_) => ReplyDisposition::SentBack,
                NextAction::Fail(_) => ReplyDisposition::Failed,
            };
            let first = repaired.as_ref().map(|(request, path)| (request, path));
            let reply = chat(&self.request, first, &disposition, scope.at(&path)).await?;
            match self.assess(&reply, used, &read) {
                NextAction::Answer(answer) => return Ok(Ending::Answer(answer, reply.opaque)),
                NextAction::Fail(error) => return Err(self.failure(error, &reply)),
                NextAction::SendBack(reason) => {
                    used.repairs += 1;
                    repaired.get_or_insert_with(|| (self.request.clone(), path.clone()));
                    let request = match (&reply.invalid, self.request.tools.is_empty()) {
                        (Some(_), false) => "Reply again: call a tool properly, or give your answer.",
                        _ => "Reply again, with the corrected JSON alone.",
                    };
                    let complaint = format!("That reply is invalid: {reason}\n{request}");
                    let said = if reply.text.trim().is_empty() { "(no text)".into() } else { reply.text };
                    // Drop the opaque content if it has tool calls, because the provider would require their results.
                    let opaque = reply.opaque.filter(|_| reply.tool_calls.is_empty());
                    let said = Message { opaque, ..Message::new(Role::Assistant, said) };
                    self.request.messages.extend([said, Message::new(Role::User, complaint)]);
                    scope.emit(|| Event::Retrying { path: scope.step.path.clone(), reason, wait: Default::default() });
                }
                NextAction::CallTools => {
                    (used.tool_rounds, repaired) = (used.tool_rounds + 1, None);
                    let (handoffs, calls): (Vec<_>, _) =
                        reply.tool_calls.iter().partition(|call| self.is_handoff(call));
                    let answers = Box::pin(tools::answer(&calls, &self.tools, scope.at(&path))).await?;
                    if let Some(&handoff) = handoffs.first() {
                        return Ok(Ending::Handoff(handoff.clone(), reply.text));
                    }
                    let Reply { text, tool_calls, reasoning, opaque, .. } = reply;
                    self.request.messages.push(Message {
                        tool_calls,
                        reasoning,
                        opaque,
                        ..Message::new(Role::Assistant, text)
                    });
                    self.request.messages.extend(answers);
                }
            }
        }
    }

    fn is_handoff(&self, call: &ToolCall) -> bool {
        self.handoffs.iter().any(|handoff| handoff.name == call.name)
    }

    fn assess<T>(&self, reply: &Reply, used: Used, read: &impl Fn(&str) -> Result<T, String>) -> NextAction<T> {
        let has_answer = !reply.text.trim().is_empty();
        match reply.finish {
            Finish::Length if !(self.allows_truncated && has_answer && self.is_plain_text(reply)) => {
                return NextAction::Fail(ReplyError::Truncated(reply.text.clone()));
            }
            Finish::Filtered => return NextAction::Fail(ReplyError::Filtered),
            Finish::Refused => return NextAction::Fail(ReplyError::Refused(reply.text.clone())),
            Finish::Stop | Finish::Length => {}
        }
        if !reply.tool_calls.is_empty() && !self.request.tools.is_empty() {
            let may_go_on =
                used.tool_rounds < self.max_tool_rounds || reply.tool_calls.iter().all(|call| self.is_handoff(call));
            return if may_go_on {
                NextAction::CallTools
            } else {
                NextAction::Fail(ReplyError::ToolLimit(self.max_tool_rounds))
            };
        }
        let max_repairs = if reply.invalid.is_some() { REPAIRS } else { self.max_repairs };
        match reply.invalid.clone().map_or_else(|| read(&reply.text), Err) {
            Ok(answer) => NextAction::Answer(answer),
            Err(reason) if used.repairs < max_repairs => NextAction::SendBack(reason),
            Err(reason) => {
                NextAction::Fail(ReplyError::Invalid { reason, text: reply.text.clone(), tries: used.repairs + 1 })
            }
        }
    }

    fn is_plain_text(&self, reply: &Reply) -> bool {
        reply.tool_calls.is_empty() && self.request.schema.is_none()
    }

    /// The node's failure, with advice on the settings that would have avoided it.
    fn failure(&self, error: ReplyError, reply: &Reply) -> Stop {
        let message = match &error {
            ReplyError::Truncated(text) if text.trim().is_empty() && reply.tool_calls.is_empty() => format!(
                "{error} before its answer began; thinking counts against it too, so raise `max_tokens` or lower `effort`"
            ),
            ReplyError::Truncated(_) if self.is_plain_text(reply) => {
                format!("{error}; raise `max_tokens`, or accept such a text with `allow_truncated`")
            }
            ReplyError::Truncated(_) => format!("{error}; raise `max_tokens`"),
            _ => error.to_string(),
        };
        Stop::Failed(FailureKind::Model.failure(message).caused_by(error))
    }
}

/// Makes one model call, and adds its usage to the enclosing steps.
async fn chat(
    request: &Request,
    repaired: Option<(&Request, &Path)>,
    disposition: &(dyn Fn(&Reply) -> ReplyDisposition + Sync),
    scope: Scope<'_>,
) -> Result<Reply, Stop> {
    let caps = links(scope.caps).filter(|cap| cap.budget != Default::default()).collect();
    let (path, step, width, timers) = (scope.path, &scope.step.path, scope.width, Timers(scope.timers));
    let _working = timers.work();
    let reply = scope.run.host.chat(&Chat { path, step, request, caps, width, repaired, timers, disposition }).await?;
    let usage = Usage::of(&reply);
    scope.tally(|tally| {
        tally.usage += usage;
        tally.has_cached_reply |= reply.cached;
    });
    scope.emit(|| Event::Replied {
        path: scope.step.path.clone(),
        prompt: request.prompt().into(),
        reply: reply.clone(),
    });
    Ok(reply)
}
