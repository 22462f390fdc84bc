//! A profile in the making.
//!
//! Its totals are exact, and take a few numbers for each tile and each call site. Its logs have
//! fixed budgets, so nothing grows with the number of steps.

use std::ops::Range;
use std::sync::Arc;

use tilery_ir::{Origin, Runs, Span, Spec, ValueType};

use super::critical_path::{PathLog, Rows};
use super::history::{Activity, History, Part, Phase, Times};
use super::link_log::LinkLog;
use super::memory_log::MemoryLog;
use super::routes::RouteLog;
use super::timeline::{Mark, Timeline, runs_of};
use super::value_log::ValueLog;
use super::{Figures, OpCost, Profile};
use crate::memory::Accounts;
use crate::time::{Charge, ChargeKind, Clocks, Group, HostLink, Superstep, total};
use crate::{Operation, Plan};

/// A loop's trips are listed until they have touched this many tiles, and then folded.
const MOST_TILE_VISITS_IN_LOOP: usize = 1 << 20;

pub(crate) struct Recorder {
    clocks: Clocks,
    device_clocks: Clocks,
    /// All but the clocks' own figures.
    figures: Figures,
    rows: Rows,
    path: PathLog,
    timeline: Timeline,
    routes: RouteLog,
    links: LinkLog,
    pub memory: MemoryLog,
    values: Option<ValueLog>,
}

impl Recorder {
    pub fn new(spec: &Spec, accounts: &Accounts, with_values: bool) -> Self {
        let zeros = || vec![0; spec.num_tiles()];
        let figures = Figures {
            device: spec.name().into(),
            chips: spec.chips(),
            tile_bytes: spec.tile_bytes(),
            clock_hz: spec.rates().clock_hz,
            sync_cycles: spec.rates().sync_cycles,
            peak_flops: [spec.rates().matrix_f16, spec.rates().matrix_f32].map(|it| 2 * it),
            compute_cycles: zeros(),
            exchange_cycles: zeros(),
            host_cycles: zeros(),
            sent_bytes: zeros(),
            received_bytes: zeros(),
            peak_bytes: accounts.used().to_vec(),
            ..Figures::default()
        };
        Self {
            clocks: Clocks::new(spec, HostLink::Timed),
            device_clocks: Clocks::new(spec, HostLink::Free),
            figures,
            rows: Rows::new(),
            path: PathLog::new(spec),
            timeline: Timeline::default(),
            routes: RouteLog::default(),
            links: LinkLog::new(spec),
            memory: MemoryLog::new(accounts),
            values: with_values.then(ValueLog::default),
        }
    }

    pub fn charge(&mut self, spec: &Spec, charges: &[Charge]) {
        self.device_clocks.apply(spec, charges);
        self.play(spec, charges);
        self.path.add(spec, &self.rows, charges);
    }

    /// Notes the bytes in use on each tile, once an eager operation has its memory.
    pub fn reach(&mut self, used: &[u64]) {
        self.raise_peaks(used);
        self.memory.reach(used);
    }

    /// Notes a program that is about to run, and will take each tile up to `peak`.
    pub fn enter(&mut self, spec: &Spec, plan: &Plan, peak: &[u64]) {
        self.raise_peaks(peak);
        self.memory.enter(spec, &plan.footprint, peak);
    }

    pub fn wants_values(&self) -> bool {
        self.values.as_ref().is_some_and(ValueLog::is_open)
    }

