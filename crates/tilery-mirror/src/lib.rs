//! The host mirror: what a tile program means, as plain and sequential `ndarray` code.
//!
//! It is the oracle for the device, with which it shares the shape rules and no other code.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod ops;

mod map;
mod movement;
mod program;

use std::collections::HashMap;
use std::sync::Mutex;

use tilery_ir::op::Seeds;
use tilery_ir::{NodeKind, Spec, ValueType};
use tilery_tensor::{Result, Tensor, check_host_memory};

/// Called now and then during long work, which stops if it fails.
pub type Poll<'a> = &'a dyn Fn() -> Result<()>;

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

    /// The results of a node that has passed its checks, for operands of the given types.
    pub fn evaluate(
        &self,
        kind: &NodeKind,
        types: &[&ValueType],
        operands: &[Tensor],
        results: &[ValueType],
        poll: Poll,
    ) -> Result<Vec<Tensor>> {
        // Each result is built in an `ndarray` array, and then copied to a tensor.
        check_host_memory(results.iter().map(|ty| 2 * ty.whole().nbytes()).sum())?;
        match kind {
            NodeKind::Constant(constant) => Ok(vec![movement::constant(constant, &results[0])?]),
            NodeKind::View(view) => Ok(vec![movement::view(view, operands, &results[0])?]),
            NodeKind::Exchange(exchange) => {
                Ok(vec![movement::exchange(exchange, types, operands, &results[0], poll)?])
            }
            NodeKind::Map(map) => self.map(map, types, operands, results, poll),
            NodeKind::Barrier => Ok(Vec::new()),
            NodeKind::Clock { .. } => Ok(vec![Tensor::zeros(results[0].whole().clone())?]),
            NodeKind::Loop(repeated) => self.repeat(repeated, operands, poll),
            NodeKind::Cond(cond) => self.branch(cond, operands, poll),
        }
    }
}
