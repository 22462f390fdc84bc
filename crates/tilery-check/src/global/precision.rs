//! Finds the results in which the device must give the mirror's very bits.
//!
//! The two add floats in different orders. That can't matter while every term is a whole number and
//! every partial sum fits the mantissa, so this analysis bounds the magnitude of each variable.

use tilery_global::Ufunc;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Number, TensorType};

use super::RandomGlobalProgram;
use super::op::{AlongAxis, ArrayOp, Merge, Reduction, Slot};
use super::syntax::{Action, Block, MOST_TRIPS, Statement, Variable};
use crate::elements::numbers;

/// The bound of floats that may be fractions, infinite or NaN.
const UNBOUNDED: f64 = f64::INFINITY;

#[derive(Clone, Copy, Default)]
struct Precision {
    /// Every element is a whole number of at most this magnitude.
    bound: f64,
    /// Whether it depends on a rounding in which the device and the mirror may differ.
    is_rounded: bool,
}

impl Precision {
    fn join(self, other: Self) -> Self {
        Self { bound: self.bound.max(other.bound), is_rounded: self.is_rounded || other.is_rounded }
    }
}

impl RandomGlobalProgram {
    /// For each result, whether the mirror must give the same bits.
    pub(super) fn exact_results(&self) -> Vec<bool> {
        let variables = vec![Precision::default(); self.types.len()];
        let results = Analysis { program: self, variables }.block(&self.body, &[]);
        results.iter().map(|result| !result.is_rounded).collect()
    }
}

struct Analysis<'a> {
    program: &'a RandomGlobalProgram,
    variables: Vec<Precision>,
}

impl Analysis<'_> {
    fn get(&self, variables: &[Variable]) -> Vec<Precision> {
        variables.iter().map(|&variable| self.variables[variable]).collect()
    }

    fn set(&mut self, variables: &[Variable], values: &[Precision]) {
        variables.iter().zip(values).for_each(|(&at, &value)| self.variables[at] = value);
    }

    fn aval(&self, variable: Variable) -> &TensorType {
        &self.program.types[variable].aval
    }

    fn block(&mut self, block: &Block, inputs: &[Precision]) -> Vec<Precision> {
        self.set(&block.inputs, inputs);
        for statement in &block.statements {
            let results = match &statement.action {
                Action::Op(op) => {
                    statement.results.iter().map(|&it| self.op(op, statement, it)).collect()
                }
                _ => self.control(statement),
            };
            self.set(&statement.results, &results);
        }
        self.get(&block.outputs)
    }

    /// Follows every branch, and as many trips as a loop can make.
    fn control(&mut self, statement: &Statement) -> Vec<Precision> {
        let (steering, init) = statement.split_operands();
        let index = vec![Precision { bound: MOST_TRIPS as f64, is_rounded: false }];
        let (trips, leading) = match statement.action {
            Action::Scan { .. } => (self.aval(steering[0]).shape()[0], self.get(steering)),
            Action::Cond => (1, Vec::new()),
            _ => (MOST_TRIPS, index),
        };
        let mut is_rounded = self.get(steering).iter().any(|it| it.is_rounded);
        let mut results = self.get(init);
        results.resize(statement.results.len(), Precision::default());
        for _ in 0..trips {
            for (position, block) in statement.blocks.iter().enumerate() {
                let outputs = self.block(block, &[&leading, &results[..init.len()]].concat());
                if matches!(statement.action, Action::While) && position == 0 {
                    is_rounded |= outputs[0].is_rounded;
                } else {
                    results.iter_mut().zip(outputs).for_each(|(it, next)| *it = it.join(next));
                }
            }
        }
        results.into_iter().map(|it| it.join(Precision { bound: 0.0, is_rounded })).collect()
    }

    fn op(&self, op: &ArrayOp, statement: &Statement, result: Variable) -> Precision {
        let operands = self.get(&statement.operands);
        let avals: Vec<_> = statement.operands.iter().map(|&it| self.aval(it)).collect();
        let bounds: Vec<_> = operands.iter().map(|operand| operand.bound.max(1.0)).collect();
        let dtype = self.aval(result).dtype();
        let (bound, is_rounded) = match growth(op, &avals, &bounds) {
            Growth::Exact(bound) => (bound, false),
            Growth::Reordered(bound) => (bound, bound > whole_range(dtype)),
            Growth::Mean(sum) => (UNBOUNDED, sum > whole_range(dtype)),
            Growth::Approximate => (UNBOUNDED, true),
        };
        let bound = match self.program.types[result].axis_len {
            Some(len) => len as f64,
            None if dtype.is_float() && bound > whole_range(dtype) => UNBOUNDED,
            // A negative number wraps round to a large one.
            None if dtype.is_unsigned_integer() => whole_range(dtype),
            None => bound.min(whole_range(dtype)),
        };
        let is_rounded = is_rounded && dtype.is_float();
        Precision { bound, is_rounded: is_rounded || operands.iter().any(|it| it.is_rounded) }
    }
}

/// What an op does to the magnitudes of its operands.
enum Growth {
    /// The device and the mirror round alike, and this bounds the result.
    Exact(f64),
    /// A sum or a product in any order, of which this bounds every part.
    Reordered(f64),
    /// Such a sum, divided by a count.
    Mean(f64),
    /// A function that the device only approximates.
    Approximate,
}

