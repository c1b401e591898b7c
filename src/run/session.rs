//! One process's part in a run or a batch: it validates the options, opens the journal, stacks the hosts, calls the
//! interpreter, and records how the run stopped.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tracing::Instrument;

use super::observers::{HookThread, Observers};
use super::{Error, Options, Run, Start};
use crate::check::Checked;
use crate::data::Data;
use crate::flow::path_text::{is_within, node_path};
use crate::flow::{Budget, Path};
use crate::host::{EmbeddingParts, Journalled, Ledger, Live, Recorder, Recording, Replay, Reuse};
use crate::interpret::{Answer, Answered, Cap, Failure, FailureKind, Host, Stop, interpret};
use crate::journal::{Ending, Journal, JournalState, Record, Setup, Status, Store, StoredEffects};
use crate::model::Usage;
use crate::source::Diagnostics;

/// A run or a batch that is open in this process.
pub(crate) struct Session<'a> {
    pub id: String,
    pub live: Live<'a>,
    pub journal: Option<Arc<Journal>>,
    /// What the journal held when the run was resumed. `None` for a new run.
    pub journal_state: Mutex<Option<JournalState>>,
    pub input: Data,
    pub flow: &'a Checked,
    /// The budget of the whole run or batch, and then that of each row.
    budgets: [Budget; 2],
    /// How many rows of a batch share the run's budget at a time.
    pub rows_at_once: usize,
    replay: Option<Replay>,
    record: Option<(PathBuf, Arc<Mutex<Recording>>)>,
    observers: Arc<Observers>,
    hooks: Option<HookThread>,
    cancel: Mutex<Option<BoxFuture<'static, ()>>>,
    span: tracing::Span,
}

impl<'a> Session<'a> {
    /// Validates the options and the input before anything is stored or spent, then starts or continues the journal.
    pub async fn open(flow: &'a Checked, mut options: Options) -> Result<Self, Error> {
        let store = |what: &str| options.store.as_ref().ok_or_else(|| Error::invalid(format!("{what} needs a store")));
        let (id, mut held) = match std::mem::take(&mut options.start) {
            Start::New => (Store::fresh_id(), None),
            Start::NewAs(id) => (id, None),
            Start::Resume(id) => (id.clone(), Some(store("resuming")?.reopen(&id).map_err(Error::invalid)?)),
            Start::Reopened(journal, journal_state) => (journal.id.clone(), Some((journal, *journal_state))),
        };
        if held.as_ref().is_some_and(|(_, state)| state.is_batch() == Some(!options.is_batch)) {
            let kind = if options.is_batch { "a single run" } else { "a batch" };
            return Err(Error::invalid(format!("`{id}` is {kind}, so resume it as one")));
        }
        let setup = match &held {
            Some((_, journal_state)) => Setup {
                budget: options.budget.or(journal_state.setup.budget),
                job: None,
                input: journal_state.setup.input.clone(),
            },
            None => Setup {
                input: options.input.take().unwrap_or_else(Data::null),
                budget: options.budget,
                job: options.job.take(),
            },
        };
        let is_invalid = |budget: &Budget| budget.usd.is_some_and(|usd| !(usd >= 0.0 && usd.is_finite()));
        if options.raised.values().chain([&setup.budget]).any(is_invalid) {
            return Err(Error::invalid("a budget must be 0 dollars or more"));
        }
        let raised = raised(std::mem::take(&mut options.raised), held.is_some()).map_err(Error::invalid)?;
        let input =
            if options.is_batch { Data::null() } else { complete(flow, &setup.input).map_err(Error::invalid)? };
        let budgets = if options.is_batch {
            [setup.budget, flow.budget]
        } else {
            [setup.budget.or(flow.budget), Budget::default()]
        };
        let answers = settle(options.answers, held.as_ref().map(|(_, journal_state)| journal_state), &id)
            .map_err(Error::invalid)?;
        options.record.as_deref().map(Recording::check_writable).transpose().map_err(Error::invalid)?;

        let mut live = Live::new(flow);
        if let Some(run) = &options.reuse {
            let journal_state = held.as_ref().map(|(_, journal_state)| journal_state);
            live.reuse = Some(Reuse::of(store("reusing a run")?, run, journal_state).map_err(Error::invalid)?);
        }
        (live.question_handler, live.cache, live.mock, live.streams) =
            (options.question_handler, options.cache, options.mock, options.streams);
        let unmet = if options.replay.is_some() {
            Vec::new()
        } else {
            live.unmet_needs(budgets.iter().any(|budget| budget.usd.is_some()))
        };
        if !unmet.is_empty() {
            return Err(Diagnostics::from(unmet).into());
        }

        let journal = match (&mut held, &options.store) {
            (Some((journal, journal_state)), _) => {
                Some(resume(journal, journal_state, Record::Resumed { budget: setup.budget, raised }, &answers).await?)
            }
            (None, Some(store)) => {
                let site = &flow.root.site;
                let title = options
                    .title
                    .or(site.origin.source().map(|source| source.name.clone()))
                    .or(site.name.clone())
                    .unwrap_or(site.agent.to_string());
                Some(store.create(&id, title, &setup).map_err(Error::invalid)?)
            }
            (None, None) => None,
        };
        if let Some((journal, journal_state)) = held.as_mut().filter(|_| options.is_batch && options.record.is_some()) {
            journal
                .reader()
                .and_then(|mut reader| journal_state.recall_every_row(&mut reader))
                .map_err(Error::invalid)?;
        }
        let mut journal_state = held.map(|(_, journal_state)| journal_state);
        let stored_steps = journal_state
            .as_mut()
            .map(|journal_state| std::mem::take(&mut journal_state.history("").finished))
            .unwrap_or_default();
        let (to_hooks, hooks) = (!options.hooks.is_empty()).then(|| HookThread::start(options.hooks)).unzip();
        let observers = Arc::new(Observers {
            watchers: options.watchers.into_iter().chain(to_hooks).collect(),
            keep: options.keep,
            warn: options.warn,
            steps: Mutex::default(),
            row_usage: Mutex::default(),
            journal: journal.clone().filter(|_| !options.is_batch).map(|journal| (journal, stored_steps)),
            start: tokio::time::Instant::now(),
        });
        live.ledger = Ledger::new(journal.clone(), journal_state.as_ref());
        let stored = journal_state.as_mut().map(|state| std::mem::take(&mut state.embedding_parts)).unwrap_or_default();
        live.embedding_parts = EmbeddingParts { journal: journal.clone(), stored: stored.into() };
        live.observer = Some(observers.clone());
        let span = tracing::info_span!(
            "run",
            run = id,
            otel.name = "invoke_workflow",
            gen_ai.operation.name = "invoke_workflow",
            otel.status_code = tracing::field::Empty
        );
        let (replay, record) = (options.replay.map(Replay::new), options.record.map(|file| (file, Arc::default())));
        Ok(Self {
            id,
            live,
            journal,
            journal_state: journal_state.into(),
            input,
            flow,
            budgets,
            rows_at_once: 1,
            replay,
            record,
            observers,
            hooks,
            cancel: options.cancel.into(),
            span,
        })
    }

