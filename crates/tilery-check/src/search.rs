//! The search for the smallest failing program, of any kind.

use std::fmt::Debug;

use proptest::prelude::any;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

/// A program that edits make simpler. No series of edits may go on for ever.
pub(crate) trait Shrink: Clone + Debug {
    type Edit: Copy;

    /// The edits that apply, the boldest first.
    fn edits(&self) -> Vec<Self::Edit>;

    fn edited(&self, edit: Self::Edit) -> Self;
}

/// Tries the edits in turn, round and round, until none of them keeps the failure.
pub(crate) struct Search<P: Shrink> {
    best: P,
    candidate: Option<P>,
    edits: Vec<P::Edit>,
    position: usize,
    untried: usize,
}

impl<P: Shrink> From<P> for Search<P> {
    fn from(best: P) -> Self {
        let edits = best.edits();
        Self { best, candidate: None, position: 0, untried: edits.len(), edits }
    }
}

impl<P: Shrink> Search<P> {
    /// The smallest program that the edits reach while `still_fails` holds.
    pub fn finish(mut self, mut still_fails: impl FnMut(&P) -> bool) -> P {
        let mut more = self.simplify();
        while more {
            more = if still_fails(&self.current()) { self.simplify() } else { self.complicate() };
        }
        self.best
    }

    fn propose(&mut self) -> bool {
        self.candidate = self.untried.checked_sub(1).map(|fewer| {
            self.untried = fewer;
            self.best.edited(self.edits[self.position % self.edits.len()])
        });
        self.candidate.is_some()
    }
}

impl<P: Shrink> ValueTree for Search<P> {
    type Value = P;

    fn current(&self) -> P {
        self.candidate.as_ref().unwrap_or(&self.best).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(accepted) = self.candidate.take() {
            *self = Self { position: self.position % self.edits.len(), ..accepted.into() };
        }
        self.propose()
    }

    fn complicate(&mut self) -> bool {
        self.position += 1;
        self.propose()
    }
}

/// The strategy that writes a program from a random seed.
#[derive(Debug)]
pub(crate) struct Programs<P>(pub fn(u64) -> P);

impl<P: Shrink> Strategy for Programs<P> {
    type Tree = Search<P>;
    type Value = P;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok((self.0)(any::<u64>().new_tree(runner)?.current()).into())
    }
}
