//! `nestflow batch`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Output, Response};

const ECHO: &str = r#"{ "agent": "value", "with": "{{ input }}" }"#;
const GREET: &str = r#"{ "agent": "llm", "input": "Hello {{ input }}" }"#;

fn batch(folder: &Folder, flow: &str, rows: &str, options: &[&str]) -> Output {
    let command = ["batch", "flow.json", "--rows", rows, "--out", "out.jsonl", "--run-id", "r"];
    folder.write("flow.json", flow).nestflow(&[&command, options].concat())
}

/// One field of each line that was written.
fn column(folder: &Folder, field: &str) -> Value {
    folder.read("out.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take()).collect()
}

fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

fn prompt(body: &Value) -> &str {
    body["messages"][0]["content"].as_str().unwrap()
}

/// Each file of tests/cases/rows holds the same two rows, as some program saves them.
#[test]
fn rows_are_the_same_however_they_were_saved() {
    let types = json!({ "name": { "type": "string" }, "price": { "type": "number" }, "paid": { "type": "boolean" } });
    let flow = json!({ "input_schema": { "type": "object", "properties": types }, "flow": serde_json::from_str::<Value>(ECHO).unwrap() });
    insta::glob!("../cases/rows", "*.*", |rows| {
        let folder = Folder::new();
        batch(&folder, &flow.to_string(), rows.to_str().unwrap(), &[]).exits(0);
        let expected = json!([{ "name": "Zoë, \"Z\"", "price": 1.5, "paid": true }, { "name": "007", "price": 20, "paid": false }]);
        assert_eq!(column(&folder, "output"), expected, "{}", rows.display());
    });
}

#[test]
fn a_folder_gives_a_row_for_each_file() {
    let folder = Folder::new();
    folder.write("in/b.json", "[1]").write("in/a.txt", "text").write("in/.hidden", "").write("in/c.json", "{");
    batch(&folder, ECHO, "in", &[]).exits(1).says("1 of 3 rows failed");
    assert_eq!(column(&folder, "file"), json!(["a.txt", "b.json", "c.json"]));
    assert_eq!(column(&folder, "output"), json!(["text", [1], null]));
}

#[test]
fn a_fault_of_the_whole_file_is_found_before_any_call() {
    let server = Endpoint::echoing();
    let cases: [(&str, &[u8], &str); 6] = [
        ("rows.csv", b"a,b\n1,2\n\"3,4\n5,6\n", "a quote on line 3 is never closed"),
        ("rows.csv", b"a,a\n1,2\n", "has `a` twice"),
        ("rows.csv", b"a,b\n1,2\nZo\xeb,3\n", "line 3 is not UTF-8"),
        ("rows.csv", b"a,b\n", "has no rows"),
        ("rows.xlsx", b"PK\x03\x04", "save it as CSV"),
        ("rows.jsonl", b"1\n\"Zo\xeb\"\n", "line 2 is not UTF-8"),
    ];
    for (name, rows, message) in cases {
        let folder = Folder::new().with_server(&server.url());
        batch(folder.write(name, rows).write("out.jsonl", "kept"), GREET, name, &[]).exits(2).says(message);
        assert_eq!(folder.read("out.jsonl"), "kept");
    }
    let folder = Folder::new().with_server(&server.url());
    batch(folder.write("out.jsonl", "1\n"), GREET, "out.jsonl", &[])
        .exits(2)
        .says("--out must not be a file that the batch reads");
    assert!(server.requests().is_empty());
}

#[test]
fn lines_are_in_row_order_whichever_ends_first() {
    let delay = |body: &Value| Duration::from_millis(if prompt(body) == "Hello 1" { 300 } else { 0 });
    let server = Endpoint::new(move |body| Response::text(prompt(body)).after(delay(body)));
    let folder = Folder::new().with_server(&server.url());
    batch(folder.write("rows.jsonl", numbers(20)), GREET, "rows.jsonl", &[]).exits(0);
    assert_eq!(column(&folder, "output"), Value::from_iter((1..=20).map(|number| format!("Hello {number}"))));
}

#[test]
fn resume_does_the_failed_the_edited_and_the_new_rows() {
    let mut has_failed = false;
    let server = Endpoint::new(move |body| match prompt(body) {
        "Hello 2" if !std::mem::replace(&mut has_failed, true) => {
            Response::json(400, json!({ "error": { "message": "No" } }))
        }
        text => Response::text(text),
    });
    let folder = Folder::new().with_server(&server.url());
    batch(folder.write("rows.jsonl", "1\n2\n{broken\n4\n5\n"), GREET, "rows.jsonl", &[])
        .exits(1)
        .says("2 of 5 rows failed");
    assert_eq!(column(&folder, "status"), json!(["succeeded", "failed", "failed", "succeeded", "succeeded"]));
    assert!(column(&folder, "error")[2].as_str().unwrap().contains("rows.jsonl:3"));
    folder.nestflow(&["graph", "--run", "r"]).exits(2).says("is a batch");
    let shown = folder.nestflow(&["show", "r"]).exits(0).stdout;
    assert!(shown.contains("Hello 2") && !shown.contains("Hello 1"), "{shown}");

    folder.write("rows.jsonl", "1\n2\n3\n40\n5\n6\n").nestflow(&["resume", "r"]).exits(0);
    assert_eq!(column(&folder, "output"), json!([1, 2, 3, 40, 5, 6].map(|number| format!("Hello {number}"))));
    assert_eq!(server.requests().len(), 8);
}

#[test]
fn a_resumed_batch_records_every_row() {
    let (server, folder) = (Endpoint::echoing(), Folder::new());
    let folder = folder.with_server(&server.url());
    batch(folder.write("rows.jsonl", "1\n{broken\n3\n"), GREET, "rows.jsonl", &["--record", "r.json"]).exits(1);
    folder.write("rows.jsonl", numbers(3)).nestflow(&["resume", "r"]).exits(0);
    folder
        .nestflow(&["batch", "flow.json", "--rows", "rows.jsonl", "--out", "out.jsonl", "--replay", "r.json"])
        .exits(0);
    assert_eq!((column(&folder, "output"), server.requests().len()), (json!(["Hello 1", "Hello 2", "Hello 3"]), 3));
}

#[test]
fn each_row_waits_for_its_own_approval() {
    let folder = Folder::new();
    let flow = r#"{ "agent": "value", "with": "{{ input }}", "approve": true }"#;
    let parked = batch(folder.write("rows.jsonl", "7\n7\n"), flow, "rows.jsonl", &["--json"]).exits(3).json();
    folder
        .nestflow(&["resume", "r", "--request", parked["waiting"][1]["id"].as_str().unwrap(), "--value", "8"])
        .exits(3);
    assert_eq!(column(&folder, "status"), json!(["waiting", "succeeded"]));
    folder.nestflow(&["resume", "r", "--yes"]).exits(0);
    assert_eq!(column(&folder, "output"), json!([7, 8]));
}

#[test]
fn a_bad_key_stops_the_batch_and_no_finished_line_is_lost() {
    let mut calls = 0;
    let server = Endpoint::new(move |body| {
        calls += 1;
        match (calls, prompt(body)) {
            (2, _) => Response::json(400, json!({ "error": { "message": "No" } })),
            (6..=7, _) => Response::json(401, json!({ "error": { "message": "Bad key" } })),
            (_, text) => Response::text(text),
        }
    });
    let folder = Folder::new().with_server(&server.url());
    batch(folder.write("rows.jsonl", numbers(50)), GREET, "rows.jsonl", &["--concurrency", "1"])
        .exits(1)
        .says("stopped with 4 of 50 rows done");
    // This time it stops at the second row.
    folder.nestflow(&["resume", "r"]).exits(1).says("stopped with 4 of 50 rows done");
    assert_eq!(column(&folder, "output"), json!(["Hello 1", null, "Hello 3", "Hello 4", "Hello 5"]));
    folder.nestflow(&["resume", "r"]).exits(0);
    assert_eq!((column(&folder, "row"), server.requests().len()), (Value::from_iter(1..=50), 53));
}

#[test]
fn the_option_caps_the_batch_and_the_document_each_row() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    // A reply costs a cent, and a call reserves two.
    let greet = json!({ "agent": "llm", "input": "Hello", "max_tokens": 20 });
    let flow = json!({ "prices": { "openai/test": { "input": 0, "output": 1000 } }, "budget": { "calls": 2 },
        "flow": { "agent": "forEach", "over": "range(input)", "input": greet } });
    let rows = folder.write("rows.jsonl", "1\n3\n1\n1\n1\n1\n");
    batch(rows, &flow.to_string(), "rows.jsonl", &["--budget", "0.065", "--concurrency", "1"])
        .exits(1)
        .says("--budget USD");
    assert_eq!(column(&folder, "status"), json!(["succeeded", "failed", "succeeded", "succeeded", "failed"]));
    folder.nestflow(&["resume", "r", "--budget", "1"]).exits(1).says("1 of 6 rows failed");
    assert_eq!(server.requests().len(), 7);
}