    /// Runs the flow on `input`: once, or for a `row` of a batch.
    pub async fn interpret(&self, input: Data, row: Option<usize>) -> Result<Data, Stop> {
        let history = self.history(row);
        let replaying = self.replay.as_ref().map(|replay| replay.host(&self.live));
        let inner = replaying.as_ref().map_or(&self.live as &dyn Host, |host| host);
        let journalled = self.journal.as_ref().map(|journal| Journalled {
            inner,
            journal,
            history: &history,
            has_side_effects: self.replay.is_none(),
        });
        let inner = journalled.as_ref().map_or(inner, |host| host);
        let recorder = self.record.as_ref().map(|(_, recording)| Recorder { inner, recording });
        let result = self.interpret_on(recorder.as_ref().map_or(inner, |host| host), input, row).await;
        if let (Some(recorder), Err(Stop::Failed(_) | Stop::OverBudget(..))) = (recorder, &result) {
            recorder.recording.lock().failed = true;
        }
        result
    }

    /// What the `row` that has just been interpreted used. `None` if it made no model call.
    pub fn take_usage_of(&self, row: usize) -> Option<Usage> {
        self.observers.row_usage.lock().remove(&row)
    }

    pub fn is_recorded(&self) -> bool {
        self.record.is_some()
    }

    /// Removes and returns the effects that the run, or the row, had stored before it was resumed.
    pub fn history(&self, row: Option<usize>) -> StoredEffects {
        self.journal_state
            .lock()
            .as_mut()
            .and_then(|journal_state| journal_state.stored_effects.remove(&row))
            .unwrap_or_default()
    }

    /// As [`Self::interpret`], on a stack of hosts that the caller has made.
    pub async fn interpret_on(&self, host: &dyn Host, input: Data, row: Option<usize>) -> Result<Data, Stop> {
        let root = Path::root(row);
        let caps = [
            Cap { id: String::new(), budget: self.budgets[0], width: 1 },
            Cap { id: root.to_string(), budget: self.budgets[1], width: self.rows_at_once },
        ];
        let result =
            interpret(self.flow, input, root, caps, host, &*self.observers).instrument(self.span.clone()).await;
        row.inspect(|row| self.live.close(*row));
        result
    }

