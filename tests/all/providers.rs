//! What is sent to each provider.

use std::time::Duration;

use nestflow::flow::{Protocol, ProviderSpec, call, llm};
use nestflow::{Registry, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, snapshot};

const KEY: &str = "sk-test-0123456789";

#[tokio::test]
async fn each_provider_gets_the_fields_that_it_accepts_and_only_its_own_key() {
    let models = [
        ("openai/gpt-6-luna", "OPENAI_API_KEY", Some(Protocol::Responses)),
        ("azure/gpt-4o", "AZURE_API_KEY", None),
        ("azure/gpt-6.1-sol", "AZURE_OPENAI_API_KEY", None),
        ("anthropic/claude-haiku-4-5", "ANTHROPIC_API_KEY", None),
        ("anthropic/claude-sonnet-5-6", "ANTHROPIC_API_KEY", None),
        ("gemini/gemini-3.5-flash", "GEMINI_API_KEY", None),
        ("groq/a", "GROQ_API_KEY", None),
        ("together_ai/a/b", "TOGETHER_API_KEY", None),
        ("openrouter/a/b", "OPENROUTER_API_KEY", None),
        ("deepseek/deepseek-flash", "DEEPSEEK_API_KEY", None),
        ("mistral/mistral-small-latest", "MISTRAL_API_KEY", None),
        ("xai/grok-4.7", "XAI_API_KEY", None),
        ("huggingface/a/b", "HF_TOKEN", None),
        ("bedrock/a", "AWS_BEARER_TOKEN_BEDROCK", None),
        ("hosted_vllm/a", "HOSTED_VLLM_API_KEY", None),
        ("ollama/a", "", None),
        ("lm_studio/a", "", None),
        ("mine/a", "", None),
    ];
    let schema = json!({ "type": "object", "properties": { "a": { "type": "integer" } }, "required": ["a"] });
    let ask =
        llm("Hello").temperature(1.5).max_tokens(99).seed(7).effort("low").stop(["END", "\n"]).output_schema(schema);
    let flow = ask.attach(["data:application/pdf;base64,JVBERi0xLjQ="]).into();
    let mut text = String::new();
    for (model, variable, protocol) in models {
        let endpoint = Endpoint::new(|body| Response::answering(body, r#"{"a": 1}"#));
        let moved = ProviderSpec { base_url: Some(endpoint.url()), protocol, ..ProviderSpec::default() };
        let registry = Registry::new().provider(model.split('/').next().unwrap(), moved).model(model);
        execute(&flow, &registry.env("OPENAI_API_KEY", "sk-of-another").env(variable, KEY)).await.unwrap();
        let request = endpoint.requests().remove(0);
        let keys = ["authorization", "x-api-key"].iter().filter_map(|name| request.headers.get(*name)?.to_str().ok());
        assert!(keys.map(|key| key.trim_start_matches("Bearer ")).eq((!variable.is_empty()).then_some(KEY)), "{model}");
        let mut body: serde_json::Map<_, _> = request.body_json().unwrap();
        let [messages, input, ..] = ["messages", "input", "system", "instructions"].map(|key| body.shift_remove(key));
        let pdf = messages.or(input).unwrap().as_array().unwrap().last().unwrap()["content"][0].clone();
        text += &format!("{model} at {}\n    {}\n    {pdf}\n", request.url.path(), Value::from(body));
    }
    snapshot("providers", "bodies", &text);
}

#[tokio::test]
async fn embeddings_are_split_to_the_providers_limits_and_joined_in_order() {
    let short: Vec<_> = (0..250).map(|number| number.to_string()).collect();
    let long: Vec<_> = (0..5).map(|number| format!("{number}{}", " ".repeat(140_000))).collect();
    for (model, texts, sizes) in [("gemini/e", short, vec![50, 100, 100]), ("openai/e", long, vec![1, 2, 2])] {
        let endpoint = Endpoint::new(|body| {
            let vector = |text: &Value| json!({ "embedding": [text.as_str().unwrap().trim().parse::<f64>().unwrap()] });
            let data = Value::from_iter(body["input"].as_array().unwrap().iter().map(vector));
            Response::json(200, json!({ "data": data, "usage": { "prompt_tokens": 4 } }))
        });
        let registry = Registry::new().base_url(endpoint.url()).env("GEMINI_API_BASE", &endpoint.url());
        let flow = call("embed").with(json!({ "input": "{{ input }}", "model": model })).into();
        let run = execute(&flow, &registry).input(&texts).await.unwrap();
        assert_eq!(
            run.output::<Vec<[f64; 1]>>().unwrap(),
            Vec::from_iter((0..texts.len()).map(|number| [number as f64]))
        );
        let mut sent: Vec<_> = endpoint.bodies().iter().map(|body| body["input"].as_array().unwrap().len()).collect();
        sent.sort();
        assert_eq!((sent, run.usage.calls, run.usage.input_tokens), (sizes, 3, 12));
    }
}

#[tokio::test]
async fn a_silent_server_is_given_up_and_tried_again() {
    let endpoint =
        Endpoint::giving([Response::text("late").after(Duration::from_secs(600)), Response::text("in time")]);
    let spec = ProviderSpec { base_url: Some(endpoint.url()), timeout: Some(1.0), ..ProviderSpec::default() };
    let run = execute(&llm("Hello").into(), &Registry::new().provider("mine", spec).model("mine/a")).await.unwrap();
    assert_eq!((&*run.text(), run.usage.cost_usd), ("in time", None));
}

#[tokio::test]
async fn embeddings_come_in_the_order_of_their_texts() {
    let data = json!([{ "index": 1, "embedding": [2.5] }, { "index": 0, "embedding": [1.5] }]);
    let endpoint = Endpoint::giving([Response::json(200, json!({ "data": data, "usage": { "prompt_tokens": 4 } }))]);
    let registry = Registry::new().base_url(endpoint.url());
    let run = execute(&call("embed").into(), &registry).input(["a", "b"]).await.unwrap();
    assert_eq!((&*run.value, run.usage.input_tokens), (&json!([[1.5], [2.5]]), 4));
    assert_eq!(endpoint.requests()[0].url.path(), "/v1/embeddings");
}

#[test]
fn attachments_are_sent_by_their_kind_and_only_from_allowed_folders() {
    let endpoint = Endpoint::giving([Response::text("seen")]);
    let folder = Folder::new().with_server(&endpoint.url());
    folder
        .write("a.png", b"\x89PNG\r\n\x1a\n0000")
        .write("b.pdf", "%PDF-1.4")
        .write(".hidden.png", b"\x89PNG\r\n\x1a\n");
    let flow = json!({ "agent": "llm", "input": "Look", "context": [], "attach": ["a.png", "{{ input }}"] });
    folder.run(&flow, &["--input", "b.pdf"]).exits(0);
    let parts = &endpoint.bodies()[0]["messages"][0]["content"];
    assert!(parts[0]["image_url"]["url"].as_str().unwrap().starts_with("data:image/png;base64,"));
    assert_eq!(
        parts[1]["file"],
        json!({ "filename": "b.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQ=" })
    );
    folder.run(&flow, &["--input", ".hidden.png"]).exits(1).says("hidden");
    assert_eq!(endpoint.requests().len(), 1);
}

#[test]
fn a_key_in_a_dot_env_saved_on_windows_reaches_its_provider_and_no_child_process() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    folder.write(".env", format!("\u{feff}# keys\rexport OPENAI_API_KEY = \"{KEY}\"\r\nCOLOUR=red\r\n"));
    let steps = json!([{ "agent": "env" }, { "agent": "llm", "input": "{{ previous }}" }]);
    let flow =
        json!({ "functions": { "env": { "command": ["env"] } }, "flow": { "agent": "sequence", "input": steps } });
    let output = folder.run(&flow, &[]).exits(0);
    assert!(output.stdout.contains("COLOUR=red\n") && !output.stdout.contains(KEY));
    assert_eq!(endpoint.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn the_finished_parts_of_an_embedding_are_not_paid_for_again() {
    let endpoint = Endpoint::new(|body| {
        let data = Vec::from_iter(body["input"].as_array().unwrap().iter().map(|_| json!({ "embedding": [1.0] })));
        Response::raw(200, "application/json", json!({ "data": data }).to_string())
    });
    let (registry, home) = (endpoint.registry(Protocol::Chat), tempfile::tempdir().unwrap());
    let (flow, store) = (
        call("embed").with(json!({ "input": "{{ input }}", "model": "test/m" })).into(),
        nestflow::Store::new(home.path()),
    );
    let calls = |calls| nestflow::Budget { calls: Some(calls), ..Default::default() };
    execute(&flow, &registry).input(vec!["a"; 5000]).budget(calls(2)).store(&store).run_id("r").await.unwrap_err();
    let run = execute(&flow, &registry).budget(calls(3)).resume(&store, "r").await.unwrap();
    assert_eq!((run.value.as_array().unwrap().len(), endpoint.bodies().len()), (5000, 3));
}
