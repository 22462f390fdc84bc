//! Expands the two tables into [`Op`](super::Op), its parameters and its catalog.

/// Rewrites the element-wise rows as structured ones, and declares them all.
macro_rules! join_tables {
    (
        { $($structured:tt)* }
        $(
            $(#[doc = $doc:literal])+
            $variant:ident = $name:ident $operands:tt $({ $($params:tt)* })? $(-> $result:ident)?,
            $cost:ident, $tolerance:expr => { $($class:ident: $kernel:expr),+ }
            $(|$g:ident, $z:ident| $partials:tt)?
        )*
    ) => {
        declare_ops! {
            $(
                $(#[doc = $doc])+
                $variant = $name $operands $({ $($params)* })?,
                &[$(class::$class),+].concat(), $tolerance,
                Expression {
                    cost: &ElementCost::$cost,
                    result: None $(.or(Some(DType::$result)))?,
                };
            )*
            $($structured)*
        }
    };
}

macro_rules! declare_ops {
    ($(
        $(#[doc = $doc:literal])+
        $variant:ident = $name:ident($($operand:ident),* $(,)? $(..$rest:ident)?)
        $({ $($param:ident: $ty:ty $(= $default:expr)?),+ })?,
        $dtypes:expr, $tolerance:expr $(, $expression:expr)?;
    )*) => {
        /// A built-in op, with its parameters. The names and meanings are those of `jax.lax`.
        ///
        /// An op sees one shard of each operand. These rules hold for all of them:
        ///
        /// - Dtypes are never promoted. The shard shapes of an element-wise op broadcast as in
        ///   NumPy. A negative axis counts from the last.
        /// - Integers wrap.
        /// - `f16` and `bf16` are computed in `f32`, sums and products of many elements included,
        ///   and rounded once at the end of the op.
        /// - An op that does arithmetic gives only one NaN: the quiet one with no sign and no
        ///   payload. If the spec flushes denormals, it replaces each subnormal in its result with
        ///   a zero of the same sign. An op that only moves elements keeps every bit.
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "a variant's meaning covers its parameters")]
        #[non_exhaustive]
        pub enum Op {
            $($(#[doc = $doc])+ $variant $({ $($param: $ty),+ })?,)*
        }

        impl Op {
            /// The op's position in the catalog.
            pub(super) fn row(&self) -> usize {
                enum Row { $($variant),* }
                match self { $(Self::$variant { .. } => Row::$variant as usize,)* }
            }

            /// Every parameter, in the form that [`from_name`](Self::from_name) takes.
            pub fn params(&self) -> crate::Params {
                use super::param_value::ParamValue;
                match self {
                    $(Self::$variant $({ $($param),+ })? => crate::Params::from([
                        $($((stringify!($param).to_owned(), $param.to_param())),+)?
                    ]),)*
                }
            }
        }

        pub(super) fn rows() -> Vec<super::OpInfo> {
            use super::Tolerance::*;
            use super::catalog::Expression;
            use super::dtypes::*;
            use super::param_value::read;
            use super::{ElementCost, OpInfo, ParamInfo};
            vec![$(OpInfo {
                name: stringify!($name),
                operands: &[$(stringify!($operand)),*],
                variadic: None $(.or(Some(stringify!($rest))))?,
                params: vec![$($(
                    ParamInfo::new::<$ty>(stringify!($param), None $(.or(Some($default)))?)
                ),+)?],
                dtypes: sorted($dtypes),
                tolerance: $tolerance,
                doc: &[$($doc),+],
                expression: None $(.or(Some($expression)))?,
                build: |_given| Ok(Op::$variant $({ $(
                    $param: read(_given, stringify!($param), None $(.or(Some($default)))?)?
                ),+ })?),
            }),*]
        }
    };
}

pub(super) use {declare_ops, join_tables};
