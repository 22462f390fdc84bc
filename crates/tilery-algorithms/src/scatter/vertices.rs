//! The vertices that make, merge and read summaries.
//!
//! A *cell* is one output row of one batch entry, and has a summary for each column of the block.
//! A shard of summaries has the shape `(cells, columns, words)`.

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use ndarray::ArrayView3;
use tilery_ir::{FnVertex, InPlace, Param, Position, vertex};
use tilery_machine::Prices;
use tilery_tensor::{DType, Element, TensorType};

use super::ScatterReduction;
use super::fold::{
    Extreme, Factors, Float, Fold, Gradient, Last, Mean, Product, Ranked, Sum, Value,
};

/// The turn of `initial`. The rows of the source follow it.
const INITIAL: u32 = 1;
/// The instructions that test whether a row belongs to a tile.
pub(super) const MASKING: u64 = 3;
/// The addresses that the host sifts at a time, each of which a byte can number.
const BATCH: usize = 256;
/// Among no more blocks of cells than this, so many rows are a tile's own that sifting is wasted.
const FEW_BLOCKS: usize = 3;

/// Where a worker's blocks lie in the whole scatter.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    /// The first row of the source that the pass reads.
    pub first_row: usize,
    pub row_blocks: usize,
    /// The blocks across the batch and the columns together.
    pub lanes: usize,
}

impl Pass {
    /// The cells of a worker that has `count` of them.
    fn cells(self, at: Position, count: usize) -> Range<usize> {
        let first = at.shard / (self.row_blocks * self.lanes) * count;
        first..first + count
    }

    /// The turn of the first of a worker's `rows`.
    fn first_turn(self, at: Position, rows: usize) -> usize {
        INITIAL as usize + 1 + self.first_row + at.shard / self.lanes % self.row_blocks * rows
    }

    fn record(self, vertex: FnVertex) -> FnVertex {
        let vertex = vertex.param("first_row", self.first_row);
        vertex.param("row_blocks", self.row_blocks).param("lanes", self.lanes)
    }
}

/// The vertices of one reduction in one dtype.
pub(super) struct Vertices {
    /// The 32-bit words in a summary.
    pub words: usize,
    /// The instructions that fold one element in.
    pub instructions: u64,
    pub start: fn([usize; 2]) -> FnVertex,
    pub fold: fn(Pass) -> FnVertex,
    pub merge: fn() -> FnVertex,
    pub include: fn() -> FnVertex,
    pub finish: fn() -> FnVertex,
}

/// How the gradient of one reduction in one dtype is found.
pub(super) enum Gradients {
    /// Every element gets its slot's.
    Copied(fn(Pass, usize) -> FnVertex),
    /// It depends on the slot's summary.
    Weighted { summaries: Vertices, of_source: fn(Pass) -> FnVertex, of_initial: fn() -> FnVertex },
}

/// The dtype that the vertices take for data of `dtype`.
pub(super) fn working_dtype(dtype: DType) -> DType {
    match dtype {
        DType::F16 | DType::BF16 => DType::F32,
        DType::I8 | DType::I16 | DType::U8 | DType::U16 => DType::I32,
        dtype => dtype,
    }
}

impl Vertices {
    pub fn new(reduction: ScatterReduction, dtype: DType) -> Self {
        match working_dtype(dtype) {
            DType::I32 => Self::in_type::<i32>(reduction),
            DType::U32 => Self::in_type::<u32>(reduction),
            DType::I64 => Self::in_type::<i64>(reduction),
            DType::U64 => Self::in_type::<u64>(reduction),
            DType::F64 => Self::in_float::<f64>(reduction),
            _ => Self::in_float::<f32>(reduction),
        }
    }

    fn in_float<T: Float>(reduction: ScatterReduction) -> Self {
        match reduction {
            ScatterReduction::Max => Self::of::<Ranked<T, T::Rank, true>>(),
            ScatterReduction::Min => Self::of::<Ranked<T, T::Rank, false>>(),
            _ => Self::in_type::<T>(reduction),
        }
    }

