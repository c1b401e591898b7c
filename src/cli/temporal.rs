//! The `run`, `batch`, `resume` and `show` commands when `--temporal` is given.

use std::io::IsTerminal;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::future::{Either, select};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::arguments::{self, Command, Common};
use super::batch::{self, Batch};
use super::{CliError, Exit, Outcome, logs, output, questions, run, show};
use crate::check::Checked;
use crate::data::text::escape_controls;
use crate::data::{Data, Schema};
use crate::host::Ledger;
use crate::journal::{Setup, Status, Store};
use crate::registry::Registry;
use crate::run::Trace;
use crate::run::{BatchFiles, Options, Start};
use crate::source::{Diagnostic, Diagnostics};
use crate::temporal::{Cluster, LatestExecution, Part, RemoteRows, Stopped, Submission, WorkflowState};

/// How long a worker has to appear before the user is told that there is none.
const WORKER_WAIT: Duration = Duration::from_secs(3);

/// What the local journal of a batch keeps of its settings, under the key `temporal`.
#[derive(Serialize, Deserialize)]
struct BatchJob {
    /// What each row starts from.
    #[serde(rename = "leg")]
    state: WorkflowState,
    files: BatchFiles,
    input_schema: Option<Value>,
    task_queue: String,
}

pub(super) async fn dispatch(command: Command, store: &Store) -> Outcome {
    match command {
        Command::Run(arguments) => start(arguments).await,
        Command::Batch(arguments) => start_batch(arguments, store).await,
        Command::Resume(arguments) if has_batch(store, &arguments.run) => resume_batch(arguments, store).await,
        Command::Resume(arguments) => resume(arguments).await,
        Command::Show { run, json, .. } if has_batch(store, &run) => Ok(show::show(&Trace::read(store, &run)?, json)),
        Command::Show { run, json, temporal } => {
            let cluster = connect(&temporal).await?;
            Ok(show::show(&cluster.trace(find(&cluster, &run).await?).await?, json))
        }
        _ => unreachable!("no other command takes --temporal"),
    }
}

pub(super) async fn connect(options: &arguments::Temporal) -> Result<Cluster, Diagnostics> {
    let cluster = Cluster::connect(options.address.as_deref().unwrap_or_default()).await?;
    let cluster = options.namespace.iter().fold(cluster, Cluster::namespace);
    Ok(options.task_queue.iter().fold(cluster, Cluster::task_queue))
}

/// A trivial checked flow, for where a `Checked` is needed but the real flow is not on this machine.
pub(super) fn placeholder_flow(registry: &Registry) -> Result<Checked, Diagnostics> {
    crate::check::check(&crate::flow::value(0), registry)
}

async fn start(arguments::Run { input, job }: arguments::Run) -> Outcome {
    let state = first_state(&job, Part::Whole, Data::built(run::read(input)?)?)?;
    let (id, cluster) = (job.run_id.unwrap_or_else(Store::fresh_id), connect(&job.common.temporal).await?);
    let latest = match cluster.start(&id, state.clone()).await? {
        Some(latest) => latest,
        None => match find(&cluster, &id).await? {
            // The earlier run of this id was never accepted by a worker, so its id can be used again.
            latest if latest.state.as_ref().is_some_and(|state| state.journal.is_empty()) => {
                cluster.resume(&latest, state).await?
            }
            _ => return Err(format!("there is already a run `{id}`; resume it, or choose another id").into()),
        },
    };
    follow_run(&cluster, latest, &job.common).await
}

fn first_state(arguments: &arguments::Job, part: Part, input: Data) -> Result<WorkflowState, CliError> {
    let job = run::job(arguments)?;
    let unfit = [
        (job.base_url.is_some(), "give --base-url to `nestflow worker`"),
        (job.allows_host_code, "give --allow-host-code to `nestflow worker`"),
        (job.cache.is_some(), "--cache is not available"),
        (job.reuse.is_some(), "--reuse is not available"),
        (job.record.is_some() || job.replay.is_some(), "--record and --replay are not available"),
    ];
    if let Some((_, message)) = unfit.iter().find(|(is_given, _)| *is_given) {
        return Err(format!("with --temporal, {message}").into());
    }
    arguments.run_id.as_deref().map(Store::check_id).transpose()?;
    let mut state = WorkflowState::new(Submission::of(&job)?, part, input);
    (state.budget, state.approves_all) = (arguments.common.budget.unwrap_or_default(), arguments.yes);
    Ok(state)
}

