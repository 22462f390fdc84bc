//! Resizing, one axis at a time. Each output is a weighted sum of a few taps, which are constants.

use ndarray::Array2;
use tilery_global::GlobalArray;
use tilery_ir::op::{Op, RoundingMethod};
use tilery_tensor::{Number, Result, ensure};

use super::arrays::{map, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, check_listed, resolve_all};

pub const OPERATORS: &[Operator] = &[
    op("Upsample", "mode scales", resize).fixing(&[1]),
    op(
        "Resize",
        "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside \
     extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
        resize,
    )
    .fixing(&[1, 2, 3]),
];

const TRANSFORMS: &[&str] = &[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];

/// What happens to one axis.
struct Stretch {
    axis: usize,
    old: usize,
    new: usize,
    scale: f64,
    /// The part that is resized, from 0 to 1.
    region: [f64; 2],
}

fn resize(step: &Step) -> Outputs {
    let input = step.input(0)?;
    let mode = step.choice("mode", &["nearest", "linear", "cubic"])?;
    let transform = match step.opset {
        _ if is_old(step) => "asymmetric",
        _ => step.choice("coordinate_transformation_mode", TRANSFORMS)?,
    };
    let crops = transform == "tf_crop_and_resize";
    let mut x = if mode == "nearest" { input.clone() } else { widened(&input)? };
    let mut inside = Vec::new();
    for stretch in stretches(step, &input, crops)? {
        let sources: Vec<_> = (0..stretch.new)
            .map(|at| stretch.source(transform, at as f64, mode == "nearest"))
            .collect();
        if crops {
            let within = sources.iter().map(|at| (0.0..=stretch.old as f64 - 1.0).contains(at));
            inside.push(step.constant(within.collect::<Vec<_>>())?.along(stretch.axis, x.ndim())?);
        }
        if stretch.new != stretch.old || sources.iter().enumerate().any(|(at, &it)| it != at as f64)
        {
            x = match mode {
                "nearest" => x.take(
                    &step.constant(nearest(step, &stretch, &sources)?)?,
                    stretch.axis as isize,
                )?,
                _ => interpolated(step, &x, &stretch, &sources, mode == "cubic")?,
            };
        }
    }
    for inside in inside {
        x = inside.select(x, step.float("extrapolation_value", 0.0)?)?;
    }
    if x.dtype() != input.dtype() && !input.dtype().is_float() {
        x = map(Op::Round { rounding_method: RoundingMethod::ToNearestEven }, [x])?;
    }
    one(x.astype(input.dtype()))
}

/// Whether it has only scales, and none of the later options.
fn is_old(step: &Step) -> bool {
    step.opset < 11 || step.operator_name == "Upsample"
}

fn stretches(step: &Step, x: &GlobalArray, crops: bool) -> Result<Vec<Stretch>> {
    let floats = |position| {
        let numbers = step.numbers(position)?.filter(|numbers| !numbers.is_empty());
        Ok::<_, tilery_tensor::Error>(
            numbers.map(|it| it.into_iter().map(Number::to_f64).collect::<Vec<_>>()),
        )
    };
    let axes = resolve_all(step.get("axes")?, x.ndim())?;
    let old: Vec<_> = axes.iter().map(|&axis| x.shape()[axis] as f64).collect();
    let listed = step.get::<Vec<f32>>("scales")?.map(|it| it.into_iter().map(f64::from).collect());
    let (scales, sizes) = (floats(if is_old(step) { 1 } else { 2 })?.or(listed), floats(3)?);
    let region = floats(1)?.filter(|_| crops);
    let given = sizes.as_ref().or(scales.as_ref()).map_or(0, Vec::len);
    ensure!(
        given == axes.len() && region.as_ref().is_none_or(|it| it.len() == 2 * given),
        Shape,
        "its scales, sizes or roi don't suit {} axes",
        axes.len()
    );

    let ratios = sizes.iter().flatten().zip(&old).map(|(new, old)| new / old);
    let common =
        match step.choice("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])? {
            "not_larger" => ratios.reduce(f64::min),
            "not_smaller" => ratios.reduce(f64::max),
            _ => None,
        };
    let stretch = |(at, &axis): (usize, &usize)| {
        let (scale, new) = match (common, &sizes, &scales) {
            (Some(scale), ..) => (scale, (scale * old[at]).round()),
            (_, Some(sizes), _) => (sizes[at] / old[at], sizes[at]),
            (_, _, scales) => scales
                .as_ref()
                .map_or((1.0, old[at]), |it| (it[at], f64::from(it[at] as f32 * old[at] as f32))),
        };
        ensure!(
            new >= 0.0 && (old[at] > 0.0 || new == 0.0),
            Shape,
            "axis {axis} can't be scaled by {scale}"
        );
        check_listed(new as usize)?;
        let region = region.as_ref().map_or([0.0, 1.0], |roi| [roi[at], roi[given + at]]);
        Ok(Stretch { axis, old: old[at] as usize, new: new as usize, scale, region })
    };
    axes.iter().enumerate().map(stretch).collect()
}

