//! What there is to show of a flow, in any format.

use std::time::Duration;

use crate::data::text::{duration, inert};
use crate::model::Usage;

/// A node, or an arrangement of nodes. Its texts are single lines of bounded length.
#[derive(Default)]
pub(crate) struct Figure {
    /// Without loop counters. Empty for what is no node.
    pub(super) path: String,
    pub(super) kind: Kind,
    pub(super) agent: String,
    pub(super) name: Option<String>,
    /// Its description, or else its instruction or what steers it.
    pub(super) detail: String,
    /// Its wrappers and tools.
    pub(super) tags: Vec<Tag>,
    pub(super) parts: Vec<Figure>,
    pub(super) links: Vec<Link>,
    pub(super) visit: Visit,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    Model,
    Function,
    AskPerson,
    #[default]
    Value,
    Judge,
    /// What the checker could not resolve.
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
    /// Whether a run went along it; `None` if no run is shown.
    pub is_taken: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum End {
    Start,
    Part(usize),
    Finish,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    /// There and back.
    Mutual,
    /// After a failure.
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

/// Where a node ran more than once, the last of these that applies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Status {
    Unreached,
    Skipped,
    Failed,
    Succeeded,
    /// It began, and was cancelled or still runs.
    Unfinished,
    Waiting,
}

impl Figure {
    pub(super) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.agent)
    }

    /// `draft (writer)`
    pub(super) fn label(&self) -> String {
        match &self.name {
            Some(name) if *name != self.agent => format!("{name} ({})", self.agent),
            _ => self.agent.clone(),
        }
    }

    /// Whether its parts are drawn with no frame, because it has nothing of its own to say.
    pub(super) fn is_bare(&self) -> bool {
        let is_silent = self.name.is_none() && self.detail.is_empty() && self.tags.is_empty();
        let has_totals = self.path == "/flow" && self.visit.status.is_some();
        matches!(self.kind, Kind::Sequence | Kind::Fallback) && is_silent && !has_totals && !self.parts.is_empty()
    }

    pub(super) fn tag_line(&self) -> String {
        self.tags.iter().map(|tag| &*tag.text).collect::<Vec<_>>().join(" · ")
    }

    /// How many figures this is.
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

    /// `3 runs · 1.2 s · 4 calls · $0.0021`; empty where there is nothing to tell.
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

/// The start of `text`, as one line that holds nothing a terminal would obey or XML forbids.
pub(super) fn one_line(text: &str) -> String {
    let start = crate::data::text::excerpt(text.trim(), 160);
    inert(&start.split_whitespace().collect::<Vec<_>>().join(" ")).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
