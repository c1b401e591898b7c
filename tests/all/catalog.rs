//! `nestflow models`, and facts that a user has refreshed.

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response};

fn map() -> Value {
    json!({
        "sample_spec": { "mode": "one of chat and embedding", "litellm_provider": "any" },
        "gpt-99": {
            "litellm_provider": "openai", "mode": "chat", "max_input_tokens": 5000, "max_output_tokens": 700,
            "input_cost_per_token": 1e-3, "output_cost_per_token": 2e-3, "supports_sampling_params": false,
            "deprecation_date": "2020-02-02",
            "scheduled_pricing": [
                { "effective_at": "2020-01-01T00:00:00Z", "output_cost_per_token": 3e-3 },
                { "effective_at": "2999-01-01T00:00:00Z", "output_cost_per_token": 9e-3 },
            ],
        },
    })
}

#[test]
fn refreshed_facts_decide_the_price_the_settings_the_limit_and_the_warnings() {
    let (endpoint, source) = (Endpoint::echoing(), Endpoint::giving([Response::json(200, map())]));
    let folder = Folder::new().with_server(&endpoint.url());
    let flow = json!({ "agent": "llm", "model": "gpt-99", "input": "Go", "temperature": 0.5 });
    folder.run(&flow, &["--budget", "1000"]).exits(2).says("needs the price");

    assert!(folder.nestflow(&["models", "--update", &source.url()]).exits(0).stdout.contains("1 model"));
    assert_eq!(folder.run(&flow, &["--budget", "1000", "--json"]).exits(0).json()["usage"]["cost_usd"], 0.05);
    assert_eq!((endpoint.bodies()[0].get("temperature"), &endpoint.bodies()[0]["max_tokens"]), (None, &json!(700)));
    folder.nestflow(&["check", "flow.json"]).exits(0).says("was shut down on 2020-02-02");
    let listed = folder.nestflow(&["models", "GPT-99"]).exits(0).stdout;
    let row: Vec<_> = listed.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["openai/gpt-99", "1000", "-", "-", "3000", "5000", "700", "2020-02-02", "(retired)"]);
    let current = folder.nestflow(&["models"]).exits(0).stdout;
    assert!(current.contains("anthropic/claude-sonnet-5-6") && !current.contains("gpt-99"));
}

#[test]
fn a_bad_update_names_its_fault_and_changes_nothing() {
    let folder = Folder::new();
    folder.write("map.json", map().to_string()).nestflow(&["models", "--update", "map.json"]).exits(0);
    let before = folder.read(".nestflow/models.jsonl");
    let faults = [
        ("<html>".into(), "not a JSON object"),
        ("{}".into(), "no chat or embedding model"),
        (map().to_string().replace("0.001", "\"free\""), "`gpt-99`: its `input_cost_per_token`"),
        (map().to_string().replace("2020-02-02", "soon"), "`deprecation_date`"),
    ];
    for (text, fault) in faults {
        folder.write("map.json", text).nestflow(&["models", "--update", "map.json"]).exits(2).says(fault);
        assert_eq!(folder.read(".nestflow/models.jsonl"), before);
    }
}

#[test]
fn facts_that_are_older_than_the_built_in_ones_lose_to_them() {
    let folder = Folder::new();
    let context_if_refreshed_on = |day: &str| {
        let lines = format!(
            "{}\n{}\n",
            json!({ "format": 1, "updated": day }),
            json!({ "name": "openai/gpt-6.1-terra", "context": 7 })
        );
        folder
            .write(".nestflow/models.jsonl", lines)
            .nestflow(&["models", "openai/gpt-6.1-terra", "--json"])
            .exits(0)
            .json()[0]["context"]
            == 7
    };
    assert_eq!(["2020-01-01", "2999-01-01"].map(context_if_refreshed_on), [false, true]);
}
