//! Our requests against the types of OpenAI's and Anthropic's Python SDKs. Local servers accept any field, so they cannot show this.

use std::process::Command;

use nestflow::flow::{Protocol, llm};
use nestflow::{Flow, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, PROTOCOLS, Response};

/// Flows that together send every field and every kind of message.
fn flows(protocol: Protocol) -> Vec<Flow> {
    let files =
        ["data:image/png;base64,iVBORw0KGgo=", "data:application/pdf;base64,JVBERi0xLjQ=", "https://example.com/a.png"];
    let schema = serde_json::from_str(include_str!("../cases/schemas/pydantic_invoice.json")).unwrap();
    let settings = llm("Go").system("Be brief.").max_tokens(50).seed(1).stop(["END"]).effort("high");
    // Anthropic's SDK has dropped these two, which only its older models take.
    let settings = if protocol == Protocol::Messages { settings } else { settings.temperature(0.5).top_p(0.5) };
    let flows = [
        settings,
        llm("Go").effort("none").attach(files),
        llm("Go").output_schema(schema),
        llm("Go").tools(["last20chars", "http"]),
    ];
    flows.map(Flow::from).into()
}

#[tokio::test]
#[ignore = "needs the SDKs"]
async fn every_request_has_the_type_that_its_vendors_sdk_gives_it() {
    let mut requests = Vec::new();
    for protocol in PROTOCOLS {
        let endpoint = Endpoint::new(|body| match body.get("tools").is_some() && !body.to_string().contains("c1") {
            true => Response::calling(body, "last20chars", json!({ "text": "a" })),
            false => Response::answering(body, "no JSON"),
        });
        let streaming = Endpoint::giving([Response::error(400, json!({ "message": "Seen." }))]);
        for flow in flows(protocol) {
            let _ = execute(&flow, &endpoint.registry(protocol)).await;
            execute(&flow, &streaming.registry(protocol)).on_event(|_| {}).await.unwrap_err();
        }
        let bodies = [endpoint.bodies(), streaming.bodies()].concat();
        assert_eq!(bodies.len(), 11, "{protocol:?}");
        requests.extend(bodies.into_iter().map(|body| json!([protocol, body])));
    }
    let folder = Folder::new();
    folder.write("requests.json", Value::from(requests).to_string());
    let mut python = Command::new(crate::address("NESTFLOW_TEST_SDK_PYTHON"));
    let output = python.args(["-c", include_str!("sdk_types.py")]).arg(folder.path("requests.json")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "33 valid\n", "{}", String::from_utf8_lossy(&output.stderr));
}
