//! The kinds of node, and the rule that gives each one's result types.

use std::fmt;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tilery_tensor::{DType, Error, Number, Result, SourceLine, Tensor, TensorType, ensure, error};

use super::{Cond, Graph, Loop, Region, ValueId};
use crate::global::GlobalNode;
use crate::op::Op;
use crate::{Code, Exchange, Map, Runs, Spec, Tiles, ValueType, View};

/// One operation of a graph.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it does.
    pub kind: NodeKind,
    /// The values that it reads.
    pub operands: SmallVec<[ValueId; 3]>,
    /// The values that it defines.
    pub results: SmallVec<[ValueId; 1]>,
    /// Who asked for it.
    pub origin: Arc<Origin>,
    /// Whether lowering made it. Passes leave the user's own tile nodes alone.
    pub is_generated: bool,
    /// Whether it is an exchange of constants that is done once, when the program is loaded.
    pub is_preloaded: bool,
}

/// The call in the user's program that an operation came from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The function, op or vertex, by the name that the user knows.
    pub operation: String,
    /// The user's line.
    pub line: SourceLine,
    /// The labels of the enclosing scopes, joined by `/`.
    pub scope: Option<Arc<str>>,
}

impl Origin {
    /// Makes `error` name this call.
    pub fn blame(&self, error: Error) -> Error {
        error.during(&self.operation, &self.line)
    }

    /// The origin of a node that this call lowers to, whose own scope lies within this one.
    #[must_use]
    pub fn around(&self, inner: &Self) -> Self {
        let scope = match (&self.scope, &inner.scope) {
            (Some(outer), Some(inner)) => Some(format!("{outer}/{inner}").into()),
            (outer, inner) => outer.clone().or_else(|| inner.clone()),
        };
        Self { operation: inner.operation.clone(), line: self.line.clone(), scope }
    }

    /// The operation, after its scope if it has one.
    pub fn label(&self) -> String {
        match &self.scope {
            Some(scope) => format!("{scope}/{}", self.operation),
            None => self.operation.clone(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.label(), self.line)
    }
}

/// Everything that a program can do.
#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Data that is part of the program.
    Constant(Constant),
    /// Another way to see the operands' shards.
    View(View),
    /// Moves data.
    Exchange(Exchange),
    /// Computes on each shard.
    Map(Map),
    /// Aligns the clocks of all the operands' tiles. It has no results.
    Barrier,
    /// Reads the clock under each shard of the first operand.
    Clock {
        /// Whether the clocks of all the operands' tiles are aligned first.
        sync: bool,
    },
    /// Repeats a graph.
    Loop(Box<Loop>),
    /// Runs one of two graphs.
    Cond(Box<Cond>),
    /// An op on whole arrays. Lowering replaces it, so the model and the executor never see one.
    Global(Arc<GlobalNode>),
    /// Runs a graph once. Differentiation replaces it, so no program has one.
    Region(Box<Region>),
}

/// A tensor that is part of the program, and where it is.
#[derive(Clone, Debug)]
pub enum Constant {
    /// On the host.
    Host(Tensor),
    /// A 0-d tensor that every tile knows.
    Everywhere(Tensor),
    /// Split over the tiles along axis 0.
    Sharded(Tensor, Tiles),
    /// Whole on each of the tiles.
    Replicated(Tensor, Tiles),
}

impl NodeKind {
    /// Checks the operands, and gives the type of each result.
    ///
    /// This is the only check: once it passes, the mirror and the device trust the node.
    pub fn result_types(&self, spec: &Spec, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        let results = match self {
            Self::Constant(constant) => vec![constant.result_type()?],
            Self::View(view) => vec![view.result_type(operands)?],
            Self::Exchange(exchange) => vec![exchange.result_type(operands)?],
            Self::Map(map) => {
                map.tiles.iter().try_for_each(|tiles| tiles.check(spec))?;
                map.result_types(operands)?
            }
            Self::Barrier => check_barrier(operands).map(|()| Vec::new())?,
            Self::Clock { .. } => vec![counts_type(operands)?],
            Self::Loop(repeated) => repeated.result_types(operands)?,
            Self::Cond(cond) => cond.result_types(operands)?,
            Self::Global(node) => node.result_types(operands)?,
            Self::Region(region) => region.result_types(operands)?,
        };
        // Other nodes' results lie on tiles that were checked when their operands were made.
        if matches!(self, Self::Constant(_) | Self::Exchange(_)) {
            results.iter().try_for_each(|result| result.check_tiles(spec))?;
        }
        Ok(results)
    }