#[test]
fn a_comma_in_the_header_does_not_pass_for_the_separator() {
    for (rows, text) in [("rows.csv", "Name;Price, EUR\nA;1,5\n"), ("rows.tsv", "Name\tPrice, EUR\nA\t1,5\n")] {
        let folder = Folder::new();
        batch(folder.write(rows, text), ECHO, rows, &[]).exits(0);
        assert_eq!(column(&folder, "output"), json!([{ "Name": "A", "Price, EUR": "1,5" }]));
    }
}

#[test]
fn a_row_does_not_pass_for_the_header() {
    let schema = json!({ "properties": { "kind": { "type": "string" }, "text": { "type": "string" } } });
    let texts = |texts: &[&str]| Value::from_iter(texts.iter().map(|text| json!({ "text": text })));
    for (rows, expected) in [
        (
            "Kind,Text\nimage,a cat\ntext,hi\n",
            json!([{ "kind": "image", "text": "a cat" }, { "kind": "text", "text": "hi" }]),
        ),
        ("a,b\n1,2\ntext,4\n", json!([{ "a": "1", "b": "2" }, { "a": "text", "b": "4" }])),
        (",review\n0,good\n1,bad\n", json!([{ "index": "0", "review": "good" }, { "index": "1", "review": "bad" }])),
        ("text\nok\n\"a\nb\"\nnice; would buy\nlast\n", texts(&["ok", "a\nb", "nice; would buy", "last"])),
        ("text\nok\n\nnice, would buy\n\"a, b\"\n", texts(&["ok", "nice, would buy", "a, b"])),
    ] {
        for schema in [&schema, &json!({})] {
            let (folder, flow) =
                (Folder::new(), json!({ "input_schema": schema, "flow": { "agent": "value", "with": "{{ input }}" } }));
            batch(folder.write("rows.csv", rows), &flow.to_string(), "rows.csv", &[]).exits(0);
            assert_eq!(column(&folder, "output").to_string().to_lowercase(), expected.to_string(), "{rows}");
        }
    }
    let (folder, flow) =
        (Folder::new(), json!({ "input_schema": schema, "flow": { "agent": "value", "with": "{{ input }}" } }));
    batch(folder.write("rows.csv", "Reviews\ntext\nok\n"), &flow.to_string(), "rows.csv", &[]).exits(0);
    assert_eq!(column(&folder, "output"), texts(&["ok"]));
    for rows in ["a,\n1,x\n2,y\n", "text\nok\nnice, would buy\ngood, cheap\n"] {
        batch(Folder::new().write("rows.csv", rows), ECHO, "rows.csv", &[]).exits(2).says("has one cell");
    }
}

