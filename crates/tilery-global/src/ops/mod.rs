//! The library of global ops. Each is written once, here, as a composition of primitives.

mod compare;
mod create;
mod einsum;
mod elementwise;
mod index;
mod join;
mod key;
mod lax;
mod neural;
pub mod nn;
mod operators;
mod order;
mod pad;
mod power;
mod product;
mod promote;
mod rearrange;
mod reduce;
mod selection;
mod shape;
mod sliding;
mod term;
mod ufunc;
mod update;

pub use einsum::einsum;
pub use key::{Key, Keys};
pub use pad::PadMode;
pub use power::CheckExponents;
pub(crate) use promote::{join_weak, python_dtype};
pub use term::{AnyTerm, Term, Terms};
pub use ufunc::Ufunc;
pub use update::At;
