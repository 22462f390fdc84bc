//! What an index selects, by NumPy's rules. Reading and writing both start from this.
//!
//! The selected elements first form the *gathered* array. Its leading axes are those that the index
//! arrays broadcast to, and the others are the array's own that no index array takes. The result is
//! a view of that.

use ndarray::SliceInfoElem;
use tilery_ir::Run;
use tilery_ir::global::GlobalOp;
use tilery_tensor::{DType, Result, Shape, Tuple, ensure, error};

use super::key::{Key, stepped};
use crate::GlobalArray;
use crate::axes::broadcast;

pub(super) struct Selection {
    /// The indexed array, with the axes of each mask merged into one.
    pub array: GlobalArray,
    /// Stretches whose starts are only known at run time. They are cut out first.
    pub windows: Vec<Window>,
    /// For each axis, the positions that are taken from what is left.
    pub runs: Vec<Run>,
    /// The axes that arrays index, with those arrays.
    pub indexed: Vec<(usize, GlobalArray)>,
    /// The shape of the gathered array.
    pub gathered: Shape,
    /// The shape of the result.
    pub shape: Shape,
    /// For each axis of the gathered array, the result's. One that an integer took has none.
    pub follows: Vec<Option<usize>>,
}

pub(super) struct Window {
    pub axis: usize,
    pub start: GlobalArray,
    pub len: usize,
}

/// What a key makes of its axis.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It stays, with the positions of a run.
    Sliced,
    /// An integer or an array picks from it.
    Picked,
    /// A new axis.
    New,
    /// An ellipsis, which parts the picks on its two sides even if it stands for no axis.
    Gap,
}

impl Selection {
    pub fn new(array: &GlobalArray, keys: Vec<Key>) -> Result<Self> {
        let (array, keys) = without_masks(array, spelt_out(array, keys)?)?;
        let (windows, runs, indexed, gathered, shape, follows) = Default::default();
        let mut selection = Self { array, windows, runs, indexed, gathered, shape, follows };
        let roles = keys.into_iter().map(|key| selection.add(key)).collect::<Result<Vec<_>>>()?;
        selection.arrange(&roles)?;
        Ok(selection)
    }

    fn add(&mut self, key: Key) -> Result<Role> {
        let axis = self.runs.len();
        let len = self.array.shape().get(axis).copied().unwrap_or(0);
        let (run, role) = match key {
            Key::Ellipsis => return Ok(Role::Gap),
            Key::Basic(SliceInfoElem::NewAxis) => return Ok(Role::New),
            Key::Basic(key) => (
                Run::selected(key, axis, len)?,
                if key.is_slice() { Role::Sliced } else { Role::Picked },
            ),
            Key::Stepped { start, end, step } => (stepped(start, end, step, len)?, Role::Sliced),
            Key::Array(index) if index.ndim() == 0 && len > 0 => {
                self.windows.push(Window { axis, start: index.positions(len)?, len: 1 });
                (Run::from(0..1), Role::Picked)
            }
            Key::Array(indices) => {
                self.indexed.push((axis, indices));
                (Run::from(0..len), Role::Picked)
            }
            Key::Window { len: 0, .. } => (Run::from(0..0), Role::Sliced),
            Key::Window { start, len: span, step } => {
                self.windows.push(Window {
                    axis,
                    start: window_start(&start, span, len)?,
                    len: span,
                });
                (stepped(None, None, step as isize, span)?, Role::Sliced)
            }
        };
        self.runs.push(run);
        Ok(role)
    }

    /// The index arrays' axes take the place of the picks if those stand together, and otherwise
    /// come first.
    fn arrange(&mut self, roles: &[Role]) -> Result<()> {
        let shapes: Vec<_> = self.indexed.iter().map(|(_, indices)| indices.shape()).collect();
        let spanned = broadcast(&shapes).map_err(
            |error| error!(Index, "{}", error.message(); "index arrays must broadcast together"),
        )?;
        let first = roles.iter().position(|&role| role == Role::Picked).unwrap_or(0);
        let picks = roles.iter().filter(|&&role| role == Role::Picked).count();
        let are_together = roles[first..][..picks].iter().all(|&role| role == Role::Picked);
        let place = if are_together { first } else { 0 };

        (self.gathered, self.follows) = (spanned.clone(), vec![None; spanned.len()]);
        let mut runs = self.runs.iter().enumerate();
        for (position, role) in roles.iter().enumerate() {
            if position == place {
                for (follows, &len) in self.follows.iter_mut().zip(&spanned) {
                    *follows = Some(self.shape.len());
                    self.shape.push(len);
                }
            }
            match role {
                Role::Gap => {}
                Role::New => self.shape.push(1),
                Role::Sliced | Role::Picked => {
                    let (axis, run) = runs.next().expect("each has a run");
                    if self.indexed.iter().all(|(other, _)| *other != axis) {
                        self.gathered.push(run.len);
                        self.follows.push((*role == Role::Sliced).then_some(self.shape.len()));
                        self.shape.extend((*role == Role::Sliced).then_some(run.len));
                    }
                }
            }
        }
        Ok(())
    }

