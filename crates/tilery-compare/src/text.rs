//! Numbers, coordinates and tables as text.

use std::fmt;

use tilery_tensor::{Tensor, cast_slice, row_major_strides, with_element};

/// Prints a number to six significant digits, or to as many as the format's precision.
///
/// Without a precision, a whole number of up to 16 digits keeps them all.
#[derive(Clone, Copy, Debug)]
pub struct Figure(pub f64);

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f.precision() {
            None if self.0.fract() == 0.0 && self.0.abs() < 1e16 => write!(f, "{}", self.0 + 0.0),
            digits => f.write_str(&significant(self.0, digits.unwrap_or(6))),
        }
    }
}

pub(crate) fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits.saturating_sub(1));
    let rounded = scientific.parse().ok().filter(|rounded: &f64| rounded.is_finite());
    exact(rounded.unwrap_or(value))
}

/// The shortest text that reads back as `value`.
pub(crate) fn exact(value: f64) -> String {
    let plain = value == 0.0 || (1e-4..1e7).contains(&value.abs());
    if plain { format!("{}", value + 0.0) } else { format!("{value:e}") }
}

/// Three significant digits, rounded up, so that a printed tolerance is enough.
pub(crate) fn at_least(value: f64) -> String {
    let suffices = |text: &String| text.parse().is_ok_and(|shown: f64| shown >= value);
    let mut nudged = (0..=10).map(|step| significant(value * (1.0 + f64::from(step) * 1e-3), 3));
    nudged.find(suffices).unwrap_or_else(|| exact(value))
}

/// `1 element`, or `2 elements`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An element in the shortest form that its dtype reads back.
pub(crate) fn element(tensor: &Tensor, position: usize) -> String {
    let bytes = &tensor.as_bytes()[position * tensor.dtype().width()..][..tensor.dtype().width()];
    with_element!(tensor.dtype(), T => format!("{:?}", cast_slice::<T>(bytes)[0]))
}

/// All the elements, indented, with a line for each row.
pub(crate) fn values(tensor: &Tensor) -> String {
    let shape = tensor.shape();
    let elements: Vec<_> = (0..tensor.ty().size()).map(|at| element(tensor, at)).collect();
    let width = elements.iter().map(String::len).fold(0, usize::max);
    let row_len = shape.last().copied().unwrap_or(1).max(1);
    let mut table = Table::default();
    for (row, elements) in elements.chunks(row_len).enumerate() {
        let per_line = (80 / (width + 2)).max(1);
        for (line, elements) in elements.chunks(per_line).enumerate() {
            let first = coordinates(row * row_len + line * per_line, shape);
            let cells = elements.iter().map(|element| format!("{element:>width$}"));
            table.row([format!("{first:?}")].into_iter().chain(cells));
        }
    }
    table.to_string()
}

/// The coordinates of a row-major position in an array that has it.
pub fn coordinates(position: usize, shape: &[usize]) -> Vec<usize> {
    let strides = row_major_strides(shape);
    shape.iter().zip(strides).map(|(len, stride)| position / stride % len).collect()
}

/// Rows of text that print indented, in aligned columns, with no line break at the end.
#[derive(Debug, Default)]
pub struct Table(Vec<Vec<String>>);

impl Table {
    /// Adds a row.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Into<String>>) {
        self.0.push(cells.into_iter().map(Into::into).collect());
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = Vec::new();
        for row in &self.0 {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.chars().count().max(*width);
            }
        }
        let line = |row: &Vec<String>| {
            let padded = row.iter().zip(&widths).map(|(cell, width)| {
                format!("  {cell}{}", " ".repeat(width - cell.chars().count()))
            });
            padded.collect::<String>().trim_end().to_owned()
        };
        f.write_str(&self.0.iter().map(line).collect::<Vec<_>>().join("\n"))
    }
}

/// A user's text with its control characters escaped, so that it can't steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let escape = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.chars().map(escape).collect()
}
