//! Global arrays and their ops, as data.
//!
//! A global array is an ordinary array whose blocks lie on tiles. Its [`Form`] says how it is seen
//! in its *carrier*, the tile array or host data that holds the elements. A [`GlobalNode`] is an
//! op on whole arrays, beside the tile nodes that the planner lowered it to.

mod form;
mod guidance;
mod layout;
mod node;
mod op;
mod view;

pub use form::{Form, ShardingHints};
pub use guidance::{Allowance, Decision, Guidance, Reason, Strategy};
pub use layout::Layout;
pub use node::GlobalNode;
pub use op::{Destination, GlobalOp};
pub use view::{LazyView, ViewChain, ViewMap};
