//! Pooling and convolution.
//!
//! The *base* is the operand with its holes and its padding, cut to what the windows cover. A *tap*
//! is one position within the window, which reads a strided slice of the base.

use tilery_ir::Run;
use tilery_ir::op::{ConvDimensions, Op, Padding, WindowAxis};
use tilery_tensor::{Result, ensure};

use super::product::contract;
use crate::grad::array::{Array, map, whole_runs};

/// How a window slides over the last axes of an array. It is one element long on the `leading`
/// ones.
struct Sliding {
    leading: usize,
    axes: Vec<WindowAxis>,
}

impl Sliding {
    fn config(
        &self,
        of: impl Fn(&WindowAxis) -> (isize, isize, usize),
    ) -> Vec<(isize, isize, usize)> {
        std::iter::repeat_n((0, 0, 0), self.leading).chain(self.axes.iter().map(of)).collect()
    }

    /// The padding that makes the base of the operand.
    fn to_base(&self) -> Vec<(isize, isize, usize)> {
        self.config(|axis| {
            let covered = (axis.output - 1) * axis.stride + reach(axis) + 1;
            let dilated = (axis.input * axis.base_dilation + 1).saturating_sub(axis.base_dilation);
            (axis.low, covered as isize - dilated as isize - axis.low, axis.base_dilation - 1)
        })
    }

    /// The cotangent, spread so that a window with a stride of 1 slides over it to give the base's.
    fn spread(&self, g: &Array) -> Result<Array> {
        g.pad(&self.config(|it| (reach(it) as isize, reach(it) as isize, it.stride - 1)), 0.into())
    }

    /// The slice of the base that each tap reads, in row-major order.
    fn taps(&self, base: &Array) -> Vec<Vec<Run>> {
        self.axes.iter().fold(vec![whole_runs(&base.shape()[..self.leading])], |taps, axis| {
            let run = |at| Run {
                first: at * axis.window_dilation,
                step: axis.stride as isize,
                len: axis.output,
            };
            let longer =
                |tap: Vec<Run>| (0..axis.size).map(move |at| [&tap[..], &[run(at)]].concat());
            taps.into_iter().flat_map(longer).collect()
        })
    }

    fn list(&self, of: fn(&WindowAxis) -> usize) -> Vec<usize> {
        self.axes.iter().map(of).collect()
    }
}

/// The distance from the first element of a window to its last.
fn reach(axis: &WindowAxis) -> usize {
    (axis.size - 1) * axis.window_dilation
}

/// The cotangent of `x`, where `z` is its pooling. Of equal extremes, the first gets all.
pub(super) fn pool(op: &Op, x: &Array, z: &Array, g: &Array) -> Result<Array> {
    let sliding = Sliding { leading: 0, axes: op.window(&[x.aval().clone()])? };
    if matches!(op, Op::ReduceWindowSum { .. }) {
        let sums = sliding.spread(g)?.unary(Op::ReduceWindowSum {
            window_dimensions: sliding.list(|it| it.size),
            window_strides: Some(sliding.list(|_| 1)),
            padding: Padding::Valid,
            base_dilation: None,
            window_dilation: Some(sliding.list(|it| it.window_dilation)),
        })?;
        return sums.unpad(&sliding.to_base(), x.shape());
    }
    // A NaN equals nothing, so padding never wins.
    let base = x.pad(&sliding.to_base(), f64::NAN.into())?;
    let (mut unclaimed, mut total) = (g.clone(), g.zeros_like(&base)?);
    for tap in sliding.taps(&base) {
        let wins = base.slice(&tap)?.equal(z)?;
        total = total.add(&unclaimed.masked(&wins)?.unslice(&tap, base.shape())?)?;
        unclaimed = map(Op::Select, &[&wins, &0, &unclaimed])?;
    }
    total.unpad(&sliding.to_base(), x.shape())
}

