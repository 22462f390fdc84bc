//! Host tensors, and their conversion from and to `ndarray`.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayBase, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, Data, Dimension};

use crate::{
    Buffer, DType, Element, Number, Result, TensorType, Tuple, cast_slice, cast_slice_mut,
    check_host_memory, ensure, stop_point, with_element,
};

/// The bytes between two chances to stop.
const COPIED_AT_ONCE: usize = 64 << 20;

/// An immutable, row-major array on the host, whose dtype is a run-time value.
///
/// Clones share their data. Two tensors are equal when their types and their bits are.
#[derive(Clone)]
pub struct Tensor {
    ty: TensorType,
    data: Arc<Buffer>,
}

impl Tensor {
    /// A tensor of zeros. Fails if the host can't hold it.
    pub fn zeros(ty: TensorType) -> Result<Self> {
        Ok(Self { data: Arc::new(Buffer::zeroed(ty.nbytes())?), ty })
    }

    /// Copies row-major elements in the host's byte order. Any non-zero `bool` byte is true.
    ///
    /// Fails if the number of bytes doesn't suit the type.
    pub fn from_bytes(ty: TensorType, bytes: &[u8]) -> Result<Self> {
        ensure!(
            bytes.len() == ty.nbytes(),
            Shape,
            "{ty} takes {} bytes, not {}",
            ty.nbytes(),
            bytes.len()
        );
        Self::filled(ty, |target| {
            for (target, part) in
                target.chunks_mut(COPIED_AT_ONCE).zip(bytes.chunks(COPIED_AT_ONCE))
            {
                stop_point(part.len());
                target.copy_from_slice(part);
            }
            Ok(())
        })
    }

    /// Like [`from_bytes`](Self::from_bytes), for a source that must overwrite every byte itself.
    #[doc(hidden)]
    pub fn filled(ty: TensorType, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Self> {
        let mut buffer = Buffer::stale(ty.nbytes())?;
        fill(&mut buffer)?;
        if ty.dtype() == DType::Bool {
            buffer.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(Self::from_buffer(ty, Arc::new(buffer)))
    }

    /// Wraps a buffer that holds exactly the valid elements of `ty`.
    #[doc(hidden)]
    pub fn from_buffer(ty: TensorType, data: Arc<Buffer>) -> Self {
        assert_eq!(data.len(), ty.nbytes(), "the buffer doesn't hold {ty}");
        Self { ty, data }
    }

    #[doc(hidden)]
    pub fn buffer(&self) -> &Arc<Buffer> {
        &self.data
    }

    /// The dtype and the shape.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.ty.dtype()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.ty.shape()
    }

    /// The elements, row-major, in the host's byte order.
    pub fn as_bytes(&self) -> &[u8] {
        &self.data
    }

    /// The elements, row-major. Fails if `T` is not the tensor's dtype.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        ensure!(T::DTYPE == self.dtype(), Type,
            "the array holds {}, not {}", self.dtype(), T::DTYPE;
            "ask for {}, or convert the array first", self.dtype());
        Ok(cast_slice(&self.data))
    }

    /// Borrows the tensor as an `ndarray` view. Fails if `T` is not its dtype.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        Ok(ArrayView::from_shape(self.shape(), self.as_slice()?).expect("the data fits the shape"))
    }

    /// Copies the tensor to an `ndarray` array. Fails if `T` is not its dtype.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        check_host_memory(self.ty.nbytes())?;
        Ok(self.view()?.to_owned())
    }

    /// The element at a row-major position, if there is one.
    pub fn number(&self, position: usize) -> Option<Number> {
        let width = self.dtype().width();
        let bytes = self.data.get(position.checked_mul(width)?..)?.get(..width)?;
        Some(with_element!(self.dtype(), T => cast_slice::<T>(bytes)[0].into()))
    }

    /// The same elements in another shape, without a copy. Fails if the sizes differ.
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<Self> {
        let ty = TensorType::new(self.dtype(), shape)?;
        ensure!(
            ty.size() == self.ty.size(),
            Shape,
            "shape {} can't hold the elements of shape {}",
            Tuple(ty.shape()),
            Tuple(self.shape())
        );
        Ok(Self { ty, data: self.data.clone() })
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Tensor {}

/// Prints the values, abbreviated if there are many.
impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_element!(self.dtype(), T => self.view::<T>().map_err(|_| fmt::Error)?.fmt(f))
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.ty)
    }
}

/// Host data: an `ndarray` array in any memory order, a slice, a vector, a scalar or a [`Tensor`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not host data",
    note = "pass an `ndarray` array, a slice, a `Vec`, a number or a `Tensor`; read a device's \
        array with `to_tensor()?`",
    note = "if it is a `Result`, as ops and operators return, add `?`"
)]
pub trait IntoTensor {
    /// Copies the data, unless it is a tensor already. Fails if it is beyond the limits.
    fn into_tensor(self) -> Result<Tensor>;
}

impl IntoTensor for Tensor {
    fn into_tensor(self) -> Result<Tensor> {
        Ok(self)
    }
}

impl IntoTensor for &Tensor {
    fn into_tensor(self) -> Result<Tensor> {
        Ok(self.clone())
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> IntoTensor for &ArrayBase<S, D> {
    fn into_tensor(self) -> Result<Tensor> {
        let ty = TensorType::new(T::DTYPE, self.shape())?;
        if let Some(elements) = self.as_slice() {
            return Tensor::from_bytes(ty, bytemuck::cast_slice(elements));
        }
        let mut buffer = Buffer::zeroed(ty.nbytes())?;
        ArrayViewMut::from_shape(self.raw_dim(), cast_slice_mut::<T>(&mut buffer))
            .expect("the buffer fits the shape")
            .assign(self);
        Ok(Tensor::from_buffer(ty, Arc::new(buffer)))
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> IntoTensor for ArrayBase<S, D> {
    fn into_tensor(self) -> Result<Tensor> {
        (&self).into_tensor()
    }
}

impl<T: Element> IntoTensor for &[T] {
    fn into_tensor(self) -> Result<Tensor> {
        Tensor::from_bytes(TensorType::new(T::DTYPE, [self.len()])?, bytemuck::cast_slice(self))
    }
}

impl<T: Element, const N: usize> IntoTensor for [T; N] {
    fn into_tensor(self) -> Result<Tensor> {
        self.as_slice().into_tensor()
    }
}

impl<T: Element> IntoTensor for Vec<T> {
    fn into_tensor(self) -> Result<Tensor> {
        self.as_slice().into_tensor()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> IntoTensor for T {
    fn into_tensor(self) -> Result<Tensor> {
        Tensor::from_bytes(TensorType::scalar(T::DTYPE), bytemuck::bytes_of(&self))
    }
}
