//! Each collective against a naive loop, on random meshes over several chips.

use proptest::prelude::*;
use tilery::collectives::*;
use tilery::prelude::*;

use crate::ways::{counting, device, fails, run_on, seeded};

const ALGORITHMS: [Algorithm; 4] =
    [Algorithm::Ring, Algorithm::Tree, Algorithm::ScatterGather, Algorithm::RowColumn];

/// A mesh of two axes on three chips, and the axes that a collective joins.
#[derive(Clone, Debug)]
struct Case {
    sizes: [usize; 2],
    tiles: Vec<usize>,
    axes: Vec<usize>,
}

fn cases() -> impl Strategy<Value = Case> {
    let axes = prop::sample::select(vec![vec![0], vec![1], vec![0, 1], vec![1, 0]]);
    (1..4usize, 1..6usize, axes).prop_flat_map(|(rows, columns, axes)| {
        let count = rows * columns;
        let tiles = prop_oneof![
            Just((0..count).collect()),
            prop::collection::vec(0..18usize, count),
            prop::collection::vec(0..6usize, count),
        ];
        tiles.prop_map(move |tiles| Case { sizes: [rows, columns], tiles, axes: axes.clone() })
    })
}

fn reductions() -> impl Strategy<Value = Reduction> {
    prop::sample::select(vec![Reduction::Sum, Reduction::Prod, Reduction::Min, Reduction::Max])
}

fn shapes() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(0..6usize, 0..3)
}

fn combine<'a>(op: Reduction, shape: &[usize], all: &[ArrayViewD<'a, i32>]) -> ArrayD<i32> {
    let (identity, merge): (i32, fn(i32, i32) -> i32) = match op {
        Reduction::Sum => (0, i32::wrapping_add),
        Reduction::Prod => (1, i32::wrapping_mul),
        Reduction::Min => (i32::MAX, i32::min),
        _ => (i32::MIN, i32::max),
    };
    Array::from_shape_fn(shape, |at| all.iter().map(|shard| shard[&at]).fold(identity, merge))
}

fn stack(shards: &[ArrayViewD<i32>]) -> ArrayD<i32> {
    tilery::ndarray::stack(Axis(0), shards).unwrap()
}

impl Case {
    fn along(&self) -> Along {
        let mesh = Mesh::new(&self.tiles, [("x", self.sizes[0]), ("y", self.sizes[1])]).unwrap();
        mesh.along(self.axes.iter().map(|&axis| ["x", "y"][axis]))
    }

    /// The shards in the group of `shard`, in order.
    fn group(&self, shard: usize) -> Vec<usize> {
        let place = |shard: usize| [shard / self.sizes[1], shard % self.sizes[1]];
        let together = |other: &usize| {
            (0..2)
                .all(|axis| self.axes.contains(&axis) || place(*other)[axis] == place(shard)[axis])
        };
        let mut group: Vec<_> = (0..self.tiles.len()).filter(together).collect();
        group.sort_by_key(|&other| place(other)[self.axes[0]]);
        group
    }

    fn size(&self) -> usize {
        self.group(0).len()
    }

    /// Odd numbers in no order, so that no product is 0 and no extreme is at an end.
    fn data(&self, shape: &[usize]) -> ArrayD<i32> {
        counting(&[&[self.tiles.len()], shape].concat()).mapv(|n| (n * 7919 % 1009 - 500) | 1)
    }

    fn run(
        &self,
        data: &ArrayD<i32>,
        collective: impl Fn(&TileShardedArray, Along) -> Result<TileShardedArray>,
    ) -> crate::ways::Outcome {
        let spec = Spec::mk2().with_tiles(6).and_then(|spec| spec.with_chips(3)).unwrap();
        run_on(spec, |device| {
            collective(&device.tile_put_sharded(data, &self.tiles)?, self.along())
        })
    }

