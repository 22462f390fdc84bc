//! Puts the bodies of a model's own functions in place of the nodes that call them.

use std::collections::HashMap;

use tilery_tensor::{Result, check_interrupt, ensure};

use super::proto::{Attribute, Function, Graph, Node};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 1 << 20;

pub(super) struct Inliner<'a> {
    functions: HashMap<(&'a str, &'a str, &'a str), &'a Function>,
    calls: usize,
    nodes: usize,
}

impl<'a> Inliner<'a> {
    pub fn new(functions: &'a [Function]) -> Self {
        let named = functions.iter().map(|it| ((&*it.domain, &*it.name, &*it.overload), it));
        Self { functions: named.collect(), calls: 0, nodes: 0 }
    }

    pub fn inlined(&mut self, nodes: Vec<Node>, depth: usize) -> Result<Vec<Node>> {
        ensure!(depth <= MAX_DEPTH, Limit, "functions and bodies nest more than {MAX_DEPTH} deep";
            "check that no function calls itself");
        let mut flat = Vec::new();
        for mut node in nodes {
            check_interrupt()?;
            let key = (&*node.domain, &*node.op_type, &*node.overload);
            // Seen with shorter-lived keys, the map can be asked for one that borrows from `node`.
            let functions: &HashMap<(&str, &str, &str), _> = &self.functions;
            if let Some(&function) = functions.get(&key) {
                (self.calls, self.nodes) = (self.calls + 1, self.nodes + function.nodes.len() + 1);
                ensure!(
                    self.nodes <= MAX_NODES,
                    Limit,
                    "its functions come to more than {MAX_NODES} nodes"
                );
                let call = Call { function, node: &node, number: self.calls };
                let body = function.nodes.iter().map(|it| call.bound(it)).collect();
                flat.extend(self.inlined(body, depth + 1)?);
                continue;
            }
            for body in node.attributes.iter_mut().filter_map(|it| it.graph.as_mut()) {
                body.nodes = self.inlined(std::mem::take(&mut body.nodes), depth + 1)?;
            }
            flat.push(node);
        }
        Ok(flat)
    }
}

struct Call<'a> {
    function: &'a Function,
    node: &'a Node,
    number: usize,
}

impl Call<'_> {
    /// A node of the function, with the caller's names and attributes.
    fn bound(&self, inner: &Node) -> Node {
        let attribute = |it: &Attribute| {
            if it.reference.is_empty() {
                return Some(Attribute {
                    graph: it.graph.as_ref().map(|it| self.bound_graph(it)),
                    ..it.clone()
                });
            }
            let mut given = self.node.attributes.iter().chain(&self.function.defaults);
            let found = given.find(|given| given.name == it.reference)?;
            Some(Attribute { name: it.name.clone(), ..found.clone() })
        };
        let label = |node: &Node| {
            if node.name.is_empty() { node.op_type.clone() } else { node.name.clone() }
        };
        Node {
            name: format!("{}/{}", label(self.node), label(inner)),
            inputs: inner.inputs.iter().map(|it| self.renamed(it)).collect(),
            outputs: inner.outputs.iter().map(|it| self.renamed(it)).collect(),
            attributes: inner.attributes.iter().filter_map(attribute).collect(),
            ..inner.clone()
        }
    }

    fn bound_graph(&self, graph: &Graph) -> Graph {
        let mut bound =
            Graph { nodes: graph.nodes.iter().map(|it| self.bound(it)).collect(), ..graph.clone() };
        bound
            .inputs
            .iter_mut()
            .chain(&mut bound.outputs)
            .for_each(|it| it.name = self.renamed(&it.name));
        bound.prefix = self.prefix() + &bound.prefix;
        bound
    }

    fn renamed(&self, name: &str) -> String {
        let given = |own: &[String], callers: &[String]| {
            own.iter()
                .position(|it| it == name)
                .map(|at| callers.get(at).cloned().unwrap_or_default())
        };
        let output = given(&self.function.outputs, &self.node.outputs).filter(|it| !it.is_empty());
        let local = || if name.is_empty() { String::new() } else { self.prefix() + name };
        given(&self.function.inputs, &self.node.inputs).or(output).unwrap_or_else(local)
    }

    fn prefix(&self) -> String {
        format!("{}#{}/", self.function.name, self.number)
    }
}
