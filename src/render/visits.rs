//! Marks a flow's figure with what a stored run did: each node's status, time and usage, and the arrows followed.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::figure::{End, Figure, Kind, Link, Status, Style, Visit};
use crate::flow::path_text::node_path;
use crate::interpret::Outcome;
use crate::model::Usage;
use crate::run::{Trace, TraceEntry};

pub(crate) fn mark(figure: &mut Figure, trace: &Trace) {
    let mut visits = Visits::default();
    trace.lines.iter().for_each(|line| visits.add(&line.item));
    visits.mark(figure);
}

/// What a trace says about each node. The maps are keyed by path.
#[derive(Default)]
struct Visits {
    steps: HashMap<String, Visit>,
    /// The visits of judges that are a single model call, and so have no step in the trace.
    verdicts: HashMap<String, Visit>,
    /// The nodes at or beneath which the trace has any entry.
    entered: HashSet<String>,
    /// The transitions that each graph made, as pairs of from and to.
    moves: HashMap<String, HashSet<(End, End)>>,
    /// The latest node of each execution of a graph, keyed by the graph's path with its counters.
    positions: HashMap<String, End>,
}

impl Visits {
    fn add(&mut self, entry: &TraceEntry) {
        let path = node_path(entry.path());
        let mut ancestor = &path[..];
        while !ancestor.is_empty() && self.entered.insert(ancestor.into()) {
            ancestor = ancestor.rsplit_once('/').unwrap_or_default().0;
        }
        match entry {
            TraceEntry::Step(step) => {
                let status = match step.outcome {
                    Outcome::Value(_) => Status::Succeeded,
                    Outcome::Skipped => Status::Skipped,
                    Outcome::Failed(_) => Status::Failed,
                    Outcome::Waiting => Status::Waiting,
                };
                count(self.steps.entry(path).or_default(), status, step.ms, step.usage.unwrap_or_default());
                self.follow(&step.path);
            }
            TraceEntry::Chat { reply, error, ms, .. } if path.ends_with("/judge") => {
                let status = if error.is_some() { Status::Failed } else { Status::Succeeded };
                let usage = reply.as_ref().map(Usage::of).unwrap_or_default();
                count(self.verdicts.entry(path).or_default(), status, *ms, usage);
            }
            _ => {}
        }
    }

    /// Records a graph's transition, if `path` is `GRAPH/step N/input/INDEX`. It relies on the trace listing a graph's
    /// steps in order.
    fn follow(&mut self, path: &str) -> Option<()> {
        let (turn, index) = path.rsplit_once("/input/")?;
        let (graph, number) = turn.rsplit_once("/step ")?;
        let to = End::Part(index.parse().ok().filter(|_| number.parse::<u64>().is_ok())?);
        let from = self.positions.insert(graph.into(), to).unwrap_or(End::Start);
        self.moves.entry(node_path(graph)).or_default().insert((from, to));
        Some(())
    }

    fn mark(mut self, root: &mut Figure) {
        for (graph, last) in std::mem::take(&mut self.positions) {
            self.moves.entry(node_path(&graph)).or_default().insert((last, End::Finish));
        }
        self.mark_figure(root);
    }

    fn mark_figure(&self, figure: &mut Figure) {
        figure.parts.iter_mut().for_each(|part| self.mark_figure(part));
        let unended = if self.entered.contains(&figure.path) { Status::Unfinished } else { Status::Unreached };
        let recorded = self.steps.get(&figure.path).or_else(|| self.verdicts.get(&figure.path));
        figure.visit = recorded.copied().unwrap_or(Visit { status: Some(unended), ..Visit::default() });
        if figure.kind == Kind::Fallback {
            // The trace has one step for the node and its fallback together. The node failed as often as the fallback
            // ran.
            let (whole, second) = (figure.parts[0].visit, figure.parts[1].visit);
            figure.visit = whole;
            if second.has_begun() {
                let status = if second.runs >= whole.runs { Some(Status::Failed) } else { whole.status };
                figure.parts[0].visit = Visit { status, failures: second.runs, ..whole.without(&second) };
            }
        }
        // Expression judges and hubs are not in the trace. They count as reached if a sibling succeeded.
        let values = figure.parts.iter().filter(|part| part.visit.status == Some(Status::Succeeded)).count();
        for part in figure.parts.iter_mut().filter(|part| part.path.is_empty() && part.parts.is_empty()) {
            part.visit.status = Some(if values > 0 { Status::Succeeded } else { Status::Unreached });
        }
        let taken: Vec<_> = figure.links.iter().map(|link| self.is_taken(link, figure)).collect();
        figure.links.iter_mut().zip(taken).for_each(|(link, is_taken)| link.is_taken = Some(is_taken));
    }

    fn is_taken(&self, link: &Link, figure: &Figure) -> bool {
        let part = |end| if let End::Part(index) = end { Some(&figure.parts[index]) } else { None };
        let (from, to) = (part(link.from), part(link.to));
        // A sequence or a graph continues past a skipped node, so the arrows through that node were followed.
        let passes = matches!(figure.kind, Kind::Sequence | Kind::Graph);
        let is_reached = |part: &Figure| part.visit.has_begun() || passes && part.visit.status == Some(Status::Skipped);
        let has_value = figure.visit.status == Some(Status::Succeeded);
        let joins = from.is_none_or(is_reached) && to.map_or(has_value, is_reached);
        match figure.kind {
            Kind::Graph if ![from, to].iter().flatten().any(|part| part.kind == Kind::Hub) => {
                let moved = |ends| self.moves.get(&figure.path).is_some_and(|moves| moves.contains(&ends));
                joins && (moved((link.from, link.to)) || link.style == Style::Mutual && moved((link.to, link.from)))
            }
            Kind::Loop if link.from == End::Part(1) && to.is_some() => {
                figure.parts[0].visit.runs > figure.visit.runs.max(1)
            }
            Kind::Fallback if to.is_none() => {
                joins && from.is_some_and(|from| from.visit.status == Some(Status::Succeeded))
            }
            _ => joins,
        }
    }
}

fn count(visit: &mut Visit, status: Status, ms: u64, usage: Usage) {
    visit.status = visit.status.max(Some(status));
    visit.runs += u64::from(status != Status::Skipped);
    visit.failures += u64::from(status == Status::Failed);
    visit.time += Duration::from_millis(ms);
    visit.usage += usage;
}

impl Visit {
    /// This visit with the time and usage of `part` subtracted.
    fn without(self, part: &Self) -> Self {
        Self { time: self.time.saturating_sub(part.time), usage: self.usage.without(part.usage), ..self }
    }
}
