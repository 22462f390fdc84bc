//! A canvas as pixels.

use ab_glyph::{Font, point};

use super::font::{FONT, layout};
use super::{Canvas, Color, INK, Mark, PAPER, Rect};

/// Rows of pixels, from the top.
pub(crate) struct Bitmap {
    width: usize,
    height: usize,
    pixels: Vec<Color>,
}

impl Bitmap {
    pub fn new(width: usize, pixels: impl IntoIterator<Item = Color>) -> Self {
        let pixels: Vec<_> = pixels.into_iter().collect();
        Self { width, height: pixels.len() / width, pixels }
    }

    /// A copy of another size, in which each pixel is the nearest one of this.
    pub(super) fn stretched(&self, Rect { width, height, .. }: Rect) -> Self {
        let mut copy = Self::new(width, vec![PAPER; width * height]);
        copy.stretch(Rect::new(0, 0, width, height), self);
        copy
    }

    pub(super) fn to_png(&self) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = png::Encoder::new(&mut file, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_filter(png::Filter::Up);
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()))
            .expect("a bitmap has pixels, and memory takes any file");
        file
    }

    fn pixel(&mut self, x: usize, y: usize) -> Option<&mut Color> {
        (x < self.width && y < self.height).then(|| &mut self.pixels[y * self.width + x])
    }

    fn stretch(&mut self, rect: Rect, source: &Self) {
        for y in 0..rect.height {
            let row = &source.pixels[y * source.height / rect.height * source.width..];
            for x in 0..rect.width {
                if let Some(pixel) = self.pixel(rect.x + x, rect.y + y) {
                    *pixel = row[x * source.width / rect.width];
                }
            }
        }
    }

    fn write(&mut self, (x, y): (f32, f32), size: f32, text: &str) {
        let glyphs = layout(text, size)
            .map(|(glyph, start, _)| glyph.with_scale_and_position(size, point(x + start, y)));
        for outline in glyphs.filter_map(|glyph| FONT.outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            outline.draw(|x, y, cover| {
                let (x, y) = (corner.x + x as f32, corner.y + y as f32);
                let Some(pixel) = self.pixel(x as usize, y as usize) else { return };
                for (channel, ink) in pixel.iter_mut().zip(INK) {
                    let paper = f32::from(*channel);
                    *channel = (paper + (f32::from(ink) - paper) * cover.min(1.0)) as u8;
                }
            });
        }
    }
}

pub(super) fn paint(canvas: &Canvas) -> Bitmap {
    let mut page = Bitmap::new(canvas.width, vec![PAPER; canvas.width * canvas.height]);
    for mark in &canvas.marks {
        match mark {
            Mark::Fill(rect, color) => page.stretch(*rect, &Bitmap::new(1, [*color])),
            Mark::Bitmap(rect, bitmap) => page.stretch(*rect, bitmap),
            Mark::Text { x, y, size, text } => page.write((*x, *y), *size, text),
        }
    }
    page
}
