//! Draws a random program on global arrays, a statement at a time.
//!
//! The generator proposes ops, and tries each on zeros on the mirror to learn its result's type. A
//! proposal that the shape rules refuse, or that is too large, is left out. Operands are mostly
//! recent variables, so that values flow through chains.

mod arithmetic;
mod control;
mod indexing;
mod movement;
mod operands;
mod windows;

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use tilery_global::{GlobalArray, IntoGlobal};
use tilery_ir::{Mesh, Spec};
use tilery_runtime::{Device, Value};
use tilery_tensor::{DType, ErrorKind, Result, Tensor, TensorType};

use super::op::ArrayOp;
use super::syntax::{Action, Block, Kind, Statement, Variable, VariableType};
use super::{RandomGlobalProgram, Trial};
use crate::topologies::rewired;

const MOST_AXES: usize = 5;

/// Adds some statements, or gives up. Those that it has added by then stay.
type Step = fn(&mut Generator) -> Option<Variable>;

/// Each step with its weight.
const STEPS: &[(usize, Step)] = &[
    (1, Generator::new_array),
    (4, Generator::reshard),
    (10, Generator::view),
    (2, Generator::concatenate),
    (3, Generator::pad),
    (2, Generator::rearrange),
    (8, Generator::chain),
    (4, Generator::reduce),
    (4, Generator::along_axis),
    (2, Generator::matmul),
    (2, Generator::einsum),
    (3, Generator::take),
    (3, Generator::index),
    (4, Generator::update),
    (3, Generator::dynamic_block),
    (2, Generator::convolve),
    (1, Generator::pool),
    (3, Generator::repeat_statement),
    (3, Generator::for_loop),
    (1, Generator::while_loop),
    (1, Generator::cond),
    (2, Generator::scan),
];

struct Generator {
    rng: Rng,
    spec: Spec,
    mirror: Device,
    /// The meshes and dtypes that most arrays share, so that they often meet with no conversion.
    meshes: Vec<Mesh>,
    dtypes: Vec<DType>,
    longest_axis: usize,
    most_elements: usize,
    /// Whether floats may be fractions, which the mirror may round in another way.
    has_fractions: bool,
    types: Vec<VariableType>,
    /// The variables that can be used here, oldest first.
    scope: Vec<Variable>,
    /// Those of the block that is being drawn.
    statements: Vec<Statement>,
    depth: usize,
}

