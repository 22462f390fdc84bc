//! Arguments as Python gives them, and what they stand for in Rust.

use ndarray::NewAxis;
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyTuple};
use tilery_global::{AnyTerm, GlobalArray, Key, Layout, PadMode, nn};
use tilery_ir::ValueType;
use tilery_ir::op::Padding;
use tilery_runtime::TileShardedArray;
use tilery_tensor::{DType, Number, Result, error};

use crate::device::Device;
use crate::mesh::GivenLayout;
use crate::value::{Plain, Type, Value};

/// It is opened without the GIL, within the call, so that an error names the call.
pub trait Given {
    type Opened;

    fn open(&self) -> Result<Self::Opened>;
}

macro_rules! given {
    ($($Given:ty => $Opened:ty, |$given:ident| $open:expr;)*) => {$(
        impl Given for $Given {
            type Opened = $Opened;

            fn open(&self) -> Result<$Opened> {
                let $given = self;
                $open
            }
        }
    )*};
    ($($Plain:ty),*) => { given!($($Plain => $Plain, |given| Ok(given.to_owned());)*); };
}

given!(bool, usize, isize, f64, String, (usize, usize), Axes);

given! {
    Plain => Number, |number| Ok(number.0);
    Named => DType, |name| name.0.parse();
    Py<Device> => tilery_runtime::Device, |device| Ok(device.get().0.clone());
    Py<Type> => ValueType, |ty| Ok(ty.get().0.clone());
    Py<Value> => TileShardedArray, |value| value.get().tile_array();
    GivenLayout => Layout, |layout| layout.layout();
    Array => GlobalArray, |array| array.0.get().array();
    Promoted => Vec<GlobalArray>, |arrays| GlobalArray::promote(&arrays.0.open()?);
    Index => Vec<Key>, |index| index.0.open();
    Term => AnyTerm, |term| match term {
        Term::Value(array) => array.open().map(AnyTerm::Array),
        Term::Number(number) => Ok(AnyTerm::Number(number.0)),
        Term::Typed(number, dtype) => Ok(AnyTerm::Typed(number.0, dtype.open()?)),
    };
    Mode => PadMode, |mode| choose("mode", &mode.0, [
        ("edge", PadMode::Edge),
        ("reflect", PadMode::Reflect),
        ("symmetric", PadMode::Symmetric),
        ("wrap", PadMode::Wrap),
    ]);
}

impl<G: Given> Given for Option<G> {
    type Opened = Option<G::Opened>;

    fn open(&self) -> Result<Self::Opened> {
        self.as_ref().map(G::open).transpose()
    }
}

impl<G: Given> Given for Vec<G> {
    type Opened = Vec<G::Opened>;

    fn open(&self) -> Result<Self::Opened> {
        self.iter().map(G::open).collect()
    }
}

pub fn choose<T, const N: usize>(what: &str, given: &str, choices: [(&str, T); N]) -> Result<T> {
    let names = choices.each_ref().map(|(name, _)| *name);
    let chosen = choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(given));
    let unknown = || error!(Argument, "there is no {what} {given:?}"; "choose among {names:?}");
    chosen.map(|(_, value)| value).ok_or_else(unknown)
}

/// A value of any kind, as a global array.
#[derive(FromPyObject)]
pub struct Array(Py<Value>);

/// Arrays that are promoted to one dtype.
#[derive(FromPyObject)]
pub struct Promoted(Vec<Array>);

/// The name of a dtype.
#[derive(FromPyObject)]
pub struct Named(String);

#[derive(FromPyObject)]
pub struct Mode(String);

/// An operand of a ufunc. One of NumPy's scalars comes with the name of its dtype.
pub enum Term {
    Value(Array),
    Number(Plain),
    Typed(Plain, Named),
}

impl<'py> FromPyObject<'_, 'py> for Term {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<Value>() {
            object.extract().map(Self::Value)
        } else if object.is_instance_of::<PyTuple>() {
            object.extract().map(|(number, dtype)| Self::Typed(number, dtype))
        } else {
            object.extract().map(Self::Number)
        }
    }
}

/// Some axes or else all, and whether a reduction keeps them.
#[derive(Clone, FromPyObject)]
pub struct Axes(Option<Vec<isize>>, bool);

impl tilery_global::Axes for Axes {
    fn resolve(self, shape: &[usize]) -> Result<Vec<usize>> {
        self.0.map_or_else(|| (..).resolve(shape), |axes| axes.resolve(shape))
    }

    fn are_kept(&self) -> bool {
        self.1
    }
}

/// The stride, the padding and the dilation.
#[derive(FromPyObject)]
pub struct Sliding(Option<Vec<usize>>, GivenPadding, Vec<usize>);

#[derive(FromPyObject)]
enum GivenPadding {
    Named(String),
    Explicit(Vec<(isize, isize)>),
}

impl Given for Sliding {
    type Opened = nn::Sliding;

    fn open(&self) -> Result<nn::Sliding> {
        let Self(stride, padding, dilation) = self;
        let named = [
            ("valid", Padding::Valid),
            ("same", Padding::Same),
            ("same_lower", Padding::SameLower),
        ];
        let padding = match padding {
            GivenPadding::Explicit(amounts) => Padding::Explicit(amounts.clone()),
            GivenPadding::Named(name) => choose("padding", name, named)?,
        };
        let sliding = nn::Sliding::new().padding(padding).dilation(dilation.clone());
        Ok(stride.iter().cloned().fold(sliding, nn::Sliding::stride))
    }
}

#[derive(FromPyObject)]
pub struct Index(Vec<GivenKey>);

/// A slice comes as a tuple of its bounds and its step.
enum GivenKey {
    Fixed(Key),
    Array(Array),
    Between(Array, Array, isize),
}

impl<'py> FromPyObject<'_, 'py> for GivenKey {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if object.is_none() {
            Self::Fixed(NewAxis.into())
        } else if object.is_instance_of::<PyEllipsis>() {
            Self::Fixed(Key::Ellipsis)
        } else if object.is_instance_of::<Value>() {
            Self::Array(object.extract()?)
        } else if !object.is_instance_of::<PyTuple>() {
            Self::Fixed(object.extract::<isize>()?.into())
        } else if object.get_item(0)?.is_instance_of::<Value>() {
            let (start, end, step) = object.extract()?;
            Self::Between(start, end, step)
        } else {
            let (start, end, step) = object.extract()?;
            Self::Fixed(Key::Stepped { start, end, step })
        })
    }
}

impl Given for GivenKey {
    type Opened = Key;

    fn open(&self) -> Result<Key> {
        match self {
            Self::Fixed(key) => Ok(key.clone()),
            Self::Array(array) => array.open().map(Key::Array),
            Self::Between(start, end, step) => Key::between(start.open()?, &end.open()?, *step),
        }
    }
}
