//! Each element's errors against the magnitude of its reference.
//!
//! Elements are counted in a grid of dots, so a file's size doesn't grow with their number.

use rayon::prelude::*;

use super::{HEADING, MARGIN, Subject, name_of};
use crate::pictures::Scale;
use crate::pictures::canvas::{Anchor, BODY, Bitmap, Canvas, Color, INK, PAPER, Rect};
use crate::pictures::scale::Ruler;
use crate::{ElementError, Measure};

const WIDTH: usize = 1120;
const ROW_HEIGHT: usize = 520;
/// The pixels each way of a dot, and the dots of a panel.
const DOT: usize = 5;
const COLUMNS: usize = 92;
const ROWS: usize = 68;
/// The dots at an end of an axis that are set aside for values without a place on it.
const GUTTER: usize = 7;

const WITHIN: Color = [24, 88, 176];
const MISMATCH: Color = [214, 32, 32];
const BOUND: Color = [232, 160, 24];
const GRID: Color = [226, 229, 234];
const SET_ASIDE: Color = [242, 243, 246];

/// A row of two panels for each of the first `most` subjects.
pub(super) fn draw(subjects: &[Subject], most: usize) -> Canvas {
    let height = subjects.len().min(most) * ROW_HEIGHT;
    let left_out = subjects.len().saturating_sub(most);
    let mut canvas = Canvas::new(WIDTH, height + if left_out > 0 { 2 * MARGIN } else { 0 });
    for (row, subject) in subjects.iter().take(most).enumerate() {
        draw_row(&mut canvas, subject, row * ROW_HEIGHT);
    }
    if left_out > 0 {
        let note = format!("Outputs not shown: {left_out}");
        canvas.text((MARGIN, height + MARGIN), Anchor::Start, BODY, &note);
    }
    canvas
}

fn draw_row(canvas: &mut Canvas, subject: &Subject, top: usize) {
    subject.draw_heading(canvas, top, WIDTH, "Error by magnitude");
    let tolerance = subject.comparison.tolerance();
    let [magnitude, abs, rel] = subject.extents(|error| [error.magnitude, error.abs, error.rel()]);
    let panels = [
        (Measure::Absolute, Scale::Linear, abs, tolerance.atol),
        (Measure::Relative, Scale::Log, rel.with(tolerance.rtol), tolerance.rtol),
    ];
    for (column, (measure, scale, extent, bound)) in panels.into_iter().enumerate() {
        let x = Axis { ruler: Ruler::new(scale, magnitude), dots: COLUMNS };
        let y = Axis { ruler: Ruler::new(scale, extent), dots: ROWS };
        let left = column * (WIDTH / 2 - 10) + 84;
        let rect = Rect::new(left, top + HEADING + 32, COLUMNS * DOT, ROWS * DOT);
        Panel { measure, bound, x, y, rect }.draw(canvas, subject);
    }
    let keys = [
        (WITHIN, "within a tolerance (darker where there are more)"),
        (MISMATCH, "beyond both"),
        (BOUND, "atol (left) and rtol (right)"),
    ];
    keys.iter()
        .fold(84, |x, &(color, meaning)| canvas.key((x, top + ROW_HEIGHT - 20), color, meaning));
}

/// A ruler laid over dots, with a gutter above for infinity and NaN, and one below for a
/// logarithm's zero.
struct Axis {
    ruler: Ruler,
    dots: usize,
}

impl Axis {
    fn first(&self) -> usize {
        if self.ruler.scale == Scale::Log { GUTTER + 1 } else { 1 }
    }

    /// The distance from the middle of dot 0, in dots.
    fn along(&self, place: f64) -> f64 {
        self.first() as f64 + place * (self.dots - GUTTER - 2 - self.first()) as f64
    }

    fn dot(&self, value: f64) -> usize {
        match self.ruler.place(value) {
            Some(place) => (self.along(place) + 0.5) as usize,
            None if value == 0.0 => GUTTER / 2,
            None => self.dots - 1 - GUTTER / 2,
        }
    }

    fn pixel(&self, place: f64) -> usize {
        ((self.along(place) + 0.5) * DOT as f64) as usize
    }

    fn is_gutter(&self, dot: usize) -> bool {
        dot + 1 < self.first() || dot >= self.dots - GUTTER
    }

