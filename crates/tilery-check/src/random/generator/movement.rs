//! Puts, views and exchanges.

use ndarray::SliceInfoElem;
use tilery_ir::op::Op;
use tilery_ir::{
    Affine, Constant, Exchange, NodeKind, Piece, Run, Runs, Table, Tiles, ValueType, View,
};
use tilery_tensor::DType;

use super::{Generator, Variable, on_tiles, shard_type};

impl Generator {
    /// A new array of any type.
    pub(super) fn source(&mut self) -> Variable {
        let ty = on_tiles(shard_type(self.dtype(), &self.shape()), &self.tiles());
        self.fresh(&ty)
    }

    /// A put or a constant of new data.
    fn fresh(&mut self, ty: &ValueType) -> Variable {
        let tiles = ty.tiles().expect("it is a tile array").clone();
        let is_replicated = self.one_in(5);
        let data = self.data(if is_replicated { ty.shard() } else { ty.whole() }.clone());
        let constant = match is_replicated {
            true => Constant::Replicated(data.clone(), tiles.clone()),
            false => Constant::Sharded(data.clone(), tiles.clone()),
        };
        if self.rng.bool() {
            return self.constant(constant);
        }
        let put = match is_replicated {
            true => Exchange::Replicate(tiles),
            false => Exchange::Gather { rows: (0..tiles.len()).into(), tiles, copy: false },
        };
        let host = self.constant(Constant::Host(data));
        self.node(NodeKind::Exchange(put), &[host]).unwrap_or_else(|| self.constant(constant))
    }

    /// A variable of exactly this type: one that exists, or one made from those that do.
    pub(super) fn value_of(&mut self, ty: &ValueType) -> Variable {
        if !self.one_in(4)
            && let Some(found) = self.recent(|other| other == ty)
        {
            return found;
        }
        let Some(tiles) = ty.tiles() else { return self.scalar_of(ty.dtype()) };
        let mut derived = || {
            if let Some(alike) = self.recent(|it| it.shard() == ty.shard() && it.tiles().is_some())
            {
                return self.gather_onto(alike, tiles.clone());
            }
            let array = self.array();
            let source = self.converted(array, ty.dtype())?;
            self.rng.bool().then(|| self.pieces(&[source], ty.clone()))?
        };
        derived().unwrap_or_else(|| self.fresh(ty))
    }

    /// A scalar that every tile knows, computed from a loop index if there is one.
    pub(super) fn scalar_of(&mut self, dtype: DType) -> Variable {
        let known = self.recent(ValueType::is_everywhere).filter(|_| !self.one_in(3));
        known.and_then(|known| self.converted(known, dtype)).unwrap_or_else(|| {
            let value = self.rng.u8(..4);
            self.scalar(dtype, value)
        })
    }

    /// An `i32` scalar in `0..end`, for a positive `end`.
    pub(super) fn index_below(&mut self, end: usize) -> Option<Variable> {
        if self.one_in(3) {
            let value = self.rng.usize(..end);
            return Some(self.scalar(DType::I32, value));
        }
        let operands = [self.scalar_of(DType::U32), self.scalar(DType::U32, end)];
        let remainder = self.op(Op::Rem, &operands)?;
        self.converted(remainder, DType::I32)
    }

    pub(super) fn slice(&mut self) -> Option<Variable> {
        let array = self.array();
        let shape = self.types[array].whole().shape().to_vec();
        let named = self.rng.usize(1..=shape.len());
        let key = |(axis, &len): (usize, &usize)| {
            let takes_range = axis == 0 || axis + 1 == named;
            if len > 0 && (!takes_range || self.one_in(4)) {
                return SliceInfoElem::Index(self.rng.isize(-(len as isize)..len as isize));
            }
            let start = self.rng.isize(0..=len as isize / 2);
            let end = self.rng.bool().then(|| self.rng.isize(start..=len as isize + 1));
            let step = if axis == 0 { self.pick(&[1, 1, 2, -1, -2]) } else { 1 };
            SliceInfoElem::Slice { start, end, step }
        };
        let keys: Vec<_> = shape[..named].iter().enumerate().map(key).collect();
        self.node(NodeKind::View(View::slice(&self.types[array], &keys).ok()?), &[array])
    }

