//! One shard of a tile array, or a whole global array, so that each rule is written once for both.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, Mapping, Run, View};
use tilery_runtime::{MapInput, Supplied, Value};
use tilery_tensor::{DType, Number, Result, TensorType};

use crate::axes::signed;
use crate::lower::{emit, position_dtype};
use crate::{AnyTerm, GlobalArray};

/// `(low, high, interior)` for each axis, as the `pad` op takes them.
pub(super) type PadConfig = [(isize, isize, usize)];

#[derive(Clone)]
pub(super) struct Array(pub Value);

/// An array or a plain number.
pub(super) trait Operand {
    fn supplied(&self) -> Supplied;
}

impl Operand for Array {
    fn supplied(&self) -> Supplied {
        Supplied::Value(self.0.clone())
    }
}

impl Operand for Supplied {
    fn supplied(&self) -> Supplied {
        match self {
            Self::Value(value) => Self::Value(value.clone()),
            Self::Number(number) => Self::Number(*number),
        }
    }
}

impl Operand for i32 {
    fn supplied(&self) -> Supplied {
        Supplied::Number((*self).into())
    }
}

impl Operand for Number {
    fn supplied(&self) -> Supplied {
        Supplied::Number(*self)
    }
}

/// An element-wise op.
pub(super) fn map(op: Op, operands: &[&dyn Operand]) -> Result<Array> {
    let terms = operands.iter().map(|operand| operand.supplied());
    let mut values =
        terms.clone().filter_map(|it| if let Supplied::Value(it) = it { Some(it) } else { None });
    if let Some(shards) = values.find(|it| it.ty().tiles().is_some()) {
        return Ok(Array(shards).on_shards(op.into_mapping(), operands)?.remove(0));
    }
    let terms = terms.map(|term| match term {
        Supplied::Value(value) => AnyTerm::Array(GlobalArray::of(value)),
        Supplied::Number(number) => AnyTerm::Number(number),
    });
    GlobalArray::map(op, terms.collect::<Vec<_>>()).map(Array::from)
}

impl From<GlobalArray> for Array {
    fn from(array: GlobalArray) -> Self {
        Self(array.value)
    }
}

macro_rules! binary_ops {
    ($($method:ident $op:ident),*) => {$(
        pub fn $method(&self, other: &dyn Operand) -> Result<Self> {
            map(Op::$op, &[self, other])
        }
    )*};
}

impl Array {
    binary_ops!(add Add, sub Sub, mul Mul, div Div, equal Eq);

    pub fn aval(&self) -> &TensorType {
        self.0.ty().shard()
    }

    pub fn shape(&self) -> &[usize] {
        self.aval().shape()
    }

    pub fn ndim(&self) -> usize {
        self.aval().ndim()
    }

    pub fn dtype(&self) -> DType {
        self.aval().dtype()
    }

    /// The array, unless it is a tile array.
    pub fn global(&self) -> Option<GlobalArray> {
        self.0.ty().tiles().is_none().then(|| GlobalArray::of(self.0.clone()))
    }

