//! Lets the testing kit see each operation of a device.

use std::sync::Arc;

use tilery_ir::{NodeKind, Origin};
use tilery_tensor::Result;

use crate::{Input, Value};

/// Called on the thread that made the call, once the device is free again.
///
/// If it fails, as when it is interrupted, so does the call.
pub type Watcher = Arc<dyn Fn(Event) -> Result<()> + Send + Sync>;

/// Something that a device did.
pub enum Event<'a> {
    /// A node passed its checks, and was run or traced.
    Node {
        /// What it does.
        kind: &'a NodeKind,
        /// Who asked for it.
        origin: &'a Arc<Origin>,
        /// What it read.
        operands: &'a [Input<'a>],
        /// What it made, or why it failed.
        results: &'a Result<Vec<Value>>,
        /// Whether it was only recorded.
        traced: bool,
    },
    /// A compiled program is about to run. Its nodes aren't reported.
    Program,
}
