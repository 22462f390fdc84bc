//! From a program to its description.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tilery_ir::global::{LazyView, ViewMap};
use tilery_ir::{
    Affine, Code, Constant, Exchange, Graph, Map, NodeKind, Origin, Param, Params, Piece, Place,
    Run, Runs, ShardCycles, Tiles, ValueId, ValueType, View,
};
use tilery_runtime::ClosedGraph;
use tilery_tensor::{Buffer, Number, Result, Tensor, TensorType, check_interrupt, ensure, error};

use super::schema::{self, Id, Kind};
use crate::{Port, Portable};

/// Well within what a reader of JSON takes.
const DEEPEST_PARAM: usize = 32;

/// The description, and the tensors that it lists.
pub(super) fn describe(program: &Portable) -> Result<(schema::Description, Vec<Tensor>)> {
    let ClosedGraph { origin, graph, donated, captures, .. } = program.compiled.closed_graph();
    let mut writer = Writer::default();
    writer.graph(graph)?;
    let captures = captures.iter().map(|capture| Ok(writer.tensor(&capture.peek()?)));
    let description = schema::Description {
        spec: program.device().spec().to_toml(),
        captures: captures.collect::<Result<_>>()?,
        inputs: program.inputs.iter().map(|port| writer.port(port)).collect(),
        outputs: program.outputs.iter().map(|port| writer.port(port)).collect(),
        donated: donated.clone(),
        origin: writer.origin(origin),
        nesting: program.nesting.clone(),
        ..writer.tables
    };
    Ok((description, writer.data))
}

/// Fills the tables, with one entry for each distinct thing.
#[derive(Default)]
struct Writer {
    tables: schema::Description,
    data: Vec<Tensor>,
    tiles: HashMap<Runs, Id>,
    /// By the shard, whether it is everywhere, and the tiles.
    types: HashMap<(TensorType, bool, Option<Id>), Id>,
    origins: HashMap<Arc<Origin>, Id>,
    tensors: HashMap<(*const Buffer, TensorType), Id>,
}

fn append<T>(table: &mut Vec<T>, entry: T) -> Id {
    table.push(entry);
    table.len() - 1
}

impl Writer {
    fn tiles(&mut self, tiles: &Tiles) -> Id {
        let new = || append(&mut self.tables.tiles, runs(tiles.runs()));
        *self.tiles.entry(tiles.runs().clone()).or_insert_with(new)
    }

    fn ty(&mut self, ty: &ValueType) -> Id {
        let (entry, place) = match ty.place() {
            Place::Host => (schema::Type::Host(tensor_type(ty.whole())), None),
            Place::Global(_) => unreachable!("a program's graph is lowered"),
            Place::Everywhere => {
                (schema::Type::Everywhere { dtype: ty.dtype().numpy_name().into() }, None)
            }
            Place::Tiles(tiles) => {
                let tiles = self.tiles(tiles);
                (schema::Type::Sharded { shard: tensor_type(ty.shard()), tiles }, Some(tiles))
            }
        };
        let key = (ty.shard().clone(), ty.is_everywhere(), place);
        *self.types.entry(key).or_insert_with(|| append(&mut self.tables.types, entry))
    }

    fn origin(&mut self, origin: &Arc<Origin>) -> Id {
        *self.origins.entry(origin.clone()).or_insert_with(|| {
            let entry = schema::Origin {
                operation: origin.operation.clone(),
                file: origin.line.file().into(),
                line: origin.line.line(),
                scope: origin.scope.as_deref().map(Into::into),
            };
            append(&mut self.tables.origins, entry)
        })
    }

    fn tensor(&mut self, tensor: &Tensor) -> Id {
        // `data` keeps the buffer alive, so no other can take its address.
        let key = (Arc::as_ptr(tensor.buffer()), tensor.ty().clone());
        *self.tensors.entry(key).or_insert_with(|| {
            self.data.push(tensor.clone());
            append(&mut self.tables.tensors, tensor_type(tensor.ty()))
        })
    }

