//! What a vertex makes, and what it needs of its tile.

use std::sync::Arc;

use tilery_tensor::{Result, Tensor, TensorType, ensure};

use crate::spec::WORKERS;
use crate::{Ground, MAX_TILE_BYTES, Spec};

/// A vertex's outputs, memory and cycles, for one shard of operands of known types.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Signature {
    outputs: Vec<Output>,
    constants: Vec<Tensor>,
    scratch: usize,
    workers: Option<usize>,
    estimate: Option<Estimate>,
    is_assumed: bool,
    on_driving_thread: bool,
    reads_originals: bool,
}

#[derive(Clone, Debug)]
enum Output {
    Fresh(TensorType),
    InPlace(usize),
}

#[derive(Clone, Debug)]
enum Estimate {
    Cycles(ShardCycles),
    Instructions(u64),
}

/// A user's estimate of the cycles that a vertex takes on a shard.
#[derive(Clone, Debug)]
pub enum ShardCycles {
    /// One for all the shards.
    Same(u64),
    /// One for each.
    Each(Arc<[u64]>),
}

impl ShardCycles {
    /// Those of the slowest shard.
    pub fn most(&self) -> u64 {
        match self {
            Self::Same(cycles) => *cycles,
            Self::Each(each) => each.iter().copied().max().unwrap_or(0),
        }
    }

    /// Those of each shard, if they were given so.
    pub fn each(&self) -> Option<&[u64]> {
        if let Self::Each(each) = self { Some(each) } else { None }
    }
}

impl Signature {
    /// A vertex with no outputs yet, no scratch and no estimate, which uses one worker.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an output. It starts as zeros.
    pub fn output(mut self, shard: TensorType) -> Self {
        self.outputs.push(Output::Fresh(shard));
        self
    }

    /// Adds an output that starts as the given operand, and takes over its memory.
    pub fn in_place(mut self, operand: usize) -> Self {
        self.outputs.push(Output::InPlace(operand));
        self
    }

    /// Adds a table that every shard can read. Each tile is charged for one copy.
    pub fn constant(mut self, table: Tensor) -> Self {
        self.constants.push(table);
        self
    }

    /// Asks for zeroed working memory, charged to the tile for each shard while the vertex runs.
    pub fn scratch(self, bytes: usize) -> Self {
        Self { scratch: bytes, ..self }
    }

    /// Splits the work over 1 to 6 of the tile's workers. See [`Position::split`].
    ///
    /// [`Position::split`]: crate::Position::split
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Estimates the tile's cycles for one shard, start-up included.
    pub fn cycles(self, cycles: u64) -> Self {
        Self { estimate: Some(Estimate::Cycles(ShardCycles::Same(cycles))), ..self }
    }

    /// Like [`cycles`](Self::cycles), with one estimate for each shard, in their order. Tiles with
    /// less to do then wait for the others. The map fails unless it has that many shards.
    pub fn cycles_by_shard(self, cycles: impl IntoIterator<Item = u64>) -> Self {
        let each = ShardCycles::Each(cycles.into_iter().collect());
        Self { estimate: Some(Estimate::Cycles(each)), ..self }
    }

    /// Estimates the instructions for one shard, which the workers share evenly.
    ///
    /// A worker issues once in six cycles, so one worker takes six times as long as all six.
    pub fn instructions(self, instructions: u64) -> Self {
        Self { estimate: Some(Estimate::Instructions(instructions)), ..self }
    }

    /// Marks the estimate as one that no published figure backs.
    #[doc(hidden)]
    pub fn assumed(self) -> Self {
        Self { is_assumed: true, ..self }
    }

    /// Runs the shards in order, on the thread that called the device.
    pub fn on_driving_thread(self) -> Self {
        Self { on_driving_thread: true, ..self }
    }

    /// Keeps in-place operands as they were in [`Shard::input_bytes`](super::Shard::input_bytes).
    #[doc(hidden)]
    pub fn reading_originals(self) -> Self {
        Self { reads_originals: true, ..self }
    }

