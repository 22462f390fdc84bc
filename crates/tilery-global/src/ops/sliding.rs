//! The table's pooling and convolution with all their options, as the primitives that have few.

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::{ConvDimensions, Op, Padding, WindowAxis};
use tilery_tensor::{Number, Result, TensorType};

use crate::GlobalArray;
use crate::lower::window_op;

/// The primitive's first two axes have no window, and its operand has no holes.
pub(super) fn pool(x: &GlobalArray, reduction: Reduction, op: &Op) -> Result<GlobalArray> {
    let window = op.window(std::slice::from_ref(x.aval()))?;
    let lens: Vec<_> = window.iter().map(|axis| axis.output).collect();
    if x.size() == 0 || lens.contains(&0) {
        return GlobalArray::full(x.device(), lens, reduction.identity(x.dtype()), x.dtype());
    }
    let (spread, window) = without_holes(x, 0, window, reduction.identity(x.dtype()))?;
    let still = window.iter().take(2).take_while(|axis| **axis == WindowAxis::still(axis.input));
    let added = vec![1; 2 - still.count()];
    let window = [vec![WindowAxis::still(1); added.len()], window].concat();
    let image = spread.reshaped(&[&added, spread.shape()].concat())?;
    image.apply(GlobalOp::Op(window_op(reduction, &window)), &[])?.reshaped(&lens)
}

/// The primitive has its channels first, no holes and no groups of the batch.
pub(super) fn convolve(
    x: &GlobalArray,
    filters: &GlobalArray,
    op: &Op,
    result: &TensorType,
) -> Result<GlobalArray> {
    let &Op::ConvGeneralDilated {
        ref dimension_numbers,
        feature_group_count,
        batch_group_count,
        ..
    } = op
    else {
        unreachable!("{op} is no convolution")
    };
    let types = [x.aval().clone(), filters.aval().clone()];
    let dtype = result.dtype();
    if x.size() == 0 || filters.size() == 0 || result.size() == 0 {
        return GlobalArray::full(x.device(), result.shape(), 0, dtype);
    }
    let roles =
        dimension_numbers.clone().unwrap_or_else(|| ConvDimensions::channels_first(x.ndim()));
    let mut image = x.converted(dtype)?.permuted(&roles.lhs_spec)?;
    if batch_group_count > 1 {
        // Groups of the batch are groups of features, once they lie side by side.
        let ([batch, features], space) =
            ([image.shape()[0] / batch_group_count, image.shape()[1]], &image.shape()[2..]);
        image = image
            .reshaped(&[&[batch_group_count, batch, features], space].concat())?
            .swapaxes(0, 1)?
            .reshaped(&[&[batch, batch_group_count * features], space].concat())?;
    }
    let (image, window) = without_holes(&image, 2, op.window(&types)?, Number::Int(0))?;
    let plain = Op::ConvGeneralDilated {
        window_strides: window.iter().map(|axis| axis.stride).collect(),
        padding: Padding::Explicit(window.iter().map(WindowAxis::padding).collect()),
        lhs_dilation: None,
        rhs_dilation: Some(window.iter().map(|axis| axis.window_dilation).collect()),
        dimension_numbers: None,
        feature_group_count: feature_group_count * batch_group_count,
        batch_group_count: 1,
        preferred_element_type: None,
    };
    let filters = filters.converted(dtype)?.permuted(&roles.rhs_spec)?;
    let convolved = image.apply(GlobalOp::Op(plain), &[&filters])?;
    convolved.relabelled(result.shape(), roles.out_spec.into_iter().map(Some))
}

/// `x` with `fill` in the holes of its base dilation, and the window over that.
fn without_holes(
    x: &GlobalArray,
    leading: usize,
    mut window: Vec<WindowAxis>,
    fill: Number,
) -> Result<(GlobalArray, Vec<WindowAxis>)> {
    let holes = window.iter().map(|axis| axis.base_dilation - 1);
    let spread = x.pad_interior([vec![0; leading], holes.collect()].concat(), fill)?;
    for (axis, &input) in window.iter_mut().zip(&spread.shape()[leading..]) {
        *axis = WindowAxis { input, base_dilation: 1, ..*axis };
    }
    Ok((spread, window))
}
