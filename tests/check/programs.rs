//! Random programs: what they find in Tilery, what they cover, and how they shrink and print.

use std::collections::BTreeSet;

use proptest::prelude::*;
use tilery::prelude::*;
use tilery_check::{RandomGlobalProgram, RandomProgram, strategy};

use crate::{seeded, simplest};

proptest! {
    #![proptest_config(seeded(1200))]

    #[test]
    fn random_programs_agree_in_every_way(program in strategy::programs()) {
        program.check()?;
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn malformed_programs_fail_alike_in_every_way(program in strategy::malformed_programs()) {
        program.check()?;
    }
}

fn error_kind(program: &RandomProgram) -> Option<ErrorKind> {
    program.run(&Device::new(program.spec().clone())).err().map(|error| error.kind())
}

#[test]
fn well_typed_programs_run_and_most_malformed_ones_do_not() {
    for seed in 0..200 {
        assert_eq!(error_kind(&RandomProgram::new(seed)), None, "seed {seed}");
    }
    let kinds: Vec<_> =
        (0..200).filter_map(|it| error_kind(&RandomProgram::malformed(it))).collect();
    assert!(kinds.len() > 160, "only {} fail", kinds.len());
    for kind in
        [ErrorKind::Shape, ErrorKind::Tiles, ErrorKind::Type, ErrorKind::Index, ErrorKind::Vertex]
    {
        assert!(kinds.contains(&kind), "no {kind:?}");
    }
}

#[test]
fn every_op_and_every_kind_of_call_is_drawn() {
    let text: String = (0..2500).map(|seed| RandomProgram::new(seed).to_string()).collect();
    let name =
        |rest: &str| rest.split(|c: char| !c.is_alphanumeric()).next().unwrap().to_lowercase();
    let drawn: BTreeSet<_> = text.split("Op::").map(name).collect();
    for op in tilery_ir::op::catalog() {
        assert!(drawn.contains(&op.name.replace('_', "")), "{} is never drawn", op.name);
    }
    let calls = "tile_constant_sharded tile_constant_replicated tile_put_replicated tile_gather( \
        tile_gather_copy Exchange::onto Exchange::to_host .slice( .tile_reshape concatenate( \
        .in_place() .synced() SampleVertex index_map tile_data_barrier cycle_count fori_loop \
        while_loop .cond( .compile( Donated NAN 0..0)";
    let among = |level, kinds: [&str; 4]| kinds.map(|kind| format!("{level}_topology = '{kind}'"));
    let tiles = among("tile", ["line", "ring", "mesh", "torus"]);
    let chips = among("chip", ["ring", "mesh", "torus", "switch"]);
    let others = ["chips = 9", "flush_denormals = true", "'+x+y'", "'-y-x'"].map(String::from);
    for key in [tiles, chips, others].concat() {
        assert!(text.contains(&key), "{key} is never drawn");
    }
    for call in calls.split_whitespace() {
        assert!(text.contains(call), "{call} is never drawn");
    }
}

#[test]
fn a_failure_shrinks_to_a_few_calls() {
    for calls in
        [&["Op::Mul", "in_place"][..], &["tile_gather_copy"], &["while_loop", "SampleVertex"]]
    {
        let shrunk = simplest(strategy::programs(), |program| {
            let text = program.to_string();
            calls.iter().all(|call| text.contains(call))
        });
        assert!(shrunk.size() <= 7, "{shrunk}");
        shrunk.check().unwrap();
    }
}

#[test]
fn every_step_of_shrinking_is_a_sound_program() {
    for seed in 0..6 {
        let mut steps = 0;
        let shrunk = RandomProgram::new(seed).shrink(|program| {
            program.check().unwrap();
            steps += 1;
            steps % 3 == 0
        });
        assert!(shrunk.size() < RandomProgram::new(seed).size());
    }
}

/// These have an exchange that happens to be an overlay, host data as an argument, or an update
/// that only fits in its second way.
#[test]
fn rare_programs_that_a_soak_found() -> Result<()> {
    [18_809, 518_424, 538_135].into_iter().try_for_each(|seed| RandomProgram::new(seed).check())?;
    [2853, 501_221, 761_041].into_iter().try_for_each(|seed| RandomGlobalProgram::new(seed).check())
}
