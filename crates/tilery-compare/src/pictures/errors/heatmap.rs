//! Pages of images, in which each element is coloured by its error.

use super::pooling::{Cells, SMALLEST_CELL, worst_of_cells};
use super::{HEADING, MARGIN, Subject, name_of, palette};
use crate::pictures::Scale;
use crate::pictures::canvas::{Anchor, BODY, Bitmap, Canvas, INK, Rect, text_width};
use crate::pictures::scale::{Ruler, round_step};
use crate::{Measure, coordinates};

const MAX_COLUMNS: usize = 7;
const PER_PAGE: usize = 14 * MAX_COLUMNS;
/// The width that the images of a row share.
const IMAGES_WIDTH: usize = 940;
const LARGEST_CELL: usize = 72;
const GAP: usize = 16;
const TITLE: usize = 22;
const TICK_TEXT: f32 = 12.0;

/// One error of one comparison, on one colour scale for all its pages.
pub(super) struct Heatmap<'a> {
    subject: Subject<'a>,
    measure: Measure,
    ruler: Ruler,
    /// The axes that count images.
    leading: &'a [usize],
    /// The rows and the columns of an image.
    size: [usize; 2],
}

impl<'a> Heatmap<'a> {
    pub fn new(subject: Subject<'a>, measure: Measure, scale: Scale) -> Self {
        let (leading, size) = match *subject.errors.shape() {
            [] => (&[][..], [1, 1]),
            [columns] => (&[][..], [1, columns]),
            [ref leading @ .., rows, columns] => (leading, [rows, columns]),
        };
        let [extent] = subject.extents(|error| [error.get(measure)]);
        Self { subject, measure, ruler: Ruler::new(scale, extent), leading, size }
    }

    fn images(&self) -> usize {
        if self.size.contains(&0) { 0 } else { self.leading.iter().product() }
    }

    pub fn pages(&self) -> usize {
        self.images().div_ceil(PER_PAGE)
    }

    /// The page with the worst element, if there are any pages.
    pub fn worst_page(&self) -> Option<usize> {
        let index = self.subject.comparison.worst().into_iter().take(1).flat_map(|w| w.index);
        let image = self.leading.iter().zip(index).fold(0, |image, (len, at)| image * len + at);
        (self.pages() > 0).then_some(image / PER_PAGE)
    }

    pub fn draw(&self, page: usize) -> Canvas {
        let images = page * PER_PAGE..self.images().min((page + 1) * PER_PAGE);
        let per_row = ((self.images() as f64).sqrt().ceil() as usize).min(MAX_COLUMNS);
        let cells @ [rows, columns] = self.cells((IMAGES_WIDTH + GAP) / per_row - GAP);
        let titles = images.clone().map(|image| text_width(&self.title(image), BODY));
        let slot = titles.fold(columns.pixels, usize::max);

        let left = MARGIN + 8 + text_width(&rows.elements.to_string(), TICK_TEXT);
        let top = HEADING + TITLE;
        let (across, down) = (slot + GAP, rows.pixels + TITLE + 4);
        let bar_x = left + per_row * across + GAP;
        let grid_height = images.len().div_ceil(per_row) * down - TITLE;
        let bar_height = grid_height.saturating_sub(palette::KEYS).clamp(150, 480);
        let note_y = top + (grid_height + 40).max(bar_height + palette::KEYS);
        let width = (bar_x + palette::WIDTH).max(760);
        let mut canvas = Canvas::new(width, note_y + MARGIN);

        let of_pages = format!(", page {} of {}", page + 1, self.pages());
        let topic =
            name_of(self.measure).to_owned() + if self.pages() > 1 { &of_pages } else { "" };
        self.subject.draw_heading(&mut canvas, 0, width, &topic);
        for (place, image) in images.clone().enumerate() {
            let (x, y) = (left + place % per_row * across, top + place / per_row * down);
            let rect = Rect::new(x, y, columns.pixels, rows.pixels);
            let worst = worst_of_cells(self.subject.errors, self.measure, image, cells);
            let colors = worst.into_iter().map(|error| palette::color(&self.ruler, error));
            canvas.bitmap(rect, Bitmap::new(columns.count, colors));
            canvas.text((x, y - 10), Anchor::Start, BODY, &self.title(image));
            let rank = self.subject.errors.shape().len();
            if rank >= 2 && place % per_row == 0 {
                draw_row_ticks(&mut canvas, rect, rows);
            }
            if rank >= 1 && place + per_row >= images.len() {
                draw_column_ticks(&mut canvas, rect, columns);
            }
        }
        palette::draw_bar(&mut canvas, &self.ruler, (bar_x, top), bar_height);
        canvas.caption((MARGIN, note_y), width - 2 * MARGIN, BODY, &self.note(cells));
        canvas
    }

    /// Square cells where that fits `room`. A long, thin image is stretched to stay readable.
    fn cells(&self, room: usize) -> [Cells; 2] {
        let [rows, columns] = self.size;
        let zoom = (room as f64 / columns as f64).min(room.min(720) as f64 / rows as f64);
        let pixels = |len: usize| {
            let square = (len as f64 * zoom.min(LARGEST_CELL as f64)) as usize;
            square.max((len * SMALLEST_CELL).clamp(48, room.min(240)))
        };
        self.size.map(|len| Cells::new(len, pixels(len)))
    }

    fn title(&self, image: usize) -> String {
        let index = coordinates(image, self.leading);
        let Some(&first) = index.first() else { return String::new() };
        let tile = self.subject.comparison.tiles().map(|tiles| format!(" tile {}", tiles[first]));
        format!("{index:?}{}", tile.unwrap_or_default())
    }

    fn note(&self, cells: [Cells; 2]) -> String {
        let shape = format!("Shape {:?}.", self.subject.errors.shape());
        match cells.map(|axis| axis.elements.div_ceil(axis.count)) {
            [1, 1] => shape,
            [rows, columns] => {
                format!("{shape} A cell shows the worst of up to {rows} × {columns} elements.")
            }
        }
    }
}

/// Round indices that are at least `spacing` pixels apart, as pixels and labels.
fn ticks(axis: Cells, spacing: usize) -> impl Iterator<Item = (usize, String)> {
    let step = round_step((axis.elements * spacing) as f64 / axis.pixels as f64).max(1.0);
    (0..axis.elements).step_by(step as usize).map(move |at| (axis.pixel(at), at.to_string()))
}

fn draw_row_ticks(canvas: &mut Canvas, image: Rect, rows: Cells) {
    for (offset, label) in ticks(rows, 28) {
        canvas.fill(Rect::new(image.x - 4, image.y + offset, 4, 1), INK);
        canvas.text((image.x - 7, image.y + offset), Anchor::End, TICK_TEXT, &label);
    }
}

fn draw_column_ticks(canvas: &mut Canvas, image: Rect, columns: Cells) {
    let spacing = 20 + text_width(&columns.elements.to_string(), TICK_TEXT);
    for (offset, label) in ticks(columns, spacing) {
        canvas.fill(Rect::new(image.x + offset, image.bottom(), 1, 4), INK);
        canvas.text((image.x + offset, image.bottom() + 13), Anchor::Middle, TICK_TEXT, &label);
    }
}
