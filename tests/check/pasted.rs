fn spec() -> Result<Spec> {
    Spec::from_toml("
        preset = 'mk2'
        tiles = 1
        tile_bytes = 1073741824
        link_bytes_per_second = 2000000000.0
        tile_columns = 1
        tile_networks = ['yx']
        tile_link_bytes = 2
        tile_hop_cycles = 160
        chip_topology = 'switch'
    ")
}

fn program(device: &Device) -> Result<Vec<TileShardedArray>> {
    let v0 = device.tile_constant_sharded(Vec::<i32>::from([46, 42, -1, 0, 47]).into_tensor()?.reshape([5, 1, 1])?, [0, 0, 0, 0, 0])?; // 1
    let v1 = device.tile_map(Op::ConvertElementType { new_dtype: DType::U32 }, (&v0,))?; // 2
    let v2 = device.tile_constant_sharded(Vec::<u32>::from([37]).into_tensor()?.reshape([1])?, [0])?; // 3
    let v3 = device.loop_index(3)?.astype(DType::U32)?; // 4
    let v4 = device.tile_map(Op::Rem, (v2, &v3))?; // 5
    let (v12, v13, v14) = device.while_loop(|(v5, v6, v7)| {
        let counter = v5.clone();
        let v5 = v5.clone();
        let v6 = v6.clone();
        let v7 = v7.clone();
        device.tile_map(Op::Lt, (counter, 2))
    }, |(v8, v9, v10)| {
        let next = (&v8 + 1)?;
        let v11 = device.tile_map(SampleVertex { fails: false, in_place: false, reads_tile: false, two_outputs: false }, (v9,))?; // 6
        Ok((next, v11.clone(), v10.clone()))
    }, (v4.clone(), v0, v4.clone()))?; // 7
    let (v20, v21, v22) = device.compile(|device, (v15, v16, v17)| {
        let v15 = v15.clone();
        let v16 = v16.clone();
        let v17 = v17.clone();
        let v18 = device.tile_exchange(Exchange::onto([0, 0, 0, 0, 0], [3, 1, 1]).piece(&v17, [0..1, 0..1], |[i0, i1]| route!([i0 + i1 + 0] => [1, i0 + 0, i1 * 2 + 0, 0])).piece(&v17, [0..2, 0..1, 0..1, 0..1], |[i0, i1, i2, i3]| route!([i1 * -1 + i3 * 2 + 0] => [i3 + 2, i0 * 2 + 0, i1 * 2 + 0, i2 + 0])).fill(0))?; // 8
        let v19 = TileShardedArray::concatenate([&v17, &v4, &v17])?; // 9
        Ok((v18.clone(), v1.clone(), v18.clone()))
    }, (&v13, &v14, &v12))?.run((v13, v14, v12))?; // 10
    Ok(vec![v20.clone(), v21.clone()])
}
