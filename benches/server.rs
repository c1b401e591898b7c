//! `nestflow serve` on loopback with 1,000 runs in flight, and then 10,000 parked. Each time it is killed and started
//! again, and every run must still give its own result. Memory is read from /proc, so this needs Linux.

mod support;

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use support::{Endpoint, REPLY, binary, command};

const IN_FLIGHT: usize = 1_000;
const PARKED: usize = 10_000;
/// How many requests are sent at once, where they need not all be.
const CALLERS: usize = 64;
/// The scripted model's time for the call that keeps a run in flight.
const SLOW_MS: usize = 10_000;

struct Server {
    child: Child,
    address: String,
    client: Client,
}

impl Server {
    fn start(folder: &Path, endpoint: &Endpoint) -> Self {
        let mut command = command(binary(), folder, endpoint);
        command.args(["serve", ".", "--port", "0"]).env("NESTFLOW_TOKEN", "bench");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap()).lines().next().expect("the server starts").unwrap();
        let address = format!("http://{}/api", link.split('/').nth(2).unwrap());
        Self { child, address, client: Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    /// Sends SIGKILL, and starts another.
    fn crash(self, folder: &Path, endpoint: &Endpoint) -> Self {
        drop(self);
        let start = Instant::now();
        let server = Self::start(folder, endpoint);
        println!("  killed, and serving again after {:.2} s", start.elapsed().as_secs_f64());
        server
    }

    async fn send(request: RequestBuilder) -> reqwest::Result<Value> {
        request.bearer_auth("bench").send().await?.error_for_status()?.json().await
    }

    async fn get(&self, path: &str) -> Value {
        Self::send(self.client.get(format!("{}/{path}", self.address))).await.unwrap()
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        Self::send(self.client.post(format!("{}/{path}", self.address)).json(&body)).await.unwrap()
    }

    fn report(&self, what: &str, start: Instant) {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
        println!("  {what:<52} {:>6.2} s, peak {:>4.0} MB", start.elapsed().as_secs_f64(), peak.unwrap() / 1024.0);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

/// `work` for each number below `count`, `width` at once.
async fn each(count: usize, width: usize, work: impl AsyncFn(usize) -> Value) -> Vec<Value> {
    stream::iter(0..count).map(|number| work(number)).buffered(width).collect().await
}

fn id(report: &Value) -> &str {
    report["run"].as_str().unwrap()
}

fn assert_none_lost(reports: &[Value], calls: usize) {
    let is_right = |(number, report): &(usize, &Value)| report["output"] == format!("{number}: {REPLY}");
    let lost = reports.len() - reports.iter().enumerate().filter(is_right).count();
    println!("  runs lost: {lost}; model calls since the restart: {calls}");
    assert_eq!(lost, 0);
}

fn write_flows(folder: &Path) {
    let ask = |text: &str| json!({ "agent": "llm", "input": format!("Ticket {{{{ input }}}}. {text}") });
    let flow = |name: &str, mut steps: Vec<Value>| {
        steps.push(json!({ "agent": "value", "with": "{{ input }}: {{ previous }}" }));
        let providers = json!({ "openai": { "concurrency": IN_FLIGHT } });
        let document = json!({ "providers": providers, "flow": { "agent": "sequence", "input": steps } });
        std::fs::write(folder.join(name), document.to_string()).unwrap();
    };
    flow("slow.json", vec![ask("Sum it up."), ask(&format!("Reply. [ms={SLOW_MS}]"))]);
    flow("held.json", vec![json!({ "agent": "wrapped", "input": ask("Reply."), "approve": true })]);
}

fn main() {
    rlimit::increase_nofile_limit(8 * IN_FLIGHT as u64).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    write_flows(scratch.path());
    measure(scratch.path(), Endpoint::start());
}

#[tokio::main(flavor = "current_thread")]
async fn measure(folder: &Path, endpoint: Endpoint) {
    println!("{IN_FLIGHT} runs in flight, each with a caller that waits for it");
    let (server, start) = (Server::start(folder, &endpoint), Instant::now());
    server.report("idle", start);
    let runs = each(IN_FLIGHT, IN_FLIGHT, async |number| {
        server.post("runs", json!({ "flow": "slow", "input": number })).await
    })
    .await;
    for run in &runs {
        tokio::spawn(Server::send(server.client.get(format!("{}/runs/{}?wait=600", server.address, id(run)))));
    }
    let mut calls = 0;
    while calls < 2 * IN_FLIGHT {
        tokio::time::sleep(Duration::from_millis(10)).await;
        calls += endpoint.take_counts().served;
    }
    assert_eq!(server.get("runs?status=running").await["total"], IN_FLIGHT);
    server.report("all started, and waiting for their second call", start);
    let (server, start) = (server.crash(folder, &endpoint), Instant::now());
    let reports =
        each(IN_FLIGHT, IN_FLIGHT, async |number| server.get(&format!("runs/{}?wait=600", id(&runs[number]))).await)
            .await;
    server.report(&format!("all finished, of which the model took {} s", SLOW_MS / 1000), start);
    assert_none_lost(&reports, endpoint.take_counts().served);

    println!("{PARKED} runs parked for approval, in the same server");
    let start = Instant::now();
    let runs = each(PARKED, CALLERS, async |number| {
        server.post("runs?wait=600", json!({ "flow": "held", "input": number })).await
    })
    .await;
    server.report("all started and parked", start);
    endpoint.take_counts();
    let (server, start) = (server.crash(folder, &endpoint), Instant::now());
    assert_eq!(server.get("questions").await["total"], PARKED);
    server.report("the inbox's first page", start);
    let approve = async |number: usize| {
        let (run, question) = (id(&runs[number]), runs[number]["waiting"][0]["id"].as_str().unwrap());
        server.post(&format!("runs/{run}/questions/{question}?wait=600"), json!({ "approve": true })).await
    };
    let start = Instant::now();
    let reports = each(PARKED, CALLERS, approve).await;
    server.report("all approved and finished", start);
    assert_none_lost(&reports, endpoint.take_counts().served);
}
