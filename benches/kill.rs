//! Kills wide, nested runs with SIGKILL at random moments, and resumes them. It fails if anything stored is lost or
//! done again. The endpoint gives each request a reply of its own, so a repeat cannot pass for the first call.

mod support;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use support::{Endpoint, binary, command};

const KILLS: usize = 200;
/// Each process is killed at a moment drawn evenly from its start to this.
const LATEST_MS: u64 = 400;
const ITEMS: usize = 24;
/// For each item: a draft, three parts of two samples each, a dag of four, two attempts, and the last.
const CALLS: usize = ITEMS * 14;

fn flow() -> Value {
    let call =
        |name: &str, ms: u64| json!({ "agent": "llm", "input": format!("[call={{{{ steps.id }}}}.{name}] [ms={ms}]") });
    let task = |name: &str, ms, after: &[&str]| json!({ "agent": "sequence", "name": name, "input": [call(name, ms)], "depends_on": after });
    let best = json!({ "agent": "bestOf", "score": "1", "input": [call("{{ item }}1", 10), call("{{ item }}2", 30)] });
    let item = json!({ "agent": "sequence", "input": [
        { "agent": "value", "name": "id", "with": "{{ item }}" },
        call("draft", 20),
        { "agent": "parallel", "input": [
            { "agent": "forEach", "over": "['x', 'y', 'z']", "input": best },
            { "agent": "dag", "input": [task("a", 5, &[]), task("b", 25, &["a"]), task("c", 15, &["a"]), task("d", 5, &["b", "c"])] },
            { "agent": "optimize", "until": "attempt.number > 0", "input": call("try{{ attempt.number }}", 20) },
        ] },
        { "agent": "parallel", "input": [{ "agent": "value", "with": "{{ previous }}" }, { "agent": "note", "input": "{{ steps.id }}" }, call("last", 10)] },
    ] });
    json!({
        "functions": { "note": { "command": ["sh", "-c", "echo \"$(cat)\" >> notes.txt"] } },
        "flow": { "agent": "forEach", "over": format!("range({ITEMS})"), "concurrency": 6, "input": item },
    })
}

#[derive(Debug, Default)]
struct Totals {
    kills: usize,
    runs: usize,
    calls: usize,
    /// Sent again because a kill came while they were in flight.
    repeated_in_flight: usize,
    functions_asked_about: usize,
}

/// The `<NAME#SERIAL>` replies in `text`, by name.
fn replies(text: &str) -> impl Iterator<Item = (String, String)> {
    let found = text.split('<').filter_map(|part| part.split_once('>')?.0.split_once('#'));
    found.map(|(name, serial)| (name.into(), serial.into()))
}

/// Sees one run to its end through however many kills.
fn survive(folder: &Path, endpoint: &Endpoint, totals: &mut Totals) {
    let nestflow = || command(binary(), folder, endpoint);
    std::fs::write(folder.join("flow.json"), flow().to_string()).unwrap();
    // A reply is settled once the journal has been seen to hold it, or another request has quoted it.
    let (mut settled, mut sent, mut asked_about) = (HashMap::new(), 0, HashMap::new());
    let mut shown = Value::Null;
    while shown["status"] != "succeeded" {
        let mut next = nestflow();
        next.args(if shown.is_null() { &["run", "flow.json", "--run-id", "r"][..] } else { &["resume", "r"] });
        if let Some(id) = shown["waiting"][0]["id"].as_str() {
            next.args(["--request", id, "--approve"]);
            asked_about.insert(id.to_owned(), shown["waiting"][0]["value"].as_str().unwrap().to_owned());
        }
        let errors = File::create(folder.join("stderr.txt")).unwrap();
        let mut child = next.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors).spawn().unwrap();
        if totals.kills < KILLS {
            std::thread::sleep(Duration::from_micros(fastrand::u64(..LATEST_MS * 1000)));
            child.kill().unwrap();
        }
        let code = child.wait().unwrap().code();
        assert!(matches!(code, None | Some(0 | 3)), "{:?}", std::fs::read_to_string(folder.join("stderr.txt")));
        totals.kills += usize::from(code.is_none());

        let requests = endpoint.take_named_calls();
        for (name, _) in &requests {
            assert!(!settled.contains_key(name), "{name} was asked for again");
        }
        sent += requests.len();
        settled.extend(
            requests
                .iter()
                .flat_map(|(_, body)| replies(body))
                .filter(|(name, _)| !settled.contains_key(name))
                .collect::<Vec<_>>(),
        );
        shown = serde_json::from_slice(&nestflow().args(["show", "r", "--json"]).output().unwrap().stdout)
            .unwrap_or_default();
        let scenes = shown["tree"].as_array().into_iter().flatten();
        let stored: HashMap<_, _> =
            scenes.filter_map(|scene| scene["reply"]["text"].as_str()).flat_map(replies).collect();
        assert!(settled.iter().all(|(name, serial)| stored.get(name) == Some(serial)), "a reply was lost");
        settled = stored;
    }
    assert_eq!(settled.len(), CALLS);
    let output: HashSet<_> = replies(&shown["output"].to_string()).collect();
    assert!(
        output.len() == ITEMS * 6 && output.iter().all(|(name, serial)| settled[name] == *serial),
        "the result is wrong"
    );
    let notes = std::fs::read_to_string(folder.join("notes.txt")).unwrap();
    for item in (0..ITEMS).map(|item| item.to_string()) {
        let allowed = 1 + asked_about.values().filter(|argument| **argument == item).count();
        assert!(
            (1..=allowed).contains(&notes.lines().filter(|line| *line == item).count()),
            "the function ran unasked for {item}"
        );
    }
    totals.runs += 1;
    totals.calls += CALLS;
    totals.repeated_in_flight += sent - CALLS;
    totals.functions_asked_about += asked_about.len();
}

fn main() {
    let (endpoint, mut totals) = (Endpoint::start(), Totals::default());
    while totals.kills < KILLS {
        survive(tempfile::tempdir().unwrap().path(), &endpoint, &mut totals);
    }
    println!("Nothing stored was lost or repeated. {totals:#?}");
}
