//! Arithmetic, comparisons and casts.

use tilery_global::{AnyTerm, GlobalArray, Term};
use tilery_ir::op::{Op, RoundingMethod};
use tilery_tensor::{DType, Number, Result};

use super::arrays::{map, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op("Abs", "", |it| unary(it, Op::Abs)),
    op("Acos", "", |it| unary(it, Op::Acos)),
    op("Acosh", "", |it| unary(it, Op::Acosh)),
    op("Asin", "", |it| unary(it, Op::Asin)),
    op("Asinh", "", |it| unary(it, Op::Asinh)),
    op("Atan", "", |it| unary(it, Op::Atan)),
    op("Atanh", "", |it| unary(it, Op::Atanh)),
    op("Ceil", "", |it| unary(it, Op::Ceil)),
    op("Cos", "", |it| unary(it, Op::Cos)),
    op("Cosh", "", |it| unary(it, Op::Cosh)),
    op("Erf", "", |it| unary(it, Op::Erf)),
    op("Exp", "", |it| unary(it, Op::Exp)),
    op("Expm1", "", |it| unary(it, Op::Expm1)),
    op("Floor", "", |it| unary(it, Op::Floor)),
    op("Log", "", |it| unary(it, Op::Log)),
    op("Log1p", "", |it| unary(it, Op::Log1p)),
    op("Neg", "", |it| unary(it, Op::Neg)),
    op("Not", "", |it| unary(it, Op::BitwiseNot)),
    op("Reciprocal", "", |it| unary(it, Op::Reciprocal)),
    op("Round", "", |it| unary(it, Op::Round { rounding_method: RoundingMethod::ToNearestEven })),
    op("Sign", "", |it| unary(it, Op::Sign)),
    op("Sin", "", |it| unary(it, Op::Sin)),
    op("Sinh", "", |it| unary(it, Op::Sinh)),
    op("Sqrt", "", |it| unary(it, Op::Sqrt)),
    op("Tan", "", |it| unary(it, Op::Tan)),
    op("Tanh", "", |it| unary(it, Op::Tanh)),
    op("Identity", "", |it| one(it.input(0))),
    op("IsNaN", "", |it| one(it.input(0)?.isnan())),
    op("IsInf", "detect_negative detect_positive", is_inf),
    op("Cast", "to saturate round_mode", |it| one(it.input(0)?.astype(it.required("to")?))),
    op("CastLike", "saturate round_mode", |it| one(it.input(0)?.astype(it.ty(1)?.dtype())))
        .not_reading(&[1]),
    op("Add", "", |it| binary(it, Op::Add)),
    op("Sub", "", |it| binary(it, Op::Sub)),
    op("Mul", "", |it| binary(it, Op::Mul)),
    op("Div", "", |it| binary(it, Op::Div)),
    op("Mod", "fmod", modulo),
    op("Pow", "", power),
    op("And", "", |it| binary(it, Op::BitwiseAnd)),
    op("Or", "", |it| binary(it, Op::BitwiseOr)),
    op("Xor", "", |it| binary(it, Op::BitwiseXor)),
    op("BitwiseAnd", "", |it| binary(it, Op::BitwiseAnd)),
    op("BitwiseOr", "", |it| binary(it, Op::BitwiseOr)),
    op("BitwiseXor", "", |it| binary(it, Op::BitwiseXor)),
    op("BitwiseNot", "", |it| unary(it, Op::BitwiseNot)),
    op("BitShift", "direction", |it| match it.choice("direction", &["LEFT", "RIGHT"])? {
        "LEFT" => one(it.input(0)?.left_shift(it.input(1)?)),
        _ => one(it.input(0)?.right_shift(it.input(1)?)),
    }),
    op("BitCast", "to", |it| {
        let x = it.input(0)?;
        let x = if x.dtype() == DType::Bool { x.astype(DType::U8)? } else { x };
        GlobalArray::lax(Op::BitcastConvertType { new_dtype: it.required("to")? }, [x])
    }),
    op("Equal", "", |it| binary(it, Op::Eq)),
    op("Greater", "", |it| binary(it, Op::Gt)),
    op("GreaterOrEqual", "", |it| binary(it, Op::Ge)),
    op("Less", "", |it| binary(it, Op::Lt)),
    op("LessOrEqual", "", |it| binary(it, Op::Le)),
    op("Sum", "", |it| one(variadic(it, Op::Add))),
    op("Mean", "", |it| {
        let terms = it.all_inputs()?;
        let sum =
            terms[1..].iter().try_fold(widened(&terms[0])?, |sum, term| sum + widened(term)?)?;
        one((sum / terms.len())?.astype(terms[0].dtype()))
    }),
    op("Min", "", |it| one(variadic(it, Op::Min))),
    op("Max", "", |it| one(variadic(it, Op::Max))),
    op("Where", "", |it| {
        let [on_true, on_false] = pair(it, 1)?;
        one(it.input(0)?.select(on_true, on_false))
    }),
];

pub fn unary(step: &Step, op: Op) -> Outputs {
    one(map(op, [step.input(0)?]))
}

/// Two inputs from `first` on, of which one may be a plain number.
fn pair(step: &Step, first: usize) -> Result<[AnyTerm; 2]> {
    Ok(match step.term(first + 1, step.ty(first)?)? {
        second @ AnyTerm::Number(_) => [step.input(first)?.into_any(), second],
        second => [step.term(first, step.ty(first + 1)?)?, second],
    })
}

fn binary(step: &Step, op: Op) -> Outputs {
    one(map(op, pair(step, 0)?))
}

fn variadic(step: &Step, op: Op) -> Result<GlobalArray> {
    (1..step.inputs.len()).try_fold(step.input(0)?, |so_far, next| {
        map(op.clone(), (&so_far, step.term(next, so_far.aval())?))
    })
}

fn is_inf(step: &Step) -> Outputs {
    let x = step.input(0)?;
    // Nothing equals NaN, so it stands for an infinity that isn't looked for.
    let equals = |flag, infinity| {
        map(Op::Eq, (&x, if step.flag(flag, true)? { infinity } else { f64::NAN }))
    };
    one(equals("detect_positive", f64::INFINITY)? | equals("detect_negative", f64::NEG_INFINITY)?)
}

fn modulo(step: &Step) -> Outputs {
    binary(step, if step.flag("fmod", false)? { Op::Rem } else { Op::Remainder })
}

/// The exponent may have another dtype than the base and the result.
fn power(step: &Step) -> Outputs {
    let (base, exponent) = (step.input(0)?, step.ty(1)?);
    let small =
        step.number(1)?.filter(|_| exponent.ndim() <= base.ndim()).and_then(Number::to_integer);
    match small {
        Some(2) => one(map(Op::Square, [base])),
        Some(y @ 0..=8) => one(map(Op::IntegerPow { y: y as i32 }, [base])),
        _ if base.dtype() == exponent.dtype() => binary(step, Op::Pow),
        _ => {
            let whole = base.dtype().is_integer() && exponent.dtype().is_integer();
            let wide = if whole { base.astype(DType::I64)? } else { widened(&base)? };
            one(map(Op::Pow, (&wide, step.input(1)?.astype(wide.dtype())?))?.astype(base.dtype()))
        }
    }
}
