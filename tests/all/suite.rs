//! `nestflow test`.

use serde_json::json;

use crate::support::{Endpoint, Folder, Response, python, snapshot};

const ECHO: &str = "{ agent: llm, input: Say it }";

fn echo_tests(cases: &[(&str, &str)]) -> String {
    let cases: Vec<_> =
        cases.iter().map(|(name, reply)| json!({ "name": name, "replies": [{ "reply": reply }] })).collect();
    json!({ "snapshot": true, "cases": cases }).to_string()
}

/// Each file of tests/cases/suite is run as a test file, and what a user would see is its snapshot.
#[test]
fn each_case_reads_as_its_snapshot() {
    insta::glob!("../cases/suite", "*.yaml", |case| {
        let folder = Folder::new();
        folder.write("reply.yaml", std::fs::read(case.with_file_name("beside/reply.yaml")).unwrap());
        let output = folder.write("a.test.yaml", std::fs::read(case).unwrap()).nestflow(&["test"]);
        let (untimed, _) = output.stdout.rsplit_once(" (").unwrap();
        let seen = format!("exit {}\n{}{untimed}", output.code.unwrap(), output.stderr);
        snapshot("suite", case.file_stem().unwrap().to_str().unwrap(), &seen);
        assert!(!folder.path("sent").exists() && !folder.path(".nestflow").exists());
    });
}

#[test]
fn snapshots_change_only_on_request() {
    let folder = Folder::new();
    folder.write("a.yaml", ECHO).write("a.test.json", echo_tests(&[("one", "1"), ("two", "2"), ("three", "3")]));
    assert!(folder.nestflow(&["test"]).exits(1).stdout.contains("no snapshot yet"));
    assert!(folder.nestflow(&["test", "--update"]).exits(0).stdout.contains("3 snapshots updated"));
    let saved_on_windows = format!("\u{feff}{}", folder.read("a.test.snap").replace('\n', "\r\n"));
    folder.write("a.test.snap", &saved_on_windows).nestflow(&["test", "a.yaml"]).exits(0);

    folder.write("a.test.json", echo_tests(&[("one", "new"), ("two", "new")]));
    assert!(folder.nestflow(&["test"]).exits(1).stdout.contains("+  llm → \"new\""));
    assert_eq!(folder.read("a.test.snap"), saved_on_windows);
    folder.nestflow(&["test", "--update", "--filter", "two"]).exits(0);
    assert_eq!(
        folder.read("a.test.snap"),
        "# nestflow snapshots, format 1\n\n## one\n  llm → \"1\"\n\n## two\n  llm → \"new\"\n"
    );
}

#[test]
fn the_speed_of_real_functions_does_not_change_the_trace() {
    let mut fail = python("time.sleep(float(open(text).read())); sys.exit(text)");
    fail["idempotent"] = true.into();
    let branches = ["left", "right"].map(|name| json!({ "agent": "fail", "input": name }));
    let flow = json!({ "functions": { "fail": fail }, "flow": { "agent": "parallel", "input": branches } });
    let folder = Folder::new();
    folder.write("a.json", flow.to_string());
    folder.write("a.test.yaml", "{ real: fail, snapshot: true, cases: [{ name: a, expect: { error: left } }] }");
    folder.write("left", "0").write("right", "0.3").nestflow(&["test", "--update"]).exits(0);
    folder.write("left", "0.3").write("right", "0").nestflow(&["test"]).exits(0);
}

