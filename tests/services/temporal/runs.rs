//! `run`, `resume` and `show` behave as they do locally.

use std::time::Duration;

use nestflow::temporal::{Cluster, Worker};
use nestflow::{Registry, ScriptedModel};
use serde_json::{Value, json};

use super::{Process, Site, prompt, prompts, until};
use crate::support::{Endpoint, Response, python};

fn but_for_its_id(mut report: Value) -> Value {
    report["run"].take();
    report
}

#[test]
#[ignore = "needs Temporal"]
fn a_result_a_failure_and_a_refusal_are_what_they_are_locally() {
    let endpoint = Endpoint::echoing();
    let site = Site::new(&endpoint).with_flow(json!({
        "input_schema": { "type": "string" },
        "functions": { "shout": python("assert text != 'Say no', 'will not'\nprint(text.upper())") },
        "flow": { "agent": "sequence", "input": [
            { "agent": "llm", "name": "draft", "input": "Say {{ input }}" },
            { "agent": "shout", "name": "loud" },
            { "agent": "use", "flow": "parts/trim.yaml", "with": "{{ previous }}" },
        ] },
    }));
    site.folder.write("parts/trim.yaml", "agent: last20chars");
    let _worker = site.worker(&[]);
    for (input, code) in [("\"hello\"", 0), ("\"no\"", 1), ("7", 2)] {
        let words = ["run", "flow.json", "--input-json", input, "--quiet"];
        let (local, remote) = (site.folder.nestflow(&words).exits(code), site.nestflow(&words).exits(code));
        assert_eq!((remote.stdout, remote.stderr), (local.stdout, local.stderr));
        if code != 2 {
            let words = [&words[..], &["--json"]].concat();
            assert_eq!(but_for_its_id(site.nestflow(&words).json()), but_for_its_id(site.folder.nestflow(&words).json()));
        }
    }
}

#[test]
#[ignore = "needs Temporal"]
fn an_id_is_used_up_by_a_run_but_not_by_a_refusal() {
    let endpoint = Endpoint::echoing();
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "lmm", "input": "Hello" }));
    let _worker = site.worker(&[]);
    site.run(&[]).exits(2).says("unknown agent `lmm`").says("flow.json:2");
    let site = site.with_flow(json!({ "agent": "llm", "input": "Hello" }));
    assert_eq!(site.run(&[]).exits(0).stdout, "Hello\n");
    site.run(&[]).exits(2).says("there is already a run");
    assert_eq!(site.nestflow(&["resume", "ID"]).exits(0).stdout, "Hello\n");
    site.nestflow(&["resume", "ID-other"]).exits(2).says("there is no run");
    site.run(&["--cache"]).exits(2).says("--cache is not available");
    assert_eq!(prompts(&endpoint), ["Hello"]);
}

#[test]
#[ignore = "needs Temporal"]
fn a_question_waits_with_no_worker_and_one_answer_settles_it() {
    let endpoint = Endpoint::giving(["first", "second"].map(Response::text));
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "llm", "input": "Draft", "approve": true }));
    let worker = site.worker(&[]);
    let waiting = site.run(&["--json"]).exits(3).says("--temporal 127.0.0.1").json()["waiting"].clone();
    assert_eq!(waiting[0]["value"], "first");
    drop(worker);
    let shown = site.nestflow(&["show", "ID", "--json"]).exits(0).json();
    assert_eq!((&shown["status"], &shown["waiting"]), (&json!("waiting"), &waiting));
    site.nestflow(&["resume", "ID", "--request", "nothing", "--approve"]).exits(2).says("no question `nothing`");

    let _worker = site.worker(&[]);
    let id = waiting[0]["id"].as_str().unwrap();
    let both = [(); 2].map(|()| site.spawn(&["resume", "ID", "--request", id, "--reject", "Shorter"]));
    let mut codes = both.map(|process| process.output().code.unwrap());
    codes.sort();
    assert_eq!(codes, [2, 3]);
    let report = site.nestflow(&["resume", "ID", "--approve", "--json"]).exits(0).json();
    assert_eq!((&report["output"], &report["usage"]["calls"]), (&json!("second"), &json!(2)));
    assert!(site.nestflow(&["show", "ID"]).exits(0).stdout.contains("rejected: Shorter"));
}

