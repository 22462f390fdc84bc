//! The numbers that a float dtype can hold, and their bits.

use tilery_tensor::DType;

use super::value::Bits;

#[derive(Clone, Copy)]
pub struct FloatFormat {
    /// The bits of the significand, with the hidden one.
    pub digits: i32,
    exponent_bits: i32,
}

impl FloatFormat {
    pub fn of(dtype: DType) -> Self {
        let (digits, exponent_bits) = match dtype {
            DType::F16 => (11, 5),
            DType::BF16 => (8, 8),
            DType::F32 => (24, 8),
            DType::F64 => (53, 11),
            _ => unreachable!("{dtype} is not a float"),
        };
        Self { digits, exponent_bits }
    }

    fn max_exponent(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The distance between the format's numbers around a finite `x`.
    pub fn spacing(self, x: f64) -> f64 {
        let exponent = libm::ilogb(x).max(1 - self.max_exponent());
        libm::ldexp(1.0, exponent - (self.digits - 1))
    }

    /// `x` as a multiple of its spacing, which `to_whole` chooses. Storing that is exact, or
    /// overflows.
    pub fn round_with(self, x: f64, to_whole: fn(f64) -> f64) -> f64 {
        if x.is_finite() { to_whole(x / self.spacing(x)) * self.spacing(x) } else { x }
    }

    /// The nearest number of the format, with ties to even.
    ///
    /// `half` has no such conversion from `f64`: it rounds twice.
    pub fn nearest(self, x: f64) -> f64 {
        self.round_with(x, f64::round_ties_even)
    }

    pub fn next_after(self, x: f64, towards: f64) -> f64 {
        let largest = libm::ldexp(2.0 - self.spacing(1.0), self.max_exponent());
        match x {
            _ if x.is_nan() || towards.is_nan() => f64::NAN,
            _ if x == towards => towards,
            _ if x.is_infinite() => largest.copysign(x),
            _ if x < towards => self.round_with(x.next_up(), f64::ceil),
            _ => self.round_with(x.next_down(), f64::floor),
        }
    }

    /// Replaces a NaN with the quiet one that has no sign or payload and, if asked to, a subnormal
    /// with a zero of its sign.
    pub fn settle(self, bits: Bits, flush_denormals: bool) -> Bits {
        let smallest_normal = 1 << (self.digits - 1);
        let sign = smallest_normal << self.exponent_bits;
        let infinity = sign - smallest_normal;
        match bits & !sign {
            magnitude if magnitude > infinity => infinity | (smallest_normal >> 1),
            magnitude if magnitude < smallest_normal && flush_denormals => bits & sign,
            _ => bits,
        }
    }
}
