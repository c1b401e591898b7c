//! Each file of tests/cases/traces is run on scripted replies and answers, on a paused clock.
//! Its snapshot is the result, the trace, and all that the model and the person were shown.

use std::collections::VecDeque;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indexmap::IndexMap;
use nestflow::{Answer, Registry, Scripted, ScriptedModel, execute};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{flow, scripted, snapshot};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    flow: Value,
    input: Value,
    /// By a text that the request holds: texts, or `{call, arguments}`.
    replies: IndexMap<String, Vec<Value>>,
    answers: VecDeque<Answer>,
}

#[derive(Deserialize, schemars::JsonSchema)]
struct Shout {
    text: String,
}

fn registry(model: &ScriptedModel) -> Registry {
    let sleep = async |seconds: u64| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        Ok(format!("slept {seconds} s"))
    };
    scripted(model)
        .async_function("upper", async |text: String| Ok(text.to_uppercase()))
        .async_function("fail", async |cause: String| Err::<(), _>(cause.into()))
        .async_function("sleep", sleep)
        .tool("shout", "Shouts", |Shout { text }| Ok(text.to_uppercase()))
}

fn reply(reply: Value) -> Scripted {
    let arguments = reply.get("arguments").cloned().unwrap_or(json!({}));
    reply["call"].as_str().map_or_else(|| reply.clone().into(), |name| Scripted::tool_calls([(name, arguments)]))
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn told(case: Case) -> String {
    let rules = case.replies.into_iter();
    let model =
        rules.fold(ScriptedModel::new(), |model, (marker, replies)| model.on(marker, replies.into_iter().map(reply)));
    let (flow, registry, start) = (flow(case.flow), registry(&model), tokio::time::Instant::now());
    let (answers, asked) = (Mutex::new(case.answers), Arc::new(Mutex::new(String::new())));
    let questions = asked.clone();
    let execution = execute(&flow, &registry).input(case.input).on_question(move |question| {
        let _ =
            writeln!(questions.lock().unwrap(), "\n── {:?} of {}: {}", question.kind, question.subject, question.value);
        std::future::ready(answers.lock().unwrap().pop_front())
    });
    let run = execution.await.unwrap_or_else(|error| error.run().unwrap_or_else(|| panic!("{error}")).clone());
    let mut text = format!("{} after {} s\n\n{}", run.status, start.elapsed().as_secs(), run.trace());
    for request in model.requests() {
        let tools: String = request.tools.iter().map(|tool| format!(", tool {}", tool.name)).collect();
        let _ = writeln!(text, "\n── request{tools}");
        for message in request.messages {
            let calls: String =
                message.tool_calls.iter().map(|call| format!("{}{}", call.name, call.arguments)).collect();
            let _ = writeln!(text, "{:?}: {}{calls}", message.role, message.content);
        }
    }
    text + &asked.lock().unwrap()
}

#[test]
fn each_case_runs_as_its_snapshot() {
    insta::glob!("../cases/traces", "*.yaml", |file| {
        let case = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
        snapshot("traces", file.file_stem().unwrap().to_str().unwrap(), &told(case));
    });
}
