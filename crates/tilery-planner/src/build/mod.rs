//! Makes a graph from an outline and a recipe.

mod control;

use std::collections::HashMap;
use std::sync::Arc;

use tilery_ir::global::{Allowance, Destination, GlobalNode, GlobalOp, Guidance};
use tilery_ir::{Constant, Graph, Node, NodeKind, Origin, Spec, ValueId, ValueType};
use tilery_tensor::{Result, Tensor};

use crate::lowerings::Lowerings;
use crate::outline::{Freedoms, Item, Outline, Task, seen};
use crate::overlap::Timetable;
use crate::recipe::{Recipe, Residents};
use crate::search::{Search, bytes_a_tile};
use crate::weights::Dealer;
use crate::{Library, Planning};

/// A program whose global ops have their final layouts.
pub struct Planned {
    /// There is none if the traced graph is the plan.
    pub graph: Option<Graph>,
    /// What the layouts assumed of the weights that are loaded with the program.
    pub allowance: Allowance,
}

/// Plans one traced program, and remembers what it has worked out from one plan to the next.
pub struct Planner<'a> {
    traced: &'a Graph,
    lowerings: Lowerings<'a>,
}

impl<'a> Planner<'a> {
    /// It has planned nothing yet.
    pub fn new(spec: &'a Spec, library: &'a dyn Library, traced: &'a Graph) -> Self {
        Self { traced, lowerings: Lowerings::new(spec, library) }
    }

    /// At least one plan, the most promising first. Whether one fits is the caller's to check.
    ///
    /// With `loads_weights`, host constants become part of what is loaded onto the tiles.
    pub fn plans(
        &mut self,
        planning: Planning,
        loads_weights: bool,
    ) -> impl Iterator<Item = Result<Planned>> {
        let (spec, traced) = (self.lowerings.spec, self.traced);
        let freedoms = Freedoms { loads_weights, drops_unused: planning == Planning::Program };
        let outline = Outline::new(traced, freedoms);
        let residents = Residents::of(spec, &outline);
        residents.recipes(spec, planning).into_iter().map(move |recipe| {
            let mut builder = Builder {
                lowerings: &mut self.lowerings,
                dealer: Dealer::new(spec, residents.weight_bytes, recipe.chips),
                recipe,
                has_changed: recipe.searches || recipe.spreads || residents.weight_bytes > 0,
            };
            let inputs = traced.inputs.iter().map(|&it| traced[it].clone()).collect();
            let frame = builder.graph(&outline, inputs, Some(Timetable::new(spec)))?;
            Ok(Planned {
                graph: builder.has_changed.then_some(frame.graph),
                allowance: recipe.allowance,
            })
        })
    }
}

struct Builder<'a, 'b> {
    lowerings: &'a mut Lowerings<'b>,
    recipe: Recipe,
    dealer: Dealer<'b>,
    has_changed: bool,
}

/// One graph in the making.
struct Frame<'b> {
    graph: Graph,
    /// What each of the outline's values has become, and roughly when it is ready.
    values: Vec<Option<(ValueId, u64)>>,
    /// Only the outermost graph has one: in a loop, a moved op would have to move back.
    timetable: Option<Timetable<'b>>,
    /// What the search expects of one run through the graph.
    cycles: u64,
}

impl Frame<'_> {
    fn id(&self, value: usize) -> ValueId {
        self.values[value].expect("a value is made before it is used").0
    }

    fn types(&self, values: &[ValueId]) -> Vec<ValueType> {
        values.iter().map(|&it| self.graph[it].clone()).collect()
    }

    fn push(
        &mut self,
        kind: NodeKind,
        operands: &[ValueId],
        results: &[ValueType],
        origin: &Arc<Origin>,
    ) -> Vec<ValueId> {
        let results: Vec<_> = results.iter().map(|ty| self.graph.declare(ty.clone())).collect();
        self.graph.nodes.push(Node::new(kind, operands, &results, origin.clone()));
        results
    }

    fn push_global(
        &mut self,
        node: Arc<GlobalNode>,
        operands: &[ValueId],
        origin: &Arc<Origin>,
    ) -> Vec<ValueId> {
        self.push(NodeKind::Global(node.clone()), operands, &node.results, origin)
    }

    /// The same data as another type, at no cost.
    fn bound(
        &mut self,
        op: GlobalOp,
        operand: ValueId,
        result: ValueType,
        origin: &Arc<Origin>,
    ) -> ValueId {
        if self.graph[operand] == result {
            return operand;
        }
        let node = GlobalNode::free(op, self.graph[operand].clone(), result);
        self.push_global(node.into(), &[operand], origin)[0]
    }
}

