//! Ops whose data decides where elements go: takes, scatters, dynamic slices and sorts.

use tilery_ir::IntoMapping;
use tilery_ir::op::{Op, resolve_axis};
use tilery_runtime::Value;
use tilery_tensor::{Number, Result, row_major_strides};

use super::{Step, other_axes};
use crate::GlobalArray;
use crate::grad::array::{Array, Operand, map};
use crate::lower::position_dtype;

/// The operands that a take and the scatters share.
struct Lookup {
    indices: Array,
    axis: usize,
}

impl Lookup {
    fn take(&self, x: &Array) -> Result<Array> {
        x.run(Op::Take { axis: self.axis as isize }, &[x, &self.indices])
    }

    /// Global arrays only scatter rows, by a vector of indices.
    fn scatter(&self, op: fn(isize) -> Op, x: &Array, updates: &Array) -> Result<Array> {
        let Self { indices, axis } = self;
        if x.global().is_none() {
            return x.run(op(*axis as isize), &[x, indices, updates]);
        }
        let (before, after, count) =
            (&x.shape()[..*axis], &x.shape()[axis + 1..], indices.aval().size());
        let order = [vec![*axis], other_axes(x, &[*axis])].concat();
        let updates = updates.broadcast_to(&[before, indices.shape(), after].concat())?;
        let updates = updates.reshape(&[before, &[count], after].concat())?.permute(&order)?;
        x.run(op(0), &[&x.permute(&order)?, &indices.reshape(&[count])?, &updates])?
            .unpermute(&order)
    }

    /// The sum of the updates that land on each element of an array of `shape`.
    fn totals(&self, shape: &[usize], updates: &Array) -> Result<Array> {
        self.scatter(
            |axis| Op::ScatterAdd { axis },
            &updates.full(shape, 0, updates.dtype())?,
            updates,
        )
    }

    /// Which updates no later one overwrites, in a shape that broadcasts to theirs.
    fn survivors(&self, x: &Array) -> Result<Array> {
        let (lane, count) =
            (Self { indices: self.indices.clone(), axis: 0 }, self.indices.aval().size());
        let numbers = x.positions(&[count], 0, None)?.reshape(self.indices.shape())?;
        let blank = x.full(&[x.shape()[self.axis]], 0, numbers.dtype())?;
        let last = lane.scatter(|axis| Op::Scatter { axis }, &blank, &numbers)?;
        let shape = [self.indices.shape(), &vec![1; x.ndim() - self.axis - 1]].concat();
        lane.take(&last)?.equal(&numbers)?.reshape(&shape)
    }
}

impl Step {
    pub(super) fn of_indexed(&self, op: &Op, axis: usize, position: usize) -> Result<Array> {
        let (g, z) = (self.cotangent(), &self.results[0]);
        let (x, lookup) =
            (&self.operands[0], Lookup { indices: g.beside(&self.operands[1])?, axis });
        let updates = match (op, self.operands.get(2)) {
            (Op::Take { .. }, _) => return lookup.totals(x.shape(), g),
            (_, None) => return along_axis(g, &lookup.indices, axis, x.shape()),
            (_, Some(updates)) => &g.beside(updates)?,
        };
        let partial = match (op, position) {
            (Op::ScatterAdd { .. }, 0) => g.clone(),
            (Op::ScatterAdd { .. }, _) => lookup.take(g)?,
            (Op::Scatter { .. }, 0) => {
                lookup.scatter(|axis| Op::Scatter { axis }, g, &g.full(&[], 0, g.dtype())?)?
            }
            (Op::Scatter { .. }, _) => lookup.take(g)?.masked(&lookup.survivors(g)?)?,
            (Op::ScatterMul { .. }, 0) => {
                lookup.scatter(|axis| Op::ScatterMul { axis }, g, updates)?
            }
            (Op::ScatterMul { .. }, _) => {
                // Zeros are counted, and left out of the product that each factor is divided out
                // of.
                let is_zero = updates.equal(&0)?;
                let (factors, zeros) =
                    (map(Op::Select, &[&is_zero, &1, updates])?, is_zero.astype(g.dtype())?);
                let product =
                    lookup.scatter(|axis| Op::ScatterMul { axis }, &x.mul(g)?, &factors)?;
                let has_no_other_zero =
                    lookup.take(&lookup.totals(x.shape(), &zeros)?)?.equal(&zeros)?;
                lookup.take(&product)?.div(&factors)?.masked(&has_no_other_zero)?
            }
            _ => {
                let stays = x.equal(z)?.astype(g.dtype())?;
                let wins = updates.equal(&lookup.take(z)?)?.astype(g.dtype())?;
                let share = g.div(&stays.add(&lookup.totals(x.shape(), &wins)?)?)?;
                if position == 0 { share.mul(&stays)? } else { lookup.take(&share)?.mul(&wins)? }
            }
        };
        partial.sum_to(self.operands[position].shape())
    }

