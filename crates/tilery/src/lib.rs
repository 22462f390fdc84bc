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
//!
//! # Speed in debug builds
//!
//! Cargo's default dev profile doesn't optimise dependencies, so Tilery runs up to hundreds of
//! times slower under `cargo run` and `cargo test`. Add these lines to the `Cargo.toml` at the root
//! of your workspace. Your own vertices are still unoptimised, so use `--release` to time them.
//!
//! ```toml
//! [profile.dev.package."*"]
//! opt-level = 3
//! ```
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | What it adds |
//! | --- | --- |
//! | `check` | `tilery::check`, the kit for property tests |
//! | `onnx` | `tilery::onnx`, which runs ONNX models |
//! | `pictures` | Heatmaps and error plots of comparisons, with an embedded font |

#![forbid(unsafe_code)]

mod compare;

#[doc = include_str!("../guide.md")]
pub mod guide {}

/// Property tests for tile programs. It needs the `check` feature.
///
/// [`assert_mirrors`](check::assert_mirrors) runs a function in every way that Tilery can.
/// [`Checks`](check::Checks) has the same check as a `Result`, and those against a reference and
/// across placements. A [`Budget`](check::Budget) bounds the cost. [`strategy`](check::strategy)
/// draws the inputs, [`RandomProgram`](check::RandomProgram) whole tile programs, and
/// [`RandomGlobalProgram`](check::RandomGlobalProgram) whole programs on global arrays.
#[cfg(feature = "check")]
pub mod check {
    #[doc(no_inline)]
    pub use tilery_check::proptest;
    pub use tilery_check::{
        Budget, Checks, RandomGlobalProgram, RandomProgram, SampleVertex, assert_mirrors,
        assert_moves_nothing, strategy,
    };
}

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

/// What some methods of [`GlobalArray`] take and give, [`Scan`](global::Scan), and
/// [`ComplexArray`](global::ComplexArray).
///
/// ```
/// use tilery::global::{Keep, Scan};
/// use tilery::prelude::*;
///
/// let device = Device::new(Spec::mk2());
/// let x = shard(&device, array![[1f32, 3.], [5., 5.]], None)?;
/// let shares = (&x / x.sum(Keep(1))?)?;
/// let first = shares.at((1, ..)).set(0.0)?;
/// assert_eq!(first.to_tensor()?, array![[0.25f32, 0.75], [0., 0.]].into_tensor()?);
///
/// let zeros = GlobalArray::full(&device, [2], 0, DType::F32)?;
/// let step = |total: GlobalArray, row: GlobalArray| Ok(((&total + row)?, total));
/// let (total, before) = Scan::over(x).run(&device, zeros, step)?;
/// assert_eq!(total.to_tensor()?, [6f32, 8.].into_tensor()?);
/// assert_eq!(before.to_tensor()?, array![[0f32, 0.], [1., 3.]].into_tensor()?);
/// # Ok::<(), Error>(())
/// ```
pub mod global {
    pub use tilery_global::{
        At, ComplexArray, Keep, Key, Keys, Numeric, PadMode, Scan, Side, Unique,
    };
}

/// Gradients of functions of global arrays and tile arrays, by reverse-mode differentiation.
///
/// ```
/// use tilery::autodiff::value_and_grad;
/// use tilery::prelude::*;
///
/// let device = Device::new(Spec::mk2());
/// let x = shard(&device, array![1f32, 2., 3.], None)?;
/// let (loss, slope) = value_and_grad(&device, |x: GlobalArray| (&x * &x)?.sum(..), x)?;
/// assert_eq!(loss.to_tensor()?, 14f32.into_tensor()?);
/// assert_eq!(slope.to_tensor()?, [2f32, 4., 6.].into_tensor()?);
/// # Ok::<(), Error>(())
/// ```
pub mod autodiff {
    pub use tilery_global::grad::typed::{
        Pullback, checkpoint, custom_vjp, grad, stop_gradient, value_and_grad, vjp,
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
#[doc(no_inline)]
pub use ndarray;
pub use tilery_algorithms::{
    OutOfRange, Scatter, ScatterReduction, scatter_reduce, scatter_reduce_backward,
};
#[doc(inline)]
pub use tilery_algorithms::{fft, linalg, sparse};
pub use tilery_collectives::Mesh;
pub use tilery_compare::{
    Comparison, Comparisons, Difference, Histogram, Statistic, Stats, Tolerance, Tolerances,
    WrongTile,
};
#[cfg(feature = "pictures")]
pub use tilery_compare::{ImageFormat, Pictures, Scale};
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
pub use tilery_machine::{Basis, CriticalOp, Finding, OpCost, Profile, Split};
pub use tilery_programs::{
    Benchmark, BenchmarkOptions, Deploy, Job, Load, Loader, Runner, RunnerBuilder, TensorBuffer,
    TensorInfo,
};
pub use tilery_report::{ProfileDiff, Report};
pub use tilery_runtime::{
    Allocation, Arguments, Arrays, Assumptions, Device, DeviceBuilder, Donated, Exchange,
    HostArray, LoopIndex, Operand, Operands, Placeholder, Planning, Program, Random, Ranges,
    Recording, Route, Rows, Scalar, Source, Tile, TileShardedArray, impl_arrays, route, scope,
};
pub use tilery_tensor::{
    DType, Element, Error, ErrorKind, IntoTensor, Number, Result, Shortfall, SourceLine, Tensor,
    TensorType, bf16, f16, load_tensors, save_tensors,
};

/// What nearly every program needs, `ndarray`'s own prelude included.
pub mod prelude {
    #[doc(no_inline)]
    pub use ndarray::prelude::*;

    #[doc(no_inline)]
    pub use crate::{
        AsGlobal, Assumptions, DType, Deploy, Device, Donated, Error, ErrorKind, Exchange,
        FnVertex, GlobalArray, HostArray, InPlace, IntoGlobal, IntoMapping, IntoTensor, IntoTiles,
        Layout, Load, Loader, LoopIndex, Mesh, Op, Placeholder, Position, Profile, Program, Report,
        Result, Runner, Scatter, ScatterReduction, Scratch, Shard, Signature, Spec, Statistic,
        Tensor, TensorBuffer, TensorType, TileShardedArray, Tiles, Tolerance, Tolerances, Vertex,
        bf16, compare, compare_outputs, einsum, f16, linalg, route, scatter_reduce,
        scatter_reduce_backward, scope, shard, stats, vertex, visualize,
    };
    #[cfg(feature = "pictures")]
    #[doc(no_inline)]
    pub use crate::{ImageFormat, Pictures, Scale};
}
