//! Draws convolutions and pools.

use tilery_ir::op::Padding;

use super::Generator;
use crate::global::op::{ArrayOp, Window};
use crate::global::syntax::Variable;

impl Generator {
    /// An array whose axes are batch, channel and space.
    fn images(&mut self) -> Option<Variable> {
        if let Some(old) = self.existing(|ty| ty.aval.ndim() >= 3).filter(|_| self.rng.bool()) {
            return Some(old);
        }
        let leading = vec![self.rng.usize(1..=2), self.rng.usize(1..=4)];
        let (shape, dtype) =
            ([leading, self.several(1..=2, Self::axis_len)].concat(), self.any_dtype());
        self.array_of(&shape, dtype)
    }

    /// The size of a window on `x`, and how it slides.
    fn window(&mut self, x: Variable) -> (Vec<usize>, Window) {
        let count = self.shape(x).len() - 2;
        let mut each = |choices: &[usize]| self.several(count..=count, |it| it.pick(choices));
        let (size, stride, dilation) = (each(&[1, 2, 2, 3]), each(&[1, 1, 2, 3]), each(&[1, 1, 2]));
        let amounts = self.several(count..=count, |it| (it.rng.isize(-1..3), it.rng.isize(-1..3)));
        let paddings =
            [Padding::Valid, Padding::Same, Padding::SameLower, Padding::Explicit(amounts)];
        (size, Window { stride, dilation, padding: self.pick(&paddings) })
    }

    pub(super) fn convolve(&mut self) -> Option<Variable> {
        let x = self.images()?;
        let (channels, (size, window)) = (self.shape(x)[1], self.window(x));
        let groups =
            Some(self.rng.usize(1..=3)).filter(|&it| channels.is_multiple_of(it)).unwrap_or(1);
        let (transposed, outputs) = (self.one_in(3), self.rng.usize(1..=3));
        let leading = match transposed {
            true => vec![channels, outputs],
            false => vec![groups * outputs, channels / groups],
        };
        let filters = self.array_of(&[leading, size].concat(), self.dtype(x))?;
        self.emit(ArrayOp::Conv { window, groups, transposed }, &[x, filters])
    }

    pub(super) fn pool(&mut self) -> Option<Variable> {
        let x = self.images()?;
        let (size, window) = self.window(x);
        let op = match self.dtype(x).is_float() && self.rng.bool() {
            true => ArrayOp::AvgPool(size, window, self.rng.bool()),
            false => ArrayOp::MaxPool(size, window),
        };
        self.emit(op, &[x])
    }
}
