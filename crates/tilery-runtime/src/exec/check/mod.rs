//! Check mode: nodes run one at a time, unfused, so that each can be examined.

mod finite;
mod vertex;

use std::sync::Arc;

use tilery_ir::{Code, NodeKind, Origin, Spec, ValueType};
use tilery_tensor::Result;
use vertex::Trial;

use super::Runtime;
use super::action::{Action, Item, Key, Slots};

/// The checks that a device makes. The default is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Checks {
    pub vertices: bool,
    pub finite: bool,
    /// The seed of the order in which a vertex meets its shards.
    pub shuffle: Option<u64>,
}

impl Checks {
    pub fn any(self) -> bool {
        self != Self::default()
    }

    /// [`Action::alone`], with these checks.
    pub fn action(self, spec: &Spec, item: &Item) -> Result<Option<Action>> {
        let (true, NodeKind::Map(map)) = (self.any(), item.operation.kind) else {
            let action = Action::alone(spec, item)?;
            return Ok(action.map(|it| if self.any() { Checked::unexamined(item, it) } else { it }));
        };
        let work = match &map.code {
            Code::Vertex(call) => Some(Inspected::Vertex(Trial::new(self, map, call, item))),
            _ => Action::alone(spec, item)?.map(Inspected::Usual),
        };
        let results = item.results.iter().zip(&item.operation.results);
        let scanned = results.filter(|_| self.finite).map(|(&key, &ty)| (key, ty.clone()));
        Ok(work.map(|work| Checked::action(item, work, scanned.collect())))
    }
}

/// One node in check mode. It decides for itself whether to use the pool.
pub(crate) struct Checked {
    origin: Arc<Origin>,
    work: Inspected,
    /// The results that must be finite.
    scanned: Vec<(Key, ValueType)>,
}

enum Inspected {
    Usual(Action),
    Vertex(Trial),
}

impl Checked {
    fn action(item: &Item, work: Inspected, scanned: Vec<(Key, ValueType)>) -> Action {
        Action::Checked(Box::new(Self { origin: item.operation.origin.clone(), work, scanned }))
    }

    fn unexamined(item: &Item, action: Action) -> Action {
        Self::action(item, Inspected::Usual(action), Vec::new())
    }

    pub(super) fn run(&self, runtime: &Runtime, slots: &mut Slots) -> Result<()> {
        let mut run = || {
            match &self.work {
                Inspected::Usual(action) => action.run(runtime, slots)?,
                Inspected::Vertex(trial) => trial.run(runtime, slots)?,
            }
            let mut scanned = self.scanned.iter().enumerate();
            scanned.try_for_each(|(result, (key, ty))| finite::require(result, ty, slots.get(*key)))
        };
        run().map_err(|error| self.origin.blame(error))
    }
}