    pub(super) fn reshape(&mut self) -> Option<Variable> {
        let (array, rows) = (self.array(), self.rng.i128(1..=3));
        let ty = &self.types[array];
        let view = match self.rng.u8(..3) {
            0 => View::squeeze(ty),
            1 => View::tile_reshape(ty, &[-1]).ok()?,
            _ => View::tile_reshape(ty, &[rows, -1]).ok()?,
        };
        self.node(NodeKind::View(view), &[array])
    }

    pub(super) fn concatenate(&mut self) -> Option<Variable> {
        let first = self.array();
        let shard = self.types[first].shard().clone();
        let alike = |ty: &ValueType| ty.tiles().is_some() && *ty.shard() == shard;
        let mut arrays = self.several(0..=2, |it| it.recent(alike).unwrap_or(first));
        arrays.insert(self.rng.usize(..=arrays.len()), first);
        self.node(NodeKind::View(View::Concatenate), &arrays)
    }

    /// A tile array, or now and then one on the host.
    fn movable(&mut self) -> Variable {
        let any = self.recent(|ty| !ty.is_everywhere()).filter(|_| self.one_in(4));
        any.unwrap_or_else(|| self.array())
    }

    pub(super) fn gather(&mut self) -> Option<Variable> {
        let source = self.movable();
        let own = self.types[source].tiles().cloned().filter(|_| self.one_in(3));
        let tiles = own.unwrap_or_else(|| self.tiles());
        self.gather_onto(source, tiles)
    }

    /// Prefers rows that are on their tile already, since those are shared rather than copied.
    fn gather_onto(&mut self, source: Variable, tiles: Tiles) -> Option<Variable> {
        let ty = self.types[source].clone();
        let count = ty.whole().shape().first().copied().filter(|&it| it > 0 || tiles.is_empty())?;
        let (style, shift) = (self.rng.u8(..3), self.rng.usize(..=count));
        let row = |(shard, tile)| {
            let local = ty.tiles().and_then(|from| from.iter().position(|it| it == tile));
            match (style, local) {
                (0, _) => (shard + shift) % count,
                (1, Some(row)) if !self.one_in(4) => row,
                _ => self.rng.usize(..count),
            }
        };
        let rows: Runs = tiles.iter().enumerate().map(row).collect();
        let copy = self.one_in(5);
        self.node(NodeKind::Exchange(Exchange::Gather { rows, tiles, copy }), &[source])
    }

    pub(super) fn replicate(&mut self) -> Option<Variable> {
        let (source, tiles) = (self.movable(), self.tiles());
        (self.types[source].whole().size() <= self.most_elements).then_some(())?;
        self.node(NodeKind::Exchange(Exchange::Replicate(tiles)), &[source])
    }

    pub(super) fn pick_row(&mut self) -> Option<Variable> {
        let source = self.movable();
        let rows = self.types[source].whole().shape().first().copied().filter(|&rows| rows > 0)?;
        let row = self.index_below(rows)?;
        self.pick_by(source, row)
    }

    pub(super) fn pick_by(&mut self, source: Variable, row: Variable) -> Option<Variable> {
        let tiles = self.tiles();
        let choices = Run::repeat(0, tiles.len()).into();
        self.node(NodeKind::Exchange(Exchange::Pick { choices, tiles }), &[source, row])
    }

    /// Few elements are often read, so that many tiles want each.
    pub(super) fn take(&mut self) -> Option<Variable> {
        let source = self.movable();
        let whole = self.types[source].whole().clone();
        whole.shape().first()?;
        let result = on_tiles(shard_type(whole.dtype(), &self.shape()), &self.tiles());
        let reach = self.pick(&[3, whole.size(), whole.size()]).min(whole.size()) as u32;
        let table = Table::build(result.whole().shape(), |origins| {
            for origin in origins {
                if reach > 0 && !self.one_in(6) {
                    *origin = self.rng.u32(..reach);
                }
            }
            Ok(())
        });
        let (table, fill) = (table.ok()?, self.rng.u8(..2).into());
        self.node(NodeKind::Exchange(Exchange::Take { result, table, fill }), &[source])
    }

