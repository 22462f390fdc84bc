//! From a description to a graph, trusting nothing.
//!
//! `Graph::verify` applies the nodes' own rules. The checks here are for what those rules take for
//! granted, because no call of the API could make it otherwise.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tilery_algorithms::{SavedVertex, check_vertex_order};
use tilery_collectives::Mesh;
use tilery_ir::global::{Form, Layout, LazyView, ShardingHints, ViewChain, ViewMap};
use tilery_ir::op::Op;
use tilery_ir::{
    Affine, Code, Cond, Constant, Exchange, Graph, Loop, MAX_TILES, Map, Node, NodeKind, Origin,
    Param, Params, Piece, Run, Runs, ShardCycles, Spec, Table, Tiles, TracedVertex, Useful,
    ValueId, ValueType, View,
};
use tilery_runtime::ClosedGraph;
use tilery_tensor::{
    Error, ErrorKind, MAX_ELEMENTS, MAX_RANK, Number, Result, SourceLine, Tensor, TensorType,
    check_interrupt, ensure, error, stoppable,
};

use super::schema::{self, Id, Kind};
use super::{Contents, Loader, malformed};

/// As deep as tracing can nest loops and branches.
const MAX_DEPTH: usize = 64;

/// A verified program, not yet on a device.
pub(super) struct Decoded {
    pub closed_graph: ClosedGraph,
    pub captured: Vec<Tensor>,
    pub names: [Vec<String>; 2],
    pub nesting: Option<String>,
}

pub(super) fn decode(contents: Contents, spec: &Spec, loader: &Loader) -> Result<Decoded> {
    let mut blames_vertex = false;
    let decoded = Reader::new(&contents, spec, loader, &mut blames_vertex)
        .and_then(|reader| reader.program(contents.description));
    // A vertex that is missing or different is the caller's to put right, and no fault of the file.
    decoded.map_err(|error| match error.kind() {
        ErrorKind::HostMemory | ErrorKind::Interrupted => error,
        _ if blames_vertex => error,
        _ => malformed(error.message()),
    })
}

struct Reader<'a> {
    spec: &'a Spec,
    loader: &'a Loader,
    blames_vertex: &'a mut bool,
    tiles: Vec<Tiles>,
    types: Vec<ValueType>,
    origins: Vec<Arc<Origin>>,
    tensors: Vec<Tensor>,
    /// A node takes the graphs that it holds, so none is used twice or holds itself.
    graphs: Vec<Option<schema::Graph>>,
}

fn entry<T: Clone>(table: &[T], id: Id, what: &str) -> Result<T> {
    table.get(id).cloned().ok_or_else(|| error!(File, "there is no {what} {id}"))
}

impl<'a> Reader<'a> {
    fn new(
        Contents { description, elements }: &Contents,
        spec: &'a Spec,
        loader: &'a Loader,
        blames_vertex: &'a mut bool,
    ) -> Result<Self> {
        let tiles =
            description.tiles.iter().map(|list| runs(list, spec.num_tiles()).map(Tiles::from));
        let tiles = tiles.collect::<Result<Vec<_>>>()?;
        let types = description.types.iter().map(|ty| match ty {
            schema::Type::Host(whole) => tensor_type(whole).map(ValueType::host),
            schema::Type::Everywhere { dtype } => dtype.parse().map(ValueType::everywhere),
            schema::Type::Sharded { shard, tiles: id } => {
                ValueType::sharded(tensor_type(shard)?, entry(&tiles, *id, "tile list")?)
            }
        });
        let types = types.collect::<Result<_>>()?;
        let origins = description.origins.iter().map(|origin| {
            Arc::new(Origin {
                operation: origin.operation.clone(),
                line: SourceLine::new(origin.file.as_str(), origin.line),
                scope: origin.scope.as_deref().map(Into::into),
            })
        });

        let (mut tensors, mut rest) = (Vec::new(), &elements[..]);
        for ty in description.tensors.iter().map(tensor_type) {
            let ty = ty?;
            let bytes = rest.split_off(..ty.nbytes());
            let bytes = bytes.ok_or_else(|| error!(File, "the elements of {ty} are missing"))?;
            tensors.push(stoppable(|| Tensor::from_bytes(ty, bytes))?);
        }
        ensure!(rest.is_empty(), File, "{} bytes belong to no tensor", rest.len());
        let (origins, graphs) = (origins.collect(), Vec::new());
        Ok(Self { spec, loader, blames_vertex, tiles, types, origins, tensors, graphs })
    }

