//! Exchanges by a table, and sums that are made of them.
//!
//! An exchange can't add. So the terms of a sum are brought side by side, a few at a time, and added
//! up. Each such *round* leaves fewer terms, until every sum has one.

use std::sync::Arc;

use tilery_ir::op::Op;
use tilery_ir::{Exchange, NodeKind, Table, Tiles, ValueType};
use tilery_runtime::{TileShardedArray, Value};
use tilery_tensor::{Number, Result, TensorType, check_interrupt};

/// The rows of `source` that `table` lists, each of shape `row`. Axis 0 of the table runs over
/// `tiles`.
pub fn take_rows(
    source: &Value,
    table: &Arc<Table>,
    row: &[usize],
    tiles: &Tiles,
    fill: Number,
) -> Result<TileShardedArray> {
    let shape = [table.tensor().shape(), row].concat();
    let result = ValueType::split(&TensorType::new(source.ty().dtype(), shape)?, tiles.clone())?;
    let exchange = NodeKind::Exchange(Exchange::Take { result, table: table.clone(), fill });
    let mut taken =
        source.device().call("tile_take", |call| call.apply(exchange, &[source.into()]))?;
    Ok(TileShardedArray::from_value(taken.remove(0)))
}

/// A row of a source, and the sum that it belongs to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term {
    /// The number of the sum.
    pub sum: u32,
    /// The number of the row.
    pub row: u32,
}

/// The terms that a table's derivative adds up: each entry belongs to the row that it read.
pub fn terms_by_origin(table: &Table) -> Result<Vec<Term>> {
    Table::check_rows(table.origins().len())?;
    let entries = table.origins().iter().zip(0..).filter(|(origin, _)| **origin != Table::FILLED);
    Ok(entries.map(|(&sum, row)| Term { sum, row }).collect())
}

/// How to compute some sums of rows, in the order of the rows.
pub struct Summation {
    /// Each has the shape `[shards, groups, terms]`, and a group's terms are added up.
    rounds: Vec<Arc<Table>>,
}

impl Summation {
    /// The rounds add at most `fan_in` terms at a time, dealt evenly over `workers` shards. The last
    /// leaves `shape[1]` sums on each of `shape[0]` shards.
    pub fn new(
        mut terms: Vec<Term>,
        shape: [usize; 2],
        workers: usize,
        fan_in: usize,
    ) -> Result<Self> {
        terms.sort_unstable();
        let (mut rounds, sums) = (Vec::new(), shape[0] * shape[1]);
        loop {
            check_interrupt()?;
            let of_each_sum = || terms.chunk_by(|a, b| a.sum == b.sum);
            let longest = of_each_sum().map(<[_]>::len).max().unwrap_or(1);
            // The last round pads every sum, so it is only wide if most sums have terms.
            if longest == 1 || (longest <= fan_in && longest * sums <= fan_in * terms.len()) {
                let groups = of_each_sum().map(|terms| (terms[0].sum as usize, terms));
                rounds.push(round([shape[0], shape[1], longest], groups)?);
                return Ok(Self { rounds });
            }
            let width = longest.min(fan_in);
            let groups: Vec<_> = of_each_sum().flat_map(|terms| terms.chunks(width)).collect();
            let shape = [workers, groups.len().div_ceil(workers), width];
            rounds.push(round(shape, groups.iter().copied().enumerate())?);
            terms = groups.iter().zip(0..).map(|(group, row)| Term { row, ..group[0] }).collect();
        }
    }

    /// The table of each round.
    pub fn rounds(&self) -> &[Arc<Table>] {
        &self.rounds
    }

    /// The sums of rows of shape `row`, on `tiles`. The workers are the shards of `x`.
    pub fn run(
        &self,
        x: &TileShardedArray,
        row: &[usize],
        tiles: &Tiles,
    ) -> Result<TileShardedArray> {
        self.rounds.iter().enumerate().try_fold(x.clone(), |partial, (number, table)| {
            let onto = if number + 1 == self.rounds.len() { tiles } else { x.tiles() };
            let groups = take_rows(partial.as_value(), table, row, onto, 0.into())?;
            match groups.tile_shape()[..2] {
                [count, 1] => groups.tile_reshape([&[count], row].concat()),
                _ => x.device().tile_map(Op::ReduceSum { axes: vec![1] }, groups),
            }
        })
    }
}

/// A table whose last axis holds one group, given each group's place and terms.
fn round<'a>(
    shape: [usize; 3],
    groups: impl Iterator<Item = (usize, &'a [Term])>,
) -> Result<Arc<Table>> {
    Table::build(&shape, |origins| {
        for (place, terms) in groups {
            for (origin, term) in origins[place * shape[2]..].iter_mut().zip(terms) {
                *origin = term.row;
            }
        }
        Ok(())
    })
}
