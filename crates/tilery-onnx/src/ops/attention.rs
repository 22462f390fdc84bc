//! Attention, and the other layers of language models.

use ndarray::Slice;
use tilery_global::nn::{self, Sliding};
use tilery_global::{GlobalArray, Keep, Scan};
use tilery_ir::op::Op;
use tilery_tensor::{DType, Result, ensure};

use super::arrays::{check_rank, keyed, map, positions, widened};
use crate::operator::{Operator, Outputs, one, op};
use crate::step::Step;

pub const OPERATORS: &[Operator] = &[
    op(
        "Attention",
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode \
         right_window_size scale softcap softmax_precision",
        attention,
    ),
    op(
        "LinearAttention",
        "chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads",
        linear_attention,
    ),
    op("RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", rotary),
    op("CausalConvWithState", "activation dilation", causal_conv),
    op("GroupedMatMul", "transB", grouped_product),
    op("TensorScatter", "axis mode", write_cache),
];

/// From batch, time and features to batch, head, time and features.
fn by_heads(x: &GlobalArray, heads: usize) -> Result<GlobalArray> {
    check_rank(x, 3..=3)?;
    let &[batch, time, features] = x.shape() else { unreachable!("it has three axes") };
    ensure!(
        heads > 0 && features % heads == 0,
        Shape,
        "{} can't be split into {heads} heads",
        x.aval()
    );
    x.reshape([batch, time, heads, features / heads])?.swapaxes(1, 2)
}

fn heads_joined(x: &GlobalArray) -> Result<GlobalArray> {
    let shape = x.shape();
    x.swapaxes(1, 2)?.reshape([shape[0], shape[2], shape[1] * shape[3]])
}

/// With each head repeated until there are `heads`.
fn shared(x: &GlobalArray, heads: usize) -> Result<GlobalArray> {
    let own = x.shape()[1];
    ensure!(own > 0 && heads.is_multiple_of(own), Shape, "{heads} heads can't share {own}");
    if own == heads { Ok(x.clone()) } else { x.repeat(heads / own, 1) }
}

fn attention(step: &Step) -> Outputs {
    let is_flat = step.ty(0)?.ndim() == 3;
    let heads = |position, count| match step.input(position)? {
        x if is_flat => by_heads(&x, step.required(count)?),
        x => check_rank(&x, 4..=4).map(|()| x),
    };
    let with_past = |x: GlobalArray, position| match step.optional(position)? {
        Some(past) => GlobalArray::concatenate([&past, &x], 2),
        None => Ok(x),
    };
    let queries = heads(0, "q_num_heads")?;
    let (keys, values) =
        (with_past(heads(1, "kv_num_heads")?, 4)?, with_past(heads(2, "kv_num_heads")?, 5)?);
    let (count, dtype) = (queries.shape()[1], queries.dtype());
    // Each side takes the root of the scale, so that halves don't overflow.
    let root = step.get_or("scale", (queries.shape()[3] as f64).powf(-0.5)).map(f64::sqrt)?;
    let mut scores = (&queries * root)?.matmul(&(shared(&keys, count)? * root)?.swapaxes(2, 3)?)?;
    if let cap @ f64::MIN_POSITIVE.. = step.float("softcap", 0.0)? {
        scores = ((scores / cap)?.tanh()? * cap)?;
    }
    let bias = bias(step, &scores)?;
    let biased = bias.iter().try_fold(scores.clone(), |sum, bias| sum + bias)?;
    let mut weights = nn::softmax(&biased.astype(step.get_or("softmax_precision", dtype)?)?, -1)?;
    if let Some(bias) = bias {
        // A query that may see nothing gives zeros.
        weights = bias.max(Keep(-1))?.equal(f64::NEG_INFINITY)?.select(0, weights)?;
    }
    let weights = weights.astype(dtype)?;
    let y = weights.matmul(&shared(&values, count)?)?;
    let seen = match step.get_or("qk_matmul_output_mode", 0usize)? {
        2 => biased,
        3 => weights,
        _ => scores,
    };
    Ok(vec![if is_flat { heads_joined(&y)? } else { y }, keys, values, seen])
}

