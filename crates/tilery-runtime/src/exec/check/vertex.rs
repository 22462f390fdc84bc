//! Runs a vertex in a chosen order, and again in ways that must make no difference.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use tilery_ir::{Map, Position, Tiles, VertexCall};
use tilery_tensor::{Buffer, DType, Error, ErrorKind, Result, error};

use super::Checks;
use crate::exec::action::{Item, Key, Slots};
use crate::exec::{Runtime, Shards};

/// NaN or -1, and a large positive number. Each shows through some ops that hide the other.
const POISONS: [u8; 2] = [0xff, 0x7b];

pub(super) struct Trial {
    checks: Checks,
    call: Arc<VertexCall>,
    tiles: Tiles,
    /// Each operand's slot, and whether it is a scalar that all shards share.
    operands: Vec<(Key, bool)>,
    results: Vec<Key>,
}

/// The byte that each kind of fresh memory holds when the vertex starts.
#[derive(Clone, Copy, Default)]
struct Poison {
    outputs: u8,
    scratch: u8,
}

/// One shard of each output.
type Outputs = Vec<Buffer>;

impl Trial {
    pub fn new(checks: Checks, map: &Map, call: &Arc<VertexCall>, item: &Item) -> Self {
        let types = &item.operation.operands;
        let operands = item.operands.iter().zip(types).map(|(&key, ty)| (key, ty.is_everywhere()));
        Self {
            checks,
            call: call.clone(),
            tiles: map.placement(types).expect("a vertex has tiles").clone(),
            operands: operands.collect(),
            results: item.results.to_vec(),
        }
    }

