//! The custom vertex of random programs.

use tilery_ir::{Params, Shard, Signature, Vertex};
use tilery_tensor::{Error, IntoTensor, Result, TensorType, ensure};

/// The vertex that random programs use, and that their printed form names.
///
/// It mixes any number of `i32` operands into outputs of the first one's type.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleVertex {
    /// Whether the first output takes over the first operand.
    pub in_place: bool,
    /// Whether there is a second output, for which it also takes scratch and a constant.
    pub two_outputs: bool,
    /// Whether the outputs depend on the tile.
    pub reads_tile: bool,
    /// Whether it fails on every shard.
    pub fails: bool,
}

impl Vertex for SampleVertex {
    fn name(&self) -> &str {
        "sample"
    }

    fn params(&self) -> Params {
        let Self { in_place, two_outputs, reads_tile, fails } = *self;
        [
            ("in_place", in_place),
            ("two_outputs", two_outputs),
            ("reads_tile", reads_tile),
            ("fails", fails),
        ]
        .map(|(name, flag)| (name.to_owned(), flag.into()))
        .into()
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        ensure!(!operands.is_empty(), Argument, "it takes at least one operand");
        let ty = &operands[0];
        let signature = match self.in_place {
            true => Signature::new().in_place(0),
            false => Signature::new().output(ty.clone()),
        };
        Ok(match self.two_outputs {
            true => signature.output(ty.clone()).scratch(ty.nbytes()).constant([3].into_tensor()?),
            false => signature,
        })
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        if self.fails {
            return Err(Error::vertex("it was told to"));
        }
        let (at, mixed) = (shard.position(), shard.output::<i32>(0)?);
        if !self.in_place {
            mixed.copy_from_slice(shard.input(0)?);
        }
        let mut total = (at.shard + if self.reads_tile { 10 * at.tile } else { 0 }) as i32;
        for operand in 1..shard.operand_types().len() {
            total = shard.input::<i32>(operand)?.iter().fold(total, |sum, &x| sum.wrapping_add(x));
        }
        for element in mixed.iter_mut() {
            total = total.wrapping_add(*element);
            *element = total;
        }
        if self.two_outputs {
            let (scratch, factor) = (shard.scratch::<i32>()?, shard.constant::<i32>(0)?[0]);
            scratch.copy_from_slice(mixed);
            for (out, element) in shard.output::<i32>(1)?.iter_mut().zip(scratch.iter().rev()) {
                *out = element.wrapping_mul(factor);
            }
        }
        Ok(())
    }
}
