//! Tests of the MCP client, against a Python fixture server and a mock HTTP server.

use serde_json::json;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

async fn open(command: &[&str]) -> Result<Connection, String> {
    let command = command.iter().map(ToString::to_string).collect();
    let transport = Transport::Stdio { command, cwd: FIXTURES.into(), env: vec![("ADDED".into(), "yes".into())] };
    let kept = std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "HOME");
    Connection::open(&transport, &ChildEnv(kept.collect())).await
}

/// The fixture server, with `body` as the code of every tool.
async fn serving(body: &str) -> Connection {
    let code = format!("import mcp_server as s, os, subprocess, sys\ndef call(*_): {body}\ns.call = call\ns.main()");
    open(&["python3", "-B", "-c", &code]).await.unwrap()
}

#[tokio::test]
async fn lists_every_page_and_calls_tools() {
    let server = open(&["python3", "mcp_server.py"]).await.unwrap();
    let tools = server.tools().await.unwrap();
    assert_eq!(tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(), ["add", "echo", "fail"]);
    assert_eq!(tools[0].parameters["required"], json!(["a", "b"]));
    assert_eq!(server.call("echo", json!({"text": "héllo"})).await.unwrap(), "héllo");
    assert_eq!(
        server.call("fail", Value::Null).await.unwrap_err(),
        "the MCP tool `fail` failed: this tool always fails"
    );
    assert_eq!(server.call("nope", json!({})).await.unwrap_err(), "the MCP server refused: not found: 'nope'");
    assert!(server.call("echo", json!("text")).await.unwrap_err().contains("takes an object"));
}

#[tokio::test]
async fn overlapping_calls_get_their_own_answers() {
    let server = Arc::new(tokio::spawn(open(&["python3", "mcp_server.py"])).await.unwrap().unwrap());
    let calls = (0..50).map(|a| {
        let server = server.clone();
        tokio::spawn(
            async move { assert_eq!(server.call("add", json!({"a": a, "b": 1})).await, Ok(json!({"sum": a + 1}))) },
        )
    });
    futures::future::try_join_all(calls).await.unwrap();
}

#[tokio::test]
async fn the_server_sees_only_the_given_variables() {
    let server = serving("return s.content(str([os.getenv(n) for n in ('ADDED', 'CARGO_PKG_NAME')]))").await;
    assert!(std::env::var("CARGO_PKG_NAME").is_ok());
    assert_eq!(server.call("any", json!({})).await.unwrap(), "['yes', None]");
}

#[tokio::test]
async fn a_failed_start_says_why() {
    let error = open(&["python3", "-c", "raise SystemExit('no token')"]).await.err().unwrap();
    assert!(error.ends_with(": 1; its standard error ends:\nno token"), "{error}");
    assert!(open(&["./absent"]).await.err().unwrap().starts_with("cannot start `./absent`"));
    assert!(open(&[]).await.err().unwrap().contains("empty"));
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let error = open(&["python3", "-c", "import sys; sys.stdin.read()"]).await.err().unwrap();
    assert!(error.contains("no answer within 30 seconds"), "{error}");
}

#[tokio::test]
async fn a_death_is_reported_even_if_a_descendant_holds_the_pipes() {
    let server =
        serving("subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']); sys.exit('full')").await;
    for _ in 0..2 {
        let error = server.call("any", json!({})).await.unwrap_err();
        assert!(error.ends_with("its standard error ends:\nfull"), "{error}");
    }
}

#[tokio::test]
async fn an_answer_is_capped_and_a_long_log_is_not() {
    let server = serving("sys.stderr.write('x' * (17 << 20)); return s.content('x' * (17 << 20))").await;
    assert!(server.call("any", json!({})).await.unwrap_err().contains("limit of 16 MiB"));
    assert_eq!(server.tools().await.unwrap().len(), 3);
}

#[cfg(unix)]
#[tokio::test]
async fn dropping_kills_descendants() {
    let lock = tempfile::NamedTempFile::new().unwrap();
    let body = format!(
        "import fcntl; held = open({:?}); fcntl.flock(held, fcntl.LOCK_EX); \
         subprocess.Popen(['sleep', '600'], stdin=held); return s.content('')",
        lock.path()
    );
    let server = serving(&body).await;
    server.call("any", json!({})).await.unwrap();
    assert!(lock.as_file().try_lock().is_err());
    drop(server);
    let (released, on_release) = std::sync::mpsc::channel();
    std::thread::spawn(move || released.send(lock.as_file().lock()));
    on_release.recv_timeout(Duration::from_secs(60)).expect("the descendant still holds its lock").unwrap();
}

#[tokio::test]
async fn speaks_http_with_the_given_headers() {
    let answer = |request: &wiremock::Request| {
        let request: Value = request.body_json().unwrap();
        let result = match request["method"].as_str().unwrap() {
            "initialize" => json!({
                "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "mock", "version": "1"}
            }),
            "tools/call" => json!({"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}),
            _ => return ResponseTemplate::new(202),
        };
        ResponseTemplate::new(200).set_body_json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
    };
    let mock = MockServer::start().await;
    Mock::given(matchers::method("POST")).and(matchers::bearer_token("key")).respond_with(answer).mount(&mock).await;
    let open = async |key: &str| {
        let headers = vec![("Authorization".into(), format!("Bearer {key}"))];
        Connection::open(&Transport::Http { url: mock.uri(), headers }, &ChildEnv::default()).await
    };
    assert_eq!(open("key").await.unwrap().call("any", json!({})).await.unwrap(), "a\nb");
    let error = open("wrong").await.err().unwrap();
    assert!(error.contains("404"), "{error}");
}
