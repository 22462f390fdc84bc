//! The ops that combine many elements with one operation: reductions, scans, pools and scatters.

use ndarray::Axis;
use tilery_ir::op::{WindowAxis, resolve_axis};
use tilery_tensor::{DType, Result, Tensor, TensorType, stop_point, try_with_capacity};

use super::functions::{maximum, minimum};
use super::layout::{grouped, other_axes, resolve_axes};
use super::value::{Element, integer_range, rounded_step, store_all, with_value};
use super::{indexing, window};

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    Sum,
    /// A sum in no stated order. It is kept in `f64`, to be as near as it can to the true one.
    UnorderedSum,
    Product,
    Max,
    Min,
    And,
    Or,
}

/// A type that arithmetic is done in.
pub trait Value: Element {
    /// What `fold` gives for no elements.
    fn identity(fold: Fold, dtype: DType) -> Self;

    fn combine(self, other: Self, fold: Fold, dtype: DType) -> Self;
}

impl Value for f64 {
    fn identity(fold: Fold, _: DType) -> Self {
        match fold {
            Fold::Sum | Fold::UnorderedSum => 0.0,
            Fold::Product => 1.0,
            Fold::Max => f64::NEG_INFINITY,
            Fold::Min => f64::INFINITY,
            Fold::And | Fold::Or => unreachable!("floats have no {fold:?}"),
        }
    }

    fn combine(self, other: Self, fold: Fold, dtype: DType) -> Self {
        match fold {
            Fold::Sum => rounded_step(self + other, dtype),
            Fold::UnorderedSum => self + other,
            Fold::Product => rounded_step(self * other, dtype),
            Fold::Max => maximum(self, other),
            Fold::Min => minimum(self, other),
            Fold::And | Fold::Or => unreachable!("floats have no {fold:?}"),
        }
    }
}

impl Value for i128 {
    fn identity(fold: Fold, dtype: DType) -> Self {
        match fold {
            Fold::Sum | Fold::UnorderedSum | Fold::Or => 0,
            Fold::Product => 1,
            Fold::Max => integer_range(dtype).0,
            Fold::Min => integer_range(dtype).1,
            Fold::And => !0,
        }
    }

    fn combine(self, other: Self, fold: Fold, _: DType) -> Self {
        match fold {
            Fold::Sum | Fold::UnorderedSum => self.wrapping_add(other),
            Fold::Product => self.wrapping_mul(other),
            Fold::Max => self.max(other),
            Fold::Min => self.min(other),
            Fold::And => self & other,
            Fold::Or => self | other,
        }
    }
}

impl Fold {
    fn over<V: Value>(self, values: impl Iterator<Item = V>, dtype: DType) -> V {
        values.fold(V::identity(self, dtype), |total, value| {
            stop_point(1);
            total.combine(value, self, dtype)
        })
    }

    pub fn reduce(self, x: &Tensor, axes: &[isize], ty: &TensorType) -> Result<Tensor> {
        let kept = other_axes(x, &resolve_axes(x, axes));
        // Whatever order they are named in, the reduced axes are walked row-major.
        let reduced = other_axes(x, &kept);
        with_value!(x.dtype(), V => {
            let lanes = grouped::<V, _>(x, [&kept, &reduced])?;
            let totals = lanes.outer_iter().map(|lane| self.over(lane.iter().copied(), x.dtype()));
            store_all(totals, ty)
        })
    }

    pub fn scan(self, x: &Tensor, axis: isize, reverse: bool) -> Result<Tensor> {
        let axis = Axis(resolve_axis(axis, x.ty().ndim()));
        with_value!(x.dtype(), V => {
            let mut values = V::load(x)?;
            let mut walked = values.view_mut();
            if reverse {
                walked.invert_axis(axis);
            }
            for lane in walked.lanes_mut(axis) {
                let mut total = V::identity(self, x.dtype());
                for value in lane {
                    stop_point(1);
                    total = total.combine(*value, self, x.dtype());
                    *value = total;
                }
            }
            V::store(values.view(), x.ty())
        })
    }

    pub fn pool(self, x: &Tensor, window: &[WindowAxis], ty: &TensorType) -> Result<Tensor> {
        with_value!(x.dtype(), V => {
            let values = V::load(x)?.into_flat();
            let mut totals = try_with_capacity(ty.size())?;
            for covered in window::places(window) {
                let under = covered?.into_iter().flatten().map(|position| values[position]);
                totals.push(self.over(under, x.dtype()));
            }
            store_all(totals, ty)
        })
    }

    pub fn scatter(self, operands: &[Tensor], axis: isize) -> Result<Tensor> {
        let dtype = operands[0].dtype();
        with_value!(dtype, V => {
            indexing::scatter(operands, axis, |total: V, update| total.combine(update, self, dtype))
        })
    }
}
