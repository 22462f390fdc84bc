//! What must hold for every program on global arrays.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilery_global::GlobalArray;
use tilery_ir::ValueType;
use tilery_programs::{Deploy, Loader};
use tilery_runtime::{Device, Donated, Planning, Program, Purpose};
use tilery_tensor::{ErrorKind, Result, error};

use super::RandomGlobalProgram;
use crate::checks::each_result;
use crate::snapshot::{Pair, Snapshot};
use crate::way::Way;

type Arrays = Vec<GlobalArray>;
type Results = Vec<Snapshot>;

/// The further check that a program gets once the usual ways agree. One each keeps a soak quick.
#[derive(Clone, Copy, Debug)]
pub(super) enum Trial {
    /// No value depends on the threads.
    Threads(usize),
    /// Check mode and the order of vertices change no value.
    Checked(u64),
    /// The program may overwrite its arguments.
    Donated,
    /// The program closes over its arguments, and is saved with them.
    Captured,
    /// The arguments are made in the program, so the passes see their host data too.
    Whole,
    /// The mirror compiles it.
    Mirror,
}

impl RandomGlobalProgram {
    /// Fails if the program shows a fault in Tilery.
    ///
    /// The eager device, the compiled program and its saved file must give the same bits, with no
    /// error, panic or leak. So must the mirror, in each result where no rounding can depend on the
    /// order of a sum or on an approximate function. The program is held to the mirror again when
    /// it is planned as a whole. Then comes one of: more threads, check mode, arguments that are
    /// donated, captured or made inside, or compiling on the mirror.
    ///
    /// `TileMemory` is no fault: that run is made again with `allow_overflow`.
    pub fn check(&self) -> Result<()> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.audit(self)));
        outcome.unwrap_or_else(|_| Err(error!(Check, "Tilery panicked")))
    }

    /// `reference` runs on the mirror. It is this program, except in the tests of this check.
    fn audit(&self, reference: &Self) -> Result<()> {
        let (device, mirror) = (Way::eager(&self.spec, 1), Way::mirror(&self.spec));
        let expected = attempt(&mirror, |device| read(&reference.run(device)?))?;
        let eager = attempt(&device, |device| read(&self.run(device)?))?;
        self.agrees_with_mirror("eagerly", &eager, &expected)?;
        let compiled = device.compiled();
        attempt(&compiled, |device| self.check_planned_whole(device, &expected))
            .map_err(|error| error.context("with Planning::Program"))?;
        let placed = attempt(&Way::eager(&self.spec, 1), |device| self.run_placed(device))?;
        self.agrees_with_mirror("eagerly, on placed arguments", &placed, &expected)?;
        attempt(&compiled, |device| self.check_compiled(device, &placed))?;
        self.run_trial(&eager, &placed, &expected)
            .map_err(|error| error.context(format_args!("in the trial {:?}", self.trial)))
    }

    /// The eager run that a compiled one must match. `compile` places an argument that is a view or
    /// host data, and an op on that may add in another order.
    fn run_placed(&self, device: &Device) -> Result<Results> {
        let place = |argument: GlobalArray| argument.into_leaf(Purpose::Carry).map(GlobalArray::of);
        let arguments = self.make_arguments(device)?.into_iter().map(place);
        read(&self.call(device, &arguments.collect::<Result<Arrays>>()?)?)
    }

    fn agrees_with_mirror(&self, here: &str, actual: &Results, mirrored: &Results) -> Result<()> {
        let is_exact = self.exact_results();
        each_result((here, actual), ("on the mirror", mirrored), |position, pair| {
            same_as_mirror(&pair, is_exact[position])
        })
    }

    /// Its sums may be in another order than the eager run's, so only the mirror can judge it.
    fn check_planned_whole(&self, device: &Device, mirrored: &Results) -> Result<()> {
        let arguments = self.make_arguments(device)?;
        let function = |device: &Device, inputs: &Arrays| self.call(device, inputs);
        let program = device.compile_with(Planning::Program, function, arguments.clone())?;
        program.untyped().verify_addresses()?;
        let results = read(&program.run(arguments.clone())?)?;
        self.agrees_with_mirror("compiled", &results, mirrored)?;
        same("after reloading", &reloaded(&program)?.run(arguments)?, &results)
    }

    fn compile(&self, device: &Device, arguments: &Arrays) -> Result<Program<Arrays>> {
        device.compile(|device, arguments: &Arrays| self.call(device, arguments), arguments.clone())
    }

    /// The second run and the reloaded one also show that the first left its arguments alone.
    fn check_compiled(&self, device: &Device, eager: &Results) -> Result<()> {
        let arguments = self.make_arguments(device)?;
        let program = self.compile(device, &arguments)?;
        program.untyped().verify_addresses()?;
        same("compiled", &program.run(arguments.clone())?, eager)?;
        same("on a second run", &program.run(arguments.clone())?, eager)?;
        same("after reloading", &reloaded(&program)?.run(arguments)?, eager)
    }

    fn run_trial(&self, eager: &Results, placed: &Results, mirrored: &Results) -> Result<()> {
        let plain = Way::eager(&self.spec, 1);
        let both = |way: Way, expected: &Results, placed: &Results| {
            attempt(&way, |device| same(&way.name, &self.run(device)?, expected))?;
            attempt(&way.compiled(), |device| {
                let arguments = self.make_arguments(device)?;
                same("compiled", &self.compile(device, &arguments)?.run(arguments)?, placed)
            })
        };
        match self.trial {
            Trial::Threads(threads) => both(Way::eager(&self.spec, threads), eager, placed),
            Trial::Checked(seed) => {
                both(plain.shuffled(seed).with(|it| it.check(true)), eager, placed)
            }
            Trial::Mirror => both(Way::mirror(&self.spec), mirrored, mirrored),
            Trial::Donated => attempt(&plain.compiled(), |device| {
                let arguments = self.make_arguments(device)?;
                let function = |device: &Device, inputs: &Arrays| self.call(device, inputs);
                let program = device.compile(function, Donated(arguments.clone()))?;
                same("compiled", &program.run(arguments)?, placed)
            }),
            Trial::Captured => attempt(&plain.compiled(), |device| {
                let arguments = self.make_arguments(device)?;
                check_closed(
                    &device.compile(|device, ()| self.call(device, &arguments), ())?,
                    eager,
                )
            }),
            Trial::Whole => attempt(&plain.compiled(), |device| {
                check_closed(&device.compile(|device, ()| self.run(device), ())?, eager)
            }),
        }
    }
}

