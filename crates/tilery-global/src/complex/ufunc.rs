//! NumPy's ufuncs, where an operand is complex.

use std::f64::consts::{LN_2, LN_10};

use tilery_runtime::library;
use tilery_tensor::{DType, Number, Result, ensure, error};

use super::ComplexArray;
use crate::ops::{as_dtype, common_dtype, device_of, join};
use crate::{AnyTerm, GlobalArray, Ufunc};

/// NumPy multiplies out the powers below this.
const SMALL_POWER: f64 = 100.0;

/// An operand's real part, and its imaginary part if it has one.
pub type ComplexTerm = (AnyTerm, Option<AnyTerm>);

impl Ufunc {
    /// Like [`apply`](Self::apply). A result that is real has no imaginary part.
    #[track_caller]
    pub fn apply_complex(self, terms: &[ComplexTerm]) -> Result<ComplexArray> {
        library(self.name(), || {
            ensure!(terms.len() == self.arity(), Type,
                "it takes {} operands, not {}", self.arity(), terms.len(); "see NumPy's docs");
            let parts = |terms: &[ComplexTerm]| -> Vec<_> {
                terms.iter().flat_map(|(re, im)| [re].into_iter().chain(im)).cloned().collect()
            };
            let (all, values) = (parts(terms), &terms[usize::from(self == Self::Where)..]);
            let (device, dtype) =
                (device_of(&all)?, join(common_dtype(&parts(values)), DType::F32));
            let part = |term: &AnyTerm| as_dtype(device, term, dtype);
            let operands = values
                .iter()
                .map(|(re, im)| ComplexArray::of(part(re)?, im.as_ref().map(part).transpose()?));
            let operands = operands.collect::<Result<Vec<_>>>()?;
            let result = match (self, terms) {
                (Self::Where, [(AnyTerm::Array(condition), None), ..]) => ComplexArray::select(
                    &condition.converted(DType::Bool)?,
                    &operands[0],
                    &operands[1],
                )?,
                (Self::Power, [_, (AnyTerm::Number(exponent), None)])
                    if let Some(whole) = small(*exponent) =>
                {
                    operands[0].integer_power(whole)?
                }
                _ => self.of_complex(&operands[0], &operands[operands.len() - 1])?,
            };
            result.each(|part| part.with_weakness(false))
        })
    }

    /// With one operand, `w` is `z` again.
    fn of_complex(self, z: &ComplexArray, w: &ComplexArray) -> Result<ComplexArray> {
        type Test = fn(&GlobalArray) -> Result<GlobalArray>;
        let either = |z: &ComplexArray, test: Test| {
            z.im.iter().try_fold(test(&z.re)?, |any, im| any | test(im)?)
        };
        let is_equal = || z.re.equal(&w.re)? & z.imag()?.equal(w.imag()?)?;
        let real = |result: Result<GlobalArray>| result.map(ComplexArray::from);
        match self {
            Self::Add => z + w,
            Self::Subtract => z - w,
            Self::Multiply | Self::Square => z * w,
            Self::Divide => z / w,
            Self::Negative => -z,
            Self::Positive => Ok(z.clone()),
            Self::Reciprocal => z.integer_power(-1),
            Self::Power => z.power(w),
            Self::Abs => real(z.abs()),
            Self::Sign => z.sign(),
            Self::Rint => z.each(GlobalArray::rint),
            Self::Sqrt => z.sqrt(),
            Self::Exp => z.exp(),
            Self::Exp2 => z.each(|part| part * LN_2)?.exp(),
            Self::Expm1 => z.expm1(),
            Self::Log => z.log(),
            Self::Log2 => z.log()?.each(|part| part / LN_2),
            Self::Log10 => z.log()?.each(|part| part / LN_10),
            Self::Log1p => z.plus(1)?.log(),
            Self::Sin => z.rotated(ComplexArray::sinh),
            Self::Cos => z.times_i()?.cosh(),
            Self::Tan => z.rotated(ComplexArray::tanh),
            Self::Sinh => z.sinh(),
            Self::Cosh => z.cosh(),
            Self::Tanh => z.tanh(),
            Self::Arcsin => z.asin(),
            Self::Arccos => z.acos(),
            Self::Arctan => z.rotated(ComplexArray::atanh),
            Self::Arcsinh => z.rotated(ComplexArray::asin),
            Self::Arccosh => z.acosh(),
            Self::Arctanh => z.atanh(),
            Self::Equal => real(is_equal()),
            Self::NotEqual => real(is_equal().and_then(|it| !it)),
            Self::Isnan => real(either(z, GlobalArray::isnan)),
            Self::Isinf => real(either(z, GlobalArray::isinf)),
            Self::Isfinite => real(z.re.isfinite()? & z.imag()?.isfinite()?),
            Self::LogicalAnd | Self::LogicalOr | Self::LogicalXor | Self::LogicalNot => {
                let truths = [z, w]
                    .into_iter()
                    .take(self.arity())
                    .map(|it| either(it, |part| part.not_equal(0)).map(AnyTerm::Array));
                real(self.apply(&truths.collect::<Result<Vec<_>>>()?))
            }
            _ => {
                Err(error!(Type, "it takes no complex numbers"; "apply it to .real, .imag or abs"))
            }
        }
    }
}

fn small(exponent: Number) -> Option<i32> {
    let value = exponent.to_f64();
    (value.fract() == 0.0 && value.abs() < SMALL_POWER).then_some(value as i32)
}
