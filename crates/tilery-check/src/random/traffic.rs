//! The cost of an exchange, worked out by listing every message. The model never lists them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tilery_ir::{Affine, Exchange, NodeKind, Origin, Piece, Runs, Spec, Table, ValueType};
use tilery_machine::{Operation, Profile, link_loads};
use tilery_runtime::Value;
use tilery_tensor::{Result, SourceLine, ensure};

use super::walk::Walker;

/// A tile, or `None` for the host.
type End = Option<usize>;

/// Bytes that leave one place once, and arrive at each of several.
struct Message {
    from: End,
    to: Vec<End>,
    bytes: u64,
}

/// Fails unless `profile`, of this exchange alone, has the bytes and clocks of its messages.
pub(super) fn check(
    spec: &Spec,
    exchange: &Exchange,
    operands: &[Value],
    result: &ValueType,
    profile: &Profile,
) -> Result<()> {
    let mut messages = messages(exchange, operands, result)?;
    messages.retain(|message| message.bytes > 0 && !message.to.is_empty());
    let (over_link, between_tiles): (Vec<_>, Vec<_>) =
        messages.into_iter().partition(|it| it.from.is_none() || it.to[0].is_none());
    let mut tiles = Flow::of(spec, &between_tiles, false);
    if matches!(exchange, Exchange::Gather { copy: false, .. }) {
        tiles.kept.fill(0);
    }
    let host_bytes: u64 = over_link.iter().map(|message| message.bytes).sum();
    let chips = Flow::of(spec, &between_tiles, true);

    // An overlay writes into its first operand. That is still in use here, so it is copied first.
    let mut copied_first = vec![0; spec.num_tiles()];
    if exchange.overlay_of(Some(operands[0].ty())).is_some() {
        let bytes = result.shard().nbytes() as u64;
        result.require_tiles()?.iter().for_each(|tile| copied_first[tile] += bytes);
    }

    let [exchanged, kept, first, linked] =
        [&tiles.received, &tiles.kept, &copied_first, &chips.received]
            .map(|it| it.iter().sum::<u64>());
    let expected = [exchanged, kept + first, linked, host_bytes];
    let actual = [
        profile.exchange_bytes(),
        profile.copied_bytes(),
        profile.link_bytes(),
        profile.host_bytes(),
    ];
    ensure!(
        actual == expected,
        Check,
        "the bytes exchanged, copied, sent between chips and to the host are {actual:?}, \
         but the messages hold {expected:?}"
    );

    let walkers = walk(spec, &between_tiles);
    let (expected, actual) =
        (walkers.each_ref().map(Walker::loads), modelled_loads(spec, exchange, operands, result)?);
    ensure!(
        actual == expected,
        Check,
        "the links carry {actual:?}, but the routes put {expected:?} on them"
    );

    let rates = spec.rates();
    let copying = |bytes: u64| match bytes {
        0 => 0,
        _ => rates.launch_cycles + bytes.div_ceil(rates.copy_bytes),
    };
    let mut clocks: Vec<_> = copied_first.into_iter().map(copying).collect();
    let on_link = rates.host_seconds + host_bytes as f64 / rates.host_bytes_per_second;
    let with_host = over_link.iter().flat_map(|it| it.to.iter().chain([&it.from])).flatten();
    let ready = with_host.clone().map(|&tile| clocks[tile]).max().unwrap_or(0);
    with_host.for_each(|&tile| clocks[tile] = ready + cycles(spec, on_link));
    let start = tiles.members().map(|tile| clocks[tile]).max().unwrap_or(0);
    let end = start + exchange_cycles(spec, [&tiles, &chips], &walkers);
    tiles.members().for_each(|tile| clocks[tile] = end);
    clocks.iter_mut().zip(&tiles.kept).for_each(|(clock, &bytes)| *clock += copying(bytes));
    ensure!(
        profile.tile_cycles() == clocks,
        Check,
        "the tiles take {:?} cycles, but sending {:?} bytes and receiving {:?} takes {clocks:?}",
        profile.tile_cycles(),
        tiles.sent,
        tiles.received
    );
    Ok(())
}

