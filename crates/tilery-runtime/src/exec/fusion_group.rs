//! A run of nodes that the host computes together, a few shards at a time.
//!
//! Every node of a fusion group has the same number of shards, and shard `i` of one needs only
//! shard `i` of those before it. So a value that nothing reads later lives in per-thread scratch,
//! and stays in cache.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::{Origin, Spec};
use tilery_tensor::{Buffer, Result};

use super::action::{Item, Key, Slots, is_temporary, unfused};
use super::stage::{Chunk, Demands, Failures, Local, Stage, Stages, Window, Wire, Wiring};
use super::{Runtime, Shards};

/// The bytes of a chunk's own values, which should fit well within the second level of cache.
const CHUNK_BYTES: usize = 256 << 10;
/// The same, for a stage that needs more shards at a time.
const MOST_CHUNK_BYTES: usize = 640 << 10;
/// The least weight that is worth a task of its own.
const TASK_WEIGHT: usize = 256 << 10;
/// About the weight that one thread's cache holds.
const CACHED_WEIGHT: usize = 1 << 20;
/// The least weight that is worth waking the pool for.
const POOL_WEIGHT: usize = 4 << 20;
const TASKS_PER_THREAD: usize = 16;
/// A thread keeps its scratch between fusion groups, up to this size.
const SCRATCH_KEPT: usize = 4 << 20;
const CACHE_LINE: usize = 64;

pub(crate) struct FusionGroup {
    /// That of its first node.
    origin: Arc<Origin>,
    /// The work is `count` teams of this many shards. It is 1 unless the last node merges teams.
    team: usize,
    count: usize,
    stages: Vec<Stage>,
    wiring: Wiring,
    demands: Demands,
    /// The teams in a chunk.
    chunk: usize,
    /// Sources that nothing reads later, each with its slot and the local that could overwrite it.
    spent: SmallVec<[(Wire, Key, usize); 2]>,
}

/// The part of each output that a range of shards fills.
type Outputs<'a> = SmallVec<[&'a mut [u8]; 4]>;

impl FusionGroup {
    /// `escapes` says which results are read after the fusion group.
    pub(super) fn new(
        spec: &Spec,
        count: usize,
        items: &[Item],
        escapes: impl Fn(Key) -> bool,
    ) -> Result<Self> {
        let (origin, items) = (items[0].operation.origin.clone(), &*unfused(items));
        let escapes = |key| !is_temporary(key) && escapes(key);
        let Stages { list: stages, wiring } = Stages::new(spec, items, &escapes)?;
        let count = stages.first().and_then(Stage::distinct_shards).map_or(count, |it| it.0);
        let team = items.last().and_then(|last| last.team).map_or(1, |team| team.rows());
        let count = count / team;
        let bytes = wiring.locals.iter().map(|it| it.shards(team) * it.bytes).sum::<usize>().max(1);
        let preferred = stages.iter().map(Stage::preferred_chunk).max().unwrap_or(1);
        let chunk = match stages.len() {
            1 if wiring.locals.iter().all(|local| local.is_stored) => count,
            _ => (preferred / team).clamp(CHUNK_BYTES / bytes, MOST_CHUNK_BYTES / bytes),
        };
        let overwritable = stages.iter().flat_map(Stage::overwritable);
        let spent = overwritable
            .filter_map(|(wire, local)| Some((wire, wiring.slot_read_once(wire)?, local)));
        Ok(Self {
            origin,
            spent: spent.filter(|&(_, key, _)| !escapes(key)).collect(),
            team,
            count,
            stages,
            wiring,
            demands: Demands::of(spec, items),
            chunk: chunk.clamp(1, count.max(1)),
        })
    }

    pub(super) fn needs_driving_thread(&self) -> bool {
        self.demands.driving_thread
    }

    /// Whether it would use the pool if it were there already.
    pub(super) fn likes_pool(&self) -> bool {
        self.demands.user_code || self.weight() >= 2 * TASK_WEIGHT
    }

    /// The number of values that it stores.
    #[cfg(test)]
    pub(super) fn outputs(&self) -> usize {
        self.wiring.outputs.len()
    }

    fn shards_of(&self, local: usize) -> usize {
        self.count * self.wiring.locals[local].shards(self.team)
    }

    fn weight(&self) -> usize {
        self.demands.weight.saturating_mul(self.count * self.team)
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let blame = |error| self.origin.blame(error);
        let (mut buffers, mut overwritten) = (SmallVec::<[_; 2]>::new(), SmallVec::<[_; 2]>::new());
        for (index, local) in self.wiring.locals.iter().enumerate().filter(|it| it.1.is_stored) {
            let mut candidates = self.spent.iter().filter(|it| it.2 == index);
            let taken =
                candidates.find_map(|&(wire, key, _)| Some((wire, slots.take_buffer(key)?)));
            let (wire, buffer) = taken.unzip();
            overwritten.extend(wire);
            let fresh = || Buffer::stale(self.shards_of(index) * local.bytes).map_err(blame);
            buffers.push((index, buffer.map_or_else(fresh, Ok)?));
        }
        let sources = self.wiring.sources(slots).map_err(blame)?;
        let pass = Pass {
            group: self,
            runtime,
            sources: &sources,
            overwritten: &overwritten,
            failures: Failures::default(),
        };

        let demands = &self.demands;
        let parts = buffers.iter_mut().map(|(_, buffer)| &mut buffer[..]).collect();
        // User code always goes to the pool, where its own use of rayon is safe.
        let use_pool = !demands.driving_thread
            && (demands.user_code
                || super::pool::is_in_pool()
                || (runtime.threads > 1 && self.weight() >= POOL_WEIGHT));
        match use_pool {
            true => {
                runtime.in_pool(|| pass.split(0..self.count, parts, self.tasks(runtime.threads)))
            }
            false => pass.task(0..self.count, parts),
        }
        .map_err(blame)?;
        pass.failures.into_result()?;

        let stored = buffers
            .into_iter()
            .map(|(local, all)| (local, Shards::dense(all, self.shards_of(local))));
        self.publish(&sources, &stored.collect::<SmallVec<[_; 2]>>(), slots);
        Ok(())
    }

