//! A batch as a stream of rows, for Rust programs.

use futures::channel::mpsc::{self, UnboundedSender};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, future};
use serde::Serialize;

use super::rows::Input;
use super::scheduler::{self, Output};
use super::{Finished, Row};
use crate::data::Data;
use crate::interpret::Stop;
use crate::run::{Error, Execution, Keep, Session, Start};

impl<'a> Execution<'a> {
    /// Runs the flow on each of `inputs`, `concurrency` at a time, and gives a [`Row`] for each, in order.
    ///
    /// The options cover the whole batch, so its rows share one budget and one journal. To resume a batch, give it the
    /// same inputs in the same order: the rows that succeeded come from the journal.
    ///
    /// A row that fails or waits is an `Ok` item that says so. An `Err` is the last item, and means that the batch was
    /// refused, was cancelled, or stopped because its budget or an account was spent. Rows run only while the stream is
    /// polled, and dropping it cancels them.
    pub fn batch(
        self,
        inputs: impl IntoIterator<Item = impl Serialize>,
        concurrency: usize,
    ) -> BoxStream<'a, Result<Row, Error>> {
        let input = |value| {
            let value = Data::of_input(value);
            Input { error: value.as_ref().err().cloned(), value: value.unwrap_or_else(|_| Data::null()), file: None }
        };
        let (inputs, (mut sender, items)) = (inputs.into_iter().map(input).collect(), mpsc::unbounded());
        let work = async move {
            if let Err(error) = self.run_batch(inputs, concurrency, &mut sender).await {
                let _ = sender.unbounded_send(Err(error));
            }
        };
        // The work yields no item itself. It is part of the stream so that polling the stream drives it.
        stream::select(items, work.into_stream().filter_map(|()| future::ready(None))).boxed()
    }

    async fn run_batch(self, inputs: Vec<Input>, concurrency: usize, output: &mut RowSender) -> Result<(), Error> {
        if concurrency == 0 {
            return Err(Error::invalid("a batch's concurrency must be 1 or more"));
        }
        let (flow, mut options) = self.checked()?;
        if let (Start::Resume(id), Some(store)) = (&options.start, &options.store) {
            let (journal, state) = store.reopen(id).map_err(Error::invalid)?;
            Finished::check_resumable(&journal, &state, || Ok(inputs.iter().cloned().map(Ok)))
                .map_err(Error::invalid)?;
            options.start = Start::Reopened(journal, state.into());
        }
        (options.is_batch, options.keep) = (true, Keep::None);
        let (mut session, count) = (Session::open(&flow, options).await?, inputs.len());
        session.rows_at_once = concurrency.min(count).max(1);
        let interpret = |input, row| session.interpret(input, Some(row));
        let work = scheduler::run(&session, inputs.into_iter().map(Ok), concurrency, interpret, output);
        let outcomes = session.until_cancelled(work).await;
        let has_every_row = outcomes.as_ref().is_ok_and(|outcomes| outcomes.halt.is_none());
        let result = outcomes.and_then(|outcomes| outcomes.conclude(count as u64, ""));
        let rows_have_failed = has_every_row && matches!(result, Err(Stop::Failed(_)));
        let run = session.close(result).await;
        // The failures of single rows have been sent already, so they are no error of the batch.
        if run.failure.is_none() || rows_have_failed { Ok(()) } else { Err(Error::Failed(run.into())) }
    }
}

type RowSender = UnboundedSender<Result<Row, Error>>;

impl Output for RowSender {
    fn write(&mut self, row: Row) -> Result<(), Stop> {
        // The receiver is part of the stream that drives this work, so it cannot have been dropped.
        let _ = self.unbounded_send(Ok(row));
        Ok(())
    }
}
