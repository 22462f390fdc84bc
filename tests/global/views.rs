//! Layouts, lazy views and conversions, against `ndarray`.

use proptest::prelude::*;
use tilery::ndarray::{Slice, SliceInfoElem, concatenate};
use tilery::prelude::*;

use crate::placing::{Start, gives, mixed, shapes, starts};
use crate::ways::{assert_error, counting, device, run, seeded};

/// A view, made to suit whatever shape it meets.
#[derive(Clone, Debug)]
enum View {
    Slice {
        axis: usize,
        start: usize,
        step: isize,
    },
    Index {
        axis: usize,
        at: usize,
    },
    Swap(usize, usize),
    /// The size's prime factors are dealt to axes by these numbers.
    Reshape(Vec<usize>),
    Repeat(usize),
}

fn views() -> impl Strategy<Value = Vec<View>> {
    let steps = prop::sample::select(vec![1, 2, 3, -1, -2]);
    let view = prop_oneof![
        3 => (0..4usize, 0..3usize, steps)
            .prop_map(|(axis, start, step)| View::Slice { axis, start, step }),
        1 => (0..4usize, 0..9usize).prop_map(|(axis, at)| View::Index { axis, at }),
        3 => (0..4usize, 0..4usize).prop_map(|(a, b)| View::Swap(a, b)),
        4 => prop::collection::vec(0..3usize, 1..5).prop_map(View::Reshape),
        1 => (1..4usize).prop_map(View::Repeat),
    ];
    prop::collection::vec(view, 0..8)
}

impl View {
    fn keys(&self, shape: &[usize]) -> Option<Vec<SliceInfoElem>> {
        let mut keys = vec![SliceInfoElem::from(..); shape.len()];
        match *self {
            _ if shape.is_empty() => return None,
            Self::Slice { axis, start, step } => {
                let start = start.min(shape[axis % shape.len()] / 2) as isize;
                keys[axis % shape.len()] = Slice::new(start, None, step).into();
            }
            Self::Index { axis, at } => {
                keys[axis % shape.len()] = at.checked_rem(shape[axis % shape.len()])?.into();
            }
            _ => return None,
        }
        Some(keys)
    }

    /// Applies the view with `ndarray`, and with Tilery if there is an array for that.
    fn apply(
        &self,
        x: ArrayD<i32>,
        array: Option<GlobalArray>,
    ) -> (ArrayD<i32>, Option<GlobalArray>) {
        let (rank, with) = (x.ndim(), |it: &dyn Fn(&GlobalArray) -> Result<GlobalArray>| {
            array.as_ref().map(|array| it(array).unwrap())
        });
        match self {
            &Self::Swap(a, b) if rank > 0 => {
                let mut order: Vec<_> = (0..rank).collect();
                order.swap(a % rank, b % rank);
                let axes: Vec<_> = order.iter().map(|&axis| axis as isize).collect();
                (x.permuted_axes(order), with(&|it| it.transpose(&axes[..])))
            }
            Self::Reshape(deal) if !x.is_empty() => {
                let (mut shape, mut left) = (vec![1; 3], x.len());
                for &axis in deal.iter().cycle() {
                    let Some(prime) = (2..=left).find(|prime| left % prime == 0) else { break };
                    (shape[axis], left) = (shape[axis] * prime, left / prime);
                }
                (x.to_shape(&shape[..]).unwrap().to_owned(), with(&|it| it.reshape(&shape)))
            }
            &Self::Repeat(count) => {
                let shape = [&[count], x.shape()].concat();
                (x.broadcast(&shape[..]).unwrap().to_owned(), with(&|it| it.broadcast_to(&shape)))
            }
            _ => match self.keys(x.shape()) {
                Some(keys) => (x.slice(&keys[..]).to_owned(), with(&|it| it.slice(&keys))),
                None => (x, array),
            },
        }
    }
}

