//! What one exchange asks of each tile, each chip and the host link.

use std::sync::Arc;

use tilery_ir::{
    Exchange, Nest, NestAxis, NodeKind, Origin, Runs, Spec, Stride, Table, Tiles, ValueType,
};

use super::Load;
use super::listed::{Listed, distinct_rows};
use super::messages::{Fan, Message, Pattern, reached_shards};
use super::network::{Level, Usage};
use crate::Operation;

#[derive(Clone, Debug)]
pub(crate) struct Traffic {
    pub origin: Arc<Origin>,
    pub messages: Vec<Message>,
    pub tiles: Level,
    pub chips: Level,
    /// Bytes that stay on their tile, and are copied there.
    pub(super) copied: Load,
    pub host_bytes: u64,
    /// The tiles at the other end of the host's bytes, for each operand that has some.
    pub host_tiles: Vec<(usize, Tiles)>,
}

impl Traffic {
    /// The traffic of an exchange. `picked` has the rows of a [`Exchange::Pick`].
    pub fn of(spec: &Spec, operation: &Operation, picked: Option<&Runs>) -> Self {
        let Operation { kind, origin, operands, results } = operation;
        let NodeKind::Exchange(exchange) = kind else { unreachable!("{kind} has no traffic") };
        match exchange {
            Exchange::Gather { rows, tiles, copy } => {
                Self::of_gather(spec, origin, operands[0], rows, tiles, *copy)
            }
            Exchange::Pick { tiles, .. } => {
                let rows = picked.expect("a pick is priced once its rows are known");
                Self::of_gather(spec, origin, operands[0], rows, tiles, true)
            }
            Exchange::Replicate(_) => {
                let nest = replication(operands[0], results[0]);
                Self::of_nests(spec, origin, nest.map(|nest| (0, nest)), operands, results[0])
            }
            Exchange::Take { table, result, .. } => {
                Self::of_table(spec, origin, operands[0], table, result)
            }
            Exchange::Pieces { pieces, .. } => {
                let nests = operation.overlay().unwrap_or(pieces).iter().filter_map(|piece| {
                    Some((piece.operand, piece.nest(operands[piece.operand], results[0])?))
                });
                Self::of_nests(spec, origin, nests, operands, results[0])
            }
        }
    }

    pub fn with_host(origin: &Arc<Origin>, tiles: &Tiles, bytes: usize) -> Self {
        Self {
            host_bytes: bytes as u64,
            host_tiles: vec![(0, tiles.clone())],
            ..Self::none(origin)
        }
    }

    pub fn of_gather(
        spec: &Spec,
        origin: &Arc<Origin>,
        source: &ValueType,
        rows: &Runs,
        to: &Tiles,
        copy: bool,
    ) -> Self {
        let bytes = source.whole().row().nbytes();
        let Some(from) = source.tiles() else {
            let distinct = Tiles::union([&rows.clone().into()]).len();
            return Self::with_host(origin, to, distinct * bytes);
        };
        let pattern = Pattern::Rows { rows: rows.clone(), bytes: bytes as u64 };
        let message = Message { operand: 0, from: from.clone(), to: to.clone(), pattern };
        let mut traffic = Self::of_messages(spec, origin, vec![message]);
        if !copy {
            traffic.copied.clear();
        }
        traffic
    }

    /// Whether any tile has to wait for another, or for the host.
    pub fn needs_sync(&self) -> bool {
        self.host_bytes > 0 || !self.tiles.ports.received.is_empty()
    }

    fn none(origin: &Arc<Origin>) -> Self {
        Self {
            origin: origin.clone(),
            messages: Vec::new(),
            tiles: Level::default(),
            chips: Level::default(),
            copied: Load::new(),
            host_bytes: 0,
            host_tiles: Vec::new(),
        }
    }

    fn of_messages(spec: &Spec, origin: &Arc<Origin>, messages: Vec<Message>) -> Self {
        let Usage { tiles, chips, kept: copied } = Usage::of(spec, &messages);
        Self { messages, tiles, chips, copied, ..Self::none(origin) }
    }

    fn of_table(
        spec: &Spec,
        origin: &Arc<Origin>,
        source: &ValueType,
        table: &Arc<Table>,
        result: &ValueType,
    ) -> Self {
        let row = table.row_size(result);
        let Some(to) = result.tiles().filter(|_| row > 0 && table.end() > 0) else {
            return Self::none(origin);
        };
        let (rows_each, bytes) = (source.shard().size() / row, row * result.dtype().width());
        let listed = Listed { table: table.clone(), rows_each, bytes: bytes as u64 };
        let Some(from) = source.tiles() else {
            let reached = listed.written(to).filter(|&(_, bytes)| bytes > 0).map(|(tile, _)| tile);
            return Self::with_host(
                origin,
                &reached.collect::<Runs>().into(),
                distinct_rows(table) * bytes,
            );
        };
        let pattern = Pattern::Listed(listed);
        Self::of_messages(
            spec,
            origin,
            vec![Message { operand: 0, from: from.clone(), to: to.clone(), pattern }],
        )
    }

    fn of_nests(
        spec: &Spec,
        origin: &Arc<Origin>,
        nests: impl IntoIterator<Item = (usize, Nest)>,
        operands: &[&ValueType],
        result: &ValueType,
    ) -> Self {
        let width = result.dtype().width();
        let (mut messages, mut host_bytes, mut host_tiles) = (Vec::new(), 0u64, Vec::new());
        for (operand, nest) in nests {
            let (tiles, end): (_, fn(Stride, Stride) -> Stride) =
                match (operands[operand].tiles(), result.tiles()) {
                    (Some(from), Some(to)) => {
                        let pattern = Pattern::Fan(Fan::new(&nest, width as u64));
                        messages.push(Message {
                            operand,
                            from: from.clone(),
                            to: to.clone(),
                            pattern,
                        });
                        continue;
                    }
                    (Some(from), None) => (from, |from, _| from),
                    (None, Some(to)) => (to, |_, to| to),
                    (None, None) => continue,
                };
            // Like a multicast, data that goes to several places crosses the link once.
            let moving = nest.axes.iter().filter(|axis| axis.from != Stride::default());
            let bytes = moving.map(|axis| axis.len).product::<usize>() * width;
            host_bytes = host_bytes.saturating_add(bytes as u64);
            let steps = nest.axes.iter().map(|axis| (axis.len, end(axis.from, axis.to).shard));
            let reached = reached_shards(end(nest.from, nest.to).shard, steps);
            host_tiles.push((operand, tiles.select(&reached)));
        }
        Self { host_bytes, host_tiles, ..Self::of_messages(spec, origin, messages) }
    }
}

/// Every element of every shard of `source`, to every shard of `result`.
fn replication(source: &ValueType, result: &ValueType) -> Option<Nest> {
    let (zero, size) = (Stride::default(), source.shard().size());
    let (next_shard, next_element) = (Stride { shard: 1, ..zero }, Stride { element: 1, ..zero });
    let axes = [
        NestAxis { len: result.shard_count(), from: zero, to: next_shard },
        NestAxis {
            len: source.shard_count(),
            from: next_shard,
            to: Stride { element: size as isize, ..zero },
        },
        NestAxis { len: size, from: next_element, to: next_element },
    ];
    (result.whole().size() > 0).then(|| Nest {
        from: zero,
        to: zero,
        axes: axes.into_iter().collect(),
    })
}
