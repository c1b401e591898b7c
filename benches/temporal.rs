//! How throughput grows with workers, and what an effect costs, on the Temporal server at `TEMPORAL_ADDRESS`.

mod support;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};
use support::{Endpoint, binary, command, is_chosen};

/// What one worker may have under way, and how long a scripted reply takes.
const CALLS_AT_ONCE: usize = 8;
const REPLY_MS: usize = 2000;
const ROWS: usize = 240;
const EFFECTS: usize = 300;

struct Bench<'a> {
    folder: &'a Path,
    endpoint: Endpoint,
    address: String,
    queue: String,
    workers: Vec<Child>,
}

fn main() {
    let address = std::env::var("TEMPORAL_ADDRESS").unwrap_or("127.0.0.1:7233".into());
    let folder = tempfile::tempdir().unwrap();
    let bench = || Bench {
        folder: folder.path(),
        endpoint: Endpoint::start(),
        address: address.clone(),
        queue: format!("bench-{:x}", fastrand::u64(..)),
        workers: Vec::new(),
    };
    if is_chosen("scaling") {
        scaling(bench());
    }
    if is_chosen("effects") {
        effects(bench());
    }
}

fn scaling(mut bench: Bench<'_>) {
    println!("{ROWS} rows of one {REPLY_MS} ms call, {CALLS_AT_ONCE} calls at once on each worker");
    println!("{:>8} {:>8} {:>14} {:>12}", "workers", "rows/s", "of the ceiling", "against one");
    let (flow, mut alone) = (json!({ "agent": "llm", "input": format!("[ms={REPLY_MS}] {{{{ input }}}}") }), None);
    for workers in 1..=3 {
        bench.add_worker(CALLS_AT_ONCE);
        let rate = ROWS as f64 / bench.seconds(&flow, Some(ROWS), true, ROWS);
        let ceiling = (workers * CALLS_AT_ONCE * 1000) as f64 / REPLY_MS as f64;
        println!(
            "{workers:>8} {rate:>8.1} {:>13.0}% {:>11.2}x",
            100.0 * rate / ceiling,
            rate / *alone.get_or_insert(rate)
        );
    }
}

fn effects(mut bench: Bench<'_>) {
    println!("Milliseconds for each of {EFFECTS} instant calls, on one worker");
    println!("{:<24} {:>8} {:>9} {:>7}", "", "local", "Temporal", "ratio");
    bench.add_worker(100);
    let call = json!({ "agent": "llm", "input": "Hello" });
    let each = |width| json!({ "agent": "forEach", "over": format!("range({EFFECTS}) | list"), "concurrency": width, "input": call });
    for (name, flow, rows) in [
        ("in turn", each(1), None),
        ("64 at once", each(64), None),
        ("as rows, 64 at once", call.clone(), Some(EFFECTS)),
    ] {
        let [local, remote] =
            [false, true].map(|is_remote| bench.seconds(&flow, rows, is_remote, EFFECTS) * 1e3 / EFFECTS as f64);
        println!("{name:<24} {local:>8.2} {remote:>9.2} {:>6.0}x", remote / local);
    }
}

impl Bench<'_> {
    fn nestflow(&self, words: &str, is_remote: bool) -> Command {
        let mut command = command(binary(), self.folder, &self.endpoint);
        command.args(words.split(' ')).stdout(Stdio::null());
        if is_remote {
            command.args(["--temporal", &self.address, "--task-queue", &self.queue]);
        }
        command
    }

    /// Starts one, and has a first run wait for the queue to be served.
    fn add_worker(&mut self, calls: usize) {
        let worker = self.nestflow(&format!("worker --concurrency {calls}"), true).stderr(Stdio::null()).spawn();
        self.workers.push(worker.unwrap());
        self.seconds(&json!({ "agent": "llm", "input": "Hello" }), None, true, 1);
    }

    /// How long the command takes for a run, or for a batch of `rows`, which must make `calls`.
    fn seconds(&self, flow: &Value, rows: Option<usize>, is_remote: bool, calls: usize) -> f64 {
        std::fs::write(self.folder.join("flow.json"), flow.to_string()).unwrap();
        std::fs::write(self.folder.join("rows.jsonl"), "1\n".repeat(rows.unwrap_or(0))).unwrap();
        let words = rows
            .map_or("run flow.json -q", |_| "batch flow.json -q --rows rows.jsonl --out out.jsonl --concurrency 64");
        let start = Instant::now();
        assert!(self.nestflow(words, is_remote).status().unwrap().success());
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(self.endpoint.take_counts().served, calls);
        seconds
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        for worker in &mut self.workers {
            let _ = worker.kill().and_then(|()| worker.wait());
        }
    }
}
