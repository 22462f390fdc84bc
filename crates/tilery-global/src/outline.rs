//! A form as plain data, which a saved program keeps for each global argument and result.

use tilery_ir::{Affine, Place, Tiles, ValueType};
use tilery_tensor::{Result, TensorType, ensure};

use crate::array::Wishes;
use crate::view::{Kind, View, Views};
use crate::{Form, Layout};

/// How an array is found in the value that carries it.
pub struct Outline {
    /// The shape of the array that the blocks make up.
    pub stored: Vec<usize>,
    /// There is none on the host.
    pub layout: Option<Layout>,
    /// Each view's shape, and its source's coordinates unless it is a reshape. The last is the
    /// array.
    pub views: Vec<(Vec<usize>, Option<Vec<Affine>>)>,
    /// The tiles that the planner tries first for what is computed from the array.
    pub home: Option<Tiles>,
    /// Whether the user chose the layout.
    pub given: bool,
}

impl Form {
    /// The form as plain data.
    pub fn outline(&self) -> Outline {
        let views = self.views.chain.iter().map(|View { shape, kind }| match kind {
            Kind::Strided(coords) => (shape.to_vec(), Some(coords.clone())),
            Kind::Reshape => (shape.to_vec(), None),
        });
        Outline {
            stored: self.views.stored.to_vec(),
            layout: self.layout.clone(),
            views: views.collect(),
            home: self.wishes.home.clone(),
            given: self.wishes.given,
        }
    }

    /// The form of the array that is just a value of this type, where it is.
    pub fn of_whole(value: &ValueType) -> Result<Self> {
        let (ty, tiles) = (value.whole().clone(), value.tiles().filter(|tiles| !tiles.is_empty()));
        let layout = tiles.map(|tiles| Layout::rows(tiles, ty.ndim())).transpose()?;
        let wishes = layout.as_ref().map(Wishes::given).unwrap_or_default();
        Ok(Self { views: Views::none(ty.shape()), ty, layout, padding: None, wishes })
    }

    /// Fails unless `outline` describes an array that lies within a value of type `carrier`.
    pub fn from_outline(outline: Outline, carrier: &ValueType) -> Result<Self> {
        let Outline { stored, layout, views: chain, home, given } = outline;
        let mut ty = TensorType::new(carrier.dtype(), &stored)?;
        let layout = layout.map(|layout| layout.of_rank(stored.len())).transpose()?;
        let is_carried = match &layout {
            Some(layout) => {
                carrier.tiles() == Some(layout.tiles())
                    && carrier.shard().size()
                        == layout.block_shape(&stored).iter().product::<usize>()
            }
            None => *carrier.place() == Place::Host && *carrier.whole() == ty,
        };
        ensure!(is_carried, Shape, "{carrier} doesn't hold the blocks of {ty}");

        let mut views = Views::none(&stored);
        for (shape, coords) in chain {
            let seen = TensorType::new(ty.dtype(), &shape)?;
            let is_within = coords.as_ref().map_or(seen.size() == ty.size(), |coords| {
                let mut axes = coords.iter().zip(ty.shape());
                coords.len() == ty.ndim()
                    && axes.all(|(coord, &len)| stays_below(coord, &shape, len))
            });
            ensure!(is_within, Shape, "{seen} is not a view of {ty}");
            let kind = coords.map_or(Kind::Reshape, Kind::Strided);
            views.chain.push(View { shape: shape.into(), kind });
            ty = seen;
        }
        Ok(Self { ty, views, layout, padding: None, wishes: Wishes { home, given } })
    }
}

fn stays_below(coord: &Affine, shape: &[usize], len: usize) -> bool {
    let reaches = coord.steps.iter().zip(shape).map(|(&step, &n)| step as i128 * (n as i128 - 1));
    let end = |pick: fn(i128, i128) -> i128| {
        coord.offset as i128 + reaches.clone().map(|reach| pick(reach, 0)).sum::<i128>()
    };
    coord.steps.iter().skip(shape.len()).all(|&step| step == 0)
        && (shape.contains(&0) || (end(i128::min) >= 0 && end(i128::max) < len as i128))
}
