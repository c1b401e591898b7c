//! The models, functions and people that a generated flow meets, and the switch that stops them all.
//!
//! An effect's outcome follows from where it is, what it is given and how often it has finished before. So an
//! effect that is repeated, or that gets another value than it first did, changes the result.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use nestflow::model::{Model, ModelError, ModelErrorKind, Reply, Request, TextSink, ToolCall};
use nestflow::{Agent, Answer, BoxError, CustomNode, Function, Question, QuestionKind, Registry};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::spans::current_step;

/// The path of an effect's step, and what the effect is given.
pub type Key = (String, String);

#[derive(Clone, Default)]
pub struct World {
    pub log: Arc<Mutex<Log>>,
    pub stopped: Arc<Notify>,
}

#[derive(Default)]
pub struct Log {
    pub seed: u64,
    /// Each effect has two: before it starts, and after it has happened but before the run hears of it.
    pub boundaries: usize,
    /// The boundary from which nothing more happens.
    pub stop_at: Option<usize>,
    pub finished: BTreeMap<Key, usize>,
    /// The calls of functions that are not idempotent which a stop cut short, and that nobody has been asked about.
    pub in_doubt: BTreeSet<Key>,
    /// Those of them that started again all the same.
    pub unasked: Vec<Key>,
}

impl World {
    pub fn registry(&self) -> Registry {
        let function = |name: &'static str| {
            let world = self.clone();
            Function::new_async(move |argument: Value| world.clone().call(name, argument))
        };
        Registry::new()
            .backend(self.clone())
            .agent("writer", Agent::new("You write."))
            .define("act", function("act"))
            .define("guarded", function("guarded").approve())
            .define("look", function("look").idempotent())
            .define("route", function("route").idempotent())
            .custom("first", first_to_succeed)
    }

    /// What the person says. It is the same whenever they are asked.
    pub fn answer(&self, question: &Question) -> Answer {
        let mut log = self.log.lock();
        let luck = hash((log.seed, &question.path));
        if question.kind == QuestionKind::Interrupted {
            let given = format!("{} {}", question.subject, tokens(&question.value.to_string()));
            log.in_doubt.retain(|(step, other)| !(question.path.starts_with(step) && *other == given));
            return Answer::Approve;
        }
        *log.finished.entry((question.path.clone(), "a person".into())).or_default() += 1;
        match (question.kind, luck % 4) {
            (_, 0) => Answer::Reject(token(luck)),
            (QuestionKind::Ask, _) | (_, 1) => Answer::Value(token(luck).into()),
            _ => Answer::Approve,
        }
    }

    /// With `parks`, half of the questions are left waiting.
    pub async fn person(self, question: Question, parks: bool) -> Option<Answer> {
        if parks && question.kind != QuestionKind::Interrupted && hash(&question.path).is_multiple_of(2) {
            return None;
        }
        self.boundary().await;
        Some(self.answer(&question))
    }

    async fn call(self, name: &str, argument: Value) -> Result<String, BoxError> {
        let luck = self.effect(name, &argument.to_string(), matches!(name, "act" | "guarded")).await?;
        Ok(if name == "route" { ["again", "done"][luck as usize % 2].into() } else { token(luck) })
    }

    /// Takes its time, and then fails or gives a number to make the result from.
    async fn effect(&self, name: &str, given: &str, is_risky: bool) -> Result<u64, &'static str> {
        self.boundary().await;
        let key = (current_step(), format!("{name} {}", tokens(given)));
        let luck = {
            let log = &mut *self.log.lock();
            if is_risky && log.stop_at.is_some() {
                log.in_doubt.insert(key.clone());
            } else if log.in_doubt.contains(&key) {
                log.unasked.push(key.clone());
            }
            hash((log.seed, &key, log.finished.get(&key)))
        };
        let hangs = luck % 7 == 1 && key.1.contains("slow");
        tokio::time::sleep(Duration::from_millis(if hangs { 1 << 30 } else { luck % 19 })).await;
        self.boundary().await;
        let mut log = self.log.lock();
        log.in_doubt.remove(&key);
        *log.finished.entry(key).or_default() += 1;
        if luck.is_multiple_of(7) { Err("it broke") } else { Ok(luck / 7) }
    }

    async fn boundary(&self) {
        let has_stopped = {
            let mut log = self.log.lock();
            log.boundaries += 1;
            log.stop_at.is_some_and(|last| log.boundaries > last)
        };
        if has_stopped {
            self.stopped.notify_waiters();
            std::future::pending::<()>().await;
        }
    }
}

impl Model for World {
    fn complete<'a>(
        &'a self,
        request: &'a Request,
        _: Option<TextSink<'a>>,
    ) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let given: String = request.messages.iter().map(|message| format!("#- {}\n", message.content)).collect();
            let luck = self.effect("model", &given, false).await;
            Ok(reply(request, luck.map_err(|cause| ModelError::new(ModelErrorKind::Rejected, cause))?))
        })
    }
}

fn reply(request: &Request, luck: u64) -> Reply {
    let (text, schema) = (token(luck), request.schema.as_deref().unwrap_or(&Value::Null));
    if !request.tools.is_empty() && luck % 5 < 3 && request.messages.len() < 7 {
        let call = |index: u64| ToolCall {
            id: index.to_string(),
            name: request.tools[(luck / 5 + index) as usize % request.tools.len()].name.clone(),
            arguments: json!({ "input": token(luck + index) }).to_string(),
            ..ToolCall::default()
        };
        return Reply { tool_calls: (0..1 + luck % 2).map(call).collect(), ..Reply::default() };
    }
    let step = json!({ "agent": if luck.is_multiple_of(3) { "nobody" } else { "writer" }, "input": text });
    Reply::text(match schema {
        Value::Null => text,
        _ if luck.is_multiple_of(5) => format!("{text} is not JSON"),
        _ if schema["properties"].get("agent").is_some() => json!({ "agent": "parallel", "input": [step, { "agent": "look" }] }).to_string(),
        _ => json!({ "reason": text, "pass": luck.is_multiple_of(2), "index": luck % 2, "items": [text, token(luck + 1)] }).to_string(),
    })
}

/// A custom agent that handles failures itself.
async fn first_to_succeed(node: CustomNode) -> Result<Value, BoxError> {
    for nested in node.nested() {
        if let Ok(value) = nested.run().await {
            return Ok(json!([value, node.chat(format!("Check {value}")).await?]));
        }
    }
    Err("none succeeded".into())
}

/// The values of effects that `text` holds. Those in a collected error are left out: when two branches fail,
/// which of them is first is a matter of timing.
pub fn tokens(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, error)) = rest.split_once("\"error\":") {
        let mut message = serde_json::Deserializer::from_str(error).into_iter::<String>();
        message.next();
        (kept, rest) = (kept + before + " #error ", &error[message.byte_offset()..]);
    }
    let text = kept + rest;
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '#');
    words
        .filter(|word| word.starts_with('#') || ["slow", "rescued", "null"].contains(word))
        .collect::<Vec<_>>()
        .join(" ")
}

fn token(luck: u64) -> String {
    format!("#{:06x}", luck % 0xff_ffff)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
