//! The vertices of scatter-reduce, by name.

use std::collections::HashMap;

use tilery_ir::{Code, Graph, IntoMapping, Mapping, NodeKind, Param, VertexCall};
use tilery_tensor::{Result, ensure};

use super::ScatterReduction;
use super::address::{Address, IndexShape};
use super::vertices::{Gradients, Pass, Vertices};
use crate::SavedVertex;

const ADDRESS: &str = "scatter.address";
/// The steps that make a shard of summaries, and those that only read one.
const MAKERS: [&str; 4] = ["start", "fold", "merge", "include"];
const READERS: [&str; 3] = ["finish", "source_gradient", "initial_gradient"];

pub(crate) fn is_vertex(name: &str) -> bool {
    name == ADDRESS || fold_and_step(name).is_some()
}

/// The parts of a name such as `scatter.sum.merge`.
fn fold_and_step(name: &str) -> Option<(&str, &str)> {
    let (fold, step) = name.strip_prefix("scatter.")?.split_once('.')?;
    reduction(fold).and((MAKERS.contains(&step) || READERS.contains(&step)).then_some((fold, step)))
}

fn reduction(fold: &str) -> Option<ScatterReduction> {
    Some(match fold {
        "sum" => ScatterReduction::Sum,
        "mean" => ScatterReduction::Mean,
        "mul" | "factors" => ScatterReduction::Mul,
        "max" | "tied_max" => ScatterReduction::Max,
        "min" | "tied_min" => ScatterReduction::Min,
        "none" => ScatterReduction::None,
        _ => return None,
    })
}

pub(crate) fn vertex(saved: &SavedVertex) -> Option<Mapping> {
    if saved.name == ADDRESS {
        return address(saved).map(IntoMapping::into_mapping);
    }
    let (fold, step) = fold_and_step(saved.name)?;
    let &Param::DType(dtype) = saved.params.get("dtype")? else { return None };
    let reduction = reduction(fold)?;
    let (forward, gradients) = (Vertices::new(reduction, dtype), Gradients::new(reduction, dtype));
    let is_backward = dtype.is_float() && matches!(fold, "factors" | "tied_max" | "tied_min");
    let vertices = if is_backward { gradients.summaries()? } else { &forward };
    if !suits(step, vertices.words, saved) {
        return None;
    }
    let pass = || {
        let (row_blocks, lanes) = (saved.divisor("row_blocks")?, saved.divisor("lanes")?);
        let pass = Pass { first_row: saved.count("first_row")?, row_blocks, lanes };
        saved.shards().is_multiple_of(row_blocks * lanes).then_some(pass)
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

/// Whether the operands' shapes suit a step whose summaries have `words`.
fn suits(step: &str, words: usize, saved: &SavedVertex) -> bool {
    let size = |shape: &[usize]| shape.iter().product::<usize>();
    let summarises = |summaries: &[usize], slots: &[usize]| {
        summaries.last() == Some(&words) && size(summaries) == size(slots) * words
    };
    match (step, &saved.shapes()[..]) {
        ("start", []) => true,
        ("fold", &[&[_, columns, each], &[rows, batch], source]) => {
            each == words && source == [rows, batch, columns]
        }
        ("merge", &[&[_, _, _, each]]) | ("finish", &[&[_, _, each]]) => each == words,
        ("include", &[summaries, initial]) => summarises(summaries, initial),
        ("source_gradient", &[&[_, _], grad]) => grad.last().copied() == saved.count("columns"),
        ("source_gradient", &[summaries, addresses, &[rows, batch, columns], grad]) => {
            summarises(summaries, grad)
                && addresses == [rows, batch]
                && grad.last() == Some(&columns)
        }
        ("initial_gradient", &[summaries, initial, grad]) => {
            summarises(summaries, initial) && initial == grad
        }
        _ => false,
    }
}

fn address(saved: &SavedVertex) -> Option<Address> {
    let [&[_, width]] = saved.shapes()[..] else { return None };
    let slots = saved.count("slots").filter(|slots| slots.checked_mul(width).is_some())?;
    Some(Address {
        index: IndexShape { shape: saved.counts("shape")?, along: saved.count("along")? },
        slots,
        skips: *saved.params.get("skips")? == true.into(),
        rows: saved.count("first_row")?..saved.count("end_row")?,
        batch: saved.count("batch")?,
        batch_blocks: saved.divisor("batch_blocks")?,
    })
}

/// Fails if a step of one reduction reads the summaries of another, whose shapes may well agree.
pub fn check_vertex_order(graph: &Graph) -> Result<()> {
    fn format(call: &VertexCall) -> Option<(&str, &Param)> {
        Some((fold_and_step(&call.name)?.0, call.params.get("dtype")?))
    }
    let mut makers = HashMap::<_, &VertexCall>::new();
    for node in &graph.nodes {
        let earlier = node.operands.first().and_then(|operand| makers.get(operand)).copied();
        let maker = match &node.kind {
            NodeKind::View(_) | NodeKind::Exchange(_) => earlier,
            NodeKind::Map(map)
                if let Code::Vertex(call) = &map.code
                    && let Some((_, step)) = fold_and_step(&call.name) =>
            {
                if let Some(earlier) = earlier {
                    ensure!(
                        format(earlier) == format(call),
                        File,
                        "{call:?} reads the summaries of {earlier:?}"
                    );
                }
                MAKERS.contains(&step).then_some(&**call)
            }
            _ => None,
        };
        makers.extend(node.results.first().copied().zip(maker));
    }
    Ok(())
}
