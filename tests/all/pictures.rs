//! `nestflow graph`, and the most calls that `check` reports.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, snapshot};

const REFUND: &str = include_str!("../cases/pictures/refund.yaml");

fn draw(flow: &Value, format: &str) -> crate::support::Output {
    Folder::new().write("flow.json", flow.to_string()).nestflow(&["graph", "flow.json", "--format", format])
}

/// The values of an attribute.
fn attributes<'a>(svg: &'a str, name: &str) -> Vec<&'a str> {
    svg.split(&format!(" {name}=\"")).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn each_case_is_drawn_as_its_snapshot() {
    insta::glob!("../cases/pictures", "*.yaml", |case| {
        let name = case.file_stem().unwrap().to_str().unwrap();
        let formats = if name == "refund" { &["text", "mermaid", "dot", "svg"][..] } else { &["text", "mermaid"] };
        for format in formats {
            let drawn = Folder::new().nestflow(&["graph", case.to_str().unwrap(), "--format", format]).exits(0);
            snapshot("pictures", &format!("{name}_{format}"), &drawn.stdout);
        }
    });
}

#[test]
fn the_manual_shows_what_is_drawn_today() {
    let case = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/pictures/newsroom.yaml");
    let drawn = Folder::new().nestflow(&["graph", case, "--format", "svg"]).exits(0).stdout;
    assert!(drawn == include_str!("../../docs/images/newsroom.svg"), "draw {case} to docs/images/newsroom.svg again");
}

#[test]
fn a_run_shows_its_path_and_costs() {
    let server = Endpoint::giving(["No.", "We are sorry.", "Translated"].map(Response::text));
    let folder = Folder::new().with_server(&server.url());
    folder.write("flow.yaml", REFUND).nestflow(&["run", "flow.yaml", "--input", "A7", "--run-id", "r"]).exits(0);
    // The run has its own copy of the flow.
    folder.write("flow.yaml", "");
    let text = folder.nestflow(&["graph", "--run", "r"]).exits(0).stdout;
    let is_time = |fact: &&str| fact.ends_with(" ms") || fact.ends_with(" s");
    let timeless = text.lines().map(|line| {
        let (node, facts) = line.trim_end_matches(')').rsplit_once("  (").unwrap_or((line, ""));
        let facts: Vec<_> = facts.split(" · ").filter(|fact| !is_time(fact)).collect();
        format!("{node}  {}", facts.join(" · ")).trim_end().to_owned() + "\n"
    });
    snapshot("pictures", "refund_run", &timeless.collect::<String>());

    let svg = folder.nestflow(&["graph", "--run", "r", "--format", "svg"]).exits(0).stdout;
    let statuses: Vec<_> = attributes(&svg, "data-path").into_iter().zip(attributes(&svg, "data-status")).collect();
    assert!(
        statuses.contains(&("/flow/input/0", "failed")) && statuses.contains(&("/flow/input/1/input/0", "unreached"))
    );
    assert!(statuses.contains(&("/flow/input/2/input", "succeeded")));
}

#[test]
fn a_waiting_run_shows_where_it_waits() {
    let server = Endpoint::echoing();
    let folder = Folder::new().with_server(&server.url());
    folder.write("flow.yaml", REFUND).nestflow(&["run", "flow.yaml", "--input", "urgent", "--run-id", "r"]).exits(3);
    let text = folder.nestflow(&["graph", "--run", "r"]).exits(0).stdout;
    assert!(text.contains("… if 'urgent' in input: manager (ask)") && text.contains("· forEach"), "{text}");
}

#[test]
fn each_node_is_a_group_with_its_path() {
    let svg = Folder::new().write("flow.yaml", REFUND).nestflow(&["graph", "flow.yaml", "-f", "svg"]).exits(0).stdout;
    let paths = attributes(&svg, "data-path");
    assert_eq!(paths.len(), svg.matches("<g class=\"node\"").count());
    let beneath = ["0", "0/fallback", "1", "1/input/0", "1/input/1", "1/input/1/input", "2", "2/input"];
    assert_eq!(paths[0], "/flow");
    assert_eq!(paths[1..], beneath.map(|path| format!("/flow/input/{path}")));
}

#[test]
fn labels_stay_text() {
    let text = "<b>x</b> & \"q\" ]) `m` %%{init}%% $$y$$ \\N \u{1b}[31m \u{202e}\u{ffff}\nend";
    let node = json!({ "agent": "value", "with": 1, "name": text, "description": text });
    let flow = json!({ "model": "openai/test", "flow": { "agent": "oneOf", "name": text, "input": [
        { "agent": "sequence", "input": [node], "when": text },
    ] } });
    for format in ["text", "mermaid", "dot", "svg"] {
        let drawn = draw(&flow, format).exits(0).stdout;
        assert!(!drawn.contains(['\u{1b}', '\u{202e}', '\u{ffff}']), "{drawn}");
        if format != "svg" {
            snapshot("pictures", &format!("labels_{format}"), &drawn);
            continue;
        }
        let elements: BTreeSet<_> =
            drawn.split('<').skip(1).map(|tag| tag.trim_start_matches('/').split([' ', '>']).next().unwrap()).collect();
        assert_eq!(Vec::from_iter(elements), ["g", "path", "rect", "svg", "text", "title"]);
        assert!(drawn.contains("&lt;b&gt;x&lt;/b&gt; &amp; &quot;q&quot;"));
    }
}

