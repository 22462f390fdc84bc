//! Sums of products: matrix products, convolutions and rotations.

use ndarray::{ArrayView1, Zip};
use tilery_ir::op::{ConvDimensions, DotDimensions, Op, WindowAxis};
use tilery_tensor::{DType, Result, Tensor, TensorType, stop_point, try_with_capacity};

use super::fold::{Fold, Value};
use super::layout::{grouped, other_axes, resolve_axes};
use super::value::{Element, rounded_step, store_all};
use super::window;
use crate::arrays::filled;

pub fn dot<V: Value>(
    lhs: &Tensor,
    rhs: &Tensor,
    roles: &DotDimensions,
    ty: &TensorType,
) -> Result<Tensor> {
    let by_role = |x, batch, contracting| {
        let (batch, contracting) = (resolve_axes(x, batch), resolve_axes(x, contracting));
        let free = other_axes(x, &[&batch[..], &contracting].concat());
        grouped::<V, _>(x, [&batch, &free, &contracting])
    };
    let lhs = by_role(lhs, &roles.lhs_batch, &roles.lhs_contracting)?;
    let rhs = by_role(rhs, &roles.rhs_batch, &roles.rhs_contracting)?;
    let mut sums = try_with_capacity(ty.size())?;
    for (rows, columns) in lhs.outer_iter().zip(rhs.outer_iter()) {
        for row in rows.outer_iter() {
            sums.extend(columns.outer_iter().map(|column| sum_of_products(row, column)));
        }
    }
    store_all(sums, ty)
}

pub fn convolve<V: Value>(
    op: &Op,
    lhs: &Tensor,
    rhs: &Tensor,
    window: &[WindowAxis],
    ty: &TensorType,
) -> Result<Tensor> {
    let &Op::ConvGeneralDilated {
        ref dimension_numbers,
        feature_group_count,
        batch_group_count,
        ..
    } = op
    else {
        unreachable!("{op} is not a convolution")
    };
    // Filters with no features add nothing, and their window may be too large to walk.
    if rhs.ty().size() == 0 {
        return Tensor::zeros(ty.clone());
    }
    let ConvDimensions { lhs_spec, rhs_spec, out_spec } =
        dimension_numbers.clone().unwrap_or_else(|| ConvDimensions::channels_first(ty.ndim()));
    let images = grouped::<V, _>(lhs, [&lhs_spec[..1], &lhs_spec[1..2], &lhs_spec[2..]])?;
    let filters = grouped::<V, _>(rhs, [&rhs_spec[..1], &rhs_spec[1..]])?;

    let shape: Vec<_> = out_spec.iter().map(|&axis| ty.shape()[axis]).collect();
    let (batch, outputs) = (shape[0], shape[1]);
    let groups = feature_group_count * batch_group_count;
    let (group_inputs, group_outputs) = (rhs.shape()[rhs_spec[1]], outputs / groups);

    let mut sums = filled(&[batch, outputs, shape[2..].iter().product()], V::default())?;
    for (place, covered) in window::places(window).enumerate() {
        let covered = covered?;
        for (item, group) in ndarray::indices((batch, groups)) {
            let image = (group % batch_group_count) * batch + item;
            let first_input = (group % feature_group_count) * group_inputs;
            let mut patch = try_with_capacity(filters.ncols())?;
            for input in first_input..first_input + group_inputs {
                let element = |position| images[[image, input, position]];
                patch.extend(covered.iter().map(|under| under.map_or(V::default(), element)));
            }
            for output in group * group_outputs..(group + 1) * group_outputs {
                sums[[item, output, place]] = sum_of_products((&patch).into(), filters.row(output));
            }
        }
    }
    let mut to_result = vec![0; ty.ndim()];
    out_spec.iter().enumerate().for_each(|(role, &axis)| to_result[axis] = role);
    let sums = sums.into_shape_with_order(shape).expect("the places are the spatial axes");
    V::store(sums.permuted_axes(to_result).view(), ty)
}

/// The order is not stated, so floats stay in `f64` to be as near as they can to the true sum.
fn sum_of_products<V: Value>(x: ArrayView1<V>, y: ArrayView1<V>) -> V {
    stop_point(1 + x.len());
    Zip::from(x).and(y).fold(V::default(), |sum, &x, &y| {
        sum.combine(x.combine(y, Fold::Product, DType::F64), Fold::Sum, DType::F64)
    })
}

pub fn rotate(cs: &Tensor, x: &Tensor, y: &Tensor) -> Result<Vec<Tensor>> {
    let ty = x.ty();
    let (cs, x, y) = (f64::load(cs)?, f64::load(x)?, f64::load(y)?);
    let scaled = |factor: f64, value: f64| rounded_step(factor * value, ty.dtype());
    let (c, s, pairs) = (cs[0], cs[1], x.iter().zip(&y));
    Ok(vec![
        store_all(pairs.clone().map(|(&x, &y)| scaled(c, x) - scaled(s, y)), ty)?,
        store_all(pairs.map(|(&x, &y)| scaled(s, x) + scaled(c, y)), ty)?,
    ])
}
