//! The elements of a random tensor, drawn and shrunk apart from its shape and dtype.

use std::ops::Range;

use proptest::prelude::RngExt;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use tilery_tensor::{DType, Number};

use super::Values;
use crate::elements::{extremes, non_finite};

/// How many elements are drawn. It is a prime, so that the rows of a large tensor differ.
const DRAWN: usize = 251;

/// The size of the largest small integer.
const SMALL: i8 = 100;

/// An element of any dtype.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    /// This integer, or this many eighths.
    Small(i8),
    /// A position among the dtype's special values, which wraps around.
    Special(u16),
}

const ZERO: Choice = Choice::Small(0);

/// The choices as numbers of `dtype`.
pub(super) fn numbers(choices: &[Choice], dtype: DType, values: Values) -> Vec<Number> {
    let mut special = extremes(dtype);
    special.extend(non_finite(dtype).into_iter().filter(|_| values >= Values::NonFinite));
    let number = |&choice| match choice {
        Choice::Small(count) if dtype.is_float() => Number::from(f64::from(count) / 8.0),
        Choice::Small(count) if dtype.is_unsigned_integer() => Number::from(count.abs()),
        Choice::Small(count) => Number::from(count),
        Choice::Special(position) => special[usize::from(position) % special.len()],
    };
    choices.iter().map(number).collect()
}

/// The strategy for a tensor's choices.
#[derive(Debug)]
pub(super) struct Contents(pub Values);

impl Strategy for Contents {
    type Tree = ContentsTree;
    type Value = Vec<Choice>;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let rng = runner.rng();
        let draw = |_| match self.0 > Values::Small && rng.random_ratio(1, 4) {
            true => Choice::Special(rng.random()),
            false => Choice::Small(rng.random_range(-SMALL..=SMALL)),
        };
        let best = (0..DRAWN).map(draw).collect();
        Ok(ContentsTree { best, trial: None, pending: vec![Edit::Zero(0..DRAWN)] })
    }
}

enum Edit {
    /// Makes these elements zero.
    Zero(Range<usize>),
    /// Makes the element at `position` this small one, if it is special.
    Tame { position: usize, count: i8 },
    /// Moves the small element at `position` halfway to `passing`, with which the test passed.
    Bisect { position: usize, passing: i8 },
}

/// Zeroes whole stretches first, so the steps go to the few elements that a failure needs.
pub(super) struct ContentsTree {
    best: Vec<Choice>,
    /// The edit that is being tested, and what it gives.
    trial: Option<(Edit, Vec<Choice>)>,
    /// The last is tried first.
    pending: Vec<Edit>,
}

impl ContentsTree {
    fn edited(&self, edit: &Edit) -> Vec<Choice> {
        let mut choices = self.best.clone();
        match *edit {
            Edit::Zero(ref stretch) => choices[stretch.clone()].fill(ZERO),
            Edit::Tame { position, count } => {
                if let Choice::Special(_) = choices[position] {
                    choices[position] = Choice::Small(count);
                }
            }
            Edit::Bisect { position, passing } => {
                if let Choice::Small(count) = &mut choices[position] {
                    *count -= (*count - passing) / 2;
                }
            }
        }
        choices
    }

    fn propose(&mut self) -> bool {
        while let Some(edit) = self.pending.pop() {
            let choices = self.edited(&edit);
            if choices != self.best {
                self.trial = Some((edit, choices));
                return true;
            }
        }
        false
    }
}

impl ValueTree for ContentsTree {
    type Value = Vec<Choice>;

    fn current(&self) -> Vec<Choice> {
        self.trial.as_ref().map_or(&self.best, |(_, choices)| choices).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some((edit, choices)) = self.trial.take() {
            self.best = choices;
            if let Edit::Bisect { .. } = edit {
                self.pending.push(edit);
            }
        }
        self.propose()
    }

    fn complicate(&mut self) -> bool {
        let Some((edit, choices)) = self.trial.take() else { return false };
        match edit {
            Edit::Zero(Range { start, end }) if end - start > 1 => {
                let middle = start.midpoint(end);
                self.pending.extend([Edit::Zero(middle..end), Edit::Zero(start..middle)]);
            }
            Edit::Zero(Range { start: position, .. }) => self.pending.extend([
                Edit::Bisect { position, passing: 0 },
                Edit::Tame { position, count: -SMALL },
                Edit::Tame { position, count: SMALL },
            ]),
            Edit::Tame { .. } => {}
            Edit::Bisect { position, .. } => {
                if let Choice::Small(passing) = choices[position] {
                    self.pending.push(Edit::Bisect { position, passing });
                }
            }
        }
        self.propose()
    }
}
