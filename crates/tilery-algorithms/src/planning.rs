//! Choosing how many tiles to use.
//!
//! A plan depends on the shapes and the spec alone, never on what a device holds, so all three ways
//! of running add in the same order.

use tilery_ir::{IntoTiles, Spec, Tiles};
use tilery_runtime::Device;
use tilery_tensor::{Result, ensure};

/// A plan this much slower than the fastest is still preferred if it is less work in all.
const AS_GOOD_AS_FASTEST: f64 = 1.25;

/// The tiles that an algorithm may use: those given, or else all.
pub(crate) fn available(device: &Device, given: Option<&Tiles>) -> Result<Tiles> {
    let count = device.num_tiles();
    let Some(tiles) = given else { return (0..count).into_tiles() };
    ensure!(!tiles.is_empty(), Tiles, "the list of tiles is empty"; "give at least one tile");
    let last = tiles.iter().max().unwrap_or(0);
    ensure!(last < count, Tiles, "there is no tile {last}"; "the device has {count} tiles");
    Ok(tiles.clone())
}

/// The first `count` of `tiles`.
pub(crate) fn first(tiles: &Tiles, count: usize) -> Tiles {
    tiles.select(&(0..count).into())
}

/// Numbers of blocks to try for an axis of `len`: 1, 2, 3, 4, 6, 9 and so on, up to `most`.
pub(crate) fn block_counts(len: usize, most: usize) -> impl Iterator<Item = usize> {
    let (len, most) = (len.max(1), most.min(len).max(1));
    let next = move |&count: &usize| (count < most).then(|| most.min(count + (count / 2).max(1)));
    // Blocks that would be all padding are left out.
    std::iter::successors(Some(1), next).map(move |count| len.div_ceil(len.div_ceil(count)))
}

/// The plan for as many tiles as a chip has, unless that for all the `tiles` is clearly faster.
pub(crate) fn on_one_chip_if_as_good<P>(
    spec: &Spec,
    tiles: usize,
    plan: impl Fn(usize) -> P,
    cycles: impl Fn(&P) -> f64,
) -> P {
    let (wide, chip) = (plan(tiles), spec.tiles_per_chip());
    let is_as_good = |near: &P| cycles(near) < cycles(&wide) * AS_GOOD_AS_FASTEST;
    (tiles > chip).then(|| plan(chip)).filter(is_as_good).unwrap_or(wide)
}

/// Of the plans that are nearly the fastest, the one that keeps tiles busy for the least time.
///
/// `cost` gives a plan's cycles and its number of tiles.
pub(crate) fn thriftiest<P>(
    plans: impl IntoIterator<Item = P>,
    cost: impl Fn(&P) -> (f64, usize),
) -> Option<P> {
    let priced: Vec<_> = plans.into_iter().map(|plan| (cost(&plan), plan)).collect();
    let fastest = priced.iter().map(|((cycles, _), _)| *cycles).reduce(f64::min)?;
    let good =
        priced.into_iter().filter(|((cycles, _), _)| *cycles <= fastest * AS_GOOD_AS_FASTEST);
    let work = good.map(|((cycles, tiles), plan)| (cycles * tiles as f64, plan));
    work.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, plan)| plan)
}
