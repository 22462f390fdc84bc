//! Shrinking that doesn't test an input twice.
//!
//! Proptest shrinks the raw choices behind a value, and many choices give the same value. Each such
//! step would run the user's test again, and use up proptest's limited number of steps.

use std::cell::Cell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// A strategy that answers for itself the shrinking steps whose outcome it has already seen.
#[derive(Clone, Debug)]
pub(super) struct Unrepeated<S: Strategy> {
    pub strategy: S,
    /// Equal for values that a test can't tell apart.
    pub fingerprint: fn(&S::Value) -> u64,
}

/// [`Unrepeated`], for values that print in full.
pub(super) fn unrepeated<S: Strategy>(strategy: S) -> Unrepeated<S> {
    Unrepeated { strategy, fingerprint: |value| hash_of(format!("{value:?}")) }
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<S: Strategy<Value: Clone>> Strategy for Unrepeated<S> {
    type Tree = UnrepeatedTree<S::Tree>;
    type Value = S::Value;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let inner = self.strategy.new_tree(runner)?;
        Ok(UnrepeatedTree {
            best: inner.current(),
            inner,
            fingerprint: self.fingerprint,
            candidate: None,
            candidate_was_read: Cell::new(false),
            revisited: None,
            has_failed: HashMap::new(),
            finished: false,
        })
    }
}

/// Proptest calls `simplify` when the current value has failed, and `complicate` when it hasn't.
pub(super) struct UnrepeatedTree<T: ValueTree> {
    inner: T,
    fingerprint: fn(&T::Value) -> u64,
    /// The last value that failed.
    best: T::Value,
    candidate: Option<T::Value>,
    candidate_was_read: Cell<bool>,
    /// A failure from before `best` that the inner tree has come back to, as being simpler.
    revisited: Option<T::Value>,
    /// The outcomes so far, by fingerprint.
    has_failed: HashMap<u64, bool>,
    finished: bool,
}

impl<T: ValueTree> UnrepeatedTree<T> {
    /// Tells the inner tree how its value did, and steps on until it gives a new one.
    /// Says whether there is a value to test.
    fn propose(&mut self, mut failed: bool) -> bool {
        while if failed { self.inner.simplify() } else { self.inner.complicate() } {
            let value = self.inner.current();
            let Some(&outcome) = self.has_failed.get(&(self.fingerprint)(&value)) else {
                self.candidate = Some(value);
                self.candidate_was_read.set(false);
                return true;
            };
            failed = outcome;
            if failed {
                self.revisited = Some(value);
            }
        }
        self.finished = true;
        // The result must be the last value tested, so that the failure's message is about it.
        let best = (self.fingerprint)(&self.best);
        self.candidate = self.revisited.take().filter(|value| (self.fingerprint)(value) != best);
        self.candidate.is_some()
    }
}

impl<T: ValueTree<Value: Clone + Debug>> ValueTree for UnrepeatedTree<T> {
    type Value = T::Value;

    fn current(&self) -> T::Value {
        self.candidate_was_read.set(true);
        self.candidate.as_ref().unwrap_or(&self.best).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(candidate) = self.candidate.take() {
            self.best = candidate;
            self.revisited = None;
        }
        self.has_failed.insert((self.fingerprint)(&self.best), true);
        !self.finished && self.propose(true)
    }

    fn complicate(&mut self) -> bool {
        let Some(candidate) = self.candidate.take() else { return false };
        if self.candidate_was_read.get() && !self.finished {
            self.has_failed.insert((self.fingerprint)(&candidate), false);
            self.propose(false);
        } else {
            // With no test run, proptest is out of steps, and only wants the last failure back.
            self.finished = true;
        }
        // Even with no new candidate, since `false` would stop the test's other inputs shrinking.
        true
    }
}
