//! A deal on a device, and the tile program of a product.

use std::sync::Arc;

use tilery_collectives::take_rows;
use tilery_global::{GlobalArray, Layout};
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Spec, Table, Tiles};
use tilery_runtime::{Device, TileShardedArray};
use tilery_tensor::{DType, Result, Tensor, Tuple, ensure};

use super::deal::Deal;
use super::entries::Entries;
use crate::blocks::converted;
use crate::planning::{available, first};

/// With less to do than this, a tile spends its time on launches.
const FEWEST_ENTRIES: usize = 32;
/// What an entry or a row takes on its tile during a product with a vector, generously.
const BYTES_PER_ENTRY: usize = 64;

/// A matrix without its values.
#[derive(Clone)]
pub struct Pattern {
    deal: Arc<Deal>,
    segments: TileShardedArray,
}

#[expect(missing_docs, reason = "`Matrix` describes them")]
impl Pattern {
    pub fn new(
        device: &Device,
        indices: &Tensor,
        indptr: &Tensor,
        shape: [usize; 2],
        tiles: Option<&Tiles>,
    ) -> Result<Self> {
        let (entries, all) = (Entries::of_csr(indices, indptr, shape)?, available(device, tiles)?);
        let count = tiles.map_or_else(|| tiles_needed(device.spec(), &entries), Tiles::len);
        Self::on(device, Deal::new(entries, count)?.into(), &first(&all, count))
    }

    fn on(device: &Device, deal: Arc<Deal>, tiles: &Tiles) -> Result<Self> {
        Ok(Self { segments: device.tile_constant_sharded(&deal.segments, tiles)?, deal })
    }

    pub fn shape(&self) -> [usize; 2] {
        self.deal.entries.shape
    }

    pub fn tiles(&self) -> &Tiles {
        self.segments.tiles()
    }

    /// Puts each value beside its entry.
    pub fn place(&self, data: &GlobalArray) -> Result<GlobalArray> {
        let count = self.deal.entries.len();
        ensure!(data.shape() == [count], Shape,
            "the data is {}, but the matrix has {count} entries", data.aval(); "give one value for each");
        data.reshard(&self.layout(1)?)
    }

    pub fn transposed(&self) -> Result<Self> {
        Self::on(self.segments.device(), self.deal.transpose()?.deal.clone(), self.tiles())
    }

    pub fn transposed_values(&self, values: &GlobalArray) -> Result<GlobalArray> {
        let moved = self.take(&self.blocks(values)?, &self.deal.transpose()?.origins, &[])?;
        GlobalArray::from_shards(&moved, &self.layout(1)?, values.shape())
    }

    pub fn product(&self, values: &GlobalArray, x: &GlobalArray) -> Result<GlobalArray> {
        let [rows, columns] = self.shape();
        ensure!(matches!(*x.shape(), [len] | [len, _] if len == columns), Shape,
            "a sparse matrix of shape {} can't multiply {}", Tuple(&self.shape()), x.aval();
            "give a vector of {columns} elements, or a matrix of {columns} rows");
        let promoted = GlobalArray::promote([values, x])?;
        let (dtype, shape) = (promoted[0].dtype(), [&[rows], &x.shape()[1..]].concat());
        if values.size() == 0 || x.size() == 0 {
            return GlobalArray::full(x.device(), shape, 0, dtype);
        }

        let (values, x) = (converted(self.blocks(&promoted[0])?, summed_in(dtype))?, &promoted[1]);
        let of = |x: &GlobalArray| {
            let blocks = converted(self.multiply(&values, &self.blocks(x)?)?, dtype)?;
            let shape = [&[rows], &x.shape()[1..]].concat();
            GlobalArray::from_shards(&blocks, &self.layout(x.ndim())?, shape)?.released()
        };
        let at_once = self.columns_at_once(values.dtype());
        let Some(&width) = shape.get(1).filter(|&&width| width > at_once) else { return of(x) };
        let panels = (0..width)
            .step_by(at_once)
            .map(|start| of(&x.index((.., start..width.min(start + at_once)))?));
        GlobalArray::concatenate(&panels.collect::<Result<Vec<_>>>()?, 1)
    }

    /// From the blocks of the values and of the dense operand, to those of the product.
    fn multiply(
        &self,
        values: &TileShardedArray,
        x: &TileShardedArray,
    ) -> Result<TileShardedArray> {
        let (Deal { columns, most_segments, heads, carries, .. }, device) =
            (&*self.deal, x.device());
        let row = &x.tile_shape()[1..];

        // Each entry gets the row of `x` that it needs, and scales it.
        let needed = converted(self.take(x, columns, row)?, values.dtype())?;
        let scales = values.tile_reshape([values.tile_shape(), &vec![1; row.len()]].concat())?;
        let terms = device.tile_map(Op::Mul.in_place(), (needed, scales))?;

        // Each tile adds up its segments.
        let zeros = Op::full([&[*most_segments], row].concat(), 0, values.dtype());
        let zeros = device.tile_map(zeros.on(self.tiles()), ())?;
        let sums = device
            .tile_map(Op::ScatterAdd { axis: 0 }.in_place(), (zeros, &self.segments, terms))?;

        // A row of the product is its head, and any carries.
        let product = self.take(&sums, heads, row)?;
        match carries {
            Some(carries) => product + carries.run(&sums, row, self.tiles())?,
            None => Ok(product),
        }
    }

    /// The columns of a dense operand that go through at a time, in half of a tile's memory.
    fn columns_at_once(&self, dtype: DType) -> usize {
        let dense_rows = (self.shape()[1] + 3 * self.shape()[0]).div_ceil(self.tiles().len());
        let elements = 2 * self.segments.tile_shape()[0] + self.deal.most_segments + dense_rows;
        let room = self.segments.device().spec().tile_bytes() as usize / 2;
        (room / (elements * dtype.width())).max(1)
    }

    /// Values, dense operands and products are all split by rows over the same tiles.
    fn layout(&self, rank: usize) -> Result<Layout> {
        Layout::rows(self.tiles(), rank)
    }

    fn blocks(&self, array: &GlobalArray) -> Result<TileShardedArray> {
        array.reshard(&self.layout(array.ndim())?)?.shards()
    }

    fn take(
        &self,
        x: &TileShardedArray,
        table: &Arc<Table>,
        row: &[usize],
    ) -> Result<TileShardedArray> {
        take_rows(x.as_value(), table, row, self.tiles(), 0.into())
    }
}

/// One chip, or a part of it for a small matrix, or as many chips as it takes to fit.
fn tiles_needed(spec: &Spec, entries: &Entries) -> usize {
    let work = entries.len().max(entries.shape[0]).max(entries.shape[1]);
    let to_fit = (work * BYTES_PER_ENTRY).div_ceil(spec.tile_bytes() as usize).max(1);
    let most = to_fit.next_multiple_of(spec.tiles_per_chip()).min(spec.num_tiles());
    (work / FEWEST_ENTRIES).max(to_fit).min(most)
}

/// Halves are rounded once, at the end, and a sum of `bool`s is true if any is.
fn summed_in(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::Bool => DType::U32,
        _ => dtype,
    }
}
