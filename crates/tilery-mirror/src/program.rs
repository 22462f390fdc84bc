//! Graphs, loops and branches.

use tilery_ir::{Cond, Graph, Loop, LoopOperands, ValueId};
use tilery_tensor::{IntoTensor, Result, Tensor, check_interrupt};

use crate::Mirror;

impl Mirror {
    /// Evaluates the nodes in the order in which they were written.
    pub fn run(&self, graph: &Graph, inputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        check_interrupt()?;
        let mut values =
            Values { data: vec![None; graph.value_count()], uses_left: graph.use_counts() };
        values.define(&graph.inputs, inputs);
        for node in &graph.nodes {
            check_interrupt()?;
            let operands = values.read(&node.operands);
            let types: Vec<_> = node.results.iter().map(|&result| graph[result].clone()).collect();
            let results =
                self.evaluate(&node.kind, &graph.types(&node.operands), &operands, &types);
            values.define(&node.results, results.map_err(|error| node.origin.blame(error))?);
        }
        Ok(values.read(&graph.outputs))
    }

    pub(crate) fn repeat(&self, repeated: &Loop, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        let LoopOperands { bounds, carry, test: tested, body: captured } = repeated.split(operands);
        let mut carry = carry.to_vec();
        if let Some(test) = &repeated.test {
            while holds(&self.run(test, [&carry, tested].concat())?[0])? {
                carry = self.run(&repeated.body, [&carry, captured].concat())?;
            }
        } else {
            for index in bounds[0].as_slice::<i32>()?[0]..bounds[1].as_slice()?[0] {
                let inputs = [&[index.into_tensor()?][..], &carry, captured].concat();
                carry = self.run(&repeated.body, inputs)?;
            }
        }
        Ok(carry)
    }

    pub(crate) fn branch(&self, cond: &Cond, operands: &[Tensor]) -> Result<Vec<Tensor>> {
        let [if_true, if_false] = cond.split(operands);
        match holds(&operands[0])? {
            true => self.run(&cond.on_true, if_true.to_vec()),
            false => self.run(&cond.on_false, if_false.to_vec()),
        }
    }
}

fn holds(predicate: &Tensor) -> Result<bool> {
    Ok(predicate.as_slice()?[0])
}

/// A graph's values, each kept until its last use.
struct Values {
    data: Vec<Option<Tensor>>,
    uses_left: Vec<usize>,
}

impl Values {
    fn define(&mut self, ids: &[ValueId], tensors: Vec<Tensor>) {
        for (id, tensor) in ids.iter().zip(tensors) {
            self.data[id.index()] = Some(tensor);
        }
    }

    fn read(&mut self, ids: &[ValueId]) -> Vec<Tensor> {
        let read = |id: &ValueId| {
            self.uses_left[id.index()] -= 1;
            let slot = &mut self.data[id.index()];
            if self.uses_left[id.index()] == 0 { slot.take() } else { slot.clone() }
        };
        ids.iter().filter_map(read).collect()
    }
}
