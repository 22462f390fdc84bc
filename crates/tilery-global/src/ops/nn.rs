//! Layers of neural networks. Those with windows take arrays whose axes are batch, channel and then
//! space.

use tilery_collectives::Reduction;
use tilery_ir::global::GlobalOp;
use tilery_ir::op::{Op, Padding, WindowAxis};
use tilery_runtime::library;
use tilery_tensor::{Result, TensorType, Tuple, ensure};

pub use super::neural::{Gelu, gelu, layer_norm, log_softmax, logsumexp, softmax, top_k};
use super::product::check_dtypes;
use crate::axes::signed;
use crate::lower::accumulator;
use crate::{GlobalArray, IntoGlobal};

/// How a window slides. A list has one entry for each spatial axis, or one for them all.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sliding {
    stride: Option<Vec<usize>>,
    padding: Padding,
    dilation: Vec<usize>,
}

impl Default for Sliding {
    fn default() -> Self {
        Self::new()
    }
}

impl Sliding {
    /// No padding and no dilation. A convolution's stride is 1, and a pool's is its window.
    pub fn new() -> Self {
        Self { stride: None, padding: Padding::Valid, dilation: vec![1] }
    }

    /// Sets the distance between the window's places.
    pub fn stride(self, stride: impl Into<Vec<usize>>) -> Self {
        Self { stride: Some(stride.into()), ..self }
    }

    /// Sets what is added to the ends of each spatial axis.
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding, ..self }
    }

    /// Sets the distance between the window's elements.
    pub fn dilation(self, dilation: impl Into<Vec<usize>>) -> Self {
        Self { dilation: dilation.into(), ..self }
    }

    /// The padding, for `count` spatial axes.
    fn amounts(&self, count: usize) -> Padding {
        match &self.padding {
            Padding::Explicit(amounts) => Padding::Explicit(each_axis(amounts, count)),
            padding => padding.clone(),
        }
    }

    /// How a window of `size` slides over the spatial axes of `x`.
    fn over(
        &self,
        x: &GlobalArray,
        size: &[usize],
        usual_stride: &[usize],
    ) -> Result<Vec<WindowAxis>> {
        ensure!((3..=5).contains(&x.ndim()), Shape, "the input is {}", x.aval();
            "give it a batch axis, a channel axis and 1 to 3 spatial axes");
        let space = TensorType::new(x.dtype(), &x.shape()[2..])?;
        let each = |list: &[usize]| each_axis(list, space.ndim());
        ensure!(each(size).len() == space.ndim(), Shape,
            "a window of {} doesn't suit {}", Tuple(size), x.aval();
            "give one length for each axis after the batch and the channel");
        let op = Op::ReduceWindowMax {
            window_dimensions: each(size),
            window_strides: Some(each(self.stride.as_deref().unwrap_or(usual_stride))),
            padding: self.amounts(space.ndim()),
            base_dilation: None,
            window_dilation: Some(each(&self.dilation)),
        };
        op.window(&[space])
    }
}

/// The cross-correlation of `x` with `filters`, whose axes are output channel, input channel and
/// space.
///
/// Each of `groups` blocks of output channels reads its own block of input channels. Fails if the
/// shapes, the dtypes or the options don't suit each other.
#[track_caller]
pub fn conv(
    x: &GlobalArray,
    filters: impl IntoGlobal,
    sliding: &Sliding,
    groups: usize,
) -> Result<GlobalArray> {
    library("conv", || {
        let filters = filters.into_global(x.device())?;
        check_filters(x, &filters)?;
        let size = filters.shape().get(2..).unwrap_or_default();
        let window = sliding.over(x, size, &[1])?;
        let [channels, outputs, inputs] = [x.shape()[1], filters.shape()[0], filters.shape()[1]];
        let divides = groups > 0 && outputs % groups == 0;
        ensure!(divides && inputs.checked_mul(groups) == Some(channels), Shape,
            "{} has {channels} channels, which don't suit {groups} groups of the filters {}",
            x.aval(), filters.aval();
            "the groups must divide the output channels, and each reads {inputs} input channels");

        let op = Op::ConvGeneralDilated {
            window_strides: window.iter().map(|axis| axis.stride).collect(),
            padding: sliding.amounts(window.len()),
            lhs_dilation: None,
            rhs_dilation: Some(window.iter().map(|axis| axis.window_dilation).collect()),
            dimension_numbers: None,
            feature_group_count: groups,
            batch_group_count: 1,
            preferred_element_type: None,
        };
        x.apply(GlobalOp::Op(op), &[&filters])
    })
}

