//! Which mesh axes split each axis of an array.

use std::fmt;

use tilery_tensor::{Result, Shape, Tuple, ensure};

use crate::{Mesh, Run, Runs, Tiles};

/// How an array lies on a mesh: each of its axes is split over some mesh axes, or is whole.
///
/// An axis of length `n` in `p` parts has blocks of `ceil(n / p)`, so the last ones may be short or
/// empty. Along a mesh axis that splits nothing, the tiles hold copies.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Layout {
    mesh: Mesh,
    /// For each array axis, the mesh axes that split it, the slowest first.
    #[doc(hidden)]
    pub splits: Vec<Vec<usize>>,
}

impl Layout {
    /// `spec` names the mesh axes that split each array axis: `[Some("x"), None]`, or
    /// `[vec!["x", "y"], vec![]]`. Axes that it doesn't reach are whole.
    ///
    /// Fails if the mesh lacks an axis, or if one is used twice.
    pub fn new(
        mesh: &Mesh,
        spec: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<String>>>,
    ) -> Result<Self> {
        let names = spec.into_iter().map(|names| names.into_iter().map(Into::into).collect());
        let names: Vec<Vec<String>> = names.collect();
        mesh.find_axes(names.iter().flatten())?;
        let splits = names.iter().map(|names| mesh.find_axes(names)).collect::<Result<_>>()?;
        Ok(Self { mesh: mesh.clone(), splits })
    }

    /// A whole copy on every tile of the mesh.
    pub fn replicated(mesh: &Mesh) -> Self {
        Self { mesh: mesh.clone(), splits: Vec::new() }
    }

    /// The mesh.
    pub fn mesh(&self) -> &Mesh {
        &self.mesh
    }

    /// For each array axis, the names of the mesh axes that split it.
    pub fn spec(&self) -> Vec<Vec<&str>> {
        let name = |&axis: &usize| self.mesh.axis_names()[axis].as_str();
        self.splits.iter().map(|axes| axes.iter().map(name).collect()).collect()
    }

    /// The shape of each tile's block of an array of `shape`, padding included.
    pub fn block_shape(&self, shape: &[usize]) -> Vec<usize> {
        shape.iter().enumerate().map(|(axis, len)| len.div_ceil(self.parts(axis))).collect()
    }
}

#[doc(hidden)]
impl Layout {
    /// Axis `i` in `parts[i]` parts, on as many tiles as that makes.
    pub fn grid(tiles: Tiles, parts: &[usize]) -> Result<Self> {
        let sizes = parts.iter().filter(|&&parts| parts > 1).enumerate();
        let mesh = Mesh::new(tiles, sizes.map(|(axis, &size)| (format!("m{axis}"), size)))?;
        let mut axes = 0..;
        let split = |&parts: &usize| axes.by_ref().take(usize::from(parts > 1)).collect();
        Ok(Self { mesh, splits: parts.iter().map(split).collect() })
    }

    /// Row `i` on `tiles[i]`, of which there must be some.
    pub fn rows(tiles: &Tiles, rank: usize) -> Result<Self> {
        Self::new(&Mesh::new(tiles, [("tiles", tiles.len())])?, [["tiles"]])?.of_rank(rank)
    }

    pub fn tiles(&self) -> &Tiles {
        self.mesh.tiles()
    }

    /// The sizes of the mesh axes that split `axis`.
    pub fn sizes(&self, axis: usize) -> Shape {
        self.splits.get(axis).into_iter().flatten().map(|&it| self.mesh.shape()[it]).collect()
    }

    pub fn parts(&self, axis: usize) -> usize {
        self.sizes(axis).iter().product()
    }

    /// The mesh axes that split the array, in its order, and then those that hold copies.
    pub fn mesh_order(&self) -> Vec<usize> {
        let used = self.splits.concat();
        let unused = self.mesh.other_axes(&used);
        [used, unused].concat()
    }

    /// For each tile of the mesh, which part of `axis` it holds.
    pub fn part_of_each_tile(&self, axis: usize) -> Vec<usize> {
        let splitting = &self.splits[axis];
        let order = [self.mesh.other_axes(splitting), splitting.clone()].concat();
        let (mut parts, count) = (vec![0; self.tiles().len()], self.parts(axis));
        for (turn, place) in self.mesh.places_along(&order).into_iter().enumerate() {
            parts[place] = turn % count;
        }
        parts
    }

    /// With exactly one entry for each axis. Fails if there are too many.
    pub fn of_rank(&self, rank: usize) -> Result<Self> {
        ensure!(self.splits.len() <= rank, Shape,
            "the spec has {} entries, but the array has {rank} axes", self.splits.len();
            "give at most one entry for each axis of the array");
        Ok(self.pick((0..rank).map(Some)))
    }

    /// The layout on the same mesh in which each axis is split like the given one of this, if any.
    pub fn pick(&self, axes: impl IntoIterator<Item = Option<usize>>) -> Self {
        let split = |axis: Option<usize>| self.splits.get(axis?).cloned();
        self.with_splits(axes.into_iter().map(|axis| split(axis).unwrap_or_default()).collect())
    }

