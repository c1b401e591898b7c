//! What the server refuses, and who may edit.
#![cfg(feature = "server")]

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::server::{Answer, Server};
use crate::support::{Folder, python};

fn constant(value: u8) -> Value {
    json!({ "agent": "value", "with": value })
}

async fn edit(server: &Server, action: &str, draft: Value) -> Answer {
    let request = server.request(Method::POST, &format!("/api/drafts/{action}"));
    server.send(request.bearer_auth(server.edit_token.as_ref().unwrap()).json(&draft)).await
}

async fn output(server: &Server, flow: &str) -> Value {
    server.stopped(&server.start(flow, Value::Null).await).await["output"].take()
}

#[tokio::test]
async fn every_operation_asks_for_the_token_that_its_description_names() {
    let folder = Folder::new();
    let server = folder.flow("one", constant(1)).serve(&["--edit"]).await;
    assert!(server.address.starts_with("http://127.0.0.1:") && server.token.len() >= 32);
    for (path, item) in server.openapi()["paths"].as_object().unwrap() {
        for (method, operation) in [(Method::GET, &item["get"]), (Method::POST, &item["post"])] {
            let status = async |token: &str| {
                server
                    .send(server.request(method.clone(), &path.replace(['{', '}'], "")).bearer_auth(token))
                    .await
                    .status
            };
            match &operation["security"] {
                _ if operation.is_null() => {}
                security if *security == json!([]) => assert_eq!(status("wrong").await, 200, "{path}"),
                security => {
                    assert_eq!([status("").await, status("wrong").await], [401, 401], "{path}");
                    assert_eq!(status(&server.token).await == 403, security[0].get("editToken").is_some(), "{path}");
                }
            }
        }
    }
}

#[tokio::test]
async fn given_tokens_are_not_printed_and_reach_no_command() {
    let folder = Folder::new().env("NESTFLOW_TOKEN", "for-running").env("NESTFLOW_EDIT_TOKEN", "for-editing");
    let show = python("print([name for name in os.environ if 'TOKEN' in name])");
    let mut server =
        folder.flow("env", json!({ "functions": { "show": show }, "flow": { "agent": "show" } })).serve(&[]).await;
    assert_eq!(server.token, "");
    server.token = "for-running".into();
    assert_eq!(output(&server, "env").await, "[]");
    // Without --edit the variable gives no right.
    server.token = "for-editing".into();
    server.get("/api/flows").await.is(401);
}

#[tokio::test]
async fn other_sites_are_refused() {
    let folder = Folder::new();
    let server = folder.flow("one", constant(1)).serve(&["--allow-host", "flows.test"]).await;
    for (name, value, status) in [
        ("Host", "other.test", 403),
        ("Host", "localhost.other.test", 403),
        ("Host", "localhost:8000", 200),
        ("Host", "[::1]:8000", 200),
        ("Host", "Flows.test:443", 200),
        ("Origin", "https://other.test", 403),
        ("Origin", "http://127.0.0.1:1", 403),
        ("Origin", "null", 403),
        ("Origin", "https://flows.test", 200),
        ("Origin", &server.address, 200),
    ] {
        let request = server.request(Method::GET, "/api/flows").bearer_auth(&server.token).header(name, value);
        assert_eq!(server.send(request).await.status, status, "{name}: {value}");
    }
}

