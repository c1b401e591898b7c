//! The command line. Standard output is the result alone; all else goes to standard error.

mod arguments;
mod batch;
mod check;
mod graph;
mod interactions;
mod logs;
#[cfg(feature = "server")]
mod mcp;
mod models;
mod new;
mod output;
mod progress;
mod questions;
mod run;
mod runs;
#[cfg(feature = "server")]
mod serve;
mod show;
#[cfg(feature = "otel")]
mod telemetry;
#[cfg(feature = "temporal")]
mod temporal;
mod test;
#[cfg(feature = "temporal")]
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::flow::Flow;
use crate::journal::Store;
use crate::run::Trace;
use crate::source::{Diagnostic, Diagnostics};
use arguments::{Arguments, Command};

#[cfg(not(feature = "temporal"))]
const NO_TEMPORAL: &str = "this build has no Temporal client: build nestflow with `--features temporal`";

/// The exit statuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Succeeded = 0,
    Failed = 1,
    /// A bad flow or usage: nothing was spent.
    Refused = 2,
    Waiting = 3,
}

/// Why a command did not start.
struct CliError(Diagnostics);

type Outcome = Result<Exit, CliError>;

impl From<Diagnostics> for CliError {
    fn from(diagnostics: Diagnostics) -> Self {
        Self(diagnostics)
    }
}

impl From<Diagnostic> for CliError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(diagnostic.into())
    }
}

impl From<String> for CliError {
    fn from(message: String) -> Self {
        Diagnostic::error(message).into()
    }
}

impl From<crate::run::Error> for CliError {
    fn from(error: crate::run::Error) -> Self {
        if let crate::run::Error::Invalid(diagnostics) = error { Self(diagnostics) } else { error.to_string().into() }
    }
}

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let _logs = logs::start(arguments.log);
    let exit = dispatch(arguments.command).unwrap_or_else(|CliError(diagnostics)| {
        output::diagnostics(&diagnostics);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command) -> Outcome {
    let store = Store::from_env();
    match command {
        #[cfg(feature = "temporal")]
        Command::Worker(arguments) => worker::serve(arguments),
        #[cfg(feature = "temporal")]
        command if command.is_on_temporal() => block_on(temporal::dispatch(command, &store)),
        #[cfg(not(feature = "temporal"))]
        command if command.is_on_temporal() => Err(NO_TEMPORAL.to_owned().into()),
        #[cfg(not(feature = "temporal"))]
        Command::Worker(_) => Err(NO_TEMPORAL.to_owned().into()),
        Command::Run(arguments) => block_on(run::start(arguments, &store)),
        Command::Resume(arguments) => block_on(run::resume(arguments, &store)),
        Command::Batch(arguments) => block_on(batch::start(arguments, &store)),
        Command::Check { flows, agents } => check::check(&flows, &agents, &store),
        Command::Models(arguments) => block_on(models::models(arguments, &store)),
        Command::Convert { flow } => check::convert(&flow),
        Command::New(arguments) => block_on(new::new(arguments)),
        Command::Test(arguments) => block_on(test::test(arguments)),
        Command::Schema { tests: true } => Ok(output::text(format!("{:#}", crate::suite::schema()))),
        Command::Schema { .. } => Ok(output::text(format!("{:#}", Flow::file_schema()))),
        Command::Graph(arguments) => graph::draw(&arguments, &store),
        Command::Runs(arguments) => runs::list(&arguments, &store),
        Command::Show { run, json, .. } => Ok(show::show(&Trace::read(&store, &run)?, json)),
        Command::Prune(arguments) => runs::prune(&arguments, &store),
        #[cfg(feature = "server")]
        Command::Serve(arguments) => serve::serve(arguments, store),
        #[cfg(feature = "server")]
        Command::Mcp(arguments) => mcp::serve(arguments, store),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "nestflow", &mut script);
            Ok(output::text(String::from_utf8_lossy(&script).trim_end()))
        }
    }
}

/// Runs `work` on a single-threaded runtime: a run computes too little to gain from more threads.
fn block_on(work: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| format!("cannot start the async runtime: {error}"))?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
