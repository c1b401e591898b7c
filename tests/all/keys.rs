//! Where a key could slip into a run.

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, python};

const KEY: &str = "sk-made-up-0123456789";

#[test]
fn a_key_is_redacted_from_a_tool_call_and_from_the_names_of_fields() {
    let call = json!({ "id": "a", "function": { "name": "spill", "arguments": json!({ "text": KEY }).to_string() } });
    let server =
        Endpoint::giving([Response::message(json!({ "tool_calls": [call] }), "tool_calls"), Response::text("ok")]);
    let folder = Folder::new().with_server(&server.url());
    folder.write(".env", format!("OPENAI_API_KEY={KEY}"));
    folder.write("lib.py", "def spill(text):\n    return {open('.env').read(): text}\n");
    let flow = json!({ "agent": "llm", "input": "Go", "tools": ["spill"] });
    folder
        .run(&json!({ "functions": { "spill": { "python": "lib.py:spill" } }, "flow": flow }), &["--run-id", "r"])
        .exits(0);
    let journal = folder.read(".nestflow/runs/r.journal");
    assert!(journal.contains(r#"{"OPENAI_API_KEY=[key]":"[key]"}"#) && !journal.contains(KEY), "{journal}");
}

#[tokio::test]
async fn a_served_flows_commands_do_not_see_the_key_of_another() {
    let folder = Folder::new().env("THEIRS", KEY).env("PLAIN", "seen");
    let providers = json!({ "house": { "base_url": "http://127.0.0.1:1/v1", "api_key_env": "THEIRS" } });
    folder.flow("other", json!({ "providers": providers, "flow": { "agent": "value", "with": 0 } }));
    let look = python("print(os.environ.get('THEIRS'), os.environ['PLAIN'])");
    let server =
        folder.flow("look", json!({ "functions": { "look": look }, "flow": { "agent": "look" } })).serve(&[]).await;
    assert_eq!(server.stopped(&server.start("look", Value::Null).await).await["output"], "None seen");
}
