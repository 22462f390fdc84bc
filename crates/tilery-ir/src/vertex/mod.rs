//! The contract of a custom vertex: user code that runs on one shard at a time.

mod closure;
mod parameter;
mod shard;
mod signature;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

pub use closure::{FnVertex, vertex};
pub use parameter::{InPlace, Scratch, VertexFn};
pub use shard::{Position, Shard};
pub use signature::{ShardCycles, Signature};
use tilery_tensor::{Result, TensorType, error};

use crate::Params;

/// The full form of a custom vertex. For a simple one, [`vertex`] takes a closure.
///
/// A vertex sees one shard of each operand and nothing else of the device. It must give the same
/// outputs whatever the order in which the shards are run.
pub trait Vertex: Send + Sync + 'static {
    /// The name in errors, profiles and the program's text. Keep it stable.
    fn name(&self) -> &str;

    /// Whatever else decides this vertex's behaviour, as plain data for the program's text and its file.
    fn params(&self) -> Params {
        Params::new()
    }

    /// Checks the type of one shard of each operand, and says what the vertex makes and needs.
    fn signature(&self, operands: &[TensorType]) -> Result<Signature>;

    /// Computes one shard. [`Error::vertex`](tilery_tensor::Error::vertex) wraps any failure.
    fn run(&self, shard: Shard<'_>) -> Result<()>;

    /// Fails if the vertex can't be made again from its name and [`params`](Self::params).
    #[doc(hidden)]
    fn check_savable(&self) -> Result<()> {
        Ok(())
    }
}

/// A vertex applied to operands of known types: plain data, with the code beside it.
pub struct VertexCall {
    /// The vertex's name.
    pub name: String,
    /// The vertex's parameters.
    pub params: Params,
    /// The type of one shard of each operand.
    pub operands: Vec<TensorType>,
    /// What the vertex said of those operands.
    pub signature: Signature,
    code: Arc<dyn Vertex>,
}

impl VertexCall {
    pub(crate) fn new(code: Arc<dyn Vertex>, operands: Vec<TensorType>) -> Result<Self> {
        let name = code.name().to_owned();
        let described = guarded(|| {
            let signature = code.signature(&operands)?;
            signature.check(&operands)?;
            Ok((code.params(), signature))
        });
        let (params, signature) =
            described.map_err(|error| error.context(format_args!("vertex `{name}`")))?;
        Ok(Self { name, params, operands, signature, code })
    }

    /// Fails if the vertex can't be made again from its name and parameters.
    pub fn check_savable(&self) -> Result<()> {
        self.code.check_savable()
    }

    /// Runs the vertex on one shard, and turns a panic into an error.
    ///
    /// Each output must hold its in-place operand or else zeros, and the scratch must hold zeros.
    pub fn run<'a>(
        &'a self,
        position: Position,
        inputs: &'a [&'a [u8]],
        outputs: impl IntoIterator<Item = &'a mut [u8]>,
        scratch: &'a mut [u8],
    ) -> Result<()> {
        let shard = Shard::new(self, position, inputs, outputs, scratch);
        guarded(|| self.code.run(shard)).map_err(|error| {
            error.context(format_args!("vertex `{}` failed on {position}", self.name))
        })
    }
}

fn guarded<T>(user_code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(user_code)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(error!(Vertex, "it panicked: {text}";
            "run it on the host mirror, where a debugger sees one shard at a time"))
    })
}

impl fmt::Debug for VertexCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "vertex {:?}", self.name)?;
        self.params.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
