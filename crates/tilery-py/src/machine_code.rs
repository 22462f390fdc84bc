//! Calls a vertex that Numba has compiled.

#![allow(unsafe_code)]

use pyo3::prelude::*;

/// Takes a pointer to each operand and then to each output, the tile and the shard. It returns 0
/// unless the vertex raised an exception.
type Entry = unsafe extern "C" fn(*const *const u8, i64, i64) -> i32;

pub struct MachineCode {
    entry: Entry,
    /// What its parameters' pointers point to follows the outputs.
    parameters: Vec<usize>,
    /// Keeps the code and the parameters alive.
    _owner: Py<PyAny>,
}

impl MachineCode {
    /// `kernel` is a `tilery._numba.Kernel`.
    pub fn new(kernel: &Bound<'_, PyAny>) -> PyResult<Self> {
        let address: std::num::NonZeroUsize = kernel.getattr("address")?.extract()?;
        Ok(Self {
            // SAFETY: a kernel's address is that of a Numba `cfunc` with the signature of `Entry`.
            entry: unsafe { std::mem::transmute::<usize, Entry>(address.get()) },
            parameters: kernel.getattr("parameter_addresses")?.extract()?,
            _owner: kernel.clone().unbind(),
        })
    }

    /// Says whether the vertex finished. The shards must have the types that it was compiled for.
    pub fn run<'a>(
        &self,
        inputs: &[&[u8]],
        outputs: impl Iterator<Item = &'a mut [u8]>,
        [tile, shard]: [usize; 2],
    ) -> bool {
        let pointers = (inputs.iter().map(|input| input.as_ptr()))
            .chain(outputs.map(|output| output.as_mut_ptr().cast_const()))
            .chain(self.parameters.iter().map(|&address| address as *const u8));
        let pointers: Vec<_> = pointers.collect();
        // SAFETY: the code sees each pointer as an array of its shard's type, checks every index,
        // and can't write to the inputs. It takes no lock, and lets no exception out.
        unsafe { (self.entry)(pointers.as_ptr(), tile as i64, shard as i64) == 0 }
    }
}
