//! Reads a profile's JSON as `docs/report.md` describes it, and checks it against itself.

use std::collections::BTreeMap;

use serde_json::Value;
use tilery::prelude::*;

pub struct Saved(pub Value);

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn numbers(value: &Value) -> Vec<u64> {
    list(value).iter().map(number).collect()
}

fn series(value: &Value) -> Vec<u64> {
    let runs = list(value).iter().map(|entry| match entry.as_u64() {
        Some(one) => vec![one],
        None => vec![number(&entry[0]); number(&entry[1]) as usize],
    });
    runs.flatten().collect()
}

impl Saved {
    pub fn of(profile: &Profile) -> Self {
        Self(serde_json::from_str(&profile.to_json()).unwrap())
    }

    pub fn tiles(&self, figure: &str) -> Vec<u64> {
        series(&self.0["tiles"][figure])
    }

    pub fn events(&self, kind: &str) -> Vec<&Value> {
        list(&self.0["timeline"]).iter().filter(|event| event["kind"] == kind).collect()
    }

    /// The bytes from each band of tiles to each other, in one call's part of an exchange.
    pub fn pairs(&self, part: &Value) -> BTreeMap<(i64, i64), u64> {
        let links = list(&self.0["routes"][number(&part["routes"]) as usize]["links"]);
        let pairs = links.iter().flat_map(|link| {
            let [from, to, down, across, count] =
                [0, 1, 2, 3, 4].map(|at| link[at].as_i64().unwrap());
            (0..count).map(move |at| ((from + at * down, to + at * across), number(&link[5])))
        });
        pairs.collect()
    }

    /// Each tile's spans must follow each other from 0 to its end, and add up to its totals.
    pub fn check_timeline(&self) {
        let mut sums = vec![[0; 4]; self.tiles("cycles").len()];
        for event in list(&self.0["timeline"]) {
            for span in list(&event["spans"]).iter().map(numbers) {
                let (end, busy) = match (event["kind"].as_str().unwrap(), &span[3..]) {
                    ("stretch", &[end, compute, exchange, host]) => {
                        (end, [compute, exchange, host])
                    }
                    ("compute" | "copy", &[start, end]) => (end, [end - start, 0, 0]),
                    ("exchange", &[start, end]) => (end, [0, end - start, 0]),
                    ("host", &[start, end]) => (end, [0, 0, end - start]),
                    ("barrier", &[_, end]) => (end, [0; 3]),
                    _ => panic!("{event} is of no known kind"),
                };
                for sum in &mut sums[span[0] as usize..span[1] as usize] {
                    assert_eq!(sum[0], span[2], "a gap before {event}");
                    *sum = [end, sum[1] + busy[0], sum[2] + busy[1], sum[3] + busy[2]];
                }
            }
        }
        for (at, name) in
            ["cycles", "compute_cycles", "exchange_cycles", "host_cycles"].iter().enumerate()
        {
            assert_eq!(
                sums.iter().map(|sum| sum[at]).collect::<Vec<_>>(),
                self.tiles(name),
                "{name}"
            );
        }
    }

    /// The pairs of all exchanges must add up to what each tile receives.
    pub fn check_routes(&self) {
        let mut received = vec![0; self.tiles("cycles").len()];
        for part in self.events("exchange").iter().flat_map(|event| list(&event["parts"])) {
            for ((from, to), bytes) in self.pairs(part) {
                assert_ne!(from, to);
                received[to as usize] += bytes;
            }
        }
        assert_eq!(received, self.tiles("received_bytes"));
    }

    /// The blocks of a tile that are alive at a moment: the label, the address and the bytes.
    pub fn blocks(&self, tile: usize, moment: u64) -> Vec<(&str, u64, u64)> {
        let memory = &self.0["memory"];
        let layout = &memory["layouts"][series(&memory["tile_layouts"])[tile] as usize - 1];
        let alive =
            list(layout).iter().filter(|it| (number(&it[1])..number(&it[2])).contains(&moment));
        let mut top = 0;
        let placed = alive.map(|block| {
            let label = memory["arrays"][number(&block[0]) as usize]["label"].as_str().unwrap();
            let address = top + block[4].as_u64().unwrap_or(0);
            top += if block[4].is_null() { number(&block[3]) } else { 0 };
            (label, address, number(&block[3]))
        });
        placed.collect()
    }

    pub fn at_peak(&self) -> Vec<(&str, u64, u64)> {
        let memory = &self.0["memory"];
        self.blocks(number(&memory["peak_tile"]) as usize, number(&memory["peak_moment"]))
    }

    /// The highest address that each tile ever uses must be its peak.
    pub fn check_memory(&self) {
        for (tile, peak) in self.tiles("peak_bytes").into_iter().enumerate() {
            let blocks =
                (0..number(&self.0["memory"]["moments"])).flat_map(|at| self.blocks(tile, at));
            let reach = blocks.map(|(_, address, bytes)| address + bytes).max();
            assert_eq!(reach.unwrap_or(0), peak, "tile {tile}");
        }
    }
}
