//! A Rust program can tell failures apart by type.

use nestflow::flow::{Wrap, call, llm, sequence};
use nestflow::model::{Finish, ModelError, ModelErrorKind, Reply};
use nestflow::{Error, FailureKind, Flow, Registry, ReplyError, Scripted, ScriptedModel, execute};
use serde_json::json;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is out of stock")]
struct OutOfStock(String);

#[derive(Debug, thiserror::Error)]
#[error("cannot order")]
struct CannotOrder(#[source] OutOfStock);

async fn failing(flow: impl Into<Flow>, reply: impl Into<Scripted>) -> Error {
    let registry = Registry::new().backend(ScriptedModel::new().on("", [reply]));
    execute(&flow.into(), &registry).await.unwrap_err()
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_not_a_refusal_nor_invalid_json() {
    let limited = failing(llm("Hi"), ModelError::new(ModelErrorKind::RateLimited, "slow down")).await;
    assert_eq!(limited.cause::<ModelError>().unwrap().kind, ModelErrorKind::RateLimited);
    assert_eq!(limited.cause::<ReplyError>(), None);

    for (finish, expected) in [
        (Finish::Refused, ReplyError::Refused("No".into())),
        (Finish::Filtered, ReplyError::Filtered),
        (Finish::Length, ReplyError::Truncated("No".into())),
    ] {
        let error = failing(llm("Hi"), Reply { finish, ..Reply::text("No") }).await;
        assert_eq!((error.cause(), error.cause::<ModelError>()), (Some(&expected), None));
    }

    let invalid = failing(llm("Hi").output_schema(json!({ "type": "object" })), "prose").await;
    assert!(
        matches!(invalid.cause(), Some(ReplyError::Invalid { text, tries: 3, .. }) if text == "prose"),
        "{invalid}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_error_of_a_function_or_a_custom_agent_can_be_downcast() {
    let lamp = || OutOfStock("lamp".into());
    let registry = Registry::new()
        .function("blocking", move |(): ()| Err::<(), _>(lamp().into()))
        .async_function("chained", move |(): ()| async move { Err::<(), _>(CannotOrder(lamp()).into()) })
        .custom("custom", move |_| async move { Err::<(), _>(lamp().into()) })
        .custom("parent", async |node| node.nested()[0].run().await);
    let nested = r#"{"agent": "parent", "input": [{"agent": "blocking"}]}"#.parse().unwrap();
    for flow in [call("blocking").retry(1), sequence([call("chained")]), call("custom").into(), nested] {
        let error = execute(&flow, &registry).await.unwrap_err();
        assert_eq!((error.cause(), error.failure().unwrap().kind), (Some(&lamp()), FailureKind::Function), "{error}");
    }
    let error = execute(&call("chained").into(), &registry).await.unwrap_err();
    assert_eq!(error.failure().unwrap().message, "cannot order: lamp is out of stock");
}
