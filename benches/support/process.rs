//! The time and memory of a whole process, by GNU time.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use wait4::Wait4;

use super::Endpoint;

#[derive(Debug, Clone, Copy)]
pub struct Cost {
    /// The exit status.
    pub code: Option<i32>,
    pub wall_s: f64,
    pub cpu_s: f64,
    /// The peak of resident memory.
    pub memory_mb: f64,
}

/// The `nestflow` to measure: `NESTFLOW_BINARY`, or else this build's.
pub fn binary() -> PathBuf {
    std::path::absolute(std::env::var_os("NESTFLOW_BINARY").unwrap_or(env!("CARGO_BIN_EXE_nestflow").into())).unwrap()
}

/// `program` in `folder`, with none of the user's settings, and with `endpoint` as OpenAI.
pub fn command(program: impl AsRef<OsStr>, folder: &Path, endpoint: &Endpoint) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder);
    command.env("OPENAI_BASE_URL", &endpoint.url).env("OPENAI_API_KEY", "none");
    command.env("NESTFLOW_MODEL", "openai/gpt-5.4-mini");
    command
}

/// Runs a [`command`] to its end. Its standard error is left in `stderr.txt` of its folder.
pub fn measure(command: &Command) -> Cost {
    let folder = command.get_current_dir().unwrap();
    // A child of this process would report this process's memory as its own.
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["-f", "%M", "-o", "memory.txt"]).arg(command.get_program()).args(command.get_args());
    timed.current_dir(folder).env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    timed.stdin(Stdio::null()).stdout(Stdio::null()).stderr(std::fs::File::create(folder.join("stderr.txt")).unwrap());
    let start = Instant::now();
    let mut child = timed.spawn().expect("the benchmarks need GNU time at /usr/bin/time");
    let ended = child.wait4().unwrap();
    let wall_s = start.elapsed().as_secs_f64();
    let kib = std::fs::read_to_string(folder.join("memory.txt")).unwrap().lines().last().unwrap().parse::<f64>();
    let cpu_s = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    Cost { code: ended.status.code(), wall_s, cpu_s, memory_mb: kib.unwrap() / 1024.0 }
}
