//! Convolution and pooling.

use ndarray::{Slice, SliceInfoElem};
use tilery_global::nn::{Sliding, avg_pool, conv, conv_transpose, max_pool};
use tilery_global::{GlobalArray, Keep};
use tilery_ir::op::{Op, Padding};
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::arrays::{check_rank, map, signed, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, lengths};

/// The most elements in a window whose maximum's position is wanted. Each adds ops to the program.
const MAX_SEARCHED: usize = 1 << 12;

pub const OPERATORS: &[Operator] = &[
    op("Conv", "auto_pad dilations group kernel_shape pads strides", convolve),
    op("MaxPool", "auto_pad ceil_mode dilations kernel_shape pads storage_order strides", maximum),
    op(
        "AveragePool",
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
        average,
    ),
    op(
        "ConvTranspose",
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
        spread,
    ),
    op("LpPool", "auto_pad ceil_mode dilations kernel_shape p pads strides", norm),
    op("MaxUnpool", "kernel_shape pads strides", unpool).fixing(&[2]),
    op("Col2Im", "dilations pads strides", fold).fixing(&[1, 2]),
    op("GlobalLpPool", "p", |it| {
        let x = it.input(0)?;
        one(x.norm(
            it.get_or::<usize>("p", 2usize)? as f64,
            Keep((2..x.ndim() as isize).collect::<Vec<_>>()),
        ))
    }),
    op("GlobalMaxPool", "", |it| global(it, |x, axes| x.max(axes))),
    op("GlobalAveragePool", "", |it| global(it, |x, axes| x.mean(axes))),
];

/// How a window slides along one axis.
struct Slide {
    size: usize,
    stride: usize,
    dilation: usize,
    padding: (usize, usize),
    /// What `ceil_mode` adds after the padding.
    overhang: usize,
}

