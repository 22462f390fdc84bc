//! Convolution and pooling, on global arrays whose axes are batch, channel and then space.
//!
//! Each tile fetches the window that its block of the result needs, halo and padding included.

use tilery_collectives::Reduction;
use tilery_ir::op::{Op, Padding, WindowAxis};
use tilery_runtime::library;
use tilery_tensor::{Result, Shape, TensorType, Tuple, ensure};

use super::accumulator;
use crate::plan::{Block, Fold, Job, Read, Walk};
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
        let each =
            |list: &[usize]| if let [all] = list { vec![*all; space.ndim()] } else { list.into() };
        ensure!(each(size).len() == space.ndim(), Shape,
            "a window of {} doesn't suit {}", Tuple(size), x.aval();
            "give one length for each axis after the batch and the channel");
        let padding = match &self.padding {
            Padding::Explicit(amounts) if amounts.len() == 1 => {
                Padding::Explicit(amounts.repeat(space.ndim()))
            }
            padding => padding.clone(),
        };
        let op = Op::ReduceWindowMax {
            window_dimensions: each(size),
            window_strides: Some(each(self.stride.as_deref().unwrap_or(usual_stride))),
            padding,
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
        let (device, dtype, filters) = (x.device(), x.dtype(), filters.into_global(x.device())?);
        ensure!(filters.ndim() == x.ndim(), Shape,
            "{} can't be convolved with {}", x.aval(), filters.aval();
            "give both the same number of spatial axes");
        ensure!(filters.dtype() == dtype, Type,
            "the operands {} and {} have different dtypes", x.aval(), filters.aval();
            "dtypes are never promoted: convert one with astype");
        let size = filters.shape().get(2..).unwrap_or_default();
        let window = sliding.over(x, size, &[1])?;
        let [batch, channels, outputs, inputs] =
            [x.shape()[0], x.shape()[1], filters.shape()[0], filters.shape()[1]];
        let divides = groups > 0 && outputs % groups == 0;
        ensure!(divides && inputs.checked_mul(groups) == Some(channels), Shape,
            "{} has {channels} channels, which don't suit {groups} groups of the filters {}",
            x.aval(), filters.aval();
            "the groups must divide the output channels, and each reads {inputs} input channels");

        // The loops run over the batch, the groups, a group's outputs, space, and a group's inputs.
        let space: Vec<_> = window.iter().map(|axis| axis.output).collect();
        let shape = TensorType::new(dtype, [&[batch, outputs], &space[..]].concat())?;
        let lens = [&[batch, groups, outputs / groups], &space[..], &[inputs]].concat();
        let folded = Some(lens.len() - 1);
        let image = x.reshaped(&[&[batch, groups, inputs], &x.shape()[2..]].concat())?;
        let mut image = Read::new(&image, [Some(0), Some(1), folded]).filled(0);
        image.walks.extend(walks(&window, 3));
        let filters = filters.reshaped(&[&[groups, outputs / groups, inputs], size].concat())?;
        let loops = [Some(1), Some(2), folded].into_iter().chain(size.iter().map(|_| None));

        let op = |groups: usize, result| Op::ConvGeneralDilated {
            window_strides: window.iter().map(|axis| axis.stride).collect(),
            padding: Padding::Valid,
            lhs_dilation: None,
            rhs_dilation: Some(window.iter().map(|axis| axis.window_dilation).collect()),
            dimension_numbers: None,
            feature_group_count: groups,
            batch_group_count: 1,
            preferred_element_type: Some(result),
        };
        let work = |block: &Block| {
            let filters = &block.operands[1];
            let ungrouped =
                TensorType::new(dtype, merged(filters.shape(), 0)).expect("it is no larger");
            let operands = &[block.operands[0].clone(), ungrouped];
            Block { operands, ..*block }.op(&op(filters.shape()[0], dtype))
        };
        let partial = accumulator(dtype);
        let fold = Some(Fold { loops: 1, op: Reduction::Sum, partial, streams: true });
        let reads = vec![image, Read::new(&filters, loops).filled(0)];
        let result =
            Job { device, lens, reads, dtype, fold, work: Some(&work) }.run(|site, blocks| {
                let image = blocks[0].tile_reshape(merged(blocks[0].tile_shape(), 1))?;
                let filters = blocks[1].tile_reshape(merged(blocks[1].tile_shape(), 0))?;
                let result = if site.is_partial() { partial } else { dtype };
                device.tile_map(op(site.block()[1], result), [image, filters])
            });
        result?.reshaped(shape.shape())
    })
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
    library("max_pool", || pool(x, Reduction::Max, &sliding.over(x, size, size)?))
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
        let sums = pool(&x.astype(wide)?, Reduction::Sum, &window)?;
        let means = if count_padding || sliding.padding == Padding::Valid {
            sums / window.iter().map(|axis| axis.size).product::<usize>()
        } else {
            let ones = GlobalArray::full(x.device(), [&[1, 1], &x.shape()[2..]].concat(), 1, wide)?;
            sums / pool(&ones, Reduction::Sum, &window)?
        };
        means?.astype(x.dtype())
    })
}

fn pool(x: &GlobalArray, op: Reduction, window: &[WindowAxis]) -> Result<GlobalArray> {
    let list =
        |of: fn(&WindowAxis) -> usize| [1, 1].into_iter().chain(window.iter().map(of)).collect();
    let (window_dimensions, window_strides, window_dilation) =
        (list(|it| it.size), Some(list(|it| it.stride)), Some(list(|it| it.window_dilation)));
    let (padding, base_dilation) = (Padding::Valid, None);
    let local = match op {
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
    let mut read = Read::new(x, [Some(0), Some(1)]).filled(op.identity(x.dtype()));
    read.walks.extend(walks(window, 2));
    let lens: Vec<_> =
        x.shape()[..2].iter().copied().chain(window.iter().map(|it| it.output)).collect();
    let (device, dtype) = (x.device(), TensorType::new(x.dtype(), &lens)?.dtype());
    let job =
        Job { device, lens, reads: vec![read], dtype, fold: None, work: Some(&|it| it.op(&local)) };
    job.run(|_, blocks| device.tile_map(local.clone(), blocks))
}

/// How the loops from `first` on move along the spatial axes.
fn walks(window: &[WindowAxis], first: usize) -> impl Iterator<Item = Option<Walk>> {
    window.iter().zip(first..).map(|(axis, along)| {
        let reach = (axis.size - 1) * axis.window_dilation + 1;
        Some(Walk { along, start: -axis.low as i64, stride: axis.stride, reach })
    })
}

/// `shape` with `axis` and the next as one.
fn merged(shape: &[usize], axis: usize) -> Shape {
    let mut shape = Shape::from(shape);
    let next = shape.remove(axis + 1);
    shape[axis] *= next;
    shape
}
