//! Scatter-reduce and its gradient. `docs/scatter.md` has the rules.

mod address;
mod fold;
mod plan;
mod program;
pub(crate) mod restore;
mod shapes;
mod vertices;

use std::str::FromStr;

use tilery_global::{GlobalArray, IntoGlobal};
use tilery_ir::Tiles;
use tilery_runtime::library;
use tilery_tensor::{Error, Result, Tuple, ensure, error};

use self::plan::{Costs, Plan};
use self::program::Program;
use self::shapes::{Shapes, check_dtype};
use self::vertices::{Gradients, Vertices, working_dtype};
use crate::blocks::{padded_to, with_corner};
use crate::differentiable::{Cotangents, differentiable};
use crate::planning::{available, first};

/// How the elements that land in one slot are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScatterReduction {
    /// Their sum. Integers wrap, and halves add up in `f32`.
    Sum,
    /// Their mean. Integers round down.
    Mean,
    /// Their product. An untouched slot is 1, where for the others it is 0.
    Mul,
    /// The largest, or NaN if there is one. Ties share the gradient evenly.
    Max,
    /// The smallest, likewise.
    Min,
    /// The last along the axis.
    None,
}

/// Takes `sum`, `mean`, `mul`, `max`, `min` or `none`.
impl FromStr for ScatterReduction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "sum" => Self::Sum,
            "mean" => Self::Mean,
            "mul" => Self::Mul,
            "max" => Self::Max,
            "min" => Self::Min,
            "none" => Self::None,
            _ => {
                return Err(error!(Argument, "there is no reduction {name:?}";
                    "choose sum, mean, mul, max, min or none"));
            }
        })
    }
}

/// What becomes of an index that is negative or too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OutOfRange {
    /// The call fails, and names it and its position.
    Error,
    /// Its elements are left out, and get no gradient.
    Skip,
}

/// Takes `error` or `skip`.
impl FromStr for OutOfRange {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "error" => Ok(Self::Error),
            "skip" => Ok(Self::Skip),
            _ => Err(error!(Argument, "out_of_range can't be {name:?}"; "choose error or skip")),
        }
    }
}

/// The options of [`scatter_reduce`] and [`scatter_reduce_backward`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Scatter {
    reduction: ScatterReduction,
    axis: isize,
    axis_size: Option<usize>,
    initial: Option<GlobalArray>,
    group_size: usize,
    broadcast_index: bool,
    out_of_range: OutOfRange,
    tiles: Option<Tiles>,
}

impl Scatter {
    /// A scatter along the last axis, whose index is broadcast and must be in range.
    pub fn new(reduction: ScatterReduction) -> Self {
        Self {
            reduction,
            axis: -1,
            axis_size: None,
            initial: None,
            group_size: 1,
            broadcast_index: true,
            out_of_range: OutOfRange::Error,
            tiles: None,
        }
    }

    /// Sets the axis whose coordinate the index replaces. A negative one counts from the end.
    pub fn axis(self, axis: isize) -> Self {
        Self { axis, ..self }
    }

    /// Sets the output's length on that axis. The default is that of `initial`, or else the largest
    /// index plus one, which is known only if the index is host data.
    pub fn axis_size(self, axis_size: usize) -> Self {
        Self { axis_size: Some(axis_size), ..self }
    }

    /// Gives the output's shape, and one more element for each slot. It may be larger than `src`.
    pub fn initial(self, initial: &GlobalArray) -> Self {
        Self { initial: Some(initial.clone()), ..self }
    }

    /// Above 1, every operand has a leading axis of this many independent scatters.
    pub fn group_size(self, group_size: usize) -> Self {
        Self { group_size, ..self }
    }

    /// If true, a 1-D index lies along the axis, any other gets trailing axes, and axes of length 1
    /// repeat. If false, the index picks the leading corner of `src` that has its shape.
    pub fn broadcast_index(self, broadcast_index: bool) -> Self {
        Self { broadcast_index, ..self }
    }

    /// Sets what becomes of an index that is negative or too large.
    pub fn out_of_range(self, out_of_range: OutOfRange) -> Self {
        Self { out_of_range, ..self }
    }

