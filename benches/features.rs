//! Each feature through the command line and the library, at a usual size and at ten times it.

mod support;

use std::path::Path;
use std::time::Instant;

use futures::StreamExt;
use nestflow::{Cache, Flow, Registry, Store, execute};
use serde_json::{Value, json};
use support::{Endpoint, binary, command, measure};

struct Feature {
    name: &'static str,
    size: usize,
    /// Writes the files for a size.
    prepare: fn(&Path, usize),
    /// The commands, of which the last is timed.
    commands: &'static [&'static str],
    /// Whether flow.json is also timed through `execute`.
    in_library: bool,
}

const RUN: &[&str] = &["run flow.json --input-file input.json"];

#[rustfmt::skip]
const FEATURES: &[Feature] = &[
    Feature { name: "check JSON, nodes", size: 10_000, prepare: steps, commands: &["check flow.json"], in_library: false },
    Feature { name: "check YAML, nodes", size: 10_000, prepare: steps_in_yaml, commands: &["check flow.yaml"], in_library: false },
    Feature { name: "graph as text, nodes", size: 10_000, prepare: steps, commands: &["graph flow.json"], in_library: false },
    Feature { name: "model calls", size: 2_000, prepare: calls, commands: RUN, in_library: true },
    Feature { name: "calls under a budget", size: 2_000, prepare: budgeted, commands: RUN, in_library: true },
    Feature { name: "cache hits", size: 2_000, prepare: calls, commands: &["run flow.json --input-file input.json --cache"; 2], in_library: true },
    Feature { name: "large value through 10 steps, MB", size: 1, prepare: large, commands: RUN, in_library: true },
    Feature { name: "tool loops of 10 rounds", size: 50, prepare: tools, commands: RUN, in_library: true },
    Feature { name: "streamed words", size: 10_000, prepare: words, commands: &[], in_library: true },
    Feature { name: "Python postprocessors", size: 1_000, prepare: python, commands: RUN, in_library: true },
    Feature { name: "commands", size: 200, prepare: commands, commands: RUN, in_library: true },
    Feature { name: "resume, effects", size: 10_000, prepare: parked, commands: &["run flow.json --input-file input.json --run-id r", "resume r --value yes"], in_library: false },
    Feature { name: "show, effects", size: 10_000, prepare: calls, commands: &["run flow.json --input-file input.json --run-id r", "show r"], in_library: false },
    Feature { name: "replay, effects", size: 2_000, prepare: calls, commands: &["run flow.json --input-file input.json --record r.json", "run flow.json --input-file input.json --replay r.json"], in_library: false },
    Feature { name: "replay, equal requests", size: 2_000, prepare: equal, commands: &["run flow.json --input-file input.json --record r.json", "run flow.json --input-file input.json --replay r.json"], in_library: false },
    Feature { name: "resume a batch, rows half waiting", size: 10_000, prepare: half_waiting, commands: &["batch flow.json --rows rows.csv --out out.jsonl --run-id r", "resume r --yes"], in_library: false },
    Feature { name: "runs, stored runs", size: 10_000, prepare: stored, commands: &["runs"], in_library: false },
    Feature { name: "test, cases", size: 100, prepare: cases, commands: &["test"], in_library: false },
    Feature { name: "batch, rows", size: 2_000, prepare: rows, commands: &["batch flow.json --rows rows.csv --out out.jsonl"], in_library: false },
];

fn write(folder: &Path, flow: Value, input: Value) {
    std::fs::write(folder.join("flow.json"), flow.to_string()).unwrap();
    std::fs::write(folder.join("input.json"), input.to_string()).unwrap();
}

fn items(count: usize) -> Value {
    (0..count).map(|item| format!("Ticket {item}")).collect()
}

fn each(node: Value) -> Value {
    json!({ "agent": "forEach", "input": node })
}

fn ask() -> Value {
    json!({ "agent": "llm", "input": "Answer {{ previous }}" })
}

fn steps(folder: &Path, size: usize) {
    let step = |index| json!({ "agent": "llm", "name": format!("s{index}"), "input": format!("Step {index}: {{{{ previous | upper }}}}") });
    write(folder, json!({ "agent": "sequence", "input": Value::from_iter((0..size).map(step)) }), json!(null));
}

fn steps_in_yaml(folder: &Path, size: usize) {
    let step = |index| format!("- agent: llm\n  name: s{index}\n  input: Step {index}, {{{{ previous | upper }}}}\n");
    std::fs::write(
        folder.join("flow.yaml"),
        "agent: sequence\ninput:\n".to_owned() + &String::from_iter((0..size).map(step)),
    )
    .unwrap();
}

fn calls(folder: &Path, size: usize) {
    write(folder, each(ask()), items(size));
}

fn equal(folder: &Path, size: usize) {
    write(folder, each(ask()), Value::from_iter(std::iter::repeat_n("Ticket", size)));
}

/// Every other row has spent from its budget and waits, until `--yes` lets it end.
fn half_waiting(folder: &Path, size: usize) {
    rows(folder, size);
    let gate = json!({ "agent": "value", "with": 0, "approve": true, "if": "(input.id | int) is odd" });
    let flow = json!({ "agent": "sequence", "input": [ask(), gate] });
    write(folder, json!({ "budget": { "calls": 1 }, "flow": flow }), json!(null));
}

fn budgeted(folder: &Path, size: usize) {
    write(folder, json!({ "budget": { "tokens": 1_000_000_000 }, "flow": each(ask()) }), items(size));
}

