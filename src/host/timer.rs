//! A timer that can be paused.

use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep};

/// Waits out `time`, not counting while `pauses` has said true more often than false.
pub(super) async fn wait(mut time: Duration, pauses: Option<UnboundedReceiver<bool>>) {
    if time.is_zero() {
        return;
    }
    let (mut pauses, mut held) = (futures::stream::iter(pauses).flatten(), 0);
    loop {
        let start = Instant::now();
        tokio::select! {
            biased;
            Some(is_paused) = pauses.next() => {
                if held == 0 {
                    time = time.saturating_sub(start.elapsed());
                }
                held += if is_paused { 1 } else { -1 };
            }
            () = sleep(time), if held == 0 => return,
            else => held = 0,
        }
    }
}
