//! Arranges a run's steps into a tree by their paths, and formats that tree as text.

use std::fmt::Write;

use crate::data::text::excerpt;
use crate::flow::path_text::{is_counter, is_within, path_order, segments};
use crate::interpret::{Outcome, Step};
use crate::journal::StepRecord;

/// One item of a tree that is listed from the top down.
pub(crate) struct Line<T> {
    pub depth: usize,
    /// The loop counters between the item and its parent, such as `item 7`, and its role, such as `judge`.
    pub place: String,
    pub item: T,
}

/// Arranges items by their paths: each after its parent, and concurrent ones in written order.
pub(crate) fn arrange<T>(mut items: Vec<T>, path: impl Fn(&T) -> &str) -> Vec<Line<T>> {
    items.sort_by_cached_key(|item| (path_order(path(item)), path(item).to_owned()));
    let mut ancestors: Vec<String> = Vec::new();
    let lines = items.into_iter().map(|item| {
        let own = path(&item);
        while ancestors.pop_if(|ancestor| !is_within(own, ancestor)).is_some() {}
        let place = place(own, ancestors.last().map_or("", String::as_str));
        ancestors.push(own.into());
        Line { depth: ancestors.len() - 1, place, item }
    });
    lines.collect()
}

/// What tells the step at `path` from others of the same node beneath `parent`.
pub(crate) fn place(path: &str, parent: &str) -> String {
    let is_telling = |segment: &&str| {
        (is_counter(segment) || ["judge", "fallback", "postprocess"].contains(segment))
            && !["try 1", "draft 1"].contains(segment)
    };
    segments(&path[parent.len()..]).filter(is_telling).collect::<Vec<_>>().join(", ")
}

/// A step's label, such as `item 7: draft (writer)`.
pub(crate) fn label(place: &str, name: Option<&str>, agent: &str) -> String {
    let place = if place.is_empty() { String::new() } else { format!("{place}: ") };
    name.map_or_else(|| format!("{place}{agent}"), |name| format!("{place}{name} ({agent})"))
}

pub(super) fn text(steps: &[Step]) -> String {
    let lines = arrange(steps.iter().map(|step| (StepRecord::from(step), step)).collect(), |(record, _)| &record.path);
    let (mut text, mut is_cut_short, mut hidden_below) = (String::new(), Vec::new(), usize::MAX);
    for (index, Line { depth, place, item: (_, step) }) in lines.iter().enumerate() {
        let has_failed = matches!(step.outcome, Outcome::Failed(_));
        is_cut_short.truncate(*depth);
        // Under a failed concurrent node, only failed branches are shown: which others had finished depends on timing.
        if *depth > hidden_below || is_cut_short.last() == Some(&true) && !has_failed {
            hidden_below = hidden_below.min(*depth);
            continue;
        }
        hidden_below = usize::MAX;
        is_cut_short.push(has_failed && ["parallel", "forEach", "dag"].contains(&step.id.agent()));
        let indent = "  ".repeat(*depth);
        let is_parent = lines.get(index + 1).is_some_and(|next| next.depth > *depth);
        let _ = writeln!(
            text,
            "{indent}{}{}",
            label(place, step.id.name(), step.id.agent()),
            ending(&step.outcome, if is_parent && *depth > 0 { 60 } else { 400 })
        );
        for tool in &step.tools {
            let _ = writeln!(
                text,
                "{indent}  tool {} {}{}",
                tool.name,
                excerpt(&tool.arguments.to_string(), 200),
                ending(&tool.result, 200)
            );
        }
    }
    text
}

/// An outcome in one line of about `width` characters.
pub(crate) fn ending(outcome: &Outcome, width: usize) -> String {
    match outcome {
        Outcome::Value(value) => format!(" → {}", excerpt(&format!("{value:?}"), width)),
        Outcome::Skipped => " skipped".into(),
        Outcome::Failed(cause) => format!(" failed: {}", excerpt(&cause.replace('\n', " "), width)),
        Outcome::Waiting => " waiting".into(),
    }
}
