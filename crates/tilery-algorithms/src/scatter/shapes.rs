//! Checks the operands of a scatter, and brings every form of it to one plain form.
//!
//! The scatter's axis comes first. The axes along which the index varies follow as one *batch*
//! axis, and those along which it repeats as one axis of *columns*.

use tilery_global::GlobalArray;
use tilery_tensor::{
    DType, Number, Result, Tensor, TensorType, Tuple, cast_slice, ensure, error, with_element,
};

use super::address::{IndexShape, NOWHERE};
use super::plan::Axes;
use super::{OutOfRange, Scatter};
use crate::blocks::corner;

/// Rows and cells are counted in 32 bits, with a few values to spare.
const MOST: usize = NOWHERE as usize - 2;

pub(super) struct Shapes {
    pub index: IndexShape,
    axis: usize,
    /// The index's shape with the source's rank, before it is broadcast.
    aligned: Vec<usize>,
    /// The corner of the source that is used.
    used: Vec<usize>,
}

impl Shapes {
    pub fn new(src: &TensorType, index: &TensorType, options: &Scatter) -> Result<Self> {
        let (rank, groups) = (src.ndim(), options.group_size);
        ensure!(src.dtype().is_integer() || src.dtype().is_float(), Type,
            "src is {src}, which holds no numbers"; "convert it to an integer or float dtype");
        ensure!(index.dtype().is_integer(), Type, "the index is {index}"; "use an integer dtype");
        let axis = options.axis.checked_add(if options.axis < 0 { rank as isize } else { 0 });
        let axis = axis.filter(|axis| (0..rank as isize).contains(axis)).ok_or_else(|| {
            error!(Shape, "src is {src}, which has no axis {}", options.axis; "it has {rank} axes")
        })? as usize;

        ensure!(groups > 0, Argument, "group_size is 0"; "use 1 for a scatter without groups");
        if groups > 1 {
            ensure!(axis != 0, Shape, "axis 0 holds the {groups} groups, so it can't be scattered";
                "`axis` counts the group axis");
            check_groups("src", src, groups)?;
            check_groups("the index", index, groups)?;
        }

        let leading = usize::from(groups > 1);
        let (mut aligned, mut along) = (index.shape().to_vec(), axis);
        let used = if options.broadcast_index {
            if index.ndim() == leading + 1 {
                aligned.splice(leading..leading, vec![1; axis - leading]);
                along = leading;
            }
            aligned.resize(rank.max(aligned.len()), 1);
            let repeats =
                aligned.iter().zip(src.shape()).all(|(&len, &full)| len == 1 || len == full);
            ensure!(aligned.len() == rank && repeats, Shape,
                "the index, {index}, taken as shape {}, doesn't broadcast to src, {src}", Tuple(&aligned);
                "each axis must have src's length or 1; without broadcast_index it may be shorter");
            src.shape().to_vec()
        } else {
            ensure!(index.ndim() == rank && fits(index.shape(), src.shape(), None), Shape,
                "the index, {index}, is not a corner of src, {src}";
                "without broadcast_index it has src's rank, and is no longer on any axis");
            aligned.clone()
        };
        Ok(Self { index: IndexShape { shape: index.shape().to_vec(), along }, axis, aligned, used })
    }

    /// Fails unless `initial` can be the output.
    pub fn check_initial(
        &self,
        initial: &TensorType,
        src: &TensorType,
        options: &Scatter,
    ) -> Result<()> {
        check_dtype("initial", initial, src)?;
        ensure!(initial.ndim() == src.ndim() && fits(&self.used, initial.shape(), Some(self.axis)), Shape,
            "initial, {initial}, can't hold a scatter of shape {} along axis {}", Tuple(&self.used), self.axis;
            "it has src's rank, and is at least as long as the index on the other axes");
        if options.group_size > 1 {
            check_groups("initial", initial, options.group_size)?;
        }
        let slots = initial.shape()[self.axis];
        ensure!(options.axis_size.is_none_or(|size| size == slots), Shape,
            "axis_size is {}, but initial, {initial}, has {slots} entries on axis {}",
            options.axis_size.unwrap_or(0), self.axis;
            "leave axis_size out");
        Ok(())
    }

    /// The length of the scatter's axis in an array of the output's rank.
    pub fn slots_of(&self, output: &TensorType) -> usize {
        output.shape().get(self.axis).copied().unwrap_or(0)
    }