    /// Pixels from the low end, and their labels.
    fn ticks(&self, beyond: &str) -> Vec<(usize, String)> {
        let gutter = |value, label: &str| (self.dot(value) * DOT + DOT / 2, label.to_owned());
        let zero = (self.ruler.scale == Scale::Log).then(|| gutter(0.0, "0"));
        let marks = self.ruler.ticks(7).into_iter().map(|(at, label)| (self.pixel(at), label));
        marks.chain(zero).chain([gutter(f64::INFINITY, beyond)]).collect()
    }
}

struct Panel {
    measure: Measure,
    bound: f64,
    x: Axis,
    y: Axis,
    rect: Rect,
}

/// How many elements are on a dot: those within a tolerance, and the mismatches.
type Counts = [usize; 2];

impl Panel {
    fn draw(&self, canvas: &mut Canvas, subject: &Subject) {
        let Self { rect, .. } = *self;
        let (across, up) = (self.x.ticks("∞"), self.y.ticks("∞, NaN"));
        let bound = self.y.ruler.place(self.bound).map(|place| self.y.pixel(place));
        let mut backdrop = vec![PAPER; rect.width * rect.height];
        for (y, row) in backdrop.chunks_mut(rect.width).enumerate() {
            for (x, pixel) in row.iter_mut().enumerate() {
                if self.x.is_gutter(x / DOT) || self.y.is_gutter(y / DOT) {
                    *pixel = SET_ASIDE;
                }
            }
            across.iter().for_each(|&(x, _)| row[x] = GRID);
            if up.iter().any(|&(tick, _)| tick == y) {
                row.fill(GRID);
            }
        }
        let dots = self.dots(subject);
        let pixels = backdrop.chunks(rect.width).enumerate().rev().flat_map(|(y, row)| {
            let dots = &dots[y / DOT * COLUMNS..];
            row.iter().enumerate().map(|(x, &behind)| dots[x / DOT].unwrap_or(behind))
        });
        canvas.bitmap(rect, Bitmap::new(rect.width, pixels));
        if let Some(y) = bound {
            canvas.fill(Rect::new(rect.x, rect.bottom() - 1 - y, rect.width, 1), BOUND);
        }

        canvas.fill(Rect::new(rect.x - 1, rect.y, 1, rect.height + 1), INK);
        canvas.fill(Rect::new(rect.x, rect.bottom(), rect.width, 1), INK);
        for (x, label) in across {
            canvas.text((rect.x + x, rect.bottom() + 14), Anchor::Middle, BODY, &label);
        }
        for (y, label) in up {
            canvas.text((rect.x - 7, rect.bottom() - 1 - y), Anchor::End, BODY, &label);
        }
        let middle = rect.x + rect.width / 2;
        canvas.text((middle, rect.y - 14), Anchor::Middle, BODY + 3.0, name_of(self.measure));
        canvas.text((middle, rect.bottom() + 36), Anchor::Middle, BODY + 1.0, "|reference|");
    }

    /// The colour of each dot that has elements, in rows from the bottom.
    fn dots(&self, subject: &Subject) -> Vec<Option<Color>> {
        let counts = self.count(subject);
        let fullest = counts.iter().map(|[within, _]| *within).fold(1, usize::max) as f64;
        let color = |counts: Counts| match counts {
            [0, 0] => None,
            [within, 0] => {
                let paleness = 0.6 * (1.0 - (1.0 + within as f64).log(1.0 + fullest));
                Some(WITHIN.map(|channel| channel + (f64::from(255 - channel) * paleness) as u8))
            }
            _ => Some(MISMATCH),
        };
        counts.into_iter().map(color).collect()
    }

    fn count(&self, subject: &Subject) -> Vec<Counts> {
        let tolerance = subject.comparison.tolerance();
        let blank = || vec![[0; 2]; ROWS * COLUMNS];
        let add_chunk = |mut counts: Vec<Counts>, chunk| {
            subject.errors.for_each(chunk, |_, error: ElementError| {
                let dot =
                    self.y.dot(error.get(self.measure)) * COLUMNS + self.x.dot(error.magnitude);
                counts[dot][usize::from(tolerance.rejects(error))] += 1;
            });
            counts
        };
        subject.errors.chunks().fold(blank, add_chunk).reduce(blank, |mut counts, more| {
            let pairs = counts.as_flattened_mut().iter_mut().zip(more.as_flattened());
            pairs.for_each(|(count, more)| *count += more);
            counts
        })
    }
}