async fn resume(mut arguments: arguments::Resume) -> Outcome {
    let raised = arguments.take_raised();
    let (id, cluster) = (&arguments.run, connect(&arguments.common.temporal).await?);
    let mut latest = find(&cluster, id).await?;
    // With no waiting questions, `run::answer` fails exactly when an answer was given.
    let changes_anything =
        arguments.yes || arguments.common.budget.is_some() || raised.is_some() || run::answer(&arguments, &[]).is_err();
    match &latest.state {
        None if changes_anything => return Err(format!("the run `{id}` is already being run").into()),
        None => {}
        Some(WorkflowState { part: Part::Row { .. }, .. }) => {
            return Err(format!("`{id}` is a row; resume its batch").into());
        }
        Some(last) => {
            let mut state = last.resumed();
            state.answers.extend(run::answer(
                &arguments,
                &last.journal_state(id)?.map(|journal_state| journal_state.waiting).unwrap_or_default(),
            )?);
            state.raised.extend(raised);
            (state.budget, state.approves_all) =
                (arguments.common.budget.unwrap_or_default().or(state.budget), state.approves_all || arguments.yes);
            if last.report().is_none_or(|report| report.status != Status::Succeeded) {
                latest = cluster.resume(&latest, state).await?;
            }
        }
    }
    follow_run(&cluster, latest, &arguments.common).await
}

async fn find(cluster: &Cluster, id: &str) -> Result<LatestExecution, String> {
    cluster.look(id).await?.ok_or_else(|| format!("there is no run `{}` on this cluster", escape_controls(id)))
}

/// Stays with a run until it stops, putting its questions to the person at the terminal if there is one.
async fn follow_run(cluster: &Cluster, mut latest: LatestExecution, common: &Common) -> Outcome {
    let (start, person) = (Instant::now(), questions::on_terminal());
    let id = latest.id.clone();
    let report = loop {
        latest = match wait(cluster, latest, common).await {
            Ok(latest) => latest,
            Err(cause) => return Ok(leave(&cause, &id, common)),
        };
        let last = latest.state.as_ref().expect("it has stopped");
        let report = match &last.stopped {
            Some(Stopped::Ran(report)) => report,
            Some(Stopped::Refused(mistakes)) => return Ok(refused(mistakes)),
            _ => return Ok(leave("the run's workflow was terminated", &id, common)),
        };
        let mut state = last.resumed();
        for (question, person) in report.waiting.iter().flat_map(|question| Some((question, person.as_ref()?))) {
            match select(person(question.clone()), pin!(run::interrupted())).await {
                Either::Left((answer, _)) => {
                    state.answers.extend(answer.map(|answer| (Some(question.id.clone()), answer)))
                }
                Either::Right(_) => break,
            }
        }
        if state.answers.is_empty() {
            break report.clone();
        }
        latest = cluster.resume(&latest, state).await?;
    };
    say(&report.warnings);
    Ok(run::conclude(&report.into_run(&id), common, start, run::print))
}

/// Waits for the run to stop. Ctrl-C cancels the run, and a second Ctrl-C stops waiting for it.
async fn wait(cluster: &Cluster, latest: LatestExecution, common: &Common) -> Result<LatestExecution, String> {
    let (id, is_shown) = (latest.id.clone(), std::io::stderr().is_terminal() && !common.quiet && !logs::is_on());
    let spinner = if is_shown { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
    let spinner = spinner.with_message(format!("{id} is on Temporal")).with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(80));
    let interrupted = async {
        run::interrupted().await;
        spinner.set_message("cancelling; press Ctrl-C again to exit without waiting");
        cluster.cancel(&id).await?;
        run::interrupted().await;
        Err("stopped waiting; the run is still being cancelled".into())
    };
    let queue = latest.task_queue.clone();
    let unserved = async {
        tokio::time::sleep(WORKER_WAIT).await;
        if cluster.is_served(&queue).await == Ok(false) {
            spinner.suspend(|| {
                output::warn(&format!("no worker serves the task queue `{queue}` yet; `nestflow worker` starts one"))
            });
        }
        std::future::pending().await
    };
    tokio::select! {
        result = cluster.follow(latest) => result,
        result = interrupted => result,
        result = unserved => result,
    }
}

