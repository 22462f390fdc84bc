//! Writes a random program, a statement at a time.
//!
//! The generator proposes nodes and lets the shape rules decide: a proposal that they refuse, or
//! that is too large, is left out. Operands are recent variables, so that values flow through
//! chains.

mod control;
mod maps;
mod mistakes;
mod movement;
mod structured;

use fastrand::Rng;
use tilery_ir::{Constant, NodeKind, Runs, Spec, Tiles, ValueType};
use tilery_tensor::{DType, Number, Tensor, TensorType};

use super::syntax::{Action, Block, Statement, Variable};
use super::{RandomProgram, Trial};
use crate::elements::{extremes, non_finite, tensor_of};
use crate::topologies::rewired;

const MOST_SHARDS: usize = 16;
/// The most elements in a shard. A few programs have enough to cross the executor's blocks.
const SMALL_SHARD: usize = 48;
const LARGE_SHARD: usize = 3000;

/// A capacity that no program reaches. One of the trials makes it tight.
const ROOMY: u64 = 1 << 30;

struct Generator {
    rng: Rng,
    spec: Spec,
    /// The tile lists and dtypes that most arrays share, so that they can meet in maps.
    groups: Vec<Tiles>,
    dtypes: Vec<DType>,
    most_elements: usize,
    has_extremes: bool,
    types: Vec<ValueType>,
    /// The variables that can be used here, oldest first.
    scope: Vec<Variable>,
    /// Those of the block that is being written.
    statements: Vec<Statement>,
    written: u32,
    depth: usize,
}

