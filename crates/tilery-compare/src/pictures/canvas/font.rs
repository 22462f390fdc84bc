//! The embedded font, DejaVu Sans, and the layout of a line in it.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, GlyphId, ScaleFont};

pub(super) static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the embedded font is valid")
});

/// Each glyph of a line, with where it starts and ends.
pub(super) fn layout(text: &str, size: f32) -> impl Iterator<Item = (GlyphId, f32, f32)> {
    let font = FONT.as_scaled(size);
    text.chars().scan(0.0, move |pen, c| {
        let (glyph, start) = (font.glyph_id(c), *pen);
        *pen += font.h_advance(glyph);
        Some((glyph, start, *pen))
    })
}

pub(crate) fn text_width(text: &str, size: f32) -> usize {
    layout(text, size).last().map_or(0, |(.., end)| end.ceil() as usize)
}

pub(super) fn shortened(text: &str, size: f32, room: usize) -> String {
    if text_width(text, size) <= room {
        return text.to_owned();
    }
    let kept = layout(text, size).take_while(|&(.., end)| end + size <= room as f32).count();
    text.chars().take(kept).chain(['…']).collect()
}
