//! A traced graph with its layouts left open, except where something depends on them.

use tilery_ir::global::{Destination, Form, GlobalNode, GlobalOp, LazyView};
use tilery_ir::{Constant, Graph, Node, NodeKind, ValueType};
use tilery_tensor::{Result, Tensor};

/// The values are numbered as in the graph, and then come those that the outline adds.
pub(crate) struct Outline<'a> {
    pub graph: &'a Graph,
    pub items: Vec<Item<'a>>,
    pub outputs: Vec<usize>,
    /// For each value, whether it must have just the type that it was traced with.
    pub is_pinned: Vec<bool>,
}

pub(crate) struct Item<'a> {
    pub task: Task<'a>,
    pub operands: Vec<usize>,
    pub results: Vec<usize>,
    pub node: &'a Node,
}

pub(crate) enum Task<'a> {
    /// The node as it is. Its operands have the types that they were traced with.
    Keep,
    /// An op, which can be planned again for any layouts.
    Plan(&'a GlobalNode),
    /// A move back to the layout that a tile node or a result relies on.
    Restore(ValueType),
    /// The operand's data, seen through more views, and as weak as the model is.
    See { views: &'a [LazyView], model: &'a ValueType },
    /// Host data that can be loaded with the program.
    Weight(&'a Tensor),
    /// A loop or a branch, with an outline of each of its graphs.
    Control(Vec<Outline<'a>>),
}

#[derive(Clone, Copy)]
pub(crate) struct Freedoms {
    pub loads_weights: bool,
    pub drops_unused: bool,
}

impl<'a> Outline<'a> {
    /// Walks backwards, since it is a value's uses that pin it or make it needed.
    pub fn new(graph: &'a Graph, freedoms: Freedoms) -> Self {
        let outputs = graph.outputs.iter().map(|it| it.index()).collect();
        let is_pinned = vec![false; graph.value_count()];
        let mut outline = Self { graph, items: Vec::new(), outputs, is_pinned };
        let mut is_used = vec![false; graph.value_count()];
        for &output in &graph.outputs {
            is_used[output.index()] = true;
            outline.is_pinned[output.index()] =
                graph[output].form().is_none_or(|it| it.layout.is_none());
        }
        for node in graph.nodes.iter().rev() {
            if freedoms.drops_unused
                && is_pure(node)
                && node.results.iter().all(|it| !is_used[it.index()])
            {
                continue;
            }
            node.operands.iter().for_each(|it| is_used[it.index()] = true);
            outline.add(node, freedoms);
        }
        outline.items.reverse();
        outline
    }

    fn add(&mut self, node: &'a Node, freedoms: Freedoms) {
        let task = self.task(node, freedoms);
        let is_fixed: Vec<bool> = match (&task, &node.kind) {
            (Task::Keep, _) => vec![true; node.operands.len()],
            (Task::Control(outlines), _) => self.fixed_operands(node, outlines),
            (_, NodeKind::Global(it)) => vec![it.op == GlobalOp::Blocks; node.operands.len()],
            _ => Vec::new(),
        };
        let (mut operands, mut restored) = (Vec::new(), Vec::new());
        for (operand, is_fixed) in node.operands.iter().zip(is_fixed) {
            let (ty, mut value) = (&self.graph[*operand], operand.index());
            if is_fixed && can_restore(ty) {
                let (operands, results) = (vec![value], vec![self.is_pinned.len()]);
                value = results[0];
                self.is_pinned.push(true);
                restored.push(Item { task: Task::Restore(ty.clone()), operands, results, node });
            }
            self.is_pinned[value] |= is_fixed;
            operands.push(value);
        }
        let results = node.results.iter().map(|it| it.index()).collect();
        self.items.push(Item { task, operands, results, node });
        self.items.extend(restored.into_iter().rev());
    }

    fn task(&self, node: &'a Node, freedoms: Freedoms) -> Task<'a> {
        let is_pinned = node.results.iter().any(|it| self.is_pinned[it.index()]);
        match &node.kind {
            NodeKind::Constant(Constant::Host(data))
                if freedoms.loads_weights && !is_pinned && data.ty().size() > 0 =>
            {
                Task::Weight(data)
            }
            NodeKind::Loop(_) | NodeKind::Cond(_) => Task::Control(
                node.kind.graphs().into_iter().map(|it| Self::new(it, freedoms)).collect(),
            ),
            NodeKind::Global(global) => match &global.op {
                GlobalOp::Blocks | GlobalOp::Send(_) | GlobalOp::Read => Task::Plan(global),
                _ if is_pinned || !is_pure(node) => Task::Keep,
                // It restored a layout that may no longer be wanted.
                GlobalOp::Reshard(Destination::Like(model)) if can_restore(&global.operands[0]) => {
                    Task::See { views: &[], model }
                }
                GlobalOp::View(view) => {
                    Task::See { views: std::slice::from_ref(view), model: &global.results[0] }
                }
                GlobalOp::Bind => {
                    rebinding(&global.operands[0], &global.results[0]).unwrap_or(Task::Keep)
                }
                _ => Task::Plan(global),
            },
            _ => Task::Keep,
        }
    }

    /// A loop's or a branch's operand is fixed if the input that it becomes is pinned.
    fn fixed_operands(&self, node: &Node, outlines: &[Self]) -> Vec<bool> {
        let pinned =
            |it: &Self| it.graph.inputs.iter().map(|id| it.is_pinned[id.index()]).collect();
        let pinned: Vec<Vec<bool>> = outlines.iter().map(pinned).collect();
        let NodeKind::Loop(repeated) = &node.kind else {
            return [vec![true], pinned.concat()].concat();
        };
        let operands = repeated.split(&node.operands);
        let captures = |pinned: &[bool], count: usize| pinned[pinned.len() - count..].to_vec();
        let carry = operands.carry.iter().map(|&it| !can_restore(&self.graph[it]));
        let mut fixed = [vec![true; operands.bounds.len()], carry.collect()].concat();
        fixed.extend(captures(&pinned[0], operands.test.len()));
        fixed.extend(captures(&pinned[pinned.len() - 1], operands.body.len()));
        fixed
    }

    /// This and every outline within it.
    pub fn all_items(&self) -> Vec<&Item<'a>> {
        let mut all = Vec::new();
        for item in &self.items {
            all.push(item);
            if let Task::Control(outlines) = &item.task {
                all.extend(outlines.iter().flat_map(Self::all_items));
            }
        }
        all
    }
}

/// Whether a reshard can give any array of the same shape just this type.
pub(crate) fn can_restore(ty: &ValueType) -> bool {
    ty.form().is_some_and(|form| form.is_placed())
}

/// Whether the node does nothing but give its results, and gives the same on any tiles.
fn is_pure(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Constant(constant) => matches!(constant, Constant::Host(_)),
        NodeKind::Global(global) => match &global.op {
            GlobalOp::Op(op) => !op.uses_generator(),
            op => !matches!(op, GlobalOp::Send(_) | GlobalOp::Positions { .. }),
        },
        _ => false,
    }
}

/// A bind that only adds views or changes what is known, rather than makes an array of shards.
fn rebinding<'a>(operand: &ValueType, model: &'a ValueType) -> Option<Task<'a>> {
    let (old, new) = (Form::of(operand)?, model.form()?);
    let is_same_data = (&old.carrier, &old.layout, &old.views.stored)
        == (&new.carrier, &new.layout, &new.views.stored);
    let views = match old.views == new.views {
        true => &[][..],
        false => old.views.is_empty().then_some(&new.views.chain[..])?,
    };
    is_same_data.then_some(Task::See { views, model })
}

/// The type of `operand` after a [`Task::See`].
pub(crate) fn seen(
    operand: &ValueType,
    views: &[LazyView],
    model: &ValueType,
) -> Result<ValueType> {
    let mut form = Form::of(operand).expect("only an array is seen in another way");
    views.iter().for_each(|view| form.views.push(view.clone()));
    ValueType::global(Form { is_weak: model.is_weak(), ..form }.into())
}
