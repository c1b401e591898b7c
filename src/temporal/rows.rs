//! Runs each row of a batch as a Temporal run of its own, with the id `BATCH.ROW`, and accounts for its cost.
//!
//! The batch's own journal stays on the client's machine. It records a row as a local run records a model call: `Sent`
//! before it starts and `Paid` when it stops, with the row's number as the call's.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::Mutex;

use super::batch_budget::BatchBudget;
use super::{Cluster, LatestExecution, Part, Stopped, WorkflowState};
use crate::data::Data;
use crate::host::Ledger;
use crate::interpret::{Answer, FailureKind, Stop};
use crate::journal::{Amount, Journal, JournalState, Record, Status};
use crate::model::Usage;
use crate::run::Session;

pub(crate) struct RemoteRows<'a> {
    cluster: &'a Cluster,
    /// The template for each row's state. It holds the answers for all rows, and its row number is a placeholder.
    model: WorkflowState,
    journal: Arc<Journal>,
    /// Adds up the batch's usage for display. `batch_budget` enforces the cap.
    ledger: &'a Ledger,
    batch_budget: BatchBudget,
    /// By row number, the usage and dollars that the batch's journal has already recorded.
    paid: Mutex<HashMap<usize, (Usage, f64)>>,
    /// The rows that have a `Sent` record with no `Paid` after it.
    unpaid: Mutex<BTreeSet<usize>>,
}

impl<'a> RemoteRows<'a> {
    /// `session` must have a journal, and a ledger that is empty and writes none.
    pub fn new(
        cluster: &'a Cluster,
        session: &'a Session<'_>,
        mut model: WorkflowState,
        concurrency: usize,
    ) -> Result<Self, String> {
        let (journal, ledger) = (session.journal.clone().ok_or("a batch needs a store")?, &session.live.ledger);
        let (mut paid, mut unpaid, mut spent) = (HashMap::<_, (Usage, f64)>::new(), BTreeSet::new(), 0.0);
        let journal_state = JournalState::read(&mut journal.reader()?, |record| match *record {
            Record::Sent { call, .. } => _ = unpaid.insert(call as usize),
            Record::Paid { call, usage, charged, .. } => {
                let (row, usd) = (paid.entry(call as usize).or_default(), charged.unwrap_or_default().usd);
                (row.1, spent) = (row.1 + usd, spent + usd);
                row.0 += usage;
                ledger.count(usage);
                unpaid.remove(&(call as usize));
            }
            _ => {}
        })?;
        model.budget = journal_state.setup.budget;
        let batch_budget = BatchBudget::new(model.budget.usd, concurrency);
        batch_budget.spend(spent);
        Ok(Self { cluster, model, journal, ledger, batch_budget, paid: paid.into(), unpaid: unpaid.into() })
    }

    /// Waits for the rows that were started but whose cost is not recorded, and records it. With `cancels`, it cancels
    /// them first.
    pub async fn settle(&self, cancels: bool) -> Result<(), Stop> {
        let rows = self.unpaid.lock().clone();
        let each = rows.into_iter().map(|number| async move {
            let id = self.id(number);
            if cancels {
                self.cluster.cancel(&id).await.map_err(fatal)?;
            }
            let state = match self.cluster.look(&id).await.map_err(fatal)? {
                Some(latest) => self.cluster.follow(latest).await.map_err(fatal)?.state,
                // The row's workflow may be about to start, so the row stays unpaid and a resumed batch looks again.
                None if cancels => return Ok(()),
                None => None,
            };
            self.record_cost(number, state.as_ref().filter(|state| state.part == self.part(number)))
        });
        try_join_all(each).await.map(drop)
    }

