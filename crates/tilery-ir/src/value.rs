//! The type of a value in a program: its dtype, its shape and where it is.

use std::fmt;
use std::sync::Arc;

use tilery_tensor::{DType, Result, TensorType, error};

use crate::global::Form;
use crate::tiles::check_shard_count;
use crate::{Spec, Tiles};

/// Where a value is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In the host's memory.
    Host,
    /// Known to every tile for free: a plain number, a loop index, or a scalar computed from
    /// them. It never depends on an array.
    Everywhere,
    /// One shard on each of these tiles, along axis 0.
    Tiles(Tiles),
    /// A global array, which is seen in another value as the form says.
    Global(Arc<Form>),
}

/// All that is known of a value without its data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ValueType {
    whole: TensorType,
    shard: TensorType,
    place: Place,
}

impl ValueType {
    /// A tensor on the host.
    pub fn host(ty: TensorType) -> Self {
        Self { shard: ty.clone(), whole: ty, place: Place::Host }
    }

    /// A scalar that every tile knows.
    pub fn everywhere(dtype: DType) -> Self {
        let ty = TensorType::scalar(dtype);
        Self { shard: ty.clone(), whole: ty, place: Place::Everywhere }
    }

    /// One `shard` on each of `tiles`. Fails if the whole is beyond the limits.
    pub fn sharded(shard: TensorType, tiles: Tiles) -> Result<Self> {
        check_shard_count(tiles.len())?;
        Ok(Self { whole: shard.stacked(tiles.len())?, shard, place: Place::Tiles(tiles) })
    }

    /// `whole`, split over `tiles`. Fails unless its axis 0 has one entry for each.
    pub fn split(whole: &TensorType, tiles: Tiles) -> Result<Self> {
        let count = tiles.len();
        match whole.shape().first() {
            Some(&rows) if rows == count => Self::sharded(whole.row(), tiles),
            Some(rows) => Err(error!(Shape,
                "axis 0 of {whole} has {rows} entries, but there are {count} tiles";
                "reshape the array to ({count}, ...), or give {rows} tiles")),
            None => Err(error!(Shape, "a 0-d value has no axis 0 to split over {count} tiles";
                "replicate it instead")),
        }
    }

    /// A global array. One that is just host data has the type of that data.
    pub fn global(form: Arc<Form>) -> Result<Self> {
        if form.is_host_data() && !form.is_weak {
            return Ok(form.carrier.clone());
        }
        let whole = TensorType::new(form.carrier.dtype(), form.views.shape())?;
        Ok(Self { shard: whole.clone(), whole, place: Place::Global(form) })
    }

    /// The form, if this is a global array.
    pub fn form(&self) -> Option<&Arc<Form>> {
        if let Place::Global(form) = &self.place { Some(form) } else { None }
    }

    /// The type of the value that holds the data, which is this one unless it is a global array.
    pub fn carrier(&self) -> &Self {
        self.form().map_or(self, |form| &form.carrier)
    }

    /// The type that this has as a program's argument, where its padding may hold anything.
    #[must_use]
    pub fn without_padding(&self) -> Self {
        match self.form().filter(|form| form.padding.is_some()) {
            Some(form) => {
                let form = Form { padding: None, ..Form::clone(form) };
                Self { place: Place::Global(form.into()), ..self.clone() }
            }
            None => self.clone(),
        }
    }

    /// Whether the value stands for a plain number, and so takes the dtype of an array that it
    /// meets.
    pub fn is_weak(&self) -> bool {
        self.is_everywhere() || self.form().is_some_and(|form| form.is_weak)
    }

    /// The type of the whole value, tile axis included.
    pub fn whole(&self) -> &TensorType {
        &self.whole
    }

    /// The type of one shard. A value that isn't on tiles is a single shard.
    pub fn shard(&self) -> &TensorType {
        &self.shard
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    /// Where the value is.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The tiles, if the value is on tiles.
    pub fn tiles(&self) -> Option<&Tiles> {
        match &self.place {
            Place::Tiles(tiles) => Some(tiles),
            Place::Host | Place::Everywhere | Place::Global(_) => None,
        }
    }

    /// The tiles. Fails if the value isn't on tiles.
    pub fn require_tiles(&self) -> Result<&Tiles> {
        self.tiles().ok_or_else(|| {
            let shards = if self.is_everywhere() { "" } else { "take its shards, or " };
            error!(Type, "expected an array on tiles, and got {self}";
                "{shards}place it with tile_put_sharded or tile_put_replicated first")
        })
    }

    /// Fails if the value lies on a tile that the device doesn't have.
    pub fn check_tiles(&self, spec: &Spec) -> Result<()> {
        self.carrier().tiles().map_or(Ok(()), |tiles| tiles.check(spec))
    }

    /// The number of shards.
    pub fn shard_count(&self) -> usize {
        self.tiles().map_or(1, Tiles::len)
    }

    /// Whether this is a scalar that every tile knows.
    pub fn is_everywhere(&self) -> bool {
        self.place == Place::Everywhere
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Host => write!(f, "{} on the host", self.whole),
            Place::Everywhere => write!(f, "{} scalar", self.dtype()),
            Place::Tiles(tiles) => write!(f, "{} on tiles {tiles}", self.whole),
            Place::Global(form) => write!(f, "global {}{form}", self.whole),
        }
    }
}

impl fmt::Debug for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
