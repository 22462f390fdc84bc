//! The primitives on whole arrays, with their shape rules and their text.

use std::fmt;
use std::sync::Arc;

use tilery_tensor::{DType, Number, Result, TensorType, Tuple, ensure, error};

use super::{Layout, LazyView};
use crate::op::Op;
use crate::{Exchange, Table, ValueType};

/// An op on whole arrays. Everything else that global arrays do is a composition of these.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GlobalOp {
    /// A row of the op table, with the meaning that it would have on one huge tile.
    Op(Op),
    /// A reduction of the table, of the operand in another dtype. That is never stored whole.
    ReduceAs(Op, DType),
    /// A plain number, in the dtype of an array that it has met.
    Adopt(DType),
    /// A lazy view.
    View(LazyView),
    /// `fill` before and after each axis, as often as its entry of `widths` says.
    Pad {
        /// `(before, after)` for each axis.
        widths: Vec<(usize, usize)>,
        /// The value of the new elements.
        fill: Number,
    },
    /// The first operand, with the second written over a part of it.
    Update {
        /// Where the second operand's first element goes.
        corner: Vec<usize>,
    },
    /// The table's `dynamic_slice` along one axis. The operands are the array and the start.
    DynamicSlice {
        /// The axis.
        axis: usize,
        /// The length of the slice.
        len: usize,
    },
    /// The table's `dynamic_update_slice` along one axis, of an array, an update and a start.
    DynamicUpdate {
        /// The axis. The update is as long as the array on every other.
        axis: usize,
    },
    /// The table's `take`, by indices that are part of the program.
    TakeConstant {
        /// The indexed axis.
        axis: usize,
        /// The indices, counted from 0.
        positions: Arc<Table>,
        /// The type of the result, which says where it lies.
        like: ValueType,
    },
    /// Indices as `i64` positions from 0. It fails, as `take` does, if one is out of range.
    Positions {
        /// The length of the axis that they index.
        len: usize,
    },
    /// The elements in ascending order, and the position that each came from. It is stable.
    Sort {
        /// The axis that is sorted.
        axis: usize,
        /// The dtype of the positions.
        index_dtype: DType,
    },
    /// The same array in another place.
    Reshard(Destination),
    /// The operand's data, seen as the result's type says. It makes global arrays of tile arrays.
    Bind,
    /// The blocks of an array that is no view, padded with zeros, as a tile array.
    Blocks,
    /// The tile array that a gather or a replicating exchange would make of the whole array.
    Send(Exchange),
    /// The whole array, on the host.
    Read,
}

/// Where a reshard takes an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Destination {
    /// To a layout that the user chose.
    Given(Layout),
    /// To wherever the planner likes.
    Planned,
    /// Into blocks of its own, as near as can be to where its elements are.
    Nearest,
    /// To exactly this type, which is no view.
    Like(ValueType),
}

impl GlobalOp {
    /// The name in errors and in the text form.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Op(op) | Self::ReduceAs(op, _) => op.name(),
            Self::Adopt(_) => "adopt",
            Self::View(_) => "view",
            Self::Pad { .. } => "pad",
            Self::Update { .. } => "update",
            Self::DynamicSlice { .. } => "dynamic_slice",
            Self::DynamicUpdate { .. } => "dynamic_update_slice",
            Self::TakeConstant { .. } => "take",
            Self::Positions { .. } => "positions",
            Self::Sort { .. } => "sort",
            Self::Reshard(_) => "reshard",
            Self::Bind => "bind",
            Self::Blocks => "blocks",
            Self::Send(_) => "send",
            Self::Read => "read",
        }
    }

    /// Checks the operands, and gives the dtype and shape of each result.
    ///
    /// There is no answer for an op whose result depends on a layout.
    pub fn result_types(&self, operands: &[TensorType]) -> Result<Option<Vec<TensorType>>> {
        let one = |result| Ok(Some(vec![result]));
        match (self, operands) {
            (Self::Bind | Self::Blocks, [_]) => Ok(None),
            (Self::Reshard(_) | Self::Read, [x]) => one(x.clone()),
            (Self::Op(op), _) => op.result_shapes(operands).map(Some),
            (Self::ReduceAs(op, dtype), [x]) => op.result_shapes(&[x.with_dtype(*dtype)]).map(Some),
            (Self::Adopt(dtype), [x]) => one(x.with_dtype(*dtype)),
            (Self::View(view), [x]) => {
                ensure!(view.is_within(x.shape()), Shape, "{view} reaches outside {x}");
                one(TensorType::new(x.dtype(), &view.shape)?)
            }
            (Self::Pad { widths, fill }, [x]) => one(padded(x, widths, *fill)?),
            (Self::Update { corner }, [x, update]) => {
                check_update(x, update, corner)?;
                one(x.clone())
            }
            (&Self::DynamicSlice { axis, len }, [x, start]) => one(sliced(x, start, axis, len)?),
            (&Self::DynamicUpdate { axis }, [x, update, start]) => {
                let len = update.shape().get(axis).copied().unwrap_or(0);
                let slice = sliced(x, start, axis, len)?;
                ensure!(slice == *update, Shape, "{update} is no slice of {x} along axis {axis}");
                one(x.clone())
            }
            (Self::TakeConstant { axis, positions, .. }, [x]) => {
                ensure!(
                    x.shape().get(*axis).is_some_and(|&len| positions.end() <= len),
                    Index,
                    "{positions} reaches outside axis {axis} of {x}"
                );
                let operands = [x.clone(), positions.tensor().ty().clone()];
                Op::Take { axis: *axis as isize }.result_shapes(&operands).map(Some)
            }
            (Self::Positions { .. }, [indices]) => {
                check_integers(indices)?;
                one(indices.with_dtype(DType::I64))
            }
            (&Self::Sort { axis, index_dtype }, [x]) => {
                ensure!(axis < x.ndim(), Shape, "{x} has no axis {axis}");
                Ok(Some(vec![x.clone(), x.with_dtype(index_dtype)]))
            }
            (Self::Send(exchange), [x]) => {
                one(exchange.result_type(&[&ValueType::host(x.clone())])?.whole().clone())
            }
            _ => Err(error!(Argument, "{} can't take {} operands", self.name(), operands.len())),
        }
    }
}

