//! What a whole program's planner tells the planner of one op, and what it hears back.

use crate::Tiles;

/// How to choose among the ways to split an op. A layout that the user gave overrides them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// Nearly the fastest, on few tiles, with half of each left free. It suits an op that is alone.
    #[default]
    Thrifty,
    /// The fastest that fits.
    Fastest,
    /// The fastest that leaves the last loop whole: a row, or what is summed.
    WholeRows,
    /// The layout of one operand, by its rank in size.
    Follow(usize),
}

/// What an op's planner can't know from its operands. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Guidance {
    /// How to choose.
    pub strategy: Strategy,
    /// Where a layout of the planner's own starts. It changes no bit of the result.
    pub first_tile: Option<usize>,
    /// Whether to use every chip, even if the op alone would fit one.
    pub spreads: bool,
    /// The bytes of each tile that the op and its operands may take.
    pub room: Option<u64>,
    /// Which of its weights can be loaded with the program, just as the op wants them.
    pub allowance: Allowance,
    /// Whether sums over a user's mesh may stay in pieces, because a reshard follows.
    pub leaves_scattered: bool,
}

/// The memory that a weight may keep on each tile, in order to lie as an op wants it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Allowance {
    /// The bytes that any weight may take.
    pub base: u64,
    /// The further bytes for each mebibyte of the weight.
    pub per_mebibyte: u64,
}

impl Allowance {
    /// Whether each tile may keep a `block` of a weight of `whole` bytes.
    pub fn covers(self, block: usize, whole: usize) -> bool {
        let share = (u128::from(self.per_mebibyte) * whole as u128) >> 20;
        self != Self::default() && block as u128 <= u128::from(self.base) + share
    }
}

/// How an op was split, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// Such as `split 4x8 on 32 tiles`.
    pub label: String,
    /// Why.
    pub reason: Reason,
    /// Where it runs.
    pub tiles: Tiles,
    /// How many of them do the work of each block.
    pub copies: u64,
    /// Whether it could as well start at another tile of a chip.
    pub is_movable: bool,
    /// The planner's rough estimate.
    pub cycles: u64,
}

/// Why an op has its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The user gave it.
    Given,
    /// An operand lies like that already.
    Inherited,
    /// A search found it.
    Searched(Strategy),
    /// A search found it, over several chips.
    AcrossChips,
    /// A search found it, within the user's split over chips.
    WithinChips,
}

impl Reason {
    /// A phrase for the user.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Given => "it keeps the layout that you gave",
            Self::Inherited => {
                "an operand lies like this already, and moving would gain too little"
            }
            Self::Searched(Strategy::Thrifty) => "it is nearly the fastest split, on few tiles",
            Self::Searched(Strategy::WholeRows) => {
                "each tile gets whole rows or whole sums, so less is merged later"
            }
            Self::Searched(Strategy::Fastest | Strategy::Follow(_)) => {
                "it is the fastest split that fits"
            }
            Self::AcrossChips => "one chip can't hold it, or would be slower",
            Self::WithinChips => "you gave the split over chips, and this suits the inside of each",
        }
    }
}
