//! The error for a tile that is out of memory.

use std::cmp::Reverse;

use tilery_ir::Spec;
use tilery_tensor::{Error, ErrorKind, Shortfall};

const ARRAYS_SHOWN: usize = 5;

/// `arrays` has the name and bytes of everything else that is live on the tile.
pub(crate) fn out_of_memory(
    spec: &Spec,
    tile: usize,
    requested: u64,
    mut arrays: Vec<(String, u64)>,
) -> Error {
    let capacity = spec.tile_bytes();
    let available = arrays.iter().fold(capacity, |free, (_, bytes)| free.saturating_sub(*bytes));
    let mut message = format!(
        "tile {tile} is out of memory: this needs {requested} bytes there, \
         and {available} of {capacity} are free"
    );
    if requested <= available {
        message += ", but not in one piece";
    }

    arrays.sort_by_key(|&(_, bytes)| Reverse(bytes));
    if !arrays.is_empty() {
        message += &format!("\n  the largest arrays on tile {tile}:");
    }
    for (name, bytes) in arrays.iter().take(ARRAYS_SHOWN) {
        message += &format!("\n  {bytes:>10} bytes  {name}");
    }

    let remedy = if requested > capacity {
        "split the array over more tiles, or use a narrower dtype"
    } else {
        "drop arrays that you no longer need, work in place, or spread the data over more tiles"
    };
    Error::new(ErrorKind::TileMemory, message)
        .with_remedy(format!("{remedy}; allow_overflow carries on and reports the excess"))
        .with_shortfall(Shortfall { tile, requested, available })
}
