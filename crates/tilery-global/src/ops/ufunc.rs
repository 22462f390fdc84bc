//! NumPy's ufuncs: element-wise functions that promote their operands.
//!
//! A row of the table gives the variant, NumPy's name, the operands and the composition. It becomes
//! a method of [`GlobalArray`] too, unless it is marked as an operator.

use std::f64::consts::{LN_2, PI};

use tilery_ir::op::Op;
use tilery_runtime::{Device, on_behalf_of};
use tilery_tensor::{DType, Result, SourceLine, ensure};

use super::compare::compare;
use super::elementwise::{NEAREST_EVEN, device_of};
use super::power::power;
use super::promote::{as_dtype, common_dtype, float_for, join, strong_dtypes};
use super::{AnyTerm, Term};
use crate::GlobalArray;
use crate::lower::accumulator;

macro_rules! ufuncs {
    ($terms:ident; $($(#[doc = $doc:literal])* $Variant:ident = $name:ident $operands:tt => $body:expr;)*) => {
        /// One of NumPy's ufuncs.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the methods have them")]
        pub enum Ufunc {
            $($Variant,)*
        }

        impl Ufunc {
            /// All of them.
            pub const ALL: &[Self] = &[$(Self::$Variant),*];

            /// NumPy's name.
            pub fn name(self) -> &'static str {
                match self { $(Self::$Variant => stringify!($name).trim_start_matches("r#"),)* }
            }

            pub(crate) fn arity(self) -> usize {
                match self { $(Self::$Variant => ufuncs!(@arity $operands),)* }
            }

            fn compose(self, $terms: &[AnyTerm]) -> Result<GlobalArray> {
                match self { $(Self::$Variant => $body,)* }
            }
        }

        impl GlobalArray {
            $(ufuncs!(@method [$($doc)*] $Variant $name $operands);)*
        }
    };
    (@arity ($($operand:ident),*)) => { [$(stringify!($operand)),*].len() };
    // A row with no docs is one of Rust's operators, whose method has that name already.
    (@method [] $Variant:ident $name:ident $operands:tt) => {};
    (@method [$($doc:literal)+] $Variant:ident $name:ident ($x:ident $(, $other:ident)*)) => {
        $(#[doc = $doc])+
        #[track_caller]
        pub fn $name(&self $(, $other: impl Term)*) -> Result<Self> {
            Ufunc::$Variant.apply(&[self.into_any() $(, $other.into_any())*])
        }
    };
}

ufuncs! { terms;
    Add = add(x, y) => or_on_bools(Op::Add, Op::BitwiseOr, terms);
    BitwiseAnd = bitwise_and(x, y) => plain(Op::BitwiseAnd, terms);
    BitwiseOr = bitwise_or(x, y) => plain(Op::BitwiseOr, terms);
    BitwiseXor = bitwise_xor(x, y) => plain(Op::BitwiseXor, terms);
    Invert = invert(x) => plain(Op::BitwiseNot, terms);
    Negative = negative(x) => plain(Op::Neg, terms);
    Positive = positive(x) => positive(terms);
    /// The difference.
    Subtract = subtract(x, y) => plain(Op::Sub, terms);
    /// The product.
    Multiply = multiply(x, y) => or_on_bools(Op::Mul, Op::BitwiseAnd, terms);
    /// The true quotient. That of integers is an `f64`.
    Divide = divide(x, y) => map(Op::Div, cast(terms, float_or_f64(common_dtype(terms)))?);
    /// The quotient, rounded down. For integers `x // 0` is 0.
    FloorDivide = floor_divide(x, y) => map(Op::FloorDivide, numbers(terms)?);
    /// The remainder with the sign of `y`. For integers `x % 0` is 0.
    Remainder = remainder(x, y) => map(Op::Remainder, numbers(terms)?);
    /// The remainder with the sign of `x`.
    Fmod = fmod(x, y) => fmod(numbers(terms)?);
    /// The values to the power `y`. Fails for integers and a negative power.
    Power = power(x, y) => numbers(terms).and_then(|it| power(&it[0], &it[1], &terms[1]));
    /// The power, computed in `f64`.
    FloatPower = float_power(x, y) => map(Op::Pow, cast(terms, DType::F64)?);
    /// `x * x`.
    Square = square(x) => map(Op::Square, numbers(terms)?);
    /// `1 / x`.
    Reciprocal = reciprocal(x) => 1 / &numbers(terms)?[0];
    /// The magnitude.
    Abs = abs(x) => or_on_bools(Op::Abs, Op::Copy, terms);
    /// The magnitude, as floats.
    Fabs = fabs(x) => float(Op::Abs, terms);
    /// -1, 0 or 1. Both zeros give +0.
    Sign = sign(x) => plain(Op::Sign, terms)? + 0;
    /// Whether the sign bit is set.
    Signbit = signbit(x) => floats(terms)?[0].is_negative_or_minus_zero();
    /// The magnitudes, with the signs of `y`.
    Copysign = copysign(x, y) => float(Op::Copysign, terms);
    /// The neighbouring floats towards `y`.
    Nextafter = nextafter(x, y) => nextafter(floats(terms)?);
    /// 0 below zero, `y` at zero and 1 above.
    Heaviside = heaviside(x, y) => heaviside(floats(terms)?);
    /// The larger of the two. NaN wins.
    Maximum = maximum(x, y) => plain(Op::Max, terms);
    /// The smaller of the two. NaN wins.
    Minimum = minimum(x, y) => plain(Op::Min, terms);
    /// The larger of the two. NaN loses.
    Fmax = fmax(x, y) => ignoring_nan(Op::Max, promoted(terms)?);
    /// The smaller of the two. NaN loses.
    Fmin = fmin(x, y) => ignoring_nan(Op::Min, promoted(terms)?);

    /// Rounds down.
    Floor = floor(x) => rounding(Op::Floor, terms);
    /// Rounds up.
    Ceil = ceil(x) => rounding(Op::Ceil, terms);
    /// Rounds towards zero.
    Trunc = trunc(x) => rounding(Op::Trunc, terms);
    /// Rounds to the nearest whole number, with halves going to even.
    Rint = rint(x) => float(NEAREST_EVEN, terms);

    /// The square root.
    Sqrt = sqrt(x) => float(Op::Sqrt, terms);
    /// The cube root.
    Cbrt = cbrt(x) => float(Op::Cbrt, terms);
    /// `sqrt(x * x + y * y)`, without overflow on the way.
    Hypot = hypot(x, y) => float(Op::Hypot, terms);
    /// `e` to the power of each element.
    Exp = exp(x) => float(Op::Exp, terms);
    /// 2 to the power of each element.
    Exp2 = exp2(x) => float(Op::Exp2, terms);
    /// `exp(x) - 1`, accurate near 0.
    Expm1 = expm1(x) => float(Op::Expm1, terms);
    /// The natural logarithm.
    Log = log(x) => float(Op::Log, terms);
    /// The logarithm to base 2.
    Log2 = log2(x) => float(Op::Log2, terms);
    /// The logarithm to base 10.
    Log10 = log10(x) => float(Op::Log10, terms);
    /// `log(1 + x)`, accurate near 0.
    Log1p = log1p(x) => float(Op::Log1p, terms);
    /// `log(exp(x) + exp(y))`, without overflow on the way.
    Logaddexp = logaddexp(x, y) => float(Op::Logaddexp, terms);
    /// `log2(exp2(x) + exp2(y))`, without overflow on the way.
    Logaddexp2 = logaddexp2(x, y) => logaddexp2(floats(terms)?);
    /// The sine.
    Sin = sin(x) => float(Op::Sin, terms);
    /// The cosine.
    Cos = cos(x) => float(Op::Cos, terms);
    /// The tangent.
    Tan = tan(x) => float(Op::Tan, terms);
    /// The inverse sine.
    Arcsin = arcsin(x) => float(Op::Asin, terms);
    /// The inverse cosine.
    Arccos = arccos(x) => float(Op::Acos, terms);
    /// The inverse tangent.
    Arctan = arctan(x) => float(Op::Atan, terms);
    /// The angle of the points with these ordinates and the abscissas `y`.
    Arctan2 = arctan2(x, y) => float(Op::Atan2, terms);
    /// The hyperbolic sine.
    Sinh = sinh(x) => float(Op::Sinh, terms);
    /// The hyperbolic cosine.
    Cosh = cosh(x) => float(Op::Cosh, terms);
    /// The hyperbolic tangent.
    Tanh = tanh(x) => float(Op::Tanh, terms);
    /// The inverse hyperbolic sine.
    Arcsinh = arcsinh(x) => float(Op::Asinh, terms);
    /// The inverse hyperbolic cosine.
    Arccosh = arccosh(x) => float(Op::Acosh, terms);
    /// The inverse hyperbolic tangent.
    Arctanh = arctanh(x) => float(Op::Atanh, terms);
    /// Degrees as radians.
    Deg2rad = deg2rad(x) => floats(terms)?[0].in_steps(|x| x * (PI / 180.0));
    /// Radians as degrees.
    Rad2deg = rad2deg(x) => floats(terms)?[0].in_steps(|x| x * (180.0 / PI));

    /// `x == y`. Like every comparison, it is exact for integers of any two dtypes.
    Equal = equal(x, y) => compare(Op::Eq, terms);
    /// `x != y`.
    NotEqual = not_equal(x, y) => compare(Op::Ne, terms);
    /// `x < y`.
    Less = less(x, y) => compare(Op::Lt, terms);
    /// `x <= y`.
    LessEqual = less_equal(x, y) => compare(Op::Le, terms);
    /// `x > y`.
    Greater = greater(x, y) => compare(Op::Gt, terms);
    /// `x >= y`.
    GreaterEqual = greater_equal(x, y) => compare(Op::Ge, terms);
    /// Whether each element is NaN.
    Isnan = isnan(x) => plain(Op::Ne, &[terms, terms].concat());
    /// Whether each element is infinite.
    Isinf = isinf(x) => float(Op::Abs, terms)?.equal(f64::INFINITY);
    /// Whether each element is neither infinite nor NaN.
    Isfinite = isfinite(x) => float(Op::IsFinite, terms);
    /// Whether both are nonzero.
    LogicalAnd = logical_and(x, y) => map(Op::BitwiseAnd, truths(terms)?);
    /// Whether either is nonzero.
    LogicalOr = logical_or(x, y) => map(Op::BitwiseOr, truths(terms)?);
    /// Whether just one is nonzero.
    LogicalXor = logical_xor(x, y) => map(Op::BitwiseXor, truths(terms)?);
    /// Whether each element is zero.
    LogicalNot = logical_not(x) => map(Op::BitwiseNot, truths(terms)?);
    /// `x << y`.
    LeftShift = left_shift(x, y) => map(Op::ShiftLeft, numbers(terms)?);
    /// `x >> y`, which keeps the sign of signed integers.
    RightShift = right_shift(x, y) => right_shift(numbers(terms)?);
    Where = r#where(condition, x, y) => choose(terms);
}

impl Ufunc {
    /// Fails unless there is one term for each operand, and one of them is an array.
    #[track_caller]
    pub fn apply(self, terms: &[AnyTerm]) -> Result<GlobalArray> {
        on_behalf_of(self.name(), SourceLine::caller(), || {
            ensure!(terms.len() == self.arity(), Type,
                "it takes {} operands, not {}", self.arity(), terms.len(); "see NumPy's docs");
            self.compose(terms)
        })
    }
}

impl GlobalArray {
    /// A function of several steps. Halves stay in `f32` until the last.
    pub(super) fn in_steps(&self, steps: impl FnOnce(&Self) -> Result<Self>) -> Result<Self> {
        steps(&self.converted(accumulator(self.dtype()))?)?.converted(self.dtype())
    }

    fn is_negative_or_minus_zero(&self) -> Result<Self> {
        Self::map(Op::Copysign, (1, self))?.less(0)
    }
}

type Operands = Vec<GlobalArray>;

fn map(op: Op, operands: Operands) -> Result<GlobalArray> {
    GlobalArray::map(op, operands)
}

pub(super) fn cast(terms: &[AnyTerm], dtype: DType) -> Result<Operands> {
    let device = device_of(terms)?;
    terms.iter().map(|term| as_dtype(device, term, dtype)).collect()
}

fn promoted(terms: &[AnyTerm]) -> Result<Operands> {
    cast(terms, common_dtype(terms))
}

/// For arithmetic that bools lack, which NumPy does in `i8`.
fn numbers(terms: &[AnyTerm]) -> Result<Operands> {
    cast(terms, Some(common_dtype(terms)).filter(|&it| it != DType::Bool).unwrap_or(DType::I8))
}

fn floats(terms: &[AnyTerm]) -> Result<Operands> {
    let each = strong_dtypes(terms).map(float_for).reduce(join);
    let common = common_dtype(terms);
    let is_widened =
        strong_dtypes(terms).all(|dtype| dtype == DType::Bool) && common != DType::Bool;
    cast(terms, each.filter(|_| !common.is_float() && !is_widened).unwrap_or(float_for(common)))
}

fn truths(terms: &[AnyTerm]) -> Result<Operands> {
    let device = device_of(terms)?;
    terms.iter().map(|term| truth(device, term)).collect()
}

fn truth(device: &Device, term: &AnyTerm) -> Result<GlobalArray> {
    match term {
        AnyTerm::Array(array) => array.converted(DType::Bool),
        AnyTerm::Number(number) | AnyTerm::Typed(number, _) => {
            GlobalArray::known(device, (number.to_f64() != 0.0).into(), DType::Bool)
        }
    }
}

pub(super) fn float_or_f64(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::F64 }
}

pub(super) fn plain(op: Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    map(op, promoted(terms)?)
}

fn float(op: Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    map(op, floats(terms)?)
}

fn or_on_bools(op: Op, on_bools: Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    plain(if common_dtype(terms) == DType::Bool { on_bools } else { op }, terms)
}

fn positive(terms: &[AnyTerm]) -> Result<GlobalArray> {
    let x = promoted(terms)?.remove(0);
    ensure!(x.dtype() != DType::Bool, Type, "bools have no sign"; "convert them with astype");
    Ok(x)
}

/// Integers are whole already.
fn rounding(op: Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    let x = promoted(terms)?.remove(0);
    if x.dtype().is_float() { map(op, vec![x]) } else { Ok(x) }
}

fn fmod(operands: Operands) -> Result<GlobalArray> {
    let (divisor, rest) = (operands[1].clone(), map(Op::Rem, operands)?);
    if rest.dtype().is_float() { Ok(rest) } else { divisor.equal(0)?.select(0, rest) }
}

fn heaviside(operands: Operands) -> Result<GlobalArray> {
    let (x, at_zero) = (&operands[0], &operands[1]);
    x.equal(0)?.select(at_zero, GlobalArray::map(Op::Max, (x.sign()?, 0))?)
}

fn ignoring_nan(op: Op, operands: Operands) -> Result<GlobalArray> {
    let (x, y) = (&operands[0], &operands[1]);
    let extreme = GlobalArray::map(op, [x, y])?;
    y.isnan()?.select(x, x.isnan()?.select(y, extreme)?)
}

/// Of two equal zeros NumPy gives the second, but in `f16` the first.
fn nextafter(operands: Operands) -> Result<GlobalArray> {
    let next = map(Op::Nextafter, operands.clone())?;
    if next.dtype() != DType::F16 {
        return Ok(next);
    }
    operands[0].equal(&operands[1])?.select(&operands[0], next)
}

fn logaddexp2(operands: Operands) -> Result<GlobalArray> {
    operands[0].in_steps(|x| {
        let y = operands[1].converted(x.dtype())?;
        let excess = ((-(x - &y)?.abs()?)?.exp2()?.log1p()? / LN_2)?;
        x.equal(&y)?.select((x + 1)?, (x.maximum(y)? + excess)?)
    })
}

fn right_shift(operands: Operands) -> Result<GlobalArray> {
    let is_unsigned = operands[0].dtype().is_unsigned_integer();
    map(if is_unsigned { Op::ShiftRightLogical } else { Op::ShiftRightArithmetic }, operands)
}

fn choose(terms: &[AnyTerm]) -> Result<GlobalArray> {
    let (device, dtype) = (device_of(terms)?, common_dtype(&terms[1..]));
    let [on_true, on_false] = [1, 2].map(|position| as_dtype(device, &terms[position], dtype));
    truth(device, &terms[0])?.select(on_true?, on_false?)
}
