//! Loops and branches whose carries hold values of any kind, plain numbers included.

mod carry;
mod scan;

use carry::Carry;
pub use scan::{Scan, scan};
use tilery_runtime::{Call, Scalar, Supplied, Value};
use tilery_tensor::{DType, Result};

use crate::GlobalArray;

/// What a body, a branch or a caller gives: values and plain numbers.
pub type Leaves = Vec<Supplied>;

/// `fori_loop`. If the lower bound is an array's data, the index is a weak 0-d array.
pub fn fori_loop(
    call: &Call,
    bounds: [Supplied; 2],
    body: &mut dyn FnMut(Value, Vec<Value>) -> Result<Leaves>,
    init: &[Supplied],
) -> Result<Vec<Value>> {
    let [lower, upper] = bounds.map(|bound| scalar(call, bound, DType::I32));
    let bounds = [lower?, upper?];
    Carry::settle(call, |carry| {
        let mut body = |index: Value, values| {
            let index = match index.ty().tiles() {
                Some(_) => GlobalArray::of(index).reshaped(&[])?.with_weakness(true)?.value,
                None => index,
            };
            carry.next(body(index, values)?)
        };
        call.fori_loop(bounds.clone(), &mut body, carry.start(init)?)
    })
}

/// `while_loop`.
pub fn while_loop(
    call: &Call,
    test: &mut dyn FnMut(Vec<Value>) -> Result<Supplied>,
    body: &mut dyn FnMut(Vec<Value>) -> Result<Leaves>,
    init: &[Supplied],
) -> Result<Vec<Value>> {
    Carry::settle(call, |carry| {
        let mut test = |values| scalar(call, test(values)?, DType::Bool);
        call.while_loop(&mut test, &mut |values| carry.next(body(values)?), carry.start(init)?)
    })
}

/// `cond`. The closure is given which branch to run.
pub fn cond(
    call: &Call,
    predicate: Supplied,
    branch: &mut dyn FnMut(bool) -> Result<Leaves>,
) -> Result<Vec<Value>> {
    let predicate = scalar(call, predicate, DType::Bool)?;
    Carry::settle(call, |carry| {
        let mut is_first = true;
        call.cond(&predicate, &mut |taken| {
            let leaves = branch(taken)?;
            if std::mem::take(&mut is_first) { carry.start(&leaves) } else { carry.next(leaves) }
        })
    })
}

/// A bound or a predicate, where a plain number takes `dtype`.
fn scalar(call: &Call, given: Supplied, dtype: DType) -> Result<Value> {
    match given {
        Supplied::Value(value) if value.ty().tiles().is_none() => {
            call.scalar(call.as_library(|| GlobalArray::of(value).into_scalar())?, dtype)
        }
        given => call.scalar(given, dtype),
    }
}
