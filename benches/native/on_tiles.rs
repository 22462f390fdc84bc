//! The workloads as Tilery programs.

use tilery::collectives::{Along, Reduction, all_reduce, shift};
use tilery::prelude::*;
use tilery_examples::heat::Blocks;

use crate::entry::{Entry, STEPS, TILES};

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Eager,
    Compiled,
    /// Compiled, and each run is recorded.
    Profiled,
}

pub fn entry(workload: &str, inputs: &[Tensor], way: Way) -> Result<Box<dyn Entry>> {
    let device = Device::new(Spec::mk2());
    let put = |input: usize| device.tile_put_sharded(&inputs[input], 0..TILES);
    match workload {
        "chain" => way.prepare([put(0)?, put(1)?], chain, TileShardedArray::to_tensor),
        "ring" => way.prepare([put(0)?], ring, TileShardedArray::to_tensor),
        "tanh" => way.prepare(
            [put(0)?],
            |device, [x]| device.tile_map(Op::Tanh, x),
            TileShardedArray::to_tensor,
        ),
        "matmul" => way.prepare(
            [put(0)?, put(1)?],
            |device, [a, b]| device.tile_map(Op::matmul(), [a, b]),
            TileShardedArray::to_tensor,
        ),
        "all_reduce" => way.prepare(
            [put(0)?],
            |_, [x]| all_reduce(x, Reduction::Sum, Along::ALL),
            TileShardedArray::to_tensor,
        ),
        "heat" => {
            let grid = &inputs[0];
            let blocks = Blocks::fitting([grid.shape()[0], grid.shape()[1]], TILES);
            let scatter = device.compile(|device, grid| blocks.scatter(device, grid), grid)?;
            way.prepare(
                [scatter.run(grid)?],
                move |device, [x]| blocks.diffuse(device, x, STEPS as u32),
                move |x| blocks.collect(x.device(), x)?.to_tensor(),
            )
        }
        _ => panic!("there is no workload {workload}"),
    }
}

fn chain(device: &Device, [x, y]: &[TileShardedArray; 2]) -> Result<TileShardedArray> {
    let t = device.tile_map(Op::Max, (((x * y)? + x)?, y))?;
    let magnitude = device.tile_map(Op::Abs, ((&t * &t)? - y)?)?;
    device.tile_map(Op::Sqrt, magnitude)? + x
}

fn ring(device: &Device, [x]: &[TileShardedArray; 1]) -> Result<TileShardedArray> {
    let step = |_, [x, total]: [TileShardedArray; 2]| {
        let x = shift(&x, 1, Along::ALL)?;
        let total = (total + &x)?;
        Ok([x, total])
    };
    device.fori_loop(0, STEPS, step, [x.clone(), (x * 0)?]).map(|[_, total]| total)
}

impl Way {
    fn prepare<const N: usize>(
        self,
        inputs: [TileShardedArray; N],
        function: impl Fn(&Device, &[TileShardedArray; N]) -> Result<TileShardedArray> + 'static,
        read: impl Fn(&TileShardedArray) -> Result<Tensor> + 'static,
    ) -> Result<Box<dyn Entry>> {
        let device = inputs[0].device().clone();
        let program = device.compile(&function, inputs.each_ref())?;
        let run = move || match self {
            Self::Eager => function(&device, &inputs),
            Self::Compiled => program.run(inputs.each_ref()),
            Self::Profiled => device.profile(|| program.run(inputs.each_ref())).map(|it| it.0),
        };
        Ok(Box::new(Prepared { run, read }))
    }
}

struct Prepared<Run, Read> {
    run: Run,
    read: Read,
}

impl<Run, Read> Entry for Prepared<Run, Read>
where
    Run: Fn() -> Result<TileShardedArray>,
    Read: Fn(&TileShardedArray) -> Result<Tensor>,
{
    fn run(&mut self) -> Result<()> {
        (self.run)().map(drop)
    }

    fn result(&mut self) -> Result<Tensor> {
        (self.read)(&(self.run)()?)
    }
}