    /// The rows that this node takes, if it is an [`Exchange::Pick`].
    ///
    /// `scalar` gives the value of the operand at a position. Fails if a row doesn't exist.
    pub fn picked_rows(
        &self,
        operands: &[&ValueType],
        scalar: impl Fn(usize) -> Number,
    ) -> Result<Option<Runs>> {
        let Self::Exchange(Exchange::Pick { choices, .. }) = self else { return Ok(None) };
        let rows = (1..operands.len()).filter_map(|position| scalar(position).to_integer());
        Ok(Some(Exchange::rows(operands[0].whole(), rows)?.select(choices)))
    }

    /// The built-in op, if this is a map of one.
    pub fn op(&self) -> Option<&Op> {
        if let Self::Map(Map { code: Code::Op(op), .. }) = self { Some(op) } else { None }
    }

    /// The graphs that this node holds, if it is a loop, a branch or a region.
    pub fn graphs(&self) -> SmallVec<[&Graph; 2]> {
        match self {
            Self::Loop(repeated) => repeated.test.iter().chain([&repeated.body]).collect(),
            Self::Cond(cond) => smallvec![&cond.on_true, &cond.on_false],
            Self::Region(region) => smallvec![&region.body],
            _ => SmallVec::new(),
        }
    }

    /// Like [`graphs`](Self::graphs), to change them.
    pub fn graphs_mut(&mut self) -> SmallVec<[&mut Graph; 2]> {
        match self {
            Self::Loop(repeated) => repeated.test.iter_mut().chain([&mut repeated.body]).collect(),
            Self::Cond(cond) => smallvec![&mut cond.on_true, &mut cond.on_false],
            Self::Region(region) => smallvec![&mut region.body],
            _ => SmallVec::new(),
        }
    }
}

impl Constant {
    /// The data.
    pub fn data(&self) -> &Tensor {
        match self {
            Self::Host(data)
            | Self::Everywhere(data)
            | Self::Sharded(data, _)
            | Self::Replicated(data, _) => data,
        }
    }

    fn result_type(&self) -> Result<ValueType> {
        match self {
            Self::Host(data) => Ok(ValueType::host(data.ty().clone())),
            Self::Everywhere(data) => {
                ensure!(data.ty().ndim() == 0, Shape, "{} is not a scalar", data.ty());
                Ok(ValueType::everywhere(data.dtype()))
            }
            Self::Sharded(data, tiles) => ValueType::split(data.ty(), tiles.clone()),
            Self::Replicated(data, tiles) => ValueType::sharded(data.ty().clone(), tiles.clone()),
        }
    }
}

fn check_barrier(arrays: &[&ValueType]) -> Result<()> {
    for (position, array) in arrays.iter().enumerate() {
        array.require_tiles()?;
        let (dtype, first) = (array.dtype(), arrays[0].dtype());
        ensure!(dtype.width() == first.width(), Type,
            "array {position} holds {dtype} and array 0 holds {first}, which differ in width";
            "use one barrier for each width, or convert an array first");
    }
    Ok(())
}

fn counts_type(arrays: &[&ValueType]) -> Result<ValueType> {
    arrays.iter().try_for_each(|array| array.require_tiles().map(drop))?;
    let first = arrays.first().ok_or_else(|| {
        error!(Argument, "there is no array to say which tiles' clocks to read"; "give at least one")
    })?;
    ValueType::sharded(TensorType::scalar(DType::U64), first.require_tiles()?.clone())
}

impl Node {
    /// A node that the user asked for.
    pub fn new(
        kind: NodeKind,
        operands: &[ValueId],
        results: &[ValueId],
        origin: Arc<Origin>,
    ) -> Self {
        let (operands, results) = (operands.into(), results.into());
        Self { kind, operands, results, origin, is_generated: false, is_preloaded: false }
    }
}
