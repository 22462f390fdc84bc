//! Convolution and pooling. Each tile fetches the window that its block of the result needs, halo
//! and padding included.

use tilery_collectives::Reduction;
use tilery_ir::op::{Op, Padding, WindowAxis};
use tilery_tensor::{Result, Shape, TensorType};

use super::accumulator;
use crate::GlobalArray;
use crate::plan::{Fold, InTime, IndexingMap, LoopBlock, Read, ShardingRule};

/// The loops run over the batch, the groups, a group's outputs, space, and a group's inputs.
pub(super) fn conv(
    x: &GlobalArray,
    filters: &GlobalArray,
    whole: &Op,
    groups: usize,
) -> Result<GlobalArray> {
    let (device, dtype) = (x.device(), x.dtype());
    let window = whole.window(&[x.aval().clone(), filters.aval().clone()])?;
    let (batch, outputs, inputs) = (x.shape()[0], filters.shape()[0], filters.shape()[1]);
    let size = &filters.shape()[2..];
    let space: Vec<_> = window.iter().map(|axis| axis.output).collect();
    let lens = [&[batch, groups, outputs / groups], &space[..], &[inputs]].concat();
    let folded = Some(lens.len() - 1);

    let image =
        staged(x, &window)?.reshaped(&[&[batch, groups, inputs], &x.shape()[2..]].concat())?;
    let mut image = Read::new(&image, [Some(0), Some(1), folded]).filled(0);
    image.maps.extend(sliding_maps(&window, 3));
    let grouped = filters.reshaped(&[&[groups, outputs / groups, inputs], size].concat())?;
    let loops = [Some(1), Some(2), folded].into_iter().chain(size.iter().map(|_| None));
    let reads = vec![image, Read::new(&grouped, loops).filled(0)];

    let local = |groups: usize, result| Op::ConvGeneralDilated {
        window_strides: window.iter().map(|axis| axis.stride).collect(),
        padding: Padding::Valid,
        lhs_dilation: None,
        rhs_dilation: Some(window.iter().map(|axis| axis.window_dilation).collect()),
        dimension_numbers: None,
        feature_group_count: groups,
        batch_group_count: 1,
        preferred_element_type: Some(result),
    };
    let cost = |block: &LoopBlock| {
        let filters = block.operands[1].shape();
        let ungrouped = TensorType::new(dtype, merged(filters, 0)).expect("it is no larger");
        let operands = &[block.operands[0].clone(), ungrouped];
        LoopBlock { operands, ..*block }.op(&local(filters[0], dtype))
    };
    let partial = accumulator(dtype);
    let fold = Some(Fold { loops: 1, op: Reduction::Sum, partial, in_time: InTime::Folded });
    let rule = ShardingRule { device, lens, reads, dtype, fold, cost: Some(&cost) };
    let result = rule.run(|partitioning, blocks| {
        let image = blocks[0].tile_reshape(merged(blocks[0].tile_shape(), 1))?;
        let filters = blocks[1].tile_reshape(merged(blocks[1].tile_shape(), 0))?;
        let result = if partitioning.is_partial() { partial } else { dtype };
        device.tile_map(local(partitioning.block()[1], result), [image, filters])
    });
    result?.reshaped(&[&[batch, outputs], &space[..]].concat())
}

pub(super) fn pool(x: &GlobalArray, op: Reduction, whole: &Op) -> Result<GlobalArray> {
    let (device, dtype) = (x.device(), x.dtype());
    let window = whole.window(std::slice::from_ref(x.aval()))?;
    let mut local = whole.clone();
    if let Op::ReduceWindowSum { padding, .. }
    | Op::ReduceWindowMax { padding, .. }
    | Op::ReduceWindowMin { padding, .. } = &mut local
    {
        *padding = Padding::Valid;
    }
    let mut read = Read::new(x, [Some(0), Some(1)]).filled(op.identity(dtype));
    read.maps.extend(sliding_maps(&window[2..], 2));
    let lens = window.iter().map(|axis| axis.output).collect();
    let cost = |block: &LoopBlock| block.op(&local);
    let rule =
        ShardingRule { device, lens, reads: vec![read], dtype, fold: None, cost: Some(&cost) };
    let long = window
        .iter()
        .rposition(|axis| axis.size > 1)
        .filter(|_| op != Reduction::Sum || accumulator(dtype) == dtype);
    let partitioning = match (rule.plan_if_it_fits()?, long) {
        (Some(partitioning), _) => partitioning,
        (None, Some(axis)) if let Some(pooled) = pool_in_parts(x, op, &window, axis)? => {
            return Ok(pooled);
        }
        (None, _) => rule.plan()?,
    };
    rule.run_in(partitioning, |_, blocks| device.tile_map(local.clone(), blocks))
}

