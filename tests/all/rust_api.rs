//! The library, as a Rust program uses it.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use futures::StreamExt;
use nestflow::flow::*;
use nestflow::{Event, FailureKind, Function, Registry, Scripted, ScriptedModel, Update, execute};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::support::{flow, scripted};

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Order {
    id: u32,
}

fn every_kind() -> Flow {
    let (budget, second) = (Budget { usd: Some(0.5), tokens: Some(9), calls: None }, Duration::from_secs(1));
    sequence([
        llm("a").temperature(0.1).stop(["x"]).output::<Order>().name("a").description("first"),
        value(json!({ "a": null })).context(["input"]).timeout(second).retry(2).fallback(value(())).approve(),
        // The order of these wrappers is not that of the fields.
        llm("b").only_if("true").budget(budget).postprocess("last20chars").approve().retry(1).retry(2),
        ask("Why?").output_schema(json!({ "type": "string" })).into(),
        llm("c") >> [llm("d"), llm("e")] >> llm("f"),
        one_of([llm("g").when("h"), llm("i").only_if("false").into(), llm("j").into()]).into(),
        optimize(llm("k")).judge(llm("l")).max_iterations("{{ 1 + 1 }}").on_exhausted(OnExhausted::Last).into(),
        best_of([llm("m")]).n(2).score("output | length").into(),
        for_each(llm("n").set([("last", "{{ output }}")])).item("a word").state(json!({ "last": null })).into(),
        dag([llm("o").name("o").into(), llm("p").name("p").depends_on(["o"])]).on_error(OnError::Collect).into(),
        graph([llm("q").name("q").next([("again", "q"), ("stop", "end")])]).max_steps(3).into(),
        supervisor([llm("r").name("r"), llm("s").name("s")]).into(),
        swarm([llm("t").name("t"), llm("u").name("u")]).into(),
        use_flow("other.json").with(json!({ "a": 1 })).bind("worker", llm("v")).bind("judge", "llm").into(),
        plan("w", ["llm"]).max_nodes(5).into(),
    ])
}

#[test]
fn a_built_flow_loads_back_equal_and_matches_the_schema() {
    let written = serde_json::to_value(every_kind()).unwrap();
    assert_eq!(flow(written.clone()), every_kind());
    let schema = jsonschema::validator_for(&Flow::file_schema()).unwrap();
    assert_eq!(schema.validate(&written).map_err(|error| error.to_string()), Ok(()));
    assert!(!schema.is_valid(&json!({ "agent": "sequence", "input": [], "concurency": 2 })));
}

