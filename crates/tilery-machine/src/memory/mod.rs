//! Tile memory: who holds which shard, and what that adds up to on each tile.

mod accounts;
mod claims;
mod placement;
mod shortage;

pub(crate) use accounts::Accounts;
pub use accounts::Resident;
pub use claims::Residence;
pub(crate) use claims::{Allocation, AllocationId, Change, Claims};
pub use placement::Held;
pub(crate) use placement::{Placement, Reuse};
pub(crate) use shortage::out_of_memory;
