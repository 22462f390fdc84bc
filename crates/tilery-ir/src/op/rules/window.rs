//! Sliding windows, for pooling and convolution.

use tilery_tensor::{Result, Shape, TensorType, Tuple, ensure};

use super::layout::{amount, dilated, extent};
use super::{axes, product};
use crate::op::{Op, Padding};

/// The most elements in a pooling window, unless the shard itself has more.
const MAX_WINDOW: usize = 1 << 20;
/// The most elements that all of one shard's pooling windows may visit.
const MAX_VISITS: u64 = 1 << 32;

/// How a window slides along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WindowAxis {
    /// The operand's length.
    pub input: usize,
    /// The number of places that the window takes.
    pub output: usize,
    /// The elements in the window.
    pub size: usize,
    /// The distance between its places.
    pub stride: usize,
    /// The padding before the operand's first element.
    pub low: isize,
    /// The distance between the operand's elements.
    pub base_dilation: usize,
    /// The distance between the window's elements.
    pub window_dilation: usize,
}

impl WindowAxis {
    /// The window that leaves an axis of `len` as it is.
    pub fn still(len: usize) -> Self {
        Self {
            input: len,
            output: len,
            size: 1,
            stride: 1,
            low: 0,
            base_dilation: 1,
            window_dilation: 1,
        }
    }

    /// What to add before and after an operand with no holes, so that the last window ends with it.
    pub fn padding(&self) -> (isize, isize) {
        let last = self.output.saturating_sub(1) * self.stride;
        let reach = last + (self.size - 1) * self.window_dilation + 1;
        (self.low, reach as isize - self.input as isize - self.low)
    }
}

impl Op {
    /// The window of a pooling op on every axis, or of a convolution on each spatial axis, with
    /// its padding and defaults worked out. Other ops have none.
    ///
    /// Fails as [`result_types`](Self::result_types) does if the parameters don't suit the shapes.
    #[doc(hidden)]
    pub fn window(&self, operands: &[TensorType]) -> Result<Vec<WindowAxis>> {
        match (self, operands) {
            (
                Self::ReduceWindowSum {
                    window_dimensions: sizes,
                    window_strides: strides,
                    padding,
                    base_dilation,
                    window_dilation,
                }
                | Self::ReduceWindowMax {
                    window_dimensions: sizes,
                    window_strides: strides,
                    padding,
                    base_dilation,
                    window_dilation,
                }
                | Self::ReduceWindowMin {
                    window_dimensions: sizes,
                    window_strides: strides,
                    padding,
                    base_dilation,
                    window_dilation,
                },
                [x],
            ) => {
                axes::one_each("window_dimensions", sizes.len(), x)?;
                let steps = [
                    ("window_strides", strides.as_deref()),
                    ("base_dilation", base_dilation.as_deref()),
                    ("window_dilation", window_dilation.as_deref()),
                ];
                slide(x.shape(), sizes, steps, padding)
            }
            (
                Self::ConvGeneralDilated {
                    window_strides,
                    padding,
                    lhs_dilation,
                    rhs_dilation,
                    dimension_numbers,
                    ..
                },
                [lhs, rhs],
            ) => {
                let roles = product::conv_roles(lhs, rhs, dimension_numbers.as_ref())?;
                let is_dilated = lhs_dilation.iter().flatten().any(|&step| step != 1);
                ensure!(!is_dilated || !matches!(padding, Padding::Same | Padding::SameLower),
                    Argument, "SAME padding has no meaning with lhs_dilation";
                    "give the padding as (low, high) for each spatial axis");
                let steps = [
                    ("window_strides", Some(&window_strides[..])),
                    ("lhs_dilation", lhs_dilation.as_deref()),
                    ("rhs_dilation", rhs_dilation.as_deref()),
                ];
                let inputs = product::lengths(lhs, &roles.lhs_spec[2..]);
                slide(&inputs, &product::lengths(rhs, &roles.rhs_spec[2..]), steps, padding)
            }
            _ => Ok(Vec::new()),
        }
    }
}

/// `steps` has the strides, the base's dilation and the window's, each with its parameter's name.
fn slide(
    inputs: &[usize],
    sizes: &[usize],
    steps: [(&str, Option<&[usize]>); 3],
    padding: &Padding,
) -> Result<Vec<WindowAxis>> {
    ensure!(!sizes.contains(&0), Shape, "the window {} is empty", Tuple(sizes);
        "give it at least one element along each axis");
    let check_length = |name: &str, entries: usize| {
        ensure!(entries == inputs.len(), Shape,
            "{name} has length {entries}, but the window slides over shape {}", Tuple(inputs);
            "give one entry for each of those axes");
        Ok(())
    };
    for (name, step) in steps {
        let Some(step) = step else { continue };
        check_length(name, step.len())?;
        ensure!(!step.contains(&0), Argument, "{name} is {}", Tuple(step);
            "each entry must be at least 1");
    }
    if let Padding::Explicit(amounts) = padding {
        check_length("padding", amounts.len())?;
    }
    let along = |axis: usize| {
        let (input, size) = (inputs[axis], sizes[axis]);
        let [stride, base_dilation, window_dilation] =
            steps.map(|(_, step)| step.map_or(1, |step| step[axis]));
        let (step, reach) = (extent(stride)?, dilated(size, window_dilation)?);
        let same = ((input.div_ceil(stride) as isize - 1) * step + reach - input as isize).max(0);
        let (low, high) = match padding {
            Padding::Valid => (0, 0),
            Padding::Same => (same / 2, same - same / 2),
            Padding::SameLower => (same - same / 2, same / 2),
            Padding::Explicit(amounts) => (amount(amounts[axis].0)?, amount(amounts[axis].1)?),
        };
        let room = dilated(input, base_dilation)? + low + high - reach;
        let output = usize::try_from(room).map_or(0, |room| room / stride + 1);
        Ok(WindowAxis { input, output, size, stride, low, base_dilation, window_dilation })
    };
    (0..inputs.len()).map(along).collect()
}

pub fn pool(x: &TensorType, window: &[WindowAxis]) -> Result<TensorType> {
    TensorType::new(x.dtype(), window.iter().map(|w| w.output).collect::<Shape>())
}

/// Fails if pooling one shard is too much work.
pub fn check_work(x: &TensorType, result: &TensorType, size: u64) -> Result<()> {
    ensure!(size <= MAX_WINDOW.max(x.size()) as u64, Limit,
        "a window of {size} elements is larger than both the shard {x} and the limit of 2^20";
        "use a smaller window");
    ensure!(size.saturating_mul(result.size() as u64) <= MAX_VISITS, Limit,
        "{} windows of {size} elements are beyond the limit of 2^32 visits", result.size();
        "pool one axis at a time, or use cumsum");
    Ok(())
}
