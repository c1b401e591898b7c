//! A run's options, as the library, the command line and the server all give them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;

use super::observers::{Hook, Keep, Watcher};
use crate::data::Data;
use crate::flow::Budget;
use crate::host::{Cache, Mock, QuestionHandler, Recording};
use crate::interpret::Answer;
use crate::journal::{Journal, JournalState, Store};

/// All that can be set about a run.
#[derive(Default)]
pub(crate) struct Options {
    pub input: Option<Data>,
    pub budget: Budget,
    /// For a resumed run: higher caps for the budgets at these nodes' paths.
    pub raised: BTreeMap<String, Budget>,
    pub store: Option<Store>,
    pub start: Start,
    /// Answers to a resumed run's questions, by question id. An answer with no id is for the only question.
    pub answers: Vec<(Option<String>, Answer)>,
    pub question_handler: QuestionHandler,
    pub cache: Option<Cache>,
    pub reuse: Option<String>,
    pub record: Option<PathBuf>,
    pub replay: Option<Recording>,
    pub mock: Option<Arc<dyn Mock>>,
    pub watchers: Vec<Watcher>,
    pub hooks: Vec<Hook>,
    /// Shows a warning to the user, besides logging it.
    pub warn: Option<fn(&str)>,
    pub streams: bool,
    pub keep: Keep,
    pub cancel: Option<BoxFuture<'static, ()>>,
    /// What a listing calls the run.
    pub title: Option<String>,
    /// The serialised `Job` to store in the journal, for a run that starts from a flow file.
    pub job: Option<Value>,
    pub is_batch: bool,
}

impl Options {
    /// Whether the run to resume began in format 1, and so goes on choosing its models as it did then.
    pub(super) fn resumes_format_1(&self) -> bool {
        let (Start::Resume(id), Some(store)) = (&self.start, &self.store) else { return false };
        store.reader(id).and_then(|mut reader| reader.opening()).is_ok_and(|opening| opening.format == 1)
    }
}

/// Whether a run is new or resumed, and how it gets its id.
#[derive(Default)]
pub(crate) enum Start {
    #[default]
    New,
    NewAs(String),
    Resume(String),
    /// Resumes a run whose journal the caller has already opened and read.
    Reopened(Arc<Journal>, Box<JournalState>),
}