impl<'b> Builder<'_, 'b> {
    fn graph(
        &mut self,
        outline: &Outline,
        inputs: Vec<ValueType>,
        timetable: Option<Timetable<'b>>,
    ) -> Result<Frame<'b>> {
        let values = vec![None; outline.is_pinned.len()];
        let mut frame = Frame { graph: Graph::default(), values, timetable, cycles: 0 };
        for (old, ty) in outline.graph.inputs.iter().zip(inputs) {
            frame.values[old.index()] = Some((frame.graph.add_input(ty), 0));
        }
        let (last_uses, scattered) = (last_uses(outline), wanted_scattered(outline));

        let mut first = 0;
        for stretch in outline.items.split_inclusive(|item| matches!(item.task, Task::Control(_))) {
            let mut chosen = self.search(&mut frame, outline, &last_uses, stretch, first)?;
            for (item, position) in stretch.iter().zip(first..) {
                let guidance =
                    chosen.remove(&position).unwrap_or_else(|| self.recipe.guidance(&self.dealer));
                let leaves_scattered = item.results.first().is_some_and(|&it| scattered[it]);
                self.item(&mut frame, outline, item, Guidance { leaves_scattered, ..guidance })?;
            }
            first += stretch.len();
        }
        frame.graph.outputs = outline.outputs.iter().map(|&it| frame.id(it)).collect();
        Ok(frame)
    }

    fn search(
        &mut self,
        frame: &mut Frame,
        outline: &Outline,
        last_uses: &[usize],
        stretch: &[Item],
        first: usize,
    ) -> Result<HashMap<usize, Guidance>> {
        if !self.recipe.searches {
            return Ok(HashMap::new());
        }
        let settled: Vec<_> =
            frame.values.iter().map(|it| it.map(|it| frame.graph[it.0].clone())).collect();
        let made = outline.items[..first].iter().flat_map(|item| &item.results);
        let alive = made.filter(|&&it| last_uses[it] >= first).flat_map(|&it| &settled[it]);
        let held = alive.map(bytes_a_tile).sum();
        let (lowerings, recipe, dealer) = (&mut *self.lowerings, &self.recipe, self.dealer.clone());
        let search = Search { lowerings, recipe, dealer, settled, last_uses, held };
        let (chosen, cycles) = search.run(stretch, first, outline.graph)?;
        frame.cycles = frame.cycles.saturating_add(cycles);
        Ok(chosen)
    }

    fn item(
        &mut self,
        frame: &mut Frame,
        outline: &Outline,
        item: &Item,
        guidance: Guidance,
    ) -> Result<()> {
        let operands: Vec<_> = item.operands.iter().map(|&it| frame.id(it)).collect();
        let mut ready =
            item.operands.iter().flat_map(|&it| frame.values[it]).map(|it| it.1).max().unwrap_or(0);
        let Node { kind, origin, results, .. } = item.node;
        let results = match &item.task {
            Task::Keep => {
                let types: Vec<_> = results.iter().map(|&it| outline.graph[it].clone()).collect();
                frame.push(kind.clone(), &operands, &types, origin)
            }
            Task::Weight(data) => vec![self.weight(frame, data, origin)?],
            Task::See { views, model } => {
                let ty = seen(&frame.graph[operands[0]], views, model)?;
                let op =
                    if let [view] = views { GlobalOp::View(view.clone()) } else { GlobalOp::Bind };
                vec![frame.bound(op, operands[0], ty, origin)]
            }
            Task::Restore(model) => vec![self.restored(frame, operands[0], model, origin)?],
            Task::Control(outlines) => self.control(frame, item.node, outlines, operands)?,
            Task::Plan(traced) => {
                let types = frame.types(&operands);
                let mut node = match kind {
                    NodeKind::Global(node)
                        if node.operands == types && guidance == Guidance::default() =>
                    {
                        node.clone()
                    }
                    _ => self.lower(&traced.op, &types, &guidance, origin)?,
                };
                self.has_changed |= guidance.leaves_scattered && node.results != traced.results;
                if let Some((timetable, decision)) =
                    frame.timetable.as_ref().zip(node.decision.as_ref())
                    && let first_tile @ Some(_) = timetable.sooner_from(decision, ready)
                {
                    node = self.lower(
                        &traced.op,
                        &types,
                        &Guidance { first_tile, ..guidance },
                        origin,
                    )?;
                    self.has_changed = true;
                }
                if let Some((timetable, decision)) =
                    frame.timetable.as_mut().zip(node.decision.as_ref())
                {
                    ready = timetable.book(decision, ready);
                }
                frame.push_global(node, &operands, origin)
            }
        };
        item.results
            .iter()
            .zip(results)
            .for_each(|(&old, new)| frame.values[old] = Some((new, ready)));
        Ok(())
    }

    fn lower(
        &self,
        op: &GlobalOp,
        operands: &[ValueType],
        guidance: &Guidance,
        origin: &Origin,
    ) -> Result<Arc<GlobalNode>> {
        self.lowerings.library.lower(op, operands, guidance).map_err(|error| origin.blame(error))
    }

    fn weight(
        &mut self,
        frame: &mut Frame,
        data: &Tensor,
        origin: &Arc<Origin>,
    ) -> Result<ValueId> {
        let ty = self.dealer.deal(data.ty(), false)?;
        let layout = ty.form().and_then(|form| form.layout.as_ref()).expect("a weight is on tiles");
        let blocks =
            Constant::Sharded(self.lowerings.blocks(data, layout)?, layout.tiles().clone());
        let origin = &Arc::new(Origin { operation: "weight".into(), ..Origin::clone(origin) });
        let carrier =
            frame.push(NodeKind::Constant(blocks), &[], &[ty.carrier().clone()], origin)[0];
        frame.graph.nodes.last_mut().expect("it was just added").is_generated = true;
        Ok(frame.bound(GlobalOp::Bind, carrier, ty, origin))
    }

    /// The array with just the type of `model`.
    fn restored(
        &self,
        frame: &mut Frame,
        value: ValueId,
        model: &ValueType,
        origin: &Arc<Origin>,
    ) -> Result<ValueId> {
        if frame.graph[value] == *model {
            return Ok(value);
        }
        let op = GlobalOp::Reshard(Destination::Like(model.clone()));
        let node = self.lower(&op, &frame.types(&[value]), &Guidance::default(), origin)?;
        Ok(frame.push_global(node, &[value], origin)[0])
    }
}

/// For each value, the position of the last item that uses it. An output is used after them all.
fn last_uses(outline: &Outline) -> Vec<usize> {
    let mut last_uses = vec![0; outline.is_pinned.len()];
    for (position, item) in outline.items.iter().enumerate() {
        item.operands.iter().for_each(|&it| last_uses[it] = position);
    }
    outline.outputs.iter().for_each(|&it| last_uses[it] = usize::MAX);
    last_uses
}

/// For each value, whether the user reshards it and does nothing else with it.
fn wanted_scattered(outline: &Outline) -> Vec<bool> {
    let mut uses = vec![(false, false); outline.is_pinned.len()];
    for item in &outline.items {
        let is_reshard = matches!(
            item.task,
            Task::Plan(GlobalNode { op: GlobalOp::Reshard(Destination::Given(_)), .. })
        );
        for &operand in &item.operands {
            uses[operand] = (is_reshard, uses[operand].1 || !is_reshard);
        }
    }
    outline.outputs.iter().for_each(|&it| uses[it].1 = true);
    uses.into_iter().map(|(is_resharded, has_other_use)| is_resharded && !has_other_use).collect()
}
