//! Defines `Path`, the stable name of one execution of a node or of one effect.

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};

/// A place in a run, such as `/flow/input/2[item 7]/attempt 1`: the same in every run of the flow.
///
/// It is rendered only when it is displayed.
#[derive(Clone)]
pub struct Path(Arc<Link>);

struct Link {
    parent: Option<Path>,
    segment: Segment,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Segment {
    /// `/judge`
    Field(&'static str),
    /// `/input/2`
    Index(&'static str, usize),
    /// `[item 7]`: one of several executions at once.
    Each(&'static str, usize),
    /// `/attempt 1`: one of several executions in turn.
    Turn(&'static str, usize),
}

impl Path {
    /// `/flow`, or `[row 7]/flow` in a batch.
    pub(crate) fn root(row: Option<usize>) -> Self {
        let start = |segment| Self(Arc::new(Link { parent: None, segment }));
        row.map_or_else(|| start(Segment::Field("flow")), |row| start(Segment::Each("row", row)).field("flow"))
    }

    pub(crate) fn join(&self, segment: Segment) -> Self {
        Self(Arc::new(Link { parent: Some(self.clone()), segment }))
    }

    pub(crate) fn field(&self, name: &'static str) -> Self {
        self.join(Segment::Field(name))
    }

    /// The node at `index` of `input`.
    pub(crate) fn child(&self, index: usize) -> Self {
        self.join(Segment::Index("input", index))
    }

    /// The path's item, sample and attempt numbers, without its position. They keep equal requests distinct in keys.
    pub(crate) fn ordinals(&self) -> Vec<(&'static str, usize)> {
        let counter = |path: &Self| match path.0.segment {
            // A first attempt is left out, so that adding a wrapper such as `retry` does not change a node's keys.
            Segment::Each("row", _) | Segment::Turn(_, 1) | Segment::Field(_) | Segment::Index(..) => None,
            Segment::Each(name, number) | Segment::Turn(name, number) => Some((name, number)),
        };
        self.ancestors().filter_map(counter).collect()
    }

    /// The row's number, if this is the path of the whole flow in one row of a batch.
    pub(crate) fn row_of_root(&self) -> Option<usize> {
        if let Segment::Each("row", row) = self.0.parent.as_ref()?.0.segment { Some(row) } else { None }
    }

    pub(crate) fn is_of_row(&self) -> bool {
        self.ancestors().any(|path| matches!(path.0.segment, Segment::Each("row", _)))
    }

    /// Whether this is `other`, or beneath it. Both must be of one run.
    pub fn is_within(&self, other: &Self) -> bool {
        self.ancestors().any(|path| Arc::ptr_eq(&path.0, &other.0))
    }

    fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |path| path.0.parent.as_ref())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ancestors().collect::<Vec<_>>().iter().rev().try_for_each(|path| path.0.segment.fmt(f))
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, "/{name}"),
            Self::Index(name, index) => write!(f, "/{name}/{index}"),
            Self::Each(name, number) => write!(f, "[{name} {number}]"),
            Self::Turn(name, number) => write!(f, "/{name} {number}"),
        }
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Path {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
