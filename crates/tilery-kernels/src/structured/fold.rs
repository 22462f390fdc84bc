//! The operations that reductions, scans, windows and scatters combine elements with.

use std::ops::{BitAnd, BitOr, Not};

use crate::value::Value;

#[derive(Clone, Copy, Debug)]
pub enum Fold {
    Sum,
    Product,
    Max,
    Min,
    And,
    Or,
}

/// A [`Fold`] as a type, so that a loop is compiled for each.
pub trait Combine<T> {
    /// Whether a reduction must take its elements in order.
    const IN_ORDER: bool = false;

    fn identity() -> T;
    fn combine(total: T, next: T) -> T;

    /// Combines each of `totals` with the element of `row` at the same position.
    #[inline(always)]
    fn accumulate(totals: &mut [T], row: &[T])
    where
        T: Copy,
    {
        for (total, &next) in totals.iter_mut().zip(row) {
            *total = Self::combine(*total, next);
        }
    }
}

macro_rules! folds {
    ($(
        $name:ident $(where ($($bound:tt)+))?: $identity:expr, $combine:expr $(, $in_order:expr)?;
    )*) => {$(
        pub struct $name;

        impl<T: Value $(+ $($bound)+)?> Combine<T> for $name {
            $(const IN_ORDER: bool = $in_order;)?

            #[inline(always)]
            fn identity() -> T {
                $identity
            }

            #[inline(always)]
            fn combine(total: T, next: T) -> T {
                $combine(total, next)
            }
        }
    )*};
}

folds! {
    Sum: T::ZERO, T::plus, T::IS_FLOAT;
    Product: T::ONE, T::times, T::IS_FLOAT;
    Max: T::LOWEST, T::greater;
    Min: T::HIGHEST, T::lesser;
    And where (BitAnd<Output = T> + Not<Output = T>): !T::ZERO, T::bitand;
    Or where (BitOr<Output = T>): T::ZERO, T::bitor;
    Replace: T::ZERO, |_, next| next, true;
}

/// Calls `$function::<T, F>` with the types of `$dtype` and of `$fold`, one of those listed.
macro_rules! with_fold {
    ($fold:expr, [$($name:ident),*], $dtype:expr, $function:ident $arguments:tt) => {
        match $fold {
            $(Fold::$name => $crate::value::with_value!($dtype, T => {
                $function::<T, $crate::structured::fold::$name> $arguments
            }),)*
            other => unreachable!("no kernel folds with {other:?}"),
        }
    };
}

pub(super) use with_fold;
