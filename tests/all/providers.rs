//! What is sent to each provider, and what is made of servers' answers.

use std::time::Duration;

use futures::StreamExt;
use nestflow::flow::{ProviderSpec, call, llm};
use nestflow::{Event, Registry, execute};
use serde_json::json;

use crate::support::{Endpoint, Folder, Response, snapshot};

const KEY: &str = "sk-test-0123456789";

/// A file of tests/cases/replies is a status, headers, a blank line and a body. A further request gets "again".
#[test]
fn each_answer_is_read_as_its_snapshot() {
    insta::glob!("../cases/replies", "*.http", |file| {
        let text = std::fs::read_to_string(file).unwrap();
        snapshot("replies", file.file_stem().unwrap().to_str().unwrap(), &outcome(&text));
    });
}

#[tokio::main(flavor = "current_thread")]
async fn outcome(answer: &str) -> String {
    let (head, body) = answer.split_once("\n\n").unwrap();
    let streams = head.contains("event-stream");
    let first = Response::raw(head[..3].parse().unwrap(), if streams { "text/event-stream" } else { "application/json" }, body);
    let first = head.lines().filter_map(|line| line.split_once(": ")).fold(first, |first, (name, value)| first.header(name, value));
    let again = Response::stream(&[json!({ "choices": [{ "delta": { "content": "again" }, "finish_reason": "stop" }] })]);
    let endpoint = Endpoint::giving([first, if streams { again } else { Response::text("again") }]);
    let registry = Registry::new().base_url(endpoint.url()).model("openai/test").env("OPENAI_API_KEY", KEY);
    let flow = llm("Hello").tools(["last20chars"]).into();
    let mut execution = execute(&flow, &registry);
    let events = streams.then(|| execution.events());
    let run = execution.await.unwrap_or_else(|error| error.run().unwrap().clone());
    let result = run.failure.as_ref().map_or(run.text().into(), |failure| format!("{:?}: {}", failure.kind, failure.message));
    let pieces = futures::stream::iter(events).flatten().filter_map(async |event| match event {
        Event::Text { text, .. } => Some(text),
        Event::Retrying { .. } => Some("(void)".into()),
        _ => None,
    });
    let (bodies, pieces) = (endpoint.bodies(), pieces.collect::<Vec<_>>().await);
    let last = &bodies.last().unwrap()["messages"];
    let result = result.replace(&endpoint.url(), "URL");
    format!("{result}\nrequests: {}; {}\nstreamed: {pieces:?}\nlast sent: {last}", bodies.len(), run.usage)
}

#[tokio::test]
async fn each_provider_gets_the_fields_that_it_accepts_and_only_its_own_key() {
    let models = [
        ("azure/gpt-4o", "AZURE_API_KEY"),
        ("azure/o3-mini", "AZURE_OPENAI_API_KEY"),
        ("anthropic/claude-haiku-4-5", "ANTHROPIC_API_KEY"),
        ("gemini/gemini-2.5-flash", "GEMINI_API_KEY"),
        ("groq/llama-3.1-8b-instant", "GROQ_API_KEY"),
        ("together_ai/a/b", "TOGETHER_API_KEY"),
        ("openrouter/a/b", "OPENROUTER_API_KEY"),
        ("deepseek/deepseek-chat", "DEEPSEEK_API_KEY"),
        ("mistral/mistral-small-latest", "MISTRAL_API_KEY"),
        ("xai/grok-3", "XAI_API_KEY"),
        ("huggingface/a/b", "HF_TOKEN"),
        ("bedrock/a", "AWS_BEARER_TOKEN_BEDROCK"),
        ("hosted_vllm/a", "HOSTED_VLLM_API_KEY"),
        ("ollama/a", ""),
        ("lm_studio/a", ""),
        ("mine/a", ""),
    ];
    let schema = json!({ "type": "object", "properties": { "a": { "type": "integer" } }, "required": ["a"] });
    let flow = llm("Hello").temperature(1.5).max_tokens(9).seed(7).output_schema(schema).into();
    let mut text = String::new();
    for (model, variable) in models {
        let endpoint = Endpoint::giving([Response::text(r#"{"a": 1}"#)]);
        let moved = ProviderSpec { base_url: Some(endpoint.url()), ..ProviderSpec::default() };
        let registry = Registry::new().provider(model.split('/').next().unwrap(), moved).model(model);
        execute(&flow, &registry.env("OPENAI_API_KEY", "sk-of-another").env(variable, KEY)).await.unwrap();
        let sent = endpoint.requests()[0].headers.get("authorization").map(|key| key.to_str().unwrap().to_owned());
        assert_eq!(sent, (!variable.is_empty()).then(|| format!("Bearer {KEY}")), "{model}");
        let mut body = endpoint.bodies().remove(0);
        body.as_object_mut().unwrap().shift_remove("messages");
        text += &format!("{model}\n    {body}\n");
    }
    snapshot("providers", "bodies", &text);
}

#[tokio::test]
async fn a_silent_server_is_given_up_and_tried_again() {
    let endpoint = Endpoint::giving([Response::text("late").after(Duration::from_secs(600)), Response::text("in time")]);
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
    folder.write("a.png", b"\x89PNG\r\n\x1a\n0000").write("b.pdf", "%PDF-1.4").write(".hidden.png", b"\x89PNG\r\n\x1a\n");
    let flow = json!({ "agent": "llm", "input": "Look", "context": [], "attach": ["a.png", "{{ input }}"] });
    folder.run(&flow, &["--input", "b.pdf"]).exits(0);
    let parts = &endpoint.bodies()[0]["messages"][0]["content"];
    assert!(parts[0]["image_url"]["url"].as_str().unwrap().starts_with("data:image/png;base64,"));
    assert_eq!(parts[1]["file"], json!({ "filename": "b.pdf", "file_data": "data:application/pdf;base64,JVBERi0xLjQ=" }));
    folder.run(&flow, &["--input", ".hidden.png"]).exits(1).says("hidden");
    assert_eq!(endpoint.requests().len(), 1);
}

#[test]
fn a_key_in_a_dot_env_saved_on_windows_reaches_its_provider_and_no_child_process() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    folder.write(".env", format!("\u{feff}# keys\rexport OPENAI_API_KEY = \"{KEY}\"\r\nCOLOUR=red\r\n"));
    let steps = json!([{ "agent": "env" }, { "agent": "llm", "input": "{{ previous }}" }]);
    let flow = json!({ "functions": { "env": { "command": ["env"] } }, "flow": { "agent": "sequence", "input": steps } });
    let output = folder.run(&flow, &[]).exits(0);
    assert!(output.stdout.contains("COLOUR=red\n") && !output.stdout.contains(KEY));
    assert_eq!(endpoint.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
}
