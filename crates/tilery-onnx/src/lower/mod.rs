//! Walks a graph for one set of arguments, while a device traces.
//!
//! A node whose inputs are all constant is folded: the same code lowers it, but on a host mirror,
//! at once. A constant that a traced node reads becomes a weight, which lives on the tiles.

mod control;

use std::collections::{HashMap, HashSet};

use tilery_global::{AsGlobal, GlobalArray, IntoGlobal, shard};
use tilery_runtime::{Device, HostArray, Purpose, in_part_of_file, scope};
use tilery_tensor::{Error, ErrorKind, Result, Tensor, ensure};

use self::control::Flow;
use crate::graph::{Body, Graph, Node};
use crate::item::Item;
use crate::signature::Argument;
use crate::step::Step;
use crate::weights::Weights;

/// Some of the graph's outputs, on the host. `inputs` has an array for each argument that is a type.
pub(crate) fn lower(
    graph: &Graph,
    device: &Device,
    arguments: &[Argument],
    inputs: &[HostArray],
    outputs: &[String],
) -> Result<Vec<HostArray>> {
    let inputs: Vec<_> = inputs.iter().map(AsGlobal::array).collect();
    let results = walk(graph, device, arguments, inputs, outputs)?.into_iter();
    results.map(|it| Ok(HostArray::from_value(it.into_leaf(Purpose::Read)?))).collect()
}

/// Runs each node on the device as the walk meets it, so that a value can be read for a shape.
pub(crate) fn run_in_stages(
    graph: &Graph,
    device: &Device,
    inputs: &[Tensor],
    outputs: &[String],
) -> Result<Vec<Tensor>> {
    let arguments: Vec<_> = inputs.iter().map(|it| Argument::Type(it.ty().clone())).collect();
    let inputs = inputs.iter().map(|it| it.into_global(device)).collect::<Result<_>>()?;
    walk(graph, device, &arguments, inputs, outputs)?.iter().map(GlobalArray::to_tensor).collect()
}

fn walk(
    graph: &Graph,
    device: &Device,
    arguments: &[Argument],
    inputs: Vec<GlobalArray>,
    outputs: &[String],
) -> Result<Vec<GlobalArray>> {
    let (weights, folder) = (Weights::new(device), Device::host(device.spec().clone()));
    let mut walk = Walk {
        graph,
        body: &graph.body,
        folder: &folder,
        weights: &weights,
        items: HashMap::new(),
        decides: false,
    };
    let results = walk.start(arguments, inputs).and_then(|()| walk.run(outputs));
    let array = |result: &Item| match &result.known {
        Some(known) => known.to_tensor()?.into_global(device),
        None => weights.traced(result),
    };
    weights.check().and(results)?.iter().map(array).collect()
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
    body: &'a Body,
    folder: &'a Device,
    weights: &'a Weights<'a>,
    items: HashMap<&'a str, Item>,
    /// Whether a shape outside the body depends on its results.
    decides: bool,
}

impl<'a> Walk<'a> {
    fn start(&mut self, arguments: &[Argument], inputs: Vec<GlobalArray>) -> Result<()> {
        let mut inputs = inputs.into_iter();
        for (input, argument) in self.graph.inputs.iter().zip(arguments) {
            let reads = |node: &&Node| {
                node.inputs
                    .iter()
                    .enumerate()
                    .any(|(at, it)| *it == input.name && node.operator.reads(at))
            };
            let item = match argument {
                Argument::Value(data) => Item::known(data.into_global(self.folder)?, true),
                Argument::Type(_) => {
                    let array = inputs.next().expect("each type has an array");
                    // An input with one reader goes straight to the tiles of that one.
                    match self.body.nodes.iter().filter(reads).nth(1) {
                        Some(_) => Item::traced(shard(self.weights.device, &array, None)?),
                        None => Item::traced(array),
                    }
                }
            };
            self.items.insert(&input.name, item);
        }
        Ok(())
    }

    /// Some of the body's results. Each value is let go after its last use.
    fn run(&mut self, outputs: &[String]) -> Result<Vec<Item>> {
        for (name, data) in &self.body.weights {
            self.items.insert(name, Item::known(data.into_global(self.folder)?, false));
        }
        let mut live: HashSet<_> = outputs.iter().collect();
        let mut steps = Vec::new();
        for node in self.body.nodes.iter().rev() {
            if node.outputs.iter().any(|it| !it.is_empty() && live.contains(it)) {
                let last_read: Vec<_> = node.inputs.iter().filter(|&it| live.insert(it)).collect();
                steps.push((node, last_read));
            }
        }
        for (node, last_read) in steps.into_iter().rev() {
            let visit =
                || scope(&node.name, || self.visit(node)).map_err(|error| error.context(node));
            in_part_of_file(&node.name, visit)?;
            last_read.into_iter().for_each(|it| drop(self.items.remove(it.as_str())));
        }
        Ok(outputs.iter().map(|name| self.items[name.as_str()].clone()).collect())
    }

    /// The results of a branch, or of one trip of a loop.
    fn inside(&self, body: &'a Body, given: Vec<Item>, decides: bool) -> Result<Vec<Item>> {
        ensure!(given.len() == body.inputs.len(), Argument,
            "its body takes {} values, and gets {}", body.inputs.len(), given.len();
            "the model is malformed: export it again");
        let captured = body
            .captured()
            .into_iter()
            .map(|name| (name.as_str(), self.items[name.as_str()].clone()));
        let items = captured.chain(body.inputs.iter().map(String::as_str).zip(given)).collect();
        Walk { body, items, decides, ..*self }.run(&body.outputs)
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
        let decides =
            self.decides || node.outputs.iter().any(|name| self.body.deciding.contains(name));
        let folds = read.iter().all(|item| item.known.is_some())
            && (decides || !varies)
            && !node.operator.is_random()
            && node.bodies.is_empty();

        let weights = (!folds).then_some(self.weights);
        let step = Step {
            operator_name: node.operator.name,
            attributes: &node.attributes,
            output_names: &node.outputs,
            opset: self.graph.opset,
            inputs,
            folder: self.folder,
            weights,
        };
        let item = |array| if folds { Item::known(array, varies) } else { Item::traced(array) };
        let results = match node.bodies.is_empty() {
            true => (node.operator.lower)(&step)?.into_iter().map(item).collect(),
            false => Flow { walk: self, node, step: &step, decides }.lower()?,
        };
        let wanted =
            node.outputs.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        ensure!(wanted <= results.len(), Argument,
            "it has {wanted} outputs, but the operator gives {}", results.len();
            "the model is malformed: export it again");
        self.items.extend(node.outputs.iter().map(String::as_str).zip(results));
        Ok(())
    }
}
