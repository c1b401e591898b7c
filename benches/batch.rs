//! The time and memory of `nestflow batch` at 100,000 and 1,000,000 rows of CSV, with one scripted call a row.

mod support;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};

use support::{Cost, Endpoint, binary, command, measure};

const FLOW: &str = r#"{ "agent": "llm", "input": "Answer {{ input.customer }}: {{ input.text }}" }"#;
const COMMANDS: [&str; 2] = ["batch flow.json --rows rows.csv --out out.jsonl --run-id r", "resume r"];

/// Of the batch, and of resuming it once it is done, which reads its whole journal and writes every line again.
fn costs(rows: usize, endpoint: &Endpoint) -> [Cost; 2] {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("flow.json"), FLOW).unwrap();
    let mut table = BufWriter::new(File::create(path("rows.csv")).unwrap());
    writeln!(table, "customer,text").unwrap();
    (0..rows).for_each(|row| writeln!(table, "c{row},\"Where is order {row}, please?\"").unwrap());
    table.flush().unwrap();
    let costs = COMMANDS.map(|words| {
        let cost = measure(command(binary(), folder.path(), endpoint).args(words.split(' ')));
        assert_eq!(cost.code, Some(0), "{:?}", std::fs::read_to_string(path("stderr.txt")));
        assert_eq!(BufReader::new(File::open(path("out.jsonl")).unwrap()).lines().count(), rows);
        let (name, Cost { wall_s, cpu_s, memory_mb, .. }) = (words.split(' ').next().unwrap(), cost);
        println!("{name:6} {rows:>9} rows {wall_s:>7.1} s {cpu_s:>7.1} s of CPU {memory_mb:>6.1} MB");
        cost
    });
    assert_eq!(endpoint.take_counts().served, rows);
    let journal = path(".nestflow/runs/r.journal").metadata().unwrap().len();
    println!("journal {} bytes a row", journal / rows as u64);
    costs
}

fn main() {
    let endpoint = Endpoint::start();
    let [[small, _], [large, _]] = [100_000, 1_000_000].map(|rows| costs(rows, &endpoint));
    let (cpu, memory) = (large.cpu_s / small.cpu_s, large.memory_mb / small.memory_mb);
    println!("Ten times the rows take {cpu:.1} times the CPU time and {memory:.2} times the memory.");
}
