//! Converts each type of op parameter from and to the forms that `jax.lax` takes.

use tilery_tensor::{DType, Number, Result, error};

use super::{ConvDimensions, DotDimensions, Padding, RoundingMethod};
use crate::{Param, Params};

pub(super) trait ParamValue: Sized {
    const IS_DTYPE: bool = false;

    /// The accepted forms, for an error.
    fn expected() -> String;
    fn from_param(param: &Param) -> Option<Self>;
    fn to_param(&self) -> Param;
}

pub(super) fn read<T: ParamValue>(given: &Params, name: &str, default: Option<T>) -> Result<T> {
    let Some(param) = given.get(name) else {
        return default
            .ok_or_else(|| error!(Type, "the parameter {name} is missing: {}", T::expected()));
    };
    T::from_param(param).ok_or_else(|| {
        // Only a value of another kind altogether is a type error.
        let message = format!("{name} must be {}, not {param}", T::expected());
        match param {
            Param::None | Param::Number(Number::Float(_)) => error!(Type, "{message}"),
            _ => error!(Argument, "{message}"),
        }
    })
}

macro_rules! integers {
    ($($integer:ty: $expected:literal),*) => {
        $(impl ParamValue for $integer {
            fn expected() -> String {
                $expected.into()
            }

            fn from_param(param: &Param) -> Option<Self> {
                let Param::Number(Number::Int(value)) = *param else { return None };
                value.try_into().ok()
            }

            fn to_param(&self) -> Param {
                (*self).into()
            }
        })*
    };
}

integers!(usize: "a non-negative integer", isize: "an integer", i32: "a 32-bit integer");

impl ParamValue for Number {
    fn expected() -> String {
        "a number".into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        if let Param::Number(number) = *param { Some(number) } else { None }
    }

    fn to_param(&self) -> Param {
        Param::Number(*self)
    }
}

impl ParamValue for bool {
    fn expected() -> String {
        "true or false".into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        let value = Number::from_param(param)?.to_integer()?;
        matches!(value, 0 | 1).then_some(value == 1)
    }

    fn to_param(&self) -> Param {
        (*self).into()
    }
}

impl ParamValue for DType {
    const IS_DTYPE: bool = true;

    fn expected() -> String {
        "a dtype".into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        match param {
            Param::DType(dtype) => Some(*dtype),
            Param::Text(name) => name.parse().ok(),
            _ => None,
        }
    }

    fn to_param(&self) -> Param {
        Param::DType(*self)
    }
}

impl<T: ParamValue> ParamValue for Option<T> {
    const IS_DTYPE: bool = T::IS_DTYPE;

    fn expected() -> String {
        format!("none or {}", T::expected())
    }

    fn from_param(param: &Param) -> Option<Self> {
        if *param == Param::None { Some(None) } else { T::from_param(param).map(Some) }
    }

    fn to_param(&self) -> Param {
        self.as_ref().map_or(Param::None, T::to_param)
    }
}

/// A lone number counts as a list of one, as NumPy's shapes and axes do.
impl<T: ParamValue> ParamValue for Vec<T> {
    fn expected() -> String {
        format!("a list, each item {}", T::expected())
    }

    fn from_param(param: &Param) -> Option<Self> {
        match param {
            Param::List(items) => items.iter().map(T::from_param).collect(),
            lone => Some(vec![T::from_param(lone)?]),
        }
    }

    fn to_param(&self) -> Param {
        Param::List(self.iter().map(T::to_param).collect())
    }
}

macro_rules! tuple {
    ($($item:ident: $T:ident),*) => {
        impl<$($T: ParamValue),*> ParamValue for ($($T),*) {
            fn expected() -> String {
                format!("({})", [$($T::expected()),*].join(", "))
            }

            fn from_param(param: &Param) -> Option<Self> {
                let Param::List(items) = param else { return None };
                let [$($item),*] = items.as_slice() else { return None };
                Some(($($T::from_param($item)?),*))
            }

            fn to_param(&self) -> Param {
                let ($($item),*) = self;
                Param::List(vec![$($item.to_param()),*])
            }
        }
    };
}

tuple!(a: A, b: B);
tuple!(a: A, b: B, c: C);

impl ParamValue for String {
    fn expected() -> String {
        "text".into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        if let Param::Text(text) = param { Some(text.clone()) } else { None }
    }

    fn to_param(&self) -> Param {
        Param::Text(self.clone())
    }
}

fn keyword(param: &Param) -> Option<String> {
    String::from_param(param).map(|text| text.to_ascii_uppercase())
}

/// `jax.lax.RoundingMethod` is an integer enum, so its values work as well as its names.
impl ParamValue for RoundingMethod {
    fn expected() -> String {
        r#""AWAY_FROM_ZERO" (0) or "TO_NEAREST_EVEN" (1)"#.into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        match (keyword(param).as_deref(), usize::from_param(param)) {
            (Some("AWAY_FROM_ZERO"), _) | (_, Some(0)) => Some(Self::AwayFromZero),
            (Some("TO_NEAREST_EVEN"), _) | (_, Some(1)) => Some(Self::ToNearestEven),
            _ => None,
        }
    }

    fn to_param(&self) -> Param {
        Param::Text(match self {
            Self::AwayFromZero => "AWAY_FROM_ZERO".into(),
            Self::ToNearestEven => "TO_NEAREST_EVEN".into(),
        })
    }
}

impl ParamValue for Padding {
    fn expected() -> String {
        r#""VALID", "SAME", "SAME_LOWER" or a list of (low, high)"#.into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        match keyword(param).as_deref() {
            Some("VALID") => Some(Self::Valid),
            Some("SAME") => Some(Self::Same),
            Some("SAME_LOWER") => Some(Self::SameLower),
            _ => Vec::from_param(param).map(Self::Explicit),
        }
    }

    fn to_param(&self) -> Param {
        match self {
            Self::Valid => Param::Text("VALID".into()),
            Self::Same => Param::Text("SAME".into()),
            Self::SameLower => Param::Text("SAME_LOWER".into()),
            Self::Explicit(amounts) => amounts.to_param(),
        }
    }
}

impl ParamValue for DotDimensions {
    fn expected() -> String {
        "((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch)), each a list of axes".into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        let ((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch)) =
            ParamValue::from_param(param)?;
        Some(Self { lhs_contracting, rhs_contracting, lhs_batch, rhs_batch })
    }

    fn to_param(&self) -> Param {
        let Self { lhs_contracting, rhs_contracting, lhs_batch, rhs_batch } = self.clone();
        ((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch)).to_param()
    }
}

impl ParamValue for ConvDimensions {
    fn expected() -> String {
        r#"three layouts such as ("NHWC", "HWIO", "NHWC"), or three lists of axes"#.into()
    }

    fn from_param(param: &Param) -> Option<Self> {
        if let Some((lhs, rhs, out)) = <(String, String, String)>::from_param(param) {
            return Self::from_layouts(&lhs, &rhs, &out);
        }
        let (lhs_spec, rhs_spec, out_spec) = ParamValue::from_param(param)?;
        Some(Self { lhs_spec, rhs_spec, out_spec })
    }

    fn to_param(&self) -> Param {
        let Self { lhs_spec, rhs_spec, out_spec } = self.clone();
        (lhs_spec, rhs_spec, out_spec).to_param()
    }
}
