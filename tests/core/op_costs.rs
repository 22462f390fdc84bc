//! What ops cost, what those costs rest on, and how much of their work is useful.

use tilery::prelude::*;

fn alone(spec: Spec, work: impl IntoMapping, operands: &[(DType, &[usize])]) -> Profile {
    let placeholder =
        |&(dtype, shard): &(_, &[_])| Placeholder::sharded(dtype, [&[1], shard].concat(), [0]);
    let operands: Vec<_> = operands.iter().map(|it| placeholder(it).unwrap()).collect();
    let device = Device::builder(spec).allow_overflow(true).build().unwrap();
    let donated: Vec<_> = operands.into_iter().map(Donated).collect();
    let program = device
        .compile(|device, xs: &Vec<TileShardedArray>| device.tile_map(work, xs.clone()), donated);
    program.unwrap().estimate().unwrap()
}

#[test]
fn an_integer_power_costs_its_multiplications() {
    let x = (DType::I32, &[1000][..]);
    let power = |y| alone(Spec::mk2(), Op::IntegerPow { y }, &[x]).cycles();
    let (launch, product) = (204, 1002 * 7);
    assert_eq!([2, 3, 8, 13].map(power), [1, 2, 3, 5].map(|count| launch + count * product));
}

#[test]
fn an_update_in_place_pays_for_what_it_writes() {
    let cycles = |work: fn() -> tilery::Mapping, len: usize, rest: [(DType, &[usize]); 2]| {
        alone(Spec::mk2(), work(), &[(DType::F32, &[len]), rest[0], rest[1]]).cycles()
    };
    let update = [(DType::F32, &[8][..]), (DType::I32, &[])];
    let in_place = || Op::DynamicUpdateSlice.in_place();
    assert_eq!([100, 50_000].map(|len| cycles(in_place, len, update)), [267 + 32 / 8; 2]);
    assert_eq!(cycles(|| Op::DynamicUpdateSlice.into_mapping(), 50_000, update), 267 + 200_000 / 8);

    let scattered = [(DType::I32, &[8][..]), (DType::F32, &[8])];
    let in_place = || Op::Scatter { axis: 0 }.in_place();
    assert_eq!(cycles(in_place, 100, scattered), cycles(in_place, 50_000, scattered));
}

#[test]
fn a_cost_knows_what_it_rests_on() {
    let basis = |spec, op, dtype| {
        let profile = alone(spec, op, &[(dtype, &[64]), (dtype, &[64])]);
        let basis = profile.basis();
        assert_eq!(profile.ops()[0].guessed, basis.assumed > 0.0);
        assert_eq!(profile.summary().contains("assumed"), basis.assumed > 0.0);
        [basis.measured, basis.estimated, basis.assumed]
    };
    assert_eq!(basis(Spec::mk2(), Op::Add, DType::F32), [1.0, 0.0, 0.0]);
    assert_eq!(basis(Spec::mk2(), Op::Div, DType::I32), [0.0, 1.0, 0.0]);
    assert_eq!(basis(Spec::mk2(), Op::Add, DType::F64), [0.0, 0.0, 1.0]);
    assert_eq!(basis(Spec::mk2(), Op::Hypot, DType::F32), [0.0, 0.0, 1.0]);
    let other_chip = Spec::from_toml("assumed = ['compute']").unwrap();
    assert_eq!(basis(other_chip, Op::Add, DType::F32), [0.0, 0.0, 1.0]);
}

#[test]
fn a_profile_names_the_calls_whose_costs_are_assumed() -> Result<()> {
    let device = Device::new(Spec::mk2());
    let x = device.tile_constant_replicated(Array1::<f32>::ones(600), 0..2)?;
    let both = || device.tile_map(Op::Sinh, device.tile_map(Op::Tanh, &x)?);
    let profile = device.profile(both)?.1;
    let (tanh, sinh) = (204 + 600 * 6, 204 + 600 * 41);
    assert_eq!(profile.ops().iter().map(|op| op.assumed_cycles).collect::<Vec<_>>(), [0, sinh]);
    assert_eq!(profile.basis().assumed, sinh as f64 / (tanh + sinh) as f64);
    let finding = profile.findings().into_iter().find(|it| it.topic == "guess").unwrap().text;
    assert!(
        finding.starts_with("87% of the cycles") && finding.contains("24,804 in sinh"),
        "{finding}"
    );
    assert_eq!(Profile::from_json(&profile.to_json())?, profile);

    let matrix = shard(&device, Array2::<f32>::eye(8), None)?;
    assert!(device.profile(|| linalg::qr(&matrix))?.1.basis().assumed > 0.5);
    Ok(())
}

#[test]
fn flops_leave_out_padding_copies_and_partial_sums() -> Result<()> {
    let device = Device::new(Spec::mk2().with_tiles(12)?);
    let mesh = Mesh::new(0..12, [("x", 3), ("y", 4)])?;
    let ones = |shape, spec: [Option<&str>; 2]| {
        shard(&device, Array2::<f32>::ones(shape), Some(&Layout::new(&mesh, spec)?))
    };
    let (a, b) = (ones((7, 11), [None, Some("x")])?, ones((11, 5), [Some("x"), None])?);
    let layer = |_: &Device, (a, b): &(GlobalArray, GlobalArray)| (a.matmul(b)? + 1.0)?.tanh();
    let expected = 2 * 7 * 11 * 5 + 2 * 7 * 5;

    assert_eq!(device.profile(|| layer(&device, &(a.clone(), b.clone())))?.1.flops(), expected);
    let program = device.compile(layer, (&a, &b))?;
    let profile = program.estimate()?;
    assert_eq!(profile.flops(), expected);
    let peak = profile.cycles() as f64 * 12.0 * 2.0 * 16.0;
    assert!((profile.utilisation() - expected as f64 / peak).abs() < 1e-12);

    let directory = tempfile::tempdir().unwrap();
    program.save(directory.path().join("layer.tilery"))?;
    let loaded = Loader::new().load(directory.path().join("layer.tilery"))?;
    assert_eq!(loaded.estimate()?.flops(), expected);
    Ok(())
}

#[test]
fn work_that_is_too_much_for_the_host_can_still_be_estimated() -> Result<()> {
    let shapes = [(DType::F16, &[8192, 28_672][..]), (DType::F16, &[28_672, 8192])];
    let profile = alone(Spec::mk2().with_tiles(1)?, Op::matmul(), &shapes);
    assert_eq!(profile.flops(), 2 * 8192 * 28_672 * 8192);
    assert!((0.99..=1.0).contains(&profile.utilisation()), "{}", profile.utilisation());

    let pool = Op::reduce_window_sum([1 << 17]);
    for host in [false, true] {
        let device = Device::builder(Spec::mk2().with_tile_bytes(1 << 30)?).host(host).build()?;
        let x = device.tile_constant_replicated(Array1::<f32>::zeros((1 << 18) - 1), [0])?;
        let program =
            device.compile(|device, x: &TileShardedArray| device.tile_map(pool.clone(), x), &x)?;
        assert_eq!(program.estimate()?.flops(), 1 << 34);
        for outcome in [program.run(&x), device.tile_map(pool.clone(), &x)] {
            assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Limit);
        }
    }
    Ok(())
}
