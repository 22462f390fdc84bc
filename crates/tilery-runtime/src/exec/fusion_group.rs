//! A run of nodes that the host computes together, a few shards at a time.
//!
//! Every node of a fusion group has the same number of shards, and shard `i` of one needs only
//! shard `i` of those before it. So a value that nothing reads later lives in per-thread scratch,
//! and stays in cache.

use std::cell::Cell;
use std::ops::Range;

use smallvec::SmallVec;
use tilery_ir::Spec;
use tilery_tensor::{Buffer, Result};

use super::action::{Item, Key, Slots, is_temporary, unfused};
use super::stage::{Chunk, Demands, Failures, Stage, Wire, Wiring};
use super::{Runtime, Shards};

/// The bytes of a chunk's own values, which should fit in the first two levels of cache.
const CHUNK_BYTES: usize = 64 << 10;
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
    count: usize,
    stages: Vec<Stage>,
    wiring: Wiring,
    demands: Demands,
    /// The shards in a chunk.
    chunk: usize,
    /// Sources that nothing reads later, and that the first output could overwrite.
    spent: SmallVec<[(Wire, Key); 2]>,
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
        let (items, mut wiring) = (&*unfused(items), Wiring::default());
        let escapes = |key| !is_temporary(key) && escapes(key);
        let stages = Stage::all(spec, items, &escapes, &mut wiring)?;
        let count = stages[0].distinct_shards().map_or(count, |(distinct, _)| distinct);
        let bytes = wiring.locals.iter().map(|local| local.bytes).sum::<usize>().max(1);
        let preferred = stages.iter().map(Stage::preferred_chunk).max().unwrap_or(1);
        let chunk = match stages.len() {
            1 if wiring.locals.iter().all(|local| local.output.is_some()) => count,
            _ => preferred.clamp(CHUNK_BYTES / bytes, MOST_CHUNK_BYTES / bytes),
        };
        let overwritable = match &stages[..] {
            [only] => only.overwritable(),
            _ => SmallVec::new(),
        };
        let spent = overwritable.into_iter().filter_map(|wire| Some((wire, wiring.key(wire)?)));
        Ok(Self {
            spent: spent.filter(|&(_, key)| !escapes(key)).collect(),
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
        self.wiring.locals.iter().filter(|local| local.output.is_some()).count()
    }

    fn weight(&self) -> usize {
        self.demands.weight.saturating_mul(self.count)
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let outputs =
            self.wiring.locals.iter().filter_map(|local| Some((local.output?, local.bytes)));
        let blame = |error| self.stages[0].origin.blame(error);
        let (overwritten, mut recycled) = self
            .spent
            .iter()
            .find_map(|&(wire, key)| Some((wire, slots.take_buffer(key)?)))
            .unzip();
        let buffers = outputs.clone().map(|(_, bytes)| {
            recycled.take().map_or_else(|| Buffer::stale(self.count * bytes), Ok)
        });
        let mut buffers = buffers.collect::<Result<SmallVec<[_; 2]>>>().map_err(blame)?;
        let sources = self.wiring.sources(slots).map_err(blame)?;
        let pass = Pass {
            group: self,
            runtime,
            sources: &sources,
            overwritten,
            failures: Failures::default(),
        };

        let demands = &self.demands;
        let parts = buffers.iter_mut().map(|buffer| &mut buffer[..]).collect();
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

        for ((key, _), buffer) in outputs.zip(buffers) {
            let shards = Shards::dense(buffer, self.count);
            match self.stages[0].distinct_shards() {
                Some((_, copies)) => slots.set(key, shards.select(copies)),
                None => slots.set(key, shards),
            }
        }
        Ok(())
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
    overwritten: Option<Wire>,
    failures: Failures,
}

impl Pass<'_> {
    fn split(&self, shards: Range<usize>, outputs: Outputs, tasks: usize) -> Result<()> {
        if tasks < 2 || shards.len() < 2 {
            return self.task(shards, outputs);
        }
        let half = shards.len() / 2;
        let halves =
            outputs.into_iter().map(|all| all.split_at_mut(all.len() / shards.len() * half));
        let (low, high): (Outputs, Outputs) = halves.unzip();
        let middle = shards.start + half;
        let (low, high) = rayon::join(
            || self.split(shards.start..middle, low, tasks / 2),
            || self.split(middle..shards.end, high, tasks / 2),
        );
        low.and(high)
    }

    fn task(&self, shards: Range<usize>, mut outputs: Outputs) -> Result<()> {
        let FusionGroup { stages, wiring, chunk, .. } = self.group;
        let chunk = shards.len().div_ceil(shards.len().div_ceil(*chunk).max(1)).max(1);
        let padded = |bytes: usize| (chunk * bytes).next_multiple_of(CACHE_LINE);
        let temporaries = wiring.locals.iter().filter(|local| local.output.is_none());
        let workspace = stages.iter().map(Stage::workspace_bytes).max().unwrap_or(0);
        let needed = temporaries.map(|local| padded(local.bytes)).sum::<usize>() + workspace;

        with_scratch(needed, |scratch| {
            for start in shards.clone().step_by(chunk) {
                self.runtime.cancellation.check()?;
                let shards = start..shards.end.min(start + chunk);
                let (mut free, mut unwritten) = (&mut *scratch, outputs.iter_mut());
                let locals = wiring.locals.iter().filter_map(|local| {
                    let bytes = shards.len() * local.bytes;
                    match local.output {
                        Some(_) => unwritten.next()?.split_off_mut(..bytes),
                        None => free.split_off_mut(..padded(local.bytes))?.get_mut(..bytes),
                    }
                });
                let mut locals: SmallVec<[_; 8]> = locals.collect();
                for (position, stage) in stages.iter().enumerate() {
                    let (earlier, later) = locals.split_at_mut(stage.results.start);
                    let chunk = Chunk {
                        shards: shards.clone(),
                        sources: self.sources,
                        overwritten: self.overwritten,
                        earlier,
                    };
                    let results = &mut later[..stage.results.len()];
                    stage.run(
                        self.runtime,
                        self.failures.of_stage(position),
                        &chunk,
                        results,
                        free,
                    )?;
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