fn growth(op: &ArrayOp, operands: &[&TensorType], bounds: &[f64]) -> Growth {
    use Growth::{Approximate, Exact, Mean, Reordered};
    let largest = plain_numbers(op).into_iter().map(magnitude).chain(bounds.iter().copied());
    let largest = largest.fold(1.0, f64::max);
    let product: f64 = bounds.iter().product();
    let len = |axis: isize| {
        let shape = operands[0].shape();
        shape[axis.rem_euclid(shape.len() as isize) as usize].max(1) as f64
    };
    let size = |position: usize| operands[position].size().max(1) as f64;
    match op {
        ArrayOp::Arange(len, _) => Exact(*len as f64),
        ArrayOp::Map(Op::Add | Op::Sub | Op::BitwiseXor, _)
        | ArrayOp::Ufunc(Ufunc::Subtract, _) => Exact(2.0 * largest),
        ArrayOp::Map(Op::Mul, _) | ArrayOp::Ufunc(Ufunc::Multiply | Ufunc::Square, _) => {
            Exact(largest * largest)
        }
        ArrayOp::Ufunc(Ufunc::Divide | Ufunc::Sqrt, _) => Exact(UNBOUNDED),
        ArrayOp::Ufunc(Ufunc::Exp | Ufunc::Tanh, _) | ArrayOp::Along(AlongAxis::Softmax, _) => {
            Approximate
        }
        ArrayOp::Reduce { reduction, axes, .. } => {
            let terms: f64 = axes.iter().map(|&axis| len(axis)).product();
            match reduction {
                Reduction::Sum => Reordered(largest * terms),
                Reduction::Prod => Reordered(largest.powf(terms)),
                Reduction::Mean => Mean(largest * terms),
                Reduction::Argmin | Reduction::Argmax => Exact(terms),
                Reduction::Min | Reduction::Max | Reduction::Any | Reduction::All => Exact(largest),
            }
        }
        ArrayOp::Along(AlongAxis::Cumsum, axis) => Reordered(largest * len(*axis)),
        ArrayOp::Along(AlongAxis::Cumprod, axis) => Reordered(largest.powf(len(*axis))),
        ArrayOp::Along(AlongAxis::Argsort, axis) => Exact(len(*axis)),
        ArrayOp::TopK { axis, .. } => Exact(largest.max(len(*axis))),
        ArrayOp::Matmul => Reordered(product * len(-1)),
        ArrayOp::Einsum(subscripts) => Reordered(product * summed_terms(subscripts, operands)),
        ArrayOp::Conv { .. } => Reordered(product * size(1)),
        ArrayOp::AvgPool(window, ..) => Mean(largest * window.iter().product::<usize>() as f64),
        // Indices that repeat apply in order, on the device too.
        ArrayOp::At(_, Merge::Add, _) => {
            Exact(largest * (1.0 + (1..operands.len()).map(size).product::<f64>()))
        }
        ArrayOp::At(_, Merge::Multiply, _) => Exact(UNBOUNDED),
        // The rest only move or choose elements.
        _ => Exact(largest),
    }
}

/// The numbers that an op has besides its operands, and that may reach its result.
fn plain_numbers(op: &ArrayOp) -> Vec<Number> {
    match op {
        ArrayOp::Constant(data) => numbers(data).collect(),
        ArrayOp::LoopIndex(value) => vec![(*value).into()],
        ArrayOp::Full(_, number)
        | ArrayOp::Pad(_, number)
        | ArrayOp::PadInterior(_, number)
        | ArrayOp::At(_, _, Slot::Number(number)) => vec![*number],
        // A window of nothing but padding gives the least value of the dtype.
        ArrayOp::MaxPool(..) => vec![f64::NEG_INFINITY.into()],
        ArrayOp::Map(_, slots) | ArrayOp::Ufunc(_, slots) => slots
            .iter()
            .filter_map(|slot| if let Slot::Number(number) = slot { Some(*number) } else { None })
            .collect(),
        _ => Vec::new(),
    }
}

fn magnitude(number: Number) -> f64 {
    let value = number.to_f64();
    if value.fract() == 0.0 { value.abs() } else { UNBOUNDED }
}

/// The number of products in each element of an einsum's result.
fn summed_terms(subscripts: &str, operands: &[&TensorType]) -> f64 {
    let (inputs, output) = subscripts.split_once("->").expect("the output is always spelt out");
    let labels = inputs.chars().filter(|&label| label != ',');
    let lens = operands.iter().flat_map(|operand| operand.shape());
    let mut summed: Vec<_> = labels.zip(lens).filter(|it| !output.contains(it.0)).collect();
    summed.sort_unstable();
    summed.dedup();
    summed.iter().map(|&(_, &len)| len.max(1) as f64).product()
}

/// For floats, the magnitude up to which every whole number is exact. No integer is larger.
fn whole_range(dtype: DType) -> f64 {
    2f64.powi(match dtype {
        DType::Bool => 0,
        DType::BF16 => 8,
        DType::F16 => 11,
        DType::F32 => 24,
        DType::F64 => 53,
        integer => 8 * integer.width() as i32,
    })
}
