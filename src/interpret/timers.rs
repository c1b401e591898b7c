//! Waiting for a person does not count against a timeout.

use futures::channel::mpsc::UnboundedSender;

use super::scope::{Chain, links};

/// The clocks of the timeouts around a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timers<'a>(pub(super) Option<&'a Chain<'a, UnboundedSender<bool>>>);

/// Keeps the clocks stopped while it lives.
pub(crate) struct Pause<'a>(Timers<'a>);

impl<'a> Timers<'a> {
    pub fn pause(self) -> Pause<'a> {
        self.send(true);
        Pause(self)
    }

    fn send(self, is_paused: bool) {
        // A timer that is gone needs no word.
        links(self.0).for_each(|timer| _ = timer.unbounded_send(is_paused));
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.send(false);
    }
}