    fn program(mut self, description: schema::Description) -> Result<Decoded> {
        let schema::Description {
            inputs, outputs, donated, captures, origin, nesting, graphs, ..
        } = description;
        self.graphs = graphs.into_iter().map(Some).collect();
        let graph = self.graph(self.graphs.len().saturating_sub(1), 0)?;
        graph.verify(self.spec)?;
        ensure!(
            inputs.len() == donated.len()
                && graph.inputs.len() == inputs.len() + captures.len()
                && graph.outputs.len() == outputs.len(),
            File,
            "its inputs and outputs are not those of its graph"
        );
        let side = |ports: Vec<schema::Port>, values: &[ValueId]| {
            let port = |(schema::Port { name, global }, &value)| {
                let global = global.map(|global| self.global_type(global, &graph[value]));
                Ok((name, global.unwrap_or_else(|| Ok(graph[value].clone()))?))
            };
            ports.into_iter().zip(values).map(port).collect::<Result<(Vec<_>, Vec<_>)>>()
        };
        let (input_names, arguments) = side(inputs, &graph.inputs)?;
        let (output_names, results) = side(outputs, &graph.outputs)?;
        let captured = captures.iter().map(|&id| self.tensor(id)).collect::<Result<_>>()?;
        let origin = entry(&self.origins, origin, "origin")?;
        let closed_graph = ClosedGraph {
            origin,
            graph,
            traced: None,
            arguments,
            results,
            donated,
            captures: Vec::new(),
        };
        Ok(Decoded { closed_graph, captured, names: [input_names, output_names], nesting })
    }

    fn tiles(&self, id: Id) -> Result<Tiles> {
        entry(&self.tiles, id, "tile list")
    }

    fn tensor(&self, id: Id) -> Result<Tensor> {
        entry(&self.tensors, id, "tensor")
    }

    fn global_type(&self, global: schema::Global, carrier: &ValueType) -> Result<ValueType> {
        let layout = global.layout.map(|schema::Layout { tiles, mesh, spec }| {
            Layout::new(&Mesh::new(self.tiles(tiles)?, mesh)?, spec)?.of_rank(global.stored.len())
        });
        let chain = global.views.into_iter().map(|view| LazyView {
            shape: view.shape.into(),
            map: view.coordinates.map_or(ViewMap::Reshape, |it| ViewMap::Strided(affines(it))),
        });
        let home = global.home.map(|id| self.tiles(id)).transpose()?;
        let form = Form {
            layout: layout.transpose()?,
            views: ViewChain { stored: global.stored.into(), chain: chain.collect() },
            hints: ShardingHints {
                home,
                given: global.given,
                chip_axes: global.chip_axes,
                is_weight: false,
            },
            ..Form::unplaced(carrier.clone())
        };
        form.verify()?;
        ValueType::global(form.into())
    }

    fn graph(&mut self, id: Id, depth: usize) -> Result<Graph> {
        ensure!(depth <= MAX_DEPTH, File, "its graphs are nested more than {MAX_DEPTH} deep");
        let stored = self.graphs.get_mut(id).and_then(Option::take);
        let stored = stored.ok_or_else(|| error!(File, "graph {id} is missing, or used twice"))?;
        let mut graph = Graph::default();
        let declare = |&ty: &Id| Ok(graph.declare(entry(&self.types, ty, "type")?));
        let declared = stored.values.iter().map(declare).collect::<Result<Vec<_>>>()?;
        let values = |ids: &[Id]| {
            ids.iter().map(|&id| entry(&declared, id, "value")).collect::<Result<Vec<_>>>()
        };
        (graph.inputs, graph.outputs) = (values(&stored.inputs)?, values(&stored.outputs)?);
        let mut constants = std::collections::HashSet::new();
        for node in stored.nodes {
            check_interrupt()?;
            let (operands, results) = (values(&node.operands)?, values(&node.results)?);
            let kind =
                self.kind(node.does, &graph.types(&operands), &graph.types(&results), depth)?;
            check_operands(&kind, &graph.types(&operands))?;
            let origin = entry(&self.origins, node.origin, "origin")?;
            let is_constant = |value| constants.contains(value);
            let can_preload = matches!(kind, NodeKind::Exchange(Exchange::Pieces { .. }))
                && operands.iter().all(is_constant);
            ensure!(
                !node.preloaded || can_preload,
                File,
                "only an exchange of constants can be preloaded"
            );
            if matches!(kind, NodeKind::Constant(_)) {
                constants.extend(results.iter().copied());
            }
            graph.nodes.push(Node {
                is_preloaded: node.preloaded,
                ..Node::new(kind, &operands, &results, origin)
            });
        }
        check_vertex_order(&graph)?;
        Ok(graph)
    }