    fn port(&mut self, Port { name, ty }: &Port) -> schema::Port {
        let global = ty.form().filter(|form| !form.is_host_data()).map(|form| {
            let layout = form.layout.as_ref().map(|layout| {
                let (mesh, owned) = (layout.mesh(), |names: Vec<&str>| {
                    names.into_iter().map(String::from).collect()
                });
                schema::Layout {
                    tiles: self.tiles(mesh.tiles()),
                    mesh: mesh.axis_names().iter().cloned().zip(mesh.shape().to_vec()).collect(),
                    spec: layout.spec().into_iter().map(owned).collect(),
                }
            });
            let views = form.views.chain.iter().map(|LazyView { shape, map }| schema::GlobalView {
                shape: shape.to_vec(),
                coordinates: match map {
                    ViewMap::Strided(coordinates) => Some(affines(coordinates)),
                    ViewMap::Reshape => None,
                },
            });
            let home = form.hints.home.as_ref().map(|tiles| self.tiles(tiles));
            let (stored, given) = (form.views.stored.to_vec(), form.hints.given);
            schema::Global {
                stored,
                layout,
                views: views.collect(),
                home,
                given,
                chip_axes: form.hints.chip_axes,
            }
        });
        schema::Port { name: name.clone(), global }
    }

    fn graph(&mut self, graph: &Graph) -> Result<Id> {
        let ids = |values: &[ValueId]| values.iter().map(|value| value.index()).collect();
        let mut values = vec![0; graph.value_count()];
        for &value in graph.inputs.iter().chain(graph.nodes.iter().flat_map(|node| &node.results)) {
            values[value.index()] = self.ty(&graph[value]);
        }
        let mut nodes = Vec::new();
        for node in &graph.nodes {
            check_interrupt()?;
            nodes.push(schema::Node {
                does: self.kind(&node.kind).map_err(|error| node.origin.blame(error))?,
                operands: ids(&node.operands),
                results: ids(&node.results),
                origin: self.origin(&node.origin),
                preloaded: node.is_preloaded,
            });
        }
        let (inputs, outputs) = (ids(&graph.inputs), ids(&graph.outputs));
        Ok(append(&mut self.tables.graphs, schema::Graph { values, inputs, outputs, nodes }))
    }

    fn kind(&mut self, kind: &NodeKind) -> Result<Kind> {
        Ok(match kind {
            NodeKind::Constant(constant) => self.constant(constant),
            NodeKind::View(View::Slice { shards, window, shape }) => Kind::Slice {
                shards: run(*shards),
                window: window.iter().map(|range| (range.start, range.end)).collect(),
                shape: shape.to_vec(),
            },
            NodeKind::View(View::Reshape(shape)) => Kind::Reshape { shape: shape.to_vec() },
            NodeKind::View(View::Concatenate) => Kind::Concatenate,
            NodeKind::Exchange(exchange) => self.exchange(exchange),
            NodeKind::Map(map) => self.map(map)?,
            NodeKind::Global(_) | NodeKind::Region(_) => {
                unreachable!("a program's graph is lowered")
            }
            NodeKind::Barrier => Kind::Barrier,
            NodeKind::Clock { sync } => Kind::Clock { sync: *sync },
            NodeKind::Loop(repeated) => Kind::Loop {
                test: repeated.test.as_ref().map(|test| self.graph(test)).transpose()?,
                body: self.graph(&repeated.body)?,
            },
            NodeKind::Cond(cond) => Kind::Cond {
                on_true: self.graph(&cond.on_true)?,
                on_false: self.graph(&cond.on_false)?,
            },
        })
    }

    fn constant(&mut self, constant: &Constant) -> Kind {
        match constant {
            Constant::Host(data) => Kind::HostConstant { tensor: self.tensor(data) },
            Constant::Everywhere(data) => Kind::ScalarConstant { tensor: self.tensor(data) },
            Constant::Sharded(data, tiles) => {
                Kind::ShardedConstant { tensor: self.tensor(data), tiles: self.tiles(tiles) }
            }
            Constant::Replicated(data, tiles) => {
                Kind::ReplicatedConstant { tensor: self.tensor(data), tiles: self.tiles(tiles) }
            }
        }
    }

