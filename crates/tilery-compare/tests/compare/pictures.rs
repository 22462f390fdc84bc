//! Pictures, read back with independent decoders.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use ndarray::ArrayD;
use tempfile::{TempDir, tempdir};
use tilery_compare::{Comparison, Comparisons, ImageFormat, Pictures, Scale, Side, Tolerance};
use tilery_tensor::{ErrorKind, IntoTensor};

/// The top of the viridis scale.
const YELLOW: [u8; 3] = [253, 231, 37];

/// Ones, except at the given row-major positions.
fn ones(shape: &[usize], except: &[(usize, f32)]) -> Side {
    let mut array = ArrayD::<f32>::ones(shape);
    except.iter().for_each(|&(at, value)| array.as_slice_mut().unwrap()[at] = value);
    array.into_tensor().unwrap().into()
}

fn against_ones(shape: &[usize], except: &[(usize, f32)]) -> Comparison {
    Comparison::new(ones(shape, except), ones(shape, &[]), Tolerance::default()).unwrap()
}

fn heatmaps(of: &impl Pictures, scale: Scale, format: ImageFormat) -> (TempDir, Vec<PathBuf>) {
    let folder = tempdir().unwrap();
    let paths = of.save_heatmaps(folder.path(), scale, format).unwrap();
    (folder, paths)
}

/// The coordinates of the pixels of one colour.
fn pixels(path: &Path, color: [u8; 3]) -> Vec<(usize, usize)> {
    let mut reader =
        png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    let found = bytes.chunks(3).enumerate().filter(|(_, pixel)| *pixel == color);
    found.map(|(at, _)| (at % width, at / width)).collect()
}

fn labels(path: &Path) -> Vec<String> {
    let text = fs::read_to_string(path).unwrap();
    let document = roxmltree::Document::parse(&text).unwrap();
    document.descendants().filter_map(|node| node.attribute("aria-label")).map(Into::into).collect()
}

#[test]
fn one_bad_element_stays_visible_in_any_shape() {
    for shape in [&[][..], &[5], &[1, 50257], &[50257, 1], &[701, 703], &[3, 2, 9, 400]] {
        let size: usize = shape.iter().product();
        let yellow = |except| {
            let (_folder, paths) =
                heatmaps(&against_ones(shape, except), Scale::Linear, ImageFormat::Png);
            pixels(&paths[0], YELLOW).len()
        };
        let bad = [(size - 1, 2.0)];
        assert!(yellow(&bad) >= yellow(&[]) + 16, "{shape:?}");
    }
}

#[test]
fn a_bad_element_is_drawn_where_it_is() {
    let corner = |at| {
        let comparison = against_ones(&[300, 400], &[(at, f32::INFINITY)]);
        let (_folder, paths) = heatmaps(&comparison, Scale::Log, ImageFormat::Png);
        pixels(&paths[0], [255, 64, 32]).into_iter().min().unwrap()
    };
    let [origin, right, below] = [0, 399, 299 * 400].map(corner);
    assert!(right.0 > origin.0 + 800 && right.1 == origin.1);
    assert!(below.1 > origin.1 + 600 && below.0 == origin.0);
}

#[test]
fn images_are_titled_and_paged_on_one_scale() {
    let comparison = against_ones(&[10, 10, 2, 2], &[(0, 401.0)]);
    let (_folder, paths) = heatmaps(&comparison, Scale::Linear, ImageFormat::Svg);
    let names: Vec<_> = paths.iter().map(|path| path.file_name().unwrap()).collect();
    assert_eq!(names, ["abs_error_1.svg", "abs_error_2.svg", "rel_error_1.svg", "rel_error_2.svg"]);
    let [first, second] = [0, 1].map(|page| labels(&paths[page]));
    assert_eq!(first.iter().filter(|label| label.starts_with('[')).count(), 98);
    assert!(["[9, 8]", "[9, 9]", "400"].iter().all(|&label| second.contains(&label.into())));
}

#[test]
fn the_plot_marks_a_zero_reference_at_infinity() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("plot.PNG");
    let highest_on_the_right = |reference| {
        let [actual, reference] = [ones(&[9], &[]), ones(&[9], &[(4, reference)])];
        Comparison::new(actual, reference, Tolerance::EXACT)
            .unwrap()
            .save_error_plot(&path)
            .unwrap();
        pixels(&path, [214, 32, 32]).into_iter().find(|&(x, _)| x > 600).unwrap()
    };
    let (zero, tiny) = (highest_on_the_right(0.0), highest_on_the_right(1e-30));
    assert!(zero.0 < tiny.0 && zero.1 < tiny.1);
}

#[test]
fn extreme_and_missing_errors_draw() {
    let extremes = [(0, f32::MAX), (1, f32::NAN), (2, 1.0 + f32::EPSILON)];
    for (shape, except) in [(&[4][..], &extremes[..]), (&[4], &[]), (&[0, 3], &[])] {
        let comparison = against_ones(shape, except);
        let (folder, paths) = heatmaps(&comparison, Scale::Log, ImageFormat::Svg);
        assert_eq!(paths.len(), if shape.contains(&0) { 0 } else { 2 });
        let plot = folder.path().join("plot.svg");
        comparison.save_error_plot(&plot).unwrap();
        assert!(
            paths.iter().chain([&plot]).all(|path| labels(path).contains(&comparison.verdict()))
        );
    }
}

#[test]
fn a_name_is_never_a_path_or_markup() {
    let names = ["../../up", "</svg><b a='\"&\u{1}\u{ffff}", "a/b", "a_b"];
    let side = || names.map(|name| (name.to_owned(), ones(&[2], &[]))).into();
    let all = Comparisons::new(side(), side(), &Default::default()).unwrap().with_names("<i>", "&");
    let (folder, paths) = heatmaps(&all, Scale::Linear, ImageFormat::Svg);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 8);
    assert!(labels(&paths[2]).iter().any(|label| label.contains("</svg><b")));

    let html = all.to_html();
    let page = roxmltree::Document::parse(&html).unwrap();
    let tags = page.descendants().filter(|node| node.is_element()).map(|n| n.tag_name().name());
    assert_eq!(tags.collect::<Vec<_>>(), [&["div", "pre"][..], &["img"; 12]].concat());
}

#[test]
fn what_cannot_be_drawn_is_an_error_and_writes_nothing() {
    let folder = tempdir().unwrap();
    let unlike = Comparison::new(ones(&[2], &[]), ones(&[3], &[]), Tolerance::EXACT).unwrap();
    let many = against_ones(&[98_001, 1, 1], &[]);
    let errors = [
        unlike.save_error_plot(folder.path().join("plot.png")).unwrap_err(),
        many.save_error_plot(folder.path().join("plot.jpg")).unwrap_err(),
        many.save_heatmaps(folder.path().join("maps"), Scale::Log, ImageFormat::Png).unwrap_err(),
    ];
    assert_eq!(errors.map(|e| e.kind()), [ErrorKind::Shape, ErrorKind::File, ErrorKind::Limit]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
