//! The unit of execution, which reads and writes values in numbered slots.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Exchange, Graph, Nest, Node, NodeKind, Spec, ValueType, View};
use tilery_kernels::RowTotals;
use tilery_machine::Operation;
use tilery_tensor::{Buffer, Number, Result, cast_slice, with_element};

use super::check::Checked;
use super::constant_cache::ConstantCache;
use super::fusion_group::FusionGroup;
use super::lookup::Lookup;
use super::overlay::Overlay;
use super::padding::Padding;
use super::reindex::Reindex;
use super::stage::{is_multicast, nests};
use super::{Runtime, Shards};

/// The number of a slot.
pub(crate) type Key = usize;

/// The values that exist at this point of a run.
pub(crate) struct Slots(Vec<Option<Shards>>);

impl Slots {
    pub fn empty(count: usize) -> Self {
        Self(vec![None; count])
    }

    pub fn get(&self, key: Key) -> &Shards {
        self.0[key].as_ref().expect("a value is computed before it is read")
    }

    /// An estimate has no data for arrays.
    pub fn peek(&self, key: Key) -> Option<Shards> {
        self.0[key].clone()
    }

    pub fn set(&mut self, key: Key, value: impl Into<Option<Shards>>) {
        self.0[key] = value.into();
    }

    /// The buffer of a value that nothing will read again, unless another value shares it.
    pub(super) fn take_buffer(&mut self, key: Key) -> Option<Buffer> {
        self.0[key].as_mut()?.take_buffer()
    }

    pub fn number(&self, key: Key, ty: &ValueType) -> Number {
        first_element(self.get(key), ty)
    }
}

pub(super) fn first_element(value: &Shards, ty: &ValueType) -> Number {
    with_element!(ty.dtype(), T => cast_slice::<T>(value.shard(0))[0].into())
}

/// A node, with the slots of its operands and results.
#[derive(Clone)]
pub(crate) struct Item<'a> {
    pub operation: Operation<'a>,
    pub operands: SmallVec<[Key; 4]>,
    pub results: SmallVec<[Key; 2]>,
    /// Set for a reduction across this many neighbouring shards, rather than within each.
    pub team: Option<&'a Arc<RowTotals>>,
}

impl<'a> Item<'a> {
    /// A node of a graph whose values are in the slots of their own numbers.
    pub(super) fn of(graph: &'a Graph, node: &'a Node) -> Self {
        Self {
            operation: Operation::of(graph, node),
            operands: node.operands.iter().map(|id| id.index()).collect(),
            results: node.results.iter().map(|id| id.index()).collect(),
            team: None,
        }
    }

    /// How many shards the node computes, or `None` if it touches no elements.
    pub(super) fn shard_count(&self) -> Option<usize> {
        match self.operation.kind {
            _ if self.team.is_some() => Some(self.operation.operands[0].shard_count()),
            NodeKind::Map(map) => {
                Some(map.placement(&self.operation.operands).map_or(1, |tiles| tiles.len()))
            }
            NodeKind::Exchange(Exchange::Pieces { result, .. } | Exchange::Take { result, .. }) => {
                Some(result.shard_count())
            }
            _ => None,
        }
    }

    /// Whether shard `i` of its result reads only shard `i` of the operands that `is_chosen`.
    pub(super) fn keeps_to_its_shard(&self, is_chosen: impl Fn(Key) -> bool) -> bool {
        let Self { operation, operands, .. } = self;
        let count = |operand: usize| operation.operands[operand].shard_count();
        match operation.kind {
            NodeKind::Map(_) | NodeKind::View(View::Reshape(_)) => true,
            NodeKind::View(View::Slice { shards, .. }) => *shards == (0..count(0)).into(),
            NodeKind::Exchange(Exchange::Pieces { pieces, .. }) => {
                let stays = |Nest { from, to, axes }| {
                    from.shard == to.shard && axes.iter().all(|it| it.from.shard == it.to.shard)
                };
                let mut chosen = nests(operation, pieces).filter(|it| is_chosen(operands[it.0]));
                chosen.all(|(_, nest)| stays(nest))
            }
            _ => false,
        }
    }

    /// Whether it is an exchange that gives many shards the same elements.
    pub(super) fn is_multicast(&self) -> bool {
        matches!(self.operation.kind, NodeKind::Exchange(Exchange::Pieces { pieces, .. })
            if is_multicast(&self.operation, pieces))
    }
}

/// Keys from this one up have no slot. They name the values within a fused map.
const FIRST_TEMPORARY: Key = usize::MAX / 2;

pub(super) fn is_temporary(key: Key) -> bool {
    key >= FIRST_TEMPORARY
}

/// The items, with the body of each fused map or traced vertex in its place.
pub(super) fn unfused<'a, 'b>(items: &'b [Item<'a>]) -> Cow<'b, [Item<'a>]> {
    let body = |item: &Item<'a>| match item.operation.kind {
        NodeKind::Map(map) => map.code.body(),
        _ => None,
    };
    if items.iter().all(|item| body(item).is_none()) {
        return items.into();
    }
    let (mut ops, mut temporaries) = (Vec::new(), FIRST_TEMPORARY..);
    for item in items {
        let Some(body) = body(item) else {
            ops.push(item.clone());
            continue;
        };
        let mut keys: Vec<_> = temporaries.by_ref().take(body.value_count()).collect();
        let edges =
            body.inputs.iter().zip(&item.operands).chain(body.outputs.iter().zip(&item.results));
        edges.for_each(|(id, &key)| keys[id.index()] = key);
        for mut op in body.nodes.iter().map(|node| Item::of(body, node)) {
            op.operands.iter_mut().chain(&mut op.results).for_each(|key| *key = keys[*key]);
            ops.push(op);
        }
    }
    ops.into()
}

pub(crate) enum Action {
    Reindex(Box<Reindex>),
    FusionGroup(Box<FusionGroup>),
    Checked(Box<Checked>),
    ConstantCache(Box<ConstantCache>),
    Padding(Box<Padding>),
    Lookup(Box<Lookup>),
    Overlay(Box<Overlay>),
    /// Drops values that nothing reads again, so that their buffers can be reused.
    Free(Vec<Key>),
}

impl Action {
    /// What one node takes, if it needs anything of the mechanism.
    pub fn alone(spec: &Spec, item: &Item) -> Result<Option<Self>> {
        Ok(match item.shard_count() {
            Some(count) => {
                let group = FusionGroup::new(spec, count, std::slice::from_ref(item), |_| true)?;
                Some(Padding::around(Self::FusionGroup(group.into()), item)?)
            }
            None => Reindex::new(item).map(|reindex| Self::Reindex(Box::new(reindex))),
        })
    }

    pub fn freed(&self) -> &[Key] {
        if let Self::Free(keys) = self { keys } else { &[] }
    }

    pub fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        match self {
            Self::Reindex(reindex) => reindex.run(slots),
            Self::FusionGroup(group) => group.run(runtime, slots),
            Self::Checked(checked) => checked.run(runtime, slots),
            Self::ConstantCache(cache) => cache.run(runtime, slots),
            Self::Padding(padding) => padding.run(runtime, slots),
            Self::Overlay(overlay) => overlay.run(runtime, slots),
            Self::Lookup(lookup) => lookup.run(runtime, slots),
            Self::Free(keys) => {
                keys.iter().for_each(|&key| slots.set(key, None));
                Ok(())
            }
        }
    }
}
