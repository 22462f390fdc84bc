//! Indexing by an array. No exchange can follow an index, so every block sees all that might be its
//! own.

use tilery_collectives::Reduction;
use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::{TileShardedArray, library};
use tilery_tensor::{DType, Result, TensorType, ensure};

use crate::axes::one_axis;
use crate::plan::{Block, Fold, Job, Read, Site, Work};
use crate::{GlobalArray, IntoGlobal};

impl GlobalArray {
    /// NumPy's `take`: the slices at `indices` along `axis`, whose place the axes of `indices`
    /// take.
    ///
    /// A negative index counts from the end. Fails if one is out of range, or isn't an integer.
    #[track_caller]
    pub fn take(&self, indices: impl IntoGlobal, axis: isize) -> Result<Self> {
        library("take", || {
            let (device, axis) = (self.device(), one_axis(axis, self.shape())?);
            let (indices, len) = (indices.into_global(device)?, self.shape()[axis]);
            ensure!(indices.dtype().is_integer(), Type, "the indices are {}", indices.aval();
                "give integers; to choose by bools, use where");
            let shape =
                [&self.shape()[..axis], indices.shape(), &self.shape()[axis + 1..]].concat();
            TensorType::new(self.dtype(), &shape)?;
            if indices.size() == 0 {
                return Self::full(device, shape, 0, self.dtype());
            }

            let (kept, spanned) = (shape.len(), axis..axis + indices.ndim());
            let loops = (0..axis).chain([kept]).chain(spanned.end..kept);
            let local = Op::Take { axis: axis as isize };
            let work = |block: &Block| match block.parts[kept] {
                1 => block.op(&local),
                _ => Work {
                    cycles: block.op(&local).cycles + block.passes(10),
                    scratch: 2 * block.result.nbytes() + 4 * 8 * block.operands[1].size(),
                },
            };
            // Partial results are merged as bits, which no value can spoil.
            let bits = bits_of(self.dtype());
            let job = Job {
                device,
                lens: [&shape[..], &[len]].concat(),
                reads: vec![
                    Read::new(self, loops.map(Some)),
                    Read::new(&indices, spanned.map(Some)).filled(0),
                ],
                dtype: bits,
                fold: Some(Fold { loops: 1, op: Reduction::Max, partial: bits, streams: false }),
                work: Some(&work),
            };
            let taken = job.run(|site, blocks| match site.is_partial() {
                true => masked(site, &blocks[0], &blocks[1], axis, len),
                false => device.tile_map(local.clone(), blocks),
            })?;
            let blocks =
                reinterpreted(TileShardedArray::from_value(taken.value.clone()), self.dtype())?;
            let ty = taken.aval().with_dtype(self.dtype());
            Ok(Self {
                value: blocks.as_value().clone(),
                form: crate::Form { ty, padding: None, ..taken.form },
            })
        })
    }
}

/// The bits of the slices that are in this block, and zeros for the others.
fn masked(
    site: &Site,
    x: &TileShardedArray,
    indices: &TileShardedArray,
    axis: usize,
    len: usize,
) -> Result<TileShardedArray> {
    let (device, folded) = (x.device(), site.block().len() - 1);
    // Taking nothing from an axis of the full length checks the indices.
    let nothing = device.tile_map(Op::full([len, 0], 0, DType::U8).on(site.tiles()), ())?;
    device.tile_map(Op::Take { axis: 0 }, (nothing, indices))?;

    let indices = device.tile_map(Op::convert(DType::I64), indices)?;
    let is_negative = device.tile_map(Op::Lt, (&indices, 0))?;
    let indices = device.tile_map(Op::Select, (is_negative, (&indices + len)?, indices))?;
    let within = (indices - site.first_trip(folded, DType::I64)?)?;
    let nearest = device.tile_map(Op::Clamp, (0, &within, site.block()[folded].max(1) - 1))?;
    let trailing = vec![1; x.tile_aval().ndim() - axis - 1];
    let is_here = device.tile_map(Op::Eq, (within, &nearest))?;
    let is_here = is_here.tile_reshape([is_here.tile_shape(), &trailing].concat())?;
    let slices = device.tile_map(Op::Take { axis: axis as isize }, (x, nearest))?;
    device.tile_map(Op::Select, (is_here, reinterpreted(slices, bits_of(x.dtype()))?, 0))
}

fn bits_of(dtype: DType) -> DType {
    let unsigned =
        DType::ALL.iter().find(|it| it.is_unsigned_integer() && it.width() == dtype.width());
    unsigned.filter(|_| dtype != DType::Bool).copied().unwrap_or(dtype)
}

fn reinterpreted(x: TileShardedArray, new_dtype: DType) -> Result<TileShardedArray> {
    match x.dtype() == new_dtype {
        true => Ok(x),
        false => x.device().clone().tile_map(Op::BitcastConvertType { new_dtype }, x),
    }
}
