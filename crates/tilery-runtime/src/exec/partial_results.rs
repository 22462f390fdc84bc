//! Merges partial results before the exchange that would bring them together.
//!
//! The chip deals each tile a share of every partial result of a *team* of neighbouring tiles, and
//! then reduces the shares. The host reduces each team's whole shards, in the same order and while
//! they are in cache, and has only the totals to deal out.

use std::sync::Arc;

use tilery_ir::op::{Op, resolve_axis};
use tilery_ir::{Exchange, NodeKind, Piece, Run, Spec, ValueType};
use tilery_kernels::RowTotals;
use tilery_machine::Operation;
use tilery_tensor::Number;

use super::action::Item;

/// What takes the place of an exchange and the reduction that reads it.
pub(super) struct EarlyMerge {
    kernel: Arc<RowTotals>,
    /// A shard for each team.
    totals: ValueType,
    /// From the totals to the reduction's result.
    dealing: NodeKind,
}

impl EarlyMerge {
    pub fn new(spec: &Spec, exchange: &Operation, reduction: &Operation) -> Option<Self> {
        let (
            NodeKind::Exchange(Exchange::Pieces { pieces, fill, .. }),
            [source],
            [stack],
            [result],
        ) = (
            exchange.kind,
            &exchange.operands[..],
            &reduction.operands[..],
            &reduction.results[..],
        )
        else {
            return None;
        };
        let (op, axes) = combining(reduction.kind.op()?)?;
        let (team @ 2.., rank) = (*stack.shard().shape().first()?, stack.shard().ndim()) else {
            return None;
        };
        let keeps_fill = matches!(op, Op::Max | Op::Min) && !fill.to_f64().is_nan()
            || op == Op::Add && *fill == Number::Int(0);
        let suits = matches!(*axes, [axis] if resolve_axis(axis, rank) == 0)
            && keeps_fill
            && !spec.flush_denormals()
            && source.shard_count().is_multiple_of(team)
            && source.whole().size() > 0;
        let kernel = RowTotals::new(&op, result.dtype(), team, result.shard().size() == 1);
        let kernel = kernel.filter(|_| suits && result.shard().size() > 0)?;

        let leaders = Run { first: 0, step: team as isize, len: source.shard_count() / team };
        let tiles = source.tiles()?.select(&leaders.into());
        let pieces =
            pieces.iter().map(|piece| between_totals(piece, team)).collect::<Option<_>>()?;
        Some(Self {
            kernel: kernel.into(),
            totals: ValueType::sharded(source.shard().clone(), tiles).ok()?,
            dealing: NodeKind::Exchange(Exchange::Pieces {
                result: (*result).clone(),
                pieces,
                fill: *fill,
            }),
        })
    }

    /// The merging of each team's shards, and the dealing of the totals.
    pub fn items<'a>(&'a self, mut exchange: Item<'a>, mut reduction: Item<'a>) -> [Item<'a>; 2] {
        use std::mem::{replace, swap};
        // They change places, and the totals take the slot of what the exchange would have made.
        swap(&mut exchange.operands, &mut reduction.operands);
        swap(&mut exchange.results, &mut reduction.results);
        reduction.operation.operands[0] =
            replace(&mut exchange.operation.operands[0], &self.totals);
        exchange.operation.results[0] = replace(&mut reduction.operation.results[0], &self.totals);
        (exchange.operation.kind, reduction.team) = (&self.dealing, Some(&self.kernel));
        [reduction, exchange]
    }
}

/// The element-wise op that a reduction repeats, and its axes.
fn combining(reduction: &Op) -> Option<(Op, &[isize])> {
    match reduction {
        Op::ReduceSum { axes } => Some((Op::Add, axes)),
        Op::ReduceMax { axes } => Some((Op::Max, axes)),
        Op::ReduceMin { axes } => Some((Op::Min, axes)),
        _ => None,
    }
}

/// The piece that deals out totals, if this one stacks the same elements of a whole team.
fn between_totals(piece: &Piece, team: usize) -> Option<Piece> {
    let mut piece = piece.clone();
    let row = piece.to.remove(1);
    let mut variables = (0..piece.extents.len()).filter(|&it| piece.extents[it] > 1);
    let member = variables.clone().find(|&it| row.step(it) != 0)?;
    let (sender, others) = (&piece.from[0], piece.from[1..].iter().chain(&piece.to));
    let is_whole_teams = |shards: i64| shards % team as i64 == 0;
    let stacks_a_team = (piece.extents[member], row.offset, row.step(member), sender.step(member))
        == (team, 0, 1, 1)
        && others.into_iter().all(|coordinate| coordinate.step(member) == 0)
        && is_whole_teams(sender.offset)
        && variables
            .all(|it| it == member || (row.step(it) == 0 && is_whole_teams(sender.step(it))));
    piece.extents[member] = 1;
    piece.from[0].offset /= team as i64;
    piece.from[0].steps.iter_mut().for_each(|step| *step /= team as i64);
    stacks_a_team.then_some(piece)
}
