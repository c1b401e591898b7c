//! The workloads: as the peers' programs read them, and as flows.

use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Workload {
    pub name: &'static str,
    /// `chain`, `map` or `dag`.
    shape: &'static str,
    concurrency: usize,
    /// The requests a second that the endpoint admits.
    pub rate: Option<f64>,
    pub steps: Vec<Step>,
}

#[derive(Serialize)]
pub struct Step {
    name: String,
    prompt: String,
    after: Vec<String>,
    layer: usize,
}

fn step(index: usize, ms: u64, after: impl IntoIterator<Item = usize>, layer: usize) -> Step {
    let delay = if ms > 0 { format!(" [ms={ms}]") } else { String::new() };
    let after = after.into_iter().map(|other| format!("n{other}")).collect();
    Step { name: format!("n{index}"), prompt: format!("Answer ticket {index}.{delay}"), after, layer }
}

pub fn all(seed: u64) -> [Workload; 5] {
    let chain = |name, count| {
        let steps = (0..count).map(|index: usize| step(index, 0, index.checked_sub(1), 0)).collect();
        Workload { name, shape: "chain", concurrency: 1, rate: None, steps }
    };
    let map = |name, count, rate| {
        let steps = (0..count).map(|index| step(index, 50, None, 0)).collect();
        Workload { name, shape: "map", concurrency: 256, rate, steps }
    };
    [chain("cold", 1), chain("chain", 500), map("fanout", 5000, None), dag(seed), map("throttled", 600, Some(50.0))]
}

/// Six layers of eight. Each node needs two of the layer before, and takes a log-normal time around 150 ms.
fn dag(seed: u64) -> Workload {
    let mut random = fastrand::Rng::with_seed(seed);
    let steps = (0..48_usize).map(|index| {
        let normal = (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let before = (index / 8).checked_sub(1).map_or(0..0, |layer| 8 * layer..8 * layer + 8);
        step(index, (150.0 * normal.exp()) as u64, random.choose_multiple(before, 2), index / 8)
    });
    Workload { name: "dag", shape: "dag", concurrency: 64, rate: None, steps: steps.collect() }
}

impl Workload {
    /// The flow document, and its input.
    pub fn native(&self) -> (Value, Value) {
        let nodes = |node: fn(&Step) -> Value| Value::from_iter(self.steps.iter().map(node));
        let (flow, input) = match self.shape {
            "chain" => {
                let steps = nodes(|step| json!({ "agent": "helper", "input": step.prompt }));
                (json!({ "agent": "sequence", "input": steps }), Value::Null)
            }
            "dag" => {
                let task = |step: &Step| json!({ "agent": "helper", "name": step.name, "input": step.prompt, "depends_on": step.after });
                (json!({ "agent": "dag", "input": nodes(task) }), Value::Null)
            }
            _ => {
                let body = json!({ "agent": "helper", "input": "{{ item }}" });
                let flow = json!({ "agent": "forEach", "concurrency": self.concurrency, "input": body });
                (flow, nodes(|step| json!(step.prompt)))
            }
        };
        (json!({ "agents": { "helper": { "system": "You are a helper." } }, "flow": flow }), input)
    }
}
