//! Passes a run's events to all who want them, none of whom can hold it up.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::interpret::{Event, Observer, Outcome, Step};
use crate::journal::{Journal, Record, StepRecord, now_ms};

/// How long a run that has ended waits for its hooks to catch up.
const GRACE: Duration = Duration::from_secs(1);

/// Our own, which returns at once.
pub(crate) type Watcher = Arc<dyn Fn(&Event) + Send + Sync>;
/// A user's, which may be slow or may panic.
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
    /// With the paths of the steps that it already holds.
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

/// The thread that calls the hooks. It holds what disconnects once they have had every event.
pub(super) struct HookThread(Mutex<mpsc::Receiver<()>>);

impl HookThread {
    /// The thread ends once the watcher is dropped.
    pub fn start(mut hooks: Vec<Hook>) -> (Watcher, Self) {
        let ((sender, events), (running, done)) = (mpsc::channel::<Event>(), mpsc::channel());
        std::thread::spawn(move || {
            let _running = running;
            for event in events {
                // A panic has been reported, and the next event may go better.
                hooks.iter_mut().for_each(|hook| _ = catch_unwind(AssertUnwindSafe(|| hook(&event))));
            }
        });
        (Arc::new(move |event: &Event| _ = sender.send(event.clone())), Self(done.into()))
    }

    pub async fn catch_up(self) {
        let _ = tokio::task::spawn_blocking(move || self.0.into_inner().recv_timeout(GRACE)).await;
    }
}
