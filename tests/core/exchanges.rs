//! The general exchange.

use std::collections::HashSet;

use proptest::prelude::*;
use tilery::prelude::*;

use crate::ways::{counting, device, fails, run, seeded};

#[test]
fn a_2d_halo_with_corners_and_fill() {
    let (down, across, h, w) = (3, 4, 2, 3);
    let grid = counting(&[down * h, across * w]).into_dimensionality::<Ix2>().unwrap();
    let mut padded = Array2::from_elem((down * h + 2, across * w + 2), -1);
    padded.slice_mut(s![1..=down * h, 1..=across * w]).assign(&grid);
    let expected = Array3::from_shape_fn((12, h + 2, w + 2), |(t, i, j)| {
        padded[[t / across * h + i, t % across * w + j]]
    });

    // For the neighbour before, the block itself and the one after: the blocks that have such a
    // neighbour, how far away it is, the cells to take from it, and where they go.
    let sides = |blocks: usize, len: usize| {
        [
            (1..blocks, -1, len - 1..len, 1 - len as isize),
            (0..blocks, 0, 0..len, 1),
            (0..blocks - 1, 1, 0..1, len as isize + 1),
        ]
    };
    let outcome = run(|device| {
        let blocks = Exchange::onto(0..12, [h, w]).piece(
            &grid,
            [0..down, 0..across, 0..h, 0..w],
            |[r, c, i, j]| route!([r * h + i, c * w + j] => [r * across + c, i, j]),
        );
        let blocks = device.tile_exchange(blocks)?;
        let mut halo = Exchange::onto(0..12, [h + 2, w + 2]).fill(-1);
        for (rows, dr, lines, di) in sides(down, h) {
            for (columns, dc, cells, dj) in sides(across, w) {
                halo = halo.piece(&blocks, [rows.clone(), columns, lines.clone(), cells], |[r, c, i, j]| {
                    route!([(r + dr) * across + c + dc, i, j] => [r * across + c, i + di, j + dj])
                });
            }
        }
        device.tile_exchange(halo)
    });
    let foreign = expected.iter().filter(|&&value| value >= 0).count() - grid.len();
    outcome.is(expected).has(Profile::exchange_bytes, 4 * foreign as u64);
}

#[test]
fn an_all_to_all_along_one_axis_of_a_grid() {
    let (rows, n, m) = (3, 4, 5);
    let expected = counting(&[rows, n, n, m]).permuted_axes(vec![0, 2, 1, 3]);
    let outcome = run(|device| {
        let x = device.tile_constant_sharded(counting(&[rows * n, n, m]), 0..12)?;
        let swap = Exchange::onto(x.tiles(), [n, m]).piece(
            &x,
            [0..rows, 0..n, 0..n],
            |[r, i, j]| route!([r * n + j, i] => [r * n + i, j]),
        );
        device.tile_exchange(swap)
    });
    outcome
        .is(expected.to_shape((rows * n, n, m)).unwrap())
        .has(Profile::exchange_bytes, (rows * n * (n - 1) * m * 4) as u64);
}

#[test]
fn a_transpose_of_a_matrix_in_row_blocks() {
    let expected = counting(&[6, 8]).reversed_axes();
    run(|device| {
        let x = device.tile_put_sharded(counting(&[3, 2, 8]), [9, 2, 4])?;
        let transpose = Exchange::onto(0..4, [2, 6]).piece(
            &x,
            [0..3, 0..2, 0..4, 0..2],
            |[s, i, t, j]| route!([s, i, t * 2 + j] => [t, j, s * 2 + i]),
        );
        device.tile_exchange(transpose)
    })
    .is(expected.to_shape((4, 2, 6)).unwrap());
}

#[test]
fn a_reshard_between_uneven_blocks() {
    let (len, old, new) = (13usize, 5, 3);
    run(|device| {
        let x = device.tile_put_sharded(counting(&[3, old]), 0..3)?;
        let mut reshard = Exchange::onto(2..7, [new]).fill(-1);
        let mut at = 0;
        while at < len {
            let run = (old - at % old).min(new - at % new).min(len - at);
            reshard = reshard.piece(
                &x,
                0..run,
                |[k]| route!([at / old, k + at % old] => [at / new, k + at % new]),
            );
            at += run;
        }
        device.tile_exchange(reshard)
    })
    .is(array![[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10, 11], [12, -1, -1]]);
}

#[test]
fn pieces_have_their_own_sources_and_the_later_one_wins() {
    run(|device| {
        let x = device.tile_put_sharded(counting(&[2, 3]), [1, 0])?;
        let reversed =
            Exchange::onto([5], [4]).piece(&x, 0..3, |[k]| route!([1, -k + 2] => [0, k]));
        device.tile_exchange(reversed.piece([70, 80], 0..2, |[k]| route!([k] => [0, k + 2])))
    })
    .is(array![[5, 4, 70, 80]])
    .has(Profile::host_bytes, 24 + 8);
}

#[test]
fn an_exchange_can_end_on_the_host() {
    run(|device| {
        let x = device.tile_constant_sharded(counting(&[3, 2]), 0..3)?;
        let column = device.tile_exchange(Exchange::to_host([4]).piece(
            &x,
            0..3,
            |[t]| route!([t, 1] => [t]),
        ))?;
        device.tile_put_replicated(&column, [0])
    })
    .is(array![[1, 3, 5, 0]])
    .has(Profile::host_bytes, 12 + 16);
}

