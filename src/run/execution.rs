//! The library's entry point for running a flow: `execute`, and the `Execution` builder that sets its options.

use std::future::IntoFuture;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use futures::{FutureExt, Stream};
use serde::Serialize;

use super::blocking::block_on;
use super::{Error, Options, Run, Session, Start};
use crate::check::{Checked, check};
use crate::data::Data;
use crate::flow::{Budget, Flow};
use crate::host::{Cache, Recording};
use crate::interpret::{Answer, Event, Question, Step, StepId};
use crate::journal::{Status, Store};
use crate::registry::Registry;

/// Checks `flow` against `registry` and runs it, when the result is awaited.
///
/// The future is `Send`. Dropping it cancels the run, and it writes no file unless an option says so.
pub fn execute<'a>(flow: &'a Flow, registry: &'a Registry) -> Execution<'a> {
    Execution { subject: Subject::Unchecked(flow, registry), options: Options::default(), mistake: None }
}

impl Checked {
    /// As [`execute`], without checking again.
    pub fn execute(&self) -> Execution<'_> {
        Execution { subject: Subject::Checked(self), options: Options::default(), mistake: None }
    }
}

/// A run that has not started: set its options, then await it or call [`blocking`](Self::blocking).
#[must_use = "nothing runs until this is awaited"]
pub struct Execution<'a> {
    subject: Subject<'a>,
    pub(crate) options: Options,
    /// What was wrong with an option, to be reported in place of the run.
    mistake: Option<String>,
}

enum Subject<'a> {
    Unchecked(&'a Flow, &'a Registry),
    Checked(&'a Checked),
}

/// A checked flow that is either the caller's or was checked for this run.
pub(crate) enum CheckedRef<'a> {
    Borrowed(&'a Checked),
    Owned(Box<Checked>),
}

impl std::ops::Deref for CheckedRef<'_> {
    type Target = Checked;

    fn deref(&self) -> &Checked {
        match self {
            Self::Borrowed(flow) => flow,
            Self::Owned(flow) => flow,
        }
    }
}

impl<'a> Execution<'a> {
    /// Sets the flow's `input`.
    pub fn input(self, input: impl Serialize) -> Self {
        self.try_set(Data::of_input(input), |options, input| options.input = Some(input))
    }

    /// Caps the whole run. Each cap replaces that of the flow's document, and of the run before it was resumed.
    pub fn budget(self, budget: Budget) -> Self {
        self.set(|options| options.budget = budget.or(options.budget))
    }

    /// Caps the whole run's cost.
    pub fn budget_usd(self, usd: f64) -> Self {
        self.budget(Budget { usd: Some(usd), ..Budget::default() })
    }

    /// Raises the caps of the node's budget at `path`, in the run that is resumed. That budget's error gives the path.
    pub fn raise_budget(self, path: impl Into<String>, budget: Budget) -> Self {
        self.set(|options| _ = options.raised.insert(path.into(), budget))
    }

    /// Looks up model replies in `cache`, and stores new ones there.
    pub fn cache(self, cache: &Cache) -> Self {
        self.set(|options| options.cache = Some(cache.clone()))
    }

    /// Journals the run in `store`, so that it can be resumed.
    pub fn store(self, store: &Store) -> Self {
        self.set(|options| options.store = Some(store.clone()))
    }

    /// Gives a new run its id. A store refuses one that it already has.
    pub fn run_id(self, id: impl Into<String>) -> Self {
        self.set(|options| options.start = Start::NewAs(id.into()))
    }

    /// Resumes the run `id` of `store`, on the input that it started with. Nothing that finished is repeated.
    pub fn resume(self, store: &Store, id: impl Into<String>) -> Self {
        self.store(store).set(|options| options.start = Start::Resume(id.into()))
    }

    /// Answers the question with this id, of the run that is resumed.
    pub fn answer(self, question: impl Into<String>, answer: Answer) -> Self {
        self.set(|options| options.answers.push((Some(question.into()), answer)))
    }

    /// Takes unchanged model replies from the run `id` of the store.
    pub fn reuse(self, id: impl Into<String>) -> Self {
        self.set(|options| options.reuse = Some(id.into()))
    }

    /// Writes every effect to `file` when the run stops.
    pub fn record(self, file: impl Into<PathBuf>) -> Self {
        self.set(|options| options.record = Some(file.into()))
    }

