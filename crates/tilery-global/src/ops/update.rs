//! Arrays that differ from another where an index says.

use tilery_ir::global::GlobalOp;
use tilery_ir::op::Op;
use tilery_ir::{DTypeKind, Run};
use tilery_runtime::library;
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::promote::{as_dtype, common_dtype};
use super::selection::Selection;
use super::{AnyTerm, Key, Keys, Term, Terms, Ufunc};
use crate::GlobalArray;
use crate::axes::broadcast;
use crate::lower::position_dtype;

/// Some elements of an array, from [`GlobalArray::at`]. Each method gives a changed array.
///
/// A value broadcasts to the shape that [`GlobalArray::index`] would give, and takes the array's
/// dtype. Indices that repeat apply in order, so the last `set` wins and every `add` counts. Each
/// fails as `index` does, or if the value doesn't broadcast.
#[must_use]
pub struct At<'a> {
    array: &'a GlobalArray,
    keys: Vec<Key>,
}

/// How a new element meets the old one.
#[derive(Clone, Copy, PartialEq)]
enum Merge {
    Set,
    Add,
    Multiply,
    Min,
    Max,
}

impl GlobalArray {
    /// JAX's `x.at[keys]`: `x.at(&i).add(1.0)?` is `x` with 1 added to row `i`.
    pub fn at(&self, keys: impl Keys) -> At<'_> {
        At { array: self, keys: keys.into_vec() }
    }

    /// NumPy's `x[keys] = value`. It is `*self = self.at(keys).set(value)?`, but if no other array
    /// shares this one's memory, it writes a block in place and costs only that block.
    ///
    /// It fails as [`At::set`] does, and then changes nothing.
    #[track_caller]
    pub fn assign(&mut self, keys: impl Keys, value: impl Term) -> Result<()> {
        let (keys, value) = (keys.into_vec(), value.into_any());
        library("assign", || {
            match self.block_to_assign(&keys, &value)? {
                Some((corner, block)) => {
                    self.apply_in_place(GlobalOp::Update { corner }, &block)?
                }
                None => *self = self.at(keys).set(value)?,
            }
            Ok(())
        })
    }

    /// The corner of what the keys select and its new elements, if that is a part with no gaps.
    fn block_to_assign(&self, keys: &[Key], value: &AnyTerm) -> Result<Option<(Vec<usize>, Self)>> {
        if keys.iter().any(|key| matches!(key, Key::Array(_) | Key::Window { .. })) {
            return Ok(None);
        }
        let selection = Selection::new(self, keys.into())?;
        let runs = &selection.runs;
        if covers(runs, self.shape())
            || runs.iter().any(|run| run.len == 0 || (run.len > 1 && run.step != 1))
        {
            return Ok(None);
        }
        let block = selection.gathered_from(&as_dtype(self.device(), value, self.dtype())?)?;
        Ok(Some((runs.iter().map(|run| run.first).collect(), block)))
    }

    /// The array with `update` written at `starts`, which work as in
    /// [`dynamic_slice`](Self::dynamic_slice). Fails unless `update` fits, and has the same dtype.
    #[track_caller]
    pub fn dynamic_update_slice(&self, update: &Self, starts: impl Terms) -> Result<Self> {
        let starts = starts.into_vec();
        library("dynamic_update_slice", || {
            ensure!(update.dtype() == self.dtype() || update.is_weak(), Type,
                "{} can't be written into {}", update.aval(), self.aval(); "convert it with astype");
            self.block(starts, update.shape())?.write(Merge::Set, &update.converted(self.dtype())?)
        })
    }
}

