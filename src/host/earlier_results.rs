//! Looks up the results of an earlier run by request, so that they are found even if the flow's nodes have moved.

use std::collections::{HashMap, VecDeque};

use crate::data::Digest;

/// Each result can be taken only once, so that two equal requests get two different samples.
pub(super) struct EarlierResults<T> {
    results: HashMap<(Digest, String), T>,
    /// The paths of each key, in order. Some may have been taken.
    paths: HashMap<Digest, VecDeque<String>>,
}

impl<T> EarlierResults<T> {
    pub fn new() -> Self {
        Self { results: HashMap::new(), paths: HashMap::new() }
    }

    pub fn add(&mut self, key: Digest, path: String, result: T) {
        self.paths.entry(key).or_insert_with(|| VecDeque::with_capacity(1)).push_back(path.clone());
        self.results.insert((key, path), result);
    }

    /// The result for `key` that was at `path`, or else the first that is left.
    pub fn take(&mut self, key: Digest, path: String) -> Option<T> {
        let others = self.paths.get_mut(&key)?;
        let mut candidates = std::iter::once(path).chain(std::iter::from_fn(|| others.pop_front()));
        candidates.find_map(|path| self.results.remove(&(key, path)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_goes_to_its_own_path_or_else_in_order_and_only_once() {
        let (mut earlier_results, key) = (EarlierResults::new(), Digest::of(&"request"));
        ["a", "b", "c"].into_iter().for_each(|path| earlier_results.add(key, path.into(), path));
        assert_eq!(earlier_results.take(Digest::of(&"other"), "a".into()), None);
        let taken = ["b", "moved", "b", "a"].map(|path| earlier_results.take(key, path.into()));
        assert_eq!(taken, [Some("b"), Some("a"), Some("c"), None]);
    }
}
