//! The interception point, and the operations on untyped values that pass through it.
//!
//! The Rust API and Python's native module both make every operation through [`Call`].

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::op::Op;
use tilery_ir::{
    Constant, Exchange, IntoMapping, Mapping, NodeKind, Origin, Piece, Runs, Table, Tiles,
    ValueType, View,
};
use tilery_machine::Charge;
use tilery_tensor::{
    DType, Number, Result, SourceLine, Tensor, TensorType, check_interrupt, error,
};

use crate::device::Backend;
use crate::library::{blame_outermost, on_behalf_of};
use crate::origin::origin;
use crate::trace::Role;
use crate::{Device, Event, Value, eager, trace};

/// One call in the user's program.
pub struct Call<'a> {
    pub(crate) device: &'a Device,
    pub(crate) origin: Arc<Origin>,
}

/// A value passed to an operation.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The value.
    pub value: &'a Value,
    /// Whether the caller drops this handle if the operation succeeds.
    pub handed_over: bool,
}

impl<'a> From<&'a Value> for Input<'a> {
    fn from(value: &'a Value) -> Self {
        Self { value, handed_over: false }
    }
}

/// An operand of a map.
#[derive(Clone, Copy)]
pub enum MapInput<'a> {
    /// An array or a loop index.
    Value(Input<'a>),
    /// A plain number, which takes its dtype from the other operands.
    Number(Number),
}

/// The source of a put or a gather: a value, or a library's array that is not yet a value.
pub trait Sendable {
    /// The type of the whole.
    fn whole(&self) -> &TensorType;

    /// Row `rows[i]` on `tiles[i]`.
    fn gather(&self, call: &Call, rows: Runs, tiles: Tiles, copy: bool) -> Result<Value>;

    /// The whole on each of `tiles`.
    fn replicate(&self, call: &Call, tiles: Tiles) -> Result<Value>;

    /// A value with the same type and elements, for any other exchange to read.
    fn to_value(&self) -> Result<Value>;
}

impl Sendable for Value {
    fn whole(&self) -> &TensorType {
        self.ty().whole()
    }

    fn gather(&self, call: &Call, rows: Runs, tiles: Tiles, copy: bool) -> Result<Value> {
        call.gather(self, rows, tiles, copy)
    }

    fn replicate(&self, call: &Call, tiles: Tiles) -> Result<Value> {
        call.put_replicated(self, tiles)
    }

    fn to_value(&self) -> Result<Value> {
        Ok(self.clone())
    }
}

impl Device {
    /// Runs `work` as one call of `operation` from the caller's line, which its errors then name.
    #[doc(hidden)]
    #[track_caller]
    pub fn call<T>(&self, operation: &str, work: impl FnOnce(&Call) -> Result<T>) -> Result<T> {
        Call::run(self, operation, SourceLine::caller(), work)
    }
}

