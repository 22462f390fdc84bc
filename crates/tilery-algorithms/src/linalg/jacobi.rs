//! Jacobi's eigenvalue method, in the parallel order of Brent and Luk.
//!
//! The columns sit in two lines of seats, like players in a round-robin tournament, and each shard
//! has the two that face each other. In a round every pair is rotated to clear the entry that joins
//! it, and all columns but the first move on one seat. Rows are stored by seat and move likewise,
//! so a shard's own 2x2 block never changes place. After a sweep everyone is home again.
//!
//! The eigenvectors' matrix is split by rows, which never leave their tiles.

use std::marker::PhantomData;

use ndarray::ArrayView2;
use tilery_collectives::{Along, Reduction, reduce};
use tilery_ir::op::Op;
use tilery_ir::{FnVertex, InPlace, IntoMapping, Position, Shard, Signature, Vertex, vertex};
use tilery_machine::Prices;
use tilery_runtime::{Device, Exchange, TileShardedArray, route, scope};
use tilery_tensor::{DType, Result, TensorType, ensure};

use super::real::{Real, costing, largest, vectorized};

/// Each is one shard on the first tile, except for the vectors.
pub(super) struct Solution {
    pub values: TileShardedArray,
    /// Two rows on each shard.
    pub vectors: TileShardedArray,
    pub sweeps: TileShardedArray,
    pub converged: TileShardedArray,
}

#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub sweeps: i32,
    /// Whether reaching it is an error.
    pub must_converge: bool,
}

/// `rows` and `columns` have two of the matrix's on each shard. An odd size is padded with zeros,
/// which no rotation mixes with the rest.
pub(super) fn solve<T: Real>(
    device: &Device,
    rows: TileShardedArray,
    columns: TileShardedArray,
    limit: Limit,
) -> Result<Solution> {
    let (size, seats) = (rows.tile_shape()[1], 2 * rows.num_tiles());
    let [a, v] = device.tile_map_many(take_seats::<T>(seats), (rows, columns))?;
    let converged = is_diagonal::<T>(device, &a)?;
    let sweeps = device.tile_map(Op::full([], 0, DType::I32).on(converged.tiles()), ())?;

    let (rotation, rotate) = (rotation::<T>(), rotate::<T>());
    let round = |_, [a, v]: [TileShardedArray; 2]| {
        let rotations = device.tile_put_replicated(&device.tile_map(&rotation, &a)?, a.tiles())?;
        let [a, v] = device.tile_map_many(&rotate, (a, v, rotations))?;
        Ok([move_columns(device, a)?, v])
    };
    let goes_on = |[.., sweeps, converged]: &[TileShardedArray; 4]| {
        device.tile_map(Op::Lt, (sweeps, limit.sweeps))? & (!converged)?
    };
    let sweep = |[a, v, sweeps, _]: [TileShardedArray; 4]| {
        let [a, v] = scope("sweep", || device.fori_loop(1, seats, round, [a, v]))?;
        let converged = is_diagonal::<T>(device, &a)?;
        Ok([a, v, (sweeps + 1)?, converged])
    };
    let [a, v, sweeps, converged] = device.while_loop(goes_on, sweep, [a, v, sweeps, converged])?;
    if limit.must_converge {
        device.tile_map_many::<[_; 0]>(AssertConverged, (&converged, &sweeps))?;
    }

    let [values, vectors] = scope("sort", || sorted(device, &a, &v, size))?;
    Ok(Solution { values, vectors, sweeps, converged })
}

/// Where row or column `index` sits at the start of a sweep.
fn seat(index: usize, seats: usize) -> usize {
    index % 2 * (seats / 2) + index / 2
}

/// The front line moves right and the back line left, around the first seat.
fn move_columns(device: &Device, a: TileShardedArray) -> Result<TileShardedArray> {
    let last = a.num_tiles() - 1;
    if last == 0 {
        return Ok(a);
    }
    device.tile_exchange(
        Exchange::onto(a.tiles(), a.tile_shape())
            .piece(&a, 0..2, |[side]| route!([0, side] => [side, 0]))
            .piece(&a, 1..last, |[pair]| route!([pair, 0] => [pair + 1, 0]))
            .piece(&a, [], |[]| route!([last, 0] => [last, 1]))
            .piece(&a, 0..last, |[pair]| route!([pair + 1, 1] => [pair, 1])),
    )
}

