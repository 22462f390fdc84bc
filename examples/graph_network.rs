//! Trains a layer of a graph network, by a gradient that goes through scatter-reduce.
//!
//! Each edge carries a message made from its sender's features, and each node reduces the messages
//! that it receives. The layer learns to imitate another, whose weights it doesn't know.

use tilery::autodiff::value_and_grad;
use tilery::prelude::*;

const FEATURES: usize = 8;
const LEARNING_RATE: f64 = 8.0;

struct Layer {
    /// The features of each edge's sender.
    inputs: GlobalArray,
    receivers: GlobalArray,
    scatter: Scatter,
}

impl Layer {
    /// A layer on a random graph, with four edges a node.
    fn new(device: &Device, nodes: usize, reduction: ScatterReduction) -> Result<Self> {
        let ends = || random(device, [4 * nodes], DType::I32, 0..nodes as i64);
        let features = random(device, [nodes, FEATURES], DType::F32, -1..1)?;
        let scatter = Scatter::new(reduction).axis(0).axis_size(nodes);
        Ok(Self { inputs: features.take(&ends()?, 0)?, receivers: ends()?, scatter })
    }

    /// The output at each node.
    fn forward(&self, weights: &GlobalArray) -> Result<GlobalArray> {
        let messages = self.inputs.matmul(weights)?.tanh()?;
        scatter_reduce(&messages, &self.receivers, &self.scatter)
    }

    /// One step of gradient descent on the mean squared error: the new weights, and the old loss.
    fn train(&self, weights: &GlobalArray, targets: &GlobalArray) -> Result<[GlobalArray; 2]> {
        let loss = |weights| (self.forward(&weights)? - targets)?.square()?.mean(..);
        let (loss, slope) = value_and_grad(weights.device(), loss, weights.clone())?;
        Ok([(weights - (slope * LEARNING_RATE)?)?, loss])
    }
}

/// Uniform numbers, drawn on one tile and then placed by the planner.
fn random<const N: usize>(
    device: &Device,
    shape: [usize; N],
    dtype: DType,
    range: std::ops::Range<i64>,
) -> Result<GlobalArray> {
    let drawn = device.random().uniform([0], shape, dtype, range.start, range.end)?;
    shard(device, &drawn.array().reshape(shape)?, None)
}

/// The loss before each step, and the profile of one.
fn losses(nodes: usize, reduction: ScatterReduction, steps: usize) -> Result<(Vec<f32>, Profile)> {
    let device = Device::new(Spec::mk2());
    let layer = Layer::new(&device, nodes, reduction)?;
    let targets = layer.forward(&random(&device, [FEATURES; 2], DType::F32, -1..1)?)?;

    let mut weights = GlobalArray::full(&device, [FEATURES; 2], 0, DType::F32)?;
    let step = device.compile(|_, weights| layer.train(weights, &targets), &weights)?;
    let losses = (0..steps).map(|_| {
        let loss;
        [weights, loss] = step.run(&weights)?;
        Ok(loss.to_ndarray::<f32>()?[[]])
    });
    Ok((losses.collect::<Result<_>>()?, step.estimate()?))
}

fn main() -> Result<()> {
    let (by_mean, _) = losses(1000, ScatterReduction::Mean, 51)?;
    let (by_max, profile) = losses(1000, ScatterReduction::Max, 51)?;
    println!("1000 nodes and 4000 edges\nstep  loss by mean  loss by max");
    for step in (0..by_max.len()).step_by(10) {
        println!("{step:4} {:13.6} {:12.6}", by_mean[step], by_max[step]);
    }
    println!("\nOne step:\n{profile}");
    Ok(())
}

#[test]
fn the_loss_falls() -> Result<()> {
    for reduction in [ScatterReduction::Mean, ScatterReduction::Max] {
        let (losses, _) = losses(40, reduction, 30)?;
        assert!(losses[29] < losses[0] / 10.0, "{losses:?}");
    }
    Ok(())
}
