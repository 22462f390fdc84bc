//! A printed program is Rust that compiles, and does what the program does.

use std::{env, fs};

use tilery::prelude::*;
use tilery_check::{RandomGlobalProgram, RandomProgram};

#[allow(unused_variables, clippy::all, reason = "it is as the kit prints it")]
mod pasted {
    use tilery::prelude::*;
    use tilery_check::SampleVertex;

    include!("pasted.rs");

    pub fn run() -> Result<Vec<TileShardedArray>> {
        program(&Device::new(spec()?))
    }
}

#[allow(unused, clippy::all, reason = "it is as the kit prints it")]
mod pasted_global {
    include!("pasted_global.rs");

    pub fn run() -> Result<Vec<GlobalArray>> {
        let device = Device::new(spec()?);
        program(&device, &arguments(&device)?)
    }
}

/// Whether `file` holds `text`. Under `UPDATE_DOCS` it is written, for the next build to compile.
fn is_pasted(file: &str, text: String) -> bool {
    let path = format!("{}/check/{file}", env!("CARGO_MANIFEST_DIR"));
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, text).unwrap();
        return false;
    }
    assert!(
        text == fs::read_to_string(path).unwrap(),
        "{file} is stale: UPDATE_DOCS=1 cargo test -p tilery-tests --test check pasted"
    );
    true
}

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
    if !is_pasted("pasted.rs", program.to_string()) {
        return;
    }
    let expected = contents(program.run(&Device::new(program.spec().clone())));
    assert!(!expected.is_empty());
    assert_eq!(contents(pasted::run()), expected);
}

#[test]
fn a_pasted_global_program_gives_the_same_results() {
    let run = |program: &RandomGlobalProgram| program.run(&Device::new(program.spec().clone()));
    let is_varied = |program: &RandomGlobalProgram| {
        let text = program.to_string();
        ["fori_loop(", "Scan::", ".at(", ".slice(", "shard("].iter().all(|call| text.contains(call))
            && program.size() < 40
            && run(program).is_ok()
    };
    let program = (0..).map(RandomGlobalProgram::new).find(is_varied).unwrap();
    if !is_pasted("pasted_global.rs", program.to_string()) {
        return;
    }
    let read = |results: Result<Vec<GlobalArray>>| -> Vec<_> {
        results.unwrap().iter().map(|x| x.to_tensor().unwrap()).collect()
    };
    assert_eq!(read(pasted_global::run()), read(run(&program)));
}
