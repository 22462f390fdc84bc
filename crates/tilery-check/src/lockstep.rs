//! Holds each op of an eager device against the mirror, on the device's own operands.
//!
//! Rounding differences therefore never add up, and each op answers to its own tolerance.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tilery_ir::global::{GlobalNode, GlobalOp};
use tilery_ir::op::Op;
use tilery_ir::{NodeKind, Spec};
use tilery_mirror::Mirror;
use tilery_runtime::{Event, Input, Value, Watcher};
use tilery_tensor::{Error, ErrorKind, Result, ensure, error};

use crate::rounding::Allowance;
use crate::snapshot::{Pair, Snapshot};

pub(crate) struct Lockstep {
    spec: Spec,
    mirror: Mirror,
    findings: Mutex<Findings>,
}

#[derive(Default)]
struct Findings {
    divergence: Option<Error>,
    rounded: bool,
    /// Whether a compiled program ran, whose roundings and random draws weren't seen.
    missed_work: bool,
    /// The addresses of the values that depend on a clock.
    timings: HashSet<usize>,
}

impl Lockstep {
    pub fn new(spec: &Spec) -> Arc<Self> {
        Arc::new(Self { spec: spec.clone(), mirror: Mirror::new(spec), findings: Mutex::default() })
    }

    pub fn watcher(self: &Arc<Self>) -> Watcher {
        let this = self.clone();
        Arc::new(move |event| this.observe(event))
    }

    /// Fails with the first op that diverged.
    pub fn verdict(&self) -> Result<()> {
        self.findings().divergence.take().map_or(Ok(()), Err)
    }

    /// Whether every op gave the mirror's very bits, so that a whole run on the mirror must too.
    pub fn was_exact(&self) -> bool {
        let findings = self.findings();
        !findings.rounded && !findings.missed_work
    }

    /// Whether a live value was computed from a clock, and so differs between the ways.
    pub fn is_timing(&self, value: &Value) -> bool {
        self.findings().timings.contains(&value.carrier().address())
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn observe(&self, event: Event) -> Result<()> {
        let Event::Node { kind, origin, operands, results, traced } = event else {
            self.findings().missed_work = true;
            return Ok(());
        };
        if traced {
            return Ok(());
        }
        // Its tile nodes have been followed. The mirror takes the whole op, and adds in its own
        // order.
        if let NodeKind::Global(node) = kind {
            self.findings().rounded |= splits_sums(node);
            return Ok(());
        }
        let reads_clock = matches!(kind, NodeKind::Clock { .. });
        let is_timing = reads_clock || operands.iter().any(|it| self.is_timing(it.value));
        let mut findings = self.findings();
        for address in results.iter().flatten().map(Value::address) {
            match is_timing {
                true => findings.timings.insert(address),
                false => findings.timings.remove(&address),
            };
        }
        let draws = matches!(kind, NodeKind::Map(map) if map.uses_generator());
        let is_blind = reads_clock || (draws && findings.missed_work);
        if is_blind || findings.divergence.is_some() {
            return Ok(());
        }
        drop(findings);
        match self.follow(kind, operands, results) {
            Err(error)
                if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::HostMemory) =>
            {
                return Err(error);
            }
            Err(error) => self.findings().divergence = Some(origin.blame(error)),
            Ok(()) => {}
        }
        Ok(())
    }

    fn follow(
        &self,
        kind: &NodeKind,
        inputs: &[Input],
        results: &Result<Vec<Value>>,
    ) -> Result<()> {
        if results.as_ref().is_err_and(|error| error.kind() == ErrorKind::Interrupted) {
            return Ok(());
        }
        let types: Vec<_> = inputs.iter().map(|input| input.value.ty()).collect();
        let operands = inputs.iter().map(|it| it.value.peek()).collect::<Result<Vec<_>>>()?;
        let result_types = kind.result_types(&self.spec, &types)?;
        let expected = self.mirror.evaluate(kind, &types, &operands, &result_types);
        let (results, expected) = match (results, expected) {
            (Ok(results), Ok(expected)) => (Snapshot::all(results)?, expected),
            (_, Err(error)) if error.kind() == ErrorKind::Interrupted => return Err(error),
            // The mirror has no capacity.
            (Err(error), _) if error.kind() == ErrorKind::TileMemory => return Ok(()),
            (Ok(_), Err(error)) if error.kind() == ErrorKind::HostMemory => return Err(error),
            (Ok(_), Err(error)) => {
                return Err(error!(Check, "it fails only on the mirror: {}", error.message()));
            }
            (Err(error), expected) => {
                let expected = expected.err();
                let expected = expected.as_ref().map_or("no error", Error::message);
                ensure!(
                    error.message() == expected,
                    Check,
                    "the device says \"{}\", but the mirror \"{expected}\"",
                    error.message()
                );
                return Ok(());
            }
        };
        for (actual, data) in results.iter().zip(expected).filter(|(it, data)| it.data != *data) {
            let allowance = Allowance::of(&self.spec, kind, &types, &operands, data.dtype())?;
            let expected = Snapshot { ty: actual.ty.clone(), data };
            Pair { actual: ("on the device", actual), reference: ("on the mirror", &expected) }
                .excusing(|position| allowance.allows(position, &actual.data, &expected.data))
                .map_err(|error| error.context("this is the first op that diverges"))?;
            self.findings().rounded = true;
        }
        Ok(())
    }
}

/// Whether the op adds or multiplies floats in an order that depends on its layout.
fn splits_sums(node: &GlobalNode) -> bool {
    let GlobalOp::Op(op) = &node.op else { return false };
    node.results.iter().any(|result| result.dtype().is_float())
        && matches!(
            op,
            Op::ReduceSum { .. }
                | Op::ReduceProd { .. }
                | Op::Cumsum { .. }
                | Op::Cumprod { .. }
                | Op::DotGeneral { .. }
                | Op::ConvGeneralDilated { .. }
        )
}
