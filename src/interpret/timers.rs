//! Tells the timeouts around a node what it is doing. Waiting for a person, a rate limit or a budget does not count.

use std::ops::AddAssign;

use futures::channel::mpsc::UnboundedSender;

use super::scope::{Chain, links};

/// What is under way beneath a timeout, or a change to that.
#[derive(Clone, Copy, Default)]
pub(crate) struct Activity {
    /// Open questions.
    questions: i64,
    /// Model and function calls, queued or not.
    calls: i64,
    /// Those of the calls that wait for the rate limiter or for room in a budget.
    queued: i64,
}

impl Activity {
    /// A queued call stops the clock only while no other is working, or one that hangs could never time out.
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

/// The clocks of the timeouts around a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timers<'a>(pub(super) Option<&'a Chain<'a, UnboundedSender<Activity>>>);

/// Counts as under way until it is dropped.
pub(crate) struct Ongoing<'a>(Timers<'a>, fn(i64) -> Activity);

impl<'a> Timers<'a> {
    /// A question to a person.
    pub fn pause(self) -> Ongoing<'a> {
        self.begin(|questions| Activity { questions, ..Activity::default() })
    }

    /// A call of a model or a function.
    pub fn work(self) -> Ongoing<'a> {
        self.begin(|calls| Activity { calls, ..Activity::default() })
    }

    /// A call's wait in one of our queues.
    pub fn queue(self) -> Ongoing<'a> {
        self.begin(|queued| Activity { queued, ..Activity::default() })
    }

    fn begin(self, activity: fn(i64) -> Activity) -> Ongoing<'a> {
        self.send(activity(1));
        Ongoing(self, activity)
    }

    fn send(self, change: Activity) {
        // A timer that is gone needs no word.
        links(self.0).for_each(|timer| _ = timer.unbounded_send(change));
    }
}

impl Drop for Ongoing<'_> {
    fn drop(&mut self) {
        self.0.send(self.1(-1));
    }
}
