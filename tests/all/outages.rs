//! Budgets and timeouts when calls are lost, refused, cut off or queued. Timing is on a paused clock.

use std::time::Duration;

use nestflow::flow::{ProviderSpec, Wrap, for_each, llm, value};
use nestflow::model::{Finish, ModelError, ModelErrorKind, Reply, Request, Tokens};
use nestflow::{Budget, FailureKind, Flow, Registry, Scripted, ScriptedModel, Store, execute};
use serde_json::json;
use tokio::time::Instant;

use crate::support::{Endpoint, Folder, Response, ended, scripted};

const SECOND: Duration = Duration::from_secs(1);

fn tokens(most: u64) -> Budget {
    Budget { tokens: Some(most), ..Budget::default() }
}

/// Needs `length` tokens for its reply, and is cut off by a lower limit.
fn reply_of(length: u64, request: &Request) -> Reply {
    let output = request.max_tokens.unwrap_or(length).min(length);
    let (finish, text) = if output < length { (Finish::Length, "half") } else { (Finish::Stop, "whole") };
    Reply { finish, tokens: Some(Tokens { input: 10, cached_input: 0, output }), ..Reply::text(text) }
}

fn writing(length: u64) -> ScriptedModel {
    ScriptedModel::new().otherwise(move |request| reply_of(length, request))
}

/// Takes a second for each reply, so that calls overlap.
fn writing_slowly(length: fn(&Request) -> u64) -> ScriptedModel {
    ScriptedModel::new().otherwise(move |request| Scripted::from(reply_of(length(request), request)).after(SECOND))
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

/// The replies that `model` has given whole, if they need `length` tokens.
fn whole(model: &ScriptedModel, length: u64) -> usize {
    model.requests().iter().filter(|request| request.max_tokens >= Some(length)).count()
}

#[tokio::test(start_paused = true)]
async fn long_replies_at_once_waste_one_short_attempt_each_and_none_after_a_resume() {
    let flow = for_each(llm("Write chapter {{ item }}")).over("range(16)").into();
    let (model, home) = (writing_slowly(|_| 5000), tempfile::tempdir().unwrap());
    let (registry, store) = (scripted(&model).model("openai/gpt-6.1-sol"), Store::new(home.path()));
    // The whole job is worth $0.80.
    assert_eq!(execute(&flow, &registry).budget_usd(1.0).await.unwrap().usage.calls, 32);

    let earlier = whole(&model, 5000);
    let mut run = ended(execute(&flow, &registry).budget_usd(0.5).store(&store).run_id("r").await);
    // Each $0.20 is worth four replies, and the last call before a cap may be cut off.
    for (usd, finished) in [(0.7, 6), (0.9, 9), (1.2, 12)] {
        assert_eq!(run.failure.unwrap().kind, FailureKind::Budget);
        assert!(whole(&model, 5000) - earlier >= finished);
        run = ended(execute(&flow, &registry).budget_usd(usd).resume(&store, "r").await);
    }
    assert!(run.failure.is_none() && run.usage.cost_usd.unwrap() <= 1.2);
}

#[tokio::test(start_paused = true)]
async fn a_resumed_call_starts_above_the_limit_that_cut_it_off() {
    let (flow, model, home) = (llm("Go").into(), writing(20_000), tempfile::tempdir().unwrap());
    let (registry, store) = (scripted(&model).model("openai/gpt-6.1-sol"), Store::new(home.path()));
    execute(&flow, &registry).budget_usd(0.1).store(&store).run_id("r").await.unwrap_err();
    assert_eq!(execute(&flow, &registry).budget_usd(0.32).resume(&store, "r").await.unwrap().usage.calls, 3);
}

#[tokio::test(start_paused = true)]
async fn one_long_reply_does_not_make_the_other_calls_wait() {
    let flow = for_each(llm("Write chapter {{ item }}.")).over("range(100)").into();
    let model = writing_slowly(|request| if request.contains("chapter 0.") { 30_000 } else { 20 });
    let start = Instant::now();
    execute(&flow, &scripted(&model).model("openai/gpt-6.1-sol")).budget_usd(1.0).await.unwrap();
    assert!(start.elapsed() <= 10 * SECOND, "{:?}", start.elapsed());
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
