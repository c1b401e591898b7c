//! Nodes that are bound to the roles of a used flow.

use nestflow::{Registry, Scripted, ScriptedModel, execute};
use serde_json::{Value, json};

use crate::support::{Folder, flow, python, scripted};

fn using(role: Value) -> Value {
    json!({ "agent": "use", "flow": "used.json", "agents": { "role": role } })
}

fn fold(over: &str, state: &str, body: Value) -> Value {
    json!({ "agent": "forEach", "over": over, "state": { "who": state }, "input": body })
}

#[test]
fn a_name_means_what_it_does_where_the_node_is_written() {
    let folder = Folder::new();
    folder.write("used.json", fold("['theirs']", "they", json!({ "agent": "role" })).to_string());
    let role = json!({ "agent": "value", "with": "{{ item }} {{ state.who }}" });
    assert_eq!(folder.run(&fold("['mine']", "I", using(role.clone())), &[]).exits(0).json(), json!([["mine I"]]));
    assert_eq!(folder.run(&using(role), &[]).exits(0).json(), json!(["theirs they"]));

    let setting = fold("['mine']", "I", using(json!({ "agent": "value", "with": 0, "set": { "who": "you" } })));
    folder.run(&setting, &[]).exits(2).says("put the `set` on the `use` node");
    folder.write("used.json", r#"{ "agent": "role" }"#).run(&setting, &[]).exits(0);
}

#[test]
fn a_function_is_approved_before_its_call() {
    let folder = Folder::new();
    folder.write("used.json", r#"{ "agent": "role", "input": "x", "approve": true }"#);
    let flow = json!({ "functions": { "send": python("open('sent', 'a').write(text)") }, "flow": using(json!({ "agent": "send" })) });
    assert_eq!(folder.run(&flow, &["--run-id", "r", "--json"]).exits(3).json()["waiting"][0]["value"], "x");
    assert_eq!(folder.read("sent"), "");
    folder.nestflow(&["resume", "r", "--approve"]).exits(0);
    assert_eq!(folder.read("sent"), "x");
}

#[tokio::test]
async fn an_ask_returns_to_the_node_of_a_swarm_that_handed_off() {
    let folder = Folder::new();
    let nodes = json!([{ "name": "desk", "agent": "llm", "input": "Help" }, { "name": "person", "agent": "role" }]);
    folder.write("used.json", json!({ "agent": "swarm", "input": nodes }).to_string());
    let mut node = using(json!({ "agent": "ask" }));
    node["flow"] = json!(folder.path("used.json"));
    let model = ScriptedModel::new().on("", [Scripted::tool_calls([("transfer_to_person", json!({}))]), "Done".into()]);
    let (flow, registry): (_, Registry) = (flow(node), scripted(&model));
    let run = execute(&flow, &registry).on_question(|_| async { Some(nestflow::Answer::Value("A lamp".into())) }).await;
    assert_eq!(run.unwrap().text(), "Done");
}
