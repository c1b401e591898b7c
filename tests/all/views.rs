//! The command line, the HTTP API and the library give the same account of one run.

use nestflow::{Flow, Registry, Store, TraceEntry, check};
use serde_json::json;

use crate::support::{Endpoint, Folder, Response};

#[tokio::test]
async fn every_view_of_a_run_agrees() {
    let call = json!({ "id": "1", "function": { "name": "last20chars", "arguments": r#"{"text": "abc"}"# } });
    let calling = json!({ "choices": [{ "message": { "tool_calls": [call] }, "finish_reason": "tool_calls" }] });
    let endpoint =
        Endpoint::giving([Response::raw(200, "application/json", calling.to_string()), Response::text("done")]);
    let flow = json!({ "agent": "llm", "name": "work", "input": "Go", "tools": ["last20chars"] });
    let folder = Folder::new().with_server(&endpoint.url());
    folder.flow("work", flow.clone());
    let printed = folder.run(&flow, &["--json", "--run-id", "r"]).exits(0).json();
    assert_eq!(printed["steps"]["work"]["tools"][0]["value"], "abc");

    let (shown, server) = (folder.nestflow(&["show", "r", "--json"]).exits(0).json(), folder.serve(&[]).await);
    assert_eq!(server.get("/api/runs/r").await.body, printed);
    assert_eq!(server.get("/api/runs/r/story").await.body, shown);
    assert!(printed.as_object().unwrap().iter().all(|(key, value)| shown[key] == *value));

    let trace = Store::new(folder.path(".nestflow")).trace("r").unwrap();
    assert_eq!(json!(trace), shown);
    assert_eq!(trace.entries().filter(|(_, entry)| matches!(entry, TraceEntry::Chat { .. })).count(), 2);
    let flow: Flow = flow.to_string().parse().unwrap();
    let diagram = check(&flow, &Registry::new()).unwrap().diagram().with_run(&trace);
    assert_eq!(diagram.to_mermaid(), folder.nestflow(&["graph", "--run", "r", "-f", "mermaid"]).exits(0).stdout);
}
