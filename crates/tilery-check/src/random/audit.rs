//! What must hold for every program.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilery_ir::{Code, Constant, Exchange, NodeKind, Spec, Tiles, ValueType};
use tilery_machine::Profile;
use tilery_runtime::{Assumptions, Device};
use tilery_tensor::{ErrorKind, Result, SourceLine, ensure, error};

use super::RandomProgram;
use super::interpret::Interpreter;
use super::ledger::Ledger;
use super::syntax::{Action, Block, Statement};
use crate::checks::each_result;
use crate::elements::numbers;
use crate::lockstep::Lockstep;
use crate::way::{Outcome, Run, Subject, Way};

/// The further check that a program gets once the three ways agree. One each keeps a soak quick.
#[derive(Clone, Copy, Debug)]
pub(super) enum Trial {
    /// No value and no figure depends on the threads.
    Threads(usize),
    /// Check mode and the order of vertices change no value and no figure.
    Checked(u64),
    /// The program fits its own peak exactly, and fails cleanly with less.
    Tight { compiled: bool },
    /// Barriers change no value.
    Barriers,
    /// Renaming the tiles changes no value, unless the program reads its tile or generator.
    Renamed(u64),
}

/// How the interpreter is to treat the program.
#[derive(Clone, Copy, Default)]
struct RunMode<'a> {
    inline: bool,
    barriers: bool,
    ledger: Option<&'a Ledger>,
}

const INLINE: RunMode = RunMode { inline: true, barriers: false, ledger: None };

