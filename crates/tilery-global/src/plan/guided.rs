//! The guidance that the op being lowered was given, and the decision that it reports back.
//!
//! A lowering is ordinary code that may plan several steps, and call other global ops. So both
//! travel beside it, rather than through each of its functions.

use std::cell::RefCell;

use tilery_ir::global::{Decision, Form, Guidance, Layout, Reason, Strategy};
use tilery_runtime::Device;

thread_local! {
    /// The lowerings in progress, outermost first.
    static LOWERINGS: RefCell<Vec<(Guidance, Option<Decision>)>> = const { RefCell::new(Vec::new()) };
}

/// Ends the innermost, even if it fails or panics.
struct Open(usize);

impl Drop for Open {
    fn drop(&mut self) {
        LOWERINGS.with_borrow_mut(|all| all.truncate(self.0));
    }
}

/// Runs a lowering, and gives its first decision. One within another is a later step of that.
pub(crate) fn guided<T>(guidance: &Guidance, lower: impl FnOnce() -> T) -> (T, Option<Decision>) {
    let open = LOWERINGS.with_borrow_mut(|all| {
        let guidance =
            all.last().map_or_else(|| guidance.clone(), |(outer, _)| for_later_steps(outer));
        all.push((guidance, None));
        Open(all.len() - 1)
    });
    let lowered = lower();
    (lowered, LOWERINGS.with_borrow_mut(|all| all[open.0].1.take()))
}

pub(super) fn guidance() -> Guidance {
    LOWERINGS.with_borrow(|all| match all.last() {
        Some((guidance, None)) => guidance.clone(),
        Some((guidance, Some(_))) => for_later_steps(guidance),
        None => Guidance::default(),
    })
}

pub(super) fn report(decision: Decision) {
    LOWERINGS
        .with_borrow_mut(|all| all.last_mut().map(|(_, first)| _ = first.get_or_insert(decision)));
}

/// For an op whose split is settled as that of `model`, and which can only be moved to other tiles.
pub(crate) fn adopt_layout(device: &Device, model: &Form, label: &str) -> Layout {
    let (layout, size) =
        (model.layout.as_ref().expect("it is on tiles"), device.spec().tiles_per_chip());
    let is_movable = model.hints.is_movable() && layout.tiles().len() <= size;
    let first = guidance().first_tile.filter(|_| is_movable);
    let layout = first.map_or_else(|| layout.clone(), |first| layout.starting_at(first, size));
    let (tiles, reason) = (layout.tiles().clone(), Reason::Searched(Strategy::Thrifty));
    report(Decision { label: label.into(), reason, tiles, copies: 1, is_movable, cycles: 0 });
    layout
}

/// What follows an op's main step, such as merging partial sums, only has to be quick.
fn for_later_steps(guidance: &Guidance) -> Guidance {
    let strategy =
        if guidance.strategy == Strategy::Thrifty { Strategy::Thrifty } else { Strategy::Fastest };
    Guidance { strategy, leaves_scattered: false, ..guidance.clone() }
}