    fn kind(
        &mut self,
        kind: Kind,
        operands: &[&ValueType],
        results: &[&ValueType],
        depth: usize,
    ) -> Result<NodeKind> {
        use NodeKind::{Constant as Fixed, Exchange as Moved};
        let rows = |list: &[schema::Run]| runs(list, MAX_ELEMENTS as usize);
        Ok(match kind {
            Kind::HostConstant { tensor } => Fixed(Constant::Host(self.tensor(tensor)?)),
            Kind::ScalarConstant { tensor } => Fixed(Constant::Everywhere(self.tensor(tensor)?)),
            Kind::ShardedConstant { tensor, tiles } => {
                Fixed(Constant::Sharded(self.tensor(tensor)?, self.tiles(tiles)?))
            }
            Kind::ReplicatedConstant { tensor, tiles } => {
                Fixed(Constant::Replicated(self.tensor(tensor)?, self.tiles(tiles)?))
            }
            Kind::Slice { shards, window, shape } => NodeKind::View(View::Slice {
                shards: run(&shards, operands.first().map_or(0, |it| it.shard_count()))?,
                window: window.into_iter().map(|(start, end)| start..end).collect(),
                shape: shape.into(),
            }),
            Kind::Reshape { shape } => NodeKind::View(View::Reshape(shape.into())),
            Kind::Concatenate => NodeKind::View(View::Concatenate),
            Kind::Gather { rows: list, tiles, copy } => {
                Moved(Exchange::Gather { rows: rows(&list)?, tiles: self.tiles(tiles)?, copy })
            }
            Kind::Pick { choices, tiles } => {
                Moved(Exchange::Pick { choices: rows(&choices)?, tiles: self.tiles(tiles)? })
            }
            Kind::Replicate { tiles } => Moved(Exchange::Replicate(self.tiles(tiles)?)),
            Kind::Exchange { result, pieces, fill } => {
                let (result, fill) = (entry(&self.types, result, "type")?, fill_value(fill)?);
                let pieces = pieces.into_iter().map(piece).collect::<Result<_>>()?;
                Moved(Exchange::Pieces { result, pieces, fill })
            }
            Kind::Take { result, table, fill } => {
                let (result, fill) = (entry(&self.types, result, "type")?, fill_value(fill)?);
                Moved(Exchange::Take { result, table: Table::new(self.tensor(table)?)?, fill })
            }
            Kind::Op(map) => {
                self.map(map, |_, name, params, _| Op::from_name(name, params).map(Code::Op))?
            }
            Kind::Vertex(map) => self.map(map, |reader, name, params, tiles| {
                reader.vertex(&SavedVertex { name, params, tiles, operands, results })
            })?,
            Kind::Fused { body, tiles } => {
                let code = Code::Fused(self.flat_graph(body, depth)?.into());
                let tiles = tiles.map(|id| self.tiles(id)).transpose()?;
                NodeKind::Map(Map { code, tiles, sync: false, in_place: false, useful: None })
            }
            Kind::Traced(traced) => self.traced(traced, depth)?,
            Kind::Barrier => NodeKind::Barrier,
            Kind::Clock { sync } => NodeKind::Clock { sync },
            Kind::Loop { test, body } => NodeKind::Loop(Box::new(Loop {
                test: test.map(|test| self.graph(test, depth + 1)).transpose()?,
                body: self.graph(body, depth + 1)?,
            })),
            Kind::Cond { on_true, on_false } => NodeKind::Cond(Box::new(Cond {
                on_true: self.graph(on_true, depth + 1)?,
                on_false: self.graph(on_false, depth + 1)?,
            })),
        })
    }

    /// The body of one vertex, which holds neither graphs nor other vertices.
    fn flat_graph(&mut self, id: Id, depth: usize) -> Result<Graph> {
        use Kind::{Cond, Fused, Loop, Traced, Vertex};
        let mut nodes = self.graphs.get(id).into_iter().flatten().flat_map(|graph| &graph.nodes);
        let nests = nodes.any(|it| {
            matches!(it.does, Vertex(_) | Fused { .. } | Traced(_) | Loop { .. } | Cond { .. })
        });
        ensure!(!nests, File, "a fused map holds more than ops");
        self.graph(id, depth)
    }

    fn traced(&mut self, traced: schema::Traced, depth: usize) -> Result<NodeKind> {
        let schema::Traced {
            name,
            body,
            tiles,
            sync,
            in_place,
            homes,
            cycles,
            cycles_by_shard,
            scratch,
        } = traced;
        let cycles = cycles_by_shard
            .map(|each| ShardCycles::Each(each.into()))
            .or(cycles.map(ShardCycles::Same));
        let body = self.flat_graph(body, depth)?;
        let vertex = TracedVertex { name, body, in_place: homes, cycles, scratch };
        let (code, tiles) =
            (Code::Traced(vertex.into()), tiles.map(|id| self.tiles(id)).transpose()?);
        Ok(NodeKind::Map(Map { code, tiles, sync, in_place, useful: None }))
    }

