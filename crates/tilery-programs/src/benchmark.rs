//! Timing a program on the host, beside what the model says of it.

use std::fmt;
use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tilery_machine::Profile;
use tilery_runtime::Assumptions;
use tilery_tensor::{
    Buffer, DType, ErrorKind, IntoTensor, Result, Tensor, TensorType, bf16, check_host_memory,
    ensure, f16,
};

use crate::Portable;

/// Integer inputs lie below the first of these that the program accepts as indices.
const INTEGER_BOUNDS: [u8; 4] = [100, 10, 2, 1];
/// More than the last-level cache that one core of a common host can fill.
const EVICTION_BYTES: usize = 128 << 20;

/// How a program is benchmarked.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct BenchmarkOptions {
    iterations: usize,
    evict_caches: bool,
    seed: u64,
}

impl BenchmarkOptions {
    /// Times this many runs, with warm caches and the seed 0.
    pub fn new(iterations: usize) -> Self {
        Self { iterations, evict_caches: false, seed: 0 }
    }

    /// Overwrites the host's caches before each run, outside the timed part.
    pub fn evict_caches(self, evict_caches: bool) -> Self {
        Self { evict_caches, ..self }
    }

    /// Sets the seed of the random inputs.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// The host's time for a run, beside the simulated time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Benchmark {
    /// The runs that were timed.
    pub iterations: usize,
    /// The host's fastest run.
    pub min: Duration,
    /// The host's median run.
    pub median: Duration,
    /// The host's mean run.
    pub mean: Duration,
    /// The cycles of one run on the simulated device.
    pub cycles: u64,
    /// Those cycles, in seconds.
    pub simulated_seconds: f64,
}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { iterations, min, median, mean, cycles, simulated_seconds } = self;
        let runs = if *iterations == 1 { "run" } else { "runs" };
        let simulated = Duration::try_from_secs_f64(*simulated_seconds).unwrap_or(Duration::MAX);
        writeln!(
            f,
            "Host       min {min:.2?}, median {median:.2?}, mean {mean:.2?} over {iterations} {runs}"
        )?;
        write!(f, "Simulated  {simulated:.2?}, {cycles} cycles")
    }
}

impl Portable {
    /// See [`Deploy::benchmark`](crate::Deploy::benchmark).
    pub fn benchmark(&self, options: BenchmarkOptions) -> Result<Benchmark> {
        let BenchmarkOptions { iterations, evict_caches, seed } = options;
        ensure!(iterations >= 1, Argument, "a benchmark takes at least one iteration, not 0";
            "ask for 1 or more");
        ensure!(!self.device().is_tracing(), Trace, "a traced function can't run a benchmark";
            "call it outside the function");
        let (inputs, profile) = self.warm_up(seed)?;
        let mut ballast = evict_caches.then(|| Buffer::zeroed(EVICTION_BYTES)).transpose()?;
        let mut times = Vec::new();
        for _ in 0..iterations {
            self.device().poll()?;
            let arguments = self.place(&inputs)?;
            ballast.iter_mut().for_each(|ballast| evict(ballast, self.device().threads()));
            let start = Instant::now();
            let _results = self.run_placed(&arguments)?;
            times.push(start.elapsed());
        }
        times.sort_unstable();
        Ok(Benchmark {
            iterations,
            min: times[0],
            median: (times[(iterations - 1) / 2] + times[iterations / 2]) / 2,
            mean: times.iter().sum::<Duration>().div_f64(iterations as f64),
            cycles: profile.cycles(),
            simulated_seconds: profile.seconds(),
        })
    }

    /// Inputs that the program has accepted once, and the profile of that run.
    fn warm_up(&self, seed: u64) -> Result<(Vec<Tensor>, Profile)> {
        let attempt = |bound| {
            let mut rng = Rng::with_seed(seed);
            let inputs = self.inputs.iter().map(|port| random(port.ty(), bound, &mut rng));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let arguments = self.place(&inputs)?;
            let (_, profile) = self.device().profile(|| self.run_placed(&arguments))?;
            Ok::<_, tilery_tensor::Error>((inputs, profile))
        };
        let [first, narrower @ ..] = INTEGER_BOUNDS;
        let has_integers = self.inputs.iter().any(|port| port.ty().dtype().is_integer());
        let (inputs, profile) = narrower.into_iter().fold(attempt(first), |outcome, bound| {
            match outcome {
                // A custom vertex has its own way to refuse an index.
                Err(error)
                    if has_integers
                        && matches!(error.kind(), ErrorKind::Index | ErrorKind::Vertex) =>
                {
                    attempt(bound)
                }
                outcome => outcome,
            }
        })?;
        match self.device().is_host() {
            true => Ok((inputs, self.compiled.estimate(&Assumptions::new())?)),
            false => Ok((inputs, profile)),
        }
    }
}

/// Floats lie in (0, 1], where logarithms and quotients exist, and integers below `bound`.
fn random(ty: &TensorType, bound: u8, rng: &mut Rng) -> Result<Tensor> {
    check_host_memory(ty.nbytes().saturating_mul(2))?;
    macro_rules! filled {
        ($element:expr) => {
            Vec::from_iter((0..ty.size()).map(|_| $element)).into_tensor()?.reshape(ty.shape())
        };
    }
    match ty.dtype() {
        DType::Bool => filled!(rng.bool()),
        DType::F16 => filled!(f16::from_f32(1.0 - rng.f32())),
        DType::BF16 => filled!(bf16::from_f32(1.0 - rng.f32())),
        DType::F32 => filled!(1.0 - rng.f32()),
        DType::F64 => filled!(1.0 - rng.f64()),
        integer => Tensor::filled(ty.clone(), |bytes| {
            bytes.fill(0);
            bytes.iter_mut().step_by(integer.width()).for_each(|low| *low = rng.u8(..bound));
            Ok(())
        }),
    }
}

/// Each thread writes to every cache line of its part, since each core has caches of its own.
fn evict(ballast: &mut [u8], threads: usize) {
    let touch = |part: &mut [u8]| {
        black_box(part).iter_mut().step_by(64).for_each(|byte| *byte = byte.wrapping_add(1));
    };
    std::thread::scope(|scope| {
        let mut parts = ballast.chunks_mut(EVICTION_BYTES.div_ceil(threads));
        let own = parts.next();
        for part in parts {
            // A host that can't start a thread is left with warmer caches, and no worse.
            drop(std::thread::Builder::new().spawn_scoped(scope, move || touch(part)));
        }
        own.map(touch)
    });
}
