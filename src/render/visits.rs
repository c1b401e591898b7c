//! Marks what a stored run did on the figure of its flow.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::figure::{End, Figure, Kind, Link, Status, Style, Visit};
use crate::flow::path_text::node_path;
use crate::interpret::Outcome;
use crate::model::Usage;
use crate::run::trace::{Trace, TraceEntry};

pub(crate) fn mark(figure: &mut Figure, trace: &Trace) {
    let mut visits = Visits::default();
    trace.lines.iter().for_each(|line| visits.add(&line.item));
    visits.mark(figure);
}

/// Each by the path of a node.
#[derive(Default)]
struct Visits {
    steps: HashMap<String, Visit>,
    /// Those of judges that are a model call and no step.
    verdicts: HashMap<String, Visit>,
    /// The nodes beneath which anything happened.
    entered: HashSet<String>,
    /// The moves within graphs.
    moves: HashMap<String, HashSet<(End, End)>>,
    /// Where each execution of a graph has got to, by the path of that step.
    positions: HashMap<String, End>,
}

impl Visits {
    fn add(&mut self, scene: &TraceEntry) {
        let path = node_path(scene.path());
        let mut ancestor = &path[..];
        while !ancestor.is_empty() && self.entered.insert(ancestor.into()) {
            ancestor = ancestor.rsplit_once('/').unwrap_or_default().0;
        }
        match scene {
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

    /// Notes the move, if `path` is `GRAPH/step N/input/INDEX`. A story has them in order.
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
            // The step's outcome is that of both, and the first failed as often as the second ran.
            let (whole, second) = (figure.parts[0].visit, figure.parts[1].visit);
            figure.visit = whole;
            if second.has_begun() {
                let status = if second.runs >= whole.runs { Some(Status::Failed) } else { whole.status };
                figure.parts[0].visit = Visit { status, failures: second.runs, ..whole.without(&second) };
            }
        }
        // Expressions and hubs leave no record. They were reached if they had something to work on.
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
        // A sequence and a graph go on past what they skip.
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
    /// Less the time and usage of `part`.
    fn without(self, part: &Self) -> Self {
        Self { time: self.time.saturating_sub(part.time), usage: self.usage.without(part.usage), ..self }
    }
}
