//! What a map costs the chip, and whether the host can afford it.

use tilery_tensor::{DType, Result};

use crate::op::Op;
use crate::{Code, Graph, Ground, Map, NodeKind, Spec, Subsystem, Useful, ValueType, shard_types};

/// Some cycles, by what they rest on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cycles([u64; 4]);

impl Cycles {
    /// Cycles that all rest on one ground.
    pub fn new(cycles: u64, ground: Ground) -> Self {
        Self::default().and(cycles, ground)
    }

    /// These, and more on `ground`.
    #[must_use]
    pub fn and(mut self, cycles: u64, ground: Ground) -> Self {
        self.0[ground as usize] = self.0[ground as usize].saturating_add(cycles);
        self
    }

    /// These, as many `times` over.
    #[must_use]
    pub fn times(self, times: u64) -> Self {
        Self(self.0.map(|cycles| cycles.saturating_mul(times)))
    }

    /// Those that rest on `ground`.
    pub fn on(&self, ground: Ground) -> u64 {
        self.0[ground as usize]
    }

    /// All of them.
    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

/// Useful arithmetic operations. The matrix unit has a higher peak for `f16`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flops {
    /// Those in `f16`.
    pub f16: u64,
    /// Those in any other dtype.
    pub other: u64,
}

impl Flops {
    /// These, and `more` as many `times`.
    #[must_use]
    pub fn plus(self, more: Self, times: u64) -> Self {
        let add = |total: u64, each: u64| total.saturating_add(each.saturating_mul(times));
        Self { f16: add(self.f16, more.f16), other: add(self.other, more.other) }
    }
}

/// Cycles that a better program would save.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overheads {
    /// Starting a built-in op.
    pub launch: u64,
    /// Work on elements beyond the ends of an array.
    pub padding: u64,
    /// Work that the tiles with copies of a block could have shared.
    pub repeats: u64,
}

impl Map {
    /// The cycles that the slowest shard takes, launch included.
    pub fn cycles(&self, spec: &Spec, operands: &[&ValueType], results: &[&ValueType]) -> Cycles {
        let here = |ground| spec.ground(Subsystem::Compute, ground);
        match &self.code {
            Code::Op(op) => {
                let (operands, results) = (shard_types(operands), shard_types(results));
                let cycles = if self.in_place { Op::cycles_in_place } else { Op::cycles };
                Cycles::new(cycles(op, spec, &operands, &results), here(op.ground(&operands)))
            }
            Code::Vertex(call) => Cycles::new(call.cycles(spec), here(call.ground())),
            Code::Fused(body) => as_one_vertex(spec, body),
            Code::Traced(vertex) => match &vertex.cycles {
                Some(cycles) => Cycles::new(cycles.most(), here(Ground::Estimated)),
                None => as_one_vertex(spec, &vertex.body),
            },
        }
    }

    /// The cycles of each shard, if a vertex says that they differ.
    pub fn cycles_by_shard(&self) -> Option<&[u64]> {
        match &self.code {
            Code::Vertex(call) => call.cycles_by_shard(),
            Code::Traced(vertex) => vertex.cycles.as_ref()?.each(),
            Code::Op(_) | Code::Fused(_) => None,
        }
    }

    /// The cycles of one shard that do nothing for the result. Those of a vertex are not known.
    pub fn overheads(
        &self,
        spec: &Spec,
        operands: &[&ValueType],
        results: &[&ValueType],
    ) -> Overheads {
        let launch = Op::launch_cycles(spec, operands.len());
        match &self.code {
            Code::Vertex(_) | Code::Traced(_) => Overheads::default(),
            Code::Op(op) => Overheads { launch, ..self.waste(op, spec, operands, results) },
            Code::Fused(body) => {
                body.nodes.iter().fold(Overheads { launch, ..Default::default() }, |sum, node| {
                    let NodeKind::Map(map) = &node.kind else { return sum };
                    let own = map.overheads(
                        spec,
                        &body.types(&node.operands),
                        &body.types(&node.results),
                    );
                    Overheads {
                        launch,
                        padding: sum.padding + own.padding,
                        repeats: sum.repeats + own.repeats,
                    }
                })
            }
        }
    }

