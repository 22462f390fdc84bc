//! The rules of the ops that have no operands, and of the generators' state.

use tilery_tensor::{DType, Number, Result, TensorType, Tuple, ensure};

use crate::op::Op;

const SEEDS_SHAPE: [usize; 2] = [6, 4];

pub fn result(op: &Op) -> Result<TensorType> {
    let (dtype, shape) = match op {
        Op::Iota { dtype, size } => (*dtype, std::slice::from_ref(size)),
        Op::Full { shape, fill_value, dtype } => {
            let dtype = dtype.unwrap_or(match fill_value {
                Number::Bool(_) => DType::Bool,
                Number::Int(_) => DType::I32,
                Number::Float(_) => DType::F32,
            });
            fill_value.to_tensor(dtype)?;
            (dtype, &shape[..])
        }
        Op::RandomUniform { shape, dtype, .. } | Op::RandomNormal { shape, dtype, .. } => {
            (*dtype, &shape[..])
        }
        Op::GetSeeds => (DType::U32, &SEEDS_SHAPE[..]),
        _ => unreachable!("{op} has no shape rule"),
    };
    ensure!(op.info().dtypes.contains(&dtype), Type,
        "the op gives {}, not {dtype}", op.info().dtypes_in_words();
        "choose one of those, and convert the result with convert_element_type");
    match *op {
        Op::RandomUniform { low, high, .. } => check_range(low, high, dtype)?,
        Op::RandomNormal { mean, stddev, .. } => {
            ensure!(mean.to_f64().is_finite() && (0.0..f64::INFINITY).contains(&stddev.to_f64()),
                Argument, "there is no normal distribution with mean {mean} and stddev {stddev}";
                "both must be finite, and stddev must not be negative");
        }
        _ => {}
    }
    TensorType::new(dtype, shape)
}

fn check_range(low: Number, high: Number, dtype: DType) -> Result<()> {
    let stored = |number: Number| Ok(number.to_tensor(dtype)?.number(0).unwrap_or(number));
    let (low, high) = match high.to_integer() {
        // `high` is never drawn, so it may be one beyond the dtype.
        Some(end) if dtype.is_integer() && low.to_integer().is_some_and(|start| start < end) => {
            return stored(low).and(stored(Number::Int(end - 1))).map(drop);
        }
        _ => (stored(low)?, stored(high)?),
    };
    let span = high.to_f64() - low.to_f64();
    ensure!(span > 0.0 && span.is_finite(), Argument,
        "{dtype} has no uniform distribution from {low} up to {high}";
        "low must be below high, and their difference finite");
    Ok(())
}

pub fn check_seeds(seeds: &TensorType) -> Result<()> {
    ensure!(seeds.shape() == SEEDS_SHAPE, Shape,
        "a tile's seeds have shape (6, 4), not {}", Tuple(seeds.shape());
        "give four u32 for each of the six workers, as get_seeds does");
    Ok(())
}
