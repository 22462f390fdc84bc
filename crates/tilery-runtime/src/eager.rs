//! Runs one node on the tiles at once: reserve its memory, compute, then charge.

use std::sync::RwLockWriteGuard;

use smallvec::SmallVec;
use tilery_ir::{NodeKind, ValueType};
use tilery_machine::{Charge, Operation};
use tilery_tensor::{Buffer, Result, stoppable};

use crate::exec::{Action, Generators, Item, Overlay, Runtime, Shards, Slots, clock_readings};
use crate::{Call, Input, Value};

/// A failure changes nothing: no operand, no account and no clock.
pub(crate) fn run(
    call: &Call,
    generators: &Generators,
    kind: &NodeKind,
    inputs: &[Input],
    results: Vec<ValueType>,
) -> Result<Vec<Value>> {
    let Call { device, origin } = call;
    let (spec, locks, cancellation) = (device.spec(), &device.0.locks, device.cancellation());
    let operands = inputs.iter().map(|input| input.value.ty()).collect();
    let operation = Operation { kind, origin, operands, results: results.iter().collect() };
    let mut slots = Slots::empty(inputs.len() + results.len());
    for (key, input) in inputs.iter().enumerate() {
        slots.set(key, input.value.shards()?);
    }
    let picked =
        kind.picked_rows(&operation.operands, |key| slots.number(key, operation.operands[key]))?;
    let charges = stoppable(|| Ok(Charge::of(spec, &operation, picked.as_ref())))?;

    let _run_guard = locks.run_guard(&cancellation)?;
    let held: SmallVec<[_; 4]> =
        inputs.iter().map(|input| input.value.held(input.handed_over)).collect();
    let reservation = locks.try_state()?.machine.reserve(&operation, &held)?;

    let keys = inputs.len()..inputs.len() + results.len();
    let item = Item {
        operation,
        operands: (0..keys.start).collect(),
        results: keys.clone().collect(),
        team: None,
    };
    let runtime = Runtime { threads: device.threads(), cancellation: &cancellation, generators };
    let is_spent =
        || held[0].given_up && !device.checks().any() && !locks.state().machine.wants_values();
    let donor = (Overlay::describes(&item) && is_spent()).then(|| inputs[0].value);
    let compute = |action: Option<Action>| match (action, donor.and_then(Value::lock_shards)) {
        (Some(usual), Some(own)) => {
            overwrite(own, &Overlay::around(usual, &item), &runtime, &mut slots, keys.start)
        }
        (action, _) => action.map_or(Ok(()), |it| it.run(&runtime, &mut slots)),
    };
    if let Err(error) = device.checks().action(spec, &item).and_then(compute) {
        locks.state().machine.cancel(reservation);
        return Err(error);
    }

    let mut state = locks.state();
    let claims = state.machine.commit(reservation, &charges);
    if let NodeKind::Clock { .. } = kind {
        let readings = clock_readings(&state.machine, &results[0]);
        slots.set(keys.start, readings.inspect_err(|_| state.machine.release(&claims[0]))?);
    }
    if state.machine.wants_values() {
        let shard = |key, shard| slots.get(key).shard(shard);
        state.machine.show(&item.operation, picked.as_ref(), &shard);
    }
    drop(item);
    let results = results.into_iter().zip(keys).zip(claims);
    Ok(results
        .map(|((ty, key), claim)| {
            Value::computed(device, &mut state, ty, slots.get(key).clone(), claim)
        })
        .collect())
}

/// Lets an action take the buffer of its first operand, which is left with the result's.
fn overwrite(
    mut own: RwLockWriteGuard<Shards>,
    action: &Action,
    runtime: &Runtime,
    slots: &mut Slots,
    result: usize,
) -> Result<()> {
    *own = Shards::dense(Buffer::stale(0)?, 0);
    let outcome = action.run(runtime, slots);
    *own = slots.get(if outcome.is_ok() { result } else { 0 }).clone();
    outcome
}
