//! The kinds of value that the keys of a spec's file have.

use std::ops::RangeInclusive;

use tilery_tensor::{Result, error};
use toml::Value;

/// Where one key's value is in a spec, and what it may be.
pub(super) trait Field {
    /// Stores `value` if it suits.
    fn store(&mut self, value: &Value) -> Option<()>;
    fn expected(&self) -> String;
    fn value(&self) -> Value;

    fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        self.store(value)
            .ok_or_else(|| error!(File, "`{key}` is {value}"; "it must be {}", self.expected()))
    }
}

impl Field for &mut String {
    fn store(&mut self, value: &Value) -> Option<()> {
        value.as_str().map(|text| text.clone_into(self))
    }

    fn expected(&self) -> String {
        "text in quotes".into()
    }

    fn value(&self) -> Value {
        self.as_str().into()
    }
}

impl Field for &mut bool {
    fn store(&mut self, value: &Value) -> Option<()> {
        value.as_bool().map(|flag| **self = flag)
    }

    fn expected(&self) -> String {
        "true or false".into()
    }

    fn value(&self) -> Value {
        (**self).into()
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

pub(super) struct Whole<'a, T>(pub &'a mut T, pub RangeInclusive<u64>);

impl<T: Copy + TryFrom<u64> + TryInto<i64>> Field for Whole<'_, T> {
    fn store(&mut self, value: &Value) -> Option<()> {
        let whole = number(value).filter(|it| it.fract() == 0.0 && *it >= 0.0)? as u64;
        T::try_from(whole).ok().filter(|_| self.1.contains(&whole)).map(|it| *self.0 = it)
    }

    fn expected(&self) -> String {
        format!("a whole number from {} to {}", self.1.start(), self.1.end())
    }

    fn value(&self) -> Value {
        (*self.0).try_into().unwrap_or(i64::MAX).into()
    }
}

pub(super) struct Real<'a>(pub &'a mut f64, pub RangeInclusive<f64>);

impl Field for Real<'_> {
    fn store(&mut self, value: &Value) -> Option<()> {
        number(value).filter(|it| self.1.contains(it)).map(|it| *self.0 = it)
    }

    fn expected(&self) -> String {
        format!("a number from {:e} to {:e}", self.1.start(), self.1.end())
    }

    fn value(&self) -> Value {
        (*self.0).into()
    }
}

type Names<T> = &'static [(&'static str, T)];

fn named<T: Copy>(names: Names<T>, value: &Value) -> Option<T> {
    names.iter().find(|(name, _)| value.as_str() == Some(name)).map(|&(_, choice)| choice)
}

fn name_of<T: PartialEq>(names: Names<T>, choice: &T) -> Value {
    names.iter().find(|(_, known)| known == choice).expect("every choice has a name").0.into()
}

fn listed<T>(names: Names<T>) -> String {
    names.iter().map(|(name, _)| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}

/// One of some names.
pub(super) struct Choice<'a, T: 'static>(pub &'a mut T, pub Names<T>);

impl<T: Copy + PartialEq> Field for Choice<'_, T> {
    fn store(&mut self, value: &Value) -> Option<()> {
        named(self.1, value).map(|choice| *self.0 = choice)
    }

    fn expected(&self) -> String {
        format!("one of {}", listed(self.1))
    }

    fn value(&self) -> Value {
        name_of(self.1, self.0)
    }
}

/// A list of such names.
pub(super) struct Choices<'a, T: 'static>(pub &'a mut Vec<T>, pub Names<T>);

impl<T: Copy + PartialEq> Field for Choices<'_, T> {
    fn store(&mut self, value: &Value) -> Option<()> {
        *self.0 = value.as_array()?.iter().map(|it| named(self.1, it)).collect::<Option<_>>()?;
        Some(())
    }

    fn expected(&self) -> String {
        format!("a list in square brackets, of any of {}", listed(self.1))
    }

    fn value(&self) -> Value {
        Value::Array(self.0.iter().map(|choice| name_of(self.1, choice)).collect())
    }
}
