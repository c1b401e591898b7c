//! `batch`, whose rows are runs of their own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Site, prompt, prompts, until};
use crate::support::{Endpoint, Response};

const BATCH: [&str; 8] = ["batch", "flow.json", "--rows", "rows.csv", "--out", "out.jsonl", "--run-id", "ID"];

fn with_rows(site: Site, count: usize) -> Site {
    site.folder.write("rows.csv", (1..=count).fold("n\n".to_owned(), |text, number| text + &format!("{number}\n")));
    site
}

fn lines(site: &Site) -> Vec<Value> {
    site.folder.read("out.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs Temporal"]
fn rows_that_succeed_fail_and_wait_are_what_they_are_locally() {
    let endpoint = Endpoint::echoing();
    let site = with_rows(Site::new(&endpoint), 4).with_flow(json!({
        "input_schema": { "type": "object", "properties": { "n": { "type": "integer", "maximum": 3 } } },
        "flow": { "agent": "sequence", "input": [
            { "agent": "llm", "input": "{{ input.n + 1 }}" },
            { "agent": "value", "with": "{{ previous.nothing }}", "if": "input.n == 2" },
            { "agent": "ask", "input": "Well?", "if": "input.n == 3" },
        ] },
    }));
    let _worker = site.worker(&[]);
    let mut local = site.folder.nestflow(&[&BATCH[..], &["--json"]].concat()).exits(3).json();
    let local_lines = lines(&site);
    let remote = site.nestflow(&[&BATCH[..], &["--json"]].concat()).exits(3).json();
    local["run"] = remote["run"].clone();
    assert_eq!((remote, lines(&site)), (local, local_lines));

    site.folder.nestflow(&["resume", &site.queue]).exits(2).says("--temporal");
    site.nestflow(&["resume", "ID.3", "--value", "fine"]).exits(2).says("resume its batch");
    let report = site.nestflow(&["resume", "ID", "--value", "fine", "--json"]).exits(1).says("2 of 4 rows failed").json();
    assert_eq!((&lines(&site)[2]["output"], &report["usage"]["calls"]), (&json!("fine"), &json!(3)));
    assert_eq!(site.nestflow(&["show", "ID", "--json"]).json()["usage"], report["usage"]);
    assert!(site.nestflow(&["show", "ID.2"]).exits(0).stdout.contains("reply: 3"));
    assert_eq!(prompts(&endpoint).len(), 3 + 3);
}

#[test]
#[ignore = "needs Temporal"]
fn a_budget_covers_all_the_rows() {
    let endpoint = Endpoint::echoing();
    let site = with_rows(Site::new(&endpoint), 30).with_flow(json!({
        "prices": { "openai/test": { "input": 0, "output": 1000 } },
        "flow": { "agent": "llm", "input": "{{ input.n }}", "max_tokens": 10 },
    }));
    let _workers = [(); 2].map(|()| site.worker(&[]));
    let stopped = site.nestflow(&[&BATCH[..], &["--budget", "0.125", "--concurrency", "8"]].concat());
    stopped.exits(1).says("stopped with 12 of 30 rows done: over the budget of $0.125: it has used $0.12");
    assert_eq!(prompts(&endpoint).len(), 12);
    let report = site.nestflow(&["resume", "ID", "--budget", "0.3", "--json"]).exits(0).json();
    assert_eq!((prompts(&endpoint).len(), &report["usage"]["cost_usd"]), (30, &json!(0.3)));
}

#[test]
#[ignore = "needs Temporal"]
fn a_batch_whose_client_was_killed_is_resumed_with_no_call_repeated() {
    let endpoint = Endpoint::new(|body| Response::text(&prompt(body)).after(Duration::from_millis(200)));
    let site = with_rows(Site::new(&endpoint), 80).with_flow(json!({ "agent": "llm", "input": "{{ input.n }}" }));
    let (_worker, client) = (site.worker(&[]), site.spawn(&BATCH));
    until(60, || prompts(&endpoint).len() > 30);
    drop(client);
    let report = site.nestflow(&["resume", "ID", "--json"]).exits(0).json();
    assert_eq!((prompts(&endpoint).len(), lines(&site).len(), &report["usage"]["output_tokens"]), (80, 80, &json!(800)));
}

/// `NESTFLOW_TEST_ROWS=20000` makes it the full-size test.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn every_row_ends_once_though_a_worker_is_killed_midway() {
    const CALLS_AT_ONCE: usize = 12;
    let rows = std::env::var("NESTFLOW_TEST_ROWS").map_or(300, |count| count.parse().unwrap());
    // No two replies are the same, so a row's output shows which request was recorded.
    let sent = Arc::new(AtomicUsize::new(0));
    let serial = sent.clone();
    let endpoint = Endpoint::new(move |body| {
        Response::text(&format!("{} #{}", prompt(body), serial.fetch_add(1, Relaxed))).after(Duration::from_millis(200))
    });
    let site = with_rows(Site::new(&endpoint), rows).with_flow(json!({ "agent": "llm", "input": "{{ input.n }}" }));
    let [victim, _second, _third] = [(); 3].map(|()| site.worker(&["--concurrency", &CALLS_AT_ONCE.to_string()]));
    let client = site.spawn(&[&BATCH[..], &["--concurrency", "36", "--json"]].concat());
    until(3600, || sent.load(Relaxed) >= rows / 2);
    victim.signal("KILL");
    let report = client.output().exits(0).json();

    let mut requests = BTreeMap::<usize, Vec<_>>::new();
    prompts(&endpoint).iter().zip(0..).for_each(|(row, serial)| requests.entry(row.parse().unwrap()).or_default().push(serial));
    let expected = (1..=rows).map(|row| json!([row, format!("{row} #{}", requests[&row].last().unwrap())]));
    assert!(lines(&site).iter().map(|line| json!([line["row"], line["output"]])).eq(expected));
    requests.retain(|_, serials| serials.len() > 1);
    assert!(requests.len() <= CALLS_AT_ONCE, "more was sent again than one worker had under way: {requests:?}");
    for row in requests.keys() {
        assert_eq!(site.recorded(&format!(".{row}")).await.len(), 1, "row {row}");
    }
    assert!(report["usage"]["calls"].as_u64().unwrap() >= sent.load(Relaxed) as u64, "a lost call is counted too");
    println!("{rows} rows, of which {} were sent again; {}", requests.len(), report["usage"]);
}

