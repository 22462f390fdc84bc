//! Complex arrays. The chip has no complex numbers, so each is two real global arrays.

mod elementary;
mod ufunc;

use std::ops::{Add, Div, Mul, Neg, Sub};
use std::path::Path;

use tilery_ir::op::Op;
use tilery_runtime::{Arguments, Arrays, Collected, Device, Flat, library};
use tilery_tensor::{DType, Result, Stored, ensure};

pub use self::ufunc::ComplexTerm;
use crate::axes::{broadcast, one_axis};
use crate::ops::join;
use crate::{Axes, GlobalArray, IntoGlobal, Keep};

/// A global array of complex numbers, as its real and its imaginary parts in `f32` or `f64`.
///
/// One that is made [`from`](From) a real array stores no imaginary part, and arithmetic skips it.
/// Operators take references, and promote nothing.
#[derive(Clone, Debug)]
pub struct ComplexArray {
    re: GlobalArray,
    im: Option<GlobalArray>,
}

/// A [`GlobalArray`] or a [`ComplexArray`], for the algorithms that take either.
pub trait Numeric: Clone + Into<ComplexArray> {
    #[doc(hidden)]
    fn narrowed(array: ComplexArray) -> Self;

    #[doc(hidden)]
    fn widened(&self) -> ComplexArray {
        self.clone().into()
    }
}

impl Numeric for GlobalArray {
    fn narrowed(array: ComplexArray) -> Self {
        array.re
    }
}

impl Numeric for ComplexArray {
    fn narrowed(array: Self) -> Self {
        array
    }
}

impl From<GlobalArray> for ComplexArray {
    fn from(re: GlobalArray) -> Self {
        Self { re, im: None }
    }
}

impl ComplexArray {
    /// `re + i im`. The two are broadcast together, and promoted to `f32` at least.
    #[track_caller]
    pub fn new(re: &GlobalArray, im: &GlobalArray) -> Result<Self> {
        library("complex", || {
            let dtype = join(join(re.dtype(), im.dtype()), DType::F32);
            Self::of(re.astype(dtype)?, Some(im.astype(dtype)?))
        })
    }

    /// Reads a tensor file that holds one array, complex or real. It has no place on the tiles yet.
    pub fn load(device: &Device, path: impl AsRef<Path>) -> Result<Self> {
        let Stored { tensor, is_complex } = Stored::load(path.as_ref())?;
        let array = tensor.into_global(device)?;
        if is_complex { Self::from_interleaved(&array) } else { Ok(array.into()) }
    }

