//! The parts of a device that change, and the locks that let threads share it.
//!
//! A run holds a `RunGuard` throughout. The `DeviceState` is locked only for moments, and never
//! while user code runs, so an array can be dropped or read at any time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError, TryLockError};

use tilery_machine::Machine;
use tilery_tensor::{Error, POLL_INTERVAL, Result, error};

use crate::exec::{Busy, CancellationToken};
use crate::value::WeakValue;

/// The model, and the arrays that hold its memory.
pub(crate) struct DeviceState {
    pub machine: Machine,
    /// By the address of the array's handle.
    pub arrays: BTreeMap<usize, WeakValue>,
}

pub(crate) struct Locks {
    /// A forked child inherits the locks, but not the threads that would release them.
    process: u32,
    state: Mutex<DeviceState>,
    running: Mutex<bool>,
    /// Whether a thread has ever waited. Waking nobody would still cost a system call.
    is_contended: AtomicBool,
    finished: Condvar,
}

/// The sole right to run work on a device.
pub(crate) struct RunGuard<'a> {
    locks: &'a Locks,
    _busy: Busy,
}

impl Locks {
    pub fn new(machine: Machine) -> Self {
        Self {
            process: std::process::id(),
            state: Mutex::new(DeviceState { machine, arrays: BTreeMap::new() }),
            running: Mutex::new(false),
            is_contended: AtomicBool::new(false),
            finished: Condvar::new(),
        }
    }

    /// Fails only in a process that was forked while the state was locked.
    pub fn try_state(&self) -> Result<MutexGuard<'_, DeviceState>> {
        self.lock(&self.state)
    }

    pub fn state(&self) -> MutexGuard<'_, DeviceState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for other threads' runs. Fails inside a vertex, which would wait for itself.
    pub fn run_guard(&self, cancellation: &CancellationToken) -> Result<RunGuard<'_>> {
        let busy = Busy::enter()?;
        loop {
            let mut running = self.lock(&self.running)?;
            if !std::mem::replace(&mut *running, true) {
                return Ok(RunGuard { locks: self, _busy: busy });
            }
            self.check_process()?;
            self.is_contended.store(true, Ordering::Relaxed);
            drop(self.finished.wait_timeout(running, POLL_INTERVAL));
            cancellation.check()?;
        }
    }

    fn lock<'a, T>(&self, mutex: &'a Mutex<T>) -> Result<MutexGuard<'a, T>> {
        let locked = match mutex.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Err(poisoned),
            Err(TryLockError::WouldBlock) => self.check_process().map(|()| mutex.lock())?,
        };
        Ok(locked.unwrap_or_else(PoisonError::into_inner))
    }

    fn check_process(&self) -> Result<(), Error> {
        if self.process == std::process::id() {
            return Ok(());
        }
        Err(error!(Device, "the device was made before this process was forked, and is in use";
            "make a new device in the child process"))
    }
}

impl Drop for RunGuard<'_> {
    fn drop(&mut self) {
        *self.locks.running.lock().unwrap_or_else(PoisonError::into_inner) = false;
        if self.locks.is_contended.load(Ordering::Relaxed) {
            self.locks.finished.notify_one();
        }
    }
}
