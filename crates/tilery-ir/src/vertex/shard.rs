//! All that a running vertex can see: one shard of each operand and output.

use std::fmt;
use std::ops::Range;

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use smallvec::SmallVec;
use tilery_tensor::{
    DType, Element, Error, Result, TensorType, cast_slice, cast_slice_mut, ensure, error,
};

use super::VertexCall;

/// Where a vertex is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The tile.
    pub tile: usize,
    /// The shard's index along axis 0.
    pub shard: usize,
    workers: usize,
}

impl Position {
    #[doc(hidden)]
    pub fn new(tile: usize, shard: usize) -> Self {
        Self { tile, shard, workers: 1 }
    }

    /// Makes the error of a built-in op say that it happened here.
    #[doc(hidden)]
    pub fn locate(self, error: Error) -> Error {
        error.context(format_args!("on {self}"))
    }

    /// Splits `0..len` evenly, into one range for each worker that the vertex asked for.
    pub fn split(self, len: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (each, extra) = (len / self.workers, len % self.workers);
        let start = move |worker: usize| worker * each + worker.min(extra);
        (0..self.workers).map(move |worker| start(worker)..start(worker + 1))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tile {} (shard {})", self.tile, self.shard)
    }
}

/// One shard of a vertex's operands and outputs.
///
/// Each accessor fails if there is no such operand or output, or if it has another dtype or rank.
/// Each output, and the scratch, can be taken once, so that several can be written together.
pub struct Shard<'a> {
    call: &'a VertexCall,
    position: Position,
    inputs: &'a [&'a [u8]],
    outputs: SmallVec<[Option<&'a mut [u8]>; 4]>,
    scratch: Option<&'a mut [u8]>,
}

impl<'a> Shard<'a> {
    pub(super) fn new(
        call: &'a VertexCall,
        position: Position,
        inputs: &'a [&'a [u8]],
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        scratch: &'a mut [u8],
    ) -> Self {
        let position = Position { workers: call.signature.worker_count(), ..position };
        let outputs = outputs.into_iter().map(Some).collect();
        Self { call, position, inputs, outputs, scratch: Some(scratch) }
    }

    /// The tile and the shard.
    pub fn position(&self) -> Position {
        self.position
    }

    /// The type of this shard of each operand.
    pub fn operand_types(&self) -> &'a [TensorType] {
        &self.call.operands
    }

    /// The type of this shard of each output.
    pub fn output_types(&self) -> impl Iterator<Item = &'a TensorType> + use<'a> {
        self.call.outputs()
    }

    /// Every operand as it was before the call. In-place ones may be empty, unless the signature
    /// asks for their originals.
    #[doc(hidden)]
    pub fn input_bytes(&self) -> &'a [&'a [u8]] {
        self.inputs
    }

    /// Takes the bytes of every output that hasn't been taken.
    #[doc(hidden)]
    pub fn output_bytes(&mut self) -> impl Iterator<Item = &'a mut [u8]> {
        self.outputs.iter_mut().filter_map(Option::take)
    }

    /// An operand's elements, row-major. An in-place operand is read through its output instead.
    pub fn input<T: Element>(&self, operand: usize) -> Result<&'a [T]> {
        self.read(operand, T::DTYPE).map(cast_slice)
    }

    /// An operand as an `ndarray` view.
    pub fn input_view<T: Element, D: Dimension>(
        &self,
        operand: usize,
    ) -> Result<ArrayView<'a, T, D>> {
        let elements = self.input(operand)?;
        let shape = dimensions("operand", operand, &self.call.operands[operand])?;
        Ok(ArrayView::from_shape::<D>(shape, elements).expect("a shard fits its shape"))
    }

    /// An output's elements, row-major.
    pub fn output<T: Element>(&mut self, output: usize) -> Result<&'a mut [T]> {
        self.take(output, T::DTYPE).map(cast_slice_mut)
    }

    /// An output as an `ndarray` view.
    pub fn output_view<T: Element, D: Dimension>(
        &mut self,
        output: usize,
    ) -> Result<ArrayViewMut<'a, T, D>> {
        let shape = dimensions("output", output, self.output_type(output)?)?;
        let elements = self.output(output)?;
        Ok(ArrayViewMut::from_shape::<D>(shape, elements).expect("a shard fits its shape"))
    }

    /// One of the signature's constants.
    pub fn constant<T: Element>(&self, constant: usize) -> Result<&'a [T]> {
        self.call.constants().get(constant).ok_or_else(|| missing("constant", constant))?.as_slice()
    }

    /// The scratch, as however many whole elements fit in it.
    pub fn scratch<T: Element>(&mut self) -> Result<&'a mut [T]> {
        let bytes =
            self.scratch.take().ok_or_else(|| error!(Argument, "scratch was taken twice"))?;
        if T::DTYPE == DType::Bool {
            // Check mode litters the scratch with bytes that are no `bool`.
            bytes.iter_mut().for_each(|byte| *byte &= 1);
        }
        let whole = bytes.len() - bytes.len() % size_of::<T>();
        Ok(cast_slice_mut(&mut bytes[..whole]))
    }

    fn read(&self, operand: usize, dtype: DType) -> Result<&'a [u8]> {
        let ty = self.call.operands.get(operand).ok_or_else(|| missing("operand", operand))?;
        check_dtype("operand", operand, ty, dtype)?;
        let in_place = self.call.signature.in_place_pairs().any(|pair| pair.0 == operand);
        ensure!(!in_place, Argument, "operand {operand} is in place"; "read it through its output");
        Ok(self.inputs[operand])
    }

    fn take(&mut self, output: usize, dtype: DType) -> Result<&'a mut [u8]> {
        check_dtype("output", output, self.output_type(output)?, dtype)?;
        let bytes = self.outputs[output].take();
        bytes.ok_or_else(|| error!(Argument, "output {output} was taken twice"))
    }

    fn output_type(&self, output: usize) -> Result<&'a TensorType> {
        let ty = self.call.signature.output_type(output, &self.call.operands);
        ty.ok_or_else(|| missing("output", output))
    }
}

fn missing(role: &str, index: usize) -> Error {
    error!(Argument, "there is no {role} {index}"; "check it against the vertex's signature")
}

pub(super) fn check_dtype(role: &str, index: usize, ty: &TensorType, wanted: DType) -> Result<()> {
    ensure!(ty.dtype() == wanted, Type, "{role} {index} is {ty}, but the vertex takes {wanted}";
        "dtypes are never promoted: convert it with astype");
    Ok(())
}

pub(super) fn check_rank(role: &str, index: usize, ty: &TensorType, wanted: usize) -> Result<()> {
    ensure!(ty.ndim() == wanted, Shape,
        "a shard of {role} {index} is {ty}, but the vertex takes {wanted} axes";
        "a vertex sees one shard, without the tile axis");
    Ok(())
}

fn dimensions<D: Dimension>(role: &str, index: usize, ty: &TensorType) -> Result<D> {
    check_rank(role, index, ty, D::NDIM.unwrap_or(ty.ndim()))?;
    let mut dimensions = D::zeros(ty.ndim());
    ty.shape().iter().enumerate().for_each(|(axis, &len)| dimensions[axis] = len);
    Ok(dimensions)
}
