//! The sets of dtypes that the op tables name.

use tilery_tensor::DType::{self, BF16, Bool, F16, F64, I8, I16, I32, I64, U8, U16, U64};

pub const ALL: &[DType] = DType::ALL;
pub const NUMBERS: &[DType] = ALL.split_at(1).1;
pub const FLOATS: &[DType] = &[F16, BF16, DType::F32, F64];
pub const INTEGERS: &[DType] = BITS.split_at(1).1;
pub const BITS: &[DType] = &[Bool, I8, I16, I32, I64, U8, U16, DType::U32, U64];
pub const F32: &[DType] = &[DType::F32];
pub const U32: &[DType] = &[DType::U32];

/// The dtypes of each class of element-wise kernel.
#[allow(non_upper_case_globals, reason = "spelt as in the table")]
pub mod class {
    use super::{BF16, Bool, DType, F16, F64};
    pub use super::{FLOATS as float, FLOATS as stored, FLOATS as wide, INTEGERS as int};

    pub const single: &[DType] = &[F16, BF16, DType::F32];
    pub const double: &[DType] = &[F64];
    pub const staged_single: &[DType] = single;
    pub const patched_single: &[DType] = single;
    pub const patched_double: &[DType] = double;
    pub const bool: &[DType] = &[Bool];
}

pub fn sorted(dtypes: &[DType]) -> Vec<DType> {
    ALL.iter().copied().filter(|dtype| dtypes.contains(dtype)).collect()
}

/// A set of dtypes in words.
pub fn describe(dtypes: &[DType]) -> String {
    let named = [
        (ALL, "any dtype"),
        (NUMBERS, "integers and floats"),
        (FLOATS, "floats"),
        (INTEGERS, "integers"),
        (BITS, "bool and integers"),
    ];
    match named.iter().find(|(set, _)| *set == dtypes) {
        Some((_, words)) => (*words).to_owned(),
        None => dtypes.iter().map(|dtype| dtype.name()).collect::<Vec<_>>().join(", "),
    }
}
