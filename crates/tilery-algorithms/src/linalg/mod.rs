//! Matrix factorisations and products, as loops on the tiles. `docs/linalg.md` has their costs.

mod dense;
mod gradient;
mod grid;
mod householder;
mod jacobi;
mod product;
mod real;
pub(crate) mod restore;

use std::str::FromStr;

use tilery_collectives::Mesh;
use tilery_global::{GlobalArray, IntoGlobal};
use tilery_ir::{MAX_TILES, Tiles};
use tilery_runtime::library;
use tilery_tensor::{DType, Error, Result, ensure, error};

pub(crate) use self::dense::{Elimination, Rotate};
pub use self::dense::{
    Lu, Svd, Triangle, batched_eigh, batched_qr, cholesky, det, inv, lu, pinv, singular_values,
    slogdet, solve, solve_triangular, svd,
};
use self::grid::Grid;
use self::householder::Householder;
use self::jacobi::Limit;
use self::product::Factors;
use crate::blocks::{cut, join, rows_of, whole};
use crate::differentiable::differentiable;
use crate::planning::{available, first};

/// The side of the block that a tile's matrix unit holds. Smaller blocks would waste it.
const LEAST_BLOCK: usize = 16;

/// The options of the functions of this module, which are also its methods.
#[derive(Clone, Debug)]
#[must_use]
pub struct Linalg {
    tiles: Option<Tiles>,
    max_sweeps: usize,
}

/// What [`Linalg::eigh`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigh {
    /// The eigenvalues, ascending.
    pub values: GlobalArray,
    /// A unit eigenvector in each column.
    pub vectors: GlobalArray,
    /// The sweeps that ran, as a 0-d `i32`.
    pub sweeps: GlobalArray,
    /// A 0-d `bool`, which is false if the limit on sweeps ended the work.
    pub converged: GlobalArray,
}

/// A way to multiply matrices on a square grid of tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Blocks travel around the rows and the columns of the grid.
    Cannon,
    /// Blocks are broadcast along the rows and the columns of the grid.
    Summa,
}

/// Takes `cannon` or `summa`.
impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "cannon" => Ok(Self::Cannon),
            "summa" => Ok(Self::Summa),
            _ => Err(error!(Argument, "there is no method {name:?}"; "choose cannon or summa")),
        }
    }
}

/// `(q, r)` with `a = q r`, as NumPy's reduced `qr`, by Householder reflections.
///
/// Like the others, it fails unless `a` is a matrix of `f32` or `f64`, or if it doesn't fit.
#[track_caller]
pub fn qr(a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
    Linalg::new().qr(a)
}

/// `(h, q)` with `a = q h qᵀ`, where `h` is zero below its first subdiagonal, as SciPy's.
///
/// Fails unless `a` is square.
#[track_caller]
pub fn hessenberg(a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
    Linalg::new().hessenberg(a)
}

/// The ascending eigenvalues, and the eigenvectors as columns, of the symmetric matrix that has the
/// lower triangle of `a`.
///
/// Fails unless `a` is square and finite, or if Jacobi's method doesn't converge.
#[track_caller]
pub fn eigh(a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
    Linalg::new().eigh(a)
}

/// The product, split as the planner finds best. See [`GlobalArray::matmul`].
#[track_caller]
pub fn matmul(a: &GlobalArray, b: impl IntoGlobal) -> Result<GlobalArray> {
    a.matmul(b)
}

/// Evaluates `$body` with `$T` naming the float type of a matrix that has been checked.
macro_rules! with_real {
    ($matrix:expr, $T:ident => $body:expr) => {
        if $matrix.dtype() == DType::F64 {
            type $T = f64;
            $body
        } else {
            type $T = f32;
            $body
        }
    };
}

impl Default for Linalg {
    fn default() -> Self {
        Self { tiles: None, max_sweeps: 60 }
    }
}

impl Linalg {
    /// Any tile, and up to 60 sweeps.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the work to these tiles, of which it uses as many as pay.
    pub fn tiles(self, tiles: &Tiles) -> Self {
        Self { tiles: Some(tiles.clone()), ..self }
    }

    /// Limits the sweeps of [`eigh`].
    pub fn max_sweeps(self, max_sweeps: usize) -> Self {
        Self { max_sweeps, ..self }
    }

    /// See [`qr`].
    #[track_caller]
    pub fn qr(&self, a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
        library("qr", || {
            let shape @ [rows, columns] = real_matrix(a)?;
            let (grid, steps) = (self.grid(a, shape, usize::MAX)?, rows.min(columns));
            let factor = |operands: &[GlobalArray]| {
                let blocks = grid.cut(&operands[0])?;
                let [q, r] =
                    with_real!(a, T => Householder::<T>::new(a.device(), &grid).qr(blocks, steps))?;
                Ok([grid.join(&q, [rows, steps])?, rows_of(&grid.join(&r, shape)?, 0..steps)?])
            };
            differentiable("qr", &[a], factor, gradient::qr).map(Into::into)
        })
    }

    /// See [`hessenberg`].
    #[track_caller]
    pub fn hessenberg(&self, a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
        library("hessenberg", || {
            let size = square_matrix(a)?;
            let grid = self.grid(a, [size; 2], 1)?;
            let blocks = grid.cut(a)?;
            let [h, q] = with_real!(a, T => Householder::<T>::new(a.device(), &grid).hessenberg(blocks, size))?;
            Ok((grid.join(&h, [size; 2])?, grid.join(&q, [size; 2])?))
        })
    }

