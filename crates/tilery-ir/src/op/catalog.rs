//! The op tables as data, and ops by name.

use std::fmt;
use std::sync::LazyLock;

use tilery_tensor::{DType, Result, error};

use super::param_value::ParamValue;
use super::{ElementCost, Op, Tolerance, dtypes, structured};
use crate::{Param, Params};

/// What is known of an op before it has parameters or operands.
#[derive(Debug)]
pub struct OpInfo {
    /// The name, as in `jax.lax`.
    pub name: &'static str,
    /// The names of the operands that it always takes.
    pub operands: &'static [&'static str],
    /// The name of the list of operands that follows those, if it takes one.
    pub variadic: Option<&'static str>,
    /// The parameters, in the order of `jax.lax`.
    pub params: Vec<ParamInfo>,
    /// The dtypes of its data, as opposed to its indices; with no operands, those of its result.
    pub dtypes: Vec<DType>,
    /// How near the device is to the mirror, for `f32` and `f64`.
    pub tolerance: Tolerance,
    pub(super) doc: &'static [&'static str],
    pub(super) expression: Option<Expression>,
    pub(super) build: fn(&Params) -> Result<Op>,
}

/// The columns that only the element-wise table has.
#[derive(Debug)]
pub(super) struct Expression {
    pub cost: &'static ElementCost,
    pub result: Option<DType>,
}

/// One parameter of an op.
#[derive(Debug)]
#[non_exhaustive]
pub struct ParamInfo {
    /// The name, as in `jax.lax`.
    pub name: &'static str,
    /// The value that it has when it is left out, unless it is required.
    pub default: Option<Param>,
    /// Whether it names a dtype.
    pub is_dtype: bool,
}

impl ParamInfo {
    pub(super) fn new<T: ParamValue>(name: &'static str, default: Option<T>) -> Self {
        Self { name, default: default.map(|value| value.to_param()), is_dtype: T::IS_DTYPE }
    }
}

/// Every built-in op.
pub fn catalog() -> &'static [OpInfo] {
    static CATALOG: LazyLock<Vec<OpInfo>> = LazyLock::new(structured::rows);
    &CATALOG
}

impl OpInfo {
    /// The meaning in one line of Markdown.
    pub fn meaning(&self) -> &'static str {
        self.doc[0].trim()
    }

    /// The whole meaning, in Markdown.
    pub fn description(&self) -> String {
        self.doc.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n")
    }

    /// The op as a call, such as `cumsum(x, axis=0, reverse=false)`.
    pub fn signature(&self) -> String {
        let operands = self.operands.iter().map(|&name| name.to_owned());
        let variadic = self.variadic.map(|name| format!("*{name}"));
        let params = self.params.iter().map(|ParamInfo { name, default, .. }| match default {
            Some(default) => format!("{name}={default}"),
            None => format!("{name}=..."),
        });
        let arguments: Vec<_> = operands.chain(variadic).chain(params).collect();
        format!("{}({})", self.name, arguments.join(", "))
    }

    /// The accepted dtypes in words, such as "integers and floats".
    pub fn dtypes_in_words(&self) -> String {
        dtypes::describe(&self.dtypes)
    }

    /// The cycles for each element, if the op is a row of the element-wise table.
    pub fn element_cost(&self) -> Option<&'static ElementCost> {
        self.expression.as_ref().map(|expression| expression.cost)
    }

    /// Whether `param` is one of `jax.lax`'s that can't change a result here: products always have
    /// full precision, and sorts are always stable.
    fn ignores(&self, param: &str) -> bool {
        matches!(
            (self.name, param),
            ("dot_general" | "conv_general_dilated", "precision")
                | ("sort" | "sort_key_val", "is_stable")
        )
    }
}

impl Op {
    /// The op that `jax.lax` calls `name`, with parameters in `jax.lax`'s names and forms.
    ///
    /// Fails if there is no such op, or if a parameter is unknown, missing or of the wrong form.
    pub fn from_name(name: &str, params: &Params) -> Result<Self> {
        let info = catalog().iter().find(|info| info.name == name).ok_or_else(|| {
            error!(Argument, "there is no built-in op {name:?}";
                "docs/ops.md lists the ops; anything else can be a custom vertex")
        })?;
        let is_known = |given: &str| info.params.iter().any(|param| param.name == given);
        match params.keys().find(|given| !is_known(given) && !info.ignores(given)) {
            Some(unknown) => Err(error!(Type, "there is no parameter {unknown:?}")),
            None => (info.build)(params),
        }
        .map_err(|error| error.with_remedy(format!("call it as {}", info.signature())))
    }

    /// The op's entry in the [`catalog`].
    #[doc(hidden)]
    pub fn info(&self) -> &'static OpInfo {
        &catalog()[self.row()]
    }

    /// The name, as in `jax.lax`.
    pub fn name(&self) -> &'static str {
        self.info().name
    }

    /// Whether each element of the one result depends only on the same element of the operands,
    /// once they are broadcast.
    #[doc(hidden)]
    pub fn is_elementwise(&self) -> bool {
        self.info().expression.is_some()
            || matches!(
                self,
                Self::Select | Self::SelectN | Self::Copy | Self::ConvertElementType { .. }
            )
    }

    /// Whether a small change in a float operand leaves the results as they are, or means nothing.
    #[doc(hidden)]
    pub fn is_flat(&self) -> bool {
        matches!(self, Self::BitcastConvertType { .. })
            || (self.info().expression.is_some() && self.derivative().is_none())
    }

    /// Whether the op computes its results, rather than moving elements bit for bit.
    #[doc(hidden)]
    pub fn is_arithmetic(&self) -> bool {
        self.info().tolerance != Tolerance::Moved
    }

    /// The axis of the first operand that the second one indexes, for the takes and the scatters.
    #[doc(hidden)]
    pub fn indexed_axis(&self) -> Option<isize> {
        use Op::{Scatter, ScatterAdd, ScatterMax, ScatterMin, ScatterMul, Take, TakeAlongAxis};
        match *self {
            Take { axis } | TakeAlongAxis { axis } | Scatter { axis } => Some(axis),
            ScatterAdd { axis } | ScatterMul { axis } => Some(axis),
            ScatterMin { axis } | ScatterMax { axis } => Some(axis),
            _ => None,
        }
    }

    /// Whether the op reads or changes the tile's random generators.
    #[doc(hidden)]
    pub fn uses_generator(&self) -> bool {
        matches!(
            self,
            Self::GetSeeds
                | Self::SetSeeds
                | Self::RandomUniform { .. }
                | Self::RandomNormal { .. }
                | Self::StochasticRound
        )
    }
}

/// Prints the name and the parameters that differ from their defaults: `cumsum[axis=1]`.
impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let params = self.params();
        let shown: Vec<_> = (self.info().params.iter())
            .filter(|param| param.default.as_ref() != params.get(param.name))
            .map(|param| format!("{}={}", param.name, params[param.name]))
            .collect();
        f.write_str(self.name())?;
        if shown.is_empty() { Ok(()) } else { write!(f, "[{}]", shown.join(", ")) }
    }
}
