//! Lists and reads the runs of the server's store, including those that other processes started.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::catalog::name_of;
use super::{ApiError, Server};
use crate::data::text::excerpt;
use crate::interpret::Question;
use crate::journal::{Opening, RunSummary, Status, Store};
use crate::run::Trace;

/// How often a run that another process is running is polled.
pub(super) const POLL: Duration = Duration::from_millis(200);
/// A journal's summary is cached only once the file is this old. Modification times are coarse, so a newer file could
/// change again and keep its time.
const SETTLED: Duration = Duration::from_secs(2);

/// The store's listing. Only the journals that have changed are read again.
pub(super) struct RunIndex {
    store: Store,
    ended: Mutex<HashMap<String, (SystemTime, Arc<RunSummary>)>>,
}

impl RunIndex {
    pub fn new(store: Store) -> Self {
        Self { store, ended: Mutex::default() }
    }

    /// All runs, the latest to have started first. New runs do not reorder the others, which paging relies on.
    pub fn runs(&self) -> Result<Vec<Arc<RunSummary>>, ApiError> {
        let mut ended = self.ended.lock();
        let mut known = std::mem::take(&mut *ended);
        let summarise = |(changed, id): (SystemTime, String)| {
            let same = known.remove(&id).filter(|(then, _)| *then == changed);
            let run = same.map_or_else(|| self.store.summary(id.clone(), changed).into(), |(_, run)| run);
            if run.usage.is_some() && changed.elapsed().is_ok_and(|age| age > SETTLED) {
                ended.insert(id, (changed, run.clone()));
            }
            run
        };
        let mut runs: Vec<_> = self.store.ids().map_err(ApiError::internal)?.into_iter().map(summarise).collect();
        runs.sort_by_cached_key(|run| std::cmp::Reverse(cursor(run)));
        Ok(runs)
    }
}

/// A run's paging cursor: a string that sorts by start time, and then by id.
pub(super) fn cursor(run: &RunSummary) -> String {
    format!("{:012}-{}", run.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(), run.id)
}

/// The JSON fields that identify a run: its id, flow and start time. For a run of the command line, the flow may be the
/// path that was given there.
pub(super) fn heading(id: &str, title: &str, started: SystemTime) -> Value {
    let started = humantime::format_rfc3339_seconds(started).to_string();
    json!({ "run": id, "flow": name_of(title).unwrap_or(title), "started": started })
}

impl Server {
    pub(super) fn known<'a>(&self, id: &'a str) -> Result<&'a str, ApiError> {
        self.store
            .has(id)
            .then_some(id)
            .ok_or_else(|| ApiError::missing(format!("there is no run `{}`", excerpt(id, 80))))
    }

    pub(super) fn opening(&self, id: &str) -> Result<Opening, ApiError> {
        self.store.reader(self.known(id)?).and_then(|mut reader| reader.opening()).map_err(ApiError::internal)
    }

    /// The run's current trace, with its open questions if this server is running it.
    pub(super) fn trace(&self, id: &str) -> Result<Trace, ApiError> {
        let active_run = self.runner.active_run(id);
        active_run.as_ref().and_then(|active_run| active_run.journal()).inspect(|journal| journal.flush());
        let read = || Trace::read(&self.store, self.known(id)?).map_err(ApiError::internal);
        let mut trace = read()?;
        // A run that ends between the read of its journal and the test of its lock looks interrupted, so read again.
        if trace.status == Status::Interrupted {
            trace = read()?;
        }
        if let Some(active_run) = active_run.filter(|_| trace.status == Status::Running) {
            trace.journal_state.waiting = active_run.questions();
        }
        Ok(trace)
    }

    /// Waits until the run stops or the timeout passes, and returns its trace.
    pub(super) async fn wait_for_trace(self: &Arc<Self>, id: &str, timeout: Duration) -> Result<Trace, ApiError> {
        let stopped = async {
            loop {
                match self.runner.active_run(id) {
                    Some(active_run) => active_run.stopped().await,
                    None if self.store.has(id) && self.store.unended(id) == Status::Running => {
                        tokio::time::sleep(POLL).await
                    }
                    None => break,
                }
            }
        };
        if !timeout.is_zero() {
            let _ = tokio::time::timeout(timeout, stopped).await;
        }
        let id = id.to_owned();
        self.blocking(move |server| server.trace(&id)).await
    }

    /// Whether the run has a question that a person can answer now.
    pub(super) fn is_asking(&self, run: &RunSummary) -> bool {
        let asks =
            || self.runner.active_run(&run.id).is_some_and(|active_run| !active_run.state.lock().questions.is_empty());
        run.status == Status::Waiting || run.status == Status::Running && asks()
    }

    pub(super) fn questions(&self, id: &str) -> Result<Vec<Question>, ApiError> {
        Ok(self.trace(id)?.journal_state.waiting)
    }

    pub(super) fn left_unfinished(&self) -> Result<Vec<String>, ApiError> {
        let is_ours = |id: &String| {
            let job = self.opening(id).ok().and_then(|opening| opening.setup.job);
            job.is_some_and(|job| job["served"].as_str() == self.catalog.folder.to_str())
        };
        let interrupted = self.run_index.runs()?.into_iter().rev().filter(|run| run.status == Status::Interrupted);
        Ok(interrupted.map(|run| run.id.clone()).filter(is_ours).collect())
    }
}
