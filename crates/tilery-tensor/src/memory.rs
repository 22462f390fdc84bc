//! Asking whether the host has memory, before an allocation that would abort or be killed.
//!
//! There are two ways to lack it. Under `ulimit -v` the allocator refuses. A system that
//! overcommits, or a cgroup, grants the request and kills the process when the pages are used.

use std::sync::atomic::{AtomicUsize, Ordering};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::buffer::empty_pool;
use crate::{Error, Result, error};

/// Smaller requests are left to the allocator.
const COUNTED_FROM: usize = 64 << 10;
/// Asking the system what is free takes a fraction of a millisecond, so smaller requests share
/// one answer.
const ALWAYS_ASKED_FROM: usize = 64 << 20;

/// The bytes that may be granted before the system is asked again.
static ALLOWANCE: AtomicUsize = AtomicUsize::new(16 << 20);

/// Fails if the host can't give `bytes` more, which code that can't fail is about to allocate.
pub fn check_host_memory(bytes: usize) -> Result<()> {
    if bytes >= COUNTED_FROM {
        // The compiler would remove an allocation that nothing uses.
        std::hint::black_box(try_with_capacity::<u8>(bytes)?);
    }
    Ok(())
}

/// An empty vector with room for `len` items. Fails if the host can't hold them.
pub fn try_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    allocate(len.saturating_mul(size_of::<T>()), || {
        let mut items = Vec::new();
        items.try_reserve_exact(len).ok().map(|()| items)
    })
}

/// Lets `request` take `bytes` if they are free, giving up the spare buffers if need be.
pub(crate) fn allocate<T>(bytes: usize, request: impl Fn() -> Option<T>) -> Result<T> {
    let attempt = || {
        check_free(bytes)?;
        request().ok_or_else(|| out_of_host_memory(bytes, "the system refused them"))
    };
    attempt().or_else(|error| if empty_pool() { attempt() } else { Err(error) })
}

fn check_free(bytes: usize) -> Result<()> {
    let spend = |left: usize| left.checked_sub(bytes).filter(|_| bytes < ALWAYS_ASKED_FROM);
    if bytes < COUNTED_FROM
        || !sysinfo::IS_SUPPORTED_SYSTEM
        || ALLOWANCE.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend).is_ok()
    {
        return Ok(());
    }
    let free = free_bytes() as usize;
    // Others use memory meanwhile, so only a part of what is left is counted on.
    ALLOWANCE.store(free.saturating_sub(bytes) / 4, Ordering::Relaxed);
    if bytes > free {
        return Err(out_of_host_memory(bytes, &format!("only {free} are free")));
    }
    Ok(())
}

fn free_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let own_cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
        let (only, nothing) = (ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing());
        keeping_file_limit(|| {
            system.refresh_processes_specifics(only, false, nothing.without_tasks());
        });
        system.process(pid)?.cgroup_limits()
    });
    // A container may show its cgroup at the root, rather than at the process's path.
    let cgroups = [own_cgroup, system.cgroup_limits()].into_iter().flatten();
    // Their `free_memory` counts cached files as used, though those make way.
    let room = cgroups.map(|limits| limits.total_memory.saturating_sub(limits.rss));
    room.fold(system.available_memory(), u64::min)
}

/// On Linux, `sysinfo` raises the limit on open files when it first looks at a process.
fn keeping_file_limit(work: impl FnOnce()) {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        work();
        if getrlimit(Resource::Nofile).current > limit.current {
            let _higher_is_harmless = setrlimit(Resource::Nofile, limit);
        }
    }
    #[cfg(not(target_os = "linux"))]
    work();
}

fn out_of_host_memory(bytes: usize, reason: &str) -> Error {
    error!(HostMemory, "this needs {bytes} bytes of host memory, and {reason}";
        "use smaller arrays; a compiled program can be estimated without any data")
}
