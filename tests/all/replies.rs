//! What is made of servers' answers.
//!
//! A file of tests/cases/replies is a status, headers, a blank line and a body. It is an answer of Chat Completions,
//! or of the protocol that its folder names. A further request gets "again". The run asks for a stream if the answer
//! is one, or has the header `x-asked-to-stream`.

use futures::StreamExt;
use nestflow::flow::{Protocol, llm};
use nestflow::{Event, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Response, ended, snapshot};

#[test]
fn each_answer_is_read_as_its_snapshot() {
    insta::glob!("../cases/replies", "**/*.http", |file| {
        let (name, folder) = (file.file_stem().unwrap(), file.parent().unwrap().file_name().unwrap().to_str().unwrap());
        let protocol: Option<Protocol> = serde_json::from_value(folder.into()).ok();
        let snapshots = protocol.map_or("replies".into(), |_| format!("replies/{folder}"));
        let text = std::fs::read_to_string(file).unwrap();
        snapshot(&snapshots, name.to_str().unwrap(), &outcome(&text, protocol.unwrap_or(Protocol::Chat)));
    });
}

fn again(body: &Value, protocol: Protocol) -> Response {
    let message = json!({ "type": "message", "content": [{ "type": "output_text", "text": "again" }] });
    match protocol {
        Protocol::Chat if body["stream"] == true => {
            Response::stream(&[json!({ "choices": [{ "delta": { "content": "again" }, "finish_reason": "stop" }] })])
        }
        Protocol::Responses if body["stream"] == true => {
            Response::stream(&[json!({ "type": "response.completed", "response": { "output": [message] } })])
        }
        _ => Response::answering(body, "again"),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn outcome(answer: &str, protocol: Protocol) -> String {
    let (head, body) = answer.split_once("\n\n").unwrap();
    let is_stream = head.contains("event-stream");
    let streams = is_stream || head.contains("x-asked-to-stream");
    let kind = if is_stream { "text/event-stream" } else { "application/json" };
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let first = Response::raw(head[..3].parse().unwrap(), kind, body);
    let mut first = Some(headers.fold(first, |first, (name, value)| first.header(name, value)));
    let endpoint = Endpoint::new(move |body| first.take().unwrap_or_else(|| again(body, protocol)));
    let registry = endpoint.registry(protocol).price("test/m", 1000.0, 1000.0);
    let flow = llm("Hello").tools(["last20chars"]).into();
    let mut execution = execute(&flow, &registry);
    let events = streams.then(|| execution.events());
    let run = ended(execution.await);
    let result =
        run.failure.as_ref().map_or(run.text().into(), |failure| format!("{:?}: {}", failure.kind, failure.message));
    let pieces = futures::stream::iter(events).flatten().filter_map(async |event| match event {
        Event::Text { text, .. } => Some(text),
        Event::Retrying { .. } => Some("(void)".into()),
        _ => None,
    });
    let (bodies, pieces) = (endpoint.bodies(), pieces.collect::<Vec<_>>().await);
    let last = &bodies.last().unwrap()[if protocol == Protocol::Responses { "input" } else { "messages" }];
    let result = result.replace(&endpoint.url(), "URL");
    format!("{result}\nrequests: {}; {}\nstreamed: {pieces:?}\nlast sent: {last}", bodies.len(), run.usage)
}
