//! Commands, Python functions, MCP tools and built-ins, through the command line.

use serde_json::{Value, json};

use crate::support::{Endpoint, Folder, Response, python};

fn calling(function: Value) -> Value {
    json!({ "functions": { "f": function }, "flow": { "agent": "f" } })
}

#[test]
fn data_stays_one_word_of_a_command_and_never_becomes_an_option() {
    let (folder, flow) = (Folder::new(), calling(json!({ "command": ["printf", "[%s]", "{{ input }}"] })));
    assert_eq!(folder.run(&flow, &["--input", "a b; $(touch x)"]).exits(0).stdout, "[a b; $(touch x)]\n");
    folder.run(&flow, &["--input", "--version"]).exits(1).says("may not begin a word with `-`");
}

#[test]
fn a_command_that_fails_floods_or_breaks_its_schema_is_an_error() {
    let folder = Folder::new();
    folder.run(&calling(python("sys.exit('no such order')")), &[]).exits(1).says("no such order").says("flow.json:");
    folder.run(&calling(json!({ "command": ["yes"] })), &[]).exits(1).says("limit of 16 MiB");
    let typed = json!({ "command": ["cat"], "output_schema": { "type": "array" } });
    assert_eq!(folder.run(&calling(typed.clone()), &["--input", "[1, 2]"]).exits(0).stdout, "[1,2]\n");
    folder.run(&calling(typed), &["--input", "{}"]).exits(1).says("output_schema");
}

