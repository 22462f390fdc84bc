//! Routes one message at a time, a hop at a time. It reads a spec's keys, and none of the model.

use std::collections::{BTreeMap, BTreeSet};

use tilery_ir::Spec;

/// The chip and the network that a link is in, its axis, whether it goes forward, and its router.
type Link = (usize, usize, usize, bool, [usize; 2]);

/// One level's networks, and the bytes that have crossed each of their links.
pub(super) struct Walker {
    /// The routers along x and y. A switch has none.
    shape: Option<[usize; 2]>,
    wraps: bool,
    routings: Vec<String>,
    loads: BTreeMap<Link, u64>,
    pub longest_route: usize,
}

impl Walker {
    /// `level` is `tile` or `chip`, as the keys of a spec start.
    pub fn new(spec: &Spec, level: &str, nodes: usize) -> Self {
        let keys: toml::Table = spec.to_toml().parse().expect("a spec writes TOML");
        let key = |name: &str| keys.get(&format!("{level}_{name}"));
        let topology = key("topology").and_then(|it| it.as_str()).unwrap_or_default();
        let columns = match (topology, key("columns").and_then(|it| it.as_integer())) {
            ("line" | "ring", _) => Some(nodes),
            ("mesh" | "torus", Some(given @ 1..)) => Some(nodes.min(given as usize)),
            ("mesh" | "torus", _) => {
                (1..=nodes).find(|&it| nodes.is_multiple_of(it) && it * it >= nodes)
            }
            _ => None,
        };
        let listed = key("networks").and_then(|it| it.clone().try_into().ok());
        Self {
            shape: columns.map(|columns| [columns, nodes.div_ceil(columns)]),
            wraps: matches!(topology, "ring" | "torus"),
            routings: listed.unwrap_or_else(|| vec!["xy".into()]),
            loads: BTreeMap::new(),
            longest_route: 0,
        }
    }

    pub fn networks(&self) -> u64 {
        self.routings.len() as u64
    }

    /// A multicast loads each link that any of its routes takes, once.
    pub fn send(&mut self, chip: usize, from: usize, to: impl Iterator<Item = usize>, bytes: u64) {
        let Some(shape) = self.shape else { return };
        let mut taken = BTreeSet::new();
        for target in to.map(|node| [node % shape[0], node / shape[0]]) {
            for (network, routing) in self.routings.iter().enumerate() {
                let (mut at, mut hops) = ([from % shape[0], from / shape[0]], 0);
                for axis in routing.chars().filter_map(|letter| "xy".find(letter)) {
                    let len = shape[axis];
                    let forward = match routing.chars().next() {
                        Some('+') => true,
                        Some('-') => false,
                        _ if self.wraps => 2 * ((target[axis] + len - at[axis]) % len) <= len,
                        _ => target[axis] > at[axis],
                    };
                    while at[axis] != target[axis] {
                        taken.insert((chip, network, axis, forward, at));
                        at[axis] = (at[axis] + if forward { 1 } else { len - 1 }) % len;
                        hops += 1;
                    }
                }
                self.longest_route = self.longest_route.max(hops);
            }
        }
        taken.into_iter().for_each(|link| *self.loads.entry(link).or_default() += bytes);
    }

    /// The bytes on each link that has some, the least first.
    pub fn loads(&self) -> Vec<u64> {
        let mut loads: Vec<_> = self.loads.values().copied().collect();
        loads.sort_unstable();
        loads
    }
}
