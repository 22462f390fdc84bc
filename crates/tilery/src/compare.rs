//! Statistics and comparison of host data and tile arrays alike.

use ndarray::{ArrayBase, Data, Dimension};
use tilery_compare::Side;

use crate::{
    Comparison, Comparisons, Element, GlobalArray, HostArray, IntoTensor, Result, Stats, Tensor,
    TileShardedArray, Tolerance, Tolerances, bf16, f16,
};

/// What [`stats`] and [`compare`] take: host data, or a reference to an array of a device.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be compared or described",
    note = "pass host data, or borrow a device's array, as in `&x`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait Comparable {
    #[doc(hidden)]
    #[track_caller]
    fn into_side(self) -> Result<Side>;
}

/// One implementation for all of `IntoTensor` would overlap with those for a device's arrays.
macro_rules! host_data {
    ($([$($generics:tt)*] $Self:ty),* $(,)?) => {$(
        impl<$($generics)*> Comparable for $Self {
            fn into_side(self) -> Result<Side> {
                self.into_tensor().map(Side::from)
            }
        }
    )*};
}

host_data! {
    [] Tensor, [] &Tensor,
    [T: Element, S: Data<Elem = T>, D: Dimension] ArrayBase<S, D>,
    [T: Element, S: Data<Elem = T>, D: Dimension] &ArrayBase<S, D>,
    [T: Element] &[T], [T: Element] Vec<T>, [T: Element, const N: usize] [T; N],
    [] bool, [] i8, [] i16, [] i32, [] i64, [] u8, [] u16, [] u32, [] u64,
    [] f16, [] bf16, [] f32, [] f64,
}

impl Comparable for &TileShardedArray {
    fn into_side(self) -> Result<Side> {
        Side::on_tiles(self.to_tensor()?, self.tiles().to_vec())
    }
}

impl Comparable for &GlobalArray {
    fn into_side(self) -> Result<Side> {
        self.to_tensor().map(Side::from)
    }
}

impl Comparable for &HostArray {
    fn into_side(self) -> Result<Side> {
        self.to_tensor().map(Side::from)
    }
}

/// Describes an array's values. Fails if it is traced, or the host can't hold it.
///
/// ```
/// let stats = tilery::stats([1.0, f32::NAN, 5.0])?;
/// assert_eq!((stats.mean, stats.nan_count, stats.argmax), (3.0, 1, Some(vec![2])));
/// # Ok::<(), tilery::Error>(())
/// ```
#[track_caller]
pub fn stats(array: impl Comparable) -> Result<Stats> {
    Ok(Stats::of(array.into_side()?.into_tensor()))
}

/// Compares a result with its reference. The dtypes may differ.
///
/// Arrays that differ, even in shape, are not an error: ask whether the comparison
/// [`passed`](Comparison::passed). Fails as [`stats`] does, and if the tolerance is invalid.
///
/// ```
/// use tilery::prelude::*;
///
/// let device = Device::new(Spec::mk2());
/// let x = device.tile_put_sharded(array![[1f32, 2.], [3., 4.5]], [7, 9])?;
/// let comparison = compare(&x, array![[1, 2], [3, 4]], Tolerance::default())?;
/// assert!(!comparison.passed());
/// assert_eq!((comparison.max_abs(), comparison.wrong_tiles()[0].tile), (0.5, 9));
/// println!("{comparison}");
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn compare(
    actual: impl Comparable,
    reference: impl Comparable,
    tolerance: Tolerance,
) -> Result<Comparison> {
    Comparison::new(actual.into_side()?, reference.into_side()?, tolerance)
}

/// Compares outputs of the same name. One that is on one side only fails its comparison.
///
/// Fails as [`compare`] does, if a side repeats a name, and if a tolerance names no output.
///
/// ```
/// use tilery::prelude::*;
///
/// let tolerances = Tolerances::from(Tolerance::EXACT).with("loss", Tolerance::new(0.1, 0.0));
/// let outputs = compare_outputs(
///     [("loss", 0.25), ("steps", 8.0)],
///     [("steps", 9.0), ("loss", 0.3)],
///     tolerances,
/// )?;
/// assert!(outputs.output("loss").unwrap().passed() && !outputs.passed());
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn compare_outputs(
    actual: impl IntoIterator<Item = (impl Into<String>, impl Comparable)>,
    reference: impl IntoIterator<Item = (impl Into<String>, impl Comparable)>,
    tolerances: impl Into<Tolerances>,
) -> Result<Comparisons> {
    Comparisons::new(sides(actual)?, sides(reference)?, &tolerances.into())
}

#[track_caller]
fn sides(
    named: impl IntoIterator<Item = (impl Into<String>, impl Comparable)>,
) -> Result<Vec<(String, Side)>> {
    // A closure would hide the caller's line from errors.
    let mut sides = Vec::new();
    for (name, array) in named {
        sides.push((name.into(), array.into_side()?));
    }
    Ok(sides)
}
