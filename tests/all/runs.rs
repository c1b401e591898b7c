//! Resuming after questions, failures and signals; `runs`, `show`, `prune` and `--reuse`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nestflow::{Answer, Error, Function, QuestionKind, Scripted, ScriptedModel, Status, Store, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, flow, python, scripted};

fn llm(instruction: &str) -> Value {
    json!({ "agent": "llm", "input": instruction })
}

fn sequence(steps: &[Value]) -> Value {
    json!({ "agent": "sequence", "input": steps })
}

/// The id of each question that waits.
fn ids(report: &Value) -> Vec<&str> {
    report["waiting"].as_array().unwrap().iter().map(|question| question["id"].as_str().unwrap()).collect()
}

#[test]
fn each_question_of_a_nested_run_takes_its_own_answer() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    let draft = json!({ "agent": "llm", "input": "Draft {{ item }}", "approve": true });
    let each = json!({ "agent": "forEach", "over": "['a', 'a', 'b']", "concurrency": 1, "input": draft });
    let first =
        folder.run(&json!({ "agent": "parallel", "input": [each] }), &["--run-id", "r", "--json"]).exits(3).json();
    let [one, two, three] = ids(&first)[..] else { panic!("{first}") };
    let answer = |id, answer: &[&str]| folder.nestflow(&[&["resume", "r", "--json", "--request", id], answer].concat());

    folder.nestflow(&["resume", "r", "--approve"]).exits(2).says("3 questions are waiting");
    assert_eq!(ids(&answer(two, &["--approve"]).exits(3).json()), [one, three]);
    answer(two, &["--approve"]).exits(2).says("no question");
    answer(one, &["--value", "Edited"]).exits(3);
    let redrafted = answer(three, &["--reject", "Shorter"]).exits(3).json();
    assert!(redrafted["waiting"][0]["value"].as_str().unwrap().contains("Shorter") && ids(&redrafted) != [three]);
    let last = folder.nestflow(&["resume", "r", "--value", "Short", "--json"]).exits(0).json();
    assert_eq!((&last["output"], &last["usage"]["calls"]), (&json!([["Edited", "Draft a", "Short"]]), &json!(4)));
    folder.nestflow(&["resume", "r", "--approve"]).exits(2).says("is not waiting");
    assert_eq!(folder.nestflow(&["resume", "r", "--json"]).exits(0).json(), last);
    assert_eq!(server.requests().len(), 4);
}

#[test]
fn an_answer_that_does_not_fit_leaves_the_question_waiting() {
    let folder = Folder::new();
    let ask = json!({ "agent": "ask", "input": "How many?", "output_schema": { "type": "integer" } });
    folder.run(&ask, &["--run-id", "r", "--yes"]).exits(3).says("How many?");
    folder.nestflow(&["resume", "r", "--approve"]).exits(2).says("needs a value");
    folder.nestflow(&["resume", "r", "--value", "some"]).exits(2).says("does not match");
    folder.nestflow(&["resume", "r", "--reject", "No idea"]).exits(1).says("No idea");
    // The refusal failed the run, so resuming asks again.
    folder.nestflow(&["resume", "r"]).exits(3);
    assert_eq!(folder.nestflow(&["resume", "r", "--value", "7", "--json"]).exits(0).json()["output"], 7);
}

