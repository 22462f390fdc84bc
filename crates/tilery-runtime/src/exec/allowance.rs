//! A bound on the bytes that all the programs of a process keep, to save work on later runs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The bytes that are left.
pub(super) struct Allowance(AtomicUsize);

/// Some of an allowance, which is given back when this is dropped.
pub(super) struct Grant(&'static Allowance, usize);

impl Allowance {
    pub const fn new(bytes: usize) -> Self {
        Self(AtomicUsize::new(bytes))
    }

    pub fn take(&'static self, bytes: usize) -> Option<Grant> {
        let taken = self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        taken.ok().map(|_| Grant(self, bytes))
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Relaxed);
    }
}
