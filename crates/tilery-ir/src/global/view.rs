//! Lazy views, which change how an array is seen and move nothing.

use std::fmt;

use tilery_tensor::{Shape, Tuple};

use super::Layout;
use crate::Affine;

/// One way to see an array as another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LazyView {
    /// The shape of what is seen.
    pub shape: Shape,
    /// Where each element comes from.
    pub map: ViewMap,
}

/// How the elements of a view are found in its source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ViewMap {
    /// Each coordinate of the source, in terms of the view's: a slice, transpose, broadcast or
    /// diagonal.
    Strided(Vec<Affine>),
    /// The same elements in row-major order.
    Reshape,
}

/// Views of views, from the stored array outwards. Neighbours have different kinds of map.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ViewChain {
    /// The shape of the stored array.
    pub stored: Shape,
    /// The innermost view first.
    pub chain: Vec<LazyView>,
}

impl ViewChain {
    /// The stored array as it is.
    pub fn none(stored: &[usize]) -> Self {
        Self { stored: stored.into(), chain: Vec::new() }
    }

    /// Whether the stored array is seen as it is.
    pub fn is_empty(&self) -> bool {
        self.chain.is_empty()
    }

    /// The shape of what is seen.
    pub fn shape(&self) -> &[usize] {
        self.source_shape(self.chain.len())
    }

    /// The shape of what the view at `position` looks at.
    pub fn source_shape(&self, position: usize) -> &[usize] {
        position.checked_sub(1).map_or(&self.stored, |before| &self.chain[before].shape)
    }

    /// The number of reshapes.
    pub fn reshapes(&self) -> usize {
        self.chain.iter().filter(|view| view.map == ViewMap::Reshape).count()
    }

    /// Adds a view, merging it with the last one if it can, and dropping it if it changes nothing.
    pub fn push(&mut self, mut view: LazyView) {
        match (self.chain.last().map(|last| &last.map), &mut view.map) {
            (Some(ViewMap::Strided(inner)), ViewMap::Strided(outer)) => {
                *outer = inner.iter().map(|coord| coord.compose(outer)).collect();
                self.chain.pop();
            }
            (Some(ViewMap::Reshape), ViewMap::Reshape) => drop(self.chain.pop()),
            _ => {}
        }
        if !view.is_identity(self.shape()) {
            self.chain.push(view);
        }
    }

    /// The layout that keeps the view nearest to where it is stored, if its split axes survive.
    pub fn follow(&self, stored: &Layout) -> Option<Layout> {
        self.chain.iter().enumerate().try_fold(stored.clone(), |layout, (position, view)| {
            let source = self.source_shape(position);
            let mut splits = vec![Vec::new(); view.shape.len()];
            for axis in (0..source.len()).filter(|&axis| layout.parts(axis) > 1) {
                match view.successor(source, axis) {
                    Some(next) if splits[next].is_empty() => {
                        splits[next].clone_from(&layout.splits[axis]);
                    }
                    _ if view.map == ViewMap::Reshape => return None,
                    _ => {}
                }
            }
            Some(layout.with_splits(splits))
        })
    }
}

impl LazyView {
    /// Whether every element lies within an array of shape `source`.
    pub fn is_within(&self, source: &[usize]) -> bool {
        let size = |shape: &[usize]| shape.iter().copied().fold(1, usize::saturating_mul);
        let stays_below = |(coord, &len): (&Affine, &usize)| {
            let is_below = || {
                let (least, greatest) = coord.extremes(&self.shape);
                least >= 0 && greatest < len as i128
            };
            coord.steps.iter().skip(self.shape.len()).all(|&step| step == 0)
                && (self.shape.contains(&0) || is_below())
        };
        match &self.map {
            ViewMap::Strided(coords) => {
                coords.len() == source.len() && coords.iter().zip(source).all(stays_below)
            }
            ViewMap::Reshape => size(&self.shape) == size(source),
        }
    }

    fn is_identity(&self, source: &[usize]) -> bool {
        let is_in_place = |(axis, coord): (usize, &Affine)| {
            let moves_with = |v: usize| self.shape[v] <= 1 || coord.step(v) == i64::from(v == axis);
            coord.offset == 0 && (0..self.shape.len()).all(moves_with)
        };
        self.shape[..] == *source
            && match &self.map {
                ViewMap::Strided(coords) => coords.iter().enumerate().all(is_in_place),
                ViewMap::Reshape => true,
            }
    }

    /// The axis of the view that runs along `axis` of the source.
    fn successor(&self, source: &[usize], axis: usize) -> Option<usize> {
        let mut long = (0..self.shape.len()).filter(|&next| self.shape[next] > 1);
        let before = |shape: &[usize], axis: usize| shape[..axis].iter().product::<usize>();
        match &self.map {
            ViewMap::Strided(coords) => long.find(|&next| coords[axis].step(next) != 0),
            ViewMap::Reshape => {
                long.find(|&next| before(&self.shape, next) == before(source, axis))
            }
        }
    }
}

/// Prints as `view (i1, i0)` for a transpose, or as `reshape`.
impl fmt::Display for LazyView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.map {
            ViewMap::Strided(coords) => write!(f, "view {}", Tuple(coords)),
            ViewMap::Reshape => f.write_str("reshape"),
        }
    }
}