fn slides(step: &Step, x: &GlobalArray, sizes: &[usize]) -> Result<Vec<Slide>> {
    check_rank(x, 3..)?;
    let rank = x.ndim() - 2;
    let list = |name: &str, default: usize, count: usize| {
        let list: Vec<usize> = step.get_or(name, vec![default; count])?;
        ensure!(
            list.len() == count && list.iter().all(|it| (default..1 << 31).contains(it)),
            Shape,
            "its {name} are {}, which don't suit {}",
            Tuple(&list),
            x.aval()
        );
        Ok(list)
    };
    ensure!(
        sizes.len() == rank && sizes.iter().all(|it| (1..1 << 31).contains(it)),
        Shape,
        "a window of {} doesn't suit {}",
        Tuple(sizes),
        x.aval()
    );
    let (strides, dilations, pads) =
        (list("strides", 1, rank)?, list("dilations", 1, rank)?, list("pads", 0, 2 * rank)?);
    let mode = step.choice("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""])?;
    let rounds_up = step.flag("ceil_mode", false)? && !mode.starts_with("SAME");

    let slide = |axis: usize| {
        let (len, size, stride, dilation) =
            (x.shape()[axis + 2], sizes[axis], strides[axis], dilations[axis]);
        let reach = (size - 1) * dilation + 1;
        let same = (len.div_ceil(stride).saturating_sub(1) * stride + reach).saturating_sub(len);
        let (low, high) = match mode {
            "VALID" => (0, 0),
            "SAME_UPPER" => (same / 2, same - same / 2),
            "SAME_LOWER" => (same - same / 2, same / 2),
            _ => (pads[axis], pads[rank + axis]),
        };
        // The extra window of `ceil_mode` counts only if it starts before the padding at the end.
        let last = (low + len + high).saturating_sub(reach).next_multiple_of(stride);
        let overhang = (last + reach).saturating_sub(low + len + high);
        let is_near = reach < low + len + high + stride;
        let overhang = if rounds_up && is_near && last < low + len { overhang } else { 0 };
        Slide { size, stride, dilation, padding: (low, high), overhang }
    };
    Ok((0..rank).map(slide).collect())
}

fn sliding(slides: &[Slide]) -> Sliding {
    let each = |of: fn(&Slide) -> usize| slides.iter().map(of).collect::<Vec<_>>();
    let amounts =
        slides.iter().map(|it| (it.padding.0 as isize, (it.padding.1 + it.overhang) as isize));
    Sliding::new()
        .stride(each(|it| it.stride))
        .dilation(each(|it| it.dilation))
        .padding(Padding::Explicit(amounts.collect()))
}

pub fn convolved(step: &Step, x: &GlobalArray, filters: &GlobalArray) -> Result<GlobalArray> {
    let slides = slides(step, x, filters.shape().get(2..).unwrap_or_default())?;
    conv(x, filters, &sliding(&slides), step.get_or("group", 1usize)?)
}

fn with_bias(step: &Step, y: GlobalArray) -> Outputs {
    one(step.optional(2)?.iter().try_fold(y, |y, bias| &y + bias.along(1, y.ndim())?))
}

fn convolve(step: &Step) -> Outputs {
    with_bias(step, convolved(step, &step.input(0)?, &step.input(1)?)?)
}

impl Slide {
    /// The length that `count` windows cover.
    fn covered(&self, count: usize) -> isize {
        (count as isize - 1)
            .saturating_mul(self.stride as isize)
            .saturating_add(((self.size - 1) * self.dilation + 1) as isize)
    }
}

fn spread(step: &Step) -> Outputs {
    let (x, filters) = (step.input(0)?, step.input(1)?);
    let slides = slides(step, &x, filters.shape().get(2..).unwrap_or_default())?;
    let extra: Vec<usize> = step.get_or("output_padding", vec![0; slides.len()])?;
    let (mode, wanted) =
        (step.get_or::<String>("auto_pad", "")?, step.get::<Vec<usize>>("output_shape")?);
    let wanted = wanted.as_ref().map(|it| &it[it.len().saturating_sub(slides.len())..]);
    ensure!(
        extra.len() == slides.len()
            && wanted.is_none_or(|it| it.len() == slides.len())
            && extra.iter().chain(wanted.unwrap_or_default()).all(|&it| it < 1 << 31),
        Shape,
        "its output_padding or output_shape doesn't suit {}",
        x.aval()
    );
    let cut = |(axis, slide): (usize, &Slide)| {
        let len = x.shape()[axis + 2];
        let Some(new) =
            wanted.map(|it| it[axis]).or(mode.starts_with("SAME").then(|| len * slide.stride))
        else {
            return (slide.padding.0 as isize, slide.padding.1 as isize);
        };
        let excess = slide.covered(len) + extra[axis] as isize - new as isize;
        let before = if mode == "SAME_UPPER" { excess / 2 } else { excess - excess / 2 }.max(0);
        (before, excess - before)
    };
    let sliding =
        sliding(&slides).padding(Padding::Explicit(slides.iter().enumerate().map(cut).collect()));
    with_bias(step, conv_transpose(&x, &filters, &sliding, step.get_or("group", 1usize)?, &extra)?)
}

fn norm(step: &Step) -> Outputs {
    let (x, sizes) = (step.input(0)?, step.required::<Vec<usize>>("kernel_shape")?);
    let (slides, order) = (slides(step, &x, &sizes)?, step.get_or::<usize>("p", 2usize)? as f64);
    let count = sizes.iter().map(|&it| it as f64).product::<f64>();
    let means = avg_pool(&widened(&x)?.abs()?.power(order)?, sizes, &sliding(&slides), true)?;
    one((means * count)?.power(order.recip())?.astype(x.dtype()))
}

fn unpool(step: &Step) -> Outputs {
    let x = step.input(0)?;
    let slides = slides(step, &x, &step.required::<Vec<usize>>("kernel_shape")?)?;
    let own = slides
        .iter()
        .zip(&x.shape()[2..])
        .map(|(it, &len)| (it.covered(len) - (it.padding.0 + it.padding.1) as isize) as i64);
    let whole = x.shape()[..2].iter().map(|&it| it as i64).chain(own).collect();
    let zeros = GlobalArray::full(
        step.device(),
        lengths(&step.ints(2, "output_shape")?.unwrap_or(whole))?,
        0,
        x.dtype(),
    )?;
    one(zeros.ravel()?.at(&step.input(1)?.ravel()?).set(x.ravel()?)?.reshape(zeros.shape()))
}

/// Adds each column to its window of the image, as a transposed convolution by the identity does.
fn fold(step: &Step) -> Outputs {
    let (columns, image) = (step.input(0)?, lengths(&step.required_ints(1, "image_shape")?)?);
    let sizes = lengths(&step.required_ints(2, "block_shape")?)?;
    check_rank(&columns, 3..=3)?;
    let blank = GlobalArray::full(step.device(), [], 0, columns.dtype())?
        .broadcast_to([&[1, 1], &image[..]].concat())?;
    let slides = slides(step, &blank, &sizes)?;
    let room = slides.iter().zip(&image).map(|(it, len)| {
        (len + it.padding.0 + it.padding.1).saturating_sub(it.covered(1) as usize)
    });
    let (counts, extra): (Vec<_>, Vec<_>) =
        room.zip(&slides).map(|(room, it)| (room / it.stride + 1, room % it.stride)).unzip();
    let taps = sizes.iter().copied().fold(1, usize::saturating_mul);
    let (batch, channels) = (columns.shape()[0], columns.shape()[1] / taps);
    let x = columns.reshape([&[batch * channels, taps], &counts[..]].concat())?;
    let filters = GlobalArray::eye(step.device(), [taps; 2], 0, x.dtype())?
        .reshape([&[taps, 1], &sizes[..]].concat())?;
    one(conv_transpose(&x, &filters, &sliding(&slides), 1, extra)?
        .reshape([&[batch, channels], &image[..]].concat()))
}

fn average(step: &Step) -> Outputs {
    let (mut x, sizes) = (step.input(0)?, step.required::<Vec<usize>>("kernel_shape")?);
    let mut slides = slides(step, &x, &sizes)?;
    let counts_padding = step.flag("count_include_pad", false)?;
    // ONNX's own cases count the overhang of a dilated window as padding. PyTorch, whose windows
    // are never dilated, and ONNX Runtime leave it out.
    let overhang_counts = counts_padding && slides.iter().any(|slide| slide.dilation > 1);
    let overhangs = !overhang_counts && slides.iter().any(|slide| slide.overhang > 0);
    if counts_padding && overhangs {
        let widths = slides.iter_mut().map(|slide| std::mem::take(&mut slide.padding));
        x = x.pad([(0, 0); 2].into_iter().chain(widths).collect::<Vec<_>>(), 0)?;
    }
    let unpadded = slides.iter().all(|slide| slide.padding == (0, 0));
    one(avg_pool(&x, sizes, &sliding(&slides), (counts_padding || unpadded) && !overhangs))
}

fn maximum(step: &Step) -> Outputs {
    let (x, sizes) = (step.input(0)?, step.required::<Vec<usize>>("kernel_shape")?);
    let slides = slides(step, &x, &sizes)?;
    let greatest = max_pool(&x, sizes, &sliding(&slides))?;
    let positions = step.wants_output(1).then(|| positions_of(step, &greatest, &x, &slides));
    [Ok(greatest)].into_iter().chain(positions).collect()
}

/// Where in the flattened `x` each window first has its maximum.
fn positions_of(
    step: &Step,
    greatest: &GlobalArray,
    x: &GlobalArray,
    slides: &[Slide],
) -> Result<GlobalArray> {
    let sizes: Vec<_> = slides.iter().map(|slide| slide.size).collect();
    ensure!(
        sizes.iter().copied().fold(1, usize::saturating_mul) <= MAX_SEARCHED,
        Limit,
        "Indices needs a window of at most {MAX_SEARCHED} elements, not {}",
        Tuple(&sizes)
    );
    let mut order: Vec<_> = (0..x.ndim()).collect();
    if step.flag("storage_order", false)? {
        order[2..].reverse();
    }
    let numbers = GlobalArray::arange(step.device(), x.size(), DType::I64)?;
    let numbers =
        numbers.reshape(order.iter().map(|&axis| x.shape()[axis]))?.transpose(signed(&order))?;
    let widths = slides.iter().map(|slide| (slide.padding.0, slide.padding.1 + slide.overhang));
    let widths: Vec<_> = [(0, 0); 2].into_iter().chain(widths).collect();
    let (values, numbers) = (x.pad(&widths, 0)?, numbers.pad(&widths, -1)?);

    let mut found = GlobalArray::full(step.device(), greatest.shape(), -1, DType::I64)?;
    for tap in ndarray::indices(sizes) {
        let keys = slides.iter().enumerate().map(|(axis, slide)| {
            let (first, count) = (tap[axis] * slide.dilation, greatest.shape()[axis + 2]);
            Slice::from(first..first + count * slide.stride).step_by(slide.stride as isize).into()
        });
        let keys: Vec<SliceInfoElem> = [(..).into(); 2].into_iter().chain(keys).collect();
        let is_first =
            (map(Op::Eq, (values.slice(&keys)?, greatest))? & map(Op::Lt, (&found, 0))?)?;
        found = is_first.select(numbers.slice(&keys)?, found)?;
    }
    Ok(found)
}

fn global(step: &Step, pool: fn(&GlobalArray, Keep<Vec<isize>>) -> Result<GlobalArray>) -> Outputs {
    let x = step.input(0)?;
    one(pool(&x, Keep((2..x.ndim() as isize).collect())))
}