    /// Limits the work to these tiles, of which it uses as many as pay.
    pub fn tiles(self, tiles: &Tiles) -> Self {
        Self { tiles: Some(tiles.clone()), ..self }
    }

    /// The arrays with `initial` after them, and the options without it, as a gradient's rule
    /// needs.
    fn taken_apart<'a>(&'a self, arrays: &[&'a GlobalArray]) -> (Vec<&'a GlobalArray>, Self) {
        (arrays.iter().copied().chain(&self.initial).collect(), self.starting_from(None))
    }

    fn starting_from(&self, initial: Option<&GlobalArray>) -> Self {
        Self { initial: initial.cloned(), ..self.clone() }
    }

    fn shapes(&self, src: &GlobalArray, index: &GlobalArray) -> Result<Shapes> {
        let shapes = Shapes::new(src.aval(), index.aval(), self)?;
        if let Some(initial) = &self.initial {
            shapes.check_initial(initial.into_global(src.device())?.aval(), src.aval(), self)?;
        }
        Ok(shapes)
    }

    /// The output's length on the axis, if the options say.
    fn stated_slots(&self, shapes: &Shapes) -> Option<usize> {
        self.initial.as_ref().map(|initial| shapes.slots_of(initial.aval())).or(self.axis_size)
    }

    fn program(
        &self,
        [src, index]: [&GlobalArray; 2],
        shapes: &Shapes,
        slots: usize,
        costs: Costs,
    ) -> Result<Program> {
        let (device, sizes) = (src.device(), shapes.sizes(slots)?);
        let tiles = available(device, self.tiles.as_ref())?;
        let plan = Plan::new(device.spec(), tiles.len(), sizes, costs)?;
        Ok(Program {
            device: device.clone(),
            plan,
            workers: first(&tiles, plan.workers()),
            src: shapes.plain(src, sizes.rows)?,
            index: shapes.plain_index(index)?,
            initial: self.initial.as_ref().map(|it| shapes.plain(it, slots)).transpose()?,
            index_shape: shapes.index.clone(),
            skips: self.out_of_range == OutOfRange::Skip,
        })
    }
}

/// Folds each element of `src` into the output position that has its own coordinates, with the one
/// on the axis replaced by its index.
///
/// Fails if the shapes or dtypes don't suit each other, if an index is out of range, if the length
/// of the output's axis can't be known, or if the output doesn't fit the tiles.
#[track_caller]
pub fn scatter_reduce(
    src: &GlobalArray,
    index: impl IntoGlobal,
    options: &Scatter,
) -> Result<GlobalArray> {
    library("scatter_reduce", || {
        let index = &index.into_global(src.device())?;
        let shapes = options.shapes(src, index)?;
        let slots = match options.stated_slots(&shapes) {
            Some(slots) => slots,
            None => {
                let on_host = index.layout().is_none().then(|| index.to_tensor().ok());
                let index = on_host.flatten().ok_or_else(|| {
                    error!(Argument, "the index is traced or on tiles, so the output's size is unknown";
                        "give axis_size or initial")
                })?;
                shapes.slots_needed(&index, options)?
            }
        };
        let (operands, plain) = options.taken_apart(&[src, index]);
        let kept = plain.clone();
        let [output] = differentiable(
            "scatter_reduce",
            &operands,
            |it| Ok([forward([&it[0], &it[1]], &plain.starting_from(it.get(2)), &shapes, slots)?]),
            move |it, _, cotangents| {
                let Some(grad) = &cotangents[0] else { return Ok(Vec::new()) };
                let options = kept.starting_from(it.get(2));
                let (d_src, d_initial) = scatter_reduce_backward(grad, &it[0], &it[1], &options)?;
                Ok(vec![Some(d_src), None, d_initial])
            },
        )?;
        Ok(output)
    })
}

fn forward(
    [src, index]: [&GlobalArray; 2],
    options: &Scatter,
    shapes: &Shapes,
    slots: usize,
) -> Result<GlobalArray> {
    let vertices = Vertices::new(options.reduction, src.dtype());
    let costs = costs(src, Some(&vertices), false);
    let program = options.program([src, index], shapes, slots, costs)?;
    let output = shapes.restored(&program.forward(&vertices)?)?;
    match &options.initial {
        Some(initial) => with_corner(initial, output),
        None => Ok(output),
    }
}