fn leave(cause: &str, id: &str, common: &Common) -> Exit {
    let mut error = Diagnostic::error(cause);
    error.help(format!("to go on with it: nestflow resume {}", common.temporal.naming(id)));
    output::diagnostics(&error.into());
    Exit::Failed
}

fn refused(mistakes: &str) -> Exit {
    say(mistakes);
    Exit::Refused
}

/// Shows diagnostics that a worker has rendered.
fn say(diagnostics: &str) {
    if !diagnostics.is_empty() {
        output::say(escape_controls(diagnostics));
    }
}

async fn start_batch(arguments: arguments::Batch, store: &Store) -> Outcome {
    let (files, common) = (batch::files(&arguments)?, &arguments.job.common);
    let (mut state, batch) = (first_state(&arguments.job, Part::Check, Data::null())?, Store::fresh_id());
    let cluster = connect(&common.temporal).await?;
    let latest = cluster
        .start(&format!("nestflow/check/{batch}"), state.clone())
        .await?
        .ok_or("cannot check the flow: its workflow's id is taken".to_owned())?;
    let input_schema = match wait(&cluster, latest, common).await?.state.and_then(|state| state.stopped) {
        Some(Stopped::Checked { input_schema, warnings }) => {
            say(&warnings);
            input_schema.as_deref().cloned()
        }
        Some(Stopped::Refused(mistakes)) => return Ok(refused(&mistakes)),
        _ => return Err("the check of the flow was terminated".to_owned().into()),
    };
    state.part = Part::Row { batch, number: 0 };
    let job = BatchJob { state, files, input_schema, task_queue: cluster.task_queue.clone() };
    let options = Options {
        start: arguments.job.run_id.clone().map_or(Start::New, Start::NewAs),
        title: Some(job.state.submission.flow.name.clone()),
        job: Some(json!({ "temporal": job })),
        store: Some(store.clone()),
        ..Options::default()
    };
    drive_batch(&cluster, job, options, common).await
}

fn has_batch(store: &Store, id: &str) -> bool {
    store.reader(id).and_then(|mut reader| reader.opening()).is_ok_and(|opening| batch_job(&opening.setup).is_some())
}

fn batch_job(setup: &Setup) -> Option<&Value> {
    setup.job.as_ref()?.get("temporal")
}

async fn resume_batch(mut arguments: arguments::Resume, store: &Store) -> Outcome {
    let (journal, journal_state) = store.reopen(&arguments.run)?;
    let job = BatchJob::deserialize(batch_job(&journal_state.setup).unwrap_or(&Value::Null));
    let mut job = job.map_err(|error| format!("the journal's settings cannot be read: {error}"))?;
    job.state.approves_all |= arguments.yes;
    job.state.raised = journal_state.raised.clone();
    let raised = arguments.take_raised();
    job.state.raised.extend(raised.clone());
    job.state.answers.extend(run::answer(&arguments, &journal_state.waiting)?);
    let queue = arguments.common.temporal.task_queue.as_ref().unwrap_or(&job.task_queue);
    let cluster = connect(&arguments.common.temporal).await?.task_queue(queue);
    let options = Options {
        start: Start::Reopened(journal, journal_state.into()),
        answers: job.state.answers.clone(),
        raised: raised.into_iter().collect(),
        ..Options::default()
    };
    drive_batch(&cluster, job, options, &arguments.common).await
}

async fn drive_batch(cluster: &Cluster, job: BatchJob, options: Options, common: &Common) -> Outcome {
    if common.budget.is_some_and(|budget| budget.tokens.is_some() || budget.calls.is_some()) {
        return Err("with --temporal, the --budget of a whole batch can only be in dollars".to_owned().into());
    }
    let mut flow = placeholder_flow(&Registry::new())?;
    flow.input_schema = job.input_schema.as_ref().map(Schema::compile).transpose()?;
    let mut batch = Batch::open(&job.files, &flow, Options { is_batch: true, ..options }, common).await?;
    batch.session.live.ledger = Ledger::default();
    let result = {
        let rows = RemoteRows::new(cluster, &batch.session, job.state, job.files.concurrency)?;
        let work = async {
            rows.settle(false).await?;
            batch.run(|input, number| rows.interpret(input, number)).await
        };
        let result = batch.session.until_cancelled(work).await;
        // Cancel the rows that still run and record their cost. If Ctrl-C cuts this short, a resumed batch records it.
        select(pin!(rows.settle(true)), pin!(run::interrupted())).await;
        result
    };
    Ok(batch.close(result, common).await)
}
