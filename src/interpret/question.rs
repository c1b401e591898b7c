//! Defines the human-in-the-loop questions that a run can ask, and validates their answers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::{Data, Digest, Schema, from_json_or_text};
use crate::flow::Path;

/// Something that a person must decide.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// An id derived from the question's path and value, so that it is the same after a resume.
    pub id: String,
    /// The kind of decision that is needed.
    pub kind: QuestionKind,
    /// The node's name or agent, or the function's name.
    pub subject: String,
    /// The path of the question in the run.
    pub path: String,
    /// What to show: the value, the function's argument, or the text of an `ask`.
    pub value: Data,
    /// The JSON Schema that an [`Answer::Value`] must match.
    pub schema: Option<Arc<Value>>,
}

/// What a question asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    /// Is this value good? A rejection runs its node again, with the feedback.
    Approval,
    /// May the function be called with this argument? A value replaces the argument; a rejection is a failure.
    Call,
    /// The question of an `ask`, which takes a value. A rejection is a failure.
    Ask,
    /// The function began with this argument and its outcome is unknown. Approval runs it again,
    /// a value is taken as its result, and a rejection is a failure.
    Interrupted,
}

/// A person's decision.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// Approves the value or the call as it is.
    Approve,
    /// Rejects it, with feedback.
    Reject(String),
    /// Gives a value: an edit, the answer to an `ask`, or the result of an interrupted function.
    Value(Value),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Answered {
    pub answer: Answer,
    /// Whether an approve-all setting gave the answer, rather than a person.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
}

impl Question {
    pub(crate) fn new(kind: QuestionKind, subject: &str, path: &Path, value: Data, schema: Option<&Schema>) -> Self {
        let path = path.to_string();
        let id = Self::id_of(&(kind, &path, &value));
        Self { id, kind, subject: subject.into(), path, value, schema: schema.map(|schema| schema.json.clone()) }
    }

    pub(super) fn id_of(subject: &impl Serialize) -> String {
        Digest::of(subject).to_string()[..16].into()
    }

    /// Parses typed `text` into an answer: as JSON if the question is about a JSON value, and as text otherwise.
    pub fn typed(&self, text: &str) -> Result<Answer, String> {
        let is_edit_of_json =
            matches!(self.kind, QuestionKind::Approval | QuestionKind::Call) && !self.value.is_string();
        let value = match self.compiled()? {
            Some(schema) => schema.read(text).map_err(mismatch)?,
            None if is_edit_of_json && text.trim_start().starts_with(['{', '[']) => {
                serde_json::from_str(text).map_err(|error| format!("this is not valid JSON: {error}"))?
            }
            None if is_edit_of_json => from_json_or_text(text),
            None => text.into(),
        };
        Ok(Answer::Value(value))
    }

    /// The index among `waiting` of the question with this `id`, or of the only one.
    pub(crate) fn pick(waiting: &[Self], id: Option<&str>, run: &str) -> Result<usize, String> {
        let ids = || crate::data::text::list(&waiting.iter().map(|question| &question.id).collect::<Vec<_>>());
        match (id, waiting.len()) {
            (_, 0) => Err(format!("the run `{run}` is not waiting for an answer")),
            (None, 1) => Ok(0),
            (None, count) => Err(format!("{count} questions are waiting, so say which with --request: {}", ids())),
            (Some(id), _) => waiting
                .iter()
                .position(|question| question.id == id)
                .ok_or_else(|| format!("no question `{id}` is waiting; those that are: {}", ids())),
        }
    }

    /// Checks that `answer` is valid for this question. The error says why it is not.
    pub(crate) fn admits(&self, answer: &Answer) -> Result<(), String> {
        match (answer, self.compiled()?) {
            (Answer::Approve, _) if self.kind == QuestionKind::Ask => {
                Err("this question needs a value, not an approval".into())
            }
            (Answer::Value(value), Some(schema)) => schema.validate(value).map_err(mismatch),
            _ => Ok(()),
        }
    }

    fn compiled(&self) -> Result<Option<Schema>, String> {
        self.schema.as_deref().map(Schema::compile).transpose()
    }
}

fn mismatch(cause: String) -> String {
    format!("the answer does not match what was asked for: {cause}")
}
