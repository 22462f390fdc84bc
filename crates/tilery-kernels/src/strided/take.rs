//! Copies the rows that a table lists.

use tilery_ir::Table;

use super::fill;
use crate::copy_few;

/// Fills `target` with the rows of `source` that `origins` lists, or with `element` for
/// [`Table::FILLED`].
pub fn take_rows(source: &[u8], origins: &[u32], element: &[u8], target: &mut [u8]) {
    match target.len().checked_div(origins.len()).unwrap_or(0) {
        0 => {}
        1 => take_short::<1>(source, origins, element, target),
        2 => take_short::<2>(source, origins, element, target),
        4 => take_short::<4>(source, origins, element, target),
        8 => take_short::<8>(source, origins, element, target),
        16 => take_short::<16>(source, origins, element, target),
        bytes => {
            for (row, &origin) in target.chunks_exact_mut(bytes).zip(origins) {
                match origin {
                    Table::FILLED => fill(row, element),
                    _ => copy_few(&source[origin as usize * bytes..][..bytes], row),
                }
            }
        }
    }
}

/// The fill's origin lies past the end, so one comparison both checks an origin and finds the fill.
fn take_short<const BYTES: usize>(
    source: &[u8],
    origins: &[u32],
    element: &[u8],
    target: &mut [u8],
) {
    let filled: [u8; BYTES] = std::array::from_fn(|at| element[at % element.len()]);
    let (rows, _) = source.as_chunks::<BYTES>();
    let rows = &rows[..rows.len().min(Table::FILLED as usize)];
    for (row, &origin) in target.as_chunks_mut::<BYTES>().0.iter_mut().zip(origins) {
        *row = *rows.get(origin as usize).unwrap_or(&filled);
    }
}
