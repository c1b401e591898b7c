//! A new kind of node: `race` runs its nested flows at once, and yields the first value. Its model is scripted.

use std::time::Duration;

use futures::FutureExt;
use nestflow::{BoxError, Flow, Registry, Scripted, ScriptedModel, execute};

const FLOW: &str = "
agent: race
input:
  - { agent: llm, input: Think it through }
  - { agent: llm, input: Answer at once }
";

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let slow = Scripted::from("a careful answer").after(Duration::from_secs(60));
    let model = ScriptedModel::new().on("Think", [slow]).on("Answer", ["a quick answer"]);
    let registry = Registry::new().backend(model).custom("race", async |node| {
        let runners = node.nested().into_iter().map(|nested| nested.run().boxed());
        futures::future::select_ok(runners).await.map(|(first, _others)| first)
    });
    println!("{}", execute(&FLOW.parse::<Flow>()?, &registry).await?.text());
    Ok(())
}
