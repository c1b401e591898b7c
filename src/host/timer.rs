//! Implements the timer of a `timeout`, which pauses while the node only waits for a person, a rate limit or a budget.

use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

use crate::interpret::Activity;

/// Waits out `time`, not counting while the sum of `changes` says that the node is only waiting.
pub(super) async fn wait(mut time: Duration, changes: Option<UnboundedReceiver<Activity>>) {
    if time.is_zero() {
        return;
    }
    let (mut changes, mut activity) = (futures::stream::iter(changes).flatten(), Activity::default());
    loop {
        let start = Instant::now();
        tokio::select! {
            biased;
            Some(change) = changes.next() => {
                if !activity.is_only_waiting() {
                    time = time.saturating_sub(start.elapsed());
                }
                activity += change;
            }
            () = sleep(time), if !activity.is_only_waiting() => return,
            else => activity = Activity::default(),
        }
    }
}