    fn waste(
        &self,
        op: &Op,
        spec: &Spec,
        operands: &[&ValueType],
        results: &[&ValueType],
    ) -> Overheads {
        let Some(Useful { flops: useful @ 1.., copies }) = self.useful else {
            return Overheads::default();
        };
        let (shards, operands, results) =
            (results[0].shard_count(), shard_types(operands), shard_types(results));
        let (work, copies) = (op.work(spec, &operands, &results) as f64, copies.max(1) as f64);
        let on_one_copy = op.flops(&operands, &results) as f64 * shards as f64 / copies;
        let padding = work * (1.0 - useful as f64 / on_one_copy).max(0.0);
        Overheads {
            launch: 0,
            padding: padding as u64,
            repeats: ((work - padding) * (1.0 - 1.0 / copies)) as u64,
        }
    }

    /// The useful operations on all the shards. Those of a vertex are not known.
    pub fn useful_flops(&self, operands: &[&ValueType], results: &[&ValueType]) -> Flops {
        match (&self.code, operands.first(), results.first()) {
            (Code::Op(op), Some(first), Some(result)) => {
                let count = self.useful.map(|it| it.flops).unwrap_or_else(|| {
                    let each = op.flops(&shard_types(operands), &shard_types(results));
                    each.saturating_mul(result.shard_count() as u64)
                });
                match first.dtype() {
                    DType::F16 => Flops { f16: count, other: 0 },
                    _ => Flops { f16: 0, other: count },
                }
            }
            (code, ..) if let Some(body) = code.body() => {
                body.nodes.iter().fold(Flops::default(), |sum, node| {
                    let NodeKind::Map(map) = &node.kind else { return sum };
                    sum.plus(
                        map.useful_flops(&body.types(&node.operands), &body.types(&node.results)),
                        1,
                    )
                })
            }
            _ => Flops::default(),
        }
    }
}

/// The work of all the ops, with one launch.
fn as_one_vertex(spec: &Spec, body: &Graph) -> Cycles {
    let here = |ground| spec.ground(Subsystem::Compute, ground);
    let launch = Cycles::new(Op::launch_cycles(spec, body.inputs.len()), here(Ground::Measured));
    let ops = body.nodes.iter().filter_map(|node| Some((node.kind.op()?, node)));
    ops.fold(launch, |cycles, (op, node)| {
        let types = |values| shard_types(&body.types(values));
        let (operands, results) = (types(&node.operands), types(&node.results));
        cycles.and(op.work(spec, &operands, &results), here(op.ground(&operands)))
    })
}

impl NodeKind {
    /// The operands whose memory it asks to take over.
    pub fn overwritten_operands(&self) -> Vec<usize> {
        match self {
            Self::Map(map) => {
                map.in_place_pairs().into_iter().map(|(operand, _)| operand).collect()
            }
            Self::Exchange(exchange) if exchange.overlay().is_some() => vec![0],
            _ => Vec::new(),
        }
    }

    /// Fails if the host would take hours over one shard. An estimate doesn't ask.
    pub fn check_host_work(&self, operands: &[&ValueType], results: &[&ValueType]) -> Result<()> {
        if let Self::Map(Map { code: Code::Traced(vertex), .. }) = self {
            return vertex.body.check_host_work();
        }
        match self.op().filter(|op| !op.is_elementwise()) {
            Some(op) => op.check_host_work(&shard_types(operands), &shard_types(results)),
            None => Ok(()),
        }
    }
}

impl Graph {
    /// [`NodeKind::check_host_work`] for every node, those of loops and branches too.
    pub fn check_host_work(&self) -> Result<()> {
        self.nodes.iter().try_for_each(|node| {
            node.kind.graphs().into_iter().try_for_each(Self::check_host_work)?;
            let (operands, results) = (self.types(&node.operands), self.types(&node.results));
            node.kind.check_host_work(&operands, &results).map_err(|error| node.origin.blame(error))
        })
    }
}
