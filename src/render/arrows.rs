//! Writes the SVG for arrows and their labels, along the routes that the layout chose.

use std::fmt::Write;

use super::caption::{BODY, LINE_HEIGHT};
use super::figure::{End, Link, Style};
use super::layout::{ArrowPath, Point};
use super::theme::{FAINT, INK, LINE, MUTED, PAPER};

/// The SVG for one arrow. `arrival` and `departure` are used only by a loop: they are where it meets its parts' sides.
pub(super) fn arrow(link: &Link, way: &ArrowPath, [arrival, departure]: [Point; 2]) -> String {
    let ((first_x, top, _), (last_x, bottom, _)) = (way.segments[0], way.segments[way.segments.len() - 1]);
    let (side, is_loop) = (way.side, way.side != 0.0);
    let (bend, head) = (6.0 * side, 7.0 * side);
    if top == bottom && !is_loop {
        return String::new();
    }
    let has_head = link.to != End::Finish;
    let mut line = match is_loop {
        true => format!("M{} {}H{}q{bend} 0 {bend} 6", arrival.0 + head, arrival.1, first_x - bend),
        false => format!("M{first_x} {top}"),
    };
    let count = way.segments.len() - usize::from(link.from == link.to);
    for (index, pair) in way.segments[..count].windows(2).enumerate() {
        let ((x, _, mut from), (next_x, mut to, _)) = (pair[0], pair[1]);
        // Leave a straight piece at each end that has an arrowhead.
        from += if index == 0 && link.style == Style::Mutual { 7.0 } else { 0.0 };
        to -= if index + 2 == count && has_head && !is_loop { 7.0 } else { 0.0 };
        let middle = (from + to) / 2.0;
        let _ = match x == next_x {
            true => write!(line, "V{to}"),
            false => write!(line, "V{from}C{x} {middle} {next_x} {middle} {next_x} {to}"),
        };
    }
    let mut heads = String::new();
    if is_loop {
        let _ = write!(line, "V{}q0 6 {} 6H{}", departure.1 - 6.0, -bend, departure.0);
        let _ = write!(heads, "M{} {}l{head}-4v8z", arrival.0 + side, arrival.1);
    } else if has_head {
        let _ = write!(heads, "M{last_x} {}l-4-7h8z", bottom - 1.0);
    }
    if link.style == Style::Mutual {
        let _ = match is_loop {
            true => write!(heads, "M{} {}l{head}-4v8z", departure.0 + side, departure.1),
            false => write!(heads, "M{first_x} {}l-4 7h8z", top + 1.0),
        };
    }
    let colour = link.is_taken.map_or(LINE, |is_taken| if is_taken { MUTED } else { FAINT });
    let dashes = if link.style == Style::Dashed { r#" stroke-dasharray="3 4""# } else { "" };
    let heads = if heads.is_empty() { heads } else { format!(r#"<path class="head" d="{heads}" fill="{colour}"/>"#) };
    format!(
        "<path class=\"link\" d=\"{line}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"1.5\"{dashes}/>{heads}\n"
    )
}

pub(super) fn label_size(lines: &[String]) -> Point {
    let widest = lines.iter().map(|line| BODY.width(line) + 14.0).fold(0.0, f64::max);
    (widest, if lines.is_empty() { 0.0 } else { lines.len() as f64 * LINE_HEIGHT + 5.0 })
}

pub(super) fn label(link: &Link, lines: &[String], (x, y): Point) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let ((width, height), ink) = (label_size(lines), if link.is_taken == Some(false) { LINE } else { INK });
    let (left, top) = (x - width / 2.0, y - height / 2.0);
    let pill = format!(
        r#"<rect class="label" x="{left}" y="{top}" width="{width}" height="{height}" rx="10" fill="{PAPER}" stroke="{FAINT}"/>"#
    );
    let lines = lines.iter().zip(0..).map(|(line, index)| {
        BODY.text("label", line, x - BODY.width(line) / 2.0, top + 14.0 + f64::from(index) * LINE_HEIGHT, ink)
    });
    [pill].into_iter().chain(lines).collect()
}
