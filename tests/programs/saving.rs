//! A loaded program is the one that was saved.

use tilery::{Arguments, Arrays, Param, ScatterReduction};

use super::*;

pub fn sampler_inputs() -> [Tensor; 2] {
    let x = array![[1, -2], [3, 4], [5, 6]];
    [
        x.into_tensor().unwrap(),
        Array::from_shape_fn((3, 5), |(i, j)| (5 * i + j) as f32).into_tensor().unwrap(),
    ]
}

/// Has every kind of node, a captured array and global arrays. `nodes-v1.tilery` was saved from it.
fn sampler(device: &Device) -> Result<Program<Vec<GlobalArray>>> {
    let captured = device.tile_put_sharded(array![[10, 20], [30, 40], [50, 60]], [0, 2, 5])?;
    let [x, g] = sampler_inputs();
    let layout = Layout::new(&Mesh::new(0..4, [("x", 2), ("y", 2)])?, [["x"], ["y"]])?;
    let arguments = (Donated(device.tile_put_sharded(x, [0, 2, 5])?), shard(device, g, &layout)?);
    let function = |device: &Device, (x, g): &(TileShardedArray, GlobalArray)| {
        let tiles = x.tiles();
        let ones = device.tile_constant_replicated([1, 1], tiles)?;
        let (x, ones) = device.tile_data_barrier(((x + &captured)?, ones))?;
        let add_row =
            |i: LoopIndex, sum: TileShardedArray| sum + device.tile_gather(&x, &i, tiles)?;
        let sums = device.fori_loop(0, 3, add_row, ones)?;
        let rotated = device.tile_gather(&x, [2, 0, 1], tiles)?;
        let small = |n: &TileShardedArray| device.tile_map(Op::Lt, (n, 100));
        let first = x.slice(s![..1, 0])?;
        let grown = device.while_loop(small, |n| n * 2, first.clone())?;
        let chosen = device.cond(small(&grown)?, || &first + 1, || &first - 1)?;
        let joined = TileShardedArray::concatenate([
            &grown,
            &chosen,
            &device.tile_constant_sharded([7], [1])?,
        ])?;
        let turned = Exchange::to_host([3, 3]).fill(-1).piece(
            &rotated,
            [0..3, 0..2],
            |[i, j]| route!([i, j] => [j, i]),
        );
        let copies = device.tile_put_replicated([8, 9], [3, 4])?.tile_reshape([2, 1])?;
        device.cycle_count([&copies], true)?;
        let turned = device.tile_exchange(turned)?.array();
        Ok(vec![sums.array(), joined.array(), turned, copies.array(), (g * 0.5)?.t()])
    };
    device
        .compile(function, arguments)?
        .with_names(["x", "g"], ["sums", "joined", "turned", "copies", "half"])
}

fn sampler_outputs() -> Vec<Tensor> {
    let outputs = [
        array![[100, 129], [100, 129], [100, 129]].into_tensor(),
        [176, 10, 7].into_tensor(),
        array![[55, 11, 33], [66, 18, 44], [-1, -1, -1]].into_tensor(),
        array![[[8], [9]], [[8], [9]]].into_tensor(),
        Array::from_shape_fn((5, 3), |(j, i)| (5 * i + j) as f32 / 2.).into_tensor(),
    ];
    outputs.map(Result::unwrap).into()
}

fn reloaded<R: Arrays>(program: &Program<R>, loader: Loader) -> Result<Loaded> {
    let file = tempfile::NamedTempFile::new().unwrap();
    program.save(&file)?;
    loader.load(&file)
}

/// Checks the text, the estimate and the bits on the device and on the mirror.
#[track_caller]
fn assert_survives<A: Arguments + Clone>(program: &Loaded, arguments: A) -> Loaded {
    let loaded = reloaded(program, Loader::new().device(program.device())).unwrap();
    assert_eq!((loaded.lowered(), loaded.schedule()), (program.lowered(), program.schedule()));
    assert_eq!(loaded.estimate().unwrap(), program.estimate().unwrap());
    let [ours, theirs] = [&loaded, program].map(|program| {
        let (outputs, profile) =
            program.device().profile(|| program.run(arguments.clone())).unwrap();
        (read(outputs), profile.cycles(), profile.exchange_bytes(), profile.host_bytes())
    });
    assert_eq!(ours, theirs);
    loaded
}

