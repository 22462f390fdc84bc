//! Draws the ops that only move elements: layouts, views, joins and padding.

use ndarray::SliceInfoElem;
use tilery_global::{Layout, PadMode};
use tilery_ir::Mesh;

use super::Generator;
use crate::global::op::ArrayOp;
use crate::global::syntax::Variable;

impl Generator {
    /// Up to three axes, whose sizes have nothing to do with any shape, on tiles in any order.
    pub(super) fn new_mesh(&mut self) -> Mesh {
        let mut tiles: Vec<_> = (0..self.spec.num_tiles()).collect();
        match self.rng.u8(..3) {
            0 => self.rng.shuffle(&mut tiles),
            1 => tiles.reverse(),
            _ => {}
        }
        let (mut axes, mut count) = (Vec::new(), 1);
        for name in ["x", "y", "z"].into_iter().take(self.rng.usize(1..=3)) {
            let most = (tiles.len() / count).min(7);
            let size = if self.one_in(10) { 1 } else { self.rng.usize(most.min(2)..=most) };
            axes.push((name, size));
            count *= size;
        }
        tiles.truncate(count);
        Mesh::new(tiles, axes).expect("the sizes multiply to the number of tiles")
    }

    fn layout(&mut self, rank: usize) -> Option<Layout> {
        let mesh = if self.one_in(8) { self.new_mesh() } else { self.pick(&self.meshes.clone()) };
        let mut names = mesh.axis_names().to_vec();
        self.rng.shuffle(&mut names);
        let mut spec = vec![Vec::new(); rank];
        for name in names {
            if rank > 0 && !self.one_in(6) {
                spec[self.rng.usize(..rank)].push(name);
            }
        }
        Layout::new(&mesh, spec).ok()
    }

    pub(super) fn sharded(&mut self, x: Variable) -> Option<Variable> {
        let layout = if self.one_in(4) { None } else { self.layout(self.shape(x).len()) };
        self.emit(ArrayOp::Shard(layout), &[x])
    }

    pub(super) fn reshard(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        self.sharded(x)
    }

    pub(super) fn view(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let shape = self.shape(x);
        let op = match self.rng.u8(..14) {
            0..4 => {
                let indexed = &shape[..self.rng.usize(shape.len().min(1)..=shape.len())];
                let mut keys: Vec<_> = indexed.iter().map(|&len| self.basic_key(len)).collect();
                if keys.is_empty() || self.one_in(6) {
                    keys.insert(self.rng.usize(..=keys.len()), SliceInfoElem::NewAxis);
                }
                ArrayOp::Slice(keys)
            }
            4..6 => ArrayOp::Transpose(self.shuffled_axes(shape.len())),
            6..9 => ArrayOp::Reshape(self.factors(shape.iter().product())),
            9..11 => {
                let mut wider = self.several(0..=1, |it| it.rng.usize(1..=3));
                let mut stretch = |len| if len == 1 { self.axis_len() } else { len };
                wider.extend(shape.into_iter().map(&mut stretch));
                ArrayOp::Broadcast(wider)
            }
            11 => ArrayOp::Flip(self.axis_of(x)?.1),
            12 => ArrayOp::Repeat { count: self.rng.usize(1..=3), axis: self.axis_of(x)?.1 },
            _ => {
                let axes = *self.shuffled_axes(shape.len()).first_chunk()?;
                ArrayOp::Diagonal { offset: self.rng.isize(-2..=2), axes }
            }
        };
        self.emit(op, &[x])
    }

    pub(super) fn shuffled_axes(&mut self, rank: usize) -> Vec<isize> {
        let mut axes: Vec<_> = (0..rank).map(|axis| self.spelt(axis, rank)).collect();
        self.rng.shuffle(&mut axes);
        axes
    }

    /// A shape of `size` elements.
    fn factors(&mut self, size: usize) -> Vec<usize> {
        let (mut shape, mut left) = (Vec::new(), size);
        for _ in 0..self.rng.usize(0..=3) {
            let divides = |&len: &usize| left.is_multiple_of(len);
            let divisors: Vec<_> = (1..=self.longest_axis).filter(divides).collect();
            let len = self.pick(&divisors);
            shape.push(len);
            left /= len;
        }
        shape.extend((left != 1).then_some(left));
        self.rng.shuffle(&mut shape);
        shape
    }

    pub(super) fn concatenate(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let (axis, spelt) = self.axis_of(x)?;
        let (mut operands, mut shape) = (vec![x], self.shape(x));
        for _ in 0..self.rng.usize(1..=2) {
            if self.rng.bool() {
                shape[axis] = self.rng.usize(0..=4);
            }
            operands.push(self.array_of(&shape, self.dtype(x))?);
        }
        self.rng.shuffle(&mut operands);
        self.emit(ArrayOp::Concatenate(spelt), &operands)
    }

    pub(super) fn pad(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let (rank, fill) = (self.shape(x).len(), self.number(self.dtype(x)));
        let amount = |it: &mut Self| it.pick(&[0, 0, 0, 1, 1, 2, 5]);
        let widths = self.several(rank..=rank, |it| (amount(it), amount(it)));
        let modes = [PadMode::Edge, PadMode::Reflect, PadMode::Symmetric, PadMode::Wrap];
        let op = match self.rng.u8(..3) {
            0 => ArrayOp::Pad(widths, fill),
            1 => ArrayOp::PadWith(widths, self.pick(&modes)),
            _ => ArrayOp::PadInterior(self.several(rank..=rank, |it| it.rng.usize(..3)), fill),
        };
        self.emit(op, &[x])
    }

    pub(super) fn rearrange(&mut self) -> Option<Variable> {
        let x = self.operand()?;
        let op = match self.one_in(3) {
            true => ArrayOp::Tril(self.rng.isize(-2..=2)),
            false => ArrayOp::Roll { shift: self.rng.isize(-5..=5), axis: self.axis_of(x)?.1 },
        };
        self.emit(op, &[x])
    }
}
