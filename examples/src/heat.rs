//! Heat diffusion: a five-point stencil on a grid that is cut into one block for each tile.
//!
//! Everything outside the grid is held at 0. Where the blocks don't divide the grid, the last row
//! and column of blocks are padded with zeros, which the vertex keeps at zero.

use std::ops::Range;

use tilery::prelude::*;

/// The share of its difference from each neighbour that a cell gives up in one step.
pub const RATE: f32 = 0.2;

/// How one axis of the grid is cut.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    /// The cells along the axis.
    pub cells: usize,
    /// The cells in one block.
    pub block: usize,
}

impl Cut {
    /// The blocks along the axis.
    pub fn count(self) -> usize {
        self.cells.div_ceil(self.block)
    }

    /// The cells of a block that aren't padding.
    fn filled(self, block: usize) -> usize {
        self.block.min(self.cells - block * self.block)
    }

    /// The full blocks and then the partial one, if any, each with the cells that it holds.
    fn parts(self) -> [(Range<usize>, Range<usize>); 2] {
        let full = self.cells / self.block;
        [(0..full, 0..self.block), (full..self.count(), 0..self.cells % self.block)]
    }
}

/// A grid's blocks, which lie on tiles from 0 up in row-major order.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// Down the grid.
    pub rows: Cut,
    /// Across it.
    pub columns: Cut,
}

impl Blocks {
    /// The blocks of a grid that isn't empty which, with their halos, take the least memory.
    pub fn fitting([height, width]: [usize; 2], tiles: usize) -> Self {
        let cut = |cells: usize, blocks| Cut { cells, block: cells.div_ceil(blocks) };
        let choices = (1..=tiles)
            .map(|down| Self { rows: cut(height, down), columns: cut(width, tiles / down) });
        choices
            .min_by_key(|it| (it.rows.block + 1) * (it.columns.block + 1))
            .expect("there is a tile")
    }

    /// The tiles that hold a block.
    pub fn tiles(self) -> Range<usize> {
        0..self.rows.count() * self.columns.count()
    }

    /// Sends each block of a host grid to its tile.
    pub fn scatter(self, device: &Device, grid: &HostArray) -> Result<TileShardedArray> {
        let (h, w, across) = (self.rows.block, self.columns.block, self.columns.count());
        let mut exchange = Exchange::onto(self.tiles(), [h, w]);
        for ranges in self.regions() {
            exchange = exchange.piece(
                grid,
                ranges,
                |[r, c, i, j]| route!([r * h + i, c * w + j] => [r * across + c, i, j]),
            );
        }
        device.tile_exchange(exchange)
    }

    /// Brings the blocks back to the host, without their padding.
    pub fn collect(self, device: &Device, blocks: &TileShardedArray) -> Result<HostArray> {
        let (h, w, across) = (self.rows.block, self.columns.block, self.columns.count());
        let mut exchange = Exchange::to_host([self.rows.cells, self.columns.cells]);
        for ranges in self.regions() {
            exchange = exchange.piece(
                blocks,
                ranges,
                |[r, c, i, j]| route!([r * across + c, i, j] => [r * h + i, c * w + j]),
            );
        }
        device.tile_exchange(exchange)
    }

    /// Runs `steps` steps, each a halo exchange and then the stencil.
    pub fn diffuse(
        self,
        device: &Device,
        blocks: &TileShardedArray,
        steps: u32,
    ) -> Result<TileShardedArray> {
        let stencil = self.stencil();
        let step = |_, blocks: TileShardedArray| {
            let [north, south, west, east] = scope("halo", || self.halos(device, &blocks))?;
            device.tile_map(&stencil, [&blocks, &north, &south, &west, &east])
        };
        device.fori_loop(0, steps, step, blocks.clone())
    }

    /// The four kinds of block: full or partial along each axis.
    fn regions(self) -> impl Iterator<Item = [Range<usize>; 4]> {
        self.rows
            .parts()
            .into_iter()
            .flat_map(move |(r, i)| self.columns.parts().map(|(c, j)| [r.clone(), c, i.clone(), j]))
    }

