//! Runs through the HTTP API.
#![cfg(feature = "server")]

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::server::{Sent, eventually};
use crate::support::{Endpoint, Folder, Response, python};

/// A step that notes its start in flows/started, and yields its argument once flows/open exists.
fn gated(idempotent: bool, flow: Value) -> Value {
    let mut gate = python(
        "open('started', 'a').write('x')\nwhile not os.path.exists('open'):\n os.stat('started'); time.sleep(.02)\nprint(text)",
    );
    gate["idempotent"] = idempotent.into();
    json!({ "functions": { "gate": gate }, "flow": flow })
}

fn approved(text: &str) -> Value {
    json!({ "agent": "value", "with": text, "approve": true })
}

async fn at_the_gate(folder: &Folder, times: usize) {
    eventually(async || (folder.read("flows/started").len() == times).then_some(())).await;
}

#[tokio::test]
async fn a_report_is_what_the_command_line_prints() {
    let model = Endpoint::echoing();
    let folder = Folder::new().with_server(&model.url());
    let server =
        folder.flow("greet", json!({ "agent": "llm", "name": "hello", "input": "Hi {{ input }}" })).serve(&[]).await;

    let mut report = server.stopped(&server.start("greet", json!("Ada")).await).await;
    let printed = folder.nestflow(&["run", "flows/greet.json", "--input", "Ada", "--json"]).exits(0).json();
    assert_eq!(report["output"], "Hi Ada");
    report["run"] = printed["run"].clone();
    assert_eq!(report, printed);

    let run = format!("/api/runs/{}", printed["run"].as_str().unwrap());
    let shown = folder.nestflow(&["show", printed["run"].as_str().unwrap(), "--json"]).json();
    assert_eq!(server.get(&format!("{run}/story")).await.body, shown);
    assert_eq!(
        server.post("/api/runs?wait=60", json!({ "flow": "greet", "input": 7 })).await.is(200).body["output"],
        "Hi 7"
    );
}

#[tokio::test]
async fn a_rejection_runs_the_node_again_and_an_edit_is_its_value() {
    let model = Endpoint::giving([Response::text("first"), Response::text("second")]);
    let folder = Folder::new().with_server(&model.url());
    let server = folder.flow("draft", json!({ "agent": "llm", "input": "Write", "approve": true })).serve(&[]).await;
    let run = server.start("draft", Value::Null).await;

    let first = server.stopped(&run).await["waiting"][0]["id"].as_str().unwrap().to_owned();
    let inbox = server.get("/api/questions").await.body;
    assert_eq!([&inbox["questions"][0]["id"], &inbox["questions"][0]["flow"]], [&first, "draft"]);
    server.answer(&run, "first", json!({ "approve": false })).await.refuses(422, r#"{"reject": FEEDBACK}"#);
    server.answer(&run, "first", json!({ "reject": "too dull" })).await.is(202);
    assert_eq!(server.stopped(&run).await["waiting"][0]["value"], "second");
    assert!(model.bodies()[1].to_string().contains("too dull"));

    server.post(&format!("{run}/questions/{first}"), json!({ "approve": true })).await.refuses(409, "no question");
    server.answer(&run, "second", json!({ "text": "third" })).await.is(202);
    assert_eq!(server.stopped(&run).await["output"], "third");
    assert_eq!(server.get("/api/questions").await.body["total"], 0);
}

#[tokio::test]
async fn questions_are_answered_while_other_branches_run() {
    let folder = Folder::new();
    let branches = json!([approved("a"), approved("b"), { "agent": "gate", "input": "c" }]);
    let server = folder.flow("wide", gated(false, json!({ "agent": "parallel", "input": branches }))).serve(&[]).await;
    let run = server.start("wide", Value::Null).await;

    server.answer(&run, "a", json!({ "approve": true })).await.is(202);
    let inbox = server.get("/api/questions").await.body;
    assert_eq!((inbox["questions"].as_array().unwrap().len(), &inbox["questions"][0]["value"]), (1, &json!("b")));
    server.answer(&run, "b", json!({ "value": "B" })).await.is(202);
    assert_eq!(server.get(&format!("{run}?wait=0.05")).await.body["status"], "running");
    folder.write("flows/open", "");
    assert_eq!(server.stopped(&run).await["output"], json!(["a", "B", "c"]));
    assert_eq!(folder.read("flows/started"), "x");
}

#[tokio::test]
async fn each_of_many_questions_takes_exactly_one_of_its_simultaneous_answers() {
    let folder = Folder::new();
    let server = folder.flow("each", json!({ "agent": "forEach", "input": approved("{{ item }}") })).serve(&[]).await;
    let items: Vec<_> = (0..30).collect();
    let run = server.start("each", json!(items)).await;

    let waiting = server.stopped(&run).await["waiting"].take();
    let paths =
        waiting.as_array().unwrap().iter().map(|each| format!("{run}/questions/{}", each["id"].as_str().unwrap()));
    let twice: Vec<_> = paths.clone().chain(paths).collect();
    let answers = join_all(twice.iter().map(|path| server.post(path, json!({ "approve": true })))).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(202), count(409)), (30, 30));
    assert_eq!(server.stopped(&run).await["output"], json!(items));
}

