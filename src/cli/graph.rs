//! The `graph` command: draws a flow or a stored run as text, Mermaid, DOT, SVG or PNG.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{CliError, Exit, Outcome, output};
use crate::check::tree_for_drawing;
use crate::journal::Store;
use crate::load::load;
use crate::registry::Registry;
use crate::render::Diagram;
use crate::run::Job;
use crate::run::Trace;

#[derive(Args)]
pub(super) struct Arguments {
    /// A flow file, or patterns/NAME
    #[arg(required_unless_present = "run")]
    flow: Option<PathBuf>,
    /// A file of agents and functions for the flow
    #[arg(long, value_name = "FILE")]
    agents: Vec<PathBuf>,
    /// Draw this stored run in place of a flow
    #[arg(long, value_name = "ID", conflicts_with_all = ["flow", "agents"])]
    run: Option<String>,
    /// [default: what the name of --out ends in, else text]
    #[arg(long, short)]
    format: Option<Format>,
    /// Write to this file: .txt, .mmd, .dot, .svg or .png
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    #[value(alias = "txt")]
    Text,
    #[value(alias = "mmd")]
    Mermaid,
    #[value(alias = "gv")]
    Dot,
    Svg,
    Png,
}

pub(super) fn draw(arguments: &Arguments, store: &Store) -> Outcome {
    let format = match (arguments.format, &arguments.out) {
        (Some(format), _) => format,
        (None, None) => Format::Text,
        (None, Some(out)) => {
            Format::from_str(&out.extension().unwrap_or_default().to_string_lossy(), true).map_err(|_| {
                format!("{} ends in none of .txt, .mmd, .dot, .svg and .png, so give --format", out.display())
            })?
        }
    };
    if format == Format::Png && arguments.out.is_none() && std::io::stdout().is_terminal() {
        return Err("a PNG is not for the terminal: give --out FILE".to_owned().into());
    }
    let trace = arguments.run.as_ref().map(|id| Trace::read(store, id)).transpose()?;
    let job = match &trace {
        Some(trace) => Job::of(&trace.journal_state).map_err(|cause| match trace.journal_state.setup.job {
            Some(_) => cause,
            None => {
                "a Rust program started this run, so its flow is not stored; `nestflow show` lists its steps".into()
            }
        })?,
        None => Job::new(&arguments.flow.clone().unwrap_or_default(), &arguments.agents)?,
    };
    if job.batch.is_some() {
        return Err("this run is a batch, which stores no steps to draw; `--out` has its rows".to_owned().into());
    }
    let (diagram, exit) = diagram(&job)?;
    let diagram = trace.iter().fold(diagram, Diagram::with_run);
    let bytes = match format {
        Format::Text => diagram.to_text().into_bytes(),
        Format::Mermaid => diagram.to_mermaid().into_bytes(),
        Format::Dot => diagram.to_dot().into_bytes(),
        Format::Svg => diagram.to_svg()?.into_bytes(),
        #[cfg(feature = "pictures")]
        Format::Png => diagram.to_png()?,
        #[cfg(not(feature = "pictures"))]
        Format::Png => {
            return Err("this build draws no PNG: build nestflow with the feature `pictures`".to_owned().into());
        }
    };
    let (name, written) = match &arguments.out {
        Some(out) => (out.display().to_string(), std::fs::write(out, bytes)),
        None => ("the picture".into(), std::io::stdout().write_all(&bytes)),
    };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write {name}: {error}").into())
        }
        _ => Ok(exit),
    }
}

/// A flow with mistakes is drawn too, as far as it loads, and they are reported.
fn diagram(job: &Job) -> Result<(Diagram, Exit), CliError> {
    match job.check(Registry::new()) {
        Ok((_, checked)) => Ok((checked.diagram(), Exit::Succeeded)),
        Err(problems) => {
            let (Ok(loaded), Ok((registry, _))) = (load(&job.flow), job.registry(Registry::new())) else {
                return Err(problems.into());
            };
            output::diagnostics(&problems);
            Ok((Diagram::of(&tree_for_drawing(&loaded.flow, &registry)), Exit::Refused))
        }
    }
}
