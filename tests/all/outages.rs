//! Budgets and timeouts when calls are lost, refused, cut off or queued. Timing is on a paused clock.

use std::time::Duration;

use nestflow::flow::{ProviderSpec, Wrap, for_each, llm, value};
use nestflow::model::{Finish, ModelError, ModelErrorKind, Reply, Tokens};
use nestflow::{Budget, FailureKind, Flow, Registry, Scripted, ScriptedModel, execute};
use serde_json::json;
use tokio::time::Instant;

use crate::support::{Endpoint, Folder, Response, ended, scripted};

const SECOND: Duration = Duration::from_secs(1);

fn tokens(most: u64) -> Budget {
    Budget { tokens: Some(most), ..Budget::default() }
}

/// Needs `length` tokens for its reply, and is cut off by a lower limit.
fn writing(length: u64) -> ScriptedModel {
    ScriptedModel::new().otherwise(move |request| {
        let output = request.max_tokens.unwrap_or(length).min(length);
        let (finish, text) = if output < length { (Finish::Length, "half") } else { (Finish::Stop, "whole") };
        Reply { finish, tokens: Some(Tokens { input: 10, cached_input: 0, output }), ..Reply::text(text) }
    })
}

#[tokio::test(start_paused = true)]
async fn an_outage_takes_a_small_part_of_a_budget() {
    let start = Instant::now();
    let model = ScriptedModel::new().otherwise(move |_| match start.elapsed().as_secs() {
        1..4 => Scripted::from(ModelError::new(ModelErrorKind::Interrupted, "dropped")),
        _ => Scripted::from("ok").after(SECOND / 10),
    });
    let flow = for_each(llm("Go")).over("range(2000)").into();
    let run = execute(&flow, &scripted(&model).model("openai/gpt-6.1-sol")).budget_usd(2.0).await.unwrap();
    assert!(run.usage.calls > 2016 && run.usage.cost_usd.is_none(), "{}", run.usage);
    assert_eq!(run.usage.known_cost_usd, 0.05);
}

#[tokio::test]
async fn a_reply_that_its_share_cut_off_gets_more_until_the_budget_or_the_model_has_no_more() {
    let outcome = async |length, budget, model: &str| {
        let flow = llm("Go").allow_truncated(true).into();
        let run = execute(&flow, &scripted(&writing(length)).model(model)).budget(tokens(budget)).await.unwrap();
        assert!(run.usage.tokens() <= budget);
        (run.text().into_owned(), run.usage.calls)
    };
    assert_eq!(outcome(20_000, 10_000_000, "openai/gpt-6-luna").await, ("whole".into(), 1));
    assert_eq!(outcome(20_000, 10_000_000, "mine/unknown").await, ("whole".into(), 2));
    assert_eq!(outcome(2_500, 4_000, "mine/unknown").await, ("whole".into(), 2));
    assert_eq!(outcome(9_000, 4_000, "mine/unknown").await, ("half".into(), 2));
    assert_eq!(outcome(900_000, 10_000_000, "openai/gpt-6-luna").await, ("half".into(), 2));
}

#[tokio::test]
async fn a_nodes_later_calls_are_given_what_its_earlier_replies_needed() {
    let flow = for_each(llm("Go")).over("range(20)").concurrency(1).into();
    let run = execute(&flow, &scripted(&writing(3000))).budget(tokens(66_000)).await.unwrap();
    assert_eq!(run.usage.calls, 20);
}

#[tokio::test]
async fn the_last_call_that_a_budget_allows_gets_all_of_it() {
    let budget = Budget { calls: Some(1), ..tokens(4000) };
    assert_eq!(execute(&llm("Go").into(), &scripted(&writing(3500))).budget(budget).await.unwrap().text(), "whole");
}

