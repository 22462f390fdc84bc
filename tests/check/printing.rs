//! A printed program is Rust that compiles, and does what the program does.

use std::{env, fs};

use tilery::prelude::*;
use tilery_check::RandomProgram;

#[allow(unused_variables, clippy::all, reason = "it is as the kit prints it")]
mod pasted {
    use tilery::prelude::*;
    use tilery_check::SampleVertex;

    include!("pasted.rs");

    pub fn run() -> Result<Vec<TileShardedArray>> {
        program(&Device::new(spec()?))
    }
}

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/check/pasted.rs");

fn contents(results: Result<Vec<TileShardedArray>>) -> Vec<(Tensor, Vec<usize>)> {
    results.unwrap().iter().map(|x| (x.to_tensor().unwrap(), x.tiles().to_vec())).collect()
}

#[test]
fn a_pasted_program_gives_the_same_results() {
    let is_varied = |program: &RandomProgram| {
        let text = program.to_string();
        ["_loop(", ".compile(", ".piece(", "SampleVertex"].iter().all(|call| text.contains(call))
            && !text.contains("cycle_count")
            && program.size() < 20
    };
    let program = (0..).map(RandomProgram::new).find(is_varied).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(PATH, program.to_string()).unwrap();
    }
    assert!(
        program.to_string() == include_str!("pasted.rs"),
        "pasted.rs is stale: UPDATE_DOCS=1 cargo test -p tilery-tests --test check pasted"
    );
    let expected = contents(program.run(&Device::new(program.spec().clone())));
    assert!(!expected.is_empty());
    assert_eq!(contents(pasted::run()), expected);
}
