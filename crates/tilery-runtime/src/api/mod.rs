//! The typed Rust API, over the untyped operations of [`Call`](crate::Call).

mod arguments;
mod array;
mod control;
mod exchange;
mod host_array;
mod loop_index;
mod map;
mod program;
mod put;
mod random;
mod structure;

pub use arguments::{Arguments, Collected, Donated, Placeholder};
pub use array::TileShardedArray;
pub use control::Scalar;
pub use exchange::{Exchange, Ranges, Route};
pub use host_array::HostArray;
pub use loop_index::LoopIndex;
pub use map::{Operand, Operands, Supplied};
pub use program::{Adapter, Program, check_names};
pub use put::{Rows, Source};
pub use random::Random;
pub use structure::{Arrays, Flat, Purpose, TreeDef};

/// Invokes a macro for the type parameters of each tuple of 0 to 12 elements.
macro_rules! for_tuples {
    ($each:ident) => { for_tuples!($each: A a B b C c D d E e F f G g H h I i J j K k L l); };
    ($each:ident:) => { $each!(); };
    ($each:ident: $First:ident $first:ident $($Rest:ident $rest:ident)*) => {
        $each!($First $first $(, $Rest $rest)*);
        for_tuples!($each: $($Rest $rest)*);
    };
}
use for_tuples;
