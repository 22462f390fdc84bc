//! Einstein summation, two operands at a time.

use std::collections::BTreeMap;

use tilery_runtime::library;
use tilery_tensor::{Result, ensure, error};

use super::product::{Labelled, check_dtypes};
use crate::GlobalArray;
use crate::lower::accumulator;

/// The most operands of one `einsum`.
const MAX_OPERANDS: usize = 64;

/// Letters are labelled by their codes. The axes of an ellipsis count down from this, to the last.
const ELLIPSIS: usize = 128;

/// NumPy's `einsum`, such as `einsum("bij,jk->bik", [&a, &b])`, with ellipses and diagonals.
///
/// Each step multiplies the two operands that give the smallest result. Fails if the subscripts are
/// malformed or don't suit the operands, or if those differ in dtype.
#[track_caller]
pub fn einsum<'a>(
    subscripts: &str,
    operands: impl IntoIterator<Item = &'a GlobalArray>,
) -> Result<GlobalArray> {
    library("einsum", || {
        let operands: Vec<_> = operands.into_iter().collect();
        let (inputs, output) = parse(subscripts, &operands)?;
        let lens = lengths(&inputs, &operands)?;
        let dtype = operands[0].dtype();
        let is_private = |label: &usize| {
            !output.contains(label) && inputs.iter().filter(|it| it.contains(label)).count() == 1
        };
        // Halves are rounded once, so a result of several steps is worked out in `f32`.
        let takes_steps = inputs.len() > 2 || (inputs.len() == 2 && lens.keys().any(is_private));
        let terms = operands.iter().zip(&inputs).map(|(array, labels)| {
            check_dtypes(operands[0], array)?;
            let array = &array.converted(if takes_steps { accumulator(dtype) } else { dtype })?;
            let axes = labels.iter().zip(array.shape());
            Labelled::new(array, axes.map(|(label, len)| (lens[label] == *len).then_some(*label)))
        });
        let mut terms = terms.collect::<Result<Vec<_>>>()?;

        while terms.len() > 1 {
            let wanted = |pair: [usize; 2]| {
                let others = terms.iter().enumerate().filter(|(at, _)| !pair.contains(at));
                output
                    .iter()
                    .chain(others.flat_map(|(_, it)| &it.labels))
                    .copied()
                    .collect::<Vec<_>>()
            };
            let size = |&pair: &[usize; 2]| {
                let wanted = wanted(pair);
                let stays = |label| {
                    wanted.contains(label)
                        && pair.iter().any(|&it| terms[it].labels.contains(label))
                };
                lens.iter()
                    .filter(|(label, _)| stays(label))
                    .map(|(_, &len)| len)
                    .fold(1, usize::saturating_mul)
            };
            let pairs =
                (1..terms.len()).flat_map(|second| (0..second).map(move |first| [first, second]));
            let pair = pairs.min_by_key(size).expect("there are two terms");
            let wanted = wanted(pair);
            let (rhs, lhs) = (terms.remove(pair[1]), terms.remove(pair[0]));
            let lhs = lhs.summed(|label| wanted.contains(label) || rhs.labels.contains(label))?;
            let rhs = rhs.summed(|label| wanted.contains(label) || lhs.labels.contains(label))?;
            terms.insert(pair[0], lhs.contract(&rhs, &wanted)?);
        }
        let mut result = terms.remove(0).summed(|label| output.contains(label))?;
        result.array = result.array.converted(dtype)?;
        result.arranged(&output)
    })
}

/// The labels of each operand's axes, and those of the result's.
fn parse(subscripts: &str, operands: &[&GlobalArray]) -> Result<(Vec<Vec<usize>>, Vec<usize>)> {
    let text = subscripts.replace(' ', "");
    let (inputs, output) =
        text.split_once("->").map_or((&*text, None), |(it, out)| (it, Some(out)));
    let terms: Vec<_> = inputs.split(',').collect();
    ensure!(operands.len() <= MAX_OPERANDS, Limit,
        "there are {} operands, and the limit is {MAX_OPERANDS}", operands.len();
        "multiply some of them first");
    ensure!(terms.len() == operands.len(), Argument,
        "{subscripts:?} has subscripts for {} operands, but there are {}",
        terms.len(), operands.len();
        "separate the operands' subscripts with commas");

    let (mut inputs, mut widest) = (Vec::new(), 0);
    for (term, array) in terms.into_iter().zip(operands) {
        let unnamed = array.ndim().saturating_sub(term.replace("...", "").len());
        let labels = labels(term, unnamed)?;
        ensure!(labels.len() == array.ndim(), Shape,
            "the subscripts {term:?} don't suit {}", array.aval();
            "give one letter for each axis, or stand for some with \"...\"");
        inputs.push(labels);
        widest = widest.max(unnamed);
    }
    let all = inputs.concat();
    let count = |list: &[usize], label: usize| list.iter().filter(|&&it| it == label).count();
    let output = match output {
        Some(term) => labels(term, widest)?,
        None => labels("...", widest)?
            .into_iter()
            .chain((0..ELLIPSIS).filter(|&it| count(&all, it) == 1))
            .collect(),
    };
    ensure!(output.iter().all(|&it| count(&output, it) == 1 && all.contains(&it)), Argument,
        "the result of {subscripts:?} repeats a letter, or has one that no operand has";
        "name each of the result's axes once");
    ensure!(widest == 0 || output.contains(&ELLIPSIS), Argument,
        "the result of {subscripts:?} leaves out the axes that \"...\" stands for";
        "give it an ellipsis too");
    Ok((inputs, output))
}

fn labels(term: &str, unnamed: usize) -> Result<Vec<usize>> {
    let (before, unnamed, after) =
        term.split_once("...").map_or((term, 0, ""), |(a, b)| (a, unnamed, b));
    let letter = |it: char| match it.is_ascii_alphabetic() {
        true => Ok(it as usize),
        false => Err(error!(Argument, "the subscripts {term:?} hold {it:?}";
            "use letters, and at most one \"...\" for each operand")),
    };
    let ellipsis = (ELLIPSIS..ELLIPSIS + unnamed).rev().map(Ok);
    before.chars().map(letter).chain(ellipsis).chain(after.chars().map(letter)).collect()
}

/// The length of each label. Between operands, a length of 1 stretches.
fn lengths(inputs: &[Vec<usize>], operands: &[&GlobalArray]) -> Result<BTreeMap<usize, usize>> {
    let mut lens = BTreeMap::new();
    for (position, (labels, array)) in inputs.iter().zip(operands).enumerate() {
        let mut own = BTreeMap::new();
        for (axis, (&label, &len)) in labels.iter().zip(array.shape()).enumerate() {
            let known = lens.entry(label).or_insert(len);
            let stretches = *known == len || *known == 1 || len == 1;
            ensure!(*own.entry(label).or_insert(len) == len && stretches, Shape,
                "axis {axis} of operand {position}, {}, shares a subscript with one of length {known}",
                array.aval();
                "axes with one subscript must have one length");
            *known = if len == 1 { *known } else { len };
        }
    }
    Ok(lens)
}