    fn exchange(&mut self, exchange: &Exchange) -> Kind {
        let piece = |Piece { operand, extents, from, to }: &Piece| schema::Piece {
            operand: *operand,
            extents: extents.clone(),
            from: affines(from),
            to: affines(to),
        };
        match exchange {
            Exchange::Gather { rows, tiles, copy } => {
                Kind::Gather { rows: runs(rows), tiles: self.tiles(tiles), copy: *copy }
            }
            Exchange::Pick { choices, tiles } => {
                Kind::Pick { choices: runs(choices), tiles: self.tiles(tiles) }
            }
            Exchange::Replicate(tiles) => Kind::Replicate { tiles: self.tiles(tiles) },
            Exchange::Take { result, table, fill } => Kind::Take {
                result: self.ty(result),
                table: self.tensor(table.tensor()),
                fill: number(*fill),
            },
            Exchange::Pieces { result, pieces, fill } => Kind::Exchange {
                result: self.ty(result),
                pieces: pieces.iter().map(piece).collect(),
                fill: number(*fill),
            },
        }
    }

    fn map(&mut self, Map { code, tiles, sync, in_place, useful }: &Map) -> Result<Kind> {
        let (tiles, sync, in_place) = (tiles.as_ref().map(|it| self.tiles(it)), *sync, *in_place);
        let map = |name: &str, given: &Params| {
            params(given).map(|params| schema::Map {
                name: name.into(),
                params,
                tiles,
                sync,
                in_place,
                flops: useful.map(|it| it.flops),
                copies: useful.map(|it| it.copies).filter(|&copies| copies > 1),
            })
        };
        match code {
            Code::Op(op) => map(op.name(), &op.params()).map(Kind::Op),
            Code::Fused(body) => Ok(Kind::Fused { body: self.graph(body)?, tiles }),
            Code::Traced(vertex) => Ok(Kind::Traced(schema::Traced {
                name: vertex.name.clone(),
                body: self.graph(&vertex.body)?,
                tiles,
                sync,
                in_place,
                homes: vertex.in_place.clone(),
                cycles: vertex.cycles.as_ref().map(ShardCycles::most),
                cycles_by_shard: vertex
                    .cycles
                    .as_ref()
                    .and_then(ShardCycles::each)
                    .map(<[_]>::to_vec),
                scratch: vertex.scratch,
            })),
            Code::Vertex(call) => {
                call.check_savable().and_then(|()| map(&call.name, &call.params)).map(Kind::Vertex)
            }
        }
    }
}

fn tensor_type(ty: &TensorType) -> schema::Tensor {
    schema::Tensor { dtype: ty.dtype().numpy_name().into(), shape: ty.shape().to_vec() }
}

fn run(Run { first, step, len }: Run) -> schema::Run {
    schema::Run(first, step, len)
}

fn runs(runs: &Runs) -> Vec<schema::Run> {
    runs.runs().map(run).collect()
}

fn affines(coordinates: &[Affine]) -> Vec<schema::Affine> {
    coordinates.iter().map(|it| schema::Affine(it.offset, it.steps.to_vec())).collect()
}

fn number(number: Number) -> schema::Param {
    match number {
        Number::Bool(value) => schema::Param::Bool(value),
        Number::Int(value) => schema::Param::Int(value),
        Number::Float(value) => schema::Param::FloatBits(value.to_bits()),
    }
}

fn params(params: &Params) -> Result<BTreeMap<String, schema::Param>> {
    params.iter().map(|(name, value)| Ok((name.clone(), param(value, 0)?))).collect()
}

fn param(value: &Param, depth: usize) -> Result<schema::Param> {
    ensure!(depth <= DEEPEST_PARAM, Limit,
        "a parameter nests its lists more than {DEEPEST_PARAM} deep"; "flatten it");
    Ok(match value {
        Param::None => schema::Param::None,
        Param::Number(value) => number(*value),
        Param::DType(dtype) => schema::Param::Dtype(dtype.numpy_name().into()),
        Param::Text(text) => schema::Param::Text(text.clone()),
        Param::List(items) => {
            schema::Param::List(items.iter().map(|it| param(it, depth + 1)).collect::<Result<_>>()?)
        }
        _ => return Err(error!(Type, "the parameter {value} can't be saved")),
    })
}
