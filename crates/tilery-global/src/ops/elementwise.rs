//! Element-wise ops, with NumPy's broadcasting.

use tilery_ir::IntoMapping;
use tilery_ir::op::Op;
use tilery_runtime::{MapInput, Operand, Supplied, TileShardedArray, Value, library};
use tilery_tensor::{DType, Number, Result, TensorType, ensure, error};

use crate::axes::broadcast;
use crate::plan::{Job, Read, Site};
use crate::{AsGlobal, GlobalArray};

/// An operand of an element-wise op: a global array, a loop index or a plain number.
///
/// A number takes the dtype of the other operands, if it fits.
pub trait Term {
    #[doc(hidden)]
    fn into_any(self) -> AnyTerm;
}

/// A term, whatever its Rust type.
pub enum AnyTerm {
    /// An array.
    Array(Box<GlobalArray>),
    /// A scalar that every tile knows.
    Index(Value),
    /// A number with no dtype yet.
    Number(Number),
}

#[doc(hidden)]
impl Term for AnyTerm {
    fn into_any(self) -> AnyTerm {
        self
    }
}

impl Term for GlobalArray {
    fn into_any(self) -> AnyTerm {
        AnyTerm::Array(self.into())
    }
}

impl Term for &GlobalArray {
    fn into_any(self) -> AnyTerm {
        self.clone().into_any()
    }
}

impl<O: Operand> Term for O {
    fn into_any(self) -> AnyTerm {
        match self.into_supplied() {
            Supplied::Number(number) => AnyTerm::Number(number),
            Supplied::Value(value) if value.ty().is_everywhere() => AnyTerm::Index(value),
            Supplied::Value(value) => TileShardedArray::from_value(value).array().into_any(),
        }
    }
}

/// An array or a vector of [`Term`]s, or a tuple of two or three.
pub trait Terms {
    #[doc(hidden)]
    fn into_vec(self) -> Vec<AnyTerm>;
}

impl<T: Term, const N: usize> Terms for [T; N] {
    fn into_vec(self) -> Vec<AnyTerm> {
        self.map(T::into_any).into()
    }
}

impl<T: Term> Terms for Vec<T> {
    fn into_vec(self) -> Vec<AnyTerm> {
        self.into_iter().map(T::into_any).collect()
    }
}

impl<A: Term, B: Term> Terms for (A, B) {
    fn into_vec(self) -> Vec<AnyTerm> {
        vec![self.0.into_any(), self.1.into_any()]
    }
}

impl<A: Term, B: Term, C: Term> Terms for (A, B, C) {
    fn into_vec(self) -> Vec<AnyTerm> {
        vec![self.0.into_any(), self.1.into_any(), self.2.into_any()]
    }
}

impl GlobalArray {
    /// Applies an element-wise op: `GlobalArray::map(Op::Exp, [&x])`, or `map(Op::Lt, (&x, 0))`.
    ///
    /// Fails if the op isn't element-wise, if no operand is an array, if the shapes don't
    /// broadcast, or if the dtypes don't suit the op.
    #[track_caller]
    pub fn map(op: Op, operands: impl Terms) -> Result<Self> {
        library(op.name(), || map(&op, &operands.into_vec()))
    }

    /// The array in another dtype, as `convert_element_type` gives it.
    #[track_caller]
    pub fn astype(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() { Ok(self.clone()) } else { Self::map(Op::convert(dtype), [self]) }
    }

    /// NumPy's `where`: `on_true` where this array of bools holds, and `on_false` elsewhere.
    #[track_caller]
    pub fn select(&self, on_true: impl Term, on_false: impl Term) -> Result<Self> {
        Self::map(Op::Select, (self, on_true, on_false))
    }

    /// Where the array goes if it is placed for its own sake.
    pub(crate) fn plan_copy(&self) -> Result<Site> {
        let (device, lens, reads) = (self.device(), self.shape().into(), vec![Read::whole(self)]);
        Job { device, lens, reads, dtype: self.dtype(), fold: None, work: None }.plan()
    }
}

