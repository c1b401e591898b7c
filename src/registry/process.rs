//! Runs child processes. They do not see provider keys, their output is limited in size, and cancelling one kills its
//! descendants too.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};

/// How many bytes from the end of a process's output an error message quotes.
pub const TAIL_BYTES: usize = 4000;
/// How long to keep reading after the child exits. A daemon that it left behind may hold the pipes open for ever.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The complete environment of child processes: this process's variables and those of `.env`, without provider keys.
#[derive(Debug, Clone, Default)]
pub struct ChildEnv(pub Vec<(OsString, OsString)>);

impl ChildEnv {
    /// The value of a variable.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }

    /// A command for `program` that sees these variables alone.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.0.iter().map(|(name, value)| (name, value)));
        command
    }
}

/// A running process. Dropping it before it has exited kills it and all that it started.
#[derive(Debug)]
pub struct Child {
    /// The process, for its pipes.
    pub process: Box<dyn ChildWrapper>,
    exited: bool,
}

impl Child {
    /// Starts `command` as the leader of a process group.
    pub fn spawn(command: Command) -> Result<Self, String> {
        let program = command.as_std().get_program().display().to_string();
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let process = command.spawn().map_err(|error| format!("cannot start `{program}`: {error}"))?;
        Ok(Self { process, exited: false })
    }

    /// Waits for the process itself, not for its descendants.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.process.inner_mut().wait().await?;
        self.exited = true;
        Ok(status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.exited {
            let _ = self.process.start_kill();
        }
    }
}

/// The exit status and the output of a finished process.
#[derive(Debug)]
pub struct Output {
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// The end of its standard error.
    pub stderr: String,
}

/// Runs `command` to its end with `input` on standard input.
pub async fn run(command: Command, input: &[u8]) -> Result<Output, String> {
    finish(start(command)?, input).await
}

/// Starts `command` with its three standard streams piped. Pass the child to [`finish`].
pub fn start(mut command: Command) -> Result<Child, String> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    Child::spawn(command)
}

/// Writes `input` to a child from [`start`], collects its output, and waits for it to exit.
pub async fn finish(mut child: Child, input: &[u8]) -> Result<Output, String> {
    let pipes = (child.process.stdin().take(), child.process.stdout().take(), child.process.stderr().take());
    let (Some(mut stdin), Some(stdout_pipe), Some(stderr_pipe)) = pipes else { unreachable!("all three are piped") };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let status = {
        let feed = async move {
            // A write error is ignored, since a command may exit without reading its input.
            let _ = stdin.write_all(input).await;
            Ok(())
        };
        let mut talk = std::pin::pin!(async {
            tokio::try_join!(feed, read_capped(stdout_pipe, &mut stdout), read_tail(stderr_pipe, &mut stderr))
        });
        tokio::select! {
            talked = &mut talk => match talked {
                Ok(_) => child.wait().await,
                Err(error) => Err(error),
            },
            status = child.wait() => match tokio::time::timeout(DRAIN_TIMEOUT, talk).await {
                Ok(Err(error)) => Err(error),
                _ => status,
            },
        }
    };
    let status = status.map_err(|error| error.to_string())?;
    let stdout = String::from_utf8(stdout).map_err(|error| format!("its output is not UTF-8 text: {error}"))?;
    Ok(Output { status, stdout, stderr: tail(&String::from_utf8_lossy(&stderr)).to_owned() })
}

/// The end of `text`, short enough to quote.
pub fn tail(text: &str) -> &str {
    let text = text.trim_end();
    &text[text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES))..]
}

async fn read_capped(pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) -> io::Result<()> {
    if pipe.take(OUTPUT_BYTES as u64 + 1).read_to_end(into).await? > OUTPUT_BYTES {
        return Err(too_long());
    }
    Ok(())
}

async fn read_tail(mut pipe: impl AsyncRead + Unpin, into: &mut Vec<u8>) -> io::Result<()> {
    let mut total = 0;
    loop {
        into.reserve(TAIL_BYTES);
        match pipe.read_buf(into).await? {
            0 => return Ok(()),
            read => total += read,
        }
        if total > OUTPUT_BYTES {
            return Err(too_long());
        }
        into.drain(..into.len().saturating_sub(2 * TAIL_BYTES));
    }
}

fn too_long() -> io::Error {
    io::Error::other(format!("its output is over the limit of {OUTPUT_MIB} MiB"))
}
