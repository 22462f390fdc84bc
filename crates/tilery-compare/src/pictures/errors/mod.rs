//! Pictures of a comparison's errors.

mod heatmap;
mod palette;
mod plot;
mod pooling;

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use tilery_tensor::{Interrupts, Result, ensure, error, escape_markup};

use crate::pictures::canvas::{BODY, Canvas, png_url};
use crate::pictures::scale::Extent;
use crate::pictures::{ImageFormat, Scale};
use crate::{Comparison, Comparisons, ElementError, Errors, Measure};
use heatmap::Heatmap;

const MEASURES: [Measure; 2] = [Measure::Absolute, Measure::Relative];
/// The most pages of one heatmap.
const MAX_PAGES: usize = 1000;
/// The most outputs in one error plot.
const PLOTTED: usize = 16;
/// The most outputs whose pictures are in the HTML form.
const SHOWN: usize = 4;
const MARGIN: usize = 20;
/// The height of a picture's title and verdict.
const HEADING: usize = 64;

/// Pictures of a [`Comparison`], or of the [`Comparisons`] of named outputs.
///
/// Named outputs whose shapes differ, or that one side lacks, are left out.
pub trait Pictures: std::fmt::Display {
    #[doc(hidden)]
    fn comparisons(&self) -> &[Comparison];

    /// Writes heatmaps of the absolute and the relative error into `folder`, which is created if
    /// need be, and returns their paths.
    ///
    /// The last two axes are the image and the others count images, up to 98 on a page. An empty
    /// array has none. Fails if no shapes agree, if a heatmap would take over 1,000 pages, or if a
    /// file can't be written.
    fn save_heatmaps(
        &self,
        folder: impl AsRef<Path>,
        scale: Scale,
        format: ImageFormat,
    ) -> Result<Vec<PathBuf>> {
        save_heatmaps(&subjects(self.comparisons())?, folder.as_ref(), scale, format)
    }

    /// Writes a plot of both errors against the reference's magnitude, as `.png` or `.svg`.
    ///
    /// It has a row for each of up to 16 outputs, failures first. Fails if no shapes agree, if the
    /// extension is another, or if the file can't be written.
    fn save_error_plot(&self, path: impl AsRef<Path>) -> Result<()> {
        let format = ImageFormat::of_path(path.as_ref())?;
        let subjects = failures_first(subjects(self.comparisons())?);
        plot::draw(&subjects, PLOTTED).save(path.as_ref(), format)
    }

    /// The report as a self-contained piece of HTML, with the error plot and the heatmaps' pages
    /// that hold the worst element. Up to four outputs get pictures, failures first.
    fn to_html(&self) -> String {
        let subjects = failures_first(subjects(self.comparisons()).unwrap_or_default());
        let images: String = subjects.iter().take(SHOWN).flat_map(inline_pictures).collect();
        format!("<div><pre>{}</pre>{images}</div>", escape_markup(&self.to_string()))
    }
}

impl Pictures for Comparison {
    fn comparisons(&self) -> &[Comparison] {
        std::slice::from_ref(self)
    }
}

impl Pictures for Comparisons {
    fn comparisons(&self) -> &[Comparison] {
        self
    }
}

/// A comparison that has errors to draw.
#[derive(Clone, Copy)]
struct Subject<'a> {
    /// Its place among the outputs.
    number: usize,
    comparison: &'a Comparison,
    errors: &'a Errors,
}

fn subjects(comparisons: &[Comparison]) -> Result<Vec<Subject<'_>>> {
    let subjects = comparisons.iter().enumerate().filter_map(|(number, comparison)| {
        Some(Subject { number, comparison, errors: comparison.errors()? })
    });
    let subjects: Vec<_> = subjects.collect();
    ensure!(!subjects.is_empty(), Shape,
        "there are no errors to draw ({})",
        comparisons.first().map_or("there are no outputs".into(), Comparison::verdict);
        "pictures need two arrays of one shape");
    Ok(subjects)
}

