//! Gravity between all pairs of bodies. Each tile keeps its own bodies, while a copy of everyone's
//! travels once around a ring of tiles.

use tilery::collectives::{Along, shift};
use tilery::prelude::*;

const TIME_STEP: f32 = 0.01;
/// Added to each squared distance. It keeps near misses gentle, and a body's pull on itself zero.
const SOFTENING: f32 = 0.01;

/// A shard has a row `[x, y, z, mass]` for each body, or `[x, y, z, 0]` for its velocity.
type State = [TileShardedArray; 2];

fn accelerations(device: &Device, bodies: &TileShardedArray) -> Result<TileShardedArray> {
    let pull = vertex("pull", |mut total: InPlace<f32>, own: &[f32], visitors: &[f32]| {
        for (total, body) in total.chunks_mut(4).zip(own.chunks(4)) {
            for visitor in visitors.chunks(4) {
                let offset = [0, 1, 2].map(|axis| visitor[axis] - body[axis]);
                let squared = offset.iter().fold(SOFTENING, |sum, part| sum + part * part);
                let strength = visitor[3] / (squared * squared.sqrt());
                total.iter_mut().zip(offset).for_each(|(total, part)| *total += strength * part);
            }
        }
    });
    let pull = pull.workers(6).instructions(|operands| 20 * operands[0].shape()[0].pow(2) as u64);

    let visit = |_, [total, visitors]: [TileShardedArray; 2]| {
        Ok([device.tile_map(&pull, (total, bodies, &visitors))?, shift(&visitors, 1, Along::ALL)?])
    };
    let start = [(bodies * 0)?, bodies.clone()];
    device.fori_loop(0, bodies.num_tiles(), visit, start).map(|[total, _]| total)
}

/// Leapfrog steps: drift for half a step, kick, and drift again.
fn simulate(device: &Device, start: &State, steps: usize) -> Result<State> {
    let step = |_, [bodies, velocities]: State| {
        let midway = (bodies + (&velocities * (TIME_STEP / 2.0))?)?;
        let velocities = (velocities + (accelerations(device, &midway)? * TIME_STEP)?)?;
        Ok([(midway + (&velocities * (TIME_STEP / 2.0))?)?, velocities])
    };
    device.fori_loop(0, steps, step, start.clone())
}

/// A cloud of bodies at rest, whose masses add up to about 1.
fn cloud(device: &Device, tiles: usize, each: usize) -> Result<State> {
    let random = device.random();
    let places = random.uniform(0..tiles, [each, 3], DType::F32, -1.0, 1.0)?;
    let masses =
        random.uniform(0..tiles, [each, 1], DType::F32, 0.0, 2.0 / (tiles * each) as f64)?;
    let bodies = device.tile_map(Op::Concatenate { dimension: 1 }, [places, masses])?;
    Ok([bodies.clone(), (bodies * 0)?])
}

/// The kinetic and the potential energy, whose sum should not change. This check runs on the host.
fn energies([bodies, velocities]: &State) -> Result<[f64; 2]> {
    let (bodies, velocities) = (bodies.to_tensor()?, velocities.to_tensor()?);
    let (bodies, _) = bodies.as_slice::<f32>()?.as_chunks::<4>();
    let (mut kinetic, mut potential) = (0.0, 0.0);
    for (i, (a, velocity)) in bodies.iter().zip(velocities.as_slice::<f32>()?.chunks(4)).enumerate()
    {
        kinetic += f64::from(a[3] * velocity.iter().map(|v| v * v).sum::<f32>() / 2.0);
        for b in &bodies[..i] {
            let squared: f32 = (0..3).map(|axis| (a[axis] - b[axis]).powi(2)).sum();
            potential -= f64::from(a[3] * b[3] / (squared + SOFTENING).sqrt());
        }
    }
    Ok([kinetic, potential])
}

fn main() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let mut state = cloud(&device, 64, 8)?;
    let program = device.compile(|device, state| simulate(device, state, 10), state.each_ref())?;
    println!("512 bodies on 64 tiles\nstep  kinetic  potential     total");
    for step in (0..=50).step_by(10) {
        if step > 0 {
            state = program.run(state)?;
        }
        let [kinetic, potential] = energies(&state)?;
        println!("{step:4} {kinetic:8.5} {potential:10.5} {:9.5}", kinetic + potential);
    }
    println!("\nTen steps:\n{}", program.estimate()?);
    Ok(())
}

#[test]
fn the_cloud_falls_in_and_keeps_its_energy() -> Result<()> {
    for tiles in [1, 2, 5] {
        let device = Device::new(Spec::mk2());
        let start = cloud(&device, tiles, 6)?;
        let [before, after] = [energies(&start)?, energies(&simulate(&device, &start, 40)?)?];
        assert!(after[0] > 0.01, "{after:?}");
        assert!((after[0] + after[1] - before[1]).abs() < 1e-3 * after[0], "{before:?} {after:?}");
    }
    Ok(())
}
