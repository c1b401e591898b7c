//! The child process of a stdio MCP server. The end of its standard error is kept to explain failures.

use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, watch};

use crate::registry::process::{self, Child, TAIL_BYTES};

/// How long a failed server may take to exit and finish its standard error.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// A running server process. Dropping it kills the server and its descendants.
#[derive(Debug)]
pub(super) struct Server {
    child: Mutex<(Child, Option<ExitStatus>)>,
    stderr: watch::Receiver<Vec<u8>>,
}

impl Server {
    pub fn spawn(mut command: Command) -> Result<(Self, (ChildStdout, ChildStdin)), String> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Child::spawn(command)?;
        let pipes = (child.process.stdin().take(), child.process.stdout().take(), child.process.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr_pipe)) = pipes else { unreachable!("all three are piped") };
        let (tail, stderr) = watch::channel(Vec::new());
        tokio::spawn(keep_tail(stderr_pipe, tail));
        Ok((Self { child: Mutex::new((child, None)), stderr }, (stdout, stdin)))
    }

    /// Waits for the server to exit, then kills its descendants, which would otherwise hold its pipes open.
    pub async fn exited(&self) -> Option<ExitStatus> {
        let (child, status) = &mut *self.child.lock().await;
        if status.is_none() {
            *status = child.wait().await.ok();
            let _ = child.process.start_kill();
        }
        *status
    }

    /// Appends the server's exit status and the end of its standard error to `problem`.
    pub async fn explain(&self, mut problem: String) -> String {
        let mut stderr = self.stderr.clone();
        let ending = async {
            if let Some(status) = self.exited().await {
                problem += &format!("; it ended with {status}");
            }
            while stderr.changed().await.is_ok() {}
        };
        let _ = tokio::time::timeout(EXIT_TIMEOUT, ending).await;
        match process::tail(&String::from_utf8_lossy(&stderr.borrow())) {
            "" => problem,
            output_tail => format!("{problem}; its standard error ends:\n{output_tail}"),
        }
    }
}

async fn keep_tail(mut pipe: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut chunk = [0; TAIL_BYTES];
    while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
        tail.send_modify(|tail| {
            tail.extend_from_slice(&chunk[..read]);
            tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        });
    }
}
