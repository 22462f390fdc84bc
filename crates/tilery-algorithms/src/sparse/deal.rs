//! Deals a matrix's entries out to the tiles, and works out the tables of a product.
//!
//! The entries are cut into equal *hands*, one for each tile, with no regard to where rows end. The
//! part of a row that lies in one hand is a *segment*. A row's first segment is its *head*. If the
//! row runs on into later hands, its segments there are *carries*, and a hand has at most one.
//!
//! ```text
//! rows      0 0 0 0 | 0 0 0 0 | 0 1 3 3
//! segments  0 0 0 0 | 0 0 0 0 | 0 1 2 2
//!           head    | carry   | carry, and the heads of rows 1 and 3
//! ```

use std::sync::{Arc, OnceLock};

use tilery_collectives::{Summation, Term};
use tilery_ir::Table;
use tilery_tensor::{IntoTensor, Result, Tensor};

use super::entries::Entries;

/// Carries are few, so wide rounds cost little and save supersteps.
const FAN_IN: usize = 16;

pub(super) struct Deal {
    pub entries: Entries,
    hands: usize,
    /// For each entry of each hand, the row of the dense operand that it multiplies.
    pub columns: Arc<Table>,
    /// For each entry of each hand, its segment.
    pub segments: Tensor,
    /// The most segments in a hand.
    pub most_segments: usize,
    /// For each row of the product, its head among the segments of all the hands.
    pub heads: Arc<Table>,
    /// Adds up each row's carries, if there are any.
    pub carries: Option<Summation>,
    transpose: OnceLock<Transpose>,
}

pub(super) struct Transpose {
    pub deal: Arc<Deal>,
    /// For each of its entries, that of the matrix.
    pub origins: Arc<Table>,
}

impl Deal {
    pub fn new(entries: Entries, hands: usize) -> Result<Self> {
        let size = entries.len().div_ceil(hands);
        let each_hand =
            || entries.rows.chunks(size.max(1)).map(|hand| hand.chunk_by(PartialEq::eq));
        let most_segments = each_hand().map(Iterator::count).max().unwrap_or(1);

        // Padding stays in segment 0, to which it adds zero.
        let (mut segments, mut carries) = (vec![0; hands * size], Vec::new());
        let product_shape = [hands, entries.shape[0].div_ceil(hands)];
        let heads = Table::build(&product_shape, |heads| {
            let mut entry = 0;
            for (hand, rows) in each_hand().enumerate() {
                for (segment, of_a_row) in rows.enumerate() {
                    segments[entry..][..of_a_row.len()].fill(segment as u32);
                    entry += of_a_row.len();
                    let (row, number) = (of_a_row[0], (hand * most_segments + segment) as u32);
                    match &mut heads[row as usize] {
                        head @ &mut Table::FILLED => *head = number,
                        _ => carries.push(Term { sum: row, row: number }),
                    }
                }
            }
            Ok(())
        })?;

        let carries =
            (!carries.is_empty()).then(|| Summation::new(carries, product_shape, hands, FAN_IN));
        Ok(Self {
            columns: dealt(&entries.columns, hands)?,
            segments: segments.into_tensor()?.reshape([hands, size])?,
            carries: carries.transpose()?,
            transpose: OnceLock::new(),
            entries,
            hands,
            most_segments,
            heads,
        })
    }

    pub fn transpose(&self) -> Result<&Transpose> {
        if let Some(known) = self.transpose.get() {
            return Ok(known);
        }
        let (entries, order) = self.entries.transposed();
        let (deal, origins) = (Self::new(entries, self.hands)?.into(), dealt(&order, self.hands)?);
        Ok(self.transpose.get_or_init(|| Transpose { deal, origins }))
    }
}

/// A table with an origin for each entry of each hand.
fn dealt(origins: &[u32], hands: usize) -> Result<Arc<Table>> {
    Table::build(&[hands, origins.len().div_ceil(hands)], |table| {
        table[..origins.len()].copy_from_slice(origins);
        Ok(())
    })
}