    /// See [`eigh`].
    #[track_caller]
    pub fn eigh(&self, a: &GlobalArray) -> Result<(GlobalArray, GlobalArray)> {
        library("eigh", || self.jacobi(a, true).map(|found| (found.values, found.vectors)))
    }

    /// Like [`eigh`], but reaching the limit on sweeps is reported in the result, and is no error.
    #[track_caller]
    pub fn eigh_with_info(&self, a: &GlobalArray) -> Result<Eigh> {
        library("eigh", || self.jacobi(a, false))
    }

    /// The product of two matrices by `method`. Halves add up in `f32`.
    ///
    /// The grid is the largest square that the given tiles allow. With none given, blocks have at
    /// least 16 rows or columns. Fails unless the shapes and the dtypes suit each other.
    #[track_caller]
    pub fn matmul(
        &self,
        a: &GlobalArray,
        b: impl IntoGlobal,
        method: Method,
    ) -> Result<GlobalArray> {
        library("matmul", || {
            let b = &b.into_global(a.device())?;
            let ([rows, inner], [height, columns]) = (matrix(a)?, matrix(b)?);
            ensure!(inner == height, Shape, "{} can't multiply {}", a.aval(), b.aval();
                "the first needs as many columns as the second has rows");
            ensure!(a.dtype() == b.dtype() && a.dtype() != DType::Bool, Type,
                "{} can't multiply {}", a.aval(), b.aval(); "convert them to one numeric dtype");

            let (device, tiles) = (a.device(), available(a.device(), self.tiles.as_ref())?);
            let least_block = if self.tiles.is_some() { 1 } else { LEAST_BLOCK };
            let side = (rows.max(inner).max(columns) / least_block).clamp(1, tiles.len().isqrt());
            let mesh = &Mesh::new(first(&tiles, side * side), [("row", side), ("column", side)])?;
            let multiply = |it: &[GlobalArray]| {
                let factors =
                    Factors { device, mesh, a: cut(&it[0], mesh)?, b: cut(&it[1], mesh)? };
                let product = match method {
                    Method::Cannon => factors.cannon(),
                    Method::Summa => factors.summa(),
                };
                Ok([join(&product?, mesh, &[rows, columns])?])
            };
            differentiable("matmul", &[a, b], multiply, gradient::matmul).map(|[product]| product)
        })
    }

    fn grid(&self, a: &GlobalArray, shape: [usize; 2], most_down: usize) -> Result<Grid> {
        let tiles = available(a.device(), self.tiles.as_ref())?;
        Grid::plan(a.device().spec(), &tiles, a.dtype(), shape, most_down)
    }

    fn jacobi(&self, a: &GlobalArray, must_converge: bool) -> Result<Eigh> {
        let solve = |operands: &[GlobalArray]| self.rotate(&operands[0], must_converge);
        let [values, vectors, sweeps, converged] =
            differentiable("eigh", &[a], solve, gradient::eigh)?;
        Ok(Eigh { values, vectors, sweeps, converged })
    }

    /// The fields of an [`Eigh`].
    fn rotate(&self, a: &GlobalArray, must_converge: bool) -> Result<[GlobalArray; 4]> {
        let (size, tiles) = (square_matrix(a)?, available(a.device(), self.tiles.as_ref())?);
        let pairs = size.div_ceil(2).max(1);
        ensure!(pairs <= MAX_TILES, Limit, "the matrix is {}", a.aval();
            "it can have at most {} rows", 2 * MAX_TILES);
        // Neighbouring pairs share a tile, so that few columns leave theirs.
        let each = pairs.div_ceil(tiles.len());
        let tiles = tiles.select(&(0..pairs).map(|pair| pair / each).collect());
        let mesh = Mesh::new(tiles, [("pairs", pairs), ("whole", 1)])?;

        let (rows, columns) = (cut(a, &mesh)?, cut(&a.t(), &mesh)?);
        let limit = Limit { sweeps: self.max_sweeps.try_into().unwrap_or(i32::MAX), must_converge };
        let found = with_real!(a, T => jacobi::solve::<T>(a.device(), rows, columns, limit))?;
        Ok([
            whole(&found.values)?,
            rows_of(&join(&found.vectors, &mesh, &[2 * pairs, size])?, 0..size)?,
            whole(&found.sweeps)?,
            whole(&found.converged)?,
        ])
    }
}

fn matrix(a: &GlobalArray) -> Result<[usize; 2]> {
    let shape = a.shape().try_into();
    shape.map_err(|_| error!(Shape, "{} is not a matrix", a.aval(); "give an array with two axes"))
}

fn real_matrix(a: &GlobalArray) -> Result<[usize; 2]> {
    ensure!(matches!(a.dtype(), DType::F32 | DType::F64), Type, "the matrix is {}", a.aval();
        "convert it to f32 or f64");
    matrix(a)
}

fn square_matrix(a: &GlobalArray) -> Result<usize> {
    let [rows, columns] = real_matrix(a)?;
    ensure!(rows == columns, Shape, "{} is not square", a.aval(); "give as many rows as columns");
    Ok(rows)
}
