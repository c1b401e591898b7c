//! [`Tests`], which runs test files for Rust programs and for `nestflow test` alike.

use std::path::{Path, PathBuf};
use std::time::Instant;

use indexmap::IndexSet;

use super::{Case, CaseReport, Coverage, FileReport, Snapshots, Suite, TestReport, test_files};
use crate::registry::Registry;
use crate::source::{Diagnostic, Diagnostics};

/// Runs `NAME.test.yaml` files offline, with their mocks, as `nestflow test` does.
#[must_use = "nothing runs until `run` is awaited"]
pub struct Tests {
    paths: Vec<PathBuf>,
    registry: Registry,
    filter: Option<String>,
    updates_snapshots: bool,
}

impl Tests {
    /// The tests at `paths`: test files, flow files that have them, or folders to search.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let paths = paths.into_iter().map(Into::into).collect();
        Self { paths, registry: Registry::new(), filter: None, updates_snapshots: false }
    }

    /// Gives the flows these agents and functions. No model is called, and a function only if a file lists it as `real`.
    pub fn registry(self, registry: &Registry) -> Self {
        Self { registry: registry.clone(), ..self }
    }

    /// Runs only the cases whose name contains `text`.
    pub fn filter(self, text: impl Into<String>) -> Self {
        Self { filter: Some(text.into()), ..self }
    }

    /// Whether to accept the traces of the cases that otherwise pass as their snapshots.
    pub fn update_snapshots(self, updates_snapshots: bool) -> Self {
        Self { updates_snapshots, ..self }
    }

    /// Runs the cases. It is an error only if there is nothing to run; a case that fails is in the report.
    pub async fn run(self) -> Result<TestReport, Diagnostics> {
        self.run_with(|_| ()).await
    }

    /// As [`Self::run`], and passes each file's results to `progress` as soon as they are known.
    pub(crate) async fn run_with(self, progress: impl Fn(&FileReport)) -> Result<TestReport, Diagnostics> {
        let files = self.paths.iter().map(|path| test_files(path)).collect::<Result<Vec<_>, _>>();
        let (mut report, mut coverage) = (TestReport::default(), Coverage::default());
        for path in files.map_err(Diagnostic::error)?.into_iter().flatten().collect::<IndexSet<_>>() {
            let cases = self.file(&path, &mut coverage).await;
            progress(report.files.push_mut(FileReport { path, cases }));
        }
        if let Some(text) = self.filter.filter(|_| report.is_success() && report.cases().next().is_none()) {
            return Err(Diagnostic::error(format!("no case's name contains `{text}`")).into());
        }
        Ok(TestReport { unreached: coverage.unreached().into(), ..report })
    }

    async fn file(&self, path: &Path, coverage: &mut Coverage) -> Result<Vec<CaseReport>, Diagnostics> {
        let suite = Suite::load(path, &self.registry)?;
        let (mut snapshots, mut reports) = (Snapshots::beside(path).map_err(Diagnostic::error)?, Vec::new());
        for case in suite.cases.iter().filter(|case| self.filter.as_ref().is_none_or(|text| case.name.contains(text))) {
            reports.push(self.case(case, &mut snapshots, coverage).await);
        }
        if self.updates_snapshots {
            snapshots.write(&suite.cases).map_err(Diagnostic::error)?;
        }
        // Coverage is checked only if every case ran and passed, since it is unknown what the others would reach.
        if self.filter.is_none() && reports.iter().all(CaseReport::has_passed) {
            coverage.expect(&suite.outline);
        }
        Ok(reports)
    }

    async fn case(&self, case: &Case, snapshots: &mut Snapshots, coverage: &mut Coverage) -> CaseReport {
        let start = Instant::now();
        let result = case.run().await;
        let (mut failures, mut has_new_snapshot) = (case.failures(&result), false);
        if let Ok(run) = &result.run {
            coverage.add(&run.steps);
            match (case.has_snapshot && failures.is_empty(), self.updates_snapshots) {
                (true, true) => has_new_snapshot = snapshots.update(case, run),
                (true, false) => failures.extend(snapshots.compare(case, run)),
                (false, _) => {}
            }
        }
        CaseReport { name: case.name.clone(), time: start.elapsed(), failures: failures.into(), has_new_snapshot }
    }
}
