//! The values of a node's attributes, and the Rust types that they are read as.

use tilery_tensor::{DType, Tensor};

use crate::dtype::dtype;

pub(crate) enum Attribute {
    Int(i64),
    Float(f32),
    Text(String),
    Tensor(Tensor),
    Ints(Vec<i64>),
    Floats(Vec<f32>),
    Texts(Vec<String>),
}

/// The Rust types of attributes.
pub(crate) trait FromAttribute: Sized {
    fn from_attribute(attribute: &Attribute) -> Option<Self>;
}

macro_rules! attributes {
    ($($Rust:ty: $Kind:ident($value:ident) => $convert:expr;)*) => {$(
        impl FromAttribute for $Rust {
            fn from_attribute(attribute: &Attribute) -> Option<Self> {
                if let Attribute::$Kind($value) = attribute { $convert } else { None }
            }
        }
    )*};
}

attributes! {
    i64: Int(it) => Some(*it);
    usize: Int(it) => (*it).try_into().ok();
    bool: Int(it) => Some(*it != 0);
    DType: Int(it) => dtype(*it).ok();
    f64: Float(it) => Some((*it).into());
    String: Text(it) => Some(it.clone());
    Tensor: Tensor(it) => Some(it.clone());
    Vec<i64>: Ints(it) => Some(it.clone());
    Vec<usize>: Ints(it) => it.iter().map(|&it| it.try_into().ok()).collect();
    Vec<f32>: Floats(it) => Some(it.clone());
    Vec<String>: Texts(it) => Some(it.clone());
}