    pub async fn interpret(&self, input: Data, number: usize) -> Result<Data, Stop> {
        let mut is_first = true;
        loop {
            let allocation = self.batch_budget.allocate().await;
            let worst = self.model.budget.usd.map(|_| Amount { usd: allocation.usd, ..Amount::default() });
            self.journal.write(&Record::Sent { call: number as u64, caps: Default::default(), worst })?;
            if worst.is_some() {
                self.journal.sync().await?;
            }
            self.unpaid.lock().insert(number);
            let own = self.paid.lock().get(&number).map_or(0.0, |(_, usd)| *usd);
            let state = WorkflowState {
                part: self.part(number),
                input: input.clone(),
                spent_elsewhere: (allocation.withheld - own).max(0.0),
                answers: Vec::new(),
                ..self.model.clone()
            };
            let state = self.run(number, state, std::mem::take(&mut is_first)).await.map_err(fatal)?;
            self.record_cost(number, Some(&state))?;
            match state.stopped {
                Some(Stopped::Ran(report)) if report.is_spent && allocation.was_too_small() => {}
                Some(Stopped::Ran(report)) => {
                    self.paid.lock().remove(&number);
                    return report.into_result();
                }
                Some(Stopped::Refused(mistakes)) => {
                    return Err(fatal(format!("a worker refused row {number}:\n{mistakes}")));
                }
                _ => return Err(FailureKind::Cancelled.stop("its workflow was terminated")),
            }
        }
    }

    /// Starts the row's run, or resumes it if that can change its outcome, and waits until it stops.
    async fn run(&self, number: usize, new: WorkflowState, takes_answers: bool) -> Result<WorkflowState, String> {
        let id = self.id(number);
        let latest = match self.cluster.start(&id, new.clone()).await? {
            Some(latest) => latest,
            None => {
                let latest = self.cluster.look(&id).await?.ok_or_else(|| format!("the run `{id}` has just expired"))?;
                let latest = self.cluster.follow(latest).await?;
                match self.next(&latest, new, takes_answers)? {
                    Some(state) => self.cluster.resume(&latest, state).await?,
                    None => latest,
                }
            }
        };
        Ok(self.cluster.follow(latest).await?.state.expect("it has stopped"))
    }

    /// The state to resume a stopped row with, or `None` if resuming would change nothing.
    fn next(
        &self,
        latest: &LatestExecution,
        new: WorkflowState,
        takes_answers: bool,
    ) -> Result<Option<WorkflowState>, String> {
        let last = latest.state.as_ref().expect("it has stopped");
        if last.part != new.part {
            return Err(format!("Temporal has a run `{}` that is no row of this batch; choose another id", latest.id));
        }
        let waiting = last.journal_state(&latest.id)?.map(|journal_state| journal_state.waiting).unwrap_or_default();
        let is_asked =
            |(id, _): &&(Option<String>, Answer)| waiting.iter().any(|question| Some(&question.id) == id.as_ref());
        let answers: Vec<_> = self.model.answers.iter().filter(|_| takes_answers).filter(is_asked).cloned().collect();
        let would_stay = match last.report().map(|report| report.status) {
            Some(Status::Waiting) => answers.is_empty() && last.approves_all == new.approves_all,
            status => status == Some(Status::Succeeded),
        };
        Ok((!would_stay || last.input != new.input).then(|| WorkflowState {
            journal: last.journal.clone(),
            answers,
            ..new
        }))
    }

    /// Journals what the row has used since it was last paid for.
    fn record_cost(&self, number: usize, state: Option<&WorkflowState>) -> Result<(), Stop> {
        let journal_state =
            state.map(|state| state.journal_state(&self.id(number))).transpose().map_err(fatal)?.flatten();
        let mut paid = self.paid.lock();
        let before = paid.entry(number).or_default();
        let now = journal_state.map_or(*before, |journal_state| {
            (journal_state.usage, journal_state.spent.get("").map_or(0.0, |spent| spent.usd))
        });
        let (usage, usd) = (now.0.without(before.0), (now.1 - before.1).max(0.0));
        *before = now;
        self.ledger.count(usage);
        self.batch_budget.spend(usd);
        self.unpaid.lock().remove(&number);
        self.journal.write(&Record::Paid {
            call: number as u64,
            usage,
            charged: Some(Amount { usd, ..Amount::of(usage) }),
            limited: None,
        })
    }

    fn id(&self, number: usize) -> String {
        format!("{}.{number}", self.journal.id)
    }

    fn part(&self, number: usize) -> Part {
        match &self.model.part {
            Part::Row { batch, .. } => Part::Row { batch: batch.clone(), number },
            other => other.clone(),
        }
    }
}

fn fatal(cause: String) -> Stop {
    Stop::Fatal(FailureKind::Journal.failure(cause))
}
