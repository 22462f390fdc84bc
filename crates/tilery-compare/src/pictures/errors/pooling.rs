//! Shrinking an image of errors so that no bad element is lost.

use tilery_tensor::stop_point;

use crate::{Errors, Measure};

/// The fewest pixels that a cell has each way, so that a single one can be seen.
pub(super) const SMALLEST_CELL: usize = 4;

/// One axis of an image, cut into cells of one or more elements.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub elements: usize,
    pub count: usize,
    pub pixels: usize,
}

impl Cells {
    pub fn new(elements: usize, pixels: usize) -> Self {
        Self { elements, count: elements.min(pixels / SMALLEST_CELL), pixels }
    }

    /// The first element of a cell.
    fn start(self, cell: usize) -> usize {
        (cell * self.elements).div_ceil(self.count)
    }

    /// The pixel at the middle of an element.
    pub fn pixel(self, element: usize) -> usize {
        (2 * element + 1) * self.pixels / (2 * self.elements)
    }
}

/// The worst error in each cell of an image, row by row. NaN is worse than infinity.
pub(super) fn worst_of_cells(
    errors: &Errors,
    measure: Measure,
    image: usize,
    [rows, columns]: [Cells; 2],
) -> Vec<f64> {
    let mut worst = vec![0.0; rows.count * columns.count];
    for (row, cells) in worst.chunks_mut(columns.count).enumerate() {
        let position = |row| (image * rows.elements + rows.start(row)) * columns.elements;
        stop_point(columns.elements);
        let (mut column, mut cell, mut next) = (0, 0, columns.start(1));
        errors.for_each(position(row)..position(row + 1), |_, error| {
            if column == next {
                cell = (cell + 1) % columns.count;
                (column, next) = (columns.start(cell), columns.start(cell + 1));
                stop_point(next - column);
            }
            cells[cell] = std::cmp::max_by(cells[cell], error.get(measure), f64::total_cmp);
            column += 1;
        });
    }
    worst
}
