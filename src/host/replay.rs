//! The host that answers from a recording. It makes no call and runs no command.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use similar::TextDiff;

use super::Live;
use super::earlier_results::EarlierResults;
use super::recording::{Effect, Recorded, RecordedResult, Recording, in_lines};
use crate::data::text::excerpt;
use crate::data::{Data, Digest};
use crate::flow::Path;
use crate::flow::path_text::{ordinals, path_order};
use crate::interpret::{Activity, Answered, Chat, FailureKind, Handled, Host, Invocation, Question, Stop};
use crate::model::{Reply, Usage};

/// How long to wait before reporting a missing request when the recorded run failed. That failure may have cancelled
/// the request, and should happen first in the replay too.
const GRACE: Duration = Duration::from_millis(300);

pub(crate) struct Replay {
    replies: RecordedEffects<Reply>,
    results: RecordedEffects<Data>,
    answers: HashMap<String, Answered>,
    handled: HashMap<String, (Digest, Handled)>,
    timeouts: HashSet<String>,
    failed: bool,
}

/// The outcomes of one kind of effect.
struct RecordedEffects<T> {
    outcomes: Mutex<EarlierResults<RecordedResult<T>>>,
    requests: Vec<(String, Value)>,
}

impl<T: Clone> RecordedEffects<T> {
    fn new() -> Self {
        Self { outcomes: EarlierResults::new().into(), requests: Vec::new() }
    }

    fn add(&mut self, path: String, request: Value, outcome: RecordedResult<T>) {
        self.outcomes.get_mut().add(Self::key(&request, &path), path.clone(), outcome);
        self.requests.push((path, request));
    }

    fn take(&self, path: &Path, request: &Value) -> Option<RecordedResult<T>> {
        let path = path.to_string();
        self.outcomes.lock().take(Self::key(request, &path), path)
    }

    /// The lookup key. It has the path's counters but not its position, so that a moved node still matches.
    fn key(request: &Value, path: &str) -> Digest {
        Digest::of(&(request, ordinals(path)))
    }

    /// The error message for a request that is not in the recording, with a diff against the most similar one.
    fn miss(&self, path: &Path, request: Value) -> String {
        let (path, shown) = (path.to_string(), |request| format!("{:#}\n", in_lines(request)));
        let (wanted, order) = (shown(request), path_order(&path));
        let mut near: Vec<_> = self.requests.iter().collect();
        near.sort_by_cached_key(|(other, _)| {
            std::cmp::Reverse(path_order(other).iter().zip(&order).take_while(|(left, right)| left == right).count())
        });
        let mut config = TextDiff::configure();
        config.timeout(Duration::from_millis(20));
        let scored = near.into_iter().take(50).map(|(other, request)| (other, shown(request.clone())));
        let likeness = |(other, text): &(&String, String)| {
            (
                text != &wanted,
                (config.diff_words(text, &wanted).ratio() * 1e4) as u32 + if **other == path { 500 } else { 0 },
            )
        };
        match scored.rev().max_by_key(likeness) {
            Some((other, text)) if text == wanted => {
                format!("this request is in the recording only for {other}, and is now made once more")
            }
            Some((other, text)) => {
                let diff = config
                    .diff_lines(&text, &wanted)
                    .unified_diff()
                    .header(&format!("recorded at {other}"), "requested now")
                    .to_string();
                format!(
                    "this request is not in the recording. Against the nearest one:\n{}",
                    excerpt(diff.trim_end(), 5000)
                )
            }
            None => format!(
                "this request is not in the recording, which has none of its kind:\n{}",
                excerpt(wanted.trim_end(), 2000)
            ),
        }
    }
}

impl Replay {
    pub fn new(recording: Recording) -> Self {
        let (answers, handled, timeouts) = Default::default();
        let mut replay = Self {
            replies: RecordedEffects::new(),
            results: RecordedEffects::new(),
            answers,
            handled,
            timeouts,
            failed: recording.failed,
        };
        for Recorded { path, effect } in recording.effects {
            match effect {
                Effect::Chat { request, outcome } => replay.replies.add(path, json!(request), outcome),
                Effect::Call { function, argument, outcome } => {
                    replay.results.add(path, json!({ "function": function, "argument": argument }), outcome)
                }
                Effect::Question { id, answered } => _ = replay.answers.insert(id, answered),
                Effect::Handled { digest, handled } => _ = replay.handled.insert(path, (digest, handled)),
                Effect::TimedOut {} => _ = replay.timeouts.insert(path),
            }
        }
        replay
    }

    /// The replaying host. `live` counts the recorded usage, and handles questions that have no recorded answer.
    pub fn host<'a>(&'a self, live: &'a Live<'a>) -> impl Host {
        Replaying { replay: self, live }
    }
}

struct Replaying<'a> {
    replay: &'a Replay,
    live: &'a Live<'a>,
}

impl Replaying<'_> {
    async fn play<T: Clone>(
        &self,
        recorded: &RecordedEffects<T>,
        path: &Path,
        request: impl Serialize,
    ) -> Result<T, Stop> {
        let mut request = json!(request);
        self.live.runtime.secrets.redact_all(&mut request);
        if let Some(outcome) = recorded.take(path, &request) {
            return outcome.into_result();
        }
        if self.replay.failed {
            tokio::time::sleep(GRACE).await;
        }
        Err(Stop::Fatal(FailureKind::Replay.failure(recorded.miss(path, request))))
    }
}

impl Host for Replaying<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        Box::pin(async move {
            self.play(&self.replay.replies, chat.path, chat.request)
                .await
                .inspect(|reply| self.live.ledger.count(Usage::of(reply)))
        })
    }

    fn call<'a>(
        &'a self,
        Invocation { path, callee, argument, .. }: Invocation<'a>,
    ) -> BoxFuture<'a, Result<Data, Stop>> {
        Box::pin(self.play(&self.replay.results, path, json!({ "function": callee.name, "argument": argument })))
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        match self.replay.answers.get(&question.id) {
            Some(answered) => Box::pin(std::future::ready(Ok(answered.clone()))),
            None => self.live.ask(question),
        }
    }

    fn wait<'a>(
        &'a self,
        path: &'a Path,
        _: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()> {
        let ends = pauses.is_none() || self.replay.failed && self.replay.timeouts.contains(&path.to_string());
        if ends { Box::pin(std::future::ready(())) } else { Box::pin(std::future::pending()) }
    }

    fn recall(&self, path: &Path, digest: &dyn Fn() -> Digest) -> Option<Handled> {
        let (_, handled) = self.replay.handled.get(&path.to_string()).filter(|(known, _)| *known == digest())?;
        self.live.ledger.count(handled.usage);
        Some(handled.clone())
    }
}
