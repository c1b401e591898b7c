//! Streams, exit statuses, logs and spans.

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, snapshot};

#[test]
fn input_comes_as_text_json_or_a_file() {
    let (folder, flow) = (Folder::new(), json!({ "agent": "value", "with": ["{{ input }}"] }));
    let utf16: Vec<_> = "\u{feff}café".encode_utf16().flat_map(u16::to_le_bytes).collect();
    folder.write("a.json", "\u{feff}{\"a\": 1}").write("ä b.txt", utf16);
    let given = |options: &[&str]| folder.run(&flow, options).exits(0).json()[0].take();
    assert_eq!(
        [given(&[]), given(&["--input", "1"]), given(&["--input-json", "1"])],
        [json!(null), json!("1"), json!(1)]
    );
    assert_eq!(
        [given(&["--input-file", "a.json"]), given(&["--input-file", "ä b.txt"])],
        [json!({ "a": 1 }), json!("café")]
    );
    folder.run(&flow, &["--input-json", "{"]).exits(2).says("--input-json");
    folder.run(&flow, &["--input-file", "none.txt"]).exits(2).says("none.txt");
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let folder = Folder::new();
    for arguments in [&["schema"][..], &["completions", "bash"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(arguments).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &*output.stderr), (Some(0), &b""[..]), "{arguments:?}");
    }
}

#[test]
fn a_json_log_is_json_alone_and_each_line_has_the_run() {
    let endpoint =
        Endpoint::giving([Response::json(429, json!("slow down")).header("retry-after", "0"), Response::text("ok")]);
    let options = ["--log", "json", "--run-id", "r1"];
    let output =
        Folder::new().with_server(&endpoint.url()).run(&json!({ "agent": "llm", "input": "Hi" }), &options).exits(0);
    let lines: Vec<Value> = output.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().map(|line| &line["message"]).collect::<Vec<_>>(), ["retrying", "step ended", "run ended"]);
    assert!(lines.iter().all(|line| line["span"]["run"] == "r1"), "{}", output.stderr);
}

#[test]
#[cfg(feature = "otel")]
fn spans_reach_a_collector_without_prompts_and_a_failing_one_does_no_harm() {
    let (endpoint, flow) = (Endpoint::echoing(), json!({ "agent": "llm", "input": "a private prompt" }));
    for status in [200, 400] {
        let collector = Endpoint::giving([Response::raw(status, "application/x-protobuf", "")]);
        let folder =
            Folder::new().with_server(&endpoint.url()).env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &collector.url());
        assert_eq!(folder.run(&flow, &[]).exits(0).stdout, "a private prompt\n");
        let sent = String::from_utf8_lossy(&collector.requests()[0].body).into_owned();
        for text in ["invoke_workflow", "chat test", "gen_ai.usage.input_tokens", "gen_ai.request.model"] {
            assert!(sent.contains(text), "{text}");
        }
        assert!(!sent.contains("private"));
    }
}

#[test]
#[cfg(feature = "otel")]
fn spans_follow_opentelemetrys_variables_and_conventions() {
    const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
    let usage = json!({ "prompt_tokens": 20, "prompt_tokens_details": { "cached_tokens": 12 } });
    let choices = json!([{ "message": { "content": "ok" }, "finish_reason": "stop" }]);
    let endpoint =
        Endpoint::giving([Response::json(200, json!({ "model": "m-001", "choices": choices, "usage": usage }))]);
    let (collector, flow) = (
        Endpoint::giving([Response::json(200, json!({}))]),
        json!({ "agent": "llm", "input": "Go", "model": "gemini/m" }),
    );
    let folder = Folder::new()
        .env("GEMINI_API_BASE", &endpoint.url())
        .env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &collector.url())
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=desk")
        .env("TRACEPARENT", &format!("00-{TRACE}-b7ad6b7169203331-01"));
    folder.run(&flow, &[]).exits(0);
    let sent = collector.bodies()[0].to_string();
    let attributes = [
        r#""service.name","value":{"stringValue":"desk"}"#,
        r#""gen_ai.provider.name","value":{"stringValue":"gcp.gemini"}"#,
        r#""gen_ai.response.model","value":{"stringValue":"m-001"}"#,
        r#""gen_ai.response.finish_reasons","value":{"stringValue":"[\"stop\"]"}"#,
        r#""gen_ai.usage.cache_read.input_tokens","value":{"intValue":"12"}"#,
    ];
    attributes.iter().for_each(|attribute| assert!(sent.contains(attribute), "{attribute} is not in {sent}"));
    assert_eq!(sent.matches(TRACE).count(), sent.matches("traceId").count());

    let folder = folder.env("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    folder.run(&flow, &[]).exits(0).says("`grpc` is not supported");
    folder.env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json").env("OTEL_TRACES_EXPORTER", "none").run(&flow, &[]).exits(0);
    assert_eq!(collector.requests().len(), 1);
}

#[test]
#[cfg(feature = "redis")]
fn a_run_goes_on_and_warns_once_when_redis_is_down() {
    let (endpoint, folder) = (Endpoint::echoing(), Folder::new());
    let url = format!("redis+unix://{}", folder.path("none.sock").display());
    let flow = json!({ "agent": "forEach", "over": "[1, 2]", "input": { "agent": "llm", "input": "{{ item }}" } });
    let output = folder.with_server(&endpoint.url()).env("NESTFLOW_REDIS_URL", &url).run(&flow, &["--cache"]).exits(0);
    assert_eq!((output.json(), output.stderr.matches("cache is not working").count()), (json!(["1", "2"]), 1));
}

#[test]
fn a_simpliflow_file_runs_logs_and_converts() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    let agent = |name, head, task, function, next| {
        json!({ "head": head, "name_of_agent": name, "role_of_agent": "poet", "what_should_agent_do": task,
                "require_human_approval_of_response": head, "postprocessor_function": function, "next": next })
    };
    let agents = [
        agent("second", "False", "Keep {{ this }}", "last20chars", "None"),
        agent("first", "TRUE", "Rhyme", "words", "second"),
    ];
    folder.write("func.py", "def words(text):\n    print('counting')\n    return [len(text.split()), None]\n");
    let (flow, options) =
        (json!({ "flow_description": "Poems", "agents": agents }), ["--input", "owls", "--temperature", "0.3"]);
    folder.run(&flow, &options).exits(3);
    let result = folder.run(&flow, &[&options[..], &["--yes"]].concat()).exits(0).stdout;
    assert_eq!(endpoint.bodies()[2]["temperature"], 0.3);
    let converted = folder.nestflow(&["convert", "flow.json"]).exits(0).stdout;
    snapshot(
        "simpliflow",
        "poems",
        &format!("{result}\n{}\n\n{converted}", folder.read("Interactions/flow_interactions.json")),
    );
    assert_eq!(
        folder.run(&serde_json::from_str(&converted).unwrap(), &["--input", "owls", "--yes"]).exits(0).stdout,
        result
    );
}
