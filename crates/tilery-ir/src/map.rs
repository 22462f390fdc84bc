//! Maps: an op or a vertex, run on every shard where it lies.

use std::sync::Arc;

use smallvec::SmallVec;
use tilery_tensor::{DType, Error, Result, TensorType, ensure, error};

use crate::op::Op;
use crate::{
    FnVertex, Graph, IntoTiles, NodeKind, Place, Tiles, Traceable, TracedVertex, ValueType, Vertex,
    VertexCall, check_same_types,
};

/// An op or a vertex, with the options of `tile_map`. See [`IntoMapping`].
#[must_use]
pub struct Mapping {
    work: Callee,
    tiles: Option<Result<Tiles>>,
    sync: bool,
    in_place: bool,
}

enum Callee {
    Op(Op),
    Vertex(Arc<dyn Vertex>),
    Trace(Traceable),
}

/// What `tile_map` can run: an [`Op`], a [`Vertex`], or either with options.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an op or a vertex",
    note = "pass an `Op`, or make a vertex of a closure with `vertex(name, closure)`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait IntoMapping: Sized {
    /// The work, with whatever options it has so far.
    fn into_mapping(self) -> Mapping;

    /// Gives the tiles, for work that has no array among its operands.
    fn on(self, tiles: impl IntoTiles) -> Mapping {
        Mapping { tiles: Some(tiles.into_tiles()), ..self.into_mapping() }
    }

    /// Aligns the clocks of the tiles first.
    fn synced(self) -> Mapping {
        Mapping { sync: true, ..self.into_mapping() }
    }

    /// Writes the first result over the first operand, which should be passed by value.
    ///
    /// Shards that another live array shares are copied first, and the profile shows it.
    fn in_place(self) -> Mapping {
        Mapping { in_place: true, ..self.into_mapping() }
    }
}

impl IntoMapping for Mapping {
    fn into_mapping(self) -> Mapping {
        self
    }
}

impl IntoMapping for Op {
    fn into_mapping(self) -> Mapping {
        Mapping::of(Callee::Op(self))
    }
}

#[diagnostic::do_not_recommend]
impl<V: Vertex> IntoMapping for V {
    fn into_mapping(self) -> Mapping {
        Mapping::of(Callee::Vertex(Arc::new(self)))
    }
}

#[doc(hidden)]
impl IntoMapping for Traceable {
    fn into_mapping(self) -> Mapping {
        Mapping::of(Callee::Trace(self))
    }
}

impl IntoMapping for &FnVertex {
    fn into_mapping(self) -> Mapping {
        self.clone().into_mapping()
    }
}

#[doc(hidden)]
impl Mapping {
    fn of(work: Callee) -> Self {
        Self { work, tiles: None, sync: false, in_place: false }
    }

    pub fn name(&self) -> &str {
        match &self.work {
            Callee::Op(op) => op.name(),
            Callee::Vertex(vertex) => vertex.name(),
            Callee::Trace(trace) => &trace.name,
        }
    }

    /// The dtype that a plain number takes, given the dtypes of the arrays, and of all the operands
    /// that have one.
    pub fn number_dtype(
        &self,
        position: usize,
        strong: &[Option<DType>],
        typed: &[Option<DType>],
    ) -> Option<DType> {
        match &self.work {
            Callee::Op(op) => {
                op.number_dtype(position, strong).or(op.number_dtype(position, typed))
            }
            Callee::Vertex(_) | Callee::Trace(_) => typed.iter().find_map(|&dtype| dtype),
        }
    }

    /// The dtype that a weak scalar takes. A vertex gets it as it is.
    pub fn weak_dtype(&self, position: usize, own: DType, strong: &[Option<DType>]) -> DType {
        match &self.work {
            Callee::Op(op) => op.weak_dtype(position, own, strong),
            Callee::Vertex(_) | Callee::Trace(_) => own,
        }
    }

