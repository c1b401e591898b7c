//! `nestflow mcp`, with nestflow's own client. tests/browser/mcp.test.js uses the official one.
#![cfg(feature = "server")]

use serde_json::json;

use crate::support::Folder;

#[test]
fn a_flow_calls_the_flows_of_another_folder_as_tools() {
    let folder = Folder::new();
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    folder.flow(
        "double",
        json!({ "input_schema": schema, "flow": { "agent": "value", "with": { "n": "{{ input.n * 2 }}" } } }),
    );
    folder.flow("say it", json!({ "agent": "value", "with": "It is {{ input }}" }));
    let calls = json!([
        { "agent": "flows.double", "with": { "n": 21 } },
        { "agent": "flows.say_it", "with": { "input": "{{ previous.n }}" } },
    ]);
    let server = json!({ "command": [env!("CARGO_BIN_EXE_nestflow"), "mcp", "flows"] });
    let caller = json!({ "mcp": { "flows": server }, "flow": { "agent": "sequence", "input": calls } });
    assert_eq!(folder.run(&caller, &[]).exits(0).stdout, "It is 42\n");
}
