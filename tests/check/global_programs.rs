//! Random programs on global arrays: what they find in Tilery, what they cover, and how they
//! shrink.

use proptest::prelude::*;
use tilery::prelude::*;
use tilery_check::{RandomGlobalProgram, strategy};

use crate::{seeded, simplest};

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn random_programs_agree_in_every_way(program in strategy::global_programs()) {
        program.check()?;
    }
}

#[test]
fn every_kind_of_call_is_drawn() {
    let text: String = (0..600).map(|seed| RandomGlobalProgram::new(seed).to_string()).collect();
    let calls = "shard( .slice( .transpose( .reshape( .broadcast_to( .flip( .diagonal( concatenate( \
        .roll( .pad( .pad_with( .pad_interior( .astype( .sum( .argmax( .cumsum( .sort( top_k( \
        .matmul( einsum( .take( .take_along_axis( .index( .at( .dynamic_slice( conv( \
        .dynamic_update_slice( conv_transpose( max_pool( fori_loop while_loop .cond( Scan::over";
    for call in calls.split_whitespace().chain(["chips = 3", "tile_bytes = 256\n", "'torus'"]) {
        assert!(text.contains(call), "{call} is never drawn");
    }
}

#[test]
fn most_programs_fit_their_tiles_and_some_do_not() {
    let programs = (0..150).map(RandomGlobalProgram::new);
    let errors = programs.filter_map(|it| it.run(&Device::new(it.spec().clone())).err());
    let kinds: Vec<_> = errors.map(|error| error.kind()).collect();
    assert!(kinds.iter().all(|&kind| kind == ErrorKind::TileMemory), "{kinds:?}");
    assert!((1..75).contains(&kinds.len()), "{} of 150 don't fit", kinds.len());
}

#[test]
fn a_failure_shrinks_to_a_few_calls() {
    for calls in [&[".matmul("][..], &["fori_loop", ".at("]] {
        let shrunk = simplest(strategy::global_programs(), |program| {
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
        let shrunk = RandomGlobalProgram::new(seed).shrink(|program| {
            program.check().unwrap();
            steps += 1;
            steps % 3 == 0
        });
        assert!(shrunk.size() < RandomGlobalProgram::new(seed).size());
    }
}
