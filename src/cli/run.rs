//! The `run` and `resume` commands, and the setup and final report that `batch` and the Temporal commands share.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;

use super::arguments::{self, Common};
use super::interactions::Interactions;
use super::progress::Progress;
use super::{CliError, Exit, Outcome, batch, logs, output, questions};
use crate::batch::read_input;
use crate::data::Data;
use crate::data::text::{escape_controls, excerpt};
use crate::flow::Agent;
use crate::interpret::{Answer, FailureKind, Question};
use crate::journal::{Status, Store};
use crate::run::{CacheSetting, Job, Keep, Options, Prepared, Run, Session, Start};
use crate::source::{Source, decode};

/// More waiting questions than these are counted, not shown.
const QUESTIONS_SHOWN: usize = 10;

pub(super) async fn start(arguments::Run { input, job: arguments }: arguments::Run, store: &Store) -> Outcome {
    let mut job = job(&arguments)?;
    let mut prepared = job.prepare(store)?;
    prepared.options.input = Some(Data::built(read(input)?)?);
    prepared.options.start = arguments.run_id.map_or(Start::New, Start::NewAs);
    drive(&job, prepared, &arguments.common).await
}

pub(super) async fn resume(mut arguments: arguments::Resume, store: &Store) -> Outcome {
    let (journal, journal_state) = store.reopen(&arguments.run)?;
    let mut job = Job::of(&journal_state)?;
    job.approves_all |= arguments.yes;
    let mut prepared = job.prepare(store)?;
    prepared.options.answers.extend(answer(&arguments, &journal_state.waiting)?);
    prepared.options.raised.extend(arguments.take_raised());
    prepared.options.start = Start::Reopened(journal, journal_state.into());
    match &job.batch {
        Some(files) => batch::drive(files, prepared, &arguments.common).await,
        None => drive(&job, prepared, &arguments.common).await,
    }
}

/// The answer that the options give, if they give one, with the id of the question that it settles.
pub(super) fn answer(
    arguments: &arguments::Resume,
    waiting: &[Question],
) -> Result<Option<(Option<String>, Answer)>, String> {
    let question = Question::pick(waiting, arguments.request.as_deref(), &arguments.run).map(|index| &waiting[index]);
    let answer = match (arguments.approve, &arguments.reject, &arguments.value) {
        (true, ..) => Answer::Approve,
        (_, Some(feedback), _) => Answer::Reject(feedback.clone()),
        (.., Some(text)) => question.clone()?.typed(text)?,
        _ => return Ok(None),
    };
    let question = question?;
    question.admits(&answer).map(|()| Some((Some(question.id.clone()), answer)))
}

pub(super) fn job(arguments: &arguments::Job) -> Result<Job, CliError> {
    let arguments::Job { temperature, top_p, max_tokens, .. } = *arguments;
    Ok(Job {
        model: arguments.model.clone(),
        base_url: arguments.base_url.clone(),
        sampling: Agent { temperature, top_p, max_tokens, ..Agent::default() },
        approves_all: arguments.yes,
        allows_host_code: arguments.allow_host_code,
        cache: arguments.cache.then_some(CacheSetting { lifetime: arguments.cache_ttl }),
        reuse: arguments.reuse.clone(),
        record: arguments.record.clone().map(absolute),
        replay: arguments.replay.clone().map(absolute),
        ..Job::new(&arguments.flow, &arguments.agents)?
    })
}

pub(super) fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

pub(super) fn read(arguments::Input { input, input_json, input_file }: arguments::Input) -> Result<Value, CliError> {
    Ok(match (input, input_json, input_file) {
        (Some(text), ..) => text.into(),
        (_, Some(json), _) => Source::at("input.json".into(), "--input-json".into(), json).value()?,
        (.., Some(path)) if path.as_os_str() == "-" => {
            decode(std::io::stdin()).map_err(|error| format!("cannot read standard input: {error}"))?.into()
        }
        (.., Some(path)) => read_input(&path)?,
        _ => Value::Null,
    })
}

