//! From a profile to the current version of its saved form.

use tilery_machine::history::{self, Activity, Sums, Times};
use tilery_machine::{OpCost, Profile};

use super::v1;

pub(crate) fn document(profile: &Profile) -> v1::Document {
    let (figures, history) = (profile.figures(), profile.history());
    let sources = history.sources.clone().unwrap_or_else(|| crate::source::read(profile));
    v1::Document {
        format: v1::FORMAT.into(),
        version: v1::VERSION,
        device: v1::Device {
            name: figures.device.clone(),
            tiles: figures.tile_cycles.len(),
            chips: figures.chips,
            tile_bytes: figures.tile_bytes,
            clock_hz: figures.clock_hz,
            peak_flops: figures.peak_flops,
            sync_cycles: figures.sync_cycles,
        },
        cycles: profile.cycles(),
        device_cycles: figures.device_cycles,
        supersteps: figures.supersteps,
        flops: [figures.flops.f16, figures.flops.other],
        copy_cycles: figures.copy_cycles,
        assumptions: figures.assumptions.clone(),
        tiles: v1::Tiles {
            cycles: series(&figures.tile_cycles),
            compute_cycles: series(&figures.compute_cycles),
            exchange_cycles: series(&figures.exchange_cycles),
            host_cycles: series(&figures.host_cycles),
            sent_bytes: series(&figures.sent_bytes),
            received_bytes: series(&figures.received_bytes),
            peak_bytes: series(&figures.peak_bytes),
        },
        ops: figures.ops.iter().map(op).collect(),
        timeline: history.events.iter().map(event).collect(),
        routes: history.routes.iter().map(|it| it.as_ref().map(routes)).collect(),
        memory: memory(&history.memory),
        values: history.values.as_ref().map(values),
        networks: history.networks.iter().map(network).collect(),
        critical_path: history
            .critical_path
            .iter()
            .map(|it| (it.op, it.cycles, it.tiles))
            .collect(),
        sources: sources
            .into_iter()
            .map(|it| v1::Source { file: it.file, lines: it.lines })
            .collect(),
    }
}

fn network(
    &history::Network { chip, nodes, columns, ref links }: &history::Network,
) -> v1::Network {
    let links = links.iter().map(|link| (link.ends[0], link.ends[1], link.bytes));
    v1::Network { chip, nodes, columns, links: links.collect() }
}

fn series(numbers: &[u64]) -> v1::Series {
    let entries = numbers.chunk_by(PartialEq::eq).map(|equal| match equal {
        [number] => v1::Entry::One(*number),
        _ => v1::Entry::Many(equal[0], equal.len()),
    });
    entries.collect()
}

fn op(op: &OpCost) -> v1::Op {
    v1::Op {
        operation: op.operation().into(),
        scope: op.scope().map(Into::into),
        file: op.source_line().file().into(),
        line: op.source_line().line(),
        calls: op.calls,
        cycles: op.cycles,
        guessed: op.guessed,
        exchange_bytes: op.exchange_bytes,
        host_bytes: op.host_bytes,
        copied_bytes: op.copied_bytes,
        forced_bytes: op.forced_bytes,
        software_cycles: op.software_cycles,
        link_bytes: op.link_bytes,
        flops: [op.detail.flops.f16, op.detail.flops.other],
        sent_bytes: op.detail.sent_bytes,
        host_cycles: op.detail.host_cycles,
        link_cycles: op.detail.link_cycles,
        forced_cycles: op.detail.forced_cycles,
        launch_cycles: op.detail.launch_cycles,
        padding_cycles: op.detail.padding_cycles,
        repeated_cycles: op.detail.repeated_cycles,

        parts: Some(v1::CycleParts {
            measured: op.measured_cycles,
            assumed: op.assumed_cycles,
            exchange: op.exchange_cycles,
            lacks_estimate: op.lacks_estimate,
        })
        .filter(|it| *it != v1::CycleParts::implied(op.cycles, op.guessed, op.exchange_bytes)),
    }
}

fn event(event: &history::Event) -> v1::Event {
    match event {
        history::Event::Phase(history::Phase { activity, superstep, parts, spans }) => {
            let kind = match activity {
                Activity::Compute => v1::Event::Compute,
                Activity::Copy => v1::Event::Copy,
                Activity::Barrier => v1::Event::Barrier,
                Activity::Exchange => v1::Event::Exchange,
                Activity::Host => v1::Event::Host,
            };
            let parts =
                parts.iter().map(|it| v1::Part { op: it.op, bytes: it.bytes, routes: it.routes });
            let spans = spans.iter().map(|(tiles, Times { ready, start, end })| {
                (tiles.start, tiles.end, *ready, *start, *end)
            });
            kind(v1::Phase {
                superstep: *superstep,
                parts: parts.collect(),
                spans: spans.collect(),
            })
        }
        &history::Event::Stretch(history::Stretch {
            supersteps,
            repeats,
            ref scope,
            ref spans,
        }) => {
            let spans = spans.iter().map(|(tiles, Sums { start, end, busy })| {
                (tiles.start, tiles.end, *start, *end, busy[0], busy[1], busy[2])
            });
            v1::Event::Stretch(v1::Stretch {
                supersteps,
                repeats,
                scope: scope.clone(),
                spans: spans.collect(),
            })
        }
    }
}

fn routes(routes: &history::Routes) -> v1::Routes {
    let links = routes.links.iter().map(|&history::Links { first, step, count, bytes }| {
        (first[0], first[1], step[0], step[1], count, bytes)
    });
    let port = |load: &history::Load| {
        load.iter().map(|(tiles, bytes)| (tiles.start, tiles.end, *bytes)).collect()
    };
    let ports = routes.ports.as_ref().map(|ports| ports.each_ref().map(port));
    v1::Routes { band: routes.band, links: links.collect(), ports }
}

fn memory(memory: &history::Memory) -> v1::Memory {
    let arrays = memory.arrays.iter().cloned();
    let block = |it: &history::Block| (it.array, it.life.start, it.life.end, it.bytes, it.offset);
    v1::Memory {
        moments: memory.moments,
        complete_until: memory.complete_until,
        stride: memory.stride,
        live_bytes: memory.live_bytes.clone(),
        peak_tile: memory.peak.0,
        peak_moment: memory.peak.1,
        arrays: arrays
            .map(|it| v1::ArrayName { ty: it.ty, label: it.label, source: it.source })
            .collect(),
        layouts: memory.layouts.iter().map(|blocks| blocks.iter().map(block).collect()).collect(),
        tile_layouts: series(&memory.tile_layouts),
    }
}

fn values(values: &history::Values) -> v1::Values {
    let history::Values { tiles, arrays, steps, truncated } = values.clone();
    let arrays = arrays.into_iter().map(|it| v1::ArrayValues {
        dtype: it.dtype,
        shape: it.shape,
        shards: it.shards,
    });
    let steps = steps.into_iter().map(|it| v1::Step {
        superstep: it.superstep,
        label: it.label,
        source: it.source,
        operands: it.operands,
        results: it.results,
        moves: it.moves.iter().map(|it| (it.operand, it.from, it.to)).collect(),
        shards: match it.moves.iter().all(|it| it.shards == [0; 2]) {
            true => Vec::new(),
            false => it.moves.iter().map(|it| it.shards).collect(),
        },
    });
    v1::Values { tiles, arrays: arrays.collect(), steps: steps.collect(), truncated }
}
