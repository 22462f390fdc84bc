//! The derivative column of the element-wise table, as formulas that other ops can compute.

use std::cell::RefCell;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};
use std::ops::{Add, BitAnd, Div, Mul, Neg, Sub};

use smallvec::SmallVec;

use super::Op;

/// How the cotangent of an element-wise op's result gives those of its operands.
#[derive(Debug)]
pub struct Derivative {
    /// Each may use those before it.
    pub formulas: Vec<Formula>,
    /// The formula of each operand in turn. Any further operands have no effect on the slope.
    pub partials: Vec<usize>,
}

/// One step of a [`Derivative`].
#[derive(Debug)]
pub enum Formula {
    /// The op's operand at a position.
    Operand(usize),
    /// The op's result.
    Result,
    /// The cotangent of that.
    Cotangent,
    /// A plain number.
    Number(f64),
    /// An op on earlier formulas.
    Apply(Box<Op>, SmallVec<[usize; 3]>),
}

/// A formula, with the operators that the table's rows use.
#[derive(Clone, Copy)]
struct Symbol<'a> {
    formulas: &'a RefCell<Vec<Formula>>,
    position: usize,
}

/// A symbol or a number.
trait Argument: Copy {
    fn position_in(self, formulas: &RefCell<Vec<Formula>>) -> usize;
}

impl Argument for Symbol<'_> {
    fn position_in(self, _: &RefCell<Vec<Formula>>) -> usize {
        self.position
    }
}

impl Argument for f64 {
    fn position_in(self, formulas: &RefCell<Vec<Formula>>) -> usize {
        Symbol::new(formulas, Formula::Number(self)).position
    }
}

macro_rules! methods {
    (unary: $($unary:ident $Unary:ident),*; binary: $($binary:ident $Binary:ident),*) => {
        $(fn $unary(self) -> Self {
            self.apply(Op::$Unary, &[self.position])
        })*
        $(fn $binary(self, other: impl Argument) -> Self {
            self.binary(Op::$Binary, self, other)
        })*
    };
}

impl<'a> Symbol<'a> {
    fn new(formulas: &'a RefCell<Vec<Formula>>, formula: Formula) -> Self {
        formulas.borrow_mut().push(formula);
        Self { formulas, position: formulas.borrow().len() - 1 }
    }

    fn apply(self, op: Op, operands: &[usize]) -> Self {
        Self::new(self.formulas, Formula::Apply(op.into(), operands.into()))
    }

    fn binary(self, op: Op, x: impl Argument, y: impl Argument) -> Self {
        self.apply(op, &[x.position_in(self.formulas), y.position_in(self.formulas)])
    }

    methods! {
        unary: exp Exp, log Log, sin Sin, cos Cos, sinh Sinh, cosh Cosh, rsqrt Rsqrt,
            square Square, trunc Trunc, digamma Digamma;
        binary: eq Eq, lt Lt, ge Ge, pow Pow, floor_divide FloorDivide
    }

    fn select(self, on_true: impl Argument, on_false: impl Argument) -> Self {
        let cases = [on_true.position_in(self.formulas), on_false.position_in(self.formulas)];
        self.apply(Op::Select, &[self.position, cases[0], cases[1]])
    }

    fn or_one(self) -> Self {
        self.eq(0.0).select(1.0, self)
    }

    /// 1, with the sign bit of this.
    fn unit_sign(self) -> Self {
        self.binary(Op::Copysign, 1.0, self)
    }

    /// The slope of `x` to a fixed power.
    fn power_slope(self, y: i32) -> Self {
        let lowered = if y == 0 { 0 } else { y.saturating_sub(1) };
        f64::from(y) * self.apply(Op::IntegerPow { y: lowered }, &[self.position])
    }

    /// What `x` gets of this cotangent, if `z` is the greater or the lesser of `x` and `y`.
    fn shared(self, [x, y, z]: [Self; 3]) -> Self {
        x.eq(z).select(y.eq(z).select(self * 0.5, self), 0.0)
    }

    /// The derivative of digamma: reflected to the right of a half, and stepped up to where its
    /// asymptotic series is exact to the last digits.
    fn trigamma(self) -> Self {
        const STEPS: u8 = 12;
        const BERNOULLI: [f64; 5] = [1. / 6., -1. / 30., 1. / 42., -1. / 30., 5. / 66.];
        let is_left = self.lt(0.5);
        let x = is_left.select(1.0 - self, self);
        let inverse = 1.0 / (x + f64::from(STEPS));
        let square = inverse.square();
        let series =
            BERNOULLI[..4].iter().rfold(square * BERNOULLI[4], |sum, &it| (sum + it) * square);
        let far = inverse * (1.0 + inverse * 0.5 + series);
        let right = (0..STEPS).fold(far, |sum, step| sum + 1.0 / (x + f64::from(step)).square());
        let sine = (is_left.select(self, 0.5) * PI).sin();
        is_left.select(PI * PI / sine.square() - right, right)
    }
}

macro_rules! operators {
    ($($Trait:ident $method:ident),*) => {$(
        impl<A: Argument> $Trait<A> for Symbol<'_> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                self.binary(Op::$Trait, self, other)
            }
        }

        impl<'a> $Trait<Symbol<'a>> for f64 {
            type Output = Symbol<'a>;

            fn $method(self, other: Symbol<'a>) -> Symbol<'a> {
                other.binary(Op::$Trait, self, other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl BitAnd for Symbol<'_> {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.binary(Op::BitwiseAnd, self, other)
    }
}

impl Neg for Symbol<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.apply(Op::Neg, &[self.position])
    }
}

/// The positions of a row's partials, if it has the column.
macro_rules! column {
    ($symbol:ident, $operands:tt) => {
        return None
    };
    ($symbol:ident, ($($operand:ident),*), $g:ident, $z:ident, $partials:expr) => {{
        let [$($operand),*] = std::array::from_fn(|position| $symbol(Formula::Operand(position)));
        let ($g, $z) = ($symbol(Formula::Cotangent), $symbol(Formula::Result));
        $partials.map(|partial| partial.position).into()
    }};
}

macro_rules! derivatives {
    ({} $(
        $(#[$doc:meta])+
        $variant:ident = $name:ident $operands:tt
        $({ $($param:ident: $ty:ty $(= $default:expr)?),+ })? $(-> $result:ident)?,
        $cost:ident, $tolerance:expr => $kernels:tt $(|$g:ident, $z:ident| $partials:tt)?
    )*) => {
        impl Op {
            /// That of a row of the element-wise table, unless it is flat between its jumps.
            #[doc(hidden)]
            #[expect(unused_variables, reason = "few formulas use all that they are given")]
            pub fn derivative(&self) -> Option<Derivative> {
                let formulas = RefCell::default();
                let symbol = |formula| Symbol::new(&formulas, formula);
                let partials = match *self {
                    $(Op::$variant $({ $($param),+ })? => {
                        column!(symbol, $operands $(, $g, $z, $partials)?)
                    })*
                    _ => return None,
                };
                Some(Derivative { formulas: formulas.take(), partials })
            }
        }
    };
}

crate::elementwise_ops!(derivatives {});
