//! Writes a figure as Mermaid or DOT. The tools that read these do the layout. Arrows are rewired to join single boxes
//! rather than groups.

use std::fmt::Write;

use super::figure::{End, Figure, Kind, Link, Style};
use super::theme::{FAINT, INK, LINE, MUTED};
use crate::data::text::excerpt;

/// One declaration in the output of either format. The numbers are ids, and `Open` and `Close` enclose a group.
enum Item<'a> {
    Card(usize, &'a Figure),
    /// Where arrows fork or join.
    Junction(usize),
    Open(usize, &'a Figure),
    Close,
}

/// A figure flattened into declarations, and arrows between their ids.
#[derive(Default)]
struct FlatGraph<'a> {
    items: Vec<Item<'a>>,
    edges: Vec<(usize, usize, &'a Link)>,
}

impl<'a> FlatGraph<'a> {
    fn of(figure: &'a Figure) -> Self {
        let mut graph = Self::default();
        graph.add(figure);
        graph
    }

    /// Adds `figure`, and returns the ids at which arrows enter and leave it.
    fn add(&mut self, figure: &'a Figure) -> [usize; 2] {
        if figure.parts.is_empty() {
            return [self.push(|id| Item::Card(id, figure)); 2];
        }
        let frame = (!figure.is_bare()).then(|| self.push(|id| Item::Open(id, figure)));
        let ports: Vec<_> = figure.parts.iter().map(|part| self.add(part)).collect();
        let [inlet, outlet] = [(End::Start, 0), (End::Finish, 1)].map(|(end, side)| {
            let links: Vec<_> = figure.links.iter().filter(|link| [link.from, link.to][side] == end).collect();
            match links[..] {
                [Link { from: End::Start, to: End::Part(only), label, .. }]
                | [Link { from: End::Part(only), to: End::Finish, label, .. }]
                    if label.is_empty() && figure.kind != Kind::Graph =>
                {
                    ports[*only][side]
                }
                _ => self.push(Item::Junction),
            }
        });
        let port =
            |end, side: usize| if let End::Part(index) = end { ports[index][side] } else { [outlet, inlet][side] };
        let is_drawn = |link: &&Link| {
            !(link.from == End::Start && port(link.to, 0) == inlet
                || link.to == End::Finish && port(link.from, 1) == outlet)
        };
        self.edges
            .extend(figure.links.iter().filter(is_drawn).map(|link| (port(link.from, 1), port(link.to, 0), link)));
        self.items.extend(frame.map(|_| Item::Close));
        [inlet, outlet]
    }

    fn push(&mut self, item: impl FnOnce(usize) -> Item<'a>) -> usize {
        self.items.push(item(self.items.len()));
        self.items.len() - 1
    }
}

impl Figure {
    pub fn to_mermaid(&self) -> String {
        let (graph, mut text, mut styles) = (FlatGraph::of(self), "flowchart TD\n".to_owned(), String::new());
        for item in &graph.items {
            let _ = match item {
                Item::Card(id, figure) => writeln!(text, "  n{id}(\"{}\")", figure.lines(mermaid).join("<br>")),
                Item::Junction(id) => writeln!(text, "  n{id}((\" \"))"),
                Item::Open(id, figure) => {
                    writeln!(text, "  subgraph n{id} [\"{}\"]", figure.lines(mermaid).join(" · "))
                }
                Item::Close => writeln!(text, "  end"),
            };
            if let Item::Card(id, figure) | Item::Open(id, figure) = item {
                let (fill, stroke, ink) = figure.colours();
                let _ = writeln!(styles, "  style n{id} fill:{fill},stroke:{stroke},color:{ink}");
            }
        }
        for (index, (from, to, link)) in graph.edges.iter().enumerate() {
            let arrow = match link.style {
                Style::Plain => "-->",
                Style::Mutual => "<-->",
                Style::Dashed => "-.->",
            };
            let label =
                Some(mermaid(&link.label)).filter(|label| !label.is_empty()).map(|label| format!("|\"{label}\"|"));
            let _ = writeln!(text, "  n{from} {arrow}{} n{to}", label.unwrap_or_default());
            if link.is_taken == Some(false) {
                let _ = writeln!(styles, "  linkStyle {index} stroke:{FAINT}");
            }
        }
        text + &styles
    }

    pub fn to_dot(&self) -> String {
        let graph = FlatGraph::of(self);
        let mut text = format!(
            "digraph flow {{\n  graph [fontname=Helvetica fontsize=11 labeljust=l style=\"rounded,filled\"]\n  \
             node [fontname=Helvetica fontsize=11 shape=box style=\"rounded,filled\"]\n  \
             edge [fontname=Helvetica fontsize=10 color=\"{LINE}\" arrowsize=0.7]\n"
        );
        let attributes = |figure: &Figure| {
            let (label, (fill, stroke, ink)) = (figure.lines(dot).join("\\n"), figure.colours());
            format!("[label=\"{label}\" fillcolor=\"{fill}\" color=\"{stroke}\" fontcolor=\"{ink}\"]")
        };
        for item in &graph.items {
            let _ = match item {
                Item::Card(id, figure) => writeln!(text, "  n{id} {}", attributes(figure)),
                Item::Junction(id) => writeln!(text, "  n{id} [shape=point color=\"{LINE}\"]"),
                Item::Open(id, figure) => writeln!(text, "  subgraph cluster_{id} {{ graph {}", attributes(figure)),
                Item::Close => writeln!(text, "  }}"),
            };
        }
        for (from, to, link) in &graph.edges {
            let attributes = [
                (!link.label.is_empty()).then(|| format!(" [label=\" {}\"]", dot(&link.label))),
                (link.style == Style::Mutual).then(|| " [dir=both]".into()),
                (link.style == Style::Dashed).then(|| " [style=dashed]".into()),
                (link.is_taken == Some(false)).then(|| format!(" [color=\"{FAINT}\"]")),
            ];
            let _ = writeln!(text, "  n{from} -> n{to}{}", attributes.into_iter().flatten().collect::<String>());
        }
        text + "}\n"
    }

    fn lines(&self, escape: fn(&str) -> String) -> Vec<String> {
        let lines = [self.label(), self.detail.clone(), self.tag_line(), self.visit.summary()];
        lines.iter().filter(|line| !line.is_empty()).map(|line| escape(line)).collect()
    }

    /// The colours of the figure's fill, border and text.
    fn colours(&self) -> (&'static str, &'static str, &'static str) {
        let hue = self.status_hue().unwrap_or(self.hue());
        let is_dim = self.visit.status.is_some() && !self.visit.has_begun();
        (if self.parts.is_empty() { hue.tint } else { hue.wash }, hue.edge, if is_dim { MUTED } else { INK })
    }
}

const LINE_LENGTH: usize = 48;

/// Escapes a label for Mermaid, which would interpret HTML, Markdown, formulas, icons and directives in it.
fn mermaid(text: &str) -> String {
    let escape = |character: char| match character {
        ' ' | ',' | '.' | '?' | '\'' | '/' | '(' | ')' => character.to_string(),
        sign if sign.is_ascii_punctuation() => format!("#{};", sign as u32),
        letter => letter.to_string(),
    };
    excerpt(text, LINE_LENGTH).chars().map(escape).collect()
}

fn dot(text: &str) -> String {
    excerpt(text, LINE_LENGTH).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