pub(super) fn write(seed: u64, with_mistake: bool) -> RandomProgram {
    let mut generator = Generator::new(seed);
    let length = generator.rng.usize(2..12);
    let mistake_after = with_mistake.then(|| generator.rng.usize(0..length));
    generator.source();
    for step in 0..length {
        generator.step();
        if mistake_after == Some(step) {
            while generator.mistake().is_none() {}
        }
    }
    generator.finish()
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (chips, tiles) = match rng.u8(..8) {
            0 | 1 => (rng.usize(2..=3), rng.usize(1..=8)),
            2 => (rng.usize(4..=9), rng.usize(1..=2)),
            3 => (1, rng.usize(9..=16)),
            _ => (1, rng.usize(1..=8)),
        };
        let preset = if rng.u8(..8) == 0 { Spec::mk1() } else { Spec::mk2() };
        let spec = preset.with_flush_denormals(rng.u8(..8) == 0).with_tiles(tiles);
        let spec = spec.and_then(|spec| spec.with_chips(chips)?.with_tile_bytes(ROOMY));
        let (groups, dtypes, types, scope, statements) = Default::default();
        let mut generator = Self {
            spec: rewired(spec.expect("the device is small"), &mut rng),
            most_elements: if rng.u8(..) == 0 { LARGE_SHARD } else { SMALL_SHARD },
            has_extremes: rng.u8(..4) == 0,
            rng,
            groups,
            dtypes,
            types,
            scope,
            statements,
            written: 0,
            depth: 0,
        };
        generator.groups = generator.several(1..=3, Self::new_tiles);
        generator.dtypes = generator.several(1..=2, |it| it.pick(DType::ALL));
        generator
            .dtypes
            .extend([DType::I32, DType::F32].into_iter().filter(|_| generator.rng.bool()));
        generator
    }

    /// The results are the arrays that nothing read, a few that something did, and the clocks.
    fn finish(mut self) -> RandomProgram {
        let mut body =
            Block { statements: std::mem::take(&mut self.statements), ..Block::default() };
        for variable in body.locals().collect::<Vec<_>>() {
            let is_wanted = if body.uses(variable) == 0 { !self.one_in(8) } else { self.one_in(6) };
            if is_wanted && self.types[variable].tiles().is_some() {
                body.outputs.push(variable);
            }
        }
        body.settle_moves();
        let trial = match self.rng.u8(..6) {
            0 => Trial::Threads(self.pick(&[2, 3, 7])),
            1 => Trial::Checked(self.rng.u64(..)),
            2 | 3 => Trial::Tight { compiled: self.rng.bool() },
            4 => Trial::Barriers,
            _ => Trial::Renamed(self.rng.u64(..)),
        };
        RandomProgram { spec: self.spec, types: self.types, body, trial }
    }

    /// Adds one call, and whatever it takes to make its operands.
    fn step(&mut self) {
        let nests = self.depth < 3 && self.one_in(self.depth + 1);
        let added = match self.rng.u8(..32) {
            0..2 => self.source().into(),
            2..5 => self.slice(),
            5 => self.reshape(),
            6..8 => self.concatenate(),
            8..10 => self.gather(),
            10 if self.rng.bool() => self.gather(),
            10 => self.take(),
            11 => self.replicate(),
            12 => self.pick_row(),
            13..15 => self.exchange(),
            15..21 => self.elementwise(),
            21..25 => self.structured(),
            25..27 => self.vertex(false),
            27 => self.barrier_or_clock(),
            28 if nests => self.counted_loop(false),
            29 if nests => self.while_loop(),
            30 if nests => self.cond(),
            31 if nests => self.inner_program(),
            _ => self.elementwise(),
        };
        if added.is_none() && self.rng.bool() {
            self.step();
        }
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn several<T>(
        &mut self,
        count: std::ops::RangeInclusive<usize>,
        mut each: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(count)).map(|_| each(self)).collect()
    }

    fn new_tiles(&mut self) -> Tiles {
        let count = self.spec.num_tiles();
        let len = if self.one_in(16) { 0 } else { self.rng.usize(1..=6) };
        let (first, step) = (self.rng.usize(..count), self.pick(&[0, 1, 1, 1, 2, count - 1]));
        let is_regular = self.rng.bool();
        let tile = |shard| {
            if is_regular { (first + shard * step) % count } else { self.rng.usize(..count) }
        };
        (0..len).map(tile).collect::<Runs>().into()
    }

    fn tiles(&mut self) -> Tiles {
        if self.one_in(5) { self.new_tiles() } else { self.pick(&self.groups.clone()) }
    }

    fn dtype(&mut self) -> DType {
        self.pick(&self.dtypes.clone())
    }

    fn shape(&mut self) -> Vec<usize> {
        let mut shape =
            self.several(0..=3, |it| if it.one_in(24) { 0 } else { it.rng.usize(1..=3) });
        let room = self.most_elements / shape.iter().product::<usize>().max(1);
        if let Some(last) = shape.last_mut()
            && (self.most_elements == LARGE_SHARD || self.one_in(4))
        {
            *last *= self.rng.usize(1..=room);
        }
        shape
    }

    fn data(&mut self, ty: TensorType) -> Tensor {
        let dtype = ty.dtype();
        let special = [extremes(dtype), non_finite(dtype)].concat();
        let element = || match self.has_extremes && self.one_in(6) {
            true => self.pick(&special),
            false if dtype.is_float() => (f64::from(self.rng.i8(..)) / 16.0).into(),
            false => Number::from(self.rng.i8(-9..50)),
        };
        tensor_of(ty, std::iter::repeat_with(element)).expect("the array is small")
    }

    fn declare(&mut self, types: impl IntoIterator<Item = ValueType>) -> Vec<Variable> {
        let first = self.types.len();
        self.types.extend(types);
        self.scope.extend(first..self.types.len());
        (first..self.types.len()).collect()
    }

    fn push(
        &mut self,
        action: Action,
        operands: &[Variable],
        blocks: Vec<Block>,
        results: Vec<ValueType>,
    ) -> Vec<Variable> {
        self.written += 1;
        let (number, operands, results) = (self.written, operands.to_vec(), self.declare(results));
        let statement = Statement {
            number,
            action,
            operands,
            moved: Vec::new(),
            blocks,
            results: results.clone(),
        };
        self.statements.push(statement);
        results
    }

    fn types_of(&self, variables: &[Variable]) -> Vec<ValueType> {
        variables.iter().map(|&variable| self.types[variable].clone()).collect()
    }

    fn result_types(&self, kind: &NodeKind, operands: &[Variable]) -> Option<Vec<ValueType>> {
        let operands: Vec<_> = operands.iter().map(|&operand| &self.types[operand]).collect();
        kind.result_types(&self.spec, &operands).ok()
    }

    /// Adds the node if it is well typed and small. Gives its first result, or else an operand.
    fn node(&mut self, kind: NodeKind, operands: &[Variable]) -> Option<Variable> {
        let results = self.result_types(&kind, operands)?;
        let is_small = |ty: &ValueType| {
            ty.shard_count() <= MOST_SHARDS
                && ty.whole().size() <= MOST_SHARDS * self.most_elements
                && ty.whole().ndim() <= 5
        };
        results.iter().all(is_small).then_some(())?;
        self.push(Action::Node(kind), operands, Vec::new(), results)
            .iter()
            .chain(operands)
            .next()
            .copied()
    }

    fn constant(&mut self, constant: Constant) -> Variable {
        let kind = NodeKind::Constant(constant);
        let results = self.result_types(&kind, &[]).expect("the constant is well typed");
        self.push(Action::Node(kind), &[], Vec::new(), results)[0]
    }

    /// A whole number that every tile knows.
    fn scalar(&mut self, dtype: DType, value: impl Into<Number>) -> Variable {
        let data = tensor_of(TensorType::scalar(dtype), [value.into()].into_iter());
        self.constant(Constant::Everywhere(data.expect("a scalar is small")))
    }

    /// A variable in scope whose type suits, most likely one of the latest.
    fn recent(&mut self, suits: impl Fn(&ValueType) -> bool) -> Option<Variable> {
        let found: Vec<_> = self.scope.iter().filter(|&&it| suits(&self.types[it])).collect();
        let window = if self.rng.bool() { found.len().min(2) } else { found.len() };
        (window > 0).then(|| *found[found.len() - 1 - self.rng.usize(..window)])
    }

    /// A recent tile array. The program starts with one.
    fn array(&mut self) -> Variable {
        self.recent(|ty| ty.tiles().is_some()).unwrap_or_else(|| self.source())
    }

    fn tiles_of(&self, array: Variable) -> Tiles {
        self.types[array].tiles().expect("it is a tile array").clone()
    }
}

fn shard_type(dtype: DType, shape: &[usize]) -> TensorType {
    TensorType::new(dtype, shape).expect("the shape is small")
}

fn on_tiles(shard: TensorType, tiles: &Tiles) -> ValueType {
    ValueType::sharded(shard, tiles.clone()).expect("the array is small")
}