#[test]
fn python_functions_share_an_interpreter_and_what_they_print_is_not_their_result() {
    let folder = Folder::new();
    folder.write("lib.py", "calls = 0\ndef count(a, b=10):\n    global calls\n    calls += 1\n    print('noise')\n    return [calls, a + b]\n");
    let each = json!({ "agent": "forEach", "concurrency": 1, "input": { "agent": "f" } });
    let flow = json!({ "functions": { "f": { "python": "lib.py:count" } }, "flow": each });
    let output = folder.run(&flow, &["--input-json", r#"[1, {"a": 2, "b": 3}]"#]).exits(0).says("noise");
    assert_eq!(output.stdout, "[[1,11],[2,5]]\n");
    folder.run(&flow, &["--input-json", r#"["text"]"#]).exits(1).says("TypeError").says("lib.py");
}

#[test]
#[cfg(feature = "mcp")]
fn an_mcp_server_gives_nodes_and_tools() {
    let call = json!({ "id": "a", "function": { "name": "calc_fail", "arguments": "{}" } });
    let endpoint =
        Endpoint::giving([Response::message(json!({ "tool_calls": [call] }), "tool_calls"), Response::text("done")]);
    let folder = Folder::new().with_server(&endpoint.url());
    let mcp = json!({ "calc": { "command": ["python3", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mcp_server.py")] } });
    let steps = json!([{ "agent": "calc.add", "with": { "a": 1, "b": 2 } }, { "agent": "llm", "input": "Go", "tools": ["calc"] }]);
    folder.run(&json!({ "mcp": mcp, "flow": { "agent": "sequence", "input": steps } }), &[]).exits(0);
    let last = endpoint.bodies().pop().unwrap();
    assert_eq!(last["tools"].as_array().unwrap().len(), 3);
    assert!(last["messages"][0]["content"].as_str().unwrap().contains(r#"{"sum":3}"#));
    assert!(last["messages"][2]["content"].as_str().unwrap().contains("this tool always fails"), "{last}");

    let steps = json!([{ "agent": "llm", "input": "Go" }, { "agent": "calc.ad" }]);
    folder.run(&json!({ "mcp": mcp, "flow": { "agent": "sequence", "input": steps } }), &[]).says("did you mean `add`");
    assert_eq!(endpoint.requests().len(), 2);
}

#[test]
fn a_host_that_data_chose_must_be_listed() {
    let (endpoint, folder) = (Endpoint::giving([Response::json(200, json!({ "ok": true }))]), Folder::new());
    let (url, fetch) = (endpoint.url(), json!({ "agent": "http" }));
    folder.run(&fetch, &["--input", &url]).exits(1).says("is not allowed");
    assert!(endpoint.requests().is_empty());
    let listed = json!({ "allow": { "hosts": [url.split('/').nth(2)] }, "flow": fetch });
    assert_eq!(folder.run(&listed, &["--input", &url]).exits(0).json(), json!({ "ok": true }));
    folder
        .run(&json!({ "agent": "http", "with": { "url": url, "query": { "q": "{{ input }}" } } }), &["--input", "a&b"])
        .exits(0);
    assert_eq!(endpoint.requests()[1].url.query(), Some("q=a%26b"));
}

#[test]
fn a_path_that_data_chose_stays_inside_the_allowed_folders() {
    let folder = Folder::new();
    let write = json!({ "agent": "write_file", "with": { "path": "out/{{ input }}", "content": "text" } });
    let flow = json!({ "allow": { "write": ["out"] }, "flow": { "agent": "sequence", "input": [write, { "agent": "read_file" }] } });
    assert_eq!(folder.run(&flow, &["--input", "a/b.txt"]).exits(0).stdout, "text\n");
    folder.run(&flow, &["--input", "../flow.json"]).exits(1).says("allowed folder");
}

#[test]
#[cfg(target_os = "linux")]
fn written_code_runs_in_the_sandbox_unless_a_flag_allows_the_host() {
    let (folder, flow) = (Folder::new(), json!({ "agent": "extract_code", "postprocess": "run_python" }));
    assert_eq!(folder.run(&flow, &["--input", "Here:\n```python\nprint(6 * 7)\n```"]).exits(0).stdout.trim(), "42");
    let peek = format!("print(open({}).read())", json!(folder.write("mine.txt", "private").path("mine.txt")));
    folder.run(&flow, &["--input", &peek]).exits(1).says("PermissionError");
    assert_eq!(folder.run(&flow, &["--input", &peek, "--allow-host-code"]).exits(0).stdout.trim(), "private");
}

#[test]
fn a_python_tool_is_described_by_its_signature() {
    let endpoint = Endpoint::echoing();
    let folder = Folder::new().with_server(&endpoint.url());
    folder.write("lib.py", "def find(name: str, tags: list[str], *, most=3):\n    'Finds people.'\n");
    let flow = json!({ "agent": "llm", "input": "Go", "tools": ["find"] });
    folder.run(&json!({ "functions": { "find": { "python": "lib.py:find" } }, "flow": flow }), &[]).exits(0);
    let properties =
        json!({ "name": { "type": "string" }, "tags": { "type": "array", "items": { "type": "string" } }, "most": {} });
    let parameters = json!({ "type": "object", "properties": properties, "required": ["name", "tags"] });
    assert_eq!(
        endpoint.bodies()[0]["tools"][0]["function"],
        json!({ "name": "find", "description": "Finds people.", "parameters": parameters })
    );
}

#[test]
fn a_program_that_cannot_start_is_found_before_the_run() {
    let folder = Folder::new();
    folder
        .write("send.sh", "")
        .run(&calling(json!({ "command": ["./send.sh"] })), &[])
        .exits(2)
        .says("is not executable");
}

#[test]
fn a_command_judges_by_its_exit_status_under_any_wrapper() {
    let (draft, judge) =
        (json!({ "agent": "value", "with": "{{ attempt.number }}" }), json!({ "agent": "test", "if": "true" }));
    let flow = json!({ "agent": "optimize", "input": draft, "judge": judge });
    let document = json!({ "functions": { "test": crate::support::python("sys.exit(text == '0')") }, "flow": flow });
    assert_eq!(Folder::new().run(&document, &[]).exits(0).json(), 1);
}

#[test]
fn a_function_of_an_inner_document_is_approved_before_its_call() {
    let send = crate::support::python("open('sent', 'w').write(text)");
    let inner = json!({ "functions": { "send": send }, "flow": { "agent": "send", "input": "x", "timeout": 60 } });
    let folder = Folder::new();
    folder.run(&json!({ "agent": "wrapped", "approve": true, "input": inner }), &[]).exits(3);
    assert_eq!(folder.read("sent"), "");
}