    /// Work on this array's tiles.
    pub fn on_shards(&self, work: Mapping, operands: &[&dyn Operand]) -> Result<Vec<Self>> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.supplied()).collect();
        let inputs = operands.iter().map(|operand| match operand {
            Supplied::Value(value) => MapInput::Value(value.into()),
            Supplied::Number(number) => MapInput::Number(*number),
        });
        let (name, work) = (work.name().to_owned(), work.on(self.0.ty().require_tiles()?));
        let results =
            self.0.device().call(&name, |call| call.map(work, &inputs.collect::<Vec<_>>()));
        Ok(results?.into_iter().map(Self).collect())
    }

    /// An op that global arrays have too, on operands that lie as this array does.
    pub fn run(&self, op: Op, operands: &[&Self]) -> Result<Self> {
        if self.global().is_none() {
            let operands: Vec<_> = operands.iter().map(|&it| it as &dyn Operand).collect();
            return Ok(self.on_shards(op.into_mapping(), &operands)?.remove(0));
        }
        let operands: Vec<_> = operands.iter().map(|it| GlobalArray::of(it.0.clone())).collect();
        let operands: Vec<_> = operands.iter().collect();
        Ok(Self(emit(self.0.device(), GlobalOp::Op(op), &operands)?.remove(0)))
    }

    pub fn unary(&self, op: Op) -> Result<Self> {
        self.run(op, &[self])
    }

    /// A lazy view of a global array, or else an op on shards.
    fn seen(&self, view: impl FnOnce(GlobalArray) -> Result<GlobalArray>, op: Op) -> Result<Self> {
        self.global().map_or_else(|| self.unary(op), |array| view(array).map(Self::from))
    }

    /// `other`, on this array's tiles if it was only a scalar that every tile knows.
    pub fn beside(&self, other: &Self) -> Result<Self> {
        match other.0.ty().is_everywhere() && self.global().is_none() {
            true => self.run(Op::Copy, &[other]),
            false => Ok(other.clone()),
        }
    }

    /// A new array of this one's kind.
    pub fn full(&self, shape: &[usize], value: i32, dtype: DType) -> Result<Self> {
        self.run(Op::full(shape.to_vec(), value, dtype), &[])
    }

    pub fn zeros_like(&self, other: &Self) -> Result<Self> {
        self.full(other.shape(), 0, other.dtype())
    }

    /// The position along one axis of `shape`, in an array that broadcasts to that.
    pub fn positions(&self, shape: &[usize], axis: usize, dtype: Option<DType>) -> Result<Self> {
        let along = (0..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 });
        let dtype = dtype.unwrap_or(position_dtype(shape[axis]));
        self.run(Op::iota(dtype, shape[axis]), &[])?.reshape(&along.collect::<Vec<_>>())
    }

    /// This array where `mask` holds, and zeros elsewhere.
    pub fn masked(&self, mask: &Self) -> Result<Self> {
        map(Op::Select, &[mask, self, &0])
    }

    pub fn astype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { map(Op::convert(dtype), &[self]) }
    }

    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        match self.global() {
            _ if shape == self.shape() => Ok(self.clone()),
            Some(array) => array.reshaped(shape).map(Self::from),
            None => {
                let view = View::Reshape(shape.into());
                self.0.device().call("reshape", |call| call.view(view, &[&self.0])).map(Self)
            }
        }
    }

    /// Axis `i` of the result is axis `axes[i]` of this.
    pub fn permute(&self, axes: &[usize]) -> Result<Self> {
        if axes.is_sorted() {
            return Ok(self.clone());
        }
        self.seen(|array| array.permuted(axes), Op::transpose(signed(axes.iter().copied())))
    }

    /// Undoes [`permute`](Self::permute).
    pub fn unpermute(&self, axes: &[usize]) -> Result<Self> {
        let mut inverse: Vec<_> = (0..axes.len()).collect();
        inverse.sort_by_key(|&position| axes[position]);
        self.permute(&inverse)
    }

    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Self> {
        if shape == self.shape() {
            return Ok(self.clone());
        }
        let op =
            Op::broadcast_in_dim(shape.to_vec(), signed(shape.len() - self.ndim()..shape.len()));
        self.seen(|array| array.broadcast_to(shape), op)
    }

    /// Undoes a broadcast from `shape`, by adding up the repeats.
    pub fn sum_to(&self, shape: &[usize]) -> Result<Self> {
        let new = self.ndim() - shape.len();
        let is_repeated =
            |&axis: &usize| self.shape()[axis] != axis.checked_sub(new).map_or(1, |it| shape[it]);
        self.sum(&(0..self.ndim()).filter(is_repeated).collect::<Vec<_>>())?.reshape(shape)
    }

    pub fn sum(&self, axes: &[usize]) -> Result<Self> {
        match axes {
            [] => Ok(self.clone()),
            _ => self.unary(Op::reduce_sum(signed(axes.iter().copied()))),
        }
    }

    pub fn flip(&self, axes: &[usize]) -> Result<Self> {
        let axes = signed(axes.iter().copied());
        match axes[..] {
            [] => Ok(self.clone()),
            _ => self.seen(|array| array.flip(&axes[..]), Op::rev(axes.clone())),
        }
    }

    /// The positions in an ascending run on each axis.
    pub fn slice(&self, runs: &[Run]) -> Result<Self> {
        if runs.iter().zip(self.shape()).all(|(run, &len)| run.len == len) {
            return Ok(self.clone());
        }
        let op = Op::Slice {
            start_indices: runs.iter().map(|run| run.first).collect(),
            limit_indices: runs.iter().map(|run| run.bounds().end).collect(),
            strides: Some(runs.iter().map(|run| run.step.max(1) as usize).collect()),
        };
        self.seen(|array| array.strided(runs), op)
    }

    /// Undoes [`slice`](Self::slice) of an array of `shape`, with zeros for the rest.
    pub fn unslice(&self, runs: &[Run], shape: &[usize]) -> Result<Self> {
        let config = runs.iter().zip(shape).map(|(run, &len)| {
            let holes = if run.len > 1 { run.step as usize - 1 } else { 0 };
            (run.first as isize, (len - run.bounds().end) as isize, holes)
        });
        self.pad(&config.collect::<Vec<_>>(), 0.into())
    }

    pub fn narrow(&self, axis: usize, run: impl Into<Run>) -> Result<Self> {
        let mut runs = whole_runs(self.shape());
        runs[axis] = run.into();
        self.slice(&runs)
    }

    pub fn pad(&self, config: &PadConfig, fill: Number) -> Result<Self> {
        match self.global() {
            _ if config.iter().all(|&it| it == (0, 0, 0)) => Ok(self.clone()),
            Some(array) => array.pad_general(config, fill).map(Self::from),
            None => Ok(self
                .on_shards(Op::pad(config.to_vec()).into_mapping(), &[self, &fill])?
                .remove(0)),
        }
    }

    /// Undoes [`pad`](Self::pad) of an array of `shape`, with zeros for what that cropped.
    pub fn unpad(&self, config: &PadConfig, shape: &[usize]) -> Result<Self> {
        let ends: Vec<_> = config.iter().map(|&(low, high, _)| (-low, -high, 0)).collect();
        let runs = config.iter().zip(shape).map(|(it, &len)| Run {
            first: 0,
            step: it.2 as isize + 1,
            len,
        });
        self.pad(&ends, 0.into())?.slice(&runs.collect::<Vec<_>>())
    }

    /// The elements moved `by` places towards the end of an axis, with `fill` behind them.
    pub fn shift(&self, axis: usize, by: isize, fill: Number) -> Result<Self> {
        let mut config = vec![(0, 0, 0); self.ndim()];
        config[axis] = (by, -by, 0);
        self.pad(&config, fill)
    }
}

/// Every position of each axis.
pub(super) fn whole_runs(shape: &[usize]) -> Vec<Run> {
    shape.iter().map(|&len| (0..len).into()).collect()
}