fn padded(x: &TensorType, widths: &[(usize, usize)], fill: Number) -> Result<TensorType> {
    ensure!(widths.len() == x.ndim(), Shape,
        "there are widths for {} axes, but the array is {x}", widths.len();
        "give (before, after) for each axis");
    fill.to_tensor(x.dtype())?;
    let grown = x.shape().iter().zip(widths);
    let grown =
        grown.map(|(len, &(before, after))| len.saturating_add(before).saturating_add(after));
    TensorType::new(x.dtype(), grown.collect::<Vec<_>>())
}

fn check_update(x: &TensorType, update: &TensorType, corner: &[usize]) -> Result<()> {
    ensure!(x.dtype() == update.dtype(), Type, "{update} can't be written into {x}";
        "convert it with astype");
    let fits = |axis: usize| corner[axis].saturating_add(update.shape()[axis]) <= x.shape()[axis];
    ensure!(update.ndim() == x.ndim() && corner.len() == x.ndim() && (0..x.ndim()).all(fits), Shape,
        "{update} doesn't fit into {x} at {}", Tuple(corner);
        "an update has the array's rank, and is no longer on any axis");
    Ok(())
}

fn sliced(x: &TensorType, start: &TensorType, axis: usize, len: usize) -> Result<TensorType> {
    check_integers(start)?;
    ensure!(start.ndim() == 0, Shape, "a start is {start}"; "give one integer for each axis");
    ensure!(x.shape().get(axis).is_some_and(|&whole| len <= whole), Shape,
        "a slice of {len} doesn't fit axis {axis} of {x}"; "a slice is no longer than its axis");
    let mut shape = x.shape().to_vec();
    shape[axis] = len;
    TensorType::new(x.dtype(), shape)
}

fn check_integers(indices: &TensorType) -> Result<()> {
    ensure!(indices.dtype().is_integer(), Type, "the indices are {indices}";
        "give integers; to choose by bools, index with them or use where");
    Ok(())
}

impl fmt::Display for GlobalOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name();
        match self {
            Self::Op(op) => op.fmt(f),
            Self::ReduceAs(op, dtype) => write!(f, "{op} as {dtype}"),
            Self::View(view) => view.fmt(f),
            Self::Pad { widths, fill } => write!(f, "{name} widths={widths:?} fill={fill}"),
            Self::Update { corner } => write!(f, "{name} corner={corner:?}"),
            Self::DynamicSlice { axis, len } => write!(f, "{name} axis={axis} len={len}"),
            Self::DynamicUpdate { axis } | Self::Sort { axis, .. } => {
                write!(f, "{name} axis={axis}")
            }
            Self::TakeConstant { axis, positions, .. } => {
                write!(f, "{name} axis={axis} {positions}")
            }
            Self::Positions { len } => write!(f, "{name} len={len}"),
            Self::Send(Exchange::Gather { rows, .. }) => write!(f, "{name} rows={rows}"),
            Self::Adopt(_)
            | Self::Reshard(_)
            | Self::Bind
            | Self::Blocks
            | Self::Send(_)
            | Self::Read => f.write_str(name),
        }
    }
}