#[expect(clippy::should_implement_trait, reason = "the names are JAX's")]
impl At<'_> {
    /// Replaces the elements.
    #[track_caller]
    pub fn set(self, value: impl Term) -> Result<GlobalArray> {
        self.merge("at.set", Merge::Set, value.into_any())
    }

    /// Adds to the elements.
    #[track_caller]
    pub fn add(self, value: impl Term) -> Result<GlobalArray> {
        self.merge("at.add", Merge::Add, value.into_any())
    }

    /// Multiplies the elements.
    #[track_caller]
    pub fn multiply(self, value: impl Term) -> Result<GlobalArray> {
        self.merge("at.multiply", Merge::Multiply, value.into_any())
    }

    /// Lowers the elements that are above the value.
    #[track_caller]
    pub fn min(self, value: impl Term) -> Result<GlobalArray> {
        self.merge("at.min", Merge::Min, value.into_any())
    }

    /// Raises the elements that are below the value.
    #[track_caller]
    pub fn max(self, value: impl Term) -> Result<GlobalArray> {
        self.merge("at.max", Merge::Max, value.into_any())
    }

    #[track_caller]
    fn merge(self, name: &str, merge: Merge, value: AnyTerm) -> Result<GlobalArray> {
        library(name, || {
            let (x, own) = (self.array, common_dtype(std::slice::from_ref(&value)));
            let loses_kind = DTypeKind::of(own) > DTypeKind::of(x.dtype());
            ensure!(merge == Merge::Set || !loses_kind, Type,
                "a value of {own} can't be merged into {}", x.aval(); "convert one with astype");
            let value = as_dtype(x.device(), &value, x.dtype())?;
            match &self.keys[..] {
                // A value that is the same for every selected element needs no count of them.
                [Key::Array(mask)]
                    if mask.dtype() == DType::Bool
                        && x.shape().starts_with(mask.shape())
                        && value.ndim() <= x.ndim() - mask.ndim() =>
                {
                    let value = fitted(&value, &x.shape()[mask.ndim()..])?;
                    let mask =
                        mask.reshape((0..x.ndim()).map(|it| *mask.shape().get(it).unwrap_or(&1)))?;
                    mask.select(merge.apply(x, &value)?, x)
                }
                // Each element fetches its own value, which spreads over tiles as no scatter does.
                [Key::Array(mask)]
                    if mask.dtype() == DType::Bool
                        && mask.shape() == x.shape()
                        && value.ndim() == 1
                        && value.size() > 1
                        && !x.device().is_tracing() =>
                {
                    let ones = mask.ravel()?.converted(position_dtype(x.size()))?;
                    let count = ones.total()?;
                    let ranks = (ones.cumsum(0)? - 1)?.maximum(0)?;
                    let spread = fitted(&value, &[count])?.take(&ranks, 0)?.reshaped(x.shape())?;
                    mask.select(merge.apply(x, &spread)?, x)
                }
                _ => Selection::new(x, self.keys)?.write(merge, &value)?.reshaped(x.shape()),
            }
        })
    }
}

impl Merge {
    fn apply(self, old: &GlobalArray, new: &GlobalArray) -> Result<GlobalArray> {
        let ufunc = match self {
            Self::Set => return Ok(new.clone()),
            Self::Add => Ufunc::Add,
            Self::Multiply => Ufunc::Multiply,
            Self::Min => Ufunc::Minimum,
            Self::Max => Ufunc::Maximum,
        };
        ufunc.apply(&[old.into_any(), new.into_any()])
    }

    fn scatter(self, dtype: DType) -> Op {
        match (self, dtype) {
            (Self::Set, _) => Op::Scatter { axis: 0 },
            (Self::Min, _) | (Self::Multiply, DType::Bool) => Op::ScatterMin { axis: 0 },
            (Self::Max, _) | (Self::Add, DType::Bool) => Op::ScatterMax { axis: 0 },
            (Self::Add, _) => Op::ScatterAdd { axis: 0 },
            (Self::Multiply, _) => Op::ScatterMul { axis: 0 },
        }
    }
}

/// `value`, which must broadcast to `shape` once it has lost any further axes of length 1 in front.
fn fitted(value: &GlobalArray, shape: &[usize]) -> Result<GlobalArray> {
    let (extra, own) = value.shape().split_at(value.ndim().saturating_sub(shape.len()));
    let fits = extra.iter().all(|&len| len == 1)
        && broadcast(&[own, shape]).is_ok_and(|it| it[..] == *shape);
    ensure!(fits, Shape,
        "a value of shape {} doesn't broadcast to the selected shape {}", Tuple(value.shape()), Tuple(shape);
        "counting from the last axis, each of its lengths must be the same or 1");
    value.reshaped(own)
}