#[tokio::test]
async fn a_bad_request_is_told_its_mistake_and_starts_nothing() {
    let folder = Folder::new();
    folder.flow("typed", json!({ "input_schema": { "type": "integer" }, "flow": constant(1) }));
    folder.flow("broken", json!({ "agent": "sequnce" })).flow("twin", constant(1)).write("flows/twin.yaml", "agent: x");
    let server = folder.flow("keyless", json!({ "agent": "llm", "model": "groq/x", "input": "Hi" })).serve(&[]).await;
    let long = json!({ "flow": "typed", "input": "x".repeat(nestflow::limits::BODY_MIB << 20) }).to_string();
    for (body, status, text) in [
        (r#"{"flow": "typd"}"#, 404, "did you mean `typed`?"),
        (r#"{"flow": "typed", "input": "x"}"#, 422, "does not match `input_schema`"),
        (r#"{"flow": "broken"}"#, 422, "broken.json:1:"),
        (r#"{"flow": "twin"}"#, 422, "`twin.json`, `twin.yaml`"),
        (r#"{"flow": "keyless"}"#, 422, "GROQ_API_KEY"),
        (r#"{"flow": "typed", "model": "x"}"#, 400, "unknown field `model`"),
        (r#"{"flow": {"agent": "llm"}}"#, 400, "expected a string"),
        (r#"{"flow": "#, 400, "not JSON"),
        ("", 400, "missing field `flow`"),
        (&long, 413, "limit of 8 MiB"),
    ] {
        let request = server.request(Method::POST, "/api/runs").bearer_auth(&server.token).body(body.to_owned());
        server.send(request).await.refuses(status, text);
    }
    server.post("/api/runs?wait=-1", json!({ "flow": "typed" })).await.refuses(400, "expected seconds");
    server.get("/api/runs/absent").await.refuses(404, "no run `absent`");
    server.get("/api/absent").await.refuses(404, "openapi.json");
    assert_eq!(server.get("/api/runs").await.body["total"], 0);
}

#[tokio::test]
async fn no_name_leads_out_of_the_folder() {
    let folder = Folder::new();
    folder.flow("one", constant(1)).flow(".hidden", constant(1)).write("outside.json", constant(2).to_string());
    folder.flow("agents", json!({ "agents": {} })).flow("one.test", json!({ "flow": "one.json" }));
    #[cfg(unix)]
    std::os::unix::fs::symlink(folder.path("outside.json"), folder.path("flows/link.json")).unwrap();
    let server = folder.serve(&["--edit"]).await;

    let flows = server.get("/api/flows").await.body["flows"].take();
    assert_eq!((flows.as_array().unwrap().len(), &flows[0]["name"]), (1, &json!("one")));
    for name in [
        "../outside",
        folder.path("outside").to_str().unwrap(),
        ".hidden",
        "",
        #[cfg(unix)]
        "link",
    ] {
        server.post("/api/runs", json!({ "flow": name })).await.is(404);
        edit(&server, "save", json!({ "file": format!("{name}.json"), "document": constant(3) })).await.is(422);
    }
    edit(&server, "save", json!({ "file": "func.py", "document": constant(3) })).await.is(422);
    server.get("/api/runs/..%2F..%2Foutside").await.is(404);
    assert_eq!(folder.read("outside.json"), constant(2).to_string());
}

#[tokio::test]
async fn a_save_counts_at_once_and_overwrites_nobody() {
    let folder = Folder::new();
    let server = folder.flow("outer", json!({ "agent": "use", "flow": "inner.yaml" })).serve(&["--edit"]).await;
    let save = |value, version: &Value| {
        edit(&server, "save", json!({ "file": "inner.yaml", "document": constant(value), "version": version }))
    };

    let first = save(1, &Value::Null).await.is(200).body["version"].take();
    assert_eq!(
        (&*folder.read("flows/inner.yaml"), output(&server, "outer").await),
        ("agent: value\nwith: 1\n", json!(1))
    );
    save(2, &Value::Null).await.refuses(409, "already a file");
    let second = save(2, &first).await.is(200).body["version"].take();
    assert_eq!([output(&server, "inner").await, output(&server, "outer").await], [2, 2]);
    save(3, &first).await.refuses(409, "changed since you opened it");

    let faulty = json!({ "file": "inner.yaml", "text": "agent: value\nwit: 3\n", "version": second });
    let problem = edit(&server, "check", faulty.clone()).await.is(200).body["problems"][0].take();
    assert_eq!([&problem["place"]["line"], &problem["help"]], [&json!(2), &json!("did you mean `with`?")]);
    edit(&server, "save", faulty).await.refuses(422, "unknown key `wit`");
    edit(&server, "save", json!({ "file": "inner.json", "document": constant(3) })).await.refuses(409, "inner.yaml");
    assert_eq!(output(&server, "inner").await, 2);
}

#[tokio::test]
async fn a_folder_with_a_flow_file_is_a_flow_of_its_name() {
    let folder = Folder::new();
    let server = folder.flow("deep/flow", constant(1)).flow("deep/other", constant(2)).serve(&["--edit"]).await;
    assert_eq!(server.get("/api/flows").await.body["flows"][0]["name"], "deep");
    let request =
        server.request(Method::GET, "/api/flows/deep/source").bearer_auth(server.edit_token.as_ref().unwrap());
    let mut draft = server.send(request).await.body;
    draft["text"] = constant(3).to_string().into();
    edit(&server, "save", draft).await.is(200);
    assert_eq!(output(&server, "deep").await, 3);
    assert_eq!(server.get("/api/runs?flow=deep").await.body["total"], 1);
    server.post("/api/runs", json!({ "flow": "deep/other" })).await.is(404);
}

#[tokio::test]
async fn a_document_that_is_written_as_text_reads_back_the_same() {
    let folder = Folder::new();
    let server = folder.flow("one", constant(1)).serve(&["--edit"]).await;
    let texts = [
        "",
        " ",
        "no",
        "null",
        "~",
        "1.0",
        "0x1f",
        "007",
        "1e3",
        "12:30",
        "2026-01-01",
        "{{ input }}",
        "a: b",
        "a #b",
        "- a",
        "*a",
        "@daily",
        "it's \"so\"",
        "a\nb",
        "a\n\n",
        " a\n b",
        "a\r\nb",
        "\ta",
        "---",
        "é\u{a0}\u{2028}\u{1b}",
        "<<",
        &"long  words ".repeat(30),
    ];
    let keyed: serde_json::Map<_, _> = texts.iter().map(|text| (text.to_string(), json!(text))).collect();
    let document = json!({ "agent": "value", "with": [texts, keyed, [[], {}, [[1.5]], null, true]] });
    for file in ["a.yaml", "a.json"] {
        let checked = edit(&server, "check", json!({ "file": file, "document": document })).await.is(200).body;
        assert_eq!(checked["document"], document, "{}", checked["text"].as_str().unwrap());
    }
}