/// The networks within chips, and the one between them, once they have carried the messages.
fn walk(spec: &Spec, messages: &[Message]) -> [Walker; 2] {
    let size = spec.tiles_per_chip();
    let (mut within, mut between) =
        (Walker::new(spec, "tile", size), Walker::new(spec, "chip", spec.chips()));
    for Message { from, to, bytes } in messages {
        let (from, to) = (from.unwrap_or_default(), to.iter().flatten());
        let neighbours = to.clone().filter(|&tile| tile / size == from / size);
        within.send(from / size, from % size, neighbours.map(|tile| tile % size), *bytes);
        between.send(0, from / size, to.map(|tile| tile / size), *bytes);
    }
    [within, between]
}

fn modelled_loads(
    spec: &Spec,
    exchange: &Exchange,
    operands: &[Value],
    result: &ValueType,
) -> Result<[Vec<u64>; 2]> {
    let origin = Origin { operation: String::new(), line: SourceLine::caller(), scope: None };
    let operation = Operation {
        kind: &NodeKind::Exchange(exchange.clone()),
        origin: &Arc::new(origin),
        operands: operands.iter().map(Value::ty).collect(),
        results: [result].into_iter().collect(),
    };
    let picked: Runs = gathered_rows(exchange, operands)?.into_iter().collect();
    let mut loads = link_loads(spec, &operation, Some(&picked));
    loads.iter_mut().for_each(|level| level.sort_unstable());
    Ok(loads)
}

fn exchange_cycles(
    spec: &Spec,
    [tiles, chips]: [&Flow; 2],
    [within, between]: &[Walker; 2],
) -> u64 {
    let (rates, networks) = (spec.rates(), within.networks());
    let busiest_link = |walker: &Walker| walker.loads().pop().unwrap_or(0);
    let latencies = [
        within.longest_route as u64 * rates.tile_hop_cycles,
        match chips.busiest() {
            0 => 0,
            _ => cycles(
                spec,
                rates.link_seconds + between.longest_route.max(1) as f64 * rates.hop_seconds,
            ),
        },
    ];
    let transfers = [
        tiles.busiest().div_ceil(rates.exchange_bytes * networks),
        busiest_link(within).div_ceil(rates.tile_link_bytes * networks),
        cycles(
            spec,
            chips.busiest() as f64 / rates.chip_ports as f64 / rates.link_bytes_per_second,
        ),
        cycles(spec, busiest_link(between) as f64 / rates.link_bytes_per_second),
    ];
    rates.sync_cycles
        + latencies.into_iter().fold(0, u64::max)
        + transfers.into_iter().fold(0, u64::max)
}

fn cycles(spec: &Spec, seconds: f64) -> u64 {
    (seconds * spec.rates().clock_hz).round() as u64
}

/// The bytes that leave, reach and stay in each tile, or each chip.
struct Flow {
    sent: Vec<u64>,
    received: Vec<u64>,
    kept: Vec<u64>,
}

impl Flow {
    /// A tile gets a multicast for each of its shards, and a chip gets it once.
    fn of(spec: &Spec, messages: &[Message], are_chips: bool) -> Self {
        let tiles_each = if are_chips { spec.tiles_per_chip() } else { 1 };
        let count = spec.num_tiles() / tiles_each;
        let [mut sent, mut received, mut kept] = [(); 3].map(|()| vec![0; count]);
        for Message { from, to, bytes } in messages {
            let from = from.unwrap_or_default() / tiles_each;
            let mut to: Vec<_> = to.iter().flatten().map(|tile| tile / tiles_each).collect();
            if are_chips {
                to = BTreeSet::from_iter(to).into_iter().collect();
            }
            if to.iter().any(|&to| to != from) {
                sent[from] += bytes;
            }
            to.into_iter().for_each(|to| {
                *if to == from { &mut kept[to] } else { &mut received[to] } += bytes
            });
        }
        Self { sent, received, kept }
    }

    fn members(&self) -> impl Iterator<Item = usize> {
        (0..self.sent.len()).filter(|&at| self.sent[at] + self.received[at] > 0)
    }

    fn busiest(&self) -> u64 {
        self.sent.iter().chain(&self.received).copied().max().unwrap_or(0)
    }
}

fn end(ty: &ValueType, row: usize) -> End {
    ty.tiles()?.get(row)
}

