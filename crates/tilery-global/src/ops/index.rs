//! Reading the elements that an index selects.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_runtime::library;
use tilery_tensor::{DType, Number, Result, Tuple, ensure, error, try_with_capacity};

use super::selection::{Selection, Window};
use super::{AnyTerm, Key, Keys, Terms};
use crate::axes::one_axis;
use crate::lower::{device_bytes, position_dtype};
use crate::{GlobalArray, IntoGlobal};

/// Beyond this many, a scatter finds the nonzeros sooner than a search does.
const MOST_COMPARISONS: u64 = 1 << 24;

impl GlobalArray {
    /// NumPy's `x[keys]`, such as `logits.index((&rows, &labels))` or `a.index(&i)` in a loop.
    ///
    /// Integers and ranges alone make a lazy view. A loop index moves only the slice that it picks.
    /// Fails if an index is out of range, or for a mask while the function is traced.
    #[track_caller]
    pub fn index(&self, keys: impl Keys) -> Result<Self> {
        let keys = keys.into_vec();
        library("index", || Selection::new(self, keys)?.read())
    }

    /// NumPy's `take`: the slices at `indices` along `axis`, whose place the axes of `indices`
    /// take.
    ///
    /// A negative index counts from the end. Fails if one is out of range, or isn't an integer.
    #[track_caller]
    pub fn take(&self, indices: impl IntoGlobal, axis: isize) -> Result<Self> {
        library("take", || {
            let (along, indices) =
                (one_axis(axis, self.shape())?, indices.into_global(self.device())?);
            check_indices(&indices)?;
            if indices.is_everywhere() && self.shape()[along] > 0 {
                let mut keys = vec![Key::from(..); along];
                keys.push(Key::Array(indices));
                return Selection::new(self, keys)?.read();
            }
            match self.take_constant(along, &[(&indices, self.shape()[along])])? {
                Some(taken) => Ok(taken),
                None => self.apply(GlobalOp::Op(Op::Take { axis }), &[&indices]),
            }
        })
    }

    /// NumPy's `take_along_axis`: for each index, one element of its own lane along `axis`.
    ///
    /// Fails as [`take`](Self::take) does, or unless the two have one rank and broadcast on the
    /// other axes.
    #[track_caller]
    pub fn take_along_axis(&self, indices: impl IntoGlobal, axis: isize) -> Result<Self> {
        library("take_along_axis", || {
            let indices = indices.into_global(self.device())?;
            one_axis(axis, self.shape())?;
            check_indices(&indices)?;
            self.apply(GlobalOp::Op(Op::TakeAlongAxis { axis }), &[&indices])
        })
    }

    /// The block of shape `sizes` that begins at `starts`, as in `jax.lax`.
    ///
    /// A start is an integer, a loop index or a 0-d array. A negative one has its axis's length
    /// added, and then each is clamped so that the block lies inside. Fails if the block is too
    /// large.
    #[track_caller]
    pub fn dynamic_slice(&self, starts: impl Terms, sizes: impl AsRef<[usize]>) -> Result<Self> {
        let starts = starts.into_vec();
        library("dynamic_slice", || self.block(starts, sizes.as_ref())?.read())
    }

    /// The positions of the nonzero elements in the flattened array, as `i64`.
    ///
    /// Their number decides a shape, so it is read back. Fails if the array is traced.
    #[track_caller]
    pub fn flatnonzero(&self) -> Result<Self> {
        library("nonzero", || {
            ensure!(!self.value.is_traced(), Trace,
                "the number of nonzeros in {} depends on data, so its shape is unknown", self.aval();
                "in a compiled function, keep the shape and use where");
            let (device, size) = (self.device(), self.size());
            // A trace needs a shape now, and host data has nothing to gain from the tiles.
            if self.form.layout.is_none() || device.is_tracing() {
                let data = self.peek()?;
                let holds = |at: &usize| data.number(*at).is_some_and(|it| it.to_f64() != 0.0);
                let mut positions = try_with_capacity((0..size).filter(holds).count())?;
                positions.extend((0..size).filter(holds).map(|at| at as i64));
                return positions.into_global(device);
            }
            let (holds, counter) = (self.converted(DType::Bool)?.ravel()?, position_dtype(size));
            let ones = holds.converted(counter)?;
            let count = ones.total()?;
            if count == 0 {
                return Self::full(device, [0], 0, DType::I64);
            }
            let running = ones.cumsum(0)?;
            let width = size.isqrt().max(1);
            if count.saturating_mul(width) as u64
                <= (device_bytes(device) / 64).min(MOST_COMPARISONS)
            {
                // A nonzero's position is the number of running counts that are no more than its
                // rank. With those in rows, it takes one comparison with each row and with one row.
                let rows = running.pad([(0, size.next_multiple_of(width) - size)], count)?;
                let rows = rows.reshape([size.div_ceil(width), width])?;
                let ranks = Self::arange(device, count, counter)?.expand_dims([1])?;
                let passed = |counts: Self| counts.less_equal(&ranks)?.sum_as(1, counter);
                let row = passed(rows.index((.., -1))?)?;
                return (passed(rows.take(&row, 0)?)? + (row * width)?)?.converted(DType::I64);
            }
            // The zeros all go to a spare slot at the end.
            let slots = holds.select((running - 1)?, count)?;
            let positions = Self::full(device, [count + 1], 0, counter)?;
            let positions = positions.at(&slots).set(Self::arange(device, size, counter)?)?;
            positions.narrow(0, 0..count)?.converted(DType::I64)
        })
    }

