fn spec() -> Result<Spec> {
    Spec::mk2().with_flush_denormals(false).with_tiles(5)?.with_chips(3)?.with_tile_bytes(1073741824)
}

fn program(device: &Device) -> Result<Vec<TileShardedArray>> {
    let v0 = device.tile_constant_sharded(Vec::<f32>::from([1.6875, 5.5, 5.8125, 2.4375, -5.5, 4.75, 7.125, 2.125, 0.25, 1.375, -4.1875, 2.8125, -4.375, 1.8125, -5.0625, 2.0, -4.5625, -3.1875, 4.3125, 2.1875, -0.875, -5.8125, 5.25, -2.625, -4.875, 1.5625, 7.9375, 6.125, -3.4375, -1.125]).into_tensor()?.reshape([5, 1, 3, 2])?, [3, 5, 7, 9, 11])?; // 1
    let v1 = v0.slice(s![1..4;2, 0..1, 0..3, 0..2])?.tile_reshape([1, 3, 2])?; // 2
    let v2 = device.loop_index(1)?.astype(DType::U32)?; // 3
    let v3 = device.loop_index(3)?.astype(DType::U32)?; // 4
    let v4 = device.index_map(Op::Rem, (&v2, &v3))?; // 5
    let (v14,) = device.while_loop(|(v5,)| {
        let counter = v5.clone();
        let v5 = v5.clone();
        device.index_map(Op::Lt, (counter, 1))
    }, |(v6,)| {
        let next = (&v6 + 1)?;
        let (v11, v12, v13) = device.compile(|device, (v7, v8)| {
            let v7 = v7.clone();
            let v8 = v8.clone();
            let v9 = device.tile_map(Op::Iota { dtype: DType::U32, size: 1 }.on([11, 12, 13]), ())?; // 6
            let v10 = device.tile_map(Op::BroadcastInDim { shape: vec![2, 1], broadcast_dimensions: vec![1] }, (&v9,))?; // 7
            Ok((v9.clone(), v0.clone(), v9.clone()))
        }, (Donated(&v0), Donated(&v1)))?.run((&v0, &v1))?; // 8
        Ok((next,))
    }, (v4,))?; // 9
    let v15 = v1.slice(s![1, 0..1, 0..3, 0..2])?.tile_reshape([1, 3, 2])?; // 10
    let v16 = v15.slice(s![0..0, 0..1, 0..3, 0..2])?.tile_reshape([1, 3, 2])?; // 11
    let v17 = device.tile_map(Op::ConvertElementType { new_dtype: DType::I32 }, (v1,))?; // 12
    let [v18, v19]: [TileShardedArray; 2] = device.tile_map_many(SampleVertex { fails: false, in_place: false, reads_tile: true, two_outputs: true }, (&v17,))?; // 13
    let v20 = device.tile_exchange(Exchange::onto([4, 5, 6, 7, 8, 9], [2, 20]).piece(&v16, [0..0, 0..1, 0..1], |[i0, i1, i2]| route!([0, 0, i1 * 2 + 2, i0 + i2 + 0] => [i0 + 3, i1 + 1, i2 + 13])).piece(&v15, [0..1, 0..1], |[i0, i1]| route!([i0 + i1 * -1 + 0, 0, 1, i0 + 1] => [i1 + 0, 0, i0 * 2 + 0])).piece(&v16, [0..0, 0..2, 0..1, 0..1], |[i0, i1, i2, i3]| route!([i2 + i3 + 0, 0, 2, i1 + 0] => [i0 + i3 + 0, i1 + 0, i2 + 12])).fill(0))?; // 14
    let v21 = device.loop_index(1)?; // 15
    let v22 = device.loop_index(1)?; // 16
    let () = device.fori_loop(&v21, &v22, |v23, ()| {
        let v24 = v19.slice(s![0, 0..1, 0..3, 0..2])?.tile_reshape([1, 3, 2])?; // 17
        let v25 = v17.slice(s![1, 0..1, 0..3, 0..2])?.tile_reshape([1, 3, 2])?; // 18
        Ok(())
    }, ())?; // 19
    Ok(vec![v17.clone(), v18.clone(), v20.clone()])
}
