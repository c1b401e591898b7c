//! The colours and icons of diagrams, for each kind of node and each status of a run.

use super::figure::{Figure, Kind, Status};

pub(super) const INK: &str = "#1e293b";
pub(super) const MUTED: &str = "#5b6b82";
pub(super) const LINE: &str = "#8794a8";
pub(super) const FAINT: &str = "#d5dbe5";
pub(super) const PAPER: &str = "#ffffff";

/// Four shades of one hue, darkest first: for text and icons, borders, fills, and the backgrounds of frames.
#[derive(Clone, Copy)]
pub(super) struct Colour {
    pub strong: &'static str,
    pub edge: &'static str,
    pub tint: &'static str,
    pub wash: &'static str,
}

const fn hue(strong: &'static str, edge: &'static str, tint: &'static str, wash: &'static str) -> Colour {
    Colour { strong, edge, tint, wash }
}

pub(super) const GREY: Colour = hue("#475569", "#c3ccd9", "#edf1f6", "#fafbfd");
pub(super) const AMBER: Colour = hue("#a34a08", "#f0c060", "#fef1cf", "#fffcf3");
const INDIGO: Colour = hue("#4f46e5", "#aeb6f7", "#e7eaff", "#f9faff");
const TEAL: Colour = hue("#0f766e", "#86d3c8", "#d9f5f0", "#f6fdfb");
const BLUE: Colour = hue("#0369a1", "#9ccfee", "#e0f1fc", "#f7fbfe");
const VIOLET: Colour = hue("#7e30c8", "#d0b4f2", "#f1e8fd", "#fcfaff");
const ROSE: Colour = hue("#b4246a", "#f0b0cf", "#fce8f2", "#fffafc");
const GREEN: Colour = hue("#15773a", "#6cc58d", "#dcf6e5", "#f7fdf9");
const RED: Colour = hue("#c02020", "#ee8888", "#fde4e4", "#fff8f8");

impl Figure {
    pub(super) fn hue(&self) -> Colour {
        match self.kind {
            Kind::Model => INDIGO,
            Kind::Function => TEAL,
            Kind::Person => AMBER,
            Kind::Unknown => RED,
            Kind::Concurrent | Kind::Dag => BLUE,
            Kind::Choice | Kind::Judge => VIOLET,
            Kind::Loop | Kind::Graph | Kind::Hub => ROSE,
            Kind::Value | Kind::Sequence | Kind::Fallback | Kind::Nested => GREY,
        }
    }

    /// The colour of the node's status, if a run is shown.
    pub(super) fn status_hue(&self) -> Option<Colour> {
        self.visit.status.map(|status| match status {
            Status::Succeeded => GREEN,
            Status::Failed => RED,
            Status::Waiting | Status::Unfinished => AMBER,
            Status::Skipped | Status::Unreached => GREY,
        })
    }

    /// The icon for the node's kind, as SVG path data in a square of 12 by 12.
    pub(super) fn icon(&self) -> &'static str {
        match self.kind {
            Kind::Model => "M6 .5Q6.6 5.4 11.5 6Q6.6 6.6 6 11.5Q5.4 6.6 .5 6Q5.4 5.4 6 .5Z",
            Kind::Function => "M1.5 2.5L5 6L1.5 9.5M6.5 10H11",
            Kind::Person => "M8.3 3.3a2.3 2.3 0 1 0-4.6 0a2.3 2.3 0 1 0 4.6 0M1.5 11.3a4.5 3.8 0 0 1 9 0",
            Kind::Value => "M2 4H10M2 8H10",
            Kind::Judge => "M1.5 6.5L4.5 9.5L10.5 2.5",
            Kind::Unknown => "M3.5 3.5a2.5 2.5 0 1 1 3.5 2.3Q6 6.3 6 7.7M6 10.7V10.8",
            Kind::Hub => "M1 3.5H11L8.5 1M11 8.5H1L3.5 11",
            Kind::Sequence | Kind::Fallback => "M6 1V11M2.5 7.5L6 11L9.5 7.5",
            Kind::Concurrent => "M2 1.5V10.5M6 1.5V10.5M10 1.5V10.5",
            Kind::Dag => "M1.5 1L6 6.5L10.5 1M6 6.5V11.5",
            Kind::Choice => "M6 .7L11.3 6L6 11.3L.7 6Z",
            Kind::Loop | Kind::Graph => "M10.6 7A4.7 4.7 0 1 1 10 3.6M10.6 .8V4H7.4",
            Kind::Nested => "M1 1H11V11H1ZM4.5 4.5H7.5V7.5H4.5Z",
        }
    }
}
