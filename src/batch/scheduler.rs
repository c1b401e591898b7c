//! Runs the rows of a batch, a bounded number at a time, and passes their results on in row order.

use std::collections::{BTreeMap, VecDeque};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Serialize;
use serde_json::json;

use super::rows::Input;
use super::{Finished, Row};
use crate::data::text::count;
use crate::data::{Data, Digest};
use crate::interpret::{Failure, FailureKind, Question, Stop};
use crate::journal::{self, Record, Status};
use crate::model::Usage;
use crate::run::{Session, complete};

/// Results are passed on in order, so a slow row holds back later ones. No row starts while this many times the
/// concurrency are held back.
const LOOKAHEAD: usize = 64;
/// The batch yields this often, or rows that never await anything would keep a cancellation from being noticed.
const ROWS_BETWEEN_YIELDS: usize = 256;

/// Where the results of a batch go.
pub(super) trait Output {
    /// Takes the next row, in order.
    fn write(&mut self, row: Row) -> Result<(), Stop>;

    /// Is called when no row is ready, before the batch waits.
    fn flush(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// Is called each time that a row ends, in any order.
    fn progress(&mut self, _counts: Counts) {}
}

/// How many rows have ended in each way.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct Counts {
    pub succeeded: u64,
    pub failed: u64,
    pub waiting: u64,
}

/// The tally of the rows that have ended so far.
#[derive(Default)]
pub(super) struct Outcomes {
    counts: Counts,
    first_error: Option<(usize, String)>,
    questions: Vec<Question>,
    /// A failure that stops the batch, since it would fail every other row too: a spent budget, or an account error.
    pub halt: Option<Failure>,
}

pub(super) fn fatal(cause: String) -> Stop {
    Stop::Fatal(FailureKind::Journal.failure(cause))
}

/// Runs `interpret` on each input with its row number, except on the rows that succeeded before a resume.
pub(super) async fn run<F: Future<Output = Result<Data, Stop>>>(
    session: &Session<'_>,
    inputs: impl Iterator<Item = Result<Input, String>>,
    concurrency: usize,
    interpret: impl Fn(Data, usize) -> F,
    output: &mut impl Output,
) -> Result<Outcomes, Stop> {
    let interpret = &interpret;
    let offsets = session.journal_state.lock().as_mut().map(|state| std::mem::take(&mut state.rows));
    let finished = session.journal.as_ref().zip(offsets).map(|(journal, offsets)| Finished::new(journal, offsets));
    let mut finished = finished.transpose().map_err(fatal)?.unwrap_or_default();
    let (mut running, mut ended, mut outcomes) = (FuturesUnordered::new(), BTreeMap::new(), Outcomes::default());
    let (mut inputs, mut unwritten) = (inputs.zip(1..).peekable(), VecDeque::new());
    loop {
        while running.len() < concurrency && ended.len() < concurrency.saturating_mul(LOOKAHEAD) {
            // A batch that has halted starts nothing, but still writes the rows that succeeded before it was resumed.
            let is_wanted = |(_, number): &(_, usize)| outcomes.halt.is_none() || *number < finished.end();
            let Some((input, number)) = inputs.next_if(is_wanted) else { break };
            let input = input.map_err(fatal)?;
            let stored = finished.result(number, &input.value).map_err(fatal)?;
            if outcomes.halt.is_some() && stored.is_none() {
                continue;
            }
            unwritten.push_back(number);
            running.push(async move { (number, run_row(session, interpret, &input, number, stored).await, input) });
        }
        let next = match futures::poll!(running.next()) {
            std::task::Poll::Ready(next) => next,
            std::task::Poll::Pending => output.flush().map(|()| running.next())?.await,
        };
        let Some((number, (result, usage), input)) = next else { break };
        ended.insert(number, outcomes.add(number, input, result, usage)?);
        while let Some(row) = unwritten.front().and_then(|first| ended.remove(first)) {
            output.write(row)?;
            unwritten.pop_front();
        }
        output.progress(outcomes.counts);
        if number.is_multiple_of(ROWS_BETWEEN_YIELDS) {
            tokio::task::yield_now().await;
        }
    }
    output.flush().map(|()| outcomes)
}

async fn run_row<F: Future<Output = Result<Data, Stop>>>(
    session: &Session<'_>,
    interpret: impl Fn(Data, usize) -> F,
    input: &Input,
    number: usize,
    stored: Option<journal::Row>,
) -> (Result<Data, Stop>, Usage) {
    // `--record` rewrites its whole file, so a finished row is then interpreted again, from its stored effects.
    if let Some(row) = stored.filter(|_| !session.is_recorded()) {
        return (Ok(row.output), row.usage.unwrap_or_default());
    }
    let completed = match input.error.clone().map_or_else(|| complete(session.flow, &input.value), Err) {
        Ok(completed) => completed,
        Err(cause) => return (Err(cause.into()), Usage::default()),
    };
    let input = Digest::of(&input.value);
    session.journal.iter().for_each(|journal| journal.note(&Record::RowBegan { number, input }));
    let (result, usage) = (interpret(completed, number).await, session.take_usage_of(number));
    if let (Some(journal), Ok(output)) = (&session.journal, &result) {
        // This record may be buffered: the row's effects are stored, so losing it would repeat no call.
        journal.note(&Record::Row(journal::Row { number, input, output: output.clone(), usage }));
    }
    (result, usage.unwrap_or_default())
}

impl Outcomes {
    fn add(&mut self, number: usize, input: Input, result: Result<Data, Stop>, usage: Usage) -> Result<Row, Stop> {
        let (status, value, Input { value: input, file, .. }) = (Status::Succeeded, Data::null(), input);
        let row = Row { number, input, status, value, usage, failure: None, waiting: Vec::new(), file };
        let (failure, halts) = match result {
            Ok(value) => {
                self.counts.succeeded += 1;
                return Ok(Row { value, ..row });
            }
            Err(Stop::Parked(waiting)) => {
                self.counts.waiting += 1;
                self.questions.extend(waiting.iter().cloned());
                return Ok(Row { status: Status::Waiting, waiting, ..row });
            }
            Err(Stop::OverBudget(cap, failure)) => (failure, cap.is_empty()),
            Err(Stop::Failed(failure)) => (failure.clone(), failure.kind == FailureKind::Account),
            Err(stop) => return Err(stop),
        };
        self.counts.failed += 1;
        self.first_error = self.first_error.take().into_iter().chain([(number, failure.to_string())]).min();
        self.halt = self.halt.take().or(halts.then(|| failure.clone()));
        Ok(Row { status: Status::Failed, failure: Some(failure), ..row })
    }

    /// The result of the whole batch of `rows` rows. `hint` says where the cause of each failure can be read.
    pub fn conclude(self, rows: u64, hint: &str) -> Result<Data, Stop> {
        let (Counts { succeeded, failed, waiting }, rows) = (self.counts, count(rows, "row"));
        match (self.halt, self.first_error) {
            (Some(mut halt), _) => {
                halt.message = format!("the batch stopped with {succeeded} of {rows} done: {}", halt.message);
                halt.step = None;
                Err(Stop::Failed(halt))
            }
            (None, Some((row, cause))) if waiting == 0 => Err(FailureKind::Function
                .stop(format!("{failed} of {rows} failed{hint}; the first was row {row}: {cause}"))),
            _ if waiting > 0 => Err(Stop::Parked(self.questions)),
            _ => Ok(json!(self.counts).into()),
        }
    }
}
