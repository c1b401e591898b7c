//! `nestflow new`.

use serde_json::json;

use crate::support::{Endpoint, Folder, Response};

#[test]
fn every_listed_pattern_starts_a_project_that_passes() {
    let folder = Folder::new();
    let listing = folder.nestflow(&["new"]).exits(0).stdout;
    let names: Vec<_> = listing.lines().map(|line| line.split(' ').next().unwrap()).collect();
    let files = std::fs::read_dir("patterns").unwrap().flatten().map(|entry| entry.file_name().into_string().unwrap());
    assert_eq!(names.len(), files.filter(|name| name.ends_with(".test.yaml")).count());
    for name in names {
        folder.nestflow(&["new", name, "--pattern", name]).exits(0);
        let (flow, input) = (format!("{name}/flow.yaml"), format!("{name}/input.json"));
        assert_eq!(folder.nestflow(&["check", &flow]).exits(0).stderr, "");
        // The input is accepted, so that a model is all that the run lacks.
        folder.nestflow(&["run", &flow, "--input-file", &input]).exits(2).says("no model is given");
    }
    folder.nestflow(&["test", "--all-branches"]).exits(0);
}

#[test]
fn nothing_is_overwritten_and_nothing_spent_where_a_file_exists() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    folder.write("input.json", "mine").write("flow.json", "mine");
    folder.nestflow(&["new", ".", "--pattern", "debate"]).exits(2).says("input.json exists");
    folder.nestflow(&["new", ".", "--describe", "Anything"]).exits(2).says("flow.json exists");
    folder.nestflow(&["new", "flow.json", "--describe", "Anything"]).exits(2).says("not a folder");
    folder.nestflow(&["new", "other", "--pattern", "debat"]).exits(2).says("did you mean `debate`?");
    assert_eq!([folder.read("input.json"), folder.read("flow.json")], ["mine", "mine"]);
    assert!(!folder.path("flow.yaml").exists() && !folder.path("other").exists() && endpoint.requests().is_empty());
}

#[test]
fn a_written_flow_is_repaired_and_saved_but_not_run() {
    let wrong = json!({ "agent": "write_file", "with": { "path": "x", "content": "y" } });
    let right = json!({ "agent": "llm", "input": "Shorten: {{ input }}" });
    let endpoint = Endpoint::giving([&wrong, &right].map(|flow| Response::text(&flow.to_string())));
    let folder = Folder::new().with_server(&endpoint.url());
    folder.nestflow(&["new", "short", "--describe", "Shorten a {{ text }}"]).exits(0);
    let bodies = endpoint.bodies();
    assert_eq!(bodies.len(), 2);
    assert!(bodies[1].to_string().contains("`write_file` is not allowed here"));
    let saved: serde_json::Value = serde_json::from_str(&folder.read("short/flow.json")).unwrap();
    assert_eq!(saved, json!({ "description": "Shorten a {{ text }}", "flow": right }));
    folder.nestflow(&["check", "short/flow.json"]).exits(0);
}

#[test]
fn a_flow_that_stays_invalid_is_not_saved() {
    let endpoint = Endpoint::giving([Response::text(r#"{"agent": "nobody"}"#)]);
    let folder = Folder::new().with_server(&endpoint.url());
    folder.nestflow(&["new", "short", "--describe", "Anything"]).exits(1).says("still invalid");
    assert!(!folder.path("short").exists());
}
