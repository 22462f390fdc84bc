//! A general exchange, turned round so that each shard of the result fetches what it needs.

use smallvec::SmallVec;
use tilery_ir::{Nest, NestAxis, Piece, Stride};
use tilery_kernels::{CopyAxis, copy_strided, fill};
use tilery_tensor::{Number, Result, Tensor, check_host_memory};

use super::wiring::{Chunk, Wiring};
use crate::exec::action::Item;

pub(super) struct Delivery {
    fill: Tensor,
    routes: Vec<Route>,
    /// By the shard that they go to, and then in the order of the pieces.
    parcels: Vec<Parcel>,
}

/// The loops of a piece that stay within one shard of the result.
struct Route {
    source: usize,
    axes: SmallVec<[NestAxis; 4]>,
    elements: usize,
}

/// One run of a route.
#[derive(Clone, Copy)]
struct Parcel {
    route: usize,
    from: Stride,
    to: Stride,
}

impl Delivery {
    pub fn new(item: &Item, pieces: &[Piece], fill: Number, wiring: &mut Wiring) -> Result<Self> {
        let result = item.operation.results[0];
        let (mut routes, mut parcels) = (Vec::new(), Vec::new());
        for piece in pieces {
            let Some(Nest { from, to, axes }) =
                piece.nest(item.operation.operands[piece.operand], result)
            else {
                continue;
            };
            let (across, within): (SmallVec<[NestAxis; 4]>, SmallVec<_>) =
                axes.into_iter().partition(|axis| axis.to.shard != 0);
            let count: usize = across.iter().map(|axis| axis.len).product();
            check_host_memory((parcels.len() + count) * 2 * size_of::<Parcel>())?;

            let first = parcels.len();
            parcels.push(Parcel { route: routes.len(), from, to });
            for axis in across.iter().rev() {
                let inner = parcels.len() - first;
                for earlier in first..first + inner * (axis.len - 1) {
                    let Parcel { route, from, to } = parcels[earlier];
                    parcels.push(Parcel { route, from: from + axis.from, to: to + axis.to });
                }
            }

            let crosses_shards = within.iter().any(|axis: &NestAxis| axis.from.shard != 0);
            let source = wiring.source(item.operands[piece.operand], crosses_shards);
            routes.push(Route {
                source,
                elements: within.iter().map(|axis| axis.len).product(),
                axes: within,
            });
        }
        parcels.sort_by_key(|parcel| parcel.to.shard);
        Ok(Self { fill: fill.to_tensor(result.dtype())?, routes, parcels })
    }

    pub fn run(&self, chunk: &Chunk, result: &mut [u8]) {
        let width = self.fill.dtype().width();
        let first =
            self.parcels.partition_point(|parcel| parcel.to.shard < chunk.shards.start as isize);
        let mut rest = &self.parcels[first..];
        for shard in chunk.shards.clone() {
            let count = rest.iter().take_while(|parcel| parcel.to.shard == shard as isize).count();
            let parcels;
            (parcels, rest) = rest.split_at(count);
            let part = chunk.part(result, shard);
            let target = &mut result[part];
            if !self.covers(parcels, target.len() / width) {
                fill(target, self.fill.as_bytes());
            }
            for Parcel { route, from, to } in parcels {
                let route = &self.routes[*route];
                let source = &chunk.sources[route.source];
                let spacing = source.spacing().unwrap_or(0) / width as isize;
                let axes = route.axes.iter().map(|NestAxis { len, from, to }| CopyAxis {
                    len: *len,
                    from: from.shard * spacing + from.element,
                    to: to.element,
                });
                let axes: SmallVec<[_; 4]> = axes.collect();
                let (buffer, start) = source.locate(from.shard as usize);
                copy_strided(
                    width,
                    &axes,
                    buffer,
                    start / width + from.element as usize,
                    target,
                    to.element as usize,
                );
            }
        }
    }

    /// A piece never writes an element twice, so counting shows whether it fills a shard alone.
    fn covers(&self, parcels: &[Parcel], size: usize) -> bool {
        let mut pieces = parcels.chunk_by(|a, b| a.route == b.route);
        pieces.any(|piece| piece.len() * self.routes[piece[0].route].elements == size)
    }
}
