//! Exchanges: the only way that data moves between tiles, or between tiles and the host.

mod coord;
mod piece;
mod table;

use std::sync::Arc;

pub use coord::{Affine, Coord};
pub use piece::{Nest, NestAxis, Piece, Stride};
pub use table::{Table, integer_at};
use tilery_tensor::{Number, Result, TensorType, check_interrupt, ensure, error};

use crate::tiles::list_below;
use crate::{Integer, Place, Runs, Tiles, ValueType};

/// How each shard of an exchange's result is built. The pattern never depends on an array's data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Exchange {
    /// Shard `i` is row `rows[i]` of the operand, along its axis 0.
    Gather {
        /// The source of each shard.
        rows: Runs,
        /// The tile of each shard.
        tiles: Tiles,
        /// Whether to copy a shard that is already on its tile, rather than share it.
        copy: bool,
    },
    /// A gather whose rows are scalars known only at run time, such as a loop index.
    Pick {
        /// For each shard, which of the operands after the first holds its row.
        choices: Runs,
        /// The tile of each shard.
        tiles: Tiles,
    },
    /// Every shard is the whole operand.
    Replicate(Tiles),
    /// Each row of the result comes from where a table says.
    Take {
        /// The type of the result, which is on tiles.
        result: ValueType,
        /// The origin of each row.
        table: Arc<Table>,
        /// The value of every element of a row that has no origin.
        fill: Number,
    },
    /// The general form of a regular pattern.
    Pieces {
        /// The type of the result, which may be on the host.
        result: ValueType,
        /// What is copied. Where pieces overlap, the later one wins.
        pieces: Vec<Piece>,
        /// The value of every element that no piece writes.
        fill: Number,
    },
}

impl Exchange {
    /// The later pieces, if the first copies the whole first operand and no other reads that.
    ///
    /// Such an *overlay* writes over a part of an array. It works in place if the result has the
    /// operand's type, which [`overlay_of`](Self::overlay_of) checks too.
    pub fn overlay(&self) -> Option<&[Piece]> {
        let Self::Pieces { result, pieces, .. } = self else { return None };
        let (first, rest) = pieces.split_first()?;
        let is_overlay = result.tiles().is_some()
            && !rest.is_empty()
            && rest.iter().all(|piece| piece.operand > 0)
            && *first == Piece::identity(result.whole().shape());
        is_overlay.then_some(rest)
    }

    /// The pieces that it writes over `first`, its first operand, if it can do so in place.
    pub fn overlay_of(&self, first: Option<&ValueType>) -> Option<&[Piece]> {
        self.overlay()
            .filter(|_| matches!(self, Self::Pieces { result, .. } if first == Some(result)))
    }

    /// Checks gather indices against axis 0 of `source`.
    pub fn rows(source: &TensorType, indices: impl IntoIterator<Item: Integer>) -> Result<Runs> {
        let count = row_count(source)?;
        list_below(indices, count, |index| no_such_row(index, count))
    }

    pub(crate) fn result_type(&self, operands: &[&ValueType]) -> Result<ValueType> {
        match (self, operands) {
            (Self::Gather { rows, tiles, .. }, [source]) => {
                let count = row_count(source.whole())?;
                if rows.end() > count {
                    return Err(no_such_row(rows.end() as i128 - 1, count));
                }
                gathered(source, rows, tiles)
            }
            (Self::Pick { choices, tiles }, [source, scalars @ ..]) => {
                row_count(source.whole())?;
                ensure!(choices.end() <= scalars.len(), Argument, "a row has no index");
                for scalar in scalars {
                    ensure!(scalar.is_everywhere() && scalar.dtype().is_integer(), Type,
                        "an index is {scalar}, but an exchange can't depend on an array's data";
                        "index with integers or a loop index");
                }
                gathered(source, choices, tiles)
            }
            (Self::Replicate(tiles), [source]) => {
                ValueType::sharded(source.whole().clone(), tiles.clone())
            }
            (Self::Take { result, table, fill }, [source]) => {
                fill.to_tensor(result.dtype())?;
                table.check(source, result).map(|()| result.clone())
            }
            (Self::Pieces { result, pieces, fill }, sources) => {
                fill.to_tensor(result.dtype())?;
                for (position, piece) in pieces.iter().enumerate() {
                    check_interrupt()?;
                    check_piece(piece, sources, result)
                        .map_err(|error| error.context(format_args!("piece {position}")))?;
                }
                Ok(result.clone())
            }
            _ => Err(error!(Argument, "this exchange can't take {} operands", operands.len())),
        }
    }
}

fn check_piece(piece: &Piece, sources: &[&ValueType], result: &ValueType) -> Result<()> {
    let source = sources.get(piece.operand).ok_or_else(|| error!(Argument, "it has no source"))?;
    ensure!(source.dtype() == result.dtype(), Type,
        "it copies {} into an array of {}", source.dtype(), result.dtype();
        "an exchange only moves data: convert it with convert_element_type first");
    ensure!(source.tiles().is_some() || *result.place() != Place::Host, Argument,
        "it copies from the host to the host";
        "at least one end of a piece must be on tiles");
    piece.check(source, result)
}

fn row_count(source: &TensorType) -> Result<usize> {
    source
        .shape()
        .first()
        .copied()
        .ok_or_else(|| error!(Shape, "a 0-d value has no rows to gather"; "replicate it instead"))
}

fn no_such_row(index: i128, count: usize) -> tilery_tensor::Error {
    error!(Index, "index {index} is out of range for axis 0, which has {count} entries";
        "gather indices are at least 0 and below {count}")
}

fn gathered(source: &ValueType, rows: &Runs, tiles: &Tiles) -> Result<ValueType> {
    ensure!(rows.len() == tiles.len(), Shape,
        "there are {} indices, but {} tiles", rows.len(), tiles.len();
        "give one index for each tile");
    ValueType::sharded(source.whole().row(), tiles.clone())
}
