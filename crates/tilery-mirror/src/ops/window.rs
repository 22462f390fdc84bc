//! Which elements a sliding window covers.

use ndarray::Dimension;
use tilery_ir::op::WindowAxis;
use tilery_tensor::Result;

use crate::arrays::list;

/// For each place of the window, what lies under each of its elements: a position in the operand,
/// or `None` over padding and holes. Places, elements and positions are all row-major.
pub fn places(window: &[WindowAxis]) -> impl Iterator<Item = Result<Vec<Option<usize>>>> {
    let counts: Vec<_> = window.iter().map(|axis| axis.output).collect();
    ndarray::indices(counts).into_iter().map(move |place| {
        window.iter().zip(place.slice()).try_fold(vec![Some(0)], |covered, (axis, &place)| {
            let extend = |outer: Option<usize>| {
                (0..axis.size).map(move |element| {
                    let padded = place * axis.stride + element * axis.window_dilation;
                    let inner = unpadded(padded, axis.low, axis.base_dilation, axis.input);
                    Some(outer? * axis.input + inner?)
                })
            };
            list(covered.len().saturating_mul(axis.size), covered.into_iter().flat_map(extend))
        })
    })
}

/// Which of `len` elements is at `padded`, when they are `spacing` apart and start at `low`.
pub fn unpadded(padded: usize, low: isize, spacing: usize, len: usize) -> Option<usize> {
    let spread = padded.checked_add_signed(-low)?;
    (spread % spacing == 0 && spread / spacing < len).then_some(spread / spacing)
}
