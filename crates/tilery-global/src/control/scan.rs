//! `scan`: a counted loop over the rows of some arrays, which stacks what each trip gives.

use tilery_ir::ValueType;
use tilery_ir::global::GlobalOp;
use tilery_runtime::{Arrays, Call, Device, Purpose, Supplied, TreeDef, Value};
use tilery_tensor::{DType, Result, ensure, error};

use super::carry::default_dtype;
use super::{Carry, Leaves};
use crate::GlobalArray;

/// `jax.lax.scan`: a loop over the rows of `X`, which is global arrays in any structure.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan<X> {
    rows: X,
    length: Option<usize>,
    reverse: bool,
}

impl<X: Arrays> Scan<X> {
    /// A scan along the first axis of each array.
    pub fn over(rows: X) -> Self {
        Self { rows, length: None, reverse: false }
    }

    /// Gives the number of trips, which a scan over `()` needs.
    pub fn length(self, length: usize) -> Self {
        Self { length: Some(length), ..self }
    }

    /// Goes from the last row to the first. The results still stand in the order of the rows.
    pub fn reversed(self) -> Self {
        Self { reverse: true, ..self }
    }

    /// Runs `(carry, y) = body(carry, row)` for each row, and gives the last carry and the stacked
    /// `y`.
    ///
    /// Even an eager call traces the body once, to learn the types of `y`. Fails if the arrays
    /// differ in length, if the body changes the carry's types, or unless `X` and `Y` hold only
    /// global arrays.
    #[track_caller]
    pub fn run<C: Arrays, Y: Arrays>(
        self,
        device: &Device,
        init: C,
        mut body: impl FnMut(C, X) -> Result<(C, Y)>,
    ) -> Result<(C, Y)> {
        let (carry_tree, init) = TreeDef::of(init, Purpose::Carry)?;
        let (row_tree, rows) = TreeDef::of(self.rows, Purpose::Carry)?;
        let leaves =
            |values: Vec<Value>| values.into_iter().map(Supplied::Value).collect::<Leaves>();
        let mut result_tree = TreeDef::default();
        let mut step = |carry, row| {
            let (carry, result) = body(carry_tree.rebuild(carry), row_tree.rebuild(row))?;
            let results;
            (result_tree, results) = TreeDef::of(result, Purpose::Carry)?;
            check_global(&results)?;
            Ok([leaves(carry_tree.values(carry)?), leaves(results)])
        };
        let [carry, stacked] = device.call("scan", |call| {
            check_global(&rows)?;
            scan(call, &mut step, &leaves(init), rows, self.length, self.reverse)
        })?;
        Ok((carry_tree.rebuild(carry), result_tree.rebuild(stacked)))
    }
}

fn check_global(values: &[Value]) -> Result<()> {
    match values.iter().find(|value| value.ty().form().is_none()) {
        Some(value) => Err(error!(Type, "a scan's rows are global arrays, not {}", value.ty();
            "see a tile array or host data as one with `array()`")),
        None => Ok(()),
    }
}

/// From the carry and a row of each array, to the next carry and the results to stack.
type Body<'a> = &'a mut dyn FnMut(Vec<Value>, Vec<Value>) -> Result<[Leaves; 2]>;

/// `scan` on untyped values. It gives the last carry, and the stacked results.
pub fn scan(
    call: &Call,
    body: Body,
    init: &[Supplied],
    arrays: Vec<Value>,
    length: Option<usize>,
    reverse: bool,
) -> Result<[Vec<Value>; 2]> {
    let device = call.device();
    // A view would otherwise be moved whole on every trip of an eager loop.
    let settled = |it: GlobalArray| if it.form.views.is_empty() { Ok(it) } else { it.placed() };
    let arrays: Vec<_> =
        call.as_library(|| arrays.into_iter().map(GlobalArray::of).map(settled).collect())?;
    let trips = count_trips(&arrays, length)?;
    let position = |trip: Value| match reverse {
        true => call.as_library(|| (trips - 1) - GlobalArray::of(trip)),
        false => Ok(GlobalArray::of(trip)),
    };
    let row = |array: &GlobalArray, position: &GlobalArray| match trips {
        0 => GlobalArray::full(device, &array.shape()[1..], 0, array.dtype()),
        _ => array.apply(GlobalOp::DynamicSlice { axis: 0, len: 1 }, &[position])?.squeeze(0),
    };

    Carry::settle(call, |carry| {
        let mut step = |position: &GlobalArray, values| {
            let rows = arrays.iter().map(|array| Ok(row(array, position)?.value));
            let [next, results] = body(values, call.as_library(|| rows.collect())?)?;
            let results = results.into_iter().map(|leaf| as_array(device, leaf));
            Ok::<_, tilery_tensor::Error>((carry.next(next)?, results.collect::<Result<Vec<_>>>()?))
        };
        let mut values = carry.start(init)?;
        let carried = values.len();
        let inputs = [ValueType::everywhere(DType::I32)].into_iter();
        let inputs = inputs.chain(values.iter().map(|value| value.ty().clone()));
        let results = call.rehearse(inputs.collect(), &mut |mut inputs| {
            let (_, results) = step(&position(inputs.remove(0))?, inputs)?;
            Ok(results.into_iter().map(GlobalArray::into_value).collect())
        })?;
        for result in results {
            let stack = result.whole().stacked(trips as usize)?;
            values.push(
                call.as_library(|| GlobalArray::full(device, stack.shape(), 0, stack.dtype()))?
                    .value,
            );
        }

        let bounds =
            [0, trips].map(|bound| call.scalar(Supplied::Number(bound.into()), DType::I32));
        let [first, end] = bounds;
        let mut trip = |trip, mut values: Vec<Value>| {
            let (position, stacks) = (position(trip)?, values.split_off(carried));
            let (mut next, results) = step(&position, values)?;
            for (stack, result) in stacks.into_iter().zip(results) {
                next.push(call.as_library(|| with_row(stack, &result, &position))?);
            }
            Ok(next)
        };
        let mut last = call.fori_loop([first?, end?], &mut trip, values)?;
        let stacks = last.split_off(carried);
        Ok([last, stacks])
    })
}

fn count_trips(arrays: &[GlobalArray], given: Option<usize>) -> Result<i32> {
    let length = given.or_else(|| arrays.first()?.shape().first().copied());
    for array in arrays {
        ensure!(length.is_some() && array.shape().first().copied() == length, Shape,
            "{} doesn't have {} rows", array.aval(), length.map_or("any".into(), |it| it.to_string());
            "give every array one row for each trip");
    }
    let length =
        length.ok_or_else(|| error!(Argument, "there is nothing to scan"; "give a length"))?;
    length.try_into().map_err(|_| error!(Limit, "i32 can't count {length} trips"; "nest two scans"))
}

fn as_array(device: &Device, leaf: Supplied) -> Result<GlobalArray> {
    match leaf {
        Supplied::Value(value) => Ok(GlobalArray::of(value)),
        Supplied::Number(number) => {
            GlobalArray::known(device, number, default_dtype(number, DType::F32))
        }
    }
}

/// The stack keeps its type, as a part of the loop's carry.
fn with_row(stack: Value, row: &GlobalArray, position: &GlobalArray) -> Result<Value> {
    let (model, stack) = (stack.ty().clone(), GlobalArray::of(stack));
    let changed =
        stack.apply(GlobalOp::DynamicUpdate { axis: 0 }, &[&row.expand_dims([0])?, position]);
    changed?.into_leaf(Purpose::Like(&model))
}