    /// The axes that arrays index.
    pub fn indexed_axes(&self) -> Vec<usize> {
        self.indexed.iter().map(|(axis, _)| *axis).collect()
    }

    /// One index into the indexed axes, taken as one in row-major order. There must be some.
    pub fn flat_indices(&self) -> Result<GlobalArray> {
        if let [(_, only)] = &self.indexed[..] {
            return Ok(only.clone());
        }
        let lens = self.indexed.iter().map(|(axis, _)| self.array.shape()[*axis]);
        GlobalArray::ravel_multi_index(self.indexed.iter().map(|(_, indices)| indices), lens)
    }
}

impl GlobalArray {
    /// The row-major positions of elements with these coordinates, on axes of these lengths. Fails
    /// if a coordinate is out of range.
    #[doc(hidden)]
    pub fn ravel_multi_index<'a>(
        coordinates: impl IntoIterator<Item = &'a Self>,
        lens: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let mut flat: Option<Self> = None;
        for (coordinate, len) in coordinates.into_iter().zip(lens) {
            let position = coordinate.positions(len)?;
            flat = Some(match flat {
                Some(outer) => ((outer * len)? + position)?,
                None => position,
            });
        }
        flat.ok_or_else(|| error!(Shape, "the indices have no coordinates"))
    }

    /// Indices into an axis of `len`, counted from its start. Fails if one is out of range.
    fn positions(&self, len: usize) -> Result<Self> {
        self.apply(GlobalOp::Positions { len }, &[])
    }
}

/// Fails at run time unless the window's first and last index are in range, and of one sign.
fn window_start(start: &GlobalArray, span: usize, len: usize) -> Result<GlobalArray> {
    ensure!(span <= len, Index, "a slice of {span} doesn't fit an axis of length {len}";
        "a slice with a computed start is never cut short, so it must lie within its axis");
    let first = start.positions(len)?;
    let end = (start.converted(DType::I64)? + span)?;
    let runs_past_end = (start.less(0)? & end.greater_equal(0)?)?;
    runs_past_end.select((&end + len)?, (end - 1)?)?.positions(len)?;
    Ok(first)
}

/// The keys, with one for every axis. An ellipsis stays, in front of the axes that it stood for.
fn spelt_out(array: &GlobalArray, mut keys: Vec<Key>) -> Result<Vec<Key>> {
    let named: usize = keys.iter().map(Key::axes).sum();
    ensure!(named <= array.ndim(), Index,
        "{named} keys are too many for shape {}", Tuple(array.shape());
        "give at most one key for each axis");
    let mut ellipses = keys.iter().enumerate().filter(|(_, key)| matches!(key, Key::Ellipsis));
    let rest = ellipses.next().map_or(keys.len(), |(position, _)| position + 1);
    ensure!(ellipses.next().is_none(), Argument, "there is more than one ..."; "keep one");
    keys.splice(rest..rest, vec![Key::from(..); array.ndim() - named]);
    Ok(keys)
}

/// A mask takes its axes as one, and stands for the positions where it holds.
fn without_masks(array: &GlobalArray, mut keys: Vec<Key>) -> Result<(GlobalArray, Vec<Key>)> {
    let (mut shape, mut rest) = (Shape::new(), array.shape());
    for key in &mut keys {
        let lens;
        (lens, rest) = rest.split_at(key.axes());
        match key {
            Key::Array(mask) if mask.dtype() == DType::Bool => {
                ensure!(mask.shape().iter().zip(lens).all(|(own, len)| own == len || *own == 0), Index,
                    "a mask of shape {} doesn't suit axes of lengths {}", Tuple(mask.shape()), Tuple(lens);
                    "give it the shape of the axes that it selects from");
                shape.push(lens.iter().product());
                *mask = mask.flatnonzero()?;
            }
            _ => shape.extend_from_slice(lens),
        }
    }
    Ok((if shape[..] == *array.shape() { array.clone() } else { array.reshaped(&shape)? }, keys))
}
