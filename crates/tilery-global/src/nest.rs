//! Loop nests with affine coordinates, and the one hard thing done to them: division.
//!
//! Finding an element's block, or undoing a reshape, takes a quotient and a remainder, which aren't
//! affine. They are on each of a few smaller nests, and an exchange is a list of just such nests.

use std::cmp::Reverse;
use std::ops::Range;

use tilery_ir::Affine;
use tilery_tensor::{Result, check_interrupt, ensure};

/// The most pieces that one exchange may be cut into.
const MAX_NESTS: usize = 1 << 21;

/// Some of an exchange's copies. Each variable counts from 0 up to its extent, and each coordinate
/// is affine in the variables.
#[derive(Clone, Debug, Default)]
pub(crate) struct Nest {
    pub extents: Vec<usize>,
    /// The receiving tile's place along each mesh axis, in the order of `Layout::mesh_order`.
    pub receiver: Vec<Affine>,
    /// The position in that tile's window.
    pub in_window: Vec<Affine>,
    /// The sending tile's place along each mesh axis that splits the source.
    pub sender: Vec<Affine>,
    /// The position that is read: at first in the view, and at last in the sender's block.
    pub source: Vec<Affine>,
}

/// Picks one of a nest's lists of coordinates.
pub(crate) type Coordinates = fn(&mut Nest) -> &mut Vec<Affine>;

/// Replaces entry `at` of a list by its digits, as an index into an array of `shape`.
pub(crate) fn unravel(
    mut nests: Vec<Nest>,
    list: Coordinates,
    at: usize,
    shape: &[usize],
) -> Result<Vec<Nest>> {
    if shape.is_empty() {
        nests.iter_mut().for_each(|nest| drop(list(nest).remove(at)));
    }
    for &len in shape.iter().skip(1).rev() {
        let mut pending = std::mem::take(&mut nests);
        while let Some(mut nest) = pending.pop() {
            check_interrupt()?;
            let dividend = list(&mut nest)[at].clone();
            match nest.divide(&dividend, len as i64) {
                Some(digits) => {
                    list(&mut nest).splice(at..=at, digits);
                    nests.push(nest);
                }
                None => nest.cut(&dividend, len as i64, &mut pending),
            }
            ensure!(nests.len() + pending.len() <= MAX_NESTS, Limit,
                "moving this view needs more than {MAX_NESTS} regular pieces";
                "reshard the array between its reshapes and transposes");
        }
    }
    Ok(nests)
}

impl Nest {
    /// Adds a variable, and gives the coordinate that runs over `range` with it.
    pub fn over(&mut self, range: Range<usize>) -> Affine {
        let first = range.start as i64;
        if range.len() == 1 {
            return Affine::constant(first);
        }
        self.extents.push(range.len());
        Affine { offset: first, ..Affine::variable(self.extents.len() - 1) }
    }

    /// The quotient and the remainder of a coordinate, if both are affine on the whole nest.
    fn divide(&self, coord: &Affine, divisor: i64) -> Option<[Affine; 2]> {
        let remainders = [|step, divisor| step % divisor, nearest_remainder].into_iter();
        let remainder =
            remainders.map(|of| self.remainder(coord, divisor, of)).find(|remainder| {
                let (least, greatest) = self.extremes(remainder);
                least >= 0 && greatest < divisor
            })?;
        let mut quotient = Affine::weighted(0, [(1, coord), (-1, &remainder)]);
        quotient.offset /= divisor;
        quotient.steps.iter_mut().for_each(|step| *step /= divisor);
        Some([quotient, remainder])
    }

    /// What the remainder would be if it never wrapped.
    fn remainder(&self, coord: &Affine, divisor: i64, of: fn(i64, i64) -> i64) -> Affine {
        let steps = coord.steps.iter().map(|&step| of(step, divisor)).collect();
        Affine { offset: coord.offset.rem_euclid(divisor), steps }
    }

    fn extremes(&self, coord: &Affine) -> (i64, i64) {
        let reaches = coord.steps.iter().zip(&self.extents).map(|(step, &n)| step * (n as i64 - 1));
        reaches.fold((coord.offset, coord.offset), |(least, greatest), reach| {
            (least + reach.min(0), greatest + reach.max(0))
        })
    }

    /// Makes nests that cover this one, and are nearer to being divisible.
    fn cut(self, coord: &Affine, divisor: i64, into: &mut Vec<Self>) {
        let mut remainder = self.remainder(coord, divisor, nearest_remainder);
        let moving =
            (0..self.extents.len()).filter(|&v| remainder.step(v) != 0 && self.extents[v] > 1);

        // A long loop goes round the remainders in a cycle, so whole cycles can be a loop of their
        // own.
        let period = |v: usize| (divisor / gcd(remainder.step(v).abs(), divisor)) as usize;
        if let Some(v) = moving.clone().find(|&v| self.extents[v] >= 2 * period(v)) {
            let whole = self.extents[v] / period(v) * period(v);
            into.extend(
                (whole < self.extents[v]).then(|| self.narrowed(v, whole..self.extents[v])),
            );
            return into.push(self.narrowed(v, 0..whole).factored(v, period(v)));
        }

        // Otherwise the coarsest loop is cut where the remainder first wraps.
        let v = moving.max_by_key(|&v| (remainder.step(v).abs(), Reverse(self.extents[v])));
        let v = v.expect("a remainder that wraps depends on a variable");
        let step = std::mem::take(&mut remainder.steps[v]);
        let (least, greatest) = self.extremes(&remainder);
        let room = if step > 0 { divisor - 1 - greatest } else { least };
        let wraps_anyway = least < 0 || greatest >= divisor;
        let trips = if wraps_anyway { 1 } else { (room / step.abs()) as usize + 1 };
        into.extend([self.narrowed(v, trips..self.extents[v]), self.narrowed(v, 0..trips)]);
    }

    fn coords_mut(&mut self) -> impl Iterator<Item = &mut Affine> {
        [&mut self.receiver, &mut self.in_window, &mut self.sender, &mut self.source]
            .into_iter()
            .flatten()
    }

    fn narrowed(&self, variable: usize, range: Range<usize>) -> Self {
        let mut nest = self.clone();
        nest.extents[variable] = range.len();
        nest.coords_mut().for_each(|it| it.offset += it.step(variable) * range.start as i64);
        nest
    }

    /// Makes `variable` count up to `inner`, and adds another that counts its rounds.
    fn factored(mut self, variable: usize, inner: usize) -> Self {
        let count = self.extents.len();
        self.extents.push(self.extents[variable] / inner);
        self.extents[variable] = inner;
        for coord in self.coords_mut() {
            coord.steps.resize(count, 0);
            coord.steps.push(coord.step(variable) * inner as i64);
        }
        self
    }
}

/// The remainder of least magnitude, which may be negative.
fn nearest_remainder(step: i64, divisor: i64) -> i64 {
    let remainder = step.rem_euclid(divisor);
    if 2 * remainder > divisor { remainder - divisor } else { remainder }
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