impl Selection {
    fn write(&self, merge: Merge, value: &GlobalArray) -> Result<GlobalArray> {
        self.write_within(&self.array, 0, merge, &self.gathered_from(value)?)
    }

    /// A value for the selected elements, in the shape of the gathered array.
    fn gathered_from(&self, value: &GlobalArray) -> Result<GlobalArray> {
        let value = fitted(value, &self.shape)?.broadcast_to(&self.shape)?;
        let sources =
            (0..self.shape.len()).map(|axis| self.follows.iter().position(|&it| it == Some(axis)));
        value.relabelled(&self.gathered, sources)
    }

    /// `frame` is the array, cut down to the first `depth` windows.
    fn write_within(
        &self,
        frame: &GlobalArray,
        depth: usize,
        merge: Merge,
        gathered: &GlobalArray,
    ) -> Result<GlobalArray> {
        let Some(window) = self.windows.get(depth) else {
            let region = frame.strided(&self.runs)?;
            let changed = match self.indexed.is_empty() {
                true => merge.apply(&region, gathered)?,
                false => self.scatter(&region, merge, gathered)?,
            };
            return with_region(frame, &self.runs, changed);
        };
        let mut inner = frame.shape().to_vec();
        inner[window.axis] = window.len;
        // What is replaced whole needn't be read first.
        let is_replaced =
            merge == Merge::Set && self.indexed.is_empty() && covers(&self.runs, &inner);
        let changed = match is_replaced && depth + 1 == self.windows.len() {
            true => gathered.clone(),
            false => self.write_within(&window.cut_from(frame)?, depth + 1, merge, gathered)?,
        };
        frame.apply(GlobalOp::DynamicUpdate { axis: window.axis }, &[&changed, &window.start])
    }

    fn scatter(
        &self,
        region: &GlobalArray,
        merge: Merge,
        gathered: &GlobalArray,
    ) -> Result<GlobalArray> {
        let (axes, indices) = (self.indexed_axes(), self.flat_indices()?.ravel()?);
        if indices.size() == 0 {
            return Ok(region.clone());
        }
        let rows = region.merged_in_front(&axes)?;
        let updates = gathered.reshaped(&[indices.shape(), &rows.shape()[1..]].concat())?;
        let rows =
            rows.apply(GlobalOp::Op(merge.scatter(region.dtype())), &[&indices, &updates])?;

        let others = (0..region.ndim()).filter(|axis| !axes.contains(axis));
        let order: Vec<_> = axes.iter().copied().chain(others).collect();
        let unmerged =
            rows.reshaped(&order.iter().map(|&axis| region.shape()[axis]).collect::<Vec<_>>())?;
        unmerged.relabelled(region.shape(), order.into_iter().map(Some))
    }
}

/// Whether the runs take every position of `shape`, in order.
fn covers(runs: &[Run], shape: &[usize]) -> bool {
    runs.iter().zip(shape).all(|(run, &len)| run.len == len && (run.step == 1 || len <= 1))
}

/// `x`, with `region` at the positions of the runs.
fn with_region(x: &GlobalArray, runs: &[Run], region: GlobalArray) -> Result<GlobalArray> {
    if region.size() == 0 {
        return Ok(x.clone());
    }
    if covers(runs, x.shape()) {
        return region.with_weakness(false);
    }
    let backwards = (0..).zip(runs).filter(|(_, run)| run.step < 0).map(|(axis, _)| axis);
    let mut dense = region.flip(backwards.collect::<Vec<isize>>())?;
    let spans: Vec<Run> = runs.iter().map(|run| run.bounds().into()).collect();
    if spans.iter().zip(runs).any(|(span, run)| span.len > run.len) {
        let holes: Vec<_> =
            runs.iter().map(|run| run.step.unsigned_abs().saturating_sub(1)).collect();
        let is_new = GlobalArray::full(x.device(), dense.shape(), true, DType::Bool)?;
        let spread = dense.pad_interior(&holes, 0)?;
        dense = is_new.pad_interior(&holes, false)?.select(spread, x.strided(&spans)?)?;
    }
    x.apply(GlobalOp::Update { corner: spans.iter().map(|span| span.first).collect() }, &[&dense])
}
