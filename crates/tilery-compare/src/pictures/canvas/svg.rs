//! A canvas as SVG. Text is drawn from glyph outlines, and labelled with its characters.

use std::collections::BTreeSet;
use std::fmt;

use ab_glyph::{Font, GlyphId, OutlineCurve};
use tilery_tensor::escape_markup;

use super::font::{FONT, layout};
use super::{Canvas, Color, INK, Mark, Rect, png_url};

pub(super) struct Svg<'a>(pub &'a Canvas);

impl fmt::Display for Svg<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Canvas { width, height, marks } = self.0;
        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" fill="{}" "#, hex(INK))?;
        writeln!(f, r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#)?;
        let mut glyphs = BTreeSet::new();
        for mark in marks {
            match mark {
                Mark::Fill(rect, color) => {
                    writeln!(f, r#"<rect {} fill="{}"/>"#, placed(*rect), hex(*color))?;
                }
                Mark::Bitmap(rect, bitmap) => {
                    // At full size, because not every viewer can stretch without blurring.
                    let (url, place) = (png_url(&bitmap.stretched(*rect).to_png()), placed(*rect));
                    writeln!(
                        f,
                        r#"<image {place} style="image-rendering:pixelated" href="{url}"/>"#
                    )?;
                }
                Mark::Text { x, y, size, text } => {
                    let (zoom, label) = (size / FONT.height_unscaled(), escape_markup(text));
                    write!(f, r#"<g transform="matrix({zoom} 0 0 -{zoom} {x} {y})" "#)?;
                    write!(f, r#"aria-label="{label}">"#)?;
                    for (glyph, start, _) in layout(text, FONT.height_unscaled()) {
                        write!(f, r##"<use href="#glyph{}" x="{start}"/>"##, glyph.0)?;
                        glyphs.insert(glyph);
                    }
                    writeln!(f, "</g>")?;
                }
            }
        }
        writeln!(f, "<defs>")?;
        glyphs.into_iter().try_for_each(|glyph| write_outline(f, glyph))?;
        writeln!(f, "</defs>\n</svg>")
    }
}

fn write_outline(f: &mut fmt::Formatter<'_>, glyph: GlyphId) -> fmt::Result {
    write!(f, r#"<path id="glyph{}" d=""#, glyph.0)?;
    let mut pen = None;
    for curve in FONT.outline(glyph).into_iter().flat_map(|outline| outline.curves) {
        let (from, command, points) = match curve {
            OutlineCurve::Line(from, to) => (from, 'L', vec![to]),
            OutlineCurve::Quad(from, via, to) => (from, 'Q', vec![via, to]),
            OutlineCurve::Cubic(from, first, second, to) => (from, 'C', vec![first, second, to]),
        };
        if pen != Some(from) {
            write!(f, "M{} {} ", from.x, from.y)?;
        }
        write!(f, "{command}")?;
        points.iter().try_for_each(|point| write!(f, "{} {} ", point.x, point.y))?;
        pen = points.last().copied();
    }
    writeln!(f, r#""/>"#)
}

fn placed(Rect { x, y, width, height }: Rect) -> String {
    format!(r#"x="{x}" y="{y}" width="{width}" height="{height}""#)
}

fn hex([red, green, blue]: Color) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
