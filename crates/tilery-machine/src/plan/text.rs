//! A plan as text: its supersteps in order, and the addresses on its fullest tile.

use tilery_ir::{Graph, Spec};

use super::schedule::Price;
use super::{Control, Cost, Plan, Schedule, Step};
use crate::time::ChargeKind;
use crate::{Charge, OpCost};

impl Plan {
    /// What the chip would do, step by step, and where the arrays would lie.
    pub fn schedule(&self, spec: &Spec, graph: &Graph) -> String {
        let mut lines = schedule_lines(spec, graph, &self.schedule);

        let peaks = self.peak_alone(spec).into_iter().enumerate();
        let (tile, peak) = peaks.rev().max_by_key(|&(_, bytes)| bytes).unwrap_or_default();
        lines.push(format!(
            "memory of tile {tile}, the fullest: {peak} of {} bytes",
            spec.tile_bytes()
        ));
        let mut top = 0;
        for (name, bytes) in self.borrowed_on(spec, tile) {
            lines.push(format!("  {top:>8} +{bytes:<8} {name}"));
            top += bytes;
        }
        lines.extend(self.footprint.layout(spec, tile).into_iter().map(|placed| {
            let address = top.saturating_add(placed.address);
            format!("  {address:>8} +{:<8} {}", placed.bytes, placed.block.allocation.name())
        }));
        lines.join("\n") + "\n"
    }
}

fn schedule_lines(spec: &Spec, graph: &Graph, schedule: &Schedule) -> Vec<String> {
    let mut lines = Vec::new();
    for step in &schedule.steps {
        match step {
            Step::Straight { costs, .. } => {
                for Cost { price, .. } in costs {
                    match price {
                        Price::Fixed(charges) => lines.extend(charge_lines(spec, charges)),
                        Price::Picked { known, picks } => {
                            lines.push("superstep, priced on each trip".into());
                            let picks = picks.iter().map(|&node| &graph.nodes[node].origin);
                            let all = known.iter().map(|traffic| &traffic.origin).chain(picks);
                            lines
                                .extend(all.map(|origin| format!("  exchange {}", origin.label())));
                        }
                    }
                }
            }
            Step::Clock { charges, .. } => lines.extend(charge_lines(spec, charges)),
            Step::Control(Control { node, schedules, broadcast, trips }) => {
                let kind = &graph.nodes[*node].kind;
                lines.push(
                    trips.map_or_else(
                        || kind.to_string(),
                        |trips| format!("{kind} of {trips} trips"),
                    ),
                );
                lines.extend(indented(charge_lines(spec, broadcast)));
                for ((name, graph), schedule) in
                    kind.graph_names().iter().zip(kind.graphs()).zip(schedules)
                {
                    lines.push(format!("  {name}:"));
                    lines.extend(indented(indented(schedule_lines(spec, graph, schedule))));
                }
            }
        }
    }
    lines
}

fn charge_lines(spec: &Spec, charges: &[Charge]) -> Vec<String> {
    let mut lines = Vec::new();
    for charge in charges {
        if matches!(charge.0, ChargeKind::Superstep(_)) {
            lines.push("superstep".into());
        }
        for call in charge.calls(spec) {
            let OpCost { cycles, exchange_bytes, host_bytes, copied_bytes, .. } = call;
            let label = call.origin.label();
            let what = match &charge.0 {
                ChargeKind::Compute { tiles, .. } => format!("compute  {label} on tiles {tiles}"),
                ChargeKind::Copy { .. } => format!("copy     {label}, {copied_bytes} bytes"),
                _ if exchange_bytes > 0 => format!("exchange {label}, {exchange_bytes} bytes"),
                _ if host_bytes > 0 => format!("host     {label}, {host_bytes} bytes"),
                _ => format!("sync     {label}"),
            };
            let guessed = if call.lacks_estimate { " (guessed)" } else { "" };
            lines.push(format!("  {what}: {cycles} cycles{guessed}"));
        }
    }
    lines
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}
