//! Random networks for the devices of random programs.

use fastrand::Rng;
use tilery_ir::{Param, Params, Spec};

/// Half of the time, `spec` with other networks. Their links are slow enough to decide some costs.
pub(crate) fn rewired(spec: Spec, rng: &mut Rng) -> Spec {
    if rng.bool() {
        return spec;
    }
    let text = |word: &str| Param::Text(word.into());
    let mut pick = |words: &[&'static str]| words[rng.usize(..words.len())];
    let among_tiles = pick(&["crossbar", "line", "ring", "mesh", "mesh", "torus", "torus"]);
    let among_chips = pick(&["line", "ring", "mesh", "torus", "switch"]);
    let routings = ["xy", "yx", "+x+y", "+y+x", "-x-y", "-y-x"];
    let routings = &routings[..if matches!(among_tiles, "ring" | "torus") { 6 } else { 2 }];
    let networks = [pick(routings), pick(routings)].map(text);
    let keys = [
        ("tile_topology", text(among_tiles)),
        ("tile_columns", rng.u8(..5).into()),
        ("tile_networks", Param::List(networks[..rng.usize(1..=2)].into())),
        ("tile_link_bytes", rng.u8(1..=4).into()),
        ("tile_hop_cycles", rng.u8(..=200).into()),
        ("chip_topology", text(among_chips)),
        ("chip_columns", rng.u8(..4).into()),
        ("chip_ports", rng.u8(1..=3).into()),
        ("link_bytes_per_second", (f64::from(rng.u8(1..=8)) * 1e9).into()),
    ];
    let keys: Params = keys.into_iter().map(|(key, value)| (key.into(), value)).collect();
    spec.with_keys(&keys).expect("each key has a value that suits it")
}
