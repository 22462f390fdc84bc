//! Indexing by arrays that are known when a function is traced. An exchange can follow those, so
//! only the elements that are taken move.

use std::sync::Arc;

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{Table, ValueType, integer_at};
use tilery_tensor::{ErrorKind, Result, ensure, stop_point};

use crate::GlobalArray;
use crate::axes::broadcast;
use crate::lower::{Primitives, row_size};

/// A longer table would take the host more memory than the masks cost the tiles.
const MOST_ENTRIES: usize = 1 << 27;

impl GlobalArray {
    /// `take` along `axis`, which stands for axes of the given lengths, each with its own indices.
    ///
    /// There is no result unless they are all constants. Nor is there if one is out of range, which
    /// the general `take` reports when it runs.
    pub(super) fn take_constant(
        &self,
        axis: usize,
        indexed: &[(&Self, usize)],
    ) -> Result<Option<Self>> {
        let is_constant = |indices: &Self| {
            !indices.value.is_traced()
                && indices.form.layout.is_none()
                && indices.dtype().is_integer()
        };
        if !indexed.iter().all(|(indices, _)| is_constant(indices))
            || self.size() == 0
            || Table::check_rows(self.form.carrier.whole().size().max(self.size())).is_err()
        {
            return Ok(None);
        }
        let outcome = flat_positions(indexed)
            .and_then(|positions| self.take_positions(axis, positions, self.flat_type(indexed)?));
        match outcome {
            Err(error) if error.kind() == ErrorKind::Index => Ok(None),
            outcome => outcome,
        }
    }

    /// The result lies where it would if the indices were a value of type `indices`. So a later sum
    /// adds in one order, whether they are an argument of a compiled function or are known.
    fn take_positions(
        &self,
        axis: usize,
        positions: Arc<Table>,
        indices: ValueType,
    ) -> Result<Option<Self>> {
        let (op, types) = (
            GlobalOp::Op(Op::Take { axis: axis as isize }),
            vec![self.value.ty().clone(), indices],
        );
        let general = self.device().call("take", |call| call.planned(op, types, &Primitives))?;
        let like = general.results[0].clone();
        let suits = like.whole().size() > 0
            && like.form().is_some_and(|form| form.is_placed())
            && like.carrier().whole().size() / row_size(self, axis, &like) <= MOST_ENTRIES;
        suits.then(|| self.apply(GlobalOp::TakeConstant { axis, positions, like }, &[])).transpose()
    }

    /// The type of the one index that the tiles would compute from several.
    fn flat_type(&self, indexed: &[(&Self, usize)]) -> Result<ValueType> {
        let types: Vec<_> = indexed.iter().map(|(indices, _)| indices.value.ty().clone()).collect();
        if let [only] = &types[..] {
            return Ok(only.clone());
        }
        let flatten = |values: Vec<_>| {
            let coordinates: Vec<_> = values.into_iter().map(Self::of).collect();
            Ok(vec![Self::ravel_multi_index(&coordinates, indexed.iter().map(|it| it.1))?.value])
        };
        let graph = self.device().call("take", |call| call.trace_only(types, flatten))?;
        Ok(graph[graph.outputs[0]].clone())
    }
}

/// The row-major position of each element that the broadcast indices pick.
fn flat_positions(indexed: &[(&GlobalArray, usize)]) -> Result<Arc<Table>> {
    let shape = broadcast(&indexed.iter().map(|(indices, _)| indices.shape()).collect::<Vec<_>>())?;
    Table::build(&shape, |positions| {
        positions.fill(0);
        for &(indices, len) in indexed {
            let (indices, len) = (indices.broadcast_to(&shape[..])?.peek()?, len as i128);
            for (entry, position) in positions.iter_mut().enumerate() {
                stop_point(1);
                let index = integer_at(&indices, entry);
                ensure!((-len..len).contains(&index), Index, "index {index} is out of range");
                *position =
                    *position * len as u32 + if index < 0 { index + len } else { index } as u32;
            }
        }
        Ok(())
    })
}
