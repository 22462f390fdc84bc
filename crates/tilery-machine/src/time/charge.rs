//! Charges: costs that are worked out once, and can be applied to any clocks.

use std::ops::Range;
use std::sync::Arc;

use tilery_ir::{
    Cycles, Flops, Ground, Map, NodeKind, Origin, Overheads, Run, Runs, Spec, Subsystem, Tiles,
    ValueType,
};
use tilery_tensor::{DType, TensorType};

use super::superstep::Superstep;
use super::{Load, Prices, Traffic, compress, largest, total};
use crate::{Detail, OpCost, Operation};

/// Some simulated work.
#[derive(Clone, Debug)]
pub struct Charge(pub(crate) ChargeKind);

#[derive(Clone, Debug)]
pub(crate) enum ChargeKind {
    /// `cycles` for each shard, on its tile.
    Compute {
        origin: Arc<Origin>,
        tiles: Tiles,
        cycles: Cycles,
        /// Each tile's own cycles, if the shards differ. `cycles` is then for the slowest shard.
        uneven: Option<Arc<Load>>,
        flops: Flops,
        overheads: Overheads,
        /// Whether it computes in `f64`, which the chip does in software.
        is_software: bool,
    },
    /// Bytes that each tile copies within its own memory.
    Copy {
        origin: Arc<Origin>,
        bytes: Load,
        /// Whether it only spares an array that is still in use, rather than moving data.
        forced: bool,
    },
    Superstep(Superstep),
    Repeat {
        body: Arc<[Charge]>,
        trips: u64,
    },
}

impl Charge {
    /// `body`, `trips` times over. Applying it takes far fewer steps than that.
    pub fn repeat(body: &Arc<[Self]>, trips: u64) -> Self {
        Self(ChargeKind::Repeat { body: body.clone(), trips })
    }

    /// Reading an array back to the host.
    pub fn read(spec: &Spec, origin: &Arc<Origin>, ty: &ValueType) -> Vec<Self> {
        let Some(tiles) = ty.tiles() else { return Vec::new() };
        Self::exchanges(spec, [Traffic::with_host(origin, tiles, ty.whole().nbytes())])
    }

    /// Sending a predicate from its tile to the tiles that must follow it.
    pub fn broadcast(
        spec: &Spec,
        origin: &Arc<Origin>,
        predicate: &ValueType,
        to: &Tiles,
    ) -> Vec<Self> {
        if predicate.is_everywhere() {
            return Vec::new();
        }
        let rows = Run::repeat(0, to.len()).into();
        Self::exchanges(spec, [Traffic::of_gather(spec, origin, predicate, &rows, to, false)])
    }

    /// What an eager operation costs. `picked` has the rows of an exchange that picks them.
    pub fn of(spec: &Spec, operation: &Operation, picked: Option<&Runs>) -> Vec<Self> {
        match operation.kind {
            NodeKind::Exchange(_) => Self::exchanges(spec, [Traffic::of(spec, operation, picked)]),
            _ => Self::of_local(spec, operation),
        }
    }

    /// The total of an operation that is not a loop or a branch, with nothing to overlap it.
    ///
    /// An exchange that picks its rows is taken to pick the first.
    pub fn alone(spec: &Spec, operation: &Operation) -> OpCost {
        let picked = operation.results.first().map(|it| Run::repeat(0, it.shard_count()).into());
        let mut total = OpCost::once(operation.origin);
        let charges = Self::of(spec, operation, picked.as_ref());
        charges.iter().flat_map(|it| it.calls(spec)).for_each(|call| total.add(&call, 1));
        total
    }

    /// What anything but an exchange, a loop or a branch costs.
    pub(crate) fn of_local(spec: &Spec, operation: &Operation) -> Vec<Self> {
        let Operation { kind, origin, operands, results } = operation;
        let sync = |tiles: &Tiles| Superstep::sync(spec, origin, tiles).map(ChargeKind::Superstep);
        let sync_operands = || sync(&Tiles::union(operands.iter().filter_map(|ty| ty.tiles())));
        let compute = |tiles: &Tiles, cycles, flops| {
            let (origin, tiles) = (Arc::clone(origin), tiles.clone());
            let is_software = matches!(kind, NodeKind::Map(_))
                && operands.iter().chain(results).any(|ty| ty.dtype() == DType::F64);
            let map = if let NodeKind::Map(map) = kind { Some(map) } else { None };
            let uneven =
                map.and_then(Map::cycles_by_shard).map(|each| by_tile(&tiles, each).into());
            let overheads =
                map.map(|map| map.overheads(spec, operands, results)).unwrap_or_default();
            (!tiles.is_empty()).then_some(ChargeKind::Compute {
                origin,
                uneven,
                overheads,
                tiles,
                cycles,
                flops,
                is_software,
            })
        };
        let work = match kind {
            NodeKind::Map(map) if let Some(tiles) = map.placement(operands) => {
                let cycles = map.cycles(spec, operands, results);
                let flops = map.useful_flops(operands, results);
                [map.sync.then(|| sync(tiles)).flatten(), compute(tiles, cycles, flops)]
            }
            NodeKind::Clock { sync } => {
                let tiles = Tiles::union(results[0].tiles());
                let ground = spec.ground(Subsystem::Compute, Ground::Measured);
                let cycles = Cycles::new(spec.rates().clock_read_cycles, ground);
                [sync.then(sync_operands).flatten(), compute(&tiles, cycles, Flops::default())]
            }
            NodeKind::Barrier => [sync_operands(), None],
            _ => [None, None],
        };
        work.into_iter().flatten().map(Self).collect()
    }

