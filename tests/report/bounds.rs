//! Long runs and large devices record in bounded memory, and lose none of their totals.

use std::ops::Neg;

use tilery::prelude::*;

use crate::saved::{Saved, list, number};
use crate::{busy, device, rotate, zeros};

const MB: usize = 1_000_000;

/// The most bytes that this thread has allocated at once during `work`.
fn measured<T>(work: impl FnOnce() -> Result<T>) -> (T, usize) {
    let mut result = None;
    let usage = allocation_counter::measure(|| result = Some(work().unwrap()));
    (result.unwrap(), usage.bytes_max as usize)
}

fn ring(device: &Device, x: &TileShardedArray, trips: u32) -> Result<TileShardedArray> {
    device.fori_loop(0, trips, |_, x: TileShardedArray| rotate(&x)?.neg(), x.clone())
}

#[test]
fn a_loop_of_100_000_supersteps_on_a_whole_chip_is_folded() -> Result<()> {
    let device = device(1472);
    let x = zeros(&device, 4);
    let program = device.compile(|device, x| ring(device, x, 100_000), &x)?;
    let (profile, memory) = measured(|| program.estimate());
    assert!(memory < MB && profile.to_html().len() < MB, "{memory} bytes");

    let saved = Saved::of(&profile);
    saved.check_timeline();
    let (listed, folded) =
        (saved.events("exchange").len() as u64, &saved.events("stretch")[0]["repeats"]);
    assert_eq!((profile.supersteps(), listed + number(&folded[1])), (100_000, 100_000));
    Ok(())
}

#[test]
fn steps_that_never_repeat_stop_taking_memory() {
    let run = |steps: u64| {
        let device = device(8);
        let x = zeros(&device, 2);
        let step = |step: u64| {
            let pair = device.tile_gather(&x, [step % 8, step % 7], [step % 5, step % 3])?;
            let len = if step == steps - 10 { 500 } else { 1 };
            let large = scope("late", || device.tile_constant_replicated(vec![0i32; len], [6]))?;
            Ok((-pair, large))
        };
        measured(|| Ok(device.profile(|| (0..steps).try_for_each(|it| step(it).map(drop)))?.1))
    };
    let ((_, shorter), (profile, longer)) = (run(7000), run(14_000));
    assert!(longer < shorter + shorter / 10, "{shorter} bytes grew to {longer}");
    assert!(profile.to_html().len() < 3 * MB);

    let saved = Saved::of(&profile);
    saved.check_timeline();
    assert!(saved.events("stretch").len() > 100);
    let memory = &saved.0["memory"];
    assert!(number(&memory["peak_moment"]) > number(&memory["complete_until"]));
    assert_eq!(
        saved.at_peak(),
        [("tile_put_replicated", 0, 8), ("late/tile_constant_replicated", 8, 2000)]
    );
}

#[test]
fn tiles_that_all_differ_make_a_small_report() -> Result<()> {
    let device = device(1472);
    let shards = (0..1472).flat_map(|tile| vec![tile; 1 + tile % 3]);
    let x = device.tile_put_replicated([0i32], shards)?;
    let (_, profile) =
        device.profile(|| (0..400).try_for_each(|step| busy(&x, 1 + step).map(drop)))?;
    assert!(profile.to_html().len() < 5 * MB);
    Saved::of(&profile).check_timeline();
    Ok(())
}

#[test]
fn an_estimate_for_a_pod_takes_a_few_numbers_a_tile() -> Result<()> {
    let device = Device::new(Spec::mk2().with_chips(256)?);
    let x = zeros(&device, 1);
    let program = device.compile(|device, x| ring(device, x, 1000), &x)?;
    let (profile, memory) = measured(|| program.estimate());
    assert!(memory < 200 * device.num_tiles(), "{memory} bytes");
    assert!(profile.to_html().len() < MB);
    Saved::of(&profile).check_timeline();
    Ok(())
}

#[test]
fn a_scope_for_each_step_leaves_the_page_only_its_costliest_calls() -> Result<()> {
    let device = device(1);
    let x = zeros(&device, 1);
    let step = |step: u64| scope(&format!("step {step}"), || busy(&x, step + 1).map(drop));
    let page = device.profile(|| (0..13_000).try_for_each(step))?.1.to_html();
    let has = |step| page.contains(&format!(r#""scope":"step {step}""#));
    assert_eq!([0, 9999, 10_000, 10_999, 11_000].map(has), [true, true, false, false, true]);
    Ok(())
}

#[test]
fn values_stop_after_the_first_operations_and_the_run_goes_on() -> Result<()> {
    let device = device(20);
    let x = device.tile_put_sharded(Array::from_iter(0..20), 0..20)?;
    let program = device.compile(|device, x| ring(device, x, 2000), &x)?;
    let recording = device.record_values();
    assert_eq!(program.run(&x)?.to_tensor()?, Array::from_iter(0..20).into_tensor()?);
    assert_eq!(recording.profile().supersteps(), 2001);
    let values = &Saved::of(&recording.profile()).0["values"];
    assert_eq!((list(&values["steps"]).len(), list(&values["tiles"]).len()), (1000, 16));
    assert_eq!(values["truncated"], true);
    Ok(())
}