/// The same move for the entries of one column.
fn move_entries<T: Real>(front: &mut [T], back: &mut [T]) {
    if let [_, front @ ..] = front
        && let Some(&last) = front.last()
    {
        front.copy_within(..front.len() - 1, 1);
        front[0] = back[0];
        back.copy_within(1.., 0);
        back[front.len()] = last;
    }
}

/// Two columns of the symmetric matrix that the lower triangle defines, and two rows of the
/// identity.
pub(super) fn take_seats<T: Real>(seats: usize) -> FnVertex {
    let body = move |at: Position,
                     rows: ArrayView2<T>,
                     columns: ArrayView2<T>,
                     a: &mut [T],
                     v: &mut [T]| {
        a.fill(T::zero());
        v.fill(T::zero());
        for ((side, i), &in_row) in rows.indexed_iter() {
            let j = 2 * at.shard + side;
            a[side * seats + seat(i, seats)] = if i < j { in_row } else { columns[[side, i]] };
            v[side * seats + seat(i, seats)] = if i == j { T::one() } else { T::zero() };
        }
    };
    vertex("jacobi.take_seats", body)
        .param("seats", seats)
        .output_shapes(move |_| [[2, seats]; 2])
        .workers(6)
        .assumed_instructions(move |_| 8 * seats as u64)
}

/// Where a shard's 2x2 block lies in its two columns, as `[pp, qp, pq, qq]`.
fn own_block(at: Position, len: usize) -> [usize; 4] {
    [0, 1, 2, 3].map(|quarter| quarter * (len / 4) + at.shard)
}

/// The sine of the angle that clears a shard's own block, and the tangent of half of it.
pub(super) fn rotation<T: Real>() -> FnVertex {
    let body = |at: Position, a: &[T], out: &mut [T]| {
        let [pp, pq, _, qq] = own_block(at, a.len()).map(|entry| a[entry]);
        let (one, two) = (T::one(), T::one() + T::one());
        // Between equal eigenvalues, rounding noise would otherwise ask for large angles forever.
        if pq.abs() <= T::epsilon() / two * pp.abs().sqrt() * qq.abs().sqrt() {
            return out.fill(T::zero());
        }
        let cotangent_of_double = (qq / two - pp / two) / pq;
        let tangent = cotangent_of_double.signum()
            / (cotangent_of_double.abs() + cotangent_of_double.hypot(one));
        let secant = (one + tangent * tangent).sqrt();
        out.copy_from_slice(&[tangent / secant, tangent / (one + secant)]);
    };
    vertex("jacobi.rotation", body)
        .output_shapes(|_| [[2]])
        .assumed_instructions(|operands| 40 * Prices::slowdown(operands[0].dtype()))
}

/// Rutishauser's form: a cosine that rounds to 1 would lengthen the vectors a little every time.
#[inline(always)]
fn turn<T: Real>(p: &mut T, q: &mut T, [sine, half_tangent]: [T; 2]) {
    (*p, *q) = (*p - sine * (*q + half_tangent * *p), *q + sine * (*p - half_tangent * *q));
}

/// Turns each pair of seats in some lines. Copies of a few entries at a time show the compiler that
/// nothing overlaps, so that it vectorises.
#[inline(always)]
fn turn_rows<T: Real>(lines: &mut [T], rotations: &[[T; 2]]) {
    const AT_ONCE: usize = 16;
    let (whole, rest) = rotations.as_chunks::<AT_ONCE>();
    for line in lines.chunks_exact_mut(2 * rotations.len()) {
        let (front, back) = line.split_at_mut(rotations.len());
        let ((fronts, front), (backs, back)) =
            (front.as_chunks_mut::<AT_ONCE>(), back.as_chunks_mut::<AT_ONCE>());
        for ((front, back), rotations) in fronts.iter_mut().zip(backs).zip(whole) {
            let (mut p, mut q) = (*front, *back);
            for seat in 0..AT_ONCE {
                turn(&mut p[seat], &mut q[seat], rotations[seat]);
            }
            (*front, *back) = (p, q);
        }
        for ((p, q), &rotation) in front.iter_mut().zip(back).zip(rest) {
            turn(p, q, rotation);
        }
    }
}

