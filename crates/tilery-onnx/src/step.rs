//! What an operator sees of its node: inputs and attributes, checked.

use std::collections::HashMap;

use tilery_global::{AnyTerm, GlobalArray, IntoGlobal, Term};
use tilery_runtime::Device;
use tilery_tensor::{DType, Error, IntoTensor, Number, Result, TensorType, Tuple, ensure, error};

use crate::attribute::{Attribute, FromAttribute};
use crate::item::Item;
use crate::weights::Weights;

/// The most entries in a list that an operator works out on the host, such as a resized axis's
/// taps.
const MAX_LISTED: usize = 1 << 24;

pub(crate) struct Step<'a> {
    pub operator_name: &'static str,
    pub attributes: &'a HashMap<String, Attribute>,
    pub output_names: &'a [String],
    pub opset: i64,
    pub inputs: Vec<Option<&'a Item>>,
    pub folder: &'a Device,
    /// There are none while a node is folded.
    pub weights: Option<&'a Weights<'a>>,
}

impl Step<'_> {
    /// Where the node's arrays are.
    pub fn device(&self) -> &Device {
        self.weights.map_or(self.folder, |weights| weights.device)
    }

    pub fn has_input(&self, position: usize) -> bool {
        self.item(position).is_ok()
    }

    pub fn wants_output(&self, position: usize) -> bool {
        self.output_names.get(position).is_some_and(|name| !name.is_empty())
    }

    pub fn ty(&self, position: usize) -> Result<&TensorType> {
        self.item(position).map(Item::ty)
    }

    pub fn input(&self, position: usize) -> Result<GlobalArray> {
        let item = self.item(position)?;
        match self.weights {
            Some(weights) => weights.traced(item),
            None => Ok(item.known.clone().expect("a folded node reads only what is known")),
        }
    }

    pub fn optional(&self, position: usize) -> Result<Option<GlobalArray>> {
        self.has_input(position).then(|| self.input(position)).transpose()
    }

    pub fn all_inputs(&self) -> Result<Vec<GlobalArray>> {
        (0..self.inputs.len().max(1)).map(|position| self.input(position)).collect()
    }

    /// The one element of an input, if that is known now.
    pub fn number(&self, position: usize) -> Result<Option<Number>> {
        let known = self.item(position)?.known.as_ref().filter(|array| array.size() == 1);
        Ok(known.map(GlobalArray::to_tensor).transpose()?.and_then(|data| data.number(0)))
    }

    /// An input as the operand of an op on `other`. If it is one known number, it takes no memory.
    pub fn term(&self, position: usize, other: &TensorType) -> Result<AnyTerm> {
        let ty = self.ty(position)?;
        match self.number(position)? {
            Some(number) if ty.dtype() == other.dtype() && ty.ndim() <= other.ndim() => {
                Ok(AnyTerm::Number(number))
            }
            _ => self.input(position).map(Term::into_any),
        }
    }

    /// The elements of an input that decides a shape, if it is given.
    pub fn numbers(&self, position: usize) -> Result<Option<Vec<Number>>> {
        let Ok(item) = self.item(position) else { return Ok(None) };
        let known = item.readable(format_args!("input {position} decides a shape"))?;
        check_listed(known.size())?;
        let data = known.to_tensor()?;
        Ok(Some((0..known.size()).filter_map(|at| data.number(at)).collect()))
    }

    /// A list of integers that newer opsets take as an input, and older ones as an attribute.
    pub fn ints(&self, position: usize, attribute: &str) -> Result<Option<Vec<i64>>> {
        let Some(numbers) = self.numbers(position)? else { return self.get(attribute) };
        let ints = numbers.iter().map(|number| number.to_integer()?.try_into().ok());
        ints.collect::<Option<_>>().map(Some).ok_or_else(|| {
            error!(Type, "{attribute} is {}, not a list of integers", Tuple(&numbers))
        })
    }

    pub fn required_ints(&self, position: usize, attribute: &str) -> Result<Vec<i64>> {
        self.ints(position, attribute)?.ok_or_else(|| missing(attribute))
    }

    /// Data that the operator has worked out, as an array where the node's are.
    pub fn constant(&self, data: impl IntoTensor) -> Result<GlobalArray> {
        let known = data.into_tensor()?.into_global(self.folder)?;
        self.weights.map_or_else(|| Ok(known.clone()), |weights| weights.place(&known))
    }

    /// Like [`constant`](Self::constant), converted first.
    pub fn constant_as(&self, data: impl IntoTensor, dtype: DType) -> Result<GlobalArray> {
        self.constant(data.into_tensor()?.into_global(self.folder)?.astype(dtype)?.to_tensor()?)
    }

    pub fn get<T: FromAttribute>(&self, name: &str) -> Result<Option<T>> {
        let value = self.attributes.get(name).map(|attribute| {
            T::from_attribute(attribute).ok_or_else(|| {
                error!(Argument, "its attribute {name} has the wrong type, or is negative")
            })
        });
        value.transpose()
    }

    pub fn get_or<T: FromAttribute>(&self, name: &str, default: impl Into<T>) -> Result<T> {
        Ok(self.get(name)?.unwrap_or_else(|| default.into()))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        self.get_or(name, default)
    }

    pub fn float(&self, name: &str, default: f32) -> Result<f64> {
        self.get_or(name, default)
    }

    /// An attribute that must be one of `choices`. The default is the first.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let given: String = self.get_or(name, choices[0])?;
        choices.iter().copied().find(|choice| *choice == given).ok_or_else(
            || error!(Unsupported, "its {name} is {given:?}"; "Tilery has {}", choices.join(", ")),
        )
    }

    pub fn required<T: FromAttribute>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| missing(name))
    }

    /// The attribute `axis`, among `rank` axes.
    pub fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        resolve(self.get_or("axis", default)?, rank)
    }

    pub fn item(&self, position: usize) -> Result<&Item> {
        self.inputs
            .get(position)
            .copied()
            .flatten()
            .ok_or_else(|| missing(&format!("input {position}")))
    }
}

fn missing(what: &str) -> Error {
    error!(Argument, "{what} is missing"; "the model is malformed: export it again")
}

/// An axis among `rank`. A negative one counts from the end.
pub(crate) fn resolve(axis: i64, rank: usize) -> Result<usize> {
    let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    resolved
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| error!(Shape, "there is no axis {axis} among {rank}"))
}

/// Different axes among `rank`. With no list, all of them.
pub(crate) fn resolve_all(axes: Option<Vec<i64>>, rank: usize) -> Result<Vec<usize>> {
    let Some(axes) = axes else { return Ok((0..rank).collect()) };
    let mut resolved = Vec::new();
    for &axis in &axes {
        let axis = resolve(axis, rank)?;
        ensure!(
            !resolved.contains(&axis),
            Shape,
            "the axes {} name axis {axis} twice",
            Tuple(&axes)
        );
        resolved.push(axis);
    }
    Ok(resolved)
}

/// Lengths, none of which may be negative.
pub(crate) fn lengths(list: &[i64]) -> Result<Vec<usize>> {
    let lengths = list.iter().map(|&len| usize::try_from(len).ok()).collect::<Option<_>>();
    lengths.ok_or_else(|| error!(Shape, "the lengths {} include a negative one", Tuple(list)))
}

pub(crate) fn check_listed(count: usize) -> Result<()> {
    ensure!(count <= MAX_LISTED, Limit,
        "it needs a list of {count} entries, and the limit is {MAX_LISTED}";
        "check the sizes in the model");
    Ok(())
}