    pub(super) fn of_dynamic_slice(&self, slice: &Op, total: &mut Option<Value>) -> Result<Array> {
        let g = self.cotangent();
        let (total, block) = match total.take().map(Array) {
            Some(total) => (total.clone(), self.at_starts(slice.clone(), &[&total], 1)?.add(g)?),
            None => (g.zeros_like(&self.operands[0])?, g.clone()),
        };
        self.at_starts(Op::DynamicUpdateSlice.in_place(), &[&total, &block], 1)
    }

    pub(super) fn of_dynamic_update(&self, position: usize) -> Result<Array> {
        let (g, update) = (self.cotangent(), &self.operands[1]);
        match position {
            0 => self.at_starts(Op::DynamicUpdateSlice.in_place(), &[g, &g.zeros_like(update)?], 2),
            _ => self.at_starts(Op::dynamic_slice(update.shape().to_vec()), &[g], 2),
        }
    }

    /// Work on some shards, and on this node's operands from the `first_start` on.
    fn at_starts(
        &self,
        work: impl IntoMapping,
        arrays: &[&Array],
        first_start: usize,
    ) -> Result<Array> {
        let operands = arrays.iter().copied().chain(&self.operands[first_start..]);
        let operands: Vec<_> = operands.map(|it| it as &dyn Operand).collect();
        Ok(arrays[0].on_shards(work.into_mapping(), &operands)?.remove(0))
    }

    /// Sorting by where each element came from puts it back.
    pub(super) fn of_sort(&self, op: &Op, position: usize) -> Result<Option<Array>> {
        let Some(g) = &self.cotangents[position] else { return Ok(None) };
        let (dimension, num_keys) = match *op {
            Op::Sort { dimension, num_keys } => (dimension, num_keys),
            Op::SortKeyVal { dimension } => (dimension, 1),
            _ => unreachable!("{op} is no sort"),
        };
        let positions = g
            .positions(g.shape(), resolve_axis(dimension, g.ndim()), None)?
            .broadcast_to(g.shape())?;
        let keys = self.operands[..num_keys].iter().chain([&positions]);
        let keys: Vec<_> = keys.map(|it| it as &dyn Operand).collect();
        let sources =
            g.on_shards(Op::Sort { dimension, num_keys }.into_mapping(), &keys)?.remove(num_keys);
        Ok(g.on_shards(Op::SortKeyVal { dimension }.into_mapping(), &[&sources, g])?.pop())
    }
}

/// Undoes `take_along_axis` of an array of `shape`: adds each value where its index says.
pub(super) fn along_axis(
    values: &Array,
    indices: &Array,
    axis: usize,
    shape: &[usize],
) -> Result<Array> {
    let size = shape.iter().product();
    let (dtype, len) = (position_dtype(size), Number::from(shape[axis]));
    let indices = map(Op::Remainder, &[&indices.astype(dtype)?, &len])?;
    if values.shape()[axis] == 1 {
        // With one index in each lane, as for a label, no lane need leave its tiles.
        let is_hit = values.positions(shape, axis, Some(dtype))?.equal(&indices)?;
        return values.masked(&is_hit)?.sum_to(shape);
    }
    let strides = row_major_strides(shape);
    let mut flat = indices.mul(&Number::from(strides[axis]))?;
    for other in other_axes(values, &[axis]) {
        flat = flat.add(
            &values.positions(shape, other, Some(dtype))?.mul(&Number::from(strides[other]))?,
        )?;
    }
    Lookup { indices: flat.broadcast_to(values.shape())?, axis: 0 }
        .totals(&[size], values)?
        .reshape(shape)
}

/// [`along_axis`], for the library's own rules.
pub(crate) fn put_along_axis(
    values: &Value,
    indices: &Value,
    axis: usize,
    like: &Value,
) -> Result<GlobalArray> {
    let [values, indices] = [values, indices].map(|it| Array(it.clone()));
    along_axis(&values, &indices, axis, like.ty().whole().shape()).map(|it| GlobalArray::of(it.0))
}
