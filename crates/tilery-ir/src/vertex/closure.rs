//! Vertices from closures, whose parameter types say what they read and write.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use tilery_tensor::{DType, Element, Error, Result, TensorType, ensure, error};

use super::shard::{check_dtype, check_rank};
use super::{Position, Shard, Signature, Vertex};
use crate::{Param, Params};

/// Makes a vertex of a closure over one shard. Its parameters, in any order, may be:
///
/// | Parameter | Meaning |
/// | --- | --- |
/// | `&[T]`, `ArrayView<T, D>` | the next operand |
/// | `&mut [T]`, `ArrayViewMut<T, D>` | the next output, which starts as zeros |
/// | [`InPlace<T>`] | the next operand, which becomes the next output |
/// | [`Scratch<T>`] | the memory asked for with [`FnVertex::scratch`] |
/// | [`Position`] | the tile and the shard |
///
/// It returns nothing, or a `Result` with any error. Outputs have the first operand's shape unless
/// [`FnVertex::output_shapes`] says otherwise.
pub fn vertex<Parameters, F: VertexFn<Parameters>>(name: impl Into<String>, body: F) -> FnVertex {
    FnVertex {
        name: name.into(),
        params: Params::new(),
        roles: F::roles(),
        body: Arc::new(move |shard| body.call(Arguments { shard, operands: 0, outputs: 0 })),
        output_shapes: None,
        refinements: Vec::new(),
    }
}

type Rule<T> = Arc<dyn Fn(&[TensorType]) -> T + Send + Sync>;
type Refinement = Arc<dyn Fn(Signature, &[TensorType]) -> Signature + Send + Sync>;
type Body = Arc<dyn Fn(Shard<'_>) -> Result<()> + Send + Sync>;

/// A closure as a vertex, from [`vertex`]. Each rule is a function of the operands' shard types.
#[derive(Clone)]
#[must_use]
pub struct FnVertex {
    name: String,
    params: Params,
    roles: Vec<Role>,
    body: Body,
    output_shapes: Option<Rule<Vec<Vec<usize>>>>,
    refinements: Vec<Refinement>,
}

impl FnVertex {
    /// Gives one shape for each output that isn't in place.
    pub fn output_shapes<Shapes: IntoIterator<Item: AsRef<[usize]>>>(
        self,
        rule: impl Fn(&[TensorType]) -> Shapes + Send + Sync + 'static,
    ) -> Self {
        let shapes = move |operands: &[TensorType]| {
            rule(operands).into_iter().map(|shape| shape.as_ref().to_vec()).collect()
        };
        Self { output_shapes: Some(Arc::new(shapes)), ..self }
    }

    /// See [`Signature::cycles`].
    pub fn cycles(self, rule: impl Fn(&[TensorType]) -> u64 + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.cycles(rule(operands)))
    }

    /// See [`Signature::instructions`].
    pub fn instructions(self, rule: impl Fn(&[TensorType]) -> u64 + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.instructions(rule(operands)))
    }

    /// See [`Signature::scratch`].
    pub fn scratch(self, rule: impl Fn(&[TensorType]) -> usize + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.scratch(rule(operands)))
    }

    /// See [`Signature::workers`].
    pub fn workers(self, workers: usize) -> Self {
        self.refined(move |signature, _| signature.workers(workers))
    }

    /// Records a value that the closure captured, for the program's text.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Param>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    fn refined(
        mut self,
        refinement: impl Fn(Signature, &[TensorType]) -> Signature + Send + Sync + 'static,
    ) -> Self {
        self.refinements.push(Arc::new(refinement));
        self
    }

    fn check_operands(&self, operands: &[TensorType]) -> Result<()> {
        let readers = self.roles.iter().filter(|role| role.reads);
        let expected = readers.clone().count();
        ensure!(
            operands.len() == expected,
            Argument,
            "it takes {expected} operands, and got {}",
            operands.len()
        );
        readers.zip(operands).enumerate().try_for_each(|(index, (role, ty))| {
            check_dtype("operand", index, ty, role.dtype)?;
            check_rank("operand", index, ty, role.rank.unwrap_or(ty.rank()))
        })
    }

    fn fresh_shapes(&self, operands: &[TensorType]) -> Result<Vec<Vec<usize>>> {
        let expected = self.roles.iter().filter(|role| !role.reads).count();
        let shapes = match (&self.output_shapes, operands.first()) {
            (Some(rule), _) => rule(operands),
            (None, Some(first)) => vec![first.shape().to_vec(); expected],
            (None, None) => Vec::new(),
        };
        ensure!(shapes.len() == expected, Argument,
            "it has {expected} outputs, but {} output shapes", shapes.len();
            "give one shape for each with output_shapes");
        Ok(shapes)
    }
}

impl Vertex for FnVertex {
    fn name(&self) -> &str {
        &self.name
    }

    fn params(&self) -> Params {
        self.params.clone()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        self.check_operands(operands)?;
        let mut shapes = self.fresh_shapes(operands)?.into_iter();
        let (mut signature, mut operand, mut output) = (Signature::new(), 0, 0);
        for role in &self.roles {
            if role.reads && role.writes {
                signature = signature.in_place(operand);
            } else if role.writes {
                let shape =
                    shapes.next().ok_or_else(|| error!(Argument, "too few output shapes"))?;
                let ty = TensorType::new(role.dtype, shape)?;
                check_rank("output", output, &ty, role.rank.unwrap_or(ty.rank()))?;
                signature = signature.output(ty);
            }
            operand += usize::from(role.reads);
            output += usize::from(role.writes);
        }
        Ok(self.refinements.iter().fold(signature, |signature, refine| refine(signature, operands)))
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        (self.body)(shard)
    }
}

