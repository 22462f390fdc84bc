//! Pictures of comparisons, as SVG and PNG files that need no font from the system.

mod canvas;
mod errors;
mod scale;

pub use canvas::ImageFormat;
pub use errors::Pictures;
pub use scale::Scale;
