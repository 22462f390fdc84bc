//! Shorthands for what the operators' definitions often say of their inputs.

use ndarray::SliceInfoElem;
use tilery_global::{GlobalArray, Terms};
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure};

pub fn map(op: Op, operands: impl Terms) -> Result<GlobalArray> {
    GlobalArray::map(op, operands)
}

/// A view with a key on one axis.
pub fn keyed(x: &GlobalArray, axis: usize, key: impl Into<SliceInfoElem>) -> Result<GlobalArray> {
    let mut keys = vec![SliceInfoElem::from(..); axis];
    keys.push(key.into());
    x.slice(keys)
}

/// The position of each element of an array like `x` along `axis`, in a shape that broadcasts.
pub fn positions(x: &GlobalArray, axis: usize) -> Result<GlobalArray> {
    GlobalArray::arange(x.device(), x.shape()[axis], DType::I64)?.along(axis, x.ndim())
}

pub fn signed(axes: &[usize]) -> Vec<isize> {
    axes.iter().map(|&axis| axis as isize).collect()
}

/// In a dtype that is fit for a computation of several steps.
pub fn widened(x: &GlobalArray) -> Result<GlobalArray> {
    x.astype(match x.dtype() {
        DType::F16 | DType::BF16 | DType::F32 => DType::F32,
        _ => DType::F64,
    })
}

/// The axes before `axis` as the rows of a matrix, and the others as its columns.
pub fn flattened(x: &GlobalArray, axis: usize) -> Result<GlobalArray> {
    let (rows, columns) = x.shape().split_at(axis);
    x.reshape([rows, columns].map(|axes| axes.iter().product::<usize>()))
}

pub fn check_rank(
    x: &GlobalArray,
    ranks: impl std::ops::RangeBounds<usize> + std::fmt::Debug,
) -> Result<()> {
    ensure!(
        ranks.contains(&x.ndim()),
        Shape,
        "an input is {}, but its rank must be in {ranks:?}",
        x.aval()
    );
    Ok(())
}
