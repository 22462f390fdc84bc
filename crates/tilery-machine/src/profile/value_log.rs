//! The values that a recording's first operations read and write, on a few tiles.
//!
//! An operand is recognised by its type and its values, which works alike for eager arrays, for a
//! program's values and for what a loop carries.

use std::collections::{BTreeSet, HashMap};

use tilery_ir::{NodeKind, Runs, Spec, Tiles, ValueType};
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
        self.values.truncated |=
            self.values.steps.len() == MOST_STEPS || self.entries > MOST_ENTRIES;
        if self.values.truncated {
            return;
        }
        let types = operands.iter().chain(results);
        types.clone().filter_map(|ty| ty.tiles()).for_each(|tiles| self.admit(tiles));
        let arrays = types.enumerate().map(|(position, ty)| {
            let array = self.sample(ty, |index| shard(position, index));
            let known = self.latest.get(&array).filter(|_| position < operands.len());
            known.copied().unwrap_or_else(|| self.push(array))
        });
        let mut arrays: Vec<_> = arrays.collect();
        let moves = match kind {
            NodeKind::Exchange(_) => self.moves(operation, &Traffic::of(spec, operation, picked)),
            _ => Vec::new(),
        };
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

    fn sample<'a>(&self, ty: &ValueType, shard: impl Fn(usize) -> &'a [u8]) -> ArrayValues {
        let mut shards = Vec::new();
        match ty.tiles() {
            None => shards.push((None, elements(ty.dtype(), shard(0)))),
            Some(tiles) => {
                for (index, tile) in tiles.iter().enumerate() {
                    if self.values.tiles.contains(&tile)
                        && shards.iter().filter(|it| it.0 == Some(tile)).count()
                            < MOST_SHARDS_ON_TILE
                    {
                        shards.push((Some(tile), elements(ty.dtype(), shard(index))));
                    }
                }
            }
        }
        ArrayValues { dtype: ty.dtype().to_string(), shape: ty.shard().shape().to_vec(), shards }
    }

    fn moves(&self, operation: &Operation, traffic: &Traffic) -> Vec<Move> {
        let shown_in = |tiles: &[usize]| {
            let shown = tiles.iter().filter(|tile| self.values.tiles.contains(tile));
            shown.map(|&tile| Some(tile)).collect::<BTreeSet<_>>()
        };
        let mut moves = BTreeSet::new();
        for message in &traffic.messages {
            message.deliveries(|sources, receivers, _| {
                for from in shown_in(sources) {
                    let operand = message.operand;
                    moves.extend(shown_in(receivers).into_iter().map(|to| Move {
                        operand,
                        from,
                        to,
                    }));
                }
            });
        }
        let arrives = operation.results[0].tiles().is_some();
        for (operand, tiles) in &traffic.host_tiles {
            moves.extend(shown_in(&tiles.to_vec()).into_iter().map(|tile| {
                let (from, to) = if arrives { (None, tile) } else { (tile, None) };
                Move { operand: *operand, from, to }
            }));
        }
        moves.into_iter().collect()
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
