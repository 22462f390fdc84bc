//! Exact quantiles without a sorted copy of the data.
//!
//! Floats are mapped to integer keys of the same order. Each pass counts the keys of a window in
//! 65,536 buckets and narrows it to the bucket with the wanted rank. Once a window holds few
//! enough keys, they are collected and selected from. Most data takes two passes, and none five.

use rayon::prelude::*;

use crate::series::{BLOCK, Series, chunks};

const BUCKET_BITS: u32 = 16;

/// What a first pass has learnt about the values to rank.
#[derive(Clone, Copy)]
pub(crate) struct Population {
    pub min: f64,
    pub max: f64,
    pub finite: usize,
    /// How many infinities rank above the finite values.
    pub infinite: usize,
}

/// The quantiles, interpolated linearly between ranks. They are NaN if there are no values.
pub(crate) fn quantiles<const N: usize>(
    series: &Series,
    population: Population,
    fractions: [f64; N],
) -> [f64; N] {
    let Some(last) = (population.finite + population.infinite).checked_sub(1) else {
        return [f64::NAN; N];
    };
    let places = fractions.map(|fraction| fraction * last as f64);
    let ranks = places.map(|place| [place.floor() as usize, place.ceil() as usize]);
    let values = select(series, population, ranks.as_flattened());
    std::array::from_fn(|i| interpolate(values[2 * i], values[2 * i + 1], places[i].fract()))
}

/// The point `fraction` of the way from `low` to `high`, even if their distance overflows.
pub(crate) fn interpolate(low: f64, high: f64, fraction: f64) -> f64 {
    match high - low {
        _ if low == high => low,
        distance if distance.is_finite() => low + distance * fraction,
        _ => low * (1.0 - fraction) + high * fraction,
    }
}

/// The values that would be at `ranks` after sorting.
fn select(series: &Series, population: Population, ranks: &[usize]) -> Vec<f64> {
    let Population { min, max, finite, .. } = population;
    let all = Window { low: key(min), high: key(max), count: finite };
    let start = |rank| if rank < finite { all } else { Window::only(key(f64::INFINITY)) };
    let mut searches: Vec<_> = ranks.iter().map(|&rank| (start(rank), rank)).collect();
    loop {
        let mut open: Vec<_> = searches.iter().map(|&(window, _)| window).collect();
        open.retain(|window| window.low < window.high);
        open.sort_unstable();
        open.dedup();
        if open.is_empty() {
            return searches.iter().map(|(window, _)| value(window.low)).collect();
        }
        for (window, mut survey) in open.iter().zip(survey(series, &open)) {
            for search in searches.iter_mut().filter(|search| search.0 == *window) {
                *search = survey.narrow(*window, search.1);
            }
        }
    }
}

/// The keys `low..=high`, of which the data has `count`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Window {
    low: u64,
    high: u64,
    count: usize,
}

impl Window {
    fn only(key: u64) -> Self {
        Self { low: key, high: key, count: 1 }
    }

    /// The low bits of a key that its bucket ignores.
    fn shift(self) -> u32 {
        (u64::BITS - (self.high - self.low).leading_zeros()).saturating_sub(BUCKET_BITS)
    }
}

/// What one pass finds in a window.
enum Survey {
    Keys(Vec<u64>),
    /// The least and the greatest key end a search among many equal values early.
    Buckets {
        counts: Vec<usize>,
        least: u64,
        greatest: u64,
    },
}

fn survey(series: &Series, windows: &[Window]) -> Vec<Survey> {
    let few = (series.len() / 64).max(1 << BUCKET_BITS);
    let blank = || windows.iter().map(|window| Survey::new(window.count <= few)).collect();
    let add_chunk = |mut surveys: Vec<Survey>, chunk| {
        let mut keys = Vec::new();
        series.scan(chunk, |_, block| {
            keys.clear();
            keys.extend(block.iter().copied().map(key));
            surveys.iter_mut().zip(windows).for_each(|(survey, &window)| survey.add(window, &keys));
        });
        surveys
    };
    chunks(series.len())
        .with_min_len(8)
        .fold(blank, add_chunk)
        .reduce_with(|a, b| a.into_iter().zip(b).map(|(a, b)| a.merge(b)).collect())
        .expect("an open window holds values")
}

impl Survey {
    fn new(few_keys: bool) -> Self {
        if few_keys {
            Self::Keys(Vec::new())
        } else {
            Self::Buckets { counts: vec![0; 1 << BUCKET_BITS], least: u64::MAX, greatest: 0 }
        }
    }

    fn add(&mut self, window: Window, block: &[u64]) {
        // Without a branch, which would often be mispredicted.
        let (mut inside, mut len) = ([0; BLOCK], 0);
        for &key in block {
            inside[len % BLOCK] = key;
            len += usize::from(key.wrapping_sub(window.low) <= window.high - window.low);
        }
        let found = inside[..len].iter().copied();
        match self {
            Self::Keys(keys) => keys.extend(found),
            Self::Buckets { counts, least, greatest } => {
                let shift = window.shift();
                (*least, *greatest) = found.fold((*least, *greatest), |(least, greatest), key| {
                    counts[((key - window.low) >> shift) as usize] += 1;
                    (least.min(key), greatest.max(key))
                });
            }
        }
    }

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Keys(mut keys), Self::Keys(more)) => {
                keys.extend(more);
                Self::Keys(keys)
            }
            (
                Self::Buckets { mut counts, least, greatest },
                Self::Buckets { counts: more, least: low, greatest: high },
            ) => {
                counts.iter_mut().zip(more).for_each(|(count, more)| *count += more);
                Self::Buckets { counts, least: least.min(low), greatest: greatest.max(high) }
            }
            _ => unreachable!("a window is surveyed in one way"),
        }
    }

    /// The part of `window` that holds the key of `rank`, and that key's rank in the part.
    fn narrow(&mut self, window: Window, mut rank: usize) -> (Window, usize) {
        match self {
            Self::Keys(keys) => (Window::only(*keys.select_nth_unstable(rank).1), 0),
            Self::Buckets { counts, least, greatest } => {
                let mut bucket = 0;
                while rank >= counts[bucket] {
                    rank -= counts[bucket];
                    bucket += 1;
                }
                let low = window.low + ((bucket as u64) << window.shift());
                let high = low.saturating_add((1 << window.shift()) - 1).min(*greatest);
                (Window { low: low.max(*least), high, count: counts[bucket] }, rank)
            }
        }
    }
}

const SIGN: u64 = 1 << 63;

#[inline]
fn key(value: f64) -> u64 {
    // Adding zero gives both zeros one key.
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits.cast_signed() >> 63).cast_unsigned() | SIGN)
}

fn value(key: u64) -> f64 {
    f64::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
}
