//! What a job means: its checks, its conversions and its passes through the program.

use tilery_tensor::{DType, Result, Tensor, TensorType, ensure, error};

use super::TensorInfo;
use crate::{Port, Portable};

/// Every `i16` at such a position is a normal `f32`.
const FIX_POINTS: std::ops::RangeInclusive<i32> = -100..=100;

/// A program, and how its tensors are seen.
pub(super) struct Service {
    pub program: Portable,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    /// The rows of the batched tensors, if there are any.
    batch: Option<usize>,
}

impl Service {
    pub fn new(
        program: Portable,
        fix_points: &[(String, i32)],
        batched: &[String],
    ) -> Result<Self> {
        let ports = || program.inputs.iter().chain(&program.outputs);
        for name in fix_points.iter().map(|(name, _)| name).chain(batched) {
            ensure!(ports().any(|port| port.name == *name), Argument,
                "the program has no tensor {name:?}";
                "its tensors are {:?}", ports().map(|port| &port.name).collect::<Vec<_>>());
        }
        for Port { name, ty } in &program.inputs {
            ensure!(ty.form().is_none_or(|form| form.views.is_empty()), Argument,
                "input {name:?} is a view of a global array, which host data can't stand in for";
                "compile the program for the result of shard");
        }
        let describe = |port: &Port| {
            let (name, ty) = (port.name.clone(), port.ty().clone());
            let fix_point = fix_points.iter().rfind(|it| it.0 == name).map(|it| it.1);
            if let Some(position) = fix_point {
                ensure!(matches!(ty.dtype(), DType::I8 | DType::I16), Type,
                    "{name:?} is {ty}, so it can't have a fixed-point position";
                    "only int8 and int16 tensors have one");
                ensure!(FIX_POINTS.contains(&position), Argument,
                    "{name:?} has the fixed-point position {position}";
                    "positions are from {} to {}", FIX_POINTS.start(), FIX_POINTS.end());
            }
            Ok(TensorInfo { batched: batched.contains(&name), name, ty, fix_point })
        };
        let inputs = program.inputs.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let outputs = program.outputs.iter().map(describe).collect::<Result<Vec<_>>>()?;
        let batch = common_rows(inputs.iter().chain(&outputs).map(|it| (it, &it.ty)))?;
        ensure!(batch != Some(0), Shape, "the batched tensors have no rows";
            "compile the program for a batch of at least 1");
        Ok(Self { program, inputs, outputs, batch })
    }

    /// Fails unless a job may have these types. Gives its rows if they differ from the program's.
    pub fn check(
        &self,
        inputs: &[Tensor],
        outputs: &[TensorType],
        dynamic: bool,
    ) -> Result<Option<usize>> {
        let (given, wanted) = (inputs.iter().map(Tensor::ty), outputs.iter());
        check_side("input", &self.inputs, given.clone(), dynamic)?;
        check_side("output", &self.outputs, wanted.clone(), dynamic)?;
        if !dynamic {
            return Ok(None);
        }
        const REMEDY: &str = "name the tensors whose rows are independent in `batched`";
        if let Some(output) = self.outputs.iter().find(|output| !output.batched) {
            return Err(error!(Argument,
                "output {:?} isn't batched, so a dynamic job can't fill it", output.name; "{REMEDY}"));
        }
        ensure!(self.inputs.iter().any(|input| input.batched), Argument,
            "no input is batched, so a job can't be dynamic"; "{REMEDY}");
        let rows =
            common_rows(self.inputs.iter().zip(given).chain(self.outputs.iter().zip(wanted)))?;
        Ok(rows.filter(|_| rows != self.batch))
    }

    /// Runs a job that has passed [`check`](Self::check), which gave `rows`.
    pub fn run(
        &self,
        inputs: Vec<Tensor>,
        outputs: &[TensorType],
        rows: Option<usize>,
    ) -> Result<Vec<Tensor>> {
        let inputs = self.inputs.iter().zip(inputs).map(|(info, data)| info.quantized(data));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let results = match rows.zip(self.batch) {
            Some((rows, batch)) => self.run_in_passes(&inputs, rows, batch)?,
            None => self.program.run(&inputs)?,
        };
        let results = self.outputs.iter().zip(results).zip(outputs);
        results.map(|((info, data), ty)| info.dequantized(data, ty.dtype())).collect()
    }

