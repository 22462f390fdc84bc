//! The calls that a random program makes on global arrays, and how each is made.

use ndarray::SliceInfoElem;
use tilery_global::nn::{self, Sliding};
use tilery_global::{
    AnyTerm, Axes, GlobalArray, IntoGlobal, Keep, Key, Layout, PadMode, Term, Ufunc, einsum, shard,
};
use tilery_ir::op::{Op, Padding};
use tilery_runtime::Device;
use tilery_tensor::{DType, Number, Result, Tensor, TensorType};

/// One call of the public API. Its operands are the arrays that it takes, in the order of the text.
#[derive(Clone)]
pub(super) enum ArrayOp {
    /// Host data.
    Constant(Tensor),
    Full(TensorType, Number),
    Arange(usize, DType),
    /// A number that every tile knows.
    LoopIndex(i32),
    Shard(Option<Layout>),

    Slice(Vec<SliceInfoElem>),
    Transpose(Vec<isize>),
    Reshape(Vec<usize>),
    Broadcast(Vec<usize>),
    Flip(isize),
    Repeat {
        count: usize,
        axis: isize,
    },
    Diagonal {
        offset: isize,
        axes: [isize; 2],
    },

    Concatenate(isize),
    Roll {
        shift: isize,
        axis: isize,
    },
    Tril(isize),
    Pad(Vec<(usize, usize)>, Number),
    PadWith(Vec<(usize, usize)>, PadMode),
    PadInterior(Vec<usize>, Number),

    Map(Op, Vec<Slot>),
    /// The first slot is an array.
    Ufunc(Ufunc, Vec<Slot>),
    Astype(DType),
    Reduce {
        reduction: Reduction,
        axes: Vec<isize>,
        keep: bool,
    },
    Along(AlongAxis, isize),
    TopK {
        k: usize,
        axis: isize,
    },
    Matmul,
    Einsum(String),

    Take(isize),
    TakeAlongAxis(isize),
    Index(Vec<KeySlot>),
    At(Vec<KeySlot>, Merge, Slot),
    DynamicSlice {
        starts: Vec<Slot>,
        sizes: Vec<usize>,
    },
    DynamicUpdate {
        starts: Vec<Slot>,
    },

    Conv {
        window: Window,
        groups: usize,
        transposed: bool,
    },
    MaxPool(Vec<usize>, Window),
    AvgPool(Vec<usize>, Window, bool),
}

/// An argument that may be an array or a plain number.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// The next operand.
    Array,
    Number(Number),
}

/// One entry of an index.
#[derive(Clone, Copy)]
pub(super) enum KeySlot {
    Basic(SliceInfoElem),
    Ellipsis,
    /// The next operand.
    Array,
    /// This many positions, from the next operand on.
    Window(usize),
}

