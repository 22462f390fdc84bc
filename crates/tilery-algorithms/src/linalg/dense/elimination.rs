//! The vertices of elimination and substitution.
//!
//! A panel is a few whole columns, one after another. A shard of panels has the axes batch, panel,
//! column, row and part. Each vertex changes its first operand, and its last is the number of the
//! panel whose turn it is. Any values are safe, since a shard may be padding.

use num_complex::Complex;
use rustfft::num_traits::{Float, Zero};
use tilery_ir::{Shard, Signature, Vertex};
use tilery_machine::Prices;
use tilery_tensor::{DType, Result, TensorType, error};

use super::scalar::{Scalar, divided, nth, subtract_scaled};
use crate::linalg::real::vectorized;

/// The columns in a panel of a large matrix, which one pass over another column subtracts together.
pub(super) const PANEL: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Elimination {
    /// Factors one panel, with LAPACK's pivots. It also changes the order of the rows so far, and
    /// notes its swaps.
    Pivot,
    /// Brings panels up to date, from the factored one, their own numbers and the swaps.
    Update,
    /// Factors one panel as Cholesky does. It gives NaNs unless the matrix is positive definite.
    Root,
    /// The update that follows that, which has no swaps.
    Downdate,
    /// Takes a panel of `l` out of right-hand sides, which are panels of one column.
    Forward,
    /// The same for `u`.
    Backward,
}

impl Elimination {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Pivot, Self::Update, Self::Root, Self::Downdate, Self::Forward, Self::Backward]
            .into_iter()
            .find(|step| step.name() == name)
    }

    /// Whether its first operand is the panel whose turn it is.
    fn factors(self) -> bool {
        matches!(self, Self::Pivot | Self::Root)
    }

    fn run_as<S: Scalar>(self, mut shard: Shard<'_>) -> Result<()> {
        let types = shard.operand_types();
        let (count, height) = (types[0].shape()[0], types[0].shape()[3]);
        let block = types[usize::from(!self.factors())].shape()[2];
        let turn = shard.input::<i32>(types.len() - 1)?[0];
        let start = usize::try_from(turn).map_or(height, |it| it.saturating_mul(block).min(height));
        let own: &mut [S] = bytemuck::cast_slice_mut(shard.output::<S::Real>(0)?);
        if self == Self::Pivot {
            let [rows, swaps] = [shard.output::<i32>(1)?, shard.output(2)?];
            for at in 0..count {
                let (rows, swaps) = (nth(rows, at, count), nth(swaps, at, count));
                vectorized(
                    #[inline(always)]
                    || pivot(nth(own, at, count), rows, swaps, start),
                );
            }
            return Ok(());
        }
        if self == Self::Root {
            own.chunks_mut(block * height).for_each(|panel| root(panel, height, start));
            return Ok(());
        }
        let panels: &[S] = bytemuck::cast_slice(shard.input::<S::Real>(1)?);
        for (at, factored) in panels.chunks(block * height).enumerate() {
            let own = nth(own, at, count);
            if let Self::Forward | Self::Backward = self {
                let sweep = if self == Self::Forward { forward } else { backward };
                own.chunks_mut(height).for_each(|side| sweep(side, factored, start));
                continue;
            }
            for (panel, &number) in own.chunks_mut(block * height).zip(shard.input::<i32>(2)?) {
                if number == turn {
                    panel.copy_from_slice(factored);
                } else if self == Self::Update {
                    let swaps = &shard.input::<i32>(3)?[at * height..][..height];
                    for column in panel.chunks_mut(height) {
                        for (row, &other) in swaps.iter().enumerate().skip(start).take(block) {
                            column.swap(row, (other as usize).min(height - 1));
                        }
                        if number > turn {
                            forward(column, factored, start);
                        }
                    }
                } else if number > turn {
                    let diagonal = (number as usize).saturating_mul(block)..height;
                    panel
                        .chunks_mut(height)
                        .zip(diagonal)
                        .for_each(|(column, row)| downdate(column, factored, row));
                }
            }
        }
        Ok(())
    }
}

