//! The timeline, the routes, the memory and the values say what really happened.

use std::collections::BTreeMap;
use std::ops::Neg;

use serde_json::json;
use tilery::prelude::*;
use tilery_check::RandomProgram;

use crate::saved::{Saved, list, number, numbers};
use crate::{busy, device, rotate, zeros};

/// The results and the profile, on a new device.
fn recorded(
    program: &RandomProgram,
    compiled: bool,
    values: bool,
) -> Result<(Vec<Tensor>, Profile)> {
    let device = Device::new(program.spec().clone());
    let recording = if values { device.record_values() } else { device.record() };
    let results = match compiled {
        true => device.compile(|device, ()| program.run(device), ())?.run(())?,
        false => program.run(&device)?,
    };
    Ok((results.iter().map(|it| it.to_tensor()).collect::<Result<_>>()?, recording.profile()))
}

#[test]
fn the_history_of_a_random_program_adds_up_to_its_totals_and_loads_back() -> Result<()> {
    for (seed, compiled) in (0..150).flat_map(|seed| [(seed, false), (seed, true)]) {
        println!("seed {seed}, compiled: {compiled}");
        let program = RandomProgram::new(seed);
        let (results, profile) = recorded(&program, compiled, true)?;
        assert_eq!((results, profile.clone()), recorded(&program, compiled, false)?);

        let saved = Saved::of(&profile);
        saved.check_timeline();
        saved.check_routes();
        saved.check_memory();
        assert_eq!(number(&saved.0["memory"]["peak_tile"]), profile.fullest_tile().0 as u64);

        let loaded = Profile::from_json(&profile.to_json())?;
        assert_eq!((loaded.to_json(), loaded), (profile.to_json(), profile));
    }
    Ok(())
}

#[test]
fn the_timeline_shows_who_waits_for_whom() -> Result<()> {
    let device = device(4);
    let x = zeros(&device, 10);
    let (_, profile) = device.profile(|| {
        busy(&device.tile_gather(&x, [2], [2])?, 1000)?;
        rotate(&x)
    })?;
    let saved = Saved::of(&profile);
    assert_eq!(saved.events("compute")[0]["spans"], json!([[2, 3, 0, 0, 1000]]));
    // A sync of 253 cycles, and 40 bytes at 4 a cycle.
    let waits = json!([[0, 2, 0, 1000, 1263], [2, 3, 1000, 1000, 1263], [3, 4, 0, 1000, 1263]]);
    assert_eq!(saved.events("exchange")[0]["spans"], waits);
    let ring = BTreeMap::from([((0, 1), 40), ((1, 2), 40), ((2, 3), 40), ((3, 0), 40)]);
    assert_eq!(saved.pairs(&saved.events("exchange")[0]["parts"][0]), ring);

    let split = profile.split();
    let cycles = [split.compute, split.exchange, split.host, split.waiting];
    assert_eq!(cycles.map(|share| (share * 4.0 * 1263.0).round()), [1000., 4. * 263., 0., 3000.]);
    Ok(())
}

#[test]
fn an_all_to_all_of_many_tiles_is_summed_into_bands() -> Result<()> {
    let device = device(256);
    let x = zeros(&device, 1);
    let saved = Saved::of(&device.profile(|| device.tile_put_replicated(&x, 0..256))?.1);
    assert_eq!(saved.0["routes"][0]["band"], 4);
    let cells = (0..64).flat_map(|from| (0..64).map(move |to| (from, to)));
    let expected =
        cells.map(|(from, to)| ((from, to), if from == to { 4 * 3 * 4 } else { 4 * 4 * 4 }));
    assert_eq!(saved.pairs(&saved.events("exchange")[0]["parts"][0]), expected.collect());
    Ok(())
}

#[test]
fn a_donated_argument_is_in_memory_once() -> Result<()> {
    let device = device(2);
    let (kept, x) = (zeros(&device, 2), zeros(&device, 100));
    let program = device.compile(|_, x: &TileShardedArray| -x, Donated(x.clone()))?;
    let (_, profile) = device.profile(|| program.run(Donated(x)))?;
    assert_eq!(profile.peak_bytes(), [408; 2]);
    Saved::of(&profile).check_memory();
    drop(kept);
    Ok(())
}

#[test]
fn values_are_the_same_eager_and_compiled_with_what_fusion_would_hide() -> Result<()> {
    let device = device(3);
    let x = device.tile_put_sharded([1, 2, 3], 0..3)?;
    let function = |device: &Device, x: &TileShardedArray| {
        device.fori_loop(0, 2, |_, x: TileShardedArray| (rotate(&x)? + &x)?.neg(), x.clone())
    };
    let program = device.compile(function, &x)?;
    for run in [&(|| function(&device, &x)) as &dyn Fn() -> _, &|| program.run(&x)] {
        let recording = device.record_values();
        run()?;
        let values = &Saved::of(&recording.profile()).0["values"];
        let steps = list(&values["steps"]).iter().map(|step| {
            let shards = list(&values["arrays"][number(&step["results"][0]) as usize]["shards"]);
            let elements: Vec<_> = shards.iter().map(|it| it[1][0].as_str().unwrap()).collect();
            format!(
                "{}: {:?} {}",
                step["superstep"],
                numbers(&step["operands"]),
                elements.join(" ")
            )
        });
        let expected = [
            "1: [0] 3 1 2",
            "1: [1, 0] 4 3 5",
            "1: [2] -4 -3 -5",
            "2: [3] -5 -4 -3",
            "2: [4, 3] -9 -7 -8",
            "2: [5] 9 7 8",
        ];
        assert_eq!(steps.collect::<Vec<_>>(), expected);
        assert_eq!(values["steps"][0]["moves"], json!([[0, 0, 1], [0, 1, 2], [0, 2, 0]]));
    }
    Ok(())
}
