//! Chooses the layouts of a stretch of ops together, by a beam search in the order of the program.
//!
//! A *state* is the layout of every array that is alive at one point, with the cycles so far. Each
//! op extends each state in a few ways. Equal states merge, since their futures are the same, and
//! only the cheapest few go on. So an op may take a slower layout that spares later ops a reshard.

use std::collections::HashMap;
use std::rc::Rc;

use tilery_ir::ValueType;
use tilery_ir::global::{Destination, GlobalOp, Guidance, Strategy};
use tilery_tensor::{Result, error};

use crate::lowerings::Lowerings;
use crate::outline::{Item, Task, seen};
use crate::recipe::Recipe;
use crate::weights::Dealer;

const BEAM: usize = 5;
/// An op's room is rounded down to one of this many steps, so that similar states ask alike.
const STEPS_OF_ROOM: u64 = 8;

#[derive(Clone, Default)]
struct State {
    /// The live arrays whose types depend on the choices, in the order in which they were made.
    live: Vec<(usize, ValueType)>,
    cycles: u64,
    choices: Option<Rc<Choices>>,
}

/// The latest choice, which is for the item at a position, and those before it.
struct Choices(usize, Guidance, Option<Rc<Choices>>);

/// A long list is freed a link at a time, and not by recursion.
impl Drop for Choices {
    fn drop(&mut self) {
        while let Some(mut earlier) = self.2.take().and_then(Rc::into_inner) {
            self.2 = earlier.2.take();
        }
    }
}

pub(crate) struct Search<'a, 'b> {
    pub lowerings: &'a mut Lowerings<'b>,
    pub recipe: &'a Recipe,
    pub dealer: Dealer<'b>,
    /// The types that no choice affects.
    pub settled: Vec<Option<ValueType>>,
    /// For each value, the position of the last item that uses it.
    pub last_uses: &'a [usize],
    /// The bytes a tile of the arrays that are alive throughout the stretch.
    pub held: u64,
}

impl Search<'_, '_> {
    /// The guidance for each op of `items`, which start at position `first`, and their cycles.
    pub fn run(
        mut self,
        items: &[Item],
        first: usize,
        traced: &tilery_ir::Graph,
    ) -> Result<(HashMap<usize, Guidance>, u64)> {
        let mut beam = vec![State::default()];
        for (item, position) in items.iter().zip(first..) {
            match &item.task {
                Task::Keep | Task::Control(_) => {
                    let types = item.node.results.iter().map(|&it| traced[it].clone());
                    item.results
                        .iter()
                        .zip(types)
                        .for_each(|(&it, ty)| self.settled[it] = Some(ty));
                }
                Task::Weight(data) => {
                    self.settled[item.results[0]] = Some(self.dealer.deal(data.ty(), true)?)
                }
                Task::See { views, model }
                    if let Some(operand) = &self.settled[item.operands[0]] =>
                {
                    self.settled[item.results[0]] = Some(seen(operand, views, model)?);
                }
                Task::See { views, model } => {
                    for state in &mut beam {
                        let ty = seen(&self.operands(state, item)[0], views, model)?;
                        state.live.push((item.results[0], ty));
                    }
                }
                Task::Plan(node) => beam = self.extended(&beam, item, position, &node.op)?,
                Task::Restore(model) => {
                    let op = GlobalOp::Reshard(Destination::Like(model.clone()));
                    beam = self.extended(&beam, item, position, &op)?;
                }
            }
            for state in &mut beam {
                state.live.retain(|&(value, _)| self.last_uses[value] > position);
            }
            beam = cheapest_few(beam);
        }

        let mut chosen = HashMap::new();
        let mut choices = beam[0].choices.as_deref();
        while let Some(Choices(position, guidance, earlier)) = choices {
            chosen.insert(*position, guidance.clone());
            choices = earlier.as_deref();
        }
        Ok((chosen, beam[0].cycles))
    }

    fn operands(&self, state: &State, item: &Item) -> Vec<ValueType> {
        let ty = |&value: &usize| {
            let live = state.live.iter().rfind(|it| it.0 == value).map(|it| &it.1);
            live.or(self.settled[value].as_ref())
                .expect("a value is made before it is used")
                .clone()
        };
        item.operands.iter().map(ty).collect()
    }

    fn extended(
        &mut self,
        beam: &[State],
        item: &Item,
        position: usize,
        op: &GlobalOp,
    ) -> Result<Vec<State>> {
        let mut next = Vec::new();
        for state in beam {
            let (operands, common) = (self.operands(state, item), self.guidance(state, item));
            for &strategy in strategies(op, &operands) {
                let guidance = Guidance { strategy, ..common.clone() };
                let Some((node, cycles)) = self.lowerings.priced(op, &operands, &guidance)? else {
                    continue;
                };
                let results = item.results.iter().copied().zip(node.results.iter().cloned());
                next.push(State {
                    live: state.live.iter().cloned().chain(results).collect(),
                    cycles: state.cycles.saturating_add(cycles),
                    choices: Some(Rc::new(Choices(position, guidance, state.choices.clone()))),
                });
            }
        }
        match next.is_empty() {
            true => Err(item
                .node
                .origin
                .blame(error!(TileMemory, "no layout fits beside the program's other arrays";
                "use more chips or a narrower dtype"))),
            false => Ok(next),
        }
    }

    fn guidance(&self, state: &State, item: &Item) -> Guidance {
        let others = state.live.iter().filter(|(value, _)| !item.operands.contains(value));
        let held = others.map(|(_, ty)| bytes_a_tile(ty)).fold(self.held, u64::saturating_add);
        let step = (self.recipe.room / STEPS_OF_ROOM).max(1);
        let room = self.recipe.room.saturating_sub(held) / step * step;
        Guidance { room: Some(room), ..self.recipe.guidance(&self.dealer) }
    }
}

pub(crate) fn bytes_a_tile(ty: &ValueType) -> u64 {
    let is_weight = ty.form().is_some_and(|form| form.hints.is_weight);
    ty.carrier().tiles().filter(|_| !is_weight).map_or(0, |_| ty.carrier().shard().nbytes() as u64)
}

/// The ways worth trying for an op.
fn strategies(op: &GlobalOp, operands: &[ValueType]) -> &'static [Strategy] {
    use Strategy::{Fastest, Follow, WholeRows};
    let sizes = operands.iter().filter(|it| it.form().is_some()).map(|it| it.whole().size());
    let largest = sizes.clone().max();
    match op {
        GlobalOp::Blocks | GlobalOp::Send(_) | GlobalOp::Read => &[Fastest],
        GlobalOp::Reshard(Destination::Like(_)) => &[Fastest],
        _ if sizes.filter(|&size| Some(size) == largest).count() > 1 => {
            &[Follow(0), Follow(1), Fastest, WholeRows]
        }
        _ => &[Follow(0), Fastest, WholeRows],
    }
}

fn cheapest_few(mut states: Vec<State>) -> Vec<State> {
    states.sort_by_key(|state| state.cycles);
    let mut kept: Vec<State> = Vec::new();
    for state in states {
        if kept.len() < BEAM && kept.iter().all(|other| other.live != state.live) {
            kept.push(state);
        }
    }
    kept
}
