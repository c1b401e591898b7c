//! `${NAME}` in headers and environments.

use serde_json::json;

use crate::support::{Endpoint, Folder, Response, python};

const SECRET: &str = "made-up-secret-0123456789";

#[test]
fn a_providers_header_gets_its_variable_and_an_unset_one_is_refused_before_any_call() {
    let endpoint = Endpoint::giving([Response::text(SECRET)]);
    let flow = json!({ "providers": { "openai": { "headers": { "x-space": "of ${SPACE}" } } }, "flow": { "agent": "llm", "input": "Go" } });
    let folder = Folder::new().with_server(&endpoint.url());
    folder.run(&flow, &[]).exits(2).says("set SPACE");
    assert_eq!(folder.env("SPACE", SECRET).run(&flow, &[]).exits(0).stdout, "[key]\n");
    assert_eq!(
        Vec::from_iter(endpoint.requests().iter().map(|request| request.headers["x-space"].clone())),
        [format!("of {SECRET}")]
    );
}

#[test]
fn only_the_function_that_names_a_secret_sees_it() {
    let mut named = python("print(os.environ['A'][::-1], os.environ['B'])");
    named["env"] = json!({ "A": "${TOKEN}", "B": "${UNSET:-default} $${TOKEN} $5 ${not a name}", "PATH": "${PATH}" });
    let functions = json!({ "named": named, "other": python("print(os.environ.get('TOKEN'), 'PATH' in os.environ)") });
    let flow = json!({ "functions": functions, "flow": { "agent": "parallel", "input": [{ "agent": "named" }, { "agent": "other" }] } });
    Folder::new().run(&flow, &[]).exits(2).says("set TOKEN");
    let reversed: String = SECRET.chars().rev().collect();
    let expected = json!([format!("{reversed} default ${{TOKEN}} $5 ${{not a name}}"), "None True"]);
    assert_eq!(Folder::new().env("TOKEN", SECRET).run(&flow, &[]).exits(0).json(), expected);
}

#[test]
fn http_expands_what_the_flow_wrote_and_never_data() {
    let (endpoint, folder) =
        (Endpoint::giving([Response::raw(200, "text/plain", "ok")]), Folder::new().env("TOKEN", SECRET));
    let headers = json!({ "x-mixed": "${TOKEN} {{ input }}", "x-data": "{{ input }}" });
    let flow = json!({ "agent": "http", "with": { "url": endpoint.url(), "headers": headers } });
    folder.run(&flow, &["--input", "${TOKEN}", "--run-id", "r"]).exits(0);
    let sent = &endpoint.requests()[0].headers;
    assert_eq!([&sent["x-mixed"], &sent["x-data"]], [&format!("{SECRET} ${{TOKEN}}"), "${TOKEN}"]);
    assert!(!folder.read(".nestflow/runs/r.journal").contains(SECRET));
}

#[test]
fn a_secret_is_redacted_where_a_function_prints_it_escaped() {
    let script = "import json, os; print('JSON', json.dumps(os.environ['Z']), 'Python', [os.environ['Z']])";
    let flow = json!({
        "functions": { "show": { "command": ["python3", "-c", script], "env": { "Z": "${TOKEN}" } } },
        "flow": { "agent": "show" },
    });
    let output = Folder::new().env("TOKEN", "s3cr3t\"0123\n456789").run(&flow, &[]).exits(0);
    assert_eq!(output.stdout.trim(), r#"JSON "[key]" Python ['[key]']"#);
}
