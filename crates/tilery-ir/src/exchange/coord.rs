//! Coordinates that are affine in the variables of a piece.

use std::fmt;
use std::ops::{Add, Mul, Neg, Range, Sub};

use smallvec::SmallVec;

use crate::Integer;

/// `offset + steps[0] * v0 + steps[1] * v1 + ...`, for variables that each count from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    /// The value when every variable is 0.
    pub offset: i64,
    /// The coefficient of each variable. Missing ones are 0.
    pub steps: SmallVec<[i64; 4]>,
}

impl Affine {
    /// Variable number `variable` itself.
    pub fn variable(variable: usize) -> Self {
        Self { offset: 0, steps: (0..=variable).map(|v| i64::from(v == variable)).collect() }
    }

    /// The same value everywhere.
    pub fn constant(offset: i64) -> Self {
        Self { offset, steps: SmallVec::new() }
    }

    /// `offset`, plus each coordinate times its factor.
    pub fn weighted<'a>(offset: i64, terms: impl IntoIterator<Item = (i64, &'a Self)>) -> Self {
        let mut sum = Self::constant(offset);
        for (factor, term) in terms.into_iter().filter(|&(factor, _)| factor != 0) {
            sum.offset += factor * term.offset;
            sum.steps.resize(sum.steps.len().max(term.steps.len()), 0);
            sum.steps.iter_mut().zip(&term.steps).for_each(|(step, other)| *step += factor * other);
        }
        sum
    }

    /// This coordinate, with `inner[v]` in place of each variable `v`.
    #[must_use]
    pub fn compose(&self, inner: &[Self]) -> Self {
        Self::weighted(self.offset, self.steps.iter().copied().zip(inner))
    }

    /// Its value where the variables are `point`.
    pub fn at(&self, point: &[usize]) -> i64 {
        self.offset + self.steps.iter().zip(point).map(|(step, &at)| step * at as i64).sum::<i64>()
    }

    /// The coefficient of a variable.
    pub fn step(&self, variable: usize) -> i64 {
        self.steps.get(variable).copied().unwrap_or(0)
    }

    /// The least and greatest values when each variable stays below its extent, which isn't 0.
    pub(crate) fn extremes(&self, extents: &[usize]) -> (i128, i128) {
        let start = i128::from(self.offset);
        let reaches =
            self.steps.iter().zip(extents).map(|(&step, &n)| step as i128 * (n - 1) as i128);
        reaches.fold((start, start), |(least, greatest), reach| {
            (least.saturating_add(reach.min(0)), greatest.saturating_add(reach.max(0)))
        })
    }
}

/// Prints as `2*i0 + i1 + 3`.
impl fmt::Display for Affine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.steps.iter().enumerate().filter_map(|(variable, &step)| match step {
            0 => None,
            1 => Some(format!("i{variable}")),
            _ => Some(format!("{step}*i{variable}")),
        });
        let mut terms: Vec<_> = terms.collect();
        if self.offset != 0 || terms.is_empty() {
            terms.push(self.offset.to_string());
        }
        f.write_str(&terms.join(" + ").replace("+ -", "- "))
    }
}

const MAX_VARIABLES: usize = 12;

/// A symbolic coordinate in a piece of an exchange.
///
/// Coordinates can be added and subtracted, and multiplied by an integer on the right. Nothing
/// else compiles, so a pattern stays regular however many tiles it covers.
#[derive(Clone, Copy, Debug)]
pub struct Coord {
    offset: i64,
    steps: [i64; MAX_VARIABLES],
}

impl Coord {
    /// One variable for each range, which it runs over.
    #[doc(hidden)]
    pub fn over<const N: usize>(ranges: &[Range<usize>; N]) -> [Self; N] {
        const { assert!(N <= MAX_VARIABLES, "a piece has at most 12 variables") };
        std::array::from_fn(|variable| Self {
            steps: std::array::from_fn(|v| i64::from(v == variable)),
            ..ranges[variable].start.into()
        })
    }
}

/// Arithmetic saturates, and the piece's range check then refuses the result.
impl<I: Integer> From<I> for Coord {
    fn from(value: I) -> Self {
        Self { offset: value.widen().try_into().unwrap_or(i64::MAX), steps: [0; MAX_VARIABLES] }
    }
}

impl<C: Into<Coord>> Add<C> for Coord {
    type Output = Self;

    fn add(self, other: C) -> Self {
        let other = other.into();
        Self {
            offset: self.offset.saturating_add(other.offset),
            steps: std::array::from_fn(|v| self.steps[v].saturating_add(other.steps[v])),
        }
    }
}

impl<C: Into<Coord>> Sub<C> for Coord {
    type Output = Self;

    fn sub(self, other: C) -> Self {
        self + -other.into()
    }
}

impl<I: Integer> Mul<I> for Coord {
    type Output = Self;

    fn mul(self, factor: I) -> Self {
        let scale = |value: i64| value.saturating_mul(Self::from(factor).offset);
        Self { offset: scale(self.offset), steps: self.steps.map(scale) }
    }
}

impl Neg for Coord {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

#[doc(hidden)]
impl From<Coord> for Affine {
    fn from(Coord { offset, steps }: Coord) -> Self {
        let used = steps.iter().rposition(|&step| step != 0).map_or(0, |last| last + 1);
        Self { offset, steps: steps[..used].into() }
    }
}