#[tokio::test]
async fn the_server_and_the_command_line_answer_each_others_runs() {
    let folder = Folder::new();
    let server = folder.flow("ok", approved("yes")).serve(&[]).await;

    folder.nestflow(&["run", "flows/ok.json", "--run-id", "theirs"]).exits(3);
    server.answer("/api/runs/theirs", "yes", json!({ "approve": true })).await.is(202);
    assert_eq!(server.stopped("/api/runs/theirs").await["output"], "yes");

    let run = server.start("ok", Value::Null).await;
    folder.nestflow(&["resume", server.stopped(&run).await["run"].as_str().unwrap(), "--approve"]).exits(0);
    assert_eq!(server.get(&run).await.body["status"], "succeeded");
}

#[tokio::test]
async fn a_killed_server_goes_on_with_its_runs_and_repeats_no_call() {
    let model = Endpoint::echoing();
    let folder = Folder::new().with_server(&model.url());
    let steps = json!({ "agent": "sequence", "input": [{ "agent": "llm", "input": "once" }, { "agent": "gate" }] });
    let server = folder.flow("safe", gated(true, steps.clone())).flow("risky", gated(false, steps)).serve(&[]).await;
    let (safe, risky) = (server.start("safe", Value::Null).await, server.start("risky", Value::Null).await);
    at_the_gate(&folder, 2).await;
    let before = server.events(&safe, None).await.until(|event| event.name == "chat").await;
    drop(server);

    // A run keeps the flow that it started with.
    let server = folder.write("flows/open", "").flow("safe", approved("changed")).serve(&[]).await;
    assert_eq!(server.stopped(&safe).await["output"], "once");
    assert_eq!(server.stopped(&risky).await["status"], "waiting");
    assert_eq!(server.get("/api/questions").await.body["questions"][0]["kind"], "interrupted");
    assert_eq!(model.bodies().len(), 2);

    let after = server.events(&safe, before.last().unwrap().id.as_deref()).await.until(|_| false).await;
    let stored = |events: Vec<Sent>| events.into_iter().filter(|event| event.id.is_some()).collect::<Vec<_>>();
    assert_eq!(stored([before, after].concat()), stored(server.events(&safe, None).await.until(|_| false).await));
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_is_told_to_stop_lets_its_runs_finish() {
    let folder = Folder::new();
    let server =
        folder.flow("slow", gated(false, json!({ "agent": "gate" }))).flow("ok", approved("x")).serve(&[]).await;
    server.start("slow", json!("done")).await;
    std::process::Command::new("sh").args(["-c", &format!("kill {}", server.pid())]).status().unwrap();

    eventually(async || (server.post("/api/runs", json!({ "flow": "ok" })).await.status == 503).then_some(())).await;
    folder.write("flows/open", "");
    assert_eq!(server.ended().0, Some(0));
    let runs = folder.nestflow(&["runs", "--json"]).json();
    assert_eq!(runs.as_array().unwrap().iter().find(|run| run["flow"] == "slow.json").unwrap()["status"], "succeeded");
}

#[tokio::test]
async fn a_cancelled_run_stays_so_until_it_is_resumed() {
    let folder = Folder::new();
    let server =
        folder.flow("slow", gated(true, json!({ "agent": "gate" }))).flow("ok", approved("x")).serve(&[]).await;
    let (running, waiting) = (server.start("slow", json!("done")).await, server.start("ok", Value::Null).await);
    at_the_gate(&folder, 1).await;
    server.stopped(&waiting).await;
    for run in [&running, &waiting] {
        let report = server.post(&format!("{run}/cancel"), json!({})).await.is(200).body;
        assert_eq!(
            [&report["status"], &report["error"], &report["waiting"]],
            [&json!("failed"), &json!("the run was cancelled"), &json!([])]
        );
        server.post(&format!("{run}/cancel"), json!({})).await.refuses(409, "has already failed");
    }
    drop(server);

    let server = folder.write("flows/open", "").serve(&[]).await;
    assert_eq!(server.stopped(&running).await["status"], "failed");
    assert_eq!(server.post(&format!("{running}/resume?wait=60"), json!({})).await.body["output"], "done");
    server.post(&format!("{running}/resume"), json!({})).await.refuses(409, "has succeeded");
}

#[tokio::test]
async fn one_idempotency_key_is_one_run() {
    let folder = Folder::new();
    let mut server = folder.flow("ok", approved("{{ input }}")).serve(&[]).await;
    let mut runs = Vec::new();
    for _ in 0..2 {
        let start = |input: u8| {
            let request = server.request(Method::POST, "/api/runs").bearer_auth(&server.token);
            server.send(request.header("Idempotency-Key", "order 7").json(&json!({ "flow": "ok", "input": input })))
        };
        runs.extend(join_all([1; 8].map(start)).await.into_iter().map(|answer| answer.is(202).run()));
        start(2).await.refuses(409, "another input");
        drop(server);
        server = folder.serve(&[]).await;
    }
    runs.dedup();
    assert_eq!((runs.len(), &server.get("/api/runs").await.body["total"]), (1, &json!(1)));
}

#[tokio::test]
async fn only_runs_in_flight_count_against_the_limit() {
    let folder = Folder::new();
    folder.flow("slow", gated(true, json!({ "agent": "gate" }))).flow("ok", approved("x"));
    let server = folder.serve(&["--max-runs", "1"]).await;
    let parked = server.start("ok", Value::Null).await;
    server.stopped(&parked).await;
    let slow = server.start("slow", Value::Null).await;

    server.post("/api/runs", json!({ "flow": "ok" })).await.refuses(429, "limit of 1 runs in flight");
    server.answer(&parked, "x", json!({ "approve": true })).await.refuses(429, "--max-runs");
    folder.write("flows/open", "");
    server.stopped(&slow).await;
    server.answer(&parked, "x", json!({ "approve": true })).await.is(202);
}

#[tokio::test]
async fn pages_hold_each_run_once() {
    let folder = Folder::new();
    let server = folder.flow("ok", approved("x")).flow("done", json!({ "agent": "value", "with": 1 })).serve(&[]).await;
    for flow in ["ok", "done", "ok", "done", "ok", "ok", "ok"] {
        server.stopped(&server.start(flow, Value::Null).await).await;
    }
    let (mut paged, mut query) = (Vec::new(), Some(String::new()));
    while let Some(after) = query {
        let page = server.get(&format!("/api/runs?status=waiting&limit=2{after}")).await.body;
        paged.extend(page["runs"].as_array().unwrap().clone());
        query = page["next"].as_str().map(|next| format!("&after={next}"));
    }
    assert_eq!((paged.len(), json!(paged)), (5, server.get("/api/runs?flow=ok").await.body["runs"].take()));
}

#[tokio::test]
async fn events_tell_what_runs_now_and_end_with_the_report() {
    let piece = |text| json!({ "choices": [{ "delta": { "content": text } }] });
    let end = json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] });
    let model = Endpoint::giving([Response::stream(&[piece("Hel"), piece("lo"), end])]);
    let folder = Folder::new().with_server(&model.url());
    let steps = json!([{ "agent": "llm", "input": "Greet" }, { "agent": "gate" }]);
    let server = folder.flow("live", gated(true, json!({ "agent": "sequence", "input": steps }))).serve(&[]).await;
    let run = server.post("/api/runs?stream=true", json!({ "flow": "live" })).await.run();

    let mut events = server.events(&run, None).await;
    let mut seen = events.until(|event| event.name == "entered" && event.data["agent"] == "gate").await;
    folder.write("flows/open", "");
    seen.extend(events.until(|_| false).await);
    let stored: Vec<_> = seen.iter().filter(|event| event.id.is_some()).map(|event| &*event.name).collect();
    assert_eq!(stored, ["run", "chat", "step", "call", "returned", "step", "step"]);
    assert_eq!(seen.last().unwrap(), &Sent { name: "end".into(), id: None, data: server.get(&run).await.body });
    assert_eq!(model.bodies()[0]["stream"], true);

    let request = server.request(Method::GET, &format!("{run}/events")).bearer_auth(&server.token);
    server.send(request.header("Last-Event-ID", "3")).await.refuses(400, "Last-Event-ID");
}