impl RandomProgram {
    /// Fails if the program shows a fault in Tilery.
    ///
    /// The mirror, the eager device and the compiled program must give the same values or the same
    /// error, with no panic and no leak. Each exchange must cost what its messages do, no clock may
    /// go back, the plan's addresses may not overlap, and the estimate must equal the profile.
    /// Then comes one of: more threads, check mode, a tight capacity, barriers, or renamed tiles.
    pub fn check(&self) -> Result<()> {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.audit()));
        outcome.unwrap_or_else(|_| Err(error!(Check, "Tilery panicked")))
    }

    fn audit(&self) -> Result<()> {
        let (spec, lockstep, ledger) = (&self.spec, Lockstep::new(&self.spec), Ledger::default());
        let watched = Way::eager(spec, 1).with(|builder| builder.watch(lockstep.watcher()));
        let eager = self.attempt(&watched, RunMode { ledger: Some(&ledger), ..INLINE })?;
        lockstep.verdict()?;
        let assumptions = ledger.close()?;

        if lockstep.was_exact() {
            self.agrees(&Way::mirror(spec), RunMode::default(), &eager)?;
        }
        if self.has_inner_program() {
            self.agrees(&Way::eager(spec, 1), RunMode::default(), &eager)?;
        }
        let compiled = self.agrees(&Way::eager(spec, 1).compiled(), INLINE, &eager)?;
        if let (Ok(eager), Some(compiled)) = (&eager, &compiled) {
            self.check_model(eager, compiled, &assumptions)?;
        }
        self.run_trial(&eager, compiled.as_ref())
            .map_err(|error| error.context(format_args!("in the trial {:?}", self.trial)))
    }

    fn attempt(&self, way: &Way, mode: RunMode) -> Result<Outcome> {
        let function = |device: &Device, _| {
            let mut interpreter = Interpreter::new(self, device);
            RunMode {
                inline: interpreter.inline,
                barriers: interpreter.barriers,
                ledger: interpreter.ledger,
            } = mode;
            interpreter.run()
        };
        way.run(Subject { function: &function, arguments: &[], line: &SourceLine::caller() })
    }

    /// Runs it in another way, which must have the eager outcome. Gives the run if there was one.
    fn agrees(&self, way: &Way, mode: RunMode, eager: &Outcome) -> Result<Option<Run>> {
        match (self.attempt(way, mode)?, eager) {
            (Ok(run), Ok(eager)) => self.same_values(way, &run, eager).map(|()| Some(run)),
            (actual, expected) => {
                let [actual, expected] = [actual.as_ref(), expected.as_ref()].map(|it| {
                    it.map_or_else(|e| format!("{:?}: {e}", e.kind()), |_| "runs".into())
                });
                ensure!(
                    actual == expected,
                    Check,
                    "{}: {actual}\nbut eagerly: {expected}",
                    way.name
                );
                Ok(None)
            }
        }
    }

    fn same_values(&self, way: &Way, run: &Run, eager: &Run) -> Result<()> {
        each_result((&way.name, &run.results), ("eagerly", &eager.results), |position, pair| {
            let (actual, expected) = (&pair.actual.1.ty, &self.types[self.body.outputs[position]]);
            ensure!(actual == expected, Check, "it is {actual} {}, not {expected}", way.name);
            if self.is_clock(position) { Ok(()) } else { pair.identical() }
        })
    }

    fn is_clock(&self, output: usize) -> bool {
        self.body.statements.iter().any(|statement| {
            matches!(statement.node(), Some(NodeKind::Clock { .. }))
                && statement.results == [self.body.outputs[output]]
        })
    }

    fn has_inner_program(&self) -> bool {
        self.body.all_statements().iter().any(|it| matches!(it.action, Action::Program { .. }))
    }

    /// Compiling may send such data once, rather than on each trip.
    fn uploads_in_a_loop(&self) -> bool {
        let is_upload = |it: &Statement| {
            matches!(it.node(), Some(NodeKind::Exchange(_)))
                && it.operands.iter().all(|&operand| self.types[operand].tiles().is_none())
        };
        let loops = self.body.all_statements().into_iter();
        let loops = loops.filter(|it| matches!(it.action, Action::For | Action::While { .. }));
        loops.flat_map(|it| &it.blocks).flat_map(Block::all_statements).any(is_upload)
    }

    fn check_model(&self, eager: &Run, compiled: &Run, assumptions: &Assumptions) -> Result<()> {
        let Run { profile, program: Some(program), .. } = compiled else { return Ok(()) };
        program.verify_addresses()?;
        let estimate = program.estimate(assumptions)?;
        ensure!(estimate == *profile, Check, "the estimate is\n{estimate}\nbut the run\n{profile}");

        let moved = |it: &Profile| [it.exchange_bytes(), it.host_bytes()];
        // A tile that is left with no work in a loop no longer hears whether the loop goes on.
        let is_hoisted =
            self.uploads_in_a_loop() && profile.exchange_bytes() <= eager.profile.exchange_bytes();
        ensure!(
            is_hoisted || moved(profile) == moved(&eager.profile),
            Check,
            "compiling changes the bytes moved from\n{}\nto\n{profile}",
            eager.profile
        );
        for run in [eager, compiled] {
            let (peak, after) = (run.profile.peak_bytes(), &run.memory_after);
            ensure!(
                peak.iter().zip(after).all(|(peak, after)| peak >= after),
                Check,
                "the peaks are {peak:?}, but the results alone take {after:?}"
            );
            let waited: u64 = run.profile.critical_path().iter().map(|it| it.cycles).sum();
            ensure!(
                waited == run.profile.cycles(),
                Check,
                "the critical path has {waited} cycles in\n{}",
                run.profile
            );
            self.check_readings(run)?;
        }
        Ok(())
    }

    /// Each clock read is later than those before it, and no later than the end.
    fn check_readings(&self, run: &Run) -> Result<()> {
        let mut latest = vec![0; self.spec.num_tiles()];
        for (_, counts) in run.results.iter().enumerate().filter(|&(at, _)| self.is_clock(at)) {
            let before = latest.clone();
            for (tile, count) in counts.ty.require_tiles()?.iter().zip(numbers(&counts.data)) {
                let (count, end) = (count.to_f64() as u64, run.profile.tile_cycles()[tile]);
                ensure!(
                    before[tile] < count && count <= end,
                    Check,
                    "the clock of tile {tile} reads {}, then {count}, and ends at {end}",
                    before[tile]
                );
                latest[tile] = count;
            }
        }
        Ok(())
    }

    fn run_trial(&self, eager: &Outcome, compiled: Option<&Run>) -> Result<()> {
        let plain = Way::eager(&self.spec, 1);
        match self.trial {
            Trial::Threads(threads) => {
                self.same_figures(Way::eager(&self.spec, threads), eager, compiled)
            }
            Trial::Checked(seed) => {
                self.same_figures(plain.shuffled(seed).with(|it| it.check(true)), eager, compiled)
            }
            Trial::Tight { compiled: false } => self.check_fit(eager, eager.as_ref().ok()),
            Trial::Tight { compiled: true } => self.check_fit(eager, compiled),
            Trial::Barriers => {
                let mode = RunMode { barriers: true, ..RunMode::default() };
                self.agrees(&plain.compiled(), mode, eager).map(drop)
            }
            // An error names its tile.
            Trial::Renamed(_) if eager.is_err() || self.knows_its_tiles() => Ok(()),
            Trial::Renamed(seed) => {
                self.renamed(seed).agrees(&plain.compiled(), INLINE, eager).map(drop)
            }
        }
    }

    fn same_figures(&self, way: Way, eager: &Outcome, compiled: Option<&Run>) -> Result<()> {
        for (way, expected) in [(way.clone(), eager.as_ref().ok()), (way.compiled(), compiled)] {
            if let Some((run, expected)) = self.agrees(&way, INLINE, eager)?.zip(expected) {
                ensure!(
                    run.profile == expected.profile && run.results == expected.results,
                    Check,
                    "the profile {} is\n{}\nnot\n{}",
                    way.name,
                    run.profile,
                    expected.profile
                );
            }
        }
        Ok(())
    }

    fn check_fit(&self, eager: &Outcome, roomy: Option<&Run>) -> Result<()> {
        let (Ok(expected), Some(roomy)) = (eager, roomy) else { return Ok(()) };
        let (peak, compiled) = (roomy.profile.fullest_tile().1, roomy.program.is_some());
        for capacity in [peak, peak.saturating_sub(1)].into_iter().filter(|&bytes| bytes > 0) {
            let way =
                Way { compiled, ..Way::eager(&self.spec.clone().with_tile_bytes(capacity)?, 1) };
            match self.attempt(&way, INLINE)? {
                Ok(run) => {
                    self.same_values(&way, &run, expected)?;
                    run.program.iter().try_for_each(|program| program.verify_addresses())?;
                    // Only a compiled program can find another order, which needs less.
                    let used = run.profile.fullest_tile().1;
                    ensure!(
                        used <= capacity && (compiled || used == peak),
                        Check,
                        "it takes {used} of {capacity} bytes, and {peak} if there is room"
                    );
                }
                Err(error) => {
                    let is_due = error.kind() == ErrorKind::TileMemory && capacity < peak;
                    let is_full =
                        |tile: usize| compiled || roomy.profile.peak_bytes()[tile] == peak;
                    ensure!(
                        is_due && error.shortfall().is_some_and(|it| is_full(it.tile)),
                        Check,
                        "its peak is {peak} bytes, but with {capacity}: {error}"
                    );
                }
            }
        }
        Ok(())
    }

    fn knows_its_tiles(&self) -> bool {
        self.body.all_statements().iter().any(|statement| match statement.node() {
            Some(NodeKind::Map(map)) => match &map.code {
                Code::Op(op) => op.uses_generator(),
                Code::Fused(_) | Code::Traced(_) => false,
                Code::Vertex(call) => call.params["reads_tile"] == true.into(),
            },
            _ => false,
        })
    }

    fn renamed(&self, seed: u64) -> Self {
        let names = Names::shuffled(&self.spec, seed);
        let mut renamed = self.clone();
        renamed.types.iter_mut().for_each(|ty| names.rename_type(ty));
        renamed.body.edit_blocks(&mut |block| {
            for statement in &mut block.statements {
                if let Action::Node(kind) = &mut statement.action {
                    names.rename_node(kind);
                }
            }
        });
        renamed
    }
}

