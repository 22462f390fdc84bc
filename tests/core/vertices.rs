//! Custom vertices.

use std::error::Error as _;

use tilery::prelude::*;
use tilery::{Param, Params};

use crate::ways::{counting, device, fails, run, spec};

fn rows(device: &Device) -> Result<TileShardedArray> {
    device.tile_constant_sharded(counting(&[3, 4]), [9, 2, 5])
}

#[test]
fn a_closure_knows_its_tile_and_shard() {
    let locate = vertex("locate", |at: Position, _: &[i32], out: &mut [u64]| {
        out.copy_from_slice(&[at.tile as u64, at.shard as u64])
    });
    let locate = locate.output_shapes(|_| [[2]]);
    run(|device| device.tile_map(&locate, rows(device)?)).is(array![[9u64, 0], [2, 1], [5, 2]]);
}

#[test]
fn a_closure_takes_views_and_gives_several_outputs() {
    let outer = vertex(
        "outer",
        |x: ArrayView1<i32>,
         scale: &[f32],
         mut product: ArrayViewMut2<i32>,
         mut total: ArrayViewMut0<f32>| {
            product.assign(&(&x.insert_axis(Axis(1)) * &x));
            total[()] = x.sum() as f32 * scale[0];
        },
    )
    .output_shapes(|operands| [vec![operands[0].size(); 2], vec![]]);
    let outputs = |device: &Device| -> Result<[TileShardedArray; 2]> {
        let x = device.tile_put_sharded(array![[1, 2], [3, 4]], 0..2)?;
        device.tile_map_many(&outer, (&x, device.tile_put_replicated(0.5f32, x.tiles())?))
    };
    run(|device| outputs(device).map(|[product, _]| product))
        .is(array![[[1, 2], [2, 4]], [[9, 12], [12, 16]]]);
    run(|device| outputs(device).map(|[_, total]| total)).is([1.5f32, 3.5]);
}

#[test]
fn an_in_place_operand_becomes_an_output() {
    let accumulate = vertex("accumulate", |x: &[i32], mut total: InPlace<i32>| {
        total.iter_mut().zip(x).for_each(|(total, x)| *total += x)
    });
    run(|device| {
        device.tile_map(
            &accumulate,
            (rows(device)?, device.tile_put_replicated([100; 4], [9, 2, 5])?),
        )
    })
    .is(counting(&[3, 4]) + 100)
    .has(|profile| profile.peak_bytes()[2], 32);
}

#[test]
fn outputs_and_scratch_start_as_zeros_whatever_the_host_recycles() {
    let snoop = vertex("snoop", |_: &[u8], mut scratch: Scratch<u8>, out: &mut [u8]| {
        out[0] = u8::from(out.iter().chain(scratch.iter()).any(|&byte| byte != 0));
        scratch.fill(9);
    });
    let snoop = snoop.scratch(|_| 70_000);
    run(|device| {
        let dirty = device.tile_map(Op::full([70_000], 7, DType::U8).on(0..3), ())?;
        device.tile_map(&snoop, ((dirty + 1)? + 1)?)
    })
    .is(Array2::<u8>::zeros((3, 70_000)));
}

/// Looks each value up in a table, with `workers` workers.
struct Lookup {
    workers: usize,
}

impl Vertex for Lookup {
    fn name(&self) -> &str {
        "lookup"
    }

    fn params(&self) -> Params {
        Params::from([("workers".into(), Param::from(self.workers))])
    }

    fn signature(&self, operands: &[TensorType]) -> Result<Signature> {
        let squares: Vec<_> = (0..12i64).map(|at| at * at).collect();
        let signature = Signature::new()
            .output(operands[0].with_dtype(DType::I64))
            .constant(squares.into_tensor()?);
        Ok(signature.scratch(1000).workers(self.workers).instructions(600))
    }

    fn run(&self, mut shard: Shard<'_>) -> Result<()> {
        let (x, table, out) =
            (shard.input::<i32>(0)?, shard.constant::<i64>(0)?, shard.output::<i64>(0)?);
        assert_eq!(shard.position().split(x.len()).len(), self.workers);
        shard.position().split(x.len()).flatten().for_each(|at| out[at] += table[x[at] as usize]);
        Ok(())
    }
}