#[tokio::test]
async fn functions_and_results_are_typed() {
    let model = ScriptedModel::new()
        .on("Find", [Scripted::tool_calls([("status", json!({ "id": 7 }))]), r#"{"id": 7}"#.into()]);
    let registry = scripted(&model)
        .tool("status", "An order's status", |Order { id }| Ok(format!("{id} has shipped")))
        .async_function("next", async |Order { id }| Ok(Order { id: id + 1 }));
    let flow = llm("Find it").tools(["status"]).output::<Order>().name("find") >> call("next");
    let run = tokio::spawn(async move { execute(&flow, &registry).await }).await.unwrap().unwrap();
    assert_eq!(run.output::<Order>().unwrap(), Order { id: 8 });
    let find = run.step("find").unwrap();
    assert_eq!(
        (find.usage.calls, json!(find.tools)),
        (2, json!([{ "name": "status", "arguments": { "id": 7 }, "value": "7 has shipped" }]))
    );
    assert_eq!(model.requests()[0].tools[0].parameters["required"], json!(["id"]));
}

#[tokio::test]
async fn a_function_that_blocks_or_panics_harms_no_other() {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    let registry = Registry::new()
        .function("wait", move |(): ()| Ok(receiver.lock().unwrap().recv()?))
        .function("release", move |(): ()| Ok(sender.send("released")?))
        .function::<(), ()>("panic", |()| panic!("oh no"))
        .async_function::<(), (), _>("panic_later", async |()| panic!("oh dear"));
    let flow = parallel(["wait", "panic", "panic_later", "release"].map(call)).on_error(OnError::Collect).into();
    let errors = [json!({ "error": "it panicked: oh no" }), json!({ "error": "it panicked: oh dear" })];
    assert_eq!(*execute(&flow, &registry).await.unwrap().value, json!(["released", errors[0], errors[1], null]));
}

#[tokio::test(start_paused = true)]
async fn the_tool_calls_of_one_reply_run_at_once() {
    let nap = Function::new_async(async |Order { id }| {
        tokio::time::sleep(Duration::from_secs(5)).await;
        Ok(id)
    });
    let model = ScriptedModel::new()
        .on("", [Scripted::tool_calls([1, 2, 3].map(|id| ("nap", json!({ "id": id })))), "done".into()]);
    let run =
        execute(&llm("Go").tools(["nap"]).into(), &scripted(&model).define("nap", nap.tool::<Order>("Naps"))).await;
    assert_eq!(run.unwrap().steps[0].elapsed, Duration::from_secs(5));
}

#[tokio::test]
async fn a_custom_agent_runs_its_nested_flows_and_calls_the_model() {
    let model = ScriptedModel::new().otherwise(|request| format!("<{}>", request.prompt()));
    let registry = scripted(&model).custom("repeat", async |node| {
        let mut value = node.previous.clone();
        for _ in 0..node.field::<u32>("times")? {
            value = node.nested()[0].run_on(&value).await?;
        }
        node.chat(value.to_string()).await
    });
    let flow = flow(json!({ "agent": "repeat", "times": 2, "input": { "agent": "value", "with": "{{ previous }}!" } }));
    let run = execute(&flow, &registry).input("hi").await.unwrap();
    assert_eq!((&*run.text(), run.usage.calls), ("<hi!!>", 1));
}

#[test]
fn a_function_on_state_takes_the_fields_that_it_names() {
    #[derive(Deserialize)]
    struct Counter {
        count: u32,
    }
    let tick = Function::on_state(|Counter { count }| {
        Ok(Update::new().set("count", count + 1).action(if count < 2 { "tick" } else { "tell" }))
    });
    let nodes = [call("tick").name("tick").next(["tick", "tell"]), value("{{ state }}").name("tell").into()];
    let flow = graph(nodes).state(json!({ "count": 0, "other": "kept" })).into();
    let run = execute(&flow, &Registry::new().define("tick", tick)).blocking().unwrap();
    assert_eq!(*run.value, json!({ "count": 3, "other": "kept" }));
}

#[tokio::test]
async fn hooks_and_the_stream_see_every_event_and_cannot_harm_the_run() {
    let model = ScriptedModel::new().on("", [Scripted::failure("once"), "two words".into()]);
    let retry = Retry { times: Some(1.into()), wait: Some(0.0) };
    let (flow, registry) = (llm("Go").retry(retry).name("go") >> value(1).only_if("false"), scripted(&model));
    let finished = Arc::new(Mutex::new(Vec::new()));
    let seen = finished.clone();
    let mut execution = execute(&flow, &registry)
        .on_start(|_| panic!("a faulty hook"))
        .on_finish(move |step| seen.lock().unwrap().push(step.id.to_string()));
    let events = execution.events();
    assert_eq!(execution.await.unwrap().text(), "two words");
    assert_eq!(*finished.lock().unwrap(), ["`go` (llm)", "`sequence`"]);
    let told = events.map(|event| match event {
        Event::Text { text, .. } => text,
        other => format!("{other:?}").split(['(', ' ']).next().unwrap().to_owned(),
    });
    let expected =
        ["Started", "Started", "Retrying", "two ", "words", "Replied", "Finished", "Started", "Skipped", "Finished"];
    assert_eq!(told.collect::<Vec<_>>().await, expected);
}

#[tokio::test(start_paused = true)]
async fn dropping_or_cancelling_a_run_stops_it() {
    let model = ScriptedModel::new().on("", [Scripted::from("slow").after(Duration::from_secs(10))]);
    let (flow, registry, second) = (llm("One") >> llm("Two"), scripted(&model), Duration::from_secs(1));
    tokio::time::timeout(second, execute(&flow, &registry)).await.unwrap_err();
    let error = execute(&flow, &registry).cancel_on(tokio::time::sleep(second)).await.unwrap_err();
    assert_eq!(error.run().unwrap().failure.as_ref().unwrap().kind, FailureKind::Cancelled);
    tokio::time::sleep(second * 60).await;
    assert!(model.requests().iter().all(|request| request.prompt() == "One"));
}

#[test]
fn the_deepest_flow_runs_on_a_small_stack_and_a_deeper_one_is_refused() {
    let nested = |depth| {
        (1..depth)
            .fold(value(7), |inner, _| sequence([inner]).retry(1).only_if("true").timeout(Duration::from_secs(99)))
    };
    assert_eq!(execute(&nested(128), &Registry::new()).blocking().unwrap().text(), "7");
    let refusal = execute(&nested(129), &Registry::new()).blocking().unwrap_err();
    assert!(refusal.to_string().contains("the limit is 128"), "{refusal}");
}

#[test]
fn defaults_are_filled_in_inside_defaults_but_not_for_ever() {
    let node = json!({ "default": {}, "properties": { "k": { "default": 1 }, "next": { "$ref": "#/$defs/node" } } });
    let schema = json!({ "$defs": { "node": node }, "properties": { "o": { "$ref": "#/$defs/node" } } });
    let flow =
        crate::support::flow(json!({ "input_schema": schema, "flow": { "agent": "value", "with": "{{ input }}" } }));
    assert_eq!(*execute(&flow, &Registry::new()).blocking().unwrap().value, json!({ "o": { "k": 1, "next": {} } }));
}

#[test]
fn a_swarm_has_a_limit() {
    let check = |size| {
        let nodes = Vec::from_iter(
            (0..size).map(|index| json!({ "agent": "llm", "input": "Hi", "name": format!("n{index}") })),
        );
        nestflow::check(&crate::support::flow(json!({ "agent": "swarm", "input": nodes })), &Registry::new()).map(drop)
    };
    assert!(check(256).is_ok());
    assert!(check(257).unwrap_err().to_string().contains("limit of 256 nodes"));
}
