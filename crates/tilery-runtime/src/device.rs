//! The device handle, and its options.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, MutexGuard, OnceLock};

use tilery_ir::Spec;
use tilery_ir::op::Seeds;
use tilery_machine::Machine;
use tilery_mirror::Mirror;
use tilery_tensor::{Interrupt, Result, ensure, with_interrupt};

use crate::exec::{CancellationToken, Checks, Generators};
use crate::global::LoweringCache;
use crate::locks::Locks;
use crate::{Event, Watcher};

/// The most host threads that a device may use.
const MAX_THREADS: usize = 1024;

/// A simulated chip, or its host mirror. Clones are handles on the same device.
///
/// A device has one set of memories, clocks and generators, so runs from several threads take
/// turns.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub options: DeviceBuilder,
    pub locks: Locks,
    pub backend: Backend,
    pub lowerings: LoweringCache,
}

pub(crate) enum Backend {
    Mirror(Mirror),
    Tiles(Generators),
}

/// The options of a [`Device`], from [`Device::builder`].
#[derive(Clone)]
#[must_use]
pub struct DeviceBuilder {
    spec: Spec,
    threads: Option<usize>,
    host: bool,
    allow_overflow: bool,
    interrupt: Option<Interrupt>,
    checks: Checks,
    watcher: Option<Watcher>,
}

impl DeviceBuilder {
    /// Sets the host threads that run the tiles. The default is one for each core.
    ///
    /// No result and no figure depends on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Makes the host mirror rather than the chip. See [`Device::host`].
    pub fn host(self, host: bool) -> Self {
        Self { host, ..self }
    }

    /// Carries on when a tile is out of memory. Profiles then report the excess.
    pub fn allow_overflow(self, allow_overflow: bool) -> Self {
        Self { allow_overflow, ..self }
    }

    /// Fails any custom vertex that leaves part of an output unwritten, reads its scratch or an
    /// output before writing it, or depends on the order of shards or on hidden state.
    ///
    /// Each shard then runs up to six times, on one thread. No result and no figure changes. The
    /// mirror ignores this option and the next two.
    pub fn check(self, check: bool) -> Self {
        Self { checks: Checks { vertices: check, ..self.checks }, ..self }
    }

    /// Fails the first op or vertex whose result holds a NaN or an infinity.
    pub fn check_finite(self, check_finite: bool) -> Self {
        Self { checks: Checks { finite: check_finite, ..self.checks }, ..self }
    }

    /// Gives each custom vertex its shards one at a time, in an order drawn from `seed`.
    pub fn shuffle(self, seed: u64) -> Self {
        Self { checks: Checks { shuffle: Some(seed), ..self.checks }, ..self }
    }

    #[doc(hidden)]
    pub fn watch(self, watcher: Watcher) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Calls `check` many times a second during long work, on the thread that asked for the work.
    ///
    /// If it fails, the work stops with its error, and the device stays usable.
    pub fn interrupt(self, check: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        Self { interrupt: Some(Arc::new(check)), ..self }
    }

    /// Makes the device, which starts no thread. Fails unless it has 1 to 1,024 threads.
    pub fn build(self) -> Result<Device> {
        let threads = self.threads.unwrap_or(1);
        ensure!((1..=MAX_THREADS).contains(&threads), Limit,
            "a device has 1 to {MAX_THREADS} threads, not {threads}";
            "leave the option out to use every core");
        Ok(self.finish())
    }

    fn finish(self) -> Device {
        let backend = match self.host {
            true => Backend::Mirror(Mirror::new(&self.spec)),
            false => Backend::Tiles(Generators::default()),
        };
        let locks = Locks::new(Machine::new(self.spec.clone(), self.allow_overflow));
        Device(Arc::new(Shared {
            options: self,
            locks,
            backend,
            lowerings: LoweringCache::default(),
        }))
    }
}

impl Device {
    /// A simulated chip with the default options.
    pub fn new(spec: Spec) -> Self {
        Self::builder(spec).finish()
    }

    /// The host mirror: the same values and errors from plain, sequential `ndarray` code.
    ///
    /// It has no capacity and no clocks, so its memory and profile figures are all 0.
    pub fn host(spec: Spec) -> Self {
        Self::builder(spec).host(true).finish()
    }

    /// Starts a device with other options.
    pub fn builder(spec: Spec) -> DeviceBuilder {
        DeviceBuilder {
            spec,
            threads: None,
            host: false,
            allow_overflow: false,
            interrupt: None,
            checks: Checks::default(),
            watcher: None,
        }
    }

    /// What the device is made of.
    pub fn spec(&self) -> &Spec {
        &self.0.options.spec
    }

    /// The tiles on all its chips.
    pub fn num_tiles(&self) -> usize {
        self.spec().num_tiles()
    }

    /// Whether this is the host mirror.
    pub fn is_host(&self) -> bool {
        self.0.options.host
    }

    /// The host threads that run the tiles.
    pub fn threads(&self) -> usize {
        static CORES: OnceLock<usize> = OnceLock::new();
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        self.0.options.threads.unwrap_or_else(|| *CORES.get_or_init(cores))
    }

    #[doc(hidden)]
    pub fn enforces_capacity(&self) -> bool {
        !self.0.options.allow_overflow && !self.is_host()
    }

    /// Fails if whatever this thread is waiting for should stop.
    #[doc(hidden)]
    pub fn poll(&self) -> Result<()> {
        self.interruptibly(|| self.cancellation().check())
    }

    /// Runs `work` so that the device's interrupt can stop it.
    #[doc(hidden)]
    pub fn interruptibly<T>(&self, work: impl FnOnce() -> T) -> T {
        with_interrupt(self.0.options.interrupt.as_ref(), work)
    }

    /// The state of every generator that has been used, for
    /// [`restore_generators`](Self::restore_generators).
    #[doc(hidden)]
    pub fn generator_states(&self) -> HashMap<usize, Seeds> {
        self.generators().clone()
    }

    #[doc(hidden)]
    pub fn restore_generators(&self, states: HashMap<usize, Seeds>) {
        *self.generators() = states;
    }

    fn generators(&self) -> MutexGuard<'_, HashMap<usize, Seeds>> {
        match &self.0.backend {
            Backend::Mirror(mirror) => mirror.generators(),
            Backend::Tiles(generators) => generators.lock(),
        }
    }

    pub(crate) fn checks(&self) -> Checks {
        self.0.options.checks
    }

    pub(crate) fn report(&self, event: Event) -> Result<()> {
        self.0.options.watcher.as_ref().map_or(Ok(()), |watcher| watcher(event))
    }

    pub(crate) fn cancellation(&self) -> CancellationToken {
        CancellationToken::new(self.0.options.interrupt.is_some())
    }
}

/// Two handles are equal if they are of the same device.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (spec, mirror) = (self.spec(), if self.is_host() { ", host mirror" } else { "" });
        write!(
            f,
            "Device({}, {} tiles of {} bytes{mirror})",
            spec.name(),
            spec.num_tiles(),
            spec.tile_bytes()
        )
    }
}
