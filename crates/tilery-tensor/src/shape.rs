//! Shapes, and tensor types whose sizes are known not to overflow.

use std::fmt;

use smallvec::SmallVec;

use crate::{DType, Result, ensure};

/// The most axes that an array may have.
pub const MAX_RANK: usize = 32;

/// The most elements that an array may have, counting an empty axis as 1.
pub const MAX_ELEMENTS: u64 = 1 << 48;

/// The length of each axis.
pub type Shape = SmallVec<[usize; 4]>;

/// A dtype and a shape: an array, or one shard, without its data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TensorType {
    dtype: DType,
    shape: Shape,
}

impl TensorType {
    /// Fails if the shape has more than 32 axes or 2^48 elements.
    pub fn new(dtype: DType, shape: impl AsRef<[usize]>) -> Result<Self> {
        let shape = shape.as_ref();
        ensure!(shape.len() <= MAX_RANK, Limit,
            "a shape has {} axes, and the limit is {MAX_RANK}", shape.len();
            "merge some of the axes");
        let elements = shape.iter().fold(1u64, |n, &len| n.saturating_mul(len.max(1) as u64));
        ensure!(elements <= MAX_ELEMENTS, Limit,
            "shape {} is too large: the limit is 2^48 elements", Tuple(shape);
            "check the sizes that make up this shape");
        Ok(Self { dtype, shape: Shape::from_slice(shape) })
    }

    /// The type of one element, with no axes.
    pub fn scalar(dtype: DType) -> Self {
        Self { dtype, shape: Shape::new() }
    }

    /// The same shape with another dtype.
    #[must_use]
    pub fn with_dtype(&self, dtype: DType) -> Self {
        Self { dtype, shape: self.shape.clone() }
    }

    /// The type of `count` of these along a new axis 0. Fails as [`new`](Self::new) does.
    #[doc(hidden)]
    pub fn stacked(&self, count: usize) -> Result<Self> {
        let shape: Shape = [count].iter().chain(&self.shape).copied().collect();
        Self::new(self.dtype, shape)
    }

    /// The type without axis 0. A scalar stays a scalar.
    #[must_use]
    #[doc(hidden)]
    pub fn row(&self) -> Self {
        Self { dtype: self.dtype, shape: self.shape.iter().skip(1).copied().collect() }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The bytes that the elements take.
    pub fn nbytes(&self) -> usize {
        self.size() * self.dtype.width()
    }
}

/// Prints as `f32[3, 4]`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape())
    }
}

impl fmt::Debug for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// The elements between neighbours along each axis of a row-major array.
pub fn row_major_strides(shape: &[usize]) -> Shape {
    let mut strides = Shape::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis];
    }
    strides
}

/// The coordinates of the element at a row-major position.
pub fn unravel(mut position: usize, shape: &[usize]) -> Shape {
    let mut coordinates = Shape::from_elem(0, shape.len());
    for (coordinate, len) in coordinates.iter_mut().zip(shape).rev() {
        (*coordinate, position) = (position % len, position / len);
    }
    coordinates
}

/// Prints a shape or a list as NumPy users know it: `(3, 4)`, `(3,)` or `()`.
pub struct Tuple<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for Tuple<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [only] => write!(f, "({only},)"),
            items => {
                let items: Vec<_> = items.iter().map(T::to_string).collect();
                write!(f, "({})", items.join(", "))
            }
        }
    }
}