fn large(folder: &Path, size: usize) {
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(size * 1_000_000).collect();
    let step = json!({ "agent": "value", "with": { "text": "{{ previous.text }}" } });
    let steps = Value::from_iter(std::iter::repeat_n(step, 9).chain([ask()]));
    write(folder, json!({ "agent": "sequence", "input": steps }), json!({ "text": text }));
}

fn tools(folder: &Path, size: usize) {
    let flow = each(json!({ "agent": "llm", "input": "[tools=10]", "tools": ["look_up"] }));
    write(folder, json!({ "functions": { "look_up": { "builtin": "last20chars" } }, "flow": flow }), items(size));
}

fn words(folder: &Path, size: usize) {
    write(folder, json!({ "agent": "llm", "input": format!("[bytes={}]", size * 11 / 2) }), json!(null));
}

fn python(folder: &Path, size: usize) {
    std::fs::write(folder.join("func.py"), "def shout(text):\n    return text.upper()\n").unwrap();
    let flow = each(json!({ "agent": "value", "with": "{{ item }}", "postprocess": "shout" }));
    write(folder, flow, items(size));
}

fn commands(folder: &Path, size: usize) {
    write(
        folder,
        json!({ "functions": { "cat": { "command": ["cat"] } }, "flow": each(json!({ "agent": "cat" })) }),
        items(size),
    );
}

fn parked(folder: &Path, size: usize) {
    write(
        folder,
        json!({ "agent": "sequence", "input": [each(ask()), { "agent": "ask", "input": "Go on?" }] }),
        items(size),
    );
}

fn stored(folder: &Path, size: usize) {
    let flow = Flow::default();
    let (checked, store) = (nestflow::check(&flow, &Registry::new()).unwrap(), Store::new(folder.join(".nestflow")));
    (0..size).for_each(|_| drop(checked.execute().store(&store).blocking().unwrap()));
}

fn cases(folder: &Path, size: usize) {
    write(folder, each(ask()), json!(null));
    let case = |case: usize| json!({ "name": case.to_string(), "input": items(5), "expect": { "calls": 5 } });
    let file = json!({ "replies": [{ "reply": "ok" }], "cases": Value::from_iter((0..size).map(case)) });
    std::fs::write(folder.join("flow.test.json"), file.to_string()).unwrap();
}

fn rows(folder: &Path, size: usize) {
    write(folder, ask(), json!(null));
    std::fs::write(
        folder.join("rows.csv"),
        "id,text\n".to_owned() + &String::from_iter((0..size).map(|row| format!("{row},Where is it?\n"))),
    )
    .unwrap();
}

/// Seconds and megabytes of the last command.
fn through_command_line(feature: &Feature, folder: &Path, endpoint: &Endpoint) -> Option<(f64, f64)> {
    let costs = feature.commands.iter().map(|line| measure(command(binary(), folder, endpoint).args(line.split(' '))));
    let cost = costs.reduce(|_, last| last)?;
    assert_eq!(cost.code, Some(0), "{}", std::fs::read_to_string(folder.join("stderr.txt")).unwrap());
    Some((cost.wall_s, cost.memory_mb))
}

/// Seconds to load, check and run flow.json with a store.
#[tokio::main(flavor = "current_thread")]
async fn through_library(feature: &Feature, folder: &Path, endpoint: &Endpoint) -> f64 {
    let input: Value = serde_json::from_slice(&std::fs::read(folder.join("input.json")).unwrap()).unwrap();
    let (registry, cache) = (Registry::new().base_url(&endpoint.url).model("openai/gpt-5.4-mini"), Cache::memory());
    let (is_cached, mut seconds) = (feature.name.starts_with("cache"), 0.0);
    for _ in 0..=usize::from(is_cached) {
        let start = Instant::now();
        let flow = Flow::from_path(folder.join("flow.json")).unwrap();
        let mut execution = execute(&flow, &registry).input(&input).store(&Store::new(folder.join("store")));
        if is_cached {
            execution = execution.cache(&cache);
        }
        let reader = feature.name.starts_with("streamed").then(|| tokio::spawn(execution.events().count()));
        execution.await.unwrap();
        futures::future::OptionFuture::from(reader).await;
        seconds = start.elapsed().as_secs_f64();
    }
    seconds
}

fn main() {
    let endpoint = Endpoint::start();
    println!(
        "| Feature | Size | Command line, s | MB | Library, s | Ten times the size takes |\n|---|--:|--:|--:|--:|--:|"
    );
    for feature in FEATURES.iter().filter(|feature| support::is_chosen(feature.name)) {
        let mut usual = None;
        for size in [feature.size, 10 * feature.size] {
            let folder = tempfile::tempdir().unwrap();
            (feature.prepare)(folder.path(), size);
            let (seconds, memory) = through_command_line(feature, folder.path(), &endpoint).unzip();
            let library = feature.in_library.then(|| through_library(feature, folder.path(), &endpoint));
            let growth =
                usual.zip(seconds.or(library)).map(|(usual, large): (f64, f64)| format!("{:.1}×", large / usual));
            usual = seconds.or(library);
            let [seconds, library] =
                [seconds, library].map(|time| time.map_or(String::new(), |time| format!("{time:.3}")));
            let (memory, growth) = (memory.map_or(String::new(), |mb| format!("{mb:.0}")), growth.unwrap_or_default());
            println!("| {} | {size} | {seconds} | {memory} | {library} | {growth} |", feature.name);
        }
    }
}
