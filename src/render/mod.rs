//! Draws flows and runs as text, SVG, PNG, Mermaid or DOT. [`outline`] turns a checked flow into a [`Figure`], [`mark`]
//! adds what a run did, and each format is written from the figure.

mod arrows;
mod calls;
mod caption;
mod figure;
mod layout;
mod mermaid_dot;
mod outline;
#[cfg(feature = "pictures")]
mod png;
mod svg;
mod text;
mod theme;
mod visits;

pub(crate) use calls::max_calls;
pub(crate) use figure::Figure;
pub(crate) use outline::outline;
pub(crate) use visits::mark;

/// Draws a flow as SVG, or fails if it is too large. Each node is a `<g class="node" data-path="…">`.
#[cfg(feature = "server")]
pub(crate) fn svg(root: &crate::check::tree::Step) -> Result<String, String> {
    outline(root).to_svg()
}
