//! Two custom vertices: a closure, and the full form.

use tilery::prelude::*;
use tilery::{Param, Params};

/// Counts each shard's values into bins, and finds the fullest.
///
/// Each worker counts its share into a scratch histogram of its own, so that none has to wait.
struct Histogram {
    edges: Vec<f32>,
}

const WORKERS: usize = 6;

impl Vertex for Histogram {
    fn name(&self) -> &str {
        "histogram"
    }

    fn params(&self) -> Params {
        Params::from([("bins".into(), Param::from(self.edges.len() + 1))])
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let [values] = operands else { return Err(Error::vertex("it takes one operand")) };
        let counts = TensorType::new(DType::U32, [self.edges.len() + 1])?;
        Ok(Signature::new()
            .scratch(WORKERS * counts.nbytes())
            .output(counts)
            .output(TensorType::scalar(DType::U32))
            .constant(self.edges.as_slice().into_tensor()?)
            .workers(WORKERS)
            .instructions((values.size() * (2 + self.edges.len())) as u64))
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let (values, edges) = (shard.input::<f32>(0)?, shard.constant::<f32>(0)?);
        let (counts, fullest) = (shard.output::<u32>(0)?, shard.output::<u32>(1)?);
        let partials = shard.scratch::<u32>()?.chunks_mut(counts.len());
        for (share, partial) in shard.position().split(values.len()).zip(partials) {
            for value in &values[share] {
                if value.is_nan() {
                    return Err(Error::vertex("NaN belongs in no bin"));
                }
                partial[edges.partition_point(|edge| edge <= value)] += 1;
            }
            counts.iter_mut().zip(partial).for_each(|(count, part)| *count += *part);
        }
        fullest[0] = (0..counts.len()).max_by_key(|&bin| counts[bin]).unwrap_or(0) as u32;
        Ok(())
    }
}

fn main() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let noise = device.random().normal(0..4, [1000], DType::F32, 0.0, 1.0)?;

    let shift_by_tile = vertex("shift_by_tile", |at: Position, x: &[f32], out: &mut [f32]| {
        for (out, x) in out.iter_mut().zip(x) {
            *out = x + at.tile as f32;
        }
    });
    let values = device.tile_map(&shift_by_tile, &noise)?;

    let histogram = || Histogram { edges: vec![0.5, 1.5, 2.5] };
    let ([counts, fullest], profile) =
        device.profile(|| device.tile_map_many(histogram(), &values))?;
    println!("{counts}\n\n{fullest}\n\n{profile}\n");

    let bad = device.tile_put_sharded(array![[1.0], [f32::NAN]], [3, 7])?;
    let failure = device.tile_map_many::<Vec<_>>(histogram(), &bad).expect_err("one value is NaN");
    println!("{failure}");
    Ok(())
}
