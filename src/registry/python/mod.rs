//! Calls the user's Python functions in worker processes, which are reused until the run ends.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};

use super::process::{Child, ChildEnv};
use super::{FunctionRuntime, Launch};
use crate::data::Data;
use crate::limits::{OUTPUT_BYTES, OUTPUT_MIB};
use crate::model::{Env, key_variables};

/// The interpreter's name. It is looked up on `PATH`, so that an active virtual environment is used.
pub(super) const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// The pool of idle workers.
#[derive(Default)]
pub(super) struct Workers(Mutex<Vec<Worker>>);

/// A Python process that runs `worker.py` and serves calls to one file, one call at a time.
struct Worker {
    file: PathBuf,
    launch: Launch,
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
}

/// The names that a Python file defines, each function with its docstring and the schema of its parameters. The key `*`
/// means that the file has an `import *`, so any name may exist.
pub(crate) type Names = IndexMap<String, Option<(String, Arc<Value>)>>;

/// Lists the names that `file` defines, by parsing it. The file is not run.
pub(crate) fn names(file: &Path) -> Result<Names, String> {
    let mut command =
        ChildEnv(Env::default().without(&Vec::from_iter(key_variables().map(String::from)))).command(PYTHON);
    command.args(["-I", "-S", "-X", "utf8", "-c", include_str!("names.py")]).arg(file);
    let output = command.as_std_mut().output().map_err(|error| format!("cannot start `{PYTHON}`: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().into());
    }
    serde_json::from_slice(&output.stdout).map_err(|error| error.to_string())
}

/// Calls the function `name` in `file`. If the call is cancelled, its worker is killed.
pub(super) async fn call(
    file: &Path,
    name: &str,
    launch: &Launch,
    argument: &Data,
    runtime: &FunctionRuntime,
) -> Result<Value, String> {
    let _slot = runtime.process_slot().await;
    let idle = runtime.workers.0.lock().extract_if(.., |worker| worker.file == file && worker.launch == *launch).next();
    let mut worker = idle.map_or_else(|| Worker::start(file, launch, runtime), Ok)?;
    let answer = worker.exchange(&format!("{}\n", json!([file.to_string_lossy(), name, argument]))).await?;
    runtime.workers.0.lock().push(worker);
    serde_json::from_slice(&answer).map_err(|error| format!("its result is not JSON: {error}"))?
}

impl Worker {
    fn start(file: &Path, launch: &Launch, runtime: &FunctionRuntime) -> Result<Self, String> {
        let mut command = launch.command(PYTHON, runtime)?;
        command
            .args(["-B", "-X", "utf8", "-c", include_str!("worker.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = Child::spawn(command)?;
        let pipes = child.process.stdin().take().zip(child.process.stdout().take());
        let (requests, answers) = pipes.expect("both are piped");
        Ok(Self { file: file.into(), launch: launch.clone(), child, requests, answers: BufReader::new(answers) })
    }

    async fn exchange(&mut self, request: &str) -> Result<Vec<u8>, String> {
        let mut answer = Vec::new();
        // I/O errors are ignored here: a broken pipe leaves the answer without its newline, which is reported below.
        let _ = self.requests.write_all(request.as_bytes()).await;
        let _ = (&mut self.answers).take(OUTPUT_BYTES as u64 + 1).read_until(b'\n', &mut answer).await;
        if answer.len() > OUTPUT_BYTES {
            return Err(format!("its result is over the limit of {OUTPUT_MIB} MiB"));
        }
        if !answer.ends_with(b"\n") {
            let status = self.child.wait().await.map_err(|error| error.to_string())?;
            return Err(format!("Python ended in the middle of the call ({status})"));
        }
        Ok(answer)
    }
}
