//! Integer arguments that a program converts to a narrower dtype.
//!
//! An eager op refuses a plain number that doesn't fit its array's dtype. A compiled one only
//! learns the number when it is run, so it is checked then.

use std::collections::HashMap;
use std::sync::Arc;

use tilery_ir::global::GlobalOp;
use tilery_ir::{Graph, NodeKind, Origin, ValueId};
use tilery_tensor::{DType, Result};

use crate::Input;

pub(crate) struct Narrowing {
    argument: usize,
    dtype: DType,
    origin: Arc<Origin>,
}

impl Narrowing {
    pub fn all_in(traced: &Graph) -> Vec<Self> {
        let mut found = Vec::new();
        find(traced, traced.inputs.iter().copied().zip(0..).collect(), &mut found);
        found
    }

    pub fn check(&self, arguments: &[Input]) -> Result<()> {
        let number = arguments[self.argument].value.number()?;
        number.to_tensor(self.dtype).map(drop).map_err(|error| error.context(&self.origin))
    }
}

/// `arguments` says which argument each of the graph's values is. A branch may never be taken, so
/// only loops are looked into.
fn find(graph: &Graph, mut arguments: HashMap<ValueId, usize>, found: &mut Vec<Narrowing>) {
    arguments.retain(|&value, _| graph[value].is_weak());
    for node in graph.nodes.iter().take_while(|_| !arguments.is_empty()) {
        match &node.kind {
            NodeKind::Global(global) if let GlobalOp::Adopt(dtype) = global.op => {
                let argument = arguments.get(&node.operands[0]).filter(|_| dtype.is_integer());
                let origin = node.origin.clone();
                found.extend(argument.map(|&argument| Narrowing { argument, dtype, origin }));
            }
            NodeKind::Loop(repeated) => {
                let captured = repeated.split(&node.operands).body;
                let pairs = repeated.body.inputs.iter().rev().zip(captured.iter().rev());
                let inner =
                    pairs.filter_map(|(&input, outer)| Some((input, *arguments.get(outer)?)));
                find(&repeated.body, inner.collect(), found);
            }
            _ => {}
        }
    }
}