#[test]
fn the_full_form_has_constants_scratch_and_workers() {
    let launch = spec().rates().launch_cycles;
    for (workers, cycles) in [(6, 600), (1, 3600)] {
        run(|device| {
            device.tile_map(
                Lookup { workers },
                device.tile_constant_sharded(counting(&[3, 4]), [1, 1, 2])?,
            )
        })
        .is(counting(&[3, 4]).mapv(|at| i64::from(at * at)))
        .has(Profile::cycles, 2 * (launch + cycles))
        .has(|profile| profile.peak_bytes()[1], 2 * (16 + 32 + 1000) + 96);
    }
    fails(ErrorKind::Argument, &["lookup", "7 workers"], |device| {
        device.tile_map(Lookup { workers: 7 }, rows(device)?)
    });
}

#[test]
fn a_vertex_with_no_estimate_is_marked_as_guessed() {
    let copy = vertex("copy", |x: &[i32], out: &mut [i32]| out.copy_from_slice(x));
    assert!(
        run(|device| device.tile_map(&copy, rows(device)?)).eager.summary().contains("guessed")
    );
    assert!(
        !run(|device| device.tile_map(Lookup { workers: 6 }, rows(device)?))
            .eager
            .summary()
            .contains("guessed")
    );
}

#[test]
fn operands_must_suit_the_closure() {
    let floats = vertex("floats", |_: &[f32], _: &mut [f32]| {});
    fails(ErrorKind::Type, &["floats", "i32[4]", "f32"], |device| {
        device.tile_map(&floats, rows(device)?)
    });
    fails(ErrorKind::Argument, &["1 operands", "got 2"], |device| {
        device.tile_map(&floats, [rows(device)?, rows(device)?])
    });
    let matrix = vertex("matrix", |_: ArrayView2<i32>, _: &mut [i32]| {});
    fails(ErrorKind::Shape, &["2 axes"], |device| device.tile_map(&matrix, rows(device)?));
    let two = vertex("two", |_: &[i32], _: &mut [i32], _: &mut [i32]| {});
    fails(ErrorKind::Argument, &["2 results"], |device| device.tile_map(&two, rows(device)?));
}

#[test]
fn a_panic_names_the_vertex_and_the_lowest_failing_tile() {
    let picky =
        vertex("picky", |at: Position, _: &[i32], _: &mut [i32]| assert!(at.tile == 2, "not here"));
    fails(ErrorKind::Vertex, &["`picky`", "tile 5 (shard 2)", "not here"], |device| {
        device.tile_map(&picky, rows(device)?)? + 1
    });

    let bad_rule = picky.cycles(|operands| operands[1].size() as u64);
    fails(ErrorKind::Vertex, &["`picky`", "panicked"], |device| {
        device.tile_map(&bad_rule, rows(device)?)
    });
}

#[test]
fn of_two_fused_vertices_that_fail_the_first_is_reported() {
    let failing_on = |tile: usize| {
        vertex(
            format!("fails_on_{tile}"),
            move |at: Position, _: &[i32], _: &mut [i32]| {
                if at.tile == tile { Err("no") } else { Ok(()) }
            },
        )
    };
    fails(ErrorKind::Vertex, &["fails_on_15"], |device| {
        let x = device.tile_put_replicated(vec![0; 20_000], 0..16)?;
        device.tile_map(failing_on(0), device.tile_map(failing_on(15), x)?)
    });
}

#[test]
fn a_vertex_can_fail_with_its_own_error() {
    let parse = vertex("parse", |_: &[i32], _: &mut [i32]| "x".parse::<u8>().map(drop));
    let device = device();
    let x = rows(&device).unwrap();
    let error = device.tile_map(&parse, &x).unwrap_err();
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
    assert!(error.to_string().contains("tile 2"));
    assert_eq!(x.to_ndarray::<i32>().unwrap(), counting(&[3, 4]));
}