#[test]
fn every_kind_of_node_survives() -> Result<()> {
    let device = device();
    let program = sampler(&device)?;
    let [x, g] = sampler_inputs();
    let placed = (
        device.tile_put_sharded(&x, [0, 2, 5])?,
        shard(&device, &g, &Layout::new(&Mesh::new(0..4, [("x", 2), ("y", 2)])?, [["x"], ["y"]])?)?,
    );
    let loaded = assert_survives(&program, placed);
    assert_eq!(loaded.input_names(), ["x", "g"]);
    assert_eq!(read(loaded.run([&x, &g])?), sampler_outputs());
    let elsewhere = (shard(&device, &x, None)?, device.tile_put_sharded(&g, [7, 6, 1])?);
    assert_eq!(read(loaded.run(elsewhere)?), sampler_outputs());

    let mirror = reloaded(&loaded, Loader::new().device(&Device::host(device.spec().clone())))?;
    assert_eq!(read(mirror.run([&x, &g])?), sampler_outputs());
    assert_error(loaded.run([&x]), ErrorKind::Argument, "has 2 inputs");
    assert_error(loaded.run([&g, &x]), ErrorKind::Type, "input \"x\" is f32[3, 5]");
    let small = Device::new(Spec::mk2().with_tiles(4)?);
    assert_error(reloaded(&program, Loader::new().device(&small)), ErrorKind::Tiles, "no tile 5");
    Ok(())
}

#[test]
fn a_version_1_file_runs() -> Result<()> {
    let program = Loaded::load(committed("nodes-v1.tilery"))?;
    assert_eq!(program.device().spec(), device().spec());
    assert_eq!(program.output_names(), ["sums", "joined", "turned", "copies", "half"]);
    assert_eq!(read(program.run(sampler_inputs())?), sampler_outputs());
    Ok(())
}

/// `fused-v2.tilery` was saved from this. It has a fused vertex, and the check of exponents.
fn fused(device: &Device, a: &HostArray) -> Result<Vec<GlobalArray>> {
    let a = shard(device, &a.array(), None)?;
    Ok(vec![a.affine(3, 1)?.remainder(5)?.power(&a)?])
}

#[test]
fn a_version_2_file_runs() -> Result<()> {
    let fresh = device().compile(fused, array![0, 0, 0])?;
    for program in [fresh, Loaded::load(committed("fused-v2.tilery"))?] {
        assert!(program.lowered().contains("map fused"));
        assert_eq!(read(program.run(array![1, 2, 4])?), [[4, 4, 81].into_tensor()?]);
        assert_error(program.run(array![1, -2, 4]), ErrorKind::Argument, "no negative powers");
    }
    Ok(())
}

/// `vertices-v1.tilery` was saved from this.
fn own_vertices(device: &Device, a: &HostArray) -> Result<Vec<GlobalArray>> {
    let a = shard(device, &a.array(), None)?;
    let largest = Scatter::new(ScatterReduction::Max).axis(0).axis_size(2);
    Ok(vec![scatter_reduce(&a, [1, 1], &largest)?, linalg::qr(&a)?.1, linalg::eigh(&a)?.0])
}

#[test]
fn tilerys_vertices_in_a_version_1_file_keep_their_meaning() -> Result<()> {
    let a = array![[3f64, 4.], [4., -3.]];
    let fresh = device().compile(own_vertices, &a)?;
    for program in [fresh, Loaded::load(committed("vertices-v1.tilery"))?] {
        let expected = [&[0., 0., 4., 4.][..], &[-5., 0., 0., -5.], &[-5., 5.]];
        for (actual, expected) in read(program.run(&a)?).iter().zip(expected) {
            let near = |(a, b): (&f64, &f64)| (a - b).abs() < 1e-12;
            assert!(actual.as_slice()?.iter().zip(expected).all(near), "{actual}");
        }
    }
    Ok(())
}

