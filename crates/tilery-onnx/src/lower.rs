//! Walks a graph for one set of arguments, while a device traces.
//!
//! A node whose inputs are all constant is folded: the same code lowers it, but on a host mirror,
//! at once. A constant that a traced node reads becomes a weight, which lives on the tiles.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use tilery_global::{AsGlobal, GlobalArray, IntoGlobal, shard};
use tilery_runtime::{Device, HostArray, Purpose, scope};
use tilery_tensor::{Error, ErrorKind, Result, Shortfall, TensorType, ensure, error};

use crate::graph::{Graph, Node};
use crate::signature::Argument;
use crate::step::Step;

/// A value of the graph.
pub(crate) struct Item {
    /// On the folding mirror, if the value is known now.
    pub known: Option<GlobalArray>,
    traced: OnceCell<GlobalArray>,
    /// Whether it depends on the values of an input, even if those are known.
    varies: bool,
}

impl Item {
    fn known(array: GlobalArray, varies: bool) -> Self {
        Self { known: Some(array), traced: OnceCell::new(), varies }
    }

    fn traced(array: GlobalArray) -> Self {
        Self { known: None, traced: array.into(), varies: true }
    }

    pub fn ty(&self) -> &TensorType {
        self.known.as_ref().or(self.traced.get()).expect("it is one or the other").aval()
    }
}

/// Deals the weights over all the tiles, each starting where the one before it ended.
pub(crate) struct Weights<'a> {
    pub device: &'a Device,
    next_tile: Cell<usize>,
    bytes: Cell<u64>,
}

impl Weights<'_> {
    /// The item as an array of the traced program.
    pub fn traced(&self, item: &Item) -> Result<GlobalArray> {
        match (item.traced.get(), &item.known) {
            (None, Some(known)) => {
                self.place(known).map(|it| item.traced.get_or_init(|| it).clone())
            }
            (traced, _) => Ok(traced.expect("it is one or the other").clone()),
        }
    }

    pub fn place(&self, known: &GlobalArray) -> Result<GlobalArray> {
        self.bytes.set(self.bytes.get().saturating_add(known.aval().nbytes() as u64));
        if self.device.enforces_capacity() && self.bytes.get() > self.capacity() {
            // The total is still wanted, so the walk goes on with a stand-in that takes no memory.
            return GlobalArray::full(self.device, [], 0, known.dtype())?
                .broadcast_to(known.shape());
        }
        let array = GlobalArray::resident(self.device, &known.to_tensor()?, self.next_tile.get())?;
        self.next_tile.set(self.next_tile.get() + array.as_value().ty().shard_count());
        Ok(array)
    }

    fn capacity(&self) -> u64 {
        self.device.spec().tile_bytes().saturating_mul(self.device.num_tiles() as u64)
    }

    fn check(&self) -> Result<()> {
        let (spec, bytes, capacity) = (self.device.spec(), self.bytes.get(), self.capacity());
        if bytes <= capacity || !self.device.enforces_capacity() {
            return Ok(());
        }
        let requested = bytes.div_ceil(spec.num_tiles() as u64);
        let chips = bytes.div_ceil(capacity / spec.chips() as u64);
        let error = error!(TileMemory,
            "the model doesn't fit: its weights need {bytes} bytes, which is {requested} on each \
             of {} tiles of {} bytes", spec.num_tiles(), spec.tile_bytes();
            "the weights alone need {chips} chips; about {} leave room to compute", 2 * chips);
        Err(error.with_shortfall(Shortfall { tile: 0, requested, available: spec.tile_bytes() }))
    }
}

/// The graph's outputs, on the host. `inputs` has an array for each argument that is a type.
pub(crate) fn lower(
    graph: &Graph,
    device: &Device,
    arguments: &[Argument],
    inputs: &[HostArray],
) -> Result<Vec<HostArray>> {
    let weights = Weights { device, next_tile: Cell::new(0), bytes: Cell::new(0) };
    let folder = Device::host(device.spec().clone());
    let mut walk = Walk { graph, folder, weights, items: HashMap::new() };
    let outputs = walk.start(arguments, inputs).and_then(|()| walk.finish());
    walk.weights.check().and(outputs)
}

/// Adds the remedy that suits a whole model to an error about tile memory.
pub(crate) fn suggest_chips(error: Error) -> Error {
    match error.kind() {
        ErrorKind::TileMemory if !error.message().starts_with("the model") => error
            .context("the model doesn't fit")
            .with_remedy("use more chips, or smaller sizes for the inputs' dimensions"),
        _ => error,
    }
}

struct Walk<'a> {
    graph: &'a Graph,
    folder: Device,
    weights: Weights<'a>,
    items: HashMap<&'a str, Item>,
}

impl<'a> Walk<'a> {
    fn start(&mut self, arguments: &[Argument], inputs: &[HostArray]) -> Result<()> {
        for (name, data) in &self.graph.weights {
            self.items.insert(name, Item::known(data.into_global(&self.folder)?, false));
        }
        let mut inputs = inputs.iter().map(AsGlobal::array);
        for (input, argument) in self.graph.inputs.iter().zip(arguments) {
            let reads = |node: &&Node| {
                node.inputs
                    .iter()
                    .enumerate()
                    .any(|(at, it)| *it == input.name && node.operator.reads(at))
            };
            let item = match argument {
                Argument::Value(data) => Item::known(data.into_global(&self.folder)?, true),
                Argument::Type(_) => {
                    let array = inputs.next().expect("each type has an array");
                    // An input with one reader goes straight to the tiles of that one.
                    match self.graph.nodes.iter().filter(reads).nth(1) {
                        Some(_) => Item::traced(shard(self.weights.device, &array, None)?),
                        None => Item::traced(array),
                    }
                }
            };
            self.items.insert(&input.name, item);
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<HostArray>> {
        for node in &self.graph.nodes {
            scope(&node.name, || self.visit(node)).map_err(|error| error.context(node))?;
        }
        let output = |name: &String| {
            let array = match &self.items[name.as_str()] {
                Item { known: Some(known), .. } => {
                    known.to_tensor()?.into_global(self.weights.device)?
                }
                item => self.weights.traced(item)?,
            };
            Ok(HostArray::from_value(array.into_parts(Purpose::Read)?.0))
        };
        self.graph.outputs.iter().map(output).collect()
    }

    fn visit(&mut self, node: &'a Node) -> Result<()> {
        let inputs: Vec<_> = node
            .inputs
            .iter()
            .map(|name| self.items.get(name.as_str()).filter(|_| !name.is_empty()))
            .collect();
        let read = inputs.iter().enumerate().filter(|&(at, _)| node.operator.reads(at));
        let read: Vec<_> = read.filter_map(|(_, item)| *item).collect();
        let varies = read.iter().any(|item| item.varies);
        let decides = node.outputs.iter().any(|name| self.graph.deciding.contains(name));
        let folds = read.iter().all(|item| item.known.is_some())
            && (decides || !varies)
            && !node.operator.is_random();

        let weights = (!folds).then_some(&self.weights);
        let step = Step { node, opset: self.graph.opset, inputs, folder: &self.folder, weights };
        let results = (node.operator.lower)(&step)?;
        let wanted =
            node.outputs.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        ensure!(wanted <= results.len(), Argument,
            "it has {wanted} outputs, but the operator gives {}", results.len();
            "the model is malformed: export it again");
        for (name, array) in node.outputs.iter().zip(results) {
            let item = if folds { Item::known(array, varies) } else { Item::traced(array) };
            self.items.insert(name, item);
        }
        Ok(())
    }
}