    /// One more than the largest index that any output could take.
    pub fn slots_needed(&self, index: &Tensor, options: &Scatter) -> Result<usize> {
        let mut slots = 0;
        with_element!(index.dtype(), T => {
            for (place, &value) in cast_slice::<T>(index.as_bytes()).iter().enumerate() {
                let value = Number::from(value).to_integer().unwrap_or(-1);
                if (0..MOST as i128).contains(&value) {
                    slots = slots.max(value as usize + 1);
                } else if options.out_of_range == OutOfRange::Error {
                    let flat = IndexShape { along: usize::MAX, ..self.index.clone() };
                    return Err(flat.refuse(value, 0, place, format_args!("at most {MOST}")));
                }
            }
        });
        Ok(slots)
    }

    /// The shape of the source's corner, or the output's, with `len` entries on the scatter's axis.
    pub fn with_axis(&self, len: usize) -> Vec<usize> {
        let mut shape = self.used.clone();
        shape[self.axis] = len;
        shape
    }

    /// The sizes of the plain form. Fails if they are beyond the limits.
    pub fn sizes(&self, slots: usize) -> Result<Axes> {
        let sizes @ Axes { rows, batch, .. } = self.plain_sizes(slots);
        ensure!(rows <= MOST && slots.saturating_mul(batch.max(1)) <= MOST, Limit,
            "it scatters {rows} rows into {slots} slots, {batch} times over, and the limit on the \
             rows and on all the slots is {MOST}";
            "scatter it in parts");
        TensorType::new(DType::U8, self.with_axis(slots))?;
        Ok(sizes)
    }

    fn plain_sizes(&self, slots: usize) -> Axes {
        let size = |repeats| self.other_axes(repeats).map(|axis| self.used[axis]).product();
        Axes { slots, rows: self.used[self.axis], batch: size(false), columns: size(true) }
    }

    fn other_axes(&self, repeats: bool) -> impl Iterator<Item = usize> {
        (0..self.used.len())
            .filter(move |&axis| axis != self.axis && (self.aligned[axis] == 1) == repeats)
    }

    fn order(&self) -> Vec<usize> {
        [self.axis].into_iter().chain(self.other_axes(false)).chain(self.other_axes(true)).collect()
    }

    /// The corner of `array` that takes part, as `(len, batch, columns)`.
    pub fn plain(&self, array: &GlobalArray, len: usize) -> Result<GlobalArray> {
        let Axes { batch, columns, .. } = self.plain_sizes(len);
        corner(array, &self.with_axis(len))?
            .transpose(signed(self.order()))?
            .reshape([len, batch, columns])
    }

    /// The index as `(rows, batch)`.
    pub fn plain_index(&self, index: &GlobalArray) -> Result<GlobalArray> {
        let Axes { rows, batch, .. } = self.plain_sizes(0);
        let in_order = index.reshape(&self.aligned)?.transpose(signed(self.order()))?;
        in_order.reshape([self.aligned[self.axis], batch])?.broadcast_to([rows, batch])
    }

    /// Undoes [`plain`](Self::plain), which leaves the corner.
    pub fn restored(&self, plain: &GlobalArray) -> Result<GlobalArray> {
        let (order, shape) = (self.order(), self.with_axis(plain.shape()[0]));
        let mut inverse = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &axis)| inverse[axis] = place);
        plain.reshape(order.iter().map(|&axis| shape[axis]))?.transpose(signed(inverse))
    }
}

fn signed(axes: Vec<usize>) -> Vec<isize> {
    axes.into_iter().map(|axis| axis as isize).collect()
}

fn fits(inner: &[usize], outer: &[usize], except: Option<usize>) -> bool {
    let lengths = inner.iter().zip(outer).enumerate();
    lengths.filter(|&(axis, _)| Some(axis) != except).all(|(_, (inner, outer))| inner <= outer)
}

fn check_groups(name: &str, operand: &TensorType, groups: usize) -> Result<()> {
    ensure!(operand.shape().first() == Some(&groups), Shape,
        "{name} is {operand}, but group_size is {groups}";
        "every operand has a leading axis with one entry for each group");
    Ok(())
}

pub(super) fn check_dtype(name: &str, operand: &TensorType, src: &TensorType) -> Result<()> {
    ensure!(operand.dtype() == src.dtype(), Type, "{name} is {operand}, but src is {src}";
        "dtypes are never promoted: convert one with astype");
    Ok(())
}
