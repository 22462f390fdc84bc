//! `copy_strided` and `fill` against one element at a time.

use proptest::prelude::*;
use tilery_kernels::{CopyAxis, copy_strided, fill};

use crate::seeded;

/// How one side lays out an axis: its rank among the strides, its step, and whether it runs
/// backwards. A step of 0 repeats.
type Layout = (u8, usize, bool);

/// The strides, the start and the size of an array that holds the box.
fn lay_out(lens: &[usize], layouts: &[Layout]) -> (Vec<isize>, usize, usize) {
    let mut order: Vec<_> = (0..lens.len()).collect();
    order.sort_by_key(|&axis| layouts[axis].0);
    let (mut strides, mut start, mut size) = (vec![0; lens.len()], 0, 1);
    for axis in order {
        let (len, (_, step, backwards)) = (lens[axis].max(1), layouts[axis]);
        strides[axis] = (size * step) as isize * if backwards { -1 } else { 1 };
        start += if backwards { (len - 1) * size * step } else { 0 };
        size *= (len * step).max(1);
    }
    (strides, start + 1, size + 2)
}

fn layout(steps: &'static [usize]) -> impl Strategy<Value = Layout> {
    (any::<u8>(), prop::sample::select(steps), prop::bool::weighted(0.2))
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_strided_copy_moves_its_box_and_nothing_else(
        width in prop::sample::select(&[1usize, 2, 4, 8][..]),
        sides in prop::collection::vec(
            (
                prop::sample::select(&[1usize, 2, 3, 5, 8, 9, 11, 17, 35, 0][..]),
                layout(&[1, 1, 1, 2, 0]),
                layout(&[1, 1, 1, 2]),
            ),
            0..4,
        ),
    ) {
        let (lens, (reading, writing)): (Vec<_>, (Vec<_>, Vec<_>)) =
            sides.into_iter().map(|(len, from, to)| (len, (from, to))).unzip();
        let (from, from_start, from_size) = lay_out(&lens, &reading);
        let (to, to_start, to_size) = lay_out(&lens, &writing);
        let axes: Vec<_> =
            (0..lens.len()).map(|i| CopyAxis { len: lens[i], from: from[i], to: to[i] }).collect();
        let source: Vec<_> = (0..from_size * width).map(|byte| (byte % 251) as u8).collect();

        let mut expected = vec![255; to_size * width];
        for mut element in 0..lens.iter().product() {
            let (mut from, mut to) = (from_start as isize, to_start as isize);
            for axis in &axes {
                let step = (element % axis.len) as isize;
                (from, to) = (from + step * axis.from, to + step * axis.to);
                element /= axis.len;
            }
            let element = &source[from as usize * width..][..width];
            expected[to as usize * width..][..width].copy_from_slice(element);
        }
        let mut target = vec![255; to_size * width];
        copy_strided(width, &axes, &source, from_start, &mut target, to_start);
        prop_assert_eq!(target, expected);
    }
}

#[test]
fn a_fill_repeats_its_element() {
    for (width, count) in (1..=9).flat_map(|width| [(width, 0), (width, 5)]) {
        let element: Vec<_> = (1..=width).collect();
        let mut target = vec![0; element.len() * count];
        fill(&mut target, &element);
        assert_eq!(target, element.repeat(count));
    }
}
