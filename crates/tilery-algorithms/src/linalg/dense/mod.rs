//! Factorisations and solvers for batches of matrices, real or complex.
//!
//! Each is a loop over blocks of columns, so its program doesn't grow with the steps. Shapes can't
//! change from trip to trip, so a trip is charged for the part that is done too.

mod cholesky;
mod elimination;
mod householder;
mod jacobi;
mod lu;
mod panels;
mod rotation;
mod scalar;
mod triangular;

use tilery_collectives::Mesh;
use tilery_global::{AnyTerm, ComplexArray, GlobalArray, Key, Layout, Numeric, Term};
use tilery_runtime::{Device, LoopIndex, Supplied, TileShardedArray};
use tilery_tensor::{DType, Result, Tuple, ensure};

pub use self::cholesky::cholesky;
pub(crate) use self::elimination::Elimination;
pub use self::householder::batched_qr;
pub use self::jacobi::{Svd, batched_eigh, pinv, singular_values, svd};
pub use self::lu::{Lu, det, inv, lu, slogdet, solve};
use self::panels::Panels;
pub(crate) use self::rotation::Rotate;
pub use self::triangular::{Triangle, solve_triangular};

/// The columns in a block. Narrower ones mean more trips, and wider ones more work on one tile.
const BLOCK: usize = 32;

/// Matrices with one axis in front for the whole batch, and the shape that the batch had.
struct Batch {
    matrices: ComplexArray,
    shape: Vec<usize>,
}

impl Batch {
    fn of(a: &impl Numeric) -> Result<Self> {
        let a = a.widened();
        let re = a.real();
        ensure!(re.ndim() >= 2, Shape, "{} is not a matrix", re.aval(); "give an array with two axes or more");
        ensure!(matches!(re.dtype(), DType::F32 | DType::F64), Type, "the matrix is {}", re.aval();
            "convert it to f32 or f64");
        let (shape, own) = a.shape().split_at(re.ndim() - 2);
        let matrices = a.each(|part| part.reshape([shape.iter().product(), own[0], own[1]]))?;
        Ok(Self { matrices, shape: shape.into() })
    }

    fn of_squares(a: &impl Numeric) -> Result<Self> {
        let batch = Self::of(a)?;
        let [_, rows, columns] = dims(&batch.matrices);
        ensure!(rows == columns, Shape, "a matrix of shape {} is not square", Tuple(&[rows, columns]);
            "give as many rows as columns");
        Ok(batch)
    }

    /// A square batch and its right-hand sides, broadcast together. Both are complex if one is.
    fn of_system(a: &impl Numeric, b: &impl Numeric) -> Result<[Self; 2]> {
        let (a, b) = (a.widened(), b.widened());
        let (left, right) = (Self::of_squares(&a)?, Self::of(&b)?);
        ensure!(dims(&left.matrices)[1] == dims(&right.matrices)[1], Shape,
            "a matrix of shape {} doesn't suit right-hand sides of {}", Tuple(a.shape()), Tuple(b.shape());
            "give both the same number of rows");
        ensure!(a.real().dtype() == b.real().dtype(), Type, "the system is {} and {}", a.real().aval(), b.real().aval();
            "convert them to one dtype");
        let shape = tilery_global::broadcast(&[&left.shape, &right.shape])?;
        let is_complex = a.parts().len() + b.parts().len() > 2;
        let spread = |x: &ComplexArray| {
            let x = ComplexArray::of(x.real().clone(), is_complex.then(|| x.imag()).transpose()?)?;
            Self::of(&x.each(|part| {
                part.broadcast_to([&shape, &x.shape()[x.shape().len() - 2..]].concat())
            })?)
        };
        Ok([spread(&a)?, spread(&b)?])
    }

    /// A result, with the batch's own shape in place of its first axis.
    fn restore<A: Numeric>(&self, result: &impl Numeric) -> Result<A> {
        let result = result.widened();
        result
            .each(|part| part.reshape([&self.shape, &result.shape()[1..]].concat()))
            .map(A::narrowed)
    }
}

fn dims(matrices: &ComplexArray) -> [usize; 3] {
    matrices.shape().try_into().expect("it is a batch of matrices")
}

fn transposed(x: &ComplexArray) -> Result<ComplexArray> {
    x.each(|part| part.swapaxes(-1, -2))
}

/// Zeros with the dtype of `like`, and as many parts.
fn zeros(like: &ComplexArray, shape: &[usize]) -> Result<ComplexArray> {
    like.each(|part| GlobalArray::full(part.device(), shape, 0, part.dtype()))
}

