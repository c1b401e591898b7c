//! [`Diagram`], the public face of this folder.

use super::figure::Figure;
use super::outline::outline;
use super::visits::mark;
use crate::check::Checked;
use crate::check::tree::Step;
use crate::run::Trace;
use crate::source::{Diagnostic, Diagnostics};

/// A picture of a flow, as `nestflow graph` draws it. Get one from [`Checked::diagram`].
pub struct Diagram(Figure);

impl Checked {
    /// A picture of this flow.
    pub fn diagram(&self) -> Diagram {
        Diagram::of(&self.root)
    }
}

impl Diagram {
    pub(crate) fn of(root: &Step) -> Self {
        Self(outline(root))
    }

    /// Adds what a run of the flow did: each node's status, time and cost, and the arrows that it followed.
    pub fn with_run(mut self, trace: &Trace) -> Self {
        mark(&mut self.0, trace);
        self
    }

    /// An indented tree, for a terminal.
    pub fn to_text(&self) -> String {
        self.0.to_text()
    }

    /// A Mermaid flowchart, for Markdown.
    pub fn to_mermaid(&self) -> String {
        self.0.to_mermaid()
    }

    /// A graph in Graphviz's DOT language.
    pub fn to_dot(&self) -> String {
        self.0.to_dot()
    }

    /// An SVG image, in which each node is a `<g class="node" data-path="…">`. It fails if the flow is too large.
    pub fn to_svg(&self) -> Result<String, Diagnostics> {
        self.0.to_svg().map_err(|cause| Diagnostic::error(cause).into())
    }

    /// A PNG image. It fails if the flow is too large.
    #[cfg(feature = "pictures")]
    pub fn to_png(&self) -> Result<Vec<u8>, Diagnostics> {
        self.0.to_png().map_err(|cause| Diagnostic::error(cause).into())
    }
}
