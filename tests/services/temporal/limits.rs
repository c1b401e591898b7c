//! Runs that are past what one Temporal history or payload holds. The server has them continue as new early.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Site, prompt, prompts};
use crate::support::{Endpoint, Response};

fn each(count: usize, node: Value) -> Value {
    json!({ "agent": "forEach", "over": format!("range({count}) | list"), "input": node })
}

#[test]
#[ignore = "needs Temporal"]
fn a_wide_fan_out_and_a_long_loop_make_each_call_once() {
    let (mut wide, mut long) = (each(520, json!({ "agent": "llm", "input": "wide {{ item }}" })), each(60, json!({ "agent": "llm", "input": "long {{ item }}" })));
    (wide["concurrency"], long["concurrency"]) = (json!(520), json!(1));
    let flow = json!({ "agent": "parallel", "input": [wide, long], "budget": { "calls": 1000 }, "timeout": 600 });
    for cached_runs in ["1000", "0"] {
        let endpoint = Endpoint::echoing();
        let site = Site::new(&endpoint).with_flow(flow.clone());
        let _workers = [(); 2].map(|()| site.worker(&["--cached-runs", cached_runs]));
        let report = site.run(&["--json"]).exits(0).json();
        let texts = |word: &str, count| (0..count).map(|number| format!("{word} {number}")).collect::<Vec<_>>();
        assert_eq!(report["output"], json!([texts("wide", 520), texts("long", 60)]));
        assert_eq!((prompts(&endpoint).len(), &report["usage"]["output_tokens"]), (580, &json!(5800)));
        let tree = site.nestflow(&["show", "ID", "--json"]).json()["tree"].take();
        assert_eq!(tree.as_array().unwrap().iter().filter(|line| line["kind"] == "chat").count(), 580);
    }
}

#[test]
#[ignore = "needs Temporal"]
fn a_timeout_and_a_failed_candidate_outlast_continuing_as_new() {
    let endpoint = Endpoint::new(|body| match &*prompt(body) {
        "fail" => Response::json(400, json!({ "error": { "message": "no" } })),
        text => Response::text(text),
    });
    let mut endless = each(100_000, json!({ "agent": "llm", "input": "{{ item }}" }));
    (endless["concurrency"], endless["timeout"]) = (json!(2), json!(10));
    let candidates = json!([{ "agent": "llm", "input": "fail" }, endless, { "agent": "value", "with": "left" }]);
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "bestOf", "score": "1", "input": candidates }));
    let _worker = site.worker(&[]);
    assert_eq!(site.run(&[]).exits(0).stdout, "left\n");
    let sent = prompts(&endpoint);
    assert_eq!(sent.iter().collect::<BTreeSet<_>>().len(), sent.len());
}

#[test]
#[ignore = "needs Temporal"]
fn large_and_deep_values_pass() {
    let endpoint = Endpoint::echoing();
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "llm", "input": "{{ input }}", "approve": true }));
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(3_000_000).collect();
    site.folder.write("input.txt", &text);
    let _worker = site.worker(&[]);
    site.run(&["--input-file", "input.txt"]).exits(3);
    assert!(site.nestflow(&["resume", "ID", "--approve"]).exits(0).stdout.trim_end() == text);
    assert_eq!(prompts(&endpoint).len(), 1);

    let deep = "[".repeat(200) + &"]".repeat(200);
    let site = site.with_flow(json!({ "agent": "value", "with": "{{ input }}" }));
    assert_eq!(site.nestflow(&["run", "flow.json", "--input-json", &deep]).exits(0).stdout.trim_end(), deep);
}

#[test]
#[ignore = "needs Temporal"]
fn many_prompts_that_together_exceed_a_message_pass() {
    let endpoint = Endpoint::giving([Response::text("ok")]);
    let mut flow = each(120, json!({ "agent": "llm", "input": format!("{{{{ item }}}} {}", "word ".repeat(10_000)) }));
    flow["concurrency"] = json!(120);
    let site = Site::new(&endpoint).with_flow(flow);
    let _worker = site.worker(&[]);
    assert_eq!(site.run(&[]).exits(0).json(), json!(vec!["ok"; 120]));
}
