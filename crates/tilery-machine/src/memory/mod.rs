//! Tile memory: who holds which shard, and what that adds up to on each tile.

mod accounts;
mod placement;
mod ref_counts;
mod shortage;

pub(crate) use accounts::Accounts;
pub use accounts::Resident;
pub use placement::Held;
pub(crate) use placement::{Placement, Reuse};
pub use ref_counts::StorageRef;
pub(crate) use ref_counts::{Allocation, AllocationId, Change, RefCounts};
pub(crate) use shortage::out_of_memory;