#[test]
#[ignore = "needs Temporal"]
fn a_failed_run_is_resumed_without_repeating_what_finished() {
    let refusal = Response::json(400, json!({ "error": { "message": "not today" } }));
    let endpoint = Endpoint::giving([Response::text("one"), refusal, Response::json(500, json!({})), Response::text("two")]);
    let steps = ["A", "B"].map(|text| json!({ "agent": "llm", "input": text, "context": [] }));
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "sequence", "input": steps }));
    let _worker = site.worker(&[]);
    site.run(&[]).exits(1).says("not today");
    assert_eq!(site.nestflow(&["show", "ID", "--json"]).json()["status"], "failed");
    assert_eq!(site.nestflow(&["resume", "ID"]).exits(0).stdout, "two\n");
    assert_eq!(prompts(&endpoint), ["A", "B", "B", "B"]);
}

#[test]
#[ignore = "needs Temporal"]
fn a_budget_holds_across_workers_and_resumes() {
    let endpoint = Endpoint::new(|body| Response::text(&prompt(body)).after(Duration::from_millis(100)));
    let site = Site::new(&endpoint).with_flow(json!({
        "prices": { "openai/test": { "input": 0, "output": 1000 } },
        "flow": { "agent": "forEach", "over": "range(12) | list", "input": { "agent": "llm", "input": "{{ item }}", "max_tokens": 10 } },
    }));
    let _workers = [(); 2].map(|()| site.worker(&["--concurrency", "3"]));
    let report = site.run(&["--budget", "0.055", "--json"]).exits(1).says("over the budget of $0.055").json();
    assert_eq!((prompts(&endpoint).len(), &report["usage"]["cost_usd"]), (5, &json!(0.05)));
    let report = site.nestflow(&["resume", "ID", "--budget", "1", "--json"]).exits(0).json();
    assert_eq!((prompts(&endpoint).len(), &report["usage"]["cost_usd"]), (12, &json!(0.12)));
}

/// A command that notes its process in `began` and locks that file. It lingers unless there is a file `go`.
fn lingering() -> Value {
    let lock = "import fcntl\nnote = open('began', 'a')\nfcntl.flock(note, fcntl.LOCK_SH)";
    let linger = "time.sleep(0 if os.path.exists('go') else 100)";
    python(&format!("{lock}\nprint(os.getpid(), file=note, flush=True)\n{linger}\nprint('done')"))
}

fn has_ended(site: &Site) -> bool {
    std::fs::File::open(site.folder.path("began")).unwrap().try_lock().is_ok()
}

#[test]
#[ignore = "needs Temporal"]
fn a_timeout_ends_the_command_on_its_worker() {
    let site = Site::new(&Endpoint::echoing()).with_flow(json!({
        "functions": { "slow": lingering() },
        "flow": { "agent": "slow", "timeout": 5, "fallback": { "agent": "value", "with": "{{ error }}" } },
    }));
    let _worker = site.worker(&[]);
    assert_eq!(site.run(&[]).exits(0).stdout, "it timed out after 5 s\n");
    until(20, || has_ended(&site));
}

#[test]
#[ignore = "needs Temporal"]
fn ctrl_c_cancels_the_run_and_a_killed_client_does_not() {
    let site = Site::new(&Endpoint::echoing()).with_flow(json!({ "functions": { "slow": lingering() }, "flow": { "agent": "slow" } }));
    let (_worker, client) = (site.worker(&[]), site.spawn(&["run", "flow.json", "--run-id", "ID"]));
    until(30, || !site.folder.read("began").is_empty());
    drop(client);
    assert_eq!(site.nestflow(&["show", "ID", "--json"]).exits(0).json()["status"], "running");
    site.nestflow(&["resume", "ID", "--approve"]).exits(2).says("already being run");

    let client = site.spawn(&["resume", "ID"]);
    until(30, || client.handles_ctrl_c());
    client.signal("INT");
    client.output().exits(1).says("the run was cancelled");
    until(20, || has_ended(&site));
    site.nestflow(&["resume", "ID"]).exits(3).says("`slow` was interrupted");
}

#[test]
#[ignore = "needs Temporal"]
fn a_lost_function_is_run_again_only_if_it_is_idempotent() {
    let mut safe = lingering();
    (safe["idempotent"], safe["cwd"]) = (json!(true), json!("safe"));
    let site = Site::new(&Endpoint::echoing()).with_flow(json!({
        "functions": { "risky": lingering(), "safe": safe },
        "flow": { "agent": "parallel", "input": [{ "agent": "risky" }, { "agent": "safe" }] },
    }));
    let starts = || ["began", "safe/began"].map(|file| site.folder.read(file).lines().count());
    site.folder.write("safe/began", "");
    let (worker, client) = (site.worker(&[]), site.spawn(&["run", "flow.json", "--run-id", "ID"]));
    until(30, || starts() == [1, 1]);
    drop(worker);
    for id in (site.folder.read("began") + &site.folder.read("safe/began")).lines() {
        std::process::Command::new("kill").arg(id).output().unwrap();
    }
    site.folder.write("go", "").write("safe/go", "");
    let _worker = site.worker(&[]);
    client.output().exits(3).says("`risky` was interrupted");
    assert_eq!(starts(), [1, 2]);
    assert_eq!(site.nestflow(&["resume", "ID", "--approve"]).exits(0).json(), json!(["done", "done"]));
    assert_eq!(starts(), [2, 2]);
}