#[test]
fn a_recording_answers_a_case_with_no_server_and_no_settings() {
    let endpoint = Endpoint::giving([Response::text("Paris")]);
    let folder = Folder::new().with_server(&endpoint.url());
    let flow = |question: &str| json!({ "agent": "llm", "input": question });
    folder.run(&flow("The capital of {{ input }}?"), &["--input", "France", "--record", "france.json"]).exits(0);

    let elsewhere = Folder::new();
    elsewhere.write("t/flow.json", folder.read("flow.json")).write("t/france.json", folder.read("france.json"));
    let tests = "cases: [{ name: a, input: France, recording: france.json, expect: { output: Paris, calls: 1 } }]";
    elsewhere.write("t/flow.test.yaml", tests).nestflow(&["test"]).exits(0);
    let output =
        elsewhere.write("t/flow.json", flow("A city of {{ input }}?").to_string()).nestflow(&["test"]).exits(1);
    assert!(output.stdout.contains(r#"+      "content": "A city of France?""#), "{}", output.stdout);
    assert_eq!(endpoint.requests().len(), 1);
}

#[test]
fn no_provider_is_called_though_one_is_set() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    folder.write("a.yaml", ECHO).write("a.test.yaml", "cases: [{ name: a }]").nestflow(&["test"]).exits(1);
    assert!(endpoint.requests().is_empty());
}

#[test]
fn budgets_hold_in_a_test() {
    let folder = Folder::new();
    folder.write("a.yaml", "{ agent: forEach, budget: { calls: 2 }, input: { agent: llm, input: Go } }");
    let case = "{ name: a, input: [1, 2, 3], replies: [{ reply: x }], expect: { error: over the budget, calls: 2 } }";
    folder.write("a.test.yaml", format!("cases: [{case}]")).nestflow(&["test"]).exits(0);
}

#[test]
fn junit_xml_keeps_text_as_text() {
    let name = "<b> & \"c\" ]]>";
    let cases = json!([
        { "name": name, "replies": [{ "reply": "\u{1b}[0m \u{0} \u{ffff} </failure>" }], "expect": { "output": "x" } },
        { "name": "fine", "replies": [{ "reply": "x" }] },
    ]);
    let folder = Folder::new();
    folder.write("a.yaml", ECHO).write("a.test.json", json!({ "cases": cases }).to_string()).write("b.test.yaml", "[");
    folder.nestflow(&["test", "--junit", "out/junit.xml"]).exits(2);
    let read = "import xml.etree.ElementTree as tree\n\
        print(json.dumps([[case.get('name')] + [part.tag for part in case] for case in tree.parse(text).iter('testcase')]))";
    let flow = json!({ "functions": { "read": python(read) }, "flow": { "agent": "read", "input": "out/junit.xml" } });
    assert_eq!(folder.run(&flow, &[]).exits(0).json(), json!([[name, "failure"], ["fine"], ["b.test.yaml", "error"]]));
}

#[test]
fn finding_nothing_to_run_is_an_error() {
    let folder = Folder::new();
    folder.write("a.yaml", ECHO).write(".hidden/a.test.yaml", "[").nestflow(&["test"]).exits(2).says("no test files");
    folder.write("a.test.json", echo_tests(&[("one", "1")])).nestflow(&["test", "-k", "two"]).exits(2).says("`two`");
}

#[test]
fn all_branches_counts_every_file_of_a_flow() {
    let folder = Folder::new();
    folder.write(
        "a.yaml",
        "{ agent: oneOf, input: [{ agent: value, with: 1, if: input }, { agent: value, with: 2, name: other }] }",
    );
    folder.write("a.test.yaml", "cases: [{ name: a, input: true }]");
    folder.nestflow(&["test", "--all-branches"]).exits(1).says("no case reaches other");
    folder.write("more.test.yaml", "{ flow: a.yaml, cases: [{ name: a, input: false }] }");
    folder.nestflow(&["test", "--all-branches"]).exits(0);
}

#[test]
fn the_schema_tells_good_test_files_from_misspelt_ones() {
    let schema = Folder::new().nestflow(&["schema", "--tests"]).exits(0).json();
    let is_valid = |text| jsonschema::is_valid(&schema, &serde_saphyr::from_str(text).unwrap());
    assert!(is_valid(include_str!("../cases/suite/passing.yaml")));
    assert!(!is_valid(include_str!("../cases/suite/misspelt.yaml")));
}

#[test]
fn the_manuals_example_passes_with_the_snapshot_that_it_shows() {
    let manual = include_str!("../../docs/testing.md");
    let block = |start: &str| manual[manual.find(start).unwrap()..].split("```").next().unwrap();
    let folder = Folder::new();
    folder.write("reply.yaml", block("# reply.yaml"));
    folder.write("reply.test.yaml", format!("snapshot: true\n{}", block("# reply.test.yaml")));
    folder.write("reply.test.snap", format!("# nestflow snapshots, format 1\n{}", block("## a rejected")));
    folder.nestflow(&["test", "--all-branches"]).exits(0);
}

#[test]
fn an_mcp_server_can_be_scripted() {
    let folder = Folder::new();
    folder.write("a.yaml", "{ mcp: { kb: { command: [absent] } }, flow: { agent: llm, input: Go, tools: [kb] } }");
    let case = json!({
        "name": "a",
        "functions": [{ "at": "kb", "result": [{ "name": "find", "parameters": {} }] }, { "at": "kb.find", "result": "found" }],
        "replies": [{ "at": "call 1", "tools": [{ "kb_find": null }] }, { "when": "found", "reply": "done" }],
        "expect": { "output": "done" },
    });
    folder.write("a.test.json", json!({ "cases": [case] }).to_string()).nestflow(&["test"]).exits(0);
}
