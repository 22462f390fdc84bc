//! The general exchange, run backwards.
//!
//! Several pieces may have read one element, and an exchange can't add. So the cotangents come back
//! into as many layers as that takes, and the layers are summed.

use tilery_collectives::assemble;
use tilery_ir::op::Op;
use tilery_ir::{Affine, Constant, Piece, ValueType};
use tilery_runtime::{Call, Value};
use tilery_tensor::{IntoTensor, Result, TensorType, check_interrupt, row_major_strides};

use super::Step;
use crate::grad::array::{Array, map};

impl Step {
    pub(super) fn of_pieces(
        &self,
        call: &Call,
        pieces: &[Piece],
        position: usize,
    ) -> Result<Option<Array>> {
        let (g, source) = (self.cotangent(), self.operands[position].0.ty());
        let result = self.results[0].0.ty();
        let layer_axis = usize::from(source.tiles().is_some());
        let mut is_overwritten = vec![false; result.whole().size()];
        let mut layers_used = vec![0; source.whole().size()];
        let (mut cotangents, mut reversed) = (vec![exchangeable(g)?], Vec::new());

        for piece in pieces.iter().rev().filter(|piece| !piece.extents.contains(&0)) {
            check_interrupt()?;
            let written = positions(&flat(&piece.to, result), &piece.extents);
            if piece.operand == position {
                let is_covered = written.iter().any(|&it| is_overwritten[it]);
                if is_covered {
                    cotangents.push(exchangeable(&without(call, g, &is_overwritten)?)?);
                }
                let mut to = piece.from.clone();
                to.insert(layer_axis, free_layers(piece, source, &mut layers_used));
                let operand = if is_covered { cotangents.len() - 1 } else { 0 };
                reversed.push(Piece {
                    operand,
                    extents: piece.extents.clone(),
                    from: piece.to.clone(),
                    to,
                });
            }
            written.into_iter().for_each(|it| is_overwritten[it] = true);
        }

        let Some(&count) = layers_used.iter().max().filter(|&&it| it > 0) else { return Ok(None) };
        let layers = source.shard().stacked(count)?;
        let layers = match source.tiles() {
            Some(tiles) => ValueType::sharded(layers, tiles.clone())?,
            None => ValueType::host(layers),
        };
        let cotangents: Vec<_> = cotangents.iter().collect();
        let layers =
            assemble(call.device(), "tile_exchange", &cotangents, layers, reversed, 0.into())?;
        Array(layers).sum_to(source.shard().shape()).map(Some)
    }
}

/// A tile array as it is, and any other on the host.
fn exchangeable(g: &Array) -> Result<Value> {
    g.global().map_or_else(|| Ok(g.0.clone()), |array| array.to_host())
}

/// The cotangent, with zeros where `is_overwritten`.
fn without(call: &Call, g: &Array, is_overwritten: &[bool]) -> Result<Array> {
    let whole: &TensorType = g.0.ty().whole();
    let mask = ndarray::ArrayD::from_shape_vec(whole.shape(), is_overwritten.to_vec());
    let mask = mask.expect("there is a flag for each element").into_tensor()?;
    let mask = match g.0.ty().tiles() {
        Some(tiles) => call.constant(Constant::Sharded(mask, tiles.clone()))?,
        None => Value::host(call.device(), mask),
    };
    map(Op::Select, &[&Array(mask), &0, g])
}

/// Claims layers in which a piece's reads meet neither each other nor those of other pieces, and
/// gives the layer of each read.
fn free_layers(piece: &Piece, source: &ValueType, layers_used: &mut [usize]) -> Affine {
    let read = flat(&piece.from, source);
    let mut variables: Vec<_> = (0..piece.extents.len()).collect();
    variables.sort_by_key(|&it| read.step(it).abs());
    let mut layer = Affine { offset: 0, steps: piece.extents.iter().map(|_| 0).collect() };
    // A variable can't repeat a read if its step clears all that the finer ones reach.
    let (mut reach, mut count) = (0, 1);
    for variable in variables {
        let (step, len) = (read.step(variable).abs(), piece.extents[variable]);
        if step > reach {
            reach += step * (len as i64 - 1);
        } else {
            layer.steps[variable] = count as i64;
            count *= len;
        }
    }
    let read = positions(&read, &piece.extents);
    let first = read.iter().map(|&it| layers_used[it]).max().unwrap_or(0);
    read.into_iter().for_each(|it| layers_used[it] = first + count);
    Affine { offset: first as i64, ..layer }
}

/// The position in the whole array, in row-major order.
fn flat(coords: &[Affine], array: &ValueType) -> Affine {
    let strides = row_major_strides(array.whole().shape());
    Affine::weighted(0, strides.into_iter().map(|stride| stride as i64).zip(coords))
}

/// The value of `position` for every combination of the variables.
fn positions(position: &Affine, extents: &[usize]) -> Vec<usize> {
    extents.iter().enumerate().fold(vec![position.offset as usize], |starts, (variable, &len)| {
        let step = position.step(variable) as isize;
        let along =
            |start: usize| (0..len as isize).map(move |at| start.wrapping_add_signed(at * step));
        starts.into_iter().flat_map(along).collect()
    })
}
