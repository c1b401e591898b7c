//! Batches as streams, from Rust.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use nestflow::flow::{Wrap, llm};
use nestflow::model::{ModelError, ModelErrorKind};
use nestflow::{Answer, Budget, Error, FailureKind, Flow, Row, Scripted, ScriptedModel, Status, Store, execute};
use tokio::time::Instant;

use crate::support::scripted;

/// Takes a second to say a prompt back, and fails on "bad".
fn echo() -> ScriptedModel {
    ScriptedModel::new().otherwise(|request| match request.prompt() {
        prompt if prompt.contains("bad") => Scripted::failure("no"),
        prompt => Scripted::from(prompt.lines().last().unwrap()).after(Duration::from_secs(1)),
    })
}

fn flow() -> Flow {
    llm("{{ input }}").context([])
}

#[tokio::test(start_paused = true)]
async fn rows_come_in_order_with_their_usage_and_a_failed_row_fails_alone() {
    let (flow, registry, start) = (flow(), scripted(&echo()), Instant::now());
    let rows: Vec<Row> = execute(&flow, &registry).batch(["a", "bad", "c", "d", "e"], 2).try_collect().await.unwrap();
    let seen: Vec<_> = rows.iter().map(|row| (row.number, row.value.as_str(), row.usage.calls)).collect();
    assert_eq!(seen, [(1, Some("a"), 1), (2, None, 0), (3, Some("c"), 1), (4, Some("d"), 1), (5, Some("e"), 1)]);
    assert_eq!(rows[1].failure.as_ref().unwrap().cause::<ModelError>().unwrap().message, "no");
    assert_eq!(start.elapsed(), Duration::from_secs(2));
}

#[tokio::test(start_paused = true)]
async fn a_spent_budget_ends_the_stream_and_a_resume_repeats_no_call() {
    let (flow, model, home) = (flow(), echo(), tempfile::tempdir().unwrap());
    let (registry, store, inputs) = (scripted(&model), Store::new(home.path()), ["a", "b", "c", "d"]);
    let calls = |calls| Budget { calls: Some(calls), ..Budget::default() };
    let first = execute(&flow, &registry).budget(calls(2)).store(&store).run_id("r").batch(inputs, 1);
    let last = first.collect::<Vec<_>>().await.pop().unwrap().unwrap_err();
    assert_eq!(last.failure().unwrap().kind, FailureKind::Budget);

    let resumed = || execute(&flow, &registry).budget(calls(4)).resume(&store, "r");
    let refusal = resumed().batch(["b", "a"], 1).next().await.unwrap().unwrap_err();
    assert!(matches!(refusal, Error::Invalid(_)) && refusal.to_string().contains("is now row"), "{refusal}");
    assert!(resumed().await.unwrap_err().to_string().contains("is a batch"));

    let rows: Vec<_> = resumed().batch(inputs, 1).try_collect().await.unwrap();
    assert!(rows.iter().all(|row| row.value == row.input && row.usage.calls == 1));
    assert_eq!((rows.len(), model.requests().len(), store.trace("r").unwrap().usage().calls), (4, 4, 4));
}

#[tokio::test(start_paused = true)]
async fn a_row_that_waits_is_answered_on_resuming() {
    let (flow, home) = (flow().approve(), tempfile::tempdir().unwrap());
    let (registry, store) = (scripted(&echo()), Store::new(home.path()));
    let rows: Vec<_> =
        execute(&flow, &registry).store(&store).run_id("r").batch(["a", "b"], 8).try_collect().await.unwrap();
    let resumed = execute(&flow, &registry).resume(&store, "r").answer(&rows[1].waiting[0].id, Answer::Approve);
    let statuses: Vec<_> = resumed.batch(["a", "b"], 8).map_ok(|row| row.status).try_collect().await.unwrap();
    assert_eq!(statuses, [Status::Waiting, Status::Succeeded]);
}

#[tokio::test(start_paused = true)]
async fn a_bad_key_stops_the_batch_with_its_cause() {
    let model = ScriptedModel::new().on("", [ModelError::new(ModelErrorKind::Account, "bad key")]);
    let (flow, registry) = (flow(), scripted(&model));
    let error = execute(&flow, &registry).batch(0..100, 1).try_collect::<Vec<_>>().await.unwrap_err();
    assert_eq!((error.cause::<ModelError>().unwrap().kind, model.requests().len()), (ModelErrorKind::Account, 1));
}
