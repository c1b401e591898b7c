//! Checks `dag` nodes: every dependency must exist, and there must be no cycle.

use std::collections::HashMap;

use super::reach::Reach;
use super::tree::{self, Node};
use super::{At, Checker};
use crate::data::text::suggest;
use crate::flow::{Dag, Flow};

/// The nodes of a dag or a graph, which refer to one another by name.
pub(super) struct Members<'a> {
    pub index_of: HashMap<&'a str, usize>,
    pub names: Vec<&'a str>,
    pub places: Vec<At>,
}

impl Members<'_> {
    pub fn near(&self, wrong: &str) -> Option<String> {
        suggest(wrong, "nodes", self.names.iter().copied().filter(|name| !name.is_empty()))
    }
}

impl Checker<'_> {
    pub(super) fn members<'f>(&mut self, flows: impl Iterator<Item = &'f Flow>, kind: &str, at: &At) -> Members<'f> {
        let mut members = Members { index_of: HashMap::new(), names: Vec::new(), places: Vec::new() };
        for (index, flow) in flows.enumerate() {
            let here = at.with(|here| (here.origin, here.path) = (flow.meta().origin.clone(), at.path.child(index)));
            match flow.meta().name.as_deref() {
                None => self.report_missing(&here, format!("each node of a `{kind}` needs a `name`")),
                Some(name) if *members.index_of.entry(name).or_insert(index) != index => {
                    self.error(&here, "name", format!("an earlier node of this `{kind}` is named `{name}` too"));
                }
                Some(_) => {}
            }
            members.names.push(flow.meta().name.as_deref().unwrap_or_default());
            members.places.push(here);
        }
        self.not_empty(members.names.len(), at);
        members
    }

    pub(super) fn dag(&mut self, dag: &Dag, at: &At) -> Node {
        let concurrency = self.count(dag.concurrency.as_ref(), 1, at, "concurrency");
        let members = self.members(dag.input.iter().map(|task| &task.flow), "dag", at);
        let (mut dependencies, mut dependents) = (vec![Vec::new(); dag.input.len()], vec![Vec::new(); dag.input.len()]);
        for (index, task) in dag.input.iter().enumerate() {
            for (position, name) in task.depends_on.iter().enumerate() {
                match members.index_of.get(&**name) {
                    Some(&other) if dependents[other].last() == Some(&index) => {}
                    Some(&other) => {
                        dependencies[index].push(other);
                        dependents[other].push(index);
                    }
                    None if self.has_too_many_errors() => {}
                    None => {
                        _ = self
                            .error(
                                &members.places[index],
                                &format!("depends_on/{position}"),
                                format!("no node of this `dag` is named `{name}`"),
                            )
                            .help(members.near(name))
                    }
                }
            }
        }
        let order = self.dependencies_first(&dependencies, &dependents, &members);
        let id = self.steps.fresh_id();
        self.steps.dags.push(Reach::new(id, &order, &dependencies));
        let mut branches: Vec<_> = order
            .into_iter()
            .enumerate()
            .map(|(rank, index)| {
                self.steps.dags.last_mut().expect("it was just pushed").current = rank;
                let (branch, finished) = self.branch(&dag.input[index].flow, dag.on_error, at, at.path.child(index));
                let mark = self.steps.mark();
                self.steps.show(finished);
                self.steps.assign(mark);
                (index, branch)
            })
            .collect();
        self.steps.dags.pop();
        branches.sort_by_key(|(index, _)| *index);
        let tasks = branches.into_iter().zip(dependencies).zip(dependents);
        let tasks = tasks
            .map(|(((_, branch), dependencies), dependents)| tree::Task { branch, dependencies, dependents })
            .collect();
        Node::Dag(tree::Dag { tasks, concurrency }.into())
    }

    /// Sorts the tasks topologically. Tasks that a cycle blocks come last, and the cycle is reported.
    fn dependencies_first(
        &mut self,
        dependencies: &[Vec<usize>],
        dependents: &[Vec<usize>],
        members: &Members<'_>,
    ) -> Vec<usize> {
        let mut waiting: Vec<_> = dependencies.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..waiting.len()).filter(|task| waiting[*task] == 0).collect();
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            next += 1;
            for &dependent in &dependents[task] {
                waiting[dependent] -= 1;
                order.extend((waiting[dependent] == 0).then_some(dependent));
            }
        }
        // Every blocked task has a blocked dependency, so following those dependencies must lead into a cycle.
        let mut walked_from = vec![None; waiting.len()];
        let blocker = |task: &usize| dependencies[*task].iter().copied().find(|other| waiting[*other] > 0);
        for start in (0..waiting.len()).filter(|task| waiting[*task] > 0) {
            order.push(start);
            let mut walk = std::iter::successors(Some(start), blocker);
            let Some(met) =
                walk.find(|task| walked_from[*task].is_some() || walked_from[*task].replace(start).is_some())
            else {
                continue;
            };
            if walked_from[met] == Some(start) {
                let rest = std::iter::successors(blocker(&met), blocker).take_while(|task| *task != met).take(20);
                let cycle: Vec<_> =
                    [met].into_iter().chain(rest).chain([met]).map(|task| members.names[task]).collect();
                self.error(
                    &members.places[met],
                    "depends_on",
                    format!("a cycle of dependencies: {}", cycle.join(" → ")),
                );
            }
        }
        order
    }
}
