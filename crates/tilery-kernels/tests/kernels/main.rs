//! The kernels against the mirror, against mathematics, and against themselves at every SIMD level.

mod accuracy;
mod cases;
mod elementwise;
mod run;
mod samples;
mod strided;
mod structured;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1472), failure_persistence: None, ..Config::default() }
}