/// Checks a program that takes no arguments, and its file.
fn check_closed(program: &Program<Arrays>, eager: &Results) -> Result<()> {
    same("compiled", &program.run(())?, eager)?;
    same("after reloading", &reloaded(program)?.run(())?, eager)
}

/// Does `work` on a new device, and on one that may overflow if the tiles turn out too small. The
/// planner splits each op alike on both.
fn attempt<T>(way: &Way, work: impl Fn(&Device) -> Result<T>) -> Result<T> {
    let run = |may_overflow: bool| {
        let device = way.builder.clone().allow_overflow(may_overflow).build()?;
        let outcome = work(&device);
        way.check_empty(&device).and(outcome)
    };
    let blame = |error: tilery_tensor::Error| match error.kind() {
        ErrorKind::Check | ErrorKind::Interrupted => error,
        _ => error!(Check, "it fails {}: {error}", way.name),
    };
    match run(false) {
        Err(error) if error.kind() == ErrorKind::TileMemory => {
            run(true).map_err(|error| blame(error).context("with allow_overflow"))
        }
        outcome => outcome.map_err(blame),
    }
}

fn reloaded(program: &Program<Arrays>) -> Result<Program<Arrays>> {
    let directory = tempfile::tempdir().map_err(
        |cause| error!(File, "there is no directory to save the program in: {cause}"; "set TMPDIR"),
    )?;
    let path = directory.path().join("random.tilery");
    program.save(&path)?;
    Loader::new().device(program.device()).load(&path)
}

fn read(arrays: &[GlobalArray]) -> Result<Results> {
    let snapshot = |array: &GlobalArray| {
        Ok(Snapshot { ty: ValueType::host(array.aval().clone()), data: array.to_tensor()? })
    };
    arrays.iter().map(snapshot).collect()
}

fn same(here: &str, actual: &[GlobalArray], expected: &Results) -> Result<()> {
    each_result((here, &read(actual)?), ("eagerly", expected), |_, pair| pair.identical())
}

/// Which of several NaNs a reduction gives depends on its order, so any NaN matches any other.
fn same_as_mirror(pair: &Pair, is_exact: bool) -> Result<()> {
    let is_nan = |side: &Snapshot, at| side.data.number(at).is_some_and(|it| it.to_f64().is_nan());
    pair.excusing(|at| !is_exact || (is_nan(pair.actual.1, at) && is_nan(pair.reference.1, at)))
}

#[cfg(test)]
mod tests {
    use super::super::op::ArrayOp;
    use super::super::syntax::Action;
    use super::*;

    /// The program as a Tilery would run it whose `roll` went the wrong way.
    fn with_fault(program: &RandomGlobalProgram) -> RandomGlobalProgram {
        let mut faulty = program.clone();
        faulty.body.edit_blocks(&mut |block| {
            for statement in &mut block.statements {
                if let Action::Op(ArrayOp::Roll { shift, .. }) = &mut statement.action {
                    *shift = -*shift;
                }
            }
        });
        faulty
    }

    #[test]
    fn a_planted_fault_is_found_and_shrinks_to_its_op() {
        let fails = |program: &RandomGlobalProgram| {
            program.to_string().contains(".roll(") && with_fault(program).audit(program).is_err()
        };
        let programs = (0..500).map(RandomGlobalProgram::new);
        let found = programs.filter(|it| it.size() > 15).find(fails).expect("the fault shows");
        let shrunk = found.shrink(fails);
        assert!(shrunk.size() <= 3, "{shrunk}");
        let error = with_fault(&shrunk).audit(&shrunk).unwrap_err();
        assert!(error.to_string().contains("on the mirror"), "{error}");
        shrunk.check().unwrap();
    }

    #[test]
    fn most_results_are_held_against_the_mirror() {
        let programs = (0..200).map(RandomGlobalProgram::new);
        let results: Vec<_> = programs.flat_map(|program| program.exact_results()).collect();
        let exact = results.iter().filter(|&&is_exact| is_exact).count();
        let all = results.len();
        assert!(exact > all * 4 / 5 && exact < all, "{exact} of {all} are exact");
    }
}
