//! Expands the kernels of `tilery_ir`'s element-wise table. Its rows see this module's imports.

use half::{bf16, f16};
use tilery_ir::op::{Op, RoundingMethod};
use tilery_tensor::DType::{self, BF16, Bool, F16, F32, F64};

use super::floored::Floored;
use super::halves::through_f32;
use super::integer::Integer;
use super::loops::{patched, portable, staged, vectorized};
use super::special::{self, NextAfter};
use super::{Loop, double, single, trigonometry};
use crate::SimdLevel;
use crate::value::{Value, with_integer};

/// The loop of one class of kernel, if `$dtype` is in that class.
macro_rules! class {
    (float, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        match $dtype {
            F64 => Some(vectorized($level, function!(f64, $operands, $kernel))),
            _ => class!(single, $level, $dtype -> $result, $operands, $kernel),
        }
    };
    (single, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        matches!($dtype, F16 | BF16 | F32).then(|| {
            let body = vectorized($level, function!(f32, $operands, $kernel));
            through_f32($level, body, $dtype, $result)
        })
    };
    (double, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        ($dtype == F64).then(|| vectorized($level, function!(f64, $operands, $kernel)))
    };
    (wide, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        $dtype.is_float().then(|| in_f64($level, function!(f64, $operands, $kernel), $dtype))
    };
    (staged_single, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        matches!($dtype, F16 | BF16 | F32).then(|| {
            let body = staged(
                $level,
                function!(f32, $operands, $kernel.0),
                function!(f32, $operands, $kernel.1),
            );
            through_f32($level, body, $dtype, $result)
        })
    };
    (patched_single, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        matches!($dtype, F16 | BF16 | F32).then(|| {
            let quick = vectorized($level, function!(f32, $operands, $kernel.0));
            let body = patched($level, quick, function!(f32, $operands, $kernel.1()));
            through_f32($level, body, $dtype, $result)
        })
    };
    (patched_double, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        ($dtype == F64).then(|| {
            let quick = vectorized($level, function!(f64, $operands, $kernel.0));
            patched($level, quick, function!(f64, $operands, $kernel.1()))
        })
    };
    (stored, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        match $dtype {
            F16 => Some(portable(function!(f16, $operands, $kernel.to_bits()))),
            BF16 => Some(portable(function!(bf16, $operands, $kernel.to_bits()))),
            F32 => Some(portable(function!(f32, $operands, $kernel))),
            _ => class!(double, $level, $dtype -> $result, $operands, $kernel),
        }
    };
    (int, $level:ident, $dtype:ident -> $result:ident, $operands:tt, $kernel:expr) => {
        $dtype.is_integer().then(|| {
            with_integer!($dtype, T => vectorized($level, function!(T, $operands, $kernel)))
        })
    };
    (bool, $level:ident, $dtype:ident -> $result:ident, ($($operand:ident),*), $kernel:expr) => {
        ($dtype == Bool).then(|| vectorized($level, |[$($operand),*]: [u8; _]| {
            $(let $operand = $operand != 0;)*
            $kernel
        }))
    };
}

macro_rules! function {
    ($T:ty, ($($operand:ident),*), $kernel:expr) => {
        #[inline(always)]
        move |[$($operand),*]: [$T; _]| $kernel
    };
}

macro_rules! kernels {
    ({} $(
        $(#[$doc:meta])+
        $variant:ident = $name:ident $operands:tt
        $({ $($param:ident: $ty:ty $(= $default:expr)?),+ })? $(-> $result:ident)?,
        $cost:ident, $tolerance:expr => { $($class:ident: $kernel:expr),+ }
        $(|$g:ident, $z:ident| $partials:tt)?
    )*) => {
        /// The loop of a row of the table, for operands of `dtype`.
        pub fn plan(level: SimdLevel, op: &Op, dtype: DType) -> Loop {
            match *op {
                $(Op::$variant $({ $($param),+ })? => {
                    let _result = None $(.or(Some(DType::$result)))?.unwrap_or(dtype);
                    None $(.or(class!($class, level, dtype -> _result, $operands, $kernel)))+
                })*
                _ => None,
            }
            .unwrap_or_else(|| panic!("{op} has no element-wise kernel for {dtype}"))
        }
    };
}

tilery_ir::elementwise_ops!(kernels {});

/// Computes any float in `f64`, which leaves the narrower ones with little but their own rounding.
fn in_f64<const N: usize>(level: SimdLevel, function: fn([f64; N]) -> f64, dtype: DType) -> Loop {
    let widened = move |operands: [f32; N]| function(operands.map(f64::from));
    match dtype {
        F64 => portable(function),
        F32 => portable(move |operands| widened(operands) as f32),
        _ => through_f32(
            level,
            portable(move |x| tilery_tensor::round_to_odd(widened(x))),
            dtype,
            dtype,
        ),
    }
}
