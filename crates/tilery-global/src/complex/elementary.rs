//! The elementary functions of complex numbers, with NumPy's branch cuts.
//!
//! The inverse functions and `tanh` follow Kahan, "Branch Cuts for Complex Elementary Functions".

use tilery_tensor::Result;

use super::ComplexArray;
use crate::GlobalArray;

/// Beyond this real part, `tanh` is 1 or -1 in any float.
const TANH_SATURATES: f64 = 20.0;

impl ComplexArray {
    /// `e` to the power of each element.
    #[track_caller]
    pub fn exp(&self) -> Result<Self> {
        let (size, y) = (self.re.exp()?, self.imag()?);
        Self::pair(times(&size, &y.cos()?)?, times(&size, &y.sin()?)?)
    }

    /// The natural logarithm, whose imaginary part lies from -π to π.
    #[track_caller]
    pub fn log(&self) -> Result<Self> {
        Self::pair(self.abs()?.log()?, self.angle()?)
    }

    /// The square root whose real part is not negative.
    #[track_caller]
    pub fn sqrt(&self) -> Result<Self> {
        let (x, y) = (&self.re, self.imag()?);
        let halved = self.each(|part| part * 0.5)?;
        let larger = (halved.abs()? + halved.re.abs()?)?.sqrt()?;
        let smaller = larger.equal(0)?.select(0, ((y.abs()? * 0.5)? / &larger)?)?;
        let (smaller, is_left) = (y.isinf()?.select(f64::INFINITY, smaller)?, x.less(0)?);
        Self::pair(
            is_left.select(&smaller, &larger)?,
            is_left.select(larger, smaller)?.copysign(y)?,
        )
    }

    /// Each element divided by its magnitude, or 0.
    #[track_caller]
    pub fn sign(&self) -> Result<Self> {
        let size = self.abs()?;
        let size = size.equal(0)?.select(1, size)?;
        self.each(|part| part / &size)
    }

    pub(super) fn pair(re: GlobalArray, im: GlobalArray) -> Result<Self> {
        Self::of(re, Some(im))
    }

    /// `-i f(i z)`, which turns a hyperbolic function into a circular one, or back.
    pub(super) fn rotated(&self, function: fn(&Self) -> Result<Self>) -> Result<Self> {
        let result = function(&self.times_i()?)?;
        Self::pair(result.imag()?, (-result.re)?)
    }

    pub(super) fn times_i(&self) -> Result<Self> {
        Self::pair((-self.imag()?)?, self.re.clone())
    }

    pub(super) fn plus(&self, number: i32) -> Result<Self> {
        Self::of((&self.re + number)?, self.im.clone())
    }

    pub(super) fn expm1(&self) -> Result<Self> {
        let y = self.imag()?;
        let shortfall = ((&y * 0.5)?.sin()?.square()? * 2)?;
        Self::pair((self.re.expm1()? * y.cos()? - shortfall)?, times(&self.re.exp()?, &y.sin()?)?)
    }

    pub(super) fn sinh(&self) -> Result<Self> {
        let (x, y) = (&self.re, self.imag()?);
        Self::pair(times(&x.sinh()?, &y.cos()?)?, times(&x.cosh()?, &y.sin()?)?)
    }

    pub(super) fn cosh(&self) -> Result<Self> {
        let (x, y) = (&self.re, self.imag()?);
        Self::pair(times(&x.cosh()?, &y.cos()?)?, times(&x.sinh()?, &y.sin()?)?)
    }

    pub(super) fn tanh(&self) -> Result<Self> {
        let (x, y) = (&self.re, self.imag()?);
        let (tan, sinh) = (y.tan()?, x.sinh()?);
        let scaled = ((tan.square()? + 1)? * &sinh)?;
        let divisor = ((&scaled * sinh)? + 1)?;
        let is_far = x.abs()?.greater(TANH_SATURATES)?;
        let im = is_far
            .select(GlobalArray::map(tilery_ir::op::Op::Copysign, (0, &y))?, (tan / &divisor)?)?;
        Self::pair(
            is_far.select(x.sign()?, (scaled * x.cosh()? / divisor)?)?,
            y.equal(0)?.select(&y, im)?,
        )
    }

    pub(super) fn asin(&self) -> Result<Self> {
        let (below, above) = ((-self)?.plus(1)?.sqrt()?, self.plus(1)?.sqrt()?);
        let im = (&below.conj()? * &above)?.imag()?.arcsinh()?;
        Self::pair(self.re.arctan2((&below * &above)?.re)?, im)
    }

    pub(super) fn acos(&self) -> Result<Self> {
        let (below, above) = ((-self)?.plus(1)?.sqrt()?, self.plus(1)?.sqrt()?);
        let im = (&above.conj()? * &below)?.imag()?.arcsinh()?;
        Self::pair((below.re.arctan2(&above.re)? * 2)?, im)
    }

    pub(super) fn acosh(&self) -> Result<Self> {
        let (below, above) = (self.plus(-1)?.sqrt()?, self.plus(1)?.sqrt()?);
        let re = (&below.conj()? * &above)?.re.arcsinh()?;
        Self::pair(re, (below.imag()?.arctan2(&above.re)? * 2)?)
    }

    /// It is odd, and the formula is accurate for a positive real part.
    pub(super) fn atanh(&self) -> Result<Self> {
        let (x, y) = (self.re.abs()?, self.imag()?);
        let (rest, y_squared) = ((1 - &x)?, y.square()?);
        let re = ((((&x / (rest.square()? + &y_squared)?)? * 4)?.log1p()?) * 0.25)?;
        let im = ((&y * 2)?.arctan2((rest * (x + 1)? - y_squared)?)? * 0.5)?;
        let is_far = self.abs()?.isinf()?;
        let right_angle =
            GlobalArray::map(tilery_ir::op::Op::Copysign, (std::f64::consts::FRAC_PI_2, &y))?;
        let im = (&is_far & y.equal(&y)?)?.select(right_angle, im)?;
        Self::pair(is_far.select(0, re)?.copysign(&self.re)?, im)
    }

    /// By squaring, which keeps small powers exact.
    pub(super) fn integer_power(&self, exponent: i32) -> Result<Self> {
        let one = Self::from(GlobalArray::full(self.device(), [], 1, self.re.dtype())?);
        match exponent {
            ..0 => &one / &self.integer_power(-exponent)?,
            0 => Self::pair(
                one.re,
                GlobalArray::full(self.device(), self.shape(), 0, self.re.dtype())?,
            ),
            1 => Ok(self.clone()),
            _ => {
                let half = (self * self)?.integer_power(exponent / 2)?;
                if exponent % 2 == 1 { &half * self } else { Ok(half) }
            }
        }
    }

    pub(super) fn power(&self, exponent: &Self) -> Result<Self> {
        let powers = (exponent * &self.log()?)?.exp()?;
        let (is_zero, of_zero) = (self.abs()?.equal(0)?, exponent.abs()?.equal(0)?);
        let re = is_zero.select(of_zero.converted(self.re.dtype())?, &powers.re)?;
        Self::pair(re, is_zero.select(0, powers.imag()?)?)
    }
}

/// A product in which zero wins, even against an infinity or a NaN.
fn times(a: &GlobalArray, b: &GlobalArray) -> Result<GlobalArray> {
    let product = (a * b)?;
    ((a.equal(0)? | b.equal(0)?)? & product.isnan()?)?.select(a.equal(0)?.select(a, b)?, product)
}
