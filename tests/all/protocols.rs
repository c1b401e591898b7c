//! Which protocol a call takes, and what goes back to the provider in a conversation.

use std::io::{Read, Write};
use std::time::Duration;

use nestflow::flow::{Protocol, ProviderSpec, Wrap, graph, llm};
use nestflow::{Event, Registry, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, PROTOCOLS, Response, ended};

const KEY: &str = "sk-test-0123456789";

/// Calls `last20chars` once, and then answers.
fn using_a_tool(body: &Value) -> Response {
    if body.to_string().contains("c1") {
        Response::answering(body, "done")
    } else {
        Response::calling(body, "last20chars", json!({ "text": "a" }))
    }
}

fn paths(endpoint: &Endpoint) -> Vec<String> {
    endpoint.requests().iter().map(|request| request.url.path().trim_start_matches("/v1/").into()).collect()
}

#[test]
fn signed_reasoning_goes_through_the_journal_and_back_and_the_run_replays() {
    for protocol in PROTOCOLS {
        let (endpoint, folder) = (Endpoint::new(using_a_tool), Folder::new());
        let flow = json!({
            "providers": { "test": { "base_url": endpoint.url(), "protocol": protocol } },
            "functions": { "last20chars": { "builtin": "last20chars", "approve": true } },
            "flow": { "agent": "llm", "model": "test/m", "input": "Go", "tools": ["last20chars"] },
        });
        folder.run(&flow, &["--run-id", "r", "--record", "tape.json"]).exits(3);
        assert_eq!(folder.nestflow(&["resume", "r", "--approve"]).exits(0).stdout, "done\n");
        assert_eq!(folder.run(&flow, &["--replay", "tape.json"]).exits(0).stdout, "done\n");
        let [_, second] = &endpoint.bodies()[..] else { panic!("{:?}", endpoint.bodies()) };
        assert!(second.to_string().contains(r#":"sealed""#), "{second}");
    }
}

#[tokio::test]
async fn a_gateway_in_openais_place_gets_responses_only_where_the_model_needs_it() {
    let cases = [
        ("gpt-5.4-mini", None, "chat/completions"),
        ("gpt-5.4-mini", Some("low"), "responses"),
        ("gpt-6-luna", None, "responses"),
        ("gpt-6-luna", Some("none"), "chat/completions"),
        ("gpt-6.1-sol", None, "responses"),
        ("llama", None, "chat/completions"),
    ];
    for (model, effort, path) in cases {
        let endpoint = Endpoint::new(using_a_tool);
        let flow = effort.into_iter().fold(llm("Go").tools(["last20chars"]), |node, effort| node.effort(effort));
        execute(&flow.into(), &Registry::new().base_url(endpoint.url()).model(model)).await.unwrap();
        assert_eq!(paths(&endpoint), [path; 2], "{model} {effort:?}");
    }
}

#[tokio::test]
async fn the_protocol_is_learnt_from_a_new_model_and_from_a_gateway_that_lacks_it() {
    let new_model = Endpoint::new(|body| match body.get("messages") {
        Some(_) => Response::error(
            400,
            json!({ "message": "Function tools are not supported. Please use /v1/responses instead." }),
        ),
        None => using_a_tool(body),
    });
    let flow = llm("Go").tools(["last20chars"]).into();
    execute(&flow, &Registry::new().base_url(new_model.url()).model("gpt-99")).await.unwrap();
    assert_eq!(paths(&new_model), ["chat/completions", "responses", "responses"]);

    let gateway =
        Endpoint::new(|body| body.get("input").map_or(Response::text("ok"), |_| Response::raw(404, "text/plain", "")));
    execute(&(llm("One") >> llm("Two")), &Registry::new().base_url(gateway.url()).model("gpt-6.1-sol")).await.unwrap();
    assert_eq!(paths(&gateway), ["responses", "chat/completions", "chat/completions"]);
}

#[tokio::test]
async fn responses_that_says_completed_at_the_limit_was_cut_off() {
    let endpoint = Endpoint::giving([Response::json(
        200,
        json!({
            "status": "completed", "usage": { "input_tokens": 5, "output_tokens": 16 },
            "output": [{ "type": "message", "content": [{ "type": "output_text", "text": "half a" }] }],
        }),
    )]);
    let error = execute(&llm("Go").max_tokens(5).into(), &endpoint.registry(Protocol::Responses)).await.unwrap_err();
    assert!(error.to_string().contains("cut off"), "{error}");
    assert_eq!(endpoint.bodies()[0]["max_output_tokens"], 16);
}

#[tokio::test]
async fn deepseek_gets_its_reasoning_back_in_a_repair_and_in_a_graphs_history() {
    let said =
        |text: &str| Response::message(json!({ "content": text, "reasoning_content": format!("why {text}") }), "stop");
    let endpoint = Endpoint::giving([said("x"), said("1"), said("again"), said("end")]);
    let registry =
        Registry::new().env("DEEPSEEK_API_BASE", &endpoint.url()).env("DEEPSEEK_API_KEY", KEY).model("deepseek/m");
    let count = llm("Count").tools(["last20chars"]).output_schema(json!({ "type": "integer" }));
    let talk = graph([llm("Talk").tools(["last20chars"]).name("talk").next("talk")]).max_steps(2);
    ended(execute(&(count >> talk), &registry).await);
    let reasoning = |body: &Value| {
        Vec::from_iter(
            body["messages"].as_array().unwrap().iter().filter_map(|each| each.get("reasoning_content").cloned()),
        )
    };
    assert_eq!(
        endpoint.bodies().iter().map(reasoning).collect::<Vec<_>>(),
        [vec![], vec![json!("why x")], vec![], vec![json!("why again")]]
    );
}

#[tokio::test]
async fn signed_thinking_goes_back_in_a_repair_and_never_to_a_graphs_later_turn() {
    let said = |text: &str| {
        let content =
            json!([{ "type": "thinking", "thinking": KEY, "signature": "sealed" }, { "type": "text", "text": text }]);
        Response::json(200, json!({ "content": content, "stop_reason": "end_turn" }))
    };
    let endpoint = Endpoint::giving([said(&format!("x {KEY}")), said("1"), said("again")]);
    let talk = graph([llm("Talk").name("talk").next("talk")]).max_steps(2);
    let flow = llm("Count").output_schema(json!({ "type": "integer" })) >> talk;
    ended(execute(&flow, &endpoint.registry(Protocol::Messages).env("OPENAI_API_KEY", KEY)).await);
    let bodies = endpoint.bodies();
    let repaired =
        json!([{ "type": "thinking", "thinking": KEY, "signature": "sealed" }, { "type": "text", "text": "x [key]" }]);
    assert_eq!(bodies[1]["messages"][1]["content"], repaired);
    assert_eq!(bodies[3]["messages"][1]["content"], json!([{ "type": "text", "text": "again" }]));
}

/// A server that starts its answer, and then sends only `filler`. It stops when the client hangs up.
fn stalling(kind: &'static str, filler: &'static str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut socket = listener.accept()?.0;
        let _ = socket.read(&mut [0; 4096])?;
        write!(socket, "HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\n\r\n")?;
        (0..1000).try_for_each(|_| {
            std::thread::sleep(Duration::from_millis(20));
            socket.write_all(filler.as_bytes())
        })
    });
    url
}

#[tokio::test]
async fn what_only_keeps_a_connection_alive_does_not_defeat_the_timeout() {
    let ping = "event: ping\ndata: {\"type\": \"ping\"}\n\n";
    for (kind, filler) in
        [("application/json", "\n"), ("text/event-stream", ": PROCESSING\n\n"), ("text/event-stream", ping)]
    {
        let (base_url, protocol) = (Some(stalling(kind, filler)), Some(Protocol::Messages));
        let spec = ProviderSpec { base_url, protocol, timeout: Some(0.3), ..ProviderSpec::default() };
        let (flow, registry) = (llm("Go").into(), Registry::new().provider("test", spec).model("test/m"));
        let mut execution = execute(&flow, &registry);
        let reasons = futures::StreamExt::filter_map(execution.events(), |event| {
            std::future::ready(if let Event::Retrying { reason, .. } = event { Some(reason) } else { None })
        });
        tokio::select! {
            reason = futures::StreamExt::into_future(reasons) => assert_eq!(reason.0.unwrap(), "the server was silent for 0.3 s"),
            run = execution.into_future() => panic!("{run:?}"),
        }
    }
}