/// `count` identity matrices, like [`zeros`].
fn identities(like: &ComplexArray, shape @ [_, rows, columns]: [usize; 3]) -> Result<ComplexArray> {
    let one = GlobalArray::eye(like.device(), [rows, columns], 0, like.real().dtype())?;
    &zeros(like, &shape)? + &one.into()
}

/// Matrices that are cropped, or padded with zeros, to `rows` by `columns`.
fn resized(x: &ComplexArray, rows: usize, columns: usize) -> Result<ComplexArray> {
    let [_, height, width] = dims(x);
    let widths = [(0, 0), (0, rows.saturating_sub(height)), (0, columns.saturating_sub(width))];
    x.each(|part| {
        let corner = part.index((.., ..rows.min(height), ..columns.min(width)))?;
        if widths == [(0, 0); 3] { Ok(corner) } else { corner.pad(widths, 0) }
    })
}

/// `count` rows, each of which counts to `len`.
fn counted(device: &Device, count: usize, len: usize) -> Result<GlobalArray> {
    GlobalArray::arange(device, len, DType::I32)?
        + GlobalArray::full(device, [count, len], 0, DType::I32)?
}

fn starts(x: &GlobalArray, axis: usize, start: &LoopIndex) -> Vec<AnyTerm> {
    (0..x.ndim()).map(|it| if it == axis { start.into_any() } else { 0.into_any() }).collect()
}

/// The `len` positions from `start` along an axis.
fn stretch<A: Numeric>(x: &A, axis: usize, start: &LoopIndex, len: usize) -> Result<A> {
    let mut sizes = x.widened().shape().to_vec();
    sizes[axis] = len;
    x.widened().each(|part| part.dynamic_slice(starts(part, axis, start), &sizes)).map(A::narrowed)
}

/// `x`, with `new` where [`stretch`] would find it.
fn with_stretch<A: Numeric>(x: &A, axis: usize, start: &LoopIndex, new: &A) -> Result<A> {
    let written =
        |it: &[GlobalArray]| it[0].dynamic_update_slice(&it[1], starts(&it[0], axis, start));
    ComplexArray::each_of(&[&x.widened(), &new.widened()], written).map(A::narrowed)
}

/// The rows of each matrix that its row of `positions` names.
fn rows_at(x: &ComplexArray, positions: &GlobalArray) -> Result<ComplexArray> {
    match dims(x)[0] {
        1 => x.each(|part| part.take(&positions.index(0)?, 1)),
        _ => x.each(|part| {
            part.take_along_axis(&positions.index((Key::Ellipsis, ndarray::NewAxis))?, 1)
        }),
    }
}

/// Where a vertex runs: the batch is dealt over tiles, and so may the columns of one operand be.
struct Dealing {
    mesh: Mesh,
    count: usize,
    /// The parts of the batch.
    down: usize,
}

impl Dealing {
    /// The least work that is worth a tile of its own, in elements of the operands.
    const LEAST_BLOCK: usize = 128;

    fn new(matrices: &ComplexArray, divisible_columns: usize) -> Result<Self> {
        let ([count, rows, columns], tiles) =
            (dims(matrices), matrices.device().spec().tiles_per_chip());
        let parts = |len: usize, most: usize, each: usize| {
            len.div_ceil(len.div_ceil(most).max(Self::LEAST_BLOCK / each.max(1)).max(1)).max(1)
        };
        let down = parts(count, tiles, rows * columns);
        let across = parts(divisible_columns, tiles / down, rows);
        Ok(Self {
            mesh: Mesh::new(0..down * across, [("batch", down), ("columns", across)])?,
            count,
            down,
        })
    }

    /// The same batch, with one tile for each part of it.
    fn head(&self) -> Result<Self> {
        let down = self.down;
        Ok(Self { mesh: Mesh::new(0..down, [("batch", down), ("columns", 1)])?, ..*self })
    }

    /// The tiles that have a part of the batch each have all of it.
    fn layout(&self) -> Result<Layout> {
        Layout::new(&self.mesh, [["batch"]])
    }

    fn deal(&self, x: &GlobalArray) -> Result<Supplied> {
        Ok(x.reshard(&self.layout()?)?.shards()?.into())
    }

    fn gather(&self, blocks: &TileShardedArray) -> Result<GlobalArray> {
        let shape = [&[self.count], &blocks.tile_shape()[1..]].concat();
        GlobalArray::from_shards(blocks, &self.layout()?, shape)?.released()
    }

    fn gather_matrices(&self, blocks: &TileShardedArray) -> Result<ComplexArray> {
        ComplexArray::from_interleaved(&self.gather(blocks)?)
    }
}
