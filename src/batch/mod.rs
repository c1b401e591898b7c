//! Runs one flow over many rows, a bounded number at a time, and writes a line of JSON for each in row order.
//!
//! All rows share one journal, in which each path starts with its row's number.

mod finished;
mod rows;
mod table;

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{BufWriter, Write};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde::Serialize;
use serde_json::json;

pub(crate) use finished::Finished;
pub(crate) use rows::{Rows, read_input};

use crate::check::Checked;
use crate::data::text::count;
use crate::data::{Data, Digest};
use crate::interpret::{Failure, FailureKind, Question, Stop};
use crate::journal::{Record, Row, Status};
use crate::run::{BatchFiles, Session, complete};
use rows::Input;

/// Lines are written in order, so a slow row holds back later ones. No row starts while this many times the concurrency
/// are held back.
const LOOKAHEAD: usize = 64;
/// The batch yields this often, or rows that never await anything would keep a cancellation from being noticed.
const ROWS_BETWEEN_YIELDS: usize = 256;

/// How many rows have ended in each way.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct Counts {
    pub succeeded: u64,
    pub failed: u64,
    pub waiting: u64,
}

/// A line of the output.
#[derive(Serialize)]
struct Line {
    row: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    status: Status,
    input: Data,
    output: Option<Data>,
    error: Option<String>,
}

/// The tally of the rows that have ended so far.
#[derive(Default)]
struct Outcomes {
    counts: Counts,
    first_error: Option<(usize, String)>,
    questions: Vec<Question>,
    /// A failure that stops the batch, since it would fail every other row too: a spent budget, or an account error.
    halt: Option<Failure>,
}

/// Runs the rows and writes their lines in order. `interpret` runs one, and `progress` is told of each.
pub(crate) async fn run<F: Future<Output = Result<Data, Stop>>>(
    session: &Session<'_>,
    flow: &Checked,
    rows: &Rows,
    files: &BatchFiles,
    interpret: impl Fn(Data, usize) -> F,
    progress: impl Fn(Counts),
) -> Result<Data, Stop> {
    let interpret = &interpret;
    let fatal = |cause: String| Stop::Fatal(FailureKind::Journal.failure(cause));
    let unwritable = |error: std::io::Error| fatal(format!("cannot write {}: {error}", files.out.display()));
    let offsets = session.journal_state.lock().as_mut().map(|journal_state| std::mem::take(&mut journal_state.rows));
    let finished = session.journal.as_ref().zip(offsets).map(|(journal, offsets)| Finished::new(journal, offsets));
    let mut finished = finished.transpose().map_err(fatal)?.unwrap_or_default();
    let mut inputs = rows.iter().map_err(fatal)?.zip(1..).peekable();
    let mut out = BufWriter::new(File::create(&files.out).map_err(unwritable)?);
    let (mut running, mut ended, mut outcomes) = (FuturesUnordered::new(), BTreeMap::new(), Outcomes::default());
    let mut unwritten = VecDeque::new();
    loop {
        while running.len() < files.concurrency && ended.len() < files.concurrency.saturating_mul(LOOKAHEAD) {
            // A batch that has halted starts nothing, but still writes the rows that succeeded before it was resumed.
            let is_wanted = |(_, number): &(_, usize)| outcomes.halt.is_none() || *number < finished.end();
            let Some((input, number)) = inputs.next_if(is_wanted) else { break };
            let input = input.map_err(fatal)?;
            let stored = finished.output(number, &input.value).map_err(fatal)?;
            if outcomes.halt.is_some() && stored.is_none() {
                continue;
            }
            unwritten.push_back(number);
            running.push(async move { (number, row(session, flow, interpret, &input, number, stored).await, input) });
        }
        // The output is flushed whenever no row is ready, so that the file is current while the batch waits.
        let next = match futures::poll!(running.next()) {
            std::task::Poll::Ready(next) => next,
            std::task::Poll::Pending => out.flush().map(|()| running.next()).map_err(unwritable)?.await,
        };
        let Some((number, result, input)) = next else { break };
        ended.insert(number, outcomes.add(number, input, result)?);
        while let Some(line) = unwritten.front().and_then(|first| ended.remove(first)) {
            serde_json::to_writer(&mut out, &line)
                .map_err(Into::into)
                .and_then(|()| out.write_all(b"\n"))
                .map_err(unwritable)?;
            unwritten.pop_front();
        }
        progress(outcomes.counts);
        if number.is_multiple_of(ROWS_BETWEEN_YIELDS) {
            tokio::task::yield_now().await;
        }
    }
    out.flush().map_err(unwritable)?;
    outcomes.conclude(rows.count)
}

async fn row<F: Future<Output = Result<Data, Stop>>>(
    session: &Session<'_>,
    flow: &Checked,
    interpret: impl Fn(Data, usize) -> F,
    input: &Input,
    number: usize,
    stored: Option<Data>,
) -> Result<Data, Stop> {
    // `--record` rewrites its whole file, so a finished row is then interpreted again, from its stored effects.
    if let Some(output) = stored.filter(|_| !session.is_recorded()) {
        return Ok(output);
    }
    let completed = input.error.clone().map_or_else(|| complete(flow, &input.value), Err)?;
    let input = Digest::of(&input.value);
    session.journal.iter().for_each(|journal| journal.note(&Record::RowBegan { number, input }));
    let output = interpret(completed, number).await?;
    if let Some(journal) = &session.journal {
        // This record may be buffered: the row's effects are stored, so losing it would repeat no call.
        journal.note(&Record::Row(Row { number, input, output: output.clone() }));
    }
    Ok(output)
}

impl Outcomes {
    fn add(&mut self, row: usize, input: Input, result: Result<Data, Stop>) -> Result<Line, Stop> {
        let mut line =
            Line { row, file: input.file, status: Status::Succeeded, input: input.value, output: None, error: None };
        let (failure, halts) = match result {
            Ok(output) => {
                self.counts.succeeded += 1;
                return Ok(Line { output: Some(output), ..line });
            }
            Err(Stop::Parked(questions)) => {
                self.counts.waiting += 1;
                self.questions.extend(questions);
                return Ok(Line { status: Status::Waiting, ..line });
            }
            Err(Stop::OverBudget(cap, failure)) => (failure, cap.is_empty()),
            Err(Stop::Failed(failure)) => (failure.clone(), failure.kind == FailureKind::Account),
            Err(stop) => return Err(stop),
        };
        self.counts.failed += 1;
        (line.status, line.error) = (Status::Failed, Some(failure.to_string()));
        self.first_error = self.first_error.take().into_iter().chain([(row, failure.to_string())]).min();
        self.halt = self.halt.take().or(halts.then_some(failure));
        Ok(line)
    }

    fn conclude(self, rows: u64) -> Result<Data, Stop> {
        let Counts { succeeded, failed, waiting } = self.counts;
        match (self.halt, self.first_error) {
            (Some(halt), _) => Err(halt.kind.stop(format!(
                "the batch stopped with {succeeded} of {} done: {}",
                count(rows, "row"),
                halt.message
            ))),
            (None, Some((row, cause))) if waiting == 0 => Err(FailureKind::Function.stop(format!(
                "{failed} of {} failed, and --out has each cause; the first was row {row}: {cause}",
                count(rows, "row")
            ))),
            _ if waiting > 0 => Err(Stop::Parked(self.questions)),
            _ => Ok(json!(self.counts).into()),
        }
    }
}
