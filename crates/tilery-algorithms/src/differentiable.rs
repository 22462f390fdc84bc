//! Gives an algorithm on global arrays a rule for its derivative.

use std::sync::{Arc, OnceLock};

use tilery_global::{ComplexArray, GlobalArray};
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

/// Like [`differentiable`], for arrays that may be complex. A cotangent's parts are those of the
/// array's parts.
pub(crate) fn differentiable_parts(
    operation: &str,
    operands: &[&ComplexArray],
    work: impl FnOnce(&[ComplexArray]) -> Result<Vec<ComplexArray>>,
    pullback: impl Fn(
        &[ComplexArray],
        &[ComplexArray],
        &[Option<ComplexArray>],
    ) -> Result<Vec<ComplexArray>>
    + Send
    + Sync
    + 'static,
) -> Result<Vec<ComplexArray>> {
    let taken: Arc<[usize]> = operands.iter().map(|it| it.parts().len()).collect();
    let given = Arc::new(OnceLock::<Vec<usize>>::new());
    let values = |array: &ComplexArray| array.parts().into_iter().map(GlobalArray::into_value);
    let (own_taken, own_given) = (taken.clone(), given.clone());
    let results = with_pullback(
        operation,
        operands.iter().copied().flat_map(values).collect(),
        |operands| {
            let results = work(&paired(&operands, &taken)?)?;
            given.get_or_init(|| results.iter().map(|it| it.parts().len()).collect());
            Ok(results.iter().flat_map(values).collect())
        },
        move |operands, results, cotangents| {
            let results = paired(results, own_given.wait())?;
            let mut cotangents = cotangents.into_iter();
            let gathered = results.iter().map(|result| {
                let own: Vec<_> = cotangents.by_ref().take(result.parts().len()).collect();
                let zeros =
                    || GlobalArray::full(result.device(), result.shape(), 0, result.real().dtype());
                let part =
                    |it: &Option<Value>| it.clone().map(GlobalArray::of).map_or_else(zeros, Ok);
                let whole = || ComplexArray::of(part(&own[0])?, own.get(1).map(part).transpose()?);
                own.iter().any(Option::is_some).then(whole).transpose()
            });
            let gathered = gathered.collect::<Result<Vec<_>>>()?;
            let pulled = pullback(&paired(operands, &own_taken)?, &results, &gathered)?;
            let parts = pulled
                .iter()
                .zip(&*own_taken)
                .flat_map(|(it, &count)| values(it).map(Some).chain([None]).take(count));
            Ok(parts.collect())
        },
    )?;
    paired(&results, given.wait())
}

fn paired(mut values: &[Value], counts: &[usize]) -> Result<Vec<ComplexArray>> {
    let each = counts.iter().map(|&count| {
        let mut parts = arrays(values.split_off(..count).expect("each array has its parts"));
        ComplexArray::of(parts.remove(0), parts.pop())
    });
    each.collect()
}

fn arrays(values: &[Value]) -> Vec<GlobalArray> {
    values.iter().cloned().map(GlobalArray::of).collect()
}