#[test]
fn cells_are_typed_by_alternatives_and_listed_values() {
    let types = json!({ "a": { "anyOf": [{ "type": "integer" }, { "type": "null" }] }, "b": { "enum": [1, 2] } });
    let flow = json!({ "input_schema": { "properties": types }, "flow": { "agent": "value", "with": "{{ input }}" } });
    let folder = Folder::new();
    batch(folder.write("rows.csv", "a,b\n3,2\n,1\n"), &flow.to_string(), "rows.csv", &[]).exits(0);
    assert_eq!(column(&folder, "output"), json!([{ "a": 3, "b": 2 }, { "a": null, "b": 1 }]));
}

#[test]
fn a_bad_key_stops_the_batch_past_retry_and_fallback() {
    let server = Endpoint::giving([Response::json(401, json!("no such key"))]);
    let flow = json!({ "agent": "llm", "input": "Hi", "retry": 2, "fallback": { "agent": "value", "with": "n/a" } });
    let folder = Folder::new().with_server(&server.url());
    batch(folder.write("rows.jsonl", numbers(9)), &flow.to_string(), "rows.jsonl", &["--concurrency", "1"]).exits(1);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_resume_is_refused_if_a_finished_row_has_moved() {
    let (server, folder) = (Endpoint::echoing(), Folder::new());
    let folder = folder.with_server(&server.url());
    batch(folder.write("rows.jsonl", "{\n2\n2\n"), GREET, "rows.jsonl", &[]).exits(1).says("the first was row 1");
    folder
        .write("rows.jsonl", "2\n2\n")
        .nestflow(&["resume", "r"])
        .exits(2)
        .says("row 3 has succeeded and is now row 1");
    folder.write("rows.jsonl", "1\n2\n2\n2\n").nestflow(&["resume", "r"]).exits(0);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn an_unfinished_row_may_not_move_and_asks_anew_when_it_is_edited() {
    let folder = Folder::new();
    let flow = json!({ "agent": "sequence", "input": [{ "agent": "ask", "input": "How much?" }, { "agent": "fail" }] });
    batch(folder.write("rows.jsonl", "1\n"), &flow.to_string(), "rows.jsonl", &[]).exits(3);
    folder.write("rows.jsonl", "0\n1\n").nestflow(&["resume", "r"]).exits(2).says("row 1 has begun and is now row 2");
    folder.write("rows.jsonl", "1\n").nestflow(&["resume", "r", "--value", "500"]).exits(1).says("500");
    folder.write("rows.jsonl", "2\n").nestflow(&["resume", "r"]).exits(3).says("How much?");
}

#[test]
fn the_output_replaces_no_other_file_of_the_batch() {
    let folder = Folder::new();
    folder
        .write("in/a.txt", "a")
        .write("used.json", ECHO)
        .write("flow.json", r#"{ "agent": "use", "flow": "used.json" }"#);
    let batch = |options: &str| {
        folder.nestflow(&Vec::from_iter("batch flow.json --rows in".split(' ').chain(options.split(' '))))
    };
    batch("--out out.jsonl --record r.json").exits(0);
    for options in [
        "--out used.json",
        "--out r.json --replay r.json",
        "--out new.json --record ./new.json",
        "--out o --record in/r.json",
    ] {
        batch(options).exits(2).says("must not");
    }
    batch("--out out.jsonl --replay r.json").exits(0);
}

#[test]
fn a_row_that_timed_out_replays_beside_one_that_waits() {
    let server =
        Endpoint::new(|body| Response::text("ok").after(Duration::from_secs(if prompt(body) == "1" { 60 } else { 0 })));
    let folder = Folder::new().with_server(&server.url());
    let flow = json!({ "agent": "llm", "input": "{{ input }}", "timeout": 2, "approve": true });
    batch(folder.write("rows.jsonl", numbers(2)), &flow.to_string(), "rows.jsonl", &["--record", "r.json"]).exits(3);
    folder
        .nestflow(&["batch", "flow.json", "--rows", "rows.jsonl", "--out", "out.jsonl", "--replay", "r.json"])
        .exits(3);
    assert_eq!(column(&folder, "status"), json!(["failed", "waiting"]));
}

#[test]
fn a_number_with_both_marks_is_not_ambiguous() {
    let flow = json!({ "input_schema": { "properties": { "a": { "type": "number" } } }, "flow": { "agent": "value", "with": "{{ input.a }}" } });
    let folder = Folder::new();
    batch(folder.write("rows.csv", "a;b\n1,234.50;\n-1.234.567,5;\n1.2,3;\n"), &flow.to_string(), "rows.csv", &[])
        .exits(1);
    assert_eq!(column(&folder, "output"), json!([1234.5, -1234567.5, null]));
}
