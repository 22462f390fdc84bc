//! An array's data on the host: one buffer, and where each shard starts in it.

use std::sync::Arc;

use tilery_ir::{Run, Runs};
use tilery_kernels::{CopyAxis, copy_few, copy_strided};
use tilery_tensor::{Buffer, Result, Tensor, TensorType};

/// Views, replicas and gathers of whole shards are new `starts` over the same buffer.
#[derive(Clone)]
pub(crate) struct Shards {
    buffer: Arc<Buffer>,
    starts: Runs,
    /// In one shard.
    bytes: usize,
}

impl Shards {
    /// `count` shards that lie end to end and fill the buffer.
    pub fn dense(buffer: impl Into<Arc<Buffer>>, count: usize) -> Self {
        let buffer = buffer.into();
        let bytes = buffer.len().checked_div(count).unwrap_or(0);
        Self { buffer, starts: Run { first: 0, step: bytes as isize, len: count }.into(), bytes }
    }

    /// A tensor as a single shard.
    pub fn whole(tensor: &Tensor) -> Self {
        Self::dense(tensor.buffer().clone(), 1)
    }

    /// The shards of all the arrays, which are equal. They are copied only if their buffers differ.
    pub fn concatenated(arrays: &[&Self]) -> Result<Self> {
        let mut occupied = arrays.iter().filter(|array| array.len() > 0);
        match occupied.next() {
            Some(first) if occupied.all(|array| Arc::ptr_eq(&array.buffer, &first.buffer)) => {
                let starts = arrays.iter().flat_map(|array| array.starts.runs()).collect();
                Ok(Self { starts, ..(*first).clone() })
            }
            _ => Self::joined(arrays),
        }
    }

    /// The same, in a new buffer.
    pub fn joined(arrays: &[&Self]) -> Result<Self> {
        let mut buffer = Buffer::stale(arrays.iter().map(|array| array.len() * array.bytes).sum())?;
        let mut rest = &mut buffer[..];
        for array in arrays {
            let (target, after) = rest.split_at_mut(array.len() * array.bytes);
            array.copy_to(0, target);
            rest = after;
        }
        Ok(Self::dense(buffer, arrays.iter().map(|array| array.len()).sum()))
    }

    pub fn len(&self) -> usize {
        self.starts.len()
    }

    #[inline]
    pub fn shard_bytes(&self) -> usize {
        self.bytes
    }

    /// The size of the buffer that it keeps alive.
    pub fn host_bytes(&self) -> usize {
        self.buffer.len()
    }

    #[inline]
    pub fn shard(&self, shard: usize) -> &[u8] {
        &self.buffer[self.starts.at(shard)..][..self.bytes]
    }

    /// The whole buffer, and where `shards` start in it, for as long as they are evenly spaced.
    #[inline]
    pub fn locate(&self, shards: Run) -> (&[u8], Run) {
        (&self.buffer, self.starts.leading(shards))
    }

    /// The bytes from one shard to the next, if that is the same throughout.
    pub fn spacing(&self) -> Option<isize> {
        let mut runs = self.starts.runs();
        runs.next().filter(|_| runs.next().is_none()).map(|run| run.step)
    }

    /// The bytes from `offset` on, counting through the shards, for as long as they are adjacent.
    #[inline]
    pub fn stretch(&self, offset: usize) -> &[u8] {
        let run = self.starts.run_from(offset / self.bytes);
        let adjacent = if run.step == self.bytes as isize { run.len } else { 1 };
        &self.buffer[run.first..][offset % self.bytes..adjacent * self.bytes]
    }

    /// All the bytes, if there are any and they lie in order.
    pub fn dense_bytes(&self) -> Option<&[u8]> {
        let total = self.len() * self.bytes;
        (total > 0).then(|| self.stretch(0)).filter(|all| all.len() == total)
    }

    /// Fills `target` with the bytes from `offset` on, counting through the shards.
    pub fn copy_to(&self, offset: usize, mut target: &mut [u8]) {
        /// Fewer shards than this are quicker to copy one by one.
        const STRIDED_FROM: usize = 8;
        if target.is_empty() {
            return;
        }
        let (bytes, mut skipped) = (self.bytes, offset % self.bytes);
        for mut run in self.starts.runs_from(offset / bytes) {
            while run.len > 0 && !target.is_empty() {
                let (copied, shards);
                if skipped == 0 && run.len >= STRIDED_FROM && target.len() >= 2 * bytes {
                    shards = run.len.min(target.len() / bytes);
                    let across = CopyAxis { len: shards, from: run.step, to: bytes as isize };
                    let axes = [across, CopyAxis { len: bytes, from: 1, to: 1 }];
                    copy_strided(1, &axes, &self.buffer, run.first, target, 0);
                    copied = shards * bytes;
                } else {
                    (copied, shards) = (target.len().min(bytes - skipped), 1);
                    copy_few(&self.buffer[run.first + skipped..][..copied], target);
                }
                (run, skipped, target) = (run.skip(shards), 0, &mut target[copied..]);
            }
            if target.is_empty() {
                return;
            }
        }
    }

    pub fn select(&self, shards: &Runs) -> Self {
        Self { buffer: self.buffer.clone(), starts: self.starts.select(shards), bytes: self.bytes }
    }

    /// The same `bytes` of each shard, from `offset` on.
    pub fn window(self, offset: usize, bytes: usize) -> Self {
        let starts = if offset == 0 { self.starts } else { self.starts.offset(offset) };
        Self { starts, bytes, buffer: self.buffer }
    }

    /// All the data, cut into `count` equal shards. It is copied only if it isn't in one piece.
    pub fn regrouped(&self, count: usize) -> Result<Self> {
        let total = self.len() * self.bytes;
        if total == 0 || self.stretch(0).len() < total {
            return Ok(Self::dense(Self::joined(&[self])?.buffer, count));
        }
        let bytes = total / count;
        let starts = Run { first: self.starts.at(0), step: bytes as isize, len: count };
        Ok(Self { buffer: self.buffer.clone(), starts: starts.into(), bytes })
    }

    /// Takes the buffer away, if these shards fill it in order and nothing else can see it.
    pub fn take_buffer(&mut self) -> Option<Buffer> {
        let is_dense = self.is_dense();
        let buffer = Arc::get_mut(&mut self.buffer).filter(|_| is_dense)?;
        Some(std::mem::replace(buffer, Buffer::stale(0).ok()?))
    }

    fn is_dense(&self) -> bool {
        let total = self.len() * self.bytes;
        total == self.buffer.len() && (total == 0 || self.stretch(0).len() == total)
    }

    pub fn to_tensor(&self, ty: &TensorType) -> Result<Tensor> {
        let buffer =
            if self.is_dense() { self.buffer.clone() } else { Self::joined(&[self])?.buffer };
        Ok(Tensor::from_buffer(ty.clone(), buffer))
    }
}
