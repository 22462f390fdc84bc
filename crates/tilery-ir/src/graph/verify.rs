//! Checks that a graph is well formed.

use tilery_tensor::{Result, check_interrupt, ensure};

use super::{Graph, NodeKind, ValueId, check_same_types};
use crate::Spec;

impl Graph {
    /// Fails unless every value is defined once, before its uses, with the type that its node
    /// gives.
    pub fn verify(&self, spec: &Spec) -> Result<()> {
        let mut defined = Defined(vec![false; self.value_count()]);
        defined.define(&self.inputs)?;
        self.inputs.iter().try_for_each(|&input| self[input].check_tiles(spec))?;
        for node in &self.nodes {
            check_interrupt()?;
            let mut verify = || {
                defined.require(&node.operands)?;
                defined.define(&node.results)?;
                node.kind.graphs().iter().try_for_each(|graph| graph.verify(spec))?;
                match &node.kind {
                    NodeKind::Global(global) => global.verify(spec)?,
                    NodeKind::Map(map) if let Some(body) = map.code.body() => body.verify(spec)?,
                    _ => {}
                }
                let expected = node.kind.result_types(spec, &self.types(&node.operands))?;
                let expected: Vec<_> = expected.iter().collect();
                check_same_types(("the rule", &expected), ("the graph", &self.types(&node.results)))
            };
            verify().map_err(|error| node.origin.blame(error))?;
        }
        defined.require(&self.outputs)
    }
}

struct Defined(Vec<bool>);

impl Defined {
    fn define(&mut self, values: &[ValueId]) -> Result<()> {
        for value in values {
            ensure!(
                self.0.get(value.index()) == Some(&false),
                Argument,
                "{value} is defined twice"
            );
            self.0[value.index()] = true;
        }
        Ok(())
    }

    fn require(&self, values: &[ValueId]) -> Result<()> {
        for value in values {
            ensure!(self.0.get(value.index()) == Some(&true), Argument, "{value} is not defined");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tilery_tensor::{DType, SourceLine, TensorType};

    use super::*;
    use crate::{IntoTiles, Node, Origin, ValueType, View};

    fn array(shape: &[usize]) -> ValueType {
        let shard = TensorType::new(DType::F32, shape).unwrap();
        ValueType::sharded(shard, (0..3).into_tiles().unwrap()).unwrap()
    }

    fn flattening(result: &[usize]) -> Graph {
        let mut graph = Graph::default();
        let (input, output) = (graph.add_input(array(&[2, 3])), graph.declare(array(result)));
        let origin =
            Origin { operation: "reshape".into(), line: SourceLine::caller(), scope: None };
        graph.nodes.push(Node {
            kind: NodeKind::View(View::Reshape([6].as_slice().into())),
            operands: [input].as_slice().into(),
            results: [output].into(),
            origin: Arc::new(origin),
            is_generated: false,
            is_preloaded: false,
        });
        graph.outputs.push(output);
        graph
    }

    fn complaint(graph: &Graph) -> String {
        graph.verify(&Spec::mk2()).unwrap_err().to_string()
    }

    #[test]
    fn malformed_graphs_are_refused() {
        let graph = flattening(&[6]);
        graph.verify(&Spec::mk2()).unwrap();
        assert!(complaint(&flattening(&[7])).contains("f32[3, 7]"));

        let mut repeated = graph.clone();
        repeated.nodes.push(graph.nodes[0].clone());
        assert!(complaint(&repeated).contains("%1 is defined twice"));

        let mut cyclic = graph.clone();
        cyclic.nodes[0].operands[0] = graph.outputs[0];
        assert!(complaint(&cyclic).contains("%1 is not defined"));
    }
}
