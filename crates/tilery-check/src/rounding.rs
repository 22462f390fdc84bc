//! How far one op's result on the device may be from the mirror's.

use tilery_ir::op::{Op, Terms, Tolerance};
use tilery_ir::{Code, Map, NodeKind, Spec, ValueType};
use tilery_mirror::Mirror;
use tilery_tensor::{DType, Result, Tensor};

use crate::elements::{FloatRange, numbers, tensor_of};

/// The op table's bound on one result, for particular operands.
pub(crate) struct Allowance {
    tolerance: Tolerance,
    dtype: DType,
    flushes: bool,
    terms: usize,
    /// For a sum, the total size of the terms behind each element.
    magnitudes: Option<Tensor>,
}

impl Allowance {
    pub fn of(
        spec: &Spec,
        kind: &NodeKind,
        types: &[&ValueType],
        operands: &[Tensor],
        dtype: DType,
    ) -> Result<Self> {
        let (mut tolerance, mut magnitudes) = (Tolerance::Exact, None);
        if let NodeKind::Map(map @ Map { code: Code::Op(op), .. }) = kind {
            tolerance = op.tolerance(dtype);
            if tolerance == Tolerance::Sum {
                magnitudes = Some(on_magnitudes(spec, map, op, types, operands)?);
            }
        }
        let terms = types.iter().map(|ty| ty.shard().size()).max().unwrap_or(0);
        Ok(Self { tolerance, dtype, flushes: spec.flush_denormals(), terms, magnitudes })
    }

    pub fn allows(&self, position: usize, actual: &Tensor, expected: &Tensor) -> bool {
        let element = |tensor: &Tensor| tensor.number(position).map_or(0.0, |it| it.to_f64());
        let (actual, expected) = (element(actual), element(expected));
        let terms =
            Terms { count: self.terms, magnitude: self.magnitudes.as_ref().map_or(0.0, element) };
        // Whether a partial sum overflows depends on the order of the terms.
        let may_overflow = terms.magnitude >= FloatRange::of(self.dtype.max(DType::F32)).greatest;
        // A result that was flushed to zero may have been just short of the least normal number.
        let unflushed = |value: f64, other: f64| match self.flushes && value == 0.0 {
            true => FloatRange::of(self.dtype).least_normal.copysign(other),
            false => value,
        };
        let near = |actual, expected| self.tolerance.allows(self.dtype, actual, expected, terms);
        self.tolerance != Tolerance::Exact
            && (may_overflow
                || near(actual, expected)
                || near(unflushed(actual, expected), unflushed(expected, actual)))
    }
}

/// The op on the operands' absolute values, in `f64`.
fn on_magnitudes(
    spec: &Spec,
    map: &Map,
    op: &Op,
    types: &[&ValueType],
    operands: &[Tensor],
) -> Result<Tensor> {
    let mut params = op.params();
    params.remove("preferred_element_type");
    let code = Code::Op(Op::from_name(op.name(), &params)?);
    let kind = NodeKind::Map(Map { code, in_place: false, ..map.clone() });
    let widened = types.iter().map(|ty| match ty.tiles() {
        Some(tiles) => ValueType::sharded(ty.shard().with_dtype(DType::F64), tiles.clone()),
        None => Ok(ValueType::everywhere(DType::F64)),
    });
    let widened = widened.collect::<Result<Vec<_>>>()?;
    let types: Vec<_> = widened.iter().collect();
    let absolute = operands.iter().map(|operand| {
        let sizes = numbers(operand).map(|number| number.to_f64().abs().into());
        tensor_of(operand.ty().with_dtype(DType::F64), sizes)
    });
    let absolute = absolute.collect::<Result<Vec<_>>>()?;
    let results = kind.result_types(spec, &types)?;
    let mirror = Mirror::new(&spec.clone().with_flush_denormals(false));
    Ok(mirror.evaluate(&kind, &types, &absolute, &results)?.remove(0))
}
