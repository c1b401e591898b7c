//! Mocks the models, functions and people of a test case from its rules.
//!
//! The same path and request always get the same answer, whatever the order of the requests or the process that asks.

use std::sync::Arc;

use super::Outline;
use super::outline::RequestLocation;
use super::rules::{Rule, Rules};
use crate::data::text::excerpt;
use crate::data::{Data, as_text};
use crate::host::Mock;
use crate::interpret::{Answer, FailureKind, Question, QuestionKind, Stop};
use crate::model::{Request, Scripted};
use crate::registry::builtin::Effect;
use crate::registry::{Body, Callee};

/// A question is left waiting once its `draft` or `step` counter is past this. Otherwise a rule that always rejects, or
/// an endless conversation, would loop for ever.
const MAX_ROUNDS: usize = 100;

/// The mocks of one case: its own rules, which are tried first, and those that its file shares.
pub(crate) struct Script {
    pub(super) outline: Arc<Outline>,
    pub(super) own: Rules,
    pub(super) shared: Arc<Rules>,
    /// The functions that may really run.
    pub(super) real: Arc<[String]>,
}

impl Script {
    /// The scripted answer to `question`. `None` leaves the question waiting.
    pub fn answer(&self, question: &Question) -> Option<Answer> {
        let (mut location, text) = (self.outline.location(&question.path), as_text(&question.value));
        location.own.extend((question.kind == QuestionKind::Call).then_some(&*question.subject));
        let rounds =
            location.counters.iter().filter_map(|word| word.strip_prefix("draft ").or(word.strip_prefix("step ")));
        if rounds.filter_map(|number| number.parse::<usize>().ok()).any(|number| number > MAX_ROUNDS) {
            return None;
        }
        self.first(|rules| &rules.answers, &location, |part| text.contains(part)).cloned()
    }

    fn first<T>(
        &self,
        kind: impl Fn(&Rules) -> &Vec<Rule<T>>,
        location: &RequestLocation<'_>,
        holds: impl Fn(&str) -> bool,
    ) -> Option<&T> {
        let mut rules = kind(&self.own).iter().chain(kind(&self.shared));
        rules.find(|rule| rule.takes(location, &holds)).map(|rule| &rule.outcome)
    }

    fn is_real(&self, callee: &Callee) -> bool {
        let server = match &callee.body {
            Body::McpTool(server, _) => Some(&server.name),
            Body::Builtin(used) if matches!(used.builtin.effect, Effect::ReadsLocally) => return true,
            _ => None,
        };
        self.real.iter().any(|name| *name == callee.name || Some(name) == server)
    }
}

impl Mock for Script {
    fn reply(&self, path: &str, request: &Request) -> Result<Scripted, Stop> {
        let mut location = self.outline.location(path);
        if !location.counters.iter().any(|counter| counter.starts_with("call ")) {
            location.counters.push("call 1");
        }
        let reply = self.first(|rules| &rules.replies, &location, |text| request.contains(text));
        let last = request.messages.last().map_or("", |message| &message.content);
        reply.cloned().ok_or_else(|| miss("no rule of `replies` fits this request", &location, "It ends with", last))
    }

    fn result(&self, path: &str, callee: &Callee, argument: &Data) -> Option<Result<Data, Stop>> {
        let (mut location, text) = (self.outline.location(path), as_text(argument));
        location.own.insert(0, &callee.name);
        let Some(result) = self.first(|rules| &rules.results, &location, |part| text.contains(part)) else {
            let message =
                format!("`{}` is not listed under `real`, and no rule of `functions` fits this call", callee.name);
            return (!self.is_real(callee)).then(|| Err(miss(&message, &location, "Its argument is", &text)));
        };
        let result = result.clone().and_then(|value| callee.conform(value)).and_then(Data::built);
        Some(result.map_err(|cause| FailureKind::Function.stop(cause)))
    }
}

/// The error for a request that no rule matches. It is fatal, so that a `fallback` cannot hide the missing rule.
fn miss(message: &str, location: &RequestLocation<'_>, heading: &str, text: &str) -> Stop {
    let at = [&location.own[..location.own.len().min(1)], &location.counters].concat().join(", ");
    Stop::Fatal(FailureKind::Replay.failure(format!("{message}, at: [{at}]\n{heading}:\n{}", excerpt(text, 2000))))
}
