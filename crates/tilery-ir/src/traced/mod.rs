//! A vertex whose body was traced into built-in ops. It is charged as one vertex.

mod shardwise;

use std::collections::HashSet;
use std::sync::Arc;

use tilery_tensor::{Result, SourceLine, Tensor, TensorType, ensure};

use crate::{
    Code, Constant, Graph, MAX_TILE_BYTES, Map, Node, NodeKind, ShardCycles, Tiles, ValueId,
    ValueType, View, check_same_types,
};

/// A vertex that is traced once the types of its operands' shards are known.
pub struct Traceable {
    /// The name in errors and profiles.
    pub name: String,
    /// Traces it.
    pub trace: Box<Tracer>,
}

type Tracer = dyn Fn(&[TensorType]) -> Result<Trace> + Send + Sync;

/// A vertex as it was traced: global ops on one shard of each operand.
#[derive(Clone)]
pub struct Trace {
    /// The name in errors and profiles.
    pub name: String,
    /// Where it was first called.
    pub line: SourceLine,
    /// It takes the operands, and may then take the tile and the shard's number, as `i64` scalars.
    pub graph: Arc<Graph>,
    /// Each operand that is given up, with the result that takes over its memory.
    pub in_place: Vec<(usize, usize)>,
    /// The user's estimate.
    pub cycles: Option<ShardCycles>,
    /// The user's figure for the bytes of scratch.
    pub scratch: Option<usize>,
}

/// A [`Trace`] on the shards of given operands.
#[derive(Debug)]
pub struct TracedVertex {
    /// The name in errors and profiles.
    pub name: String,
    /// Ops, views and constants, all on the vertex's tiles. It takes the map's operands.
    pub body: Graph,
    /// Each operand that is given up, with the result that takes over its memory.
    pub in_place: Vec<(usize, usize)>,
    /// The user's estimate. Without one, the ops are charged, with one launch.
    pub cycles: Option<ShardCycles>,
    /// The bytes that a shard needs while it runs.
    pub scratch: usize,
}

impl Trace {
    pub(crate) fn on(self, tiles: &Tiles, operands: &[&ValueType]) -> Result<TracedVertex> {
        let body = shardwise::body(&self, tiles, operands)?;
        let Self { name, in_place, cycles, scratch, .. } = self;
        let scratch = scratch.unwrap_or_else(|| temporary_bytes(&body));
        Ok(TracedVertex { name, body, in_place, cycles, scratch })
    }
}

impl TracedVertex {
    /// The tables of which each tile holds one copy.
    pub fn constants(&self) -> impl Iterator<Item = &Tensor> {
        self.body.nodes.iter().filter_map(|node| match &node.kind {
            NodeKind::Constant(Constant::Replicated(table, _)) => Some(table),
            _ => None,
        })
    }

    /// Checks that the body keeps to one shard at a time, and gives its results.
    pub(crate) fn results(
        &self,
        tiles: Option<&Tiles>,
        operands: &[&ValueType],
    ) -> Result<Vec<TensorType>> {
        let Self { name, body, in_place, scratch, .. } = self;
        check_same_types(("the traced ops", &body.types(&body.inputs)), ("the map", operands))?;
        let mut computed = HashSet::<&ValueId>::new();
        for Node { kind, operands, results, .. } in &body.nodes {
            let is_on_tiles = |ty: &&ValueType| tiles.is_some() && ty.tiles() == tiles;
            let stays = body.types(results).iter().all(is_on_tiles);
            let is_allowed = match kind {
                NodeKind::Map(
                    map @ Map { code: Code::Op(_), sync: false, in_place: false, .. },
                ) => {
                    computed.extend(results);
                    stays && !map.has_effects()
                }
                NodeKind::View(View::Slice { shards, .. }) => {
                    stays
                        && operands.iter().all(|&it| *shards == (0..body[it].shard_count()).into())
                }
                NodeKind::Constant(Constant::Everywhere(_)) => true,
                NodeKind::View(View::Reshape(_)) | NodeKind::Constant(_) => stays,
                _ => false,
            };
            ensure!(is_allowed, Argument, "{kind} can't be part of vertex `{name}`");
        }
        ensure!(
            body.outputs.iter().all(|output| computed.remove(output)),
            Argument,
            "each result of vertex `{name}` must come from an op of its own"
        );
        let (given_up, homes): (HashSet<_>, HashSet<_>) = in_place.iter().copied().unzip();
        ensure!([given_up.len(), homes.len()] == [in_place.len(); 2], Argument,
            "vertex `{name}` has an operand in place twice"; "give each operand to one output at most");
        ensure!(
            *scratch as u64 <= MAX_TILE_BYTES,
            Limit,
            "vertex `{name}` needs {scratch} bytes of scratch, and the limit is {MAX_TILE_BYTES}"
        );
        Ok(body.outputs.iter().map(|&output| body[output].shard().clone()).collect())
    }
}

/// The most bytes of values between ops that are alive at once. A value that only passes between
/// element-wise ops on one shape stays in registers.
fn temporary_bytes(body: &Graph) -> usize {
    let shape = |node: &Node| {
        let is_elementwise = node.kind.op().is_some_and(|op| op.is_elementwise());
        is_elementwise.then(|| body[node.results[0]].shard().shape())
    };
    // By the op's result that a value is or views: its maker, last reader, and whether it is
    // stored.
    let mut owners = vec![None; body.value_count()];
    let mut lives = Vec::<(usize, usize, usize)>::new();
    for (position, node) in body.nodes.iter().enumerate() {
        for (life, bytes) in node.operands.iter().filter_map(|id| owners[id.index()]) {
            let (made, last_read, stored): &mut (usize, usize, usize) = &mut lives[life];
            *last_read = position;
            if shape(node).is_none() || shape(node) != shape(&body.nodes[*made]) {
                *stored = bytes;
            }
        }
        for &result in node.results.iter().filter(|it| !body.outputs.contains(it)) {
            owners[result.index()] = match node.kind {
                NodeKind::View(_) => owners[node.operands[0].index()],
                NodeKind::Map(_) => {
                    let bytes = body[result].shard().nbytes();
                    lives.push((position, position, shape(node).map_or(bytes, |_| 0)));
                    Some((lives.len() - 1, bytes))
                }
                _ => None,
            };
        }
    }
    let mut changes = vec![0; body.nodes.len() + 1];
    for (made, last_read, bytes) in lives {
        changes[made] += bytes as i128;
        changes[last_read + 1] -= bytes as i128;
    }
    let totals = changes.into_iter().scan(0, |total, change| {
        *total += change;
        Some(*total)
    });
    totals.max().map_or(0, |peak| usize::try_from(peak).unwrap_or(usize::MAX))
}
