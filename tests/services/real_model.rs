//! Flows on SmolLM2-135M-Instruct behind llama.cpp's server. It judges no better than chance, so these test the machinery.

use futures::StreamExt;
use nestflow::flow::llm;
use nestflow::{Event, Flow, Registry, execute};

use crate::support::Folder;

const SIX_PATTERNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/six-patterns.yaml");
const TICKET: &str = "My lamp arrived broken. Please send a new one.";

fn registry() -> Registry {
    Registry::new().base_url(crate::address("NESTFLOW_TEST_MODEL_SERVER")).model("openai/smollm2")
}

#[tokio::test]
#[ignore = "needs the model server"]
async fn six_nested_patterns_run_from_rust_and_from_the_command_line() {
    let run = execute(&Flow::from_path(SIX_PATTERNS).unwrap(), &registry()).input(TICKET).await.unwrap();
    assert!(run.usage.calls >= 7 && run.usage.output_tokens > 0, "{}", run.usage);
    for kind in ["sequence", "parallel", "oneOf", "optimize", "bestOf", "forEach"] {
        assert!(run.trace().contains(kind), "{}", run.trace());
    }
    let folder = Folder::new().with_server(&crate::address("NESTFLOW_TEST_MODEL_SERVER"));
    let report = folder.nestflow(&["run", SIX_PATTERNS, "--input", TICKET, "--json"]).exits(0).json();
    assert_eq!(report["output"].as_array().unwrap().len(), 2);
}

#[tokio::test]
#[ignore = "needs the model server"]
async fn a_tool_is_called_and_the_reply_streams() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Place {
        #[schemars(length(max = 20))]
        city: String,
    }
    let registry = registry().tool("weather", "The weather in a city", |Place { city }| Ok(format!("Sunny in {city}")));
    let flow = llm("What is the weather in Paris?").tools(["weather"]).temperature(0.0).max_tokens(60).allow_truncated(true).into();
    let mut execution = execute(&flow, &registry);
    let events = execution.events();
    let run = execution.await.unwrap();
    assert!(serde_json::json!(run.steps[0].tools[0])["value"].as_str().unwrap().starts_with("Sunny in"));
    let pieces = events.filter_map(async |event| if let Event::Text { text, .. } = event { Some(text) } else { None });
    let pieces: Vec<_> = pieces.collect().await;
    assert!(pieces.len() > 1 && pieces.concat().ends_with(&*run.text()), "{pieces:?}");
}
