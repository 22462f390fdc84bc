//! Operators that sample or rearrange the pixels of images.

use tilery_global::GlobalArray;
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, Tuple, ensure};

use super::arrays::{check_rank, keyed, map, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::{Step, lengths, resolve_all};

pub const OPERATORS: &[Operator] = &[
    op("GridSample", "align_corners mode padding_mode", sample),
    op("AffineGrid", "align_corners", affine_grid).fixing(&[1]),
    op("DepthToSpace", "blocksize mode", |it| shuffle(it, true)),
    op("SpaceToDepth", "blocksize mode", |it| shuffle(it, false)),
    op("CenterCropPad", "axes", crop_or_pad).fixing(&[1]),
];

/// A pixel along one axis for each place in the grid, and its weight.
type Tap = (GlobalArray, GlobalArray);

fn sample(step: &Step) -> Outputs {
    let (x, grid) = (step.input(0)?, widened(&step.input(1)?)?);
    check_rank(&x, 3..=5)?;
    let (rank, &[batch, channels, ..]) = (x.ndim() - 2, x.shape()) else {
        unreachable!("it has three axes")
    };
    ensure!(
        grid.ndim() == x.ndim()
            && grid.shape()[rank + 1] == rank
            && grid.shape()[0] == batch
            && x.size() > 0,
        Shape,
        "the grid {} doesn't suit {}",
        grid.aval(),
        x.aval()
    );
    let places = grid.reshape([batch, 1, grid.size() / batch / rank, rank])?;
    // The grid lists the last axis first.
    let mut all = taps(step, &keyed(&places, 3, rank - 1)?, x.shape()[2])?;
    for (axis, &len) in x.shape()[2..].iter().enumerate().skip(1) {
        let own = taps(step, &keyed(&places, 3, rank - 1 - axis)?, len)?;
        let joined = |(a, b): (&Tap, &Tap)| Ok((((&a.0 * len)? + &b.0)?, (&a.1 * &b.1)?));
        all = all
            .iter()
            .flat_map(|a| own.iter().map(move |b| (a, b)))
            .map(joined)
            .collect::<Result<_>>()?;
    }
    let pixels = x.astype(grid.dtype())?.reshape([batch, channels, x.size() / batch / channels])?;
    let term =
        |(at, weight): &Tap| weight.equal(0)?.select(0, (pixels.take_along_axis(at, 2)? * weight)?);
    let y = all[1..].iter().try_fold(term(&all[0])?, |sum, tap| sum + term(tap)?)?;
    one(y.reshape([&[batch, channels], &grid.shape()[1..=rank]].concat())?.astype(x.dtype()))
}

/// `places` run from -1 to 1 along an axis of `len` pixels.
fn taps(step: &Step, places: &GlobalArray, len: usize) -> Result<Vec<Tap>> {
    const CUBIC: f64 = -0.75;
    let mode = step.choice("mode", &["linear", "bilinear", "nearest", "cubic", "bicubic"])?;
    let padding = step.choice("padding_mode", &["zeros", "border", "reflection"])?;
    let (last, margin) =
        (len as f64 - 1.0, if step.flag("align_corners", false)? { 0.0 } else { 0.5 });
    let span = last + 2.0 * margin;
    let inside = |at: &GlobalArray| {
        let mut at = at.clone();
        if padding == "reflection" && span > 0.0 {
            let phase = map(Op::Remainder, ((at + margin)?, 2.0 * span))?;
            at = map(Op::Sub, (span - margin, (phase - span)?.abs()?))?;
        }
        map(Op::Clamp, (0, at.without_nans(0)?, last))
    };
    let mut at = ((((places + 1)? * span)? / 2)? - margin)?;
    if mode == "nearest" {
        at = at.rint()?;
    }
    let (below, fraction) = (at.floor()?, (&at - at.floor()?)?);
    let offsets = match mode {
        "nearest" => 0..=0,
        "linear" | "bilinear" => 0..=1,
        _ => -1..=2,
    };
    let tap = |offset: i32| {
        let (pixel, d) = ((&below + offset)?, (&fraction - offset)?.abs()?);
        let polynomial = |coefficients: [f64; 4]| {
            coefficients[2..]
                .iter()
                .try_fold(d.affine(coefficients[0], coefficients[1])?, |sum, &it| (sum * &d)? + it)
        };
        let mut weight = match (mode.ends_with("cubic"), offset) {
            (false, _) => d.affine(-1, 1)?,
            (true, 0 | 1) => polynomial([CUBIC + 2.0, -CUBIC - 3.0, 0.0, 1.0])?,
            (true, _) => polynomial([1.0, -5.0, 8.0, -4.0].map(|it| it * CUBIC))?,
        };
        let nearest = inside(&pixel)?;
        if padding == "zeros" {
            weight = nearest.equal(&pixel)?.select(weight, 0)?;
        }
        Ok((nearest.astype(DType::I64)?, weight))
    };
    offsets.map(tap).collect()
}

fn affine_grid(step: &Step) -> Outputs {
    let (matrices, size) = (step.input(0)?, lengths(&step.required_ints(1, "size")?)?);
    let (space, wide) = (size.get(2..).unwrap_or_default(), widened(&matrices)?);
    ensure!(
        matrices.shape().get(1..) == Some(&[space.len(), space.len() + 1])
            && matches!(space.len(), 2 | 3),
        Shape,
        "the matrices {} don't suit the size {}",
        matrices.aval(),
        Tuple(&size)
    );
    let mut coordinates = Vec::new();
    for (axis, &len) in space.iter().enumerate().rev() {
        let edge = if step.flag("align_corners", false)? { 1.0 } else { 1.0 - 1.0 / len as f64 };
        let line =
            GlobalArray::linspace(step.device(), [-edge, edge], len, true)?.astype(wide.dtype())?;
        coordinates.push(line.along(axis, space.len())?.broadcast_to(space)?);
    }
    coordinates.push(GlobalArray::full(step.device(), space, 1, wide.dtype())?);
    let points = GlobalArray::stack(&coordinates, -1)?;
    let moved = points
        .reshape([points.size() / coordinates.len(), coordinates.len()])?
        .matmul(&wide.swapaxes(1, 2)?)?;
    one(moved
        .reshape([&matrices.shape()[..1], space, &[space.len()]].concat())?
        .astype(matrices.dtype()))
}

/// Trades channels for square blocks of pixels, or the reverse.
fn shuffle(step: &Step, to_space: bool) -> Outputs {
    let (x, block) = (step.input(0)?, step.required::<usize>("blocksize")?);
    check_rank(&x, 4..=4)?;
    ensure!((1..1 << 16).contains(&block), Argument, "its blocksize is {block}");
    let &[batch, channels, height, width] = x.shape() else { unreachable!("it has four axes") };
    let blocks_lead = step.choice("mode", &["DCR", "CRD"])? == "DCR";
    if !to_space {
        let (height, width) = (height / block, width / block);
        let order: [isize; 6] = if blocks_lead { [0, 3, 5, 1, 2, 4] } else { [0, 1, 3, 5, 2, 4] };
        let blocks = x.reshape([batch, channels, height, block, width, block])?.transpose(order)?;
        return one(blocks.reshape([batch, channels * block * block, height, width]));
    }
    let depth = channels / block / block;
    let blocks = match blocks_lead {
        true => {
            x.reshape([batch, block, block, depth, height, width])?.transpose([0, 3, 4, 1, 5, 2])?
        }
        false => {
            x.reshape([batch, depth, block, block, height, width])?.transpose([0, 1, 4, 2, 5, 3])?
        }
    };
    one(blocks.reshape([batch, depth, height * block, width * block]))
}

fn crop_or_pad(step: &Step) -> Outputs {
    let (mut x, shape) = (step.input(0)?, lengths(&step.required_ints(1, "shape")?)?);
    let (axes, mut widths) = (resolve_all(step.get("axes")?, x.ndim())?, vec![(0, 0); x.ndim()]);
    ensure!(
        axes.len() == shape.len(),
        Shape,
        "the shape {} doesn't suit {} axes",
        Tuple(&shape),
        axes.len()
    );
    for (axis, new) in axes.into_iter().zip(shape) {
        let old = x.shape()[axis];
        let (first, more) = (old.saturating_sub(new) / 2, new.saturating_sub(old));
        x = keyed(&x, axis, first..first + new.min(old))?;
        widths[axis] = (more / 2, more - more / 2);
    }
    one(x.pad(widths, 0))
}
