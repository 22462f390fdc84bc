//! From the bytes of a model to a checked graph.

mod functions;
mod order;
mod proto;
mod tensor;

use std::collections::{BTreeMap, HashMap, HashSet};

use prost::Message;
use prost::bytes::Bytes;
use proto::not_a_model;
use tensor::{Folders, Stored};
use tilery_tensor::{ErrorKind, Result, check_interrupt, ensure, error};

use crate::attribute::Attribute;
use crate::dtype::dtype;
use crate::graph::{Body, Dim, Graph, Input, Node};
use crate::ops;

const OLDEST_OPSET: i64 = 7;

/// `folder` is where external weights may be. Fails with one error for all that is unsupported.
pub(crate) fn import(bytes: Bytes, folder: Folders) -> Result<Graph> {
    let model = proto::Model::decode(bytes).map_err(not_a_model)?;
    let mut graph = model.graph.ok_or_else(|| not_a_model("it has no graph"))?;
    ensure!(!graph.outputs.is_empty(), File, "the graph has no outputs";
        "export it with at least one");
    let newest = |opsets: &[proto::Opset]| {
        opsets.iter().filter(|it| is_standard(&it.domain)).map(|it| it.version).max()
    };
    let opset =
        newest(&model.opsets).or_else(|| model.functions.iter().find_map(|it| newest(&it.opsets)));
    graph.nodes = functions::Inliner::new(&model.functions).inlined(graph.nodes, 0)?;

    let mut gaps = Gaps::default();
    match opset {
        Some(version) if version < OLDEST_OPSET => {
            gaps.add(format!("opset {version}, which is older than {OLDEST_OPSET}"), "the model");
        }
        None if graph.nodes.iter().any(|node| is_standard(&node.domain)) => {
            return Err(not_a_model("it names no opset"));
        }
        _ => {}
    }
    let infos = graph.inputs.clone();
    let body = body(graph, folder, &mut gaps, false);
    let body = match body {
        Ok(body) => body,
        Err(error) => return gaps.check().and(Err(error)),
    };
    let (mut inputs, taken) = (Vec::new(), body.inputs.iter().collect::<HashSet<_>>());
    for it in infos.iter().filter(|it| taken.contains(&it.name)) {
        let input = input(it, body.deciding.contains(&it.name));
        inputs.extend(gaps.note(input, format_args!("input {:?}", it.name))?);
    }
    gaps.check()?;
    Ok(Graph { opset: opset.unwrap_or(OLDEST_OPSET), inputs, body })
}

/// A body that is only whole if there are no gaps. A node that no output needs leaves none.
fn body(graph: proto::Graph, folder: Folders, gaps: &mut Gaps, is_inner: bool) -> Result<Body> {
    if !graph.sparse_initializers.is_empty() {
        gaps.add("sparse initializers".into(), "the model");
    }
    let (mut weights, mut initialized) = (HashMap::new(), HashSet::new());
    for encoded in graph.initializers {
        check_interrupt()?;
        let stored = Stored::decode(encoded)?;
        let name = graph.prefix.clone() + stored.name();
        let data = gaps.note(stored.read(folder), format_args!("initializer {name:?}"))?;
        weights.extend(data.map(|data| (name.clone(), data)));
        initialized.insert(name);
    }
    let names = graph.inputs.into_iter().map(|it| it.name);
    let inputs: Vec<_> = names.filter(|it| !initialized.contains(it)).collect();
    let mut given: HashSet<_> = initialized.iter().map(String::as_str).collect();
    for name in &inputs {
        ensure!(given.insert(name), File, "two inputs are named {name:?}"; "export the model again");
    }

    let (mut links, mut candidates) = (Vec::new(), Vec::new());
    for (position, it) in graph.nodes.into_iter().enumerate() {
        check_interrupt()?;
        let name =
            if it.name.is_empty() { format!("{}_{position}", it.op_type) } else { it.name.clone() };
        let label = format!("node {name:?} ({})", it.op_type);
        let (inputs, outputs, mut own_gaps) =
            (it.inputs.clone(), it.outputs.clone(), Gaps::default());
        let made = node(it, &name, folder, &mut own_gaps);
        let made = own_gaps.note(made, format_args!("node {name:?}"))?;
        links.push(order::Links {
            label,
            inputs: made.as_ref().map_or(inputs, |it| it.inputs.clone()),
            outputs,
        });
        candidates.push((made, own_gaps));
    }
    let outputs: Vec<_> = graph.outputs.into_iter().map(|it| it.name).collect();
    let mut nodes = Vec::new();
    for position in order::sorted(&links, &given, &outputs, is_inner)? {
        let (made, own_gaps) = std::mem::take(&mut candidates[position]);
        own_gaps
            .0
            .into_iter()
            .for_each(|(what, places)| gaps.0.entry(what).or_default().extend(places));
        nodes.extend(made);
    }
    // What a missing node would have made is no name from outside.
    let outputs = if gaps.0.is_empty() {
        outputs
    } else {
        nodes.clear();
        Vec::new()
    };
    Ok(Body::new(inputs, weights, nodes, outputs))
}

fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// What is unsupported, and where.
#[derive(Default)]
struct Gaps(BTreeMap<String, Vec<String>>);

impl Gaps {
    fn add(&mut self, what: String, place: impl ToString) {
        self.0.entry(what).or_default().push(place.to_string());
    }

    /// Keeps an error that says something is unsupported, and passes any other on.
    fn note<T>(&mut self, result: Result<T>, place: std::fmt::Arguments) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.add(error.message().into(), place);
                Ok(None)
            }
            result => result.map(Some).map_err(|error| error.context(place)),
        }
    }

    fn check(self) -> Result<()> {
        const MOST_PLACES: usize = 8;
        let line = |(what, places): (&String, &Vec<String>)| {
            let more =
                places.len().checked_sub(MOST_PLACES + 1).map(|it| format!(" and {} more", it + 1));
            let shown = &places[..places.len().min(MOST_PLACES)];
            format!("\n  - {what}, in {}{}", shown.join(", "), more.unwrap_or_default())
        };
        ensure!(self.0.is_empty(), Unsupported,
            "the model uses what Tilery doesn't support:{}",
            self.0.iter().map(line).collect::<String>();
            "docs/onnx.md lists the operators; export the model without these");
        Ok(())
    }
}

fn input(info: &proto::ValueInfo, decides_shape: bool) -> Result<Input> {
    let ty = info.ty.as_ref().and_then(|ty| ty.tensor.as_ref());
    let ty = ty.ok_or_else(|| error!(Unsupported, "a value that isn't a tensor"))?;
    let dim = |(axis, dim): (usize, &proto::Dimension)| match dim.size.map(usize::try_from) {
        Some(Ok(size)) => Dim::Fixed(size),
        _ if dim.name.is_empty() || dim.name == "?" => Dim::Named(format!("{}[{axis}]", info.name)),
        _ => Dim::Named(dim.name.clone()),
    };
    let dims = ty.shape.as_ref().map(|shape| shape.dims.iter().enumerate().map(dim).collect());
    Ok(Input { name: info.name.clone(), dtype: dtype(ty.element.into())?, dims, decides_shape })
}

fn node(node: proto::Node, name: &str, folder: Folders, gaps: &mut Gaps) -> Result<Node> {
    let proto::Node { mut inputs, outputs, op_type, attributes, domain, .. } = node;
    let prefix = if is_standard(&domain) { String::new() } else { format!("{domain}.") };
    let operator = ops::find(&op_type).filter(|_| prefix.is_empty());
    let operator = operator.ok_or_else(|| error!(Unsupported, "the operator {prefix}{op_type}"))?;
    let (declared, mut values, mut bodies) = (inputs.len(), HashMap::new(), Vec::new());
    for mut it in attributes {
        let key = it.name.clone();
        ensure!(operator.takes(&key), Unsupported, "the attribute {key} of {op_type}");
        if let Some(graph) = it.graph.take() {
            let body = body(graph, folder, gaps, true)?;
            inputs.extend(body.captured().into_iter().cloned());
            bodies.push((key, body));
            continue;
        }
        let value = attribute(it, folder)?;
        if let ("to" | "dtype" | "stash_type", &Attribute::Int(code))
        | ("output_dtype", &Attribute::Int(code @ 1..)) = (&*key, &value)
        {
            dtype(code)?;
        }
        values.insert(key, value);
    }
    Ok(Node { name: name.into(), operator, inputs, declared, bodies, outputs, attributes: values })
}

fn attribute(it: proto::Attribute, folder: Folders) -> Result<Attribute> {
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    Ok(match (it.kind, it.tensor) {
        (1, _) => Attribute::Float(it.float),
        (2, _) => Attribute::Int(it.int),
        (3, _) => Attribute::Text(text(&it.text)),
        (4, Some(data)) => Attribute::Tensor(Stored::decode(data)?.read(folder)?),
        (6, _) => Attribute::Floats(it.floats),
        (7, _) => Attribute::Ints(it.ints),
        (8, _) => Attribute::Texts(it.texts.iter().map(text).collect()),
        (kind, _) => return Err(error!(File, "its attribute {} is of kind {kind}", it.name)),
    })
}
