//! From a version 1 document to a profile. Every position and size is checked before it is used.

use std::ops::Range;
use std::sync::Arc;

use tilery_ir::{Flops, MAX_TILES, Origin};
use tilery_machine::history::{self, Activity, History, Sums, Times};
use tilery_machine::{Detail, Figures, OpCost, Profile};
use tilery_tensor::{Result, SourceLine, check_host_memory, ensure};

use super::v1;

/// The lists in a profile that have a number for each tile.
const SERIES: usize = 8;
/// In one exchange. Tilery writes far fewer.
const MOST_PAIRS: usize = 1 << 20;

/// The lengths of the lists that a document's positions refer to.
struct Reader {
    tiles: usize,
    ops: usize,
    routes: usize,
}

pub(super) fn profile(document: v1::Document) -> Result<Profile> {
    let v1::Document { device, tiles, ops, timeline, routes, memory, values, .. } = document;
    ensure!(
        (1..=MAX_TILES).contains(&device.tiles),
        File,
        "`device.tiles` is {}, not 1 to {MAX_TILES}",
        device.tiles
    );
    ensure!(
        device.chips > 0 && device.tiles % device.chips == 0,
        File,
        "{} tiles can't lie on {} chips",
        device.tiles,
        device.chips
    );
    ensure!(device.clock_hz >= 1.0, File, "`device.clock_hz` is {}", device.clock_hz);
    ensure!(device.tile_bytes > 0, File, "`device.tile_bytes` is 0");
    check_host_memory(size_of::<[u64; SERIES]>() * device.tiles)?;

    let reader = Reader { tiles: device.tiles, ops: ops.len(), routes: routes.len() };
    let figures = Figures {
        device: device.name,
        chips: device.chips,
        tile_bytes: device.tile_bytes,
        clock_hz: device.clock_hz,
        sync_cycles: device.sync_cycles,
        device_cycles: document.device_cycles,
        supersteps: document.supersteps,
        flops: Flops { f16: document.flops[0], other: document.flops[1] },
        peak_flops: device.peak_flops,
        copy_cycles: document.copy_cycles,
        tile_cycles: reader.series("tiles.cycles", &tiles.cycles)?,
        compute_cycles: reader.series("tiles.compute_cycles", &tiles.compute_cycles)?,
        exchange_cycles: reader.series("tiles.exchange_cycles", &tiles.exchange_cycles)?,
        host_cycles: reader.series("tiles.host_cycles", &tiles.host_cycles)?,
        sent_bytes: reader.series("tiles.sent_bytes", &tiles.sent_bytes)?,
        received_bytes: reader.series("tiles.received_bytes", &tiles.received_bytes)?,
        peak_bytes: reader.series("tiles.peak_bytes", &tiles.peak_bytes)?,
        ops: ops.into_iter().map(op).collect(),
        assumptions: document.assumptions,
    };
    let mut events = Vec::new();
    for (position, event) in timeline.into_iter().enumerate() {
        let event = reader.event(event, &events);
        events.push(event.map_err(|error| error.context(format!("`timeline[{position}]`")))?);
    }
    let routes = all(routes, |it| it.map(|it| reader.routes(it)).transpose());
    let values = values.map(|it| reader.values(it)).transpose();
    let history = History {
        events,
        routes: routes.map_err(|error| error.context("`routes`"))?,
        memory: reader.memory(memory).map_err(|error| error.context("`memory`"))?,
        values: values.map_err(|error| error.context("`values`"))?,
        networks: all(document.networks, |it| reader.network(it))
            .map_err(|error| error.context("`networks`"))?,
        critical_path: all(document.critical_path, |(op, cycles, tiles)| {
            Ok(history::Wait { op: position("op", op, reader.ops)?, cycles, tiles })
        })
        .map_err(|error| error.context("`critical_path`"))?,
        sources: Some(
            document
                .sources
                .into_iter()
                .map(|v1::Source { file, lines }| history::Source { file, lines })
                .collect(),
        ),
    };
    Ok(Profile::new(figures, || history))
}

fn all<A, B>(items: Vec<A>, convert: impl FnMut(A) -> Result<B>) -> Result<Vec<B>> {
    items.into_iter().map(convert).collect()
}

fn position(what: &str, position: usize, count: usize) -> Result<usize> {
    ensure!(position < count, File, "there is no {what} {position}, only {count}");
    Ok(position)
}

fn ascending<const N: usize>(what: &str, numbers: [u64; N]) -> Result<[u64; N]> {
    ensure!(numbers.is_sorted(), File, "the {what} {numbers:?} go backwards");
    Ok(numbers)
}