/// The row that each shard of the result gets, if the exchange is a gather or a pick.
fn gathered_rows(exchange: &Exchange, operands: &[Value]) -> Result<Vec<usize>> {
    let chosen = |choice: usize| {
        let number = operands[1 + choice].peek()?.number(0);
        Ok(number.map_or(0, |number| number.to_f64() as usize))
    };
    match exchange {
        Exchange::Gather { rows, .. } => Ok(rows.iter().collect()),
        Exchange::Pick { choices, .. } => choices.iter().map(chosen).collect(),
        Exchange::Replicate(_) | Exchange::Take { .. } | Exchange::Pieces { .. } => Ok(Vec::new()),
    }
}

fn messages(exchange: &Exchange, operands: &[Value], result: &ValueType) -> Result<Vec<Message>> {
    let source = operands[0].ty();
    let rows = match exchange {
        Exchange::Gather { .. } | Exchange::Pick { .. } => gathered_rows(exchange, operands)?,
        Exchange::Replicate(tiles) => {
            let message = |shard| Message {
                from: end(source, shard),
                to: tiles.iter().map(Some).collect(),
                bytes: source.shard().nbytes() as u64,
            };
            return Ok((0..source.shard_count()).map(message).collect());
        }
        Exchange::Take { table, .. } => return Ok(of_table(table, source, result)),
        Exchange::Pieces { pieces, .. } => {
            let pieces = exchange.overlay_of(Some(source)).unwrap_or(pieces);
            let each = pieces.iter().flat_map(|it| of_piece(it, operands[it.operand].ty(), result));
            return Ok(each.collect());
        }
    };
    let message = |row| {
        let shards = (0..rows.len()).filter(|&shard| rows[shard] == row);
        let to = shards.map(|shard| end(result, shard)).collect();
        Message { from: end(source, row), to, bytes: result.shard().nbytes() as u64 }
    };
    Ok((0..source.whole().shape()[0]).map(message).collect())
}

/// One message for each row that is read. A tile that wants it again copies the one that it got.
fn of_table(table: &Table, source: &ValueType, result: &ValueType) -> Vec<Message> {
    let (row, mut readers) = (table.row_size(result), BTreeMap::<_, Vec<_>>::new());
    for (entry, &origin) in table.origins().iter().enumerate() {
        if origin != Table::FILLED && row > 0 {
            readers
                .entry(origin as usize)
                .or_default()
                .push(end(result, entry * row / result.shard().size()));
        }
    }
    let (bytes, mut messages) = ((row * result.dtype().width()) as u64, Vec::new());
    for (origin, readers) in readers {
        let (from, mut to) = (end(source, origin * row / source.shard().size()), Vec::new());
        for reader in readers {
            match to.contains(&reader) && from.is_some() {
                true => messages.push(Message { from: reader, to: vec![reader], bytes }),
                false => to.push(reader),
            }
        }
        messages.push(Message { from, to, bytes });
    }
    messages
}

/// One message for each element. Variables that don't move the source make it a multicast.
fn of_piece(piece: &Piece, source: &ValueType, result: &ValueType) -> Vec<Message> {
    let points = piece.extents.iter().fold(vec![Vec::new()], |points, &extent| {
        let longer = |point: Vec<usize>| (0..extent).map(move |at| [&point[..], &[at]].concat());
        points.into_iter().flat_map(longer).collect()
    });
    let mut messages = BTreeMap::new();
    for point in points {
        let row = |coordinates: &[Affine]| {
            coordinates.first().map_or(0, |first| {
                let terms = point.iter().enumerate().map(|(it, &at)| first.step(it) * at as i64);
                (first.offset + terms.sum::<i64>()) as usize
            })
        };
        let moves_source = |&(variable, _): &(usize, _)| {
            piece.from.iter().any(|coordinate| coordinate.step(variable) != 0)
        };
        let key: Vec<_> = point.iter().copied().enumerate().filter(moves_source).collect();
        let (from, bytes) = (end(source, row(&piece.from)), result.dtype().width() as u64);
        let message = messages.entry(key).or_insert(Message { from, to: Vec::new(), bytes });
        message.to.push(end(result, row(&piece.to)));
    }
    messages.into_values().collect()
}