#[test]
fn a_refused_call_counts_for_nothing_and_resume_raises_any_cap() {
    let mut answers = vec![Response::error(401, json!({ "message": "expired" }))];
    let endpoint = Endpoint::new(move |_| answers.pop().unwrap_or(Response::text("ok")));
    let (ask, folder) = (json!({ "agent": "llm", "input": "Go" }), Folder::new().with_server(&endpoint.url()));
    let twice = json!({ "agent": "sequence", "budget": { "calls": 1 }, "input": [ask, ask] });
    let flow = json!({ "budget": { "calls": 1 }, "flow": { "agent": "forEach", "over": "[1, 2]", "concurrency": 1, "input": twice } });
    assert_eq!(folder.run(&flow, &["--run-id", "r", "--json"]).exits(1).json()["usage"]["calls"], 0);
    folder.nestflow(&["resume", "r"]).exits(1).says("over the budget of 1 call");
    folder.nestflow(&["resume", "r", "--budget", "calls=3"]).exits(1).says("the budget at /flow/input)");
    folder
        .nestflow(&["resume", "r", "--budget", "calls=2", "--budget-at", "input"])
        .exits(2)
        .says("not the path of a node");
    folder
        .nestflow(&["resume", "r", "--budget", "calls=2", "--budget-at", "/flow/input"])
        .exits(1)
        .says("budget of 3 calls");
    assert_eq!(
        folder.nestflow(&["resume", "r", "--budget", "calls=4,tokens=9000"]).exits(0).json(),
        json!(["ok", "ok"])
    );
    assert_eq!(endpoint.requests().len(), 5);
}

fn limited(model: &ScriptedModel, spec: ProviderSpec) -> Registry {
    Registry::new().backend_for("mine", model.clone()).provider("mine", spec).model("mine/m")
}

#[tokio::test(start_paused = true)]
async fn waiting_for_the_limiter_or_the_budget_is_no_timeout() {
    let model = ScriptedModel::new().on("", [Scripted::from("ok").after(SECOND)]);
    let each = || for_each(llm("Go").max_tokens(1000).timeout(2 * SECOND)).over("range(8)");
    let slow = ProviderSpec { requests_per_minute: Some(6.0), ..ProviderSpec::default() };
    execute(&each().into(), &limited(&model, slow)).await.unwrap();
    let start = Instant::now();
    execute(&each().budget(tokens(1500)), &scripted(&model)).await.unwrap();
    assert_eq!(start.elapsed(), 8 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_hangs_times_out_although_others_queue_behind_it() {
    let (model, start) = (ScriptedModel::new().on("", [Scripted::from("ok").after(500 * SECOND)]), Instant::now());
    let flow = for_each(llm("Go")).over("range(3)").timeout(2 * SECOND);
    let run =
        ended(execute(&flow, &limited(&model, ProviderSpec { concurrency: Some(1), ..ProviderSpec::default() })).await);
    assert_eq!((run.failure.unwrap().kind, start.elapsed()), (FailureKind::Timeout, 2 * SECOND));
}

#[tokio::test(start_paused = true)]
async fn a_model_under_a_prefix_takes_only_its_calls_and_has_one_limiter_for_all_runs() {
    let (mine, other) = (ScriptedModel::new().on("", ["mine"]), ScriptedModel::new().on("", ["other"]));
    let slow = ProviderSpec { requests_per_minute: Some(6.0), ..ProviderSpec::default() };
    let (registry, start) = (limited(&mine, slow).backend_for("other", other), Instant::now());
    let flow: Flow = llm("Go") >> llm("Go").model("other/m");
    for _ in 0..3 {
        assert_eq!(execute(&flow, &registry.clone()).await.unwrap().text(), "other");
    }
    assert_eq!((mine.requests().len(), start.elapsed()), (3, 20 * SECOND));
}

#[tokio::test]
async fn a_bad_key_takes_no_fallback() {
    let model = ScriptedModel::new().on("", [ModelError::new(ModelErrorKind::Account, "bad key")]);
    let run = ended(execute(&llm("Go").retry(2).fallback(value("second best")), &scripted(&model)).await);
    assert_eq!((run.failure.unwrap().kind, model.requests().len()), (FailureKind::Account, 1));
}
