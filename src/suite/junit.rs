//! Writes test results as JUnit XML, which CI services display.

use std::fmt::Write;
use std::time::Duration;

use super::{FileReport, TestReport};
use crate::data::text::escape_controls;

impl TestReport {
    /// The results as JUnit XML.
    pub fn to_junit(&self) -> String {
        xml(&self.files)
    }
}

fn xml(files: &[FileReport]) -> String {
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"nestflow\">\n".to_owned();
    for FileReport { path, cases } in files {
        let file = &path.display().to_string();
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
