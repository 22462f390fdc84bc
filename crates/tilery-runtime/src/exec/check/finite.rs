//! Stops at a NaN or an infinity.

use tilery_ir::{Position, ValueType};
use tilery_tensor::{Number, Result, cast_slice, error, with_element};

use crate::exec::Shards;

/// Fails at the first element that isn't finite, on the lowest tile that has one.
pub(super) fn require(result: usize, ty: &ValueType, data: &Shards) -> Result<()> {
    let Some(tiles) = ty.tiles().filter(|_| ty.dtype().is_float()) else { return Ok(()) };
    let found = tiles.iter().enumerate().filter_map(|(shard, tile)| {
        let first = with_element!(ty.dtype(), T => {
            let numbers = cast_slice::<T>(data.shard(shard)).iter().map(|&it| Number::from(it));
            numbers.enumerate().find(|(_, number)| !number.to_f64().is_finite())
        });
        Some((Position::new(tile, shard), first?))
    });
    match found.min_by_key(|&(position, _)| position) {
        None => Ok(()),
        Some((position, (element, number))) => Err(error!(Check,
            "element {element} of result {result} is {number} on {position}";
            "this is the first map to give a NaN or an infinity: look at its operands there")),
    }
}
