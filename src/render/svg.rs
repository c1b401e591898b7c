//! Writes a figure as SVG: a card for each leaf node, a frame around each node that has parts, and arrows.
//!
//! The SVG has no script, style sheet or ids, so a page can embed it and restyle it.

use super::arrows::{arrow, label, label_size};
use super::caption::{BODY, Caption, escape};
use super::figure::{End, Figure, Kind};
use super::layout::{Extent, Layout, Point, lay_out};
use super::theme::{FAINT, PAPER};
use crate::limits::{PICTURE_NODES, with_stack};

const CARD_WIDTH: f64 = 216.0;
const LABEL_WIDTH: f64 = 150.0;
const PADDING: f64 = 16.0;

/// The SVG and size of one figure. The origin is the point where arrows enter it.
struct Drawing {
    svg: String,
    extent: Extent,
    /// Where loops arrive, and where they leave.
    ports: [Port; 2],
}

/// Where a loop can attach to a box: a `y`, and the `x` of the box's left and right sides.
#[derive(Clone, Copy, Default)]
struct Port {
    left: f64,
    right: f64,
    y: f64,
}

impl Drawing {
    fn boxed(svg: String, extent: Extent, heights: [f64; 2]) -> Self {
        Self { svg, extent, ports: heights.map(|y| Port { left: -extent.left, right: extent.right, y }) }
    }
}

