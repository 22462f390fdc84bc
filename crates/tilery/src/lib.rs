//! Tile-sharded arrays on a simulated IPU-style many-core device.
//!
//! A [`Device`] has about 1,500 tiles, each with a small private memory. A [`TileShardedArray`]
//! has one shard on each tile of a list. [`tile_map`](Device::tile_map) computes on shards where
//! they lie, and only an exchange moves them.
//!
//! The same function runs eagerly, compiled, and on the host mirror:
//!
//! ```
//! use tilery::prelude::*;
//!
//! fn double_and_rotate(device: &Device, x: &TileShardedArray) -> Result<TileShardedArray> {
//!     let doubled = device.tile_map(Op::Add, [x, x])?;
//!     device.tile_gather(&doubled, [2, 0, 1], x.tiles())
//! }
//!
//! for device in [Device::new(Spec::mk2()), Device::host(Spec::mk2())] {
//!     let x = device.tile_put_sharded(array![[1f32, 2.], [3., 4.], [5., 6.]], [0, 2, 5])?;
//!     let expected = array![[10f32, 12.], [2., 4.], [6., 8.]].into_dyn();
//!     assert_eq!(double_and_rotate(&device, &x)?.to_ndarray::<f32>()?, expected);
//!
//!     let program = device.compile(double_and_rotate, &x)?;
//!     assert_eq!(program.run(&x)?.to_ndarray::<f32>()?, expected);
//!     assert_eq!(program.estimate()?.exchange_bytes(), 24);
//! }
//! # Ok::<(), Error>(())
//! ```
//!
//! The [`guide`] has an example of each part.

#![forbid(unsafe_code)]

mod compare;

#[doc = include_str!("../guide.md")]
pub mod guide {}

/// Communication patterns on tile arrays, over all shards or along axes of a [`Mesh`].
///
/// ```
/// use tilery::collectives::{Along, Reduction, all_reduce};
/// use tilery::prelude::*;
///
/// let device = Device::new(Spec::mk2());
/// let mesh = Mesh::new(0..4, [("x", 2), ("y", 2)])?;
/// let x = device.tile_put_sharded([1, 2, 3, 4], mesh.tiles())?;
/// let total = all_reduce(&x, Reduction::Sum, Along::ALL)?;
/// assert_eq!(total.to_tensor()?, [10; 4].into_tensor()?);
/// let rows = all_reduce(&x, Reduction::Sum, mesh.along(["y"]))?;
/// assert_eq!(rows.to_tensor()?, [3, 3, 7, 7].into_tensor()?);
/// # Ok::<(), Error>(())
/// ```
pub mod collectives {
    pub use tilery_collectives::{
        Algorithm, Along, Edge, Reduction, Root, all_gather, all_reduce, all_reduce_with,
        all_to_all, broadcast, exclusive_scan, halo, reduce, reduce_scatter, scan, shift,
    };
}

/// ONNX models, as programs on the tiles. It needs the `onnx` feature.
///
/// ```no_run
/// use tilery::prelude::*;
///
/// let device = Device::new(Spec::mk2());
/// let model = tilery::onnx::load("classifier.onnx")?.with_dim("batch", 1)?;
/// let scores = model.run(&device, [Array::<f32, _>::zeros((1, 3, 224, 224))])?;
/// println!("{}\n{}", scores[0], model.compile(&device)?.estimate()?);
/// # Ok::<(), Error>(())
/// ```
#[cfg(feature = "onnx")]
pub mod onnx {
    pub use tilery_onnx::{Dim, Input, MemoryOrder, Model, load};
}

pub use compare::{Comparable, compare, compare_outputs, stats};
pub use ndarray;
#[doc(inline)]
pub use tilery_algorithms::linalg;
pub use tilery_algorithms::{
    OutOfRange, Scatter, ScatterReduction, scatter_reduce, scatter_reduce_backward,
};
#[cfg(feature = "check")]
#[doc(inline)]
pub use tilery_check as check;
pub use tilery_collectives::Mesh;
pub use tilery_compare::{
    Comparison, Comparisons, Difference, Histogram, Statistic, Stats, Tolerance, Tolerances,
    WrongTile,
};
#[doc(inline)]
pub use tilery_global::nn;
pub use tilery_global::{
    AsGlobal, Axes, GlobalArray, IntoGlobal, Layout, Picture, Term, Terms, einsum, shard, visualize,
};
pub use tilery_ir::op::{ConvDimensions, DotDimensions, Op, Padding, RoundingMethod};
pub use tilery_ir::{
    Coord, FnVertex, InPlace, Integer, IntoMapping, IntoTiles, Mapping, Param, Params, Position,
    Rates, Scratch, Shard, Signature, Spec, Tiles, Vertex, VertexFn, vertex,
};
pub use tilery_machine::{Finding, OpCost, Profile, Split};
pub use tilery_programs::{
    Benchmark, BenchmarkOptions, Deploy, Job, Load, Loader, Runner, RunnerBuilder, TensorBuffer,
    TensorInfo,
};
#[cfg(feature = "pictures")]
pub use tilery_report::{ImageFormat, Pictures, Scale};
pub use tilery_report::{ProfileDiff, Report};
pub use tilery_runtime::{
    Allocation, Arguments, Arrays, Assumptions, Device, DeviceBuilder, Donated, Exchange,
    HostArray, LoopIndex, Operand, Operands, Placeholder, Program, Random, Ranges, Recording,
    Route, Rows, Source, Tile, TileShardedArray, route, scope,
};
pub use tilery_tensor::{
    DType, Element, Error, ErrorKind, IntoTensor, Number, Result, Shortfall, SourceLine, Tensor,
    TensorType, bf16, f16, load_tensors, save_tensors,
};

/// What nearly every program needs, `ndarray`'s own prelude included.
pub mod prelude {
    pub use ndarray::prelude::*;

    pub use crate::{AsGlobal, GlobalArray, IntoGlobal, Layout, einsum, shard, visualize};
    pub use crate::{
        Assumptions, DType, Device, Donated, Error, ErrorKind, Exchange, FnVertex, HostArray,
        InPlace, IntoMapping, IntoTensor, IntoTiles, LoopIndex, Mesh, Op, Placeholder, Position,
        Profile, Program, Result, Scratch, Shard, Signature, Spec, Tensor, TensorType,
        TileShardedArray, Tiles, Vertex, bf16, f16, route, scope, vertex,
    };
    pub use crate::{Deploy, Load, Loader, Runner, TensorBuffer};
    #[cfg(feature = "pictures")]
    pub use crate::{ImageFormat, Pictures, Scale};
    pub use crate::{Report, Statistic, Tolerance, Tolerances, compare, compare_outputs, stats};
    pub use crate::{Scatter, ScatterReduction, linalg, scatter_reduce, scatter_reduce_backward};
}
