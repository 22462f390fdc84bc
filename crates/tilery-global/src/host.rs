//! Global arrays on the host: reading them, and arranging data that is there already.

use tilery_ir::global::GlobalOp;
use tilery_ir::{NestAxis, Piece, Stride, ValueType};
use tilery_runtime::Value;
use tilery_tensor::{Result, Tensor, TensorType, stop_point, stoppable};

use crate::fetch::Window;
use crate::lower::emit;
use crate::{GlobalArray, Layout};

impl GlobalArray {
    /// The whole array, on the host.
    pub(crate) fn to_host(&self) -> Result<Value> {
        if self.form.is_host_data() {
            return Ok(self.with_weakness(false)?.value);
        }
        if self.form.layout.is_none() && !self.value.is_traced() {
            return Ok(Value::host(self.device(), self.peek()?));
        }
        Ok(emit(self.device(), GlobalOp::Read, &[self])?.remove(0))
    }

    pub(crate) fn read(&self) -> Result<Tensor> {
        match self.device().is_tracing() || self.value.is_traced() {
            true => self.peek(),
            false => self.to_host()?.peek(),
        }
    }

    /// The elements, without charging for a transfer.
    #[doc(hidden)]
    pub fn peek(&self) -> Result<Tensor> {
        match self.form.is_host_data() || self.is_everywhere() {
            true => self.value.peek(),
            false => self.copied(&self.whole_pieces()?, &ValueType::host(self.aval().clone())),
        }
    }

    /// The zero-padded blocks of `layout`, as host data.
    pub(crate) fn host_blocks(&self, layout: &Layout) -> Result<Tensor> {
        let result = blocks_type(layout, self.aval())?;
        self.copied(&self.pieces(Some(layout), &self.block_windows(layout))?, &result)
    }

    pub(crate) fn whole_pieces(&self) -> Result<Vec<Piece>> {
        self.pieces(None, &self.shape().iter().copied().map(Window::block).collect::<Vec<_>>())
    }

    fn copied(&self, pieces: &[Piece], result: &ValueType) -> Result<Tensor> {
        let (data, width) = (self.value.peek()?, self.dtype().width());
        let source = match &self.form.layout {
            Some(layout) => {
                blocks_type(layout, &TensorType::new(self.dtype(), &self.form.views.stored)?)?
            }
            None => self.form.carrier.clone(),
        };
        let place = |at: Stride, ty: &ValueType| {
            (at.shard * ty.shard().size() as isize + at.element) as usize * width
        };
        let fill = |bytes: &mut [u8]| {
            bytes.fill(0);
            for mut nest in pieces.iter().filter_map(|piece| piece.nest(&source, result)) {
                let next = Stride { shard: 0, element: 1 };
                let row = nest.axes.iter().position(|axis| axis.from == next && axis.to == next);
                let len = width * row.map_or(1, |row| nest.axes.remove(row).len);
                walk(&nest.axes, nest.from, nest.to, &mut |from, to| {
                    stop_point(len);
                    bytes[place(to, result)..][..len]
                        .copy_from_slice(&data.as_bytes()[place(from, &source)..][..len]);
                });
            }
            Ok(())
        };
        stoppable(|| Tensor::filled(result.whole().clone(), fill))
    }
}

fn blocks_type(layout: &Layout, array: &TensorType) -> Result<ValueType> {
    let block = TensorType::new(array.dtype(), layout.block_shape(array.shape()))?;
    ValueType::sharded(block, layout.tiles().clone())
}

fn walk(
    axes: &[NestAxis],
    mut from: Stride,
    mut to: Stride,
    visit: &mut impl FnMut(Stride, Stride),
) {
    let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
    for _ in 0..axis.len {
        walk(inner, from, to, visit);
        (from, to) = (from + axis.from, to + axis.to);
    }
}
