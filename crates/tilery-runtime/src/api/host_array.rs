//! Host data as a program sees it.

use ndarray::ArrayD;
use tilery_tensor::{DType, Element, Result, Tensor, TensorType};

use crate::Value;

/// An array in the host's memory: a host argument of a compiled function, or the result of an
/// exchange to the host.
///
/// Each put or gather of one is a transfer to those tiles alone.
#[derive(Clone, Debug)]
pub struct HostArray(pub(crate) Value);

impl HostArray {
    /// Its dtype and shape.
    pub fn aval(&self) -> &TensorType {
        self.0.ty().whole()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.aval().shape()
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.aval().dtype()
    }

    /// The data. Fails if the array is traced.
    #[track_caller]
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.0.device().call("read", |call| call.read(&self.0))
    }

    /// A copy of the data. Fails if the array is traced, or if `T` is not its dtype.
    #[track_caller]
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        self.to_tensor()?.to_ndarray()
    }
}
