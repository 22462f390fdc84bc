//! Sorting: each tile sorts its block, and a bitonic network merges the blocks.
//!
//! Each level of the network doubles the length of the sorted stretches. Its stages compare blocks
//! element by element, which leaves each block with the right elements, in a rise and a fall. So a
//! tile puts its block in order only once for each level.

use tilery_collectives::{Reduction, send};
use tilery_ir::op::Op;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Number, Result};

use crate::GlobalArray;
use crate::plan::{BlockCost, LoopBlock, Partitioning, Read, ShardingRule};

/// The element-wise ops of one stage.
const COMPARING_OPS: u64 = 8;

/// Values, and where they came from. Sorting by both keeps equal values in order.
type Pairs = [TileShardedArray; 2];

pub(super) fn sort(x: &GlobalArray, axis: usize, counter: DType) -> Result<[GlobalArray; 2]> {
    let (device, dtype, dimension) = (x.device(), x.dtype(), axis as isize);
    let by_both = Op::Sort { dimension, num_keys: 2 };
    let cost = |block: &LoopBlock| {
        let pairs = block.result.size() * (dtype.width() + counter.width());
        let levels = u64::from(levels(block.parts[axis]));
        let stage = block.exchange(pairs) + block.passes(COMPARING_OPS);
        BlockCost {
            cycles: (1 + levels) * block.op(&by_both).cycles + levels * (levels + 1) / 2 * stage,
            scratch: pairs * if levels > 0 { 4 } else { 2 },
        }
    };
    // Padding sorts last, and stays behind equal values because its positions are greater.
    let last =
        if dtype.is_float() { Number::from(f64::NAN) } else { Reduction::Min.identity(dtype) };
    let (lens, reads) = (x.shape().into(), vec![Read::whole(x).filled(last)]);
    let rule = ShardingRule { device, lens, reads, dtype, fold: None, cost: Some(&cost) };
    let partitioning = rule.plan()?;

    let spread = Op::BroadcastInDim {
        shape: partitioning.block().into(),
        broadcast_dimensions: vec![dimension],
    };
    let positions = device.tile_map(spread, partitioning.trips(axis, counter)?)?;
    let blocks = [partitioning.fetch(&rule.reads[0])?, positions];
    let mut pairs: Pairs = device.tile_map_many(Op::SortKeyVal { dimension }, blocks)?;

    let levels = levels(partitioning.layout().parts(axis));
    let marks_numbers = dtype.is_float() && levels > 0;
    if marks_numbers {
        pairs = with_numbers_marked(pairs)?;
    }
    for level in 1..=levels {
        pairs = compare(&partitioning, axis, pairs, (1 << level) - 1, true)?;
        for bit in (0..level - 1).rev() {
            pairs = compare(&partitioning, axis, pairs, 1 << bit, false)?;
        }
        pairs = device.tile_map_many(by_both.clone(), pairs)?;
    }
    let [values, mut positions] = pairs;
    if marks_numbers {
        positions = (positions & Reduction::Min.identity(counter))?;
    }
    Ok([partitioning.result(&values)?, partitioning.result(&positions)?])
}

fn levels(parts: usize) -> u32 {
    parts.next_power_of_two().ilog2()
}

/// Sets the sign of every position but a NaN's. A NaN compares as a tie, which it then loses.
fn with_numbers_marked([values, positions]: Pairs) -> Result<Pairs> {
    let (device, sign) = (values.device(), Reduction::Max.identity(positions.dtype()));
    let is_number = device.tile_map(Op::Eq, [&values; 2])?;
    let marked = device.tile_map(Op::Select, (is_number, (&positions | sign)?, positions))?;
    Ok([values, marked])
}

/// Part `p` meets part `p ^ mask`, and the lower of them keeps the lesser of each two elements.
///
/// No stage sorts downwards, so missing parts act as infinities and any number of parts will do.
fn compare(
    partitioning: &Partitioning,
    axis: usize,
    own: Pairs,
    mask: usize,
    backwards: bool,
) -> Result<Pairs> {
    let (layout, device) = (partitioning.layout(), own[0].device().clone());
    let (mesh, splitting, tiles) = (layout.mesh(), &layout.splits[axis], layout.tiles());
    let places = mesh.places_along(&[mesh.other_axes(splitting), splitting.clone()].concat());
    let mut partners: Vec<_> = (0..places.len()).collect();
    let mut is_upper = vec![false; places.len()];
    for line in places.chunks(layout.parts(axis)) {
        for part in (0..line.len()).filter(|part| part ^ mask < line.len()) {
            (partners[line[part]], is_upper[line[part]]) = (line[part ^ mask], part > part ^ mask);
        }
    }

    let partners_of = |all: &TileShardedArray| {
        let block = send(all, partners.iter().copied(), tiles)?;
        match backwards {
            true => device.tile_map(Op::Rev { dimensions: vec![axis as isize] }, block),
            false => Ok(block),
        }
    };
    let other = [partners_of(&own[0])?, partners_of(&own[1])?];
    let mut swaps = (precedes(&other, &own)? ^ device.tile_constant_sharded(is_upper, tiles)?)?;
    // A part that has no partner meets itself, which changes it only if it does so backwards.
    let has_partner: Vec<_> = partners.iter().zip(0..).map(|(&other, own)| other != own).collect();
    if backwards && has_partner.contains(&false) {
        swaps = (swaps & device.tile_constant_sharded(has_partner, tiles)?)?;
    }
    let kept = |it: usize| device.tile_map(Op::Select, (&swaps, &other[it], &own[it]));
    Ok([kept(0)?, kept(1)?])
}

/// Where the first pair sorts before the second.
fn precedes([value, position]: &Pairs, [other, its_position]: &Pairs) -> Result<TileShardedArray> {
    let less = |x: &TileShardedArray, y: &TileShardedArray| x.device().tile_map(Op::Lt, [x, y]);
    let is_earlier_and_no_greater = less(&less(other, value)?, &less(position, its_position)?)?;
    less(value, other)? | is_earlier_and_no_greater
}