#[cfg(feature = "pictures")]
#[test]
fn a_png_has_its_text_by_the_font_that_is_built_in() {
    // The cards are of one size, so only their letters differ. For these the machine's fonts are not loaded.
    let pictures = ["one", "two"].map(|name| {
        let folder = Folder::new();
        folder.write("flow.json", json!({ "agent": "ask", "name": name }).to_string());
        folder.nestflow(&["graph", "flow.json", "--out", "flow.PNG"]).exits(0);
        std::fs::read(folder.path("flow.PNG")).unwrap()
    });
    assert!(pictures[0].starts_with(b"\x89PNG"));
    assert_eq!(pictures[0][..24], pictures[1][..24]);
    assert_ne!(pictures[0], pictures[1]);
}

#[test]
fn a_flow_with_mistakes_is_drawn_and_refused() {
    let cycle = json!({ "agent": "dag", "input": [
        { "agent": "nobody", "name": "a", "depends_on": ["b"] },
        { "agent": "graph", "name": "b", "depends_on": ["a"], "input": [] },
    ] });
    assert_eq!(
        draw(&cycle, "text").exits(2).says("nobody").stdout,
        "dag\n├─ a (nobody)  after b\n└─ b (graph)  up to 25 steps  after a\n"
    );
    insta::glob!("../cases/diagnostics", "*.{json,yaml}", |case| {
        for format in ["svg", "dot"] {
            let drawn = Folder::new().nestflow(&["graph", case.to_str().unwrap(), "--format", format]);
            assert!(matches!(drawn.code, Some(0 | 2)), "{drawn:?}");
        }
    });
}

#[test]
fn pictures_have_limits_and_the_other_formats_none() {
    let long = json!({ "agent": "sequence", "input": vec![json!({ "agent": "value", "with": 1 }); 3000] });
    draw(&long, "svg").exits(2).says("limit of 2000 nodes");
    assert_eq!(draw(&long, "text").exits(0).stdout.lines().count(), 3001);
    assert_eq!(draw(&long, "mermaid").exits(0).stdout.matches("-->").count(), 2999);

    let task = |index: usize| {
        let before: BTreeSet<_> = [0, index.saturating_sub(1)]
            .into_iter()
            .filter(|other| *other < index)
            .map(|other| format!("n{other}"))
            .collect();
        json!({ "agent": "value", "with": 1, "name": format!("n{index}"), "depends_on": before })
    };
    draw(&json!({ "agent": "dag", "input": Vec::from_iter((0..400).map(task)) }), "svg")
        .exits(2)
        .says("limit of 50000");
}

#[test]
fn the_deepest_flow_is_drawn() {
    let deep = (1..128).fold(r#"{"agent":"value","with":1}"#.to_owned(), |inner, _| {
        format!(r#"{{"agent":"parallel","retry":1,"input":[{inner}]}}"#)
    });
    let folder = Folder::new();
    for format in ["text", "mermaid", "svg"] {
        assert!(
            folder
                .write("flow.json", &deep)
                .nestflow(&["graph", "flow.json", "-f", format])
                .exits(0)
                .stdout
                .contains("value")
        );
    }
}

#[test]
fn bad_usage_is_named() {
    let folder = Folder::new();
    folder
        .write("flow.yaml", REFUND)
        .nestflow(&["graph", "flow.yaml", "--out", "a.jpg"])
        .exits(2)
        .says("give --format");
    folder.nestflow(&["graph", "flow.yaml", "--out", "nowhere/a.svg"]).exits(2).says("cannot write nowhere/a.svg");
    folder.nestflow(&["graph", "--run", "r"]).exits(2).says("there is no run `r`");
}

#[test]
fn check_says_the_most_calls_where_they_are_known() {
    let with = |mut node: Value, key: &str, value: Value| {
        node[key] = value;
        node
    };
    let llm = || json!({ "agent": "llm", "input": "Go" });
    let vertex = |node: Value, name: &str, next: &str| with(with(node, "name", json!(name)), "next", json!(next));
    let looping = |second| json!({ "agent": "graph", "max_steps": 7, "input": [vertex(llm(), "a", "b"), vertex(second, "b", "a")] });
    let each = |node| json!({ "agent": "forEach", "input": node });
    let cases = [
        (llm(), ", at most 1 model call"),
        (each(json!({ "agent": "value", "with": 1 })), ", no model calls"),
        (with(llm(), "output_schema", json!({})), ", at most 3 model calls"),
        (with(with(llm(), "retry", json!(2)), "fallback", llm()), ", at most 4 model calls"),
        (json!({ "agent": "optimize", "criteria": "Good", "input": llm() }), ", at most 12 model calls"),
        (json!({ "agent": "bestOf", "n": 5, "score": "output | length", "input": llm() }), ", at most 5 model calls"),
        (
            json!({ "agent": "oneOf", "input": [with(llm(), "when", json!("Always")), llm()] }),
            ", at most 4 model calls",
        ),
        (
            json!({ "agent": "graph", "input": [vertex(llm(), "a", "b"), vertex(llm(), "b", "end")] }),
            ", at most 2 model calls",
        ),
        (looping(llm()), ", at most 7 model calls"),
        (looping(json!({ "agent": "ask" })), ""),
        (with(llm(), "approve", json!(true)), ""),
        (each(llm()), ""),
        (with(each(llm()), "budget", json!({ "calls": 40 })), ", at most 40 model calls"),
    ];
    for (flow, most) in cases {
        let checked = Folder::new().write("f.json", flow.to_string()).nestflow(&["check", "f.json"]).exits(0);
        assert_eq!(checked.stdout, format!("f.json: ok{most}\n"), "{flow}");
    }
}
