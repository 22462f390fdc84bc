//! Rust's operators, which are the table's ops and promote nothing.

use tilery_ir::op::Op;
use tilery_tensor::Result;

use super::Term;
use crate::GlobalArray;

macro_rules! operators {
    ($Self:ty) => {
        operators!(@unary $Self, Neg neg Neg, Not not BitwiseNot);
        operators!(@binary $Self, Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
            BitAnd bitand BitwiseAnd, BitOr bitor BitwiseOr, BitXor bitxor BitwiseXor);
        operators!(@left f64, $Self, Add add, Sub sub, Mul mul, Div div);
        operators!(@left i32, $Self, Add add, Sub sub, Mul mul, Div div);
    };
    (@unary $Self:ty, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl std::ops::$Trait for $Self {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                GlobalArray::map(Op::$op, [self])
            }
        }
    )*};
    (@binary $Self:ty, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Term> std::ops::$Trait<T> for $Self {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self, other: T) -> Self::Output {
                GlobalArray::map(Op::$op, (self, other))
            }
        }

        /// So that `&x * &w + &b` needs only one `?`.
        impl std::ops::$Trait<$Self> for Result<GlobalArray> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: $Self) -> Self {
                GlobalArray::map(Op::$op, (self?, other))
            }
        }
    )*};
    (@left $Number:ty, $Self:ty, $($Trait:ident $method:ident),*) => {$(
        impl std::ops::$Trait<$Self> for $Number {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self, other: $Self) -> Self::Output {
                GlobalArray::map(Op::$Trait, (self, other))
            }
        }
    )*};
}

operators!(GlobalArray);
operators!(&GlobalArray);