#[test]
#[ignore = "needs Temporal"]
fn a_worker_that_is_told_to_stop_finishes_its_calls() {
    let endpoint = Endpoint::giving([Response::text("late").after(Duration::from_secs(2))]);
    let site = Site::new(&endpoint).with_flow(json!({ "agent": "llm", "input": "Hello" }));
    let (worker, client): (Process, _) = (site.worker(&[]), site.spawn(&["run", "flow.json"]));
    until(30, || prompts(&endpoint).len() == 1);
    worker.signal("TERM");
    worker.output().exits(0);
    let _worker = site.worker(&[]);
    assert_eq!((&*client.output().exits(0).stdout, prompts(&endpoint).len()), ("late\n", 1));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Temporal"]
async fn a_rust_worker_serves_its_own_registry() {
    let site = Site::new(&Endpoint::echoing()).with_flow(json!({ "agent": "twice", "postprocess": "shout", "input": [{ "agent": "llm", "input": "Hi" }] }));
    let registry = Registry::new()
        .backend(ScriptedModel::new().on("", ["one", "two"]))
        .function("shout", |text: String| Ok(text.to_uppercase()))
        .custom("twice", async |node| Ok(format!("{} {}", node.nested()[0].run().await?, node.nested()[0].run().await?)));
    let cluster = Cluster::connect(&site.address).await.unwrap().task_queue(&site.queue);
    let (done, stop) = futures::channel::oneshot::channel::<()>();
    let worker = tokio::spawn(async move { Worker::new(registry).cached_runs(0).serve(&cluster, async { _ = stop.await }).await });
    assert_eq!(tokio::task::spawn_blocking(move || site.run(&[])).await.unwrap().exits(0).stdout, "ONE TWO\n");
    drop(done);
    worker.await.unwrap().unwrap();
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn a_terminated_run_is_resumed_from_its_history() {
    let endpoint = Endpoint::echoing();
    let site = Site::new(&endpoint).with_flow(json!({
        "functions": { "slow": lingering() },
        "flow": { "agent": "sequence", "input": [{ "agent": "llm", "input": "Hello" }, { "agent": "slow" }] },
    }));
    let (_worker, client) = (site.worker(&[]), site.spawn(&["run", "flow.json", "--run-id", "ID"]));
    until(30, || !site.folder.read("began").is_empty());
    site.workflow("").await.terminate(Default::default()).await.unwrap();
    client.output().exits(1).says("terminated");
    until(20, || has_ended(&site));
    site.nestflow(&["resume", "ID"]).exits(3).says("`slow` was interrupted");
    assert_eq!(site.nestflow(&["resume", "ID", "--value", "by hand"]).exits(0).stdout, "by hand\n");
    assert_eq!(prompts(&endpoint), ["Hello"]);
}

#[test]
#[cfg(feature = "mcp")]
#[ignore = "needs Temporal"]
fn every_kind_of_function_is_found_by_a_worker_that_has_not_met_the_flow() {
    let endpoint = Endpoint::giving([Response::text(r#"{"agent": "read_file", "with": {"path": "note.txt"}}"#)]);
    let branches = json!([
        { "agent": "calc.add", "with": { "a": 1, "b": 2 } },
        { "agent": "double", "with": 21 },
        { "agent": "optimize", "input": { "agent": "value", "with": "good" }, "judge": { "agent": "pass" } },
        { "agent": "plan", "input": "Read the note", "agents": ["read_file"] },
    ]);
    let site = Site::new(&endpoint).with_flow(json!({
        "mcp": { "calc": { "command": ["python3", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_server.py")] } },
        "functions": { "double": { "python": "lib.py:double" }, "pass": { "command": ["true"], "idempotent": true } },
        "flow": { "agent": "forEach", "over": "range(4) | list", "input": { "agent": "parallel", "input": branches } },
    }));
    site.folder.write("lib.py", "def double(number):\n    return 2 * number\n").write("note.txt", "noted");
    let _workers = [(); 3].map(|()| site.worker(&["--concurrency", "1"]));
    assert_eq!(site.run(&[]).exits(0).json(), json!(vec![json!([{ "sum": 3 }, 42, "good", "noted"]); 4]));
}
