//! Algebraic laws of views and exchanges. Those of barriers and of renamed tiles are checked on
//! random programs.

use proptest::prelude::*;
use tilery::prelude::*;
use tilery_check::Checks;
use tilery_check::strategy::{Values, dtypes, gathers, permutations, slices, tensors, tile_lists};

use crate::seeded;

const TILES: usize = 6;

/// Data of any dtype, and a tile for each of its rows.
fn placed() -> impl Strategy<Value = (Tensor, Vec<usize>)> {
    let shapes = tilery_check::strategy::shapes(1..=3, 0..=4);
    tensors(dtypes(), shapes, Values::NonFinite)
        .prop_flat_map(|data| (tile_lists(TILES, data.shape()[0]), Just(data)))
        .prop_map(|(tiles, data)| (data, tiles))
}

/// Placed data, and something that suits its shape.
fn placed_with<S: Strategy>(
    more: impl Fn(&[usize]) -> S,
) -> impl Strategy<Value = ((Tensor, Vec<usize>), S::Value)> {
    placed().prop_flat_map(move |placed| (Just(placed.clone()), more(placed.0.shape())))
}

/// Both sides give the same bits on the same tiles, in every way.
fn holds(
    (data, tiles): (Tensor, Vec<usize>),
    sides: impl Fn(&Device, &TileShardedArray) -> Result<[TileShardedArray; 2]>,
) -> Result<(), TestCaseError> {
    let device = Device::new(Spec::mk2().with_tiles(TILES)?);
    let x = device.tile_put_sharded(data, tiles)?;
    let [left, right] = sides(&device, &x)?;
    prop_assert_eq!((left.tiles(), left.to_tensor()?), (right.tiles(), right.to_tensor()?));
    Ok(Checks::new().threads([]).mirrors(sides, &x)?)
}

/// An element-wise function that every dtype has.
fn mapped(device: &Device, x: &TileShardedArray) -> Result<TileShardedArray> {
    device.tile_map(Op::convert(DType::F32), x)? * 3
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn two_gathers_compose_into_one(
        (x, ((first, between), (second, last))) in placed_with(|shape| {
            gathers(shape[0], TILES, 0..7)
                .prop_flat_map(|it| (Just(it.clone()), gathers(it.0.len(), TILES, 0..7)))
        }),
    ) {
        holds(x, |device, x| {
            let once = device.tile_gather(x, &first, &between)?;
            let twice = device.tile_gather(&once, &second, &last)?;
            Ok([twice, device.tile_gather(x, second.iter().map(|&row| first[row]), &last)?])
        })?;
    }

    #[test]
    fn a_permutation_and_its_inverse_are_the_identity(
        (x, (order, between)) in placed_with(|it| (permutations(it[0]), tile_lists(TILES, it[0]))),
    ) {
        let inverse = (0..order.len()).flat_map(|row| order.iter().position(|&it| it == row));
        holds(x, |device, x| {
            let permuted = device.tile_gather(x, &order, &between)?;
            Ok([device.tile_gather(&permuted, inverse.clone(), x.tiles())?, x.clone()])
        })?;
    }

    #[test]
    fn replicating_is_a_gather_of_zeros(x in placed(), onto in tile_lists(TILES, 0..7)) {
        holds(x, |device, x| {
            let whole = device.tile_put_replicated(x, [TILES - 1])?;
            let gathered = device.tile_gather(&whole, vec![0; onto.len()], &onto)?;
            Ok([device.tile_put_replicated(x, &onto)?, gathered])
        })?;
    }

    #[test]
    fn an_element_wise_map_commutes_with_a_gather(
        (x, (rows, onto)) in placed_with(|shape| gathers(shape[0], TILES, 0..7)),
    ) {
        holds(x, |device, x| {
            let gather = |x: &TileShardedArray| device.tile_gather(x, &rows, &onto);
            Ok([mapped(device, &gather(x)?)?, gather(&mapped(device, x)?)?])
        })?;
    }

    #[test]
    fn an_element_wise_map_commutes_with_a_slice((x, keys) in placed_with(slices)) {
        holds(x, |device, x| {
            Ok([mapped(device, &x.slice(&keys)?)?, mapped(device, x)?.slice(&keys)?])
        })?;
    }
}