    /// Awaits `work`, or fails as cancelled if the run's cancel signal comes first.
    pub async fn until_cancelled<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        let Some(cancel) = self.cancel.lock().take() else { return work.await };
        tokio::select! {
            biased;
            () = cancel => Err(Stop::Fatal(Failure::cancelled())),
            result = work => result,
        }
    }

    /// Stores how the run stopped, and gives its result.
    pub async fn close(self, result: Result<Data, Stop>) -> Run {
        let Self { id, live, journal, flow, record, observers, hooks, span, .. } = self;
        let steps = std::mem::take(&mut *observers.steps.lock());
        let mut run = Run {
            id,
            status: Status::Succeeded,
            value: Data::null(),
            steps,
            usage: live.ledger.usage(),
            failure: None,
            waiting: Vec::new(),
        };
        run.stop_with(result);
        if let Some((file, recording)) = record {
            let mut recording = std::mem::take(&mut *recording.lock());
            recording.models = flow.registry.model_choice();
            recording.failed |= run.status == Status::Failed;
            if let Err(cause) = recording.write(&file, &live.runtime.secrets) {
                run.stop_with(Err(FailureKind::Journal.stop(cause)));
            }
        }
        if let Some(journal) = journal
            && let Err(stop) = end(&journal, &run).await
        {
            run.stop_with(Err(stop));
        }
        let status = run.status.to_string();
        span.record("otel.status_code", (run.status == Status::Failed).then_some("error"));
        span.in_scope(|| {
            tracing::info!(status, run.usage.calls, tokens = run.usage.tokens(), run.usage.cost_usd, "run ended")
        });
        drop((live, observers));
        if let Some(hooks) = hooks {
            hooks.catch_up().await;
        }
        run
    }
}

impl Run {
    /// Applies `result` to the run. If the run has already failed, the first failure is kept.
    fn stop_with(&mut self, result: Result<Data, Stop>) {
        match result {
            Ok(value) => self.value = value,
            Err(Stop::Parked(questions)) => (self.status, self.waiting) = (Status::Waiting, questions),
            Err(Stop::Failed(failure) | Stop::OverBudget(_, failure) | Stop::Fatal(failure)) => {
                self.status = Status::Failed;
                self.failure.get_or_insert(failure);
            }
            Err(Stop::Skipped) => {}
        }
    }
}

/// Validates the input against the flow's `input_schema`, and fills in its defaults.
pub(crate) fn complete(flow: &Checked, input: &Data) -> Result<Data, String> {
    let completed = flow.input_schema.as_ref().map_or_else(|| Ok(input.clone()), |schema| schema.complete(input));
    completed.map_err(|cause| format!("the input does not match `input_schema`: {cause}"))
}

/// The budgets to raise, each by the path of its node.
fn raised(given: BTreeMap<String, Budget>, is_resumed: bool) -> Result<BTreeMap<String, Budget>, String> {
    let by_node = given.into_iter().map(|(path, budget)| match node_path(&path) {
        _ if !is_resumed => Err("a node's budget can be raised only when a run is resumed".into()),
        node if is_within(&node, "/flow") => Ok((node, budget)),
        _ => Err(format!("`{path}` is not the path of a node, such as /flow/input/1; the budget's error gives it")),
    });
    by_node.collect()
}

/// Makes a journal record of each answer. Fails if one does not fit a question that is waiting.
fn settle(
    answers: Vec<(Option<String>, Answer)>,
    journal_state: Option<&JournalState>,
    run: &str,
) -> Result<Vec<Record<'static>>, String> {
    let mut waiting = journal_state.map(|journal_state| journal_state.waiting.clone()).unwrap_or_default();
    let settled = answers.into_iter().map(|(id, answer)| {
        let question = waiting.remove(crate::interpret::Question::pick(&waiting, id.as_deref(), run)?);
        question.admits(&answer)?;
        Ok(Record::answer(&question, &Answered { answer, is_automatic: false }))
    });
    settled.collect()
}

async fn resume(
    journal: &Arc<Journal>,
    journal_state: &mut JournalState,
    resumed: Record<'static>,
    answers: &[Record<'static>],
) -> Result<Arc<Journal>, Error> {
    let store = async {
        let records = [&[resumed], answers].concat();
        records.iter().try_for_each(|record| journal.write(record))?;
        journal_state.extend(records);
        if answers.is_empty() { Ok(()) } else { journal.sync().await }
    };
    match store.await {
        Err(Stop::Fatal(failure)) => Err(Error::invalid(failure.message)),
        _ => Ok(journal.clone()),
    }
}

async fn end(journal: &Arc<Journal>, run: &Run) -> Result<(), Stop> {
    let (error, kind) = run.failure.as_ref().map(|failure| (Cow::from(failure.to_string()), failure.kind)).unzip();
    journal.note(&Record::Stopped { waiting: run.waiting[..].into(), error, kind });
    journal.write(&Record::Ended(Ending { status: run.status, usage: run.usage }))?;
    // A waiting run may sit for days, so its journal is synced to survive a power cut.
    if run.status == Status::Waiting { journal.sync().await } else { Ok(()) }
}