    /// Puts the outputs in their slots, given the shards of each local that is `stored`.
    fn publish(&self, sources: &[Shards], stored: &[(usize, Shards)], slots: &mut Slots) {
        for &(key, wire) in &self.wiring.outputs {
            let shards = match wire {
                Wire::Source(source) | Wire::Scalar(source) => sources[source].clone(),
                Wire::Local(local, Window { offset, bytes }) => stored
                    [stored.partition_point(|it| it.0 < local)]
                .1
                .clone()
                .window(offset, bytes),
            };
            match self.stages.first().and_then(Stage::distinct_shards) {
                Some((_, copies)) => slots.set(key, shards.select(copies)),
                None => slots.set(key, shards),
            }
        }
    }

    fn tasks(&self, threads: usize) -> usize {
        match &self.demands {
            _ if threads == 1 => 1,
            Demands { in_order: true, .. } => 1,
            Demands { user_code: true, .. } => threads * TASKS_PER_THREAD,
            // While the data fits in the threads' caches, each should keep to its own part.
            _ if self.weight() < threads * CACHED_WEIGHT => {
                threads.min(self.weight() / TASK_WEIGHT)
            }
            _ => (self.weight() / TASK_WEIGHT).min(threads * TASKS_PER_THREAD),
        }
    }
}

/// One run of a fusion group.
struct Pass<'a> {
    group: &'a FusionGroup,
    runtime: &'a Runtime<'a>,
    sources: &'a [Shards],
    overwritten: &'a [Wire],
    failures: Failures,
}

impl Pass<'_> {
    fn split(&self, teams: Range<usize>, outputs: Outputs, tasks: usize) -> Result<()> {
        if tasks < 2 || teams.len() < 2 {
            return self.task(teams, outputs);
        }
        let half = teams.len() / 2;
        let halves =
            outputs.into_iter().map(|all| all.split_at_mut(all.len() / teams.len() * half));
        let (low, high): (Outputs, Outputs) = halves.unzip();
        let middle = teams.start + half;
        let (low, high) = rayon::join(
            || self.split(teams.start..middle, low, tasks / 2),
            || self.split(middle..teams.end, high, tasks / 2),
        );
        low.and(high)
    }

    fn task(&self, teams: Range<usize>, mut outputs: Outputs) -> Result<()> {
        let FusionGroup { stages, wiring, chunk, team, .. } = self.group;
        let chunk = teams.len().div_ceil(teams.len().div_ceil(*chunk).max(1)).max(1);
        let each = |local: &Local| local.shards(*team) * local.bytes;
        let padded = |local: &Local| (chunk * each(local)).next_multiple_of(CACHE_LINE);
        let temporaries = wiring.locals.iter().filter(|local| !local.is_stored);
        let workspace = stages.iter().map(Stage::workspace_bytes).max().unwrap_or(0);
        let needed = temporaries.map(padded).sum::<usize>() + workspace;

        with_scratch(needed, |scratch| {
            for start in teams.clone().step_by(chunk) {
                self.runtime.cancellation.check()?;
                let teams = start..teams.end.min(start + chunk);
                let (mut free, mut unwritten) = (&mut *scratch, outputs.iter_mut());
                let locals = wiring.locals.iter().filter_map(|local| {
                    let bytes = teams.len() * each(local);
                    match local.is_stored {
                        true => unwritten.next()?.split_off_mut(..bytes),
                        false => free.split_off_mut(..padded(local))?.get_mut(..bytes),
                    }
                });
                let mut locals: SmallVec<[_; 8]> = locals.collect();
                for (position, stage) in stages.iter().enumerate() {
                    let mut results: SmallVec<[_; 4]> =
                        stage.results.iter().map(|&it| std::mem::take(&mut locals[it])).collect();
                    let Self { runtime, sources, overwritten, failures, .. } = self;
                    let chunk = Chunk {
                        shards: teams.start * team..teams.end * team,
                        sources,
                        overwritten,
                        locals: &locals,
                    };
                    stage.run(runtime, failures.of_stage(position), &chunk, &mut results, free)?;
                    stage.results.iter().zip(results).for_each(|(&it, result)| locals[it] = result);
                }
            }
            Ok(())
        })
    }
}

/// A vertex that uses rayon can make its thread start another task, so the buffer is taken away
/// while it is in use.
fn with_scratch(bytes: usize, work: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    thread_local!(static SCRATCH: Cell<Option<Buffer>> = const { Cell::new(None) });
    let kept = SCRATCH.take().filter(|buffer| buffer.len() >= bytes);
    let mut buffer = kept.map_or_else(|| Buffer::stale(bytes), Ok)?;
    let result = work(&mut buffer);
    SCRATCH.set(Some(buffer).filter(|buffer| buffer.len() <= SCRATCH_KEPT));
    result
}
