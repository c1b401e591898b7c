//! The server's operations on a run: start, answer, resume, cancel, and recover after a restart. A run that waits for a
//! person exists only as its journal, and holds no memory or open file.

use std::sync::Arc;

use serde_json::Value;

use super::runner::{Place, RunLock};
use super::{ApiError, Server};
use crate::data::{Data, Digest};
use crate::flow::Budget;
use crate::interpret::{Answer, Answered, Failure, Question, Stop};
use crate::journal::{Ending, Journal, JournalState, Record, Status, Store};
use crate::run::{Job, Options, Start};

impl Server {
    /// Starts a run, and returns its id once it is journalled. `key` is an idempotency key: repeating it for the same
    /// flow returns the same run.
    pub(super) async fn start(
        self: &Arc<Self>,
        flow: &str,
        input: Value,
        key: Option<&str>,
        streams: bool,
    ) -> Result<String, ApiError> {
        let (id, name) = (key.map_or_else(Store::fresh_id, |key| Self::keyed(flow, key)), flow.to_owned());
        let turn = self.runner.turn(&id).await;
        if key.is_some() && self.store.has(&id) {
            let run = id.clone();
            let first = self.blocking(move |server| server.opening(&run)).await?.setup.input;
            let reused =
                || ApiError::conflict(format!("this idempotency key started the run `{id}` with another input"));
            return if *first == input { Ok(id) } else { Err(reused()) };
        }
        let place = self.runner.place()?;
        let ready = self.blocking(move |server| server.catalog.flow(&name)).await?;
        let (input, start) = (Some(Data::built(input).map_err(ApiError::invalid)?), Start::NewAs(id.clone()));
        let options =
            Options { input, start, streams, budget: self.capped(ready.checked.budget), ..ready.options(&self.store)? };
        self.launch(turn, Some(place), ready, options).await?;
        Ok(id)
    }

    /// The dollar cap that the server puts on a run: `serve --budget`, or the run's `own` cap if that is lower.
    fn capped(&self, own: Budget) -> Budget {
        Budget { usd: self.max_usd.map(|max| own.usd.map_or(max, |own| own.min(max))), ..Budget::default() }
    }

    /// The run id for the idempotency key `key` of `flow`.
    pub(super) fn keyed(flow: &str, key: &str) -> String {
        format!("key-{}", Digest::of(&(flow, key)))
    }

    /// Answers the question with the id `question`; `answer` builds the answer from it. The answer is in the journal
    /// when this returns.
    pub(super) async fn answer(
        self: &Arc<Self>,
        id: &str,
        question: &str,
        answer: impl FnOnce(&Question) -> Result<Answer, String>,
        streams: bool,
    ) -> Result<(), ApiError> {
        let settle = |waiting: &[Question]| {
            let question = &waiting[Question::pick(waiting, Some(question), id).map_err(ApiError::conflict)?];
            let answer = answer(question).and_then(|answer| question.admits(&answer).map(|()| answer));
            Ok::<_, ApiError>((question.clone(), answer.map_err(ApiError::invalid)?))
        };
        let turn = self.runner.turn(id).await;
        if let Some(active_run) = self.runner.active_run(id) {
            let journal = active_run.journal().expect("a run is in flight once it has a journal");
            let (question, answer) = settle(&active_run.questions())?;
            journal.write(&Record::answer(&question, &Answered { answer, is_automatic: false })).map_err(unstored)?;
            active_run.change(|state| {
                state.questions.shift_remove(&question.id);
                state.answered.push(question.id);
            });
            return journal.sync().await.map_err(unstored);
        }
        let (journal, journal_state) = self.reopen(id).await?;
        let (question, answer) = settle(&journal_state.waiting)?;
        self.resume_from(
            turn,
            Some(self.runner.place()?),
            journal,
            journal_state,
            vec![(Some(question.id), answer)],
            streams,
        )
        .await
    }

