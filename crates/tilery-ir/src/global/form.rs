//! All that there is to a global array but its data.

use std::fmt;

use tilery_tensor::{Number, Result, TensorType, Tuple, ensure};

use super::{Layout, ViewChain};
use crate::{Place, Tiles, ValueType};

/// How a global array is seen in the value that carries its data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    /// Host data in the stored shape, or one block on each tile in any shape of the right size.
    pub carrier: ValueType,
    /// Of the stored array. There is none on the host.
    pub layout: Option<Layout>,
    /// What lies between the stored array and this one.
    pub views: ViewChain,
    /// What the blocks hold beyond the ends of the array, if that is known.
    pub padding: Option<Number>,
    /// What the user has said about where it should be.
    pub hints: ShardingHints,
    /// Whether it stands for a plain number.
    pub is_weak: bool,
}

/// What the user has said about where an array, and all that is computed from it, should be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ShardingHints {
    /// The tiles that the planner tries before the whole device.
    pub home: Option<Tiles>,
    /// Whether the layout is the user's, and so is kept as long as it fits.
    pub given: bool,
    /// If the user split it over whole chips, how many of its mesh's first axes run over those.
    pub chip_axes: Option<usize>,
    /// Whether it is a constant of the program, which could be loaded in any layout.
    pub is_weight: bool,
}

impl ShardingHints {
    /// For a layout that the user chose.
    pub fn given(layout: &Layout) -> Self {
        Self { home: Some(Tiles::union([layout.tiles()])), given: true, ..Self::default() }
    }

    /// Whether the planner chose the tiles, so that others of the chip would do as well.
    pub fn is_movable(&self) -> bool {
        self.home.is_none() && self.chip_axes.is_none()
    }
}

impl Form {
    /// An array that is just its carrier, which isn't on tiles.
    pub fn unplaced(carrier: ValueType) -> Self {
        let views = ViewChain::none(carrier.whole().shape());
        let is_weak = carrier.is_everywhere();
        Self { carrier, layout: None, views, padding: None, hints: Default::default(), is_weak }
    }

    /// An array of `shape`, whose blocks are the shards of `carrier`.
    pub fn placed(
        carrier: ValueType,
        shape: &[usize],
        layout: Layout,
        hints: ShardingHints,
    ) -> Self {
        let views = ViewChain::none(shape);
        Self { carrier, layout: Some(layout), views, padding: None, hints, is_weak: false }
    }

    /// The form of a value that is a global array, or is host data.
    pub fn of(ty: &ValueType) -> Option<Self> {
        match ty.place() {
            Place::Global(form) => Some(Self::clone(form)),
            Place::Host => Some(Self::unplaced(ty.clone())),
            Place::Everywhere | Place::Tiles(_) => None,
        }
    }

    /// Whether it is on tiles, and is no view.
    pub fn is_placed(&self) -> bool {
        self.layout.is_some() && self.views.is_empty()
    }

    /// Whether the array is just its carrier, which is host data.
    pub fn is_host_data(&self) -> bool {
        *self.carrier.place() == Place::Host && self.views.is_empty()
    }

    /// The layout that follows from where the elements are stored, if one does.
    pub fn inherited_layout(&self) -> Option<Layout> {
        self.views.follow(self.layout.as_ref()?)
    }

    /// Whether the stored blocks have no padding.
    pub fn is_even(&self) -> bool {
        let mut lens = self.views.stored.iter().enumerate();
        self.layout.as_ref().is_some_and(|it| lens.all(|(axis, len)| len % it.parts(axis) == 0))
    }

    /// Fails unless the array lies within its carrier.
    pub fn verify(&self) -> Result<()> {
        let Self { carrier, layout, views, .. } = self;
        let stored = TensorType::new(carrier.dtype(), &views.stored)?;
        let is_carried = match layout {
            Some(layout) => {
                let block = layout.block_shape(&views.stored);
                layout.splits.len() == stored.ndim()
                    && carrier.tiles() == Some(layout.tiles())
                    && carrier.shard().size() == block.iter().product::<usize>()
            }
            None => *carrier.place() == Place::Host && *carrier.whole() == stored,
        };
        let mesh_axes = layout.as_ref().map(|it| it.mesh().shape().len());
        ensure!(self.hints.chip_axes <= mesh_axes, Shape, "its mesh lacks the axes over chips");
        ensure!(is_carried, Shape, "{carrier} doesn't hold the blocks of {stored}");
        for (position, view) in views.chain.iter().enumerate() {
            let seen = TensorType::new(stored.dtype(), &view.shape)?;
            let source = views.source_shape(position);
            ensure!(view.is_within(source), Shape, "{seen} is not a view of {}", Tuple(source));
        }
        Ok(())
    }
}

/// Prints what follows an array's dtype and shape, such as ` as (x, -) of Mesh(...)`.
impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_weak {
            f.write_str(" weak")?;
        }
        if !self.views.is_empty() {
            write!(f, " viewing {:?}", self.views.stored)?;
        }
        match &self.layout {
            Some(layout) => write!(f, " as {layout}"),
            None => f.write_str(" on the host"),
        }
    }
}
