//! Rate limiting for one endpoint. It applies the user's limits on concurrency, requests and tokens, and learns a
//! further limit from the endpoint's rate-limit errors.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::flow::ProviderSpec;

/// The learnt limit is a number of requests in this time.
const WINDOW: Duration = Duration::from_secs(1);
/// The default limit on requests in flight. It stays well below the usual limit of 1,024 open files for a process.
const DEFAULT_CONCURRENCY: u64 = 512;

/// Decides when each request to one endpoint may start.
#[derive(Default)]
pub(crate) struct Limiter {
    state: Mutex<State>,
    /// Callers queue on this lock, so they start in order and only the first one waits on a timer.
    queue: tokio::sync::Mutex<()>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    limits: ProviderSpec,
    /// No request starts before this time.
    paused_until: Option<Instant>,
    in_flight: u64,
    answered: u64,
    window: Window,
    /// The learnt limit on requests in a window. It is `None` until the first rate-limit error.
    allowance: Option<u64>,
    /// How many windows have used the whole allowance since the last rate-limit error.
    clean_windows: u32,
}

/// The requests sent, and the rate-limit errors received, in the current `WINDOW`.
#[derive(Default)]
struct Window {
    start: Option<Instant>,
    sent: u64,
    refused: u64,
}

/// Permission to send one request. The request counts as in flight until this is dropped.
pub(crate) struct Permit<'a>(&'a Limiter);

impl Limiter {
    /// The limiter for `address`, which all runs in this process share.
    pub(super) fn shared(address: &str) -> Arc<Self> {
        static ALL: LazyLock<Mutex<HashMap<String, Arc<Limiter>>>> = LazyLock::new(Mutex::default);
        ALL.lock().entry(address.into()).or_default().clone()
    }

    /// The user's `limits`, if any, replace earlier ones.
    pub(super) fn limited_by(self: Arc<Self>, limits: Option<&ProviderSpec>) -> Arc<Self> {
        if let Some(limits) = limits {
            self.state.lock().limits = limits.clone();
        }
        self
    }

    /// Waits until a request of about `tokens` may start.
    pub async fn admit(&self, tokens: u64) -> Permit<'_> {
        let _turn = self.queue.lock().await;
        loop {
            let admitted = self.state.lock().admit(Instant::now(), tokens);
            match admitted {
                Ok(()) => return Permit(self),
                Err(Some(time)) => tokio::time::sleep_until(time).await,
                Err(None) => self.freed.notified().await,
            }
        }
    }

    /// Holds back all new requests for `wait`, because the endpoint has said that its rate limit is used up.
    pub(super) fn pause_for(&self, wait: Duration) {
        let mut state = self.state.lock();
        state.paused_until = state.paused_until.max(Some(Instant::now() + wait));
    }

    /// How many requests the endpoint has answered. While this grows, a rate-limited request is only losing to other
    /// requests, and is worth retrying.
    pub fn answered(&self) -> u64 {
        self.state.lock().answered
    }
}

impl State {
    /// Admits a request, or returns the time to wait until. `Err(None)` means to wait until another request ends.
    fn admit(&mut self, now: Instant, tokens: u64) -> Result<(), Option<Instant>> {
        if self.paused_until.is_some_and(|time| now < time) {
            return Err(self.paused_until);
        }
        if self.in_flight >= self.limits.concurrency.unwrap_or(DEFAULT_CONCURRENCY) {
            return Err(None);
        }
        let window_end = self.window.start.map_or(now, |start| start + WINDOW);
        if now >= window_end {
            self.learn();
            self.window = Window { start: Some(now), ..Window::default() };
        } else if self.allowance.is_some_and(|max| self.window.sent >= max) {
            return Err(Some(window_end));
        }
        self.window.sent += 1;
        self.in_flight += 1;
        let shares = [
            self.limits.requests_per_minute.map(|max| 1.0 / max),
            self.limits.tokens_per_minute.map(|max| (tokens as f64 / max).min(1.0)),
        ];
        self.paused_until =
            shares.into_iter().flatten().reduce(f64::max).map(|share| now + Duration::from_secs(60).mul_f64(share));
        Ok(())
    }

    /// Adjusts the allowance when a window ends. After rate-limit errors, it becomes the number of requests that got
    /// through. After a full window without any, it grows, by steps that double.
    fn learn(&mut self) {
        let Window { sent, refused, .. } = self.window;
        if refused > 0 {
            self.allowance = Some(sent.saturating_sub(refused).max(1));
            self.clean_windows = 0;
        } else if let Some(allowance) = self.allowance.filter(|allowance| sent >= *allowance) {
            self.allowance = Some(allowance + (allowance.div_ceil(16) << self.clean_windows.min(4)));
            self.clean_windows += 1;
        }
    }
}

impl Permit<'_> {
    /// Records that the request was answered. `extra_tokens` is how many tokens it used beyond its estimate, which delays
    /// later requests under a limit on tokens.
    pub fn answered(self, extra_tokens: u64) {
        let mut state = self.0.state.lock();
        state.answered += 1;
        if let Some(max) = state.limits.tokens_per_minute {
            let debt = Duration::from_secs(60).mul_f64((extra_tokens as f64 / max).min(1.0));
            state.paused_until = Some(state.paused_until.unwrap_or_else(Instant::now) + debt);
        }
    }

    /// Records that the request got a rate-limit error, and holds back all new requests for `wait`.
    pub fn refused(self, wait: Duration) {
        self.0.pause_for(wait);
        self.0.state.lock().window.refused += 1;
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.state.lock().in_flight -= 1;
        self.0.freed.notify_one();
    }
}