pub(super) fn convolution(
    op: &Op,
    operands: &[Array],
    g: &Array,
    position: usize,
) -> Result<Array> {
    let Op::ConvGeneralDilated {
        dimension_numbers, feature_group_count, batch_group_count, ..
    } = op
    else {
        unreachable!("{op} is no convolution")
    };
    ensure!(*feature_group_count == 1 || *batch_group_count == 1, Unsupported,
        "a convolution with groups of both kinds has no gradient"; "split it into one for each batch group");
    let roles =
        dimension_numbers.clone().unwrap_or_else(|| ConvDimensions::channels_first(g.ndim()));
    let types = [0, 1].map(|it| operands[it].aval().clone());
    let (sliding, groups) =
        (Sliding { leading: 2, axes: op.window(&types)? }, feature_group_count * batch_group_count);
    let g = g.permute(&roles.out_spec)?;
    let shape = |at: usize, axes: &[usize]| super::lengths(&operands[at], axes);
    let (x_shape, filter_shape) = (shape(0, &roles.lhs_spec), shape(1, &roles.rhs_spec));
    // Groups of the batch are groups of features, once they lie side by side.
    let (batch, features) = (x_shape[0] / batch_group_count, x_shape[1] * batch_group_count);

    let (partial, axes) = if position == 0 {
        let filters = operands[1].astype(g.dtype())?.permute(&roles.rhs_spec)?;
        let grouped = input_cotangent(&sliding, &g, &filters, groups)?
            .unpad(&sliding.to_base(), &[&[batch, features], &x_shape[2..]].concat())?;
        (regrouped(&grouped, [batch, *batch_group_count, x_shape[1]], false)?, roles.lhs_spec)
    } else {
        let x = operands[0].astype(g.dtype())?.permute(&roles.lhs_spec)?;
        let x = regrouped(&x, [*batch_group_count, batch, x_shape[1]], true)?;
        let taps = filter_cotangent(&sliding, &g, &x.pad(&sliding.to_base(), 0.into())?, groups)?;
        (taps.reshape(&filter_shape)?, roles.rhs_spec)
    };
    partial.unpermute(&axes)?.astype(operands[position].dtype())
}

/// Sees the first two axes as three, swaps the first two of those, and merges the middle one into
/// the last or else the first.
fn regrouped(x: &Array, [a, b, c]: [usize; 3], into_last: bool) -> Result<Array> {
    let (space, merged) = (&x.shape()[2..], if into_last { [b, a * c] } else { [b * a, c] });
    let swapped: Vec<_> = [1, 0].into_iter().chain(2..=x.ndim()).collect();
    let apart = if a.min(b) > 1 {
        x.reshape(&[&[a, b, c], space].concat())?.permute(&swapped)?
    } else {
        x.clone()
    };
    apart.reshape(&[&merged, space].concat())
}

/// That of the base: a convolution with the filters flipped, and their inputs and outputs swapped.
fn input_cotangent(sliding: &Sliding, g: &Array, filters: &Array, groups: usize) -> Result<Array> {
    let ([outputs, inputs], size) =
        ([filters.shape()[0] / groups, filters.shape()[1]], &filters.shape()[2..]);
    let swapped: Vec<_> = [0, 2, 1].into_iter().chain(3..=g.ndim()).collect();
    let filters = filters
        .reshape(&[&[groups, outputs, inputs], size].concat())?
        .permute(&swapped)?
        .reshape(&[&[groups * inputs, outputs], size].concat())?
        .flip(&(2..g.ndim()).collect::<Vec<_>>())?;
    let op = Op::ConvGeneralDilated {
        window_strides: sliding.list(|_| 1),
        padding: Padding::Valid,
        lhs_dilation: None,
        rhs_dilation: Some(sliding.list(|it| it.window_dilation)),
        dimension_numbers: None,
        feature_group_count: groups,
        batch_group_count: 1,
        preferred_element_type: None,
    };
    g.run(op, &[&sliding.spread(g)?, &filters])
}

/// One product for each tap. A convolution would have a window as large as the image, which no
/// tile could hold.
fn filter_cotangent(sliding: &Sliding, g: &Array, base: &Array, groups: usize) -> Result<Array> {
    let grouped = |x: &Array| {
        x.reshape(&[&[x.shape()[0], groups, x.shape()[1] / groups], &x.shape()[2..]].concat())
    };
    let (summed, g): (Vec<_>, _) = ([0].into_iter().chain(3..=g.ndim()).collect(), grouped(g)?);
    let products = sliding.taps(base).into_iter().map(|tap| {
        let product = contract([&g, &grouped(&base.slice(&tap)?)?], [&[1]; 2], [&summed; 2])?;
        product.reshape(&[product.shape(), &[1]].concat())
    });
    let products = products.collect::<Result<Vec<_>>>()?;
    g.run(Op::concatenate(3), &products.iter().collect::<Vec<_>>())
}