fn view_all(
    views: &[View],
    x: &ArrayD<i32>,
    array: Option<GlobalArray>,
) -> (ArrayD<i32>, Option<GlobalArray>) {
    views.iter().fold((x.clone(), array), |(x, array), view| view.apply(x, array))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn chains_of_views_are_read_and_moved(
        shape in shapes(0..4),
        from in starts(),
        views in views(),
        to in starts(),
    ) {
        let data = counting(&shape);
        let expected = view_all(&views, &data, None).0;
        gives(&expected, |device| {
            let viewed = view_all(&views, &data, Some(from.place(device, &data)?)).1.unwrap();
            match to {
                Start::Host => Ok(viewed),
                _ => shard(device, &viewed, to.layout(viewed.ndim()).as_ref()),
            }
        });
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn shards_are_the_zero_padded_blocks(shape in shapes(0..4), start in starts()) {
        let Some(layout) = start.layout(shape.len()) else { return Ok(()) };
        let (data, mesh, block) = (counting(&shape) + 1, layout.mesh(), layout.block_shape(&shape));
        let expected = Array::from_shape_fn([&[mesh.tiles().len()], &block[..]].concat(), |at| {
            let place = |name: &str| {
                let axis = mesh.axis_names().iter().position(|it| it == name).unwrap();
                let size = mesh.shape()[axis];
                (size, at[0] / mesh.shape()[axis + 1..].iter().product::<usize>() % size)
            };
            let index = layout.spec().into_iter().enumerate().map(|(axis, names)| {
                let part =
                    names.into_iter().map(place).fold(0, |part, (size, at)| part * size + at);
                part * block[axis] + at[axis + 1]
            });
            data.get(&index.collect::<Vec<_>>()[..]).copied().unwrap_or(0)
        });
        // Adding 1 leaves ones in the padding, which must not show.
        let shards = |device: &Device| (start.place(device, &counting(&shape))? + 1)?.shards();
        gives(&expected, |device| Ok(shards(device)?.array()));
        gives(&data, |device| GlobalArray::from_shards(&shards(device)?, &layout, &shape));
    }

    #[test]
    fn views_are_put_on_tiles(
        shape in shapes(1..4),
        from in starts(),
        views in views(),
        rows in prop::collection::vec(0..9usize, 0..6),
    ) {
        let data = counting(&shape);
        let seen = view_all(&views, &data, None).0;
        let viewed = |device: &Device| {
            Ok::<_, Error>(view_all(&views, &data, Some(from.place(device, &data)?)).1.unwrap())
        };
        let twice = seen.broadcast([&[2], seen.shape()].concat()).unwrap();
        gives(twice, |device| Ok(device.tile_put_replicated(&viewed(device)?, [7, 3])?.array()));
        let Some(&count @ 1..) = seen.shape().first() else { return Ok(()) };
        let tiles = |count: usize| (0..count).map(|row| row * 7 % 30);
        gives(&seen, |device| Ok(device.tile_put_sharded(&viewed(device)?, tiles(count))?.array()));
        let rows: Vec<_> = rows.iter().map(|row| row % count).collect();
        gives(seen.select(Axis(0), &rows), |device| {
            Ok(device.tile_gather(&viewed(device)?, &rows, tiles(rows.len()))?.array())
        });
        gives(seen.select(Axis(0), &[count - 1]), |device| {
            Ok(device
                .tile_gather(&viewed(device)?, &device.loop_index(count as i32 - 1)?, [4])?
                .array())
        });
    }

    #[test]
    fn arrays_are_joined_and_padded(
        shape in shapes(1..4),
        starts in [starts(), starts()],
        axis in 0..3usize,
        len in 0..6usize,
    ) {
        let axis = axis % shape.len();
        let mut other = shape.clone();
        other[axis] = len;
        let (a, b) = (counting(&shape), mixed(&other));
        gives(concatenate(Axis(axis), &[a.view(), b.view(), a.view()]).unwrap(), |device| {
            let (a, b) = (starts[0].place(device, &a)?, starts[1].place(device, &b)?);
            GlobalArray::concatenate([&a, &b, &a], axis as isize)
        });

        let widths: Vec<_> = (0..shape.len()).map(|it| ((len + it) % 3, len * it % 4)).collect();
        let grown: Vec<_> =
            shape.iter().zip(&widths).map(|(len, (low, high))| low + len + high).collect();
        let mut padded = Array::from_elem(grown, -5);
        padded
            .slice_each_axis_mut(|it| {
                let low = widths[it.axis.index()].0;
                (low..low + shape[it.axis.index()]).into()
            })
            .assign(&a);
        gives(padded, |device| starts[0].place(device, &a)?.pad(&widths, -5));
    }

    #[test]
    fn diagonals_are_taken_and_made(
        rows in 0..7usize,
        columns in 0..7usize,
        k in -4..5isize,
        start in starts(),
    ) {
        let on_diagonal = |row: usize, column: usize| column as isize - row as isize == k;
        let matrix = counting(&[rows, columns]);
        let diagonal = matrix.indexed_iter().filter(|(at, _)| on_diagonal(at[0], at[1]));
        gives(diagonal.map(|(_, &it)| it).collect::<Vec<_>>(), |device| {
            start.place(device, &matrix)?.diag(k)
        });

        let (vector, side) = (mixed(&[rows]), rows + k.unsigned_abs());
        let square = Array::from_shape_fn((side, side), |(i, j)| {
            if on_diagonal(i, j) { vector[i.min(j)] } else { 0 }
        });
        gives(square, |device| start.place(device, &vector)?.diag(k));
    }
}

#[test]
fn padding_is_never_visible() {
    let on = |tiles: usize| Layout::new(&Mesh::new(0..tiles, [("x", tiles)])?, [Some("x")]);
    gives(3.0, |device| shard(device, [1, 2, 3, 4, 5], &on(2)?)?.mean(..));
    gives([7, 8], |device| shard(device, [7, 8], &on(4)?));
    gives(-7, |device| shard(device, [-7, -8], &on(4)?)?.max(..));
}

#[test]
fn putting_a_view_is_one_exchange_between_its_two_ends() {
    let x = |device: &Device| device.tile_constant_sharded(counting(&[3, 2]), [4, 5, 6]);
    let row = run(|device| device.tile_put_replicated(&x(device)?.array().slice(s![0])?, [8, 9]));
    row.is(array![[0, 1], [0, 1]]).has(Profile::supersteps, 1).has(Profile::exchange_bytes, 16);
    let columns = run(|device| device.tile_put_sharded(&x(device)?.array().t(), [8, 9]));
    columns
        .is(array![[0, 2, 4], [1, 3, 5]])
        .has(Profile::supersteps, 1)
        .has(Profile::exchange_bytes, 24);
    for (profile, ends) in [(row.eager, &[4, 8, 9][..]), (columns.eager, &[4, 5, 6, 8, 9])] {
        let busy = profile.tile_cycles().iter().enumerate().filter(|(_, cycles)| **cycles > 0);
        assert_eq!(busy.map(|(tile, _)| tile).collect::<Vec<_>>(), ends);
    }
}

#[test]
fn a_reshape_that_keeps_the_blocks_is_free() {
    let reshaped = run(|device| {
        let x = device.tile_constant_sharded(counting(&[4, 6]), 0..4)?;
        x.array().reshape([8, 3])?.shards()
    });
    reshaped.is(counting(&[4, 2, 3])).has(Profile::cycles, 0);
}

#[test]
fn mistakes_are_typed_errors_that_name_the_call() {
    let (device, mesh) = (device(), Mesh::new(0..4, [("x", 4)]).unwrap());
    let x = shard(&device, counting(&[2, 3]), None).unwrap();
    let layout = Layout::new(&mesh, [Some("x"), None, None]).unwrap();
    for (result, kind, phrase) in [
        (x.reshape([4, -1]), ErrorKind::Shape, "reshape: an array of shape (2, 3)"),
        (x.slice(s![2]), ErrorKind::Index, "slice: index 2"),
        (x.slice(s![0, 0, 0]), ErrorKind::Index, "too many"),
        (x.transpose([0, 0]), ErrorKind::Shape, "twice"),
        (x.broadcast_to([3]), ErrorKind::Shape, "can't be broadcast"),
        (x.broadcast_to([usize::MAX, 2, 3]), ErrorKind::Limit, "too large"),
        (x.reshard(&layout), ErrorKind::Shape, "reshard: the spec has 3 entries"),
        (x.pad([(1, usize::MAX), (0, 0)], 0), ErrorKind::Limit, "pad: "),
        (x.sum(2), ErrorKind::Shape, "sum: an array of shape (2, 3) has no axis 2"),
        (&x + x.t(), ErrorKind::Shape, "add: the shapes (2, 3) and (3, 2)"),
        (&x + 0.5, ErrorKind::Type, "doesn't fit i32"),
        (x.matmul(&x), ErrorKind::Shape, "matmul: shapes (2, 3) and (2, 3)"),
        (x.take([3], 1), ErrorKind::Index, "take: "),
        (einsum("ij,jk", [&x, &x]), ErrorKind::Shape, "einsum: axis 0 of operand 1"),
        (einsum("i?", [&x]), ErrorKind::Argument, "'?'"),
        (shard(&crate::ways::device(), &x, None), ErrorKind::Device, "another device"),
    ] {
        let error = result.unwrap_err();
        assert_error(&error, kind, &[phrase]);
        assert_eq!(error.source_line().unwrap().file(), file!());
    }
    assert_eq!(Layout::new(&mesh, [["x"], ["x"]]).unwrap_err().kind(), ErrorKind::Argument);
}
