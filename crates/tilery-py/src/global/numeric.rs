//! The functions whose arrays may be complex. Each such array crosses as the list of its parts.

use pyo3::prelude::*;
use tilery_algorithms::fft::{Fft, Norm};
use tilery_algorithms::linalg::{self, Triangle};
use tilery_global::{ComplexArray, GlobalArray, Numeric as _};
use tilery_tensor::{Result, error};

use super::given::{Array, Axes, Given, choose};
use super::{Outcome, functions, run};
use crate::boundary::callback;
use crate::value::{Value, shared, wrapped};

#[pyclass(frozen, module = "tilery._native")]
pub struct Numeric;

#[derive(FromPyObject)]
struct Parts(Vec<Array>);

impl Given for Parts {
    type Opened = ComplexArray;

    fn open(&self) -> Result<ComplexArray> {
        let mut parts = self.0.open()?.into_iter();
        ComplexArray::of(
            parts.next().ok_or_else(|| error!(Argument, "an array has no parts"))?,
            parts.next(),
        )
    }
}

/// The axes, their lengths and the name of the norm.
#[derive(FromPyObject)]
struct Transform(Vec<isize>, Option<Vec<usize>>, String);

impl Given for Transform {
    type Opened = Fft;

    fn open(&self) -> Result<Fft> {
        let norms =
            [("backward", Norm::Backward), ("ortho", Norm::Ortho), ("forward", Norm::Forward)];
        let fft = Fft::along(self.0.clone()).norm(choose("norm", &self.2, norms)?);
        Ok(self.1.iter().cloned().fold(fft, Fft::lengths))
    }
}

/// A Python function from a list of real arrays to one.
#[derive(FromPyObject)]
struct Function(Py<PyAny>);

impl Given for Function {
    type Opened = Box<dyn Fn(&[GlobalArray]) -> Result<GlobalArray>>;

    fn open(&self) -> Result<Self::Opened> {
        let function = Python::attach(|py| self.0.clone_ref(py));
        Ok(Box::new(move |parts| {
            let parts = wrapped(parts.iter().map(|it| it.as_value().clone()).collect());
            let result = callback(|py| {
                Ok(shared(&[function.bind(py).call1((parts,))?.extract::<Py<Value>>()?]))
            })?;
            Ok(GlobalArray::of(result?.remove(0)))
        }))
    }
}

impl From<ComplexArray> for Outcome {
    fn from(array: ComplexArray) -> Self {
        [array].into()
    }
}

impl<const N: usize> From<[ComplexArray; N]> for Outcome {
    fn from(arrays: [ComplexArray; N]) -> Self {
        let parts = |array: ComplexArray| {
            wrapped(array.parts().into_iter().map(GlobalArray::into_value).collect())
        };
        Self::Parts(arrays.map(parts).into())
    }
}

fn triangle(is_lower: bool, is_unit: bool) -> Triangle {
    match (is_lower, is_unit) {
        (true, false) => Triangle::Lower,
        (true, true) => Triangle::UnitLower,
        (false, false) => Triangle::Upper,
        (false, true) => Triangle::UnitUpper,
    }
}

fn real(result: Result<GlobalArray>) -> Result<ComplexArray> {
    result.map(ComplexArray::from)
}

functions! { Numeric:
    product(arrays: Vec<Parts>, function: Function) => ComplexArray::product(&arrays.iter().collect::<Vec<_>>(), function);
    prod(x: Parts, axes: Axes) => x.prod(axes);
    cumprod(x: Parts, axis: isize) => x.cumprod(axis);
    var(x: Parts, axes: Axes, ddof: usize) => real(x.var(axes, ddof));

    fft(x: Parts, fft: Transform) => fft.forward(&x);
    ifft(x: Parts, fft: Transform) => fft.inverse(&x);
    rfft(x: Parts, fft: Transform) => fft.real_forward(x.real());
    irfft(x: Parts, fft: Transform) => real(fft.real_inverse(&x));

    cholesky(a: Parts) => linalg::cholesky(&a);
    lu(a: Parts) => linalg::lu(&a).map(|it| [it.factors, it.rows.into(), it.swaps.into()]);
    solve(a: Parts, b: Parts) => linalg::solve(&a, &b);
    solve_triangular(a: Parts, b: Parts, is_lower: bool, is_unit: bool) => linalg::solve_triangular(&a, &b, triangle(is_lower, is_unit));
    inv(a: Parts) => linalg::inv(&a);
    det(a: Parts) => linalg::det(&a);
    slogdet(a: Parts) => linalg::slogdet(&a).map(|(sign, size)| [sign, size.widened()]);
    svd(a: Parts, is_complete: bool) => linalg::svd(&a, is_complete).map(|it| [it.u, it.values.into(), it.vh]);
    singular_values(a: Parts) as "svd" => real(linalg::singular_values(&a));
    pinv(a: Parts, cutoff: Parts) => linalg::pinv(&a, cutoff.real());
    qr(a: Parts, is_complete: bool) => linalg::batched_qr(&a, is_complete).map(<[_; 2]>::from);
    eigh(a: Parts) => linalg::batched_eigh(&a).map(|(values, vectors)| [values.into(), vectors]);
}
