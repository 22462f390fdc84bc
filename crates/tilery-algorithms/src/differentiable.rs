//! Gives an algorithm on global arrays a rule for its derivative.

use tilery_global::GlobalArray;
use tilery_runtime::{Value, with_pullback};
use tilery_tensor::Result;

/// For each array, the gradient of the loss to it. `None` stands for zeros.
pub(crate) type Cotangents = Vec<Option<GlobalArray>>;

/// Runs `work`. `pullback` is given the operands, the results and their cotangents.
pub(crate) fn differentiable<const N: usize>(
    operation: &str,
    operands: &[&GlobalArray],
    work: impl FnOnce(&[GlobalArray]) -> Result<[GlobalArray; N]>,
    pullback: impl Fn(&[GlobalArray], &[GlobalArray], Cotangents) -> Result<Cotangents>
    + Send
    + Sync
    + 'static,
) -> Result<[GlobalArray; N]> {
    let results = with_pullback(
        operation,
        operands.iter().map(|it| it.as_value().clone()).collect(),
        |operands| Ok(work(&arrays(&operands))?.map(GlobalArray::into_value).into()),
        move |operands, results, cotangents| {
            let cotangents = cotangents.into_iter().map(|it| it.map(GlobalArray::of)).collect();
            let pulled = pullback(&arrays(operands), &arrays(results), cotangents)?;
            Ok(pulled.into_iter().map(|it| it.map(GlobalArray::into_value)).collect())
        },
    )?;
    Ok(std::array::from_fn(|position| GlobalArray::of(results[position].clone())))
}

fn arrays(values: &[Value]) -> Vec<GlobalArray> {
    values.iter().cloned().map(GlobalArray::of).collect()
}
