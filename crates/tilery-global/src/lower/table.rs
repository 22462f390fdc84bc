//! Indexing by constants: one exchange, whose table says where each element of the result is stored.

use std::collections::HashMap;

use tilery_collectives::take_rows;
use tilery_ir::global::{Form, Layout, ViewMap};
use tilery_ir::{Table, ValueType};
use tilery_tensor::{Result, Shape, stop_point, unravel};

use crate::GlobalArray;
use crate::nest::gcd;
use crate::plan::adopt_layout;

pub(super) fn take(
    x: &GlobalArray,
    axis: usize,
    positions: &Table,
    like: &ValueType,
) -> Result<GlobalArray> {
    let form = like.form().expect("the model is a global array");
    let layout = adopt_layout(x.device(), form, "table");
    let (shape, block) = (like.whole().shape(), layout.block_shape(like.whole().shape()));
    let (row, storage) = (row_size(x, axis, like), Storage::of(&x.form));
    let (index_shape, entries) = (positions.tensor().shape(), form.carrier.shard().size() / row);
    let spanned = axis..axis + index_shape.len();
    let parts: Vec<_> = (0..shape.len()).map(|axis| layout.part_of_each_tile(axis)).collect();

    let table = Table::build(&[layout.tiles().len(), entries], |origins| {
        for (shard, (origins, tile)) in
            origins.chunks_mut(entries).zip(layout.tiles().iter()).enumerate()
        {
            stop_point(entries);
            let own = storage.shard_on(tile);
            for (entry, origin) in origins.iter_mut().enumerate() {
                let mut at = unravel(entry * row, &block);
                (0..at.len()).for_each(|axis| at[axis] += parts[axis][shard] * block[axis]);
                if at.iter().zip(shape).all(|(at, len)| at < len) {
                    let position = positions.origins()[ravel(&at[spanned.clone()], index_shape)];
                    at.drain(spanned.clone());
                    at.insert(axis, position as usize);
                    *origin = (storage.locate(at, own, shard) / row) as u32;
                }
            }
        }
        Ok(())
    })?;

    let fill = form.padding.unwrap_or(0.into());
    let blocks = take_rows(x.value.carrier(), &table, &[row], layout.tiles(), fill)?;
    let blocks = blocks.tile_reshape(form.carrier.shard().shape())?;
    let carrier = blocks.as_value().ty().clone();
    GlobalArray::bind(
        blocks.as_value(),
        Form { carrier, layout: Some(layout), ..Form::clone(form) },
    )
}

/// How many neighbouring elements stay together between the blocks of `x` and those of `result`.
pub(crate) fn row_size(x: &GlobalArray, axis: usize, result: &ValueType) -> usize {
    let Some(form) = result.form().filter(|_| x.form.views.is_empty()) else { return 1 };
    let (from, to) = (stored_block(&x.form), stored_block(form));
    let mut row = 1;
    for ((&len, &from), &to) in
        x.shape()[axis + 1..].iter().rev().zip(from.iter().rev()).zip(to.iter().rev())
    {
        row *= gcd(gcd(from as i64, to as i64), len as i64) as usize;
        if [from, to] != [len; 2] {
            break;
        }
    }
    row
}

fn stored_block(form: &Form) -> Vec<usize> {
    let stored = &form.views.stored;
    form.layout.as_ref().map_or_else(|| stored.to_vec(), |layout| layout.block_shape(stored))
}

/// Where the elements of a global array lie in its carrier.
struct Storage<'a> {
    form: &'a Form,
    block: Vec<usize>,
    /// The number of parts of each stored axis.
    parts: Vec<usize>,
    /// The shards that hold each block, and the block of each shard.
    holders: Vec<Vec<usize>>,
    blocks: Vec<usize>,
    shards_by_tile: HashMap<usize, usize>,
}

impl<'a> Storage<'a> {
    fn of(form: &'a Form) -> Self {
        let layout = form.layout.as_ref();
        let axes = 0..form.views.stored.len();
        let parts: Vec<_> = axes.map(|axis| layout.map_or(1, |it| it.parts(axis))).collect();
        let flattened = |layout: &Layout| layout.with_splits(vec![layout.splits.concat()]);
        let blocks = layout.map_or(vec![0], |layout| flattened(layout).part_of_each_tile(0));
        let mut holders = vec![Vec::new(); parts.iter().product()];
        blocks.iter().enumerate().for_each(|(shard, &block)| holders[block].push(shard));
        let shards_by_tile = layout.iter().flat_map(|it| it.tiles().iter().zip(0..)).collect();
        Self { form, block: stored_block(form), parts, holders, blocks, shards_by_tile }
    }

    fn shard_on(&self, tile: usize) -> Option<usize> {
        self.shards_by_tile.get(&tile).copied()
    }

    /// An element's position in the whole carrier. Of several copies, a `reader` takes its `own`,
    /// and otherwise the readers take turns.
    fn locate(&self, mut at: Shape, own: Option<usize>, reader: usize) -> usize {
        let views = &self.form.views;
        for (position, view) in views.chain.iter().enumerate().rev() {
            at = match &view.map {
                ViewMap::Reshape => unravel(ravel(&at, &view.shape), views.source_shape(position)),
                ViewMap::Strided(coords) => {
                    coords.iter().map(|coord| coord.at(&at) as usize).collect()
                }
            };
        }
        let (mut block, mut offset, mut size) = (0, 0, 1);
        for ((at, len), parts) in at.iter().zip(&self.block).zip(&self.parts) {
            (block, offset, size) = (block * parts + at / len, offset * len + at % len, size * len);
        }
        let holders = &self.holders[block];
        let own = own.filter(|&shard| self.blocks[shard] == block);
        own.unwrap_or_else(|| holders[reader % holders.len()]) * size + offset
    }
}

fn ravel(at: &[usize], shape: &[usize]) -> usize {
    at.iter().zip(shape).fold(0, |position, (at, len)| position * len + at)
}
