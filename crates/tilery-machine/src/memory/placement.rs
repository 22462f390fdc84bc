//! Where an operation's results go: the same rules eager and compiled.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tilery_ir::{Code, Exchange, Map, NodeKind, Origin, Runs, Tiles, ValueType, View};
use tilery_tensor::{DType, TensorType};

use super::{Allocation, RefCounts, StorageRef};
use crate::{Charge, Operation};

/// An operand's shards, and whether the caller has finished with them.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    /// Where the shards lie.
    pub storage: &'a StorageRef,
    /// Whether this claim is released once the operation ends.
    pub given_up: bool,
}

/// Whether a result may take over an operand's memory without being asked to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reuse {
    OnRequest,
    DeadOperands,
}

/// The claims that an operation makes.
#[derive(Default)]
pub(crate) struct Placement {
    pub results: SmallVec<[StorageRef; 1]>,
    /// Held only while the operation runs.
    pub workspace: Vec<StorageRef>,
    /// The copies that come first, because an in-place operand was shared.
    pub copies: Vec<Charge>,
}

impl RefCounts {
    /// Claims memory for anything but a loop or a branch.
    pub(crate) fn place(
        &mut self,
        operation: &Operation,
        operands: &[Held],
        reuse: Reuse,
    ) -> Placement {
        let result = match operation.kind {
            NodeKind::Map(map) => return self.place_map(map, operation, operands, reuse),
            NodeKind::View(View::Slice { shards, .. }) => {
                self.share(operands[0].storage.select(&(*shards).into()))
            }
            NodeKind::View(View::Reshape(_) | View::Concatenate) => {
                self.share(StorageRef::join(operands.iter().map(|held| held.storage.clone())))
            }
            NodeKind::Exchange(Exchange::Gather { rows, tiles, copy: false })
                if let Some(from) = operation.operands[0].tiles() =>
            {
                let stays = agreements(from.select(rows).runs(), tiles.runs());
                let array =
                    Allocation::of_result(operation.origin, operation.results[0].shard(), tiles);
                self.share_or_allocate(&operands[0].storage.select(rows), &stays, array).0
            }
            NodeKind::Exchange(_) if operation.overlay().is_some() => {
                let (storage, copy) =
                    self.take_over(operation.origin, operation.results[0], operands[0]);
                let copies = copy.into_iter().collect();
                return Placement { results: smallvec![storage], copies, ..Placement::default() };
            }
            _ => match operation.results.first() {
                Some(result) => self.allocate_for(operation.origin, result),
                None => return Placement::default(),
            },
        };
        Placement { results: smallvec![result], ..Placement::default() }
    }

    /// Fresh memory for a value, if it is on tiles.
    pub(crate) fn allocate_for(&mut self, origin: &Arc<Origin>, ty: &ValueType) -> StorageRef {
        let allocation = ty.tiles().map(|tiles| Allocation::of_result(origin, ty.shard(), tiles));
        allocation.map(|allocation| self.allocate(allocation)).unwrap_or_default()
    }

    /// A claim on the value's contents that is safe to overwrite, and the copy that it takes.
    pub(crate) fn take_over(
        &mut self,
        origin: &Arc<Origin>,
        ty: &ValueType,
        held: Held,
    ) -> (StorageRef, Option<Charge>) {
        let Some(tiles) = ty.tiles() else { return (StorageRef::default(), None) };
        let kept = if held.given_up { self.sole_ref_counts(held.storage) } else { Vec::new() };
        if held.given_up && !kept.contains(&false) {
            return (self.share(held.storage.clone()), None);
        }
        let array = Allocation::of_result(origin, ty.shard(), tiles);
        let (storage, copied) = self.share_or_allocate(held.storage, &kept, array);
        (storage, Charge::copy_of_shards(origin, &copied, ty.shard()))
    }

    fn place_map(
        &mut self,
        map: &Map,
        operation: &Operation,
        operands: &[Held],
        reuse: Reuse,
    ) -> Placement {
        let mut pairs = map.in_place_pairs();
        if pairs.is_empty() && reuse == Reuse::DeadOperands && map.is_elementwise() {
            pairs.extend(self.dead_operand(operation, operands).map(|operand| (operand, 0)));
        }

        let mut placement = Placement::default();
        for (position, ty) in operation.results.iter().enumerate() {
            let (storage, copy) = match pairs.iter().find(|pair| pair.1 == position) {
                Some(&(operand, _)) => self.take_over(operation.origin, ty, operands[operand]),
                None => (self.allocate_for(operation.origin, ty), None),
            };
            placement.results.push(storage);
            placement.copies.extend(copy);
        }

        let (scratch, constants): (_, Vec<_>) = match &map.code {
            Code::Vertex(call) => (call.scratch_bytes(), call.constants().iter().collect()),
            Code::Traced(vertex) => (vertex.scratch, vertex.constants().collect()),
            Code::Op(_) | Code::Fused(_) => return placement,
        };
        if let Some(tiles) = map.placement(&operation.operands) {
            let mut reserve = |role, shard: &TensorType, tiles: &Tiles| {
                let allocation = Allocation::of_result(operation.origin, shard, tiles);
                placement.workspace.push(self.allocate(Allocation { role, ..allocation }));
            };
            if scratch > 0 {
                let scratch = TensorType::new(DType::U8, [scratch]);
                reserve("scratch of ", &scratch.expect("the signature was checked"), tiles);
            }
            for constant in constants {
                reserve("constant of ", constant.ty(), &Tiles::union([tiles]));
            }
        }
        placement
    }

    /// An operand of an element-wise op that nothing reads later, and that the result fits exactly.
    fn dead_operand(&self, operation: &Operation, operands: &[Held]) -> Option<usize> {
        let result = operation.results[0];
        operands.iter().zip(&operation.operands).position(|(held, ty)| {
            let fills = |(id, _)| self.allocation(id).shard.nbytes() == result.shard().nbytes();
            held.given_up
                && ty.place() == result.place()
                && ty.shard().size() == result.shard().size()
                && ty.dtype().width() == result.dtype().width()
                && held.storage.parts().all(fills)
                && !self.sole_ref_counts(held.storage).contains(&false)
        })
    }
}

/// For each position, whether two lists of one length have the same value there.
fn agreements(these: &Runs, those: &Runs) -> Vec<bool> {
    let mut agree = Vec::with_capacity(these.len());
    for mut rest in these.runs() {
        while rest.len > 0 {
            let other = those.leading((agree.len()..agree.len() + rest.len).into());
            match rest.step == other.step {
                true => agree.resize(agree.len() + other.len, rest.first == other.first),
                false => agree.extend(rest.iter().zip(other.iter()).map(|(a, b)| a == b)),
            }
            rest = rest.skip(other.len);
        }
    }
    agree
}