    /// Reads the array, and writes it as [`Tensor::save`](tilery_tensor::Tensor::save) does.
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let tensor = Self::new(&self.re, &self.imag()?)?.interleaved()?.to_tensor()?;
        Stored { tensor, is_complex: true }.save(path.as_ref())
    }

    /// The real part.
    pub fn real(&self) -> &GlobalArray {
        &self.re
    }

    /// The imaginary part.
    #[track_caller]
    pub fn imag(&self) -> Result<GlobalArray> {
        self.im
            .clone()
            .map_or_else(|| GlobalArray::full(self.device(), self.shape(), 0, self.re.dtype()), Ok)
    }

    /// The device that made it.
    pub fn device(&self) -> &Device {
        self.re.device()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.re.shape()
    }

    /// Applies a linear function to each part: `z.each(|part| part.sum(0))`. Views, indexing, sums,
    /// means and scaling by a real number are all linear.
    pub fn each(&self, linear: impl Fn(&GlobalArray) -> Result<GlobalArray>) -> Result<Self> {
        Self::of(linear(&self.re)?, self.im.as_ref().map(linear).transpose()?)
    }

    /// Applies a function that is linear in its arrays together, such as a concatenation, to the
    /// real parts and to the imaginary ones.
    pub fn each_of(
        arrays: &[&Self],
        linear: impl Fn(&[GlobalArray]) -> Result<GlobalArray>,
    ) -> Result<Self> {
        let re = linear(&arrays.iter().map(|it| it.re.clone()).collect::<Vec<_>>())?;
        if arrays.iter().all(|it| it.im.is_none()) {
            return Ok(re.into());
        }
        Self::of(re, Some(linear(&arrays.iter().map(|it| it.imag()).collect::<Result<Vec<_>>>()?)?))
    }

    /// Applies a function that is linear in each of its arrays, such as a product, an `einsum` or a
    /// convolution. It is called for each choice of parts.
    pub fn product(
        arrays: &[&Self],
        multilinear: impl Fn(&[GlobalArray]) -> Result<GlobalArray>,
    ) -> Result<Self> {
        let complex: Vec<_> = (0..arrays.len()).filter(|&at| arrays[at].im.is_some()).collect();
        ensure!(complex.len() <= 8, Limit, "it has {} complex operands", complex.len(); "take at most 8 at a time");
        let mut totals: [Option<GlobalArray>; 2] = [None, None];
        for choice in 0u32..1 << complex.len() {
            let mut parts: Vec<_> = arrays.iter().map(|it| it.re.clone()).collect();
            for (_, &at) in complex.iter().enumerate().filter(|(bit, _)| choice >> bit & 1 == 1) {
                parts[at] = arrays[at].imag()?;
            }
            // The term is multiplied by `i` for each imaginary part in it.
            let (term, power) = (multilinear(&parts)?, choice.count_ones() as usize);
            let total = &mut totals[power % 2];
            *total = Some(match total.take() {
                Some(total) if power % 4 >= 2 => (total - term)?,
                Some(total) => (total + term)?,
                None => term,
            });
        }
        let [re, im] = totals;
        Self::of(re.expect("the real parts make a term"), im)
    }

    /// [`GlobalArray::matmul`].
    #[track_caller]
    pub fn matmul(&self, other: &Self) -> Result<Self> {
        library("matmul", || Self::product(&[self, other], |it| it[0].matmul(&it[1])))
    }

    /// The conjugate.
    #[track_caller]
    pub fn conj(&self) -> Result<Self> {
        Self::of(self.re.clone(), self.im.as_ref().map(Neg::neg).transpose()?)
    }

    /// The conjugate, with the last two axes swapped.
    #[track_caller]
    pub fn adjoint(&self) -> Result<Self> {
        self.conj()?.each(|part| part.swapaxes(-1, -2))
    }

    /// The magnitude.
    #[track_caller]
    pub fn abs(&self) -> Result<GlobalArray> {
        self.im.as_ref().map_or_else(|| self.re.abs(), |im| self.re.hypot(im))
    }

    /// The square of the magnitude.
    #[track_caller]
    pub fn abs_squared(&self) -> Result<GlobalArray> {
        self.im.iter().try_fold(self.re.square()?, |total, im| total + im.square()?)
    }

    /// The angle from the positive real axis, from -π to π.
    #[track_caller]
    pub fn angle(&self) -> Result<GlobalArray> {
        self.imag()?.arctan2(&self.re)
    }

    /// `on_true` where `condition` holds, and `on_false` elsewhere.
    #[track_caller]
    pub fn select(condition: &GlobalArray, on_true: &Self, on_false: &Self) -> Result<Self> {
        Self::each_of(&[on_true, on_false], |it| condition.select(&it[0], &it[1]))
    }

    /// The variance, which is real.
    #[track_caller]
    pub fn var(&self, axes: impl Axes + Clone, ddof: usize) -> Result<GlobalArray> {
        let of = |part: &GlobalArray| part.var(axes.clone(), ddof);
        self.im.iter().try_fold(of(&self.re)?, |total, im| total + of(im)?)
    }

    /// The product over some axes.
    #[track_caller]
    pub fn prod(&self, axes: impl Axes) -> Result<Self> {
        library("prod", || {
            let (are_kept, axes) = (axes.are_kept(), axes.resolve(self.shape())?);
            let lens = self.shape().iter().enumerate();
            let kept = lens.filter_map(|(axis, &len)| {
                if axes.contains(&axis) { are_kept.then_some(1) } else { Some(len) }
            });
            let mut rows = self.each(|part| part.merged_in_front(&axes))?;
            rows = rows.with_ones(0, rows.shape()[0].next_power_of_two() - rows.shape()[0])?;
            while let len @ 2.. = rows.shape()[0] {
                rows = (&rows.each(|it| it.narrow(0, 0..len / 2))?
                    * &rows.each(|it| it.narrow(0, len / 2..len))?)?;
            }
            let shape: Vec<_> = kept.collect();
            rows.each(|part| part.reshaped(&shape))
        })
    }

    /// The running product along `axis`, in as many rounds as its length has bits.
    #[track_caller]
    pub fn cumprod(&self, axis: isize) -> Result<Self> {
        library("cumprod", || {
            let axis = one_axis(axis, self.shape())?;
            let len = self.shape()[axis];
            let mut distances = (0..).map(|round| 1usize << round).take_while(|&it| it < len);
            distances.try_fold(self.clone(), |total, distance| {
                &total
                    * &total
                        .each(|it| it.narrow(axis, 0..len - distance))?
                        .with_ones(axis, distance)?
            })
        })
    }

    /// With `count` ones in front along an axis.
    fn with_ones(&self, axis: usize, count: usize) -> Result<Self> {
        let widths: Vec<_> =
            (0..self.shape().len()).map(|it| (if it == axis { count } else { 0 }, 0)).collect();
        Self::of(
            self.re.pad(&widths, 1)?,
            self.im.as_ref().map(|im| im.pad(&widths, 0)).transpose()?,
        )
    }
}

