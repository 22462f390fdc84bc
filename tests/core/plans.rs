//! What the compiler decides: the order of effects, the memory plan, and what it says of both.

use tilery::Shortfall;
use tilery::prelude::*;

use crate::ways::{assert_error, device, run, spec};

fn with_capacity(bytes: u64) -> Device {
    Device::new(spec().with_tile_bytes(bytes).unwrap())
}

/// Made on the tile, so that no exchange can move it earlier.
fn filled(device: &Device, bytes: usize) -> Result<TileShardedArray> {
    device.tile_map(Op::full([bytes], 1, DType::U8).on([0]), ())
}

fn peak(body: impl crate::ways::Body) -> u64 {
    run(body).compiled.peak_bytes()[0]
}

/// A vertex that makes `bytes` of output from any operand.
fn making(name: &str, bytes: usize) -> FnVertex {
    vertex(name, |_: &[u8], _: &mut [u8]| {}).output_shapes(move |_| [[bytes]])
}

#[test]
fn draws_keep_their_order_when_the_tile_lists_differ() {
    run(|device| {
        let draw = |tiles| device.random().uniform(tiles, [4], DType::U32, 0, 1 << 30);
        let draws = [draw([0, 1])?, draw([1, 0])?, draw([0, 0])?, draw([0, 0])?];
        TileShardedArray::concatenate(&draws)
    });
}

#[test]
fn a_shortage_blames_the_first_array_too_many_and_lists_only_those_alive() {
    let chain = |device: &Device, (): &()| {
        let early = device.tile_map(making("early", 304), filled(device, 200)?)?;
        let middle = device.tile_map(making("middle", 400), early)?;
        let late = device.tile_map(making("late", 640), middle)?;
        device.tile_map(making("last", 720), late)
    };
    let error = with_capacity(1000).compile(chain, ()).unwrap_err();
    assert_error(
        &error,
        ErrorKind::TileMemory,
        &["late: tile 0", "400 bytes  u8[400] middle", "drop arrays"],
    );
    assert_eq!(error.shortfall(), Some(Shortfall { tile: 0, requested: 640, available: 600 }));
    for absent in ["early", "full", "one piece"] {
        assert!(!error.to_string().contains(absent), "{error}");
    }
    // With exactly enough for `late`, the blame moves on.
    assert_error(
        &with_capacity(1040).compile(chain, ()).unwrap_err(),
        ErrorKind::TileMemory,
        &["last: "],
    );
    with_capacity(1360).compile(chain, ()).unwrap();
}

#[test]
fn a_shortage_of_contiguous_memory_says_so() {
    // No more than 32 bytes are ever alive, but `c` and `d` are placed around the larger ones.
    let fragmented = |device: &Device, (): &()| {
        let sizes = [("a", 16), ("b", 16), ("c", 8), ("d", 24), ("e", 8), ("f", 16), ("g", 16)];
        let step = |x, (name, bytes)| device.tile_map(making(name, bytes), x);
        sizes.into_iter().try_fold(filled(device, 8)?, step)
    };
    let needed = device().compile(fragmented, ()).unwrap().estimate().unwrap().peak_bytes()[0];
    assert!(needed > 32, "the planner now packs this program: find one that it can't");
    let error = with_capacity(32).compile(fragmented, ()).unwrap_err();
    assert_error(&error, ErrorKind::TileMemory, &["but not in one piece"]);
    assert!(error.source_line().unwrap().file().ends_with("plans.rs"));
    assert!(
        !error.to_string().starts_with("compile") && !error.to_string().starts_with("full"),
        "{error}"
    );
}

#[test]
fn the_remedy_depends_on_whether_the_array_could_ever_fit() {
    let device = with_capacity(64);
    let _held = filled(&device, 8).unwrap();
    assert_error(&filled(&device, 64).unwrap_err(), ErrorKind::TileMemory, &["drop arrays"]);
    assert_error(&filled(&device, 72).unwrap_err(), ErrorKind::TileMemory, &["split the array"]);
}

#[test]
fn shards_that_share_a_tile_are_counted_together_in_a_shortage() {
    let device = with_capacity(100);
    let _held = device.tile_put_replicated([0u8; 16], [2, 2, 5]).unwrap();
    let error = device.tile_put_replicated([0u8; 24], [2, 2, 2]).unwrap_err();
    assert_eq!(error.shortfall(), Some(Shortfall { tile: 2, requested: 72, available: 68 }));
}

