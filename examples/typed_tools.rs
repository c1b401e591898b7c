//! An agent with a typed tool and a typed result. Its model is scripted, so it needs no key.

use nestflow::flow::agent;
use nestflow::{Agent, BoxError, Registry, Scripted, ScriptedModel, execute};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The number on the receipt.
    id: u32,
}

#[derive(Debug, Deserialize, JsonSchema)]
struct Reply {
    text: String,
    is_resolved: bool,
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let replies = [
        Scripted::tool_calls([("order_status", json!({ "id": 7 }))]),
        json!({ "text": "Order 7 left on Monday.", "is_resolved": true }).into(),
    ];
    // For a real model: Registry::from_env()?.model("openai/gpt-6-luna")
    let registry = Registry::new()
        .backend(ScriptedModel::new().on("order", replies))
        .tool("order_status", "Look up an order", |Order { id }| Ok(format!("order {id} left on Monday")))
        .agent("support", Agent::new("You answer customers.").tools(["order_status"]).output::<Reply>());

    let run = execute(&agent("support", "Answer this").into(), &registry).input("Where is order 7?").await?;
    let Reply { text, is_resolved } = run.output()?;
    println!("{text} (resolved: {is_resolved})\n\n{}", run.trace());
    Ok(())
}