    fn in_type<T: Value>(reduction: ScatterReduction) -> Self {
        match reduction {
            ScatterReduction::Sum => Self::of::<Sum<T>>(),
            ScatterReduction::Mean => Self::of::<Mean<T, T::Total>>(),
            ScatterReduction::Mul => Self::of::<Product<T>>(),
            ScatterReduction::Max => Self::of::<Extreme<T, true>>(),
            ScatterReduction::Min => Self::of::<Extreme<T, false>>(),
            ScatterReduction::None => Self::of::<Last<T>>(),
        }
    }

    fn of<F: Fold>() -> Self {
        let outline = Outline::of::<F>();
        Self {
            words: outline.words,
            instructions: outline.instructions(),
            start: start::<F>,
            fold: fold::<F>,
            merge: merge::<F>,
            include: include::<F>,
            finish: finish::<F>,
        }
    }
}

impl Gradients {
    pub fn new(reduction: ScatterReduction, dtype: DType) -> Self {
        match dtype {
            DType::F64 => Self::in_type::<f64>(reduction),
            _ => Self::in_type::<f32>(reduction),
        }
    }

    pub fn summaries(&self) -> Option<&Vertices> {
        match self {
            Self::Copied(_) => None,
            Self::Weighted { summaries, .. } => Some(summaries),
        }
    }

    fn in_type<T: Float>(reduction: ScatterReduction) -> Self {
        match reduction {
            ScatterReduction::Sum => Self::Copied(copy_gradient::<T>),
            ScatterReduction::Mean => Self::of::<Mean<T, T>>(),
            ScatterReduction::Mul => Self::of::<Factors<T>>(),
            ScatterReduction::Max => Self::of::<Extreme<T, true>>(),
            ScatterReduction::Min => Self::of::<Extreme<T, false>>(),
            ScatterReduction::None => Self::of::<Last<T>>(),
        }
    }

    fn of<F: Gradient>() -> Self {
        Self::Weighted {
            summaries: Vertices::of::<F>(),
            of_source: source_gradient::<F>,
            of_initial: initial_gradient::<F>,
        }
    }
}

/// All that a vertex's name and cost need of a fold, so that only its body is compiled for each.
#[derive(Clone, Copy)]
struct Outline {
    name: &'static str,
    dtype: DType,
    words: usize,
}

impl Outline {
    fn of<F: Fold>() -> Self {
        const { assert!(align_of::<F>() == 1, "a fold is packed") };
        Self { name: F::NAME, dtype: F::Value::DTYPE, words: size_of::<F>() / size_of::<u32>() }
    }

    fn instructions(self) -> u64 {
        (1 + 2 * self.words as u64).max(Prices::slowdown(self.dtype))
    }

    fn name(self, step: &str) -> String {
        format!("scatter.{}.{step}", self.name)
    }

    /// Records the dtype, which words don't show.
    fn typed(self, vertex: FnVertex) -> FnVertex {
        vertex.param("dtype", Param::DType(self.dtype)).workers(6)
    }

    /// Makes a shard of summaries from no operand, and charges for its words.
    fn starting(self, [cells, columns]: [usize; 2], vertex: FnVertex) -> FnVertex {
        self.typed(vertex.param("cells", cells).param("columns", columns))
            .output_shapes(move |_| [[cells, columns, self.words]])
            .assumed_instructions(move |_| (cells * columns * self.words).div_ceil(2) as u64)
    }

    /// Charges for each summary of the first operand.
    fn on_summaries(self, vertex: FnVertex) -> FnVertex {
        self.typed(vertex).assumed_instructions(move |operands| {
            (operands[0].size() / self.words) as u64 * self.instructions()
        })
    }

    /// Charges as if every row of `(_, addresses, source)` belonged to the tile, as they may.
    fn on_rows(self, pass: Pass, vertex: FnVertex) -> FnVertex {
        self.typed(pass.record(vertex)).assumed_instructions(move |operands| {
            operands[1].size() as u64 * MASKING + operands[2].size() as u64 * self.instructions()
        })
    }
}