    pub fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let work = || self.outputs(runtime, slots);
        let shards = if self.call.needs_driving_thread() { work() } else { runtime.in_pool(work) }?;
        for (output, (&key, ty)) in self.results.iter().zip(self.call.outputs()).enumerate() {
            let mut whole = Buffer::stale(shards.len() * ty.nbytes())?;
            for (target, shard) in whole.chunks_mut(ty.nbytes().max(1)).zip(&shards) {
                target.copy_from_slice(&shard[output]);
            }
            slots.set(key, Shards::dense(whole, shards.len()));
        }
        Ok(())
    }

    fn outputs(&self, runtime: &Runtime, slots: &Slots) -> Result<Vec<Outputs>> {
        let mut order = self.order();
        let mut first: Vec<_> = order.iter().map(|_| Outputs::new()).collect();
        each_shard(runtime, &order, |at| {
            self.once(slots, at, Poison::default()).map(|outputs| first[at.shard] = outputs)
        })?;
        if self.checks.vertices {
            // State comes first, because it would make the other runs differ too.
            order.reverse();
            each_shard(runtime, &order, |at| self.check_state(slots, at, &first[at.shard]))?;
            each_shard(runtime, &order, |at| self.check_memory(slots, at, &first[at.shard]))?;
        }
        Ok(first)
    }

    fn order(&self) -> Vec<Position> {
        let positions = self.tiles.iter().enumerate();
        let mut order: Vec<_> = positions.map(|(shard, tile)| Position::new(tile, shard)).collect();
        if let Some(seed) = self.checks.shuffle {
            let hasher = BuildHasherDefault::<DefaultHasher>::new();
            order.sort_by_cached_key(|at| hasher.hash_one((seed, at.shard)));
            // A few shards may well fall into the usual order, which would test nothing.
            if order.first().is_some_and(|first| first.shard == 0) {
                order.reverse();
            }
        }
        order
    }

    fn once(&self, slots: &Slots, at: Position, fill: Poison) -> Result<Outputs> {
        let shard =
            |&(key, shared): &(Key, bool)| slots.get(key).shard(if shared { 0 } else { at.shard });
        let inputs: Vec<_> = self.operands.iter().map(shard).collect();
        let mut outputs = Outputs::new();
        for (output, ty) in self.call.outputs().enumerate() {
            let mut buffer = Buffer::stale(ty.nbytes())?;
            match self.call.starts_as(output) {
                Some(operand) => buffer.copy_from_slice(inputs[operand]),
                None => buffer.fill(valid_byte(ty.dtype(), fill.outputs)),
            }
            outputs.push(buffer);
        }
        let mut scratch = Buffer::stale(self.call.scratch_bytes())?;
        scratch.fill(fill.scratch);
        self.call.run(at, &inputs, outputs.iter_mut().map(|it| &mut it[..]), &mut scratch)?;
        Ok(outputs)
    }

    /// Runs a shard again, and says what came out differently.
    fn repeat(
        &self,
        slots: &Slots,
        at: Position,
        fill: Poison,
        first: &Outputs,
    ) -> Result<Option<Change>> {
        let again = match self.once(slots, at, fill) {
            Ok(again) => again,
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::HostMemory) =>
            {
                return Err(error);
            }
            Err(error) => return Ok(Some(Change::Failed(error))),
        };
        Ok(self.call.outputs().enumerate().find_map(|(output, ty)| {
            let [before, after] = [first, &again].map(|it| it[output].chunks(ty.dtype().width()));
            let (element, (before, after)) =
                before.zip(after).enumerate().find(|(_, (before, after))| before != after)?;
            let holds = |bytes: &[u8], byte| bytes.iter().all(|&it| it == byte);
            let untouched = holds(before, 0) && holds(after, valid_byte(ty.dtype(), fill.outputs));
            Some(Change::Element { output, element, untouched })
        }))
    }

    fn check_state(&self, slots: &Slots, at: Position, first: &Outputs) -> Result<()> {
        let Some(change) = self.repeat(slots, at, Poison::default(), first)? else { return Ok(()) };
        Err(error!(Check,
            "vertex `{}` depends on the order of shards or on hidden state: on {at}, {change} \
             when the shards run again in reverse", self.call.name;
            "compute each shard from its operands and its position alone"))
    }

    fn check_memory(&self, slots: &Slots, at: Position, first: &Outputs) -> Result<()> {
        let name = &self.call.name;
        for poison in POISONS {
            match self.repeat(slots, at, Poison { outputs: poison, scratch: 0 }, first)? {
                None => {}
                Some(Change::Element { output, element, untouched: true }) => {
                    return Err(error!(Check,
                        "vertex `{name}` leaves element {element} of output {output} unwritten \
                         on {at}";
                        "write every element, and don't just add to it: on a chip it starts as \
                         whatever was there"));
                }
                Some(change) => {
                    return Err(error!(Check,
                        "vertex `{name}` reads an output before writing it: on {at}, {change} \
                         when the outputs don't start as zeros";
                        "fill the output first, or take the operand in place"));
                }
            }
            if self.call.scratch_bytes() > 0
                && let Some(change) =
                    self.repeat(slots, at, Poison { outputs: 0, scratch: poison }, first)?
            {
                return Err(error!(Check,
                    "vertex `{name}` reads its scratch before writing it: on {at}, {change} \
                     when the scratch doesn't start as zeros";
                    "fill the scratch first: on a chip it starts as whatever was there"));
            }
        }
        Ok(())
    }
}

/// How a second run of a shard differed from the first.
enum Change {
    Element { output: usize, element: usize, untouched: bool },
    Failed(Error),
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Element { output, element, .. } => {
                write!(f, "element {element} of output {output} changes")
            }
            Self::Failed(error) => write!(f, "it fails ({})", error.message()),
        }
    }
}

fn valid_byte(dtype: DType, byte: u8) -> u8 {
    if dtype == DType::Bool { byte & 1 } else { byte }
}

/// Visits the shards in `order`. If some fail, the error is that of the lowest tile.
fn each_shard(
    runtime: &Runtime,
    order: &[Position],
    mut visit: impl FnMut(Position) -> Result<()>,
) -> Result<()> {
    let mut lowest = None::<(Position, Error)>;
    for &at in order {
        runtime.cancellation.check()?;
        if lowest.as_ref().is_none_or(|(lowest, _)| at < *lowest) {
            match visit(at) {
                Ok(()) => {}
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                Err(error) => lowest = Some((at, error)),
            }
        }
    }
    lowest.map_or(Ok(()), |(_, error)| Err(error))
}
