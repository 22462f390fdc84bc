//! The types that a vertex's closure can take, and how each is found in a shard.

use std::ops::{Deref, DerefMut};

use ndarray::{ArrayView, ArrayViewMut, Dimension};
use tilery_tensor::{DType, Element, Error, Result};

use super::{Position, Shard};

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
    pub(super) reads: bool,
    pub(super) writes: bool,
    pub(super) dtype: DType,
    pub(super) rank: Option<usize>,
}

impl Role {
    const fn of<T: Element>(reads: bool, writes: bool, rank: Option<usize>) -> Option<Self> {
        Some(Self { reads, writes, dtype: T::DTYPE, rank })
    }
}

/// Hands out a shard's operands and outputs in order.
pub struct Arguments<'a> {
    shard: Shard<'a>,
    operands: usize,
    outputs: usize,
}

impl<'a> From<Shard<'a>> for Arguments<'a> {
    fn from(shard: Shard<'a>) -> Self {
        Self { shard, operands: 0, outputs: 0 }
    }
}

fn next(counter: &mut usize) -> usize {
    std::mem::replace(counter, *counter + 1)
}

/// A type that a vertex's closure can take.
#[diagnostic::on_unimplemented(
    message = "a vertex can't take `{Self}`",
    note = "a vertex reads `&[T]` or `ArrayView`, writes `&mut [T]` or `ArrayViewMut`, and may \
        take `InPlace<T>`, `Scratch<T>` and `Position`"
)]
pub trait Parameter {
    /// The same type, borrowing from a shard.
    type Of<'a>;

    const ROLE: Option<Role> = None;

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>>;
}

impl<T: Element> Parameter for &[T] {
    type Of<'a> = &'a [T];

    const ROLE: Option<Role> = Role::of::<T>(true, false, None);

    fn take<'a>(from: &mut Arguments<'a>) -> Result<&'a [T]> {
        from.shard.input(next(&mut from.operands))
    }
}

impl<T: Element> Parameter for &mut [T] {
    type Of<'a> = &'a mut [T];

    const ROLE: Option<Role> = Role::of::<T>(false, true, None);

    fn take<'a>(from: &mut Arguments<'a>) -> Result<&'a mut [T]> {
        from.shard.output(next(&mut from.outputs))
    }
}

impl<T: Element, D: Dimension> Parameter for ArrayView<'_, T, D> {
    type Of<'a> = ArrayView<'a, T, D>;

    const ROLE: Option<Role> = Role::of::<T>(true, false, D::NDIM);

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.shard.input_view(next(&mut from.operands))
    }
}

impl<T: Element, D: Dimension> Parameter for ArrayViewMut<'_, T, D> {
    type Of<'a> = ArrayViewMut<'a, T, D>;

    const ROLE: Option<Role> = Role::of::<T>(false, true, D::NDIM);

    fn take<'a>(from: &mut Arguments<'a>) -> Result<Self::Of<'a>> {
        from.shard.output_view(next(&mut from.outputs))
    }
}

impl<T: Element> Parameter for InPlace<'_, T> {
    type Of<'a> = InPlace<'a, T>;

    const ROLE: Option<Role> = Role::of::<T>(true, true, None);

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
#[diagnostic::on_unimplemented(
    message = "a vertex can't return `{Self}`",
    note = "a vertex writes its results to `&mut [T]` parameters, and returns nothing or a \
        `Result<(), E>`"
)]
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

/// A closure or function of up to 12 of the parameters that [`vertex`](super::vertex()) lists.
#[diagnostic::on_unimplemented(
    message = "this is not a closure of a vertex's form",
    note = "write 1 to 12 parameters with their types, as in `|x: &[f32], out: &mut [f32]|`",
    note = "a vertex reads `&[T]` or `ArrayView`, writes `&mut [T]` or `ArrayViewMut`, and may \
        take `InPlace<T>`, `Scratch<T>` and `Position`",
    note = "a vertex writes its results to `&mut [T]` parameters, and returns nothing or a \
        `Result<(), E>`",
    note = "it can't change what it captures, and must own it: add `move`"
)]
pub trait VertexFn<Parameters>: Send + Sync + 'static {
    #[doc(hidden)]
    const ROLES: &'static [Option<Role>];

    #[doc(hidden)]
    fn call(&self, arguments: &mut Arguments<'_>) -> Result<()>;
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
            const ROLES: &'static [Option<Role>] = &[$($P::ROLE),*];

            fn call(&self, arguments: &mut Arguments<'_>) -> Result<()> {
                fn borrowing<R, $($P),*>(body: impl Fn($($P),*) -> R) -> impl Fn($($P),*) -> R {
                    body
                }
                let body = borrowing::<R, $($P::Of<'_>),*>(self);
                body($($P::take(arguments)?),*).into_result()
            }
        }
    };
}

vertex_fns!(A B C D E F G H I J K L);
