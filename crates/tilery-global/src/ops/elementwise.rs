//! The table's element-wise ops, with NumPy's broadcasting.

use tilery_ir::IntoMapping;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::{Op, RoundingMethod};
use tilery_runtime::{Device, MapInput, Value, library};
use tilery_tensor::{DType, Number, Result, ensure, error};

use super::promote::{as_dtype, common_dtype};
use super::{AnyTerm, Term, Terms};
use crate::GlobalArray;
use crate::axes::broadcast;
use crate::lower::emit;

impl GlobalArray {
    /// Applies an element-wise op: `GlobalArray::map(Op::Exp, [&x])`, or `map(Op::Lt, (&x, 0))`.
    ///
    /// Fails if the op isn't element-wise, if every operand is a number, if the shapes don't
    /// broadcast, or if the dtypes don't suit the op.
    #[track_caller]
    pub fn map(op: Op, operands: impl Terms) -> Result<Self> {
        map_terms(op, operands.into_vec())
    }

    /// The array in another dtype, as `convert_element_type` gives it.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        match dtype == self.dtype() {
            _ if self.is_everywhere() => self.converted(dtype),
            true => self.with_weakness(false),
            false => Self::map(Op::convert(dtype), [self])?.with_weakness(false),
        }
    }

    /// NumPy's `where`: `on_true` where this array of bools holds, and `on_false` elsewhere.
    #[track_caller]
    pub fn select(&self, on_true: impl Term, on_false: impl Term) -> Result<Self> {
        Self::map(Op::Select, (self, on_true, on_false))
    }

    /// `self * factor + offset`, which two operators can't spell without a `?` between them.
    #[track_caller]
    pub fn affine(&self, factor: impl Term, offset: impl Term) -> Result<Self> {
        library("affine", || (self * factor)? + offset)
    }

    /// The values held between two bounds, either of which may be `None`. Dtypes promote.
    #[track_caller]
    pub fn clip<T: Term>(
        &self,
        min: impl Into<Option<T>>,
        max: impl Into<Option<T>>,
    ) -> Result<Self> {
        let bounds = [min.into(), max.into()].map(|bound| bound.map(T::into_any));
        library("clip", || clip(self, bounds))
    }

    /// The values rounded to a number of decimals, with halves going to even.
    #[track_caller]
    pub fn round(&self, decimals: i32) -> Result<Self> {
        library("round", || {
            let is_integer = self.dtype().is_integer();
            if is_integer && decimals >= 0 {
                return Ok(self.clone());
            }
            let scale = 10f64.powi(decimals.saturating_abs());
            match decimals {
                0 => self.rint(),
                _ if is_integer => {
                    self.divide(scale)?.rint()?.multiply(scale)?.converted(self.dtype())
                }
                ..0 => self.divide(scale)?.rint()?.multiply(scale),
                1.. => self.multiply(scale)?.rint()?.divide(scale),
            }
        })
    }

    /// In another dtype. A plain number stays one.
    pub(crate) fn converted(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { Self::map(Op::convert(dtype), [self]) }
    }

    /// Integers, with `len` added to the negative ones.
    pub(crate) fn counted_from_start(&self, len: usize) -> Result<Self> {
        Self::map(Op::Lt, (self, 0))?.select((self + len)?, self)
    }

    /// A number as a scalar that every tile knows. Fails if it doesn't fit `dtype`.
    pub(crate) fn known(device: &Device, number: Number, dtype: DType) -> Result<Self> {
        Ok(Self::of(Value::everywhere(device, number.to_tensor(dtype)?)))
    }

    /// A plain number in the dtype of an array that it has met.
    #[doc(hidden)]
    pub fn adopt(&self, dtype: DType) -> Result<Self> {
        match dtype == self.dtype() || self.is_everywhere() {
            true => self.converted(dtype),
            false => self.apply(GlobalOp::Adopt(dtype), &[]),
        }
    }
}

pub(super) const NEAREST_EVEN: Op = Op::Round { rounding_method: RoundingMethod::ToNearestEven };

// Not generic, so that it isn't compiled again for each type of operands.
#[track_caller]
fn map_terms(op: Op, terms: Vec<AnyTerm>) -> Result<GlobalArray> {
    library(op.name(), || {
        ensure!(op.is_elementwise(), Argument, "{} doesn't work element by element", op.name();
            "use a method of the array, or tile_map on its shards");
        let device = device_of(&terms)?;
        let arrays = terms.iter().map(AnyTerm::as_array);
        let typed: Vec<_> = arrays.clone().map(|array| Some(array?.dtype())).collect();
        let strong = arrays.map(|array| Some(array.filter(|it| !it.is_weak())?.dtype()));
        let strong: Vec<_> = strong.collect();

        let operands = terms.iter().enumerate().map(|(position, term)| match term {
            AnyTerm::Array(array) if array.is_weak() => {
                array.adopt(op.weak_dtype(position, array.dtype(), &strong))
            }
            AnyTerm::Array(array) => Ok(array.clone()),
            AnyTerm::Number(number) | AnyTerm::Typed(number, _) => {
                let dtype =
                    op.number_dtype(position, &strong).or(op.number_dtype(position, &typed));
                let dtype = dtype.ok_or_else(|| {
                    error!(Type, "the number {number} has no array to take its dtype from";
                        "make it a 0-d array")
                })?;
                GlobalArray::known(device, *number, dtype)
            }
        });
        map_arrays(&op, &operands.collect::<Result<Vec<_>>>()?)
    })
}

/// The result of plain numbers alone is a plain number.
fn map_arrays(op: &Op, operands: &[GlobalArray]) -> Result<GlobalArray> {
    let device = operands[0].device();
    if operands.iter().all(GlobalArray::is_everywhere) {
        let inputs: Vec<_> =
            operands.iter().map(|it| MapInput::Value((&it.value).into())).collect();
        let results = device.call(op.name(), |call| call.map(op.clone().into_mapping(), &inputs));
        return Ok(GlobalArray::of(results?.remove(0)));
    }
    broadcast(&operands.iter().map(GlobalArray::shape).collect::<Vec<_>>())?;
    let mut results = emit(device, GlobalOp::Op(op.clone()), &operands.iter().collect::<Vec<_>>())?;
    GlobalArray::of(results.remove(0)).with_weakness(operands.iter().all(GlobalArray::is_weak))
}

pub(crate) fn device_of(terms: &[AnyTerm]) -> Result<&Device> {
    let first = terms.iter().find_map(AnyTerm::as_array);
    first.map(GlobalArray::device).ok_or_else(|| error!(Type, "no operand is an array"; "give one"))
}

fn clip(x: &GlobalArray, bounds: [Option<AnyTerm>; 2]) -> Result<GlobalArray> {
    let mut terms = vec![x.into_any()];
    terms.extend(bounds.iter().flatten().cloned());
    let dtype = common_dtype(&terms);
    let mut clipped = as_dtype(x.device(), &terms[0], dtype)?;
    for (bound, (op, open_side)) in bounds.iter().zip([(Op::Max, -1), (Op::Min, 1)]) {
        // An integer that lies beyond the dtype's range on the open side bounds nothing.
        let is_idle = |number: Number| {
            dtype.is_integer()
                && number.to_integer().is_some_and(|it| it.signum() == open_side)
                && number.to_tensor(dtype).is_err()
        };
        if let Some(bound) = bound.as_ref().filter(|it| !it.as_number().is_some_and(is_idle)) {
            clipped = GlobalArray::map(op, [clipped, as_dtype(x.device(), bound, dtype)?])?;
        }
    }
    Ok(clipped)
}
