//! The derivative of a branch is a branch on the same predicate.

use tilery_ir::Cond;
use tilery_runtime::{Call, Cotangents, Pullback, Value};
use tilery_tensor::Result;

use super::cotangent::{conformed, filled};
use super::passes::{Passes, StoringPasses, Wanted};
use super::tape::Pending;
use super::{chosen, in_places};

struct Side {
    passes: StoringPasses,
    inputs: Vec<Value>,
    wanted: Vec<bool>,
}

/// Both sides must give the same types, so each gives zeros for what the other stores.
pub(super) fn forward(pending: Pending, cond: &Cond) -> Result<(Vec<Value>, Pullback)> {
    let Pending { call, operands, wanted, seeded, .. } = pending;
    let side = |at: usize| {
        let (graph, wanted) =
            ([&cond.on_true, &cond.on_false][at], cond.split(&wanted)[at].to_vec());
        let flags = Wanted { inputs: wanted.clone(), outputs: seeded.clone(), totals: Vec::new() };
        let passes =
            StoringPasses::new(Passes::new(call, graph, &flags)?, seeded.len(), &[], |_| false);
        Result::Ok(Side { passes, inputs: cond.split(&operands)[at].into(), wanted })
    };
    let (sides, predicate) = ([side(0)?, side(1)?], operands[0].clone());
    let mut results = call.cond(&predicate, &mut |taken| {
        let [own, other] = own_and_other(&sides, taken);
        let [outputs, stored] = own.passes.forward(call.device(), &own.inputs)?;
        let blanks =
            other.passes.stored.iter().map(|&id| filled(call, &other.passes.graph()[id], 0));
        Ok([outputs, in_order(stored, blanks.collect::<Result<_>>()?, taken)].concat())
    })?;
    let mut stored = results.split_off(seeded.len());
    let stored = [stored.drain(..sides[0].passes.stored.len()).collect(), stored];

    let types: Vec<_> = results.iter().map(|it| it.ty().clone()).collect();
    let pullback = move |call: &Call, cotangents: Cotangents| {
        let pairs: Vec<_> = cotangents.into_iter().zip(types).collect();
        let given = chosen(&pairs, &seeded).map(|(it, ty)| conformed(call, it.clone(), ty));
        let given = given.collect::<Result<Vec<_>>>()?;
        let pulled = call.cond(&predicate, &mut |taken| {
            let ([own, other], [stored, _]) =
                (own_and_other(&sides, taken), own_and_other(&stored, taken));
            let inputs = own.inputs.iter().cloned().map(Some).collect();
            let pulled =
                own.passes.backward(call.device(), inputs, Vec::clone(stored), given.clone())?;
            let zeros =
                chosen(&other.inputs, &other.wanted).map(|it| conformed(call, None, it.ty()));
            Ok(in_order(pulled, zeros.collect::<Result<_>>()?, taken))
        })?;
        Ok(in_places(&mut pulled.into_iter(), &wanted))
    };
    Ok((results, Box::new(pullback)))
}

fn own_and_other<T>([on_true, on_false]: &[T; 2], taken: bool) -> [&T; 2] {
    if taken { [on_true, on_false] } else { [on_false, on_true] }
}

/// Those of the true side first.
fn in_order(own: Vec<Value>, other: Vec<Value>, taken: bool) -> Vec<Value> {
    if taken { [own, other] } else { [other, own] }.concat()
}
