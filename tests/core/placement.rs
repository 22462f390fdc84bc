//! Putting data on tiles, and reading it back.

use tilery::prelude::*;

use crate::ways::{counting, fails, run};

#[test]
fn tiles_come_in_any_order_and_may_repeat() {
    let outcome = run(|device| device.tile_put_sharded(counting(&[4, 3]), [5, 1, 5, 0]));
    outcome.is(counting(&[4, 3])).on([5, 1, 5, 0]).has(Profile::host_bytes, 48);
    assert_eq!(outcome.eager.peak_bytes()[..6], [16, 16, 0, 0, 0, 32]);
}

#[test]
fn tiles_are_arrays_slices_vectors_or_ranges() {
    let listed = vec![2u16, 3, 4];
    for tiles in [listed.as_slice().into_tiles(), listed.clone().into_tiles(), (2..=4).into_tiles()]
    {
        assert_eq!(tiles.unwrap(), [2, 3, 4]);
    }
}

#[test]
fn scalar_shards_empty_shards_and_no_shards_work() {
    for (shape, tiles) in
        [(&[3][..], 0..3), (&[3, 0], 0..3), (&[3, 2, 0, 4], 0..3), (&[0, 5], 0..0), (&[0], 0..0)]
    {
        run(|device| {
            let x = device.tile_put_sharded(counting(shape), tiles.clone())?;
            device.tile_gather_copy(&(&x + &x)?, tiles.clone(), tiles.clone().rev())
        })
        .is(counting(shape) * 2);
    }
}

#[test]
fn sharding_needs_one_row_for_each_tile() {
    fails(ErrorKind::Shape, &["tile_put_sharded", "4 entries", "3 tiles"], |device| {
        device.tile_put_sharded(counting(&[4, 2]), 0..3)
    });
    fails(ErrorKind::Shape, &["4 entries", "3 tiles"], |device| {
        device.tile_constant_sharded(counting(&[4]), 0..3)
    });
    fails(ErrorKind::Shape, &["0-d"], |device| device.tile_put_sharded(1.5f32, [0]));
}

#[test]
fn tiles_must_exist() {
    fails(ErrorKind::Tiles, &["no tile 16", "16 tiles"], |device| {
        device.tile_put_replicated(1, [0, 16])
    });
    fails(ErrorKind::Tiles, &["no tile -1"], |device| device.tile_constant_replicated(1, [-1]));
    fails(ErrorKind::Tiles, &["no tile 99"], |device| {
        device.tile_map(Op::full([2], 1, DType::I8).on([99]), ())
    });
}

#[test]
fn replicating_adds_an_axis_and_crosses_the_host_link_once() {
    run(|device| device.tile_put_replicated(7u8, [3, 3, 1])).is([7u8; 3]);
    run(|device| device.tile_put_replicated([1, 2], 0..3))
        .is(array![[1, 2], [1, 2], [1, 2]])
        .has(Profile::host_bytes, 8);
}

#[test]
fn putting_a_tile_array_is_an_exchange() {
    let start = |device: &Device| device.tile_constant_sharded(counting(&[2, 3]), [0, 1]);
    run(|device| device.tile_put_sharded(&start(device)?, [0, 7]))
        .is(counting(&[2, 3]))
        .has(Profile::exchange_bytes, 12)
        .has(Profile::host_bytes, 0);
    // Tile 1 has one shard already, and tile 2 has neither.
    run(|device| device.tile_put_replicated(&start(device)?.slice(s![..;-1])?, [1, 2]))
        .is(array![[[3, 4, 5], [0, 1, 2]], [[3, 4, 5], [0, 1, 2]]])
        .has(Profile::exchange_bytes, 3 * 12)
        .has(Profile::copied_bytes, 12);
}

#[test]
fn every_dtype_goes_in_and_comes_out() {
    for &dtype in DType::ALL {
        let ty = TensorType::new(dtype, [2, 3]).unwrap();
        let bytes: Vec<_> = (0..ty.nbytes()).map(|at| (at * 37) as u8).collect();
        let data = Tensor::from_bytes(ty.clone(), &bytes).unwrap();
        let twice = Tensor::from_bytes(ty.stacked(2).unwrap(), &data.as_bytes().repeat(2)).unwrap();
        run(|device| device.tile_put_sharded(&data, [1, 0])).is(&data);
        run(|device| device.tile_put_replicated(&data, [1, 0])).is(&twice);
        run(|device| device.tile_constant_sharded(&data, [1, 0]))
            .is(&data)
            .has(Profile::host_bytes, 0);
        run(|device| device.tile_constant_replicated(&data, [1, 0]))
            .is(&twice)
            .has(Profile::cycles, 0);
    }
}

#[test]
fn any_memory_order_goes_in() {
    let (base, row) = (counting(&[4, 6]).into_dimensionality::<Ix2>().unwrap(), array![1, 2]);
    for view in [base.t(), base.slice(s![..;-1, 1..;2]), row.broadcast((3, 2)).unwrap()] {
        let outcome = run(|device| device.tile_put_sharded(view, 0..view.nrows()));
        assert_eq!(outcome.data.to_ndarray::<i32>().unwrap(), view.into_dyn());
    }
}

#[test]
fn reading_as_another_dtype_is_an_error() {
    let x = crate::ways::device().tile_put_sharded([1i32], [0]).unwrap();
    crate::ways::assert_error(
        &x.to_ndarray::<f32>().unwrap_err(),
        ErrorKind::Type,
        &["i32", "f32"],
    );
}

#[test]
fn the_presets_are_the_real_chips() {
    let facts = |spec: Spec| (spec.num_tiles(), spec.tile_bytes(), spec.rates().clock_hz);
    assert_eq!(facts(Spec::mk1()), (1216, 262_144, 1.6e9));
    assert_eq!(facts(Spec::mk2()), (1472, 638_976, 1.325e9));
    assert_eq!(facts(Spec::bow()), (1472, 638_976, 1.85e9));
    assert_eq!(facts(Spec::preset("c600").unwrap()), (1472, 638_976, 1.5e9));
    assert!(Spec::preset("mk3").is_err());
}

#[test]
fn a_list_of_a_million_scattered_shards_is_counted_tile_by_tile() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let tiles: Vec<_> = (0..1 << 20).map(|_| rng.usize(..1000)).collect();
    let mut expected = [0; 1000];
    tiles.iter().for_each(|&tile| expected[tile] += 1);
    let tiles = tilery_ir::IntoTiles::into_tiles(tiles)?;
    assert_eq!(std::array::from_fn(|tile| tiles.shards_on(tile)), expected);
    Ok(())
}