#[test]
fn bad_pieces_are_errors() {
    let with = |exchange: fn(&TileShardedArray) -> Exchange| {
        move |device: &Device| {
            device.tile_exchange(exchange(&device.tile_put_sharded(counting(&[3, 2]), 0..3)?))
        }
    };
    fn onto<'a>() -> Exchange<'a> {
        Exchange::onto(0..3, [2])
    }
    fails(
        ErrorKind::Index,
        &["piece 0", "from -1 to 1"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t - 1] => [t]))),
    );
    fails(
        ErrorKind::Index,
        &["result"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t] => [t * u64::MAX]))),
    );
    fails(
        ErrorKind::Argument,
        &["twice"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t] => [0]))),
    );
    fails(
        ErrorKind::Shape,
        &["(2,)", "()"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t] => [t, 0]))),
    );
    fails(
        ErrorKind::Shape,
        &["3 coordinates"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t, 0, 0] => [t, 0]))),
    );
    fails(
        ErrorKind::Type,
        &["0.5", "i32"],
        with(|x| onto().piece(x, 0..3, |[t]| route!([t] => [t])).fill(0.5)),
    );
    fails(
        ErrorKind::Type,
        &["piece 1", "u8"],
        with(|x| {
            onto().piece(x, 0..1, |[t]| route!([t] => [t])).piece(
                1u8,
                [],
                |[]| route!([] => [0, 0]),
            )
        }),
    );
    fails(ErrorKind::Argument, &["no pieces"], with(|_| onto()));
}

#[test]
fn an_all_to_all_on_a_pod_is_estimated_without_listing_its_messages() {
    let pod = Device::new(Spec::mk2().with_chips(64).unwrap());
    let n = pod.num_tiles();
    let swap = |device: &Device, x: &TileShardedArray| {
        device.tile_exchange(Exchange::onto(0..n, [n]).piece(
            x,
            [0..n, 0..n],
            |[i, j]| route!([j, i] => [i, j]),
        ))
    };
    let program =
        pod.compile(swap, Placeholder::sharded(DType::U8, [n, n], 0..n).unwrap()).unwrap();
    assert_eq!(program.estimate().unwrap().exchange_bytes(), (n * (n - 1)) as u64);
}

#[test]
fn exchanges_that_do_not_depend_on_each_other_share_a_superstep() {
    let outcome = run(|device| {
        let x = device.tile_constant_sharded(counting(&[3, 10]), 0..3)?;
        let left = device.tile_gather(&x, [1, 2, 0], 0..3)?;
        let right = device.tile_gather(&x, [2, 0, 1], 0..3)?;
        TileShardedArray::concatenate([&left, &right])
    });
    assert_eq!([outcome.eager.supersteps(), outcome.compiled.supersteps()], [2, 1]);
    let sync = device().spec().rates().sync_cycles;
    assert_eq!([outcome.eager.cycles(), outcome.compiled.cycles()], [2 * (sync + 10), sync + 20]);
}

proptest! {
    #![proptest_config(seeded(150))]

    /// The result is `[2, 3]` shards of 4. Each of three variables moves the source by any step.
    #[test]
    fn a_piece_copies_and_costs_what_its_messages_would(
        from in prop::collection::vec(0..4usize, 7),
        to in prop::collection::vec(0..4usize, 6),
        shard_steps in prop::array::uniform3(0..2usize),
        element_steps in prop::array::uniform3(0..3usize),
    ) {
        let data = counting(&[7, 13]);
        let mut expected = Array2::zeros((6, 4));
        let (mut sent, mut received) = ([(); 4].map(|()| HashSet::new()), [0; 4]);
        for (a, b, k) in tilery::ndarray::indices((2, 3, 4)) {
            let at = |[sa, sb, sk]: [usize; 3]| a * sa + b * sb + k * sk;
            let (shard, target) = (at(shard_steps), a * 3 + b);
            expected[[target, k]] = data[[shard, at(element_steps)]];
            if from[shard] != to[target] {
                received[to[target]] += 1;
                sent[from[shard]].insert((shard, at(element_steps)));
            }
        }

        let outcome = run(|device| {
            let x = device.tile_constant_sharded(&data, &from)?;
            device.tile_exchange(Exchange::onto(&to, [4]).piece(&x, [0..2, 0..3, 0..4], |[a, b, k]| {
                let at = |[sa, sb, sk]: [usize; 3]| a * sa + b * sb + k * sk;
                route!([at(shard_steps), at(element_steps)] => [a * 3 + b, k])
            }))
        });
        let remote: u64 = received.iter().sum();
        outcome.is(expected).has(Profile::exchange_bytes, 4 * remote).has(Profile::copied_bytes, 4 * (24 - remote));
        let busiest = sent.iter().map(|elements| elements.len() as u64).chain(received).max().unwrap();
        prop_assert!(remote == 0 || outcome.eager.cycles() >= Spec::mk2().rates().sync_cycles + busiest);
    }
}

#[test]
fn a_piece_may_use_its_twelfth_variable() {
    run(|device| {
        let x = device.tile_put_sharded(array![1, 2], 0..2)?;
        let ranges: [_; 12] = std::array::from_fn(|variable| 0..1 + variable / 11);
        device.tile_exchange(Exchange::onto(0..2, []).piece(
            &x,
            ranges,
            |[.., i]| route!([-i + 1] => [i]),
        ))
    })
    .is([2, 1]);
}

#[test]
fn a_piece_may_step_across_shards_and_along_them_at_once() {
    run(|device| {
        let x = device.tile_put_sharded(array![[1, 2], [3, 4], [5, 6]], 0..3)?;
        let route = |[i, j]: [tilery::Coord; 2]| route!([i, j] => [i + j * 2, j]);
        device.tile_exchange(Exchange::onto(0..5, [2]).piece(&x, [0..3, 0..2], route))
    })
    .is(array![[1, 0], [3, 0], [5, 2], [0, 4], [0, 6]]);
}