    /// Asks a vertex for its signature, which leaves plain data.
    pub fn resolve(self, operands: &[&ValueType]) -> Result<Map> {
        let tiles = self.tiles.transpose()?;
        let code = match self.work {
            Callee::Op(op) => Code::Op(op),
            Callee::Vertex(vertex) => {
                common_tiles(tiles.as_ref(), operands)?;
                Code::Vertex(Arc::new(VertexCall::new(vertex, shard_types(operands).into_vec())?))
            }
            Callee::Trace(Traceable { trace, .. }) => {
                let tiles = common_tiles(tiles.as_ref(), operands)?.ok_or_else(nowhere_to_run)?;
                Code::Traced(Arc::new(trace(&shard_types(operands))?.on(tiles, operands)?))
            }
        };
        Ok(Map { code, tiles, sync: self.sync, in_place: self.in_place, useful: None })
    }
}

/// The node that `tile_map` makes.
#[derive(Clone, Debug)]
pub struct Map {
    /// What runs on each shard.
    pub code: Code,
    /// The tiles, if the user gave them.
    pub tiles: Option<Tiles>,
    /// Whether the tiles' clocks are aligned first.
    pub sync: bool,
    /// Whether the first result takes over the first operand's memory.
    pub in_place: bool,
    /// What of its work counts, if a lowering knows that better than shapes tell.
    pub useful: Option<Useful>,
}

/// The part of a map's work that a global op asked for.
#[derive(Clone, Copy, Debug)]
pub struct Useful {
    /// The operations on all its shards, without padding or repeats.
    pub flops: u64,
    /// How many tiles do each block's work.
    pub copies: u64,
}

/// What a map runs.
#[derive(Clone, Debug)]
pub enum Code {
    /// A built-in op.
    Op(Op),
    /// A user's vertex.
    Vertex(Arc<VertexCall>),
    /// Element-wise ops on shards of one shape, as one vertex. The graph takes the map's operands,
    /// and its last node gives the result. The values in between never reach the tile's memory.
    Fused(Arc<Graph>),
    /// A user's vertex, as built-in ops.
    Traced(Arc<TracedVertex>),
}

impl Code {
    /// The ops that it is made of, if it is several.
    pub fn body(&self) -> Option<&Graph> {
        match self {
            Self::Fused(body) => Some(body),
            Self::Traced(vertex) => Some(&vertex.body),
            Self::Op(_) | Self::Vertex(_) => None,
        }
    }
}