fn op(op: v1::Op) -> OpCost {
    let (line, scope) = (SourceLine::new(op.file, op.line), op.scope.map(Into::into));
    let mut cost = OpCost::once(&Arc::new(Origin { operation: op.operation, line, scope }));
    (cost.calls, cost.cycles, cost.guessed) = (op.calls, op.cycles, op.guessed);
    (cost.exchange_bytes, cost.host_bytes) = (op.exchange_bytes, op.host_bytes);
    (cost.copied_bytes, cost.forced_bytes) = (op.copied_bytes, op.forced_bytes);
    let parts =
        op.parts.unwrap_or(v1::CycleParts::implied(op.cycles, op.guessed, op.exchange_bytes));
    (cost.measured_cycles, cost.assumed_cycles) = (parts.measured, parts.assumed);
    (cost.exchange_cycles, cost.lacks_estimate) = (parts.exchange, parts.lacks_estimate);
    (cost.link_bytes, cost.software_cycles) = (op.link_bytes, op.software_cycles);
    cost.detail = Detail {
        flops: Flops { f16: op.flops[0], other: op.flops[1] },
        sent_bytes: op.sent_bytes,
        host_cycles: op.host_cycles,
        link_cycles: op.link_cycles,
        forced_cycles: op.forced_cycles,
        launch_cycles: op.launch_cycles,
        padding_cycles: op.padding_cycles,
        repeated_cycles: op.repeated_cycles,
    };
    cost
}

impl Reader {
    fn series(&self, key: &str, series: &v1::Series) -> Result<Vec<u64>> {
        let runs = series.iter().map(|entry| match *entry {
            v1::Entry::One(number) => (number, 1),
            v1::Entry::Many(number, count) => (number, count),
        });
        let count = runs.clone().fold(0, |sum: usize, (_, count)| sum.saturating_add(count));
        ensure!(count == self.tiles, File, "`{key}` covers {count} tiles, not {}", self.tiles);
        Ok(runs.flat_map(|(number, count)| std::iter::repeat_n(number, count)).collect())
    }

    fn range(&self, first: usize, end: usize) -> Result<Range<usize>> {
        ensure!(
            first < end && end <= self.tiles,
            File,
            "{first}..{end} is no range of the {} tiles",
            self.tiles
        );
        Ok(first..end)
    }

    fn event(&self, event: v1::Event, earlier: &[history::Event]) -> Result<history::Event> {
        let (activity, phase) = match event {
            v1::Event::Compute(phase) => (Activity::Compute, phase),
            v1::Event::Copy(phase) => (Activity::Copy, phase),
            v1::Event::Barrier(phase) => (Activity::Barrier, phase),
            v1::Event::Exchange(phase) => (Activity::Exchange, phase),
            v1::Event::Host(phase) => (Activity::Host, phase),
            v1::Event::Stretch(it) => {
                return self.stretch(it, earlier).map(history::Event::Stretch);
            }
        };
        ensure!(!phase.parts.is_empty() && !phase.spans.is_empty(), File, "it is empty");
        let parts = all(phase.parts, |v1::Part { op, bytes, routes }| {
            let routes = routes.map(|it| position("routes", it, self.routes)).transpose()?;
            Ok(history::Part { op: position("op", op, self.ops)?, bytes, routes })
        })?;
        let spans = all(phase.spans, |(first, past, ready, start, end)| {
            let [ready, start, end] = ascending("cycles", [ready, start, end])?;
            Ok((self.range(first, past)?, Times { ready, start, end }))
        })?;
        Ok(history::Event::Phase(history::Phase {
            activity,
            superstep: phase.superstep,
            parts,
            spans,
        }))
    }

    fn stretch(
        &self,
        stretch: v1::Stretch,
        earlier: &[history::Event],
    ) -> Result<history::Stretch> {
        let v1::Stretch { supersteps, repeats, scope, spans } = stretch;
        if let Some((events, times)) = repeats {
            let phases = earlier.iter().rev().take(events);
            let phases = phases.filter(|it| matches!(it, history::Event::Phase(_))).count();
            ensure!(
                events > 0 && times > 0 && phases == events,
                File,
                "it can't repeat the {events} events before it {times} times"
            );
        }
        ensure!(!spans.is_empty(), File, "it is empty");
        let spans = all(spans, |(first, past, start, end, compute, exchange, host)| {
            let [start, end] = ascending("cycles", [start, end])?;
            Ok((self.range(first, past)?, Sums { start, end, busy: [compute, exchange, host] }))
        })?;
        Ok(history::Stretch {
            supersteps: ascending("supersteps", supersteps)?,
            repeats,
            scope,
            spans,
        })
    }

