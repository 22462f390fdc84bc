//! What an op tells the planner: its loops, what it reads in them, and what a block of them costs.

use tilery_collectives::Reduction;
use tilery_ir::Spec;
use tilery_ir::op::Op;
use tilery_machine::{Prices, Shuffle};
use tilery_runtime::Device;
use tilery_tensor::{DType, Number, TensorType};

use crate::fetch::Window;
use crate::{GlobalArray, Layout};

/// Nested loops, any of which may be split over tiles.
pub(crate) struct ShardingRule<'a> {
    pub device: &'a Device,
    /// The length of each loop. Those over the result's axes come first.
    pub lens: Vec<usize>,
    pub reads: Vec<Read>,
    pub dtype: DType,
    /// What becomes of the loops that follow the result's.
    pub fold: Option<Fold>,
    /// With none, the op only moves data: what it reads is its result.
    pub cost: Option<&'a dyn Fn(&LoopBlock) -> BlockCost>,
}

#[derive(Clone, Copy)]
pub(crate) struct Fold {
    /// The number of loops that are folded.
    pub loops: usize,
    pub op: Reduction,
    /// The dtype of results that have yet to be merged.
    pub partial: DType,
    pub in_time: InTime,
}

/// The loops that may also be split in time. The work then can't know where it is in them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum InTime {
    Never,
    /// A folded loop, whose steps add to a running total.
    Folded,
    /// Or one of the result's, whose steps are joined. Each axis of a block must be one loop.
    Any,
}

/// An operand.
#[derive(Clone)]
pub(crate) struct Read {
    pub array: GlobalArray,
    /// How the loops move along each of its axes. Every tile gets the whole of one with none.
    pub maps: Vec<Option<IndexingMap>>,
    /// What the work needs to find beyond the ends of the array, if it matters.
    pub fill: Option<Number>,
}

/// Trip `i` of loop `along` reads `reach` elements, from `start + i * stride`.
#[derive(Clone, Copy)]
pub(crate) struct IndexingMap {
    pub along: usize,
    pub start: i64,
    pub stride: usize,
    pub reach: usize,
}

/// One tile's share of the loops.
pub(crate) struct LoopBlock<'a> {
    pub spec: &'a Spec,
    pub operands: &'a [TensorType],
    pub result: &'a TensorType,
    /// The number of parts of each loop.
    pub parts: &'a [usize],
    /// The tiles that it exchanges with.
    pub tiles: usize,
}

/// What a block takes, beside the memory for its operands and its result.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockCost {
    pub cycles: u64,
    pub scratch: usize,
}

impl ShardingRule<'_> {
    /// The number of the result's axes.
    pub fn kept(&self) -> usize {
        self.lens.len() - self.fold.map_or(0, |fold| fold.loops)
    }
}

impl Read {
    /// Loop `loops[i]` runs along axis `i`, one element a trip.
    pub fn new(array: &GlobalArray, loops: impl IntoIterator<Item = Option<usize>>) -> Self {
        let maps = loops.into_iter().map(|along| along.map(IndexingMap::along)).collect();
        Self { array: array.clone(), maps, fill: None }
    }

    /// The loops are the array's own axes.
    pub fn whole(array: &GlobalArray) -> Self {
        Self::new(array, (0..array.ndim()).map(Some))
    }

    pub fn filled(self, fill: impl Into<Number>) -> Self {
        Self { fill: Some(fill.into()), ..self }
    }

    pub fn windows(&self, block: &[usize]) -> impl Iterator<Item = Window> {
        self.maps.iter().zip(self.array.shape()).map(|(map, &len)| match *map {
            Some(IndexingMap { along, start, stride, reach }) => {
                let len = block[along].checked_sub(1).map_or(0, |last| last * stride + reach);
                Window { start, step: block[along] * stride, len }
            }
            None => Window::block(len),
        })
    }

    /// The axis that a loop runs along.
    pub fn axis_of(&self, along: usize) -> Option<usize> {
        self.maps.iter().position(|map| map.is_some_and(|it| it.along == along))
    }

    /// The operand's layout, when the loops have `layout`.
    pub fn layout(&self, layout: &Layout) -> Layout {
        layout.pick(self.maps.iter().map(|map| Some(map.as_ref()?.along)))
    }
}

impl IndexingMap {
    pub fn along(along: usize) -> Self {
        Self { along, start: 0, stride: 1, reach: 1 }
    }
}

impl LoopBlock<'_> {
    /// The cost of one op from all the operands to the result.
    pub fn op(&self, op: &Op) -> BlockCost {
        let cycles = op.cycles(self.spec, self.operands, std::slice::from_ref(self.result));
        BlockCost { cycles, scratch: 0 }
    }

    /// The cycles of `count` light passes over the result.
    pub fn passes(&self, count: u64) -> u64 {
        let result = std::slice::from_ref(self.result);
        count * Op::Max.cycles(self.spec, result, result)
    }

    /// The cycles of an exchange that brings each tile `bytes`.
    pub fn exchange(&self, bytes: usize) -> u64 {
        Prices(self.spec).shuffle(Shuffle::even(self.tiles, bytes as u64))
    }
}
