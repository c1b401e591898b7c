//! Writes a figure as an indented tree of text, with one line for each node.

use std::fmt::Write;

use super::figure::{End, Figure, Kind, Link, Status, Style};
use crate::data::text::excerpt;

impl Figure {
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        self.branch(&mut text, "", "", "", "");
        text
    }

    /// Writes this node's line, and then its children. `lead` prefixes this line and `indent` the children's lines.
    /// `before` and `after` are the node's texts from `linking`.
    fn branch(&self, text: &mut String, lead: &str, indent: &str, before: &str, after: &str) {
        let mut fallbacks = Vec::new();
        let mut node = self;
        while node.kind == Kind::Fallback {
            fallbacks.push((&node.parts[1], "on failure: ".to_owned(), String::new()));
            node = &node.parts[0];
        }
        let mark = match node.visit.status {
            None => "",
            Some(Status::Succeeded) => "✓ ",
            Some(Status::Failed) => "✗ ",
            Some(Status::Waiting | Status::Unfinished) => "… ",
            Some(Status::Skipped | Status::Unreached) => "· ",
        };
        let _ = write!(text, "{lead}{mark}{before}{}", node.label());
        let parts = [("  ", &*excerpt(&node.detail, 60), ""), ("  [", &node.tag_line(), "]"), ("  ", after, "")]
            .map(|(open, words, close)| if words.is_empty() { String::new() } else { format!("{open}{words}{close}") });
        let summary = Some(node.visit.summary()).filter(|summary| !summary.is_empty());
        let _ =
            writeln!(text, "{}{}", parts.concat(), summary.map(|summary| format!("  ({summary})")).unwrap_or_default());

        let linked = node.parts.iter().zip(node.linking()).map(|(part, (before, after))| (part, before, after));
        let mut children = linked.chain(fallbacks.into_iter().rev()).peekable();
        while let Some((child, before, after)) = children.next() {
            let (lead, further) = if children.peek().is_some() { ("├─ ", "│  ") } else { ("└─ ", "   ") };
            child.branch(text, &format!("{indent}{lead}"), &format!("{indent}{further}"), &before, &after);
        }
    }

    /// The texts before and after each part's label, which replace arrows: its condition, and its dependencies or
    /// successors.
    fn linking(&self) -> Vec<(String, String)> {
        let mut words = vec![(String::new(), String::new()); self.parts.len()];
        let title = |end| {
            let End::Part(index) = end else { return "end" };
            let first = std::iter::successors(Some(&self.parts[index]), |part: &&Figure| {
                part.parts.first().filter(|_| part.kind == Kind::Fallback)
            });
            first.last().map_or("", Figure::title)
        };
        for Link { from, to, label, style, .. } in &self.links {
            match (self.kind, *from, *to) {
                (Kind::Choice, End::Start, End::Part(index)) if !label.is_empty() => {
                    words[index].0 = format!("{}: ", excerpt(label, 60))
                }
                (Kind::Graph, End::Start, End::Part(index @ 1..)) => words[index].0 = "start: ".into(),
                (Kind::Dag, End::Part(_), End::Part(index)) => {
                    let after = &mut words[index].1;
                    let _ = write!(after, "{}{}", if after.is_empty() { "after " } else { ", " }, title(*from));
                }
                (Kind::Graph, End::Part(index), _) => {
                    let (after, arrow) = (&mut words[index].1, if *style == Style::Mutual { "↔" } else { "→" });
                    let (comma, space) =
                        (if after.is_empty() { "" } else { ", " }, if label.is_empty() { "" } else { " " });
                    let _ = write!(after, "{comma}{label}{space}{arrow} {}", title(*to));
                }
                _ => {}
            }
        }
        for (part, (before, _)) in self.parts.iter().zip(&mut words) {
            if part.kind != Kind::Judge && part.path.ends_with("/judge") {
                *before = "judge: ".into();
            }
        }
        words
    }
}