    pub fn show<'a>(
        &mut self,
        spec: &Spec,
        operation: &Operation,
        picked: Option<&Runs>,
        shard: &dyn Fn(usize, usize) -> &'a [u8],
    ) {
        if let Some(values) = &mut self.values {
            values.add(spec, self.figures.supersteps, operation, picked, shard);
        }
    }

    pub fn show_read(&mut self, origin: &Origin, ty: &ValueType, data: &[u8]) {
        if let Some(values) = &mut self.values {
            values.add_read(self.figures.supersteps, origin, ty, data);
        }
    }

    pub fn profile(&self, spec: &Spec) -> Profile {
        let figures = Figures {
            tile_cycles: self.clocks.tiles().to_vec(),
            device_cycles: self.device_clocks.latest(),
            ..self.figures.clone()
        };
        let (spec, events) = (spec.clone(), self.timeline.events(|| self.mark()));
        let (routes, memory, values) =
            (self.routes.clone(), self.memory.clone(), self.values.clone());
        let (links, critical_path) = (self.links.clone(), self.path.path(&spec));
        Profile::new(figures, move || History {
            networks: links.finish(&spec),
            sources: None,
            critical_path,
            events,
            routes: routes.finish(),
            memory: memory.finish(&spec),
            values: values.map(ValueLog::finish),
        })
    }

    fn raise_peaks(&mut self, used: &[u64]) {
        for (peak, &used) in self.figures.peak_bytes.iter_mut().zip(used) {
            *peak = used.max(*peak);
        }
    }

    fn mark(&self) -> Mark {
        Mark::new(self.clocks.tiles(), &self.figures)
    }

    /// Applies the charges, and lists them on the timeline while it has room.
    fn play(&mut self, spec: &Spec, charges: &[Charge]) {
        for charge in charges {
            let alone = std::slice::from_ref(charge);
            if self.timeline.is_listing() && !self.timeline.has_room(self.spans_needed(charge)) {
                self.timeline.stop_listing(self.mark());
            }
            match &charge.0 {
                _ if !self.timeline.is_listing() => {
                    self.sum_up(spec, alone);
                    if self.timeline.wants_mark() {
                        self.timeline.add_mark(self.mark());
                    }
                }
                ChargeKind::Repeat { body, trips } => self.repeat(spec, body, *trips),
                ChargeKind::Superstep(superstep) => {
                    self.count(spec, alone, 1);
                    self.superstep(superstep);
                }
                ChargeKind::Compute { origin, .. } | ChargeKind::Copy { origin, .. } => {
                    self.count(spec, alone, 1);
                    self.local(spec, origin, &charge.0);
                    self.clocks.apply(spec, alone);
                }
            }
        }
    }

    /// Applies charges that the timeline doesn't list.
    fn sum_up(&mut self, spec: &Spec, charges: &[Charge]) {
        self.clocks.apply(spec, charges);
        self.count(spec, charges, 1);
        cover(&mut self.timeline, charges);
    }

    /// At most: each of its ranges of tiles is cut wherever neighbouring clocks differ.
    fn spans_needed(&self, Charge(work): &Charge) -> usize {
        let pieces = |tiles: &Range<usize>| {
            self.clocks.tiles()[tiles.clone()].chunk_by(PartialEq::eq).count()
        };
        let of_spans = |spans: &[Span]| spans.iter().map(|it| pieces(&it.tiles)).sum::<usize>();
        match work {
            ChargeKind::Compute { uneven: Some(load), .. } => {
                load.iter().map(|(tiles, _)| pieces(tiles)).sum()
            }
            ChargeKind::Compute { tiles, .. } => of_spans(tiles.spans()),
            ChargeKind::Copy { bytes, .. } => bytes.iter().map(|(tiles, _)| pieces(tiles)).sum(),
            ChargeKind::Superstep(Superstep { host, groups, exchanges, .. }) => {
                let spans = host.iter().chain(groups).map(|it| of_spans(it.tiles.spans()));
                spans.sum::<usize>() + exchanges.len()
            }
            ChargeKind::Repeat { .. } => 0,
        }
    }

    /// Lists the first trips, in at most a quarter of the room that is left, and folds the rest.
    fn repeat(&mut self, spec: &Spec, body: &Arc<[Charge]>, trips: u64) {
        let (first, room) = (self.timeline.len(), self.timeline.room());
        for trip in 1..=trips {
            let (clocks, listed) = (self.clocks.clone(), self.timeline.len());
            self.play(spec, body);
            let rest = [Charge::repeat(body, trips - trip)];
            let events = self.timeline.len() - listed;
            if !self.timeline.is_listing() {
                return self.play(spec, &rest);
            }
            let visits = (self.timeline.len() - first) * spec.num_tiles();
            let is_long = visits > MOST_TILE_VISITS_IN_LOOP || self.timeline.room() < 0.75 * room;
            if trip < trips && (events == 0 || is_long && trip > 1) {
                let is_periodic = self.clocks.kept_step(&clocks, body);
                let before = self.mark();
                self.sum_up(spec, &rest);
                let repeats = is_periodic.then_some((events, trips - trip));
                return self.timeline.fold(&before, self.mark(), repeats);
            }
        }
    }

    fn local(&mut self, spec: &Spec, origin: &Arc<Origin>, work: &ChargeKind) {
        let (activity, bytes) = match work {
            ChargeKind::Copy { bytes, .. } => (Activity::Copy, total(bytes)),
            _ => (Activity::Compute, 0),
        };
        let mut spans = Vec::new();
        work.local_cycles(spec, |tiles, cycles| {
            let times =
                |start: u64| Times { ready: start, start, end: start.saturating_add(cycles) };
            spans.extend(self.clocks_of(tiles).map(|(tiles, start)| (tiles, times(start))));
        });
        let parts = vec![Part { op: self.rows[origin], bytes, routes: None }];
        self.timeline.push(Phase { activity, superstep: self.figures.supersteps, parts, spans });
    }

    fn superstep(&mut self, Superstep { host, groups, calls, exchanges }: &Superstep) {
        if let Some(group) = host {
            let parts = exchanges.iter().filter(|it| it.host_bytes > 0);
            let parts = parts.map(|it| Part {
                op: self.rows[&it.origin],
                bytes: it.host_bytes,
                routes: None,
            });
            self.together(Activity::Host, group, parts.collect());
        }
        for group in groups {
            if exchanges.is_empty() {
                let part = Part { op: self.rows[&calls[0].origin], bytes: 0, routes: None };
                self.together(Activity::Barrier, group, vec![part]);
                continue;
            }
            let members = exchanges.iter().filter(|it| {
                let receivers = it.tiles.ports.received.first();
                receivers.is_some_and(|(tiles, _)| group.tiles.shards_on(tiles.start) > 0)
            });
            let parts = members.map(|it| Part {
                op: self.rows[&it.origin],
                bytes: total(&it.tiles.ports.received),
                routes: Some(self.routes.add(it)),
            });
            let parts = parts.collect();
            self.together(Activity::Exchange, group, parts);
        }
    }

    fn together(&mut self, activity: Activity, group: &Group, parts: Vec<Part>) {
        let ready = group.tiles.spans().iter().flat_map(|span| self.clocks_of(&span.tiles));
        let ready: Vec<_> = ready.collect();
        match activity {
            Activity::Host => self.clocks.use_host_link(group),
            _ => _ = self.clocks.align(group, 0),
        }
        let spans = ready.into_iter().map(|(tiles, ready)| {
            let end = self.clocks.tiles()[tiles.start];
            (tiles, Times { ready, start: (end - group.cycles).max(ready), end })
        });
        let spans = spans.collect();
        self.timeline.push(Phase { activity, superstep: self.figures.supersteps, parts, spans });
    }

    fn clocks_of(&self, tiles: &Range<usize>) -> impl Iterator<Item = (Range<usize>, u64)> {
        runs_of(tiles.start, &self.clocks.tiles()[tiles.clone()])
    }

    /// Adds to the totals, which don't depend on the clocks.
    fn count(&mut self, spec: &Spec, charges: &[Charge], times: u64) {
        let add = |totals: &mut [u64], tiles: &Range<usize>, each: u64| {
            let amount = each.saturating_mul(times);
            totals[tiles.clone()].iter_mut().for_each(|it| *it = it.saturating_add(amount));
        };
        let add_group = |totals: &mut [u64], Group { tiles, cycles, .. }: &Group| {
            tiles.spans().iter().for_each(|span| add(totals, &span.tiles, *cycles));
        };
        for charge in charges {
            let figures = &mut self.figures;
            match &charge.0 {
                ChargeKind::Repeat { trips: 0, .. } => {}
                ChargeKind::Repeat { body, trips } => {
                    self.count(spec, body, times.saturating_mul(*trips))
                }
                ChargeKind::Superstep(Superstep { host, groups, exchanges, .. }) => {
                    figures.supersteps = figures.supersteps.saturating_add(times);
                    host.iter().for_each(|group| add_group(&mut figures.host_cycles, group));
                    for group in groups.iter().filter(|_| !exchanges.is_empty()) {
                        add_group(&mut figures.exchange_cycles, group);
                    }
                    exchanges.iter().for_each(|exchange| self.links.add(exchange, times));
                    for flow in exchanges.iter().map(|it| &it.tiles.ports) {
                        let sent = (&mut figures.sent_bytes, &flow.sent);
                        for (totals, load) in [sent, (&mut figures.received_bytes, &flow.received)]
                        {
                            load.iter().for_each(|(tiles, bytes)| add(totals, tiles, *bytes));
                        }
                    }
                }
                work => {
                    figures.supersteps = figures.supersteps.max(1);
                    let mut on_all_tiles = 0u64;
                    work.local_cycles(spec, |tiles, cycles| {
                        add(&mut figures.compute_cycles, tiles, cycles);
                        on_all_tiles =
                            on_all_tiles.saturating_add(cycles.saturating_mul(tiles.len() as u64));
                    });
                    match work {
                        ChargeKind::Compute { flops, .. } => {
                            figures.flops = figures.flops.plus(*flops, times)
                        }
                        _ => {
                            figures.copy_cycles = figures
                                .copy_cycles
                                .saturating_add(on_all_tiles.saturating_mul(times))
                        }
                    }
                }
            }
            for call in charge.calls(spec) {
                let ops = &mut self.figures.ops;
                let row = *self.rows.entry(call.origin.clone()).or_insert_with(|| {
                    ops.push(OpCost { calls: 0, ..OpCost::once(&call.origin) });
                    ops.len() - 1
                });
                ops[row].add(&call, times);
            }
        }
    }
}

fn cover(timeline: &mut Timeline, charges: &[Charge]) {
    for Charge(work) in charges {
        let mut note =
            |origin: &Origin| timeline.cover(origin.scope.as_deref().unwrap_or_default());
        match work {
            ChargeKind::Compute { origin, .. } | ChargeKind::Copy { origin, .. } => note(origin),
            ChargeKind::Superstep(superstep) => {
                superstep.calls.iter().for_each(|it| note(&it.origin))
            }
            ChargeKind::Repeat { body, .. } => cover(timeline, body),
        }
    }
}
