//! Puts, gathers, exchanges and views.

use ndarray::SliceInfoElem;
use pyo3::prelude::*;
use tilery_global::IntoGlobal;
use tilery_ir::{Affine, Constant, Piece, ValueType, View};
use tilery_runtime::{Call, Sendable};
use tilery_tensor::{Result, Tensor, ensure};

use crate::boundary::{call, library_call};
use crate::device::Device;
use crate::global::Global;
use crate::lists::Integers;
use crate::value::{Plain, Value, shared};

/// What a put or a gather reads.
#[derive(FromPyObject)]
pub enum Source {
    Value(Py<Value>),
    Global(Py<Global>),
}

impl Source {
    fn open(&self, device: &Device) -> Result<Box<dyn Sendable>> {
        Ok(match self {
            Self::Value(value) => Box::new(value.get().share()?),
            Self::Global(array) => Box::new(array.get().array()?.into_global(&device.0)?),
        })
    }

    /// The data of a constant.
    fn known(&self) -> Result<Tensor> {
        let value = match self {
            Self::Value(value) => value.get().share()?,
            Self::Global(array) => array.get().array()?.as_value().clone(),
        };
        ensure!(value.ty().tiles().is_none() && !value.is_traced(), Type,
            "a constant needs host data that is known now, not {}", value.ty();
            "use tile_put_sharded or tile_put_replicated");
        match self {
            Self::Value(_) => value.peek(),
            Self::Global(array) => array.get().array()?.peek(),
        }
    }

    /// Runs `work` as one call. A global array makes calls of its own, which are part of it.
    fn send(
        &self,
        py: Python<'_>,
        device: &Device,
        operation: &str,
        work: impl FnOnce(&Call) -> Result<tilery_runtime::Value> + Send,
    ) -> PyResult<Value> {
        let sent = match self {
            Self::Value(_) => call(py, &device.0, operation, work),
            Self::Global(_) => library_call(py, operation, || device.0.call(operation, work)),
        };
        sent.map(Value::from)
    }
}

/// `operation` is the name of one of the four `tile_put_*` and `tile_constant_*` functions.
#[pyfunction]
pub fn put(
    py: Python<'_>,
    device: &Device,
    operation: &str,
    source: Source,
    tiles: Integers,
) -> PyResult<Value> {
    source.send(py, device, operation, |call| {
        let tiles = tiles.tiles()?;
        match operation {
            "tile_put_sharded" => call.put_sharded(&*source.open(device)?, tiles),
            "tile_put_replicated" => source.open(device)?.replicate(call, tiles),
            "tile_constant_sharded" => call.constant(Constant::Sharded(source.known()?, tiles)),
            _ => call.constant(Constant::Replicated(source.known()?, tiles)),
        }
    })
}

#[pyfunction]
pub fn gather(
    py: Python<'_>,
    device: &Device,
    source: Source,
    indices: Integers,
    tiles: Integers,
    copy: bool,
) -> PyResult<Value> {
    source.send(py, device, "tile_gather", |call| {
        let source = source.open(device)?;
        source.gather(call, indices.rows(source.whole())?, tiles.tiles()?, copy)
    })
}

#[pyfunction]
pub fn pick(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    rows: Vec<Py<Value>>,
    choices: Vec<u32>,
    tiles: Integers,
) -> PyResult<Value> {
    call(py, &device.0, "tile_gather", |call| {
        let choices = choices.iter().map(|&choice| choice as usize).collect();
        call.pick(&*source.handle()?, &shared(&rows)?, choices, tiles.tiles()?).map(Value::from)
    })
}

/// An offset, and the step of each variable.
type Coordinates = Vec<(i64, Vec<i64>)>;

#[pyfunction]
pub fn exchange(
    py: Python<'_>,
    device: &Device,
    tiles: Option<Integers>,
    shape: Vec<usize>,
    pieces: Vec<(Py<Value>, Vec<usize>, Coordinates, Coordinates)>,
    fill: Plain,
) -> PyResult<Value> {
    let affine = |all: Coordinates| {
        all.into_iter().map(|(offset, steps)| Affine { offset, steps: steps.into() }).collect()
    };
    call(py, &device.0, "tile_exchange", |call| {
        let pieces = pieces.into_iter().map(|(source, extents, from, to)| {
            Ok((
                source.get().share()?,
                Piece { operand: 0, extents, from: affine(from), to: affine(to) },
            ))
        });
        let tiles = tiles.as_ref().map(Integers::tiles).transpose()?;
        call.pieces(tiles, &shape, pieces.collect::<Result<_>>()?, fill.0).map(Value::from)
    })
}

/// An integer, a range and step as `ndarray` means them, or `None` for a new axis.
#[derive(FromPyObject)]
pub enum Key {
    At(isize),
    Range(isize, isize, isize),
}

pub fn slice_keys(keys: Vec<Option<Key>>) -> Vec<SliceInfoElem> {
    let keys = keys.into_iter().map(|key| match key {
        Some(Key::At(index)) => SliceInfoElem::Index(index),
        Some(Key::Range(start, end, step)) => SliceInfoElem::Slice { start, end: Some(end), step },
        None => SliceInfoElem::NewAxis,
    });
    keys.collect()
}

#[pyfunction]
pub fn index(
    py: Python<'_>,
    device: &Device,
    array: &Value,
    keys: Vec<Option<Key>>,
) -> PyResult<Value> {
    let keys = slice_keys(keys);
    view(py, device, "indexing", array, |ty| View::slice(ty, &keys))
}

#[pyfunction]
pub fn reshape(
    py: Python<'_>,
    device: &Device,
    array: &Value,
    shape: Vec<i128>,
    whole: bool,
) -> PyResult<Value> {
    match whole {
        true => view(py, device, "reshape", array, |ty| View::reshape(ty, &shape)),
        false => view(py, device, "tile_reshape", array, |ty| View::tile_reshape(ty, &shape)),
    }
}

#[pyfunction]
pub fn squeeze(py: Python<'_>, device: &Device, array: &Value) -> PyResult<Value> {
    view(py, device, "squeeze", array, |ty| Ok(View::squeeze(ty)))
}

#[pyfunction]
pub fn concatenate(py: Python<'_>, device: &Device, arrays: Vec<Py<Value>>) -> PyResult<Value> {
    call(py, &device.0, "concatenate", |call| {
        call.view(View::Concatenate, &shared(&arrays)?.iter().collect::<Vec<_>>()).map(Value::from)
    })
}

fn view(
    py: Python<'_>,
    device: &Device,
    operation: &str,
    array: &Value,
    view: impl FnOnce(&ValueType) -> Result<View> + Send,
) -> PyResult<Value> {
    call(py, &device.0, operation, |call| {
        let array = array.handle()?;
        call.view(view(array.ty())?, &[&array]).map(Value::from)
    })
}
