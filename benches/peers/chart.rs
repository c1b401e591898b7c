//! A bar chart of CPU times, as SVG: a panel for each workload.

use std::fmt::Write;

/// A workload's name, and each engine's seconds.
pub type Panel = (String, Vec<(&'static str, f64)>);

const WIDTH: usize = 310;
const ROW: usize = 24;
const LABEL: usize = 124;

pub fn draw(panels: &[Panel]) -> String {
    let rows = panels.iter().map(|(_, bars)| bars.len()).max().unwrap_or(0);
    let (width, height) = (WIDTH * panels.len() + 16, ROW * rows + 84);
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2937">
<rect width="100%" height="100%" rx="8" fill="#fff"/>
<text x="16" y="{}" fill="#6b7280">CPU time of the whole process, in milliseconds. Shorter is better; the scale is logarithmic.</text>
"##,
        height - 14
    );
    for (column, (title, bars)) in panels.iter().enumerate() {
        let left = 16 + column * WIDTH;
        let longest = bars.iter().map(|(_, seconds)| (seconds * 1e3).ln_1p()).fold(0.0, f64::max);
        let _ = writeln!(svg, r#"<text x="{left}" y="28" font-size="14" font-weight="bold">{title}</text>"#);
        for (row, (engine, seconds)) in bars.iter().enumerate() {
            let (top, ms) = (42 + row * ROW, seconds * 1e3);
            let (length, start) = ((ms.ln_1p() / longest * 120.0) as usize, left + LABEL);
            let colour = if *engine == "nestflow" { "#4f46e5" } else { "#cbd5e1" };
            let _ = writeln!(
                svg,
                r#"<text x="{left}" y="{line}">{engine}</text><rect x="{start}" y="{top}" width="{length}" height="16" rx="3" fill="{colour}"/><text x="{}" y="{line}">{ms:.decimals$}</text>"#,
                start + length + 6,
                line = top + 12,
                decimals = usize::from(ms < 10.0),
            );
        }
    }
    svg + "</svg>\n"
}
