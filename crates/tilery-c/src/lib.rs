//! Runs saved programs from C. `include/tilery.h` is the interface, and says what each pointer must
//! be.

#![allow(unsafe_code, reason = "C calls it with raw pointers")]
#![allow(clippy::missing_safety_doc, reason = "the header has each function's contract")]

mod boundary;
mod vertex;

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr;
use std::sync::{Mutex, PoisonError};

use boundary::{Status, guarded, items, null, text};
use tilery_programs::{Loader, Port, Portable};
use tilery_tensor::{Result, Tensor, ensure};
use vertex::Supplied;

/// `tilery_program`.
pub struct Program {
    /// The lock keeps one run's cost apart from another's.
    portable: Mutex<Portable>,
    inputs: Vec<Description>,
    outputs: Vec<Description>,
    /// What the descriptions point at.
    _owned: Vec<(CString, CString, Vec<usize>)>,
}

/// `tilery_tensor`.
#[repr(C)]
pub struct Description {
    name: *const c_char,
    dtype: *const c_char,
    rank: usize,
    shape: *const usize,
    bytes: usize,
}

/// `tilery_cost`.
#[repr(C)]
pub struct Cost {
    cycles: u64,
    device_cycles: u64,
    exchange_bytes: u64,
    peak_tile_bytes: u64,
}

impl Program {
    fn new(portable: Portable) -> Self {
        let mut owned = Vec::new();
        let mut describe = |port: &Port| {
            let ty = port.ty();
            let [name, dtype] = [&*port.name, ty.dtype().numpy_name()].map(boundary::c_string);
            let shape = ty.shape().to_vec();
            let description = Description {
                name: name.as_ptr(),
                dtype: dtype.as_ptr(),
                rank: shape.len(),
                shape: shape.as_ptr(),
                bytes: ty.nbytes(),
            };
            owned.push((name, dtype, shape));
            description
        };
        let inputs = portable.inputs.iter().map(&mut describe).collect();
        let outputs = portable.outputs.iter().map(&mut describe).collect();
        Self { portable: Mutex::new(portable), inputs, outputs, _owned: owned }
    }
}

unsafe fn load(
    vertices: *const Supplied,
    count: usize,
    program: *mut *mut Program,
    read: impl FnOnce(Loader) -> Result<Portable>,
) -> Status {
    guarded(|| {
        // SAFETY: the caller gives null or a place for a pointer, and `count` vertices.
        unsafe {
            ensure!(!program.is_null(), Argument, "the place for the program is null");
            program.write(ptr::null_mut());
            let mut vertices = items(vertices, count, "vertices")?.iter();
            let loader = vertices.try_fold(Loader::new(), |loader, it| it.add_to(loader))?;
            program.write(Box::into_raw(Box::new(Program::new(read(loader)?))));
        }
        Ok(())
    })
}

/// Loads a `.tilery` file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_load_file(
    path: *const c_char,
    vertices: *const Supplied,
    vertex_count: usize,
    program: *mut *mut Program,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        load(vertices, vertex_count, program, |it| {
            it.load_portable(Path::new(text(path, "the path")?))
        })
    }
}

/// Loads the bytes of one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_load_bytes(
    bytes: *const c_void,
    length: usize,
    vertices: *const Supplied,
    vertex_count: usize,
    program: *mut *mut Program,
) -> Status {
    // SAFETY: the header's contract.
    unsafe {
        load(vertices, vertex_count, program, |it| {
            it.load_bytes(items(bytes.cast(), length, "bytes")?)
        })
    }
}

/// Frees a program and its device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_free(program: *mut Program) {
    if !program.is_null() {
        guarded(|| {
            // SAFETY: it came from `load`, and the caller is done with it.
            drop(unsafe { Box::from_raw(program) });
            Ok(())
        });
    }
}

unsafe fn describe(
    program: *const Program,
    side: fn(&Program) -> &[Description],
    tensors: *mut *const Description,
    count: *mut usize,
) -> Status {
    guarded(|| {
        ensure!(!tensors.is_null() && !count.is_null(), Argument, "a place for the result is null");
        // SAFETY: each pointer is null or valid.
        unsafe {
            let found = side(program.as_ref().ok_or_else(|| null("the program"))?);
            tensors.write(found.as_ptr());
            count.write(found.len());
        }
        Ok(())
    })
}

/// Describes the inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_inputs(
    program: *const Program,
    tensors: *mut *const Description,
    count: *mut usize,
) -> Status {
    // SAFETY: the header's contract.
    unsafe { describe(program, |it| &it.inputs, tensors, count) }
}

/// Describes the outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_outputs(
    program: *const Program,
    tensors: *mut *const Description,
    count: *mut usize,
) -> Status {
    // SAFETY: the header's contract.
    unsafe { describe(program, |it| &it.outputs, tensors, count) }
}

/// Runs a program on the caller's buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tilery_run(
    program: *const Program,
    inputs: *const *const c_void,
    input_count: usize,
    outputs: *const *mut c_void,
    output_count: usize,
    cost: *mut Cost,
) -> Status {
    guarded(|| {
        // SAFETY: it is null or came from `load`.
        let program = unsafe { program.as_ref() }.ok_or_else(|| null("the program"))?;
        let counts = (program.inputs.len(), program.outputs.len());
        ensure!(
            (input_count, output_count) == counts,
            Argument,
            "got {input_count} inputs and {output_count} outputs, but the program has {} and {}",
            counts.0,
            counts.1
        );
        // SAFETY: each list has its count of pointers.
        let (inputs, outputs) = unsafe {
            (items(inputs, input_count, "inputs")?, items(outputs, output_count, "outputs")?)
        };
        if outputs.iter().zip(&program.outputs).any(|(buffer, it)| buffer.is_null() && it.bytes > 0)
        {
            return Err(null("an output"));
        }
        let portable = program.portable.lock().unwrap_or_else(PoisonError::into_inner);
        let data = portable.inputs.iter().zip(inputs).map(|(port, &buffer)| {
            // SAFETY: each buffer has the bytes of its tensor.
            Tensor::from_bytes(port.ty().clone(), unsafe {
                items(buffer.cast(), port.ty().nbytes(), "an input")
            }?)
        });
        let data = data.collect::<Result<Vec<_>>>()?;
        let recording = (!cost.is_null()).then(|| portable.device().record());
        let results = portable.run(&data)?;
        for (bytes, &buffer) in
            results.iter().map(Tensor::as_bytes).zip(outputs).filter(|it| !it.0.is_empty())
        {
            // SAFETY: the buffer has room for its tensor, and is not one of ours.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), buffer.cast(), bytes.len()) };
        }
        if let Some(profile) = recording.map(|it| it.profile()) {
            let found = Cost {
                cycles: profile.cycles(),
                device_cycles: profile.device_cycles(),
                exchange_bytes: profile.exchange_bytes(),
                peak_tile_bytes: profile.fullest_tile().1,
            };
            // SAFETY: it isn't null, so it is a place for a cost.
            unsafe { cost.write(found) };
        }
        Ok(())
    })
}
