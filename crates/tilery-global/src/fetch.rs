//! The one way that a global array's elements move: each tile fetches a window of them.
//!
//! Resharding, padding, joining, the halos of a convolution and reading to the host are all this.

use std::ops::Range;

use tilery_collectives::assemble;
use tilery_ir::global::{ViewChain, ViewMap};
use tilery_ir::{Affine, Piece, ValueType};
use tilery_runtime::{TileShardedArray, Value};
use tilery_tensor::{Number, Result, TensorType, row_major_strides};

use crate::nest::{Nest, unravel};
use crate::{GlobalArray, Layout};

/// Along one axis, part `p` gets the `len` elements from `start + p * step`, as far as they exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub start: i64,
    pub step: usize,
    pub len: usize,
}

impl Window {
    pub fn block(len: usize) -> Self {
        Self { start: 0, step: len, len }
    }

    /// Neighbouring parts, with the stretch of their windows that lies within the axis.
    fn strips(self, parts: usize, axis_len: usize) -> Vec<(Range<usize>, Range<usize>)> {
        let mut strips: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for part in 0..parts {
            let first = self.start + (part * self.step) as i64;
            let within = |position: i64| (position - first).clamp(0, self.len as i64) as usize;
            let stretch = within(0)..within(axis_len as i64);
            match strips.last_mut() {
                Some((parts, last)) if *last == stretch => parts.end += 1,
                _ => strips.push((part..part + 1, stretch)),
            }
        }
        strips.retain(|(_, stretch)| !stretch.is_empty());
        strips
    }
}

/// Blocks in `layout`, made of windows on some arrays of one dtype. The windows have one shape.
///
/// What no array provides holds `fill`, or anything if there is none.
pub(crate) fn fetch(
    sources: &[(&GlobalArray, Vec<Window>)],
    layout: &Layout,
    fill: Option<Number>,
) -> Result<TileShardedArray> {
    let (first, windows) = &sources[0];
    let block: Vec<_> = windows.iter().map(|window| window.len).collect();
    let result =
        ValueType::sharded(TensorType::new(first.dtype(), &block)?, layout.tiles().clone())?;
    if sources.len() == 1 && first.lies_as(layout, windows) && first.is_padded_with(fill) {
        return first.stored().map(TileShardedArray::from_value);
    }

    let (mut values, mut pieces) = (Vec::new(), Vec::new());
    for (operand, (array, windows)) in sources.iter().enumerate() {
        values.push(array.stored()?);
        let own = array.pieces(Some(layout), windows)?;
        pieces.extend(own.into_iter().map(|piece| Piece { operand, ..piece }));
    }
    if let [value] = &values[..]
        && stays_put(&pieces, value.ty(), &result, fill.is_some())
    {
        return TileShardedArray::from_value(value.clone()).tile_reshape(block);
    }
    let (values, fill): (Vec<_>, _) = (values.iter().collect(), fill.unwrap_or(Number::Int(0)));
    assemble(first.device(), "reshard", &values, result, pieces, fill)
        .map(TileShardedArray::from_value)
}

/// Whether the pieces copy every element to where it is already.
fn stays_put(pieces: &[Piece], source: &ValueType, result: &ValueType, must_cover: bool) -> bool {
    let copied: usize = pieces.iter().map(|piece| piece.extents.iter().product::<usize>()).sum();
    let mut nests = pieces.iter().filter_map(|piece| piece.nest(source, result));
    source.tiles() == result.tiles()
        && source.shard().size() == result.shard().size()
        && (!must_cover || copied == result.whole().size())
        && nests.all(|nest| nest.from == nest.to && nest.axes.iter().all(|it| it.from == it.to))
}

impl GlobalArray {
    /// The carrier, with its blocks in their own shape. Only a lowering may ask for it.
    pub(crate) fn stored(&self) -> Result<Value> {
        let carrier = self.value.carrier().clone();
        match self.form.layout.as_ref().map(|layout| layout.block_shape(&self.form.views.stored)) {
            Some(block) if block != carrier.ty().shard().shape() => {
                Ok(TileShardedArray::from_value(carrier).tile_reshape(block)?.as_value().clone())
            }
            _ => Ok(carrier),
        }
    }

    /// The array's own blocks in `layout`.
    pub(crate) fn blocks(&self, layout: &Layout, fill: Option<Number>) -> Result<TileShardedArray> {
        fetch(&[(self, self.block_windows(layout))], layout, fill)
    }

    pub(crate) fn block_windows(&self, layout: &Layout) -> Vec<Window> {
        layout.block_shape(self.shape()).into_iter().map(Window::block).collect()
    }

    /// Whether the windows are just the stored blocks.
    pub(crate) fn lies_as(&self, layout: &Layout, windows: &[Window]) -> bool {
        self.form.views.is_empty()
            && self.form.layout.as_ref().is_some_and(|own| own.matches(layout))
            && windows == self.block_windows(layout)
    }

    /// Whether the stored padding will do where `fill` is asked for.
    fn is_padded_with(&self, fill: Option<Number>) -> bool {
        fill.is_none() || fill == self.form.padding || self.form.is_even()
    }