    fn routes(&self, v1::Routes { band, links, ports }: v1::Routes) -> Result<history::Routes> {
        ensure!((1..2 * self.tiles).contains(&band), File, "a band can't have {band} tiles");
        let (bands, mut pairs) = (self.tiles.div_ceil(band) as i128, 0usize);
        let links = all(links, |(from, to, from_step, to_step, count, bytes)| {
            pairs = pairs.saturating_add(count);
            ensure!(
                count > 0 && pairs <= MOST_PAIRS,
                File,
                "an exchange has 1 to {MOST_PAIRS} pairs"
            );
            for (first, step) in [(from as i128, from_step), (to as i128, to_step)] {
                let last = first + i128::from(step) * (count as i128 - 1);
                ensure!(
                    first < bands && (0..bands).contains(&last),
                    File,
                    "links from {first} to {last} leave the device"
                );
            }
            Ok(history::Links { first: [from, to], step: [from_step, to_step], count, bytes })
        })?;
        let port = |load| all(load, |(first, past, bytes)| Ok((self.range(first, past)?, bytes)));
        let ports =
            ports.map(|[sent, received]| port(sent).and_then(|sent| Ok([sent, port(received)?])));
        Ok(history::Routes { band, links, ports: ports.transpose()? })
    }

    fn network(
        &self,
        v1::Network { chip, nodes, columns, links }: v1::Network,
    ) -> Result<history::Network> {
        ensure!(
            (1..=self.tiles).contains(&nodes) && columns <= nodes,
            File,
            "{nodes} nodes can't lie in {columns} columns"
        );
        let routers = if columns == 0 { nodes + 1 } else { nodes.next_multiple_of(columns) };
        let links = all(links, |(from, to, bytes)| {
            Ok(history::Link {
                ends: [position("router", from, routers)?, position("router", to, routers)?],
                bytes,
            })
        })?;
        Ok(history::Network { chip, nodes, columns, links })
    }

    fn memory(&self, memory: v1::Memory) -> Result<history::Memory> {
        let v1::Memory { moments, complete_until, stride, live_bytes, arrays, layouts, .. } =
            memory;
        ensure!(
            stride > 0
                && memory.peak_moment < moments
                && moments.div_ceil(stride) == live_bytes.len() as u64,
            File,
            "`stride`, `live_bytes` and `peak_moment` don't suit {moments} moments"
        );
        let tile_layouts = self.series("tile_layouts", &memory.tile_layouts)?;
        let last = tile_layouts.iter().copied().max().unwrap_or(0);
        ensure!(last <= layouts.len() as u64, File, "there is no layout {last}");
        let block = |(array, born, died, bytes, offset)| {
            let [born, died, _] = ascending("moments", [born, died, moments])?;
            let array = position("array", array, arrays.len())?;
            Ok(history::Block { array, life: born..died, bytes, offset })
        };
        let layouts = all(layouts, |blocks| all(blocks, block))?;
        let name = |v1::ArrayName { ty, label, source }| history::ArrayName { ty, label, source };
        Ok(history::Memory {
            moments,
            complete_until,
            stride,
            live_bytes,
            peak: (position("tile", memory.peak_tile, self.tiles)?, memory.peak_moment),
            arrays: arrays.into_iter().map(name).collect(),
            layouts,
            tile_layouts,
        })
    }

    fn values(&self, values: v1::Values) -> Result<history::Values> {
        let v1::Values { tiles, arrays, steps, truncated } = values;
        let known = |list| all(list, |array| position("array", array, arrays.len()));
        let steps = all(
            steps,
            |v1::Step { superstep, label, source, operands, results, moves, shards }| {
                let mut shards = shards.into_iter();
                let moves = all(moves, |(operand, from, to)| {
                    position("result", 0, results.len())?;
                    Ok(history::Move {
                        operand: position("operand", operand, operands.len())?,
                        from,
                        to,
                        shards: shards.next().unwrap_or_default(),
                    })
                })?;
                let (operands, results) = (known(operands)?, known(results)?);
                Ok(history::ValueStep { superstep, label, source, operands, results, moves })
            },
        )?;
        let array = |v1::ArrayValues { dtype, shape, shards }| history::ArrayValues {
            dtype,
            shape,
            shards,
        };
        let tiles = all(tiles, |tile| position("tile", tile, self.tiles))?;
        Ok(history::Values {
            tiles,
            arrays: arrays.into_iter().map(array).collect(),
            steps,
            truncated,
        })
    }
}