/// The transpose of [`conv`], which spreads each element of `x` over a window of the result. The
/// axes of `filters` are input channel, output channel and space, as in PyTorch and ONNX.
///
/// The padding is cut off the result, and `output_padding` is then added to the end of each spatial
/// axis. "Same" padding makes an axis `stride` times as long. Fails as `conv` does.
#[track_caller]
pub fn conv_transpose(
    x: &GlobalArray,
    filters: impl IntoGlobal,
    sliding: &Sliding,
    groups: usize,
    output_padding: impl AsRef<[usize]>,
) -> Result<GlobalArray> {
    library("conv_transpose", || {
        let filters = filters.into_global(x.device())?;
        check_filters(x, &filters)?;
        let size = filters.shape().get(2..).unwrap_or_default();
        let window = sliding.over(x, size, &[1])?;
        let (inputs, outputs) = (filters.shape()[0], filters.shape()[1]);
        ensure!(groups > 0 && inputs % groups == 0 && inputs == x.shape()[1], Shape,
            "{} doesn't suit {groups} groups of the filters {}", x.aval(), filters.aval();
            "the filters' first axis has the input channels, which the groups must divide");
        let extra = each_axis(output_padding.as_ref(), window.len());
        ensure!(extra.len() == window.len(), Shape,
            "an output padding of {} doesn't suit {}", Tuple(&extra), x.aval();
            "give one amount for each spatial axis");

        let grouped = filters.reshaped(&[&[groups, inputs / groups, outputs], size].concat())?;
        let shape = [&[groups * outputs, inputs / groups], size].concat();
        let filters = grouped.swapaxes(1, 2)?.reshaped(&shape)?.flip(signed(2..x.ndim()))?;
        let holes = [0, 0].into_iter().chain(window.iter().map(|axis| axis.stride - 1));
        let spread = x.pad_interior(holes.collect::<Vec<_>>(), 0)?;
        let padding = sliding.amounts(window.len());
        let amounts = window.iter().zip(extra).enumerate().map(|(position, (axis, extra))| {
            let overhang = ((axis.size - 1) * axis.window_dilation) as isize;
            let excess = overhang + 1 - axis.stride as isize + extra as isize;
            let (before, after) = match &padding {
                Padding::Explicit(amounts) => amounts[position],
                Padding::Same => (excess.div_euclid(2), excess - excess.div_euclid(2)),
                Padding::SameLower => (excess - excess.div_euclid(2), excess.div_euclid(2)),
                _ => (0, 0),
            };
            (
                overhang.saturating_sub(before),
                overhang.saturating_sub(after).saturating_add(extra as isize),
            )
        });
        let padding = Padding::Explicit(amounts.collect());
        conv(&spread, &filters, &Sliding { stride: None, padding, ..sliding.clone() }, groups)
    })
}

fn check_filters(x: &GlobalArray, filters: &GlobalArray) -> Result<()> {
    ensure!(filters.ndim() == x.ndim(), Shape,
        "{} can't be convolved with {}", x.aval(), filters.aval();
        "give both the same number of spatial axes");
    check_dtypes(x, filters)
}

/// The greatest element of each window. Padding takes no part.
///
/// Fails if the window or the options don't suit the shape.
#[track_caller]
pub fn max_pool(
    x: &GlobalArray,
    window: impl AsRef<[usize]>,
    sliding: &Sliding,
) -> Result<GlobalArray> {
    let size = window.as_ref();
    library("max_pool", || pool(x, Reduction::Max, &sliding.over(x, size, size)?, sliding))
}

/// The mean of each window of floats. With `count_padding`, padding counts as zeros.
///
/// Fails as [`max_pool`] does, and for other dtypes.
#[track_caller]
pub fn avg_pool(
    x: &GlobalArray,
    window: impl AsRef<[usize]>,
    sliding: &Sliding,
    count_padding: bool,
) -> Result<GlobalArray> {
    library("avg_pool", || {
        ensure!(x.dtype().is_float(), Type, "the input is {}", x.aval();
            "convert it to floats with astype");
        let (window, wide) =
            (sliding.over(x, window.as_ref(), window.as_ref())?, accumulator(x.dtype()));
        let sums = pool(&x.astype(wide)?, Reduction::Sum, &window, sliding)?;
        let means = if count_padding || sliding.padding == Padding::Valid {
            sums / window.iter().map(|axis| axis.size).product::<usize>()
        } else {
            let ones = GlobalArray::full(x.device(), [&[1, 1], &x.shape()[2..]].concat(), 1, wide)?;
            sums / pool(&ones, Reduction::Sum, &window, sliding)?
        };
        means?.astype(x.dtype())
    })
}

fn pool(
    x: &GlobalArray,
    op: Reduction,
    window: &[WindowAxis],
    sliding: &Sliding,
) -> Result<GlobalArray> {
    let list =
        |of: fn(&WindowAxis) -> usize| [1, 1].into_iter().chain(window.iter().map(of)).collect();
    let (window_dimensions, window_strides, window_dilation) =
        (list(|it| it.size), Some(list(|it| it.stride)), Some(list(|it| it.window_dilation)));
    let padding = match sliding.amounts(window.len()) {
        Padding::Explicit(amounts) => Padding::Explicit([vec![(0, 0); 2], amounts].concat()),
        padding => padding,
    };
    let base_dilation = None;
    let op = match op {
        Reduction::Max => Op::ReduceWindowMax {
            window_dimensions,
            window_strides,
            padding,
            base_dilation,
            window_dilation,
        },
        _ => Op::ReduceWindowSum {
            window_dimensions,
            window_strides,
            padding,
            base_dilation,
            window_dilation,
        },
    };
    x.apply(GlobalOp::Op(op), &[])
}

/// A list with one entry for all of `count` axes, as one with an entry for each.
fn each_axis<T: Copy>(list: &[T], count: usize) -> Vec<T> {
    if let [all] = list { vec![*all; count] } else { list.into() }
}
