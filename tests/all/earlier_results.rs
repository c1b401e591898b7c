//! When a cached, reused or recorded result counts for a flow that has changed, and when it does not.

use std::time::Duration;

use nestflow::flow::{Wrap, agent, ask, graph, llm, value};
use nestflow::model::{Finish, Reply};
use nestflow::{Agent, Answer, Cache, Error, Flow, Scripted, ScriptedModel, Store, execute};
use serde_json::json;

use crate::support::{Endpoint, Folder, Response, python, scripted};

#[tokio::test]
async fn adding_a_wrapper_keeps_a_reply() {
    let (folder, cache) = (tempfile::tempdir().unwrap(), Cache::memory());
    let (store, file) = (Store::new(folder.path()), folder.path().join("recording.json"));
    let registry = scripted(&ScriptedModel::new().on("", ["first", "second"]));
    execute(&llm("Hi").into(), &registry).cache(&cache).store(&store).run_id("r").record(&file).await.unwrap();
    let wrapped = llm("Hi").retry(2).approve();
    let again = || execute(&wrapped, &registry).approve_all();
    for execution in [again().cache(&cache), again().store(&store).reuse("r"), again().replay(&file)] {
        assert_eq!(execution.await.unwrap().text(), "first");
    }
}

#[tokio::test]
async fn a_repaired_reply_is_cached_and_one_that_no_limit_of_its_own_cut_off_is_not() {
    let cut = Reply { finish: Finish::Length, ..Reply::text("hal") };
    let model = ScriptedModel::new().on("number", ["x", "7", "8"]).on("tale", [cut, Reply::text("whole")]);
    let flow =
        Flow::from([llm("A number").output_schema(json!({ "type": "integer" })), llm("A tale").allow_truncated(true)]);
    let (registry, cache) = (scripted(&model), Cache::memory());
    assert_eq!(*execute(&flow, &registry).cache(&cache).await.unwrap().value, json!([7, "hal"]));
    assert_eq!(*execute(&flow, &registry).cache(&cache).await.unwrap().value, json!([7, "whole"]));
}

#[tokio::test]
async fn a_recorded_failure_does_not_hide_a_changed_request() {
    let folder = tempfile::tempdir().unwrap();
    let (file, model) = (folder.path().join("recording.json"), ScriptedModel::new().on("", [Scripted::failure("no")]));
    let flow = value(0) >> agent("writer", "{{ input }}").fallback(value("none"));
    let registry = |system| scripted(&model).agent("writer", Agent::new(system));
    execute(&flow, &registry("a")).input(1).record(&file).await.unwrap();
    let replays = async |system, input| execute(&flow, &registry(system)).input(input).replay(&file).await.is_ok();
    assert_eq!([replays("a", 1).await, replays("b", 1).await, replays("a", 2).await], [true, false, false]);
}

#[tokio::test]
async fn an_answer_that_leads_nowhere_is_refused_and_not_stored() {
    let folder = tempfile::tempdir().unwrap();
    let (store, registry) = (Store::new(folder.path()), nestflow::Registry::new());
    let flow = graph([
        ask("Go on?").name("ask").timeout(Duration::from_secs(5)).next([("go", "tell")]),
        value("went").name("tell").into(),
    ])
    .into();
    let Err(Error::Waiting(run)) = execute(&flow, &registry).store(&store).await else { panic!("it should wait") };
    let answer = |text: &str| {
        execute(&flow, &registry).resume(&store, &run.id).answer(&run.waiting[0].id, Answer::Value(text.into()))
    };
    assert!(matches!(answer("og").await, Err(Error::Invalid(_))));
    assert_eq!(answer("go").await.unwrap().text(), "went");
}