    fn run_in_passes(&self, inputs: &[Tensor], rows: usize, batch: usize) -> Result<Vec<Tensor>> {
        let types = self.outputs.iter().map(|output| output.ty.row().stacked(rows));
        let types = types.collect::<Result<Vec<_>>>()?;
        let buffers = types.iter().map(|ty| tilery_tensor::Buffer::zeroed(ty.nbytes()));
        let mut buffers = buffers.collect::<Result<Vec<_>>>()?;
        for first in (0..rows).step_by(batch) {
            let pass = self.inputs.iter().zip(inputs).map(|(info, data)| match info.batched {
                true => window(data, first, &info.ty),
                false => Ok(data.clone()),
            });
            let results = self.program.run(&pass.collect::<Result<Vec<_>>>()?)?;
            for (buffer, result) in buffers.iter_mut().zip(results) {
                let row = result.ty().row().nbytes();
                let kept = batch.min(rows - first) * row;
                buffer[first * row..][..kept].copy_from_slice(&result.as_bytes()[..kept]);
            }
        }
        let wrap =
            |(ty, buffer): (_, tilery_tensor::Buffer)| Tensor::from_buffer(ty, buffer.into());
        Ok(types.into_iter().zip(buffers).map(wrap).collect())
    }
}

/// The rows from `first` on. The last is repeated as padding, since zeros may not be valid input.
fn window(data: &Tensor, first: usize, ty: &TensorType) -> Result<Tensor> {
    let (row, last) = (ty.row().nbytes(), data.shape()[0] - 1);
    Tensor::filled(ty.clone(), |bytes| {
        for (source, target) in (first..).zip(bytes.chunks_exact_mut(row.max(1))) {
            target.copy_from_slice(&data.as_bytes()[source.min(last) * row..][..row]);
        }
        Ok(())
    })
}

/// The length of axis 0, which all the batched tensors must share.
fn common_rows<'a>(
    tensors: impl Iterator<Item = (&'a TensorInfo, &'a TensorType)>,
) -> Result<Option<usize>> {
    let mut common = None;
    for (TensorInfo { name, .. }, ty) in tensors.filter(|(info, _)| info.batched) {
        let &rows = ty.shape().first().ok_or_else(|| {
            error!(Shape, "{name:?} is a scalar, so it has no rows"; "leave it out of `batched`")
        })?;
        let &mut (other, expected) = common.get_or_insert((name, rows));
        ensure!(rows == expected, Shape, "{name:?} has {rows} rows, but {other:?} has {expected}";
            "all batched tensors have the same number of rows");
    }
    Ok(common.map(|(_, rows)| rows))
}

fn check_side<'a>(
    side: &str,
    expected: &[TensorInfo],
    given: impl ExactSizeIterator<Item = &'a TensorType>,
    dynamic: bool,
) -> Result<()> {
    ensure!(given.len() == expected.len(), Argument,
        "got {} {side}s, but the program has {}", given.len(), expected.len();
        "give one for each of {:?}", expected.iter().map(|it| &it.name).collect::<Vec<_>>());
    for (TensorInfo { name, ty, fix_point, batched }, given) in expected.iter().zip(given) {
        let difference = || format!("{side} {name:?} is {given}, but the program's is {ty}");
        let converts = fix_point.is_some() && given.dtype() == DType::F32;
        ensure!(given.dtype() == ty.dtype() || converts, Type, "{}", difference();
            "give {}{}", ty.dtype().numpy_name(), fix_point.map_or("", |_| " or float32"));
        let free = usize::from(dynamic && *batched);
        ensure!(given.ndim() == ty.ndim() && given.shape()[free..] == ty.shape()[free..], Shape,
            "{}", difference(); "only axis 0 may differ, in a batched tensor of a dynamic job");
    }
    Ok(())
}
