//! The text form of a graph. It leaves out source lines, so it stays the same when code moves.

use std::fmt::{self, Display};

use tilery_tensor::Tuple;

use super::{Constant, Graph, Node, NodeKind, ValueId};
use crate::{Code, Exchange, Map, Piece, Runs, View};

impl Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for &input in &self.inputs {
            writeln!(f, "{input} = input : {}", self[input])?;
        }
        for node in &self.nodes {
            writeln!(f, "{}", self.describe(node))?;
            if let NodeKind::Exchange(Exchange::Pieces { pieces, .. }) = &node.kind {
                pieces.iter().try_for_each(|piece| write_piece(f, piece, node))?;
            }
            for (name, graph) in node.kind.graph_names().iter().zip(node.kind.graphs()) {
                writeln!(f, "  {name}:")?;
                write_indented(f, graph)?;
            }
            if let NodeKind::Map(map) = &node.kind
                && let Some(body) = map.code.body()
            {
                write_indented(f, body)?;
            }
        }
        writeln!(f, "return{}", list(&self.outputs))
    }
}

impl Graph {
    /// One line for a node of this graph.
    pub fn describe(&self, node: &Node) -> String {
        let mut line = format!("{}{}", node.kind, list(&node.operands));
        if !node.results.is_empty() {
            let types: Vec<_> = node.results.iter().map(|&id| self[id].to_string()).collect();
            line = format!("{} = {line} : {}", list(&node.results).trim_start(), types.join(", "));
        }
        if node.is_preloaded {
            line += ", when loaded";
        }
        if let Some(scope) = &node.origin.scope {
            line = format!("{line}  in {scope:?}");
        }
        line
    }
}

impl NodeKind {
    /// A name for each of [`graphs`](Self::graphs).
    pub fn graph_names(&self) -> &'static [&'static str] {
        match self {
            Self::Loop(repeated) if repeated.test.is_some() => &["test", "body"],
            Self::Loop(_) => &["body"],
            Self::Cond(_) => &["if true", "if false"],
            _ => &[],
        }
    }
}

impl Display for NodeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(Constant::Everywhere(scalar)) => write!(f, "constant {scalar}"),
            Self::Constant(_) => f.write_str("constant"),
            Self::View(View::Slice { shards, window, .. }) => {
                write!(f, "view shards={} window={window:?}", Runs::from(*shards))
            }
            Self::View(View::Reshape(_)) => f.write_str("view reshaped"),
            Self::View(View::Concatenate) => f.write_str("view joined"),
            Self::Exchange(Exchange::Gather { rows, copy, .. }) => {
                write!(f, "exchange rows={rows}{}", flag(*copy, " copy"))
            }
            Self::Exchange(Exchange::Pick { choices, .. }) => write!(f, "exchange picks={choices}"),
            Self::Exchange(Exchange::Replicate(_)) => f.write_str("exchange replicated"),
            Self::Exchange(Exchange::Take { table, fill, .. }) => {
                write!(f, "exchange {table} fill={fill}")
            }
            Self::Exchange(Exchange::Pieces { fill, .. }) => write!(f, "exchange fill={fill}"),
            Self::Map(Map { code, sync, in_place, .. }) => {
                match code {
                    Code::Op(op) => write!(f, "map {op}")?,
                    Code::Vertex(call) => write!(f, "map {call:?}")?,
                    Code::Fused(_) => f.write_str("map fused")?,
                    Code::Traced(vertex) => write!(f, "map traced vertex {:?}", vertex.name)?,
                }
                write!(f, "{}{}", flag(*sync, " synced"), flag(*in_place, " in place"))
            }
            Self::Barrier => f.write_str("barrier"),
            Self::Region(_) => f.write_str("region"),
            Self::Clock { sync } => write!(f, "clock{}", flag(*sync, " synced")),
            Self::Loop(repeated) if repeated.test.is_some() => f.write_str("while"),
            Self::Loop(_) => f.write_str("loop"),
            Self::Cond(_) => f.write_str("cond"),
            Self::Global(node) => write!(f, "global {}", node.op),
        }
    }
}

fn write_indented(f: &mut fmt::Formatter<'_>, graph: &Graph) -> fmt::Result {
    graph.to_string().lines().try_for_each(|line| writeln!(f, "    {line}"))
}

fn write_piece(f: &mut fmt::Formatter<'_>, piece: &Piece, node: &Node) -> fmt::Result {
    let Piece { operand, extents, from, to } = piece;
    let source = node.operands[*operand];
    writeln!(f, "  {} <- {source}{} over {}", Tuple(to), Tuple(from), Tuple(extents))
}

fn flag(set: bool, text: &str) -> &str {
    if set { text } else { "" }
}

/// The values after a space, or nothing.
fn list(values: &[ValueId]) -> String {
    values.iter().map(|value| format!(" {value}")).collect::<Vec<_>>().join(",")
}
