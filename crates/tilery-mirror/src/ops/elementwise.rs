//! The ops that are one scalar expression: a line each, for floats, for integers or for both.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use tilery_ir::op::{Op, RoundingMethod};
use tilery_tensor::{Result, Tensor, TensorType};

use super::float_format::FloatFormat;
use super::functions::{digamma, erf_inv, logistic, maximum, minimum, power, sign};
use super::value::{Element, bit_width, rounded_step, store_all};

#[rustfmt::skip]
pub fn evaluate(op: &Op, operands: &[Tensor], result: &TensorType) -> Result<Tensor> {
    let each = Each { operands, result };
    let dtype = operands[0].dtype();
    let step = |x| rounded_step(x, dtype);

    let width = i128::from(bit_width(dtype));
    let ones = (1 << width) - 1;
    let unsigned = |x: i128| x & ones;
    let signed = |x: i128| x << (128 - width) >> (128 - width);
    let distance = |y: i128| if (0..width).contains(&y) { y } else { width };

    match *op {
        Op::Abs => each.number(|[x]| x.abs(), |[x]| x.abs()),
        Op::Neg => each.number(|[x]| -x, |[x]| -x),
        Op::Sign => each.number(|[x]| sign(x), |[x]| x.signum()),
        Op::Floor => each.float(|[x]| x.floor()),
        Op::Ceil => each.float(|[x]| x.ceil()),
        Op::Trunc => each.float(|[x]| x.abs().floor().copysign(x)),
        Op::Round { rounding_method } => each.float(|[x]| round(x, rounding_method)),
        Op::Sqrt => each.float(|[x]| x.sqrt()),
        Op::Rsqrt => each.float(|[x]| 1.0 / x.sqrt()),
        Op::Cbrt => each.float(|[x]| libm::cbrt(x)),
        Op::Square => each.number(|[x]| x * x, |[x]| x.wrapping_mul(x)),
        Op::Reciprocal => each.float(|[x]| 1.0 / x),
        Op::IntegerPow { y } => each.number(|[x]| libm::pow(x, y.into()), |[x]| power(x, y.into())),
        Op::Exp => each.float(|[x]| libm::exp(x)),
        Op::Exp2 => each.float(|[x]| libm::exp2(x)),
        Op::Expm1 => each.float(|[x]| libm::expm1(x)),
        Op::Log => each.float(|[x]| libm::log(x)),
        Op::Log2 => each.float(|[x]| libm::log2(x)),
        Op::Log10 => each.float(|[x]| libm::log10(x)),
        Op::Log1p => each.float(|[x]| libm::log1p(x)),
        Op::Logistic => each.float(|[x]| logistic(x)),
        Op::Sin => each.float(|[x]| libm::sin(x)),
        Op::Cos => each.float(|[x]| libm::cos(x)),
        Op::Tan => each.float(|[x]| libm::tan(x)),
        Op::Asin => each.float(|[x]| libm::asin(x)),
        Op::Acos => each.float(|[x]| libm::acos(x)),
        Op::Atan => each.float(|[x]| libm::atan(x)),
        Op::Sinh => each.float(|[x]| libm::sinh(x)),
        Op::Cosh => each.float(|[x]| libm::cosh(x)),
        Op::Tanh => each.float(|[x]| libm::tanh(x)),
        Op::Asinh => each.float(|[x]| libm::asinh(x)),
        Op::Acosh => each.float(|[x]| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        Op::Atanh => each.float(|[x]| libm::atanh(x)),
        Op::Erf => each.float(|[x]| libm::erf(x)),
        Op::Erfc => each.float(|[x]| libm::erfc(x)),
        Op::ErfInv => each.float(|[x]| erf_inv(x)),
        Op::Lgamma => each.float(|[x]| libm::lgamma(x)),
        Op::Digamma => each.float(|[x]| digamma(x)),
        Op::IsFinite => each.float(|[x]| x.is_finite().into()),
        Op::BitwiseNot => each.integer(|[x]| x ^ ones),
        Op::PopulationCount => each.integer(|[x]| unsigned(x).count_ones().into()),
        Op::Clz => each.integer(|[x]| i128::from(unsigned(x).leading_zeros()) - (128 - width)),

        Op::Add => each.number(|[x, y]| x + y, |[x, y]| x + y),
        Op::Sub => each.number(|[x, y]| x - y, |[x, y]| x - y),
        Op::Mul => each.number(|[x, y]| x * y, |[x, y]| x.wrapping_mul(y)),
        Op::Div => each.number(|[x, y]| x / y, |[x, y]| x.checked_div(y).unwrap_or(ones)),
        Op::Rem => each.number(|[x, y]| x % y, |[x, y]| x.checked_rem(y).unwrap_or(x)),
        Op::FloorDivide => each.number(|[x, y]| floor_quotient(x, y), |[x, y]| floored(x, y).0),
        Op::Remainder => each.number(|[x, y]| floor_remainder(x, y), |[x, y]| floored(x, y).1),
        Op::Pow => each.number(|[x, y]| libm::pow(x, y), |[x, y]| power(x, y)),
        Op::Atan2 => each.float(|[x, y]| libm::atan2(x, y)),
        Op::Hypot => each.float(|[x, y]| libm::hypot(x, y)),
        Op::Logaddexp => each.float(|[x, y]| log_of_sum(x, y)),
        Op::Copysign => each.float(|[x, y]| if y.is_sign_negative() { -x.abs() } else { x.abs() }),
        Op::Min => each.number(|[x, y]| minimum(x, y), |[x, y]| x.min(y)),
        Op::Max => each.number(|[x, y]| maximum(x, y), |[x, y]| x.max(y)),
        Op::Nextafter => each.float(|[x, y]| FloatFormat::of(dtype).next_after(x, y)),
        Op::Eq => each.pair(|order| order == Some(Equal)),
        Op::Ne => each.pair(|order| order != Some(Equal)),
        Op::Lt => each.pair(|order| order == Some(Less)),
        Op::Le => each.pair(|order| matches!(order, Some(Less | Equal))),
        Op::Gt => each.pair(|order| order == Some(Greater)),
        Op::Ge => each.pair(|order| matches!(order, Some(Greater | Equal))),
        Op::BitwiseAnd => each.integer(|[x, y]| x & y),
        Op::BitwiseOr => each.integer(|[x, y]| x | y),
        Op::BitwiseXor => each.integer(|[x, y]| x ^ y),
        Op::ShiftLeft => each.integer(|[x, y]| x << distance(y)),
        Op::ShiftRightLogical => each.integer(|[x, y]| unsigned(x) >> distance(y)),
        Op::ShiftRightArithmetic => each.integer(|[x, y]| signed(x) >> distance(y)),

        Op::Clamp => each.number(
            |[low, x, high]| minimum(maximum(x, low), high),
            |[low, x, high]| x.max(low).min(high),
        ),
        Op::ScaledAdd => each.number(
            |[x, y, s]| x + step(s * y),
            |[x, y, s]| x.wrapping_add(s.wrapping_mul(y)),
        ),
        Op::ScaledSub => each.number(
            |[x, y, s]| x - step(s * y),
            |[x, y, s]| x.wrapping_sub(s.wrapping_mul(y)),
        ),
        _ => unreachable!("the mirror has no meaning for {op}"),
    }
}

/// The quotient that is rounded down, and what is left. Dividing by zero gives zeros.
fn floored(x: i128, y: i128) -> (i128, i128) {
    let quotient = (x * y.signum()).checked_div_euclid(y.abs());
    quotient.map_or((0, 0), |quotient| (quotient, x - quotient * y))
}

/// Whether rounding the quotient down gives one less than rounding it towards zero.
fn rounds_away(x: f64, y: f64) -> bool {
    x % y != 0.0 && x.is_sign_negative() != y.is_sign_negative()
}

fn floor_remainder(x: f64, y: f64) -> f64 {
    (if rounds_away(x, y) { x % y + y } else { x % y }).copysign(y)
}

fn floor_quotient(x: f64, y: f64) -> f64 {
    let towards_zero = ((x - x % y) / y).round();
    if y == 0.0 { x / y } else { (towards_zero - f64::from(rounds_away(x, y))).copysign(x / y) }
}

fn log_of_sum(x: f64, y: f64) -> f64 {
    let (low, high) = (minimum(x, y), maximum(x, y));
    if high.is_infinite() { high } else { high + libm::log1p(libm::exp(low - high)) }
}

fn round(x: f64, method: RoundingMethod) -> f64 {
    match method {
        RoundingMethod::AwayFromZero => x.round(),
        RoundingMethod::ToNearestEven => x.round_ties_even(),
    }
}

/// Applies an expression to each element of the broadcast operands.
struct Each<'a> {
    operands: &'a [Tensor],
    result: &'a TensorType,
}

