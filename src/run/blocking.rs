//! Waiting for a run from code that is not async.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};

/// Runs `work` to its end on a process-wide runtime, so that connections can be reused by later calls.
pub(super) fn block_on<T: Send>(work: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime can be started")
    });
    if Handle::try_current().is_err() {
        return RUNTIME.block_on(work);
    }
    // The caller is inside another Tokio runtime, where `block_on` would panic, so use a new thread.
    std::thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(work)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
