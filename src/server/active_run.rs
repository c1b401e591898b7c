//! The live state of a run that this server is running: the running steps, streamed text and open questions, none of
//! which are in its journal yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::flow::path_text::remove_within;
use crate::interpret::{Event, Question, StepId};
use crate::journal::{Journal, now_ms};
use crate::run::Options;

#[derive(Default)]
pub(super) struct ActiveRun {
    pub state: Mutex<State>,
    pub cancel: Notify,
    /// True once the run has stopped. Subscribers are also woken at every change of `state`.
    pub has_stopped: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct State {
    pub journal: Option<Arc<Journal>>,
    /// The steps that are running, by path.
    pub running: BTreeMap<String, Running>,
    /// The questions of branches that have parked, by id.
    pub questions: IndexMap<String, Question>,
    /// The ids of the questions that have been answered since the run last read its journal.
    pub answered: Vec<String>,
    pub is_cancelled: bool,
}

/// A step that has started and not ended.
pub(super) struct Running {
    pub step: StepId,
    /// When the step started, in milliseconds since 1970.
    pub started: u64,
    /// The text so far of the reply that is being streamed. `replies` counts the replies and retries before it.
    pub text: String,
    pub replies: usize,
}

impl ActiveRun {
    /// Sets `options` so that the run reports its events and questions here, and can be cancelled from here.
    pub fn attach(self: &Arc<Self>, options: &mut Options) {
        let (watching, asked, cancelled) = (self.clone(), self.clone(), self.clone());
        options.watchers.push(Arc::new(move |event| watching.change(|state| state.observe(event))));
        options.question_handler.person = Some(Arc::new(move |question| {
            asked.change(|state| state.ask(question));
            std::future::ready(None).boxed()
        }));
        options.cancel = Some(async move { cancelled.cancel.notified().await }.boxed());
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.has_stopped.send_modify(|_| {});
        result
    }

    pub fn journal(&self) -> Option<Arc<Journal>> {
        self.state.lock().journal.clone()
    }

    pub fn questions(&self) -> Vec<Question> {
        self.state.lock().questions.values().cloned().collect()
    }

    pub async fn stopped(&self) {
        let _ = self.has_stopped.subscribe().wait_for(|has_stopped| *has_stopped).await;
    }
}

impl State {
    fn ask(&mut self, question: Question) {
        if !self.answered.contains(&question.id) {
            self.questions.insert(question.id.clone(), question);
        }
    }

    fn observe(&mut self, event: &Event) {
        match event {
            Event::Started(step) => {
                let running = Running { step: step.clone(), started: now_ms(), text: String::new(), replies: 0 };
                self.running.insert(step.path.to_string(), running);
            }
            Event::Skipped(step) => _ = self.running.remove(&step.path.to_string()),
            // The steps beneath a finished one are removed too: any that still ran were cancelled.
            Event::Finished(step) => remove_within(&mut self.running, &step.id.path.to_string()),
            Event::Text { path, text } => {
                if let Some(running) = self.running.get_mut(&path.to_string()) {
                    running.text += text;
                }
            }
            Event::Replied { path, .. } | Event::Retrying { path, .. } => {
                if let Some(running) = self.running.get_mut(&path.to_string()) {
                    (running.text, running.replies) = (String::new(), running.replies + 1);
                }
            }
            _ => {}
        }
    }
}