#[test]
#[cfg(unix)]
fn retry_does_not_run_again_what_a_person_abandoned() {
    let folder = Folder::new();
    let pay = python("open('paid', 'a').write('x'); os.kill(os.getppid(), 9)");
    folder.run(&json!({ "functions": { "pay": pay }, "flow": { "agent": "pay", "retry": 1 } }), &["--run-id", "r"]);
    folder.nestflow(&["resume", "r"]).exits(3);
    folder.nestflow(&["resume", "r", "--reject", "not twice"]).exits(1).says("not twice");
    assert_eq!(folder.read("paid"), "x");
}

#[tokio::test]
async fn equal_requests_of_one_run_stay_distinct_in_the_cache() {
    let (registry, cache) = (scripted(&ScriptedModel::new().on("", ["a", "b", "c"])), Cache::memory());
    for _ in 0..2 {
        let run = execute(&Flow::from([llm("Hi"), llm("Hi")]), &registry).cache(&cache).await.unwrap();
        assert_eq!(*run.value, json!(["a", "b"]));
    }
}

#[test]
fn a_resumed_run_reuses_no_reply_twice_and_outlasts_the_run_that_it_reuses() {
    let server = Endpoint::giving(["old", "new"].map(Response::text));
    let folder = Folder::new().with_server(&server.url());
    let (hi, ask) =
        (json!({ "agent": "llm", "input": "Hi", "context": [] }), json!({ "agent": "ask", "input": "On?" }));
    folder.run(&hi, &["--run-id", "old"]).exits(0);
    let flow = json!({ "agent": "sequence", "input": [hi, ask, hi] });
    for id in ["a", "b"] {
        assert_eq!(
            folder.run(&flow, &["--reuse", "old", "--run-id", id, "--json"]).exits(3).json()["usage"]["calls"],
            0
        );
    }
    assert_eq!(folder.nestflow(&["resume", "a", "--value", "y"]).exits(0).stdout, "new\n");
    folder.nestflow(&["prune", "--older-than", "0s"]).exits(0);
    assert_eq!(folder.nestflow(&["resume", "b", "--value", "y"]).exits(0).stdout, "new\n");
}

#[test]
fn a_failure_that_was_handled_before_a_resume_is_replayed_and_counted_once() {
    let cut = Response::message(json!({ "content": "hal" }), "length");
    let server = Endpoint::giving([cut]);
    let folder = Folder::new().with_server(&server.url());
    let (hi, ask) = (json!({ "agent": "llm", "input": "Hi" }), json!({ "agent": "ask", "input": "On?" }));
    let flow = json!({ "agent": "bestOf", "score": "1", "input": [hi, { "agent": "sequence", "input": [ask, hi] }] });
    folder.run(&flow, &["--run-id", "r", "--record", "r.json"]).exits(3);
    folder.run(&flow, &["--run-id", "again", "--replay", "r.json"]).exits(3);
    assert_eq!(folder.nestflow(&["resume", "again", "--json"]).exits(3).json()["usage"]["calls"], 1);
    folder.nestflow(&["resume", "r", "--value", "y"]).exits(1).says("every candidate failed");
    folder.run(&flow, &["--replay", "r.json"]).exits(1).says("every candidate failed");
}

#[tokio::test(start_paused = true)]
async fn no_timeout_runs_while_a_person_decides_about_an_interrupted_function() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let (started, mut starts) = futures::channel::mpsc::unbounded();
    let registry = nestflow::Registry::new().async_function("pay", move |(): ()| {
        started.unbounded_send(()).unwrap();
        std::future::pending::<Result<(), nestflow::BoxError>>()
    });
    let flow = nestflow::flow::call("pay").timeout(Duration::from_secs(5));
    tokio::select! {
        _ = execute(&flow, &registry).store(&store).run_id("r").into_future() => panic!("it should not end"),
        _ = futures::StreamExt::next(&mut starts) => {}
    }
    let slowly = |_| async {
        tokio::time::sleep(Duration::from_secs(60)).await;
        Some(Answer::Value("paid".into()))
    };
    assert_eq!(execute(&flow, &registry).resume(&store, "r").on_question(slowly).await.unwrap().text(), "paid");
}
