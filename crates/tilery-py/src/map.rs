//! `tile_map`, and the table of built-in ops.

use std::collections::{BTreeMap, BTreeSet};

use pyo3::prelude::*;
use tilery_ir::{IntoMapping, Param, Params, op};
use tilery_runtime::{Input, MapInput};
use tilery_tensor::Result;

use crate::boundary::call;
use crate::device::Device;
use crate::lists::Integers;
use crate::value::{Plain, Value, wrapped};
use crate::vertex::PythonVertex;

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
            Some(adapter) => PythonVertex { name: name.to_owned(), params, adapter }.into_mapping(),
            None => {
                let op = op::Op::from_name(name, &params)?;
                is_elementwise = op.is_elementwise();
                op.into_mapping()
            }
        };
        if let Some(tiles) = &tiles {
            mapping = mapping.on(tiles.tiles()?);
        }
        if sync {
            mapping = mapping.synced();
        }
        if in_place {
            mapping = mapping.in_place();
        }

        // Only an element-wise op can overwrite an array that it also reads as another operand.
        let held = operands.iter().enumerate().map(|(position, operand)| match operand {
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

/// An operand for the length of a call.
enum Held {
    Value(crate::value::Handle),
    Number(Plain),
}
