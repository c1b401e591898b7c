//! The rows of a layered graph. Orders the cells of each row so that few edges cross, and positions them so that edges
//! bend little.

const SWEEPS: usize = 4;

/// A box, a label, or the place where an arrow passes through a row.
#[derive(Default)]
pub(super) struct Cell {
    pub x: f64,
    /// The room that it needs on either side of `x`.
    pub left: f64,
    pub right: f64,
    /// How firmly it keeps its place against its neighbours in the row.
    pub weight: f64,
    pub row: usize,
    /// The cell's index in its row.
    pub place: usize,
    /// The cell's edges: first those to the row above, then those to the row below.
    pub edges: [Vec<LayerEdge>; 2],
}

/// An edge to a cell in the next row up or down. It pulls the point at `own_offset` in its own cell towards the point
/// at `offset` in `cell`.
#[derive(Clone, Copy)]
pub(super) struct LayerEdge {
    pub cell: usize,
    pub offset: f64,
    pub own_offset: f64,
    pub strength: f64,
}

/// All cells, and for each row the indices of its cells from left to right.
#[derive(Default)]
pub(super) struct Layers {
    pub cells: Vec<Cell>,
    pub rows: Vec<Vec<usize>>,
}

impl Cell {
    /// The room that the cell needs on its left if `side` is negative, else on its right.
    pub fn reach(&mut self, side: f64) -> &mut f64 {
        if side < 0.0 { &mut self.left } else { &mut self.right }
    }
}

impl Layers {
    pub fn add(&mut self, cell: Cell) -> usize {
        self.rows.resize(self.rows.len().max(cell.row + 1), Vec::new());
        let row = &mut self.rows[cell.row];
        row.push(self.cells.len());
        self.cells.push(Cell { place: row.len() - 1, ..cell });
        self.cells.len() - 1
    }

    pub fn order(&mut self) {
        let down = (0..self.rows.len()).map(|row| (row, 0));
        sweeps(self.rows.len()).chain(down).for_each(|(row, side)| self.order_row(row, side));
    }

    pub fn spread(&mut self) {
        sweeps(self.rows.len()).for_each(|(row, side)| self.spread_row(row, side));
    }

    /// Counts the edges that cross. It compares every pair of edges in a row, so its time is quadratic.
    pub fn crossings(&self) -> usize {
        let in_row = |row: &Vec<usize>| {
            let edges = row.iter().flat_map(|id| self.cells[*id].edges[1].iter().map(move |tie| (*id, tie)));
            let ends = edges.map(|(id, tie)| (self.position(id, tie.own_offset), self.position(tie.cell, tie.offset)));
            ends.clone()
                .map(|ours| ends.clone().filter(|theirs| ours.0 < theirs.0 && ours.1 > theirs.1).count())
                .sum::<usize>()
        };
        self.rows.iter().map(in_row).sum()
    }

    /// A sort key for a point in a row: by its cell first, and then by its offset in the cell.
    fn position(&self, cell: usize, offset: f64) -> f64 {
        self.cells[cell].place as f64 + offset / 1e6
    }

    /// Sorts a row by the mean position of each cell's neighbours in the row above (`side` 0) or below (`side` 1).
    fn order_row(&mut self, row: usize, side: usize) {
        let mean_place = |cell: &Cell| {
            let places = cell.edges[side].iter().map(|tie| self.position(tie.cell, tie.offset));
            (!cell.edges[side].is_empty()).then(|| places.sum::<f64>() / cell.edges[side].len() as f64)
        };
        // A cell with no edges on that side stays where it is.
        let mut tied: Vec<_> =
            self.rows[row].iter().filter_map(|id| Some((mean_place(&self.cells[*id])?, *id))).collect();
        let places: Vec<_> = tied.iter().map(|(_, id)| self.cells[*id].place).collect();
        tied.sort_by(|(ours, _), (theirs, _)| ours.total_cmp(theirs));
        for (place, (_, id)) in places.into_iter().zip(tied) {
            (self.rows[row][place], self.cells[id].place) = (id, place);
        }
    }

    /// Moves a row's cells as near to their neighbours above (`side` 0) or below (`side` 1) as their widths allow.
    /// Cells that would overlap are merged into a block, which moves as one.
    fn spread_row(&mut self, row: usize, side: usize) {
        let (mut packed, mut edge) = (Vec::new(), 0.0);
        // A block is its first cell, its weight, and its shift from where it would be in a tightly packed row.
        let mut blocks: Vec<(usize, f64, f64)> = Vec::new();
        for cell in self.rows[row].iter().map(|id| &self.cells[*id]) {
            let pulls =
                cell.edges[side].iter().map(|tie| (tie.strength, self.cells[tie.cell].x + tie.offset - tie.own_offset));
            let (strength, wanted) = pulls.fold((1e-9, cell.x), blend);
            let mut block = (cell.place, cell.weight * strength.min(1.0), wanted - edge - cell.left);
            while let Some((first, weight, shift)) = blocks.pop_if(|before| before.2 > block.2) {
                let (weight, shift) = blend((weight, shift), (block.1, block.2));
                block = (first, weight, shift);
            }
            blocks.push(block);
            packed.push(edge + cell.left);
            edge += cell.left + cell.right;
        }
        for (first, _, shift) in blocks.into_iter().rev() {
            for (place, x) in (first..).zip(packed.drain(first..)) {
                self.cells[self.rows[row][place]].x = x + shift;
            }
        }
    }

    /// Aligns `cells` vertically, as near to `x` as their neighbours allow. Does nothing if no position suits them all.
    pub fn straighten(&mut self, cells: &[usize], x: f64) {
        let rooms = cells.iter().map(|id| self.room(*id));
        let (least, max) = rooms.fold((f64::MIN, f64::MAX), |all, one| (all.0.max(one.0), all.1.min(one.1)));
        if least <= max {
            cells.iter().for_each(|id| self.cells[*id].x = x.clamp(least, max));
        }
    }

    /// The least and the most that a cell's `x` can be.
    pub fn room(&self, id: usize) -> (f64, f64) {
        let cell = &self.cells[id];
        let neighbour = |place: usize| self.rows[cell.row].get(place).map(|id| &self.cells[*id]);
        (
            neighbour(cell.place.wrapping_sub(1)).map_or(f64::MIN, |other| other.x + other.right + cell.left - 0.01),
            neighbour(cell.place + 1).map_or(f64::MAX, |other| other.x - other.left - cell.right + 0.01),
        )
    }
}

/// The `(row, side)` pairs to visit: downwards against the row above, then upwards against the row below, `SWEEPS`
/// times.
fn sweeps(rows: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..SWEEPS).flat_map(move |_| (0..rows).map(|row| (row, 0)).chain((0..rows).rev().map(|row| (row, 1))))
}

/// The total weight and the weighted mean.
fn blend((weight, value): (f64, f64), (other_weight, other): (f64, f64)) -> (f64, f64) {
    (weight + other_weight, (value * weight + other * other_weight) / (weight + other_weight))
}
