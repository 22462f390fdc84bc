//! Indexing at the edges: of an axis, of a view and of the tiles' memory.

use tilery::global::Key;
use tilery::prelude::*;

use crate::placing::gives;
use crate::ways::{assert_error, counting, device};

fn over_four_tiles(device: &Device, data: &ArrayD<i32>) -> Result<GlobalArray> {
    shard(device, data, &Layout::new(&Mesh::new(0..4, [("x", 4)])?, [Some("x")])?)
}

fn tiny(tiles: usize) -> Result<Device> {
    Ok(Device::new(Spec::mk2().with_tiles(tiles)?.with_tile_bytes(1024)?))
}

#[test]
fn a_window_reaches_the_end_of_its_axis() {
    let data = counting(&[8, 3]);
    for (len, is_placed) in [(1, false), (2, false), (2, true), (3, true)] {
        let windows = data.axis_windows(Axis(0), len).into_iter();
        let expected = windows.fold(ArrayD::<i32>::zeros(vec![len, 3]), |total, it| total * 2 + it);
        gives(expected, |device| {
            let x = match is_placed {
                true => over_four_tiles(device, &data)?,
                false => data.clone().into_tensor()?.into_global(device)?,
            };
            let step = |i, total: GlobalArray| (total * 2)? + x.index(Key::window(&i, len))?;
            let zeros = GlobalArray::full(device, [len, 3], 0, DType::I32)?;
            device.fori_loop(0, 9 - len as i32, step, zeros)
        });
    }
}

#[test]
fn a_table_looks_through_the_views_of_its_source() {
    let (data, rows) = (counting(&[8, 6]), [3, 0, 3, 1]);
    let expected = data.slice(s![1..;2, 2..]).t().select(Axis(0), &rows);
    gives(expected, |device| {
        let view = over_four_tiles(device, &data)?.slice(s![1..;2, 2..])?.t();
        view.take(rows.map(|it| it as i32), 0)
    });
}

#[test]
fn rows_are_taken_from_a_host_array_that_the_tiles_cannot_hold() -> Result<()> {
    let (device, data, rows) = (tiny(4)?, counting(&[1000, 2]), [999, 0, 500, 499, 501]);
    let indices = shard(&device, rows.map(|it| it as i32), None)?;
    let taken = data.clone().into_tensor()?.into_global(&device)?.take(&indices, 0)?;
    assert_eq!(taken.to_array::<i32, IxDyn>()?, data.select(Axis(0), &rows));
    Ok(())
}

#[test]
fn a_scatter_that_no_batch_can_fit_is_an_error() -> Result<()> {
    let device = tiny(2)?;
    let x = counting(&[1000, 2]).into_tensor()?.into_global(&device)?;
    let error = x.at(&shard(&device, [3, 900, 3], None)?).add(1).unwrap_err();
    assert_error(&error, ErrorKind::TileMemory, &[]);
    Ok(())
}

#[test]
fn assigning_a_row_needs_no_second_array() -> Result<()> {
    let device = device();
    let mut x = over_four_tiles(&device, &counting(&[400, 10]))?;
    let ((), profile) = device.profile(|| x.assign(7, -1))?;
    assert!(profile.fullest_tile().1 < 4400, "a block has 4,000 bytes:\n{profile}");
    assert_eq!(x.to_array::<i32, Ix2>()?.slice(s![6..9, 0]), array![60, -1, 80]);
    Ok(())
}

#[test]
fn a_scatter_that_can_fit_does_so_even_where_overflow_is_allowed() -> Result<()> {
    let spec = Spec::mk2().with_tiles(2)?.with_tile_bytes(1024)?;
    let device = Device::builder(spec).allow_overflow(true).build()?;
    let rows = Array1::from_shape_fn(40, |it| it as i32 % 2);
    let scatter = |device: &Device, rows: &HostArray| {
        let ones = Array2::<i32>::ones((40, 60)).into_tensor()?.into_global(device)?;
        GlobalArray::full(device, [2, 60], 0, DType::I32)?.at(&rows.array()).add(ones)
    };
    let program = device.compile(scatter, &rows)?;
    assert_eq!(program.estimate()?.excess_bytes(), 0);
    assert_eq!(program.run(&rows)?.to_array::<i32, Ix2>()?, Array2::from_elem((2, 60), 20));
    Ok(())
}
