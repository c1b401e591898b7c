//! Each protocol against a real server. With `NESTFLOW_TEST_MODELS`, the same checks call those hosted models.

use futures::StreamExt;
use nestflow::flow::{Call, Protocol, ProviderSpec, llm};
use nestflow::{Event, Registry, Run, execute};
use serde_json::json;

use crate::support::PROTOCOLS;

/// A red square of 32 by 32 pixels.
const IMAGE: &[u8] = include_bytes!("../fixtures/red.png");
/// One page that says "The password is tangerine."
const PDF: &[u8] = include_bytes!("../fixtures/password.pdf");

struct Target {
    name: String,
    registry: Registry,
    /// llama.cpp's protocol. Its tiny model needs greedy sampling and a limit, and reads no attachments.
    local: Option<Protocol>,
}

fn targets() -> Vec<Target> {
    if let Ok(models) = std::env::var("NESTFLOW_TEST_MODELS") {
        let hosted =
            |name: &str| Target { name: name.into(), registry: Registry::from_env().unwrap().model(name), local: None };
        return models.split(',').map(str::trim).map(hosted).collect();
    }
    let local = |protocol| {
        let base_url = Some(crate::address("NESTFLOW_TEST_MODEL_SERVER"));
        let spec = ProviderSpec { base_url, protocol: Some(protocol), ..ProviderSpec::default() };
        let registry = Registry::new().provider("test", spec).model("test/smollm2");
        Target { name: format!("{protocol:?}"), registry, local: Some(protocol) }
    };
    PROTOCOLS.map(local).into()
}

impl Target {
    /// Runs `node` without streaming and with it, and checks that the stream gave the reply.
    async fn run(&self, node: Call) -> [Run; 2] {
        let node = if self.local.is_some() { node.temperature(0.0).max_tokens(60).allow_truncated(true) } else { node };
        let (flow, name) = (node.into(), &self.name);
        let whole = execute(&flow, &self.registry).await.unwrap_or_else(|error| panic!("{name}: {error}"));
        let mut execution = execute(&flow, &self.registry);
        let events = execution.events();
        let streamed = execution.await.unwrap_or_else(|error| panic!("{name}, streamed: {error}"));
        let pieces =
            events.filter_map(async |event| if let Event::Text { text, .. } = event { Some(text) } else { None });
        let text: String = pieces.collect().await;
        assert!(
            !text.is_empty() && streamed.value.as_str().is_none_or(|reply| text.ends_with(reply)),
            "{name}: {text}"
        );
        for run in [&whole, &streamed] {
            assert!(run.usage.input_tokens > 0 && run.usage.output_tokens > 0, "{name}: {}", run.usage);
        }
        [whole, streamed]
    }

    async fn answers(&self, node: Call, word: &str) {
        for run in self.run(node).await {
            assert!(run.text().to_lowercase().contains(word), "{}: {}", self.name, run.text());
        }
    }
}

#[tokio::test]
#[ignore = "needs the model server, or keys"]
async fn a_question_is_answered_up_to_its_stop_text() {
    for target in targets() {
        let question = llm("What is the capital of France?").system("Answer in one sentence.");
        target.answers(question.clone().temperature(0.2).seed(1), "paris").await;
        for run in target.run(question.stop(["aris"])).await {
            assert!(run.text().ends_with('P'), "{}: {}", target.name, run.text());
        }
    }
}

#[tokio::test]
#[ignore = "needs the model server, or keys"]
async fn a_reply_that_reaches_its_limit_fails() {
    for Target { name, registry, .. } in targets() {
        let flow = llm("Write a story of 500 words about a lighthouse.").max_tokens(16).temperature(0.0).into();
        let error = execute(&flow, &registry).await.unwrap_err().to_string();
        assert!(error.contains("cut off at the token limit"), "{name}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs the model server, or keys"]
async fn a_conversation_with_an_earlier_reply_as_text_is_accepted() {
    for Target { name, registry, .. } in targets() {
        // No reply matches, and no provider enforces `not`, so each one is sent back.
        let schema = json!({ "type": "object", "properties": { "word": { "enum": ["hi"] } }, "not": {} });
        let flow = llm("Say hi.").output_schema(schema).temperature(0.0).stop(["\n\n", "."]).into();
        let error = execute(&flow, &registry).await.unwrap_err();
        assert!(matches!(error.cause(), Some(nestflow::ReplyError::Invalid { tries: 3, .. })), "{name}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs the model server, or keys"]
async fn a_tool_is_called_and_its_result_is_used() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Place {
        #[schemars(length(max = 20))]
        city: String,
    }
    for mut target in targets() {
        target.registry =
            target.registry.tool("weather", "The weather in a city", |Place { city }| Ok(format!("Sunny in {city}")));
        target.answers(llm("What is the weather in Paris?").tools(["weather"]), "sunny").await;
    }
}

#[tokio::test]
#[ignore = "needs the model server, or keys"]
async fn a_schema_is_enforced() {
    let properties = json!({ "stars": { "type": "integer", "minimum": 1, "maximum": 5 }, "mood": { "enum": ["glad", "cross"] }, "code": { "type": "string", "pattern": "^\\d{3}$" } });
    let schema = json!({ "type": "object", "properties": properties, "required": ["stars", "code"] });
    // llama.cpp enforces a schema only in Chat Completions.
    for target in targets().iter().filter(|target| target.local.is_none_or(|protocol| protocol == Protocol::Chat)) {
        for run in target.run(llm("Rate this review: I love it.").output_schema(schema.clone())).await {
            assert!(run.value["stars"].is_u64() && run.usage.calls == 1, "{}: {}", target.name, run.text());
        }
    }
}

#[tokio::test]
#[ignore = "needs keys"]
async fn a_hosted_model_reads_an_image_and_a_pdf() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    std::env::var("NESTFLOW_TEST_MODELS").expect("NESTFLOW_TEST_MODELS must name hosted models");
    for target in targets() {
        let image = format!("data:image/png;base64,{}", BASE64_STANDARD.encode(IMAGE));
        target.answers(llm("What colour is this?").attach([image]), "red").await;
        let pdf = format!("data:application/pdf;base64,{}", BASE64_STANDARD.encode(PDF));
        target.answers(llm("What is the password?").attach([pdf]).effort("low"), "tangerine").await;
    }
}
