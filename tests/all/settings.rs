//! Settings that a model refuses, by its facts or by its errors.

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response};

fn three_times(settings: Value) -> Value {
    let mut node = json!({ "agent": "llm", "input": "{{ item }}" });
    node.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    json!({ "agent": "forEach", "over": "range(3)", "concurrency": 1, "input": node })
}

#[test]
fn an_unknown_model_refuses_each_setting_once_and_stop_still_holds() {
    let endpoint = Endpoint::new(|body| {
        match ["temperature", "stop", "max_tokens"].into_iter().find(|key| body.get(key).is_some()) {
            Some("max_tokens") => Response::error(
                400,
                json!({ "param": "max_tokens", "message": "Use 'max_completion_tokens' instead." }),
            ),
            Some("stop") => Response::error(400, json!({ "message": "Argument not supported on this model: stop" })),
            Some(key) => Response::error(400, json!({ "param": key, "message": "Unsupported parameter" })),
            None => Response::text("<think>\nHm.\n</think>\nFirst\nSecond"),
        }
    });
    let flow = three_times(json!({ "temperature": 0.2, "top_p": 0.5, "stop": "\n", "max_tokens": 99 }));
    let output = Folder::new().with_server(&endpoint.url()).run(&flow, &[]).exits(0);
    assert_eq!(output.json(), json!(["First", "First", "First"]));
    assert_eq!(["`temperature`", "`stop`", "`top_p`"].map(|name| output.stderr.matches(name).count()), [1, 1, 0]);
    let bodies = endpoint.bodies();
    assert_eq!((bodies.len(), &bodies[5]["top_p"], &bodies[5]["max_completion_tokens"]), (6, &json!(0.5), &json!(99)));
}

#[test]
fn a_budgets_limit_is_renamed_for_a_model_that_does_not_support_max_tokens() {
    let endpoint = Endpoint::new(|body| match body.get("max_tokens") {
        Some(_) => {
            Response::error(400, json!({ "param": "max_tokens", "message": "Unsupported parameter: 'max_tokens'" }))
        }
        None => Response::text("ok"),
    });
    Folder::new().with_server(&endpoint.url()).run(&three_times(json!({})), &["--budget", "tokens=5000"]).exits(0);
    assert!(endpoint.bodies()[1]["max_completion_tokens"].is_u64());
}

#[test]
fn a_tag_that_the_prompt_asks_for_in_words_is_part_of_the_answer() {
    let reply = "<reasoning>because</reasoning> 4";
    let endpoint = Endpoint::new(move |_| Response::text(reply));
    let folder = Folder::new().with_server(&endpoint.url());
    for (prompt, answer) in [("Put your reasoning in reasoning tags", reply), ("At this stage, use reasoning", "4")] {
        assert_eq!(folder.run(&json!({ "agent": "llm", "input": prompt }), &[]).exits(0).stdout.trim(), answer);
    }
}

#[test]
fn an_error_that_only_quotes_a_settings_name_teaches_nothing() {
    let endpoint = Endpoint::new(|body| match body["messages"][0]["content"] == "0" {
        true => Response::error(400, json!({ "message": "Flagged: 'what temperature kills a'" })),
        false => Response::text("ok"),
    });
    let flow = three_times(json!({ "temperature": 0.2, "fallback": { "agent": "value", "with": "flagged" } }));
    assert_eq!(
        Folder::new().with_server(&endpoint.url()).run(&flow, &[]).exits(0).json(),
        json!(["flagged", "ok", "ok"])
    );
    assert_eq!(endpoint.bodies().last().unwrap()["temperature"], 0.2);
}

#[test]
fn a_number_out_of_its_range_is_an_error() {
    let error =
        json!({ "param": "temperature", "code": "decimal_above_max_value", "message": "Expected a value <= 2" });
    let endpoint = Endpoint::giving([Response::error(400, error), Response::text("ok")]);
    Folder::new()
        .with_server(&endpoint.url())
        .run(&three_times(json!({ "temperature": 9 })), &[])
        .exits(1)
        .says("<= 2");
}

#[test]
fn a_model_that_reasons_takes_a_temperature_only_while_it_does_not() {
    for (effort, temperature) in [("none", json!(0.2)), ("low", Value::Null)] {
        let endpoint = Endpoint::echoing();
        let flow = three_times(json!({ "model": "gpt-6-luna", "temperature": 0.2, "effort": effort }));
        let output = Folder::new().with_server(&endpoint.url()).run(&flow, &[]).exits(0);
        assert_eq!(
            (&endpoint.bodies()[0]["temperature"], &endpoint.bodies()[0]["reasoning_effort"]),
            (&temperature, &json!(effort))
        );
        assert_eq!(output.stderr.matches("while it reasons").count(), usize::from(temperature.is_null()));
    }
}

#[test]
fn the_model_option_replaces_that_of_a_files_outermost_document_only() {
    let endpoint = Endpoint::echoing();
    let (ask, folder) = (json!({ "agent": "llm", "input": "Go" }), Folder::new().with_server(&endpoint.url()));
    folder.write("used.json", json!({ "model": "used", "flow": ask }).to_string());
    let steps = json!([ask, { "model": "inner", "flow": ask }, { "agent": "use", "flow": "used.json" }]);
    folder
        .run(&json!({ "model": "outer", "flow": { "agent": "sequence", "input": steps } }), &["--model", "given"])
        .exits(0);
    assert_eq!(Vec::from_iter(endpoint.bodies().iter().map(|body| body["model"].clone())), ["given", "inner", "given"]);
}