    /// What to copy from the stored value, to give the windows to the tiles of `target` or to the
    /// host.
    pub(crate) fn pieces(&self, target: Option<&Layout>, windows: &[Window]) -> Result<Vec<Piece>> {
        let (views, stored) = (&self.form.views, self.form.layout.as_ref());
        let mut nests = through_views(self.window_nests(target, windows)?, views)?;
        if let Some(stored) = stored {
            nests = into_blocks(nests, stored, &views.stored)?;
        }

        let target_axes = target.map(Layout::mesh_order).unwrap_or_default();
        let sender_axes = stored.map(|layout| layout.splits.concat()).unwrap_or_default();
        let common = target.zip(stored).map_or(0, |(to, from)| self.common_axes(from, to));
        let piece = |Nest { extents, receiver, in_window, sender, source }| {
            let receiver = target_axes.iter().copied().zip(&receiver);
            let sender = sender_axes.iter().copied().zip(&sender);
            // A tile reads its own copy of a block if it has one, or else its chip's.
            let copy =
                receiver.clone().filter(|(axis, _)| *axis < common && !sender_axes.contains(axis));
            let from_shard = stored.map(|layout| shard(layout, copy.chain(sender)));
            let to_shard = target.map(|layout| shard(layout, receiver));
            let from = from_shard.into_iter().chain(source).collect();
            Piece { operand: 0, extents, from, to: to_shard.into_iter().chain(in_window).collect() }
        };
        Ok(nests.into_iter().map(piece).collect())
    }

    /// How many of the first axes of two meshes are the same: all, those over chips, or none.
    fn common_axes(&self, stored: &Layout, target: &Layout) -> usize {
        let over_chips =
            |&axes: &usize| target.mesh().shape().get(..axes) == stored.mesh().shape().get(..axes);
        match stored.shares_mesh(target) {
            true => stored.mesh().shape().len(),
            false => self.form.hints.chip_axes.filter(over_chips).unwrap_or(0),
        }
    }

    /// Nests over every element of every window, whose sources are positions in this array.
    fn window_nests(&self, target: Option<&Layout>, windows: &[Window]) -> Result<Vec<Nest>> {
        let mut nests = vec![Nest::default()];
        for (axis, window) in windows.iter().enumerate() {
            let strips = window.strips(target.map_or(1, |it| it.parts(axis)), self.shape()[axis]);
            let extend = |nest: &Nest, (parts, stretch): &(Range<usize>, Range<usize>)| {
                let mut nest = nest.clone();
                let part = nest.over(parts.clone());
                let within = nest.over(stretch.clone());
                let terms = [(window.step as i64, &part), (1, &within)];
                nest.source.push(Affine::weighted(window.start, terms));
                nest.in_window.push(within);
                nest.receiver.push(part);
                nest
            };
            nests =
                nests.iter().flat_map(|nest| strips.iter().map(|it| extend(nest, it))).collect();
        }
        if let Some(target) = target {
            for axis in target.mesh().other_axes(&target.splits.concat()) {
                for nest in &mut nests {
                    let copy = nest.over(0..target.mesh().shape()[axis]);
                    nest.receiver.push(copy);
                }
            }
        }
        // A part's number becomes a place along each mesh axis that splits its axis.
        for axis in (0..self.ndim()).rev() {
            let sizes = target.map(|target| target.sizes(axis)).unwrap_or_default();
            nests = unravel(nests, |nest| &mut nest.receiver, axis, &sizes)?;
        }
        Ok(nests)
    }
}

/// Turns sources in the last of the views into sources in the stored array.
fn through_views(mut nests: Vec<Nest>, views: &ViewChain) -> Result<Vec<Nest>> {
    for (position, view) in views.chain.iter().enumerate().rev() {
        match &view.map {
            ViewMap::Strided(coords) => {
                for nest in &mut nests {
                    nest.source = coords.iter().map(|coord| coord.compose(&nest.source)).collect();
                }
            }
            ViewMap::Reshape => {
                let strides = row_major_strides(&view.shape);
                for nest in &mut nests {
                    let terms = strides.iter().map(|&stride| stride as i64).zip(&nest.source);
                    nest.source = vec![Affine::weighted(0, terms)];
                }
                nests = unravel(nests, |nest| &mut nest.source, 0, views.source_shape(position))?;
            }
        }
    }
    Ok(nests)
}

/// Turns sources in a stored array of `shape` into senders, and sources in their blocks.
fn into_blocks(mut nests: Vec<Nest>, layout: &Layout, shape: &[usize]) -> Result<Vec<Nest>> {
    for (axis, block) in layout.block_shape(shape).into_iter().enumerate().rev() {
        let sizes = layout.sizes(axis);
        nests = unravel(nests, |nest| &mut nest.source, axis, &[&sizes[..], &[block]].concat())?;
        for nest in &mut nests {
            nest.sender.splice(..0, nest.source.drain(axis..axis + sizes.len()));
        }
    }
    Ok(nests)
}

/// The shard at the given places along some mesh axes, and at 0 along the others.
fn shard<'a>(layout: &Layout, places: impl Iterator<Item = (usize, &'a Affine)>) -> Affine {
    let strides = row_major_strides(layout.mesh().shape());
    Affine::weighted(0, places.map(|(axis, place)| (strides[axis] as i64, place)))
}
