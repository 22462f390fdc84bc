//! Runs an op on host tensors, and holds the results against the mirror's.

use tilery_ir::op::{Op, Seeds, Terms, Tolerance, default_seeds};
use tilery_kernels::{Elementwise, Kernel, SimdLevel};
use tilery_tensor::{Buffer, DType, Result, Tensor, TensorType};

use crate::samples;

/// The results, and the generators' state after them.
type Outcome = Result<(Vec<Tensor>, Seeds)>;

pub fn types_of(operands: &[Tensor]) -> Vec<TensorType> {
    operands.iter().map(|operand| operand.ty().clone()).collect()
}

fn stale(bytes: usize) -> Buffer {
    let mut buffer = Buffer::stale(bytes).unwrap();
    buffer.fill(0xa5);
    buffer
}

pub fn on_device(level: SimdLevel, op: &Op, operands: &[Tensor], flush: bool) -> Outcome {
    let types = types_of(operands);
    let results = op.result_types(&types)?;
    let inputs: Vec<_> = operands.iter().map(Tensor::as_bytes).collect();
    let mut buffers: Vec<_> = results.iter().map(|result| stale(result.nbytes())).collect();
    let mut outputs: Vec<_> = buffers.iter_mut().map(|buffer| &mut buffer[..]).collect();
    let (mut seeds, mut status) = (default_seeds(3), Ok(()));
    let allocations = if op.is_elementwise() {
        let dtypes: Vec<_> = operands.iter().map(Tensor::dtype).collect();
        let kernel = Elementwise::at_level(level, op, &dtypes, flush);
        allocation_counter::measure(|| kernel.run(&inputs, outputs[0]))
    } else {
        let kernel = Kernel::at_level(level, op, &types, &results, flush);
        let mut scratch = stale(kernel.scratch_bytes());
        let seeds = op.uses_generator().then_some(&mut seeds);
        allocation_counter::measure(|| {
            status = kernel.run(&inputs, &mut outputs, &mut scratch, seeds)
        })
    };
    status?;
    assert_eq!(allocations.count_total, 0, "{op} allocates on {types:?}");
    let tensors = results.into_iter().zip(buffers).map(|(ty, b)| Tensor::from_buffer(ty, b.into()));
    Ok((tensors.collect(), seeds))
}

/// The one result of an op that can't fail.
pub fn evaluate(op: &Op, operands: &[Tensor]) -> Tensor {
    on_device(SimdLevel::best(), op, operands, false).unwrap().0.remove(0)
}

fn on_mirror(op: &Op, operands: &[Tensor], flush: bool) -> Outcome {
    let results = op.result_types(&types_of(operands))?;
    let mut seeds = default_seeds(3);
    let state = op.uses_generator().then_some(&mut seeds);
    Ok((tilery_mirror::ops::evaluate(op, operands, &results, flush, state)?, seeds))
}

/// Checks that every SIMD level gives the same bits, and that the mirror agrees.
pub fn check(op: &Op, operands: &[Tensor], flush: bool) {
    let case = format!("{op} of {:?}, flush {flush}", types_of(operands));
    let run = |level| on_device(level, op, operands, flush).map_err(|error| error.to_string());
    let actual = run(SimdLevel::best());
    for level in SimdLevel::available() {
        assert!(run(level) == actual, "{case} differs at {level:?}");
    }
    match (actual, on_mirror(op, operands, flush).map_err(|error| error.to_string())) {
        (Ok((actual, seeds)), Ok((expected, expected_seeds))) => {
            assert_eq!((types_of(&actual), seeds), (types_of(&expected), expected_seeds), "{case}");
            for (actual, expected) in actual.iter().zip(&expected) {
                compare(&case, op, operands, actual, expected);
            }
        }
        (actual, expected) => assert_eq!(actual.err(), expected.err(), "{case}"),
    }
}

fn compare(case: &str, op: &Op, operands: &[Tensor], actual: &Tensor, expected: &Tensor) {
    let (dtype, tolerance) = (actual.dtype(), op.tolerance(actual.dtype()));
    let magnitudes = (tolerance == Tolerance::Sum).then(|| magnitudes(op, operands));
    let count = operands.iter().map(|operand| operand.ty().size()).max().unwrap_or(0);
    let elements = |tensor| Tensor::as_bytes(tensor).chunks(dtype.width());
    for (at, (bits, expected_bits)) in elements(actual).zip(elements(expected)).enumerate() {
        let [got, wanted] = [actual, expected].map(|tensor| tensor.number(at).unwrap());
        let magnitude = magnitudes.as_ref().map_or(0.0, |all| all.number(at).unwrap().to_f64());
        let (x, y) = (got.to_f64(), wanted.to_f64());
        // Equal values with different bits are zeros of two signs, which no tolerance excuses.
        let is_near = tolerance != Tolerance::Exact
            && (x != y || tolerance == Tolerance::Sum)
            && !x.is_nan()
            && tolerance.allows(dtype, x, y, Terms { count, magnitude });
        assert!(
            bits == expected_bits || is_near,
            "{case}: element {at} is {got} {bits:x?}, not {wanted} {expected_bits:x?}, from {:?}",
            operands.iter().map(|operand| operand.number(at)).collect::<Vec<_>>()
        );
    }
}

/// The op on the operands' absolute values, in `f64`.
fn magnitudes(op: &Op, operands: &[Tensor]) -> Tensor {
    let mut params = op.params();
    params.remove("preferred_element_type");
    let absolute = operands.iter().map(|x| {
        samples::tensor(DType::F64, x.shape(), |at| x.number(at).unwrap().to_f64().abs().into())
    });
    let op = Op::from_name(op.name(), &params).unwrap();
    on_mirror(&op, &absolute.collect::<Vec<_>>(), false).unwrap().0.remove(0)
}
