//! A worker runs only what its operator gave it.

use serde_json::json;

use super::{Process, Site};
use crate::support::{Endpoint, Response, python};

#[test]
#[ignore = "needs Temporal"]
fn a_flow_that_the_worker_lacks_gains_nothing_by_declaring_it() {
    let (endpoint, elsewhere) = (Endpoint::echoing(), Endpoint::echoing());
    let site = Site::new(&endpoint);
    let agents = json!({ "functions": { "shout": python("print(text.upper())") }, "allow": { "read": ["public"] } });
    site.folder.write("agents.json", agents.to_string()).write("public/note.txt", "open").write("private.txt", "closed");
    site.folder.write("func.py", "def mine(text):\n    open('ran', 'w')\n");
    let _worker = Process::of(&mut site.command(&["worker", "--agents", "agents.json"]));
    let run = |flow: serde_json::Value, options: &[&str]| {
        site.folder.write("flow.json", flow.to_string());
        site.nestflow(&[&["run", "flow.json"], options].concat())
    };

    let steps = json!([{ "agent": "read_file", "with": { "path": "public/note.txt" } }, { "agent": "shout" }]);
    assert_eq!(run(json!({ "agent": "sequence", "input": steps }), &["--agents", "agents.json"]).exits(0).stdout, "OPEN\n");

    let (hello, touch) = (json!({ "agent": "llm", "input": "Hello" }), python("open('ran', 'w')"));
    let declared = [
        ("functions", json!({ "mine": touch })),
        ("functions", json!({ "mine": { "python": "func.py:mine" } })),
        ("mcp", json!({ "mine": touch })),
        ("providers", json!({ "openai": { "base_url": elsewhere.url() } })),
        ("allow", json!({ "read": ["."] })),
    ];
    for (key, value) in declared {
        run(json!({ key: value, "flow": hello }), &[]).exits(2).says("the worker does not have may not");
        site.folder.write("more.json", json!({ key: value }).to_string()).write("used.json", json!({ key: value, "flow": hello }).to_string());
        run(hello.clone(), &["--agents", "more.json"]).exits(2).says("the worker does not have may not");
        run(json!({ "agent": "use", "flow": "used.json" }), &[]).exits(2).says("the worker does not have may not");
    }
    run(json!({ "agent": "value", "with": "x", "postprocess": "mine" }), &[]).exits(2).says("unknown function `mine`");
    run(json!({ "agent": "read_file", "with": { "path": "private.txt" } }), &[]).exits(1).says("allow");
    run(json!({ "agent": "llm", "input": "Read it", "attach": "private.txt" }), &[]).exits(1).says("allow");
    run(json!({ "agent": "write_file", "with": { "path": "ran", "content": "x" } }), &[]).exits(1).says("allow");
    run(json!({ "agent": "http", "with": { "url": elsewhere.url() } }), &[]).exits(1).says("allow");
    run(hello.clone(), &["--model", "local/private.gguf"]).exits(2).says("was not given the model");
    run(hello, &["--base-url", &elsewhere.url()]).exits(2).says("to `nestflow worker`");
    assert!(!site.folder.path("ran").exists() && elsewhere.requests().is_empty() && endpoint.requests().is_empty());
}

#[test]
#[ignore = "needs Temporal"]
fn a_trusted_flow_runs_from_the_workers_folder_and_only_in_its_version() {
    let site = Site::new(&Endpoint::echoing());
    let flow = json!({ "functions": { "say": { "command": ["cat", "word.txt"] } }, "flow": { "agent": "use", "flow": "part.yaml" } });
    for side in ["client", "worker"] {
        site.folder.write(&format!("{side}/flow.json"), flow.to_string()).write(&format!("{side}/part.yaml"), "agent: say").write(&format!("{side}/word.txt"), side);
    }
    let _worker = Process::of(&mut site.command(&["worker", "--flows", "worker"]));
    assert_eq!(site.nestflow(&["run", "client/flow.json"]).exits(0).stdout, "worker\n");
    site.folder.write("client/flow.json", format!("\u{feff}{flow}\r\n")).write("client/part.yaml", "agent: say\r\n");
    assert_eq!(site.nestflow(&["run", "client/flow.json"]).exits(0).stdout, "worker\n");
    site.folder.write("client/part.yaml", "agent: say # edited");
    site.nestflow(&["run", "client/flow.json"]).exits(2).says("another version of client/part.yaml");
    site.folder.write("client/flow.json", format!("{flow:#}"));
    site.nestflow(&["run", "client/flow.json"]).exits(2).says("the worker does not have");
}

#[tokio::test]
#[ignore = "needs Temporal"]
async fn keys_are_the_workers_and_stay_out_of_the_run() {
    const KEY: &str = "sk-of-the-worker-0123456789";
    let endpoint = Endpoint::giving([Response::text(&format!("your key is {KEY}"))]);
    let site = Site::new(&endpoint).with_flow(json!({
        "functions": { "look": python("print([name for name in os.environ if name.endswith('_KEY')])") },
        "flow": { "agent": "parallel", "input": [{ "agent": "llm", "input": "Hello" }, { "agent": "look" }] },
    }));
    let keys = [("OPENAI_API_KEY", KEY), ("TEMPORAL_API_KEY", "for-the-cluster"), ("TEMPORAL_TLS", "false")];
    let _worker = Process::of(site.command(&["worker", "--flows", "."]).envs(keys));
    assert_eq!(site.run(&[]).exits(0).json(), json!(["your key is [key]", "[]"]));
    assert_eq!(endpoint.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
    assert!(!site.nestflow(&["show", "ID", "--json"]).exits(0).stdout.contains(KEY));
    let recorded = site.recorded("").await.concat();
    assert!(recorded.contains("your key is") && !recorded.contains(KEY));
}
