//! patterns/ and flows/, and the parts of the language that they rest on.

use nestflow::{Registry, ScriptedModel, execute};
use serde_json::{Value, json};

use crate::support::{Folder, flow, scripted};

fn value_of(expression: &str) -> Result<Value, String> {
    let flow = flow(json!({ "agent": "value", "with": format!("{{{{ {expression} }}}}") }));
    execute(&flow, &Registry::new()).blocking().map(|run| run.value.into_value()).map_err(|error| error.to_string())
}

#[test]
fn every_test_file_passes_and_reaches_every_node() {
    let [patterns, flows] = ["patterns", "flows"].map(|name| format!("{}/{name}", env!("CARGO_MANIFEST_DIR")));
    Folder::new().nestflow(&["test", &patterns, &flows, "--all-branches"]).exits(0);
}

#[test]
fn flatten_and_cosine() {
    assert_eq!(value_of("[[1, [2]], 'ab', {'c': 3}, range(2)] | flatten"), Ok(json!([1, [2], "ab", { "c": 3 }, 0, 1])));
    assert_eq!(
        value_of("[[3, 4], [-4, 3], [-6, -8], [0, 0]] | map('cosine', [3, 4]) | list"),
        Ok(json!([1.0, 0.0, -1.0, 0.0]))
    );
    assert!(value_of("[1] | cosine([1, 2])").unwrap_err().contains("not 1 and 2"));
}

#[test]
fn a_text_alone_fills_the_one_required_field() {
    let schema = json!({ "required": ["text"], "type": "object", "properties": { "text": { "type": "string" }, "n": { "default": 1 } } });
    let flow = flow(json!({ "input_schema": schema, "flow": { "agent": "value", "with": "{{ input }}" } }));
    let completed =
        |text| execute(&flow, &Registry::new()).input(text).blocking().ok().map(|run| run.value.into_value());
    assert_eq!(completed("42"), Some(json!({ "text": "42", "n": 1 })));
    assert_eq!(completed(r#"{"text": "a", "n": 2}"#), Some(json!({ "text": "a", "n": 2 })));
    assert_eq!(completed(r#"{"text": "cut off"#), None);
}

#[test]
fn a_judge_is_not_told_to_do_the_task_again() {
    let verdicts = [false, true].map(|pass| json!({ "reason": "Dull.", "pass": pass }));
    let model = ScriptedModel::new().on("You review", verdicts).on("You write", ["first", "second"]);
    let flow = flow(json!({ "agent": "use", "flow": "patterns/reflection", "with": "A slogan" }));
    assert_eq!(execute(&flow, &scripted(&model)).blocking().unwrap().text(), "second");
    let is_told: Vec<_> = model.requests().iter().map(|request| request.contains("Do the task again")).collect();
    assert_eq!(is_told, [false, false, true, false]);
}

#[test]
fn a_role_takes_a_function_or_another_pattern() {
    let model = ScriptedModel::new().on("part 1", ["notes"]).on("notes", ["a summary"]);
    let registry = scripted(&model)
        .function("is_clean", |text: String| Ok(json!({ "reason": "", "pass": !text.contains("secret") })));
    let responder = json!({ "agent": "use", "flow": "patterns/map-reduce", "with": "{{ previous }}" });
    let roles = json!({ "guard": "is_clean", "responder": responder });
    let flow = flow(json!({ "agent": "use", "flow": "patterns/guardrail", "with": "{{ input }}", "agents": roles }));
    let run = |text| execute(&flow, &registry).input(text).blocking().unwrap().value;
    assert_eq!(run("a long text")["answer"], "a summary");
    assert_eq!(run("a secret")["blocked"], "request");
    assert_eq!(model.requests().len(), 2);
}

/// `INSTA_UPDATE=always` draws the diagrams again.
#[test]
fn the_manual_has_each_patterns_diagram_and_arguments() {
    let (folder, manual) = (Folder::new(), std::fs::read_to_string("docs/patterns.md").unwrap());
    for name in folder.nestflow(&["new"]).stdout.lines().filter_map(|line| line.split(' ').next()) {
        let drawn = folder.nestflow(&["graph", &format!("patterns/{name}"), "--format", "svg"]).exits(0).stdout;
        let file = format!("docs/patterns/{name}.svg");
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(&file, &drawn).unwrap();
        }
        assert!(std::fs::read_to_string(&file).unwrap() == drawn, "{file} is out of date");

        let section = manual.split("\n## ").find(|section| section.starts_with(name)).unwrap();
        assert!(section.contains(&format!("(patterns/{name}.svg)")));
        let pattern: Value =
            serde_saphyr::from_str(&std::fs::read_to_string(format!("patterns/{name}.yaml")).unwrap()).unwrap();
        for (key, field) in pattern["input_schema"]["properties"].as_object().unwrap() {
            let default = field.get("default").map_or("required".into(), |value| format!("`{value}`"));
            let row = format!("| `{key}` | {default} | {} |", field["description"].as_str().unwrap());
            assert!(section.contains(&row), "the section on {name} lacks: {row}");
        }
    }
}

/// Their test files script these functions, so that a test leaves nothing behind.
#[test]
fn the_functions_that_write_work() {
    let folder = Folder::new();
    for file in ["support-triage/desk.py", "support-swarm/accounts.py", "support-swarm/invoices.json"] {
        folder.write(file.split_once('/').unwrap().1, std::fs::read(format!("flows/{file}")).unwrap());
    }
    let call = |python: &str, with: Value| {
        folder.run(&json!({ "functions": { "f": { "python": python } }, "flow": { "agent": "f", "with": with } }), &[])
    };
    let written =
        |output: crate::support::Output| folder.read(output.exits(0).stdout.trim().split_once(": ").unwrap().1);
    let mail =
        written(call("desk.py:send", json!({ "to": "ann@example.com", "subject": "Hi\nBcc: eve", "body": "Soon." })));
    assert!(
        mail.starts_with("To: ann@example.com\nSubject: Re: Hi Bcc: eve\n") && mail.ends_with("\nSoon.\n"),
        "{mail}"
    );
    assert!(written(call("desk.py:escalate", json!({ "ticket": {}, "summary": "A fire." }))).contains("A fire."));

    let refund = |invoice| call("accounts.py:refund", json!({ "invoice": invoice, "reason": "Twice." }));
    refund("INV-343").exits(0);
    assert!(folder.read("out/refund-INV-343.json").contains("Twice."));
    refund("INV-343").exits(1).says("refunded before");
    refund("INV-1").exits(1).says("no invoice");
}
