//! The results of running test files.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::data::text::count;
use crate::source::Diagnostics;

/// The results of [`Tests::run`](super::Tests::run). It displays as each failure, and then a summary.
#[derive(Debug, Default)]
#[non_exhaustive]
#[must_use = "a case that failed is found only here"]
pub struct TestReport {
    /// The results of each test file.
    pub files: Vec<FileReport>,
    /// A warning for each node that no case reached.
    pub unreached: Diagnostics,
}

/// The results of one test file.
#[derive(Debug)]
#[non_exhaustive]
pub struct FileReport {
    /// The test file.
    pub path: PathBuf,
    /// The result of each case, or the errors that kept the file from running.
    pub cases: Result<Vec<CaseReport>, Diagnostics>,
}

/// The result of one test case.
#[derive(Debug)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case's `name`.
    pub name: String,
    /// How long it took.
    pub time: Duration,
    /// The expectations that it did not meet.
    pub failures: Diagnostics,
    /// Whether its snapshot was written or changed.
    pub has_new_snapshot: bool,
}

impl CaseReport {
    /// Whether it met every expectation.
    pub fn has_passed(&self) -> bool {
        self.failures.is_empty()
    }
}

impl TestReport {
    /// The cases that ran, of all files.
    pub fn cases(&self) -> impl Iterator<Item = &CaseReport> {
        self.files.iter().flat_map(|file| &file.cases).flatten()
    }

    /// Whether every file ran and every case passed.
    pub fn is_success(&self) -> bool {
        self.files_not_run() == 0 && self.cases().all(CaseReport::has_passed)
    }

    pub(crate) fn files_not_run(&self) -> usize {
        self.files.iter().filter(|file| file.cases.is_err()).count()
    }

    /// One line, such as `7 passed, 1 failed, 2 nodes not reached`.
    pub fn summary(&self) -> String {
        let passed = self.cases().filter(|case| case.has_passed()).count();
        let notes = [
            (self.files_not_run(), "file", "not run"),
            (self.unreached.len(), "node", "not reached"),
            (self.cases().filter(|case| case.has_new_snapshot).count(), "snapshot", "updated"),
        ];
        let notes = notes.iter().filter(|(number, ..)| *number > 0);
        let notes = notes.map(|(number, noun, what)| format!(", {} {what}", count(*number as u64, noun)));
        format!("{passed} passed, {} failed{}", self.cases().count() - passed, String::from_iter(notes))
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for FileReport { path, cases } in &self.files {
            cases.as_ref().err().map_or(Ok(()), |errors| writeln!(f, "{errors}\n"))?;
            for case in cases.iter().flatten().filter(|case| !case.has_passed()) {
                writeln!(f, "FAIL {}: {}\n{}\n", path.display(), case.name, case.failures)?;
            }
        }
        f.write_str(&self.summary())
    }
}
