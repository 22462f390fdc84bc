//! Exchanges on lines, rings, meshes, tori and switches, against sums worked by hand.

use tilery::prelude::*;

/// A link between chips carries a byte a cycle, and a hop between them takes 100 cycles.
const SLOW_LINKS: &str = "clock_hz = 1e9\nsync_cycles = 0\nexchange_bytes = 1000\n\
    link_bytes_per_second = 1e9\nlink_seconds = 0\nhop_seconds = 1e-7";

fn chips(count: usize, keys: &str) -> Spec {
    Spec::from_toml(&format!("tiles = 2\nchips = {count}\n{SLOW_LINKS}\n{keys}")).unwrap()
}

/// One exchange, in which each pair of tiles has a message of its own.
fn sending(spec: Spec, pairs: &[(usize, usize)], bytes: usize) -> Profile {
    let (from, to): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
    let x = Placeholder::sharded(DType::U8, [pairs.len(), bytes], from).unwrap();
    let send = |device: &Device, x: &TileShardedArray| device.tile_gather_copy(x, 0..to.len(), &to);
    Device::new(spec).compile(send, x).unwrap().estimate().unwrap()
}

#[test]
fn a_shift_by_one_tile_costs_the_same_on_any_number_of_chips() {
    let shift = |count| {
        let spec = Spec::mk1().with_chips(count).unwrap();
        let pairs: Vec<_> = (1..spec.num_tiles()).map(|tile| (tile - 1, tile)).collect();
        sending(spec, &pairs, 256).cycles()
    };
    // A sync, 0.39 microseconds to the next chip, and 256 bytes at 4 a cycle.
    assert_eq!([2, 4, 16, 64].map(shift), [212 + 624 + 64; 4]);
}

#[test]
fn a_barrier_across_chips_pays_for_a_link() -> Result<()> {
    let barrier = |tiles: usize| -> Result<u64> {
        let device = Device::new(Spec::mk1().with_chips(64)?);
        let x = device.tile_constant_replicated(0u8, 0..tiles)?;
        Ok(device.profile(|| device.tile_data_barrier([x.clone(), x.clone()]))?.1.cycles())
    };
    assert_eq!([barrier(1216)?, barrier(1217)?, barrier(64 * 1216)?], [212, 212 + 624, 212 + 624]);
    Ok(())
}

#[test]
fn traffic_that_passes_through_a_chip_shares_its_links() {
    // From chip 0 to chip 3, beside a message from chip 1 to chip 2.
    let both = |topology: &str| {
        let profile =
            sending(chips(4, &format!("chip_topology = '{topology}'")), &[(0, 6), (2, 4)], 1000);
        assert_eq!(profile.link_bytes(), 2000);
        profile.cycles()
    };
    assert_eq!(both("line"), 300 + 2000);
    assert_eq!(both("ring"), 100 + 1000, "the first takes the link that wraps round");
    assert_eq!(both("switch"), 100 + 1000);
    assert_eq!(both("torus"), 200 + 1000, "both cross a diagonal of the 2 x 2");
}

#[test]
fn separate_calls_take_turns_on_a_link() -> Result<()> {
    let cycles = |second: [usize; 2]| -> Result<_> {
        let device = Device::new(chips(4, ""));
        let x = device.tile_constant_sharded(Array2::<u8>::zeros((2, 1000)), [0, second[0]])?;
        let both = |device: &Device, x: &TileShardedArray| {
            Ok([device.tile_gather(x, [0], [6])?, device.tile_gather(x, [1], [second[1]])?])
        };
        let eager = device.profile(|| both(&device, &x))?.1;
        Ok([eager.cycles(), device.compile(both, &x)?.estimate()?.cycles()])
    };
    assert_eq!(cycles([2, 4])?, [1300 + 1100, 300 + 2000]);
    assert_eq!(cycles([4, 2])?, [1300, 1300], "each direction has a link of its own");
    Ok(())
}

#[test]
fn a_chip_sends_through_as_many_ports_as_it_has() {
    let to_both_sides = |keys| sending(chips(3, keys), &[(2, 0), (3, 4)], 1000).cycles();
    assert_eq!([to_both_sides(""), to_both_sides("chip_ports = 2")], [100 + 2000, 100 + 1000]);
}

#[test]
fn a_multicast_crosses_each_link_once() -> Result<()> {
    let device = Device::new(chips(4, ""));
    let x = device.tile_constant_sharded(Array2::<u8>::zeros((1, 1000)), [0])?;
    let profile = device.profile(|| device.tile_gather(&x, [0; 7], 1..8))?.1;
    assert_eq!(
        (profile.cycles(), profile.link_bytes(), profile.exchange_bytes()),
        (1300, 3000, 7000)
    );
    Ok(())
}

