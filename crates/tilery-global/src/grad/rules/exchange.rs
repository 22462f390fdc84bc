//! Views and exchanges of whole shards.
//!
//! An exchange can't add. So where a shard was sent to several tiles, their cotangents are summed
//! in pairs, and the sum is sent back.

use std::collections::BTreeMap;

use tilery_collectives::{select, send, sum_teams};
use tilery_ir::op::Op;
use tilery_ir::{Exchange, IntoMapping, Run, Runs, ValueType, View};
use tilery_runtime::{Call, TileShardedArray, Value};
use tilery_tensor::{IntoTensor, Result};

use super::Step;
use super::global::add_slice;
use crate::grad::array::Array;
use crate::grad::cotangent::conformed;
use crate::{AsGlobal, GlobalArray};

impl Step {
    pub(super) fn of_view(&self, view: &View, position: usize) -> Result<Array> {
        let (g, x) = (self.cotangent(), &self.operands[position]);
        match view {
            View::Reshape(_) => g.reshape(x.shape()),
            View::Concatenate => {
                let start =
                    self.operands[..position].iter().map(|it| it.0.ty().shard_count()).sum();
                select(&shards(g), start..start + x.0.ty().shard_count()).map(array)
            }
            View::Slice { shards, window, .. } => {
                let runs: Vec<_> = window.iter().cloned().map(Run::from).collect();
                let lens: Vec<_> = runs.iter().map(|run| run.len).collect();
                ungathered(
                    &g.reshape(&lens)?.unslice(&runs, x.shape())?,
                    &(*shards).into(),
                    x.0.ty(),
                )
            }
        }
    }

    pub(super) fn of_exchange(
        &self,
        call: &Call,
        exchange: &Exchange,
        position: usize,
        total: &mut Option<Value>,
    ) -> Result<Option<Array>> {
        let (g, source) = (self.cotangent(), self.operands[position].0.ty());
        let partial = match exchange {
            Exchange::Gather { rows, .. } => ungathered(g, rows, source)?,
            Exchange::Replicate(tiles) => {
                let total = sum_teams(&shards(g), vec![(0..tiles.len()).collect()])?;
                Array::from(total.array()).reshape(g.shape())?
            }
            Exchange::Pick { choices, .. } => {
                let (picks, sums) = sums_by_row(g, choices)?;
                let total = total.take().map_or_else(|| conformed(call, None, source), Ok)?;
                let add = |total: GlobalArray, (at, pick): (usize, usize)| {
                    let row = GlobalArray::of(self.operands[1 + pick].0.clone());
                    add_slice(&total, &sums.array().narrow(0, at..at + 1)?, &row, 0)
                };
                picks.into_iter().enumerate().try_fold(GlobalArray::of(total), add)?.into()
            }
            Exchange::Take { table, .. } if table.end() == 0 => return Ok(None),
            Exchange::Take { table, .. } => super::table::untaken(g, table, source)?,
            Exchange::Pieces { pieces, .. } => return self.of_pieces(call, pieces, position),
        };
        Ok(Some(partial))
    }
}

fn shards(x: &Array) -> TileShardedArray {
    TileShardedArray::from_value(x.0.clone())
}

fn array(x: TileShardedArray) -> Array {
    Array(x.as_value().clone())
}

/// The distinct `rows` in order, and for each the sum of the shards that have it.
fn sums_by_row(g: &Array, rows: &Runs) -> Result<(Vec<usize>, TileShardedArray)> {
    let mut teams = BTreeMap::<_, Vec<_>>::new();
    rows.iter().enumerate().for_each(|(shard, row)| teams.entry(row).or_default().push(shard));
    let (rows, teams) = teams.into_iter().unzip();
    Ok((rows, sum_teams(&shards(g), teams)?))
}

/// The cotangent of `source`, if shard `i` of the result was its row `rows[i]`.
fn ungathered(g: &Array, rows: &Runs, source: &ValueType) -> Result<Array> {
    let ((read, sums), count) = (sums_by_row(g, rows)?, source.whole().shape()[0]);
    let device = g.0.device();
    let Some(tiles) = source.tiles() else {
        let sums = Array::from(sums.array());
        if read.len() == count {
            return Ok(sums);
        }
        let read: Vec<_> = read.into_iter().map(|row| row as i64).collect();
        let (zeros, read) = (
            sums.full(source.whole().shape(), 0, g.dtype())?,
            Value::host(device, read.into_tensor()?),
        );
        return sums.run(Op::scatter(), &[&zeros, &Array(read), &sums]);
    };
    let returned = send(&sums, 0..read.len(), tiles.select(&read.iter().copied().collect()))?;
    if read.len() == count {
        return Ok(array(returned));
    }
    let unread: Runs = (0..count).filter(|row| read.binary_search(row).is_err()).collect();
    let zeros = device
        .tile_map(Op::full(g.shape().to_vec(), 0, g.dtype()).on(tiles.select(&unread)), ())?;
    let order = (0..count)
        .map(|row| read.binary_search(&row).unwrap_or_else(|before| read.len() + row - before));
    select(&TileShardedArray::concatenate([&returned, &zeros])?, order).map(array)
}
