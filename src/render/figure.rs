//! [`Figure`], the description of a diagram that every format is written from: nodes, arrows and a run's results.

use std::time::Duration;

use crate::data::text::{duration, escape_controls};
use crate::model::Usage;

/// One node of a diagram, with the nodes and arrows inside it. Its texts are single lines of bounded length.
#[derive(Default)]
pub(crate) struct Figure {
    /// The node's path, without loop counters. It is empty for a figure that is not a node of the flow, such as a hub.
    pub(super) path: String,
    pub(super) kind: Kind,
    pub(super) agent: String,
    pub(super) name: Option<String>,
    /// The node's description, or else its instruction or its main setting.
    pub(super) detail: String,
    /// The node's wrappers and tools.
    pub(super) tags: Vec<Tag>,
    pub(super) parts: Vec<Figure>,
    pub(super) links: Vec<Link>,
    pub(super) visit: Visit,
}

/// The category of a figure, which decides its colour, its icon and how its arrows are treated.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    Model,
    Function,
    Person,
    #[default]
    Value,
    Judge,
    /// A node that the checker could not resolve.
    Unknown,
    /// Where a swarm's hand-offs meet.
    Hub,
    Sequence,
    /// A node and its `fallback`.
    Fallback,
    Concurrent,
    Dag,
    Choice,
    Loop,
    Graph,
    Nested,
}

/// A short badge on a node, such as `retry 3`.
pub(super) struct Tag {
    pub text: String,
    pub needs_person: bool,
}

/// An arrow within a figure.
pub(super) struct Link {
    pub from: End,
    pub to: End,
    pub label: String,
    pub style: Style,
    /// Whether the run followed this arrow; `None` if no run is shown.
    pub is_taken: Option<bool>,
}

/// One end of an arrow: the figure's entry, one of its parts by index, or its exit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum End {
    Start,
    Part(usize),
    Finish,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    /// An arrow with a head at both ends.
    Mutual,
    /// An arrow that is followed after a failure.
    Dashed,
}

/// What a run did at a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    /// `None` if no run is shown.
    pub status: Option<Status>,
    pub runs: u64,
    pub failures: u64,
    pub time: Duration,
    pub usage: Usage,
}

/// How a run left a node. If the node ran more than once, it gets the latest variant in this list that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Unreached,
    Skipped,
    Failed,
    Succeeded,
    /// The node began, and was cancelled or is still running.
    Unfinished,
    Waiting,
}

impl Figure {
    pub(super) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.agent)
    }

    /// The node's name and agent, as in `draft (writer)`, or the agent alone if it has no other name.
    pub(super) fn label(&self) -> String {
        match &self.name {
            Some(name) if *name != self.agent => format!("{name} ({})", self.agent),
            _ => self.agent.clone(),
        }
    }

    /// Whether the parts are drawn without a frame: in a sequence or fallback that has no name, detail, tags or totals
    /// to show.
    pub(super) fn is_bare(&self) -> bool {
        let is_silent = self.name.is_none() && self.detail.is_empty() && self.tags.is_empty();
        let has_totals = self.path == "/flow" && self.visit.status.is_some();
        matches!(self.kind, Kind::Sequence | Kind::Fallback) && is_silent && !has_totals && !self.parts.is_empty()
    }

    pub(super) fn tag_line(&self) -> String {
        self.tags.iter().map(|tag| &*tag.text).collect::<Vec<_>>().join(" · ")
    }

    /// The number of figures in this one, itself included.
    pub(super) fn size(&self) -> usize {
        1 + self.parts.iter().map(Self::size).sum::<usize>()
    }
}

impl Link {
    pub fn new(from: End, to: End) -> Self {
        Self { from, to, label: String::new(), style: Style::Plain, is_taken: None }
    }

    pub fn labelled(self, label: &str) -> Self {
        Self { label: one_line(label), ..self }
    }
}

impl Visit {
    pub fn has_begun(&self) -> bool {
        self.status > Some(Status::Skipped)
    }

    /// A line such as `3 runs · 1.2 s · 4 calls · $0.0021`. It is empty if there is nothing to report.
    pub fn summary(&self) -> String {
        let status = match self.status {
            Some(Status::Skipped) => return "skipped".into(),
            Some(Status::Failed) => Some("failed".into()),
            Some(Status::Unfinished) => Some("unfinished".into()),
            Some(Status::Waiting) => Some("waiting".into()),
            _ => (self.failures > 0).then(|| format!("{} failed", self.failures)),
        };
        let Self { runs, time, usage, .. } = *self;
        let facts = [
            (runs > 1).then(|| format!("{runs} runs")),
            status,
            (runs > 0 && !time.is_zero()).then(|| duration(time)),
            (usage.calls > runs).then(|| crate::data::text::count(usage.calls, "call")),
            (usage.calls > 0).then(|| usage.cost().unwrap_or_else(|| format!("{} tokens", usage.tokens()))),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// The start of `text` as one line, without terminal control characters or characters that XML forbids.
pub(super) fn one_line(text: &str) -> String {
    let start = crate::data::text::excerpt(text.trim(), 160);
    escape_controls(&start.split_whitespace().collect::<Vec<_>>().join(" "))
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
