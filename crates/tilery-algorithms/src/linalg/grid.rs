//! A matrix in blocks on a grid of tiles.

use std::ops::Range;

use tilery_collectives::{Along, Mesh};
use tilery_global::GlobalArray;
use tilery_ir::{Position, Spec, Tiles};
use tilery_machine::{Prices, Shuffle};
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Result};

use crate::blocks::{cut, join};
use crate::planning::{block_counts, first, thriftiest};

/// The matrix, its reflectors and Q, each in the two buffers of a loop.
const BLOCKS_HELD: usize = 6;
const COLUMNS_HELD: usize = 4;
const VERTICES_A_STEP: u64 = 8;

/// Each shard is a block stored column by column, so its shape is `(width, height)`.
pub(super) struct Grid {
    mesh: Mesh,
}

/// What a vertex needs to find its block in the matrix.
#[derive(Clone, Copy)]
pub(super) struct Locator {
    /// The number of blocks in a column of the grid.
    pub down: usize,
}

impl Locator {
    /// The matrix's row for the first of the `height` rows of a block.
    pub fn top(self, at: Position, height: usize) -> usize {
        at.shard % self.down * height
    }

    /// The matrix's columns in a block that has `width` of them.
    pub fn columns(self, at: Position, width: usize) -> Range<usize> {
        let left = at.shard / self.down * width;
        left..left + width
    }
}

impl Grid {
    /// The grid for Householder steps on a matrix of `shape`, with at most `most_down` blocks in a
    /// column. If none fits it is the one that comes nearest, and the device reports the shortfall.
    pub fn plan(
        spec: &Spec,
        tiles: &Tiles,
        dtype: DType,
        [rows, columns]: [usize; 2],
        most_down: usize,
    ) -> Result<Self> {
        let grids = block_counts(rows, most_down.min(tiles.len())).flat_map(|down| {
            block_counts(columns, tiles.len() / down).map(move |across| [across, down])
        });
        let grids: Vec<_> = grids.collect();
        let block = |&[across, down]: &[usize; 2]| (columns.div_ceil(across), rows.div_ceil(down));
        let bytes = |grid: &[usize; 2]| {
            let (width, height) = block(grid);
            ((BLOCKS_HELD * width + COLUMNS_HELD) * height + 3 * grid[1]) * dtype.width()
        };
        let cycles_a_step = |grid @ &[across, down]: &[usize; 2]| {
            let ((width, height), tiles, prices) = (block(grid), across * down, Prices(spec));
            // A column is multicast across the grid, and three sums go down it.
            let exchanges = u64::from(across > 1) + 3 * u64::from(down > 1);
            let exchanging = exchanges * prices.shuffle(Shuffle::even(tiles, 0));
            let work = ((3 * width + 12) * height + (width + 6) * down) as u64;
            let each = work.saturating_mul(Prices::slowdown(dtype)).div_ceil(VERTICES_A_STEP);
            (exchanging as f64 + VERTICES_A_STEP as f64 * prices.vertex(each) as f64, tiles)
        };

        // Half of each tile is left for the caller's arrays.
        let least = grids.iter().map(bytes).min().unwrap_or(0);
        let room = least.max(spec.tile_bytes() as usize / 2);
        let fitting = grids.into_iter().filter(|grid| bytes(grid) <= room);
        let [across, down] = thriftiest(fitting, cycles_a_step).unwrap_or([1, 1]);
        let mesh = Mesh::new(first(tiles, across * down), [("across", across), ("down", down)])?;
        Ok(Self { mesh })
    }

    pub fn tiles(&self) -> &Tiles {
        self.mesh.tiles()
    }

    /// The width of the blocks of a matrix that has `columns`.
    pub fn width(&self, columns: usize) -> usize {
        columns.div_ceil(self.mesh.shape()[0])
    }

    pub fn locator(&self) -> Locator {
        Locator { down: self.mesh.shape()[1] }
    }

    /// Joins the blocks that hold the same rows.
    pub fn across(&self) -> Along {
        self.mesh.along(["across"])
    }

    /// Joins the blocks that hold the same columns.
    pub fn down(&self) -> Along {
        self.mesh.along(["down"])
    }

    pub fn cut(&self, matrix: &GlobalArray) -> Result<TileShardedArray> {
        cut(&matrix.t(), &self.mesh)
    }

    pub fn join(
        &self,
        blocks: &TileShardedArray,
        [rows, columns]: [usize; 2],
    ) -> Result<GlobalArray> {
        Ok(join(blocks, &self.mesh, &[columns, rows])?.t())
    }
}
