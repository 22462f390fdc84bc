//! The integer operations that Rust's own methods leave undefined for some operands or types.

pub trait Integer: Copy {
    fn magnitude(self) -> Self;
    fn sign(self) -> Self;
    fn power(self, exponent: Self) -> Self;
    fn shift_left(self, by: Self) -> Self;
    fn shift_right_logical(self, by: Self) -> Self;
    fn shift_right_arithmetic(self, by: Self) -> Self;
}

macro_rules! integers {
    ($(($Signed:ty, $Unsigned:ty)),*) => {
        $(integers!(@one $Signed, $Signed, $Unsigned);)*
        $(integers!(@one $Unsigned, $Signed, $Unsigned);)*
    };
    (@one $T:ty, $Signed:ty, $Unsigned:ty) => {
        impl Integer for $T {
            #[inline(always)]
            fn magnitude(self) -> Self {
                self.abs_diff(0) as Self
            }

            #[inline(always)]
            fn sign(self) -> Self {
                self.cmp(&0) as Self
            }

            fn power(self, exponent: Self) -> Self {
                if exponent.cmp(&0).is_lt() && self.magnitude() != 1 {
                    return 0;
                }
                let mut result: Self = 1;
                let (mut square, mut bits) = (self, exponent.abs_diff(0));
                while bits != 0 {
                    if bits & 1 == 1 {
                        result = result.wrapping_mul(square);
                    }
                    (square, bits) = (square.wrapping_mul(square), bits >> 1);
                }
                result
            }

            #[inline(always)]
            fn shift_left(self, by: Self) -> Self {
                if (by as $Unsigned) < Self::BITS as $Unsigned { self << by } else { 0 }
            }

            #[inline(always)]
            fn shift_right_logical(self, by: Self) -> Self {
                let by = by as $Unsigned;
                if by < Self::BITS as $Unsigned { (self as $Unsigned >> by) as Self } else { 0 }
            }

            #[inline(always)]
            fn shift_right_arithmetic(self, by: Self) -> Self {
                (self as $Signed >> (by as $Unsigned).min(Self::BITS as $Unsigned - 1)) as Self
            }
        }
    };
}

integers!((i8, u8), (i16, u16), (i32, u32), (i64, u64));
