//! Lazy views, and how to find where their elements are stored.

use tilery_ir::Affine;
use tilery_tensor::{Result, Shape, row_major_strides};

use crate::Layout;
use crate::nest::{Nest, compose, unravel, weighted};

/// One way to see an array as another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    /// The shape of what is seen.
    pub shape: Shape,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// Each coordinate of the source, in terms of the view's: a slice, transpose, broadcast or
    /// diagonal.
    Strided(Vec<Affine>),
    /// The same elements in row-major order.
    Reshape,
}

/// Views of views, from the stored array outwards. Neighbours are of different kinds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Views {
    pub stored: Shape,
    pub chain: Vec<View>,
}

impl Views {
    pub fn none(stored: &[usize]) -> Self {
        Self { stored: stored.into(), chain: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.chain.is_empty()
    }

    pub fn reshapes(&self) -> usize {
        self.chain.iter().filter(|view| view.kind == Kind::Reshape).count()
    }

    /// Adds a view, merging it with the last one if it can, and dropping it if it changes nothing.
    pub fn push(&mut self, mut view: View) {
        match (self.chain.last().map(|last| &last.kind), &mut view.kind) {
            (Some(Kind::Strided(inner)), Kind::Strided(outer)) => {
                *outer = compose(inner, outer);
                self.chain.pop();
            }
            (Some(Kind::Reshape), Kind::Reshape) => drop(self.chain.pop()),
            _ => {}
        }
        let in_place = |(axis, coord): (usize, &Affine)| {
            let moves_right =
                |v: usize| view.shape[v] <= 1 || coord.step(v) == i64::from(v == axis);
            coord.offset == 0 && (0..view.shape.len()).all(moves_right)
        };
        let changes_nothing = view.shape == *self.source_shape(self.chain.len())
            && match &view.kind {
                Kind::Strided(coords) => coords.iter().enumerate().all(in_place),
                Kind::Reshape => true,
            };
        self.chain.extend((!changes_nothing).then_some(view));
    }

    fn source_shape(&self, view: usize) -> &Shape {
        view.checked_sub(1).map_or(&self.stored, |before| &self.chain[before].shape)
    }

    /// Turns the nests' coordinates from `first` on, which index the view, into stored ones.
    pub fn pull_back(&self, mut nests: Vec<Nest>, first: usize) -> Result<Vec<Nest>> {
        for (position, view) in self.chain.iter().enumerate().rev() {
            let strides = row_major_strides(&view.shape);
            for nest in &mut nests {
                let seen = nest.coords.split_off(first);
                nest.coords.extend(match &view.kind {
                    Kind::Strided(coords) => compose(coords, &seen),
                    Kind::Reshape => {
                        vec![weighted(0, strides.iter().map(|&it| it as i64).zip(&seen))]
                    }
                });
            }
            if view.kind == Kind::Reshape {
                nests = unravel(nests, first, self.source_shape(position))?;
            }
        }
        Ok(nests)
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
                    _ if view.kind == Kind::Reshape => return None,
                    _ => {}
                }
            }
            Some(layout.with_splits(splits))
        })
    }
}

impl View {
    /// The axis of the view that runs along `axis` of the source.
    fn successor(&self, source: &[usize], axis: usize) -> Option<usize> {
        let mut long = (0..self.shape.len()).filter(|&next| self.shape[next] > 1);
        let before = |shape: &[usize], axis: usize| shape[..axis].iter().product::<usize>();
        match &self.kind {
            Kind::Strided(coords) => long.find(|&next| coords[axis].step(next) != 0),
            Kind::Reshape => long.find(|&next| before(&self.shape, next) == before(source, axis)),
        }
    }
}