/// The gradients to `src` and to `initial`, given the gradient to the output of [`scatter_reduce`].
///
/// Fails as that does, unless `src` holds floats, or unless `grad` has the output's type.
#[track_caller]
pub fn scatter_reduce_backward(
    grad: impl IntoGlobal,
    src: &GlobalArray,
    index: impl IntoGlobal,
    options: &Scatter,
) -> Result<(GlobalArray, Option<GlobalArray>)> {
    library("scatter_reduce_backward", || {
        let (grad, index) = (&grad.into_global(src.device())?, &index.into_global(src.device())?);
        let shapes = options.shapes(src, index)?;
        ensure!(src.dtype().is_float(), Type, "src is {}, which has no gradient", src.aval();
            "convert it to a float dtype");
        check_dtype("grad", grad.aval(), src.aval())?;
        let slots = options.stated_slots(&shapes).unwrap_or(shapes.slots_of(grad.aval()));
        let output =
            options.initial.as_ref().map_or(shapes.with_axis(slots), |it| it.shape().to_vec());
        ensure!(grad.shape() == output, Shape,
            "grad is {}, but the output has shape {}", grad.aval(), Tuple(&output);
            "give the options of the forward call");

        let (operands, plain) = options.taken_apart(&[grad, src, index]);
        let work = |it: &[GlobalArray]| {
            backward([&it[0], &it[1], &it[2]], &plain.starting_from(it.get(3)), &shapes, slots)
        };
        let kept = plain.clone().axis_size(slots);
        let [d_src, d_initial] = differentiable(
            "scatter_reduce_backward",
            &operands,
            work,
            move |it, _, cotangents| undo_backward(it, cotangents, &kept),
        )?;
        Ok((d_src, options.initial.is_some().then_some(d_initial)))
    })
}

/// With no `initial`, the second result is just `grad`.
fn backward(
    [grad, src, index]: [&GlobalArray; 3],
    options: &Scatter,
    shapes: &Shapes,
    slots: usize,
) -> Result<[GlobalArray; 2]> {
    let gradients = Gradients::new(options.reduction, src.dtype());
    let costs = costs(src, gradients.summaries(), true);
    let program = options.program([src, index], shapes, slots, costs)?;
    let (d_src, d_initial) = program.backward(&gradients, &shapes.plain(grad, slots)?)?;
    let d_initial = d_initial.map(|corner| with_corner(grad, shapes.restored(&corner)?));
    Ok([
        padded_to(shapes.restored(&d_src)?, src.shape())?,
        d_initial.transpose()?.unwrap_or(grad.clone()),
    ])
}

/// For second derivatives. Each element's gradient is a fixed share of its slot's, so the way back
/// is a sum with the same shares.
fn undo_backward(
    operands: &[GlobalArray],
    cotangents: Cotangents,
    options: &Scatter,
) -> Result<Cotangents> {
    ensure!(options.reduction != ScatterReduction::Mul, Unsupported,
        "a scatter that multiplies has no second derivative"; "scatter the logarithms, and add them");
    let (grad, src, index) = (&operands[0], &operands[1], &operands[2]);
    let ones = GlobalArray::full(grad.device(), grad.shape(), 1, grad.dtype())?;
    let (of_src, of_initial) =
        scatter_reduce_backward(&ones, src, index, &options.starting_from(operands.get(3)))?;
    let weighted = |shares: GlobalArray, at: usize| match &cotangents[at] {
        Some(cotangent) => shares * cotangent,
        None => shares * 0,
    };
    let initial = of_initial.map(|shares| weighted(shares, 1)).transpose()?;
    let sum = Scatter { reduction: ScatterReduction::Sum, initial, ..options.clone() };
    Ok(vec![Some(scatter_reduce(&weighted(of_src, 0)?, index, &sum)?)])
}

fn costs(src: &GlobalArray, summaries: Option<&Vertices>, backward: bool) -> Costs {
    let (words, instructions) = summaries.map_or((0, 2), |it| (it.words, it.instructions));
    let value_bytes = working_dtype(src.dtype()).width();
    Costs { value_bytes, summary_bytes: words * size_of::<u32>(), instructions, backward }
}
