//! Copies between strided boxes of elements: every exchange and every shape op is made of these.

mod gather;
mod short_rows;
mod take;
mod transpose;

use std::cmp::Reverse;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use smallvec::SmallVec;

pub use self::gather::Gather;
pub use self::take::take_rows;
use self::transpose::{TILE, transpose};
use crate::{SimdLevel, copy_few};

/// One axis of a box of elements that is read from one slice and written to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CopyAxis {
    /// The number of elements along the axis.
    pub len: usize,
    /// The elements between neighbours in the source. It may be zero or negative.
    pub from: isize,
    /// The elements between neighbours in the target. It may be negative.
    pub to: isize,
}

/// Holds every axis longer than 1 that a shard can have, so it never allocates.
pub(crate) type Axes = SmallVec<[CopyAxis; 32]>;

/// Where an element is in the source and in the target.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub from: usize,
    pub to: usize,
}

impl Place {
    #[inline(always)]
    pub fn along(self, axis: CopyAxis, steps: usize) -> Self {
        Self {
            from: self.from.wrapping_add_signed(axis.from.wrapping_mul(steps as isize)),
            to: self.to.wrapping_add_signed(axis.to.wrapping_mul(steps as isize)),
        }
    }
}

impl CopyAxis {
    pub(crate) const SINGLE: Self = Self { len: 1, from: 1, to: 1 };

    pub(crate) fn new(len: usize, from: usize, to: usize) -> Self {
        Self { len, from: from as isize, to: to as isize }
    }
}

/// Drops the axes of length 1, and joins neighbours that step evenly on both sides.
#[inline]
pub(crate) fn merge(axes: &mut Axes) {
    axes.retain(|axis| axis.len != 1);
    axes.dedup_by(|inner, outer| {
        let span = |stride: isize| stride.wrapping_mul(inner.len as isize);
        let joins = (outer.from, outer.to) == (span(inner.from), span(inner.to));
        if joins {
            *outer = CopyAxis { len: outer.len * inner.len, ..*inner };
        }
        joins
    });
}

/// Calls `visit` with every place in the box, in row-major order.
pub(crate) fn walk(axes: &[CopyAxis], start: Place, visit: &mut impl FnMut(Place)) {
    match axes {
        [] => visit(start),
        [last] => (0..last.len).for_each(|step| visit(start.along(*last, step))),
        [first, rest @ ..] => {
            (0..first.len).for_each(|step| walk(rest, start.along(*first, step), visit));
        }
    }
}

/// Copies a box of elements, each `width` bytes wide. Strides and starts count elements.
///
/// # Panics
/// If `width` is not 1, 2, 4 or 8, or the box reaches outside either slice.
pub fn copy_strided(
    width: usize,
    axes: &[CopyAxis],
    source: &[u8],
    from_start: usize,
    target: &mut [u8],
    to_start: usize,
) {
    if axes.iter().any(|axis| axis.len == 0) {
        return;
    }
    let start = Place { from: from_start, to: to_start };
    match width {
        1 => copy_box::<[u8; 1]>(axes, source.as_chunks().0, target.as_chunks_mut().0, start),
        2 => copy_box::<[u8; 2]>(axes, source.as_chunks().0, target.as_chunks_mut().0, start),
        4 => copy_box::<[u8; 4]>(axes, source.as_chunks().0, target.as_chunks_mut().0, start),
        8 => copy_box::<[u8; 8]>(axes, source.as_chunks().0, target.as_chunks_mut().0, start),
        _ => panic!("no dtype is {width} bytes wide"),
    }
}

/// Fills `target` with copies of `element`, whose length divides the target's.
pub fn fill(target: &mut [u8], element: &[u8]) {
    match *element {
        [] => {}
        [a] => target.fill(a),
        [a, b] => target.as_chunks_mut().0.fill([a, b]),
        [a, b, c, d] => target.as_chunks_mut().0.fill([a, b, c, d]),
        [a, b, c, d, e, f, g, h] => target.as_chunks_mut().0.fill([a, b, c, d, e, f, g, h]),
        _ => target.chunks_exact_mut(element.len()).for_each(|copy| copy.copy_from_slice(element)),
    }
}