/// Each is named after its method, as are the variants of the next two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reduction {
    Sum,
    Prod,
    Min,
    Max,
    Any,
    All,
    Mean,
    Argmin,
    Argmax,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AlongAxis {
    Cumsum,
    Cumprod,
    Sort,
    Argsort,
    Softmax,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Merge {
    Set,
    Add,
    Multiply,
    Min,
    Max,
}

/// The options of a `Sliding`, which doesn't give them back for printing.
#[derive(Clone)]
pub(super) struct Window {
    pub stride: Vec<usize>,
    pub dilation: Vec<usize>,
    pub padding: Padding,
}

impl ArrayOp {
    pub fn apply(&self, device: &Device, operands: &[GlobalArray]) -> Result<Vec<GlobalArray>> {
        let x = || &operands[0];
        let result = match self {
            Self::Constant(data) => data.into_global(device),
            Self::Full(ty, value) => GlobalArray::full(device, ty.shape(), *value, ty.dtype()),
            Self::Arange(len, dtype) => GlobalArray::arange(device, *len, *dtype),
            Self::LoopIndex(value) => GlobalArray::map(Op::Add, (device.loop_index(*value)?, 0)),
            Self::Shard(layout) => shard(device, x(), layout.as_ref()),

            Self::Slice(keys) => x().slice(keys),
            Self::Transpose(axes) => x().transpose(&axes[..]),
            Self::Reshape(shape) => x().reshape(shape.clone()),
            Self::Broadcast(shape) => x().broadcast_to(shape),
            Self::Flip(axis) => x().flip(*axis),
            Self::Repeat { count, axis } => x().repeat(*count, *axis),
            Self::Diagonal { offset, axes } => x().diagonal(*offset, *axes),

            Self::Concatenate(axis) => GlobalArray::concatenate(operands, *axis),
            Self::Roll { shift, axis } => x().roll(*shift, *axis),
            Self::Tril(k) => x().tril(*k),
            Self::Pad(widths, value) => x().pad(widths, *value),
            Self::PadWith(widths, mode) => x().pad_with(widths, *mode),
            Self::PadInterior(holes, value) => x().pad_interior(holes, *value),

            Self::Map(op, slots) => GlobalArray::map(op.clone(), terms(slots, operands)),
            Self::Ufunc(ufunc, slots) => ufunc.apply(&terms(slots, operands)),
            Self::Astype(dtype) => x().astype(*dtype),
            Self::Reduce { reduction, axes, keep: true } => reduction.apply(x(), Keep(&axes[..])),
            Self::Reduce { reduction, axes, keep: false } => reduction.apply(x(), &axes[..]),
            Self::Along(op, axis) => op.apply(x(), *axis),
            Self::TopK { k, axis } => return Ok(nn::top_k(x(), *k, *axis)?.into()),
            Self::Matmul => x().matmul(&operands[1]),
            Self::Einsum(subscripts) => einsum(subscripts, operands),

            Self::Take(axis) => x().take(&operands[1], *axis),
            Self::TakeAlongAxis(axis) => x().take_along_axis(&operands[1], *axis),
            Self::Index(slots) => x().index(keys(slots, &operands[1..])),
            Self::At(slots, merge, value) => {
                let value = terms(&[*value], &operands[operands.len() - 1..]).remove(0);
                merge.apply(x(), keys(slots, &operands[1..]), value)
            }
            Self::DynamicSlice { starts, sizes } => {
                x().dynamic_slice(terms(starts, &operands[1..]), sizes)
            }
            Self::DynamicUpdate { starts } => {
                x().dynamic_update_slice(&operands[1], terms(starts, &operands[2..]))
            }

            Self::Conv { window, groups, transposed: false } => {
                nn::conv(x(), &operands[1], &window.sliding(), *groups)
            }
            Self::Conv { window, groups, transposed: true } => {
                nn::conv_transpose(x(), &operands[1], &window.sliding(), *groups, [0])
            }
            Self::MaxPool(size, window) => nn::max_pool(x(), size, &window.sliding()),
            Self::AvgPool(size, window, count_padding) => {
                nn::avg_pool(x(), size, &window.sliding(), *count_padding)
            }
        };
        Ok(vec![result?])
    }
}

fn terms(slots: &[Slot], operands: &[GlobalArray]) -> Vec<AnyTerm> {
    let mut operands = operands.iter();
    let term = |slot: &Slot| match slot {
        Slot::Array => operands.next().expect("each array slot has an operand").into_any(),
        Slot::Number(number) => AnyTerm::Number(*number),
    };
    slots.iter().map(term).collect()
}

fn keys(slots: &[KeySlot], operands: &[GlobalArray]) -> Vec<Key> {
    let mut operands = operands.iter().cloned();
    let mut next = || operands.next().expect("each array slot has an operand");
    let key = |slot: &KeySlot| match *slot {
        KeySlot::Basic(key) => Key::Basic(key),
        KeySlot::Ellipsis => Key::Ellipsis,
        KeySlot::Array => Key::Array(next()),
        KeySlot::Window(len) => Key::Window { start: next(), len, step: 1 },
    };
    slots.iter().map(key).collect()
}

impl Reduction {
    fn apply(self, x: &GlobalArray, axes: impl Axes) -> Result<GlobalArray> {
        match self {
            Self::Sum => x.sum(axes),
            Self::Prod => x.prod(axes),
            Self::Min => x.min(axes),
            Self::Max => x.max(axes),
            Self::Any => x.any(axes),
            Self::All => x.all(axes),
            Self::Mean => x.mean(axes),
            Self::Argmin => x.argmin(axes),
            Self::Argmax => x.argmax(axes),
        }
    }
}

impl AlongAxis {
    fn apply(self, x: &GlobalArray, axis: isize) -> Result<GlobalArray> {
        match self {
            Self::Cumsum => x.cumsum(axis),
            Self::Cumprod => x.cumprod(axis),
            Self::Sort => x.sort(axis),
            Self::Argsort => x.argsort(axis),
            Self::Softmax => nn::softmax(x, axis),
        }
    }
}

impl Merge {
    fn apply(self, x: &GlobalArray, keys: Vec<Key>, value: AnyTerm) -> Result<GlobalArray> {
        let selected = x.at(keys);
        match self {
            Self::Set => selected.set(value),
            Self::Add => selected.add(value),
            Self::Multiply => selected.multiply(value),
            Self::Min => selected.min(value),
            Self::Max => selected.max(value),
        }
    }
}

impl Window {
    fn sliding(&self) -> Sliding {
        let Self { stride, dilation, padding } = self.clone();
        Sliding::new().stride(stride).dilation(dilation).padding(padding)
    }
}
