//! The table of ops that are one scalar expression.

/// Calls `$callback! { { $extra } rows }` with the table of element-wise ops.
///
/// A row is the op's meaning, then
/// `Variant = name(operands) { parameters } -> Result, COST, tolerance => { class: kernel }`.
/// The parameters are optional, and so is the result dtype, which defaults to the operands'.
/// `COST` is an [`ElementCost`](crate::op::ElementCost). The classes give the dtypes that the op
/// takes, each with its kernel:
///
/// | Class | Dtypes | The kernel sees |
/// | --- | --- | --- |
/// | `float` | all floats | `f32` for `f16`, `bf16` and `f32`; `f64` for `f64` |
/// | `single` | `f16`, `bf16`, `f32` | `f32` |
/// | `double` | `f64` | `f64` |
/// | `wide` | all floats | `f64`, one element at a time |
/// | `patched_single`, `patched_double` | as `single` and `double` | the same |
/// | `staged_single` | as `single` | the same |
/// | `stored` | all floats | the dtype itself |
/// | `int` | all integers | the dtype itself |
/// | `bool` | `bool` | `bool` |
///
/// A patched kernel is a pair: a quick result, and a closure for wherever that is NaN. A staged one
/// is a value, and a closure that a second loop finishes it with.
///
/// The last column is the derivative: `|g, z| [...]` gives the cotangent of each operand, from the
/// result `z` and its cotangent `g`. An op that is flat between its jumps has none.
///
/// Only `tilery-kernels` expands the kernels, so they may use whatever is in scope there.
#[macro_export]
macro_rules! elementwise_ops {
    ($callback:ident { $($extra:tt)* }) => { $callback! { { $($extra)* }
        /// `|x|`. The most negative integer stays as it is.
        Abs = abs(x), ABS, Exact => { float: x.abs(), int: x.magnitude() }
        |g, z| [x.ge(0.0).select(g, -g)]
        /// `-x`. Unsigned integers wrap.
        Neg = neg(x), NEG, Exact => { float: -x, int: x.wrapping_neg() }
        |g, z| [-g]
        /// -1, 0 or 1. A zero keeps its sign, and NaN stays NaN.
        Sign = sign(x), COMPARE, Exact => {
            float: if x == 0.0 { x } else { x.signum() },
            int: x.sign()
        }
        /// The largest whole number that is at most `x`.
        Floor = floor(x), RECIPROCAL, Exact => { float: x.floor() }
        /// The smallest whole number that is at least `x`.
        Ceil = ceil(x), RECIPROCAL, Exact => { float: x.ceil() }
        /// `x` without its fraction.
        Trunc = trunc(x), RECIPROCAL, Exact => { float: x.trunc() }
        /// The nearest whole number, with halves going as `rounding_method` says.
        Round = round(x) { rounding_method: RoundingMethod = RoundingMethod::AwayFromZero },
        RECIPROCAL, Exact => {
            float: match rounding_method {
                RoundingMethod::AwayFromZero => x.round(),
                RoundingMethod::ToNearestEven => x.round_ties_even(),
            }
        }
        /// The square root.
        Sqrt = sqrt(x), SQRT, Exact => { float: x.sqrt() }
        |g, z| [g * (0.5 / z)]
        /// `1 / sqrt(x)`.
        Rsqrt = rsqrt(x), RSQRT, Ulps(4) => { float: 1.0 / x.sqrt() }
        |g, z| [g * (-0.5 * (z / x))]
        /// The cube root.
        Cbrt = cbrt(x), CBRT, Ulps(4) => { wide: libm::cbrt(x) }
        |g, z| [g / (3.0 * z.square())]
        /// `x * x`.
        Square = square(x), NEG, Exact => { float: x * x, int: x.wrapping_mul(x) }
        |g, z| [g * (2.0 * x)]
        /// `1 / x`.
        Reciprocal = reciprocal(x), RECIPROCAL, Exact => { float: 1.0 / x }
        |g, z| [-g * z.square()]
        /// `x` to the fixed power `y`, which must not be negative for integers. `y = 0` gives 1.
        IntegerPow = integer_pow(x) { y: i32 }, ADD, Ulps(4) => {
            single: special::integer_pow(x, y),
            double: libm::pow(x, y.into()),
            int: x.wrapping_pow(y.unsigned_abs())
        }
        |g, z| [g * x.power_slope(y)]
        /// `e` to the power `x`.
        Exp = exp(x), EXP, Ulps(4) => { single: single::exp(x), double: double::exp(x) }
        |g, z| [g * z]
        /// 2 to the power `x`.
        Exp2 = exp2(x), EXP, Ulps(4) => { wide: libm::exp2(x) }
        |g, z| [g * (z * LN_2)]
        /// `exp(x) - 1`, accurate near 0.
        Expm1 = expm1(x), LOG, Ulps(4) => { wide: libm::expm1(x) }
        |g, z| [g * (z + 1.0)]
        /// The natural logarithm.
        Log = log(x), LOG, Ulps(4) => { single: single::log(x), double: double::log(x) }
        |g, z| [g / x]
        /// The logarithm to base 2, which is exact at the powers of 2.
        Log2 = log2(x), LOG, Ulps(4) => { wide: libm::log2(x) }
        |g, z| [g / (x * LN_2)]
        /// The logarithm to base 10, which is exact at the powers of 10.
        Log10 = log10(x), LOG, Ulps(4) => { wide: libm::log10(x) }
        |g, z| [g / (x * LN_10)]
        /// `log(1 + x)`, accurate near 0.
        Log1p = log1p(x), LOG1P, Ulps(4) => { wide: libm::log1p(x) }
        |g, z| [g / (x + 1.0)]
        /// `1 / (1 + exp(-x))`, accurate down to subnormal results.
        Logistic = logistic(x), LOGISTIC, Ulps(4) => {
            single: single::logistic(x),
            double: double::logistic(x)
        }
        |g, z| [g * (z * (1.0 - z))]
        /// The sine.
        Sin = sin(x), SIN, Ulps(4) => {
            patched_single: (trigonometry::single::sin(x), || libm::sinf(x)),
            patched_double: (trigonometry::double::sin(x), || libm::sin(x))
        }
        |g, z| [g * x.cos()]
        /// The cosine.
        Cos = cos(x), SIN, Ulps(4) => {
            patched_single: (trigonometry::single::cos(x), || libm::cosf(x)),
            patched_double: (trigonometry::double::cos(x), || libm::cos(x))
        }
        |g, z| [-g * x.sin()]
        /// The tangent.
        Tan = tan(x), TAN, Ulps(4) => { wide: libm::tan(x) }
        |g, z| [g * (1.0 + z.square())]
        /// The inverse sine.
        Asin = asin(x), POW, Ulps(4) => { wide: libm::asin(x) }
        |g, z| [g * (1.0 - x.square()).rsqrt()]
        /// The inverse cosine.
        Acos = acos(x), POW, Ulps(4) => { wide: libm::acos(x) }
        |g, z| [-g * (1.0 - x.square()).rsqrt()]
        /// The inverse tangent.
        Atan = atan(x), POW, Ulps(4) => { wide: libm::atan(x) }
        |g, z| [g / (1.0 + x.square())]
        /// The hyperbolic sine.
        Sinh = sinh(x), ERF, Ulps(4) => { wide: libm::sinh(x) }
        |g, z| [g * x.cosh()]
        /// The hyperbolic cosine.
        Cosh = cosh(x), ERF, Ulps(4) => { wide: libm::cosh(x) }
        |g, z| [g * x.sinh()]
        /// The hyperbolic tangent.
        Tanh = tanh(x), TANH, Ulps(4) => {
            staged_single: (single::doubled_expm1(x), move |expm1| single::tanh(x, expm1)),
            double: double::tanh(x)
        }
        |g, z| [(g + g * z) * (1.0 - z)]
        /// The inverse hyperbolic sine.
        Asinh = asinh(x), ERF, Ulps(4) => { wide: libm::asinh(x) }
        |g, z| [g * (x.square() + 1.0).rsqrt()]
        /// The inverse hyperbolic cosine.
        Acosh = acosh(x), ERF, Ulps(4) => { wide: if x < 1.0 { f64::NAN } else { libm::acosh(x) } }
        |g, z| [g * (x.square() - 1.0).rsqrt()]
        /// The inverse hyperbolic tangent.
        Atanh = atanh(x), ERF, Ulps(4) => { wide: libm::atanh(x) }
        |g, z| [g / ((1.0 + x) * (1.0 - x))]
        /// The error function.
        Erf = erf(x), ERF, Ulps(4) => { single: single::erf(x), double: double::erf(x) }
        |g, z| [g * (FRAC_2_SQRT_PI * (-x.square()).exp())]
        /// `1 - erf(x)`, accurate for large `x`.
        Erfc = erfc(x), ERF, Ulps(4) => { wide: libm::erfc(x) }
        |g, z| [g * (-FRAC_2_SQRT_PI * (-x.square()).exp())]
        /// The inverse of `erf`: infinite at -1 and 1, and NaN beyond them.
        ErfInv = erf_inv(x), POW, Ulps(4) => { wide: special::erf_inv(x) }
        |g, z| [g * (z.square().exp() / FRAC_2_SQRT_PI)]
        /// `log |gamma(x)|`: infinity at both infinities, at 0 and at the negative integers.
        Lgamma = lgamma(x), POW, UlpsAboveOne(4) => { wide: libm::lgamma(x) }
        |g, z| [g * x.digamma()]
        /// The derivative of `lgamma`: NaN at 0, at the negative integers and at minus infinity.
        Digamma = digamma(x), POW, UlpsAboveOne(16) => { wide: special::digamma(x) }
        |g, z| [g * x.trigamma()]
        /// Whether `x` is neither infinite nor NaN.
        IsFinite = is_finite(x) -> Bool, COMPARE, Exact => { float: x.is_finite() }
        /// Every bit flipped; for `bool`, logical not.
        BitwiseNot = bitwise_not(x), NEG, Exact => { int: !x, bool: !x }
        /// The number of bits that are set.
        PopulationCount = population_count(x), NEG, Exact => { int: x.count_ones() as T }
        /// The number of leading zero bits.
        Clz = clz(x), NEG, Exact => { int: x.leading_zeros() as T }

        /// `x + y`.
        Add = add(x, y), ADD, Exact => { float: x + y, int: x.wrapping_add(y) }
        |g, z| [g, g]
        /// `x - y`.
        Sub = sub(x, y), ADD, Exact => { float: x - y, int: x.wrapping_sub(y) }
        |g, z| [g, -g]
        /// `x * y`.
        Mul = mul(x, y), ADD, Exact => { float: x * y, int: x.wrapping_mul(y) }
        |g, z| [g * y, g * x]
        /// `x / y`. Integers truncate, `x / 0` has every bit set, and `MIN / -1` is `MIN`.
        Div = div(x, y), DIV, Exact => {
            float: x / y,
            int: if y == 0 { !0 } else { x.wrapping_div(y) }
        }
        |g, z| [g / y, -g * (z / y)]
        /// The remainder with the sign of `x`, as C's `fmod`. For integers `x % 0` is `x`.
        Rem = rem(x, y), REM, Exact => {
            wide: x % y,
            int: if y == 0 { x } else { x.wrapping_rem(y) }
        }
        |g, z| [g, -g * (x / y).trunc()]
        /// Python's `x // y`: the quotient, rounded down. For integers `x // 0` is 0, as in NumPy.
        FloorDivide = floor_divide(x, y), REM, Ulps(4) => {
            float: x.floor_divide(y),
            int: x.floor_divide(y)
        }
        /// Python's `x % y`: the remainder with the sign of `y`. For integers `x % 0` is 0.
        Remainder = remainder(x, y), REM, Exact => { float: x.modulo(y), int: x.modulo(y) }
        |g, z| [g, -g * x.floor_divide(y)]
        /// `x` to the power `y`, as C's `pow`.
        ///
        /// An integer to a negative power is 0, except that 1 gives 1, and -1 gives 1 or -1.
        Pow = pow(x, y), POW, Ulps(4) => {
            patched_single: (single::pow(x, y), || libm::powf(x, y)),
            double: libm::pow(x, y),
            int: x.power(y)
        }
        |g, z| [
            g * (y * (x.eq(0.0) & y.eq(0.0)).select(1.0, x).pow(y - 1.0)),
            g * (x.or_one().log() * z),
        ]
        /// The angle of the point whose ordinate is `x` and whose abscissa is `y`, as C's `atan2`.
        Atan2 = atan2(x, y), ATAN2, Ulps(4) => {
            patched_single: (trigonometry::atan2(x.into(), y.into()) as f32, || libm::atan2f(x, y)),
            patched_double: (trigonometry::atan2(x, y), || libm::atan2(x, y))
        }
        |g, z| [g * y / (x.square() + y.square()), -g * x / (x.square() + y.square())]
        /// `sqrt(x * x + y * y)`, without overflow on the way.
        Hypot = hypot(x, y), SQRT, Ulps(4) => { wide: libm::hypot(x, y) }
        |g, z| [g * (x / z.or_one()), g * (y / z.or_one())]
        /// `log(exp(x) + exp(y))`, without overflow on the way.
        Logaddexp = logaddexp(x, y), ERF, UlpsAboveOne(4) => { wide: special::logaddexp(x, y) }
        |g, z| [g * (x - z).exp(), g * (y - z).exp()]
        /// The magnitude of `x` with the sign of `y`.
        Copysign = copysign(x, y), ADD, Exact => { float: x.copysign(y) }
        |g, z| [x.ge(0.0).select(g, -g) * y.unit_sign()]
        /// The smaller of the two. NaN wins, and -0 is below +0.
        Min = min(x, y), MIN, Exact => { float: x.lesser(y), int: x.min(y), bool: x & y }
        |g, z| [g.shared([x, y, z]), g.shared([y, x, z])]
        /// The larger of the two. NaN wins, and +0 is above -0.
        Max = max(x, y), MIN, Exact => { float: x.greater(y), int: x.max(y), bool: x | y }
        |g, z| [g.shared([x, y, z]), g.shared([y, x, z])]
        /// The neighbour of `x`, in its own dtype, towards `y`; `y` if they are equal.
        Nextafter = nextafter(x, y), ERF, Exact => { stored: x.next_after(y) }
        |g, z| [g]
        /// `x == y`. NaN equals nothing, and -0 equals +0.
        Eq = eq(x, y) -> Bool, COMPARE, Exact => { float: x == y, int: x == y, bool: x == y }
        /// `x != y`, which holds if either is NaN.
        Ne = ne(x, y) -> Bool, COMPARE, Exact => { float: x != y, int: x != y, bool: x != y }
        /// `x < y`.
        Lt = lt(x, y) -> Bool, COMPARE, Exact => { float: x < y, int: x < y, bool: !x & y }
        /// `x <= y`.
        Le = le(x, y) -> Bool, COMPARE, Exact => { float: x <= y, int: x <= y, bool: !x | y }
        /// `x > y`.
        Gt = gt(x, y) -> Bool, COMPARE, Exact => { float: x > y, int: x > y, bool: x & !y }
        /// `x >= y`.
        Ge = ge(x, y) -> Bool, COMPARE, Exact => { float: x >= y, int: x >= y, bool: x | !y }
        /// `x & y`.
        BitwiseAnd = bitwise_and(x, y), ADD, Exact => { int: x & y, bool: x & y }
        /// `x | y`.
        BitwiseOr = bitwise_or(x, y), ADD, Exact => { int: x | y, bool: x | y }
        /// `x ^ y`.
        BitwiseXor = bitwise_xor(x, y), ADD, Exact => { int: x ^ y, bool: x ^ y }
        /// `x << y`. A shift that is negative, or the width or more, gives 0.
        ShiftLeft = shift_left(x, y), ADD, Exact => { int: x.shift_left(y) }
        /// `x >> y`, filling with zeros. A shift that is negative, or the width or more, gives 0.
        ShiftRightLogical = shift_right_logical(x, y), ADD, Exact => {
            int: x.shift_right_logical(y)
        }
        /// `x >> y`, filling with the top bit, for unsigned integers too.
        ///
        /// A shift that is negative, or the width or more, fills every bit.
        ShiftRightArithmetic = shift_right_arithmetic(x, y), ADD, Exact => {
            int: x.shift_right_arithmetic(y)
        }

        /// The op `min` of `max` and the op `max` of `x` and `min`: `x` held within its bounds.
        Clamp = clamp(min, x, max), COMPARE, Exact => {
            float: x.greater(min).lesser(max),
            int: Ord::min(Ord::max(x, min), max),
            bool: (x | min) & max
        }
        |g, z| [
            (x.lt(min) & min.lt(max)).select(g, 0.0),
            (min.lt(x) & x.lt(max)).select(g, 0.0),
            max.lt(min.lt(x).select(x, min)).select(g, 0.0),
        ]
        /// `x + s * y`. The product is rounded before the sum, to `f32` for `f16` and `bf16`.
        ScaledAdd = scaled_add(x, y, s), ADD, Exact => {
            float: x + s * y,
            int: x.wrapping_add(s.wrapping_mul(y))
        }
        |g, z| [g, g * s, g * y]
        /// `x - s * y`, rounded as `scaled_add` is.
        ScaledSub = scaled_sub(x, y, s), ADD, Exact => {
            float: x - s * y,
            int: x.wrapping_sub(s.wrapping_mul(y))
        }
        |g, z| [g, -g * s, -g * y]
    } };
}