#[doc(hidden)]
impl ComplexArray {
    /// The parts have one dtype, and are broadcast together.
    pub fn of(re: GlobalArray, im: Option<GlobalArray>) -> Result<Self> {
        let Some(im) = im else { return Ok(re.into()) };
        if re.shape() == im.shape() {
            return Ok(Self { re, im: Some(im) });
        }
        let shape = broadcast(&[re.shape(), im.shape()])?;
        Ok(Self { re: re.broadcast_to(&shape)?, im: Some(im.broadcast_to(&shape)?) })
    }

    /// The parts that it stores.
    pub fn parts(&self) -> Vec<GlobalArray> {
        [&self.re].into_iter().chain(&self.im).cloned().collect()
    }

    /// The parts that it stores, along a new last axis.
    pub fn interleaved(&self) -> Result<GlobalArray> {
        match &self.im {
            Some(im) => GlobalArray::stack([&self.re, im], -1),
            None => self.re.expand_dims([-1]),
        }
    }

    /// Undoes [`interleaved`](Self::interleaved).
    pub fn from_interleaved(parts: &GlobalArray) -> Result<Self> {
        let part = |at: usize| parts.index((crate::Key::Ellipsis, at));
        Self::of(part(0)?, (parts.shape().last() == Some(&2)).then(|| part(1)).transpose()?)
    }

    /// The largest magnitude of any part over some axes, or 1 if that is 0 or not finite.
    pub fn unit(&self, axes: &[isize]) -> Result<GlobalArray> {
        let sizes = self.im.iter().try_fold(self.re.abs()?, |most, im| most.maximum(im.abs()?))?;
        let most = sizes.max(Keep(axes))?;
        (most.greater(0)? & most.isfinite()?)?.select(most, 1)
    }
}

impl Add for &ComplexArray {
    type Output = Result<ComplexArray>;

    #[track_caller]
    fn add(self, other: Self) -> Self::Output {
        let im = match (&self.im, &other.im) {
            (Some(own), Some(others)) => Some((own + others)?),
            (own, others) => own.as_ref().or(others.as_ref()).cloned(),
        };
        ComplexArray::of((&self.re + &other.re)?, im)
    }
}

impl Sub for &ComplexArray {
    type Output = Result<ComplexArray>;

    #[track_caller]
    fn sub(self, other: Self) -> Self::Output {
        let im = match (&self.im, &other.im) {
            (Some(own), Some(others)) => Some((own - others)?),
            (None, Some(others)) => Some((0 - others)?),
            (own, None) => own.clone(),
        };
        ComplexArray::of((&self.re - &other.re)?, im)
    }
}

impl Mul for &ComplexArray {
    type Output = Result<ComplexArray>;

    #[track_caller]
    fn mul(self, other: Self) -> Self::Output {
        library("multiply", || ComplexArray::product(&[self, other], |it| &it[0] * &it[1]))
    }
}

impl Div for &ComplexArray {
    type Output = Result<ComplexArray>;

    /// The divisor is scaled first, so that its square can't overflow.
    #[track_caller]
    fn div(self, other: Self) -> Self::Output {
        library("divide", || {
            let Some(im) = &other.im else { return self.each(|part| part / &other.re) };
            let unit = GlobalArray::map(Op::Max, [other.re.abs()?, im.abs()?])?;
            let scaled = other.each(|part| part / &unit)?;
            let size = scaled.abs_squared()?;
            let quotient = (self * &scaled.conj()?.each(|part| part / &size)?)?;
            ComplexArray::select(&unit.equal(0)?, self, &quotient)?.each(|part| part / &unit)
        })
    }
}

impl Neg for &ComplexArray {
    type Output = Result<ComplexArray>;

    #[track_caller]
    fn neg(self) -> Self::Output {
        self.each(|part| -part)
    }
}

impl Arrays for ComplexArray {
    fn flatten(self, into: &mut Flat) {
        [self.re].into_iter().chain(self.im).collect::<Vec<_>>().flatten(into);
    }

    fn rebuild(from: &mut Flat) -> Self {
        let mut parts = Vec::<GlobalArray>::rebuild(from);
        Self { re: parts.remove(0), im: parts.pop() }
    }
}

impl Arguments for &ComplexArray {
    type Traced = ComplexArray;

    fn collect(self, into: &mut Collected) -> Result<()> {
        into.push_all(self.clone())
    }
}
