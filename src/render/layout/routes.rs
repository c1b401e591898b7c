//! Routes arrows through the rows of a layout: gives each a cell in every row that it crosses, picks a side for each
//! loop, and straightens the result.

use super::Extent;
use super::layers::{Cell, LayerEdge, Layers};

/// The space kept free on each side of a part or an arrow.
pub(super) const MARGIN: f64 = 11.0;
/// The width that a loop adds beside a part.
const LANE: f64 = 16.0;
/// Each loop is tried on both sides only in a layout of at most this many cells, since each try reorders all rows.
const MAX_CELLS_TO_FLIP: usize = 200;

pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label_width: f64,
    /// Whether the arrow is secondary, so that it bends to let the other arrows stay straight.
    pub is_secondary: bool,
}

pub(super) struct Route {
    /// The cells that the arrow passes, from the top down, each with the arrow's horizontal offset in it.
    pub cells: Vec<(usize, f64)>,
    /// For a loop, 1 if it is on the right of its parts and -1 if on the left. Otherwise 0.
    pub side: f64,
}

/// Orders and positions a cell for each of `nodes`, followed by the arrows' cells, and returns each arrow's route. The
/// last two nodes are the start and the finish.
pub(super) fn arrange(nodes: &[Extent], rows: &[usize], arrows: &[Arrow]) -> (Layers, Vec<Route>) {
    let ordered = |sides: &[f64]| {
        let mut layers = Layers::default();
        for (node, &row) in nodes.iter().zip(rows) {
            layers.add(Cell {
                left: node.left + MARGIN,
                right: node.right + MARGIN,
                weight: 4.0,
                row,
                ..Cell::default()
            });
        }
        let routes: Vec<_> = arrows.iter().zip(sides).map(|(arrow, side)| route(&mut layers, arrow, *side)).collect();
        layers.order();
        (layers, routes)
    };
    let mut sides: Vec<_> = arrows.iter().map(|arrow| f64::from(rows[arrow.to] <= rows[arrow.from])).collect();
    let (mut layers, mut routes) = ordered(&sides);
    for index in 0..sides.len() {
        if sides[index] > 0.0 && layers.cells.len() <= MAX_CELLS_TO_FLIP {
            sides[index] = -1.0;
            match ordered(&sides) {
                other if other.0.crossings() < layers.crossings() => (layers, routes) = other,
                _ => sides[index] = 1.0,
            }
        }
    }
    layers.spread();
    align_ends(&mut layers, nodes.len() - 2, nodes.len() - 1);
    routes.iter_mut().for_each(|route| straighten(&mut layers, route, nodes.len() - 1));
    (layers, routes)
}

/// Adds the cells of an arrow, the first of them wide enough for its label.
fn route(layers: &mut Layers, &Arrow { from, to, label_width, is_secondary }: &Arrow, side: f64) -> Route {
    let (upper, lower) = if side == 0.0 { (from, to) } else { (to, from) };
    // A loop leaves and arrives by a lane of its own beside each part.
    let mut port = |part: usize, width: f64| {
        let reach = layers.cells[part].reach(side);
        *reach += side.abs() * (width + LANE);
        (part, side * (*reach - width / 2.0 - MARGIN))
    };
    if from == to {
        return Route { cells: vec![port(from, label_width); 2], side };
    }
    let (mut cells, last) = (vec![port(upper, 0.0)], port(lower, 0.0));
    let (weight, strength) = if side != 0.0 || is_secondary { (0.01, 0.001) } else { (4.0, 1.0) };
    for row in layers.cells[upper].row + 1..layers.cells[lower].row {
        let half = if cells.len() == 1 && label_width > 0.0 { label_width / 2.0 + MARGIN } else { MARGIN };
        cells.push((layers.add(Cell { left: half, right: half, weight, row, ..Cell::default() }), 0.0));
    }
    cells.push(last);
    for pair in cells.windows(2) {
        let tie = |(_, own_offset), (cell, offset)| LayerEdge { cell, offset, own_offset, strength };
        layers.cells[pair[0].0].edges[1].push(tie(pair[0], pair[1]));
        layers.cells[pair[1].0].edges[0].push(tie(pair[1], pair[0]));
    }
    Route { cells, side }
}

/// Puts the finish straight below the start. If the start has several arrows, both may move sideways so that one arrow
/// is straight.
fn align_ends(layers: &mut Layers, start: usize, finish: usize) {
    let xs = |cell: usize, side: usize| layers.cells[cell].edges[side].iter().map(|tie| layers.cells[tie.cell].x);
    let x = layers.cells[start].x;
    let sole_last = xs(finish, 0).filter(|_| xs(finish, 0).len() == 1 && xs(start, 1).len() > 1);
    let near_first = xs(start, 1).filter(|first| (first - x).abs() < 30.0);
    let x = sole_last.chain(near_first).next().unwrap_or(x);
    (layers.cells[start].x, layers.cells[finish].x) = (x, x);
}

/// Straightens a route as far as the neighbouring cells allow.
fn straighten(layers: &mut Layers, Route { cells, side }: &mut Route, finish: usize) {
    let [upper, between @ .., lower] = &mut cells[..] else { return };
    let between: Vec<_> = between.iter().map(|(cell, _)| *cell).collect();
    let [above, below] = [*upper, *lower].map(|(cell, offset)| layers.cells[cell].x + offset);
    if *side == 0.0 {
        return layers.straighten(&between, if lower.0 == finish { above } else { below });
    }
    let outer = (above * *side).max(below * *side) * *side;
    layers.straighten(&between, outer);
    for ((cell, offset), next) in [(upper, between.first()), (lower, between.last())] {
        let (wanted, (least, max)) = (next.map_or(outer, |next| layers.cells[*next].x), layers.room(*cell));
        let cell = &mut layers.cells[*cell];
        let further =
            ((wanted - cell.x - *offset) * *side).min(if *side > 0.0 { max - cell.x } else { cell.x - least });
        // Only a part's outermost lane can move out.
        if further > 0.0 && *cell.reach(*side) - offset.abs() < MARGIN + 1.0 {
            *cell.reach(*side) += further;
            *offset += further * *side;
        }
    }
}
