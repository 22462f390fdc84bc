//! What the planner chooses, and how it shows it.

use tilery::prelude::*;

use crate::placing::{gives, gives_on, mixed};
use crate::ways::{assert_error, counting, device};

fn product_of_hosts(
    spec: Spec,
    dtype: DType,
    [m, k, n]: [usize; 3],
) -> Result<Program<GlobalArray>> {
    let operands = (Placeholder::host(dtype, [m, k])?, Placeholder::host(dtype, [k, n])?);
    let multiply = |device: &Device, (a, b): &(HostArray, HostArray)| {
        a.array().matmul(&b.array().into_global(device)?)
    };
    Device::new(spec).compile(multiply, operands)
}

fn tiles_used(profile: &Profile) -> usize {
    profile.peak_bytes().iter().filter(|&&bytes| bytes > 0).count()
}

fn dot(a: &ArrayD<i32>, b: &ArrayD<i32>) -> Array2<i32> {
    let [a, b] = [a, b].map(|x| x.view().into_dimensionality::<Ix2>().unwrap());
    a.dot(&b)
}

#[test]
fn a_large_product_reaches_35_percent_of_the_peak() {
    const SIDE: usize = 2048;
    let (spec, operand) = (Spec::mk2(), Placeholder::host(DType::F16, [SIDE; 2]).unwrap());
    let at_peak = SIDE.pow(3) as f64 / (spec.num_tiles() as u64 * spec.rates().matrix_f16) as f64;
    let from_tiles = |device: &Device, (a, b): &(HostArray, HostArray)| {
        shard(device, &a.array(), None)?.matmul(&shard(device, &b.array(), None)?)
    };
    for program in [
        product_of_hosts(spec.clone(), DType::F16, [SIDE; 3]),
        Device::new(spec.clone()).compile(from_tiles, (operand.clone(), operand)),
    ] {
        let profile = program.unwrap().estimate().unwrap();
        let share = at_peak / profile.device_cycles() as f64;
        println!("{share:.3} of the peak\n{profile}");
        assert!(share >= 0.35 && profile.fullest_tile().1 <= spec.tile_bytes(), "{share}");
    }
}

#[test]
fn small_work_takes_few_tiles_and_large_work_many() {
    let tiles = |side| {
        tiles_used(
            &product_of_hosts(Spec::mk2(), DType::F32, [side; 3]).unwrap().estimate().unwrap(),
        )
    };
    assert_eq!(tiles(4), 1);
    assert!((2..40).contains(&tiles(32)), "{}", tiles(32));
    assert!(tiles(1024) > 1300, "{}", tiles(1024));
}

#[test]
fn a_long_inner_axis_is_split_over_tiles() {
    let program = product_of_hosts(Spec::mk2(), DType::F32, [1, 1 << 22, 1]).unwrap();
    assert!(tiles_used(&program.estimate().unwrap()) > 500, "{}", program.schedule());
    assert!(program.schedule().contains("matmul/split 1x1x"), "{}", program.schedule());
}

#[test]
fn operands_larger_than_the_device_are_streamed() {
    let spec = Spec::mk2().with_tiles(4).and_then(|it| it.with_tile_bytes(2048)).unwrap();
    let (a, b) = (mixed(&[9, 1001]), mixed(&[1001, 7]));
    gives_on(spec.clone(), dot(&a, &b), |device| (&a).into_global(device)?.matmul(&b));
    gives_on(spec.clone(), a.sum_axis(Axis(1)), |device| (&a).into_global(device)?.sum(1));
    assert!(
        product_of_hosts(spec.clone(), DType::I32, [9, 1001, 7])
            .unwrap()
            .schedule()
            .contains(" steps")
    );
    assert!(!product_of_hosts(spec, DType::I32, [9, 11, 7]).unwrap().schedule().contains(" steps"));
}

#[test]
fn what_cannot_fit_says_how_much_it_needs() {
    let spec = Spec::mk2().with_tiles(4).and_then(|it| it.with_tile_bytes(1000)).unwrap();
    let error = shard(&Device::new(spec.clone()), counting(&[100, 100]), None).unwrap_err();
    assert_error(
        &error,
        ErrorKind::TileMemory,
        &["shard: ", "10000 bytes on each of 4 tiles", "more chips"],
    );
    assert_eq!(error.shortfall().map(|it| (it.requested, it.available)), Some((10_000, 1000)));
    gives_on(spec.with_chips(12).unwrap(), counting(&[100, 100]), |device| {
        shard(device, counting(&[100, 100]), None)
    });
}

