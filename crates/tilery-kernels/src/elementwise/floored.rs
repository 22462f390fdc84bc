//! Division that rounds down, as Python's and NumPy's does.

pub trait Floored {
    fn floor_divide(self, divisor: Self) -> Self;
    fn modulo(self, divisor: Self) -> Self;
}

macro_rules! integers {
    ($($T:ty),*) => {$(
        impl Floored for $T {
            #[inline]
            fn floor_divide(self, divisor: Self) -> Self {
                if divisor == 0 {
                    return 0;
                }
                let was_rounded_up = self.wrapping_rem(divisor) != self.modulo(divisor);
                self.wrapping_div(divisor) - Self::from(was_rounded_up)
            }

            #[inline]
            fn modulo(self, divisor: Self) -> Self {
                let rest = self.checked_rem(divisor).unwrap_or(0);
                if rest != 0 && (rest > 0) != (divisor > 0) { rest + divisor } else { rest }
            }
        }
    )*};
}

macro_rules! floats {
    ($($T:ty),*) => {$(
        impl Floored for $T {
            /// The rounded quotient can land on the wrong side of an integer, as 1 / 0.1 does. So
            /// the exact remainder comes off first.
            fn floor_divide(self, divisor: Self) -> Self {
                let rest = self % divisor;
                let overshoots = rest != 0.0 && (rest < 0.0) != (divisor < 0.0);
                let quotient = (self - rest) / divisor - Self::from(overshoots);
                let whole = quotient.floor();
                match () {
                    () if divisor == 0.0 => self / divisor,
                    () if quotient == 0.0 => quotient.copysign(self / divisor),
                    () => whole + Self::from(quotient - whole > 0.5),
                }
            }

            fn modulo(self, divisor: Self) -> Self {
                let rest = self % divisor;
                match () {
                    () if rest == 0.0 => rest.copysign(divisor),
                    () if (rest < 0.0) != (divisor < 0.0) => rest + divisor,
                    () => rest,
                }
            }
        }
    )*};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64);
floats!(f32, f64);