/// A small image on the host goes to the tiles first, so that no halo crosses the host link twice.
fn staged(x: &GlobalArray, window: &[WindowAxis]) -> Result<GlobalArray> {
    let spec = x.device().spec();
    let share = (x.aval().nbytes() / spec.tiles_per_chip()) as u64;
    let overlaps = window.iter().any(|axis| axis.size > axis.stride);
    match x.form.layout.is_none() && overlaps && (256..spec.tile_bytes() / 16).contains(&share) {
        true => x.placed(),
        false => Ok(x.clone()),
    }
}

/// For a window that no tile can hold: along `axis` and then along the others. A window on that
/// axis alone is pooled a half at a time.
fn pool_in_parts(
    x: &GlobalArray,
    op: Reduction,
    window: &[WindowAxis],
    axis: usize,
) -> Result<Option<GlobalArray>> {
    let still = WindowAxis::still;
    let by = |x: &GlobalArray, window: &[WindowAxis]| pool(x, op, &window_op(op, window));
    let (mut first, mut second, along) = (window.to_vec(), window.to_vec(), window[axis]);
    if window[..axis].iter().any(|it| it.size > 1) {
        first[..axis].iter_mut().for_each(|it| *it = still(it.input));
        second[axis..].iter_mut().for_each(|it| *it = still(it.output));
        return by(&by(x, &first)?, &second).map(Some);
    }
    if (along.size * x.dtype().width()) as u64 <= x.device().spec().tile_bytes() / 4 {
        return Ok(None);
    }
    let half = along.size / 2;
    first[axis].size = half;
    second[axis] = WindowAxis {
        size: along.size - half,
        low: along.low - (half * along.window_dilation) as isize,
        ..along
    };
    GlobalArray::map(op.binary(), [by(x, &first)?, by(x, &second)?]).map(Some)
}

/// The pooling op that has this window.
pub(crate) fn window_op(op: Reduction, window: &[WindowAxis]) -> Op {
    let each = |field: fn(&WindowAxis) -> usize| window.iter().map(field).collect::<Vec<_>>();
    let padding = Padding::Explicit(window.iter().map(WindowAxis::padding).collect());
    macro_rules! pooling {
        ($Variant:ident) => {
            Op::$Variant {
                window_dimensions: each(|it| it.size),
                window_strides: Some(each(|it| it.stride)),
                padding,
                base_dilation: None,
                window_dilation: Some(each(|it| it.window_dilation)),
            }
        };
    }
    match op {
        Reduction::Max => pooling!(ReduceWindowMax),
        Reduction::Min => pooling!(ReduceWindowMin),
        _ => pooling!(ReduceWindowSum),
    }
}

/// How the loops from `first` on move along the spatial axes.
fn sliding_maps(window: &[WindowAxis], first: usize) -> impl Iterator<Item = Option<IndexingMap>> {
    window.iter().zip(first..).map(|(axis, along)| {
        let reach = (axis.size - 1) * axis.window_dilation + 1;
        Some(IndexingMap { along, start: -axis.low as i64, stride: axis.stride, reach })
    })
}

/// `shape` with `axis` and the next as one.
fn merged(shape: &[usize], axis: usize) -> Shape {
    let mut shape = Shape::from(shape);
    let next = shape.remove(axis + 1);
    shape[axis] *= next;
    shape
}
