//! Concatenation and padding, each of which is one exchange.

use tilery_runtime::library;
use tilery_tensor::{Number, Result, TensorType, ensure, error};

use crate::GlobalArray;
use crate::axes::one_axis;
use crate::fetch::fetch;
use crate::plan::{Job, Read};

impl GlobalArray {
    /// Joins arrays along `axis`. Fails if there are none, or if they differ in anything else.
    #[track_caller]
    pub fn concatenate<'a>(
        arrays: impl IntoIterator<Item = &'a Self>,
        axis: isize,
    ) -> Result<Self> {
        library("concatenate", || {
            let arrays: Vec<_> = arrays.into_iter().collect();
            let first = arrays.first();
            let first = first
                .ok_or_else(|| error!(Argument, "there are no arrays"; "give at least one"))?;
            let axis = one_axis(axis, first.shape())?;
            let mut shape = first.shape().to_vec();
            shape[axis] = 0;
            let mut parts = Vec::new();
            for (position, array) in arrays.iter().enumerate() {
                ensure!(array.dtype() == first.dtype(), Type,
                    "array {position} holds {}, but array 0 holds {}", array.dtype(), first.dtype();
                    "dtypes are never promoted: convert one with astype");
                let agrees = |it: usize| it == axis || array.shape()[it] == shape[it];
                ensure!(array.ndim() == first.ndim() && (0..shape.len()).all(agrees), Shape,
                    "array {position} is {}, but array 0 is {}", array.aval(), first.aval();
                    "the shapes may differ only along axis {axis}");
                let corner = (0..shape.len()).map(|it| if it == axis { shape[axis] } else { 0 });
                parts.push((*array, corner.collect()));
                shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
            }
            paste(&parts, &shape, Number::Int(0))
        })
    }

    /// Adds `value` before and after each axis, as often as its entry of `widths` says.
    ///
    /// Fails unless there is one entry for each axis, or if `value` doesn't fit the dtype.
    #[track_caller]
    pub fn pad(
        &self,
        widths: impl AsRef<[(usize, usize)]>,
        value: impl Into<Number>,
    ) -> Result<Self> {
        library("pad", || {
            let widths = widths.as_ref();
            ensure!(widths.len() == self.ndim(), Shape,
                "there are widths for {} axes, but the array is {}", widths.len(), self.aval();
                "give (before, after) for each axis");
            let grown = self.shape().iter().zip(widths);
            let grown = grown
                .map(|(len, &(before, after))| len.saturating_add(before).saturating_add(after));
            let corner = widths.iter().map(|&(before, _)| before).collect();
            paste(&[(self, corner)], &grown.collect::<Vec<_>>(), value.into())
        })
    }
}

/// An array of `shape` with each part at its corner, and `fill` elsewhere.
fn paste(
    parts: &[(&GlobalArray, Vec<usize>)],
    shape: &[usize],
    fill: Number,
) -> Result<GlobalArray> {
    let (device, dtype) = (parts[0].0.device(), parts[0].0.dtype());
    TensorType::new(dtype, shape)?;
    let reads = parts.iter().map(|(array, corner)| {
        let mut read = Read::whole(array);
        let walks = read.walks.iter_mut().flatten();
        walks.zip(corner).for_each(|(walk, &at)| walk.start = -(at as i64));
        read
    });
    let reads: Vec<_> = reads.collect();

    // The parts share one block, so the largest stands for them all in the plan.
    let largest = reads.iter().max_by_key(|read| (read.array.form.wishes.given, read.array.size()));
    let job = Job {
        device,
        lens: shape.into(),
        reads: Vec::from_iter(largest.cloned()),
        dtype,
        fold: None,
        work: None,
    };
    let site = job.plan()?;
    let windows = reads.iter().map(|read| (&read.array, read.windows(site.block()).collect()));
    let blocks = fetch(&windows.collect::<Vec<_>>(), site.layout(), Some(fill))?;
    Ok(site.result(&blocks)?.padded_with(fill))
}