/// What is added to the scores: the mask, and minus infinity for each key that is out of sight.
fn bias(step: &Step, scores: &GlobalArray) -> Result<Option<GlobalArray>> {
    let (queries, keys) = (scores.shape()[2], scores.shape()[3]);
    let lengths = step.optional(6)?.map(|it| it.along(0, 4)).transpose()?;
    let key = positions(scores, 3)?;
    let back = || {
        let query = positions(scores, 2)?;
        match (step.ty(4), &lengths) {
            (Ok(past), _) => (query + past.shape()[2])? - &key,
            (_, Some(lengths)) => (query + (lengths - queries)?)? - &key,
            _ => query - &key,
        }
    };
    let mut in_sight = Vec::new();
    if step.flag("is_causal", false)? {
        in_sight.push(back()?.greater_equal(0)?);
    }
    if let left @ 0.. = step.get_or::<i64>("left_window_size", -1)? {
        in_sight.push(back()?.less_equal(left)?);
    }
    if let right @ 0.. = step.get_or::<i64>("right_window_size", -1)? {
        in_sight.push(back()?.greater_equal(-right)?);
    }
    in_sight.extend(lengths.as_ref().map(|it| key.less(it)).transpose()?);

    let zero = GlobalArray::full(step.device(), [], 0, scores.dtype())?;
    let mut bias = None;
    if let Some(mask) = step.optional(3)? {
        check_rank(&mask, 1..=4)?;
        let given = match mask.dtype() {
            DType::Bool => mask.select(&zero, f64::NEG_INFINITY)?,
            _ => mask.astype(scores.dtype())?,
        };
        let mut widths = vec![(0, 0); given.ndim()];
        widths[given.ndim() - 1].1 = keys.saturating_sub(given.shape()[given.ndim() - 1]);
        bias = Some(given.pad(widths, f64::NEG_INFINITY)?);
    }
    for is_seen in in_sight {
        bias = Some(is_seen.select(bias.as_ref().unwrap_or(&zero), f64::NEG_INFINITY)?);
    }
    Ok(bias)
}

/// A state of keys by values, which each token decays, corrects and then reads.
fn linear_attention(step: &Step) -> Outputs {
    let rule = step.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let (own_queries, own_keys) = (step.required("q_num_heads")?, step.required("kv_num_heads")?);
    let (query_heads, heads) = match step.get_or("v_num_heads", 0usize)? {
        0 => (own_queries, own_keys),
        heads => (heads, heads),
    };
    let tokens = |position, own: usize, wanted: usize| {
        shared(&by_heads(&widened(&step.input(position)?)?, own)?, wanted)?.moveaxis(2, 0)
    };
    let mut rows = vec![
        tokens(0, own_queries, query_heads)?,
        tokens(1, own_keys, heads)?,
        tokens(2, heads, heads)?,
    ];
    let (batch, width, depth) = (rows[0].shape()[1], rows[1].shape()[3], rows[2].shape()[3]);
    if rule.starts_with("gated") {
        rows.push(tokens(4, heads, heads)?.exp()?);
    }
    if rule.ends_with("delta") {
        rows.push(tokens(5, step.ty(5)?.shape().last().copied().unwrap_or(0), heads)?);
    }
    let (dtype, state_dtype) = (step.ty(0)?.dtype(), step.ty(3).or(step.ty(0))?.dtype());
    let first = match step.optional(3)? {
        Some(past) => past.astype(rows[0].dtype())?.broadcast_to([batch, heads, width, depth])?,
        None => GlobalArray::full(step.device(), [batch, heads, width, depth], 0, rows[0].dtype())?,
    };
    let read = |by: &GlobalArray, state: &GlobalArray| (by.expand_dims([-1])? * state)?.sum(2);
    let token = |mut state: GlobalArray, row: Vec<GlobalArray>| {
        let mut value = row[2].clone();
        if rule.starts_with("gated") {
            state = (state * row[3].expand_dims([-1])?)?;
        }
        if rule.ends_with("delta") {
            value = ((value - read(&row[1], &state)?)? * &row[row.len() - 1])?;
        }
        state = (state + (row[1].expand_dims([-1])? * value.expand_dims([2])?)?)?;
        let mut results = vec![read(&row[0], &shared(&state, query_heads)?)?];
        results.extend(step.wants_output(2).then(|| state.clone()));
        Ok((state, results))
    };
    let (last, stacks) = Scan::over(rows).run(step.device(), first, token)?;
    let scale = Some(step.float("scale", 0.0)?)
        .filter(|it| *it != 0.0)
        .unwrap_or((width as f64).powf(-0.5));
    let y = heads_joined(&(&stacks[0] * scale)?.moveaxis(0, 2)?)?.astype(dtype);
    let states = stacks.get(1).map(|it| it.swapaxes(0, 1)?.astype(state_dtype));
    [y, last.astype(state_dtype)].into_iter().chain(states).collect()
}

