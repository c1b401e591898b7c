//! Budgets, prices, rate limits and the cache, on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use nestflow::flow::{Wrap, best_of, for_each, llm, parallel};
use nestflow::model::{CacheWrites, ModelError, ModelErrorKind, Reply, Tokens};
use nestflow::{Budget, Cache, Error, FailureKind, Flow, Run, Scripted, ScriptedModel, execute};
use proptest::prelude::*;
use serde_json::json;
use tokio::time::Instant;

use crate::support::{ended, scripted};

const SECOND: Duration = Duration::from_secs(1);

/// Writes as much as it is allowed to, up to 300 tokens.
fn wordy() -> ScriptedModel {
    ScriptedModel::new().otherwise(|request| {
        let tokens = Tokens { input: 20, cached_input: 0, output: request.max_tokens.unwrap_or(300).min(300) };
        Scripted::from(Reply { tokens: Some(tokens), ..Reply::text("words") })
            .after(SECOND * (1 + tokens.output as u32 % 3))
    })
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn spend(outer: Budget, inner: Budget, width: u64, limit: Option<u64>) -> Run {
    let ask = limit.into_iter().fold(llm("Write"), |ask, limit| ask.max_tokens(limit));
    let group = for_each(ask).over("range(12)").concurrency(width).budget(inner).name("group");
    let flow = parallel([group.clone(), group]).on_error(nestflow::flow::OnError::Collect).into();
    ended(execute(&flow, &scripted(&wordy()).model("m").price("m", 1000.0, 3000.0)).budget(outer).await)
}

fn budgets() -> impl Strategy<Value = Budget> {
    let caps = (proptest::option::of(0.0..12.0), proptest::option::of(0..6000_u64), proptest::option::of(0..30_u64));
    caps.prop_map(|(usd, tokens, calls)| Budget { usd, tokens, calls: calls.or(Some(99)) })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn nested_budgets_are_never_exceeded(outer in budgets(), inner in budgets(), width in 1..16_u64, limit in proptest::option::of(1..400_u64)) {
        let run = spend(outer, inner, width, limit);
        let groups = run.steps.iter().filter(|step| step.id.name() == Some("group")).map(|step| (step.usage, inner));
        for (usage, budget) in groups.chain([(run.usage, outer)]) {
            prop_assert!(usage.cost_usd.unwrap_or(0.0) <= budget.usd.unwrap_or(f64::MAX) + 1e-9, "{usage}");
            prop_assert!(usage.tokens() <= budget.tokens.unwrap_or(u64::MAX), "{usage}");
            prop_assert!(usage.calls <= budget.calls.unwrap_or(u64::MAX), "{usage}");
        }
        prop_assert!(run.failure.is_none_or(|failure| failure.kind == FailureKind::Budget));
    }
}

#[tokio::test(start_paused = true)]
async fn branches_with_no_token_limit_still_run_at_once_under_a_budget() {
    let model = ScriptedModel::new().on("", [Scripted::from("ok").after(SECOND)]);
    let (flow, start) = (for_each(llm("Write")).over("range(8)").into(), Instant::now());
    execute(&flow, &scripted(&model).model("openai/gpt-4o-mini")).budget_usd(0.01).await.unwrap();
    assert_eq!(start.elapsed(), SECOND);
    assert!(model.requests().iter().all(|request| request.max_tokens.is_some_and(|limit| limit <= 2083)));
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_one_budget_do_not_hold_up_those_of_another() {
    let tokens = Some(Tokens { input: 1, cached_input: 0, output: 1 });
    let reply = |time| [Scripted::from(Reply { tokens, ..Reply::text("ok") }).after(time)];
    let model = ScriptedModel::new().on("slow", reply(10 * SECOND)).on("quick", reply(SECOND));
    // Each has room for two calls at a time.
    let budget = Budget { tokens: Some(2500), ..Budget::default() };
    let group = |name| for_each(llm(name).max_tokens(1000)).over("range(6)").budget(budget).name(name);
    let run = execute(&parallel([group("slow"), group("quick")]).into(), &scripted(&model)).await.unwrap();
    assert_eq!(["slow", "quick"].map(|name| run.step(name).unwrap().elapsed), [30 * SECOND, 3 * SECOND]);
}

#[tokio::test]
async fn a_cost_comes_from_the_table_or_the_user_and_is_otherwise_unknown() {
    let tokens = Tokens { input: 1_000_000, cached_input: 0, output: 1_000_000 };
    let model = ScriptedModel::new().on("", [Reply { tokens: Some(tokens), ..Reply::text("ok") }]);
    let (flow, registry) = (Flow::from(llm("Hello")), scripted(&model).price("mine/a", 1.0, 2.0));
    let cost = async |name: &str| execute(&flow, &registry.clone().model(name)).await.unwrap().usage.cost_usd;
    assert_eq!(cost("openai/gpt-5.4-mini").await, Some(5.25));
    assert_eq!(cost("claude-haiku-5-5").await, Some(3.0), "a long prompt costs five times as much");
    assert_eq!(cost("openrouter/openai/gpt-4o-mini").await, Some(0.75), "only genai-prices has it");
    assert_eq!(
        (cost("mine/a").await, cost("ollama/a").await, cost("openai/unheard-of").await),
        (Some(3.0), Some(0.0), None)
    );

    let calls = model.requests().len();
    let refusal = execute(&flow, &registry.model("openai/unheard-of")).budget_usd(1.0).await.unwrap_err();
    assert!(matches!(refusal, Error::Invalid(_)) && model.requests().len() == calls, "{refusal}");
}

#[tokio::test]
async fn cache_reads_and_writes_have_prices_of_their_own_and_a_budget_allows_for_a_write() {
    let tokens = Some(Tokens { input: 1000, cached_input: 600, output: 10 });
    let reply = Reply { tokens, cache_writes: CacheWrites { short: 200, long: 100 }, ..Reply::text("ok") };
    let registry = scripted(&ScriptedModel::new().on("", [reply])).model("claude-sonnet-5-6");
    let flow = llm("x".repeat(9960)).max_tokens(100).into();
    let usage = execute(&flow, &registry).budget_usd(0.026).await.unwrap().usage;
    assert_eq!((usage.cached_input_tokens, usage.cost_usd), (600, Some(0.00126)));
    // At the price of plain input, its worst case would be $0.021.
    assert_eq!(ended(execute(&flow, &registry).budget_usd(0.025).await).failure.unwrap().kind, FailureKind::Budget);
}

#[tokio::test(start_paused = true)]
async fn the_limiter_learns_a_rate_from_refusals() {
    let (start, bucket, refusals) = (Instant::now(), Mutex::new((20.0_f64, Instant::now())), Arc::new(Mutex::new(0)));
    let counted = refusals.clone();
    let model = ScriptedModel::new().otherwise(move |_| {
        let (tokens, filled) = &mut *bucket.lock().unwrap();
        *tokens = (*tokens + 20.0 * std::mem::replace(filled, Instant::now()).elapsed().as_secs_f64()).min(20.0);
        if *tokens >= 1.0 {
            *tokens -= 1.0;
            return Scripted::from("ok").after(SECOND / 10);
        }
        *counted.lock().unwrap() += 1;
        let refusal =
            ModelError { retry_after: Some(SECOND), ..ModelError::new(ModelErrorKind::RateLimited, "slow down") };
        Scripted::from(refusal).after(SECOND / 100)
    });
    execute(&for_each(llm("Go")).over("range(600)").concurrency(100).into(), &scripted(&model)).await.unwrap();
    assert!(start.elapsed() < SECOND * 33, "{:?}", start.elapsed());
    assert!(*refusals.lock().unwrap() < 160, "{refusals:?}");
}

#[tokio::test(start_paused = true)]
async fn a_retry_waits_as_long_as_the_server_asks() {
    let busy = ModelError { retry_after: Some(SECOND * 40), ..ModelError::new(ModelErrorKind::Unavailable, "busy") };
    let (model, start) = (ScriptedModel::new().on("", [Scripted::from(busy), "ok".into()]), Instant::now());
    let run = execute(&llm("Go").into(), &scripted(&model)).await.unwrap();
    assert_eq!((start.elapsed().as_secs(), run.usage.calls), (40, 1));
}

#[tokio::test]
async fn a_cache_keeps_samples_apart_and_its_hits_cost_nothing() {
    let folder = tempfile::tempdir().unwrap();
    for cache in [Cache::memory(), Cache::disk(folder.path())] {
        let model = ScriptedModel::new().on("", ["a", "ccc", "bb", "never"]);
        let (flow, registry) = (best_of([llm("Name one")]).n(3).score("output | length").into(), scripted(&model));
        assert_eq!(execute(&flow, &registry).cache(&cache).await.unwrap().usage.calls, 3);
        let again = execute(&flow, &registry).cache(&cache).budget(Budget { calls: Some(0), ..Budget::default() });
        let again = again.await.unwrap();
        assert_eq!((&*again.text(), again.usage.tokens(), again.usage.cost_usd), ("ccc", 0, Some(0.0)));
        assert!(again.steps.iter().all(|step| step.cached));
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(execute(&flow, &registry).cache(&cache.time_to_live(Duration::ZERO)).await.unwrap().text(), "never");
    }
}

#[tokio::test]
async fn a_reply_that_was_not_accepted_is_not_cached() {
    let (model, cache) = (ScriptedModel::new().on("", ["x", "x", "x", "7"]), Cache::memory());
    let (flow, registry) = (llm("A number").output_schema(json!({ "type": "integer" })).into(), scripted(&model));
    execute(&flow, &registry).cache(&cache).await.unwrap_err();
    assert_eq!(execute(&flow, &registry).cache(&cache).await.unwrap().text(), "7");
}
