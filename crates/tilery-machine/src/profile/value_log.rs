//! The values that a recording's first operations read and write, on a few tiles.
//!
//! An operand is recognised by its type and its values, which works alike for eager arrays, for a
//! program's values and for what a loop carries.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tilery_ir::{NodeKind, Origin, Runs, Spec, Tiles, ValueType};
use tilery_tensor::{DType, Number, cast_slice, with_element};

use super::history::{ArrayValues, Move, ValueStep, Values};
use crate::Operation;
use crate::time::Traffic;

const MOST_STEPS: usize = 1000;
const MOST_TILES: usize = 16;
const MOST_SHARDS_ON_TILE: usize = 4;
const MOST_ELEMENTS_IN_SHARD: usize = 32;
/// In elements and moves, for the whole log.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, Default)]
pub(super) struct ValueLog {
    values: Values,
    /// The latest array with these contents.
    latest: HashMap<ArrayValues, usize>,
    entries: usize,
}

impl ValueLog {
    /// It closes at the first operation that it has no room for.
    pub fn is_open(&self) -> bool {
        !self.values.truncated
    }

    pub fn add<'a>(
        &mut self,
        spec: &Spec,
        superstep: u64,
        operation: &Operation,
        picked: Option<&Runs>,
        shard: &dyn Fn(usize, usize) -> &'a [u8],
    ) {
        let Operation { kind, origin, operands, results } = operation;
        // Plain numbers and loop indices appear only where an op reads them.
        if !results.is_empty() && results.iter().all(|ty| ty.is_everywhere()) {
            return;
        }
        let moves = |log: &Self| match kind {
            NodeKind::Exchange(_) => log.moves(operation, &Traffic::of(spec, operation, picked)),
            _ => Vec::new(),
        };
        self.add_step(superstep, origin, [operands, results], shard, moves);
    }

    /// A read is no node, but is shown as an exchange to the host.
    pub fn add_read(&mut self, superstep: u64, origin: &Origin, ty: &ValueType, data: &[u8]) {
        let Some(tiles) = ty.tiles() else { return };
        let shard =
            |position, shard| &data[if position == 0 { shard * ty.shard().nbytes() } else { 0 }..];
        let moves = |log: &Self| {
            log.shown(tiles).into_values().map(|end| Move::between(0, Some(end), None)).collect()
        };
        self.add_step(
            superstep,
            origin,
            [&[ty], &[&ValueType::host(ty.whole().clone())]],
            &shard,
            moves,
        );
    }

    fn add_step<'a>(
        &mut self,
        superstep: u64,
        origin: &Origin,
        [operands, results]: [&[&ValueType]; 2],
        shard: &dyn Fn(usize, usize) -> &'a [u8],
        moves: impl FnOnce(&Self) -> Vec<Move>,
    ) {
        self.values.truncated |=
            self.values.steps.len() == MOST_STEPS || self.entries > MOST_ENTRIES;
        if self.values.truncated {
            return;
        }
        let types = operands.iter().chain(results);
        types.clone().filter_map(|ty| ty.tiles()).for_each(|tiles| self.admit(tiles));
        let arrays = types.enumerate().map(|(position, ty)| {
            let array = self.sample(ty, |index| &shard(position, index)[..ty.shard().nbytes()]);
            let known = self.latest.get(&array).filter(|_| position < operands.len());
            known.copied().unwrap_or_else(|| self.push(array))
        });
        let (mut arrays, moves) = (arrays.collect::<Vec<_>>(), moves(self));
        self.entries += moves.len() + arrays.len();
        self.values.steps.push(ValueStep {
            superstep,
            label: origin.label(),
            source: origin.line.to_string(),
            results: arrays.split_off(operands.len()),
            operands: arrays,
            moves,
        });
    }

    pub fn finish(mut self) -> Values {
        self.values.tiles.sort_unstable();
        self.values
    }

    /// The tiles that are shown are the first that the program uses.
    fn admit(&mut self, tiles: &Tiles) {
        let shown = &mut self.values.tiles;
        for tile in tiles.spans().iter().flat_map(|span| span.tiles.clone()) {
            if shown.len() == MOST_TILES {
                return;
            } else if !shown.contains(&tile) {
                shown.push(tile);
            }
        }
    }

    fn push(&mut self, array: ArrayValues) -> usize {
        self.entries += array.shards.iter().map(|(_, elements)| elements.len() + 1).sum::<usize>();
        self.latest.insert(array.clone(), self.values.arrays.len());
        self.values.arrays.push(array);
        self.values.arrays.len() - 1
    }

    /// Where each shard that is shown lies.
    fn shown(&self, tiles: &Tiles) -> BTreeMap<usize, End> {
        let mut counts = HashMap::new();
        let on_shown_tiles =
            tiles.iter().enumerate().filter(|(_, tile)| self.values.tiles.contains(tile));
        let numbered = on_shown_tiles.map(|(shard, tile)| {
            let count = counts.entry(tile).or_insert(0);
            (shard, (tile, std::mem::replace(count, *count + 1)))
        });
        numbered.filter(|&(_, (_, number))| number < MOST_SHARDS_ON_TILE).collect()
    }

    fn sample<'a>(&self, ty: &ValueType, shard: impl Fn(usize) -> &'a [u8]) -> ArrayValues {
        let shards = match ty.tiles() {
            None => vec![(None, elements(ty.dtype(), shard(0)))],
            Some(tiles) => {
                let shown = self.shown(tiles).into_iter();
                shown
                    .map(|(index, (tile, _))| (Some(tile), elements(ty.dtype(), shard(index))))
                    .collect()
            }
        };
        ArrayValues { dtype: ty.dtype().to_string(), shape: ty.shard().shape().to_vec(), shards }
    }

    fn moves(&self, operation: &Operation, traffic: &Traffic) -> Vec<Move> {
        let mut moves = BTreeSet::new();
        for message in &traffic.messages {
            let [sources, targets] = [&message.from, &message.to].map(|tiles| self.shown(tiles));
            message.between_shards().deliveries(|from, to, _| {
                for &from in from.iter().filter_map(|shard| sources.get(shard)) {
                    let reached = to.iter().filter_map(|shard| targets.get(shard));
                    moves.extend(
                        reached.map(|&to| Move::between(message.operand, Some(from), Some(to))),
                    );
                }
            });
        }
        let arrives = operation.results[0].tiles().is_some();
        for (operand, tiles) in &traffic.host_tiles {
            moves.extend(self.shown(tiles).into_values().map(|end| match arrives {
                true => Move::between(*operand, None, Some(end)),
                false => Move::between(*operand, Some(end), None),
            }));
        }
        moves.into_iter().collect()
    }
}

/// A tile, and which of an array's shards on that tile.
type End = (usize, usize);

impl Move {
    fn between(operand: usize, from: Option<End>, to: Option<End>) -> Self {
        let shards = [from, to].map(|end| end.map_or(0, |(_, number)| number));
        Self { operand, from: from.map(|end| end.0), to: to.map(|end| end.0), shards }
    }
}

fn elements(dtype: DType, bytes: &[u8]) -> Vec<String> {
    let text = |number: Number| match number {
        Number::Bool(value) => value.to_string(),
        Number::Int(value) => value.to_string(),
        Number::Float(value) if dtype == DType::F64 => format!("{value:?}"),
        Number::Float(value) => format!("{:?}", value as f32),
    };
    with_element!(dtype, T => {
        cast_slice::<T>(bytes).iter().take(MOST_ELEMENTS_IN_SHARD).map(|&it| text(it.into())).collect()
    })
}
