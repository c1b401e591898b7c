//! Each line of tests/cases/expressions.txt, with its value or its error.

use nestflow::flow::value;
use nestflow::{Error, Registry, execute};
use serde_json::json;

use crate::support::snapshot;

#[test]
fn each_line_gives_its_snapshot() {
    let user = json!({ "name": "Ada", "age": 36, "tags": ["a", "b"] });
    let input = json!({ "user": user, "score": "0.1", "nothing": null, "json": "```json\n{\"stars\": 4}\n```" });
    let lines = include_str!("../cases/expressions.txt").lines().map(|expression| {
        let outcome =
            match execute(&value(format!("{{{{ {expression} }}}}")), &Registry::new()).input(&input).blocking() {
                Ok(run) => format!("{:?}", run.value),
                Err(Error::Invalid(mistakes)) => format!("refused: {}", mistakes[0].message),
                Err(error) => format!("failed: {}", error.run().unwrap().failure.as_ref().unwrap().message),
            };
        format!("{expression}\n    {outcome}\n")
    });
    snapshot("expressions", "expressions", &lines.collect::<String>());
}
