//! A plan in words: each op's layout and the reason, and each reshard with its cause.

use std::collections::HashMap;

use tilery_ir::global::{Destination, GlobalOp, Reason};
use tilery_ir::{Constant, Graph, Node, NodeKind, Origin, Spec, ValueId, ValueType};
use tilery_machine::{Charge, Operation};
use tilery_tensor::Tuple;

/// `global` is the graph of global ops, if it is known, and `lowered` the tile graph that runs.
pub fn explain(spec: &Spec, global: Option<&Graph>, lowered: &Graph) -> String {
    let layouts = global.map(layouts).unwrap_or_default();
    let none = "none: the program has no global ops, or was loaded from a file";
    let sections = [("Layouts", layouts, none), ("Reshards", reshards(spec, lowered), "none")];
    let section = |(title, lines, none): (&str, Vec<String>, &str)| {
        let lines = if lines.is_empty() { vec![none.into()] } else { lines };
        format!("{title}\n{}\n", indented(lines).join("\n"))
    };
    sections.map(section).join("\n")
}

fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}

/// The lines for the graphs of a loop or a branch, under a heading.
fn within(node: &Node, lines: impl Fn(&Graph) -> Vec<String>) -> Vec<String> {
    let inner: Vec<_> = node.kind.graphs().into_iter().flat_map(lines).collect();
    let when =
        if matches!(node.kind, NodeKind::Loop(_)) { "on each trip of" } else { "in a branch of" };
    let heading = (!inner.is_empty()).then(|| format!("{when} {}:", node.origin));
    heading.into_iter().chain(indented(inner)).collect()
}

fn layouts(graph: &Graph) -> Vec<String> {
    let lines = |node: &Node| {
        let NodeKind::Global(global) = &node.kind else { return within(node, layouts) };
        let (Some(_), Some(result)) = (&global.lowered, global.results.first()) else {
            return Vec::new();
        };
        let Some(layout) = result.form().and_then(|it| it.inherited_layout().or(it.layout.clone()))
        else {
            return Vec::new();
        };
        let how = match (&global.op, &global.decision) {
            (_, Some(decision)) => format!("{}: {}", decision.label, decision.reason.phrase()),
            (GlobalOp::Reshard(Destination::Given(_)), _) => Reason::Given.phrase().into(),
            (GlobalOp::Reshard(Destination::Like(_)), _) => {
                "a carry, a branch's result or tile code needs this layout".into()
            }
            _ => "it stays near its operand".into(),
        };
        let Origin { operation, line, .. } = &*node.origin;
        let label = node.origin.label();
        // A scope such as `tanh` needs no `/tanh` after it.
        let label = label
            .strip_suffix(&format!("/{operation}"))
            .filter(|it| it.ends_with(operation.as_str()))
            .unwrap_or(&label);
        vec![format!("{label} at {line}: {} as {layout}", result.whole()), format!("    {how}")]
    };
    graph.nodes.iter().flat_map(lines).collect()
}

fn reshards(spec: &Spec, graph: &Graph) -> Vec<String> {
    let (mut makers, mut users) = (HashMap::new(), HashMap::new());
    for node in &graph.nodes {
        makers.extend(node.results.iter().map(|&it| (it, node)));
        node.operands.iter().for_each(|&it| _ = users.entry(it).or_insert(node));
    }
    let past_views =
        |links: &HashMap<ValueId, &Node>, start: ValueId, next: fn(&Node) -> ValueId| {
            let further = |it: &ValueId| {
                links.get(it).filter(|it| matches!(it.kind, NodeKind::View(_))).map(|it| next(it))
            };
            std::iter::successors(Some(start), further).last().unwrap_or(start)
        };
    let lines = |node: &Node| {
        let (NodeKind::Exchange(_), Some(&operand)) = (&node.kind, node.operands.first()) else {
            return within(node, |it| reshards(spec, it));
        };
        let result = &graph[node.results[0]];
        if node.is_preloaded {
            let bytes = result.shard().nbytes();
            return vec![
                format!("{}: 0 bytes", node.origin),
                format!(
                    "    a weight is loaded just as the op wants it, and keeps {bytes} bytes of each tile"
                ),
            ];
        }
        let cost = Charge::alone(spec, &Operation::of(graph, node));
        let amounts = [
            (cost.exchange_bytes, "between tiles"),
            (cost.link_bytes, "of them between chips"),
            (cost.host_bytes, "with the host"),
            (cost.copied_bytes, "copied within tiles"),
        ];
        let amounts: Vec<_> = amounts
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(bytes, way)| format!("{bytes} bytes {way}"))
            .collect();
        if amounts.is_empty() {
            return Vec::new();
        }
        let source = past_views(&makers, operand, |it| it.operands[0]);
        let what = match makers.get(&source) {
            Some(Node { kind: NodeKind::Constant(Constant::Host(_)), .. }) => "a constant".into(),
            Some(Node { kind: NodeKind::Constant(_), .. }) => "a weight".into(),
            Some(maker) if maker.origin.line == node.origin.line => {
                format!("the result of {}", maker.origin.operation)
            }
            Some(maker) => {
                format!("the result of {} at {}", maker.origin.operation, maker.origin.line)
            }
            None => {
                format!("input {}", graph.inputs.iter().position(|&it| it == source).unwrap_or(0))
            }
        };
        let user = users.get(&past_views(&users, node.results[0], |it| it.results[0]));
        let who = user.map_or("the result".into(), |it| {
            format!("{} at {}", it.origin.operation, it.origin.line)
        });
        let cause = format!(
            "    {what} is {}, but {who} needs it {}",
            place(&graph[operand]),
            place(result)
        );
        vec![format!("{}: {}", node.origin, amounts.join(", ")), cause]
    };
    graph.nodes.iter().flat_map(lines).collect()
}

fn place(ty: &ValueType) -> String {
    match ty.tiles() {
        Some(tiles) => format!("in blocks of {} on tiles {tiles}", Tuple(ty.shard().shape())),
        None => "on the host".into(),
    }
}