    /// Exchanges that happen together: one superstep, then each one's local copies.
    pub(crate) fn exchanges(spec: &Spec, exchanges: impl Into<Arc<[Traffic]>>) -> Vec<Self> {
        let exchanges = exchanges.into();
        let superstep = Superstep::of(spec, &exchanges).map(|it| Self(ChargeKind::Superstep(it)));
        let copies =
            exchanges.iter().filter_map(|it| Self::copy(&it.origin, it.copied.clone(), false));
        superstep.into_iter().chain(copies).collect()
    }

    /// Copying one shard on each of `tiles`, if that is any bytes at all.
    pub(crate) fn copy_of_shards(
        origin: &Arc<Origin>,
        tiles: &Tiles,
        shard: &TensorType,
    ) -> Option<Self> {
        let bytes =
            tiles.spans().iter().map(|it| (it.tiles.clone(), it.shards * shard.nbytes() as u64));
        Self::copy(origin, bytes.filter(|&(_, bytes)| bytes > 0).collect(), true)
    }

    fn copy(origin: &Arc<Origin>, bytes: Load, forced: bool) -> Option<Self> {
        (!bytes.is_empty())
            .then(|| Self(ChargeKind::Copy { origin: origin.clone(), bytes, forced }))
    }

    /// What each call in this charge costs. A repeat has no calls of its own.
    pub(crate) fn calls(&self, spec: &Spec) -> Vec<OpCost> {
        match &self.0 {
            ChargeKind::Compute {
                origin,
                tiles,
                cycles,
                uneven,
                flops,
                overheads,
                is_software,
            } => {
                let shards = tiles.spans().iter().map(|span| span.shards).max().unwrap_or(0);
                let busiest = match uneven {
                    Some(load) => Cycles::new(
                        largest(load),
                        spec.ground(Subsystem::Compute, Ground::Estimated),
                    ),
                    None => cycles.times(shards),
                };
                let cost = OpCost::once(origin).taking(busiest);
                let launches = spec.rates().launch_cycles.saturating_mul(3 * shards);
                let software_cycles =
                    if *is_software { cost.cycles.saturating_sub(launches) } else { 0 };
                let part = |each: u64| each.saturating_mul(shards).min(cost.cycles);
                let detail = Detail {
                    flops: *flops,
                    launch_cycles: part(overheads.launch),
                    padding_cycles: part(overheads.padding),
                    repeated_cycles: part(overheads.repeats),
                    ..Detail::default()
                };
                vec![OpCost { guessed: cost.assumed_cycles > 0, software_cycles, detail, ..cost }]
            }
            ChargeKind::Copy { origin, bytes, forced } => {
                let cycles = Cycles::new(Prices(spec).copy(largest(bytes)), Ground::Assumed);
                vec![OpCost {
                    calls: 0,
                    copied_bytes: total(bytes),
                    forced_bytes: if *forced { total(bytes) } else { 0 },
                    detail: Detail {
                        forced_cycles: if *forced { cycles.total() } else { 0 },
                        ..Detail::default()
                    },
                    ..OpCost::once(origin).taking(cycles)
                }]
            }
            ChargeKind::Superstep(superstep) => superstep.calls.clone(),
            ChargeKind::Repeat { .. } => Vec::new(),
        }
    }
}

impl ChargeKind {
    /// Visits the tiles that compute or copy, with the cycles that each takes.
    pub fn local_cycles(&self, spec: &Spec, mut visit: impl FnMut(&Range<usize>, u64)) {
        match self {
            Self::Compute { uneven: Some(load), .. } => {
                load.iter().for_each(|(tiles, cycles)| visit(tiles, *cycles))
            }
            Self::Compute { tiles, cycles, .. } => tiles
                .spans()
                .iter()
                .for_each(|it| visit(&it.tiles, cycles.times(it.shards).total())),
            Self::Copy { bytes, .. } => {
                bytes.iter().for_each(|(tiles, bytes)| visit(tiles, Prices(spec).copy(*bytes)))
            }
            Self::Superstep(_) | Self::Repeat { .. } => {}
        }
    }
}

/// The sum on each tile of an amount for each shard.
fn by_tile(tiles: &Tiles, amounts: &[u64]) -> Load {
    let mut dense = vec![0u64; tiles.runs().end()];
    for (tile, &amount) in tiles.iter().zip(amounts) {
        dense[tile] = dense[tile].saturating_add(amount);
    }
    compress(0, &dense)
}

/// The bytes on each link that an exchange uses: within chips, and between them.
#[doc(hidden)]
pub fn link_loads(spec: &Spec, operation: &Operation, picked: Option<&Runs>) -> [Vec<u64>; 2] {
    let Traffic { tiles, chips, .. } = Traffic::of(spec, operation, picked);
    [tiles.links, chips.links]
        .map(|load| load.into_iter().flat_map(|(links, bytes)| links.map(move |_| bytes)).collect())
}