#[tokio::test]
async fn the_servers_budget_never_lifts_a_flows_own() {
    let model = Endpoint::echoing();
    let folder = Folder::new().with_server(&model.url());
    let priced = |price: f64, usd: f64| {
        let prices = json!({ "openai/test": { "input": price, "output": price } });
        json!({ "prices": prices, "budget": { "usd": usd }, "flow": { "agent": "llm", "input": "Hi" } })
    };
    folder.flow("cheap", priced(1.0, 9.0)).flow("frugal", priced(1.0, 0.0)).flow("dear", priced(1e6, 1e6));
    let server = folder.serve(&["--budget", "1"]).await;
    for (flow, status) in [("cheap", "succeeded"), ("frugal", "failed"), ("dear", "failed")] {
        assert_eq!(server.stopped(&server.start(flow, Value::Null).await).await["status"], status, "{flow}");
    }
    assert_eq!(model.bodies().len(), 1);
}

#[tokio::test]
async fn the_servers_budget_caps_a_run_that_it_did_not_start() {
    let model = Endpoint::echoing();
    let folder = Folder::new().with_server(&model.url());
    let flow = json!({ "agent": "sequence", "input": [{ "agent": "ask", "input": "On?" }, { "agent": "llm", "input": "Hi" }] });
    folder.flow("dear", json!({ "prices": { "openai/test": { "input": 1e6, "output": 1e6 } }, "flow": flow }));
    folder.nestflow(&["run", "flows/dear.json", "--run-id", "r"]).exits(3);
    let server = folder.serve(&["--budget", "1"]).await;
    server.answer("/api/runs/r", "On?", json!({ "value": "y" })).await;
    assert!(server.stopped("/api/runs/r").await["error"].as_str().unwrap().contains("over the budget of $1"));
    assert!(model.bodies().is_empty());
}

#[tokio::test]
async fn a_key_added_to_dot_env_counts_at_once() {
    let model = Endpoint::echoing();
    let folder = Folder::new();
    let providers = json!({ "mine": { "base_url": model.url(), "api_key_env": "MY_KEY" } });
    let flow = json!({ "providers": providers, "flow": { "agent": "llm", "model": "mine/x", "input": "Hi" } });
    let server = folder.flow("keyed", flow).serve(&[]).await;
    server.post("/api/runs", json!({ "flow": "keyed" })).await.refuses(422, "MY_KEY");
    folder.write(".env", "MY_KEY=secret");
    assert_eq!(server.post("/api/runs?wait=60", json!({ "flow": "keyed" })).await.body["output"], "Hi");
}
