//! Checks one of Tilery's random programs by its seed alone, so that seeds can be dealt out.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilery_tensor::Result;

use crate::{RandomGlobalProgram, RandomProgram};

/// A global program takes about twenty times as long, so each kind gets half the time.
const ONE_GLOBAL_IN: u64 = 20;
/// One seed in this many has a mistake planted in its tile program.
const ONE_MALFORMED_IN: u64 = 10;

/// A random program that fails its check.
#[derive(Debug)]
pub struct Failure {
    /// The seed that drew it.
    pub seed: u64,
    /// How the shrunk program fails.
    pub error: String,
    /// The shrunk program, as Rust.
    pub program: String,
}

impl Failure {
    /// Checks the program of one seed. One in twenty is on global arrays, and the rest on tiles.
    pub fn of_seed(seed: u64) -> Option<Self> {
        if seed % ONE_GLOBAL_IN == 1 {
            let shrink = |it: RandomGlobalProgram, fails: &dyn Fn(&_) -> bool| it.shrink(fails);
            return Self::of(
                seed,
                RandomGlobalProgram::new(seed),
                RandomGlobalProgram::check,
                shrink,
            );
        }
        let draw = if seed.is_multiple_of(ONE_MALFORMED_IN) {
            RandomProgram::malformed
        } else {
            RandomProgram::new
        };
        Self::of(seed, draw(seed), RandomProgram::check, |it, fails| it.shrink(fails))
    }

    fn of<P: fmt::Display>(
        seed: u64,
        program: P,
        check: impl Fn(&P) -> Result<()>,
        shrink: impl FnOnce(P, &dyn Fn(&P) -> bool) -> P,
    ) -> Option<Self> {
        let fault = |program: &P| match catch_unwind(AssertUnwindSafe(|| check(program))) {
            Ok(outcome) => outcome.err().map(|error| error.to_string()),
            Err(_) => Some("it panicked".into()),
        };
        let error = fault(&program)?;
        let program = shrink(program, &|simpler| fault(simpler).is_some());
        Some(Self { seed, error: fault(&program).unwrap_or(error), program: program.to_string() })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {}: {}\n{}", self.seed, self.error, self.program)
    }
}

#[cfg(test)]
mod tests {
    use tilery_tensor::ensure;

    use super::*;

    #[test]
    fn a_failure_comes_back_shrunk_with_its_seed() {
        let check = |program: &RandomProgram| {
            ensure!(!program.to_string().contains("tile_take"), Check, "it has a table");
            Ok(())
        };
        let of =
            |seed| Failure::of(seed, RandomProgram::new(seed), check, |it, fails| it.shrink(fails));
        let failure = (0..200).find_map(of).expect("some program has a table");
        assert!(failure.error.contains("it has a table") && failure.program.contains("tile_take"));
        let statements = |program: &str| program.matches("    let ").count();
        assert!(statements(&failure.program) <= 2, "{failure}");
        assert!(statements(&RandomProgram::new(failure.seed).to_string()) > 2);
    }
}
