//! The vertices of scatter-reduce, by name.

use tilery_ir::{IntoMapping, Mapping, Param};

use super::ScatterReduction;
use super::address::{Address, IndexShape};
use super::vertices::{Gradients, Pass, Vertices};
use crate::SavedVertex;

/// `name` is what follows `scatter.`.
pub(crate) fn vertex(name: &str, saved: &SavedVertex) -> Option<Mapping> {
    if name == "address" {
        return address(saved).map(IntoMapping::into_mapping);
    }
    let (fold, step) = name.split_once('.')?;
    let &Param::DType(dtype) = saved.params.get("dtype")? else { return None };
    let reduction = match fold {
        "sum" => ScatterReduction::Sum,
        "mean" => ScatterReduction::Mean,
        "mul" | "factors" => ScatterReduction::Mul,
        "max" | "tied_max" => ScatterReduction::Max,
        "min" | "tied_min" => ScatterReduction::Min,
        "none" => ScatterReduction::None,
        _ => return None,
    };
    let (forward, gradients) = (Vertices::new(reduction, dtype), Gradients::new(reduction, dtype));
    let is_backward = dtype.is_float() && matches!(fold, "factors" | "tied_max" | "tied_min");
    let vertices = if is_backward { gradients.summaries()? } else { &forward };
    let pass = || {
        let (row_blocks, lanes) = (saved.divisor("row_blocks")?, saved.divisor("lanes")?);
        Some(Pass { first_row: saved.count("first_row")?, row_blocks, lanes })
    };
    let vertex = match (step, &gradients) {
        ("start", _) => (vertices.start)([saved.count("cells")?, saved.count("columns")?]),
        ("fold", _) => (vertices.fold)(pass()?),
        ("merge", _) => (vertices.merge)(),
        ("include", _) => (vertices.include)(),
        ("finish", _) => (vertices.finish)(),
        ("source_gradient", Gradients::Copied(copy)) => copy(pass()?, saved.count("columns")?),
        ("source_gradient", Gradients::Weighted { of_source, .. }) => of_source(pass()?),
        ("initial_gradient", Gradients::Weighted { of_initial, .. }) => of_initial(),
        _ => return None,
    };
    Some(vertex.into_mapping())
}

fn address(saved: &SavedVertex) -> Option<Address> {
    Some(Address {
        index: IndexShape { shape: saved.counts("shape")?, along: saved.count("along")? },
        slots: saved.count("slots")?,
        skips: *saved.params.get("skips")? == true.into(),
        rows: saved.count("first_row")?..saved.count("end_row")?,
        batch: saved.count("batch")?,
        batch_blocks: saved.divisor("batch_blocks")?,
    })
}
