//! Snapshot tests: the expected trace of each case, stored beside the test file in `NAME.test.snap`.

use std::io::Write;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::{Case, diff};
use crate::data::text::escape_controls;
use crate::run::Run;
use crate::source::{Diagnostic, read_text};

const HEADER: &str = "# nestflow snapshots, format 1";

pub(crate) struct Snapshots {
    file: PathBuf,
    /// The stored traces, keyed by case name.
    traces: IndexMap<String, String>,
    is_changed: bool,
}

impl Snapshots {
    pub fn beside(test_file: &Path) -> Result<Self, String> {
        let file = test_file.with_extension("snap");
        let text = if file.exists() { read_text(&file)? } else { String::new() };
        let mut lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
        if lines.next().is_some_and(|first| first != HEADER) {
            return Err(format!("{} does not start with `{HEADER}`; delete it, and run with --update", file.display()));
        }
        let mut traces = IndexMap::<String, String>::new();
        for line in lines {
            if let Some(name) = line.strip_prefix("## ") {
                traces.insert(name.into(), String::new());
            } else if let Some((_, trace)) = traces.last_mut() {
                trace.extend([line, "\n"]);
            }
        }
        Ok(Self { file, traces, is_changed: false })
    }

    pub fn compare(&self, case: &Case, run: &Run) -> Option<Diagnostic> {
        let trace = trace(run);
        let mut failure = match self.traces.get(&case.name) {
            Some(kept) if *kept == trace => return None,
            Some(kept) => case.failure(format!("the trace differs from its snapshot\n{}", diff(kept, &trace))),
            None => case.failure(format!("this case has no snapshot yet. Its trace is:\n{}", trace.trim_end())),
        };
        failure.help("if that is right, accept it with --update".to_owned());
        Some(failure)
    }

    /// Stores the trace of `run` as the case's snapshot, and returns whether the snapshot changed.
    pub fn update(&mut self, case: &Case, run: &Run) -> bool {
        let trace = trace(run);
        let is_changed = self.traces.insert(case.name.clone(), trace.clone()) != Some(trace);
        self.is_changed |= is_changed;
        is_changed
    }

    /// Writes the snapshots of `cases`, in their order, and drops all others. The file is replaced atomically.
    pub fn write(self, cases: &[Case]) -> Result<(), String> {
        let kept: Vec<_> = cases
            .iter()
            .filter(|case| case.has_snapshot)
            .filter_map(|case| self.traces.get_key_value(&case.name))
            .collect();
        if !self.is_changed && kept.len() == self.traces.len() {
            return Ok(());
        }
        let store = || {
            if kept.is_empty() {
                return std::fs::remove_file(&self.file);
            }
            let draft = self.file.with_extension("snap.new");
            let mut out = std::io::BufWriter::new(std::fs::File::create(&draft)?);
            writeln!(out, "{HEADER}")?;
            kept.iter().try_for_each(|(name, trace)| write!(out, "\n## {name}\n{trace}"))?;
            out.flush()?;
            std::fs::rename(draft, &self.file)
        };
        store().map_err(|error| format!("cannot write {}: {error}", self.file.display()))
    }
}

/// The run's trace as it is stored. Lines are indented, so that none looks like a heading, and have no trailing space
/// that an editor might trim.
fn trace(run: &Run) -> String {
    let text = escape_controls(&run.trace());
    text.lines().map(str::trim_end).filter(|line| !line.is_empty()).map(|line| format!("  {line}\n")).collect()
}
