//! Element-wise ops, vertices, barriers and clock reads.

use tilery_ir::op::{Op, OpInfo, catalog};
use tilery_ir::{Code, IntoMapping, Map, NodeKind, Params, Tiles};
use tilery_tensor::DType;

use super::{Generator, Variable, on_tiles, shard_type};
use crate::SampleVertex;

impl Generator {
    /// Adds an op with no options.
    pub(super) fn op(&mut self, op: Op, operands: &[Variable]) -> Option<Variable> {
        let map =
            Map { code: Code::Op(op), tiles: None, sync: false, in_place: false, useful: None };
        self.node(NodeKind::Map(map), operands)
    }

    /// Adds an op, in place now and then if it can be.
    pub(super) fn op_with_options(
        &mut self,
        op: Op,
        tiles: Option<Tiles>,
        operands: &[Variable],
    ) -> Option<Variable> {
        let has_clocks =
            tiles.is_some() || operands.iter().any(|&it| self.types[it].tiles().is_some());
        let map = Map {
            code: Code::Op(op),
            tiles,
            sync: self.one_in(12) && has_clocks,
            in_place: false,
            useful: None,
        };
        let in_place = NodeKind::Map(Map { in_place: true, ..map.clone() });
        let added = self.one_in(3).then(|| self.node(in_place, operands));
        added.flatten().or_else(|| self.node(NodeKind::Map(map), operands))
    }

    pub(super) fn converted(&mut self, value: Variable, dtype: DType) -> Option<Variable> {
        if self.types[value].dtype() == dtype {
            Some(value)
        } else {
            self.op(Op::convert(dtype), &[value])
        }
    }

    /// A recent array, converted if need be to one of `dtypes`.
    pub(super) fn array_among(&mut self, dtypes: &[DType]) -> Option<Variable> {
        let found = self.recent(|ty| ty.tiles().is_some() && dtypes.contains(&ty.dtype()));
        found.or_else(|| {
            let (array, dtype) = (self.array(), self.pick(dtypes));
            self.converted(array, dtype)
        })
    }

    /// An array on the tiles of `other`.
    pub(super) fn beside(&mut self, other: Variable, dtype: DType, shape: &[usize]) -> Variable {
        self.value_of(&on_tiles(shard_type(dtype, shape), &self.tiles_of(other)))
    }

    /// An operand that broadcasts against `other`.
    pub(super) fn partner(&mut self, other: Variable, dtype: DType) -> Variable {
        let mut shape = self.types[other].shard().shape().to_vec();
        match self.rng.u8(..8) {
            _ if self.types[other].is_everywhere() => return self.scalar_of(dtype),
            0 | 1 => return self.scalar_of(dtype),
            2 => drop(shape.drain(..self.rng.usize(..=shape.len()))),
            3 => shape.iter_mut().filter(|_| self.rng.bool()).for_each(|len| *len = 1),
            _ => {}
        }
        self.beside(other, dtype, &shape)
    }

    pub(super) fn elementwise(&mut self) -> Option<Variable> {
        // Most ops in the table round, which ends the exact comparison of whole programs.
        let is_plain = |info: &OpInfo| info.dtypes.contains(&DType::I32);
        let wants_plain = !self.one_in(3);
        let rows = catalog().iter().filter(|info| info.element_cost().is_some());
        let rows: Vec<_> = rows.filter(|info| is_plain(info) == wants_plain).collect();
        let info = self.pick(&rows);
        let params: Params = match info.name {
            "integer_pow" => [("y".to_owned(), self.rng.i32(-2..5).into())].into(),
            "round" => [("rounding_method".to_owned(), self.rng.u8(..2).into())].into(),
            _ => Params::new(),
        };
        let op = Op::from_name(info.name, &params).ok()?;

        let scalar = self.recent(|ty| ty.is_everywhere() && info.dtypes.contains(&ty.dtype()));
        let first = scalar.filter(|_| self.one_in(8)).or_else(|| self.array_among(&info.dtypes))?;
        let (dtype, others) = (self.types[first].dtype(), info.operands.len() - 1);
        let mut operands = self.several(others..=others, |it| it.partner(first, dtype));
        operands.insert(if self.one_in(4) { others } else { 0 }, first);
        self.op_with_options(op, None, &operands)
    }

    pub(super) fn vertex(&mut self, fails: bool) -> Option<Variable> {
        let first = self.array_among(&[DType::I32])?;
        let mut operands = vec![first];
        operands.extend(self.several(0..=2, |it| it.partner(first, DType::I32)));
        let (in_place, two_outputs, reads_tile) = (self.rng.bool(), self.one_in(3), self.one_in(4));
        let vertex = SampleVertex { in_place, two_outputs, reads_tile, fails };
        let types: Vec<_> = operands.iter().map(|&operand| &self.types[operand]).collect();
        let map = vertex.into_mapping().resolve(&types).ok()?;
        let (sync, in_place) = (self.one_in(12), self.one_in(8));
        self.node(NodeKind::Map(Map { sync, in_place, ..map }), &operands)
    }

    pub(super) fn barrier_or_clock(&mut self) -> Option<Variable> {
        let arrays = self.several(2..=3, Self::array);
        if self.rng.bool() {
            return self.node(NodeKind::Barrier, &arrays);
        }
        let sync = self.rng.bool();
        let counts = self.node(NodeKind::Clock { sync }, &arrays[1..])?;
        // The counts differ between the ways, so nothing may be computed from them.
        self.scope.retain(|&variable| variable != counts);
        Some(counts)
    }
}