    /// Takes every effect from the recording in `file`: no model is called, and no function.
    pub fn replay(self, file: impl Into<PathBuf>) -> Self {
        self.try_set(Recording::read(&file.into()), |options, recording| options.replay = Some(recording))
    }

    /// Approves everything that needs approval. Other kinds of question are still asked.
    pub fn approve_all(self) -> Self {
        self.set(|options| options.question_handler.approve_all = true)
    }

    /// Has `person` answer questions as they come, while other branches go on. `None` leaves one waiting.
    pub fn on_question<F>(self, person: impl Fn(Question) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output: Into<Option<Answer>>> + Send + 'static,
    {
        self.set(|options| {
            options.question_handler.person = Some(Arc::new(move |question| person(question).map(Into::into).boxed()))
        })
    }

    /// Calls `hook` with every event, tokens included.
    ///
    /// Hooks run in order on a thread of their own, so a slow or panicking one does not harm the run.
    /// A run that has ended gives them a second to catch up.
    pub fn on_event(self, hook: impl FnMut(&Event) + Send + 'static) -> Self {
        self.set(|options| options.streams = true).hook(hook)
    }

    /// Calls `hook` when a node begins, as [`on_event`](Self::on_event) does.
    pub fn on_start(self, mut hook: impl FnMut(&StepId) + Send + 'static) -> Self {
        self.hook(move |event| {
            if let Event::Started(step) = event {
                hook(step);
            }
        })
    }

    /// Calls `hook` when a node ends, as [`on_event`](Self::on_event) does.
    pub fn on_finish(self, mut hook: impl FnMut(&Step) + Send + 'static) -> Self {
        self.hook(move |event| {
            if let Event::Finished(step) = event {
                hook(step);
            }
        })
    }

    /// A stream of every event, tokens included, which ends with the run. The run never waits for its reader.
    pub fn events(&mut self) -> impl Stream<Item = Event> + Send + Unpin + use<> {
        let (sender, events) = futures::channel::mpsc::unbounded();
        self.options.streams = true;
        self.options.watchers.push(Arc::new(move |event| _ = sender.unbounded_send(event.clone())));
        events
    }

    /// Fails the run when `signal` completes. Unlike dropping it, this gives a result and ends its journal.
    pub fn cancel_on(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        self.set(|options| options.cancel = Some(signal.boxed()))
    }

    /// Runs it and waits, for code that is not async.
    pub fn blocking(self) -> Result<Run, Error> {
        block_on(self.into_future())
    }

    fn hook(self, hook: impl FnMut(&Event) + Send + 'static) -> Self {
        self.set(|options| options.hooks.push(Box::new(hook)))
    }

    fn set(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    fn try_set<T>(self, value: Result<T, String>, change: impl FnOnce(&mut Options, T)) -> Self {
        match value {
            Ok(value) => self.set(|options| change(options, value)),
            Err(mistake) => Self { mistake: Some(mistake), ..self },
        }
    }

    /// Checks the flow unless it has been checked, and gives it with the options.
    pub(crate) fn checked(self) -> Result<(CheckedRef<'a>, Options), Error> {
        self.mistake.map_or(Ok(()), |mistake| Err(Error::invalid(mistake)))?;
        let (flow, registry) = match self.subject {
            Subject::Checked(flow) => return Ok((CheckedRef::Borrowed(flow), self.options)),
            Subject::Unchecked(flow, registry) => (flow, registry),
        };
        let checked = match self.options.replay.as_ref() {
            Some(recording) => check(flow, &registry.clone().with_recorded_models(&recording.models))?,
            None if self.options.resumes_format_1() => {
                check(flow, &Registry { is_format_1: true, ..registry.clone() })?
            }
            None => check(flow, registry)?,
        };
        checked.warnings().iter().for_each(|warning| tracing::warn!("{}", warning.message));
        Ok((CheckedRef::Owned(checked.into()), self.options))
    }

    async fn run(self) -> Result<Run, Error> {
        let (flow, options) = self.checked()?;
        let session = Session::open(&flow, options).await?;
        let result = session.until_cancelled(session.interpret(session.input.clone(), None)).await;
        let run = session.close(result).await;
        match run.status {
            Status::Succeeded => Ok(run),
            Status::Waiting => Err(Error::Waiting(run.into())),
            _ => Err(Error::Failed(run.into())),
        }
    }
}

impl<'a> IntoFuture for Execution<'a> {
    type Output = Result<Run, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.run())
    }
}
