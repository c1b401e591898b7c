//! Measures, wraps and writes as SVG the caption of a node: its icon, title, detail, tags and run summary.

use std::fmt::Write;

use super::figure::Figure;
use super::theme::{AMBER, GREY, INK, MUTED, PAPER};

const PADDING: f64 = 10.0;
/// Where the title starts, after the icon.
const INDENT: f64 = 37.0;
pub(super) const LINE_HEIGHT: f64 = 15.0;

#[derive(Clone, Copy)]
pub(super) struct Font {
    size: f64,
    is_bold: bool,
}

const TITLE: Font = Font { size: 13.0, is_bold: true };
const FACTS: Font = Font { size: 11.0, is_bold: true };
pub(super) const BODY: Font = Font { size: 11.5, is_bold: false };
const SMALL: Font = Font { size: 10.5, is_bold: false };

/// The widths of printable ASCII characters, in hundredths of the font size. Liberation Sans, Arial and Helvetica share
/// them.
const ADVANCES: [u8; 95] = [
    28, 28, 35, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56, 56, 56, 28, 28, 58,
    58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78, 67, 78, 72, 67, 61, 72, 67, 94, 67,
    67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56, 56, 22, 22, 50, 22, 83, 56, 56, 56, 56, 33, 50, 28, 56,
    50, 72, 50, 50, 50, 33, 26, 33, 58,
];

impl Font {
    pub fn width(self, text: &str) -> f64 {
        let advance = |character: char| match character {
            ' '..='~' => ADVANCES[character as usize - 32],
            '·' => 30,
            ..'\u{1100}' => 64,
            _ => 100,
        };
        let ems = text.chars().map(|character| f64::from(advance(character))).sum::<f64>() / 100.0;
        (ems * self.size * if self.is_bold { 1.1 } else { 1.0 }).ceil()
    }

    /// Wraps `text` into at most `max` lines of `width`, ending with an ellipsis if it does not fit.
    pub fn wrap(self, mut text: &str, width: f64, max: usize) -> Vec<String> {
        let mut lines = Vec::new();
        while !text.is_empty() && lines.len() < max {
            let is_last = lines.len() + 1 == max;
            let room = width - if is_last { self.size } else { 0.0 };
            let ends = text.char_indices().map(|(end, _)| end).skip(1);
            let fitting = ends.take_while(|end| self.width(&text[..*end]) <= room).last();
            let Some(end) = fitting.filter(|_| self.width(text) > width) else {
                lines.push(text.into());
                break;
            };
            let space = if text[end..].starts_with(' ') { Some(end) } else { text[..end].rfind(' ') };
            let (line, rest) = text.split_at(space.filter(|space| *space > end / 2).unwrap_or(end));
            lines.push(format!("{line}{}", if is_last { "…" } else { "" }));
            text = rest.trim_start();
        }
        lines
    }

    fn fit(self, text: &str, width: f64) -> String {
        self.wrap(text, width, 1).concat()
    }

    /// An SVG `<text>` element whose baseline starts at `x`, `y`.
    pub fn text(self, class: &str, text: &str, x: f64, y: f64, fill: &str) -> String {
        let (size, weight, text) = (self.size, if self.is_bold { r#" font-weight="bold""# } else { "" }, escape(text));
        format!(r#"<text class="{class}" x="{x}" y="{y}" font-size="{size}"{weight} fill="{fill}">{text}</text>"#)
            + "\n"
    }
}

pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// A caption's SVG and size. Its top left corner is at the origin.
pub(super) struct Caption {
    pub svg: String,
    pub width: f64,
    pub height: f64,
}

impl Caption {
    /// Lays out the caption of `figure` to fit the width `max`.
    pub fn new(figure: &Figure, max: f64) -> Self {
        let (hue, is_frame, room) = (figure.hue(), !figure.parts.is_empty(), max - 2.0 * PADDING);
        let (top, icon) = (if is_frame { 5.0 } else { 8.0 }, figure.icon());
        let mut svg = format!(
            r#"<g class="icon" transform="translate({PADDING} {top})"><rect width="20" height="20" rx="5" fill="{}"/><path transform="translate(4 4)" d="{icon}" fill="none" stroke="{}" stroke-width="1.4"/></g>"#,
            if is_frame { PAPER } else { hue.tint },
            hue.strong
        ) + "\n";
        let mut caption = Self { svg: String::new(), width: 0.0, height: top + 20.0 };
        let title = TITLE.fit(figure.title(), max - INDENT - PADDING);
        svg += &TITLE.text("title", &title, INDENT, top + 14.5, if is_frame { hue.strong } else { INK });
        caption.width = INDENT + TITLE.width(&title);
        let mut beside = |text: &str, font: Font| {
            let x = caption.width + 7.0;
            let fits = x + font.width(text) <= max - PADDING;
            if fits && !text.is_empty() {
                svg += &font.text("detail", text, x, top + 14.5, MUTED);
                caption.width = x + font.width(text);
            }
            fits
        };
        let agent = if figure.title() == figure.agent { "" } else { &figure.agent };
        let agent_below = Some(agent).filter(|agent| !beside(agent, SMALL)).map(|agent| SMALL.fit(agent, room));
        let inline = if agent.is_empty() { figure.detail.clone() } else { format!("· {}", figure.detail) };
        let is_inline = is_frame && agent_below.is_none() && !figure.detail.is_empty() && beside(&inline, SMALL);
        let detail = if is_inline { "" } else { &figure.detail };
        caption.svg = svg;
        agent_below.iter().for_each(|agent| caption.line("detail", agent, SMALL, MUTED));
        BODY.wrap(detail, room, 2).iter().for_each(|line| caption.line("detail", line, BODY, MUTED));
        caption.tags(figure, room);
        for line in FACTS.wrap(&figure.visit.summary(), room, 2) {
            caption.line("facts", &line, FACTS, figure.status_hue().unwrap_or(GREY).strong);
        }
        Self { width: caption.width + PADDING + 2.0, height: caption.height + top, ..caption }
    }

    fn line(&mut self, class: &str, text: &str, font: Font, fill: &str) {
        self.svg += &font.text(class, text, PADDING, self.height + 13.0, fill);
        (self.width, self.height) = (self.width.max(PADDING + font.width(text)), self.height + LINE_HEIGHT);
    }

    fn tags(&mut self, figure: &Figure, room: f64) {
        let mut x = f64::INFINITY;
        for tag in &figure.tags {
            let text = SMALL.fit(&tag.text, room - 12.0);
            let (width, hue) = (SMALL.width(&text) + 12.0, if tag.needs_person { AMBER } else { GREY });
            if x + width > PADDING + room {
                (x, self.height) = (PADDING, self.height + 21.0);
            }
            let (y, fill) =
                (self.height - 16.0, if figure.parts.is_empty() || tag.needs_person { hue.tint } else { PAPER });
            let _ = write!(
                self.svg,
                r#"<rect class="tag" x="{x}" y="{y}" width="{width}" height="16" rx="8" fill="{fill}"/>"#
            );
            self.svg += &SMALL.text("tag", &text, x + 6.0, y + 11.5, hue.strong);
            self.width = self.width.max(x + width);
            x += width + 4.0;
        }
    }
}
