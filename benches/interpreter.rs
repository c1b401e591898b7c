//! The interpreter's own cost: flows of functions that do nothing, with no journal.

mod support;

use std::time::Instant;

use nestflow::flow::{Wrap, call, dag, for_each, sequence};
use nestflow::{Flow, Registry, check};
use support::median;

fn shape(name: &str, nodes: usize) -> Flow {
    match name {
        "sequence" => sequence((0..nodes).map(|_| call("nothing"))),
        "forEach" => for_each(call("nothing")).into(),
        "sequence, blocking" => sequence((0..nodes).map(|_| call("blocking"))),
        _ => dag((0..nodes).map(|node| {
            let earlier = [node / 2, node.saturating_sub(7)].map(|other| format!("n{other}"));
            let edges = if node < 20 { 0 } else { 2 };
            call("nothing").name(format!("n{node}")).depends_on(earlier.iter().take(edges).map(String::as_str))
        }))
        .into(),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    type Nothing = serde::de::IgnoredAny;
    let registry = Registry::new().async_function("nothing", async |_: Nothing| Ok(()));
    let registry = registry.function("blocking", |_: Nothing| Ok(()));
    println!("| Flow | Nodes | Check, µs a node | Run, µs a node | Run, against 1,000 nodes |\n|---|--:|--:|--:|--:|");
    for name in ["sequence", "forEach", "dag", "sequence, blocking"].into_iter().filter(|name| support::is_chosen(name))
    {
        let mut smallest = None;
        for nodes in [1_000, 10_000, 100_000] {
            let (flow, items) = (shape(name, nodes), vec![(); if name == "forEach" { nodes } else { 0 }]);
            let each = |start: Instant| start.elapsed().as_secs_f64() * 1e6 / nodes as f64;
            let (mut checks, mut runs) = (Vec::new(), Vec::new());
            for _ in 0..7 {
                let start = Instant::now();
                let checked = check(&flow, &registry).unwrap();
                checks.push(each(start));
                let execution = checked.execute().input(&items);
                let start = Instant::now();
                let run = execution.await.unwrap();
                runs.push(each(start));
                assert_eq!(run.steps.len(), nodes + 1);
            }
            let (check, run) = (median(checks), median(runs));
            println!("| {name} | {nodes} | {check:.2} | {run:.2} | {:.2} |", run / *smallest.get_or_insert(run));
        }
    }
}