    /// The nearest row or column of each neighbour. Where there is none, the fill gives zeros.
    fn halos(self, device: &Device, x: &TileShardedArray) -> Result<[TileShardedArray; 4]> {
        let (h, w) = (self.rows.block, self.columns.block);
        let (down, across, count) = (self.rows.count(), self.columns.count(), self.tiles().end);
        let edge = |len: usize| Exchange::onto(self.tiles(), [len]);
        let north = edge(w).piece(x, across..count, |[t]| route!([t - across, h - 1] => [t]));
        let south = edge(w).piece(x, across..count, |[t]| route!([t, 0] => [t - across]));
        let pairs = || [0..down, 1..across, 0..h];
        let west = edge(h).piece(
            x,
            pairs(),
            |[r, c, i]| route!([r * across + c - 1, i, w - 1] => [r * across + c, i]),
        );
        let east = edge(h).piece(
            x,
            pairs(),
            |[r, c, i]| route!([r * across + c, i, 0] => [r * across + c - 1, i]),
        );
        Ok([
            device.tile_exchange(north)?,
            device.tile_exchange(south)?,
            device.tile_exchange(west)?,
            device.tile_exchange(east)?,
        ])
    }

    fn stencil(self) -> FnVertex {
        let (w, across) = (self.columns.block, self.columns.count());
        let step = move |at: Position,
                         block: &[f32],
                         north: &[f32],
                         south: &[f32],
                         west: &[f32],
                         east: &[f32],
                         out: &mut [f32]| {
            relax_block(block, [north, south, west, east], out);
            let (height, width) =
                (self.rows.filled(at.shard / across), self.columns.filled(at.shard % across));
            out[height * w..].fill(0.0);
            if width < w {
                out.chunks_exact_mut(w).for_each(|row| row[width..].fill(0.0));
            }
        };
        // Five loads, six operations and a store for each pair of cells.
        vertex("heat_step", step).workers(6).instructions(|operands| 6 * operands[0].size() as u64)
    }
}

/// One step for one block, given the cells beyond its four sides.
fn relax_block(block: &[f32], [north, south, west, east]: [&[f32]; 4], out: &mut [f32]) {
    let (h, w) = (west.len(), north.len());
    let row = |i: usize| &block[i * w..][..w];
    for i in [0, h - 1] {
        let above = if i == 0 { north } else { row(i - 1) };
        let below = if i + 1 == h { south } else { row(i + 1) };
        relax_row([above, row(i), below], [west[i], east[i]], &mut out[i * w..][..w]);
    }
    if h <= 2 {
        return;
    }
    // Long rows vectorise best, so the rest go as one. That is wrong only at the two sides.
    let shifted = [0, w - 1, w, w + 1, 2 * w].map(|start| &block[start..]);
    relax_cells(shifted, &mut out[w..(h - 1) * w]);
    for i in 1..h - 1 {
        let cell = |j: usize, left: f32, right: f32| {
            relax(block[j], block[j - w] + block[j + w], left + right)
        };
        let (first, last) = (i * w, i * w + w - 1);
        out[last] = cell(last, block[last - 1], east[i]);
        out[first] = cell(first, west[i], if w > 1 { block[first + 1] } else { east[i] });
    }
}

/// One step for cells that have all four neighbours at hand.
fn relax_cells(lists: [&[f32]; 5], out: &mut [f32]) {
    vectorized(
        #[inline(always)]
        move || {
            let [above, left, own, right, below] = lists;
            let sums = above.iter().zip(below).zip(left.iter().zip(right));
            for ((out, &own), ((above, below), (left, right))) in out.iter_mut().zip(own).zip(sums)
            {
                *out = relax(own, above + below, left + right);
            }
        },
    );
}

/// One step for one row, given the rows around it and the cells beyond its two ends.
pub fn relax_row([above, row, below]: [&[f32]; 3], [before, after]: [f32; 2], out: &mut [f32]) {
    vectorized(
        #[inline(always)]
        move || {
            let n = out.len();
            let (above, row, below) = (&above[..n], &row[..n], &below[..n]);
            let cell =
                |j: usize, left: f32, right: f32| relax(row[j], above[j] + below[j], left + right);
            for j in 1..n - 1 {
                out[j] = cell(j, row[j - 1], row[j + 1]);
            }
            out[n - 1] = cell(n - 1, row[n.saturating_sub(2)], after);
            out[0] = cell(0, before, row.get(1).copied().unwrap_or(after));
        },
    );
}

/// Runs `work` with the widest vectors that the processor has. Only inlined code gets them.
#[inline(always)]
pub fn vectorized(work: impl FnOnce()) {
    pulp::Arch::new().dispatch(work);
}

/// A cell's next value, from the sums of its neighbours along each axis.
#[inline(always)]
fn relax(cell: f32, vertical: f32, horizontal: f32) -> f32 {
    cell + RATE * (vertical + horizontal - 4.0 * cell)
}

/// A warm plate with a chequerboard of hot squares.
pub fn chequerboard(height: usize, width: usize) -> Array2<f32> {
    Array2::from_shape_fn(
        (height, width),
        |(i, j)| if (i / 100 + j / 100) % 2 == 0 { 100.0 } else { 20.0 },
    )
}
