//! Works out the arrows of a graph, a supervisor or a swarm from the routes of its nodes.

use indexmap::IndexMap;

use crate::check::tree::{Graph, Node, Route, Step};
use crate::render::figure::End::{self, Finish, Part, Start};
use crate::render::figure::{Figure, Kind, Link, Style};

/// The arrows of `graph`. If a swarm's agents can hand off to all the others, a hub is added to `parts` and the
/// hand-offs go through it, because an arrow for each pair would be unreadable.
pub(super) fn links(graph: &Graph, layout: &str, parts: &mut Vec<Figure>) -> Vec<Link> {
    let (count, end) = (graph.nodes.len(), |target: Option<usize>| target.map_or(Finish, Part));
    let is_free = |index: usize| {
        let reaches_all = matches!(&graph.nodes[index].1, Route::Choice(choice) if choice.handoffs.len() + 1 == count);
        layout == "swarm" && count > 2 && reaches_all
    };
    let has_hub = (0..count).any(is_free);
    let returns = |from: usize, to: End| match to {
        Part(to) => match graph.nodes[to].1 {
            Route::Back(_) => true,
            Route::To(back) => layout == "supervisor" && from == graph.start && back == Some(from) && to != from,
            Route::Choice(_) => false,
        },
        _ => false,
    };
    let mut arrows = Arrows::default();
    arrows.add(Start, Part(graph.start), "", false);
    // The start node goes first, so that its two-way arrows exist before a worker's return could be drawn again.
    let others = (0..count).filter(|index| *index != graph.start);
    for index in [graph.start].into_iter().filter(|start| *start < count).chain(others) {
        let (step, route) = &graph.nodes[index];
        match route {
            _ if has_hub && index == graph.start && is_free(index) => arrows.add(Part(index), Part(count), "", true),
            _ if has_hub => arrows.add(Part(count), Part(index), "", is_free(index) || returns(index, Part(index))),
            _ => {}
        }
        match route {
            Route::Choice(_) if is_free(index) => arrows.add(Part(count), Finish, "done", false),
            Route::Choice(choice) => {
                for (action, target) in &choice.actions {
                    let name = target.map_or(Some("end"), |target| graph.nodes[target].0.site.name.as_deref());
                    let label = if name == Some(action) { "" } else { action };
                    arrows.add(Part(index), end(*target), label, returns(index, end(*target)));
                }
                if is_model(step) && !arrows.0.contains_key(&(Part(index), Finish)) {
                    arrows.add(Part(index), Finish, "done", false);
                }
            }
            Route::To(next) if arrows.0.get(&(end(*next), Part(index))).is_some_and(|(_, is_mutual)| *is_mutual) => {}
            Route::To(next) => arrows.add(Part(index), end(*next), "", returns(index, end(*next))),
            Route::Back(first) if index == graph.start => arrows.add(Part(index), end(*first), "", false),
            Route::Back(_) => {}
        }
    }
    parts.extend(has_hub.then(|| Figure { kind: Kind::Hub, agent: "hand-off".into(), ..Figure::default() }));
    let links = arrows.0.into_iter().map(|((from, to), (labels, is_mutual))| Link {
        style: if is_mutual { Style::Mutual } else { Style::Plain },
        ..Link::new(from, to).labelled(&labels.join(", "))
    });
    links.collect()
}

/// One arrow for each pair of ends, with its action labels and whether it is two-way.
#[derive(Default)]
struct Arrows<'a>(IndexMap<(End, End), (Vec<&'a str>, bool)>);

impl<'a> Arrows<'a> {
    fn add(&mut self, from: End, to: End, label: &'a str, is_mutual: bool) {
        let (labels, _) = self.0.entry((from, to)).or_insert((Vec::new(), is_mutual));
        labels.extend((!label.is_empty() && labels.last() != Some(&label)).then_some(label));
    }
}

/// Whether `step` is a model agent, which can end the graph by replying without a hand-off.
fn is_model(step: &Step) -> bool {
    matches!(std::iter::successors(Some(&step.body), |node| node.inner()).last(), Some(Node::Agent(_)))
}