impl Call<'_> {
    /// Runs `work` as one call of `operation` from `line`, which its errors then name.
    pub fn run<T>(
        device: &Device,
        operation: &str,
        line: SourceLine,
        work: impl FnOnce(&Call) -> Result<T>,
    ) -> Result<T> {
        let call = Call { device, origin: origin(operation, line)? };
        device
            .interruptibly(|| work(&call))
            .map_err(|error| call.origin.blame(blame_outermost(error)))
    }

    /// Checks a node once, and then records it, evaluates it on the mirror or runs it on the tiles.
    pub fn apply(&self, kind: NodeKind, inputs: &[Input]) -> Result<Vec<Value>> {
        let Self { device, origin } = self;
        check_interrupt()?;
        let values = inputs.iter().map(|input| input.value);
        self.check_usable(values.clone())?;
        let types: SmallVec<[_; 4]> = values.clone().map(Value::ty).collect();
        let results = kind.result_types(device.spec(), &types)?;
        let role = device.tracing_role();
        if role.is_none() {
            kind.check_host_work(&types, &results.iter().collect::<SmallVec<[_; 4]>>())?;
        }
        let results = match (&kind, role, &device.0.backend) {
            (NodeKind::Global(node), Some(Role::Lowering), _)
            | (NodeKind::Global(node), None, Backend::Tiles(_)) => self.run_lowered(node, inputs),
            (_, Some(_), _) => Ok(trace::record(device, origin, kind.clone(), values, results)),
            (_, None, Backend::Tiles(generators)) => {
                eager::run(self, generators, &kind, inputs, results)
            }
            (_, None, Backend::Mirror(mirror)) => {
                let data = values.map(Value::peek).collect::<Result<Vec<_>>>()?;
                let data = mirror.evaluate(&kind, &types, &data, &results)?;
                Ok(results
                    .iter()
                    .zip(data)
                    .map(|(ty, data)| Value::mirrored(device, ty, data))
                    .collect())
            }
        };
        if role != Some(Role::Lowering) {
            let traced = role.is_some();
            device.report(Event::Node {
                kind: &kind,
                origin,
                operands: inputs,
                results: &results,
                traced,
            })?;
        }
        results
    }

    /// The device that it is a call on.
    pub fn device(&self) -> &Device {
        self.device
    }

    /// Runs work that makes calls of its own, and no user code, as a part of this call.
    pub fn as_library<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        on_behalf_of(&self.origin.operation, self.origin.line.clone(), work)
    }

    pub(crate) fn apply_to<'a>(
        &self,
        kind: NodeKind,
        operands: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Vec<Value>> {
        self.apply(kind, &operands.into_iter().map(Input::from).collect::<SmallVec<[_; 4]>>())
    }

    /// Like [`apply`](Self::apply), for operands that the caller then drops.
    pub(crate) fn hand_over(&self, kind: NodeKind, operands: &[Value]) -> Result<Vec<Value>> {
        let inputs = operands.iter().map(|value| Input { value, handed_over: true });
        self.apply(kind, &inputs.collect::<SmallVec<[_; 4]>>())
    }

    /// Fails if a value is of another device, or of a trace that has ended.
    pub fn check_usable<'a>(&self, values: impl IntoIterator<Item = &'a Value>) -> Result<()> {
        values.into_iter().try_for_each(|value| trace::check_usable(self.device, value))
    }

    fn exchange<'a>(
        &self,
        exchange: Exchange,
        operands: impl IntoIterator<Item = &'a Value>,
    ) -> Result<Value> {
        self.apply_to(NodeKind::Exchange(exchange), operands).map(only)
    }

    /// `tile_put_sharded`.
    pub fn put_sharded(&self, source: &dyn Sendable, tiles: Tiles) -> Result<Value> {
        ValueType::split(source.whole(), tiles.clone())?;
        source.gather(self, (0..tiles.len()).into(), tiles, false)
    }

    /// `tile_put_replicated`.
    pub fn put_replicated(&self, source: &Value, tiles: Tiles) -> Result<Value> {
        if source.ty().is_everywhere() {
            return self.map(Op::Copy.on(tiles), &[MapInput::Value(source.into())]).map(only);
        }
        self.exchange(Exchange::Replicate(tiles), [source])
    }

    /// `tile_constant_sharded` and `tile_constant_replicated`.
    pub fn constant(&self, constant: Constant) -> Result<Value> {
        self.apply(NodeKind::Constant(constant), &[]).map(only)
    }

    /// `tile_gather`, with fixed rows.
    pub fn gather(&self, source: &Value, rows: Runs, tiles: Tiles, copy: bool) -> Result<Value> {
        self.exchange(Exchange::Gather { rows, tiles, copy }, [source])
    }

    /// `tile_gather`, where shard `i` takes the row that `rows[choices[i]]` holds.
    pub fn pick(
        &self,
        source: &Value,
        rows: &[Value],
        choices: Runs,
        tiles: Tiles,
    ) -> Result<Value> {
        self.exchange(Exchange::Pick { choices, tiles }, [source].into_iter().chain(rows))
    }

    /// `tile_exchange`. The pieces' operands are ignored, and their trailing axes may be missing.
    ///
    /// The result has one shard of `shape` on each of `tiles`, or else is on the host.
    pub fn pieces(
        &self,
        tiles: Option<Tiles>,
        shape: &[usize],
        parts: Vec<(Value, Piece)>,
        fill: Number,
    ) -> Result<Value> {
        let (first, _) = parts.first().ok_or_else(|| {
            error!(Argument, "there are no pieces"; "give at least one; the full op makes an array of one value")
        })?;
        let shard = TensorType::new(first.ty().dtype(), shape)?;
        let result = match tiles {
            Some(tiles) => ValueType::sharded(shard, tiles)?,
            None => ValueType::host(shard),
        };
        let (mut sources, mut pieces) = (Vec::<Value>::new(), Vec::new());
        for (position, (source, piece)) in parts.into_iter().enumerate() {
            let piece = piece.complete(source.ty(), &result);
            let piece = piece.map_err(|error| error.context(format_args!("piece {position}")))?;
            let known = sources.iter().rposition(|known| known.address() == source.address());
            pieces.push(Piece { operand: known.unwrap_or(sources.len()), ..piece });
            sources.extend(known.is_none().then_some(source));
        }
        self.exchange(Exchange::Pieces { result, pieces, fill }, &sources)
    }

    /// `tile_take`.
    pub fn take(
        &self,
        source: &dyn Sendable,
        [shards, offsets]: [&Tensor; 2],
        tiles: Tiles,
        fill: Number,
    ) -> Result<Value> {
        let whole = shards.ty().with_dtype(source.whole().dtype());
        let result = ValueType::split(&whole, tiles).map_err(|error| {
            error!(Shape, "{}", error.message(); "give shards and offsets one row for each tile")
        })?;
        let table = Table::of_elements(source.whole(), shards, offsets)?;
        self.exchange(Exchange::Take { result, table, fill }, [&source.to_value()?])
    }

    /// A free view of `arrays`.
    pub fn view(&self, view: View, arrays: &[&Value]) -> Result<Value> {
        self.apply_to(NodeKind::View(view), arrays.iter().copied()).map(only)
    }

    /// `tile_map`, on values and plain numbers.
    pub fn map(&self, mapping: Mapping, operands: &[MapInput]) -> Result<Vec<Value>> {
        let dtypes = |counts: fn(&ValueType) -> bool| -> SmallVec<[_; 4]> {
            let types = operands.iter().map(|operand| match operand {
                MapInput::Value(input) => Some(input.value.ty()),
                MapInput::Number(_) => None,
            });
            types.map(|ty| ty.filter(|ty| counts(ty)).map(ValueType::dtype)).collect()
        };
        let (typed, strong) = (dtypes(|_| true), dtypes(|ty| !ty.is_everywhere()));
        let scalar = |(position, operand): (usize, &MapInput)| match *operand {
            MapInput::Value(Input { value, .. }) if value.ty().is_everywhere() => self
                .converted(value, mapping.weak_dtype(position, value.ty().dtype(), &strong))
                .map(Some),
            MapInput::Value(_) => Ok(None),
            MapInput::Number(number) => {
                let dtype = mapping.number_dtype(position, &strong, &typed).ok_or_else(|| {
                    error!(Type, "operand {position}, the number {number}, has no array to take its dtype from";
                        "place it with tile_put_replicated")
                })?;
                Ok(Some(Value::everywhere(self.device, number.to_tensor(dtype)?)))
            }
        };
        let scalars =
            operands.iter().enumerate().map(scalar).collect::<Result<SmallVec<[_; 4]>>>()?;
        let inputs = operands.iter().zip(&scalars).filter_map(|pair| match pair {
            (MapInput::Value(input), None) => Some(*input),
            (_, scalar) => scalar.as_ref().map(Input::from),
        });
        let inputs: SmallVec<[_; 4]> = inputs.collect();
        let types: SmallVec<[_; 4]> = inputs.iter().map(|input| input.value.ty()).collect();
        self.apply(NodeKind::Map(mapping.resolve(&types)?), &inputs)
    }

    /// A tile array or a scalar in another dtype.
    pub fn converted(&self, value: &Value, dtype: DType) -> Result<Value> {
        match value.ty().dtype() == dtype {
            true => Ok(value.clone()),
            false => self
                .map(Op::convert(dtype).into_mapping(), &[MapInput::Value(value.into())])
                .map(only),
        }
    }

    /// `tile_data_barrier`.
    pub fn barrier(&self, arrays: &[Value]) -> Result<()> {
        match arrays {
            [] => Ok(()),
            [array] => {
                self.check_usable([array]).and_then(|()| array.ty().require_tiles().map(drop))
            }
            _ => self.apply_to(NodeKind::Barrier, arrays).map(drop),
        }
    }

    /// `cycle_count`.
    pub fn clock(&self, arrays: &[Value], sync: bool) -> Result<Value> {
        self.apply_to(NodeKind::Clock { sync }, arrays).map(only)
    }

    /// Transfers a value to the host.
    pub fn read(&self, value: &Value) -> Result<Tensor> {
        self.check_usable([value])?;
        let data = value.peek()?;
        self.charge(|| Charge::read(self.device.spec(), &self.origin, value.ty()))?;
        if !self.device.is_host() {
            self.device.0.locks.try_state()?.machine.show_read(
                &self.origin,
                value.ty(),
                data.as_bytes(),
            );
        }
        Ok(data)
    }

    /// Charges for something that isn't a node, unless this is the mirror.
    pub(crate) fn charge(&self, charges: impl FnOnce() -> Vec<Charge>) -> Result<()> {
        if !self.device.is_host() {
            let charges = charges();
            self.device.0.locks.try_state()?.machine.charge(&charges);
        }
        Ok(())
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.fmt(f)
    }
}

/// The result of a node that has exactly one.
pub(crate) fn only(mut results: Vec<Value>) -> Value {
    results.pop().expect("the node has a result")
}
