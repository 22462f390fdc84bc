//! The colour of an error, and the bar that explains it.

use crate::pictures::Scale;
use crate::pictures::canvas::{Anchor, BODY, Bitmap, Canvas, Color, INK, Rect};
use crate::pictures::scale::Ruler;

const INFINITE: Color = [255, 64, 32];
const NAN: Color = [255, 128, 255];
/// Zero, which a logarithmic scale has no place for.
const ZERO: Color = [16, 16, 20];

/// The width of the bar with its labels.
pub(super) const WIDTH: usize = 110;
/// The height of the special colours' keys, under the bar.
pub(super) const KEYS: usize = 76;

pub(super) fn color(ruler: &Ruler, error: f64) -> Color {
    match ruler.place(error) {
        Some(place) => gradient(place),
        None if error.is_nan() => NAN,
        None if error.is_infinite() => INFINITE,
        None => ZERO,
    }
}

fn gradient(place: f64) -> Color {
    colorous::VIRIDIS.eval_continuous(place).into_array()
}

pub(super) fn draw_bar(canvas: &mut Canvas, ruler: &Ruler, (x, y): (usize, usize), height: usize) {
    let (bar, last) = (Rect::new(x, y, 18, height), (height - 1) as f64);
    canvas.bitmap(bar, Bitmap::new(1, (0..height).rev().map(|row| gradient(row as f64 / last))));
    for (place, label) in ruler.ticks(height / 30) {
        let y = y + ((1.0 - place) * last).round() as usize;
        canvas.fill(Rect::new(bar.right(), y, 4, 1), INK);
        canvas.text((bar.right() + 8, y), Anchor::Start, BODY, &label);
    }
    let zero = (ruler.scale == Scale::Log).then_some((ZERO, "zero"));
    let keys = zero.into_iter().chain([(INFINITE, "infinite"), (NAN, "NaN")]);
    for (row, (color, meaning)) in keys.enumerate() {
        canvas.key((x, bar.bottom() + 22 + 20 * row), color, meaning);
    }
}
