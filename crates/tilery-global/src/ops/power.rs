//! NumPy's `power`, which refuses an integer to a negative power.

use tilery_ir::op::Op;
use tilery_ir::{Shard, Signature, Vertex};
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Error, Number, Result, TensorType, ensure, error};

use super::AnyTerm;
use crate::GlobalArray;

/// `given` is the exponent before it was promoted.
pub(super) fn power(
    base: &GlobalArray,
    exponent: &GlobalArray,
    given: &AnyTerm,
) -> Result<GlobalArray> {
    match given.as_number() {
        Some(Number::Int(..0)) if base.dtype().is_integer() && base.size() > 0 => {
            Err(negative_power())
        }
        Some(Number::Int(y @ 0..)) if let Ok(y) = y.try_into() => {
            GlobalArray::map(Op::IntegerPow { y }, [base])
        }
        // The two differ at -0 and at minus infinity, and NumPy has no such shortcut for `f16`.
        Some(Number::Float(0.5)) if base.dtype() != DType::F16 => base.sqrt(),
        _ => {
            let powers = GlobalArray::map(Op::Pow, [base, exponent])?;
            // Arithmetic on loop indices is free, and a check would charge for it.
            if exponent.dtype().is_signed_integer()
                && !exponent.is_everywhere()
                && powers.size() > 0
            {
                let has_negative = exponent.less(0)?.any(..)?.shards()?;
                base.device()
                    .tile_map_many::<[TileShardedArray; 0]>(CheckExponents, &has_negative)?;
            }
            Ok(powers)
        }
    }
}

fn negative_power() -> Error {
    error!(Argument, "integers have no negative powers"; "make the base or the exponent a float")
}

/// Fails if its operand, which says whether an exponent is negative, is true.
pub struct CheckExponents;

impl Vertex for CheckExponents {
    fn name(&self) -> &str {
        "power.check_exponents"
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        ensure!(
            matches!(operands, [flag] if flag.dtype() == DType::Bool),
            Type,
            "it takes one array of bools, not {operands:?}"
        );
        Ok(Signature::new().instructions(2).assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        if shard.input::<bool>(0)?.contains(&true) { Err(negative_power()) } else { Ok(()) }
    }
}
