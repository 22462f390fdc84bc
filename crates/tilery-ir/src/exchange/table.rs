//! The fixed list of origins behind an irregular exchange.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tilery_tensor::{
    DType, Result, Tensor, TensorType, Tuple, cast_slice, cast_slice_mut, ensure, error,
    stop_point, stoppable, unravel,
};

use crate::ValueType;

/// For each *row* of a result, in row-major order, the row of the source that it is a copy of.
///
/// A row is a stretch of neighbouring elements of one shard, and is often a single element. Rows are
/// numbered through the whole source, so one table serves rows of any length.
pub struct Table {
    origins: Tensor,
    /// The rows that the source must have.
    end: usize,
    /// Graphs are hashed often, and a table may have millions of entries.
    fingerprint: u64,
}

impl Table {
    /// The origin of a row that takes the fill value.
    pub const FILLED: u32 = u32::MAX;

    /// Fails unless the origins are `u32`.
    pub fn new(origins: Tensor) -> Result<Arc<Self>> {
        let read = origins.as_slice::<u32>()?.iter().map(|origin| origin.wrapping_add(1));
        let end = read.max().unwrap_or(0) as usize;
        let mut hasher = DefaultHasher::new();
        (origins.shape(), origins.as_bytes()).hash(&mut hasher);
        Ok(Arc::new(Self { origins, end, fingerprint: hasher.finish() }))
    }

    /// A table of `shape` that is all [`FILLED`](Self::FILLED) until `write` has been at it.
    pub fn build(
        shape: &[usize],
        write: impl FnOnce(&mut [u32]) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let origins = Tensor::filled(TensorType::new(DType::U32, shape)?, |bytes| {
            bytes.fill(u8::MAX);
            stoppable(|| write(cast_slice_mut(bytes)))
        });
        Self::new(origins?)
    }

    /// The table of `tile_take`, whose rows are elements. Axis 0 of `source` counts its shards.
    pub fn of_elements(
        source: &TensorType,
        shards: &Tensor,
        offsets: &Tensor,
    ) -> Result<Arc<Self>> {
        for (name, list) in [("shards", shards), ("offsets", offsets)] {
            ensure!(list.dtype().is_integer(), Type, "{name} is {}", list.ty(); "give integers");
        }
        ensure!(shards.shape() == offsets.shape(), Shape,
            "shards has shape {}, but offsets has {}", Tuple(shards.shape()), Tuple(offsets.shape());
            "give a shard and an offset for each element of the result");
        let (count, size) = (super::row_count(source)?, source.row().size());
        Self::check_rows(source.size())?;
        Self::build(shards.shape(), |origins| {
            for (position, origin) in origins.iter_mut().enumerate() {
                stop_point(1);
                let [shard, offset] = [shards, offsets].map(|list| integer_at(list, position));
                if shard == -1 {
                    continue;
                }
                let place = || unravel(position, shards.shape());
                ensure!((0..count as i128).contains(&shard), Index,
                    "shards{:?} is {shard}, but the source has {count} shards", place();
                    "give a shard from 0 to below {count}, or -1 for the fill value");
                ensure!((0..size as i128).contains(&offset), Index,
                    "offsets{:?} is {offset}, but a shard has {size} elements", place();
                    "an offset counts through the flattened shard, from 0");
                *origin = (shard as usize * size + offset as usize) as u32;
            }
            Ok(())
        })
    }

    /// Fails if a source has more rows than a table can number.
    pub fn check_rows(rows: usize) -> Result<()> {
        ensure!(rows < Self::FILLED as usize, Limit,
            "a table can't number {rows} elements, since the limit is {}", Self::FILLED - 1;
            "work on a part of the array at a time");
        Ok(())
    }

    /// The origins, in the table's shape.
    pub fn tensor(&self) -> &Tensor {
        &self.origins
    }

    /// The origins.
    pub fn origins(&self) -> &[u32] {
        cast_slice(self.origins.as_bytes())
    }

    /// The rows that the source must have.
    pub fn end(&self) -> usize {
        self.end
    }

    /// The elements in a row, if the table makes `result`.
    pub fn row_size(&self, result: &ValueType) -> usize {
        result.whole().size().checked_div(self.origins().len()).unwrap_or(0)
    }

    pub(super) fn check(&self, source: &ValueType, result: &ValueType) -> Result<()> {
        let (entries, row) = (self.origins().len(), self.row_size(result));
        let shards = result.require_tiles()?.len();
        let suits = source.dtype() == result.dtype()
            && !source.is_everywhere()
            && entries * row == result.whole().size()
            && entries.is_multiple_of(shards)
            && (row == 0 || source.shard().size().is_multiple_of(row))
            && self.end.saturating_mul(row) <= source.whole().size();
        suits.then_some(()).ok_or_else(|| error!(Shape, "{self} can't make {result} from {source}"))
    }
}

/// An element of a tensor of integers.
pub fn integer_at(list: &Tensor, position: usize) -> i128 {
    list.number(position).and_then(|number| number.to_integer()).expect("it holds that integer")
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint && self.origins == other.origins
    }
}

impl Eq for Table {}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table{:?}", self.origins.shape())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}