    pub(super) fn check(&self, operands: &[TensorType]) -> Result<()> {
        let workers = self.worker_count();
        ensure!((1..=WORKERS).contains(&workers), Argument,
            "it asks for {workers} workers"; "a tile has {WORKERS}");
        ensure!(
            self.scratch as u64 <= MAX_TILE_BYTES,
            Limit,
            "it asks for {} bytes of scratch, and the limit is {MAX_TILE_BYTES}",
            self.scratch
        );
        for (operand, _) in self.in_place_pairs() {
            ensure!(
                operand < operands.len(),
                Argument,
                "operand {operand} is in place, but there are {} operands",
                operands.len()
            );
            ensure!(self.in_place_pairs().filter(|pair| pair.0 == operand).count() == 1, Argument,
                "operand {operand} is in place twice"; "give each operand to one output at most");
        }
        Ok(())
    }

    /// Each in-place operand, with the output that it becomes.
    pub(crate) fn in_place_pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.outputs.iter().enumerate().filter_map(|(position, output)| match output {
            Output::InPlace(operand) => Some((*operand, position)),
            Output::Fresh(_) => None,
        })
    }

    pub(super) fn worker_count(&self) -> usize {
        self.workers.unwrap_or(1)
    }

    pub(super) fn output_type<'a>(
        &'a self,
        output: usize,
        operands: &'a [TensorType],
    ) -> Option<&'a TensorType> {
        Some(match self.outputs.get(output)? {
            Output::Fresh(ty) => ty,
            Output::InPlace(operand) => &operands[*operand],
        })
    }
}

/// What the device needs to know of a call.
impl super::VertexCall {
    /// The type of one shard of each output.
    pub fn outputs(&self) -> impl Iterator<Item = &TensorType> {
        (0..).map_while(|output| self.signature.output_type(output, &self.operands))
    }

    /// The operand that an output starts as, if it is in place.
    pub fn starts_as(&self, output: usize) -> Option<usize> {
        self.signature.in_place_pairs().find(|pair| pair.1 == output).map(|pair| pair.0)
    }

    /// Each in-place operand whose old values needn't be kept, with the output that it becomes.
    pub fn overwritten_operands(&self) -> impl Iterator<Item = (usize, usize)> {
        self.signature.in_place_pairs().filter(|_| !self.signature.reads_originals)
    }

    /// The tables that every shard can read.
    pub fn constants(&self) -> &[Tensor] {
        &self.signature.constants
    }

    /// The bytes of scratch for each shard.
    pub fn scratch_bytes(&self) -> usize {
        self.signature.scratch
    }

    /// Whether the shards must run in order on the thread that called the device.
    pub fn needs_driving_thread(&self) -> bool {
        self.signature.on_driving_thread
    }

    /// What its [`cycles`](Self::cycles) rest on.
    pub fn ground(&self) -> Ground {
        match self.signature.estimate {
            None => Ground::Guessed,
            Some(_) if self.signature.is_assumed => Ground::Assumed,
            Some(_) => Ground::Estimated,
        }
    }

    /// The cycles of each shard, if it gave them.
    pub fn cycles_by_shard(&self) -> Option<&[u64]> {
        if let Some(Estimate::Cycles(cycles)) = &self.signature.estimate {
            cycles.each()
        } else {
            None
        }
    }

    /// The cycles of the slowest shard. The guess is an instruction for each element read or written.
    pub fn cycles(&self, spec: &Spec) -> u64 {
        let instructions = match &self.signature.estimate {
            Some(Estimate::Cycles(cycles)) => return cycles.most(),
            Some(Estimate::Instructions(instructions)) => *instructions,
            None => self.operands.iter().chain(self.outputs()).map(|ty| ty.size() as u64).sum(),
        };
        spec.vertex_cycles(instructions, self.signature.worker_count())
    }
}
