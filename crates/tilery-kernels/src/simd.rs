//! Run-time choice of vector instructions.
//!
//! Kernels are plain loops, compiled once for each level. They fuse a multiply and an add only by
//! calling `mul_add`, and fix their own order of summation, so every level gives the same bits.

use pulp::Arch;

/// A set of vector instructions that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel(pub(crate) Arch);

impl SimdLevel {
    /// The widest level.
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every level, from the portable one to the widest.
    pub fn available() -> Vec<Self> {
        let levels = [
            Some(Arch::Scalar),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Arch::V3),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Arch::V4),
            #[cfg(not(target_arch = "x86_64"))]
            Some(Arch::new()),
        ];
        levels.into_iter().flatten().map(Self).collect()
    }

    /// Runs `body` with this level's instructions. Only what is inlined into it gets them.
    #[inline(always)]
    pub fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.dispatch(body)
    }
}
