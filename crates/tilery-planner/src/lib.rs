//! Plans a traced program as a whole. It works on types, and never runs an op.
//!
//! Tracing has planned each global op alone. Here the graph becomes an `outline`, in which layouts
//! are open again. A `recipe` says how freely to fill it in, `search` chooses the ops' layouts
//! together, and `build` makes the new graph.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

mod build;
mod explain;
mod lowerings;
mod outline;
mod overlap;
mod recipe;
mod search;
mod weights;

use std::str::FromStr;
use std::sync::Arc;

pub use build::{Planned, Planner};
pub use explain::explain;
pub use overlap::emptiest_window;
use tilery_ir::ValueType;
use tilery_ir::global::{GlobalNode, GlobalOp, Guidance, Layout};
use tilery_tensor::{Error, Result, Tensor, error};

/// How much a compiler may change in a program on global arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Planning {
    /// Each op is split as it would be eagerly, so the results have the same bits.
    #[default]
    Op,
    /// All the layouts are chosen together, constants are loaded onto the tiles, and unused work is
    /// dropped. Sums may be added in another order, but results still repeat.
    Program,
}

/// Takes `op` or `program`.
impl FromStr for Planning {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "op" => Ok(Self::Op),
            "program" => Ok(Self::Program),
            _ => Err(error!(Argument, "there is no plan {name:?}"; "choose \"op\" or \"program\"")),
        }
    }
}

/// What the planner needs of the library of global ops.
pub trait Library {
    /// Plans and lowers one op.
    fn lower(
        &self,
        op: &GlobalOp,
        operands: &[ValueType],
        guidance: &Guidance,
    ) -> Result<Arc<GlobalNode>>;

    /// The blocks of `data` in `layout`, padded with zeros.
    fn blocks(&self, data: &Tensor, layout: &Layout) -> Result<Tensor>;
}