    /// The sum of a vector of counts, read back.
    pub(super) fn total(&self) -> Result<usize> {
        Ok(self.sum(0)?.to_tensor()?.number(0).map_or(0, |it| it.to_f64() as usize))
    }

    /// The selection of a block, whose starts are clamped and not checked.
    pub(super) fn block(&self, starts: Vec<AnyTerm>, sizes: &[usize]) -> Result<Selection> {
        let fits =
            sizes.len() == self.ndim() && sizes.iter().zip(self.shape()).all(|(a, b)| a <= b);
        ensure!(fits, Shape, "a block of shape {} doesn't fit in {}", Tuple(sizes), self.aval();
            "give the block the array's rank, and no longer axes");
        ensure!(starts.len() == self.ndim(), Shape,
            "there are {} starts for {}", starts.len(), self.aval(); "give one for each axis");
        let mut selection =
            Selection::new(self, sizes.iter().map(|&size| Key::from(0..size)).collect())?;
        for (axis, (start, &len)) in starts.into_iter().zip(sizes).enumerate() {
            let (whole, room) = (self.shape()[axis] as i128, (self.shape()[axis] - len) as i128);
            match start {
                AnyTerm::Array(start) => {
                    check_indices(&start)?;
                    ensure!(start.ndim() == 0, Shape, "a start is {}", start.aval(); "give one integer");
                    selection.windows.extend((room > 0).then_some(Window { axis, start, len }));
                }
                AnyTerm::Number(number) | AnyTerm::Typed(number, _) => {
                    let Number::Int(start) = number else {
                        return Err(error!(Type, "a start is {number}"; "give an integer"));
                    };
                    let start = if start < 0 { start + whole } else { start };
                    selection.runs[axis].first = start.clamp(0, room) as usize;
                }
            }
        }
        Ok(selection)
    }
}

impl Selection {
    fn read(&self) -> Result<GlobalArray> {
        let frame =
            self.windows.iter().try_fold(self.array.clone(), |x, window| window.cut_from(&x))?;
        let region = frame.strided(&self.runs)?;
        let gathered = match self.indexed[..] {
            [] => region,
            [(axis, ref indices)] => {
                let spanned = axis..axis + indices.ndim();
                let taken = region.take(indices, axis as isize)?;
                let order = spanned.clone().chain(0..axis).chain(spanned.end..taken.ndim());
                taken.permuted(&order.collect::<Vec<_>>())?
            }
            _ => {
                let merged = region.merged_in_front(&self.indexed_axes())?;
                let indexed = self.indexed.iter().map(|(axis, it)| (it, region.shape()[*axis]));
                match merged.take_constant(0, &indexed.collect::<Vec<_>>())? {
                    Some(taken) => taken,
                    None => merged.take(&self.flat_indices()?, 0)?,
                }
            }
        };
        gathered.relabelled(&self.shape, self.follows.iter().copied())
    }
}

impl Window {
    pub(super) fn cut_from(&self, x: &GlobalArray) -> Result<GlobalArray> {
        x.apply(GlobalOp::DynamicSlice { axis: self.axis, len: self.len }, &[&self.start])
    }
}

fn check_indices(indices: &GlobalArray) -> Result<()> {
    ensure!(indices.dtype().is_integer(), Type, "the indices are {}", indices.aval();
        "give integers; to choose by bools, index with them or use where");
    Ok(())
}