impl Figure {
    /// Fails if the figure has too many nodes or arrow segments for a picture.
    pub fn to_svg(&self) -> Result<String, String> {
        let too_large =
            |cause| format!("this flow is too large for a picture: {cause}; text, Mermaid and DOT have no limit");
        if self.size() > PICTURE_NODES {
            return Err(too_large(format!("it has more than the limit of {PICTURE_NODES} nodes")));
        }
        let Drawing { svg, extent, .. } = self.draw(&mut 0).map_err(too_large)?;
        let (width, height) = (extent.left + extent.right + 2.0 * PADDING, extent.height + 2.0 * PADDING);
        Ok(format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="'Liberation Sans', Arimo, Arial, Helvetica, sans-serif" stroke-linecap="round" stroke-linejoin="round">
<rect class="paper" width="{width}" height="{height}" fill="{PAPER}"/>
{}</svg>
"#,
            moved(&svg, (extent.left + PADDING, PADDING))
        ))
    }

    fn draw(&self, segments: &mut usize) -> Result<Drawing, String> {
        let mut drawing = match () {
            _ if self.parts.is_empty() => self.card(),
            _ if self.is_bare() => with_stack(|| self.contents(segments))?,
            _ => self.frame(with_stack(|| self.contents(segments))?),
        };
        if !self.path.is_empty() {
            let word = |word: &dyn std::fmt::Debug| format!("{word:?}").to_lowercase();
            let status = self.visit.status.map(|status| format!(r#" data-status="{}""#, word(&status)));
            let (path, kind, status) = (&self.path, word(&self.kind), status.unwrap_or_default());
            drawing.svg =
                format!("<g class=\"node\" data-path=\"{path}\" data-kind=\"{kind}\"{status}>\n{}</g>\n", drawing.svg);
        }
        Ok(drawing)
    }

    fn card(&self) -> Drawing {
        let Caption { svg, width, height } = Caption::new(self, CARD_WIDTH);
        let half = (width.max(110.0) / 2.0).ceil();
        let (extent, edge) = (Extent { left: half, right: half, height }, self.status_hue().unwrap_or(self.hue()).edge);
        let svg = self.shape(extent, PAPER, edge) + &self.dimmed(&svg, half);
        Drawing::boxed(svg, extent, [-7.0, 7.0].map(|offset| (height / 2.0).floor() + offset))
    }

    fn frame(&self, contents: Drawing) -> Drawing {
        let (hue, inner) = (self.hue(), contents.extent);
        let caption = Caption::new(self, (inner.left + inner.right + 2.0 * PADDING).max(CARD_WIDTH + 2.0 * PADDING));
        let extra = PADDING.max(((caption.width - inner.left - inner.right) / 2.0).ceil());
        let extent =
            Extent { left: inner.left + extra, right: inner.right + extra, height: caption.height + inner.height };
        let (left, right, band) = (0.75 - extent.left, extent.right - 0.75, caption.height);
        let (wash, tint, edge) = if self.is_dim() { (PAPER, "#f6f8fa", FAINT) } else { (hue.wash, hue.tint, hue.edge) };
        let heading = format!(
            "<path class=\"band\" d=\"M{left} {band}V9q0-8.25 8.25-8.25H{}q8.25 0 8.25 8.25V{band}Z\" fill=\"{tint}\"/>\n",
            right - 8.25
        );
        let svg = self.shape(extent, wash, edge)
            + &heading
            + &self.dimmed(&caption.svg, extent.left)
            + &moved(&contents.svg, (0.0, band));
        Drawing::boxed(svg, extent, [15.0, extent.height - 15.0])
    }

    /// The figure's box, with its label, detail and tags as a tooltip.
    fn shape(&self, Extent { left, right, height }: Extent, fill: &str, stroke: &str) -> String {
        let words = [self.label(), self.detail.clone(), self.tag_line()].into_iter().filter(|words| !words.is_empty());
        format!(
            "<title>{}</title><rect class=\"box\" x=\"-{left}\" width=\"{}\" height=\"{height}\" rx=\"9\" fill=\"{fill}\" stroke=\"{}\" stroke-width=\"1.5\"/>\n",
            escape(&words.collect::<Vec<_>>().join("\n")),
            left + right,
            if self.is_dim() { FAINT } else { stroke }
        )
    }

    /// Whether a run is shown, and it skipped or never reached this node.
    fn is_dim(&self) -> bool {
        self.visit.status.is_some() && !self.visit.has_begun()
    }

    fn dimmed(&self, caption: &str, left: f64) -> String {
        let opacity = if self.is_dim() { r#" opacity=".45""# } else { "" };
        format!("<g class=\"caption\" transform=\"translate(-{left} 0)\"{opacity}>\n{caption}</g>\n")
    }

    fn contents(&self, segments: &mut usize) -> Result<Drawing, String> {
        let parts = self.parts.iter().map(|part| part.draw(segments)).collect::<Result<Vec<_>, _>>()?;
        let labels: Vec<_> = self.links.iter().map(|link| BODY.wrap(&link.label, LABEL_WIDTH, 2)).collect();
        let sizes: Vec<_> = labels.iter().map(|lines| label_size(lines)).collect();
        let extents: Vec<_> = parts.iter().map(|part| part.extent).collect();
        let Layout { extent, parts: places, arrow_paths } =
            lay_out(&extents, &self.links, &sizes, self.is_bare(), segments)?;
        let port = |end, which: usize| {
            let End::Part(index) = end else { return Port::default() };
            let ((x, top), Port { left, right, y }) = (places[index], parts[index].ports[which]);
            Port { left: x + left, right: x + right, y: top + y }
        };
        let mut arrows: Vec<_> = self.links.iter().zip(arrow_paths).zip(&labels).collect();
        // Draw the arrows that the run followed last, so that they are on top where arrows overlap.
        arrows.sort_by_key(|((link, _), _)| link.is_taken);
        let (mut svg, mut written) = (String::new(), String::new());
        for ((link, mut way), lines) in arrows {
            let sides = [port(link.to, 0), port(link.from, 1)]
                .map(|port| (if way.side < 0.0 { port.left } else { port.right }, port.y));
            if link.from == link.to {
                way.label.1 = (sides[0].1 + sides[1].1) / 2.0;
            }
            svg += &arrow(link, &way, sides);
            written += &label(link, lines, way.label);
        }
        svg.extend(
            [written].into_iter().chain(parts.iter().zip(&places).map(|(part, place)| moved(&part.svg, *place))),
        );
        let last = if self.kind == Kind::Fallback { 0 } else { parts.len() - 1 };
        Ok(Drawing { svg, extent, ports: [port(End::Part(0), 0), port(End::Part(last), 1)] })
    }
}

fn moved(svg: &str, (x, y): Point) -> String {
    format!("<g transform=\"translate({x} {y})\">\n{svg}</g>\n")
}
