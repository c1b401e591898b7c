//! The same workloads on nestflow, its peers and a hand-written loop, as whole processes that take turns.
//!
//! `PEERS_HOME` is where the peers are installed, `PEERS_SEED` draws the dag, and `PEERS_CHART` names an SVG to write.

mod chart;
#[path = "../support/mod.rs"]
mod support;
mod workloads;

use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Cost, Endpoint, binary, command, measure, median};
use workloads::Workload;

const ROUNDS: usize = 5;
/// An engine that takes longer than this is run once.
const SLOW_S: f64 = 8.0;

fn engines(home: &Path) -> Vec<(&'static str, Vec<PathBuf>)> {
    let (work, python) = (|| PathBuf::from("work.json"), || home.join("python/bin/python"));
    vec![
        ("hand-written loop", vec![home.join("target/release/floor"), work()]),
        (
            "nestflow",
            [binary()].into_iter().chain("run flow.json --input-file input.json".split(' ').map(Into::into)).collect(),
        ),
        ("graph-flow + rig", vec![home.join("target/release/graph_flow"), work()]),
        ("flows-ai", vec!["node".into(), home.join("run_flows_ai.mjs"), work()]),
        ("Mastra", vec!["node".into(), home.join("run_mastra.mjs"), work()]),
        ("LangGraph + SQLite", vec![python(), home.join("run_langgraph.py"), work(), "checkpoints.db".into()]),
    ]
}

/// The cost and the refusals, if the engine succeeded with exactly the workload's calls.
fn run_once(words: &[PathBuf], workload: &Workload) -> Option<(Cost, usize)> {
    let (folder, endpoint, (flow, input)) =
        (tempfile::tempdir().unwrap(), Endpoint::admitting(workload.rate), workload.native());
    for (name, value) in [("work.json", serde_json::json!(workload)), ("flow.json", flow), ("input.json", input)] {
        std::fs::write(folder.path().join(name), value.to_string()).unwrap();
    }
    let cost =
        measure(command(&words[0], folder.path(), &endpoint).args(&words[1..]).env("MASTRA_TELEMETRY_DISABLED", "1"));
    let counts = endpoint.take_counts();
    (cost.code == Some(0) && counts.served == workload.steps.len()).then_some((cost, counts.refused))
}

fn main() {
    let home =
        std::env::var_os("PEERS_HOME").map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers"), PathBuf::from);
    if !home.join("installed").exists() {
        let setup = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/setup")).arg(&home).status();
        assert!(setup.unwrap().success(), "the peers could not be installed");
    }
    let seed = std::env::var("PEERS_SEED").map_or_else(|_| fastrand::u64(..1000), |seed| seed.parse().unwrap());
    let (engines, mut panels) = (engines(&home), Vec::new());
    for workload in workloads::all(seed).iter().filter(|workload| support::is_chosen(workload.name)) {
        let mut results: Vec<Vec<Option<(Cost, usize)>>> = vec![Vec::new(); engines.len()];
        for _ in 0..ROUNDS {
            for ((_, words), runs) in engines.iter().zip(&mut results) {
                if runs.iter().all(|run| run.is_some_and(|(cost, _)| cost.wall_s < SLOW_S)) {
                    runs.push(run_once(words, workload));
                }
            }
        }
        let title = format!("{}, {} calls", workload.name, workload.steps.len()).replace(", 1 calls", ", 1 call");
        let bars = report(&format!("{title} (seed {seed})"), engines.iter().map(|(name, _)| *name).zip(results));
        panels.extend(["cold", "chain", "fanout"].contains(&workload.name).then_some((title, bars)));
    }
    std::env::var_os("PEERS_CHART").inspect(|file| std::fs::write(file, chart::draw(&panels)).unwrap());
}

/// Prints each engine's medians, and gives its CPU time.
fn report(
    title: &str,
    results: impl Iterator<Item = (&'static str, Vec<Option<(Cost, usize)>>)>,
) -> Vec<(&'static str, f64)> {
    println!("\n| {title} | Wall s | Against the loop | CPU s | MB | Refusals |\n|---|--:|--:|--:|--:|--:|");
    let mut floor = None;
    let bars = results.filter_map(|(engine, runs)| {
        let Some(runs) = runs.into_iter().collect::<Option<Vec<_>>>() else {
            println!("| {engine} | failed | | | | |");
            return None;
        };
        let of = |figure: fn(&(Cost, usize)) -> f64| median(runs.iter().map(figure));
        let (wall, cpu, memory) = (of(|run| run.0.wall_s), of(|run| run.0.cpu_s), of(|run| run.0.memory_mb));
        let ratio = wall / *floor.get_or_insert(wall);
        println!("| {engine} | {wall:.4} | {ratio:.2}× | {cpu:.4} | {memory:.0} | {} |", of(|run| run.1 as f64));
        Some((engine, cpu))
    });
    bars.collect()
}
