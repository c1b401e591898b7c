//! Runs Python that a model wrote: in a sandbox, or unconfined on the host once a person has approved it.

#[cfg_attr(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")), path = "linux/mod.rs")]
mod platform;

use std::path::{MAIN_SEPARATOR, Path};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::process::Command;

use super::process::{self, ChildEnv};

/// The resources that one execution of code may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// Wall-clock time.
    pub time: Duration,
    /// Memory, in MiB.
    pub memory_mib: u64,
    /// The total that the code may write, in MiB, including files that it later deletes.
    pub written_mib: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(30), memory_mib: 1024, written_mib: 1024 }
    }
}

/// Checks that this system can enforce the whole sandbox. The error says what is missing.
pub fn available() -> Result<(), String> {
    static AVAILABLE: LazyLock<Result<(), String>> = LazyLock::new(platform::probe);
    AVAILABLE.clone()
}

/// Runs `code` in the sandbox and returns what it printed, without the final line ending.
pub async fn run(code: &str, python: &Path, limits: Limits) -> Result<String, String> {
    available()?;
    let scratch = scratch_folder()?;
    let command = platform::confined(python, scratch.path(), limits).await?;
    let place = "in the sandbox, which has no network, no child processes and no files but its own";
    execute(command, code, scratch.path(), limits, place).await
}

/// Runs `code` with the user's rights, in the working folder, and returns what it printed, without the final line
/// ending. Writing is not limited, and memory is limited only on systems that the sandbox supports.
pub async fn run_on_host(code: &str, python: &Path, limits: Limits, env: &ChildEnv) -> Result<String, String> {
    let scratch = scratch_folder()?;
    let mut command = env.command(python);
    platform::limit_heap(&mut command, limits);
    execute(command, code, scratch.path(), Limits { written_mib: u64::MAX, ..limits }, "on the host").await
}

fn scratch_folder() -> Result<tempfile::TempDir, String> {
    let mut folder = tempfile::Builder::new();
    #[cfg(unix)]
    folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    folder.prefix("nestflow-").tempdir().map_err(|error| format!("cannot make a scratch folder: {error}"))
}

async fn execute(
    mut python: Command,
    code: &str,
    scratch: &Path,
    limits: Limits,
    place: &str,
) -> Result<String, String> {
    // The code runs from a file, because only then does a traceback quote its lines.
    let script = scratch.join("main.py");
    tokio::fs::write(&script, code).await.map_err(|error| format!("cannot save the code: {error}"))?;
    python.args(["-B", "-X", "utf8"]).arg(script);
    let failed = |error| format!("the code failed: {error}");
    let child = process::start(python).map_err(failed)?;
    let overflow = platform::has_written(child.process.id(), limits.written_mib.saturating_mul(1 << 20));
    let output = tokio::select! {
        output = process::finish(child, b"") => output.map_err(failed)?,
        () = tokio::time::sleep(limits.time) => {
            return Err(format!("the code ran past its time limit of {}", humantime::format_duration(limits.time)));
        }
        () = overflow => return Err(format!("the code wrote more than its limit of {} MiB", limits.written_mib)),
    };
    if !output.status.success() {
        // Remove the scratch folder from the traceback. The model is sent the traceback, and a random name in a request
        // would defeat caching and replay.
        let traceback = output.stderr.replace(&format!("{}{MAIN_SEPARATOR}", scratch.display()), "");
        return Err(format!("the code failed ({}) {place}:\n{traceback}", output.status));
    }
    let printed = &output.stdout;
    Ok(printed.strip_suffix("\r\n").or(printed.strip_suffix('\n')).unwrap_or(printed).to_owned())
}