    /// `expected` is given a shard's position in its group, and the group's shards.
    fn check(
        &self,
        shape: &[usize],
        collective: impl Fn(&TileShardedArray, Along) -> Result<TileShardedArray>,
        expected: impl Fn(usize, &[ArrayViewD<i32>]) -> ArrayD<i32>,
    ) {
        let data = self.data(shape);
        let shards = (0..self.tiles.len()).map(|shard| {
            let group = self.group(shard);
            let views: Vec<_> = group.iter().map(|&it| data.index_axis(Axis(0), it)).collect();
            expected(group.iter().position(|&it| it == shard).unwrap(), &views)
        });
        let shards: Vec<_> = shards.collect();
        let views: Vec<_> = shards.iter().map(|shard| shard.view()).collect();
        self.run(&data, collective).is(stack(&views)).on(&self.tiles);
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn all_reduce_by_every_algorithm(case in cases(), shape in shapes(), op in reductions()) {
        let expected = |_, all: &[ArrayViewD<i32>]| combine(op, &shape, all);
        case.check(&shape, |x, along| all_reduce(x, op, along), expected);
        for algorithm in ALGORITHMS {
            case.check(&shape, |x, along| all_reduce_with(x, op, along, algorithm), expected);
        }
    }

    #[test]
    fn reduce_ends_on_the_root(
        case in cases(),
        len in 0..300usize,
        op in reductions(),
        root in 0..15usize,
    ) {
        let (root, data) = (root % case.size(), case.data(&[len]));
        let roots = (0..case.tiles.len()).filter(|&shard| case.group(shard)[root] == shard);
        let totals = roots.clone().map(|shard| {
            let group = case.group(shard).into_iter().map(|it| data.index_axis(Axis(0), it));
            combine(op, &[len], &group.collect::<Vec<_>>())
        });
        let totals: Vec<_> = totals.collect();
        case.run(&data, |x, along| reduce(x, op, root, along))
            .is(stack(&totals.iter().map(|it| it.view()).collect::<Vec<_>>()))
            .on(roots.map(|shard| case.tiles[shard]));
    }

    #[test]
    fn rows_are_scattered_and_swapped(case in cases(), row in shapes(), op in reductions()) {
        let shape = [&[case.size()], &row[..]].concat();
        case.check(
            &shape,
            |x, along| reduce_scatter(x, op, along),
            |me, all| combine(op, &shape, all).index_axis_move(Axis(0), me),
        );
        case.check(&shape, all_to_all, |me, all| {
            stack(&all.iter().map(|shard| shard.index_axis(Axis(0), me)).collect::<Vec<_>>())
        });
    }

    #[test]
    fn shards_move_whole(case in cases(), shape in shapes(), by in -20..20isize) {
        let n = case.size();
        let root = by.unsigned_abs() % n;
        case.check(&shape, all_gather, |_, all| stack(all));
        case.check(
            &shape,
            |x, along| shift(x, by, along),
            |me, all| all[(me as isize - by).rem_euclid(n as isize) as usize].to_owned(),
        );
        case.check(&shape, |x, along| broadcast(x, root, along), |_, all| all[root].to_owned());
        let last_of_a_loop = |x: &TileShardedArray, along: Along| {
            x.device().fori_loop(0, root + 1, |i, _| broadcast(x, &i, along.clone()), x.clone())
        };
        case.check(&shape, last_of_a_loop, |_, all| all[root].to_owned());
    }

    #[test]
    fn scans_run_along_the_group(case in cases(), shape in shapes(), op in reductions()) {
        case.check(
            &shape,
            |x, along| scan(x, op, along),
            |me, all| combine(op, &shape, &all[..=me]),
        );
        case.check(
            &shape,
            |x, along| exclusive_scan(x, op, along),
            |me, all| combine(op, &shape, &all[..me]),
        );
    }

    #[test]
    fn a_halo_is_a_window_on_the_whole(
        case in cases(),
        shape in prop::collection::vec(1..4usize, 2..4),
        width in 0..8usize,
        edge in prop::sample::select(vec![Edge::Wrap, Edge::Clamp, Edge::Fill((-9).into())]),
    ) {
        let parts: Vec<_> = case.axes.iter().map(|&axis| case.sizes[axis]).collect();
        case.check(
            &shape,
            |x, along| halo(x, width, edge, along),
            |me, all| {
                let mut grown = shape.clone();
                grown[..parts.len()].iter_mut().for_each(|len| *len += 2 * width);
                Array::from_shape_fn(grown, |mut at| {
                    let mut source = 0;
                    for (axis, &count) in parts.iter().enumerate() {
                        let place = me / parts[axis + 1..].iter().product::<usize>() % count;
                        let len = (count * shape[axis]) as isize;
                        let global = (place * shape[axis] + at[axis]) as isize - width as isize;
                        let global = match edge {
                            Edge::Wrap => global.rem_euclid(len),
                            Edge::Clamp => global.clamp(0, len - 1),
                            _ if (0..len).contains(&global) => global,
                            _ => return -9,
                        } as usize;
                        source = source * count + global / shape[axis];
                        at[axis] = global % shape[axis];
                    }
                    all[source][at]
                })
            },
        );
    }
}

#[test]
fn every_tile_gets_the_same_bits_of_a_float_sum() {
    let data = Array::from_shape_fn((13, 40), |(i, j)| ((i * 40 + j) as f32).sin() * 1e3);
    let exact = data.mapv(f64::from).sum_axis(Axis(0));
    for algorithm in ALGORITHMS {
        let x = device().tile_put_sharded(&data, 0..13).unwrap();
        let sums = all_reduce_with(&x, Reduction::Sum, Along::ALL, algorithm).unwrap();
        let sums = sums.to_ndarray::<f32>().unwrap();
        assert!(sums.outer_iter().all(|row| row == sums.index_axis(Axis(0), 0)));
        assert!(sums.iter().zip(&exact).all(|(&sum, exact)| (f64::from(sum) - exact).abs() < 5e-3));
    }
}

#[test]
fn mistakes_name_the_collective_and_the_line() {
    let x = |device: &Device| device.tile_put_sharded(counting(&[4, 3]), 0..4);
    let mesh = |tiles| Mesh::new(tiles, [("x", 2), ("y", 2)]).unwrap();
    fails(ErrorKind::Shape, &["all_to_all: ", "i32[3]", "(4, ...)"], |device: &Device| {
        all_to_all(&x(device)?, Along::ALL)
    });
    fails(ErrorKind::Argument, &["shift: ", "no axis \"z\""], |device: &Device| {
        shift(&x(device)?, 1, mesh(0..4).along(["z"]))
    });
    fails(ErrorKind::Tiles, &["scan: ", "[4..8]"], |device: &Device| {
        scan(&x(device)?, Reduction::Sum, &mesh(4..8))
    });
    fails(ErrorKind::Index, &["broadcast: ", "root 2"], |device: &Device| {
        broadcast(&x(device)?, 2, mesh(0..4).along(["x"]))
    });
    fails(ErrorKind::Shape, &["halo: ", "too few axes"], |device: &Device| {
        halo(&x(device)?, 1, Edge::Wrap, &mesh(0..4))
    });
    fails(ErrorKind::Limit, &["halo: "], |device: &Device| {
        halo(&x(device)?, usize::MAX, Edge::Wrap, Along::ALL)
    });
    fails(ErrorKind::Type, &["all_reduce: ", "bools"], |device: &Device| {
        all_reduce(&device.tile_put_sharded([true], [0])?, Reduction::Sum, Along::ALL)
    });
    assert_eq!(Mesh::new(0..5, [("x", 2), ("y", 2)]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(Mesh::new(0..4, [("x", 2), ("x", 2)]).unwrap_err().kind(), ErrorKind::Argument);
}

#[test]
fn a_loop_index_cannot_pick_a_root_in_the_next_group() {
    let device = device();
    let mesh = Mesh::new(0..4, [("x", 2), ("y", 2)]).unwrap();
    let x = device.tile_put_sharded([1, 2, 3, 4], mesh.tiles()).unwrap();
    for root in [-1, 2] {
        let error = broadcast(&x, &device.loop_index(root).unwrap(), mesh.along(["y"]));
        assert_eq!(error.unwrap_err().kind(), ErrorKind::Index);
    }
}
