use tilery::{Padding, global::*, ndarray::Slice, nn, prelude::*};

fn spec() -> Result<Spec> {
    Spec::from_toml("
        preset = 'mk2'
        tiles = 12
        tile_bytes = 1500
    ")
}

fn arguments(device: &Device) -> Result<Vec<GlobalArray>> {
    let v0 = Vec::<i8>::from([-4]).into_tensor()?.reshape([])?.into_global(device)?; // i8[]
    let v1 = shard(device, &v0, None)?; // i8[]
    let v2 = Vec::<f32>::from([2.0, 3.0, -3.0, -4.0, -4.0, 4.0, -4.0, -3.0, -1.0, 4.0, 0.0, 4.0, -3.0, 4.0, 3.0, 2.0, 1.0, 3.0, 2.0, -1.0, -1.0, -4.0, -1.0, -4.0, 4.0, 3.0, 1.0, 0.0, -3.0, 3.0, -1.0, -4.0, 0.0, -1.0, 3.0, -1.0, 1.0, -2.0, -1.0, 4.0, -3.0, -1.0, -2.0, 3.0, 4.0, 0.0, -4.0, -4.0, -3.0, 0.0, -1.0, -1.0, -2.0, -1.0, -4.0, -2.0, -1.0, -2.0, -4.0, 2.0, -4.0, 4.0, -4.0, 1.0, 3.0, 0.0, 4.0, 4.0, -3.0, 4.0, 4.0, -1.0, 4.0, -4.0, -4.0, 4.0, -1.0, -2.0, 3.0, 2.0, 1.0, 1.0, -3.0, 1.0, 3.0, 4.0, -3.0, 1.0, -3.0, 1.0, 4.0, -3.0, 4.0, 0.0, 2.0, -2.0, -1.0, -4.0, -1.0, -4.0, -1.0, 4.0, 4.0, -1.0, 0.0, -2.0, -3.0, -3.0, 2.0, -2.0, -3.0, -4.0, -4.0, -3.0, 0.0, -1.0, 1.0, 0.0, -4.0, 4.0, 1.0, 2.0, -4.0, -1.0, -4.0]).into_tensor()?.reshape([5, 5, 5])?.into_global(device)?; // f32[5, 5, 5]
    let v3 = shard(device, &v2, &Layout::new(&Mesh::new([3, 11, 1, 10], [("x", 4)])?, [vec![], vec![], vec!["x"]])?)?; // f32[5, 5, 5]
    let v4 = v3.reshape([1, 125])?; // f32[1, 125]
    Ok(vec![v1.clone(), v3.clone(), v4.clone()])
}

fn program(device: &Device, arguments: &[GlobalArray]) -> Result<Vec<GlobalArray>> {
    let v1 = arguments[0].clone();
    let v3 = arguments[1].clone();
    let v4 = arguments[2].clone();
    let v5 = v4.reshape([125])?; // f32[125]
    let v6 = v5.slice(s![58..61])?; // f32[3]
    let v7 = v6.astype(DType::I64)?; // i64[3]
    let v8 = v7.remainder(1)?; // i64[3]
    let v9 = v8.broadcast_to([3])?; // i64[3]
    let ([v16, v17], [v18]) = Scan::over([v4.clone()]).run(device, [v9.clone(), v9.clone()], |[v11, v12], [v10]| {
        let v13 = v11.pad([(0, 1)], 2)?; // i64[4]
        let v14 = v13.slice(s![0..3])?; // i64[3]
        let v15 = GlobalArray::map(Op::Add, (&v11, &v14))?; // i64[3]
        Ok(([v15.clone(), v15.clone()], [v9.clone()]))
    })?; // i64[3], i64[3], i64[1, 3]
    let v19 = v18.reshape([3])?; // i64[3]
    let v20 = v19.repeat(12, 0)?; // i64[36]
    let v21 = v20.reshape([3, 3, 4])?; // i64[3, 3, 4]
    let v22 = einsum("a,aab->ab", [&v17, &v21])?; // i64[3, 4]
    let [v35] = device.fori_loop(1, 4, |i, carry| {
        let v23 = GlobalArray::map(Op::Add, (i.clone(), 0))?;
        let [v24] = carry.clone();
        let v25 = Vec::<f32>::from([-1.0, 4.0, -3.0, 3.0, 2.0, -1.0, -1.0, -3.0, -2.0, 0.0, -3.0, 1.0, 0.0, -1.0, -1.0]).into_tensor()?.reshape([1, 5, 3])?.into_global(device)?; // f32[1, 5, 3]
        let v26 = nn::conv(&v3, &v25, &nn::Sliding::new().stride([1]).dilation([1]).padding(Padding::SameLower), 1)?; // f32[5, 1, 5]
        let v27 = v7.transpose([-1])?; // i64[3]
        let v28 = GlobalArray::map(Op::BitwiseXor, (0, &v16))?; // i64[3]
        let v29 = GlobalArray::map(Op::Sub, (&v23, &v28))?; // i64[3]
        let v30 = v29.astype(DType::I8)?; // i8[3]
        let v31 = v29.multiply(&v30)?; // i64[3]
        let v32 = GlobalArray::map(Op::Sub, (&v23, &v31))?; // i64[3]
        let v33 = v32.repeat(4, 0)?; // i64[12]
        let v34 = v33.reshape([3, 4])?; // i64[3, 4]
        Ok([v34.clone()])
    }, [v22.clone()])?; // i64[3, 4]
    let v36 = v1.astype(DType::I32)?; // i32[]
    let v37 = v36.remainder(3)?; // i32[]
    let v38 = Vec::<i64>::from([-3, 1, -3]).into_tensor()?.reshape([3])?.into_global(device)?; // i64[3]
    let v39 = shard(device, &v38, &Layout::replicated(&Mesh::new([3, 11, 1, 10], [("x", 4)])?))?; // i64[3]
    let v40 = v35.at(vec![Key::Ellipsis, Key::from(&v37), Key::from(Slice::new(1, None, 1))]).multiply(&v39)?; // i64[3, 4]
    let v41 = v35.dynamic_slice((6, &v36), [1, 3])?; // i64[1, 3]
    let v42 = GlobalArray::arange(device, 1, DType::I64)?; // i64[1]
    let v43 = shard(device, &v42, &Layout::new(&Mesh::new([3, 11, 1, 10], [("x", 4)])?, [vec!["x"]])?)?; // i64[1]
    let v44 = v40.at(vec![Key::Ellipsis, Key::from(3)]).max(&v43)?; // i64[3, 4]
    Ok(vec![v1.clone(), v20.clone(), v22.clone(), v41.clone(), v42.clone(), v44.clone()])
}
