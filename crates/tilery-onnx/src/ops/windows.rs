//! Convolution and pooling.

use ndarray::{Slice, SliceInfoElem};
use tilery_global::nn::{Sliding, avg_pool, conv, max_pool};
use tilery_global::{GlobalArray, Keep};
use tilery_ir::op::{Op, Padding};
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::arrays::{check_rank, map, signed};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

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
    check_rank(x, 3..=5)?;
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
        let overhang = if rounds_up && last < low + len { overhang } else { 0 };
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

fn convolve(step: &Step) -> Outputs {
    let (x, filters) = (step.input(0)?, step.input(1)?);
    let slides = slides(step, &x, filters.shape().get(2..).unwrap_or_default())?;
    let y = conv(&x, &filters, &sliding(&slides), step.get_or("group", 1usize)?)?;
    match step.optional(2)? {
        Some(bias) => one(&y + bias.along(1, y.ndim())?),
        None => Ok(vec![y]),
    }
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