pub(super) fn draw(seed: u64) -> RandomGlobalProgram {
    let mut generator = Generator::new(seed);
    generator.several(1..=3, Generator::new_array);
    generator.several(0..=1, Generator::view);
    let first_local = generator.types.len();
    generator.several(2..=8, Generator::step);
    generator.finish(first_local)
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let chips = if rng.u8(..3) == 0 { rng.usize(2..=3) } else { 1 };
        let spec = Spec::mk2().with_tiles(rng.usize(2..=12)).and_then(|it| it.with_chips(chips));
        let spec = rewired(spec.expect("the device is small"), &mut rng);
        let (longest_axis, most_elements) = if rng.u8(..8) == 0 { (40, 1200) } else { (9, 300) };
        let (meshes, dtypes, types, scope, statements) = Default::default();
        let mut generator = Self {
            has_fractions: rng.u8(..4) == 0,
            rng,
            mirror: Device::host(spec.clone()),
            spec,
            meshes,
            dtypes,
            longest_axis,
            most_elements,
            types,
            scope,
            statements,
            depth: 0,
        };
        generator.meshes = generator.several(1..=2, Self::new_mesh);
        generator.dtypes = generator.several(1..=2, |it| it.pick(DType::ALL));
        let usual = if generator.has_fractions { DType::F32 } else { DType::I32 };
        generator.dtypes.extend([usual, DType::F32]);
        generator
    }

    /// The results are the variables that nothing read, and a few that something did.
    fn finish(mut self, first_local: Variable) -> RandomGlobalProgram {
        let statements = std::mem::take(&mut self.statements);
        let mut body = Block { statements, ..Block::default() };
        let scope = self.scope.clone().into_iter();
        body.outputs = scope.filter(|&it| !body.uses(it) || self.one_in(8)).collect();
        let trials = [
            Trial::Threads(self.rng.usize(2..=4)),
            Trial::Checked(self.rng.u64(..)),
            Trial::Donated,
            Trial::Captured,
            Trial::Whole,
            Trial::Mirror,
        ];
        let trial = self.pick(&trials);
        let tile_bytes = self.tile_bytes();
        let spec = self.spec.with_tile_bytes(tile_bytes).expect("a tile has some memory");
        RandomGlobalProgram { spec, types: self.types, body, first_local, trial }
    }

    /// Often about the size of the largest array, so that the planner must split and stream ops.
    fn tile_bytes(&mut self) -> u64 {
        const LEAST: u64 = 256;
        let largest = self.types.iter().map(|ty| ty.aval.nbytes()).max().unwrap_or(0) as u64;
        match self.one_in(3) {
            true => self.spec.tile_bytes(),
            false => (largest * self.pick(&[1, 2, 3, 4, 6, 8])).max(LEAST),
        }
    }

    fn step(&mut self) -> Variable {
        let total: usize = STEPS.iter().map(|(weight, _)| weight).sum();
        loop {
            let mut steps = STEPS.iter().flat_map(|&(weight, it)| std::iter::repeat_n(it, weight));
            let step = steps.nth(self.rng.usize(..total)).expect("it is below the total");
            if let Some(result) = step(self) {
                return result;
            }
        }
    }

    /// Makes an earlier call again, for the compiler to share.
    fn repeat_statement(&mut self) -> Option<Variable> {
        let earlier = self.rng.choice(&self.statements)?.clone();
        let Action::Op(op) = earlier.action else { return None };
        self.emit(op, &earlier.operands)
    }

    /// Adds the statement if it is well-typed and small enough, and gives its first result.
    fn emit(&mut self, op: ArrayOp, operands: &[Variable]) -> Option<Variable> {
        let types = self.result_types(&op, operands)?;
        if !types.iter().all(|ty| self.is_small(ty.aval.shape())) {
            return None;
        }
        Some(self.push(Action::Op(op), operands.to_vec(), Vec::new(), types))
    }

    fn is_small(&self, shape: &[usize]) -> bool {
        let size: usize = shape.iter().map(|&len| len.max(1)).product();
        shape.len() <= MOST_AXES && size <= self.most_elements
    }

    fn result_types(&self, op: &ArrayOp, operands: &[Variable]) -> Option<Vec<VariableType>> {
        let attempt = || {
            let zeros = operands.iter().map(|&operand| self.zeros(&self.types[operand]));
            op.apply(&self.mirror, &zeros.collect::<Result<Vec<_>>>()?)
        };
        match catch_unwind(AssertUnwindSafe(attempt)) {
            Ok(Ok(results)) => Some(results.iter().map(type_of).collect()),
            Ok(Err(error)) if matches!(error.kind(), ErrorKind::Type | ErrorKind::Shape) => None,
            // Anything else is a fault. The statement stays, so that the check meets it too.
            _ => Some(vec![array_type(TensorType::scalar(DType::I32))]),
        }
    }

    fn zeros(&self, ty: &VariableType) -> Result<GlobalArray> {
        let data = Tensor::zeros(ty.aval.clone())?;
        match ty.kind {
            Kind::Everywhere => Ok(GlobalArray::of(Value::everywhere(&self.mirror, data))),
            kind => data.into_global(&self.mirror)?.with_weakness(kind == Kind::Weak),
        }
    }

    fn push(
        &mut self,
        action: Action,
        operands: Vec<Variable>,
        blocks: Vec<Block>,
        types: Vec<VariableType>,
    ) -> Variable {
        let results = self.declare(types);
        let first = results[0];
        self.statements.push(Statement { action, operands, blocks, results });
        first
    }

    fn declare(&mut self, types: Vec<VariableType>) -> Vec<Variable> {
        let first = self.types.len();
        self.types.extend(types);
        self.scope.extend(first..self.types.len());
        (first..self.types.len()).collect()
    }

    fn shape(&self, variable: Variable) -> Vec<usize> {
        self.types[variable].aval.shape().to_vec()
    }

    fn dtype(&self, variable: Variable) -> DType {
        self.types[variable].aval.dtype()
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn several<T>(
        &mut self,
        count: RangeInclusive<usize>,
        mut draw: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| draw(self)).collect()
    }

    /// A position among `len`, which is sometimes counted from the end.
    fn spelt(&mut self, position: usize, len: usize) -> isize {
        position as isize - if position < len && self.one_in(3) { len as isize } else { 0 }
    }

    /// An axis of `x`, as a position and as a call spells it.
    fn axis_of(&mut self, x: Variable) -> Option<(usize, isize)> {
        let rank = self.shape(x).len();
        let axis = self.rng.choice(0..rank)?;
        Some((axis, self.spelt(axis, rank)))
    }
}

fn type_of(array: &GlobalArray) -> VariableType {
    let kind = match array.as_value().ty() {
        ty if ty.is_everywhere() => Kind::Everywhere,
        _ if array.is_weak() => Kind::Weak,
        _ => Kind::Array,
    };
    VariableType { kind, ..array_type(array.aval().clone()) }
}

fn array_type(aval: TensorType) -> VariableType {
    VariableType { aval, kind: Kind::Array, axis_len: None }
}
