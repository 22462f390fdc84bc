//! The vertex that transforms the rows of one shard.

use std::cell::RefCell;
use std::f64::consts::TAU;
use std::sync::Arc;

use num_complex::Complex;
use rustfft::{FftDirection, FftNum, FftPlannerScalar};
use tilery_ir::{Params, Shard, Signature, Vertex};
use tilery_machine::Prices;
use tilery_tensor::{DType, Element, Result, TensorType, ensure};

use crate::SavedVertex;

/// A butterfly of two points is ten operations, and there are `log2(len) / 2` for each point.
const INSTRUCTIONS_A_ROUND: u64 = 5;
/// What a large prime factor multiplies the work by, since it takes longer transforms.
const PRIME_PENALTY: u64 = 4;
const TWIDDLE_INSTRUCTIONS: u64 = 12;
/// A twiddle factor is the product of one of this many and a coarser one.
const FINE_TWIDDLES: usize = 32;

/// It takes the real parts, and the imaginary ones unless they are zero, and gives both.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub is_inverse: bool,
    /// How many rows in turn make one longer row, whose twiddle factors they are multiplied by.
    pub interleaved: usize,
}

impl Rows {
    pub const NAME: &str = "fft.rows";

    pub fn restored(saved: &SavedVertex) -> Option<Self> {
        let interleaved =
            saved.count("interleaved").filter(|&it| it > 0 && saved.name == Self::NAME)?;
        Some(Self { is_inverse: saved.count("inverse")? == 1, interleaved })
    }

    fn run_as<T: Planned>(&self, mut shard: Shard<'_>) -> Result<()> {
        let &[count, len] = shard.operand_types()[0].shape() else {
            unreachable!("it was checked")
        };
        let direction = if self.is_inverse { FftDirection::Inverse } else { FftDirection::Forward };
        let plan = T::plan(len, direction);
        let zero = Complex::<T>::default();
        let (mut row, mut scratch) = (vec![zero; len], vec![zero; plan.get_inplace_scratch_len()]);
        let re = shard.input::<T>(0)?;
        let im = (shard.operand_types().len() > 1).then(|| shard.input::<T>(1)).transpose()?;
        let outputs =
            shard.output::<T>(0)?.chunks_mut(len).zip(shard.output::<T>(1)?.chunks_mut(len));
        for (at, (out_re, out_im)) in outputs.enumerate() {
            row.iter_mut().zip(&re[at * len..]).for_each(|(z, &re)| *z = Complex { re, ..zero });
            row.iter_mut()
                .zip(im.map_or(&[][..], |im| &im[at * len..]))
                .for_each(|(z, &im)| z.im = im);
            plan.process_with_scratch(&mut row, &mut scratch);
            self.twiddle(&mut row, (shard.position().shard * count + at) % self.interleaved);
            row.iter()
                .zip(out_re.iter_mut().zip(out_im))
                .for_each(|(z, (re, im))| (*re, *im) = (z.re, z.im));
        }
        Ok(())
    }

    fn twiddle<T: FftNum>(&self, row: &mut [Complex<T>], place: usize) {
        if place == 0 {
            return;
        }
        let step =
            if self.is_inverse { TAU } else { -TAU } / (row.len() as f64 * self.interleaved as f64);
        let factor = |point: usize| {
            let (im, re) = libm::sincos(step * point as f64 * place as f64);
            Complex { re, im }
        };
        let fine: Vec<_> = (0..FINE_TWIDDLES.min(row.len())).map(factor).collect();
        let narrowed = |part| T::from_f64(part).expect("it is a float");
        for (at, stretch) in row.chunks_mut(FINE_TWIDDLES).enumerate() {
            let coarse = factor(at * FINE_TWIDDLES);
            for (z, factor) in stretch.iter_mut().zip(fine.iter().map(|fine| fine * coarse)) {
                *z = *z * Complex::new(narrowed(factor.re), narrowed(factor.im));
            }
        }
    }
}

impl Vertex for Rows {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn params(&self) -> Params {
        let params = [("inverse", usize::from(self.is_inverse)), ("interleaved", self.interleaved)];
        params.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let is_rows = |ty: &TensorType| {
            matches!((ty.dtype(), ty.shape()), (DType::F32 | DType::F64, [_, 1..=usize::MAX]))
        };
        ensure!(
            matches!(operands.len(), 1 | 2)
                && operands.iter().all(|it| is_rows(it) && *it == operands[0]),
            Type,
            "it takes the parts of a matrix of floats, not {operands:?}"
        );
        let (ty, len) = (&operands[0], operands[0].shape()[1]);
        let rough = [2, 3, 5, 7].into_iter().fold(len, |mut rest, prime| {
            while rest % prime == 0 {
                rest /= prime;
            }
            rest
        });
        let rounds =
            u64::from(len.next_power_of_two().ilog2()) * if rough > 1 { PRIME_PENALTY } else { 1 };
        let each = INSTRUCTIONS_A_ROUND * rounds
            + if self.interleaved > 1 { TWIDDLE_INSTRUCTIONS } else { 0 };
        let instructions = (each * Prices::slowdown(ty.dtype())).saturating_mul(ty.size() as u64);
        let signature = Signature::new().output(ty.clone()).output(ty.clone());
        Ok(signature
            .scratch(4 * len * ty.dtype().width())
            .workers(6)
            .instructions(instructions)
            .assumed())
    }

    fn run(&self, shard: Shard<'_>) -> Result<()> {
        match shard.operand_types()[0].dtype() {
            DType::F64 => self.run_as::<f64>(shard),
            _ => self.run_as::<f32>(shard),
        }
    }
}

/// A float whose last plan each thread keeps. The plans use no SIMD, so any host gets the same bits.
trait Planned: FftNum + Element + Default {
    fn plan(len: usize, direction: FftDirection) -> Arc<dyn rustfft::Fft<Self>>;
}

macro_rules! planned {
    ($($Float:ty),*) => {$(
        impl Planned for $Float {
            fn plan(len: usize, direction: FftDirection) -> Arc<dyn rustfft::Fft<Self>> {
                thread_local!(static LAST: RefCell<Option<Arc<dyn rustfft::Fft<$Float>>>> = const { RefCell::new(None) });
                LAST.with_borrow_mut(|last| {
                    last.take_if(|plan| (plan.len(), plan.fft_direction()) != (len, direction));
                    last.get_or_insert_with(|| FftPlannerScalar::new().plan_fft(len, direction)).clone()
                })
            }
        }
    )*};
}

planned!(f32, f64);
