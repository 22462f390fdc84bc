//! Puts, gathers, exchanges and views.

use ndarray::SliceInfoElem;
use pyo3::prelude::*;
use tilery_global::{GlobalArray, IntoGlobal};
use tilery_ir::{Affine, Constant, Piece, ValueType, View};
use tilery_runtime::{Call, Sendable};
use tilery_tensor::{Result, Tensor, ensure};

use crate::boundary::{call, library_call};
use crate::device::Device;
use crate::lists::Integers;
use crate::value::{Plain, Value, shared};

/// Runs `work` on what a put or a gather reads. A global array makes calls of its own, which are
/// part of this one.
fn send(
    py: Python<'_>,
    device: &Device,
    operation: &str,
    source: &Value,
    work: impl FnOnce(&Call, &dyn Sendable) -> Result<tilery_runtime::Value> + Send,
) -> PyResult<Value> {
    let sent = match source.ty().form() {
        None => call(py, &device.0, operation, |call| work(call, &source.share()?)),
        Some(_) => library_call(py, operation, || {
            device.0.call(operation, |call| work(call, &source.array()?.into_global(&device.0)?))
        }),
    };
    sent.map(Value::from)
}

#[pyfunction]
pub fn put_sharded(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    tiles: Integers,
) -> PyResult<Value> {
    send(py, device, "tile_put_sharded", source, |call, source| {
        call.put_sharded(source, tiles.tiles()?)
    })
}

#[pyfunction]
pub fn put_replicated(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    tiles: Integers,
) -> PyResult<Value> {
    send(py, device, "tile_put_replicated", source, |call, source| {
        source.replicate(call, tiles.tiles()?)
    })
}

#[pyfunction]
pub fn constant_sharded(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    tiles: Integers,
) -> PyResult<Value> {
    call(py, &device.0, "tile_constant_sharded", |call| {
        call.constant(Constant::Sharded(known(source)?, tiles.tiles()?)).map(Value::from)
    })
}

#[pyfunction]
pub fn constant_replicated(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    tiles: Integers,
) -> PyResult<Value> {
    call(py, &device.0, "tile_constant_replicated", |call| {
        call.constant(Constant::Replicated(known(source)?, tiles.tiles()?)).map(Value::from)
    })
}

/// The data of a constant.
fn known(source: &Value) -> Result<Tensor> {
    let value = source.share()?;
    ensure!(value.ty().carrier().tiles().is_none() && !value.is_traced(), Type,
        "a constant needs host data that is known now, not {}", value.ty();
        "use tile_put_sharded or tile_put_replicated");
    GlobalArray::of(value).peek()
}

#[pyfunction]
pub fn gather(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    indices: Integers,
    tiles: Integers,
    copy: bool,
) -> PyResult<Value> {
    send(py, device, "tile_gather", source, |call, source| {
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

#[pyfunction]
pub fn take(
    py: Python<'_>,
    device: &Device,
    source: &Value,
    table: [Py<crate::tensor::Tensor>; 2],
    tiles: Integers,
    fill: Plain,
) -> PyResult<Value> {
    send(py, device, "tile_take", source, |call, source| {
        call.take(source, table.each_ref().map(|it| &it.get().0), tiles.tiles()?, fill.0)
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

fn slice_keys(keys: Vec<Option<Key>>) -> Vec<SliceInfoElem> {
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
