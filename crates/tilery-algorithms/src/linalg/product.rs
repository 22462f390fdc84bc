//! Two classic ways to multiply matrices on a square grid of tiles, where each tile ends with one
//! block of the product.

use tilery_collectives::{Mesh, broadcast, shift};
use tilery_ir::IntoMapping;
use tilery_ir::op::{DotDimensions, Op};
use tilery_runtime::{Device, LoopIndex, TileShardedArray};
use tilery_tensor::{DType, Result};

use crate::blocks::converted;

/// The blocks of two matrices, on a mesh whose axes are `row` and `column`.
pub(super) struct Factors<'a> {
    pub device: &'a Device,
    pub mesh: &'a Mesh,
    pub a: TileShardedArray,
    pub b: TileShardedArray,
}

impl Factors<'_> {
    /// The blocks are skewed so that each tile has a matching pair. Then those of `a` travel left
    /// and those of `b` up, around rings.
    pub fn cannon(&self) -> Result<TileShardedArray> {
        let (device, mesh, side) = (self.device, self.mesh, self.mesh.shape()[0]);
        let places = || (0..side).flat_map(|i| (0..side).map(move |j| (i, j, (i + j) % side)));
        let a = device.tile_gather_copy(
            &self.a,
            places().map(|(i, _, k)| i * side + k),
            mesh.tiles(),
        )?;
        let b = device.tile_gather_copy(
            &self.b,
            places().map(|(_, j, k)| k * side + j),
            mesh.tiles(),
        )?;
        let step = |_, [a, b, sum]: [TileShardedArray; 3]| {
            let (a, b) =
                (shift(&a, -1, mesh.along(["column"]))?, shift(&b, -1, mesh.along(["row"]))?);
            let sum = device.tile_map(Op::Add.in_place(), (sum, self.multiply(&a, &b)?))?;
            Ok([a, b, sum])
        };
        let sum = self.multiply(&a, &b)?;
        let [.., sum] = device.fori_loop(1, side, step, [a, b, sum])?;
        self.rounded(sum)
    }

    /// In step `k`, column `k` of the grid broadcasts its blocks of `a` along the rows, and row `k`
    /// its blocks of `b` along the columns.
    pub fn summa(&self) -> Result<TileShardedArray> {
        let (device, mesh) = (self.device, self.mesh);
        let step = |k: LoopIndex, sum| {
            let a = broadcast(&self.a, &k, mesh.along(["column"]))?;
            let b = broadcast(&self.b, &k, mesh.along(["row"]))?;
            device.tile_map(Op::Add.in_place(), (sum, self.multiply(&a, &b)?))
        };
        let zeros = Op::full([self.a.tile_shape()[0], self.b.tile_shape()[1]], 0, self.sum_dtype());
        let zeros = device.tile_map(zeros.on(mesh.tiles()), ())?;
        self.rounded(device.fori_loop(0, mesh.shape()[0], step, zeros)?)
    }

    fn sum_dtype(&self) -> DType {
        match self.a.dtype() {
            DType::F16 | DType::BF16 => DType::F32,
            dtype => dtype,
        }
    }

    fn multiply(&self, a: &TileShardedArray, b: &TileShardedArray) -> Result<TileShardedArray> {
        let dimension_numbers = DotDimensions {
            lhs_contracting: vec![1],
            rhs_contracting: vec![0],
            ..DotDimensions::default()
        };
        let preferred_element_type = Some(self.sum_dtype());
        self.device.tile_map(Op::DotGeneral { dimension_numbers, preferred_element_type }, [a, b])
    }

    fn rounded(&self, sum: TileShardedArray) -> Result<TileShardedArray> {
        converted(sum, self.a.dtype())
    }
}
