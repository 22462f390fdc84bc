//! Statistics and comparisons, against values worked by hand and against naive loops.

mod comparing;
mod describing;
#[cfg(feature = "pictures")]
mod pictures;
mod reporting;

use tilery_compare::{Comparison, Side, Stats, Tolerance};
use tilery_tensor::IntoTensor;

fn side(data: impl IntoTensor) -> Side {
    data.into_tensor().unwrap().into()
}

fn stats(data: impl IntoTensor) -> Stats {
    Stats::of(data.into_tensor().unwrap())
}

fn compare(actual: impl IntoTensor, reference: impl IntoTensor, within: Tolerance) -> Comparison {
    Comparison::new(side(actual), side(reference), within).unwrap()
}

/// Repeatable values from 0 to 1.
fn noise(len: usize) -> impl Iterator<Item = f64> {
    (1..=len as u64).map(|i| (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / 2f64.powi(53))
}

fn sorted_quantile(sorted: &[f64], fraction: f64) -> f64 {
    let place = fraction * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    low + (high - low) * place.fract()
}
