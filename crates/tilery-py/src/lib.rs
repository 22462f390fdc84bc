//! `tilery._native`: the runtime's untyped operations, for the Python package to dress.
//!
//! The Python side checks the types of arguments and gives names and docstrings. This side releases
//! the GIL, finds the user's line and translates errors.
//!
//! This crate is internal to Tilery.

mod algorithms;
mod boundary;
mod collectives;
mod command;
mod compare;
mod control;
mod device;
mod files;
mod global;
mod grad;
mod lists;
mod machine_code;
mod map;
mod mesh;
mod movement;
mod onnx;
mod ownership;
mod parallel;
mod portable;
mod profile;
mod program;
mod runner;
mod sparse;
mod stats;
mod tensor;
mod testing;
mod traced;
mod value;
mod vertex;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        algorithms::{Factorisation, Scatter, eigh, factor, matmul_by},
        collectives::Collective,
        command::command,
        compare::{Comparison, Comparisons},
        control::{barrier, clock, cond, fori_loop, scan, while_loop},
        device::{Allocation, Device, Spec, enter_scope, exit_scope},
        files::{load_tensor, load_tensors, save_tensor, save_tensors},
        global::{Global, Numeric, Ufunc, assign},
        grad::{BackwardPass, checkpoint, custom_vjp, stop_gradient, value_and_grad},
        map::{Op, catalog, dtype_params, map},
        mesh::Mesh,
        movement::{
            concatenate, constant_replicated, constant_sharded, exchange, gather, index, pick,
            put_replicated, put_sharded, reshape, squeeze, take,
        },
        onnx::Model,
        portable::Portable,
        profile::{Profile, ProfileDiff, Recording},
        program::Compiled,
        runner::{Job, Runner, close_runners},
        sparse::Pattern,
        stats::Stats,
        tensor::{Tensor, check_size},
        testing::{Checks, check_budget, soak},
        traced::Trace,
        value::{Type, Value},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
