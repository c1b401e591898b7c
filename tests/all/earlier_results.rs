//! When a cached, reused or recorded result counts for a flow that has changed, and when it does not.

use nestflow::flow::{Wrap, agent, ask, graph, llm, value};
use nestflow::model::{Finish, Reply};
use nestflow::{Agent, Answer, Cache, Error, Flow, Scripted, ScriptedModel, Store, execute};
use serde_json::json;

use crate::support::{Folder, python, scripted};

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
    let flow = Flow::from([llm("A number").output_schema(json!({ "type": "integer" })), llm("A tale").allow_truncated(true)]);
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
    let flow = graph([ask("Go on?").name("ask").timeout(std::time::Duration::from_secs(5)).next([("go", "tell")]), value("went").name("tell").into()]).into();
    let Err(Error::Waiting(run)) = execute(&flow, &registry).store(&store).await else { panic!("it should wait") };
    let answer = |text: &str| execute(&flow, &registry).resume(&store, &run.id).answer(&run.waiting[0].id, Answer::Value(text.into()));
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
