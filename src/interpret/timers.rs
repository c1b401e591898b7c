//! Reports a node's activity to the enclosing timeouts, so that they pause while it waits for a person, a rate limit or
//! a budget.

use std::ops::AddAssign;

use futures::channel::mpsc::UnboundedSender;

use super::scope::{Chain, links};

/// Counts of what is in progress under a timeout, or a change to those counts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    /// Open questions.
    questions: i64,
    /// Model and function calls, queued or not.
    calls: i64,
    /// How many of `calls` are waiting for the rate limiter or for a budget reservation.
    queued: i64,
}

impl Activity {
    /// Whether the timeout should pause. Queued calls pause it only while no call is running, because otherwise a call
    /// that hangs could never time out.
    pub fn is_only_waiting(self) -> bool {
        self.questions > 0 || self.queued > 0 && self.queued >= self.calls
    }
}

impl AddAssign for Activity {
    fn add_assign(&mut self, change: Self) {
        self.questions += change.questions;
        self.calls += change.calls;
        self.queued += change.queued;
    }
}

/// The channels to the timeouts that enclose a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timers<'a>(pub(super) Option<&'a Chain<'a, UnboundedSender<Activity>>>);

/// A guard that counts an activity as in progress until it is dropped.
pub(crate) struct Ongoing<'a>(Timers<'a>, fn(i64) -> Activity);

impl<'a> Timers<'a> {
    /// Marks a question to a person as open.
    pub fn pause(self) -> Ongoing<'a> {
        self.begin(|questions| Activity { questions, ..Activity::default() })
    }

    /// Marks a model or function call as in progress.
    pub fn work(self) -> Ongoing<'a> {
        self.begin(|calls| Activity { calls, ..Activity::default() })
    }

    /// Marks a call as waiting for the rate limiter or a budget.
    pub fn queue(self) -> Ongoing<'a> {
        self.begin(|queued| Activity { queued, ..Activity::default() })
    }

    fn begin(self, activity: fn(i64) -> Activity) -> Ongoing<'a> {
        self.send(activity(1));
        Ongoing(self, activity)
    }

    fn send(self, change: Activity) {
        // Sending fails only if the timeout has already ended, which is harmless.
        links(self.0).for_each(|timer| _ = timer.unbounded_send(change));
    }
}

impl Drop for Ongoing<'_> {
    fn drop(&mut self) {
        self.0.send(self.1(-1));
    }
}
