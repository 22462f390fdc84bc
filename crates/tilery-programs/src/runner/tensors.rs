//! What a runner takes and gives: descriptions of tensors, and buffers for them.

use std::fmt;
use std::sync::{Arc, Mutex};

use ndarray::{ArrayD, ArrayViewMutD};
use tilery_tensor::{
    DType, Element, IntoTensor, Result, Tensor, TensorType, cast_slice, cast_slice_mut, ensure,
};

use super::lock;

/// One input or output of a [`Runner`](super::Runner).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorInfo {
    /// Its name in the program.
    pub name: String,
    /// Its dtype and shape.
    pub ty: TensorType,
    /// At position `p`, an element `q` means `q * 2^-p`.
    pub fix_point: Option<i32>,
    /// Whether its rows are independent, so that a dynamic job may have any number of them.
    pub batched: bool,
}

impl TensorInfo {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.ty.shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.ty.dtype()
    }

    /// The caller's data in the program's dtype.
    pub(super) fn quantized(&self, data: Tensor) -> Result<Tensor> {
        let (Some(position), DType::F32) = (self.fix_point, data.dtype()) else { return Ok(data) };
        let scale = 2f64.powi(position);
        // A cast from a float saturates, and takes NaN to 0.
        let rounded = |x: f32| (f64::from(x) * scale + 0.5).floor();
        match self.dtype() {
            DType::I8 => converted(&data, |x| rounded(x) as i8),
            _ => converted(&data, |x| rounded(x) as i16),
        }
    }

    /// The program's result in the `dtype` of the caller's buffer.
    pub(super) fn dequantized(&self, data: Tensor, dtype: DType) -> Result<Tensor> {
        let (Some(position), DType::F32) = (self.fix_point, dtype) else { return Ok(data) };
        let scale = 2f64.powi(-position);
        match self.dtype() {
            DType::I8 => converted(&data, |q: i8| (f64::from(q) * scale) as f32),
            _ => converted(&data, |q: i16| (f64::from(q) * scale) as f32),
        }
    }
}

fn converted<A: Element, B: Element>(data: &Tensor, convert: impl Fn(A) -> B) -> Result<Tensor> {
    let mut bytes = tilery_tensor::Buffer::zeroed(data.ty().size() * size_of::<B>())?;
    let pairs = cast_slice_mut(&mut bytes).iter_mut().zip(cast_slice(data.as_bytes()));
    pairs.for_each(|(to, &from)| *to = convert(from));
    Ok(Tensor::from_buffer(data.ty().with_dtype(B::DTYPE), Arc::new(bytes)))
}

/// Prints as `x: i8[4, 3], fix point 2, batched`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.ty)?;
        self.fix_point.iter().try_for_each(|position| write!(f, ", fix point {position}"))?;
        f.write_str(if self.batched { ", batched" } else { "" })
    }
}

/// Host memory that a job reads or fills. Clones are handles on the same buffer.
#[derive(Clone)]
pub struct TensorBuffer {
    tensor: TensorInfo,
    data: Arc<Mutex<Tensor>>,
}

impl TensorBuffer {
    /// Zeros for `tensor`. Fails if the host can't hold them.
    pub fn new(tensor: &TensorInfo) -> Result<Self> {
        Self::with_type(tensor, tensor.dtype(), tensor.shape())
    }

    /// Zeros of another type: `f32` for a fixed-point tensor, or other rows for a dynamic job.
    ///
    /// Fails if the host can't hold them.
    pub fn with_type(
        tensor: &TensorInfo,
        dtype: DType,
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let ty = TensorType::new(dtype, shape)?;
        let data = Arc::new(Mutex::new(Tensor::zeros(ty.clone())?));
        Ok(Self { tensor: TensorInfo { ty, ..tensor.clone() }, data })
    }

    /// What it holds.
    pub fn get_tensor(&self) -> &TensorInfo {
        &self.tensor
    }

    /// The contents now, without a copy. Later writes to the buffer don't change them.
    pub fn to_tensor(&self) -> Tensor {
        lock(&self.data).clone()
    }

    /// A copy of the contents. Fails if `T` is not the buffer's dtype.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        self.to_tensor().to_ndarray()
    }

    /// Replaces the contents. Fails unless `data` has the buffer's dtype and shape.
    pub fn write(&self, data: impl IntoTensor) -> Result<()> {
        let (data, TensorInfo { name, ty, .. }) = (data.into_tensor()?, &self.tensor);
        let difference = || format!("the buffer for {name:?} holds {ty}, not {}", data.ty());
        ensure!(data.dtype() == ty.dtype(), Type, "{}", difference(); "convert the data first");
        ensure!(data.ty() == ty, Shape, "{}", difference(); "give the data that shape");
        *lock(&self.data) = data;
        Ok(())
    }

    /// Lets `change` edit the contents. Fails if `T` is not the buffer's dtype.
    pub fn edit<T: Element>(&self, change: impl FnOnce(ArrayViewMutD<T>)) -> Result<()> {
        let mut array = self.to_ndarray()?;
        change(array.view_mut());
        self.write(array)
    }
}

impl IntoTensor for &TensorBuffer {
    fn into_tensor(self) -> Result<Tensor> {
        Ok(self.to_tensor())
    }
}

impl fmt::Debug for TensorBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorBuffer({})\n{}", self.tensor, self.to_tensor())
    }
}