#[test]
fn a_vertex_without_scratch_takes_none() {
    let device = with_capacity(16);
    let x = filled(&device, 8).unwrap();
    let error = device.compile(|device, x| device.tile_map(making("big", 16), x), &x).unwrap_err();
    assert!(error.to_string().contains("8 bytes  u8[8] argument 0"), "{error}");
    assert_eq!(peak(|device| device.tile_map(making("small", 8), filled(device, 8)?)), 16);
}

#[test]
fn only_an_operand_of_the_results_own_size_is_reused() {
    let window = |device: &Device| filled(device, 64)?.slice(s![.., ..32]);
    assert_eq!(peak(|device| window(device)? + 1), 64 + 32);
    assert_eq!(peak(|device| device.tile_map(Op::convert(DType::I8), filled(device, 64)?)), 64);
    assert_eq!(
        peak(|device| device.tile_map(Op::convert(DType::U16), filled(device, 64)?)),
        64 + 128
    );
    let still_needed = |device: &Device| {
        let x = filled(device, 64)?;
        (&x + 1)? * x
    };
    assert_eq!(peak(still_needed), 128);
}

#[test]
fn a_constant_is_in_memory_from_the_start() {
    let late_constant = |device: &Device| {
        let small = device.tile_map(making("shrink", 8), filled(device, 400)?)?;
        small + device.tile_constant_replicated([1u8; 8], [0])?
    };
    assert_eq!(peak(late_constant), 400 + 8 + 8);
}

#[test]
fn a_loop_keeps_both_ends_of_its_carry_throughout() {
    let through_a_wide_step = |device: &Device| {
        let step = |_, x| {
            let narrow = device.tile_map(making("narrow", 8), x)?;
            let wide = device.tile_map(making("wide", 400), narrow)?;
            device.tile_map(making("back", 64), device.tile_map(making("narrow", 8), wide)?)
        };
        device.fori_loop(0, 3, step, filled(device, 64)?)
    };
    assert_eq!(peak(through_a_wide_step), 2 * 64 + 400 + 8);
}

#[test]
fn a_branch_writes_its_own_result_in_place_and_copies_any_other() {
    let choosing = |fresh: bool, window: bool| {
        run(move |device: &Device| {
            let x = filled(device, 64)?;
            let branch = || match (fresh, window) {
                (true, false) => filled(device, 64),
                (true, true) => filled(device, 128)?.slice(s![.., ..64]),
                (false, _) => Ok(x.clone()),
            };
            device.cond(device.index_map(Op::Lt, (device.loop_index(0)?, 1))?, branch, branch)
        })
        .compiled
    };
    let figures = |profile: Profile| (profile.copied_bytes(), profile.peak_bytes()[0]);
    assert_eq!(figures(choosing(true, false)), (0, 64));
    assert_eq!(figures(choosing(true, true)), (64, 64 + 128));
    assert_eq!(figures(choosing(false, false)), (64, 128));
}

#[test]
fn a_schedule_shows_each_kind_of_step_and_stacks_the_arguments() -> Result<()> {
    let work = |device: &Device, [x, y]: &[TileShardedArray; 2]| {
        let (x, y) = device.tile_data_barrier((x.clone(), y.clone()))?;
        let copied = device.tile_gather_copy(&x, [0], [3])?;
        device.fori_loop(
            0,
            1,
            |k, _| device.tile_gather(&y, &k, [3]),
            device.tile_gather(&y, [0], [3])?,
        )?;
        device.cycle_count([&copied], false)
    };
    let arguments = [16, 24].map(|bytes| Placeholder::sharded(DType::U8, [1, bytes], [3]).unwrap());
    let schedule = device().compile(work, arguments)?.schedule();
    let lines: Vec<_> = schedule
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let expected = [
        "sync tile_data_barrier: 253 cycles",
        "copy tile_gather, 16 bytes: 124 cycles",
        "superstep, priced on each trip",
        "compute cycle_count on tiles [3]: 45 cycles",
        "memory of tile 3",
        "0 +16 u8[16] argument 0",
        "16 +24 u8[24] argument 1",
        "40 +16 u8[16] tile_gather",
    ];
    let mut rest = lines.iter();
    for start in expected {
        assert!(
            rest.any(|line| line.starts_with(start)),
            "no {start:?} in its place in:\n{schedule}"
        );
    }
    Ok(())
}
