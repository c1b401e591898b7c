//! The `check` command, which reports a flow's mistakes, and `convert`, which prints a flow as nestflow's JSON.

use std::path::{Path, PathBuf};

use super::{Exit, Outcome, output};
use crate::data::text::count;
use crate::journal::Store;
use crate::load::load;
use crate::model::Catalog;
use crate::registry::Registry;
use crate::render::max_calls;
use crate::run::Job;
use crate::source::{Diagnostics, Source};

pub(super) fn check(flows: &[PathBuf], agents: &[PathBuf], store: &Store) -> Outcome {
    let registry = Registry { catalog: Catalog::open(store.home())?, ..Registry::new() };
    let mut exit = Exit::Succeeded;
    for file in flows {
        match Job::new(file, agents).and_then(|job| job.check(registry.clone())) {
            Ok((_, checked)) => {
                output::diagnostics(checked.warnings());
                let calls = max_calls(&checked).map_or(String::new(), |max| match max {
                    0 => ", no model calls".into(),
                    max => format!(", at most {}", count(max, "model call")),
                });
                output::text(format!("{}: ok{calls}", file.display()));
            }
            Err(problems) => {
                output::diagnostics(&problems);
                exit = Exit::Refused;
            }
        }
    }
    Ok(exit)
}

pub(super) fn convert(file: &Path) -> Outcome {
    let loaded = load(&Source::read(file)?)?;
    let problems = Diagnostics::from(loaded.problems);
    if problems.has_errors() {
        return Err(problems.into());
    }
    output::diagnostics(&problems);
    Ok(output::text(format!("{:#}", serde_json::json!(loaded.flow))))
}