    /// Resumes a run that failed or was interrupted.
    pub(super) async fn resume(self: &Arc<Self>, id: &str, streams: bool) -> Result<(), ApiError> {
        let turn = self.runner.turn(id).await;
        let (journal, journal_state) = self.reopen(id).await?;
        if journal_state.ending.is_some_and(|ending| ending.status == Status::Succeeded) {
            return Err(ApiError::conflict(format!("the run `{id}` has succeeded, so there is nothing to resume")));
        }
        self.resume_from(turn, Some(self.runner.place()?), journal, journal_state, Vec::new(), streams).await
    }

    /// Cancels a run that is running or waiting. It ends as failed.
    pub(super) async fn cancel(self: &Arc<Self>, id: &str) -> Result<(), ApiError> {
        let turn = self.runner.turn(id).await;
        if let Some(active_run) = self.runner.active_run(id) {
            active_run.state.lock().is_cancelled = true;
            active_run.cancel.notify_one();
            drop(turn);
            active_run.stopped().await;
            return Ok(());
        }
        let (journal, journal_state) = self.reopen(id).await?;
        if let Some(ending) = journal_state.ending.filter(|ending| ending.status != Status::Waiting) {
            return Err(ApiError::conflict(format!("the run `{id}` has already {}", ending.status)));
        }
        let failure = Failure::cancelled();
        journal.note(&Record::Stopped {
            waiting: Vec::new().into(),
            error: Some(failure.to_string().into()),
            kind: Some(failure.kind),
        });
        journal
            .write(&Record::Ended(Ending { status: Status::Failed, usage: journal_state.usage }))
            .map_err(unstored)?;
        journal.sync().await.map_err(unstored)
    }

    /// Resumes the runs that an earlier server of this folder left unfinished, and counts them.
    pub async fn recover(self: &Arc<Self>) -> Result<usize, ApiError> {
        let mut count = 0;
        for id in self.blocking(Self::left_unfinished).await? {
            let turn = self.runner.turn(&id).await;
            let resumed = async {
                let (journal, journal_state) = self.reopen(&id).await?;
                // Another process may have resumed and ended the run since it was listed.
                if journal_state.ending.is_none() {
                    // The run was accepted earlier, so it is resumed even if `--max-runs` has no room for it now.
                    self.resume_from(turn, self.runner.place().ok(), journal, journal_state, Vec::new(), false).await?;
                    count += 1;
                }
                Ok::<_, ApiError>(())
            };
            if let Err(error) = resumed.await {
                (self.warn)(&format!("cannot go on with the run {id}: {error}"));
            }
        }
        Ok(count)
    }

    async fn reopen(self: &Arc<Self>, id: &str) -> Result<(Arc<Journal>, JournalState), ApiError> {
        let id = self.known(id)?.to_owned();
        self.blocking(move |server| server.store.reopen(&id).map_err(ApiError::conflict)).await
    }

    async fn resume_from(
        self: &Arc<Self>,
        turn: RunLock,
        place: Option<Place>,
        journal: Arc<Journal>,
        journal_state: JournalState,
        answers: Vec<(Option<String>, Answer)>,
        streams: bool,
    ) -> Result<(), ApiError> {
        let job = Job::of(&journal_state).map_err(ApiError::conflict)?;
        if job.batch.is_some() {
            return Err(ApiError::conflict(format!(
                "this is a batch; go on with it by `nestflow resume {}`",
                journal.id
            )));
        }
        let ready = self.blocking(move |server| server.catalog.ready(job)).await?;
        let budget = self.capped(journal_state.setup.budget.or(ready.checked.budget));
        let start = Start::Reopened(journal, journal_state.into());
        let options = Options { start, answers, streams, budget, ..ready.options(&self.store)? };
        self.launch(turn, place, ready, options).await
    }
}

fn unstored(mut stop: Stop) -> ApiError {
    ApiError::internal(stop.failure_mut().map_or("", |failure| &failure.message))
}