fn copy_box<T: Pod>(axes: &[CopyAxis], source: &[T], target: &mut [T], start: Place) {
    let mut long = axes.iter().copied().filter(|axis| axis.len > 1);
    match [long.next(), long.next(), long.next()] {
        [None, ..] => return target[start.to] = source[start.from],
        [Some(line @ CopyAxis { from: 1, to: 1, .. }), None, _] => {
            return copy_line(line, source, target, start);
        }
        [Some(line), None, _] => return copy_lines(CopyAxis::SINGLE, line, source, target, start),
        // A plane of long rows is the usual case, and needs none of the choices below.
        [Some(lines), Some(row @ CopyAxis { from: 0 | 1, to: 1, len }), None]
            if len * size_of::<T>() > short_rows::LONGEST
                && (lines.from, lines.to) != (row.from * len as isize, len as isize) =>
        {
            return copy_lines(lines, row, source, target, start);
        }
        _ => {}
    }
    let mut axes = Axes::from_slice(axes);
    axes.sort_unstable_by_key(|axis| Reverse(axis.to.unsigned_abs()));
    merge(&mut axes);
    let mut inner = axes.pop().expect("merging leaves a long axis");
    let width = size_of::<T>();
    if (inner.from, inner.to) == (1, 1) && inner.len * width <= short_rows::LONGEST {
        for CopyAxis { from, to, .. } in &mut axes {
            (*from, *to) = (*from * width as isize, *to * width as isize);
        }
        let (source, target) = (cast_slice(source), cast_slice_mut(target));
        let start = Place { from: start.from * width, to: start.to * width };
        return short_rows::copy(inner.len * width, axes, source, target, start);
    }
    let transposed = axes.iter().position(|axis| axis.from == 1 && axis.len >= TILE);
    if let Some(position) = transposed.filter(|_| inner.to == 1 && inner.len >= TILE)
        && inner.from.unsigned_abs() > 1
    {
        let outer = axes.remove(position);
        return walk(&axes, start, &mut |place| transpose(outer, inner, source, target, place));
    }
    // A line costs more to start than a few elements cost to copy.
    if let Some(outer) = axes.last_mut().filter(|outer| inner.len <= 3 && outer.len > inner.len) {
        std::mem::swap(outer, &mut inner);
    }
    let lines = axes.pop().unwrap_or(CopyAxis::SINGLE);
    walk(&axes, start, &mut |first| copy_lines(lines, inner, source, target, first));
}

fn copy_lines<T: Pod>(
    lines: CopyAxis,
    inner: CopyAxis,
    source: &[T],
    target: &mut [T],
    start: Place,
) {
    SimdLevel::best().vectorize(
        #[inline(always)]
        move || {
            // Borrowed axes would be read again after every write, and their strides tested again.
            let starts = (0..lines.len).map(move |line| start.along(lines, line));
            if let CopyAxis { len, from: 1, to: 1 } = inner {
                for Place { from, to } in starts {
                    copy_few(&source[from..][..len], &mut target[to..]);
                }
            } else {
                for start in starts {
                    copy_line(inner, source, target, start);
                }
            }
        },
    );
}

#[inline(always)]
fn copy_line<T: Pod>(axis: CopyAxis, source: &[T], target: &mut [T], start: Place) {
    let (Place { from, to }, len) = (start, axis.len);
    match (axis.from, axis.to) {
        (1, 1) => copy_few(&source[from..][..len], &mut target[to..]),
        (0, 1) => target[to..][..len].fill(source[from]),
        (-1, 1) => {
            let backwards = source[from + 1 - len..=from].iter().rev();
            target[to..][..len].iter_mut().zip(backwards).for_each(|(to, from)| *to = *from);
        }
        (_, 1) => {
            let places = (0..len).map(|step| start.along(axis, step).from);
            target[to..][..len].iter_mut().zip(places).for_each(|(to, from)| *to = source[from]);
        }
        _ => (0..len).map(|step| start.along(axis, step)).for_each(|Place { from, to }| {
            target[to] = source[from];
        }),
    }
}
