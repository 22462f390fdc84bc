//! Turns the steps of a plan into actions, fusing neighbouring nodes into sweeps.

use tilery_ir::{Graph, NodeKind, Spec, ValueId};
use tilery_machine::{Operation, Routine, Step};
use tilery_tensor::Result;

use super::Checks;
use super::action::{Action, Item, Key};
use super::sweep::Sweep;

/// Bounds a sweep's scratch, and the time to wire it up.
const MOST_NODES_IN_SWEEP: usize = 48;

/// The host's side of a [`Routine`]: one scene for each of its steps.
pub(crate) struct Script(pub(super) Vec<Scene>);

pub(super) struct Scene {
    /// A straight step's work. For any other step, what to forget once its operands are fetched.
    pub actions: Vec<Action>,
    /// A script for each graph of a loop or a branch.
    pub scripts: Vec<Script>,
}

impl Script {
    pub fn new(spec: &Spec, graph: &Graph, routine: &Routine, checks: Checks) -> Result<Self> {
        Self::lower(spec, graph, routine, checks, false)
    }

    /// Only the arithmetic on loop indices, which is all that an estimate needs.
    pub fn scalars_only(spec: &Spec, graph: &Graph, routine: &Routine) -> Result<Self> {
        Self::lower(spec, graph, routine, Checks::default(), true)
    }

    /// Whether the whole run should move to the pool, rather than enter it for each sweep.
    pub fn belongs_in_pool(&self) -> bool {
        self.any_sweep(Sweep::likes_pool) && !self.any_sweep(Sweep::needs_driving_thread)
    }

    fn any_sweep(&self, condition: fn(&Sweep) -> bool) -> bool {
        self.0.iter().any(|Scene { actions, scripts }| {
            actions.iter().any(|action| matches!(action, Action::Sweep(sweep) if condition(sweep)))
                || scripts.iter().any(|script| script.any_sweep(condition))
        })
    }

    fn lower(
        spec: &Spec,
        graph: &Graph,
        routine: &Routine,
        checks: Checks,
        scalars_only: bool,
    ) -> Result<Self> {
        let mut writer = Writer::new(spec, graph, checks);
        let scenes = routine.steps.iter().map(|step| {
            let mut scripts = Vec::new();
            match step {
                Step::Straight { nodes, .. } => {
                    let is_scalar = |node: usize| {
                        graph.nodes[node].results.iter().any(|&id| graph[id].is_everywhere())
                    };
                    nodes
                        .iter()
                        .filter(|&&node| !scalars_only || is_scalar(node))
                        .try_for_each(|&node| writer.add(node))?;
                }
                Step::Clock { node, .. } => writer.use_up(&graph.nodes[*node].operands),
                Step::Control(control) => {
                    let node = &graph.nodes[control.node];
                    writer.use_up(&node.operands);
                    for (graph, routine) in node.kind.graphs().into_iter().zip(&control.routines) {
                        scripts.push(Self::lower(spec, graph, routine, checks, scalars_only)?);
                    }
                }
            }
            writer.close_sweep()?;
            Ok(Scene { actions: std::mem::take(&mut writer.actions), scripts })
        });
        scenes.collect::<Result<_>>().map(Self)
    }
}

struct Writer<'a> {
    spec: &'a Spec,
    graph: &'a Graph,
    checks: Checks,
    uses_left: Vec<usize>,
    actions: Vec<Action>,
    /// The nodes of the sweep that is being gathered. Other actions may still go ahead of it.
    open: Vec<Item<'a>>,
    /// What to forget after that sweep.
    dead: Vec<Key>,
}

impl<'a> Writer<'a> {
    fn new(spec: &'a Spec, graph: &'a Graph, checks: Checks) -> Self {
        let (actions, open, dead) = Default::default();
        Self { spec, graph, checks, uses_left: graph.use_counts(), actions, open, dead }
    }

    fn add(&mut self, node: usize) -> Result<()> {
        let node = &self.graph.nodes[node];
        let item = Item {
            operation: Operation::of(self.graph, node),
            operands: node.operands.iter().map(|id| id.index()).collect(),
            results: node.results.iter().map(|id| id.index()).collect(),
        };
        let reads_open =
            self.open.iter().flat_map(|open| &open.results).any(|key| item.operands.contains(key));
        let is_scalar = item.operation.results.first().is_some_and(|ty| ty.is_everywhere());
        if item.shard_count().is_none() || is_scalar || self.checks.any() {
            if reads_open || self.checks.any() {
                self.close_sweep()?;
            }
            self.actions.extend(self.checks.action(self.spec, &item)?);
        } else {
            let fits = self.open.first().is_some_and(|first| {
                first.shard_count() == item.shard_count()
                    && !runs_alone(first)
                    && !runs_alone(&item)
            });
            // An exchange reads any shard of its operands, so they must be complete.
            let must_wait = reads_open && matches!(node.kind, NodeKind::Exchange(_));
            if !fits || must_wait || self.open.len() == MOST_NODES_IN_SWEEP {
                self.close_sweep()?;
            }
            self.open.push(item);
        }

        self.use_up(&node.operands);
        let unused =
            node.results.iter().map(|id| id.index()).filter(|&key| self.uses_left[key] == 0);
        self.dead.extend(unused);
        Ok(())
    }

    /// Scalars are never forgotten, because a step's cost may depend on them.
    fn use_up(&mut self, operands: &[ValueId]) {
        for &id in operands {
            self.uses_left[id.index()] -= 1;
            if self.uses_left[id.index()] == 0 && !self.graph[id].is_everywhere() {
                self.dead.push(id.index());
            }
        }
    }

    fn close_sweep(&mut self) -> Result<()> {
        let items = std::mem::take(&mut self.open);
        if let Some(count) = items.first().and_then(Item::shard_count) {
            let sweep = Sweep::new(self.spec, count, &items, |key| self.uses_left[key] > 0);
            self.actions.push(Action::Sweep(
                sweep.map_err(|error| items[0].operation.origin.blame(error))?,
            ));
        }
        if !self.dead.is_empty() {
            self.actions.push(Action::Forget(std::mem::take(&mut self.dead)));
        }
        Ok(())
    }
}

/// Effects must happen in the program's order, so they can't be interleaved shard by shard.
fn runs_alone(item: &Item) -> bool {
    matches!(item.operation.kind, NodeKind::Map(map) if map.has_effects())
}