/// Gives a vertex one output, whose shape is a part of an operand's.
fn shaped(vertex: FnVertex, shape: fn(&[TensorType]) -> &[usize]) -> FnVertex {
    vertex.output_shapes(move |operands| [shape(operands).to_vec()])
}

/// Calls `visit` with the place in the list, and in `cells`, of each address that lies in `cells`.
#[inline(always)]
fn for_each_own(addresses: &[u32], cells: Range<usize>, mut visit: impl FnMut(usize, usize)) {
    // Listing them first spares the host a branch that it can't predict.
    let mut own = [0; BATCH];
    for (batch, addresses) in addresses.chunks(BATCH).enumerate() {
        for &at in list_own(addresses, &cells, &mut own) {
            let at = usize::from(at);
            visit(batch * BATCH + at, addresses[at] as usize - cells.start);
        }
    }
}

/// The places in a batch of the addresses that lie in `cells`.
#[inline(never)]
fn list_own<'a>(addresses: &[u32], cells: &Range<usize>, own: &'a mut [u8; BATCH]) -> &'a [u8] {
    let mut count = 0;
    for (at, &address) in addresses.iter().enumerate() {
        own[count % BATCH] = at as u8;
        count += usize::from((address as usize).wrapping_sub(cells.start) < cells.len());
    }
    &own[..count]
}

fn start<F: Fold>(block: [usize; 2]) -> FnVertex {
    let body = |summaries: &mut [u32]| cast_slice_mut(summaries).fill(F::empty());
    let outline = Outline::of::<F>();
    outline.starting(block, vertex(outline.name("start"), body))
}

/// Folds in the rows whose address is among the tile's cells, and masks the others.
fn fold<F: Fold>(pass: Pass) -> FnVertex {
    let body = move |at: Position,
                     mut words: InPlace<u32>,
                     addresses: &[u32],
                     src: ArrayView3<F::Value>| {
        let ((rows, batch, columns), src) = (src.dim(), src.to_slice().unwrap_or_default());
        let summaries: &mut [F] = cast_slice_mut(&mut words);
        let cells = pass.cells(at, summaries.len() / columns.max(1));
        let first_turn = pass.first_turn(at, rows);
        let turn = |line: usize| (first_turn + line / batch.max(1)) as u32;
        let add = |summary: &mut F, value, line| *summary = summary.merge(F::of(value, turn(line)));
        match columns {
            1 if cells.len() * FEW_BLOCKS
                > addresses.iter().take(BATCH).max().map_or(0, |&it| it as usize) =>
            {
                // Other tiles' rows go to a summary that is dropped, which needs no branch.
                let mut dropped = [F::empty(); 8];
                for (line, (&address, &value)) in addresses.iter().zip(src).enumerate() {
                    let cell = (address as usize).wrapping_sub(cells.start);
                    let (own, other) =
                        (summaries.len().saturating_sub(1).min(cell), &mut dropped[line % 8]);
                    let Some(own) = summaries.get_mut(own) else { return };
                    add(select_unpredictable(cell < cells.len(), own, other), value, line);
                }
            }
            1 => for_each_own(addresses, cells, |line, cell| {
                add(&mut summaries[cell], src[line], line)
            }),
            _ => for_each_own(addresses, cells, |line, cell| {
                let pairs = summaries[cell * columns..].iter_mut().zip(&src[line * columns..]);
                pairs.take(columns).for_each(|(summary, &value)| add(summary, value, line));
            }),
        }
    };
    let outline = Outline::of::<F>();
    outline.on_rows(pass, vertex(outline.name("fold"), body))
}

