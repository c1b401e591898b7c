//! What the benchmarks share: a scripted endpoint, and the cost of a whole process.
#![allow(dead_code, unused_imports, reason = "each benchmark uses a part")]

mod endpoint;
mod process;

pub use endpoint::{Counts, Endpoint, REPLY};
pub use process::{Cost, binary, command, measure};

/// Whether the words after `cargo bench --bench NAME --` choose `name`. No words choose all.
pub fn is_chosen(name: &str) -> bool {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    words.is_empty() || words.iter().any(|word| name.contains(word))
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures: Vec<_> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}
