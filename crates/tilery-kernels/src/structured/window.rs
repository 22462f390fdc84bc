//! Sliding windows, seen one tap at a time.
//!
//! A tap is one element of the window. As the window slides, the real elements that pass under a
//! tap form a strided box, and so do the places that the window is in at those times. Pooling folds
//! that box into the result, a convolution copies it, and `pad` is a window of one tap.

use tilery_ir::op::{Op, WindowAxis};
use tilery_tensor::{Shape, TensorType, row_major_strides};

use super::fold::{Combine, Fold, with_fold};
use super::{Plan, Types};
use crate::strided::{Axes, CopyAxis, Place, copy_strided, fill, merge, walk};
use crate::value::{Value, cast, cast_mut};

/// A window, with the strides of its axes in the operand and among the window's places.
pub struct Window {
    axes: Vec<WindowAxis>,
    input_strides: Shape,
    output_strides: Shape,
}

impl Window {
    pub fn new(axes: Vec<WindowAxis>, input_strides: Shape) -> Self {
        let outputs: Shape = axes.iter().map(|axis| axis.output).collect();
        Self { axes, input_strides, output_strides: row_major_strides(&outputs) }
    }

    pub fn taps(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    pub fn places(&self) -> usize {
        self.axes.iter().map(|axis| axis.output).product()
    }

    /// Adds to `axes` the box of the `tap`th tap in row-major order, and returns its corner,
    /// unless the tap meets only padding.
    pub fn tap(&self, mut tap: usize, axes: &mut Axes) -> Option<Place> {
        let mut corner = Place::default();
        let first = axes.len();
        for (number, axis) in self.axes.iter().enumerate().rev() {
            let (start, line) = meetings(axis, tap % axis.size)?;
            tap /= axis.size;
            let (from, to) = (self.input_strides[number], self.output_strides[number]);
            corner = Place { from: corner.from + start.from * from, to: corner.to + start.to * to };
            if line.len > 1 {
                let (from, to) = (line.from * from as isize, line.to * to as isize);
                axes.insert(first, CopyAxis { from, to, ..line });
            }
        }
        Some(corner)
    }
}

/// The real elements that `tap` meets along one axis, and the window's places when it does.
fn meetings(axis: &WindowAxis, tap: usize) -> Option<(Place, CopyAxis)> {
    let (stride, spread) = (axis.stride as isize, axis.base_dilation as isize);
    let offset = (tap * axis.window_dilation) as isize - axis.low;
    let common = gcd(axis.stride, axis.base_dilation);
    let (from, to) = (axis.stride / common, axis.base_dilation / common);
    let earliest = offset.min(0).unsigned_abs().div_ceil(axis.stride);
    let position = |place: usize| place as isize * stride + offset;
    let place = (earliest..axis.output).take(to).find(|&place| position(place) % spread == 0)?;
    let element = (position(place) / spread) as usize;
    let len =
        axis.input.saturating_sub(element).div_ceil(from).min((axis.output - place).div_ceil(to));
    (len > 0).then_some((Place { from: element, to: place }, CopyAxis::new(len, from, to)))
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

pub fn pool(types: Types<'_>, fold: Fold, op: &Op) -> Plan {
    let axes = op.window(types.operands).expect("the shape rule has passed");
    let window = Window::new(axes, row_major_strides(types.operands[0].shape()));
    let plan = with_fold!(fold, [Sum, Max, Min], types.working(), fold_taps(window));
    types.computing_in(types.working(), &[0], plan)
}

fn fold_taps<T: Value, F: Combine<T>>(window: Window) -> Plan {
    Plan::new(move |call| {
        let (x, totals) = (cast::<T>(call.inputs[0]), cast_mut::<T>(call.outputs[0]));
        totals.fill(F::identity());
        for tap in 0..window.taps() {
            let mut axes = Axes::new();
            let Some(corner) = window.tap(tap, &mut axes) else { continue };
            merge(&mut axes);
            let line = axes.pop().unwrap_or(CopyAxis::SINGLE);
            walk(&axes, corner, &mut |start| {
                if (line.from, line.to) == (1, 1) {
                    return F::accumulate(&mut totals[start.to..][..line.len], &x[start.from..]);
                }
                for Place { from, to } in (0..line.len).map(|step| start.along(line, step)) {
                    totals[to] = F::combine(totals[to], x[from]);
                }
            });
        }
    })
}

pub fn pad(x: &TensorType, result: &TensorType, config: &[(isize, isize, usize)]) -> Plan {
    let axes = config.iter().enumerate().map(|(axis, &(low, _, interior))| WindowAxis {
        input: x.shape()[axis],
        output: result.shape()[axis],
        size: 1,
        stride: 1,
        low,
        base_dilation: interior + 1,
        window_dilation: 1,
    });
    let window = Window::new(axes.collect(), row_major_strides(x.shape()));
    let width = x.dtype().width();
    Plan::new(move |call| {
        fill(call.outputs[0], call.inputs[1]);
        let mut axes = Axes::new();
        if let Some(Place { from, to }) = window.tap(0, &mut axes) {
            copy_strided(width, &axes, call.inputs[0], from, call.outputs[0], to);
        }
    })
}
