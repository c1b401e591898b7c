use serde_json::{from_value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::*;

async fn serving(response: ResponseTemplate) -> MockServer {
    let server = MockServer::start().await;
    Mock::given(matchers::path("/")).respond_with(response).mount(&server).await;
    server
}

fn moved(status: u16, location: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).insert_header("location", location)
}

async fn call(allowed: &[&MockServer], arguments: Value) -> Result<Value, String> {
    let access =
        Access { hosts: allowed.iter().map(|server| server.address().to_string()).collect(), ..Access::default() };
    request(from_value(arguments).unwrap(), &access, &client().unwrap()).await
}

async fn get(response: ResponseTemplate) -> Result<Value, String> {
    let server = serving(response).await;
    call(&[&server], json!({"url": server.uri(), "query": {"key": "secret"}})).await
}

async fn received(server: &MockServer) -> Vec<wiremock::Request> {
    server.received_requests().await.unwrap()
}

#[tokio::test]
async fn sends_the_query_headers_and_body() {
    let server = serving(ResponseTemplate::new(204)).await;
    let query = json!({"q": "a&b c", "n": [1, 2], "none": null});
    let url = format!("{}/?first=1", server.uri());
    call(&[&server], json!({"url": url, "query": query, "headers": {"X-Key": "k"}, "body": {"a": 1}})).await.unwrap();
    call(&[&server], json!({"url": url, "method": "put", "body": "text"})).await.unwrap();
    let [post, put] = &received(&server).await[..] else { panic!("two requests were sent") };
    assert_eq!(post.url.query(), Some("first=1&q=a%26b+c&n=1&n=2"));
    assert_eq!((post.method.as_str(), post.body.as_slice()), ("POST", br#"{"a":1}"#.as_slice()));
    assert_eq!([&post.headers["x-key"], &post.headers["content-type"]], ["k", "application/json"]);
    assert_eq!((put.method.as_str(), put.body.as_slice()), ("PUT", b"text".as_slice()));
}

#[tokio::test]
async fn reads_the_body_as_the_response_says() {
    let body = |bytes: &[u8], content_type| get(ResponseTemplate::new(200).set_body_raw(bytes, content_type));
    assert_eq!(body(b"[1]", "application/ld+json; charset=utf-8").await, Ok(json!([1])));
    assert_eq!(body(b"[1]", "text/plain").await, Ok(json!("[1]")));
    assert_eq!(body(b"caf\xe9", "text/html; charset=iso-8859-1").await, Ok(json!("café")));
    assert!(body(b"[1", "application/json").await.unwrap_err().contains("not the JSON"));
    assert!(body(&vec![b'a'; OUTPUT_BYTES + 1], "text/plain").await.unwrap_err().contains("16 MiB"));
}

#[tokio::test]
async fn a_failure_quotes_the_status_and_the_start_of_the_body() {
    let error = get(ResponseTemplate::new(429).set_body_string("slow döwn ".repeat(999))).await.unwrap_err();
    assert!(error.contains("429 Too Many Requests: slow döwn") && error.len() < 1200 && !error.contains("secret"));
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let arguments = from_value(json!({"url": format!("http://{host}")})).unwrap();
    let access = Access { hosts: vec![host], ..Access::default() };
    assert!(request(arguments, &access, &client().unwrap()).await.unwrap_err().contains("within 60 seconds"));
}

#[tokio::test]
async fn bad_requests_are_not_sent() {
    let server = serving(ResponseTemplate::new(200)).await;
    let url = server.uri();
    for (arguments, expected) in [
        (json!({"url": "page.html"}), "not a full web address"),
        (json!({"url": url.replace("http", "ftp")}), "only http and https"),
        (json!({"url": url, "method": "CONNECT"}), "not a method"),
        (json!({"url": url, "headers": {"Host": "other.test"}}), "set automatically"),
        (json!({"url": url, "headers": {"a": "b\r\nc: d"}}), "holds a character"),
    ] {
        let error = call(&[&server], arguments).await.unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let redirecting = serving(moved(302, &url)).await;
    for url in [url, redirecting.uri()] {
        assert!(call(&[&redirecting], json!({"url": url})).await.unwrap_err().contains(r#""allow": {"hosts""#));
    }
    assert!(received(&server).await.is_empty());
}

#[tokio::test]
async fn credentials_stay_with_their_host() {
    let target = serving(ResponseTemplate::new(200).set_body_string("there")).await;
    let first = serving(moved(307, &target.uri())).await;
    Mock::given(matchers::path("/old")).respond_with(moved(308, "/")).mount(&first).await;
    let url = format!("http://user:password@{}/old", first.address());
    assert_eq!(call(&[&first, &target], json!({"url": url, "headers": {"x-key": "k"}})).await.unwrap(), "there");
    let credentials =
        |request: &wiremock::Request| ["x-key", "authorization"].map(|name| request.headers.contains_key(name));
    assert_eq!(credentials(&received(&first).await[1]), [true, true]);
    assert_eq!(credentials(&received(&target).await[0]), [false, false]);
    let error = call(&[&first, &target], json!({"url": url, "body": "password"})).await.unwrap_err();
    assert!(error.contains("not sent the body"), "{error}");
}

#[tokio::test]
async fn see_other_becomes_a_get_and_loops_end() {
    let server = serving(moved(303, "/")).await;
    let error = call(&[&server], json!({"url": server.uri(), "body": "text"})).await.unwrap_err();
    assert!(error.contains("more than 10 times"), "{error}");
    let second = &received(&server).await[1];
    assert!(second.method == "GET" && second.body.is_empty());
}
