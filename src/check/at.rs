//! Where the checker is.

use std::sync::Arc;

use super::names::Names;
use crate::flow::Path;
use crate::source::{Origin, Place};

/// A place in a flow, and what holds there.
#[derive(Clone)]
pub(super) struct At {
    pub path: Path,
    pub origin: Origin,
    /// Keys between `origin` and the fields that are checked, for a definition.
    pub within: Option<Arc<str>>,
    pub names: Arc<Names>,
    pub depth: usize,
    pub has: Has,
    /// How many graphs and folds around it have a state of their own, in any file.
    pub states: usize,
    /// What could run a function here a second time.
    pub rerun_by: Option<&'static str>,
    /// Whether a failure here is handled, or this may not run at all.
    pub is_optional: bool,
    /// Whether a budget in dollars covers it.
    pub is_priced: bool,
}

/// The names that only some places have.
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

    /// Inside a node that, if `is_own`, has a state of its own.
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