/// Merges shards of summaries that are stacked along a first axis.
fn merge<F: Fold>() -> FnVertex {
    let body = |parts: &[u32], merged: &mut [u32]| {
        let merged: &mut [F] = cast_slice_mut(merged);
        merged.fill(F::empty());
        for part in cast_slice::<_, F>(parts).chunks_exact(merged.len().max(1)) {
            merged.iter_mut().zip(part).for_each(|(all, &part)| *all = all.merge(part));
        }
    };
    let outline = Outline::of::<F>();
    let vertex = outline.on_summaries(vertex(outline.name("merge"), body));
    shaped(vertex, |operands| &operands[0].shape()[1..])
}

/// Counts `initial` as one more element of each slot.
fn include<F: Fold>() -> FnVertex {
    let body = |mut words: InPlace<u32>, initial: &[F::Value]| {
        for (summary, &value) in cast_slice_mut(&mut words).iter_mut().zip(initial) {
            *summary = F::of(value, INITIAL).merge(*summary);
        }
    };
    let outline = Outline::of::<F>();
    outline.on_summaries(vertex(outline.name("include"), body))
}

fn finish<F: Fold>() -> FnVertex {
    let body = |words: &[u32], results: &mut [F::Value]| {
        let summaries = cast_slice::<_, F>(words);
        results.iter_mut().zip(summaries).for_each(|(result, summary)| *result = summary.result());
    };
    let outline = Outline::of::<F>();
    let vertex = outline.on_summaries(vertex(outline.name("finish"), body));
    shaped(vertex, |operands| &operands[0].shape()[..2])
}

/// The gradient to the rows whose address is among the tile's cells, and zero to the others.
fn source_gradient<F: Gradient>(pass: Pass) -> FnVertex {
    let body = move |at: Position,
                     words: &[u32],
                     addresses: &[u32],
                     src: ArrayView3<F::Value>,
                     grad: &[F::Value],
                     out: &mut [F::Value]| {
        let ((rows, batch, columns), src) = (src.dim(), src.to_slice().unwrap_or_default());
        let (summaries, first_turn) = (cast_slice::<_, F>(words), pass.first_turn(at, rows));
        out.fill(Default::default());
        for_each_own(addresses, pass.cells(at, grad.len() / columns.max(1)), |line, cell| {
            let turn = (first_turn + line / batch) as u32;
            for (element, slot) in (line * columns..).zip(cell * columns..).take(columns) {
                out[element] = summaries[slot].gradient(src[element], turn, grad[slot]);
            }
        });
    };
    let outline = Outline::of::<F>();
    let vertex = outline.on_rows(pass, vertex(outline.name("source_gradient"), body));
    shaped(vertex, |operands| operands[2].shape())
}

/// The same for a sum, which needs neither the source nor a summary.
fn copy_gradient<T: Float>(pass: Pass, columns: usize) -> FnVertex {
    let body = move |at: Position, addresses: &[u32], grad: &[T], out: &mut [T]| {
        out.fill(T::default());
        for_each_own(addresses, pass.cells(at, grad.len() / columns.max(1)), |line, cell| {
            out[line * columns..][..columns].copy_from_slice(&grad[cell * columns..][..columns]);
        });
    };
    Outline::of::<Sum<T>>()
        .typed(pass.record(vertex("scatter.sum.source_gradient", body)))
        .param("columns", columns)
        .output_shapes(move |operands| [[operands[0].shape(), &[columns]].concat()])
        .assumed_instructions(move |operands| {
            operands[0].size() as u64 * (MASKING + (columns * size_of::<T>() / 2) as u64)
        })
}

fn initial_gradient<F: Gradient>() -> FnVertex {
    let body = |words: &[u32], initial: &[F::Value], grad: &[F::Value], out: &mut [F::Value]| {
        for (slot, summary) in cast_slice::<_, F>(words).iter().enumerate() {
            out[slot] = summary.gradient(initial[slot], INITIAL, grad[slot]);
        }
    };
    let outline = Outline::of::<F>();
    let vertex = outline.on_summaries(vertex(outline.name("initial_gradient"), body));
    shaped(vertex, |operands| operands[1].shape())
}
