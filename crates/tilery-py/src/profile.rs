//! Profiles.

use pyo3::prelude::*;

#[pyclass(frozen, module = "tilery._native")]
pub struct Recording(pub tilery_runtime::Recording);

#[pymethods]
impl Recording {
    fn profile(&self) -> Profile {
        Profile(self.0.profile())
    }
}

#[pyclass(frozen, eq, module = "tilery._native")]
#[derive(PartialEq)]
pub struct Profile(pub tilery_machine::Profile);

/// The fields of `tilery.OpCost`, in order.
type OpCost<'a> = (&'a str, Option<&'a str>, &'a str, u32, u64, u64, bool, u64, u64, u64);

macro_rules! profile_methods {
    ($($figure:ident: $Type:ty),*) => {
        #[pymethods]
        impl Profile {
            $(
                #[getter]
                fn $figure(&self) -> $Type {
                    self.0.$figure().into()
                }
            )*

            #[getter]
            fn ops(&self) -> Vec<OpCost<'_>> {
                self.0.ops().iter().map(op_cost).collect()
            }
        }
    };
}

profile_methods! {
    cycles: u64, device_cycles: u64, seconds: f64, tile_cycles: Vec<u64>, supersteps: u64,
    exchange_bytes: u64, host_bytes: u64, copied_bytes: u64, peak_bytes: Vec<u64>,
    excess_bytes: u64, assumptions: Vec<String>, summary: String
}

fn op_cost(op: &tilery_machine::OpCost) -> OpCost<'_> {
    let line = op.source_line();
    (
        op.operation(),
        op.scope(),
        line.file(),
        line.line(),
        op.calls,
        op.cycles,
        op.guessed,
        op.exchange_bytes,
        op.host_bytes,
        op.copied_bytes,
    )
}
