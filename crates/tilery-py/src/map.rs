//! `tile_map`, and the table of built-in ops.

use std::collections::{BTreeMap, BTreeSet};

use pyo3::prelude::*;
use tilery_global::{GlobalArray, Term};
use tilery_ir::{DTypeKind, IntoMapping, Mapping, Param, Params, Tiles, ValueType, op};
use tilery_runtime::{Call, Input, MapInput, Sendable, Supplied};
use tilery_tensor::Result;

use crate::boundary::call;
use crate::device::Device;
use crate::lists::Integers;
use crate::value::{Plain, Value, wrapped};
use crate::vertex;

/// One row of the op table.
#[pyclass(frozen, get_all, module = "tilery._native")]
pub struct Op {
    name: &'static str,
    operands: Vec<&'static str>,
    is_variadic: bool,
    params: Vec<&'static str>,
    doc: String,
}

#[pyfunction]
pub fn catalog() -> Vec<Op> {
    let rows = op::catalog().iter().map(|info| Op {
        name: info.name,
        operands: info.operands.to_vec(),
        is_variadic: info.variadic.is_some(),
        params: info.params.iter().map(|param| param.name).collect(),
        doc: format!(
            "{}\n\n{}\n\nDtypes: {}.",
            info.signature(),
            info.description(),
            info.dtypes_in_words()
        ),
    });
    rows.collect()
}

/// The names of the ops' parameters that take a dtype.
#[pyfunction]
pub fn dtype_params() -> BTreeSet<&'static str> {
    let params = op::catalog().iter().flat_map(|info| &info.params);
    params.filter(|param| param.is_dtype).map(|param| param.name).collect()
}

/// A parameter as the Python side simplifies it. A dtype is its name.
#[derive(FromPyObject)]
pub enum Given {
    Text(String),
    List(Vec<Option<Given>>),
    Number(Plain),
}

pub fn params(given: BTreeMap<String, Option<Given>>) -> Params {
    given.into_iter().map(|(name, given)| (name, param(given))).collect()
}

fn param(given: Option<Given>) -> Param {
    match given {
        None => Param::None,
        Some(Given::Text(text)) => Param::Text(text),
        Some(Given::List(items)) => Param::List(items.into_iter().map(param).collect()),
        Some(Given::Number(number)) => Param::Number(number.0),
    }
}

#[derive(FromPyObject)]
pub enum Operand {
    Value(Py<Value>),
    Number(Plain),
}

impl Operand {
    pub fn supplied(&self) -> Result<Supplied> {
        match self {
            Self::Value(value) => value.get().share().map(Supplied::Value),
            Self::Number(number) => Ok(Supplied::Number(number.0)),
        }
    }

    fn ty(&self) -> Option<&ValueType> {
        if let Self::Value(value) = self { Some(value.get().ty()) } else { None }
    }

    fn is_global(&self) -> bool {
        self.ty().is_some_and(|ty| ty.tiles().is_none() && !ty.is_everywhere())
    }
}

/// Runs the built-in op `name`, or else `vertex`. The operands in `given_up` are used up.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "these are the arguments of tile_map")]
pub fn map(
    py: Python<'_>,
    device: &Device,
    name: &str,
    vertex: Option<Py<PyAny>>,
    params: BTreeMap<String, Option<Given>>,
    operands: Vec<Operand>,
    tiles: Option<Integers>,
    sync: bool,
    in_place: bool,
    given_up: Vec<usize>,
) -> PyResult<Vec<Value>> {
    let params = self::params(params);
    call(py, &device.0, name, |call| {
        let mut is_elementwise = false;
        let mut mapping = match vertex {
            Some(adapter) => vertex::mapping(name, params, adapter)?,
            None => {
                let op = op::Op::from_name(name, &params)?;
                is_elementwise = op.is_elementwise();
                let is_on_tiles = tiles.is_some()
                    || operands.iter().any(|it| it.ty().and_then(ValueType::tiles).is_some());
                if !(is_on_tiles || sync || in_place) && operands.iter().any(Operand::is_global) {
                    return call.as_library(|| on_global_arrays(op, &operands));
                }
                op.into_mapping()
            }
        };
        let tiles = tiles.as_ref().map(Integers::tiles).transpose()?;
        if let Some(tiles) = &tiles {
            mapping = mapping.on(tiles);
        }
        if sync {
            mapping = mapping.synced();
        }
        if in_place {
            mapping = mapping.in_place();
        }

        // Only an element-wise op can overwrite an array that it also reads as another operand.
        let held = operands.iter().enumerate().map(|(position, operand)| match operand {
            Operand::Value(value) if operand.is_global() && value.get().ty().is_weak() => {
                let number = || on_tiles(call, &mapping, tiles.as_ref(), &operands, position);
                call.as_library(number).map(|number| Held::Value(number.into()))
            }
            Operand::Value(value) => {
                value.get().lend(is_elementwise || given_up.contains(&position)).map(Held::Value)
            }
            Operand::Number(number) => Ok(Held::Number(*number)),
        });
        let held = held.collect::<Result<Vec<_>>>()?;
        let inputs = held.iter().enumerate().map(|(position, held)| match held {
            Held::Value(value) => {
                MapInput::Value(Input { value, handed_over: given_up.contains(&position) })
            }
            Held::Number(number) => MapInput::Number(number.0),
        });
        let results = call.map(mapping, &inputs.collect::<Vec<_>>())?;
        for operand in given_up.iter().filter_map(|&position| operands.get(position)) {
            if let Operand::Value(value) = operand {
                value.get().give_up(call);
            }
        }
        Ok(wrapped(results))
    })
}

fn on_global_arrays(op: op::Op, operands: &[Operand]) -> Result<Vec<Value>> {
    let terms = operands.iter().map(|operand| operand.supplied().map(Term::into_any));
    let results = GlobalArray::lax(op, terms.collect::<Result<Vec<_>>>()?)?;
    Ok(results.into_iter().map(|result| result.into_value().into()).collect())
}

/// A number that `jit` has made an argument, on the map's tiles and in the dtype that it would
/// take.
fn on_tiles(
    call: &Call,
    mapping: &Mapping,
    tiles: Option<&Tiles>,
    operands: &[Operand],
    position: usize,
) -> Result<tilery_runtime::Value> {
    let Supplied::Value(number) = operands[position].supplied()? else {
        unreachable!("it is a value")
    };
    let arrays = operands.iter().map(|operand| operand.ty().filter(|ty| ty.tiles().is_some()));
    let Some(tiles) = tiles.or_else(|| arrays.clone().find_map(|ty| ty?.tiles())) else {
        return Ok(number);
    };
    let strong: Vec<_> = arrays.map(|ty| Some(ty?.dtype())).collect();
    let own = number.ty().dtype();
    let taken = mapping.number_dtype(position, &strong, &strong);
    let dtype = taken.filter(|&it| DTypeKind::of(own) <= DTypeKind::of(it)).unwrap_or(own);
    GlobalArray::of(number).adopt(dtype)?.replicate(call, tiles.clone())
}

/// An operand for the length of a call.
enum Held {
    Value(crate::value::Handle),
    Number(Plain),
}
