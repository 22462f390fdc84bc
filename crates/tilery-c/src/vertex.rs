//! Vertices whose code is a C function. Their results have the types that the file gives them.

use std::ffi::{c_char, c_int, c_void};

use tilery_ir::{Params, Shard, Signature, Vertex};
use tilery_programs::Loader;
use tilery_tensor::{Result, TensorType, ensure};

use crate::boundary::{null, text};

type Function = unsafe extern "C" fn(*const Buffers, *mut c_void) -> c_int;

/// `tilery_vertex`.
#[repr(C)]
pub struct Supplied {
    name: *const c_char,
    run: Option<Function>,
    context: *mut c_void,
    cycles: u64,
}

/// `tilery_shard`.
#[repr(C)]
struct Buffers {
    tile: usize,
    input_count: usize,
    inputs: *const *const u8,
    input_bytes: *const usize,
    output_count: usize,
    outputs: *const *mut u8,
    output_bytes: *const usize,
}

#[derive(Clone, Copy)]
struct Code(Function, *mut c_void);

// SAFETY: the header says that the function is called with its context on any threads.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

#[derive(Clone)]
struct Foreign {
    name: String,
    params: Params,
    outputs: Vec<TensorType>,
    cycles: u64,
    code: Code,
}

impl Supplied {
    /// Its name is null or a C string.
    pub(crate) unsafe fn add_to(&self, loader: Loader) -> Result<Loader> {
        // SAFETY: the caller's promise.
        let name = unsafe { text(self.name, "a vertex's name") }?;
        let (code, cycles) =
            (Code(self.run.ok_or_else(|| null("a vertex's function"))?, self.context), self.cycles);
        Ok(loader.vertex_for_each_use(name, move |saved| {
            let outputs = saved.results.iter().map(|it| it.shard().clone()).collect();
            Ok(Foreign {
                name: saved.name.into(),
                params: saved.params.clone(),
                outputs,
                cycles,
                code,
            })
        }))
    }
}

impl Vertex for Foreign {
    fn name(&self) -> &str {
        &self.name
    }

    fn params(&self) -> Params {
        self.params.clone()
    }

    fn signature(&self, _: &[TensorType]) -> Result<Signature> {
        let signature = self.outputs.iter().cloned().fold(Signature::new(), Signature::output);
        Ok(if self.cycles == 0 { signature } else { signature.cycles(self.cycles) })
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let (inputs, input_bytes): (Vec<_>, Vec<_>) =
            shard.input_bytes().iter().map(|it| (it.as_ptr(), it.len())).unzip();
        let (outputs, output_bytes): (Vec<_>, Vec<_>) =
            shard.output_bytes().map(|it| (it.as_mut_ptr(), it.len())).unzip();
        let buffers = Buffers {
            tile: shard.position().tile,
            input_count: inputs.len(),
            inputs: inputs.as_ptr(),
            input_bytes: input_bytes.as_ptr(),
            output_count: outputs.len(),
            outputs: outputs.as_ptr(),
            output_bytes: output_bytes.as_ptr(),
        };
        // SAFETY: every buffer outlives the call.
        let status = unsafe { (self.code.0)(&buffers, self.code.1) };
        ensure!(status == 0, Vertex, "its C function returned {status}");
        Ok(())
    }
}
