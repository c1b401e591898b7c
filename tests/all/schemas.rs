//! What each protocol is sent for a schema. Most files of tests/cases/schemas are as pydantic and zod wrote them.

use nestflow::flow::{Protocol, llm};
use nestflow::{Registry, ScriptedModel, execute};
use serde_json::{Value, json};

use crate::support::{Endpoint, Response, snapshot};

#[test]
fn each_schema_is_sent_as_its_snapshot() {
    insta::glob!("../cases/schemas", "*.json", |file| {
        let schema: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
        let sent = [(Protocol::Responses, "/text/format"), (Protocol::Messages, "/output_config/format")].map(
            |(protocol, place)| {
                let endpoint = Endpoint::giving([Response::error(400, json!({ "message": "Seen." }))]);
                execute(&llm("Go").output_schema(schema.clone()).into(), &endpoint.registry(protocol))
                    .blocking()
                    .unwrap_err();
                let format = endpoint.bodies()[0].pointer(place).cloned().unwrap_or_default();
                // A reference that points nowhere would not compile.
                format.get("schema").inspect(|sent| _ = jsonschema::validator_for(sent).unwrap());
                format!("{protocol:?}: {format}\n")
            },
        );
        snapshot("schemas", file.file_stem().unwrap().to_str().unwrap(), &sent.concat());
    });
}

async fn value_of(schema: &str, replies: &[Value]) -> Value {
    let endpoint = Endpoint::giving(replies.iter().map(|reply| Response::text(&reply.to_string())));
    let flow = llm("Go").output_schema(serde_json::from_str(schema).unwrap()).into();
    let run = execute(&flow, &endpoint.registry(Protocol::Chat)).await.unwrap();
    assert_eq!(endpoint.requests().len(), replies.len());
    run.output().unwrap()
}

#[tokio::test]
async fn a_null_is_dropped_only_where_it_stands_for_a_field_that_was_left_out() {
    let line = json!({ "text": "Lamp", "quantity": null });
    let reply = json!({ "number": "INV-1", "date": "2027-01-04", "currency": "EUR", "lines": [line], "note": null });
    let invoice = value_of(include_str!("../cases/schemas/pydantic_invoice.json"), &[reply]).await;
    assert_eq!((&invoice["lines"], invoice.get("note")), (&json!([{ "text": "Lamp" }]), Some(&Value::Null)));

    let union = include_str!("../cases/schemas/zod_union.json");
    let refund = json!({ "value": { "kind": "refund", "amount": 1, "note": null } });
    assert_eq!(value_of(union, &[refund]).await, json!({ "kind": "refund", "amount": 1 }));
    let reply = json!({ "kind": "reply", "note": null });
    assert_eq!(value_of(union, &[json!({ "value": reply })]).await, reply);
}

#[tokio::test]
async fn a_constraint_that_the_provider_was_not_sent_is_still_validated() {
    let replies = [json!({ "mood": "glad", "phone": "012" }), json!({ "mood": "glad", "phone": "12" })];
    assert_eq!(value_of(include_str!("../cases/schemas/written_by_hand.json"), &replies).await, replies[1]);
}

#[tokio::test]
async fn an_echo_of_the_schema_goes_back_to_the_model() {
    let schema = json!({ "title": "Lead", "type": "object", "properties": { "name": { "type": "string" } } });
    for echo in [schema.clone(), json!({ "type": "object", "properties": { "name": "Ada" } })] {
        let model = ScriptedModel::new().on("", [echo, json!({ "name": "Ada" })]);
        let run =
            execute(&llm("Go").output_schema(schema.clone()).into(), &Registry::new().backend(model)).await.unwrap();
        assert_eq!(*run.value, json!({ "name": "Ada" }));
    }
}

#[tokio::test]
async fn a_schema_that_the_provider_refuses_is_asked_for_in_the_prompt_alone() {
    let endpoint = Endpoint::new(|body| match body.get("output_config") {
        Some(_) => Response::error(400, json!({ "message": "Schema is too complex for compilation." })),
        None => Response::answering(body, r#"{"value": 3}"#),
    });
    let (flow, registry) =
        (llm("Go").output_schema(json!({ "type": "integer" })).into(), endpoint.registry(Protocol::Messages));
    for requests in [2, 3] {
        assert_eq!((&*execute(&flow, &registry).await.unwrap().text(), endpoint.requests().len()), ("3", requests));
    }
}