/// Sets what a run and a batch have in common, and says whether to show progress.
pub(super) fn set_up(options: &mut Options, common: &Common) -> bool {
    options.budget = common.budget.unwrap_or_default();
    options.cancel = Some(Box::pin(interrupted()));
    options.warn = Some(output::warn);
    options.question_handler.person = questions::on_terminal();
    std::io::stderr().is_terminal() && !common.quiet && !logs::is_on()
}

async fn drive(job: &Job, Prepared { loaded, checked, mut options }: Prepared, common: &Common) -> Outcome {
    let start = Instant::now();
    output::diagnostics(checked.warnings());
    options.keep = if common.json { Keep::Named } else { Keep::None };
    let progress = set_up(&mut options, common).then(|| Progress::watch(&mut options));
    let interactions = loaded.is_simpliflow.then(|| Interactions::watch(&mut options));
    let session = Session::open(&checked, options).await?;
    let result = session.until_cancelled(session.interpret(session.input.clone(), None)).await;
    let run = session.close(result).await;
    drop(progress);
    if let Some(interactions) = interactions {
        interactions.write(job);
    }
    let exit = conclude(&run, common, start, print);
    // The process is about to end, and freeing a large flow takes as long as checking it.
    std::mem::forget((loaded, checked));
    Ok(exit)
}

pub(super) fn print(value: &Data) -> Exit {
    if value.is_string() { output::text(value) } else { output::json(value) }
}

/// Prints the result, by `print` unless JSON is asked for, and says how the run ended and what can be done.
pub(super) fn conclude(run: &Run, common: &Common, start: Instant, print: impl FnOnce(&Data) -> Exit) -> Exit {
    let printed = match run.status {
        _ if common.json => output::json(run),
        Status::Succeeded => print(&run.value),
        _ => Exit::Succeeded,
    };
    if let Some(failure) = &run.failure {
        output::diagnostics(&failure.diagnostic().into());
    }
    let id = common.temporal.naming(&run.id);
    for question in run.waiting.iter().take(QUESTIONS_SHOWN) {
        let request = if run.waiting.len() > 1 { format!(" --request {}", question.id) } else { String::new() };
        output::say(format!(
            "{}\n{}",
            questions::heading(question),
            escape_controls(&excerpt(&questions::shown(question), 20_000))
        ));
        output::say(format!("Answer with: nestflow resume {id}{request} {}\n", questions::options(question)));
    }
    if run.waiting.len() > QUESTIONS_SHOWN {
        output::say(format!("… and {} more: nestflow show {id}", run.waiting.len() - QUESTIONS_SHOWN));
    }
    if !common.quiet && !logs::is_on() {
        output::aside(format!("run {} {}: {}, {}", run.id, run.status, run.usage, output::duration(start.elapsed())));
        match run.failure.as_ref().map(|failure| failure.kind) {
            Some(FailureKind::Budget) => {
                output::aside(format!(
                    "To go on with a higher cap: nestflow resume {id} --budget USD (or tokens=N, or calls=N)"
                ));
                output::aside("If the error names the budget at a path, add --budget-at PATH");
            }
            // No hint to resume: these failures follow from stored results, so a resumed run would fail the same way.
            Some(FailureKind::Replay | FailureKind::Data | FailureKind::Exhausted) => {}
            Some(FailureKind::Rejected | FailureKind::Abandoned) | None => {}
            Some(_) => output::aside(format!("To go on from here: nestflow resume {id}")),
        }
    }
    match run.status {
        Status::Succeeded => printed,
        Status::Waiting => Exit::Waiting,
        _ => Exit::Failed,
    }
}

/// Completes on Ctrl-C, and on the signals by which a terminal or a service manager ends a process.
#[cfg(unix)]
pub(super) async fn interrupted() {
    use tokio::signal::unix::{SignalKind, signal};
    let mut signals: Vec<_> = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().flat_map(signal).collect();
    // Under nohup there is no terminal, and a hang-up stays ignored.
    signals.extend(std::io::stderr().is_terminal().then(|| signal(SignalKind::hangup()).ok()).flatten());
    std::future::poll_fn(|context| {
        if signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready()) {
            std::task::Poll::Ready(())
        } else {
            std::task::Poll::Pending
        }
    })
    .await;
}

/// Completes on Ctrl-C.
#[cfg(not(unix))]
pub(super) async fn interrupted() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending::<()>().await;
    }
}
