//! Records every effect of a run to a file for replay. The order and format are stable, so that recordings diff well.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::data::{Data, Digest};
use crate::flow::Path;
use crate::flow::path_text::path_order;
use crate::interpret::{Activity, Answered, Chat, Failure, Handled, Host, Invocation, Question, Stop};
use crate::model::{Reply, Request, Secrets};

/// A change to the shape of a recording needs a new number and a migration.
/// Format 2 only adds fields, each with a default, so format 1 is read as it is.
const FORMAT: u64 = 2;
/// The key under which a multi-line text is written as a list of lines, so that a diff shows which line changed.
const LINES: &str = "$lines";

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u64,
    /// The run's default models, so that a replay needs no model setting.
    #[serde(flatten)]
    pub models: crate::registry::ModelChoice,
    /// Whether the run or a row failed, and so may have cancelled effects that are not here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    pub(super) effects: Vec<Recorded>,
    /// Handled failures by path. They are kept apart until the file is written, because `forget` may remove one.
    #[serde(skip)]
    handled: BTreeMap<String, Effect>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Recorded {
    pub path: String,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Effect {
    Chat {
        request: Box<Request>,
        #[serde(flatten)]
        outcome: RecordedResult<Reply>,
    },
    Call {
        function: String,
        argument: Data,
        #[serde(flatten)]
        outcome: RecordedResult<Data>,
    },
    Question {
        id: String,
        #[serde(flatten)]
        answered: Answered,
    },
    Handled {
        digest: Digest,
        #[serde(flatten)]
        handled: Handled,
    },
    TimedOut {},
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RecordedResult<T> {
    Result(T),
    Failure(Failure),
    /// The call did not fit in the budget with this id.
    OverBudget(String, Failure),
}

impl<T: Clone> RecordedResult<T> {
    fn of(result: &Result<T, Stop>) -> Option<Self> {
        match result {
            Ok(value) => Some(Self::Result(value.clone())),
            Err(Stop::Failed(failure)) => Some(Self::Failure(failure.clone())),
            Err(Stop::OverBudget(cap, failure)) => Some(Self::OverBudget(cap.clone(), failure.clone())),
            Err(_) => None,
        }
    }

    pub fn into_result(self) -> Result<T, Stop> {
        match self {
            Self::Result(value) => Ok(value),
            Self::Failure(failure) => Err(Stop::Failed(failure)),
            Self::OverBudget(cap, failure) => Err(Stop::OverBudget(cap, failure)),
        }
    }
}

impl Recording {
    pub fn read(path: &std::path::Path) -> Result<Self, String> {
        let unreadable =
            |cause: &dyn std::fmt::Display| format!("cannot read the recording {}: {cause}", path.display());
        let file = std::fs::File::open(path).map_err(|error| unreadable(&error))?;
        let text = std::io::BufReader::new(
            encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file),
        );
        let json: Value = serde_json::from_reader(text).map_err(|error| unreadable(&error))?;
        match json["format"].as_u64() {
            Some(format @ 1..=FORMAT) => {
                let mut recording: Self = serde_json::from_value(joined(json)).map_err(|error| unreadable(&error))?;
                recording.models.is_format_1 = format == 1;
                Ok(recording)
            }
            Some(other) => Err(unreadable(&format!("it has format {other}, and this nestflow reads up to {FORMAT}"))),
            None => Err(unreadable(&"it has no `format`, so --record did not write it")),
        }
    }

    /// Writes the recording atomically, with secrets redacted.
    pub fn write(mut self, path: &std::path::Path, secrets: &Secrets) -> Result<(), String> {
        self.format = if self.models.is_format_1 { 1 } else { FORMAT };
        self.effects
            .extend(std::mem::take(&mut self.handled).into_iter().map(|(path, effect)| Recorded { path, effect }));
        self.effects.sort_by_cached_key(|recorded| (path_order(&recorded.path), recorded.path.clone()));
        let mut json = json!(self);
        secrets.redact_all(&mut json);
        let store = || {
            let mut draft = draft_beside(path)?;
            draft.write_all(format!("{:#}\n", in_lines(json)).as_bytes())?;
            draft.persist(path)?;
            std::io::Result::Ok(())
        };
        store().map_err(|error| unwritable(path, error))
    }

    /// Checks before the run that the recording can be written, and that it would not overwrite another kind of file.
    pub fn check_writable(path: &std::path::Path) -> Result<(), String> {
        if path.metadata().is_ok_and(|found| found.len() > 0 || found.is_dir()) && Self::read(path).is_err() {
            return Err(format!("{} is not a recording, so it is not overwritten", path.display()));
        }
        draft_beside(path).map(drop).map_err(|error| unwritable(path, error))
    }
}

fn draft_beside(path: &std::path::Path) -> std::io::Result<tempfile::NamedTempFile> {
    let folder = std::path::absolute(path)?.with_file_name("");
    std::fs::create_dir_all(&folder)?;
    tempfile::NamedTempFile::new_in(folder)
}

fn unwritable(path: &std::path::Path, error: std::io::Error) -> String {
    format!("cannot write the recording {}: {error}", path.display())
}

/// Writes each multi-line text as `{"$lines": [...]}`. A data key that looks like `$lines` is escaped with another `$`.
pub(super) fn in_lines(value: Value) -> Value {
    match value {
        Value::String(text) if text.contains('\n') => json!({ LINES: text.split('\n').collect::<Vec<_>>() }),
        Value::Array(items) => items.into_iter().map(in_lines).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (if is_mark(&key) { format!("${key}") } else { key }, in_lines(field)))
            .collect(),
        other => other,
    }
}