impl Stretch {
    /// The place on the old axis that output `at` stands for.
    ///
    /// ONNX Runtime divides in `f32`, which decides the pixel if the place `is_rounded` to one.
    fn source(&self, transform: &str, at: f64, is_rounded: bool) -> f64 {
        let scaled = |at: f64| {
            if is_rounded { f64::from(at as f32 / self.scale as f32) } else { at / self.scale }
        };
        let (old, [start, end]) = (self.old as f64, self.region);
        let (exact, centred) = (self.scale * old, scaled(at + 0.5) - 0.5);
        let last = self.new as f64 - 1.0;
        let fraction = |if_single| if self.new == 1 { if_single } else { at / last };
        match transform {
            "half_pixel_symmetric" => centred + old / 2.0 * (1.0 - self.new as f64 / exact),
            "pytorch_half_pixel" if self.new == 1 => 0.0,
            "align_corners" if self.new > 1 => at * (old - 1.0) / last,
            "align_corners" => 0.0,
            "asymmetric" => scaled(at),
            "tf_half_pixel_for_nn" => centred + 0.5,
            "tf_crop_and_resize" => (start + fraction(0.5) * (end - start)) * (old - 1.0),
            _ => centred,
        }
    }

    fn clamped(&self, tap: f64) -> i64 {
        (tap as i64).clamp(0, self.old.max(1) as i64 - 1)
    }
}

fn nearest(step: &Step, stretch: &Stretch, sources: &[f64]) -> Result<Vec<i64>> {
    let modes = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"];
    let round: fn(f64) -> f64 = match step.choice("nearest_mode", &modes)? {
        _ if is_old(step) => {
            if stretch.scale < 1.0 {
                f64::ceil
            } else {
                f64::floor
            }
        }
        "round_prefer_floor" => |at| (at - 0.5).ceil(),
        "round_prefer_ceil" => |at| (at + 0.5).floor(),
        "floor" => f64::floor,
        _ => f64::ceil,
    };
    Ok(sources.iter().map(|&at| stretch.clamped(round(at))).collect())
}

fn interpolated(
    step: &Step,
    x: &GlobalArray,
    stretch: &Stretch,
    sources: &[f64],
    cubic: bool,
) -> Result<GlobalArray> {
    let (a, excludes_outside) =
        (step.float("cubic_coeff_a", -0.75)?, step.flag("exclude_outside", false)?);
    let kernel = |distance: f64| match (cubic, distance.abs()) {
        (false, d) => (1.0 - d).max(0.0),
        (true, d @ ..=1.0) => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
        (true, d @ ..2.0) => ((d - 5.0) * d + 8.0) * d * a - 4.0 * a,
        _ => 0.0,
    };
    // Against aliasing, the kernel widens as much as the axis shrinks.
    let narrowing = if step.flag("antialias", false)? { stretch.scale.min(1.0) } else { 1.0 };
    let reach = (if cubic { 2.0 } else { 1.0 } / narrowing).ceil();
    let shape = (sources.len(), ((2.0 * reach) as usize).min(usize::MAX / 2));
    check_listed(shape.0.max(1).saturating_mul(shape.1))?;

    let taps =
        Array2::from_shape_fn(shape, |(at, tap)| sources[at].floor() - reach + 1.0 + tap as f64);
    let mut weights = Array2::from_shape_fn(shape, |(at, tap)| {
        let is_outside = !(0.0..stretch.old as f64).contains(&taps[(at, tap)]);
        if is_outside && excludes_outside {
            0.0
        } else {
            kernel((taps[(at, tap)] - sources[at]) * narrowing)
        }
    });
    for mut row in weights.rows_mut() {
        row /= row.sum();
    }
    let trailing = vec![1; x.ndim() - stretch.axis - 1];
    let weights = step
        .constant_as(weights, x.dtype())?
        .reshape([&[shape.0, shape.1], &trailing[..]].concat())?;
    let taken =
        x.take(&step.constant(taps.mapv(|tap| stretch.clamped(tap)))?, stretch.axis as isize)?;
    (taken * weights)?.sum(stretch.axis as isize + 1)
}