#[test]
fn scatter_loads_by_itself() -> Result<()> {
    use ScatterReduction::*;
    let device = device();
    let data = Array::from_shape_fn((40, 3), |(i, j)| (i * 7 + j) as i32 % 3 + 1);
    let index = Array::from_shape_fn(40, |i| i as i32 % 4);
    let dtypes = [DType::F32, DType::F64, DType::F16, DType::I32, DType::U64];
    for (reduction, dtype) in
        [Sum, Mean, Mul, Max, Min, None].into_iter().flat_map(|it| dtypes.map(|dtype| (it, dtype)))
    {
        let function = |_: &Device, [src, index]: &[HostArray; 2]| {
            let src = src.array().astype(dtype)?;
            let options = Scatter::new(reduction).axis(0).initial(&src.slice(s![..5, ..])?);
            let mut outputs = vec![scatter_reduce(&src, &index.array(), &options)?];
            if dtype.is_float() {
                let (d_src, d_initial) =
                    scatter_reduce_backward(&outputs[0], &src, &index.array(), &options)?;
                outputs.extend(d_initial.into_iter().chain([d_src]));
            }
            Ok(outputs)
        };
        let arguments = [(&data).into_tensor()?, (&index).into_tensor()?];
        assert_survives(&device.compile(function, arguments.clone())?, arguments);
    }
    Ok(())
}

#[test]
fn linear_algebra_loads_by_itself() -> Result<()> {
    let a = Array::from_shape_fn((5, 5), |(i, j)| ((i * j) % 7 + i + j) as f32);
    for dtype in [DType::F32, DType::F64] {
        let function = |_: &Device, a: &HostArray| {
            let a = a.array().astype(dtype)?;
            let pairs = [linalg::qr(&a)?, linalg::hessenberg(&a)?, linalg::eigh(&a)?];
            Ok(pairs.into_iter().flat_map(<[_; 2]>::from).collect())
        };
        assert_survives(&device().compile(function, &a)?, &a);
    }
    Ok(())
}

#[test]
fn a_users_vertex_is_supplied_by_name() -> Result<()> {
    let scale =
        |by: i32| vertex("scale", move |x: &[i32], y: &mut [i32]| y[0] = x[0] * by).param("by", by);
    let function = |device: &Device, x: &TileShardedArray| {
        device.tile_map(scale(5), device.tile_map(scale(2), x)?)
    };
    let program = device().compile(function, Placeholder::sharded(DType::I32, [2], [0, 1])?)?;
    assert_error(reloaded(&program, Loader::new()), ErrorKind::Argument, "vertex `scale` by=2");
    assert_error(reloaded(&program, Loader::new().vertex(scale(2))), ErrorKind::Argument, "by=5");
    let other = vertex("scale", |_: &[i32], _: &mut [f32]| {}).param("by", 2);
    assert_error(reloaded(&program, Loader::new().vertex(other)), ErrorKind::Argument, "it made");

    let by_params = Loader::new().vertex_with("scale", move |params| match params["by"] {
        Param::Number(by) => Ok(scale(by.to_f64() as i32)),
        _ => Err(Error::vertex("it has no factor")),
    });
    for loader in [Loader::new().vertex(scale(5)).vertex(scale(2)), by_params] {
        assert_eq!(read(reloaded(&program, loader)?.run(array![1, 3])?), [[10, 30].into_tensor()?]);
    }
    Ok(())
}

#[test]
fn names_are_checked_and_a_failed_save_leaves_nothing() -> Result<()> {
    let program = device().compile(|_, x: &[HostArray; 2]| Ok(x.clone()), sampler_inputs())?;
    assert_eq!(program.output_names(), ["output0", "output1"]);
    assert_error(program.clone().with_names(["a"], ["b", "c"]), ErrorKind::Argument, "1 names");
    assert_error(program.clone().with_names(["a", "b"], ["c", "c"]), ErrorKind::Argument, "\"c\"");
    let folder = tempfile::tempdir().unwrap();
    assert_error(program.save(folder.path().join("no/p.tilery")), ErrorKind::File, "p.tilery");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    Ok(())
}
