//! The host mirror: what a tile program means, as plain and sequential `ndarray` code.
//!
//! It is the oracle for the device, with which it shares the shape rules and no other code.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod ops;

mod arrays;
mod global;
mod map;
mod movement;
mod program;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilery_ir::op::Seeds;
use tilery_ir::{NodeKind, Spec, ValueType};
use tilery_tensor::{Result, Tensor, stoppable};

/// Evaluates nodes on whole arrays. Its only state is the tiles' random generators.
pub struct Mirror {
    flush_denormals: bool,
    generators: Mutex<HashMap<usize, Seeds>>,
}

impl Mirror {
    /// A mirror whose generators have their default seeds.
    pub fn new(spec: &Spec) -> Self {
        Self { flush_denormals: spec.flush_denormals(), generators: Mutex::default() }
    }

    /// The state of each tile's generators, once they have been used.
    pub fn generators(&self) -> MutexGuard<'_, HashMap<usize, Seeds>> {
        self.generators.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The results of a node that has passed its checks, for operands of the given types.
    ///
    /// The data of a global array is that of its carrier.
    pub fn evaluate(
        &self,
        kind: &NodeKind,
        types: &[&ValueType],
        operands: &[Tensor],
        results: &[ValueType],
    ) -> Result<Vec<Tensor>> {
        let result = match kind {
            NodeKind::Constant(constant) => stoppable(|| movement::constant(constant, &results[0])),
            NodeKind::View(view) => stoppable(|| movement::view(view, operands, &results[0])),
            NodeKind::Exchange(exchange) => {
                stoppable(|| movement::exchange(exchange, types, operands, &results[0]))
            }
            NodeKind::Clock { .. } => Tensor::zeros(results[0].whole().clone()),
            NodeKind::Map(map) => return self.map(map, types, operands, results),
            NodeKind::Barrier => return Ok(Vec::new()),
            NodeKind::Loop(repeated) => return self.repeat(repeated, operands),
            NodeKind::Cond(cond) => return self.branch(cond, operands),
            NodeKind::Global(node) => return self.global(node, operands),
            NodeKind::Region(_) => unreachable!("differentiation dissolves every region"),
        };
        Ok(vec![result?])
    }
}
