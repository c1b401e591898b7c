//! The cache in a real Redis server.
#![cfg(feature = "redis")]

use nestflow::flow::llm;
use nestflow::{Cache, ScriptedModel, execute};

use crate::support::scripted;

#[tokio::test]
#[ignore = "needs Redis"]
async fn two_clients_share_replies_until_they_expire() {
    let url = crate::address("NESTFLOW_TEST_REDIS");
    let model = ScriptedModel::new().on("", ["first", "second"]);
    let (flow, registry) = (llm(format!("question {}", fastrand::u64(..))).into(), scripted(&model));
    let ask = async |cache: Cache| execute(&flow, &registry).cache(&cache).await.unwrap();

    assert_eq!(ask(Cache::redis(&url).unwrap()).await.usage.calls, 1);
    let hit = ask(Cache::redis(&url).unwrap()).await;
    assert_eq!((&*hit.text(), hit.usage.calls, hit.steps[0].cached), ("first", 0, true));
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    assert_eq!(ask(Cache::redis(&url).unwrap().time_to_live(std::time::Duration::ZERO)).await.text(), "second");
}
