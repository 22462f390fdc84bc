//! Vertices from closures, whose parameter types say what they read and write.

use std::sync::Arc;

use tilery_tensor::{Result, TensorType, ensure, error};

use super::parameter::{Arguments, Role, VertexFn};
use super::shard::{check_dtype, check_rank};
use super::{Shard, Signature, Vertex};
use crate::{Param, Params};

/// Makes a vertex of a closure over one shard. Its parameters, in any order, may be:
///
/// | Parameter | Meaning |
/// | --- | --- |
/// | `&[T]`, `ArrayView<T, D>` | the next operand |
/// | `&mut [T]`, `ArrayViewMut<T, D>` | the next output, which starts as zeros |
/// | [`InPlace<T>`](crate::InPlace) | the next operand, which becomes the next output |
/// | [`Scratch<T>`](crate::Scratch) | the memory asked for with [`FnVertex::scratch`] |
/// | [`Position`](crate::Position) | the tile and the shard |
///
/// It returns nothing, or a `Result` with any error. Outputs have the first operand's shape unless
/// [`FnVertex::output_shapes`] says otherwise.
pub fn vertex<Parameters, F: VertexFn<Parameters>>(name: impl Into<String>, body: F) -> FnVertex {
    FnVertex::new(name.into(), F::ROLES, Arc::new(move |arguments| body.call(arguments)))
}

type Rule<T> = Arc<dyn Fn(&[TensorType]) -> T + Send + Sync>;
type Refinement = Arc<dyn Fn(Signature, &[TensorType]) -> Signature + Send + Sync>;
type Body = Arc<dyn Fn(&mut Arguments<'_>) -> Result<()> + Send + Sync>;

/// A closure as a vertex, from [`vertex`]. Each rule is a function of the operands' shard types.
#[derive(Clone)]
#[must_use]
pub struct FnVertex {
    name: String,
    params: Params,
    roles: Vec<Role>,
    body: Body,
    output_shapes: Option<Rule<Vec<Vec<usize>>>>,
    refinements: Vec<Refinement>,
}

impl FnVertex {
    fn new(name: String, parameters: &[Option<Role>], body: Body) -> Self {
        Self {
            name,
            params: Params::new(),
            roles: parameters.iter().flatten().copied().collect(),
            body,
            output_shapes: None,
            refinements: Vec::new(),
        }
    }

    /// Gives one shape for each output that isn't in place.
    pub fn output_shapes<Shapes: IntoIterator<Item: AsRef<[usize]>>>(
        self,
        rule: impl Fn(&[TensorType]) -> Shapes + Send + Sync + 'static,
    ) -> Self {
        let shapes = move |operands: &[TensorType]| {
            rule(operands).into_iter().map(|shape| shape.as_ref().to_vec()).collect()
        };
        Self { output_shapes: Some(Arc::new(shapes)), ..self }
    }

    /// See [`Signature::cycles`].
    pub fn cycles(self, rule: impl Fn(&[TensorType]) -> u64 + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.cycles(rule(operands)))
    }

    /// See [`Signature::cycles_by_shard`].
    pub fn cycles_by_shard<Cycles: IntoIterator<Item = u64>>(
        self,
        rule: impl Fn(&[TensorType]) -> Cycles + Send + Sync + 'static,
    ) -> Self {
        self.refined(move |signature, operands| signature.cycles_by_shard(rule(operands)))
    }

    /// See [`Signature::instructions`].
    pub fn instructions(self, rule: impl Fn(&[TensorType]) -> u64 + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.instructions(rule(operands)))
    }

    /// [`instructions`](Self::instructions) that no published figure backs.
    #[doc(hidden)]
    pub fn assumed_instructions(
        self,
        rule: impl Fn(&[TensorType]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        self.instructions(rule).refined(|signature, _| signature.assumed())
    }

    /// See [`Signature::scratch`].
    pub fn scratch(self, rule: impl Fn(&[TensorType]) -> usize + Send + Sync + 'static) -> Self {
        self.refined(move |signature, operands| signature.scratch(rule(operands)))
    }

    /// See [`Signature::workers`].
    pub fn workers(self, workers: usize) -> Self {
        self.refined(move |signature, _| signature.workers(workers))
    }

    /// Records a value that the closure captured, for the program's text.
    pub fn param(mut self, name: impl Into<String>, value: impl Into<Param>) -> Self {
        self.params.insert(name.into(), value.into());
        self
    }

    fn refined(
        mut self,
        refinement: impl Fn(Signature, &[TensorType]) -> Signature + Send + Sync + 'static,
    ) -> Self {
        self.refinements.push(Arc::new(refinement));
        self
    }

    fn check_operands(&self, operands: &[TensorType]) -> Result<()> {
        let readers = self.roles.iter().filter(|role| role.reads);
        let expected = readers.clone().count();
        ensure!(
            operands.len() == expected,
            Argument,
            "it takes {expected} operands, and got {}",
            operands.len()
        );
        readers.zip(operands).enumerate().try_for_each(|(index, (role, ty))| {
            check_dtype("operand", index, ty, role.dtype)?;
            check_rank("operand", index, ty, role.rank.unwrap_or(ty.ndim()))
        })
    }

    fn fresh_shapes(&self, operands: &[TensorType]) -> Result<Vec<Vec<usize>>> {
        let expected = self.roles.iter().filter(|role| !role.reads).count();
        let shapes = match (&self.output_shapes, operands.first()) {
            (Some(rule), _) => rule(operands),
            (None, Some(first)) => vec![first.shape().to_vec(); expected],
            (None, None) => Vec::new(),
        };
        ensure!(shapes.len() == expected, Argument,
            "it has {expected} outputs, but {} output shapes", shapes.len();
            "give one shape for each with output_shapes");
        Ok(shapes)
    }
}

impl Vertex for FnVertex {
    fn name(&self) -> &str {
        &self.name
    }

    fn params(&self) -> Params {
        self.params.clone()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        self.check_operands(operands)?;
        let mut shapes = self.fresh_shapes(operands)?.into_iter();
        let (mut signature, mut operand, mut output) = (Signature::new(), 0, 0);
        for role in &self.roles {
            if role.reads && role.writes {
                signature = signature.in_place(operand);
            } else if role.writes {
                let shape =
                    shapes.next().ok_or_else(|| error!(Argument, "too few output shapes"))?;
                let ty = TensorType::new(role.dtype, shape)?;
                check_rank("output", output, &ty, role.rank.unwrap_or(ty.ndim()))?;
                signature = signature.output(ty);
            }
            operand += usize::from(role.reads);
            output += usize::from(role.writes);
        }
        Ok(self.refinements.iter().fold(signature, |signature, refine| refine(signature, operands)))
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        (self.body)(&mut shard.into())
    }
}
