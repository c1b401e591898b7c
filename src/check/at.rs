//! Tracks the checker's location in a flow, and the names and conditions that apply there.

use std::sync::Arc;

use super::names::Names;
use crate::flow::Path;
use crate::source::{Origin, Place};

/// A location in a flow, with the names in scope and what the enclosing nodes imply.
#[derive(Clone)]
pub(super) struct At {
    pub path: Path,
    pub origin: Origin,
    /// Inside a definition, the keys from `origin` to the fields being checked, such as `agents/writer`.
    pub within: Option<Arc<str>>,
    pub names: Arc<Names>,
    pub depth: usize,
    pub has: Has,
    /// How many enclosing `graph` and `forEach` nodes have their own `state`, counted across files.
    pub states: usize,
    /// The enclosing construct, such as `retry`, that could run a function here twice. It is named in a warning.
    pub rerun_by: Option<&'static str>,
    /// Whether the flow can succeed without this node: its failure is handled, or it may not run at all.
    pub is_optional: bool,
    /// Whether a budget in dollars covers this node, so that its models need a known price.
    pub is_priced: bool,
}

/// Which of the variables that exist only inside certain nodes are in scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Has {
    pub item: bool,
    pub attempt: bool,
    pub output: bool,
    pub state: bool,
    /// Whether `state` is only a copy, as it is for a role whose used flow has a state of its own.
    pub copied_state: bool,
    pub error: bool,
}

impl At {
    pub fn place(&self, field: &str) -> Place {
        let field = self
            .within
            .as_ref()
            .map_or(field.into(), |within| format!("{within}/{field}").trim_end_matches('/').into());
        let path = if self.within.is_some() { "the definition ".into() } else { self.path.to_string() };
        Place::Field { origin: self.origin.clone(), path, field, word: None }
    }

    /// The location inside a `graph` or a `forEach`. `is_own` says that the node has its own `state`.
    pub fn with_state(&self, is_own: bool) -> Self {
        let has = Has { state: true, copied_state: false, ..self.has };
        if is_own { Self { has, states: self.states + 1, ..self.clone() } } else { self.clone() }
    }

    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }
}
