//! Draws flows and runs as text, SVG, PNG, Mermaid or DOT. `outline` turns a checked flow into a `Figure`, `mark`
//! adds what a run did, and each format is written from the figure.

mod arrows;
mod calls;
mod caption;
mod diagram;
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
pub use diagram::Diagram;
