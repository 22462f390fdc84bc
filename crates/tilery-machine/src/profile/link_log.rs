//! The bytes that each link carries over a recording.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tilery_ir::{Grid, Spec};

use super::history::{Link, Network};
use crate::time::{Load, Router, Traffic, channel_counts};

/// In one network's map. The lightest are left out.
const MOST_LINKS: usize = 20_000;

/// A total for each link within chips, each chip's two ports, and each link between chips.
#[derive(Clone)]
pub(super) struct LinkLog([Vec<u64>; 4]);

impl LinkLog {
    pub fn new(spec: &Spec) -> Self {
        Self(channel_counts(spec).map(|count| vec![0; count]))
    }

    pub fn add(&mut self, Traffic { tiles, chips, .. }: &Traffic, times: u64) {
        let loads: [&Load; 4] =
            [&tiles.links, &chips.ports.sent, &chips.ports.received, &chips.links];
        for (totals, load) in self.0.iter_mut().zip(loads) {
            for (links, bytes) in load {
                for total in &mut totals[links.clone()] {
                    *total = total.saturating_add(bytes.saturating_mul(times));
                }
            }
        }
    }

    /// The network among the chips, and that among the tiles of the chip with the most traffic.
    pub fn finish(self, spec: &Spec) -> Vec<Network> {
        let [within, sent, received, between] = self.0;
        let (chips, grids) = (spec.chips(), spec.tile_grids().collect::<Vec<_>>());
        let among_chips = match spec.chip_grid() {
            Some(grid) => of_grids(None, chips, &[grid], &between),
            None => {
                let up = sent.into_iter().zip(0..).map(|(bytes, chip)| ([chip, chips], bytes));
                let down =
                    received.into_iter().zip(0..).map(|(bytes, chip)| ([chips, chip], bytes));
                network(None, chips, 0, up.chain(down))
            }
        };
        let each_chip = within.chunks((within.len() / chips).max(1)).enumerate();
        let busiest = each_chip.min_by_key(|(_, links)| Reverse(links.iter().max()));
        let among_tiles =
            busiest.map(|(chip, links)| of_grids(Some(chip), spec.tiles_per_chip(), &grids, links));
        [among_chips].into_iter().chain(among_tiles).filter(|it| !it.links.is_empty()).collect()
    }
}

/// Networks that run side by side share the bytes, and are shown as one.
fn of_grids(chip: Option<usize>, nodes: usize, grids: &[Grid], totals: &[u64]) -> Network {
    let each_grid = grids.iter().zip(totals.chunks(Router::link_count(&grids[0])));
    let loads = each_grid.flat_map(|(grid, totals)| {
        let used = totals.iter().enumerate().filter(|&(_, &bytes)| bytes > 0);
        used.map(|(link, bytes)| (Router::ends(grid, link), bytes.div_ceil(grids.len() as u64)))
    });
    network(chip, nodes, grids[0].columns, loads)
}

fn network(
    chip: Option<usize>,
    nodes: usize,
    columns: usize,
    loads: impl Iterator<Item = ([usize; 2], u64)>,
) -> Network {
    let mut sums = BTreeMap::<_, u64>::new();
    for (ends, bytes) in loads.filter(|&(_, bytes)| bytes > 0) {
        let sum = sums.entry(ends).or_default();
        *sum = sum.saturating_add(bytes);
    }
    let mut links: Vec<_> = sums.into_iter().map(|(ends, bytes)| Link { ends, bytes }).collect();
    links.sort_by_key(|link| Reverse(link.bytes));
    links.truncate(MOST_LINKS);
    Network { chip, nodes, columns, links }
}
