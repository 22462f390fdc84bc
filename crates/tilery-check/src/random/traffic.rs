//! The cost of an exchange, worked out by listing every message. The model never lists them.

use std::collections::BTreeMap;

use tilery_ir::{Affine, Exchange, Piece, Spec, ValueType};
use tilery_machine::Profile;
use tilery_runtime::Value;
use tilery_tensor::{Result, ensure};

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
    let mut tiles = Flow::of(&between_tiles, 1, spec.num_tiles());
    if matches!(exchange, Exchange::Gather { copy: false, .. }) {
        tiles.kept.fill(0);
    }
    let host_bytes: u64 = over_link.iter().map(|message| message.bytes).sum();

    let expected = [tiles.received.iter().sum(), tiles.kept.iter().sum(), host_bytes];
    let actual = [profile.exchange_bytes(), profile.copied_bytes(), profile.host_bytes()];
    ensure!(
        actual == expected,
        Check,
        "the bytes exchanged, copied and sent over the host link are {actual:?}, \
         but the messages hold {expected:?}"
    );

    let rates = spec.rates();
    let mut clocks = vec![0; spec.num_tiles()];
    let on_link = rates.host_seconds + host_bytes as f64 / rates.host_bytes_per_second;
    for tile in over_link.iter().flat_map(|it| it.to.iter().chain([&it.from])).flatten() {
        clocks[*tile] = cycles(spec, on_link);
    }
    let chips = Flow::of(&between_tiles, spec.tiles_per_chip(), spec.chips());
    let start = tiles.members().map(|tile| clocks[tile]).max().unwrap_or(0);
    tiles.members().for_each(|tile| clocks[tile] = start + exchange_cycles(spec, &tiles, &chips));
    for (clock, &bytes) in clocks.iter_mut().zip(&tiles.kept).filter(|(_, bytes)| **bytes > 0) {
        *clock += rates.launch_cycles + bytes.div_ceil(rates.copy_bytes);
    }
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

fn exchange_cycles(spec: &Spec, tiles: &Flow, chips: &Flow) -> u64 {
    let rates = spec.rates();
    let hops = chips.members().last().zip(chips.members().next()).map(|(last, first)| last - first);
    let latency = hops.map_or(0.0, |hops| rates.link_seconds + hops as f64 * rates.hop_seconds);
    let between_chips = cycles(spec, chips.busiest() as f64 / rates.link_bytes_per_second);
    let on_chip = tiles.busiest().div_ceil(rates.exchange_bytes);
    rates.sync_cycles + cycles(spec, latency) + on_chip.max(between_chips)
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
    fn of(messages: &[Message], tiles_each: usize, count: usize) -> Self {
        let [mut sent, mut received, mut kept] = [(); 3].map(|()| vec![0; count]);
        for Message { from, to, bytes } in messages {
            let from = from.unwrap_or_default() / tiles_each;
            let to = to.iter().flatten().map(|tile| tile / tiles_each);
            if to.clone().any(|to| to != from) {
                sent[from] += bytes;
            }
            to.for_each(|to| *if to == from { &mut kept[to] } else { &mut received[to] } += bytes);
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

fn messages(exchange: &Exchange, operands: &[Value], result: &ValueType) -> Result<Vec<Message>> {
    let source = operands[0].ty();
    let rows: Vec<_> = match exchange {
        Exchange::Gather { rows, .. } => rows.iter().collect(),
        Exchange::Pick { choices, .. } => {
            let row = |choice: usize| {
                let number = operands[1 + choice].peek()?.number(0);
                Ok(number.map_or(0, |number| number.to_f64() as usize))
            };
            choices.iter().map(row).collect::<Result<_>>()?
        }
        Exchange::Replicate(tiles) => {
            let message = |shard| Message {
                from: end(source, shard),
                to: tiles.iter().map(Some).collect(),
                bytes: source.shard().nbytes() as u64,
            };
            return Ok((0..source.shard_count()).map(message).collect());
        }
        Exchange::Pieces { pieces, .. } => {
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