/// A closure parameter for an operand that the vertex changes and returns.
pub struct InPlace<'a, T>(pub &'a mut [T]);

/// A closure parameter for the vertex's working memory.
pub struct Scratch<'a, T>(pub &'a mut [T]);

macro_rules! deref_to_slice {
    ($($wrapper:ident),*) => {$(
        impl<T> Deref for $wrapper<'_, T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                self.0
            }
        }

        impl<T> DerefMut for $wrapper<'_, T> {
            fn deref_mut(&mut self) -> &mut [T] {
                self.0
            }
        }
    )*};
}

deref_to_slice!(InPlace, Scratch);

/// What one array parameter of a closure is.
#[derive(Clone, Copy)]
pub struct Role {
    reads: bool,
    writes: bool,
    dtype: DType,
    rank: Option<usize>,
}

impl Role {
    fn of<T: Element>(reads: bool, writes: bool, rank: Option<usize>) -> Option<Self> {
        Some(Self { reads, writes, dtype: T::DTYPE, rank })
    }
}

/// Hands out a shard's operands and outputs in order.
pub struct Arguments<'a> {
    shard: Shard<'a>,
    operands: usize,
    outputs: usize,
}

fn next(counter: &mut usize) -> usize {
    std::mem::replace(counter, *counter + 1)
}

/// A type that a vertex's closure can take.
pub trait Parameter {
    /// The same type, borrowing from a shard.
    type Of<'a>;

    fn role() -> Option<Role> {
        None
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>>;
}

impl<T: Element> Parameter for &[T] {
    type Of<'a> = &'a [T];

    fn role() -> Option<Role> {
        Role::of::<T>(true, false, None)
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<&'a [T]> {
        from.shard.input(next(&mut from.operands))
    }
}

impl<T: Element> Parameter for &mut [T] {
    type Of<'a> = &'a mut [T];

    fn role() -> Option<Role> {
        Role::of::<T>(false, true, None)
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<&'a mut [T]> {
        from.shard.output(next(&mut from.outputs))
    }
}

impl<T: Element, D: Dimension> Parameter for ArrayView<'_, T, D> {
    type Of<'a> = ArrayView<'a, T, D>;

    fn role() -> Option<Role> {
        Role::of::<T>(true, false, D::NDIM)
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.shard.input_view(next(&mut from.operands))
    }
}

impl<T: Element, D: Dimension> Parameter for ArrayViewMut<'_, T, D> {
    type Of<'a> = ArrayViewMut<'a, T, D>;

    fn role() -> Option<Role> {
        Role::of::<T>(false, true, D::NDIM)
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.shard.output_view(next(&mut from.outputs))
    }
}

impl<T: Element> Parameter for InPlace<'_, T> {
    type Of<'a> = InPlace<'a, T>;

    fn role() -> Option<Role> {
        Role::of::<T>(true, true, None)
    }

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.operands += 1;
        from.shard.output(next(&mut from.outputs)).map(InPlace)
    }
}

impl<T: Element> Parameter for Scratch<'_, T> {
    type Of<'a> = Scratch<'a, T>;

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.shard.scratch().map(Scratch)
    }
}

impl Parameter for Position {
    type Of<'a> = Self;

    fn take(from: &mut Arguments<'_>) -> Result<Self> {
        Ok(from.shard.position())
    }
}

/// What a vertex's closure may return.
pub trait Outcome {
    fn into_result(self) -> Result<()>;
}

impl Outcome for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> Outcome for Result<(), E> {
    fn into_result(self) -> Result<()> {
        self.map_err(Error::vertex)
    }
}

/// A closure or function of up to 12 of the parameters that [`vertex`] lists.
pub trait VertexFn<Parameters>: Send + Sync + 'static {
    #[doc(hidden)]
    fn roles() -> Vec<Role>;

    #[doc(hidden)]
    fn call(&self, arguments: Arguments<'_>) -> Result<()>;
}

macro_rules! vertex_fns {
    () => {};
    ($First:ident $($Rest:ident)*) => {
        vertex_fns!(@impl $First $($Rest)*);
        vertex_fns!($($Rest)*);
    };
    (@impl $($P:ident)*) => {
        // The first bound infers the parameter types; the second lets them borrow from any shard.
        impl<Body, R: Outcome, $($P: Parameter),*> VertexFn<fn($($P),*) -> R> for Body
        where
            Body: Fn($($P),*) -> R + for<'a> Fn($($P::Of<'a>),*) -> R + Send + Sync + 'static,
        {
            fn roles() -> Vec<Role> {
                [$($P::role()),*].into_iter().flatten().collect()
            }

            fn call(&self, mut arguments: Arguments<'_>) -> Result<()> {
                fn borrowing<R, $($P),*>(body: impl Fn($($P),*) -> R) -> impl Fn($($P),*) -> R {
                    body
                }
                let body = borrowing::<R, $($P::Of<'_>),*>(self);
                body($($P::take(&mut arguments)?),*).into_result()
            }
        }
    };
}

vertex_fns!(A B C D E F G H I J K L);
