//! Functions that are external commands. They run without a shell, and get their argument on standard input.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::FunctionRuntime;
use super::process::{self, Output, tail};
use crate::data::{Data, as_text};
use crate::expression::Template;

/// Where a process starts, and what is added to its environment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Launch {
    pub folder: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Launch {
    pub(super) fn command(
        &self,
        program: impl AsRef<OsStr>,
        runtime: &FunctionRuntime,
    ) -> Result<tokio::process::Command, String> {
        if !self.folder.is_dir() {
            return Err(format!("its folder {} does not exist", self.folder.display()));
        }
        let env = runtime.variables().expand_all(self.env.iter().map(|(name, value)| (name, value)))?;
        // Find the program's full path here. Given a bare name, the standard library would fork instead of spawning,
        // which is slow when this process uses much memory.
        let own_path = env.iter().find(|(name, _)| name == "PATH").map(|(_, path)| OsStr::new(path));
        let found = which::which_in(&program, own_path.or(runtime.env().get("PATH")), &self.folder);
        let mut command = runtime.env().command(found.as_ref().map_or(program.as_ref(), |found| found.as_os_str()));
        command.current_dir(&self.folder).envs(env);
        Ok(command)
    }
}

/// An external program, with a template for each of its command-line arguments.
pub(crate) struct Command {
    /// A name to find on `PATH`, or an absolute path.
    pub program: PathBuf,
    pub words: Vec<Template>,
    pub launch: Launch,
}

impl Command {
    /// Resolves `program` against `folder`, that of the file that names it. A bare name is left to be found on `PATH`.
    pub fn locate(program: &str, folder: &Path) -> PathBuf {
        if program.contains(std::path::is_separator) {
            folder.join(program).components().collect()
        } else {
            program.into()
        }
    }

    /// Runs the command and returns its standard output, without the final line ending.
    pub(super) async fn run(&self, argument: &Data, runtime: &FunctionRuntime) -> Result<Value, String> {
        let Output { status, mut stdout, stderr } = self.output(argument, runtime).await?;
        if !status.success() {
            let output_tail = if stderr.is_empty() { tail(&stdout) } else { &stderr };
            return Err(format!("{status}\n{output_tail}").trim_end().into());
        }
        stdout.truncate(stdout.strip_suffix("\r\n").or(stdout.strip_suffix('\n')).unwrap_or(&stdout).len());
        Ok(stdout.into())
    }

    /// Runs the command as a judge: exit status 0 passes, and the output is the reason.
    pub(super) async fn judge(&self, argument: &Data, runtime: &FunctionRuntime) -> Result<Value, String> {
        let Output { status, stdout, stderr } = self.output(argument, runtime).await?;
        let reason = format!("{}\n{stderr}", tail(&stdout));
        let reason =
            Some(reason.trim()).filter(|reason| !reason.is_empty()).map_or_else(|| status.to_string(), String::from);
        Ok(json!({ "reason": reason, "pass": status.success() }))
    }

    async fn output(&self, argument: &Data, runtime: &FunctionRuntime) -> Result<Output, String> {
        let mut command = self.launch.command(&self.program, runtime)?;
        for template in &self.words {
            let word = template.render(&|_| argument.clone())?;
            if word.starts_with('-') && template.literal_start().is_empty() {
                return Err(format!(
                    "data may not begin a word with `-`, as it would in `{}`",
                    crate::data::text::excerpt(&word, 60)
                ));
            }
            command.arg(word);
        }
        let _slot = runtime.process_slot().await;
        process::run(command, as_text(argument).as_bytes()).await
    }
}
