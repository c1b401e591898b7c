//! The `test` command: runs the cases of test files, compares snapshots, and reports the nodes that no case reached.

use std::path::{Path, PathBuf};
use std::time::Instant;

use console::style;

use super::{Exit, Outcome, output, run};
use crate::data::text::{count, escape_controls};
use crate::source::{Diagnostic, Diagnostics};
use crate::suite::junit::{self, CaseReport, FileReport};
use crate::suite::{Case, Coverage, Snapshots, Suite, test_files};

#[derive(clap::Args)]
pub(super) struct Test {
    /// Test files, flow files that have them, or folders to search for *.test.yaml and *.test.json
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Run only the cases whose name contains this
    #[arg(long, short = 'k', value_name = "TEXT")]
    filter: Option<String>,
    /// Accept the traces of the cases that otherwise pass as their snapshots
    #[arg(long, short)]
    update: bool,
    /// Fail if a flow has a node that no case reaches
    #[arg(long, conflicts_with = "filter")]
    all_branches: bool,
    /// Write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

struct Tester<'a> {
    arguments: &'a Test,
    coverage: Coverage,
    updated: u64,
}

pub(super) async fn test(arguments: Test) -> Outcome {
    // Dropping the work ends the commands that a case has started.
    tokio::select! {
        outcome = all(&arguments) => outcome,
        () = run::interrupted() => Ok(Exit::Failed),
    }
}

async fn all(arguments: &Test) -> Outcome {
    let start = Instant::now();
    let files = arguments.paths.iter().map(|path| test_files(path)).collect::<Result<Vec<_>, _>>()?;
    let mut tester = Tester { arguments, coverage: Coverage::default(), updated: 0 };
    let mut reports = Vec::new();
    for file in files.into_iter().flatten().collect::<indexmap::IndexSet<_>>() {
        let cases = tester.file(&file).await.inspect_err(output::diagnostics);
        reports.push(FileReport { name: file.display().to_string(), cases });
    }
    if let Some(file) = &arguments.junit {
        let written =
            std::fs::create_dir_all(file.with_file_name("")).and_then(|()| std::fs::write(file, junit::xml(&reports)));
        written.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }

    let cases = || reports.iter().flat_map(|report| &report.cases).flatten();
    let (passed, failed) = (
        cases().filter(|case| case.failures.is_empty()).count(),
        cases().filter(|case| !case.failures.is_empty()).count(),
    );
    let refused = reports.iter().filter(|report| report.cases.is_err()).count() as u64;
    if let (0, 0, Some(filter)) = (passed + failed, refused, &arguments.filter) {
        return Err(format!("no case's name contains `{filter}`").into());
    }
    let unreached = Diagnostics::from(tester.coverage.unreached());
    output::diagnostics(&unreached);
    let notes = [
        (refused, "file", "not run"),
        (unreached.len() as u64, "node", "not reached"),
        (tester.updated, "snapshot", "updated"),
    ];
    let notes =
        notes.iter().filter(|note| note.0 > 0).map(|(number, noun, what)| format!(", {} {what}", count(*number, noun)));
    let (notes, time) = (notes.collect::<String>(), output::duration(start.elapsed()));
    output::text(format!("{passed} passed, {failed} failed{notes} ({time})"));
    Ok(match () {
        () if refused > 0 => Exit::Refused,
        () if failed > 0 || arguments.all_branches && !unreached.is_empty() => Exit::Failed,
        () => Exit::Succeeded,
    })
}

impl Tester<'_> {
    async fn file(&mut self, file: &Path) -> Result<Vec<CaseReport>, Diagnostics> {
        let (suite, mut snapshots) = (Suite::load(file)?, Snapshots::beside(file).map_err(Diagnostic::error)?);
        let (filter, mut reports) = (self.arguments.filter.as_deref(), Vec::new());
        for case in suite.cases.iter().filter(|case| filter.is_none_or(|text| case.name.contains(text))) {
            let report = self.case(case, &mut snapshots).await;
            if !report.failures.is_empty() {
                output::text(format!(
                    "{} {}: {}",
                    style("FAIL").red().bold(),
                    file.display(),
                    escape_controls(&case.name)
                ));
                output::text(report.failures.render(console::colors_enabled()) + "\n");
            }
            reports.push(report);
        }
        if self.arguments.update {
            snapshots.write(&suite.cases).map_err(Diagnostic::error)?;
        }
        if !reports.is_empty() && reports.iter().all(|report| report.failures.is_empty()) {
            output::text(format!(
                "{}   {}: {}",
                style("ok").green(),
                file.display(),
                count(reports.len() as u64, "case")
            ));
            // Coverage is checked only if every case ran and passed, since it is unknown what the others would reach.
            if filter.is_none() {
                self.coverage.expect(&suite.outline);
            }
        }
        Ok(reports)
    }

    async fn case(&mut self, case: &Case, snapshots: &mut Snapshots) -> CaseReport {
        let start = Instant::now();
        let observed = case.run().await;
        let mut failures = case.failures(&observed);
        if let Ok(run) = &observed.run {
            self.coverage.add(&run.steps);
            match (case.has_snapshot && failures.is_empty(), self.arguments.update) {
                (true, true) => self.updated += u64::from(snapshots.update(case, run)),
                (true, false) => failures.extend(snapshots.compare(case, run)),
                (false, _) => {}
            }
        }
        CaseReport { name: case.name.clone(), time: start.elapsed(), failures: failures.into() }
    }
}
