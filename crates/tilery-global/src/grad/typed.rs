//! Gradients of Rust functions of arrays, in any structure.

use std::marker::PhantomData;

use tilery_ir::Place;
use tilery_runtime::{Arrays, Call, Device, Purpose, TreeDef, Value};
use tilery_tensor::Result;

use super::BackwardPass;
use crate::GlobalArray;

/// The gradient of `function` to each array of `arguments`, in that array's layout or on its tiles.
///
/// The function is traced, as by `compile`. The first array that it gives is the loss. Fails unless
/// that is one float, unless the arguments are floats, or if the loss depends on them through a
/// `while_loop` or a vertex that has no rule.
#[track_caller]
pub fn grad<A: Arrays, R: Arrays>(
    device: &Device,
    function: impl FnMut(A) -> Result<R>,
    arguments: A,
) -> Result<A> {
    value_and_grad(device, function, arguments).map(|(_, gradients)| gradients)
}

/// All that `function` gives, and its [`grad`].
#[track_caller]
pub fn value_and_grad<A: Arrays, R: Arrays>(
    device: &Device,
    function: impl FnMut(A) -> Result<R>,
    arguments: A,
) -> Result<(R, A)> {
    let (mut flat, arguments) = Flattened::new(function, arguments)?;
    device.call("grad", |call| {
        let [results, gradients] = super::value_and_grad(call, &mut |it| flat.call(it), arguments)?;
        Ok((flat.results.rebuild(results), flat.arguments.gradients(call, gradients)?))
    })
}

/// What `function` gives, and the way from gradients to that back to gradients to the arguments.
///
/// Fails as [`grad`] does, but takes results of any shape.
#[track_caller]
pub fn vjp<A: Arrays, R: Arrays>(
    device: &Device,
    function: impl FnMut(A) -> Result<R>,
    arguments: A,
) -> Result<(R, Pullback<R, A>)> {
    let (mut flat, arguments) = Flattened::new(function, arguments)?;
    let mut all_results = |arguments| {
        let results = flat.call(arguments)?;
        let count = results.len();
        Ok((results, count))
    };
    let (results, pass) =
        device.call("vjp", |call| super::vjp(call, &mut all_results, arguments))?;
    let (device, arguments) = (device.clone(), flat.arguments);
    Ok((flat.results.rebuild(results), Pullback { device, pass, arguments, types: PhantomData }))
}

/// The backward pass of a [`vjp`]. It keeps what it needs of the forward pass on the tiles.
pub struct Pullback<R, A> {
    device: Device,
    pass: BackwardPass,
    arguments: Arguments,
    types: PhantomData<fn(R) -> A>,
}

impl<R: Arrays, A: Arrays> Pullback<R, A> {
    /// The gradients to the arguments. Fails unless `cotangents` have the results' shapes and
    /// dtypes.
    #[track_caller]
    pub fn apply(&self, cotangents: R) -> Result<A> {
        let (_, cotangents) = TreeDef::of(cotangents, Purpose::Keep)?;
        self.device
            .call("vjp", |call| self.arguments.gradients(call, self.pass.run(call, &cotangents)?))
    }
}

/// The same arrays, which a gradient treats as constants.
#[track_caller]
pub fn stop_gradient<A: Arrays>(device: &Device, arrays: A) -> Result<A> {
    let (tree, values) = TreeDef::of(arrays, Purpose::Keep)?;
    Ok(tree.rebuild(device.call("stop_gradient", |call| super::stop_gradient(call, values))?))
}

/// Calls `function`. A gradient keeps only the arguments, and computes the rest a second time.
///
/// That gradient fails if the function draws random numbers.
#[track_caller]
pub fn checkpoint<A: Arrays, R: Arrays>(
    device: &Device,
    function: impl FnMut(A) -> Result<R>,
    arguments: A,
) -> Result<R> {
    let (mut flat, arguments) = Flattened::new(function, arguments)?;
    let results = device
        .call("checkpoint", |call| super::checkpoint(call, &mut |it| flat.call(it), arguments));
    Ok(flat.results.rebuild(results?))
}

/// Calls `function`, with a derivative of your own: `backward(arguments, results, cotangents)`
/// gives the gradient to each argument. Those to integers are ignored.
///
/// A gradient fails if it must reach an array that `function` closes over.
#[track_caller]
pub fn custom_vjp<A: Arrays + 'static, R: Arrays + 'static>(
    device: &Device,
    function: impl Fn(A) -> Result<R> + Clone + Send + Sync + 'static,
    backward: impl Fn(A, R, R) -> Result<A> + Clone + Send + Sync + 'static,
    arguments: A,
) -> Result<R> {
    let (mut flat, arguments) = Flattened::new(function.clone(), arguments)?;
    let tree = flat.arguments.tree.clone();
    let forward = move |arguments: Vec<Value>| {
        let (result_tree, results) =
            TreeDef::of(function(tree.rebuild(arguments.clone()))?, Purpose::Keep)?;
        let (tree, backward, kept) = (tree.clone(), backward.clone(), results.clone());
        let pull_back = move |cotangents| {
            let [results, cotangents] = [kept, cotangents].map(|it| result_tree.rebuild(it));
            let gradients = backward(tree.rebuild(arguments), results, cotangents)?;
            Ok(TreeDef::of(gradients, Purpose::Keep)?.1.into_iter().map(Some).collect())
        };
        Ok((results, Box::new(pull_back) as _))
    };
    let results = device.call("custom_vjp", |call| {
        super::custom_vjp(call, &mut |it| flat.call(it), forward, arguments)
    });
    Ok(flat.results.rebuild(results?))
}

/// How the arguments nest, and which are on the host.
struct Arguments {
    tree: TreeDef,
    is_on_host: Vec<bool>,
}

impl Arguments {
    fn gradients<A: Arrays>(&self, call: &Call, gradients: Vec<Value>) -> Result<A> {
        let placed = gradients.into_iter().zip(&self.is_on_host).map(|pair| match pair {
            (gradient, true) => call.as_library(|| GlobalArray::of(gradient).to_host()),
            (gradient, false) => Ok(gradient),
        });
        Ok(self.tree.rebuild(placed.collect::<Result<_>>()?))
    }
}

/// A function of structures, as one of lists of values.
struct Flattened<F, A> {
    function: F,
    arguments: Arguments,
    /// How the results of the last call nest.
    results: TreeDef,
    argument_type: PhantomData<fn(A)>,
}

impl<A: Arrays, R: Arrays, F: FnMut(A) -> Result<R>> Flattened<F, A> {
    fn new(function: F, arguments: A) -> Result<(Self, Vec<Value>)> {
        let (tree, values) = TreeDef::of(arguments, Purpose::Keep)?;
        let is_on_host = values.iter().map(|it| *it.ty().place() == Place::Host).collect();
        let (arguments, results) = (Arguments { tree, is_on_host }, TreeDef::default());
        Ok((Self { function, arguments, results, argument_type: PhantomData }, values))
    }

    fn call(&mut self, arguments: Vec<Value>) -> Result<Vec<Value>> {
        let results = (self.function)(self.arguments.tree.rebuild(arguments))?;
        let values;
        (self.results, values) = TreeDef::of(results, Purpose::Keep)?;
        Ok(values)
    }
}
