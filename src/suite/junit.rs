//! Writes test results as JUnit XML, which CI services display.

use std::fmt::Write;
use std::time::Duration;

use crate::data::text::escape_controls;
use crate::source::Diagnostics;

/// The results of one test file.
pub(crate) struct FileReport {
    pub name: String,
    /// The result of each case, or the errors that kept the file from running.
    pub cases: Result<Vec<CaseReport>, Diagnostics>,
}

pub(crate) struct CaseReport {
    pub name: String,
    pub time: Duration,
    /// The case's failures; empty if it passed.
    pub failures: Diagnostics,
}

pub(crate) fn xml(files: &[FileReport]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"nestflow\">\n".to_owned();
    for FileReport { name: file, cases } in files {
        let (cases, kind) = match cases {
            Ok(cases) => (cases.iter().map(|case| (&case.name, case.time, &case.failures)).collect(), "failure"),
            Err(problems) => (vec![(file, Duration::ZERO, problems)], "error"),
        };
        let faulty = cases.iter().filter(|(.., failures)| !failures.is_empty()).count();
        let (failures, errors) = if kind == "error" { (0, faulty) } else { (faulty, 0) };
        let (file, tests, time) = (escaped(file), cases.len(), cases.iter().map(|case| case.1).sum::<Duration>());
        let _ = writeln!(
            xml,
            r#"  <testsuite name="{file}" tests="{tests}" failures="{failures}" errors="{errors}" time="{:.3}">"#,
            time.as_secs_f64()
        );
        for (name, time, failures) in cases {
            let (name, time) = (escaped(name), time.as_secs_f64());
            let failure = failures.first().map(|first| {
                let message = escaped(first.message.lines().next().unwrap_or_default());
                format!(r#"<{kind} message="{message}">{}</{kind}>"#, escaped(&failures.to_string()))
            });
            let _ = writeln!(
                xml,
                r#"    <testcase classname="{file}" name="{name}" time="{time:.3}">{}</testcase>"#,
                failure.unwrap_or_default()
            );
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

/// Escapes text for XML, which cannot hold most control characters, U+FFFE or U+FFFF at all.
fn escaped(text: &str) -> String {
    let text = escape_controls(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
