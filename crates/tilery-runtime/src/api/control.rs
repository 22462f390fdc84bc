//! Barriers, clocks, loops and branches.

use tilery_tensor::{DType, Result};

use super::map::Supplied;
use super::structure::{Layout, Purpose};
use super::{Arrays, LoopIndex, Operand, TileShardedArray};
use crate::{Device, Value};

impl Device {
    /// Returns the arrays unchanged, and aligns the clocks of all their tiles.
    ///
    /// In a compiled program nothing moves across it. With one array it does nothing. Fails if
    /// the dtypes differ in width.
    #[track_caller]
    pub fn tile_data_barrier<A: Arrays>(&self, arrays: A) -> Result<A> {
        let (layout, values) = Layout::of(arrays, Purpose::Carry)?;
        self.call("tile_data_barrier", |call| call.barrier(&values))?;
        Ok(layout.rebuild(values))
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
    /// The bounds are integers or loop indices. Compiled, the body is traced once, not unrolled.
    /// Fails if the body changes the carry's shapes, dtypes or tiles.
    #[track_caller]
    pub fn fori_loop<C: Arrays>(
        &self,
        lower: impl Operand,
        upper: impl Operand,
        mut body: impl FnMut(LoopIndex, C) -> Result<C>,
        init: C,
    ) -> Result<C> {
        let (layout, init) = Layout::of(init, Purpose::Carry)?;
        let results = self.call("fori_loop", |call| {
            let bounds = [self.scalar(lower, DType::I32)?, self.scalar(upper, DType::I32)?];
            let mut body =
                |index, carry| layout.values(body(LoopIndex(index), layout.rebuild(carry))?);
            call.fori_loop(bounds, &mut body, init)
        });
        Ok(layout.rebuild(results?))
    }

    /// Runs `carry = body(carry)` for as long as `test(&carry)` holds.
    ///
    /// The predicate is one `bool` on one shard, or comes from a loop index. It is sent to every
    /// tile that the loop uses; to find those, even an eager call traces both closures once. Fails
    /// if the body changes the carry's shapes, dtypes or tiles.
    #[track_caller]
    pub fn while_loop<C: Arrays, P: Operand>(
        &self,
        mut test: impl FnMut(&C) -> Result<P>,
        mut body: impl FnMut(C) -> Result<C>,
        init: C,
    ) -> Result<C> {
        let (layout, init) = Layout::of(init, Purpose::Carry)?;
        let mut test = |carry| self.scalar(test(&layout.rebuild(carry))?, DType::Bool);
        let mut body = |carry| layout.values(body(layout.rebuild(carry))?);
        let results =
            self.call("while_loop", |call| call.while_loop(&mut test, &mut body, init))?;
        Ok(layout.rebuild(results))
    }

    /// Runs one of two closures, as a predicate like that of [`while_loop`](Self::while_loop) says.
    ///
    /// Even an eager call traces both once. Fails if their results differ in shape, dtype or tiles.
    #[track_caller]
    pub fn cond<R: Arrays>(
        &self,
        predicate: impl Operand,
        mut on_true: impl FnMut() -> Result<R>,
        mut on_false: impl FnMut() -> Result<R>,
    ) -> Result<R> {
        let mut layout = None::<Layout>;
        let mut branch = |taken| {
            let results = if taken { on_true() } else { on_false() }?;
            if let Some(layout) = &layout {
                return layout.values(results);
            }
            let (first, values) = Layout::of(results, Purpose::Carry)?;
            layout = Some(first);
            Ok(values)
        };
        let results = self
            .call("cond", |call| call.cond(&self.scalar(predicate, DType::Bool)?, &mut branch))?;
        Ok(layout.unwrap_or_default().rebuild(results))
    }

    /// An operand as a value, where a plain number takes `dtype`.
    fn scalar(&self, operand: impl Operand, dtype: DType) -> Result<Value> {
        match operand.into_supplied() {
            Supplied::Value(value) => Ok(value),
            Supplied::Number(number) => Ok(Value::everywhere(self, number.to_tensor(dtype)?)),
        }
    }
}
