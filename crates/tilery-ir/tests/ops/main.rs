//! The op table: names and parameters, shape rules, cycles, tolerances and the generated manual.

mod constructors;
mod cycles;
mod manual;
mod names;
mod rules;
mod tolerances;

use tilery_ir::op::Op;
use tilery_ir::{Param, Params};
use tilery_tensor::{Result, TensorType};

/// Reads types written as `f32[2,3] i32[]`.
fn types(text: &str) -> Vec<TensorType> {
    let parse = |word: &str| {
        let (dtype, shape) = word.trim_end_matches(']').split_once('[').unwrap();
        let shape: Vec<usize> = shape.split_terminator(',').map(|n| n.parse().unwrap()).collect();
        TensorType::new(dtype.parse().unwrap(), shape).unwrap()
    };
    text.split_whitespace().map(parse).collect()
}

/// Reads an op written as `pad padding_config=((1,2,0))`, in which `(1)` is a list.
fn op(text: &str) -> Result<Op> {
    let mut words = text.split_whitespace();
    let name = words.next().unwrap();
    let params: Params = (words.map(|word| word.split_once('=').unwrap()))
        .map(|(name, mut value)| (name.to_owned(), param(&mut value)))
        .collect();
    Op::from_name(name, &params)
}

fn param(text: &mut &str) -> Param {
    if let Some(rest) = text.strip_prefix('(') {
        *text = rest;
        let mut items = Vec::new();
        while !text.starts_with(')') {
            items.push(param(text));
            *text = text.trim_start_matches(',');
        }
        *text = &text[1..];
        return Param::List(items);
    }
    let word;
    (word, *text) = text.split_at(text.find([',', ')']).unwrap_or(text.len()));
    match (word, word.parse::<i128>(), word.parse::<f64>()) {
        ("none", ..) => Param::None,
        (_, Ok(integer), _) => Param::Number(tilery_tensor::Number::Int(integer)),
        (.., Ok(float)) => float.into(),
        _ => Param::Text(word.to_owned()),
    }
}