#[test]
fn a_mesh_is_limited_by_its_busiest_link() {
    let spec = |keys: &str| {
        let common = "tiles = 16\nsync_cycles = 0\ntile_hop_cycles = 10\ntile_link_bytes = 4";
        Spec::from_toml(&format!("{common}\n{keys}")).unwrap()
    };
    // The left half of the top row sends to the right half of the bottom row.
    let cycles = |keys| sending(spec(keys), &[(0, 14), (1, 15)], 400).cycles();
    assert_eq!(cycles(""), 100);
    assert_eq!(cycles("tile_topology = 'mesh'"), 50 + 200);
    assert_eq!(cycles("tile_topology = 'torus'"), 30 + 200);
    assert_eq!(cycles("tile_topology = 'mesh'\ntile_networks = ['xy', 'yx']"), 50 + 100);
    assert_eq!(cycles("tile_topology = 'mesh'\ntile_columns = 2"), 70 + 100);
}

#[test]
fn an_all_to_all_on_a_large_mesh_stays_a_pattern() -> Result<()> {
    const SIDE: usize = 256;
    let keys = "tile_topology = 'mesh'\nsync_cycles = 0\ntile_link_bytes = 1\ntile_hop_cycles = 1";
    let device = Device::new(Spec::from_toml(keys)?.with_tiles(SIDE * SIDE)?);
    let n = device.num_tiles();
    let swap = |device: &Device, x: &TileShardedArray| {
        device.tile_exchange(Exchange::onto(0..n, [n]).piece(
            x,
            [0..n, 0..n],
            |[i, j]| route!([j, i] => [i, j]),
        ))
    };
    let profile =
        device.compile(swap, Placeholder::sharded(DType::U8, [n, n], 0..n)?)?.estimate()?;
    // Half of a row sends to half of the chip over the middle link. Then a tile copies its own
    // byte.
    assert_eq!(profile.cycles() as usize, 2 * (SIDE - 1) + SIDE / 2 * n / 2 + 123);
    Ok(())
}

/// The file has measurements by Tenstorrent, from the traces of `tenstorrent/tt-npe` (Apache-2.0).
/// A message is a router, another router, and a number of 4,096-byte reads.
#[test]
fn wormhole_is_near_its_timed_reshards() -> Result<()> {
    let spec = Spec::from_toml(include_str!("../../examples/specs/wormhole.toml"))?;
    let reshards: Vec<serde_json::Value> =
        serde_json::from_str(include_str!("wormhole-reshards.json")).unwrap();
    let (mut errors, mut table) = (Vec::new(), String::new());
    for reshard in &reshards {
        let messages: Vec<[usize; 3]> =
            serde_json::from_value(reshard["messages"].clone()).unwrap();
        let reads = messages.iter().flat_map(|&[from, to, count]| vec![(from, to); count]);
        let model = sending(spec.clone(), &reads.collect::<Vec<_>>(), 4096).cycles();
        let (name, hardware) =
            (reshard["name"].as_str().unwrap(), reshard["cycles"].as_f64().unwrap());
        let error = model as f64 / hardware - 1.0;
        table += &format!(
            "| {} | {hardware} | {model} | {:+.0}% |\n",
            name.replace('_', " "),
            100.0 * error
        );
        errors.push(error.abs());
    }
    errors.sort_by(f64::total_cmp);
    assert!(errors.len() == 12 && (errors[5] + errors[6]) / 2.0 <= 0.15, "{errors:?}");
    assert!(
        include_str!("../../docs/networks.md").contains(&table),
        "the manual should have:\n{table}"
    );
    Ok(())
}

#[test]
fn a_network_that_makes_no_sense_is_refused_by_its_key() {
    for (keys, words) in [
        ("tile_topology = 'hypercube'", ["`tile_topology`", "\"torus\""]),
        ("chip_topology = 'crossbar'", ["`chip_topology`", "\"switch\""]),
        ("tile_networks = 'xy'", ["`tile_networks`", "square brackets"]),
        ("tile_networks = []", ["`tile_networks`", "1 to 8"]),
        ("tile_topology = 'mesh'\ntile_networks = ['+x+y']", ["one-way", "torus"]),
        ("tile_topology = 'mesh'\nchips = 10000", ["routers", "crossbar"]),
        ("assumed = ['memory']", ["`assumed`", "\"compute\""]),
    ] {
        let message = Spec::from_toml(keys).unwrap_err().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}
