//! Sparse matrices whose pattern is fixed.
//!
//! ```
//! # use tilery_algorithms::sparse::Matrix;
//! # let device = tilery_runtime::Device::new(tilery_ir::Spec::mk2());
//! // [[1, 0, 2],
//! //  [0, 3, 0]]
//! let m = Matrix::new(&device, ([1f32, 2., 3.], [0, 2, 1], [0, 2, 3], (2, 3)))?;
//! let product = m.matmul([1f32, 10., 100.])?;
//! assert_eq!(product.to_tensor()?.as_slice::<f32>()?, [201., 30.]);
//! # Ok::<(), tilery_tensor::Error>(())
//! ```

mod deal;
mod entries;
mod pattern;

use std::fmt;

#[doc(hidden)]
pub use pattern::Pattern;
use tilery_global::{GlobalArray, IntoGlobal};
use tilery_ir::{IntoTiles, Tiles};
use tilery_runtime::{Device, library};
use tilery_tensor::{DType, IntoTensor, Result};

/// A sparse matrix on the tiles.
///
/// Each tile holds the same number of entries, however long the rows are, and a product brings it
/// only the elements that those need. It is differentiable in the values and in the dense operand.
#[derive(Clone)]
pub struct Matrix {
    pattern: Pattern,
    values: GlobalArray,
}

impl Matrix {
    /// A matrix from compressed sparse rows, `(data, indices, indptr, shape)`: row `i` has the
    /// values `data[indptr[i]..indptr[i + 1]]`, in the columns that `indices` has at those places.
    ///
    /// A row may be empty or unsorted, and entries that repeat a column add up. Fails if the lists
    /// don't agree with each other or with the shape, or if a tile is out of memory.
    #[track_caller]
    pub fn new(
        device: &Device,
        csr: (impl IntoGlobal, impl IntoTensor, impl IntoTensor, (usize, usize)),
    ) -> Result<Self> {
        library("sparse_matrix", || Self::place(device, csr, None))
    }

    /// Like [`new`](Self::new), on the given tiles.
    #[track_caller]
    pub fn on_tiles(
        device: &Device,
        csr: (impl IntoGlobal, impl IntoTensor, impl IntoTensor, (usize, usize)),
        tiles: impl IntoTiles,
    ) -> Result<Self> {
        library("sparse_matrix", || Self::place(device, csr, Some(&tiles.into_tiles()?)))
    }

    fn place(
        device: &Device,
        (data, indices, indptr, shape): (
            impl IntoGlobal,
            impl IntoTensor,
            impl IntoTensor,
            (usize, usize),
        ),
        tiles: Option<&Tiles>,
    ) -> Result<Self> {
        let pattern = Pattern::new(
            device,
            &indices.into_tensor()?,
            &indptr.into_tensor()?,
            shape.into(),
            tiles,
        )?;
        Ok(Self { values: pattern.place(&data.into_global(device)?)?, pattern })
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        self.pattern.shape().into()
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.values.size()
    }

    /// The type of the values.
    pub fn dtype(&self) -> DType {
        self.values.dtype()
    }

    /// The tiles that hold the entries.
    pub fn tiles(&self) -> &Tiles {
        self.pattern.tiles()
    }

    /// The value of each entry, in the order in which they were given.
    pub fn data(&self) -> &GlobalArray {
        &self.values
    }

    /// The same pattern with other values. Fails unless there is one for each entry.
    #[track_caller]
    pub fn with_data(&self, data: impl IntoGlobal) -> Result<Self> {
        library("sparse_matrix", || {
            let values = self.pattern.place(&data.into_global(self.values.device())?)?;
            Ok(Self { pattern: self.pattern.clone(), values })
        })
    }

    /// The transpose, whose entries are dealt out anew by one exchange. Keep it, to use it again.
    #[track_caller]
    pub fn t(&self) -> Result<Self> {
        library("sparse_transpose", || {
            let values = self.pattern.transposed_values(&self.values)?;
            Ok(Self { pattern: self.pattern.transposed()?, values })
        })
    }

    /// The product with a dense vector or matrix. Dtypes promote as in NumPy.
    ///
    /// Fails unless `x` has a row for each column, or if a tile is out of memory.
    #[track_caller]
    pub fn matmul(&self, x: impl IntoGlobal) -> Result<GlobalArray> {
        library("sparse_matmul", || {
            self.pattern.product(&self.values, &x.into_global(self.values.device())?)
        })
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (dtype, shape) = (self.dtype(), self.pattern.shape());
        write!(f, "sparse {dtype}{shape:?} with {} entries on tiles {}", self.nnz(), self.tiles())
    }
}
