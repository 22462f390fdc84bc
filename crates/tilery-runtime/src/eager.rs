//! Runs one node on the tiles at once: reserve its memory, compute, then charge.

use smallvec::SmallVec;
use tilery_ir::{NodeKind, ValueType};
use tilery_machine::{Charge, Operation};
use tilery_tensor::{Result, stoppable};

use crate::exec::{Action, Generators, Item, Runtime, Slots, clock_readings};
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
    let compute = |action: Option<Action>| action.map_or(Ok(()), |it| it.run(&runtime, &mut slots));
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
