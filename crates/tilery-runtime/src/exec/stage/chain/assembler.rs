//! Turns element-wise nodes into a chain's steps, with the loads and conversions that they need.

use std::collections::HashMap;

use smallvec::SmallVec;
use tilery_ir::op::Op;
use tilery_ir::{Spec, ValueType};
use tilery_kernels::{Accumulator, Elementwise, SimdLevel};
use tilery_tensor::{DType, TensorType};

use super::Chain;
use super::steps::{Step, Value, allocate, join_pairs};
use crate::exec::action::{Item, Key};
use crate::exec::stage::broadcast::Broadcast;
use crate::exec::stage::{Kernel, Stages, Wire};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Format {
    /// As its dtype says.
    Stored,
    /// A half, held as an `f32`.
    Widened,
}

struct Assembler<'a> {
    stages: &'a mut Stages,
    loads: SmallVec<[(Wire, usize); 4]>,
    steps: Vec<Step>,
    values: HashMap<(Key, Format), Value>,
}

impl Chain {
    /// Adds a stage for `items`, after one for each operand that must first be brought to full
    /// size. A result is kept if it `is_read_later`.
    pub(in crate::exec::stage) fn add_to(
        stages: &mut Stages,
        spec: &Spec,
        items: &[&Item],
        escapes: impl Fn(Key) -> bool,
        is_read_later: impl Fn(Key) -> bool,
    ) {
        let (loads, steps, values) = Default::default();
        let mut assembler = Assembler { stages, loads, steps, values };
        let mut kept = SmallVec::<[_; 2]>::new();
        for item in items {
            assembler.compute(spec, item, items.len() > 1);
            let (key, ty) = (item.results[0], item.operation.results[0]);
            if is_read_later(key)
                && let Value::Made(step) = assembler.value(key, ty, ty.shard(), Format::Stored)
            {
                assembler.steps[step].result = Some(kept.len());
                kept.push((key, ty.shard()));
            }
        }

        let Assembler { loads, steps, .. } = assembler;
        let result = items[0].operation.results[0].shard();
        let is_one_op = items.len() == 1 && kept.len() == 1 && loads.len() == 2;
        let op = items[0].operation.kind.op().filter(|_| is_one_op && !spec.flush_denormals());
        let (instructions, registers) = allocate(join_pairs(steps), &loads);
        let stored = kept.iter().enumerate().filter(|(_, (key, _))| escapes(*key));
        let chain = Chain {
            size: result.size(),
            loads,
            instructions,
            registers,
            stored: stored.map(|(result, (_, ty))| (result, ty.dtype().width())).collect(),
            accumulator: op.and_then(|op| Accumulator::new(SimdLevel::best(), op, result.dtype())),
        };
        let results = kept.iter().map(|&(key, ty)| stages.result(key, ty, None)).collect();
        stages.push(Kernel::Chain(chain.into()), results);
    }
}

impl Assembler<'_> {
    fn compute(
        &mut self,
        spec: &Spec,
        Item { operation, operands, results, .. }: &Item,
        widens: bool,
    ) {
        let op = operation.kind.op().expect("a chain is made of ops");
        let dtypes: SmallVec<[_; 3]> = operation.operands.iter().map(|ty| ty.dtype()).collect();
        let widened = (widens && !spec.flush_denormals())
            .then(|| Elementwise::widened(SimdLevel::best(), op, dtypes[0]));
        let (kernel, format) = match widened.flatten() {
            Some(kernel) => (kernel, Format::Widened),
            None => (Elementwise::new(op, &dtypes, spec.flush_denormals()), Format::Stored),
        };
        let result = operation.results[0].shard();
        let operands = operands.iter().zip(&operation.operands);
        let operands = operands.map(|(&key, ty)| self.value(key, ty, result, format)).collect();
        let format = if result.dtype() == DType::Bool { Format::Stored } else { format };
        let op = (!spec.flush_denormals()).then(|| (op.clone(), dtypes[0]));
        self.emit(kernel, op, operands, (results[0], format), result.dtype());
    }

    /// An operand of an op that gives `result`. It is loaded or converted if need be.
    fn value(&mut self, key: Key, ty: &ValueType, result: &TensorType, format: Format) -> Value {
        let (level, dtype) = (SimdLevel::best(), ty.dtype());
        let known = |format| self.values.get(&(key, format)).copied();
        let (conversion, source) = match (format, known(Format::Stored), known(Format::Widened)) {
            (Format::Stored, Some(value), _) | (Format::Widened, _, Some(value)) => return value,
            (Format::Stored, None, None) => return self.load(key, ty, result),
            (Format::Stored, None, Some(wide)) => (Elementwise::narrowing(level, dtype), wide),
            (Format::Widened, stored, None) => {
                let stored = stored.unwrap_or_else(|| self.load(key, ty, result));
                (Elementwise::widening(level, dtype), stored)
            }
        };
        self.emit(conversion, None, [source].into_iter().collect(), (key, format), dtype)
    }

    fn load(&mut self, key: Key, ty: &ValueType, result: &TensorType) -> Value {
        let (mut wire, width) = (self.stages.wiring.read(key, ty), ty.dtype().width());
        let loaded = Value::Loaded(self.loads.len());
        if ty.shard().size() != result.size() && !ty.is_everywhere() {
            let broadcast = Kernel::Broadcast(Broadcast::new(wire, ty.shard(), result));
            let local = self.stages.wiring.add_local(result.size() * width);
            self.stages.push(broadcast, [local].into_iter().collect());
            wire = self.stages.wiring.whole(local);
        }
        self.values.insert((key, Format::Stored), loaded);
        self.loads.push((wire, width));
        loaded
    }

    fn emit(
        &mut self,
        kernel: Elementwise,
        op: Option<(Op, DType)>,
        operands: SmallVec<[Value; 3]>,
        name: (Key, Format),
        dtype: DType,
    ) -> Value {
        let position = self.steps.len();
        let width = if name.1 == Format::Widened { size_of::<f32>() } else { dtype.width() };
        self.steps.push(Step { kernel, op, operands, width, result: None });
        self.values.insert(name, Value::Made(position));
        Value::Made(position)
    }
}