/// Applies a shard's own rotation to its columns and everyone's to its rows, which then move on.
pub(super) fn rotate<T: Real>() -> FnVertex {
    let body = |at: Position, mut a: InPlace<T>, mut v: InPlace<T>, rotations: &[T]| {
        let (rotations, _) = rotations.as_chunks::<2>();
        let (pairs, own) = (rotations.len(), rotations[at.shard]);
        let block = own_block(at, a.len());
        let [pp, pq, _, qq] = block.map(|entry| a[entry]);

        vectorized(
            #[inline(always)]
            || {
                let (p, q) = a.split_at_mut(2 * pairs);
                for (p, q) in p.iter_mut().zip(q) {
                    turn(p, q, own);
                }
                turn_rows(&mut a, rotations);
                turn_rows(&mut v, rotations);
            },
        );

        // The block's new entries are known without cancellation.
        let change = pq * (own[0] / (T::one() - own[0] * own[1]));
        for (entry, value) in
            block.into_iter().zip([pp - change, T::zero(), T::zero(), qq + change])
        {
            a[entry] = value;
        }
        for line in a.chunks_exact_mut(2 * pairs).chain(v.chunks_exact_mut(2 * pairs)) {
            let (front, back) = line.split_at_mut(pairs);
            move_entries(front, back);
        }
    };
    costing(7, vertex("jacobi.rotate", body))
}

/// The largest magnitudes on and off the diagonal.
pub(super) fn measure<T: Real>() -> FnVertex {
    let body = |at: Position, a: &[T], out: &mut [T]| {
        let [pp, .., qq] = own_block(at, a.len());
        let rest = [&a[..pp], &a[pp + 1..qq], &a[qq + 1..]].map(largest);
        out.copy_from_slice(&[largest(&[a[pp], a[qq]]), largest(&rest)]);
    };
    costing(2, vertex("jacobi.measure", body)).output_shapes(|_| [[2]])
}

/// Whether everything off the diagonal is lost in the rounding of the diagonal's largest entry.
fn is_diagonal<T: Real>(device: &Device, a: &TileShardedArray) -> Result<TileShardedArray> {
    let sizes = reduce(&device.tile_map(measure::<T>(), a)?, Reduction::Max, 0, Along::ALL)?;
    device.tile_map(IsConverged(PhantomData::<T>), sizes)
}

/// Compares the largest magnitudes on and off the diagonal, and stops a loop that could never end.
pub(super) struct IsConverged<T>(pub PhantomData<T>);

impl<T: Real> Vertex for IsConverged<T> {
    fn name(&self) -> &str {
        "jacobi.judge"
    }

    fn signature(&self, _: &[TensorType]) -> Result<Signature> {
        Ok(Signature::new().output(TensorType::scalar(DType::Bool)).instructions(8).assumed())
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let sizes = shard.input::<T>(0)?;
        ensure!(sizes.iter().all(|size| size.is_finite()), Argument,
            "the matrix holds a NaN or an infinity, or has an eigenvalue too large for {}", T::DTYPE;
            "check the lower triangle, which is all that is read");
        shard.output(0)?[0] = sizes[1] <= T::epsilon() * sizes[0];
        Ok(())
    }
}

/// Fails unless its first operand is true. The second is the number of sweeps.
pub(super) struct AssertConverged;

impl Vertex for AssertConverged {
    fn name(&self) -> &str {
        "jacobi.insist"
    }

    fn signature(&self, _: &[TensorType]) -> Result<Signature> {
        Ok(Signature::new().instructions(2).assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        let (converged, sweeps) = (shard.input::<bool>(0)?[0], shard.input::<i32>(1)?[0]);
        ensure!(converged, Limit, "the eigenvalues did not converge in {sweeps} sweeps";
            "raise max_sweeps, or ask for the info to get the result so far");
        Ok(())
    }
}

/// The diagonal in ascending order, and the rows of `v` with their entries in that order.
fn sorted(
    device: &Device,
    a: &TileShardedArray,
    v: &TileShardedArray,
    size: usize,
) -> Result<[TileShardedArray; 2]> {
    let (pairs, first_tile) = (a.num_tiles(), a.tiles().get(0));
    let diagonal = device.tile_exchange(
        Exchange::onto(first_tile, [size])
            .piece(a, 0..size.div_ceil(2), |[pair]| route!([pair, 0, pair] => [0, pair * 2]))
            .piece(a, 0..size / 2, |[pair]| route!([pair, 1, pair + pairs] => [0, pair * 2 + 1])),
    )?;
    let seats: Vec<_> = (0..size).map(|index| seat(index, 2 * pairs) as u32).collect();
    let seats = device.tile_constant_replicated(seats, first_tile)?;
    let [values, order] =
        device.tile_map_many(Op::SortKeyVal { dimension: 0 }, (diagonal, seats))?;
    let order = device.tile_gather(&order, vec![0; pairs], v.tiles())?;
    Ok([values, device.tile_map(Op::Take { axis: 1 }, (v, order))?])
}
