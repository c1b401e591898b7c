//! A fast, scripted OpenAI-compatible server on loopback, on a thread of its own.
//!
//! Marks in a request steer it. `[ms=N]` delays the reply, `[bytes=N]` sets its length, and `[tools=N]` has it call
//! the tool `look_up` for N rounds first. A request with `[call=NAME]` is kept, and its reply is `<NAME#SERIAL>`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpSocket;

pub const REPLY: &str = "Your parcel left our warehouse on Monday, and is due within three days.";

#[derive(Clone)]
pub struct Endpoint {
    /// The base URL.
    pub url: String,
    gate: Arc<Mutex<Gate>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Counts {
    pub served: usize,
    pub refused: usize,
}

/// A token bucket that holds one second's worth of requests.
struct Gate {
    rate: Option<f64>,
    tokens: f64,
    filled: Instant,
    counts: Counts,
    named_calls: Vec<(String, String)>,
}

impl Endpoint {
    pub fn start() -> Self {
        Self::admitting(None)
    }

    /// Answers what is over `rate` requests a second with 429.
    pub fn admitting(rate: Option<f64>) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let listener = runtime.block_on(async {
            let socket = TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).and_then(|()| socket.listen(4096)).unwrap()
        });
        let gate = Gate {
            rate,
            tokens: rate.unwrap_or(0.0),
            filled: Instant::now(),
            counts: Counts::default(),
            named_calls: Vec::new(),
        };
        let endpoint =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), gate: Arc::new(gate.into()) };
        let gate = endpoint.gate.clone();
        let serve = async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (gate, _) = (gate.clone(), stream.set_nodelay(true));
                let service = service_fn(move |request| answer(request, gate.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        };
        std::thread::spawn(move || runtime.block_on(serve));
        endpoint
    }

    /// The counts since they were last taken.
    pub fn take_counts(&self) -> Counts {
        std::mem::take(&mut self.gate.lock().counts)
    }

    /// The name and body of each request with a `[call=NAME]`, since they were last taken.
    pub fn take_named_calls(&self) -> Vec<(String, String)> {
        std::mem::take(&mut self.gate.lock().named_calls)
    }
}

impl Gate {
    fn admit(&mut self) -> bool {
        let elapsed = std::mem::replace(&mut self.filled, Instant::now()).elapsed().as_secs_f64();
        self.tokens = self.rate.map_or(1.0, |rate| rate.min(self.tokens + elapsed * rate));
        let is_admitted = self.tokens >= 1.0;
        self.tokens -= f64::from(is_admitted);
        *if is_admitted { &mut self.counts.served } else { &mut self.counts.refused } += 1;
        is_admitted
    }
}

async fn answer(request: Request<Incoming>, gate: Arc<Mutex<Gate>>) -> Result<Response<Full<Bytes>>, Infallible> {
    let body = request.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let respond = |status: u16, kind, text: String| {
        let head = Response::builder().status(status).header("content-type", kind);
        Ok(if status == 429 { head.header("retry-after", "1") } else { head }.body(text.into()).unwrap())
    };
    if !gate.lock().admit() {
        let error = json!({ "message": "Too many requests", "type": "requests", "code": "rate_limit_exceeded" });
        return respond(429, "application/json", json!({ "error": error }).to_string());
    }
    let body = String::from_utf8_lossy(&body);
    let word = |name: &str| Some(body.split_once(name)?.1.split_once(']')?.0);
    let mark = |name: &str| word(name)?.parse::<usize>().ok();
    let named = word("[call=").map(|name| {
        let mut gate = gate.lock();
        gate.named_calls.push((name.into(), body.to_string()));
        format!("<{name}#{}>", gate.counts.served)
    });
    if let Some(ms) = mark("[ms=") {
        tokio::time::sleep(Duration::from_millis(ms as u64)).await;
    }
    let text = mark("[bytes=").map_or(REPLY.into(), |length| REPLY.chars().cycle().take(length).collect::<String>());
    let text = named.unwrap_or(text);
    if body.contains(r#""stream":true"#) {
        let pieces = text.split_inclusive(' ').map(|word| frame("delta", json!({ "content": word }), None));
        let events = pieces.chain([frame("delta", json!({}), Some("stop"))]).map(|event| format!("data: {event}\n\n"));
        return respond(200, "text/event-stream", events.collect::<String>() + "data: [DONE]\n\n");
    }
    let rounds = mark("[tools=").map(|wanted| (body.matches(r#""role":"tool""#).count(), wanted));
    let message = match rounds.filter(|(done, wanted)| done < wanted) {
        Some((done, _)) => {
            let function = json!({ "name": "look_up", "arguments": json!({ "text": done.to_string() }).to_string() });
            json!({ "role": "assistant", "tool_calls": [{ "id": format!("c{done}"), "function": function }] })
        }
        None => json!({ "role": "assistant", "content": text }),
    };
    respond(200, "application/json", frame("message", message, Some("stop")).to_string())
}

fn frame(key: &str, message: Value, finish: Option<&str>) -> Value {
    json!({
        "id": "c1", "object": "chat.completion", "created": 1, "model": "gpt-5.4-mini",
        "choices": [{ "index": 0, key: message, "finish_reason": finish }],
        "usage": finish.map(|_| json!({ "prompt_tokens": 40, "completion_tokens": 16, "total_tokens": 56 })),
    })
}
