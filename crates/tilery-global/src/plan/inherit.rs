//! The layouts that an op can take from its operands.

use std::cmp::Reverse;

use tilery_ir::global::Form;
use tilery_tensor::Result;

use super::cost::Choice;
use super::{Planner, Read, Steps};
use crate::{GlobalArray, Layout};

impl Planner<'_> {
    /// An operand's layout as the planner sees it. One of its own making starts at tile 0.
    pub(super) fn seen_layout(&self, form: &Form) -> Option<Layout> {
        let (layout, size) = (form.inherited_layout()?, self.device.spec().tiles_per_chip());
        Some(if form.hints.is_movable() { layout.starting_at(0, size) } else { layout })
    }

    /// The layouts that leave an operand where it is, with as many others as agree. That of the
    /// largest comes first, unless they are the user's.
    pub(super) fn inherited(&self, given: bool) -> Result<Vec<Choice>> {
        // A sum leaves a copy on each of the user's tiles, which is no wish to copy a whole array too.
        let is_scalar_work = self.lens.iter().all(|&len| len == 1);
        let leads = |array: &GlobalArray| {
            array.form.hints.given == given && (!given || is_scalar_work || array.size() != 1)
        };
        let reads = self.reads.iter().filter(|read| leads(&read.array));
        let mut known: Vec<_> =
            reads.filter_map(|read| Some((read, self.seen_layout(&read.array.form)?))).collect();
        known.sort_by_key(|(read, _)| Reverse(if given { 0 } else { read.array.size() }));

        let mut choices: Vec<Choice> = Vec::new();
        for leader in &known {
            // Only a user has reason to repeat work on copies.
            let chip_axes = leader.0.array.form.hints.chip_axes;
            let layout = self.combined(leader, &known);
            let layout = match given {
                true => layout,
                false => self
                    .with_ending_folds(layout, chip_axes)
                    .without_copies(chip_axes.unwrap_or(0))?,
            };
            let between_chips = chip_axes.map(|it| layout.between_chips(it)).transpose()?;
            if between_chips == self.between_chips
                && choices.iter().all(|it| it.layout.as_ref() != Some(&layout))
            {
                let parts = (0..self.lens.len()).map(|it| layout.parts(it)).collect();
                let first_tile =
                    leader.0.array.form.carrier.tiles().and_then(|it| it.get(0)).unwrap_or(0);
                choices.push(Choice { first_tile, ..self.price(parts, Steps::ONE, Some(layout))? });
            }
        }
        Ok(choices)
    }

    /// Where each tile holds one trip of a folded loop, the first of them takes all the trips.
    fn with_ending_folds(&self, layout: Layout, chip_axes: Option<usize>) -> Layout {
        let mut splits = layout.splits.clone();
        for (it, axes) in splits.iter_mut().enumerate().skip(self.kept()) {
            if layout.parts(it) / self.chip_parts(it) > self.most_parts(it) {
                axes.retain(|&axis| axis < chip_axes.unwrap_or(0));
            }
        }
        layout.with_splits(splits)
    }

    /// The loops' split over a mesh of chips that sends the fewest bytes between them, unless an
    /// operand has a layout on tiles that the user gave.
    pub(super) fn inherited_between_chips(&self) -> Result<Option<Layout>> {
        let mut known = Vec::new();
        for read @ Read { array, .. } in &self.reads {
            if let Some((axes, layout)) = array.form.hints.chip_axes.zip(array.form.layout.as_ref())
            {
                let stored = layout.between_chips(axes)?;
                let unsplit = || stored.with_splits(vec![Vec::new(); array.ndim()]);
                known.push((read, array.form.views.follow(&stored).unwrap_or_else(unsplit)));
            }
        }
        known.retain(|(_, layout)| layout.tiles().len() <= self.device.spec().chips());
        if self.reads.iter().any(|it| it.array.form.hints.given) {
            return Ok(None);
        }
        // An operand that is whole on every chip suits any split.
        let moved = |layout: &Layout| -> usize {
            let stays = |(read, own): &&(&Read, Layout)| {
                let wanted = read.layout(layout).splits;
                own.shares_mesh(layout)
                    && own.splits.iter().zip(&wanted).all(|(own, it)| own.is_empty() || own == it)
            };
            let operands =
                known.iter().filter(|it| !stays(it)).map(|it| it.0.array.aval().nbytes());
            // Partial results are scattered and then gathered, so they cross twice.
            let is_partial = (self.kept()..self.lens.len()).any(|it| layout.parts(it) > 1);
            let result = self.lens[..self.kept()].iter().product::<usize>() * self.dtype.width();
            operands.sum::<usize>() + if is_partial { 2 * result } else { 0 }
        };
        Ok(known.iter().map(|leader| self.combined(leader, &known)).min_by_key(moved))
    }

    /// The loops split as the `leader` is, and further as the others on its mesh are where they
    /// agree.
    fn combined(&self, leader: &(&Read, Layout), known: &[(&Read, Layout)]) -> Layout {
        let mut splits = vec![Vec::new(); self.lens.len()];
        let agreeing = known.iter().filter(|(_, layout)| layout.shares_mesh(&leader.1));
        for (read, layout) in [leader].into_iter().chain(agreeing) {
            for (map, axes) in read.maps.iter().zip(&layout.splits) {
                let taken = splits.iter().flatten().any(|axis| axes.contains(axis));
                if let Some(map) = map.filter(|map| !taken && splits[map.along].is_empty()) {
                    splits[map.along].clone_from(axes);
                }
            }
        }
        leader.1.with_splits(splits)
    }

    /// The parts of a loop that lie on different chips of the user's mesh.
    pub(super) fn chip_parts(&self, it: usize) -> usize {
        self.between_chips.as_ref().map_or(1, |layout| layout.parts(it))
    }

    /// The most parts of a loop within such a chip. A folded loop leaves fewer partial results than
    /// it had trips, so merging them comes to an end.
    pub(super) fn most_parts(&self, it: usize) -> usize {
        (self.lens[it].div_ceil(self.chip_parts(it)) / if it < self.kept() { 1 } else { 2 }).max(1)
    }
}