fn failures_first(mut subjects: Vec<Subject>) -> Vec<Subject> {
    subjects.sort_by_key(|subject| subject.comparison.passed());
    subjects
}

impl Subject<'_> {
    /// The extents of some figures of each element.
    fn extents<const N: usize>(&self, of: impl Fn(ElementError) -> [f64; N] + Sync) -> [Extent; N] {
        let none = || [Extent::default(); N];
        let of_chunk = |chunk| {
            let mut extents = none();
            self.errors.for_each(chunk, |_, error| {
                extents.iter_mut().zip(of(error)).for_each(|(e, value)| *e = e.with(value));
            });
            extents
        };
        let union = |a: [Extent; N], b: [Extent; N]| std::array::from_fn(|i| a[i].union(b[i]));
        self.errors.chunks().map(of_chunk).reduce(none, union)
    }

    /// Writes what is compared, and the verdict, from height `top`.
    fn draw_heading(&self, canvas: &mut Canvas, top: usize, width: usize, topic: &str) {
        let [actual, reference] = self.comparison.names();
        let room = width - 2 * MARGIN;
        let title = format!("{topic}: {actual} against {reference}");
        canvas.caption((MARGIN, top + 22), room, 19.0, &title);
        canvas.caption((MARGIN, top + 46), room, BODY + 1.0, &self.comparison.verdict());
    }

    /// Starts a file's name. The number keeps outputs apart, and only plain letters follow it.
    fn file_prefix(&self) -> String {
        let Some(name) = self.comparison.output() else { return String::new() };
        let plain = name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        format!("{}_{}_", self.number, plain.take(60).collect::<String>())
    }
}

fn save_heatmaps(
    subjects: &[Subject],
    folder: &Path,
    scale: Scale,
    format: ImageFormat,
) -> Result<Vec<PathBuf>> {
    let heatmaps = subjects.iter().flat_map(|&subject| {
        MEASURES.map(|measure| (subject, measure, Heatmap::new(subject, measure, scale)))
    });
    let mut pages = Vec::new();
    let heatmaps: Vec<_> = heatmaps.collect();
    for (subject, measure, heatmap) in &heatmaps {
        let count = heatmap.pages();
        ensure!(count <= MAX_PAGES, Limit,
            "a heatmap of shape {:?} takes {count} pages, and the limit is {MAX_PAGES}",
            subject.errors.shape();
            "reshape both arrays so that the last two axes hold more of the elements");
        let kind = if *measure == Measure::Absolute { "abs" } else { "rel" };
        for page in 0..count {
            let digits = count.to_string().len();
            let number = if count > 1 { format!("_{:0digits$}", page + 1) } else { String::new() };
            let name = format!("{}{kind}_error{number}", subject.file_prefix());
            pages.push((heatmap, page, folder.join(name).with_extension(format.extension())));
        }
    }
    fs::create_dir_all(folder).map_err(|cause| {
        error!(File, "can't create the folder {}: {cause}", folder.display()).caused_by(cause)
    })?;
    let interrupts = Interrupts::current();
    pages
        .into_par_iter()
        .map(|(heatmap, page, path)| {
            interrupts.apply(|| heatmap.draw(page).save(&path, format)).map(|()| path)
        })
        .collect()
}

fn inline_pictures(subject: &Subject) -> Vec<String> {
    let heatmaps = MEASURES.map(|measure| Heatmap::new(*subject, measure, Scale::Linear));
    let pages = heatmaps.iter().filter_map(|map| Some(("Heatmap", map.draw(map.worst_page()?))));
    let image = |(what, canvas): (&str, Canvas)| {
        let url = png_url(&canvas.encode(ImageFormat::Png));
        format!(r#"<img alt="{what}" style="display:block;max-width:100%" src="{url}"/>"#)
    };
    pages.chain([("Error plot", plot::draw(&[*subject], 1))]).map(image).collect()
}

fn name_of(measure: Measure) -> &'static str {
    match measure {
        Measure::Absolute => "Absolute error",
        Measure::Relative => "Relative error",
    }
}
