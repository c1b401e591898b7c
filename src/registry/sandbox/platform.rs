//! The stub for systems that have no sandbox: sandboxed code is refused, and memory and writes are not limited.

use std::path::Path;

use tokio::process::Command;

use super::Limits;

const REASON: &str = "there is no sandbox on this system: it needs Linux on x86-64 or ARM64";

pub(super) fn probe() -> Result<(), String> {
    Err(REASON.into())
}

pub(super) async fn confined(_python: &Path, _scratch: &Path, _limits: Limits) -> Result<Command, String> {
    Err(REASON.into())
}

pub(super) fn limit_heap(_command: &mut Command, _limits: Limits) {}

pub(super) async fn has_written(_process: Option<u32>, _bytes: u64) {
    std::future::pending().await
}
