//! Small steps on whole shards, of which the collectives are made.

use tilery_ir::{Affine, Exchange, IntoTiles, NodeKind, Piece, Runs, Tiles, ValueType};
use tilery_runtime::{Device, Input, TileShardedArray, Value};
use tilery_tensor::{Number, Result};

/// Shard `rows[i]` of `x`, on `tiles[i]`.
pub fn send(
    x: &TileShardedArray,
    rows: impl IntoIterator<Item = usize>,
    tiles: impl IntoTiles,
) -> Result<TileShardedArray> {
    send_runs(x, rows.into_iter().collect(), tiles.into_tiles()?)
}

/// [`send`], at a cost that doesn't grow with regular lists.
pub(crate) fn send_runs(
    x: &TileShardedArray,
    rows: Runs,
    tiles: Tiles,
) -> Result<TileShardedArray> {
    if rows == (0..x.num_tiles()).into() && tiles == *x.tiles() {
        return Ok(x.clone());
    }
    let gathered =
        x.device().call("tile_gather", |call| call.gather(x.as_value(), rows, tiles, false));
    gathered.map(TileShardedArray::from_value)
}

/// Some shards of `x`, where they lie. It is free.
pub fn select(
    x: &TileShardedArray,
    rows: impl IntoIterator<Item = usize>,
) -> Result<TileShardedArray> {
    let rows = rows.into_iter().collect();
    let tiles: Tiles = x.tiles().select(&rows);
    send_runs(x, rows, tiles)
}

/// Undoes a selection: shard `i` of `x` becomes shard `order[i]`. It is free.
pub(crate) fn restore(
    x: &TileShardedArray,
    order: impl IntoIterator<Item = usize>,
) -> Result<TileShardedArray> {
    let mut inverse = vec![0; x.num_tiles()];
    order.into_iter().enumerate().for_each(|(row, shard)| inverse[shard] = row);
    select(x, inverse)
}

/// The general exchange, from pieces whose coordinates are complete. There may be none.
pub fn assemble(
    device: &Device,
    operation: &str,
    sources: &[&Value],
    result: ValueType,
    pieces: Vec<Piece>,
    fill: Number,
) -> Result<Value> {
    let inputs: Vec<_> = sources.iter().copied().map(Input::from).collect();
    let exchange = NodeKind::Exchange(Exchange::Pieces { result, pieces, fill });
    device.call(operation, |call| Ok(call.apply(exchange, &inputs)?.remove(0)))
}

/// `offset` plus each variable times its step.
pub(crate) fn affine(offset: usize, steps: impl IntoIterator<Item = usize>) -> Affine {
    Affine { offset: offset as i64, steps: steps.into_iter().map(|step| step as i64).collect() }
}