impl Vertex for Elimination {
    fn name(&self) -> &str {
        match self {
            Self::Pivot => "lu.pivot",
            Self::Update => "lu.update",
            Self::Root => "cholesky.root",
            Self::Downdate => "cholesky.update",
            Self::Forward => "substitute.forward",
            Self::Backward => "substitute.backward",
        }
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let misfit = || error!(Type, "`{}` can't take {operands:?}", self.name());
        let (own, rest) = operands.split_first().ok_or_else(misfit)?;
        let factored = if self.factors() { own } else { rest.first().ok_or_else(misfit)? };
        let (dtype @ (DType::F32 | DType::F64), &[count, panels, width, height, parts @ (1 | 2)]) =
            (own.dtype(), own.shape())
        else {
            return Err(misfit());
        };
        let block = *factored.shape().get(2).ok_or_else(misfit)?;
        let integers = |shape: &[usize]| TensorType::new(DType::I32, shape);
        let panel = TensorType::new(dtype, [count, 1, block, height, parts])?;
        let (rows, numbers, turn) =
            (integers(&[count, height])?, integers(&[panels])?, integers(&[])?);
        let signature = Signature::new().in_place(0);
        // The multiply-adds for each element of the first operand.
        let (signature, each) = match self {
            _ if own.size() == 0 || panel.size() == 0 => return Err(misfit()),
            Self::Pivot if *own == panel && *rest == [rows.clone(), rows.clone(), turn.clone()] => {
                (signature.in_place(1).in_place(2), block / 2 + 4)
            }
            Self::Update
                if width == block
                    && *rest == [panel.clone(), numbers.clone(), rows, turn.clone()] =>
            {
                (signature, block)
            }
            Self::Root if *own == panel && *rest == [turn.clone()] => (signature, block / 2 + 2),
            Self::Downdate if width == block && *rest == [panel.clone(), numbers, turn.clone()] => {
                (signature, block)
            }
            Self::Forward | Self::Backward if *rest == [panel.clone(), turn.clone()] => {
                (signature, block)
            }
            _ => return Err(misfit()),
        };
        let instructions =
            (own.size() as u64).saturating_mul((each * parts) as u64 * Prices::slowdown(dtype));
        Ok(signature.workers(6).instructions(instructions).assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        let own = &shard.operand_types()[0];
        match (own.dtype(), own.shape()[4]) {
            (DType::F32, 1) => self.run_as::<f32>(shard),
            (DType::F32, _) => self.run_as::<Complex<f32>>(shard),
            (_, 1) => self.run_as::<f64>(shard),
            _ => self.run_as::<Complex<f64>>(shard),
        }
    }
}

/// The panel's first column meets the diagonal in row `start`. Of equal pivots, the first wins.
#[inline(always)]
fn pivot<S: Scalar>(panel: &mut [S], rows: &mut [i32], swaps: &mut [i32], start: usize) {
    let height = rows.len();
    for (done, step) in (start..height).take(panel.len() / height).enumerate() {
        let sizes = panel[done * height..][..height].iter().map(|it| it.l1_norm()).enumerate();
        let larger = |best: (_, _), next: (_, _)| if next.1 > best.1 { next } else { best };
        let (best, most) = sizes.skip(step).reduce(larger).expect("a row is left");
        swaps[step] = best as i32;
        rows.swap(step, best);
        panel.chunks_mut(height).for_each(|column| column.swap(step, best));
        let (column, later) = panel[done * height..].split_at_mut(height);
        let (pivot, below) = (column[step], &mut column[step + 1..]);
        if !most.is_zero() {
            below.iter_mut().for_each(|entry| *entry = divided(*entry, pivot));
        }
        for other in later.chunks_mut(height) {
            let factor = other[step];
            subtract_scaled(&mut other[step + 1..], factor, below);
        }
    }
}

fn root<S: Scalar>(panel: &mut [S], height: usize, start: usize) {
    for (done, step) in (start..height).take(panel.len() / height).enumerate() {
        let (earlier, rest) = panel.split_at_mut(done * height);
        let column = &mut rest[..height];
        downdate(column, earlier, step);
        let square = column[step].re();
        let root = if square > Zero::zero() { Float::sqrt(square) } else { Float::nan() };
        column[..step].fill(S::zero());
        column[step] = root.into();
        column[step + 1..].iter_mut().for_each(|entry| *entry = divided(*entry, root.into()));
    }
}

/// Takes the product of `panel` and its adjoint from a column, from its diagonal `row` on.
fn downdate<S: Scalar>(column: &mut [S], panel: &[S], row: usize) {
    let height = column.len();
    for part in panel.chunks(PANEL * height) {
        let weights: [S; PANEL] =
            std::array::from_fn(|at| part.get(at * height + row).map_or(S::zero(), |it| it.conj()));
        subtract_product(
            &mut column[row..],
            &weights[..part.len() / height],
            part.chunks(height).map(|it| &it[row..]),
        );
    }
}

fn forward<S: Scalar>(column: &mut [S], panel: &[S], start: usize) {
    let height = column.len();
    let end = height.min(start + panel.len() / height);
    for (step, factors) in (start..end).zip(panel.chunks(height)) {
        let found = column[step];
        subtract_scaled(&mut column[step + 1..end], found, &factors[step + 1..]);
    }
    let (above, below) = column.split_at_mut(end);
    subtract_product(below, &above[start..], panel.chunks(height).map(|it| &it[end..]));
}

fn backward<S: Scalar>(column: &mut [S], panel: &[S], start: usize) {
    let height = column.len();
    let end = height.min(start + panel.len() / height);
    for (step, factors) in (start..end).zip(panel.chunks(height)).rev() {
        let found = divided(column[step], factors[step]);
        column[step] = found;
        subtract_scaled(&mut column[start..step], found, &factors[start..]);
    }
    let (above, below) = column.split_at_mut(start);
    subtract_product(above, &below[..end - start], panel.chunks(height));
}

/// Takes each of `columns`, times its weight, from `y`.
fn subtract_product<'a, S: Scalar>(
    y: &mut [S],
    weights: &[S],
    mut columns: impl Iterator<Item = &'a [S]>,
) {
    let (passes, rest) = weights.as_chunks::<PANEL>();
    vectorized(
        #[inline(always)]
        || {
            for &weights in passes {
                let columns =
                    weights.map(|_| &columns.next().expect("each weight has one")[..y.len()]);
                for (row, entry) in y.iter_mut().enumerate() {
                    *entry =
                        (0..PANEL).fold(*entry, |left, at| left - weights[at] * columns[at][row]);
                }
            }
            rest.iter()
                .zip(columns)
                .for_each(|(&weight, column)| subtract_scaled(y, weight, column));
        },
    );
}