impl Each<'_> {
    fn float<const N: usize>(&self, expression: impl Fn([f64; N]) -> f64) -> Result<Tensor> {
        self.apply(&expression)
    }

    /// `bool` counts as an integer of one bit.
    fn integer<const N: usize>(&self, expression: impl Fn([i128; N]) -> i128) -> Result<Tensor> {
        self.apply(&expression)
    }

    fn number<const N: usize>(
        &self,
        float: impl Fn([f64; N]) -> f64,
        integer: impl Fn([i128; N]) -> i128,
    ) -> Result<Tensor> {
        if self.operands[0].dtype().is_float() { self.apply(&float) } else { self.apply(&integer) }
    }

    /// A comparison. NaN has no order.
    fn pair(&self, holds: fn(Option<Ordering>) -> bool) -> Result<Tensor> {
        self.number(
            |[x, y]| holds(x.partial_cmp(&y)).into(),
            |[x, y]| holds(x.partial_cmp(&y)).into(),
        )
    }

    /// The expression is `dyn`, so that this loop is not compiled again for each op.
    fn apply<E: Element, const N: usize>(
        &self,
        expression: &dyn Fn([E; N]) -> E,
    ) -> Result<Tensor> {
        let operands = self.operands.iter().map(E::load).collect::<Result<Vec<_>>>()?;
        let mut elements: [_; N] = std::array::from_fn(|position| {
            operands[position]
                .broadcast(self.result.shape())
                .expect("the operands broadcast")
                .into_iter()
        });
        let values = (0..self.result.size()).map(|_| {
            expression(elements.each_mut().map(|rest| *rest.next().expect("one for each result")))
        });
        store_all(values, self.result)
    }
}
