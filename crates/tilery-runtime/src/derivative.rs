//! What differentiation needs of the runtime: regions with rules of their own, and a way to make a
//! traced graph's calls again. The rules of ops are in `tilery-global`.

use std::sync::Arc;

use tilery_ir::{Constant, Graph, Loop, Node, NodeKind, Origin, Region, ValueType};
use tilery_tensor::Result;

use crate::call::only;
use crate::global::walk;
use crate::library::instead_on_behalf_of;
use crate::origin::outside_scopes;
use crate::trace::{Role, Traced, trace};
use crate::{Call, Device, Scope, Value};

type Values = Vec<Value>;

/// For each of some values, the gradient of the loss to it. `None` stands for zeros.
pub type Cotangents = Vec<Option<Value>>;

/// From the cotangents of some results to those of the operands.
pub type Pullback = Box<dyn FnOnce(&Call, Cotangents) -> Result<Cotangents>>;

type FromValues = dyn Fn(&[Value], &[Value], Cotangents) -> Result<Cotangents> + Send + Sync;
type Forward = dyn Fn(Values) -> Result<(Values, Pullback)> + Send + Sync;

/// How a region is differentiated.
pub enum Rule {
    /// Its results count as constants.
    Stop,
    /// By its body, which is computed again instead of being remembered.
    Checkpoint,
    /// Not at all. The error says what it is, and the remedy.
    Refuse(&'static str, &'static str),
    /// By a function of its operands, its results and their cotangents.
    Given(Box<FromValues>),
    /// A function of its operands runs in its place, and gives the pullback too.
    Custom(Box<Forward>),
}

impl Rule {
    /// That of a region.
    pub fn of(region: &Region) -> Arc<Self> {
        region.rule.clone().downcast().expect("only `Call::region` makes a region")
    }
}

/// Runs a library's `work` on the operands, and has it differentiated by `pullback`.
///
/// That is given the operands, the results and their cotangents, and must hold no array itself.
pub fn with_pullback(
    operation: &str,
    operands: Values,
    work: impl FnOnce(Values) -> Result<Values>,
    pullback: impl Fn(&[Value], &[Value], Cotangents) -> Result<Cotangents> + Send + Sync + 'static,
) -> Result<Values> {
    match operands.first().map(Value::device).filter(|it| it.is_differentiating()).cloned() {
        Some(device) => device
            .call(operation, |call| call.region(Rule::Given(Box::new(pullback)), operands, work)),
        None => work(operands),
    }
}

impl Call<'_> {
    /// Runs `body` on the operands. If that is being differentiated, then it is by `rule`.
    pub fn region(
        &self,
        rule: Rule,
        operands: Values,
        body: impl FnOnce(Values) -> Result<Values>,
    ) -> Result<Values> {
        self.check_usable(&operands)?;
        if !self.device.is_differentiating() {
            return body(operands);
        }
        let Traced { graph, captures } =
            self.trace(operands.iter().map(|it| it.ty().clone()), body)?;
        let region = Region { body: graph, arguments: operands.len(), rule: Arc::new(rule) };
        self.apply_to(NodeKind::Region(region.into()), operands.iter().chain(&captures))
    }

    /// Records what `function` does, with its regions.
    pub fn trace_derivative(
        &self,
        inputs: Vec<ValueType>,
        function: &mut dyn FnMut(Values) -> Result<Values>,
    ) -> Result<Traced> {
        trace(self.device, &self.origin, Role::Derivative, inputs, function)
    }

    /// Runs `work` as a part of an earlier call: on its line, and in a scope beside it that has a
    /// name such as `grad(tanh)`.
    pub fn resume<T>(
        device: &Device,
        origin: &Origin,
        purpose: &str,
        work: impl FnOnce(&Call) -> Result<T>,
    ) -> Result<T> {
        let Origin { operation, line, scope } = origin;
        let own = format!("{purpose}({operation})");
        let label = match scope.as_deref().map(|it| (it, it.rsplit_once('/').unwrap_or(("", it)))) {
            None => own,
            Some((_, ("", last))) if last == operation => own,
            Some((_, (outer, last))) if last == operation => format!("{outer}/{own}"),
            Some((scope, _)) => format!("{scope}/{own}"),
        };
        outside_scopes(|| {
            let _scope = Scope::enter(&label);
            instead_on_behalf_of(operation, line.clone(), || device.call(operation, work))
        })
    }
}

/// Makes the calls of a graph that was traced for a derivative, and gives its outputs.
pub fn evaluate(device: &Device, graph: &Graph, inputs: Values) -> Result<Values> {
    walk(graph, inputs, |node, operands| rerun(device, node, operands))
}

/// Makes one node's call again. Regions dissolve, unless this too is being differentiated.
pub fn rerun(device: &Device, node: &Node, operands: Values) -> Result<Values> {
    let call = Call { device, origin: node.origin.clone() };
    let results = match &node.kind {
        NodeKind::Constant(Constant::Host(data)) => Ok(vec![Value::host(device, data.clone())]),
        NodeKind::Constant(Constant::Everywhere(scalar)) => {
            Ok(vec![Value::everywhere(device, scalar.clone())])
        }
        kind if device.is_differentiating() => call.hand_over(kind.clone(), &operands),
        NodeKind::Region(region) => return evaluate(device, &region.body, operands),
        NodeKind::Loop(repeated) => return rerun_loop(&call, repeated, operands),
        NodeKind::Cond(cond) => {
            let [on_true, on_false] = cond.split(&operands);
            return call.cond(&operands[0], &mut |taken| match taken {
                true => evaluate(device, &cond.on_true, on_true.into()),
                false => evaluate(device, &cond.on_false, on_false.into()),
            });
        }
        kind => call.hand_over(kind.clone(), &operands),
    };
    results.map_err(|error| node.origin.blame(error))
}

fn rerun_loop(call: &Call, repeated: &Loop, operands: Values) -> Result<Values> {
    let split = repeated.split(&operands);
    let [bounds, carry, tested, captured] =
        [split.bounds, split.carry, split.test, split.body].map(<[_]>::to_vec);
    drop(operands);
    let run = |graph, mut inputs: Values, captured: &[Value]| {
        inputs.extend_from_slice(captured);
        evaluate(call.device, graph, inputs)
    };
    let mut body = |inputs| run(&repeated.body, inputs, &captured);
    match &repeated.test {
        Some(test) => call.while_loop(&mut |it| run(test, it, &tested).map(only), &mut body, carry),
        None => {
            let mut trip = |index, carry| body([index].into_iter().chain(carry).collect());
            call.fori_loop([bounds[0].clone(), bounds[1].clone()], &mut trip, carry)
        }
    }
}
