//! Borders from neighbouring shards, in one exchange.

use std::ops::Range;
use std::str::FromStr;

use tilery_ir::{Piece, ValueType};
use tilery_runtime::{TileShardedArray, library};
use tilery_tensor::{Error, Number, Result, TensorType, ensure, error, row_major_strides};

use crate::Along;
use crate::shards::{affine, assemble};

/// The most pairs of a neighbour and an edge that one halo may draw on.
const MAX_PIECES: usize = 1 << 18;

/// What a halo holds beyond the first and last shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Edge {
    /// The rows from the other end, as on a ring.
    Wrap,
    /// The outermost row, repeated.
    Clamp,
    /// This value.
    Fill(Number),
}

/// Reads `wrap`, `clamp`, or `fill`, which fills with zeros.
impl FromStr for Edge {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "wrap" => Ok(Self::Wrap),
            "clamp" => Ok(Self::Clamp),
            "fill" => Ok(Self::Fill(Number::Int(0))),
            _ => Err(error!(Argument, "there is no edge {name:?}";
                "choose \"wrap\", \"clamp\" or \"fill\"")),
        }
    }
}

/// Each shard with `width` more rows on both sides, taken from as many neighbours as that needs.
///
/// Along several axes of a mesh, the `k`th of them extends axis `k` of the shard, corners included.
/// Fails if the shard has too few axes, or if there is no row to wrap or clamp to.
#[track_caller]
pub fn halo(
    x: &TileShardedArray,
    width: usize,
    edge: Edge,
    along: impl Into<Along>,
) -> Result<TileShardedArray> {
    library("halo", || {
        let (mesh, axes) = along.into().resolve(x.tiles())?;
        ensure!(axes.len() <= x.tile_aval().ndim(), Shape,
            "a shard of {} has too few axes for a halo along {} of them", x.tile_aval(), axes.len();
            "give each shard one axis for each mesh axis, or name fewer mesh axes");
        let mut shape = x.tile_shape().to_vec();
        for len in &mut shape[..axes.len()] {
            ensure!(*len > 0 || width == 0 || matches!(edge, Edge::Fill(_)), Shape,
                "the shards, {}, have no rows to wrap or clamp to", x.tile_aval();
                "use a fill value");
            *len = len.saturating_add(width.saturating_mul(2));
        }
        let result = ValueType::sharded(TensorType::new(x.dtype(), shape)?, x.tiles().clone())?;

        let lines = axes.iter().zip(x.tile_shape());
        let lines: Vec<_> = lines.map(|(&axis, &rows)| (mesh.shape()[axis], rows)).collect();
        let most = lines.iter().map(|&(_, rows)| 4 * width.div_ceil(rows.max(1)) + 1);
        ensure!(most.fold(1, usize::saturating_mul) <= MAX_PIECES, Limit,
            "a halo of {width} on shards of {} needs more than {MAX_PIECES} pieces", x.tile_aval();
            "use larger shards, or all_gather");

        let strides = row_major_strides(mesh.shape());
        let mut whole = Piece {
            operand: 0,
            extents: Vec::new(),
            from: vec![affine(0, [])],
            to: vec![affine(0, [])],
        };
        for axis in mesh.other_axes(&axes) {
            whole.extents.push(mesh.shape()[axis]);
            whole.from[0].steps.push(strides[axis] as i64);
            whole.to[0].steps.push(strides[axis] as i64);
        }
        let pieces = axes.iter().zip(lines).fold(vec![whole], |pieces, (&axis, (shards, rows))| {
            let (strips, stride) = (strips(shards, rows, width, edge), strides[axis]);
            let each = |piece| strips.iter().map(move |strip| strip.extend(piece, stride));
            pieces.iter().flat_map(each).collect()
        });
        let pieces = pieces.into_iter().map(|piece| piece.complete(x.as_value().ty(), &result));
        let pieces = pieces.collect::<Result<_>>()?;
        let fill = if let Edge::Fill(fill) = edge { fill } else { Number::Int(0) };
        assemble(x.device(), "tile_exchange", &[x.as_value()], result, pieces, fill)
            .map(TileShardedArray::from_value)
    })
}

/// Along one axis, the same rows of some neighbouring shards of the result, and their source.
struct Strip {
    shards: Range<usize>,
    rows: Range<usize>,
    /// The shard and row that the first of them copies.
    source: (usize, usize),
    /// 1 if the source moves along, and 0 if it is an edge that repeats.
    step: usize,
}

impl Strip {
    /// Adds a variable for the shard and one for the row, and the coordinates of this axis.
    fn extend(&self, piece: &Piece, shard_stride: usize) -> Piece {
        let mut piece = piece.clone();
        let earlier = piece.extents.len();
        piece.extents.extend([self.shards.len(), self.rows.len()]);
        let target = (self.shards.start, self.rows.start);
        for (end, (shard, row), step) in
            [(&mut piece.from, self.source, self.step), (&mut piece.to, target, 1)]
        {
            end[0].offset += (shard * shard_stride) as i64;
            end[0].steps.extend([(step * shard_stride) as i64, 0]);
            end.push(affine(row, std::iter::repeat_n(0, earlier + 1).chain([step])));
        }
        piece
    }
}

/// All that a line of `shards` shards of `rows` rows receives.
fn strips(shards: usize, rows: usize, width: usize, edge: Edge) -> Vec<Strip> {
    if rows == 0 {
        return Vec::new();
    }
    let reach = width.div_ceil(rows);
    let mut strips = Vec::new();
    for neighbour in 0..=2 * reach {
        // Laid end to end, the neighbours overhang the result by this much at each side.
        let overhang = reach * rows - width;
        let start = (neighbour * rows).max(overhang);
        let end = ((neighbour + 1) * rows).min(overhang + rows + 2 * width);
        let mut add = |shards: Range<usize>, source, step| {
            if !shards.is_empty() {
                strips.push(Strip { shards, rows: start - overhang..end - overhang, source, step });
            }
        };
        let (row, hop) = (start % rows, neighbour as isize - reach as isize);
        if edge == Edge::Wrap {
            let hop = hop.rem_euclid(shards as isize) as usize;
            add(0..shards - hop, (hop, row), 1);
            add(shards - hop..shards, (0, row), 1);
            continue;
        }
        let outside = hop.unsigned_abs().min(shards);
        let (inside, first, beyond, outermost) = match hop < 0 {
            true => (outside..shards, 0, 0..outside, (0, 0)),
            false => {
                (0..shards - outside, outside, shards - outside..shards, (shards - 1, rows - 1))
            }
        };
        add(inside, (first, row), 1);
        if edge == Edge::Clamp {
            add(beyond, outermost, 0);
        }
    }
    strips
}
