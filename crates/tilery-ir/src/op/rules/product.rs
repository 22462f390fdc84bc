//! The rules of matrix products, convolutions and rotations.

use tilery_tensor::{DType, Result, Shape, TensorType, Tuple, ensure};

use super::axes;
use crate::op::{ConvDimensions, DotDimensions, Op};

/// The most multiply-adds in one shard's product.
const MAX_MULTIPLY_ADDS: u64 = 1 << 40;

pub fn rotation(cs: &TensorType, x: &TensorType, y: &TensorType) -> Result<Vec<TensorType>> {
    ensure!(cs.shape() == [2], Shape, "cs has shard shape {}, not (2,)", Tuple(cs.shape());
        "give the cosine and the sine of the angle");
    ensure!(x == y, Shape, "the rows {x} and {y} differ in shape"; "give two rows of one shape");
    Ok(vec![x.clone(), y.clone()])
}

pub fn lengths(x: &TensorType, axes: &[usize]) -> Shape {
    axes.iter().map(|&axis| x.shape()[axis]).collect()
}

pub fn dot(
    lhs: &TensorType,
    rhs: &TensorType,
    roles: &DotDimensions,
    preferred: Option<DType>,
) -> Result<TensorType> {
    let paired = |role: &str, left: &[isize], right: &[isize]| {
        let lens = lengths(lhs, &axes::distinct(left, lhs)?);
        ensure!(lens == lengths(rhs, &axes::distinct(right, rhs)?), Shape,
            "the {role} axes {} of shard shape {} don't match the axes {} of {}",
            Tuple(left), Tuple(lhs.shape()), Tuple(right), Tuple(rhs.shape());
            "pair each axis with one of the same length");
        Ok(lens)
    };
    let batch = paired("batch", &roles.lhs_batch, &roles.rhs_batch)?;
    paired("contracting", &roles.lhs_contracting, &roles.rhs_contracting)?;
    let rows = axes::without(lhs, &[&roles.lhs_batch[..], &roles.lhs_contracting].concat())?;
    let columns = axes::without(rhs, &[&roles.rhs_batch[..], &roles.rhs_contracting].concat())?;
    let shape = [&batch, rows.shape(), columns.shape()].concat();
    sums_of_products(lhs.dtype(), preferred, &shape)
}

pub fn conv_roles(
    lhs: &TensorType,
    rhs: &TensorType,
    given: Option<&ConvDimensions>,
) -> Result<ConvDimensions> {
    let rank = lhs.ndim();
    ensure!((3..=5).contains(&rank) && rhs.ndim() == rank, Shape,
        "shard shape {} can't be convolved with {}", Tuple(lhs.shape()), Tuple(rhs.shape());
        "give both a batch or output axis, a feature axis and the same 1 to 3 spatial axes");
    let roles = given.cloned().unwrap_or_else(|| ConvDimensions::channels_first(rank));
    for spec in [&roles.lhs_spec, &roles.rhs_spec, &roles.out_spec] {
        ensure!(spec.len() == rank && (0..rank).all(|axis| spec.contains(&axis)), Shape,
            "dimension_numbers has the axes {}, but the shards have rank {rank}", Tuple(spec);
            "name each axis once in each of the three layouts");
    }
    Ok(roles)
}

pub fn convolve(op: &Op, lhs: &TensorType, rhs: &TensorType) -> Result<TensorType> {
    let &Op::ConvGeneralDilated {
        ref dimension_numbers,
        feature_group_count: feature_groups,
        batch_group_count: batch_groups,
        preferred_element_type,
        ..
    } = op
    else {
        unreachable!("{op} is no convolution")
    };
    let roles = conv_roles(lhs, rhs, dimension_numbers.as_ref())?;
    let (image, filter) = (lengths(lhs, &roles.lhs_spec), lengths(rhs, &roles.rhs_spec));
    let (batch, features, outputs, inputs) = (image[0], image[1], filter[0], filter[1]);
    ensure!(feature_groups.min(batch_groups) == 1, Argument,
        "feature_group_count is {feature_groups} and batch_group_count is {batch_groups}";
        "both must be at least 1, and only one may be more");
    ensure!(inputs.checked_mul(feature_groups) == Some(features), Shape,
        "{lhs} has {features} features, but the filters {rhs} read {feature_groups} x {inputs}";
        "give the filters the features of one group, and check dimension_numbers");
    let groups = feature_groups.max(batch_groups);
    ensure!(outputs % groups == 0 && batch % batch_groups == 0, Shape,
        "{outputs} output features and a batch of {batch} don't suit {feature_groups} feature \
        groups and {batch_groups} batch groups";
        "the groups must divide the output features, and the batch groups the batch");

    let window = op.window(&[lhs.clone(), rhs.clone()])?;
    let lens = [batch / batch_groups, outputs].into_iter().chain(window.iter().map(|w| w.output));
    let mut shape = Shape::from_elem(0, lhs.ndim());
    roles.out_spec.iter().zip(lens).for_each(|(&axis, len)| shape[axis] = len);
    sums_of_products(lhs.dtype(), preferred_element_type, &shape)
}

/// The type of a result whose elements are sums of products.
fn sums_of_products(data: DType, preferred: Option<DType>, shape: &[usize]) -> Result<TensorType> {
    let dtype = preferred.unwrap_or(data);
    let same_kind = data.is_float() == dtype.is_float()
        && (dtype.is_signed_integer() || !data.is_signed_integer());
    ensure!(dtype == data || (same_kind && dtype.width() > data.width()), Type,
        "preferred_element_type is {dtype}, which is not a wider form of {data}";
        "choose a wider dtype of the same kind, or convert the result afterwards");
    TensorType::new(dtype, shape)
}

/// Fails if one shard's product is too much work. Each of its elements sums `depth` terms.
pub fn check_work(result: &TensorType, depth: u64) -> Result<()> {
    ensure!((result.size() as u64).saturating_mul(depth) <= MAX_MULTIPLY_ADDS, Limit,
        "{result} with {depth} terms each is beyond the limit of 2^40 multiply-adds a shard";
        "split the product over more tiles, or only estimate it");
    Ok(())
}
