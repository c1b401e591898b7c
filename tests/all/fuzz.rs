//! Mangled flows, expressions, replies and recordings give a result or an error, and never a panic.
//! `FUZZ_CASES` and `FUZZ_SEED` search further.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fastrand::Rng;
use nestflow::flow::{llm, value};
use nestflow::{Budget, Flow, Registry, ScriptedModel, check, execute};
use serde_json::json;

use crate::support::scripted;

#[rustfmt::skip]
const SPLINTERS: &[&str] = &[
    "{{", "}}", "[", "]", "{", "}", "\"", "'", ":", ",", "\n", "\r", "\t", " ", "- ", "&a ", "*a", "<<: ", "|", "\\", "é", "𝄞", "\0",
    "\u{feff}", "null", "-1", "0", "1e999", "0.5", "18446744073709551615", "999999999", "```", "</think>", " * ", " ** ", "[::-1]", "steps.",
];

fn files(folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(format!("{}/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut texts: Vec<_> = entries.filter_map(|entry| std::fs::read_to_string(entry.ok()?.path()).ok()).collect();
    texts.sort();
    texts
}

fn mangled(seeds: &[String], random: &mut Rng) -> String {
    let mut text = random.choice(seeds).unwrap().clone();
    let part = |text: &str, random: &mut Rng| {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        start..text.floor_char_boundary(start + random.choice([0, 1, 1, 3, 12, 60]).unwrap())
    };
    for _ in 0..random.usize(1..4) {
        let other = random.choice(seeds).unwrap();
        let patch = if random.bool() { random.choice(SPLINTERS).unwrap() } else { &other[part(other, random)] };
        text.replace_range(part(&text, random), &patch.repeat(random.choice([0, 1, 1, 1, 1, 2, 300]).unwrap()));
    }
    text
}

/// `attempt` says whether it accepted a text. Some must be accepted and some not, or the search is idle.
fn fuzz(seeds: &[String], attempt: impl AsyncFn(&str) -> bool) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |number| number.parse().unwrap());
    let (mut random, cases, mut accepted) = (Rng::with_seed(setting("FUZZ_SEED", 1)), setting("FUZZ_CASES", 1000), 0);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    for _ in 0..cases {
        let text = mangled(seeds, &mut random);
        let outcome = catch_unwind(AssertUnwindSafe(|| runtime.block_on(attempt(&text))));
        accepted += u64::from(outcome.unwrap_or_else(|_| panic!("on {text:?}")));
    }
    assert!(0 < accepted && accepted < cases, "{accepted} of {cases}");
}

#[test]
fn flow_files() {
    let flows = files("tests/cases/traces").into_iter().map(|case| {
        let flow = &case[case.find("flow:").unwrap()..];
        flow.split("\nreplies").next().unwrap().split("\nanswers").next().unwrap().to_owned()
    });
    // Those that name functions are only checked: a mangled command must not run.
    let seeds: Vec<_> = flows.chain(files("tests/cases/diagnostics")).filter(|text| !text.contains("*a")).collect();
    let registry =
        scripted(&ScriptedModel::new().on("", ["[1, 2]"])).async_function("upper", async |text: String| Ok(text));
    fuzz(&seeds, async |text| match text.parse::<Flow>().and_then(|flow| check(&flow, &registry)) {
        Ok(_) if ["command", "python", "http", "file", "mcp", "ping"].iter().any(|word| text.contains(word)) => true,
        Ok(checked) => {
            let execution = checked.execute().input([1, 2]).budget(Budget { calls: Some(20), ..Budget::default() });
            execution.cancel_on(tokio::time::sleep(Duration::from_secs(5))).await.is_ok()
        }
        Err(mistakes) => mistakes.to_string().is_empty(),
    });
}

#[test]
fn expressions() {
    let lines = include_str!("../cases/expressions.txt").lines().filter(|line| !line.contains("000000"));
    let input = json!({ "user": { "name": "Ada", "age": 36, "tags": ["a", "b"] }, "score": "0.1", "nothing": null });
    fuzz(&Vec::from_iter(lines.map(|line| format!("{{{{ {line} }}}}"))), async |text| {
        execute(&value(text), &Registry::new()).input(&input).await.map_err(|error| error.to_string()).is_ok()
    });
}

#[test]
fn structured_replies() {
    let replies =
        [r#"{"a": [1, {"b": "é"}]}"#, "<think>[x]</think>\n```json\n{\"a\": []}\n```", r#"So [sic] {"a": [2]}."#];
    let flow = llm("Go")
        .output_schema(json!({ "type": "object", "properties": { "a": { "type": "array" } }, "required": ["a"] }))
        .into();
    fuzz(&replies.map(String::from), async |text| {
        let run = execute(&flow, &scripted(&ScriptedModel::new().on("", [text]))).await;
        run.inspect(|run| assert!(run.value["a"].is_array())).is_ok()
    });
}

#[test]
fn recordings() {
    let (folder, registry) = (tempfile::tempdir().unwrap(), scripted(&ScriptedModel::new().on("", ["one\ntwo"])));
    let (flow, file) =
        (llm("First") >> [llm("Second"), nestflow::flow::call("last20chars")], folder.path().join("r.json"));
    execute(&flow, &registry).record(&file).blocking().unwrap();
    fuzz(&[std::fs::read_to_string(&file).unwrap()], async |text| {
        std::fs::write(&file, text).unwrap();
        execute(&flow, &registry).replay(&file).await.map_err(|error| error.to_string()).is_ok()
    });
}

#[test]
fn a_yaml_key_may_nest_as_deep_as_a_value() {
    let text = format!("with: {}a{}", "{".repeat(500), "}".repeat(500));
    assert!(text.parse::<Flow>().unwrap_err().to_string().contains("invalid YAML"));
}

#[test]
fn a_short_expression_may_nest_deep() {
    for source in ["(".repeat(300), format!("input{}", ".a".repeat(150)) + " or 1"] {
        assert!(execute(&value(format!("{{{{ {source} }}}}")), &Registry::new()).blocking().is_err());
    }
}