    pub fn with_splits(&self, splits: Vec<Vec<usize>>) -> Self {
        Self { mesh: self.mesh.clone(), splits }
    }

    /// The layout of the tiles that hold the first part of `axis`, in which that axis is whole.
    pub fn first_part(&self, axis: usize) -> Result<Self> {
        let mut splits = self.splits.clone();
        let dropped = std::mem::take(&mut splits[axis]);
        self.with_splits(splits).on_axes(&self.mesh.other_axes(&dropped))
    }

    /// The layout of the tiles that hold the first copy of each block. Copies along the first
    /// `chip_axes` of the mesh stay.
    pub fn without_copies(&self, chip_axes: usize) -> Result<Self> {
        let mut copying = self.mesh.other_axes(&self.splits.concat());
        copying.retain(|&axis| axis >= chip_axes);
        if copying.is_empty() {
            Ok(self.clone())
        } else {
            self.on_axes(&self.mesh.other_axes(&copying))
        }
    }

    /// On the first place of every other mesh axis, of which none may split the array.
    fn on_axes(&self, kept: &[usize]) -> Result<Self> {
        let tiles = self.tiles().select(&self.mesh.places_along(kept).into_iter().collect());
        let sizes =
            kept.iter().map(|&kept| (&self.mesh.axis_names()[kept], self.mesh.shape()[kept]));
        Self::new(&Mesh::new(tiles, sizes)?, self.spec())
    }

    /// The same layout, turned round its chip until it starts at `first`, which may be on another
    /// chip. One that spans chips stays where it is.
    #[must_use]
    pub fn starting_at(&self, first: usize, tiles_per_chip: usize) -> Self {
        let (runs, size) = (self.tiles().runs(), tiles_per_chip);
        let (old, chip) = (runs.at(0), first - first % size);
        let is_on_one_chip = self.tiles().spans().iter().all(|it| {
            it.tiles.start / size == old / size && (it.tiles.end - 1) / size == old / size
        });
        if old == first || !is_on_one_chip {
            return self.clone();
        }
        let turned = |tile: usize| chip + (tile + size - old + first) % size;
        let is_whole = |run: &Run| turned(run.bounds().start) <= turned(run.bounds().end - 1);
        let runs: Runs = match runs.runs().all(|run| is_whole(&run)) {
            true => runs.runs().map(|run| Run { first: turned(run.first), ..run }).collect(),
            false => runs.iter().map(turned).collect(),
        };
        self.on(runs.into())
    }

    /// The same split on as many other tiles.
    #[must_use]
    pub fn on(&self, tiles: Tiles) -> Self {
        Self { mesh: self.mesh.on(tiles), splits: self.splits.clone() }
    }

    /// From a layout on a mesh of chips, the one in which each chip also cuts axis `i` in
    /// `parts[i]`.
    pub fn within_chips(&self, parts: &[usize], tiles_per_chip: usize) -> Result<Self> {
        let (mut splits, each) = (self.splits.clone(), parts.iter().product::<usize>());
        let mut axes: Vec<_> =
            self.mesh.axis_names().iter().cloned().zip(self.mesh.shape().to_vec()).collect();
        let mut names =
            (0..).map(|it| format!("m{it}")).filter(|it| !self.mesh.axis_names().contains(it));
        for (split, &parts) in splits.iter_mut().zip(parts).filter(|&(_, &parts)| parts > 1) {
            split.push(axes.len());
            axes.extend(names.next().map(|name| (name, parts)));
        }
        let on_chip = |chip: usize| Run::from(chip * tiles_per_chip..chip * tiles_per_chip + each);
        let tiles: Tiles = self.tiles().iter().map(on_chip).collect::<Runs>().into();
        Ok(Self { mesh: Mesh::new(tiles, axes)?, splits })
    }

    /// The inverse of [`within_chips`](Self::within_chips), given the axes of the mesh of chips.
    pub fn between_chips(&self, chip_axes: usize) -> Result<Self> {
        let axes = self.mesh.axis_names().iter().zip(self.mesh.shape().to_vec()).take(chip_axes);
        let outer = |axes: &Vec<usize>| axes.iter().copied().filter(|&it| it < chip_axes).collect();
        Ok(Self { mesh: Mesh::of_chips(axes)?, splits: self.splits.iter().map(outer).collect() })
    }

    /// Whether the meshes differ in nothing but names.
    pub fn shares_mesh(&self, other: &Self) -> bool {
        self.mesh.shape() == other.mesh.shape() && self.tiles() == other.tiles()
    }

    /// Whether every tile holds the same block in both.
    pub fn matches(&self, other: &Self) -> bool {
        self.splits == other.splits && self.shares_mesh(other)
    }
}

/// Prints as `(x, -) of Mesh(x=2, y=4 on tiles [0..8])`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entry = |names: Vec<&str>| if names.is_empty() { "-".into() } else { names.join("*") };
        let entries: Vec<_> = self.spec().into_iter().map(entry).collect();
        write!(f, "{} of {}", Tuple(&entries), self.mesh)
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