    pub(super) fn exchange(&mut self) -> Option<Variable> {
        let first = self.movable();
        let dtype = self.types[first].dtype();
        let second = self.recent(|ty| ty.dtype() == dtype && !ty.is_everywhere())?;
        let sources =
            if first == second || self.rng.bool() { vec![first] } else { vec![first, second] };
        let shard = shard_type(dtype, &self.shape());
        let result = match self.one_in(6) {
            true => ValueType::host(shard),
            false => on_tiles(shard, &self.tiles()),
        };
        self.pieces(&sources, result)
    }

    fn pieces(&mut self, sources: &[Variable], result: ValueType) -> Option<Variable> {
        let count = sources.len() + self.rng.usize(..2);
        let piece = |position: usize| {
            let operand = position % sources.len();
            let source = self.types[sources[operand]].whole().shape().to_vec();
            self.piece(operand, &source, result.whole().shape())
        };
        let pieces = (0..count).map(piece).collect();
        let fill = self.rng.u8(..2).into();
        self.node(NodeKind::Exchange(Exchange::Pieces { result, pieces, fill }), sources)
    }

    /// Each variable walks one axis of the result and up to two of the source, while both last.
    fn piece(&mut self, operand: usize, source: &[usize], result: &[usize]) -> Piece {
        let (mut from, mut to) = (Axes::new(source), Axes::new(result));
        let mut extents = Vec::new();
        let first = self.rng.usize(..=result.len());
        for variable in 0..self.rng.usize(1..=result.len() + 1) {
            let written = match result.len() {
                0 => Vec::new(),
                rank => vec![((first + variable) % rank, self.pick(&[1, 1, 1, 2, -1]))],
            };
            let reads = if source.is_empty() { 0 } else { self.pick(&[0, 1, 1, 1, 1, 2]) };
            let mut read = self.several(reads..=reads, |it| {
                (it.rng.usize(..source.len()), it.pick(&[1, 1, 1, 2, -1]))
            });
            read.dedup_by_key(|(axis, _)| *axis);
            let most = if written.is_empty() {
                0
            } else {
                to.most_steps(&written).min(from.most_steps(&read))
            };
            let steps = if self.one_in(4) { self.rng.usize(..=most) } else { most };
            from.walk(&read, steps);
            to.walk(&written, steps);
            extents.push(steps + 1);
        }
        if source.contains(&0) || result.contains(&0) || self.one_in(30) {
            extents[0] = 0;
        }
        let [from, to] = [from, to].map(|axes| axes.placed(&mut self.rng));
        Piece { operand, extents, from, to }
    }
}

/// One end of a piece: the coordinate along each axis, and how much further it can reach.
struct Axes(Vec<(Affine, usize)>);

impl Axes {
    fn new(shape: &[usize]) -> Self {
        let origin = || Affine { offset: 0, steps: Default::default() };
        Self(shape.iter().map(|len| (origin(), len.saturating_sub(1))).collect())
    }

    fn most_steps(&self, moves: &[(usize, i64)]) -> usize {
        let each = moves.iter().map(|&(axis, step)| self.0[axis].1 / step.unsigned_abs() as usize);
        each.min().unwrap_or(usize::MAX)
    }

    /// Adds a variable that takes `steps` steps.
    fn walk(&mut self, moves: &[(usize, i64)], steps: usize) {
        for (axis, (coordinate, room)) in self.0.iter_mut().enumerate() {
            let step = moves.iter().find(|it| it.0 == axis).map_or(0, |it| it.1);
            coordinate.steps.push(step);
            coordinate.offset -= step.min(0) * steps as i64;
            *room -= step.unsigned_abs() as usize * steps;
        }
    }

    fn placed(self, rng: &mut fastrand::Rng) -> Vec<Affine> {
        let shifted = |(coordinate, room): (Affine, usize)| Affine {
            offset: coordinate.offset + rng.usize(..=room) as i64,
            ..coordinate
        };
        self.0.into_iter().map(shifted).collect()
    }
}
