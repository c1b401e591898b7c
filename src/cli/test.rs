//! The `test` command: runs the cases of test files, compares snapshots, and reports the nodes that no case reached.

use std::path::PathBuf;
use std::time::Instant;

use console::style;

use super::{Exit, Outcome, output, run};
use crate::data::text::{count, escape_controls};
use crate::suite::{CaseReport, FileReport, Tests};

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

pub(super) async fn test(arguments: Test) -> Outcome {
    // Dropping the work ends the commands that a case has started.
    tokio::select! {
        outcome = all(&arguments) => outcome,
        () = run::interrupted() => Ok(Exit::Failed),
    }
}

async fn all(arguments: &Test) -> Outcome {
    let start = Instant::now();
    let tests = Tests::new(&arguments.paths).update_snapshots(arguments.update);
    let report = arguments.filter.iter().fold(tests, Tests::filter).run_with(print_file).await?;
    if let Some(file) = &arguments.junit {
        let written =
            std::fs::create_dir_all(file.with_file_name("")).and_then(|()| std::fs::write(file, report.to_junit()));
        written.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    output::diagnostics(&report.unreached);
    output::text(format!("{} ({})", report.summary(), output::duration(start.elapsed())));
    Ok(match () {
        () if report.files_not_run() > 0 => Exit::Refused,
        () if !report.is_success() || arguments.all_branches && !report.unreached.is_empty() => Exit::Failed,
        () => Exit::Succeeded,
    })
}

fn print_file(FileReport { path, cases }: &FileReport) {
    let Ok(cases) = cases.as_ref().inspect_err(|errors| output::diagnostics(errors)) else { return };
    for case in cases.iter().filter(|case| !case.has_passed()) {
        output::text(format!("{} {}: {}", style("FAIL").red().bold(), path.display(), escape_controls(&case.name)));
        output::text(case.failures.render(console::colors_enabled()) + "\n");
    }
    if !cases.is_empty() && cases.iter().all(CaseReport::has_passed) {
        output::text(format!("{}   {}: {}", style("ok").green(), path.display(), count(cases.len() as u64, "case")));
    }
}
