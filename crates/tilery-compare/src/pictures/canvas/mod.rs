//! A picture as a list of marks, which becomes the same SVG or PNG.
//!
//! Coordinates are whole pixels from the top left, so that edges stay sharp.

mod font;
mod raster;
mod svg;

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use tilery_tensor::{Error, Result, error, write_whole};

pub(crate) use font::text_width;
pub(crate) use raster::Bitmap;

pub(crate) type Color = [u8; 3];

pub(crate) const PAPER: Color = [255, 255, 255];
pub(crate) const INK: Color = [32, 36, 44];
/// The size of ordinary text.
pub(crate) const BODY: f32 = 13.0;

/// The kind of file that a picture is saved as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImageFormat {
    /// Pixels.
    #[default]
    Png,
    /// Shapes, with text as outlines.
    Svg,
}

impl ImageFormat {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
        }
    }

    /// The format that the extension names. Fails if it names none.
    #[doc(hidden)]
    pub fn of_path(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        extension.parse().map_err(|_| {
            error!(File, "can't write {}: its extension names no picture format", path.display();
                "end the name with .png or .svg")
        })
    }
}

/// Takes `png` or `svg`, in either case.
impl FromStr for ImageFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = |format: &Self| format.extension().eq_ignore_ascii_case(name);
        [Self::Png, Self::Svg].into_iter().find(named).ok_or_else(
            || error!(Argument, "there is no picture format {name:?}"; "choose png or svg"),
        )
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Rect {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

impl Rect {
    pub fn new(x: usize, y: usize, width: usize, height: usize) -> Self {
        Self { x, y, width, height }
    }

    pub fn right(self) -> usize {
        self.x + self.width
    }

    pub fn bottom(self) -> usize {
        self.y + self.height
    }
}

/// Which part of a text is at its point.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

enum Mark {
    Fill(Rect, Color),
    /// Stretched to the rectangle without smoothing.
    Bitmap(Rect, Bitmap),
    /// At the left end of its baseline.
    Text {
        x: f32,
        y: f32,
        size: f32,
        text: String,
    },
}

pub(crate) struct Canvas {
    width: usize,
    height: usize,
    marks: Vec<Mark>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, marks: vec![Mark::Fill(Rect::new(0, 0, width, height), PAPER)] }
    }

    pub fn fill(&mut self, rect: Rect, color: Color) {
        self.marks.push(Mark::Fill(rect, color));
    }

    pub fn bitmap(&mut self, rect: Rect, bitmap: Bitmap) {
        self.marks.push(Mark::Bitmap(rect, bitmap));
    }

    /// Writes a line of text whose middle is at height `y`.
    pub fn text(&mut self, (x, y): (usize, usize), anchor: Anchor, size: f32, text: &str) {
        let before = match anchor {
            Anchor::Start => 0,
            Anchor::Middle => text_width(text, size) / 2,
            Anchor::End => text_width(text, size),
        };
        let (x, y) = (x.saturating_sub(before) as f32, y as f32 + (size * 0.32).round());
        self.marks.push(Mark::Text { x, y, size, text: text.to_owned() });
    }

    /// Writes from `(x, y)`, and ends with an ellipsis if the text is wider than `room`.
    pub fn caption(&mut self, at: (usize, usize), room: usize, size: f32, text: &str) {
        self.text(at, Anchor::Start, size, &font::shortened(text, size, room));
    }

    /// Draws a square of colour and what it means. Returns where the next one can start.
    pub fn key(&mut self, (x, y): (usize, usize), color: Color, meaning: &str) -> usize {
        self.fill(Rect::new(x, y - 6, 12, 12), color);
        self.text((x + 18, y), Anchor::Start, BODY, meaning);
        x + 40 + text_width(meaning, BODY)
    }

    pub fn encode(&self, format: ImageFormat) -> Vec<u8> {
        match format {
            ImageFormat::Png => raster::paint(self).to_png(),
            ImageFormat::Svg => svg::Svg(self).to_string().into_bytes(),
        }
    }

    pub fn save(&self, path: &Path, format: ImageFormat) -> Result<()> {
        write_whole(path, |file| file.write_all(&self.encode(format)))
    }
}

/// A URL that holds a whole PNG file.
pub(crate) fn png_url(png: &[u8]) -> String {
    format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png))
}
