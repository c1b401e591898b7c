//! Turns a checked flow into a [`Figure`]: each node's parts, and the arrows between them.

mod graph;
mod words;

use super::figure::End::{Finish, Part, Start};
use super::figure::{Figure, Kind, Link, Style, one_line};
use crate::check::tree::{Condition, Dag, Judge, Node, Step, any_wrapper};
use crate::limits::with_stack;
use words::Words;

pub(crate) fn outline(root: &Step) -> Figure {
    step(root, "/flow".into())
}

fn step(step: &Step, path: String) -> Figure {
    let site = &step.site;
    let (agent, name) = (one_line(&site.agent), site.name.as_deref().map(one_line));
    let detail = one_line(site.description.as_deref().unwrap_or_default());
    let figure = Figure { path: path.clone(), agent, name, detail, ..Figure::default() };
    with_stack(|| wrapped(&step.body, figure, &path))
}

/// Adds the wrappers of `node` to `figure` as tags, and then the node itself. Its parts are beneath `path`.
fn wrapped(node: &Node, mut figure: Figure, path: &str) -> Figure {
    let inner = match node {
        Node::Wrapped(inner) => return with_stack(|| wrapped(inner, figure, &format!("{path}/input"))),
        Node::Fallback(first, other) => {
            let parts = vec![wrapped(&first.inner, figure, path), step(other, format!("{path}/fallback"))];
            let failure = Link { style: Style::Dashed, ..Link::new(Part(0), Part(1)).labelled("on failure") };
            let links =
                vec![Link::new(Start, Part(0)), Link::new(Part(0), Finish), failure, Link::new(Part(1), Finish)];
            return Figure { kind: Kind::Fallback, parts, links, ..Figure::default() };
        }
        node => node.inner(),
    };
    figure.tags.extend(words::tag(node));
    match inner {
        Some(inner) => wrapped(inner, figure, path),
        None => bare(node, figure, path),
    }
}

/// Completes `figure` with the kind, parts and arrows of `node`, which is not a wrapper.
fn bare(node: &Node, mut figure: Figure, path: &str) -> Figure {
    let mut parts: Vec<_> = node.parts().into_iter().map(|(end, part)| step(part, format!("{path}{end}"))).collect();
    let (kind, links) = match node {
        Node::Agent(_) | Node::Plan(_) => (Kind::Model, vec![]),
        Node::Function(_) => (Kind::Function, vec![]),
        Node::Ask(..) => (Kind::Person, vec![]),
        Node::Sequence(_) => (Kind::Sequence, chain(parts.len())),
        Node::Parallel(_) | Node::ForEach(_) => (Kind::Concurrent, fan(parts.len())),
        Node::Custom(_) if parts.is_empty() => (Kind::Function, vec![]),
        Node::Custom(_) | Node::Use(_) | Node::Role(_) => (Kind::Nested, fan(parts.len())),
        Node::OneOf(one_of) => {
            let links = one_of.branches.iter().enumerate().flat_map(|(index, (condition, _))| {
                let label = match condition {
                    Condition::If(bound) => format!("if {}", bound.words()),
                    Condition::When(text) => text.words(),
                    Condition::Otherwise => "otherwise".into(),
                };
                [Link::new(Start, Part(index)).labelled(&label), Link::new(Part(index), Finish)]
            });
            (Kind::Choice, links.collect())
        }
        Node::Optimize(optimize) => {
            parts.extend(judge(&optimize.judge, "until", path));
            let again = Link::new(Part(1), Part(0)).labelled("again");
            (Kind::Loop, chain(2).into_iter().chain([again]).collect())
        }
        Node::BestOf(best_of) => {
            parts.extend(judge(&best_of.judge, "score", path));
            let last = best_of.candidates.len();
            let links = (0..last).flat_map(|index| [Link::new(Start, Part(index)), Link::new(Part(index), Part(last))]);
            (Kind::Choice, links.chain([Link::new(Part(last), Finish)]).collect())
        }
        Node::Dag(dag) => (Kind::Dag, dependencies(dag)),
        Node::Graph(graph) => (Kind::Graph, graph::links(graph, &figure.agent, &mut parts)),
        Node::Value(_) if figure.agent == "value" => (Kind::Value, vec![]),
        // The checker leaves a null value in place of a node that has a mistake.
        Node::Value(_) | any_wrapper!() => (Kind::Unknown, vec![]),
    };
    if figure.detail.is_empty() && kind != Kind::Unknown {
        figure.detail = one_line(&words::detail(node));
    }
    Figure { kind, links: if parts.is_empty() { vec![] } else { links }, parts, ..figure }
}

/// The figure of a judge that is criteria or an expression; a judge that is a flow is already one of the parts.
/// `keyword` is the title for an expression.
fn judge(judge: &Judge, keyword: &str, path: &str) -> Option<Figure> {
    let (path, agent, detail) = match judge {
        Judge::Flow(_) => return None,
        Judge::Criteria { criteria, .. } => (format!("{path}/judge"), "judge", criteria.words()),
        Judge::Expression(bound) => (String::new(), keyword, bound.words()),
    };
    Some(Figure { path, kind: Kind::Judge, agent: agent.into(), detail: one_line(&detail), ..Figure::default() })
}

/// Arrows that lead through `length` parts, one after another.
fn chain(length: usize) -> Vec<Link> {
    let parts = (0..length).map(Part);
    [Start].into_iter().chain(parts.clone()).zip(parts.chain([Finish])).map(|(from, to)| Link::new(from, to)).collect()
}

/// Arrows from the start to each of `width` parts, and from each to the finish.
fn fan(width: usize) -> Vec<Link> {
    (0..width).flat_map(|index| [Link::new(Start, Part(index)), Link::new(Part(index), Finish)]).collect()
}

fn dependencies(dag: &Dag) -> Vec<Link> {
    let links = dag.tasks.iter().enumerate().flat_map(|(index, task)| {
        let sources = task.dependencies.iter().map(|other| Part(*other));
        let inward = sources.chain(task.dependencies.is_empty().then_some(Start));
        let outward = task.dependents.is_empty().then(|| Link::new(Part(index), Finish));
        inward.map(move |source| Link::new(source, Part(index))).chain(outward)
    });
    links.collect()
}