fn joined(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(joined).collect(),
        Value::Object(fields) => match fields.get(LINES).and_then(Value::as_array) {
            Some(lines) => lines.iter().map(crate::data::as_text).collect::<Vec<_>>().join("\n").into(),
            None => fields
                .into_iter()
                .map(|(key, field)| (if is_mark(&key) { key[1..].into() } else { key }, joined(field)))
                .collect::<Map<_, _>>()
                .into(),
        },
        other => other,
    }
}

fn is_mark(key: &str) -> bool {
    key.ends_with(LINES) && key.trim_start_matches('$') == "lines"
}

/// The host that adds each effect to a recording.
pub(crate) struct Recorder<'a> {
    pub inner: &'a dyn Host,
    pub recording: &'a Arc<Mutex<Recording>>,
}

impl Recorder<'_> {
    fn add(&self, path: impl ToString, effect: Option<Effect>) {
        self.recording.lock().effects.extend(effect.map(|effect| Recorded { path: path.to_string(), effect }));
    }
}

impl Host for Recorder<'_> {
    fn chat<'a>(&'a self, chat: &'a Chat<'a>) -> BoxFuture<'a, Result<Reply, Stop>> {
        Box::pin(async move {
            let result = self.inner.chat(chat).await;
            self.add(
                chat.path,
                RecordedResult::of(&result)
                    .map(|outcome| Effect::Chat { request: chat.request.clone().into(), outcome }),
            );
            result
        })
    }

    fn call<'a>(&'a self, invocation: Invocation<'a>) -> BoxFuture<'a, Result<Data, Stop>> {
        Box::pin(async move {
            let result = self.inner.call(invocation).await;
            let (function, argument) = (invocation.callee.name.clone(), invocation.argument.clone());
            self.add(
                invocation.path,
                RecordedResult::of(&result).map(|outcome| Effect::Call { function, argument, outcome }),
            );
            result
        })
    }

    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Result<Answered, Stop>> {
        Box::pin(async move {
            let answered = self.inner.ask(question).await?;
            self.add(&question.path, Some(Effect::Question { id: question.id.clone(), answered: answered.clone() }));
            Ok(answered)
        })
    }

    fn wait<'a>(
        &'a self,
        path: &'a Path,
        time: Duration,
        pauses: Option<UnboundedReceiver<Activity>>,
    ) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let is_timeout = pauses.is_some();
            self.inner.wait(path, time, pauses).await;
            self.add(path, is_timeout.then_some(Effect::TimedOut {}));
        })
    }

    fn recall(&self, path: &Path, digest: &dyn Fn() -> Digest) -> Option<Handled> {
        // Add it directly, where `forget` cannot remove it: the effects that led to this failure are not in the
        // recording.
        let add =
            |handled: &Handled| self.add(path, Some(Effect::Handled { digest: digest(), handled: handled.clone() }));
        self.inner.recall(path, digest).inspect(add)
    }

    fn remember(&self, path: &Path, digest: Digest, handled: &Handled) -> Result<(), Stop> {
        self.recording.lock().handled.insert(path.to_string(), Effect::Handled { digest, handled: handled.clone() });
        self.inner.remember(path, digest, handled)
    }

    fn forget(&self, path: &Path) -> Result<(), Stop> {
        self.recording.lock().handled.remove(&path.to_string());
        self.inner.forget(path)
    }
}
