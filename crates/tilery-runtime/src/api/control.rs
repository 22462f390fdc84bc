//! Barriers, clocks, loops and branches.

use tilery_ir::global::GlobalOp;
use tilery_tensor::{DType, Result, ensure};

use super::map::Supplied;
use super::structure::{Purpose, TreeDef};
use super::{Arrays, LoopIndex, Operand, TileShardedArray};
use crate::{Call, Device, Value};

/// A bound of a loop, or a predicate: a plain number, a loop index, or an array of any kind that
/// has one element.
pub trait Scalar {
    #[doc(hidden)]
    fn into_scalar(self) -> Result<Supplied>;
}

impl<O: Operand> Scalar for O {
    fn into_scalar(self) -> Result<Supplied> {
        Ok(self.into_supplied())
    }
}

impl Device {
    /// Returns the arrays unchanged, and aligns the clocks of all their tiles.
    ///
    /// In a compiled program nothing moves across it. With one array it does nothing. Fails if
    /// the dtypes differ in width.
    #[track_caller]
    pub fn tile_data_barrier<A: Arrays>(&self, arrays: A) -> Result<A> {
        let (tree, values) = TreeDef::of(arrays, Purpose::Carry)?;
        let carrier = |it: &Value| it.reinterpreted(GlobalOp::Bind, it.ty().carrier().clone());
        let blocks: Vec<_> = values.iter().map(carrier).collect();
        self.call("tile_data_barrier", |call| call.barrier(&blocks))?;
        Ok(tree.rebuild(values))
    }

    /// Reads the clock under each shard of the first array, as a `u64`, once all are ready.
    ///
    /// With `sync`, the clocks of all the arrays' tiles are aligned first. The mirror gives zeros.
    #[track_caller]
    pub fn cycle_count<'a>(
        &self,
        arrays: impl IntoIterator<Item = &'a TileShardedArray>,
        sync: bool,
    ) -> Result<TileShardedArray> {
        let values: Vec<_> = arrays.into_iter().map(|array| array.0.clone()).collect();
        self.call("cycle_count", |call| call.clock(&values, sync)).map(TileShardedArray)
    }

    /// Runs `carry = body(index, carry)` for each index from `lower` up to `upper`.
    ///
    /// The bounds are integers or loop indices. The upper one may also be an array of one integer,
    /// which makes it a [`while_loop`](Self::while_loop). Compiled, the body is traced once.
    /// Fails if the body changes the carry's shapes, dtypes or tiles.
    #[track_caller]
    pub fn fori_loop<C: Arrays>(
        &self,
        lower: impl Scalar,
        upper: impl Scalar,
        mut body: impl FnMut(LoopIndex, C) -> Result<C>,
        init: C,
    ) -> Result<C> {
        let (tree, init) = TreeDef::of(init, Purpose::Carry)?;
        let results = self.call("fori_loop", |call| {
            let bounds = [scalar(call, lower, DType::I32)?, scalar(call, upper, DType::I32)?];
            ensure!(bounds[0].ty().tiles().is_none(), Type,
                "the lower bound is {}, but a loop index can't depend on an array", bounds[0].ty();
                "count from 0 to `upper - lower`, and add `lower` to the index");
            let mut body = |index, carry| tree.values(body(LoopIndex(index), tree.rebuild(carry))?);
            call.fori_loop(bounds, &mut body, init)
        });
        Ok(tree.rebuild(results?))
    }

    /// Runs `carry = body(carry)` for as long as `test(&carry)` holds.
    ///
    /// The predicate is one `bool`, on one shard or in a global array, or comes from a loop index.
    /// It is sent to every tile that the loop uses; to find those, even an eager call traces both
    /// closures once. Fails if the body changes the carry's shapes, dtypes or tiles.
    #[track_caller]
    pub fn while_loop<C: Arrays, P: Scalar>(
        &self,
        mut test: impl FnMut(&C) -> Result<P>,
        mut body: impl FnMut(C) -> Result<C>,
        init: C,
    ) -> Result<C> {
        let (tree, init) = TreeDef::of(init, Purpose::Carry)?;
        let mut body = |carry| tree.values(body(tree.rebuild(carry))?);
        let results = self.call("while_loop", |call| {
            let mut test = |carry| scalar(call, test(&tree.rebuild(carry))?, DType::Bool);
            call.while_loop(&mut test, &mut body, init)
        })?;
        Ok(tree.rebuild(results))
    }

    /// Runs one of two closures, as a predicate like that of [`while_loop`](Self::while_loop) says.
    ///
    /// Even an eager call traces both once. Fails if their results differ in shape, dtype or tiles.
    #[track_caller]
    pub fn cond<R: Arrays>(
        &self,
        predicate: impl Scalar,
        mut on_true: impl FnMut() -> Result<R>,
        mut on_false: impl FnMut() -> Result<R>,
    ) -> Result<R> {
        let mut tree = None::<TreeDef>;
        let mut branch = |taken| {
            let results = if taken { on_true() } else { on_false() }?;
            if let Some(tree) = &tree {
                return tree.values(results);
            }
            let (first, values) = TreeDef::of(results, Purpose::Carry)?;
            tree = Some(first);
            Ok(values)
        };
        let results = self
            .call("cond", |call| call.cond(&scalar(call, predicate, DType::Bool)?, &mut branch))?;
        Ok(tree.unwrap_or_default().rebuild(results))
    }
}

fn scalar(call: &Call, given: impl Scalar, dtype: DType) -> Result<Value> {
    call.scalar(call.as_library(|| given.into_scalar())?, dtype)
}
