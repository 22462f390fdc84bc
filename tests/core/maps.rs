//! Built-in ops on shards. The kernels' own tests cover each op and dtype.

use proptest::prelude::*;
use tilery::prelude::*;

use crate::ways::{counting, fails, run, run_on, seeded, spec};

fn put(device: &Device, data: impl IntoTensor) -> Result<TileShardedArray> {
    let data = data.into_tensor()?;
    device.tile_put_sharded(&data, (0..data.shape()[0]).rev())
}

#[test]
fn operators_take_arrays_and_plain_numbers() {
    run(|device| {
        let (x, y) = (put(device, [1f32, -4.])?, put(device, [3f32, 2.])?);
        let quotient: TileShardedArray = ((((&x + &y)? * 2)? - &x)? / 0.5)?;
        -quotient
    })
    .is([-14f32, -0.]);
}

#[test]
fn a_literal_may_be_on_the_left() {
    run(|device| 6 / (1.0 - &put(device, [3f32, -2.])?)?).is([-3f32, 2.]);
    run(|device| (10 - put(device, [3u8, 4])?.array())?.shards()).is(array![[7u8], [6]]);
    fails(ErrorKind::Type, &["mul: ", "astype"], |device| 0.5 * put(device, [1i32])?);
}

#[test]
fn full_like_keeps_the_type_and_the_tiles() {
    run(|device| put(device, array![[f32::NAN, 1.], [2., 3.]])?.full_like(7))
        .is(Array2::from_elem((2, 2), 7f32))
        .on([1, 0]);
    fails(ErrorKind::Type, &["-1"], |device| put(device, [1u8])?.full_like(-1));
}

#[test]
fn comparisons_select_convert_and_reductions() {
    run(|device| {
        let x = put(device, array![[9f32, -4.], [-16., 25.]])?;
        let roots = device.tile_map(Op::Sqrt, device.tile_map(Op::Abs, &x)?)?;
        let chosen = device.tile_map(Op::Select, (device.tile_map(Op::Gt, (&x, 0))?, roots, -1))?;
        let integers = device.tile_map(Op::convert(DType::I16), chosen)?;
        device.tile_map(Op::reduce_sum([0]), &integers)?
            * device.tile_map(Op::reduce_max([0]), &integers)?
    })
    .is([6i16, 20]);
}

#[test]
fn each_tile_multiplies_its_own_matrices() {
    let matrices = |shape: [usize; 3]| {
        counting(&shape).mapv(|at| (at % 7) as f32).into_dimensionality::<Ix3>().unwrap()
    };
    let (a, b) = (matrices([3, 5, 19]), matrices([3, 19, 4]));
    let expected = Array3::from_shape_fn((3, 5, 4), |(t, i, j)| {
        (0..19).map(|k| a[[t, i, k]] * b[[t, k, j]]).sum::<f32>()
    });
    run(|device| device.tile_map(Op::matmul(), [put(device, &a)?, put(device, &b)?])).is(expected);
}

#[test]
fn shard_shapes_broadcast() {
    let (column, row, scalar) = (counting(&[2, 3, 1]), counting(&[2, 4]), counting(&[2]) + 2);
    let expected =
        (&column + &row.clone().insert_axis(Axis(1))) * &scalar.to_shape((2, 1, 1)).unwrap();
    run(|device| (put(device, &column)? + put(device, &row)?)? * put(device, &scalar)?)
        .is(expected);
}

#[test]
fn a_map_never_moves_or_promotes() {
    fails(ErrorKind::Tiles, &["[0, 1]", "[1, 0]"], |device| {
        put(device, [1, 2])? + device.tile_put_sharded([1, 2], [0, 1])?
    });
    fails(ErrorKind::Type, &["add", "i32", "f32"], |device| {
        put(device, [1])? + put(device, [1f32])?
    });
    fails(ErrorKind::Type, &["300", "u8"], |device| put(device, [1u8])? + 300);
    fails(ErrorKind::Shape, &["(2,)", "(3,)"], |device| {
        put(device, counting(&[1, 2]))? + put(device, counting(&[1, 3]))?
    });
    fails(ErrorKind::Tiles, &["nowhere"], |device| {
        device.tile_map(Op::full([2], 1, DType::I8), ())
    });
}

#[test]
fn an_index_out_of_range_names_the_lowest_tile() {
    fails(ErrorKind::Index, &["tile 1 (shard 1)", "77"], |device| {
        let indices = put(device, array![[0, 99], [1, 77], [0, 1]])?;
        device.tile_map(Op::Take { axis: 0 }, [put(device, counting(&[3, 2]))?, indices])
    });
}

#[test]
fn denormals_are_flushed_on_request() {
    let halve = |device: &Device| put(device, [f32::MIN_POSITIVE])? * 0.5;
    run(halve).is([f32::MIN_POSITIVE / 2.0]);
    run_on(spec().with_flush_denormals(true), halve).is([0f32]);
}

proptest! {
    #![proptest_config(seeded(40))]

    /// Fusion meets blocks that straddle shards, permuted buffers, changes of width, broadcasts
    /// and values that are read again later.
    #[test]
    fn any_chain_of_ops_matches_the_mirror(
        size in prop_oneof![0..4usize, 1000..1050usize],
        steps in prop::collection::vec((0..8, any::<[prop::sample::Index; 2]>()), 1..60),
    ) {
        let outcome = run(|device| {
            let mut values = vec![device.tile_put_sharded(counting(&[3, size]), 0..3)?];
            for (step, picks) in &steps {
                let [a, b] = picks.map(|pick| pick.get(&values));
                values.push(match step {
                    0 => a + b,
                    1 => a * b,
                    2 => a - 3,
                    3 => device.tile_map(Op::Select, [&device.tile_map(Op::Lt, [a, b])?, b, a]),
                    4 => device.tile_map(Op::convert(DType::I32), device.tile_map(Op::convert(DType::I8), a)?),
                    5 => a ^ device.tile_map(Op::reduce_sum([0]), b)?,
                    6 => device.tile_gather(a, [2, 0, 2], 0..3),
                    _ => device.tile_map(Op::Sub.in_place(), (a.clone(), b)),
                }?);
            }
            TileShardedArray::concatenate(values.iter().rev().step_by(5))
        });
        prop_assert_eq!(outcome.eager.exchange_bytes(), outcome.compiled.exchange_bytes());
    }
}
