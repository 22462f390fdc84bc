//! What a program is: specs, tile lists, ops, vertices, exchanges, global ops and the graph.
//!
//! Everything here is plain data with its checks. The mirror and the device share these rules and
//! nothing else.
//!
//! This crate is internal to Tilery. Depend on `tilery` instead.

#![forbid(unsafe_code)]

pub mod global;
pub mod op;

mod exchange;
mod graph;
mod kind;
mod map;
mod map_cost;
mod mesh;
mod param;
mod runs;
mod spec;
mod tiles;
mod traced;
mod value;
mod vertex;
mod view;

pub use exchange::{Affine, Coord, Exchange, Nest, NestAxis, Piece, Stride, Table, integer_at};
pub use graph::{
    Cond, Constant, Graph, Loop, LoopOperands, Node, NodeKind, Origin, Region, ValueId,
    check_predicate, check_same_types,
};
pub use kind::DTypeKind;
pub use map::{Code, IntoMapping, Map, Mapping, Useful, shard_types};
pub use map_cost::{Cycles, Flops, Overheads};
pub use mesh::{Along, Mesh};
pub use param::{Param, Params};
pub use runs::{Run, Runs};
pub use spec::{
    Grid, GridAxis, Ground, MAX_TILE_BYTES, MAX_TILES, Rates, Spec, Subsystem, squarest_width,
};
pub use tiles::{Integer, IntoTiles, Span, Tiles};
pub use traced::{Trace, Traceable, TracedVertex};
pub use value::{Place, ValueType};
pub use vertex::{
    FnVertex, InPlace, Position, Scratch, Shard, ShardCycles, Signature, Vertex, VertexCall,
    VertexFn, vertex,
};
pub use view::View;
