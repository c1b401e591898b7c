//! Offline regression tests, written in files beside their flows.
//!
//! A [`Suite`] holds the cases of one file. A case's [`Script`] mocks models, functions and people. It answers by path
//! and request alone, so any host can run the case. [`Case::run`] runs it in this process, and [`Case::failures`]
//! compares the result with what the case expects.

mod expect;
mod find;
mod format;
mod junit;
mod load;
mod local;
mod outline;
mod report;
mod rules;
mod runner;
mod script;
mod snapshot;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use find::test_files;
pub(crate) use format::schema;
pub(crate) use local::CaseResult;
pub(crate) use outline::{Coverage, Outline};
pub use report::{CaseReport, FileReport, TestReport};
pub use runner::Tests;
pub(crate) use script::Script;
pub(crate) use snapshot::Snapshots;

use crate::check::Checked;
use crate::data::Data;
use crate::source::{Diagnostic, Origin, Place};

/// A test file, and the flow that it tests.
pub(crate) struct Suite {
    pub outline: Arc<Outline>,
    pub cases: Vec<Case>,
}

/// One test case: an input, the mocks for the run, and the expected result.
pub(crate) struct Case {
    pub name: String,
    /// The flow, checked against a mock model so that it needs no API key.
    pub flow: Arc<Checked>,
    pub input: Data,
    pub script: Arc<Script>,
    /// A recording to replay instead of the script's model replies and function results.
    pub recording: Option<PathBuf>,
    pub has_snapshot: bool,
    expect: format::Expect,
    origin: Origin,
}

impl Case {
    /// A test failure that points at the case's name.
    pub fn failure(&self, message: impl Into<String>) -> Diagnostic {
        error(&self.origin, "name", message)
    }
}

/// An error at `field` of the object that was written at `origin`.
fn error(origin: &Origin, field: &str, message: impl Into<String>) -> Diagnostic {
    let place = Place::Field { origin: origin.clone(), path: String::new(), field: field.into(), word: None };
    Diagnostic::error(message).at(place)
}

/// A unified diff of the two texts.
fn diff(expected: &str, actual: &str) -> String {
    let mut config = similar::TextDiff::configure();
    config.timeout(std::time::Duration::from_secs(1));
    let lines = config.diff_lines(expected, actual).unified_diff().missing_newline_hint(false).to_string();
    format!("--- expected\n+++ actual\n{}", lines.trim_end())
}
