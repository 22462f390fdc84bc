//! Loops and branches on untyped values.
//!
//! In a trace they become nodes. Otherwise they are the host's own control flow, so that each call
//! in a body still runs at once.

use smallvec::SmallVec;
use tilery_ir::op::Op;
use tilery_ir::{
    Cond, Graph, IntoMapping, Loop, NodeKind, Tiles, ValueType, View, check_predicate,
};
use tilery_machine::Charge;
use tilery_tensor::{DType, ErrorKind, IntoTensor, Number, Result, ensure};

use crate::call::only;
use crate::trace::{Role, Traced, trace};
use crate::{Call, MapInput, Supplied, Value};

type Values = Vec<Value>;

impl Call<'_> {
    /// `fori_loop`. If the lower bound is on a tile, so is the index.
    pub fn fori_loop(
        &self,
        bounds: [Value; 2],
        body: &mut dyn FnMut(Value, Values) -> Result<Values>,
        init: Values,
    ) -> Result<Values> {
        self.check_usable(bounds.iter().chain(&init))?;
        let [lower, upper] = bounds.map(|bound| self.bound(bound));
        let bounds = [lower?, upper?];
        if bounds.iter().any(|bound| bound.ty().tiles().is_some()) {
            return self.count_on_device(bounds, body, init);
        }
        let known = |bound: &Value| bound.number().ok().and_then(Number::to_integer);
        let trips = known(&bounds[0]).zip(known(&bounds[1])).map(|(lower, upper)| lower..upper);
        match trips {
            Some(trips) if trips.is_empty() || !self.device.is_tracing() => {
                let (cancellation, expected) = (self.device.cancellation(), owned_types(&init));
                trips.into_iter().try_fold(init, |carry, index| {
                    cancellation.check()?;
                    let index = Value::everywhere(self.device, (index as i32).into_tensor()?);
                    self.checked_carry(&expected, body(index, carry)?)
                })
            }
            _ => {
                let inputs = bounds[..1].iter().chain(&init).map(|value| value.ty().clone());
                let traced = self.trace(inputs, |mut inputs| body(inputs.remove(0), inputs))?;
                let operands = bounds.iter().chain(&init).chain(&traced.captures);
                self.apply_to(
                    NodeKind::Loop(Box::new(Loop { test: None, body: traced.graph })),
                    operands,
                )
            }
        }
    }

    /// One integer as an `i32`, that every tile knows or on one shard.
    fn bound(&self, bound: Value) -> Result<Value> {
        let ty = bound.ty();
        let is_placed = ty.is_everywhere() || ty.tiles().is_some();
        ensure!(ty.dtype().is_integer() && is_placed && ty.whole().size() == 1, Type,
            "a bound of the loop is {ty}";
            "count with integers, a loop index, or an array of one integer");
        if ty.is_everywhere() && ty.dtype() == DType::I32 {
            return Ok(bound);
        }
        let scalar = match ty.is_everywhere() {
            true => bound,
            false => self.view(View::Reshape(Default::default()), &[&bound])?,
        };
        let wide = self.converted(&scalar, DType::I64)?;
        let [least, most] = [i32::MIN, i32::MAX].map(|limit| MapInput::Number(limit.into()));
        let held =
            self.map(Op::Clamp.into_mapping(), &[least, MapInput::Value((&wide).into()), most]);
        self.converted(&only(held?), DType::I32)
    }

    /// A counted loop with a bound on a tile, as a `while_loop` that carries the index.
    fn count_on_device(
        &self,
        [lower, upper]: [Value; 2],
        body: &mut dyn FnMut(Value, Values) -> Result<Values>,
        init: Values,
    ) -> Result<Values> {
        let upper = match (lower.ty().tiles(), upper.ty().tiles()) {
            (Some(tile), Some(_)) => self.put_sharded(&upper, tile.clone())?,
            _ => upper,
        };
        let expected = owned_types(&init);
        let binary = |op: Op, x: &Value, y| {
            self.map(op.into_mapping(), &[MapInput::Value(x.into()), y]).map(only)
        };
        let mut test = |carry: Values| binary(Op::Lt, &carry[0], MapInput::Value((&upper).into()));
        let mut trip = |mut carry: Values| {
            let index = carry.remove(0);
            let next = binary(Op::Add, &index, MapInput::Number(1.into()))?;
            Ok([vec![next], self.checked_carry(&expected, body(index, carry)?)?].concat())
        };
        Ok(self.while_loop(&mut test, &mut trip, [vec![lower], init].concat())?.split_off(1))
    }

    /// A bound or a predicate as a value, where a plain number takes `dtype`.
    pub fn scalar(&self, given: Supplied, dtype: DType) -> Result<Value> {
        match given {
            Supplied::Value(value) => Ok(value),
            Supplied::Number(number) => {
                Ok(Value::everywhere(self.device, number.to_tensor(dtype)?))
            }
        }
    }

    /// The types that a function gives for arguments of some types. Nothing runs or is recorded.
    pub fn rehearse(
        &self,
        inputs: Vec<ValueType>,
        function: &mut dyn FnMut(Values) -> Result<Values>,
    ) -> Result<Vec<ValueType>> {
        let Traced { graph, .. } = self.trace(inputs, function)?;
        Ok(graph.outputs.iter().map(|&output| graph[output].clone()).collect())
    }

    /// `while_loop`.
    pub fn while_loop(
        &self,
        test: &mut dyn FnMut(Values) -> Result<Value>,
        body: &mut dyn FnMut(Values) -> Result<Values>,
        init: Values,
    ) -> Result<Values> {
        self.check_usable(&init)?;
        let expected = owned_types(&init);
        let mut body = |carry| self.checked_carry(&expected, body(carry)?);
        let traced = self.trace(expected.clone(), |carry| Ok(vec![test(carry)?]));
        let traced = traced.and_then(|test| Ok([test, self.trace(expected.clone(), &mut body)?]));
        if self.device.is_tracing() {
            let [test, body] = traced?;
            let node = Loop { test: Some(test.graph), body: body.graph };
            let operands = init.iter().chain(&test.captures).chain(&body.captures);
            return self.apply_to(NodeKind::Loop(Box::new(node)), operands);
        }

        let followers = match rehearsed(traced)? {
            Some([test, body]) => Graph::tiles_used(&[&test, &body]),
            None => Tiles::union(expected.iter().filter_map(|ty| ty.carrier().tiles())),
        };
        let (cancellation, mut carry) = (self.device.cancellation(), init);
        while self.decide(&test(carry.clone())?, &followers)? {
            cancellation.check()?;
            carry = body(carry)?;
        }
        Ok(carry)
    }

    /// `cond`. The closure is given which branch to run.
    pub fn cond(
        &self,
        predicate: &Value,
        branch: &mut dyn FnMut(bool) -> Result<Values>,
    ) -> Result<Values> {
        self.check_usable([predicate])?;
        check_predicate(predicate.ty())?;
        let mut trace = |taken| self.trace([], |_| branch(taken));
        let traced = trace(true).and_then(|on_true| Ok([on_true, trace(false)?]));
        if self.device.is_tracing() {
            let [on_true, on_false] = traced?;
            let node = Cond { on_true: on_true.graph, on_false: on_false.graph };
            let operands =
                [predicate].into_iter().chain(&on_true.captures).chain(&on_false.captures);
            return self.apply_to(NodeKind::Cond(Box::new(node)), operands);
        }

        let followers = match rehearsed(traced)? {
            Some([on_true, on_false]) => {
                Cond::check_branches(
                    &on_true.types(&on_true.outputs),
                    &on_false.types(&on_false.outputs),
                )?;
                Graph::tiles_used(&[&on_true, &on_false])
            }
            None => Tiles::union([]),
        };
        let results = branch(self.decide(predicate, &followers)?)?;
        self.check_usable(&results).map(|()| results)
    }

    pub(crate) fn trace(
        &self,
        inputs: impl IntoIterator<Item = ValueType>,
        function: impl FnOnce(Values) -> Result<Values>,
    ) -> Result<Traced> {
        trace(self.device, &self.origin, Role::Body, inputs, function)
    }

    /// The predicate's value, once it has been sent to the tiles that must follow it.
    fn decide(&self, predicate: &Value, followers: &Tiles) -> Result<bool> {
        self.check_usable([predicate])?;
        check_predicate(predicate.ty())?;
        self.charge(|| {
            Charge::broadcast(self.device.spec(), &self.origin, predicate.ty(), followers)
        })?;
        Ok(predicate.number()? == Number::Bool(true))
    }

    fn checked_carry(&self, expected: &[ValueType], carry: Values) -> Result<Values> {
        self.check_usable(&carry)?;
        Loop::check_carry(&expected.iter().collect::<Vec<_>>(), &types(&carry))?;
        Ok(carry)
    }
}

/// The graphs of an eager loop or branch, which is traced once to check its types and to find its
/// tiles. One that reads its arrays can't be traced, but can still run.
fn rehearsed(traced: Result<[Traced; 2]>) -> Result<Option<[Graph; 2]>> {
    match traced {
        Ok(traced) => Ok(Some(traced.map(|traced| traced.graph))),
        Err(error) if error.kind() == ErrorKind::Trace => Ok(None),
        Err(error) => Err(error),
    }
}

fn types(values: &[Value]) -> SmallVec<[&ValueType; 4]> {
    values.iter().map(Value::ty).collect()
}

fn owned_types(values: &[Value]) -> Vec<ValueType> {
    values.iter().map(|value| value.ty().clone()).collect()
}
