//! Element types, as run-time values and as Rust types.

use std::fmt;
use std::str::FromStr;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::{bf16, f16};

use crate::{Error, error};

/// A Rust type that arrays can hold: one for each [`DType`].
#[diagnostic::on_unimplemented(
    message = "arrays can't hold elements of type `{Self}`",
    note = "the element types are `bool`, `i8` to `i64`, `u8` to `u64`, `f16`, `bf16`, `f32` and \
        `f64`"
)]
pub trait Element:
    sealed::Sealed
    + NoUninit
    + CheckedBitPattern
    + Default
    + PartialOrd
    + fmt::Debug
    + fmt::Display
    + Send
    + Sync
{
    /// The dtype of this type.
    const DTYPE: DType;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! dtypes {
    ($($variant:ident: $rust:ident, $numpy:literal;)*) => {
        /// The type of an array's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", stringify!($rust), "`, NumPy's `", $numpy, "`.")] $variant,)*
        }

        impl DType {
            /// Every dtype.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The bytes in one element.
            pub const fn width(self) -> usize {
                match self { $(Self::$variant => size_of::<$rust>(),)* }
            }

            /// The Rust name, such as `f32`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($rust),)* }
            }

            /// The NumPy name, such as `float32`.
            pub const fn numpy_name(self) -> &'static str {
                match self { $(Self::$variant => $numpy,)* }
            }
        }

        $(
            impl sealed::Sealed for $rust {}
            impl Element for $rust {
                const DTYPE: DType = DType::$variant;
            }
        )*
    };
}

dtypes! {
    Bool: bool, "bool";
    I8: i8, "int8";
    I16: i16, "int16";
    I32: i32, "int32";
    I64: i64, "int64";
    U8: u8, "uint8";
    U16: u16, "uint16";
    U32: u32, "uint32";
    U64: u64, "uint64";
    F16: f16, "float16";
    BF16: bf16, "bfloat16";
    F32: f32, "float32";
    F64: f64, "float64";
}

impl DType {
    /// Whether this is `f16`, `bf16`, `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is one of `i8` to `i64`.
    pub const fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is one of `u8` to `u64`.
    pub const fn is_unsigned_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is an integer type. `bool` is not.
    pub const fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes the Rust name or the NumPy name.
impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|d| d.name() == name || d.numpy_name() == name);
        found.copied().ok_or_else(|| {
            error!(Type, "Tilery has no dtype {name}";
                "use bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64")
        })
    }
}

/// Evaluates `$body` with `$T` naming the Rust type of `$dtype`.
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::with_element!(@match $dtype, $T, $body,
            Bool: bool, I8: i8, I16: i16, I32: i32, I64: i64, U8: u8, U16: u16, U32: u32, U64: u64,
            F16: $crate::f16, BF16: $crate::bf16, F32: f32, F64: f64)
    };
    (@match $dtype:expr, $T:ident, $body:expr, $($variant:ident: $rust:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $rust;
                $body
            })*
            #[allow(unreachable_patterns, reason = "other crates need this arm")]
            other => unreachable!("with_element lacks {other}"),
        }
    };
}

/// Reads bytes as elements.
///
/// # Panics
/// If the bytes are misaligned or, for `bool`, not all 0 or 1. Tilery's own buffers are neither.
#[inline]
pub fn cast_slice<T: Element>(bytes: &[u8]) -> &[T] {
    if bytes.is_empty() { &[] } else { bytemuck::checked::cast_slice(bytes) }
}

/// Like [`cast_slice`], for writing. Write stale memory as `u8`, not as `bool`.
#[inline]
pub fn cast_slice_mut<T: Element>(bytes: &mut [u8]) -> &mut [T] {
    if bytes.is_empty() { &mut [] } else { bytemuck::checked::cast_slice_mut(bytes) }
}
