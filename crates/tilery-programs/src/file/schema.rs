//! A file's description, as JSON. `docs/programs.md` says what each field means.
//!
//! These types are a promise to users: never change one. They name none of Tilery's own types, and
//! ops, vertices and dtypes appear by name, so those are free to change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A position in one of the description's tables, or among a graph's values.
pub type Id = usize;

macro_rules! stored {
    ($($item:item)*) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "snake_case")]
        $item
    )*};
}

stored! {
    #[derive(Default)]
    pub struct Description {
        /// The device, as the text of a spec file.
        pub spec: String,
        pub inputs: Vec<Port>,
        pub outputs: Vec<Port>,
        pub donated: Vec<bool>,
        /// The tensors that the main graph takes after its arguments.
        pub captures: Vec<Id>,
        pub origin: Id,
        pub nesting: Option<String>,
        pub tiles: Vec<Vec<Run>>,
        pub types: Vec<Type>,
        pub origins: Vec<Origin>,
        /// Their elements follow the description, in this order.
        pub tensors: Vec<Tensor>,
        /// Each comes before the one node that holds it. The last is the main graph.
        pub graphs: Vec<Graph>,
    }

    pub struct Port {
        pub name: String,
        pub global: Option<Global>,
    }

    pub struct Global {
        pub stored: Vec<usize>,
        pub layout: Option<Layout>,
        pub views: Vec<GlobalView>,
        pub home: Option<Id>,
        pub given: bool,
        /// Version 1 lacks it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub chip_axes: Option<usize>,
    }

    pub struct Layout {
        pub tiles: Id,
        pub mesh: Vec<(String, usize)>,
        pub spec: Vec<Vec<String>>,
    }

    pub struct GlobalView {
        pub shape: Vec<usize>,
        /// There are none for a reshape.
        pub coordinates: Option<Vec<Affine>>,
    }

    /// The first value, the step and the length.
    pub struct Run(pub usize, pub isize, pub usize);

    /// The offset, and the coefficient of each variable.
    pub struct Affine(pub i64, pub Vec<i64>);

    pub struct Tensor {
        pub dtype: String,
        pub shape: Vec<usize>,
    }

    pub enum Type {
        Host(Tensor),
        Everywhere { dtype: String },
        Sharded { shard: Tensor, tiles: Id },
    }

    pub struct Origin {
        pub operation: String,
        pub file: String,
        pub line: u32,
        pub scope: Option<String>,
    }

    pub struct Graph {
        /// The type of each value.
        pub values: Vec<Id>,
        pub inputs: Vec<Id>,
        pub outputs: Vec<Id>,
        pub nodes: Vec<Node>,
    }

    pub struct Node {
        pub does: Kind,
        pub operands: Vec<Id>,
        pub results: Vec<Id>,
        pub origin: Id,
        /// Version 1 lacks it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub preloaded: bool,
    }

    pub enum Kind {
        HostConstant { tensor: Id },
        ScalarConstant { tensor: Id },
        ShardedConstant { tensor: Id, tiles: Id },
        ReplicatedConstant { tensor: Id, tiles: Id },
        Slice { shards: Run, window: Vec<(usize, usize)>, shape: Vec<usize> },
        Reshape { shape: Vec<usize> },
        Concatenate,
        Gather { rows: Vec<Run>, tiles: Id, copy: bool },
        Pick { choices: Vec<Run>, tiles: Id },
        Replicate { tiles: Id },
        Exchange { result: Id, pieces: Vec<Piece>, fill: Param },
        /// Version 1 lacks it.
        Take { result: Id, table: Id, fill: Param },
        Op(Map),
        Vertex(Map),
        /// Version 1 lacks it.
        Fused { body: Id, tiles: Option<Id> },
        /// Version 1 lacks it.
        Traced(Traced),
        Barrier,
        Clock { sync: bool },
        Loop { test: Option<Id>, body: Id },
        Cond { on_true: Id, on_false: Id },
    }

    pub struct Piece {
        pub operand: usize,
        pub extents: Vec<usize>,
        pub from: Vec<Affine>,
        pub to: Vec<Affine>,
    }

    pub struct Map {
        pub name: String,
        /// All of them, so that no default is part of the format.
        pub params: BTreeMap<String, Param>,
        pub tiles: Option<Id>,
        pub sync: bool,
        pub in_place: bool,
        /// Version 1 lacks it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub flops: Option<u64>,
        /// How many tiles repeat each part of those operations, if several do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub copies: Option<u64>,
    }

    pub struct Traced {
        pub name: String,
        pub body: Id,
        pub tiles: Option<Id>,
        pub sync: bool,
        pub in_place: bool,
        /// Each operand that is given up, with the result that takes over its memory.
        pub homes: Vec<(usize, usize)>,
        pub cycles: Option<u64>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub cycles_by_shard: Option<Vec<u64>>,
        pub scratch: usize,
    }

    pub enum Param {
        None,
        Bool(bool),
        Int(i128),
        /// The bits of an `f64`, since JSON has no NaN or infinity.
        FloatBits(u64),
        Dtype(String),
        Text(String),
        List(Vec<Param>),
    }
}