/// A new number for each tile.
struct Names(Vec<usize>);

impl Names {
    fn shuffled(spec: &Spec, seed: u64) -> Self {
        let mut names: Vec<_> = (0..spec.num_tiles()).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut names);
        Self(names)
    }

    fn rename(&self, tiles: &mut Tiles) {
        let name = |tile: usize| self.0.get(tile).copied().unwrap_or(tile);
        *tiles = tiles.iter().map(name).collect::<tilery_ir::Runs>().into();
    }

    fn rename_type(&self, ty: &mut ValueType) {
        if let Some(mut tiles) = ty.tiles().cloned() {
            self.rename(&mut tiles);
            *ty = ValueType::sharded(ty.shard().clone(), tiles).expect("the size is unchanged");
        }
    }

    fn rename_node(&self, kind: &mut NodeKind) {
        match kind {
            NodeKind::Constant(Constant::Sharded(_, tiles) | Constant::Replicated(_, tiles))
            | NodeKind::Exchange(
                Exchange::Gather { tiles, .. }
                | Exchange::Pick { tiles, .. }
                | Exchange::Replicate(tiles),
            ) => self.rename(tiles),
            NodeKind::Exchange(Exchange::Pieces { result, .. } | Exchange::Take { result, .. }) => {
                self.rename_type(result)
            }
            NodeKind::Map(map) => map.tiles.iter_mut().for_each(|tiles| self.rename(tiles)),
            _ => {}
        }
    }
}
