//! Answers reachability queries in a dag: whether the task being checked depends, even indirectly, on another.

use std::collections::{BTreeSet, HashSet};

/// Tasks are identified by rank: their position in a topological order, dependencies first.
pub(super) struct Reach {
    pub id: usize,
    pub current: usize,
    /// Each task's direct dependencies, plus indirect ones cached by earlier searches. The full transitive closure
    /// would take quadratic memory.
    earlier: Vec<BTreeSet<usize>>,
    /// The task, if any, for which `earlier` holds every indirect dependency.
    complete: Option<usize>,
}

impl Reach {
    /// `order` and `dependencies` identify tasks by their position in the file, not by rank.
    pub fn new(id: usize, order: &[usize], dependencies: &[Vec<usize>]) -> Self {
        let mut ranks = vec![0; order.len()];
        order.iter().enumerate().for_each(|(rank, task)| ranks[*task] = rank);
        let earlier = order.iter().map(|task| dependencies[*task].iter().map(|other| ranks[*other]).collect());
        Self { id, current: 0, earlier: earlier.collect(), complete: None }
    }

    pub fn waits_for(&mut self, target: usize) -> bool {
        if self.complete != Some(self.current) {
            let shortcuts = self.search(target);
            self.earlier[self.current].extend(shortcuts.into_iter().flatten());
        }
        target < self.current && self.earlier[self.current].contains(&target)
    }

    /// Finds all of the current task's dependencies in one traversal, which is faster than a search for each task.
    pub fn find_all(&mut self) {
        if self.complete == Some(self.current) {
            return;
        }
        let (mut found, mut frontier) = (BTreeSet::new(), vec![self.current]);
        while let Some(task) = frontier.pop() {
            frontier.extend(self.earlier[task].iter().filter(|other| found.insert(**other)));
        }
        (self.earlier[self.current], self.complete) = (found, Some(self.current));
    }

    /// Searches depth first for `target`. Returns it and the task halfway along the path, both of which are cached to
    /// shorten later searches.
    fn search(&self, target: usize) -> Option<[usize; 2]> {
        let onward = |task: usize| (task, self.earlier[task].range(target..));
        let (mut seen, mut way) = (HashSet::new(), vec![onward(self.current)]);
        loop {
            match way.last_mut()?.1.next() {
                Some(&task) if task == target => {
                    return Some([target, way.get(way.len().div_ceil(2)).map_or(target, |at| at.0)]);
                }
                Some(&task) => way.extend(seen.insert(task).then(|| onward(task))),
                None => _ = way.pop(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortcuts_change_no_answer() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let dependencies: Vec<_> = (0..40).map(|task| random.choose_multiple(task.max(6) - 6..task, 2)).collect();
            let (mut reach, mut all) =
                (Reach::new(0, &Vec::from_iter(0..40), &dependencies), Vec::<BTreeSet<_>>::new());
            for (task, own) in dependencies.iter().enumerate() {
                all.push(own.iter().flat_map(|other| all[*other].iter().chain([other])).copied().collect());
                reach.current = task;
                if task % 13 == 0 {
                    reach.find_all();
                }
                for target in random.choose_multiple(0..40, 5) {
                    assert_eq!(reach.waits_for(target), all[task].contains(&target), "seed {seed}: {task}, {target}");
                }
            }
        }
    }
}
