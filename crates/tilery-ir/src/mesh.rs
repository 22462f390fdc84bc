//! Tiles arranged in a grid with named axes.

use std::fmt;
use std::sync::Arc;

use tilery_tensor::{MAX_RANK, Result, Shape, Tuple, ensure, error, row_major_strides};

use crate::{IntoTiles, Tiles};

/// A list of tiles, arranged row-major in a grid whose axes have names.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mesh {
    tiles: Tiles,
    names: Arc<[String]>,
    shape: Shape,
    /// Whether `tiles` numbers whole chips.
    is_of_chips: bool,
}

impl Mesh {
    /// Arranges `tiles` along `axes`, each a name and a size: `Mesh::new(0..8, [("x", 2), ("y",
    /// 4)])`.
    ///
    /// Fails if a name repeats, if a size is 0, or unless the sizes multiply to the number of
    /// tiles.
    pub fn new(
        tiles: impl IntoTiles,
        axes: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Result<Self> {
        let tiles = tiles.into_tiles()?;
        let (mut names, mut shape) = (Vec::new(), Shape::new());
        for (name, size) in axes {
            let name = name.into();
            ensure!(names.len() < MAX_RANK, Limit, "a mesh has at most {MAX_RANK} axes";
                "merge some of them");
            ensure!(!names.contains(&name), Argument, "two mesh axes are named {name:?}";
                "give each axis its own name");
            ensure!(size > 0, Shape, "mesh axis {name:?} has size 0"; "give it at least one tile");
            names.push(name);
            shape.push(size);
        }
        let places = shape.iter().copied().fold(1, usize::saturating_mul);
        ensure!(places == tiles.len(), Shape,
            "a mesh of shape {} has {places} places, but there are {} tiles",
            Tuple(&shape), tiles.len();
            "the sizes of the axes must multiply to the number of tiles");
        Ok(Self { tiles, names: names.into(), shape, is_of_chips: false })
    }

    /// Arranges a device's first chips along `axes`: `Mesh::of_chips([("data", 4)])`.
    ///
    /// A layout on it splits a global array between chips, and leaves the inside of each to the
    /// planner. Its [`tiles`](Self::tiles) are the numbers of the chips. Fails as
    /// [`new`](Self::new) does.
    pub fn of_chips(axes: impl IntoIterator<Item = (impl Into<String>, usize)>) -> Result<Self> {
        let axes: Vec<(String, usize)> =
            axes.into_iter().map(|(name, size)| (name.into(), size)).collect();
        let chips = axes.iter().map(|&(_, size)| size.max(1)).fold(1, usize::saturating_mul);
        Ok(Self { is_of_chips: true, ..Self::new(0..chips, axes)? })
    }

    /// Whether its members are whole chips.
    #[doc(hidden)]
    pub fn is_of_chips(&self) -> bool {
        self.is_of_chips
    }

    /// Fails if its members are whole chips.
    #[doc(hidden)]
    pub fn require_tiles(&self) -> Result<&Tiles> {
        ensure!(!self.is_of_chips, Tiles, "{self} has no tiles of its own";
            "use it for global arrays, or take the mesh of such an array's layout");
        Ok(&self.tiles)
    }

    /// The same grid on as many other tiles.
    #[doc(hidden)]
    #[must_use]
    pub fn on(&self, tiles: Tiles) -> Self {
        Self { tiles, ..self.clone() }
    }

    /// The tiles, in row-major order.
    pub fn tiles(&self) -> &Tiles {
        &self.tiles
    }

    /// The name of each axis.
    pub fn axis_names(&self) -> &[String] {
        &self.names
    }

    /// The size of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Makes a collective work along these axes, once for each position on the others.
    ///
    /// With several axes, the shards of a group are numbered row-major in the order given.
    pub fn along(&self, axes: impl IntoIterator<Item = impl Into<String>>) -> Along {
        Along(Some((self.clone(), axes.into_iter().map(Into::into).collect())))
    }

    /// The positions of the named axes. Fails if one is unknown, or is named twice.
    #[doc(hidden)]
    pub fn find_axes<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for name in names {
            let axis = self.names.iter().position(|known| known == name).ok_or_else(|| {
                error!(Argument, "the mesh has no axis {name:?}";
                    "its axes are {:?}", self.names)
            })?;
            ensure!(!found.contains(&axis), Argument, "mesh axis {name:?} is used twice";
                "name each mesh axis at most once");
            found.push(axis);
        }
        Ok(found)
    }

    /// The places that are reached from the first by moving along `axes`, the last one fastest.
    #[doc(hidden)]
    pub fn places_along(&self, axes: &[usize]) -> Vec<usize> {
        let strides = row_major_strides(&self.shape);
        axes.iter().fold(vec![0], |outer, &axis| {
            let (size, stride) = (self.shape[axis], strides[axis]);
            outer.into_iter().flat_map(|at| (0..size).map(move |i| at + i * stride)).collect()
        })
    }

    /// The axes that are not among `axes`.
    #[doc(hidden)]
    pub fn other_axes(&self, axes: &[usize]) -> Vec<usize> {
        (0..self.shape.len()).filter(|axis| !axes.contains(axis)).collect()
    }
}

/// Prints as `Mesh(x=2, y=4 on tiles [0..8])`.
impl fmt::Display for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes = self.names.iter().zip(&self.shape).map(|(name, size)| format!("{name}={size}"));
        let axes = axes.collect::<Vec<_>>().join(", ");
        let gap = if axes.is_empty() { "" } else { " " };
        let members = if self.is_of_chips { "chips" } else { "tiles" };
        write!(f, "Mesh({axes}{gap}on {members} {})", self.tiles)
    }
}

impl fmt::Debug for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// The shards that a collective joins: [`Along::ALL`], a whole `&Mesh`, or [`Mesh::along`] some
/// axes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Along(Option<(Mesh, Vec<String>)>);

impl Along {
    /// All the shards of the array, in order.
    pub const ALL: Self = Self(None);

    /// The mesh that an array on `tiles` lies on, and the axes that are joined.
    #[doc(hidden)]
    pub fn resolve(&self, tiles: &Tiles) -> Result<(Mesh, Vec<usize>)> {
        ensure!(!tiles.is_empty(), Shape, "the array has no shards";
            "a collective needs at least one");
        let Some((mesh, names)) = &self.0 else {
            return Ok((Mesh::new(tiles, [("all", tiles.len())])?, vec![0]));
        };
        ensure!(tiles == mesh.require_tiles()?, Tiles,
            "the array is on tiles {tiles}, but the mesh is on {}", mesh.tiles();
            "move it with tile_put_sharded, or make the mesh from the array's tiles");
        Ok((mesh.clone(), mesh.find_axes(names)?))
    }
}

impl From<&Mesh> for Along {
    fn from(mesh: &Mesh) -> Self {
        mesh.along(mesh.axis_names())
    }
}
