//! Running sums and products.

use tilery_collectives::{Reduction, exclusive_scan};
use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::Result;

use super::accumulator;
use crate::GlobalArray;
use crate::axes::one_axis;
use crate::plan::{Block, Job, Read, Work};

impl GlobalArray {
    /// The running sum along `axis`. Bools are counted in `i64`.
    #[track_caller]
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        library("cumsum", || {
            self.running(Reduction::Sum, Op::Cumsum { axis, reverse: false }, axis)
        })
    }

    /// The running product along `axis`.
    #[track_caller]
    pub fn cumprod(&self, axis: isize) -> Result<Self> {
        library("cumprod", || {
            self.running(Reduction::Prod, Op::Cumprod { axis, reverse: false }, axis)
        })
    }

    /// Each tile scans its block, and then merges in the total of the blocks before it.
    fn running(&self, op: Reduction, local: Op, axis: isize) -> Result<Self> {
        let (device, axis) = (self.device(), one_axis(axis, self.shape())?);
        let counted = self.counted()?;
        let x = counted.astype(accumulator(counted.dtype()))?;
        let work = |block: &Block| {
            let totals = block.result.nbytes() / block.result.shape()[axis].max(1);
            let rounds = u64::from(block.parts[axis].next_power_of_two().ilog2());
            let merging = rounds * 2 * block.exchange(totals) + block.passes(rounds.min(1) * 2);
            Work {
                cycles: block.op(&local).cycles + merging,
                scratch: totals * 3 * rounds.min(1) as usize,
            }
        };
        let (lens, reads) = (x.shape().into(), vec![Read::whole(&x)]);
        let job = Job { device, lens, reads, dtype: x.dtype(), fold: None, work: Some(&work) };
        let scanned = job.run(|site, blocks| {
            let scanned = device.tile_map(local.clone(), blocks)?;
            if site.layout().parts(axis) == 1 || x.size() == 0 {
                return Ok(scanned);
            }
            let (mut start_indices, limit_indices) = (vec![0; x.ndim()], site.block().to_vec());
            start_indices[axis] = limit_indices[axis] - 1;
            let totals = device
                .tile_map(Op::Slice { start_indices, limit_indices, strides: None }, &scanned)?;
            let before = exclusive_scan(&totals, op, site.along([axis]))?;
            device.tile_map(op.binary().in_place(), (scanned, before))
        });
        scanned?.astype(counted.dtype())
    }
}
