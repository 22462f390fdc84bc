//! From the bytes of a model to a checked graph.

mod order;
mod proto;
mod tensor;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;
use proto::not_a_model;
use tensor::Stored;
use tilery_tensor::{Error, ErrorKind, Result, check_interrupt, ensure, error};

use crate::attribute::Attribute;
use crate::dtype::dtype;
use crate::graph::{Dim, Graph, Input, Node};
use crate::ops;

const OLDEST_OPSET: i64 = 7;

/// `folder` is where external weights may be. Fails with one error for all that is unsupported.
pub(crate) fn import(bytes: Bytes, folder: Option<&Path>) -> Result<Graph> {
    let model = proto::Model::decode(bytes).map_err(not_a_model)?;
    let graph = model.graph.ok_or_else(|| not_a_model("it has no graph"))?;
    ensure!(!graph.outputs.is_empty(), File, "the graph has no outputs";
        "export it with at least one");
    let opset = model.opsets.iter().find(|it| is_standard(&it.domain)).map(|it| it.version);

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
    if !graph.sparse_initializers.is_empty() {
        gaps.add("sparse initializers".into(), "the model");
    }
    let mut weights = HashMap::new();
    let initializers = graph.initializers.into_iter().map(Stored::decode);
    let initializers = initializers.collect::<Result<Vec<_>>>()?;
    for it in &initializers {
        check_interrupt()?;
        let data = gaps.note(it.read(folder), format_args!("initializer {:?}", it.name()))?;
        weights.extend(data.map(|data| (it.name().to_owned(), data)));
    }
    let initialized: HashSet<_> = initializers.iter().map(Stored::name).collect();
    let mut inputs = Vec::new();
    for it in graph.inputs.iter().filter(|it| !initialized.contains(&*it.name)) {
        inputs.extend(gaps.note(input(it), format_args!("input {:?}", it.name))?);
    }
    let mut nodes = Vec::new();
    for (position, it) in graph.nodes.into_iter().enumerate() {
        check_interrupt()?;
        let name =
            if it.name.is_empty() { format!("{}_{position}", it.op_type) } else { it.name.clone() };
        nodes.extend(gaps.note(node(it, &name, folder), format_args!("node {name:?}"))?);
    }
    gaps.check()?;

    let mut given = initialized;
    for Input { name, .. } in &inputs {
        ensure!(given.insert(name), File, "two inputs are named {name:?}";
            "export the model again");
    }
    let outputs: Vec<_> = graph.outputs.into_iter().map(|it| it.name).collect();
    let nodes = order::sorted(nodes, &given, &outputs)?;
    Ok(Graph::new(opset.unwrap_or(OLDEST_OPSET), inputs, weights, nodes, outputs))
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

fn input(info: &proto::ValueInfo) -> Result<Input> {
    let ty = info.ty.as_ref().and_then(|ty| ty.tensor.as_ref());
    let ty = ty.ok_or_else(|| error!(Unsupported, "a value that isn't a tensor"))?;
    let dim = |(axis, dim): (usize, &proto::Dimension)| match dim.size.map(usize::try_from) {
        Some(Ok(size)) => Dim::Fixed(size),
        _ if dim.name.is_empty() || dim.name == "?" => Dim::Named(format!("{}[{axis}]", info.name)),
        _ => Dim::Named(dim.name.clone()),
    };
    let dims = ty.shape.as_ref().map(|shape| shape.dims.iter().enumerate().map(dim).collect());
    Ok(Input {
        name: info.name.clone(),
        dtype: dtype(ty.element.into())?,
        dims,
        decides_shape: false,
    })
}

fn node(node: proto::Node, name: &str, folder: Option<&Path>) -> Result<Node> {
    let proto::Node { inputs, outputs, op_type, attributes, domain, .. } = node;
    let prefix = if is_standard(&domain) { String::new() } else { format!("{domain}.") };
    let operator = ops::find(&op_type).filter(|_| prefix.is_empty());
    let operator = operator.ok_or_else(|| error!(Unsupported, "the operator {prefix}{op_type}"))?;
    let attributes = attributes.into_iter().map(|it| {
        let key = it.name.clone();
        ensure!(operator.takes(&key), Unsupported, "the attribute {key} of {op_type}");
        let value = attribute(it, folder)?;
        if let ("to" | "dtype" | "stash_type", Attribute::Int(code)) = (&*key, &value) {
            dtype(*code)?;
        }
        Ok::<_, Error>((key, value))
    });
    let attributes = attributes.collect::<Result<_>>()?;
    Ok(Node { name: name.into(), operator, inputs, outputs, attributes })
}

fn attribute(it: proto::Attribute, folder: Option<&Path>) -> Result<Attribute> {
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