#[test]
fn a_tool_waits_for_its_approval_and_the_model_hears_of_a_rejection() {
    let call =
        |id, sum| json!({ "id": id, "function": { "name": "pay", "arguments": json!({ "sum": sum }).to_string() } });
    let calls = json!({ "role": "assistant", "tool_calls": [call("a", 5), call("b", 900)] });
    let server = Endpoint::giving([Response::message(calls, "tool_calls"), Response::text("Done")]);
    let folder = Folder::new().with_server(&server.url());
    let mut pay = python("open('paid', 'a').write(text)");
    (pay["approve"], pay["parameters"]) = (json!(true), json!({ "type": "object" }));
    let flow = json!({ "functions": { "pay": pay }, "flow": { "agent": "llm", "input": "Pay", "tools": ["pay"] } });
    let parked = folder.run(&flow, &["--run-id", "r", "--json"]).exits(3).json();
    assert_eq!((&parked["waiting"][1]["value"], folder.read("paid")), (&json!({ "sum": 900 }), String::new()));
    folder.nestflow(&["resume", "r", "--request", ids(&parked)[1], "--reject", "Too much"]).exits(3);
    assert_eq!(folder.nestflow(&["resume", "r", "--value", r#"{"sum":4}"#]).exits(0).stdout, "Done\n");
    assert_eq!((folder.read("paid"), server.requests().len()), (r#"{"sum":4}"#.into(), 2));
    assert!(server.bodies()[1].to_string().contains("Too much"));
}

#[test]
fn a_run_resumes_from_anywhere_with_the_files_and_settings_that_it_started_with() {
    let server = Endpoint::echoing();
    let folder = Folder::new();
    let home = folder.path("home");
    let folder = folder.env("NESTFLOW_HOME", home.to_str().unwrap());
    let used = json!({ "agent": "use", "flow": "used.json", "with": "{{ previous }}" });
    folder.write("used.json", llm("Greet {{ input }}").to_string());
    let options = ["--run-id", "r", "--model", "openai/first", "--base-url", &server.url()];
    folder.run(&sequence(&[json!({ "agent": "ask", "input": "Who?" }), used]), &options).exits(3);
    folder.write("flow.json", "{").write("elsewhere/.keep", "");
    std::fs::remove_file(folder.path("used.json")).unwrap();
    let resumed = folder.command(&["resume", "r", "--value", "Ada"]).current_dir(folder.path("elsewhere")).output();
    assert_eq!(crate::support::Output::from(resumed.unwrap()).exits(0).stdout, "Greet Ada\n");
    assert_eq!(server.bodies()[0]["model"], "first");
}

#[cfg(unix)]
#[test]
fn after_ctrl_c_a_function_in_doubt_is_a_question() {
    let folder = Folder::new();
    let send = python("open('sent', 'a').write('x')\nos.kill(os.getppid(), 2)\ntime.sleep(60)");
    let flow = json!({ "functions": { "send": send }, "flow": { "agent": "send", "retry": 2 } });
    folder.run(&flow, &["--run-id", "r"]).exits(1).says("cancelled").says("nestflow resume r");
    folder.nestflow(&["resume", "r", "--yes"]).exits(3);
    folder.nestflow(&["resume", "r", "--approve"]).exits(1);
    // The approval was of one more start, not of all.
    folder.nestflow(&["resume", "r"]).exits(3);
    assert_eq!(folder.nestflow(&["resume", "r", "--value", "It arrived"]).exits(0).stdout, "It arrived\n");
    assert_eq!(folder.read("sent"), "xx");
}

#[test]
fn show_has_each_prompt_and_value_and_runs_lists_the_latest_first() {
    let server = Endpoint::giving([Response::text("Red\u{1b}[2J")]);
    let folder = Folder::new().with_server(&server.url());
    folder
        .run(&sequence(&[json!({ "agent": "llm", "name": "colour", "input": "Pick one" })]), &["--run-id", "first"])
        .exits(0);
    folder.run(&json!({ "agent": "ask", "input": "Who?" }), &["--run-id", "second"]).exits(3);
    let shown = folder.nestflow(&["show", "first"]).exits(0).stdout;
    for part in ["run first succeeded: 1 call, 30 tokens", "colour (llm)", "user: Pick one", "reply: Red\\u{1b}[2J"] {
        assert!(shown.contains(part), "{shown}");
    }
    let tree = &folder.nestflow(&["show", "first", "--json"]).exits(0).json()["tree"];
    assert_eq!(
        (&tree[2]["path"], &tree[2]["request"]["messages"][0]["content"]),
        (&json!("/flow/input/0"), &json!("Pick one"))
    );
    assert!(folder.nestflow(&["show", "second"]).stdout.contains("Who?"));
    folder.nestflow(&["show", "frist"]).exits(2).says("did you mean `first`?");

    let listed = folder.nestflow(&["runs", "-n", "1"]).exits(0).says("1 more").stdout;
    assert!(listed.starts_with("second  waiting") && listed.lines().count() == 1, "{listed}");
    assert_eq!(folder.nestflow(&["runs", "--json"]).json()[1]["usage"]["calls"], 1);
}

#[tokio::test]
async fn prune_keeps_what_is_recent_unfinished_or_running() {
    let folder = Folder::new();
    folder.run(&json!({ "agent": "value", "with": 1 }), &["--run-id", "done"]).exits(0);
    folder.run(&json!({ "agent": "ask", "input": "Who?" }), &["--run-id", "waiting"]).exits(3);
    let (store, flow) = (Store::new(folder.path(".nestflow")), flow(llm("Go")));
    let registry = scripted(&ScriptedModel::new().on("Go", [Scripted::from("Late").after(Duration::from_secs(600))]));
    let mut running = execute(&flow, &registry).store(&store).run_id("running").into_future();
    assert!(futures::poll!(&mut running).is_pending());
    let left_by = |options: &[&str]| {
        folder.nestflow(&[&["prune"], options].concat()).exits(0);
        store.runs().unwrap().map(|run| run.status).collect::<Vec<_>>()
    };
    assert_eq!(left_by(&["--unfinished"]).len(), 3);
    assert_eq!(left_by(&["--older-than", "0s"]), [Status::Running, Status::Waiting]);
    assert_eq!(left_by(&["--older-than", "0s", "--unfinished"]), [Status::Running]);
    folder.nestflow(&["resume", "running"]).exits(2).says("already being run");
    drop(running);
    assert_eq!(left_by(&[]), [Status::Interrupted]);
    folder.nestflow(&["resume", "running"]).exits(2).says("a Rust program started this run");
}

#[test]
fn reuse_takes_the_replies_of_nodes_that_moved_and_keeps_samples_apart() {
    let mut replies = 0..;
    let server = Endpoint::new(move |_| Response::text(&format!("reply {}", replies.next().unwrap())));
    let folder = Folder::new().with_server(&server.url());
    let all = |nodes: &[Value]| json!({ "agent": "parallel", "input": nodes, "concurrency": 1 });
    folder.run(&all(&[llm("Same"), llm("Same"), llm("Old")]), &["--run-id", "r"]).exits(0);
    let again = folder
        .run(&all(&[llm("New"), llm("Same"), llm("Same"), llm("Same")]), &["--reuse", "r", "--json"])
        .exits(0)
        .json();
    assert_eq!(again["output"], json!(["reply 3", "reply 1", "reply 0", "reply 4"]));
    assert_eq!(again["usage"]["calls"], 2);
    folder.nestflow(&["run", "flow.json", "--reuse", "none"]).exits(2).says("there is no run `none`");
}

#[tokio::test]
async fn a_rust_program_parks_answers_and_resumes() {
    let (folder, sent) = (Folder::new(), Arc::new(AtomicUsize::new(0)));
    let (store, model, counter) =
        (Store::new(folder.path("home")), ScriptedModel::new().on("Draft", ["Hello"]), sent.clone());
    let send = Function::new(move |text: String| Ok(format!("{text} {}", counter.fetch_add(1, Ordering::Relaxed))));
    let (flow, registry) =
        (flow(sequence(&[llm("Draft"), json!({ "agent": "send" })])), scripted(&model).define("send", send.approve()));
    let Err(Error::Waiting(run)) = execute(&flow, &registry).store(&store).await else { panic!("it should wait") };
    let question = &run.waiting[0];
    assert_eq!(
        (question.kind, question.value.as_str(), sent.load(Ordering::Relaxed)),
        (QuestionKind::Call, Some("Hello"), 0)
    );
    let resume = || execute(&flow, &registry).resume(&store, &run.id);
    assert!(matches!(resume().answer("other", Answer::Approve).await, Err(Error::Invalid(_))));
    assert_eq!(resume().answer(&question.id, Answer::Approve).await.unwrap().text(), "Hello 0");
    assert_eq!((resume().await.unwrap().text().into_owned(), model.requests().len()), ("Hello 0".into(), 1));
}

#[tokio::test]
async fn an_approval_never_passes_to_another_value() {
    let folder = Folder::new();
    let (store, registry) = (Store::new(folder.path("home")), scripted(&ScriptedModel::new()));
    let [first, changed] = [1, 2].map(|sum| flow(json!({ "agent": "value", "with": sum, "approve": true })));
    let parked = execute(&first, &registry).store(&store).run_id("r").await.unwrap_err();
    let resumed =
        execute(&changed, &registry).resume(&store, "r").answer(&parked.run().unwrap().waiting[0].id, Answer::Approve);
    assert_eq!(*resumed.await.unwrap_err().run().unwrap().waiting[0].value, 2);
}

#[tokio::test(start_paused = true)]
async fn resuming_a_failed_run_reopens_only_the_failure_that_reached_the_root() {
    let failing_once = |text: &str| [Scripted::failure("down"), text.into()];
    let model = ScriptedModel::new()
        .on("Handled", failing_once("late"))
        .on("Left", failing_once("left"))
        .on("Right", failing_once("right!"));
    let best =
        json!({ "agent": "bestOf", "input": [llm("Left"), llm("Right")], "score": "output | length", "context": [] });
    let handled = json!({ "agent": "llm", "input": "Handled", "fallback": { "agent": "value", "with": "instead" } });
    let flow = flow(json!({ "agent": "parallel", "input": [handled, best], "concurrency": 1 }));
    let (folder, registry) = (Folder::new(), scripted(&model));
    let store = Store::new(folder.path("home"));
    let failed = execute(&flow, &registry).store(&store).run_id("r").await.unwrap_err();
    assert!(failed.to_string().contains("every candidate failed"), "{failed}");
    let run = execute(&flow, &registry).resume(&store, "r").await.unwrap();
    assert_eq!((&*run.value, model.requests().len()), (&json!(["instead", "right!"]), 5));
}

#[tokio::test(start_paused = true)]
async fn what_a_failed_try_did_is_no_part_of_a_graphs_conversation() {
    let replies = [Scripted::tool_calls([("look", json!({}))]), Scripted::failure("down"), "Found".into()];
    let model = ScriptedModel::new().on("Report", ["Done"]).on("Search", replies);
    let flow = flow(json!({ "agent": "graph", "input": [
        { "agent": "llm", "name": "search", "input": "Search", "tools": ["look"], "retry": 1, "next": "report" },
        { "agent": "llm", "name": "report", "input": "Report", "approve": true },
    ] }));
    let (folder, registry) = (Folder::new(), scripted(&model).function("look", |_: Value| Ok("seen")));
    let store = Store::new(folder.path("home"));
    assert!(matches!(execute(&flow, &registry).store(&store).run_id("r").await, Err(Error::Waiting(_))));
    execute(&flow, &registry).resume(&store, "r").approve_all().await.unwrap();
    assert_eq!(model.requests().len(), 4);
}
