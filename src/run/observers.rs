//! Passes a run's events to watchers, user hooks, the log and the journal. Hooks run on a thread of their own, so that
//! they cannot hold the run up.

use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::interpret::{Event, Observer, Outcome, Step};
use crate::journal::{Journal, Record, StepRecord, now_ms};
use crate::model::Usage;

/// How long a run that has ended waits for its hooks to catch up.
const GRACE: Duration = Duration::from_secs(1);

/// An internal event listener. It is called on the run's thread, so it must return at once.
pub(crate) type Watcher = Arc<dyn Fn(&Event) + Send + Sync>;
/// A user's event listener. It may be slow or may panic, so it is called on the hook thread.
pub(crate) type Hook = Box<dyn FnMut(&Event) + Send>;

/// Which steps the result holds.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Keep {
    #[default]
    All,
    Named,
    None,
}

pub(super) struct Observers {
    pub watchers: Vec<Watcher>,
    pub keep: Keep,
    pub warn: Option<fn(&str)>,
    pub steps: Mutex<Vec<Step>>,
    /// The usage of each row of a batch that has just ended, until the batch takes it.
    pub row_usage: Mutex<HashMap<usize, Usage>>,
    /// The journal to record steps in, and the paths of the finished steps that it already holds.
    pub journal: Option<(Arc<Journal>, HashSet<String>)>,
    pub start: Instant,
}

impl Observer for Observers {
    fn observe(&self, event: Event) {
        self.watchers.iter().for_each(|watcher| watcher(&event));
        let step = match event {
            Event::Finished(step) => step,
            Event::Skipped(id) => Step {
                id,
                outcome: Outcome::Skipped,
                usage: Default::default(),
                elapsed: Duration::ZERO,
                tools: Vec::new(),
                cached: false,
            },
            Event::Retrying { path, reason, wait } => {
                return tracing::info!(%path, reason, wait_ms = wait.as_millis() as u64, "retrying");
            }
            Event::Warning(message) => {
                self.warn.inspect(|warn| warn(&message));
                return tracing::warn!("{message}");
            }
            _ => return,
        };
        log(&step);
        if let Some(row) = step.id.path.row_of_root().filter(|_| step.usage.calls > 0) {
            self.row_usage.lock().insert(row, step.usage);
        }
        if let Some((journal, stored)) = &self.journal {
            let record = StepRecord { ended: Some(now_ms()), ..StepRecord::from(&step) };
            if !stored.contains(&record.path) {
                journal.note(&Record::Step(record));
            }
        }
        if self.keep == Keep::All || self.keep == Keep::Named && step.id.name().is_some() {
            self.steps.lock().push(step);
        }
    }

    fn is_watched(&self) -> bool {
        !self.watchers.is_empty()
    }

    fn now(&self) -> Duration {
        self.start.elapsed()
    }
}

fn log(Step { id, outcome, usage, elapsed, cached, .. }: &Step) {
    let (status, error) = match outcome {
        Outcome::Value(_) => ("succeeded", None),
        Outcome::Skipped => ("skipped", None),
        Outcome::Failed(cause) => ("failed", Some(&**cause)),
        Outcome::Waiting => ("waiting", None),
    };
    let ms = elapsed.as_millis() as u64;
    tracing::info!(path = %id.path, name = id.name(), agent = id.agent(), status, error, ms, usage.calls, tokens = usage.tokens(), usage.cost_usd, cached, "step ended");
}

/// A handle on the thread that calls the hooks. Its channel disconnects once they have had every event.
pub(super) struct HookThread(Mutex<mpsc::Receiver<()>>);

impl HookThread {
    /// Starts the thread, and returns the watcher that feeds it. The thread ends once that watcher is dropped.
    pub fn start(mut hooks: Vec<Hook>) -> (Watcher, Self) {
        let ((sender, events), (running, done)) = (mpsc::channel::<Event>(), mpsc::channel());
        std::thread::spawn(move || {
            let _running = running;
            for event in events {
                // A hook's panic is ignored: the panic handler has printed it, and the next event may succeed.
                hooks.iter_mut().for_each(|hook| _ = catch_unwind(AssertUnwindSafe(|| hook(&event))));
            }
        });
        (Arc::new(move |event: &Event| _ = sender.send(event.clone())), Self(done.into()))
    }

    pub async fn catch_up(self) {
        let _ = tokio::task::spawn_blocking(move || self.0.into_inner().recv_timeout(GRACE)).await;
    }
}
