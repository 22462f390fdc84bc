//! Reduces rows that lie apart, with the bits that a reduction of their stack would give.

use bytemuck::cast_slice_mut;
use tilery_ir::op::Op;
use tilery_tensor::DType;

use super::{Accumulator, partials};
use crate::value::working_dtype;
use crate::{Elementwise, SimdLevel};

/// The columns that are reduced at once, if they need scratch.
const BLOCK: usize = 2048;

/// Combines some rows, column by column.
pub struct RowTotals {
    accumulator: Accumulator,
    rows: usize,
    /// The bytes of an element as it is stored, and as it is combined.
    widths: [usize; 2],
    /// A sum starts from zero, which turns -0 into +0.
    is_sum: bool,
    /// How many partial sums each column has.
    partials: usize,
    /// For halves: to `f32`, and back.
    conversions: Option<[Elementwise; 2]>,
}

impl RowTotals {
    /// Plans to repeat `op` over `rows` rows, if it can.
    ///
    /// Columns are `lone` if the reduction would have met each by itself, with its elements side by
    /// side. A float sum then takes them in another order.
    pub fn new(op: &Op, dtype: DType, rows: usize, lone: bool) -> Option<Self> {
        let (level, working, is_sum) = (SimdLevel::best(), working_dtype(dtype), *op == Op::Add);
        let is_reordered = lone && dtype.is_float();
        if dtype == DType::Bool || (is_reordered && !is_sum) {
            return None;
        }
        Some(Self {
            accumulator: Accumulator::new(level, op, working)?,
            rows,
            widths: [dtype.width(), working.width()],
            is_sum,
            partials: if is_reordered { partials::count(rows) } else { 1 },
            conversions: (working != dtype).then(|| {
                [Elementwise::widening(level, dtype), Elementwise::narrowing(level, dtype)]
            }),
        })
    }

    /// How many rows it combines.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The words of scratch that [`run`](Self::run) needs.
    pub fn scratch_words(&self) -> usize {
        match self.partials == 1 && self.conversions.is_none() {
            true => 0,
            false => (self.partials + 1) * BLOCK * self.widths[1] / size_of::<u64>(),
        }
    }

    /// Fills `totals`, given each row by its number.
    pub fn run<'a>(&self, row: impl Fn(usize) -> &'a [u8], totals: &mut [u8], scratch: &mut [u64]) {
        if scratch.is_empty() {
            self.start(totals, row(0));
            return (0..self.rows).for_each(|at| self.accumulator.run(totals, row(at)));
        }
        let [stored, working] = self.widths;
        for (index, totals) in totals.chunks_mut(BLOCK * stored).enumerate() {
            let columns = index * BLOCK * stored..index * BLOCK * stored + totals.len();
            let bytes = totals.len() / stored * working;
            let (widened, sums) = cast_slice_mut(scratch).split_at_mut(bytes);
            let sums = &mut sums[..self.partials * bytes];
            for at in 0..self.rows {
                let mut next = &row(at)[columns.clone()];
                if let Some([widen, _]) = &self.conversions {
                    widen.run(&[next], widened);
                    next = widened;
                }
                if at == 0 {
                    self.start(sums, next);
                }
                let partial = partials::taking(at, self.rows, self.partials);
                self.accumulator.run(&mut sums[partial * bytes..][..bytes], next);
            }
            for halving in 1..=self.partials.ilog2() {
                let (low, high) = sums.split_at_mut((self.partials >> halving) * bytes);
                self.accumulator.run(low, high);
            }
            match &self.conversions {
                Some([_, narrow]) => narrow.run(&[&sums[..bytes]], totals),
                None => totals.copy_from_slice(&sums[..bytes]),
            }
        }
    }

    fn start(&self, totals: &mut [u8], first: &[u8]) {
        if self.is_sum { totals.fill(0) } else { totals.copy_from_slice(first) }
    }
}