    /// The caller's vertex of this name, or else Tilery's own, for which the file is to blame.
    fn vertex(&mut self, saved: &SavedVertex) -> Result<Code> {
        let supplied = self.loader.supplied(saved);
        if matches!(supplied, Ok(None)) && saved.is_tilerys() {
            return saved.restore();
        }
        let code =
            supplied.and_then(|mapping| saved.resolve(mapping.ok_or_else(|| not_supplied(saved))?));
        code.inspect_err(|_| *self.blames_vertex = true)
    }

    fn map(
        &mut self,
        schema::Map { name, params: given, tiles, sync, in_place, flops, copies }: schema::Map,
        code: impl FnOnce(&mut Self, &str, &Params, Option<&Tiles>) -> Result<Code>,
    ) -> Result<NodeKind> {
        let tiles = tiles.map(|id| self.tiles(id)).transpose()?;
        let code = code(self, &name, &params(given)?, tiles.as_ref())?;
        let useful = flops.map(|flops| Useful { flops, copies: copies.unwrap_or(1) });
        Ok(NodeKind::Map(Map { code, tiles, sync, in_place, useful }))
    }
}

fn not_supplied(saved: &SavedVertex) -> Error {
    error!(Argument, "it uses the vertex {saved}, which was not supplied";
        "pass it when loading: `vertices=` in Python, `Loader::vertex` in Rust")
}

fn check_operands(kind: &NodeKind, operands: &[&ValueType]) -> Result<()> {
    let suits = match kind {
        NodeKind::Constant(_) => operands.is_empty(),
        NodeKind::Barrier => !operands.is_empty(),
        NodeKind::Exchange(Exchange::Replicate(_)) => !operands.iter().any(|it| it.is_everywhere()),
        NodeKind::Exchange(Exchange::Pieces { result, .. }) => !result.is_everywhere(),
        NodeKind::View(View::Slice { window, shape, .. }) => operands.iter().all(|array| {
            let (lengths, shard) = (array.shard().shape(), TensorType::new(array.dtype(), shape));
            let is_within = |(at, &len): (&Range<usize>, _)| at.start <= at.end && at.end <= len;
            window.len() == lengths.len()
                && window.iter().zip(lengths).all(is_within)
                && shard
                    .is_ok_and(|it| it.size() == window.iter().map(Range::len).product::<usize>())
        }),
        _ => true,
    };
    ensure!(suits, File, "a node doesn't suit its operands, {operands:?}");
    Ok(())
}

fn tensor_type(schema::Tensor { dtype, shape }: &schema::Tensor) -> Result<TensorType> {
    TensorType::new(dtype.parse()?, shape)
}

/// Fails unless every value is below `end`.
fn run(&schema::Run(first, step, len): &schema::Run, end: usize) -> Result<Run> {
    let is_within =
        |at: usize| (0..end as i128).contains(&(first as i128 + step as i128 * at as i128));
    ensure!(
        len == 0 || (len <= MAX_TILES && is_within(0) && is_within(len - 1)),
        File,
        "{len} numbers from {first} by {step} don't all lie below {end}"
    );
    Ok(Run { first, step, len })
}

fn runs(list: &[schema::Run], end: usize) -> Result<Runs> {
    check_interrupt()?;
    let runs: Runs = list.iter().map(|it| run(it, end)).collect::<Result<_>>()?;
    ensure!(runs.len() <= MAX_TILES, File, "a list has {} entries", runs.len());
    Ok(runs)
}

fn affines(coordinates: Vec<schema::Affine>) -> Vec<Affine> {
    let affine = |schema::Affine(offset, steps)| Affine { offset, steps: steps.into() };
    coordinates.into_iter().map(affine).collect()
}

fn piece(schema::Piece { operand, extents, from, to }: schema::Piece) -> Result<Piece> {
    ensure!(extents.len() <= 16 * MAX_RANK, File, "a piece has {} variables", extents.len());
    Ok(Piece { operand, extents, from: affines(from), to: affines(to) })
}

fn fill_value(fill: schema::Param) -> Result<Number> {
    match param(fill)? {
        Param::Number(fill) => Ok(fill),
        other => Err(error!(File, "an exchange is filled with {other}")),
    }
}

fn params(params: BTreeMap<String, schema::Param>) -> Result<Params> {
    params.into_iter().map(|(name, value)| Ok((name, param(value)?))).collect()
}

fn param(value: schema::Param) -> Result<Param> {
    Ok(match value {
        schema::Param::None => Param::None,
        schema::Param::Bool(value) => Param::Number(Number::Bool(value)),
        schema::Param::Int(value) => Param::Number(Number::Int(value)),
        schema::Param::FloatBits(bits) => Param::Number(Number::Float(f64::from_bits(bits))),
        schema::Param::Dtype(name) => Param::DType(name.parse()?),
        schema::Param::Text(text) => Param::Text(text),
        schema::Param::List(items) => {
            Param::List(items.into_iter().map(param).collect::<Result<_>>()?)
        }
    })
}
