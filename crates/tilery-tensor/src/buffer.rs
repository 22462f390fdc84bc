//! Host memory: aligned byte buffers that fail rather than abort, and a pool of large ones.
//!
//! Fresh pages cost more to fault in than most kernels cost to run, so a dropped buffer waits in
//! the pool for the next request of about its size.

use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use memmap2::MmapMut;

use crate::Result;
use crate::memory::allocate;

const CACHE_LINE: usize = 64;
/// Below this, the system allocator recycles memory well by itself.
const POOLED_FROM: usize = 64 << 10;
/// From here on, memory comes straight from the system, in huge pages if it has them.
const MAPPED_FROM: usize = 4 << 20;
/// The most bytes that the pool keeps.
const POOL_BOUND: usize = 256 << 20;

/// Only ever `try_lock`ed: missing the pool is harmless, and a forked child must not wait for a
/// thread that it doesn't have.
static POOL: Mutex<Pool> = Mutex::new(Pool { spares: VecDeque::new(), bytes: 0 });

enum Storage {
    Heap(Vec<u8>),
    Mapped(MmapMut),
}

impl Storage {
    fn zeroed(len: usize) -> Option<Self> {
        if len < MAPPED_FROM {
            return bytemuck::allocation::try_zeroed_vec(len).ok().map(Self::Heap);
        }
        let pages = MmapMut::map_anon(len).ok()?;
        // Huge pages save most page faults and TLB misses. Without them it is merely slower.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Some(Self::Mapped(pages))
    }
}

impl Deref for Storage {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(pages) => pages,
        }
    }
}

impl DerefMut for Storage {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Heap(bytes) => bytes,
            Self::Mapped(pages) => pages,
        }
    }
}

struct Pool {
    /// Oldest first.
    spares: VecDeque<Storage>,
    bytes: usize,
}

impl Pool {
    /// Prefers the newest spare, which is the likeliest to be in cache.
    fn take(&mut self, len: usize) -> Option<Storage> {
        let suitable = len..=len.saturating_add(len / 8);
        let position = self.spares.iter().rposition(|spare| suitable.contains(&spare.len()))?;
        self.spares.remove(position).inspect(|spare| self.bytes -= spare.len())
    }

    fn give(&mut self, spare: Storage) {
        self.bytes += spare.len();
        self.spares.push_back(spare);
        while self.bytes > POOL_BOUND {
            self.bytes -= self.spares.pop_front().map_or(0, |oldest| oldest.len());
        }
    }
}

/// Bytes that start on a cache line, and so are aligned for every dtype.
pub struct Buffer {
    storage: Storage,
    start: usize,
    len: usize,
}

impl Buffer {
    /// A buffer of zeros. Fails if the host can't hold it.
    pub fn zeroed(len: usize) -> Result<Self> {
        let Some(mut buffer) = Self::pooled(len) else { return Self::fresh(len) };
        buffer.fill(0);
        Ok(buffer)
    }

    /// A buffer that may hold an earlier array's bytes. The caller must overwrite all of them.
    pub fn stale(len: usize) -> Result<Self> {
        Self::pooled(len).map_or_else(|| Self::fresh(len), Ok)
    }

    fn pooled(len: usize) -> Option<Self> {
        if len < POOLED_FROM {
            return None;
        }
        let storage = POOL.try_lock().ok()?.take(len.checked_add(CACHE_LINE)?)?;
        Some(Self::aligned(storage, len))
    }

    fn fresh(len: usize) -> Result<Self> {
        let storage = allocate(len, || Storage::zeroed(len.saturating_add(CACHE_LINE)))?;
        Ok(Self::aligned(storage, len))
    }

    fn aligned(storage: Storage, len: usize) -> Self {
        let start = storage.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self { storage, start, len }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if (POOLED_FROM..POOL_BOUND).contains(&self.len)
            && let Ok(mut pool) = POOL.try_lock()
        {
            pool.give(std::mem::replace(&mut self.storage, Storage::Heap(Vec::new())));
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage[self.start..][..self.len]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.start..][..self.len]
    }
}

/// Frees the spare buffers, and says whether there were any.
pub(crate) fn empty_pool() -> bool {
    POOL.try_lock().is_ok_and(|mut pool| {
        pool.spares.clear();
        std::mem::take(&mut pool.bytes) > 0
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn buffers_start_on_a_cache_line() {
        for len in [0, 1, 63, 4096, POOLED_FROM] {
            let buffer = Buffer::stale(len).unwrap();
            assert_eq!((buffer.as_ptr().addr() % CACHE_LINE, buffer.len()), (0, len));
        }
    }

    #[test]
    fn a_recycled_buffer_is_zeroed_on_request() {
        Buffer::stale(3 * POOLED_FROM).unwrap().fill(7);
        assert!(Buffer::zeroed(3 * POOLED_FROM).unwrap().iter().all(|&byte| byte == 0));
    }

    #[test]
    fn the_pool_drops_its_oldest_spares_at_the_bound() {
        let mut pool = Pool { spares: VecDeque::new(), bytes: 0 };
        for len in [POOL_BOUND / 2, POOL_BOUND / 4, POOL_BOUND / 3] {
            pool.give(Storage::zeroed(len).unwrap());
        }
        assert!(pool.take(POOL_BOUND / 2).is_none());
        assert!(pool.take(POOL_BOUND / 4).is_some());
        assert_eq!(pool.bytes, POOL_BOUND / 3);
    }

    #[test]
    fn more_than_the_host_has_is_an_error() {
        for len in [1 << 46, usize::MAX] {
            assert_eq!(Buffer::zeroed(len).err().unwrap().kind(), ErrorKind::HostMemory);
        }
    }
}
