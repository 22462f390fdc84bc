//! The ops that compute, against `ndarray` and naive loops.

use proptest::prelude::*;
use tilery::Padding;
use tilery::ndarray::indices;
use tilery::nn::{Sliding, avg_pool, conv, max_pool};
use tilery::prelude::*;

use crate::placing::{gives, mixed, shapes, starts};
use crate::ways::{counting, seeded};

/// A copy of `x` in which `change` has been applied to each lane along `axis`.
fn by_lanes<T: Clone, U: Clone + Default>(
    x: &ArrayD<T>,
    axis: usize,
    change: impl Fn(Vec<T>) -> Vec<U>,
) -> ArrayD<U> {
    let mut result = ArrayD::default(x.shape());
    for (lane, mut changed) in x.lanes(Axis(axis)).into_iter().zip(result.lanes_mut(Axis(axis))) {
        changed.assign(&Array::from(change(lane.to_vec())));
    }
    result
}

fn stable_order(lane: Vec<f32>) -> Vec<i64> {
    let mut order: Vec<_> = (0..lane.len()).collect();
    order.sort_by_key(|&at| (lane[at].is_nan(), lane[at] as i32));
    order.into_iter().map(|at| at as i64).collect()
}

/// Whole numbers, some infinities and some NaNs.
fn awkward(shape: &[usize]) -> ArrayD<f32> {
    mixed(shape).mapv(|n| match n {
        3 => f32::NAN,
        10.. => f32::INFINITY,
        ..-9 => f32::NEG_INFINITY,
        _ => (n / 2) as f32,
    })
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn maps_broadcast(
        shape in shapes(0..4),
        starts in [starts(), starts()],
        dropped in 0..3usize,
        squashed in 0..6usize,
    ) {
        let mut other = shape[dropped.min(shape.len())..].to_vec();
        other.get_mut(squashed).into_iter().for_each(|len| *len = 1);
        let (a, b) = (mixed(&shape), counting(&other) - 2);
        gives((&b - &a).mapv(|it| if it < 0 { 7 } else { it * 2 }), |device| {
            let difference = (starts[1].place(device, &b)? - starts[0].place(device, &a)?)?;
            GlobalArray::map(Op::Lt, (&difference, 0))?.select(7, (&difference * 2)?)
        });
    }

    #[test]
    fn reductions_take_any_axes(
        shape in shapes(0..4),
        start in starts(),
        chosen in any::<[bool; 3]>(),
    ) {
        let x = mixed(&shape) | 1;
        let axes: Vec<_> = (0..shape.len()).rev().filter(|&axis| chosen[axis]).collect();
        let fold = |first: i32, merge: fn(i32, i32) -> i32| {
            axes.iter()
                .fold(x.clone(), |x, &axis| x.fold_axis(Axis(axis), first, |&a, &b| merge(a, b)))
        };
        let named: Vec<_> = axes.iter().map(|&axis| axis as isize - shape.len() as isize).collect();
        // The round trip leaves something other than zeros in the padding.
        let placed = |device: &Device| start.place(device, &(&x - 50))? + 50;
        gives(fold(0, i32::wrapping_add), |device| placed(device)?.sum(&named[..]));
        gives(fold(1, i32::wrapping_mul), |device| placed(device)?.prod(&named[..]));
        let count: usize = axes.iter().map(|&axis| shape[axis]).product();
        if count > 0 {
            gives(fold(i32::MAX, i32::min), |device| placed(device)?.min(&named[..]));
            gives(fold(i32::MIN, i32::max), |device| placed(device)?.max(&named[..]));
            let mean = fold(0, i32::wrapping_add).mapv(|sum| f64::from(sum) / count as f64);
            gives(mean, |device| placed(device)?.mean(&named[..]));
        }
    }

    #[test]
    fn lanes_are_scanned_sorted_and_searched(
        mut shape in shapes(1..4),
        start in starts(),
        axis in 0..3usize,
        stretch in 1..40usize,
    ) {
        let axis = axis % shape.len();
        shape[axis] *= stretch;
        let (x, floats, named) = (mixed(&shape), awkward(&shape), axis as isize);
        let mut sums = x.clone();
        sums.accumulate_axis_inplace(Axis(axis), |&before, it| *it += before);
        gives(sums, |device| start.place(device, &x)?.cumsum(named));

        gives(by_lanes(&floats, axis, stable_order), |device| {
            start.place(device, &floats)?.argsort(named)
        });
        let extremes = x.mapv(|it| if it > 7 { i32::MAX } else { it });
        let sorted = by_lanes(&extremes, axis, |mut lane| {
            lane.sort();
            lane
        });
        gives(sorted, |device| start.place(device, &extremes)?.sort(named));

        for floats in [floats.clone(), floats.mapv(|it| if it.is_nan() { 0.0 } else { it })] {
            let first = |sign: f32| {
                floats.map_axis(Axis(axis), |lane| {
                    let beats = |a: f32, b: f32| !b.is_nan() && (a.is_nan() || a * sign > b * sign);
                    (0..lane.len())
                        .fold(0, |best, at| if beats(lane[at], lane[best]) { at } else { best })
                        as i64
                })
            };
            if shape[axis] > 0 {
                gives(first(1.0), |device| start.place(device, &floats)?.argmax(named));
                gives(first(-1.0), |device| start.place(device, &floats)?.argmin(named));
            }
        }
    }

    #[test]
    fn take_keeps_every_bit(
        shape in shapes(1..4),
        picks in shapes(0..3),
        starts in [starts(), starts()],
        axis in 0..3usize,
    ) {
        let axis = axis % shape.len();
        let len = shape[axis] as i32;
        prop_assume!(len > 0);
        let x = awkward(&shape).mapv(|it| -it);
        let picked = mixed(&picks).mapv(|it| it.rem_euclid(2 * len) - len);
        let rows: Vec<_> = picked.iter().map(|it| it.rem_euclid(len) as usize).collect();
        let taken = x.select(Axis(axis), &rows);
        let expected =
            taken.to_shape([&shape[..axis], &picks, &shape[axis + 1..]].concat()).unwrap();
        gives(expected, |device| {
            starts[0].place(device, &x)?.take(&starts[1].place(device, &picked)?, axis as isize)
        });
    }

    #[test]
    fn einsum_is_its_naive_loop(
        terms in prop::collection::vec((prop::collection::vec(0..4usize, 0..4), starts()), 1..4),
        lens in prop::array::uniform4(prop_oneof![1 => Just(0), 30 => 1..7usize]),
        order in Just(vec![0usize, 1, 2, 3]).prop_shuffle(),
        kept in 0..5usize,
    ) {
        let used = |label: &usize| terms.iter().any(|(labels, _)| labels.contains(label));
        let output: Vec<_> = order.into_iter().take(kept).filter(used).collect();
        let pick =
            |labels: &[usize], of: &[usize]| labels.iter().map(|&it| of[it]).collect::<Vec<_>>();
        let operands: Vec<_> =
            terms.iter().map(|(labels, _)| mixed(&pick(labels, &lens))).collect();
        let mut expected = ArrayD::<i32>::zeros(pick(&output, &lens));
        for at in indices((0..4).map(|it| if used(&it) { lens[it] } else { 1 }).collect::<Vec<_>>())
        {
            let factors = terms.iter().zip(&operands).map(|((labels, _), x)| {
                x[&pick(labels, at.as_array_view().as_slice().unwrap())[..]]
            });
            expected[&pick(&output, at.as_array_view().as_slice().unwrap())[..]] +=
                factors.product::<i32>();
        }

        let letters = |labels: &[usize]| {
            labels.iter().map(|&it| ['i', 'j', 'K', 'l'][it]).collect::<String>()
        };
        let inputs: Vec<_> = terms.iter().map(|(labels, _)| letters(labels)).collect();
        gives(expected, |device| {
            let placed = terms.iter().zip(&operands).map(|((_, start), x)| start.place(device, x));
            einsum(
                &format!("{} -> {}", inputs.join(", "), letters(&output)),
                &placed.collect::<Result<Vec<_>>>()?,
            )
        });
    }

    #[test]
    fn matmul_is_dot([m, k, n] in [0..20usize, 0..200, 0..20], starts in [starts(), starts()]) {
        let [a, b] = [[m, k], [k, n]].map(|shape| mixed(&shape));
        let matrix = |x: &ArrayD<i32>| x.clone().into_dimensionality::<Ix2>().unwrap();
        let product = matrix(&a).dot(&matrix(&b));
        gives(&product, |device| {
            starts[0].place(device, &a)?.matmul(&starts[1].place(device, &b)?)
        });
        // Partial sums are kept in f32, so the result is rounded just once.
        let [a, b] = [a, b].map(|x| x.mapv(|it| f16::from_f32(it as f32)));
        gives(product.mapv(|it| f16::from_f32(it as f32)), |device| {
            starts[0].place(device, &a)?.matmul(&starts[1].place(device, &b)?)
        });
    }

    #[test]
    fn windows_slide_across_blocks(
        [batch, groups, inputs, outputs] in [1..3usize, 1..3, 1..5, 1..4],
        space in [5..12usize, 5..12],
        [size, stride, dilation] in [[1..4usize, 1..4], [1..4usize, 1..4], [1..3usize, 1..3]],
        padding in [(0..2isize, 0..2isize), (-1..3isize, 0..2isize)],
        starts in [starts(), starts()],
    ) {
        let x = mixed(&[batch, groups * inputs, space[0], space[1]]);
        let filters = mixed(&[groups * outputs, inputs, size[0], size[1]]);
        let sliding = Sliding::new()
            .stride(stride)
            .dilation(dilation)
            .padding(Padding::Explicit(padding.into()));
        let [rows, columns] = [0, 1].map(|it| {
            let room = space[it] as isize + padding[it].0 + padding[it].1
                - ((size[it] - 1) * dilation[it] + 1) as isize;
            usize::try_from(room).map_or(0, |room| room / stride[it] + 1)
        });
        // The elements under a window that aren't padding, each with its place in the window.
        let under = |n: usize, channel: usize, place: [usize; 2]| {
            let x = &x;
            indices((size[0], size[1])).into_iter().filter_map(move |(i, j)| {
                let at = |it: usize, tap: usize| {
                    (place[it] * stride[it] + tap * dilation[it]).checked_add_signed(-padding[it].0)
                };
                Some((*x.get([n, channel, at(0, i)?, at(1, j)?])?, i, j))
            })
        };

        let convolved =
            Array::from_shape_fn((batch, groups * outputs, rows, columns), |(n, o, y, z)| {
                let term = |c| {
                    under(n, o / outputs * inputs + c, [y, z])
                        .map(|(it, i, j)| it * filters[[o, c, i, j]])
                        .sum::<i32>()
                };
                (0..inputs).map(term).sum::<i32>()
            });
        gives(convolved, |device| {
            conv(
                &starts[0].place(device, &x)?,
                &starts[1].place(device, &filters)?,
                &sliding,
                groups,
            )
        });

        let pooled = (batch, groups * inputs, rows, columns);
        let greatest = Array::from_shape_fn(pooled, |(n, c, y, z)| {
            under(n, c, [y, z]).map(|it| it.0).fold(i32::MIN, i32::max)
        });
        gives(greatest, |device| max_pool(&starts[0].place(device, &x)?, size, &sliding));
        for count_padding in [true, false] {
            let means = Array::from_shape_fn(pooled, |(n, c, y, z)| {
                let count =
                    if count_padding { size[0] * size[1] } else { under(n, c, [y, z]).count() };
                under(n, c, [y, z]).map(|it| it.0).sum::<i32>() as f32 / count as f32
            });
            if means.iter().all(|mean| !mean.is_nan()) {
                gives(means, |device| {
                    avg_pool(
                        &starts[0].place(device, &x.mapv(|it| it as f32))?,
                        size,
                        &sliding,
                        count_padding,
                    )
                });
            }
        }
    }
}
