//! Lays out one figure as a layered graph: places its parts in rows from the top down, and routes the arrows between
//! them.

mod layers;
mod ranks;
mod routes;

use super::figure::{End, Link, Style};
use crate::limits::PICTURE_SEGMENTS;
use layers::Cell;
use routes::{Arrow, MARGIN, Route};

pub(super) type Point = (f64, f64);

/// The size of a box, measured from the point on its top edge where arrows enter. Arrows leave straight below that
/// point.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub left: f64,
    pub right: f64,
    pub height: f64,
}

/// The positions of a figure's parts and arrows, relative to the figure's start.
pub(super) struct Layout {
    /// The size of the whole layout.
    pub extent: Extent,
    /// The point at which arrows enter each part.
    pub parts: Vec<Point>,
    pub arrow_paths: Vec<ArrowPath>,
}

/// The route of an arrow. It is listed from the top down, even if the arrow points up.
#[derive(Default)]
pub(super) struct ArrowPath {
    /// For a loop, which leads back up beside its parts: 1 if it runs on their right, -1 on their left. Otherwise 0.
    pub side: f64,
    /// The vertical segments, each as `(x, top, bottom)`. Curves join them.
    pub segments: Vec<(f64, f64, f64)>,
    /// The centre of its label.
    pub label: Point,
}

/// Lays out `parts` and `links`. `labels` has the width and height of each link's label. With `is_bare`, no gap is left
/// above the first part. `segments` is the whole picture's running count of arrow segments, which is limited.
pub(super) fn lay_out(
    parts: &[Extent],
    links: &[Link],
    labels: &[Point],
    is_bare: bool,
    segments: &mut usize,
) -> Result<Layout, String> {
    let (start, finish) = (parts.len(), parts.len() + 1);
    let id = |end| if let End::Part(index) = end { index } else { start + usize::from(end == End::Finish) };
    let ends: Vec<_> = links.iter().map(|link| (id(link.from), id(link.to))).collect();
    let rows = ranks::rows(start, finish, &ends, |link| labels[link].0 > 0.0);
    *segments += ends.iter().map(|(from, to)| rows[*from].abs_diff(rows[*to])).sum::<usize>();
    if *segments > PICTURE_SEGMENTS {
        return Err(format!("it needs more than the limit of {PICTURE_SEGMENTS} arrow segments"));
    }

    let mut heights = vec![0.0_f64; rows[finish] + 1];
    parts.iter().zip(&rows).for_each(|(part, row)| heights[*row] = heights[*row].max(part.height));
    let arrows = ends.iter().zip(links).zip(labels).map(|((&(from, to), link), &(label_width, height))| {
        let row = rows[from].min(rows[to]) + usize::from(from != to);
        heights[row] = heights[row].max(height);
        Arrow { from, to, label_width, is_secondary: link.style == Style::Dashed }
    });
    let (layers, routes) =
        routes::arrange(&[parts, &[Extent::default(); 2]].concat(), &rows, &arrows.collect::<Vec<_>>());

    let x = |(cell, offset): (usize, f64)| (layers.cells[cell].x + offset - layers.cells[start].x).round();
    // The gap below a row grows when an arrow has to move far sideways within it.
    let mut gaps = vec![24.0_f64; heights.len()];
    for pair in routes.iter().flat_map(|route| route.cells.windows(2)) {
        let gap = &mut gaps[layers.cells[pair[0].0].row];
        *gap = gap.max((24.0 + (x(pair[0]) - x(pair[1])).abs() / 9.0).min(80.0).round());
    }
    let joins = ends.iter().filter(|(_, to)| *to == finish).count() > 1;
    (gaps[0], gaps[rows[finish] - 1]) = match (is_bare, joins) {
        (true, false) => (0.0, 0.0),
        (true, true) => (0.0, gaps[rows[finish] - 1]),
        (false, _) => (gaps[0] - 2.0, gaps[rows[finish] - 1] - 8.0),
    };
    let tops: Vec<_> =
        heights.iter().zip(gaps).scan(0.0, |y, (height, gap)| Some(std::mem::replace(y, *y + height + gap))).collect();

    let arrow_paths = routes.iter().map(|Route { cells, side }| {
        let stretch = |&(cell, offset): &(usize, f64)| {
            let row = layers.cells[cell].row;
            (x((cell, offset)), tops[row], tops[row] + heights[row])
        };
        let mut segments: Vec<_> = cells.iter().map(stretch).collect();
        let (label_x, top, bottom) = segments[1];
        let last = segments.len() - 1;
        segments[0].1 += parts.get(cells[0].0).map_or(0.0, |part| part.height);
        segments[last].2 = segments[last].1;
        ArrowPath { side: *side, segments, label: (label_x, ((top + bottom) / 2.0).round()) }
    });
    let reach = |side: &dyn Fn(usize, &Cell) -> f64| {
        layers.cells.iter().enumerate().map(|(id, cell)| (side(id, cell) - MARGIN).ceil()).fold(0.0, f64::max)
    };
    let (left, right) = (reach(&|id, cell| cell.left - x((id, 0.0))), reach(&|id, cell| cell.right + x((id, 0.0))));
    Ok(Layout {
        extent: Extent { left, right, height: tops[rows[finish]] },
        parts: (0..start).map(|part| (x((part, 0.0)), tops[rows[part]])).collect(),
        arrow_paths: arrow_paths.collect(),
    })
}