impl Map {
    /// The tiles that run the map, or `None` for arithmetic on scalars that every tile knows.
    pub fn placement<'a>(&'a self, operands: &[&'a ValueType]) -> Option<&'a Tiles> {
        self.tiles.as_ref().or_else(|| operands.iter().find_map(|operand| operand.tiles()))
    }

    /// Each operand that is given up, with the result that takes over its memory.
    pub fn in_place_pairs(&self) -> SmallVec<[(usize, usize); 2]> {
        let mut pairs = SmallVec::new();
        match &self.code {
            Code::Vertex(call) => pairs.extend(call.signature.in_place_pairs()),
            Code::Traced(vertex) => pairs.extend(vertex.in_place.iter().copied()),
            Code::Op(_) | Code::Fused(_) => {}
        }
        if self.in_place && pairs.iter().all(|&(operand, result)| operand != 0 && result != 0) {
            pairs.push((0, 0));
        }
        pairs
    }

    /// Whether this is built-in work that goes element by element.
    pub fn is_elementwise(&self) -> bool {
        match &self.code {
            Code::Op(op) => op.is_elementwise(),
            Code::Vertex(_) | Code::Traced(_) => false,
            Code::Fused(_) => true,
        }
    }

    /// Whether this reads or advances the tiles' random generators.
    pub fn uses_generator(&self) -> bool {
        matches!(&self.code, Code::Op(op) if op.uses_generator())
    }

    /// Whether its order among other such maps can be observed.
    pub fn has_effects(&self) -> bool {
        self.uses_generator()
            || matches!(&self.code, Code::Vertex(call) if call.needs_driving_thread())
    }

    pub(crate) fn result_types(&self, operands: &[&ValueType]) -> Result<Vec<ValueType>> {
        let tiles = common_tiles(self.tiles.as_ref(), operands)?;
        let shards = match &self.code {
            Code::Op(op) => op.result_shapes(&shard_types(operands))?,
            Code::Vertex(call) => call.outputs().cloned().collect(),
            Code::Fused(body) => vec![fused_result(body, tiles, operands)?],
            Code::Traced(vertex) => vertex.results(tiles, operands)?,
        };
        if let (Some(cycles), Some(tiles)) = (self.cycles_by_shard(), tiles) {
            ensure!(cycles.len() == tiles.len(), Shape,
                "the vertex gives cycles for {} shards, but it runs on {}", cycles.len(), tiles.len();
                "give one number for each shard, or one number for all");
        }
        let results: Vec<_> = match tiles {
            Some(tiles) => {
                let on_tiles = |shard| ValueType::sharded(shard, tiles.clone());
                shards.into_iter().map(on_tiles).collect::<Result<_>>()?
            }
            None if self.is_elementwise() => vec![ValueType::everywhere(shards[0].dtype())],
            None => return Err(nowhere_to_run()),
        };
        for (operand, result) in self.in_place_pairs() {
            check_in_place(operands.get(operand).copied(), results.get(result))?;
        }
        Ok(results)
    }
}

/// The type of one shard of each value.
pub fn shard_types(values: &[&ValueType]) -> SmallVec<[TensorType; 3]> {
    values.iter().map(|value| value.shard().clone()).collect()
}

fn nowhere_to_run() -> Error {
    error!(Tiles, "no operand is on tiles, so there is nowhere to run";
        "give the tiles: `tiles=` in Python, `.on(tiles)` in Rust")
}

fn common_tiles<'a>(
    given: Option<&'a Tiles>,
    operands: &[&'a ValueType],
) -> Result<Option<&'a Tiles>> {
    let mut common = given;
    for (position, operand) in operands.iter().enumerate() {
        if *operand.place() == Place::Everywhere {
            continue;
        }
        let tiles = operand.require_tiles()?;
        let expected = *common.get_or_insert(tiles);
        ensure!(tiles == expected, Tiles,
            "operand {position} is on tiles {tiles}, but the work is on tiles {expected}";
            "tile_map never moves data: bring the operand over with tile_put_sharded or tile_gather");
    }
    Ok(common)
}

fn fused_result(
    body: &Graph,
    tiles: Option<&Tiles>,
    operands: &[&ValueType],
) -> Result<TensorType> {
    check_same_types(("the fused ops", &body.types(&body.inputs)), ("the map", operands))?;
    let last = body.nodes.last().filter(|last| last.results[..] == body.outputs);
    let result = last.and(body.outputs.first()).map(|&result| &body[result]);
    let result =
        result.ok_or_else(|| error!(Argument, "the last fused op must give the result"))?;
    for node in &body.nodes {
        let is_plain = matches!(&node.kind,
            NodeKind::Map(Map { code: Code::Op(op), sync: false, in_place: false, .. })
                if op.is_elementwise());
        let is_like_result = |ty: &&ValueType| {
            tiles.is_some() && ty.tiles() == tiles && ty.shard().shape() == result.shard().shape()
        };
        ensure!(
            is_plain && body.types(&node.results).iter().all(is_like_result),
            Argument,
            "{} can't be fused into {result}",
            node.kind
        );
    }
    Ok(result.shard().clone())
}

fn check_in_place(operand: Option<&ValueType>, result: Option<&ValueType>) -> Result<()> {
    const REMEDY: &str = "only a result of the operand's own shape and dtype can run in place";
    let (Some(operand), Some(result)) = (operand, result) else {
        return Err(error!(Argument, "running in place takes an operand and a result"; "{REMEDY}"));
    };
    operand.require_tiles()?;
    let (operand, result) = (operand.shard(), result.shard());
    ensure!(operand.dtype() == result.dtype(), Type, "{result} can't overwrite {operand}"; "{REMEDY}");
    ensure!(operand == result, Shape, "{result} can't overwrite {operand}"; "{REMEDY}");
    Ok(())
}
