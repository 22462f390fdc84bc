//! Axis numbers and broadcasting, as NumPy has them.

use std::ops::RangeFull;

use ndarray::Axis;
use tilery_ir::op::resolve_axis;
use tilery_tensor::{Result, Shape, Tuple, ensure};

/// Some axes of an array: one, an `Axis`, a list, or `..` for all. A negative one counts from the
/// end.
pub trait Axes {
    #[doc(hidden)]
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>>;

    #[doc(hidden)]
    fn are_kept(&self) -> bool {
        false
    }
}

/// Makes a reduction keep its axes with length 1, as NumPy's `keepdims` does.
///
/// The result then broadcasts against the operand: `(&x - x.max(Keep(-1))?)?`.
#[derive(Clone, Copy, Debug)]
pub struct Keep<A>(pub A);

impl<A: Axes> Axes for Keep<A> {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        self.0.resolve(shape)
    }

    fn are_kept(&self) -> bool {
        true
    }
}

impl Axes for Axis {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        isize::try_from(self.0).unwrap_or(isize::MAX).resolve(shape)
    }
}

impl Axes for RangeFull {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok((0..shape.len()).collect())
    }
}

impl Axes for isize {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        Ok(vec![one_axis(self, shape)?])
    }
}

impl Axes for &[isize] {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        let mut resolved = Vec::new();
        for &axis in self {
            let axis = one_axis(axis, shape)?;
            ensure!(!resolved.contains(&axis), Shape,
                "the axes {} name axis {axis} twice", Tuple(self); "name each axis once");
            resolved.push(axis);
        }
        Ok(resolved)
    }
}

impl<const N: usize> Axes for [isize; N] {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        self[..].resolve(shape)
    }
}

impl Axes for Vec<isize> {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        self[..].resolve(shape)
    }
}

pub(crate) fn one_axis(axis: isize, shape: &[usize]) -> Result<usize> {
    let (rank, resolved) = (shape.len(), resolve_axis(axis, shape.len()));
    ensure!(rank > 0, Shape, "an array of shape () has no axis {axis}"; "leave the axis out");
    ensure!(resolved < rank, Shape, "an array of shape {} has no axis {axis}", Tuple(shape);
        "an axis is at least -{rank} and below {rank}");
    Ok(resolved)
}

/// Axis numbers as the ops take them.
pub(crate) fn signed(axes: impl IntoIterator<Item = usize>) -> Vec<isize> {
    axes.into_iter().map(|axis| axis as isize).collect()
}

/// The shape that these all broadcast to.
pub fn broadcast(shapes: &[&[usize]]) -> Result<Shape> {
    let mut common = Shape::from_elem(1, shapes.iter().map(|it| it.len()).max().unwrap_or(0));
    for shape in shapes {
        for (len, &other) in common.iter_mut().rev().zip(shape.iter().rev()) {
            ensure!(*len == other || *len == 1 || other == 1, Shape,
                "the shapes {} don't broadcast",
                shapes.iter().map(|it| Tuple(it).to_string()).collect::<Vec<_>>().join(" and ");
                "counting from the last axis, the lengths must be equal or 1");
            *len = if other == 1 { *len } else { other };
        }
    }
    Ok(common)
}
