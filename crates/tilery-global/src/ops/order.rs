//! Ops that go along one axis in order: running totals, differences and sorts.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Result};

use crate::GlobalArray;
use crate::axes::one_axis;
use crate::lower::{emit, position_dtype};

impl GlobalArray {
    /// The running sum along `axis`. Bools are counted in `i64`.
    #[track_caller]
    pub fn cumsum(&self, axis: isize) -> Result<Self> {
        library("cumsum", || self.running(Op::Cumsum { axis, reverse: false }, axis))
    }

    /// The running product along `axis`.
    #[track_caller]
    pub fn cumprod(&self, axis: isize) -> Result<Self> {
        library("cumprod", || self.running(Op::Cumprod { axis, reverse: false }, axis))
    }

    /// Each element less the one before it along `axis`, `times` over. Bools give whether they
    /// differ.
    #[track_caller]
    pub fn diff(&self, times: usize, axis: isize) -> Result<Self> {
        library("diff", || {
            let axis = one_axis(axis, self.shape())?;
            let op = if self.dtype() == DType::Bool { Op::Ne } else { Op::Sub };
            let len = self.shape()[axis];
            if times >= len {
                return self.narrow(axis, 0..0);
            }
            (0..times).try_fold(self.clone(), |x, done| {
                let len = len - done;
                Self::map(op.clone(), [x.narrow(axis, 1..len)?, x.narrow(axis, 0..len - 1)?])
            })
        })
    }

    /// The elements in ascending order along `axis`. NaNs come last.
    #[track_caller]
    pub fn sort(&self, axis: isize) -> Result<Self> {
        library("sort", || self.sorted_along(axis).map(|[values, _]| values))
    }

    /// The positions along `axis` that would sort the array, as `i64`. It is stable.
    #[track_caller]
    pub fn argsort(&self, axis: isize) -> Result<Self> {
        library("argsort", || self.sorted_along(axis)?[1].converted(DType::I64))
    }

    /// The sorted values, and where they came from.
    pub(crate) fn sorted(&self, axis: usize, index_dtype: DType) -> Result<[Self; 2]> {
        let mut results = emit(self.device(), GlobalOp::Sort { axis, index_dtype }, &[self])?;
        Ok([results.remove(0), results.remove(0)].map(Self::of))
    }

    fn sorted_along(&self, axis: isize) -> Result<[Self; 2]> {
        let axis = one_axis(axis, self.shape())?;
        self.sorted(axis, position_dtype(self.shape()[axis]))
    }

    fn running(&self, op: Op, axis: isize) -> Result<Self> {
        one_axis(axis, self.shape())?;
        self.counted()?.apply(GlobalOp::Op(op), &[])
    }
}
