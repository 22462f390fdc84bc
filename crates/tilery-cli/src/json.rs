//! The JSON form of numbers and statistics.

use serde_json::{Value, json};
use tilery::{Histogram, Number, Profile, ProfileDiff, Report, Stats};

/// JSON has no infinities or NaN, so those become strings that most languages can parse.
pub(crate) fn float(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}

pub(crate) fn number(number: Number) -> Value {
    match number {
        Number::Bool(value) => value.into(),
        Number::Int(value) => serde_json::Number::from_i128(value).into(),
        Number::Float(value) => float(value),
    }
}

pub(crate) fn stats(stats: &Stats) -> Value {
    let figure = |value: f64| (!value.is_nan()).then(|| float(value));
    json!({
        "dtype": stats.ty().dtype().numpy_name(),
        "shape": stats.ty().shape(),
        "mean": figure(stats.mean),
        "std": figure(stats.std),
        "var": figure(stats.var),
        "median": figure(stats.median),
        "min": figure(stats.min),
        "max": figure(stats.max),
        "argmin": stats.argmin,
        "argmax": stats.argmax,
        "avg_magnitude": figure(stats.avg_magnitude),
        "p90": stats.p90.and_then(figure),
        "p95": stats.p95.and_then(figure),
        "p99": stats.p99.and_then(figure),
        "nan_count": stats.nan_count,
        "inf_count": stats.inf_count,
    })
}

pub(crate) fn histogram(Histogram { edges, counts, outside, .. }: &Histogram) -> Value {
    json!({ "edges": edges, "counts": counts, "outside": outside })
}

pub(crate) fn totals(profile: &Profile) -> Value {
    side_totals(&profile.diff(profile), 1)
}

/// Side 0 is the baseline.
pub(crate) fn side_totals(diff: &ProfileDiff, side: usize) -> Value {
    diff.totals().into_iter().map(|(name, values)| (name, values[side])).collect()
}
