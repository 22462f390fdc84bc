//! Where cotangents lie. That of a tile array is on its tiles, and any other is a global array.

use tilery_ir::global::{Destination, Form, GlobalOp, Layout};
use tilery_ir::op::Op;
use tilery_ir::{IntoMapping, ValueType};
use tilery_runtime::{Call, Purpose, Value};
use tilery_tensor::{Result, Tensor, ensure};

use crate::GlobalArray;
use crate::lower::Primitives;

/// A scalar that every tile knows depends on no array, so it has none.
pub(super) fn has_cotangent(ty: &ValueType) -> bool {
    ty.dtype().is_float() && !ty.is_everywhere()
}

/// The one type that the cotangent of a value has between passes, trips and branches.
pub(super) fn cotangent_type(call: &Call, ty: &ValueType) -> Result<ValueType> {
    let op = match ty.form() {
        _ if ty.tiles().is_some() => return Ok(ty.clone()),
        Some(form) if form.is_placed() => {
            let mut form = Form { padding: None, is_weak: false, ..Form::clone(form) };
            form.hints.is_weight = false;
            return ValueType::global(form.into());
        }
        Some(form) if form.layout.is_some() => Destination::Nearest,
        _ => Destination::Planned,
    };
    let placing = call.planned(GlobalOp::Reshard(op), vec![ty.clone()], &Primitives)?;
    cotangent_type(call, &placing.results[0])
}

/// The cotangent of a value of type `ty`, in its [`cotangent_type`].
pub(super) fn conformed(call: &Call, cotangent: Option<Value>, ty: &ValueType) -> Result<Value> {
    let model = cotangent_type(call, ty)?;
    match (cotangent, model.tiles()) {
        (None, _) => filled(call, &model, 0),
        (Some(cotangent), _) if *cotangent.ty() == model => Ok(cotangent),
        (Some(cotangent), Some(tiles)) => {
            call.put_sharded(&GlobalArray::of(cotangent), tiles.clone())
        }
        (Some(cotangent), None) => GlobalArray::of(cotangent).into_leaf(Purpose::Like(&model)),
    }
}

/// A cotangent that has just been computed, split as the user split its value.
///
/// So the backward pass follows the forward one, and partial sums go only where they are needed.
pub(super) fn following(call: &Call, cotangent: Value, ty: &ValueType) -> Result<Value> {
    if ty.tiles().is_some() {
        return conformed(call, Some(cotangent), ty);
    }
    let cotangent = GlobalArray::of(cotangent);
    let wanted = ty.form().filter(|it| it.is_placed()).map(|it| users_layout(it)).transpose()?;
    match wanted.flatten() {
        Some(layout) if users_layout(&cotangent.form)?.is_none_or(|own| !own.matches(&layout)) => {
            Ok(cotangent.sent_to(Destination::Given(layout))?.value)
        }
        _ => Ok(cotangent.value),
    }
}

fn users_layout(form: &Form) -> Result<Option<Layout>> {
    match (form.inherited_layout(), form.hints.chip_axes) {
        (Some(layout), Some(chip_axes)) => layout.between_chips(chip_axes).map(Some),
        (layout, _) => Ok(layout.filter(|_| form.hints.given)),
    }
}

/// A value of exactly this type. On the host it can only be zeros.
pub(super) fn filled(call: &Call, ty: &ValueType, number: i32) -> Result<Value> {
    let carrier = ty.carrier();
    let data = match carrier.tiles() {
        Some(tiles) => {
            let full = Op::full(carrier.shard().shape().to_vec(), number, ty.dtype());
            call.map(full.on(tiles), &[])?.remove(0)
        }
        None => Value::host(call.device(), Tensor::zeros(carrier.whole().clone())?),
    };
    Ok(data.reinterpreted(GlobalOp::Bind, ty.clone()))
}

/// A cotangent that the user gave. Fails unless it suits a value of type `ty`.
pub(super) fn check_fits(cotangent: Value, ty: &ValueType) -> Result<Value> {
    const REMEDY: &str = "a cotangent has the shape and the dtype of its array";
    let cotangent = match cotangent.ty().is_weak() {
        true => GlobalArray::of(cotangent).adopt(ty.dtype())?.value,
        false => cotangent,
    };
    let (given, expected) = (cotangent.ty().whole(), ty.whole());
    ensure!(given.dtype() == expected.dtype(), Type, "the cotangent of {expected} is {given}"; "{REMEDY}");
    ensure!(given == expected, Shape, "the cotangent of {expected} is {given}"; "{REMEDY}");
    Ok(cotangent)
}