fn map(op: &Op, terms: &[AnyTerm]) -> Result<GlobalArray> {
    ensure!(op.is_elementwise(), Argument, "{} doesn't work element by element", op.name();
        "use a method of the array, or tile_map on its shards");
    let arrays =
        terms.iter().filter_map(|it| if let AnyTerm::Array(it) = it { Some(it) } else { None });
    let arrays: Vec<_> = arrays.collect();
    let first = arrays.first().ok_or_else(|| error!(Type, "no operand is an array"; "give one"))?;
    let shape = broadcast(&arrays.iter().map(|array| array.shape()).collect::<Vec<_>>())?;
    let dtype = result_dtype(op, terms)?;
    TensorType::new(dtype, &shape)?;

    let read = |array: &GlobalArray| {
        let loops = array.shape().iter().zip(shape.len() - array.ndim()..);
        Read::new(array, loops.map(|(&len, it)| (len == shape[it]).then_some(it)))
    };
    let (device, reads) = (first.device(), arrays.iter().map(|array| read(array)).collect());
    let job =
        Job { device, lens: shape.to_vec(), reads, dtype, fold: None, work: Some(&|it| it.op(op)) };
    job.run(|_, blocks| {
        let mut blocks = blocks.iter().map(TileShardedArray::as_value);
        let inputs = terms.iter().filter_map(|term| match term {
            AnyTerm::Array(_) => Some(MapInput::Value(blocks.next()?.into())),
            AnyTerm::Index(index) => Some(MapInput::Value(index.into())),
            AnyTerm::Number(number) => Some(MapInput::Number(*number)),
        });
        let inputs: Vec<_> = inputs.collect();
        let mut results =
            device.call(op.name(), |call| call.map(op.clone().into_mapping(), &inputs))?;
        Ok(TileShardedArray::from_value(results.remove(0)))
    })
}

/// Checks the dtypes and the numbers before anything moves.
fn result_dtype(op: &Op, terms: &[AnyTerm]) -> Result<DType> {
    let own = terms.iter().map(|term| match term {
        AnyTerm::Array(array) => Some(array.dtype()),
        AnyTerm::Index(index) => Some(index.ty().dtype()),
        AnyTerm::Number(_) => None,
    });
    let own: Vec<_> = own.collect();
    let types = terms.iter().enumerate().map(|(position, term)| match term {
        AnyTerm::Array(array) => Ok(array.aval().clone()),
        AnyTerm::Index(index) => Ok(TensorType::scalar(index.ty().dtype())),
        AnyTerm::Number(number) => {
            let dtype = op.number_dtype(position, &own).ok_or_else(|| {
                error!(Type, "the number {number} has no array to take its dtype from";
                    "make it a 0-d array")
            })?;
            Ok(number.to_tensor(dtype)?.ty().clone())
        }
    });
    Ok(op.result_types(&types.collect::<Result<Vec<_>>>()?)?[0].dtype())
}

macro_rules! operators {
    ($Self:ty) => {
        operators!(@unary $Self, Neg neg Neg, Not not BitwiseNot);
        operators!(@binary $Self, Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem,
            BitAnd bitand BitwiseAnd, BitOr bitor BitwiseOr, BitXor bitxor BitwiseXor);
        operators!(@left f64, $Self, Add add, Sub sub, Mul mul, Div div);
        operators!(@left i32, $Self, Add add, Sub sub, Mul mul, Div div);
    };
    (@unary $Self:ty, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl std::ops::$Trait for $Self {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self) -> Self::Output {
                GlobalArray::map(Op::$op, [self])
            }
        }
    )*};
    (@binary $Self:ty, $($Trait:ident $method:ident $op:ident),*) => {$(
        impl<T: Term> std::ops::$Trait<T> for $Self {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self, other: T) -> Self::Output {
                GlobalArray::map(Op::$op, (self, other))
            }
        }
    )*};
    (@left $Number:ty, $Self:ty, $($Trait:ident $method:ident),*) => {$(
        impl std::ops::$Trait<$Self> for $Number {
            type Output = Result<GlobalArray>;

            #[track_caller]
            fn $method(self, other: $Self) -> Self::Output {
                GlobalArray::map(Op::$Trait, (self, other))
            }
        }
    )*};
}

operators!(GlobalArray);
operators!(&GlobalArray);
