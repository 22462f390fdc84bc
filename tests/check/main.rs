//! The property-testing kit, and Tilery tested with it.

mod check_mode;
mod checks;
mod global_programs;
mod laws;
mod printing;
mod programs;
mod strategies;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use tilery::prelude::*;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

/// What the first value that is `wanted` shrinks to.
fn simplest<S: Strategy>(strategy: S, wanted: impl Fn(&S::Value) -> bool) -> S::Value {
    let mut runner = TestRunner::new(Config { max_shrink_iters: 100_000, ..seeded(2000) });
    let outcome = runner.run(&strategy, |value| {
        proptest::prop_assert!(!wanted(&value));
        Ok(())
    });
    match outcome {
        Err(TestError::Fail(_, value)) => value,
        _ => panic!("the strategy never gives such a value"),
    }
}

#[track_caller]
fn assert_finds<T>(outcome: Result<T>, phrases: &[&str]) {
    let error = outcome.err().expect("the check should fail");
    assert_eq!(error.kind(), ErrorKind::Check, "{error}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no {phrase:?} in: {error}");
    }
}
