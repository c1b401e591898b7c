//! A scripted OpenAI-compatible server on loopback, for sync and async tests alike.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::executor::block_on;
use nestflow::Registry;
use nestflow::flow::{Protocol, ProviderSpec};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

pub struct Endpoint(MockServer);

/// What the server answers.
#[derive(Clone)]
pub struct Response(ResponseTemplate);

impl Endpoint {
    /// Answers each request's body by `answer`.
    pub fn new(answer: impl FnMut(&Value) -> Response + Send + 'static) -> Self {
        let answer = Arc::new(Mutex::new(answer));
        let respond =
            move |request: &wiremock::Request| answer.lock().unwrap()(&request.body_json().unwrap_or_default()).0;
        let start = async {
            // Not from the pool, since the limiter of an address lasts as long as the process.
            let server = MockServer::builder().start().await;
            Mock::given(matchers::any()).respond_with(respond).mount(&server).await;
            server
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        Self(std::thread::scope(|scope| scope.spawn(|| runtime().block_on(start)).join().unwrap()))
    }

    /// Answers with these in turn; the last one stays.
    pub fn giving(responses: impl IntoIterator<Item = Response>) -> Self {
        let mut responses: Vec<_> = responses.into_iter().collect();
        Self::new(move |_| if responses.len() > 1 { responses.remove(0) } else { responses[0].clone() })
    }

    /// Answers with the text of the last message.
    pub fn echoing() -> Self {
        Self::new(|body| {
            Response::text(body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap())
        })
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.0.uri())
    }

    pub fn requests(&self) -> Vec<wiremock::Request> {
        block_on(tokio::task::unconstrained(self.0.received_requests())).unwrap()
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests().iter().map(|request| request.body_json().unwrap()).collect()
    }
}

impl Response {
    /// A finished reply, of 20 and 10 tokens.
    pub fn text(text: &str) -> Self {
        Self::message(json!({ "role": "assistant", "content": text }), "stop")
    }

    pub fn message(message: Value, finish: &str) -> Self {
        let usage = json!({ "prompt_tokens": 20, "completion_tokens": 10 });
        Self::json(200, json!({ "choices": [{ "message": message, "finish_reason": finish }], "usage": usage }))
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self(ResponseTemplate::new(status).set_body_json(body))
    }

    pub fn raw(status: u16, kind: &str, body: impl Into<Vec<u8>>) -> Self {
        Self(ResponseTemplate::new(status).set_body_raw(body, kind))
    }

    /// Server-sent events.
    pub fn stream(chunks: &[Value]) -> Self {
        Self::raw(
            200,
            "text/event-stream",
            chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<String>() + "data: [DONE]\n\n",
        )
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.insert_header(name, value))
    }

    pub fn after(self, delay: Duration) -> Self {
        Self(self.0.set_delay(delay))
    }
}

/// Replies in the protocol of the request whose `body` they answer.
impl Response {
    /// A finished reply of text, of 20 and 10 tokens.
    pub fn answering(body: &Value, text: &str) -> Self {
        match protocol_of(body) {
            Protocol::Responses => {
                Self::items(json!([{ "type": "message", "content": [{ "type": "output_text", "text": text }] }]))
            }
            Protocol::Messages => Self::blocks(json!([{ "type": "text", "text": text }]), "end_turn"),
            _ => Self::text(text),
        }
    }

    /// A call of `tool`, after reasoning that must come back unchanged and that holds the word `sealed`.
    pub fn calling(body: &Value, tool: &str, arguments: Value) -> Self {
        let text = arguments.to_string();
        match protocol_of(body) {
            Protocol::Responses => Self::items(json!([
                { "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed" },
                { "type": "function_call", "call_id": "c1", "name": tool, "arguments": text },
            ])),
            Protocol::Messages => {
                let thinking = json!({ "type": "thinking", "thinking": "", "signature": "sealed" });
                Self::blocks(
                    json!([thinking, { "type": "tool_use", "id": "c1", "name": tool, "input": arguments }]),
                    "tool_use",
                )
            }
            _ => {
                let call = json!({ "id": "c1", "type": "function", "function": { "name": tool, "arguments": text } });
                let details = json!([{ "type": "reasoning.encrypted", "data": "sealed" }]);
                Self::message(json!({ "tool_calls": [call], "reasoning_details": details }), "tool_calls")
            }
        }
    }

    pub fn error(status: u16, error: Value) -> Self {
        Self::json(status, json!({ "error": error }))
    }

    fn items(output: Value) -> Self {
        Self::json(
            200,
            json!({ "status": "completed", "output": output, "usage": { "input_tokens": 20, "output_tokens": 10 } }),
        )
    }

    fn blocks(content: Value, reason: &str) -> Self {
        Self::json(
            200,
            json!({ "content": content, "stop_reason": reason, "usage": { "input_tokens": 20, "output_tokens": 10 } }),
        )
    }
}

/// Only Messages has no text alone as a message's content.
fn protocol_of(body: &Value) -> Protocol {
    let has_blocks = |messages: &Vec<Value>| messages.iter().all(|message| message["content"].is_array());
    match body["messages"].as_array() {
        None => Protocol::Responses,
        Some(messages) if has_blocks(messages) && body.get("max_tokens").is_some() => Protocol::Messages,
        Some(_) => Protocol::Chat,
    }
}

impl Endpoint {
    /// A registry whose model `test/m` is on this server, in `protocol`.
    pub fn registry(&self, protocol: Protocol) -> Registry {
        let spec = ProviderSpec { base_url: Some(self.url()), protocol: Some(protocol), ..ProviderSpec::default() };
        Registry::new().provider("test", spec).model("test/m")
    }
}
