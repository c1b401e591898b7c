//! Flows on SmolLM2-135M-Instruct behind llama.cpp's server. It judges no better than chance, so these test the machinery.

use nestflow::{Flow, Registry, execute};

use crate::support::Folder;

const SIX_PATTERNS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/six-patterns.yaml");
const TICKET: &str = "My lamp arrived broken. Please send a new one.";

fn registry() -> Registry {
    Registry::new().base_url(crate::address("NESTFLOW_TEST_MODEL_SERVER")).model("openai/smollm2")
}

#[tokio::test]
#[ignore = "needs the model server"]
async fn six_nested_patterns_run_from_rust_and_from_the_command_line() {
    let run = execute(&Flow::from_path(SIX_PATTERNS).unwrap(), &registry()).input(TICKET).await.unwrap();
    assert!(run.usage.calls >= 7 && run.usage.output_tokens > 0, "{}", run.usage);
    for kind in ["sequence", "parallel", "oneOf", "optimize", "bestOf", "forEach"] {
        assert!(run.trace().contains(kind), "{}", run.trace());
    }
    let folder = Folder::new().with_server(&crate::address("NESTFLOW_TEST_MODEL_SERVER"));
    let report = folder.nestflow(&["run", SIX_PATTERNS, "--input", TICKET, "--json"]).exits(0).json();
    assert_eq!(report["output"].as_array().unwrap().len(), 2);
}
