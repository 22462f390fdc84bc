//! Turning a layout round its chip, to tiles that have more memory or time to spare.

use tilery_ir::global::{Decision, Reason};
use tilery_ir::{Spec, Tiles};
use tilery_machine::Prices;

/// The start of the `len` neighbouring entries with the least sum, and their mean. The ends of
/// `amounts` count as neighbours, and the lowest start wins a tie.
pub fn emptiest_window(amounts: &[u64], len: usize) -> (usize, u64) {
    let mut sum: u128 = amounts[..len].iter().map(|&it| u128::from(it)).sum();
    let mut best = (sum, 0);
    for (start, (leaving, entering)) in
        (1..).zip(amounts.iter().zip(amounts[len..].iter().chain(amounts)))
    {
        sum = sum + u128::from(*entering) - u128::from(*leaving);
        best = best.min((sum, start));
    }
    (best.1, (best.0 / len as u128) as u64)
}

/// Roughly when each tile is next free, so that independent ops can run side by side.
pub(crate) struct Timetable<'a> {
    spec: &'a Spec,
    free_at: Vec<u64>,
}

impl<'a> Timetable<'a> {
    pub fn new(spec: &'a Spec) -> Self {
        Self { spec, free_at: vec![0; spec.num_tiles()] }
    }

    fn start(&self, tiles: &Tiles, ready: u64) -> u64 {
        tiles
            .spans()
            .iter()
            .flat_map(|it| &self.free_at[it.tiles.clone()])
            .fold(ready, |a, &b| a.max(b))
    }

    /// A first tile from which an op would start sooner, given when its operands are `ready`.
    ///
    /// Only an op that exchanges its operands anyway is moved, since that move costs nothing.
    pub fn sooner_from(&self, decision: &Decision, ready: u64) -> Option<usize> {
        let (size, tiles) = (self.spec.tiles_per_chip(), &decision.tiles);
        if !decision.is_movable
            || !matches!(decision.reason, Reason::Searched(_))
            || 2 * tiles.len() > size
        {
            return None;
        }
        let worthwhile = self.start(tiles, ready).checked_sub(2 * Prices(self.spec).sync())?;
        if ready >= worthwhile {
            return None;
        }
        let chip = tiles.get(0)? / size * size;
        let delays: Vec<_> = self.free_at[chip..][..size].iter().map(|&it| it.max(ready)).collect();
        let (first, _) = emptiest_window(&delays, tiles.len());
        let start = delays.iter().cycle().skip(first).take(tiles.len()).max()?;
        (*start < worthwhile).then_some(chip + first)
    }

    /// Notes an op, and gives the time when it ends.
    pub fn book(&mut self, decision: &Decision, ready: u64) -> u64 {
        let end = self.start(&decision.tiles, ready).saturating_add(decision.cycles);
        decision.tiles.spans().iter().for_each(|it| self.free_at[it.tiles.clone()].fill(end));
        end
    }
}
