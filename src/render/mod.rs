//! Flows and runs, drawn. An [`outline`] says what to show, and each format is written from that.

mod arrows;
mod calls;
mod caption;
mod figure;
mod layout;
mod outline;
#[cfg(feature = "pictures")]
mod png;
mod svg;
mod text;
mod theme;
mod visits;
mod wiring;

pub(crate) use calls::max_calls;
pub(crate) use figure::Figure;
pub(crate) use outline::outline;
pub(crate) use visits::mark;

/// A flow as SVG, or the limit that it is over. Each node is a `<g class="node" data-path="…">`.
#[cfg(feature = "server")]
pub(crate) fn svg(root: &crate::check::tree::Step) -> Result<String, String> {
    outline(root).to_svg()
}
