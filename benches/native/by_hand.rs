//! The peers: hand-written rayon loops that compute the same values and simulate nothing.
//!
//! They write to buffers that exist already, and pick the widest SIMD at run time.

use rayon::prelude::*;
use tilery::prelude::*;
use tilery_examples::heat::{relax_row, vectorized};
use tilery_tensor::{Buffer, cast_slice_mut};

use crate::entry::{Entry, STEPS};

const TASK: usize = 16 << 10;

pub fn entry(workload: &str, inputs: Vec<Tensor>) -> Result<Box<dyn Entry>> {
    // These, like Tilery's arrays, start on a cache line and get huge pages.
    let blank = || Buffer::zeroed(inputs[0].as_bytes().len());
    let (out, spare) = (blank()?, blank()?);
    Ok(Box::new(Loop { workload: workload.to_owned(), inputs, out, spare }))
}

struct Loop {
    workload: String,
    inputs: Vec<Tensor>,
    out: Buffer,
    spare: Buffer,
}

impl Entry for Loop {
    fn run(&mut self) -> Result<()> {
        let input = |position: usize| self.inputs[position].as_slice::<f32>();
        let (x, width) = (input(0)?, self.inputs[0].shape()[1]);
        let [out, spare] = [&mut self.out, &mut self.spare].map(|it| cast_slice_mut::<f32>(it));
        match self.workload.as_str() {
            "chain" => chain(x, input(1)?, out),
            "ring" => ring(x, width, out),
            "tanh" => tanh(x, out),
            "matmul" => matmul(x, input(1)?, width, out),
            "heat" => heat(x, width, out, spare),
            "all_reduce" => all_reduce(x, width, out),
            other => panic!("there is no workload {other}"),
        }
        Ok(())
    }

    fn result(&mut self) -> Result<Tensor> {
        self.run()?;
        Tensor::from_bytes(self.inputs[0].ty().clone(), &self.out)
    }
}

fn chain(x: &[f32], y: &[f32], out: &mut [f32]) {
    (out.par_chunks_mut(TASK), x.par_chunks(TASK), y.par_chunks(TASK)).into_par_iter().for_each(
        |(out, x, y)| {
            vectorized(
                #[inline(always)]
                || {
                    for ((out, &x), &y) in out.iter_mut().zip(x).zip(y) {
                        let sum = x * y + x;
                        let t = if sum > y { sum } else { y };
                        *out = (t * t - y).abs().sqrt() + x;
                    }
                },
            );
        },
    );
}

/// Each step is a fork and a join. Nothing is moved: the shards are read at a growing offset.
fn ring(x: &[f32], shard: usize, total: &mut [f32]) {
    let share = x.len().div_ceil(rayon::current_num_threads());
    total.fill(0.0);
    rayon::scope(|_| {
        for step in 1..=STEPS {
            total.par_chunks_mut(share).enumerate().for_each(|(task, total)| {
                let start = (task * share + x.len() - step * shard) % x.len();
                let (before_wrap, after_wrap) =
                    total.split_at_mut(total.len().min(x.len() - start));
                for (total, x) in [(before_wrap, &x[start..]), (after_wrap, x)] {
                    vectorized(
                        #[inline(always)]
                        || total.iter_mut().zip(x).for_each(|(total, x)| *total += x),
                    );
                }
            });
        }
    });
}

/// Lambert's continued fraction, cut off where it is good to a few units in the last place.
fn tanh(x: &[f32], out: &mut [f32]) {
    out.par_chunks_mut(TASK).zip(x.par_chunks(TASK)).for_each(|(out, x)| {
        vectorized(
            #[inline(always)]
            || {
                for (out, x) in out.iter_mut().zip(x) {
                    let x = x.clamp(-6.0, 6.0);
                    let horner =
                        |terms: &[f32]| terms.iter().fold(0.0, |sum, term| sum * (x * x) + term);
                    let numerator = horner(&[55.0, 25740.0, 2837835.0, 91891800.0, 654729075.0]);
                    let denominator =
                        horner(&[1.0, 1485.0, 315315.0, 18918900.0, 310134825.0, 654729075.0]);
                    *out = x * numerator / denominator;
                }
            },
        );
    });
}

/// Products of `n` by `n` matrices, each by the `gemm` crate on one thread.
#[allow(unsafe_code)]
fn matmul(a: &[f32], b: &[f32], n: usize, out: &mut [f32]) {
    let (size, row) = (n * n, n as isize);
    let matrices =
        (out.par_chunks_exact_mut(size), a.par_chunks_exact(size), b.par_chunks_exact(size));
    matrices.into_par_iter().for_each(|(out, a, b)| {
        let (out, a, b, alone) =
            (out.as_mut_ptr(), a.as_ptr(), b.as_ptr(), gemm::Parallelism::None);
        // SAFETY: each pointer is to a row-major matrix of `n * n` elements, and `out` is unique.
        unsafe {
            gemm::gemm(
                n, n, n, out, 1, row, false, a, 1, row, b, 1, row, 0.0, 1.0, false, false, false,
                alone,
            );
        }
    });
}

/// The steps write to `out` and `spare` in turn, and the last to `out`.
fn heat(start: &[f32], width: usize, out: &mut [f32], spare: &mut [f32]) {
    let zeros = vec![0.0; width];
    let mut grids = if STEPS.is_multiple_of(2) { [out, spare] } else { [spare, out] };
    rayon::scope(|_| {
        for step in 0..STEPS {
            let [current, next] = &mut grids;
            let current = if step == 0 { start } else { current };
            let row = |i: usize| current.chunks_exact(width).nth(i).unwrap_or(&zeros);
            next.par_chunks_mut(width).enumerate().with_min_len(32).for_each(|(i, out)| {
                relax_row([row(i.wrapping_sub(1)), row(i), row(i + 1)], [0.0; 2], out);
            });
            grids.swap(0, 1);
        }
    });
}

/// Each task sums some rows into one that stays in cache. The total is then copied to every row.
fn all_reduce(x: &[f32], width: usize, out: &mut [f32]) {
    let add = |mut total: Vec<f32>, row: &[f32]| {
        vectorized(
            #[inline(always)]
            || total.iter_mut().zip(row).for_each(|(total, x)| *total += x),
        );
        total
    };
    let zeros = || vec![0.0; width];
    rayon::scope(|_| {
        let sums = x.par_chunks_exact(width).with_min_len(64).fold(zeros, add);
        let total = sums.reduce(zeros, |total, sum| add(total, &sum));
        out.par_chunks_exact_mut(width)
            .with_min_len(64)
            .for_each(|row| row.copy_from_slice(&total));
    });
}