fn rotary(step: &Step) -> Outputs {
    let given = step.input(0)?;
    let x = if given.ndim() == 3 {
        by_heads(&given, step.required("num_heads")?)?
    } else {
        given.clone()
    };
    check_rank(&x, 4..=4)?;
    let turned = Some(step.get_or("rotary_embedding_dim", 0usize)?)
        .filter(|it| *it > 0)
        .unwrap_or(x.shape()[3]);
    ensure!(
        turned % 2 == 0 && turned <= x.shape()[3],
        Shape,
        "{turned} features of {} can't be paired",
        x.aval()
    );
    let table = |position| match (step.input(position)?, step.optional(3)?) {
        (table, Some(places)) => table.take(&places, 0)?.expand_dims([1]),
        (table, None) => table.expand_dims([1]),
    };
    let (cos, sin, interleaves) = (table(1)?, table(2)?, step.flag("interleaved", false)?);
    let half = |at: usize| match interleaves {
        true => keyed(&x, 3, Slice::from(at..turned).step_by(2)),
        false => keyed(&x, 3, at * turned / 2..(at + 1) * turned / 2),
    };
    let (first, second) = (half(0)?, half(1)?);
    let pair = [((&cos * &first)? - (&sin * &second)?)?, ((&sin * &first)? + (&cos * &second)?)?];
    let rotated = GlobalArray::stack(&pair, if interleaves { 4 } else { 3 })?
        .reshape([&x.shape()[..3], &[turned]].concat())?;
    let y = GlobalArray::concatenate([&rotated, &keyed(&x, 3, turned..)?], 3)?;
    one(if given.ndim() == 3 { heads_joined(&y) } else { Ok(y) })
}

fn causal_conv(step: &Step) -> Outputs {
    let (x, filters, dilation) = (step.input(0)?, step.input(1)?, step.get_or("dilation", 1usize)?);
    [&x, &filters].into_iter().try_for_each(|it| check_rank(it, 3..=3))?;
    let history = filters.shape()[2].saturating_sub(1).saturating_mul(dilation);
    let whole = match step.optional(3)? {
        Some(past) => GlobalArray::concatenate([&past, &x], 2)?,
        None => x.pad([(0, 0), (0, 0), (history, 0)], 0)?,
    };
    let present = keyed(&whole, 2, whole.shape()[2].saturating_sub(history)..)?;
    if x.size() == 0 {
        return Ok(vec![x, present]);
    }
    let mut y = nn::conv(
        &widened(&whole)?,
        &widened(&filters)?,
        &Sliding::new().dilation([dilation]),
        x.shape()[1],
    )?;
    if let Some(bias) = step.optional(2)? {
        y = (y + widened(&bias)?.along(1, 3)?)?;
    }
    if step.choice("activation", &["none", "silu", "swish"])? != "none" {
        y = (map(Op::Logistic, [&y])? * y)?;
    }
    Ok(vec![y.astype(x.dtype())?, present])
}

/// Each row meets the weights of the groups that it chose.
fn grouped_product(step: &Step) -> Outputs {
    let (x, weights, chosen) = (step.input(0)?, step.input(1)?, step.input(2)?);
    [(&x, 2), (&weights, 3), (&chosen, 2)]
        .into_iter()
        .try_for_each(|(it, rank)| check_rank(it, rank..=rank))?;
    let weights = if step.flag("transB", false)? { weights.swapaxes(1, 2)? } else { weights };
    let y = x.expand_dims([1, 2])?.matmul(&weights.take(&chosen, 0)?)?.squeeze(2)?;
    one(step.optional(3)?.iter().try_fold(y, |y, bias| y + bias.take(&chosen, 0)?))
}

fn write_cache(step: &Step) -> Outputs {
    let (cache, update) = (step.input(0)?, step.input(1)?);
    check_rank(&update, cache.ndim()..=cache.ndim())?;
    let axis = step.axis(-2, cache.ndim())?;
    let (room, len) = (cache.shape()[axis], update.shape()[axis]);
    if update.size() == 0 {
        return Ok(vec![cache]);
    }
    let mut rows = positions(&cache, axis)?;
    if let Some(starts) = step.optional(2)? {
        rows = (rows - starts.along(0, cache.ndim())?)?;
    }
    if step.choice("mode", &["linear", "circular"])? == "circular" {
        rows = map(Op::Remainder, (rows, room))?;
    }
    let nearest = map(Op::Clamp, (0, &rows, len - 1))?;
    one(nearest.equal(rows)?.select(update.take_along_axis(&nearest, axis as isize)?, cache))
}