#[test]
fn absurd_sizes_fail_quickly() {
    let kind = |side| product_of_hosts(Spec::mk2(), DType::F64, [side; 3]).unwrap_err().kind();
    assert_eq!([1 << 18, 1 << 24].map(kind), [ErrorKind::TileMemory, ErrorKind::Limit]);
}

#[test]
fn the_users_layout_is_kept_and_every_reshard_is_named() {
    let (device, mesh) = (device(), Mesh::new(8..14, [("x", 2), ("y", 3)]).unwrap());
    let layout = |spec: [Option<&str>; 2]| Layout::new(&mesh, spec).unwrap();
    let (a, b) = (mixed(&[5, 4]), counting(&[4, 7]));
    let rows = shard(&device, &a, &layout([Some("x"), None])).unwrap();
    let columns = shard(&device, &b, &layout([None, Some("y")])).unwrap();

    let (product, profile) = device.profile(|| rows.matmul(&columns)).unwrap();
    assert_eq!(
        (product.layout(), profile.exchange_bytes()),
        (Some(layout([Some("x"), Some("y")])), 0)
    );
    assert_eq!(product.to_ndarray::<i32>().unwrap(), dot(&a, &b).into_dyn());
    assert_eq!(product.sum(1).unwrap().layout(), Layout::new(&mesh, [Some("x")]).ok());

    let (_, profile) =
        device.profile(|| &product + product.reshard(&layout([Some("y"), None]))?).unwrap();
    let reshards = profile.ops().iter().filter(|op| op.operation() == "reshard");
    let mut scopes: Vec<_> =
        reshards.map(|op| op.scope().unwrap().split('/').next().unwrap()).collect();
    scopes.sort_unstable();
    assert_eq!(scopes, ["add", "reshard"]);
    assert!(profile.ops().iter().all(|op| op.source_line().file() == file!()));
    assert_eq!(tiles_used(&profile), 6);
}

#[test]
fn the_mirror_keeps_planned_arrays_whole() {
    let x = mixed(&[300, 300]);
    let tiles = |device: Device| {
        (shard(&device, &x, None).unwrap() + 1).unwrap().shards().unwrap().num_tiles()
    };
    assert_eq!(tiles(Device::host(Spec::mk2())), 1);
    assert!(tiles(Device::new(Spec::mk2())) > 100);
}

#[test]
fn loops_branches_and_programs_carry_global_arrays() {
    let x = mixed(&[20, 20]);
    let expected = (0..3).fold(x.clone(), |x, i| &x.t() + x.sum_axis(Axis(0)) + i);
    gives(&expected, |device| {
        let step = |i: LoopIndex, x: GlobalArray| (x.t() + x.sum(0)?)? + &i;
        device.fori_loop(0, 3, step, (&x).into_global(device)?)
    });
    gives(x.t(), |device| {
        let x = shard(device, &x, None)?;
        device.cond(false, || &x + 1, || Ok(x.t()))
    });

    let device = device();
    let by_rows = device.tile_put_sharded(counting(&[4, 4]), 0..4).unwrap().array();
    let program = device.compile(|_, x: &GlobalArray| Ok((x * 2)?.t()), &by_rows).unwrap();
    let twice = program.run(program.run(&by_rows).unwrap()).unwrap();
    assert_eq!(twice.to_ndarray::<i32>().unwrap(), counting(&[4, 4]) * 4);
    assert_error(
        &program.run(by_rows.slice(s![1..]).unwrap()).unwrap_err(),
        ErrorKind::Shape,
        &["i32[3, 4]"],
    );
}

#[test]
fn the_testing_kit_compares_global_results() {
    let square = |_: &Device, x: &HostArray| x.array().matmul(&x.array().t());
    tilery_check::assert_mirrors(square, mixed(&[40, 50]));
}

#[test]
fn pictures_show_which_tile_holds_which_block() {
    let device = Device::new(Spec::mk2());
    let draw = |mesh: Mesh, spec: [Option<&str>; 2], shape: [usize; 2]| {
        visualize(&shard(&device, counting(&shape), &Layout::new(&mesh, spec).unwrap()).unwrap())
    };
    let small = draw(Mesh::new(0..8, [("<b>", 4), ("y", 2)]).unwrap(), [Some("<b>"), None], [5, 3]);
    let chip =
        draw(Mesh::new(0..1472, [("x", 32), ("y", 46)]).unwrap(), [Some("x"), Some("y")], [64, 91]);
    insta::assert_snapshot!(format!("{small}\n\n{chip}"));
    assert!(small.to_html().contains("&lt;b&gt;") && !small.to_html().contains("<b>"));
}
